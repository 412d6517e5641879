/* The rules of evidence, and the controls of the founding case, on facts that only a test can make up. */
#include "tests/unit/support.h"

#include "rules/fold.h"
#include "rules/questions.h"
#include "rules/rulebook.h"

#define CONFIG                                                                                      \
    "{\"architectures\": [\"NovelMoeForCausalLM\"], \"num_hidden_layers\": 2, \"hidden_size\": 64," \
    " \"n_routed_experts\": 4, \"num_experts_per_tok\": 2, \"moe_intermediate_size\": 32,"          \
    " \"quantization_config\": {\"quant_method\": \"modelopt\", \"quant_algo\": \"NVFP4\"}}"
#define EXPERTS "nvfp4 experts=4 active=2 hidden=64 width=32 ranks=2"

static ll_evidence evidence;
static ll_candidate candidate;
static const ll_rulebook *rulebook;
static ll_row row;

static ll_digest digest(const char *seed)
{
    ll_digest made;
    assert_ok(ll_digest_of(&made, ll_span_of(seed)));
    return made;
}

static ll_runtime_digests image(const char *seed)
{
    return (ll_runtime_digests){.of[LL_IMAGE_CONFIG] = digest(seed)};
}

/* A mixture of experts whose headers were read, on two GB10s, under the recorded runtime "current". */
static void start(void)
{
    ll_tensor_group experts = {
        .pattern = "model.layers.#.mlp.experts.#.up_proj.weight", .dtype = LL_U8, .shape = {2, {32, 32}}};
    LL_PUSH(arena, experts.runs, (ll_run){0, 1, 4});
    candidate = (ll_candidate){
        .checkpoint = {.kind = LL_CHECKPOINT_READ, .name = "/models/novel", .config = ll_span_of(CONFIG)},
        .topology = {.device = "gb10", .hosts = 1, .per_host = 2, .counted = true},
        .runtime = "current"};
    LL_PUSH(arena, candidate.checkpoint.layout.groups, experts);
    candidate.checkpoint.layout.file_bytes = 9000;
    assert_ok(ll_layout_finish(&candidate.checkpoint.layout, arena));
    assert_ok(ll_rulebook_get(&rulebook));
    evidence = (ll_evidence){0};
    LL_PUSH(arena, evidence.bindings,
            (ll_binding){"current", 100, LL_NAMES_RUNTIME, .runtime = image("new"), .record = digest("binding")});
}

static ll_reading reading(ll_question question, const char *of, ll_outcome outcome)
{
    bool device = ll_question_is_per_device(question);
    return (ll_reading){.question = question,
                        .of = of,
                        .outcome = outcome,
                        .runtime = image("new"),
                        .vendor = device ? "nvidia" : NULL,
                        .capability = device ? 121 : 0,
                        .strength = LL_MEASURED};
}

static void observe(ll_reading made)
{
    made.record = digest(ll_format(arena, "reading %zu", evidence.readings.count));
    LL_PUSH(arena, evidence.readings, made);
}

static ll_standing standing_at(ll_time at)
{
    assert_ok(ll_fold(&row, arena, &candidate, &(ll_grounds){.evidence = &evidence, .rulebook = rulebook, .at = at}));
    return row.standing;
}

static ll_standing standing(void)
{
    return standing_at(1000);
}

static const ll_finding *finding(ll_question question)
{
    standing();
    LL_EACH (found, row.findings)
        if (found->question == question)
            return found;
    support_fail(__FILE__, __LINE__, "the question was not asked");
}

static void assert_expert_path_is_owed(void)
{
    const ll_finding *path = finding(LL_Q_EXPERT_KERNEL_PATH);
    assert_int_equal(path->answer, LL_ANSWER_UNKNOWN);
    assert_non_null(path->settle_with);
    assert_int_equal(row.standing, LL_CALIBRATION_REQUIRED);
}

DEFINE_TEST(a_measured_no_on_a_decisive_question_is_incompatible)
{
    start();
    assert_expert_path_is_owed();
    observe(reading(LL_Q_EXPERT_KERNEL_PATH, EXPERTS, LL_NO));
    assert_int_equal(standing(), LL_MEASURED_INCOMPATIBLE);
}

