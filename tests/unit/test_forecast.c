/* The forecast's parts: the mechanism, the regression, and what runs do to an interval. */
#include "rules/forecast/learner.h"
#include "rules/rulebook.h"
#include "tests/unit/support.h"

#include <math.h>

#define assert_near(value, expected, within) assert_true(fabs((value) - (expected)) <= (within))

static const ll_rulebook *rulebook;
static const ll_table *table;

/* Llama 3.1 8B's widths, under a name that no shipped run has. */
static ll_workload workload(unsigned release, const char *device)
{
    assert_ok(ll_rulebook_get(&rulebook));
    assert_ok(ll_table_get(&table));
    ll_workload work = {
        .model = {"mine", "LlamaForCausalLM", .hidden = 4096, .vocabulary = 128256, .width = 14336},
        .device = ll_catalog_find(&rulebook->catalog, device),
        .split = {1, 1, 1, 1, false},
        .first_stage = true,
        .last_stage = true,
        .layers = 32,
        .element_bytes = 2,
        .batch = 8192,
        .sequences = 1024,
        .context = 8192,
    };
    ll_workload_set_release(&work, table->laws, ll_format(arena, "0.%u.0", release));
    return work;
}

static double use_of(ll_workload work, ll_use use)
{
    return ll_overhead_of(&work, LL_START_FIRST, 8).gib[use];
}

static ll_room room_after(const ll_workload *work, ll_sample *own, size_t count)
{
    ll_learner learner;
    assert_ok(ll_learner_open(&learner, arena, table));
    ll_learner_teach(&learner, &table->runs);
    ll_learner_teach(&learner, &(ll_samples){own, count, count});
    return ll_learner_room(&learner, work, 0.9, 15, 0);
}

static double width_of(ll_workload work)
{
    ll_room room = room_after(&work, NULL, 0);
    return 2 * (room.mid - room.low); /* the high end stops at the budget */
}

static ll_sample report_of(ll_workload work, double kv)
{
    return (ll_sample){work, 0.9, NAN, 15, kv, NAN, NAN, NAN, LL_SAMPLE_REPORTED};
}

DEFINE_TEST(the_mechanism_alone_gives_the_peaks_that_were_printed)
{
    int compared = 0;
    workload(19, "h100");
    LL_EACH (run, table->runs) {
        ll_overhead overhead = ll_overhead_of(&run->work, LL_START_FIRST, 8);
        double peak = 0;
        for (size_t use = 0; use <= LL_USE_WORKSPACE; use++)
            peak += overhead.gib[use];
        if (!isnan(run->peak))
            assert_near(peak, run->peak, 0.15);
        compared += !isnan(run->peak);
    }
    assert_true(compared >= 7);
}

DEFINE_TEST(the_mechanism_alone_gives_the_cache_of_eager_runs_with_drafts_lora_and_pooling)
{
    int drafts = 0, loras = 0, pools = 0;
    workload(26, "h200");
    LL_EACH (run, table->runs) {
        if (!run->work.eager || isnan(run->total))
            continue;
        ll_overhead overhead = ll_overhead_of(&run->work, LL_START_FIRST, 8);
        assert_near(run->utilization * run->total - run->weights - ll_overhead_charged(&overhead), run->kv, 0.25);
        drafts += run->work.drafting != LL_DRAFTS_NOTHING;
        loras += run->work.lora;
        pools += run->work.pools;
    }
    assert_true(drafts >= 4 && loras >= 2 && pools >= 2);
}

DEFINE_TEST(before_flashinfer_was_a_dependency_the_sampler_sorts_unless_it_is_installed)
{
    ll_workload work = workload(10, "h100");
    assert_near(use_of(work, LL_USE_SAMPLER), use_of(workload(12, "h100"), LL_USE_SAMPLER), 0.001);
    assert_true(2 * ll_overhead_of(&work, LL_START_LIGHT, 8).gib[LL_USE_SAMPLER] < use_of(work, LL_USE_SAMPLER));
}

DEFINE_TEST(a_padded_video_stays_beside_the_sampler_unless_videos_are_off)
{
    ll_workload work = workload(12, "h100");
    work.model.vision_width = 4304;
    work.model.extra_image_rows = 3;
    assert_near(use_of(work, LL_USE_WORKSPACE), ll_gib(153600.0 * 4 * 4096 * 2), 0.05);
    assert_true(ll_overhead_of(&work, LL_START_LIGHT, 8).gib[LL_USE_WORKSPACE] < 0.3);
    work.without_video = true;
    assert_true(use_of(work, LL_USE_WORKSPACE) < 0.3);
}

