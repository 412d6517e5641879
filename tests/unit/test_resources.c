/* Targets, the table of cells, and the ratchet. */
#include "rules/kernel_table.h"
#include "rules/ratchet.h"
#include "tests/unit/support.h"

static ll_digest named(const char *text)
{
    ll_digest digest;
    assert_ok(ll_digest_of(&digest, ll_span_of(text)));
    return digest;
}

static ll_target target(const char *text)
{
    ll_target parsed;
    assert_ok(ll_target_parse(&parsed, text));
    assert_string_equal(ll_target_text(arena, parsed), text);
    return parsed;
}

DEFINE_TEST(targets_fit_by_cudas_rules)
{
    const struct {
        const char *target;
        unsigned capability;
        bool fits;
    } cases[] = {{"sm_80", 86, true},          {"sm_86", 80, false},        {"sm_80", 90, false},
                 {"sm_90a", 90, true},         {"sm_120", 121, true},       {"sm_120a", 121, false},
                 {"sm_120f", 121, true},       {"sm_121", 90, false},       {"compute_80", 121, true},
                 {"compute_90", 89, false},    {"compute_90a", 100, false}, {"compute_100f", 103, true},
                 {"compute_100f", 120, false}, {"sm_87", 89, false},        {"sm_86", 87, false},
                 {"sm_87", 87, true},          {"sm_86", 89, true},         {"compute_87", 89, true},
                 {"compute_101f", 103, false}};
    for (size_t i = 0; i < LL_COUNT(cases); i++)
        assert_int_equal(ll_target_fits(target(cases[i].target), cases[i].capability), cases[i].fits);
    assert_true(ll_target_preferred(target("sm_80"), target("compute_86")));
    assert_true(ll_target_preferred(target("sm_90a"), target("sm_90")));
    assert_false(ll_target_preferred(target("sm_80"), target("sm_86")));
    ll_target parsed;
    assert_fails(ll_target_parse(&parsed, "sm_90x"), LL_EINVALID, "not a target");
}

static void add_entry(ll_scan *scan, const char *name, const char *code, uint64_t local)
{
    ll_kernel_entry entry = {name, target("sm_90"), named(code), {[LL_LOCAL_BYTES] = ll_some(local)}};
    LL_PUSH(arena, scan->entries, entry);
    LL_SORT(scan->entries, ll_kernel_entry_compare);
}

static ll_scan scan_of(const char *id, unsigned capability, ll_time when, uint64_t local)
{
    ll_scan scan = {.file = named("file"), .capability = capability, .observed_at = when, .record = named(id)};
    add_entry(&scan, "k", "code", local);
    return scan;
}

static ll_cell_state state_at(const ll_evidence *evidence, unsigned capability, ll_time at)
{
    ll_digest file = named("file");
    return ll_cell_judge(arena, evidence, &file, capability, at).state;
}

DEFINE_TEST(a_pin_holds_from_its_date_to_its_expiry_or_a_measurement)
{
    ll_evidence evidence = {0};
    ll_scan compiled = scan_of("compiled", 121, 15, 0);
    compiled.compile_only = "no GPU";
    LL_PUSH(arena, evidence.scans, scan_of("h100", 90, 10, 0));
    LL_PUSH(arena, evidence.scans, compiled);
    LL_PUSH(arena, evidence.pins,
            (ll_pin){.file = named("file"), .capability = 121, .from = named("h100"), .made = 20, .expires = 30});
    assert_int_equal(state_at(&evidence, 90, 5), LL_CELL_MEASURED);
    assert_int_equal(state_at(&evidence, 121, 19), LL_CELL_COMPILE_ONLY);
    assert_int_equal(state_at(&evidence, 121, 20), LL_CELL_PINNED);
    assert_int_equal(state_at(&evidence, 120, 20), LL_CELL_UNMEASURED);
    assert_int_equal(state_at(&evidence, 121, 30), LL_CELL_COMPILE_ONLY);
    LL_PUSH(arena, evidence.scans, scan_of("gb10", 121, 25, 8));
    assert_int_equal(state_at(&evidence, 121, 25), LL_CELL_MEASURED);
}