DEFINE_TEST(reported_and_pinned_facts_are_shown_and_decide_nothing)
{
    for (ll_strength strength = LL_PINNED; strength <= LL_REPORTED; strength++) {
        start();
        ll_reading weak = reading(LL_Q_EXPERT_KERNEL_PATH, EXPERTS, LL_NO);
        weak.strength = strength;
        observe(weak);
        const ll_finding *path = finding(LL_Q_EXPERT_KERNEL_PATH);
        assert_true(path->answer == LL_ANSWER_NO && path->strength == strength && path->settle_with);
        assert_int_equal(row.standing, LL_CALIBRATION_REQUIRED);
    }
}

DEFINE_TEST(a_finding_is_no_stronger_than_the_checkpoint_it_is_about)
{
    json_t *config = NULL;
    start();
    assert_ok(ll_json_parse(&config, arena, ll_span_of(CONFIG)));
    candidate.checkpoint =
        (ll_checkpoint){.kind = LL_CHECKPOINT_REPORTED, .name = "org/novel", .report = {.config = config}};
    observe(reading(LL_Q_EXPERT_KERNEL_PATH, EXPERTS, LL_NO));
    assert_int_equal(finding(LL_Q_EXPERT_KERNEL_PATH)->strength, LL_REPORTED);
    assert_int_equal(row.standing, LL_CALIBRATION_REQUIRED);
}

DEFINE_TEST(every_yes_together_still_does_not_admit)
{
    const char *key = NULL;
    start();
    standing();
    assert_ok(ll_config_key(&key, arena, &row.contents.config));
    observe(reading(LL_Q_ARCHITECTURE_REGISTERED, "NovelMoeForCausalLM", LL_YES));
    observe(reading(LL_Q_CONFIG_ACCEPTED, key, LL_YES));
    observe(reading(LL_Q_EXPERT_KERNEL_PATH, EXPERTS, LL_YES));
    observe(reading(LL_Q_ENGINE_SERVES, "/models/novel", LL_YES));
    assert_null(finding(LL_Q_CONFIG_ACCEPTED)->settle_with);
    assert_int_equal(finding(LL_Q_ENGINE_SERVES)->answer, LL_ANSWER_UNKNOWN);
    assert_int_equal(row.standing, LL_CALIBRATION_REQUIRED);
}

DEFINE_TEST(helpers_and_module_files_leave_the_expert_path_unknown)
{
    for (ll_outcome outcome = LL_YES; outcome <= LL_NO; outcome++) {
        start();
        observe(reading(LL_Q_DENSE_HELPER, "nvfp4", outcome));
        observe(reading(LL_Q_MODULE_FILE_PRESENT, "modelopt", outcome));
        observe(reading(LL_Q_HANDLER_REGISTERED, "modelopt", outcome));
        assert_int_equal(finding(LL_Q_DENSE_HELPER)->answer, outcome == LL_YES ? LL_ANSWER_YES : LL_ANSWER_NO);
        assert_int_equal(finding(LL_Q_MODULE_FILE_PRESENT)->strength, LL_MEASURED);
        assert_expert_path_is_owed();
    }
}

DEFINE_TEST(an_unregistered_architecture_decides_only_without_a_fallback)
{
    start();
    ll_reading absent = reading(LL_Q_ARCHITECTURE_REGISTERED, "NovelMoeForCausalLM", LL_NO);
    absent.fallback = true;
    observe(absent);
    assert_int_equal(standing(), LL_CALIBRATION_REQUIRED);
    evidence.readings.items[0].fallback = false;
    assert_int_equal(standing(), LL_MEASURED_INCOMPATIBLE);
}

DEFINE_TEST(readings_do_not_cross_digests_capabilities_vendors_or_shapes)
{
    ll_reading others[5];
    for (size_t i = 0; i < LL_COUNT(others); i++)
        others[i] = reading(LL_Q_EXPERT_KERNEL_PATH, EXPERTS, LL_NO);
    others[0].runtime = image("old");
    others[1].runtime =
        (ll_runtime_digests){.of[LL_IMAGE_MANIFEST] = digest("new")}; /* a pull digest is not a config id */
    others[2].capability = 120;
    others[3].vendor = "amd";
    others[4].of = "nvfp4 experts=4 active=2 hidden=64 width=32 ranks=4";
    for (size_t i = 0; i < LL_COUNT(others); i++) {
        start();
        observe(others[i]);
        assert_expert_path_is_owed();
    }
}