DEFINE_TEST(the_peak_is_the_greatest_cause_and_never_their_sum)
{
    ll_workload work = workload(19, "h100");
    assert_true(use_of(work, LL_USE_SAMPLER) > 0 && use_of(work, LL_USE_COMPILER) == 0);
    work.sequences = 32;
    work.batch = 2048;
    assert_near(use_of(work, LL_USE_COMPILER), ll_gib(2.0 * 128256 * 4096), 0.05);
    assert_true(ll_overhead_of(&work, LL_START_LIGHT, 8).gib[LL_USE_FORWARD] > 0);
    work.eager = true;
    assert_true(use_of(work, LL_USE_FORWARD) > 0 && use_of(work, LL_USE_GRAPHS) == 0);
    work.model.vision_width = 4304;
    work.model.token_patches = 4;
    work.model.image_tokens = 16384;
    assert_true(use_of(work, LL_USE_ENCODER) > 0 && use_of(work, LL_USE_FORWARD) == 0);
}

DEFINE_TEST(the_new_runner_takes_on_expert_families_one_by_one)
{
    const struct {
        unsigned release;
        const char *family;
        bool served;
    } cases[] = {{23, "DeepseekV2ForCausalLM", false},
                 {24, "DeepseekV2ForCausalLM", true},
                 {28, "Qwen3MoeForCausalLM", false},
                 {29, "Qwen3MoeForCausalLM", true}};
    for (size_t i = 0; i < LL_COUNT(cases); i++) {
        ll_workload work = workload(cases[i].release, "h100");
        work.model.family = cases[i].family;
        work.model.active_experts = 6;
        work.method = "fp8";
        assert_int_equal(ll_overhead_of(&work, LL_START_FIRST, 8).new_runner, cases[i].served);
    }
}

DEFINE_TEST(a_release_decides_the_sampler_the_graphs_and_the_collectives)
{
    assert_true(use_of(workload(16, "h100"), LL_USE_SAMPLER) > 2 * use_of(workload(17, "h100"), LL_USE_SAMPLER));
    const struct {
        unsigned release;
        bool charged;
    } graphs[] = {{19, false}, {20, true}, {22, true}, {23, false}, {28, false}, {29, true}, {35, true}};
    for (size_t i = 0; i < LL_COUNT(graphs); i++) {
        ll_workload work = workload(graphs[i].release, "h100");
        assert_int_equal(ll_overhead_of(&work, LL_START_FIRST, 8).graphs_charged, graphs[i].charged);
    }
    ll_workload hopper = workload(19, "h100"), ampere = workload(19, "a100-80gb");
    hopper.split.tp = ampere.split.tp = 2;
    assert_true(use_of(hopper, LL_USE_COLLECTIVES) > 1 + use_of(ampere, LL_USE_COLLECTIVES));
}

DEFINE_TEST(the_extensible_cache_s_margin_takes_only_what_the_utilization_does_not_leave)
{
    ll_workload work = workload(35, "h100");
    double roomy = use_of(work, LL_USE_MARGIN);
    assert_true(ll_overhead_of(&work, LL_START_FIRST, 0).gib[LL_USE_MARGIN] >= roomy + 1);
    work.extensible = LL_SWITCH_OFF;
    assert_true(ll_overhead_of(&work, LL_START_FIRST, 0).gib[LL_USE_MARGIN] == 0);
}

DEFINE_TEST(the_regression_gives_the_textbook_posterior)
{
    ll_fit *fit = ll_fit_new(arena);
    ll_blend seen = {.keys = {7}, .weights = {2}, .noise = 1}, asked = {.keys = {7}, .weights = {2}};
    for (int value = 1; value <= 3; value++)
        assert_true(ll_fit_observe(fit, &seen, value));
    /* A prior variance of 4 and three observations of variance 1. */
    assert_near(ll_fit_predict(fit, &asked).mean, 6 / 3.25, 1e-9);
    assert_near(ll_fit_predict(fit, &asked).spread, sqrt(1 / 3.25), 1e-9);
    asked.keys[0] = 8;
    assert_true(ll_fit_predict(fit, &asked).mean == 0 && ll_fit_predict(fit, &asked).spread == 2);
    size_t count = 3;
    while (ll_fit_observe(fit, &seen, 2))
        count++;
    assert_int_equal(count, LL_FIT_MOST);
}