DEFINE_TEST(a_pin_falls_when_its_source_is_disputed)
{
    ll_evidence evidence = {0};
    LL_PUSH(arena, evidence.scans, scan_of("h100", 90, 10, 0));
    LL_PUSH(arena, evidence.scans, scan_of("h200", 90, 11, 0));
    LL_PUSH(arena, evidence.pins,
            (ll_pin){.file = named("file"), .capability = 121, .from = named("h100"), .expires = 30});
    assert_int_equal(state_at(&evidence, 121, 20), LL_CELL_PINNED);
    LL_PUSH(arena, evidence.scans, scan_of("other driver", 90, 12, 8));
    assert_int_equal(state_at(&evidence, 121, 20), LL_CELL_UNMEASURED);
}

DEFINE_TEST(another_build_inherits_nothing)
{
    ll_evidence evidence = {0};
    ll_scan other = scan_of("other", 90, 10, 0);
    other.file = named("rebuilt");
    LL_PUSH(arena, evidence.scans, other);
    LL_PUSH(arena, evidence.pins,
            (ll_pin){.file = named("file"), .capability = 121, .from = named("other"), .expires = 30});
    assert_int_equal(state_at(&evidence, 90, 20), LL_CELL_UNMEASURED);
    assert_int_equal(state_at(&evidence, 121, 20), LL_CELL_UNMEASURED);
}

DEFINE_TEST(drivers_that_disagree_conflict_in_any_order)
{
    for (size_t odd = 0; odd < 3; odd++) {
        ll_evidence evidence = {0};
        for (size_t i = 0; i < 3; i++)
            LL_PUSH(arena, evidence.scans,
                    scan_of(ll_format(arena, "%zu", i), 90, i == odd ? 20 : 10, i == odd ? 8 : 0));
        assert_int_equal(state_at(&evidence, 90, 20), LL_CELL_CONFLICT);
        evidence.scans.items[odd].entries = evidence.scans.items[(odd + 1) % 3].entries;
        assert_int_equal(state_at(&evidence, 90, 20), LL_CELL_MEASURED);
    }
}

DEFINE_TEST(the_ratchet_counts_rises_and_not_falls)
{
    ll_scan before = {0}, after = {0};
    add_entry(&before, "falls", "a", 16);
    add_entry(&after, "falls", "b", 8);
    add_entry(&before, "gone", "a", 64);
    add_entry(&after, "renamed", "a", 64);
    add_entry(&before, "rises", "a", 8);
    add_entry(&after, "rises", "a", 9);
    add_entry(&before, "twins", "a", 0);
    add_entry(&before, "twins", "b", 32);
    add_entry(&after, "twins", "b", 32);
    add_entry(&after, "clean", "a", 0);
    ll_scan_diff diff = ll_scans_compare(arena, &before, &after);
    ll_strings told = {0};
    LL_EACH (change, diff.changes)
        LL_PUSH(arena, told,
                ll_format(arena, "%s%s%s",
                          !change->before  ? "+"
                          : !change->after ? "-"
                                           : "~",
                          (change->before ? change->before : change->after)->name, change->rose ? "!" : ""));
    assert_string_equal(ll_join(arena, &told, " "), "+clean ~falls -gone +renamed! ~rises! -twins");
    assert_int_equal(diff.unchanged, 1);
    assert_int_equal(diff.risen, 2);
    assert_null(diff.lost);
}

DEFINE_TEST(a_figure_that_goes_missing_is_noticed)
{
    ll_scan before = scan_of("a", 90, 1, 8), after = scan_of("b", 90, 2, 8);
    after.entries.items[0].figures[LL_LOCAL_BYTES] = (ll_maybe){0};
    assert_string_equal(ll_scans_compare(arena, &before, &after).lost, "local_bytes");
    assert_null(ll_scans_compare(arena, &after, &before).lost);
    assert_string_equal(ll_scans_compare(arena, &(ll_scan){0}, &after).lost, "stack_bytes");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(targets_fit_by_cudas_rules),
        TEST(a_pin_holds_from_its_date_to_its_expiry_or_a_measurement),
        TEST(a_pin_falls_when_its_source_is_disputed),
        TEST(another_build_inherits_nothing),
        TEST(drivers_that_disagree_conflict_in_any_order),
        TEST(the_ratchet_counts_rises_and_not_falls),
        TEST(a_figure_that_goes_missing_is_noticed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