DEFINE_TEST(a_rebuilt_image_with_the_same_files_inherits_nothing)
{
    start();
    ll_reading old = reading(LL_Q_EXPERT_KERNEL_PATH, EXPERTS, LL_NO);
    old.runtime = image("old");
    old.runtime.of[LL_INSTALLED_FILES] = evidence.bindings.items[0].runtime.of[LL_INSTALLED_FILES] = digest("files");
    observe(old);
    assert_expert_path_is_owed();
}

DEFINE_TEST(only_a_probe_links_one_digest_to_another)
{
    start();
    ll_reading pulled = reading(LL_Q_EXPERT_KERNEL_PATH, EXPERTS, LL_NO);
    ll_runtime_fact link = {.digests = image("new"), .strength = LL_REPORTED, .record = digest("link")};
    pulled.runtime = (ll_runtime_digests){.of[LL_IMAGE_MANIFEST] = digest("pulled")};
    link.digests.of[LL_IMAGE_MANIFEST] = digest("pulled");
    observe(pulled);
    LL_PUSH(arena, evidence.runtimes, link);
    assert_expert_path_is_owed();
    link.strength = LL_MEASURED;
    LL_PUSH(arena, evidence.runtimes, link);
    assert_int_equal(standing(), LL_MEASURED_INCOMPATIBLE);
}

DEFINE_TEST(an_old_receipt_stays_true_of_its_old_subject)
{
    start();
    ll_reading old = reading(LL_Q_EXPERT_KERNEL_PATH, EXPERTS, LL_NO);
    old.runtime = image("old");
    observe(old);
    LL_PUSH(arena, evidence.bindings,
            (ll_binding){"current", 50, LL_NAMES_RUNTIME, .runtime = image("old"), .record = digest("older")});
    assert_int_equal(standing_at(49), LL_MODELING_REQUIRED);
    assert_int_equal(standing_at(99), LL_MEASURED_INCOMPATIBLE);
    assert_int_equal(standing_at(100), LL_CALIBRATION_REQUIRED);
    candidate.runtime = ll_format(arena, "sha256:%s", digest("old").hex);
    assert_int_equal(standing_at(100), LL_MEASURED_INCOMPATIBLE);
}

DEFINE_TEST(agreeing_readings_answer_and_disagreeing_ones_conflict_in_any_order)
{
    for (size_t dissenter = 0; dissenter <= 3; dissenter++) {
        start();
        for (size_t i = 0; i < 3; i++)
            observe(reading(LL_Q_EXPERT_KERNEL_PATH, EXPERTS, i == dissenter ? LL_YES : LL_NO));
        const ll_finding *path = finding(LL_Q_EXPERT_KERNEL_PATH);
        assert_int_equal(path->evidence.count, 3);
        assert_int_equal(path->answer, dissenter < 3 ? LL_ANSWER_CONFLICT : LL_ANSWER_NO);
        assert_int_equal(path->settle_with != NULL, dissenter < 3);
        assert_int_equal(row.standing, dissenter < 3 ? LL_CALIBRATION_REQUIRED : LL_MEASURED_INCOMPATIBLE);
    }
}

DEFINE_TEST(weaker_evidence_never_conflicts_with_measured)
{
    start();
    ll_reading hearsay = reading(LL_Q_EXPERT_KERNEL_PATH, EXPERTS, LL_YES);
    hearsay.strength = LL_REPORTED;
    observe(hearsay);
    observe(reading(LL_Q_EXPERT_KERNEL_PATH, EXPERTS, LL_NO));
    observe(hearsay);
    assert_int_equal(finding(LL_Q_EXPERT_KERNEL_PATH)->evidence.count, 1);
    assert_int_equal(row.standing, LL_MEASURED_INCOMPATIBLE);
}