DEFINE_TEST(an_interval_widens_where_no_run_has_been)
{
    ll_workload known = workload(19, "h100");
    ll_device probed = *known.device;
    probed.capacity.high = probed.capacity.low;
    probed.strength = LL_MEASURED;
    known.device = &probed;
    ll_workload release = known, family = known, odd = known, device = known;
    ll_workload_set_release(&release, table->laws, "0.18.0");
    family.model.family = "NovelForCausalLM";
    odd.doubt = 0.5;
    ll_device twin = probed;
    twin.name = "twin";
    device.device = &twin;
    assert_true(width_of(release) > width_of(known) + 0.2 && width_of(odd) > width_of(known) + 0.5);
    assert_true(width_of(family) > width_of(known) && width_of(device) > width_of(known));
}

DEFINE_TEST(an_interval_holds_the_capacity_s_on_every_device)
{
    ll_workload work = workload(31, "h100");
    LL_EACH (usual, table->totals)
        assert_non_null(ll_catalog_find(&rulebook->catalog, usual->device));
    LL_EACH (device, rulebook->catalog) {
        work.device = device;
        ll_room room = room_after(&work, NULL, 0);
        assert_true(room.low < room.mid && room.mid < room.high);
        assert_true(room.high - room.low >=
                    0.9 * ll_gib((double)(device->capacity.high - ll_max(device->capacity.low, device->lowest_read))));
        assert_true(room.high <= 0.9 * ll_gib((double)device->capacity.high) - 15);
    }
}

DEFINE_TEST(a_report_finds_the_card_and_that_carries_to_other_deployments)
{
    ll_workload work = workload(32, "rtx-a6000"), eager = work;
    eager.eager = true;
    ll_room before = room_after(&work, NULL, 0);
    ll_sample with_ecc = report_of(work, before.mid - 2.7);
    ll_room after = room_after(&work, &with_ecc, 1);
    assert_near(after.mid, with_ecc.kv, 0.1);
    assert_true(after.high - after.low < (before.high - before.low) / 3);
    assert_near(room_after(&eager, &with_ecc, 1).mid, room_after(&eager, NULL, 0).mid - 2.7, 0.3);
}

DEFINE_TEST(a_surprise_counts_only_if_measured_or_repeated_and_only_for_its_own_deployment)
{
    ll_workload work = workload(19, "h100"), other = work;
    other.split.tp = 2;
    ll_room before = room_after(&work, NULL, 0);
    ll_sample runs[] = {report_of(work, before.mid - 9), report_of(work, before.mid - 9.1)};
    assert_true(room_after(&work, runs, 1).mid == before.mid);
    assert_near(room_after(&work, runs, 2).mid, before.mid - 9.05, 0.1);
    assert_near(room_after(&other, runs, 2).mid, room_after(&other, NULL, 0).mid, 0.1);
    runs[0].origin = LL_SAMPLE_MEASURED;
    assert_near(room_after(&work, runs, 1).mid, runs[0].kv, 0.1);

    ll_sample impossible[] = {report_of(work, 500), report_of(work, 500)};
    assert_true(room_after(&work, impossible, 2).mid == before.mid);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_mechanism_alone_gives_the_peaks_that_were_printed),
        TEST(the_mechanism_alone_gives_the_cache_of_eager_runs_with_drafts_lora_and_pooling),
        TEST(before_flashinfer_was_a_dependency_the_sampler_sorts_unless_it_is_installed),
        TEST(a_padded_video_stays_beside_the_sampler_unless_videos_are_off),
        TEST(the_peak_is_the_greatest_cause_and_never_their_sum),
        TEST(the_new_runner_takes_on_expert_families_one_by_one),
        TEST(a_release_decides_the_sampler_the_graphs_and_the_collectives),
        TEST(the_extensible_cache_s_margin_takes_only_what_the_utilization_does_not_leave),
        TEST(the_regression_gives_the_textbook_posterior),
        TEST(an_interval_widens_where_no_run_has_been),
        TEST(an_interval_holds_the_capacity_s_on_every_device),
        TEST(a_report_finds_the_card_and_that_carries_to_other_deployments),
        TEST(a_surprise_counts_only_if_measured_or_repeated_and_only_for_its_own_deployment),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