DEFINE_TEST(the_four_unknowns_differ_and_none_is_a_no)
{
    static const char *const words[] = {
        [LL_BLIND] = "ungrounded", [LL_NOT_RUN] = "could not run", [LL_NO_LANE] = "no usable driver"};
    start();
    assert_null(finding(LL_Q_EXPERT_KERNEL_PATH)->detail);
    for (ll_outcome outcome = LL_BLIND; outcome <= LL_NO_LANE; outcome++) {
        start();
        observe(reading(LL_Q_EXPERT_KERNEL_PATH, EXPERTS, outcome));
        assert_contains(finding(LL_Q_EXPERT_KERNEL_PATH)->detail, words[outcome]);
        assert_expert_path_is_owed();
        observe(reading(LL_Q_EXPERT_KERNEL_PATH, EXPERTS, LL_YES));
        assert_int_equal(finding(LL_Q_EXPERT_KERNEL_PATH)->answer, LL_ANSWER_YES);
    }
}

DEFINE_TEST(zero_ranks_have_no_screen_and_are_refused)
{
    start();
    candidate.options.tp = ll_some(0);
    assert_int_equal(standing(), LL_REFUSED_STRUCTURALLY);
    assert_true(row.causes.count == 1 && row.causes.items[0].code == LL_TOPOLOGY_HAS_NO_RANKS && !row.screened);
    start();
    candidate.topology.per_host = 0;
    assert_int_equal(standing(), LL_REFUSED_STRUCTURALLY);
    assert_false(row.screened);
}

DEFINE_TEST(the_first_standing_that_applies_wins_and_every_finding_is_kept)
{
    start();
    observe(reading(LL_Q_ARCHITECTURE_REGISTERED, "NovelMoeForCausalLM", LL_NO));
    assert_ok(ll_topology_parse(&candidate.topology, arena, "1x2xabacus"));
    assert_int_equal(standing(), LL_MEASURED_INCOMPATIBLE);
    assert_int_equal(row.gaps.count, 1);
    candidate.options.tp = ll_some(4);
    assert_int_equal(finding(LL_Q_ARCHITECTURE_REGISTERED)->answer, LL_ANSWER_NO);
    assert_int_equal(row.standing, LL_REFUSED_STRUCTURALLY);
}

DEFINE_TEST(a_screen_far_over_its_budget_refuses_nothing)
{
    start();
    candidate.checkpoint.layout.file_bytes = 9000 * LL_GIB;
    assert_int_equal(standing(), LL_CALIBRATION_REQUIRED);
    assert_true(row.screened && row.screen.figures.advisory == LL_SCREEN_ARTIFACT_OVER &&
                !ll_row_is_advised_against(&row));
}

static ll_screen screen(uint64_t artifact, uint64_t payload, uint64_t ranks)
{
    ll_screen taken;
    assert_ok(ll_screen_take(&taken, artifact, ll_some(payload), ranks, (ll_interval){10, 19}, (ll_ratio){84, 100}));
    return taken;
}

DEFINE_TEST(the_screen_rounds_against_the_candidate)
{
    ll_screen none;
    assert_int_equal(screen(10, 10, 3).artifact_per_rank, 4);
    assert_int_equal(screen(10, 10, 3).budget, 8);
    assert_int_equal(screen(10, 10, 3).pre_runtime_residual.value, 4);
    assert_fails(ll_screen_take(&none, 10, ll_some(10), 0, (ll_interval){10, 10}, (ll_ratio){1, 1}), LL_EINVALID,
                 "zero");
}

DEFINE_TEST(at_budget_is_within_and_one_byte_over_says_which)
{
    assert_int_equal(screen(8, 8, 1).advisory, LL_SCREEN_WITHIN);
    assert_true(screen(8, 8, 1).pre_runtime_residual.known && screen(8, 8, 1).pre_runtime_residual.value == 0);
    assert_int_equal(screen(9, 8, 1).advisory, LL_SCREEN_ARTIFACT_OVER);
    assert_int_equal(screen(9, 9, 1).advisory, LL_SCREEN_PAYLOAD_OVER);
    assert_false(screen(9, 8, 1).pre_runtime_residual.known);
}

static size_t refusals(ll_floor floor, ll_ceiling ceiling)
{
    ll_causes causes = {0};
    ll_digest own = digest("this revision");
    assert_ok(ll_refuse_capacity(&causes, arena, LL_WEIGHTS_EXCEED_CAPACITY, floor, ceiling, &own, "", NULL));
    return causes.count;
}

DEFINE_TEST(a_byte_refusal_needs_its_own_floor_above_a_ceiling)
{
    ll_causes causes = {0};
    ll_digest own = digest("this revision");
    assert_int_equal(refusals((ll_floor){11, LL_CITED, own}, (ll_ceiling){10, LL_CITED}), 1);
    assert_int_equal(refusals((ll_floor){10, LL_CITED, own}, (ll_ceiling){10, LL_CITED}), 0);
    assert_int_equal(refusals((ll_floor){11, LL_CITED, digest("another revision")}, (ll_ceiling){10, LL_CITED}), 0);
    assert_int_equal(refusals((ll_floor){11, LL_REPORTED, own}, (ll_ceiling){10, LL_MEASURED}), 0);
    assert_int_equal(refusals((ll_floor){11, LL_MEASURED, own}, (ll_ceiling){10, LL_REPORTED}), 0);
    assert_fails(ll_refuse(&causes, arena, LL_WEIGHTS_EXCEED_CAPACITY, "", NULL), LL_ERROR,
                 "needs both the memory that is needed and");
    assert_fails(ll_refuse(&causes, arena, LL_CONTEXT_EXCEEDS_CAPACITY, "", NULL), LL_ERROR,
                 "needs both the memory that is needed and");
}

static uint64_t expert_bytes(uint64_t group, uint64_t scalars, uint64_t projections)
{
    bool undefined = false;
    ll_expert_form form = {.hidden = 6144,
                           .width = 2048,
                           .projections = projections,
                           .bits = 4,
                           .scale_rows = 1,
                           .scale_columns = group,
                           .scale_bytes = 1,
                           .scalars = scalars};
    uint64_t bytes = ll_expert_bytes(&undefined, &form);
    assert_false(undefined);
    return bytes;
}

DEFINE_TEST(an_experts_shape_gives_its_header_sum_and_a_wrong_shape_does_not)
{
    const uint64_t header_sum = 21233688;
    assert_int_equal(expert_bytes(16, 2, 3), header_sum);
    assert_int_not_equal(expert_bytes(32, 2, 3), header_sum);
    assert_int_not_equal(expert_bytes(16, 1, 3), header_sum);
    assert_int_not_equal(expert_bytes(16, 2, 2), header_sum);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_measured_no_on_a_decisive_question_is_incompatible),
        TEST(reported_and_pinned_facts_are_shown_and_decide_nothing),
        TEST(a_finding_is_no_stronger_than_the_checkpoint_it_is_about),
        TEST(every_yes_together_still_does_not_admit),
        TEST(helpers_and_module_files_leave_the_expert_path_unknown),
        TEST(an_unregistered_architecture_decides_only_without_a_fallback),
        TEST(readings_do_not_cross_digests_capabilities_vendors_or_shapes),
        TEST(a_rebuilt_image_with_the_same_files_inherits_nothing),
        TEST(only_a_probe_links_one_digest_to_another),
        TEST(an_old_receipt_stays_true_of_its_old_subject),
        TEST(agreeing_readings_answer_and_disagreeing_ones_conflict_in_any_order),
        TEST(weaker_evidence_never_conflicts_with_measured),
        TEST(the_four_unknowns_differ_and_none_is_a_no),
        TEST(zero_ranks_have_no_screen_and_are_refused),
        TEST(the_first_standing_that_applies_wins_and_every_finding_is_kept),
        TEST(a_screen_far_over_its_budget_refuses_nothing),
        TEST(the_screen_rounds_against_the_candidate),
        TEST(at_budget_is_within_and_one_byte_over_says_which),
        TEST(a_byte_refusal_needs_its_own_floor_above_a_ceiling),
        TEST(an_experts_shape_gives_its_header_sum_and_a_wrong_shape_does_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
