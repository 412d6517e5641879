#include "rules/engine/profile.h"
#include "rules/engine/stages.h"
#include "rules/engine/vllm/law_table.h"
#include "tests/unit/subject.h"
#include "tests/unit/support.h"

#include <string.h>

#define RELEASES "law releases\n  at 0.9.0 0.9.0 0.10.0 0.10.1.1 0.12.0\n"

#define SAMPLE_LAWS(LAW)  \
    LAW(X, "x", WORD, "") \
    LAW(M, "m", MAP, "")  \
    LAW(GROUP, "group.*", WORD, "")

enum {
    BEFORE_SAMPLE_LAWS = 500,
    SAMPLE_LAWS(LL_LAW_CONSTANT)
};

static ll_status parse(const ll_profiles **out, const char *text)
{
    ll_span file = ll_span_of(text);
    static const ll_law_declaration laws[] = {SAMPLE_LAWS(LL_LAW_DECLARATION)};
    static const ll_law_table table = {BEFORE_SAMPLE_LAWS + 1, laws, LL_COUNT(laws)};
    return ll_profiles_parse(out, arena, (const ll_law_table *[]){&table, NULL}, &file, 1);
}

static ll_law law_in(const char *text, const char *release)
{
    const ll_profiles *all = NULL;
    ll_profile profile;
    assert_ok(parse(&all, text));
    assert_true(ll_profiles_find(&profile, all, release));
    return ll_profile_law(profile, strstr(text, "law m") ? LL_LAW_M : LL_LAW_X);
}

DEFINE_TEST(a_value_holds_until_it_changes)
{
    const char *text = RELEASES "law x\n  about Anything.\n  at 0.10.0 16\n  at 0.12.0 64\n";
    assert_string_equal(law_in(text, "0.9.0").value, "");
    assert_int_equal(ll_law_number(law_in(text, "0.10.1.1")), 16);
    assert_int_equal(ll_law_number(law_in(text, "0.12.0")), 64);
}

DEFINE_TEST(a_law_binds_only_where_it_was_checked)
{
    const char *text = RELEASES "law x\n  at 0.9.0 yes\n  binds 0.9.0-0.10.0 0.12.0\n";
    assert_true(law_in(text, "0.10.0").binds);
    assert_false(law_in(text, "0.10.1.1").binds);
    assert_true(law_in(text, "0.12.0").binds);
    assert_false(law_in(RELEASES "law x\n  at 0.9.0 yes\n", "0.9.0").binds);
    assert_false(law_in(RELEASES, "0.9.0").binds);
}

DEFINE_TEST(a_basis_remembers_the_first_unchecked_law)
{
    const ll_profiles *all = NULL;
    assert_ok(parse(&all, RELEASES "law x\n  binds 0.12.0\nlaw m\n"));
    ll_basis basis = {0};
    ll_profile_consult(&basis, ll_profiles_newest(all), LL_LAW_X);
    assert_null(basis.unchecked);
    ll_profile_consult(&basis, ll_profiles_newest(all), LL_LAW_M);
    ll_profile_consult(&basis, ll_profiles_newest(all), LL_LAW_GROUP);
    assert_string_equal(basis.unchecked, "m");
}

DEFINE_TEST(maps_follow_their_changes_and_match_whole_keys)
{
    const char *text = RELEASES "law m\n  at 0.9.0 awq_marlin=80 auto-awq=1 awq=75 gguf\n"
                                "  at 0.10.0 +awq_marlin=75 -gguf +-=none\n  at 0.12.0 -awq\n";
    assert_string_equal(ll_law_get(law_in(text, "0.9.0"), "gguf"), "");
    ll_law changed = law_in(text, "0.10.0");
    assert_int_equal(ll_law_get_number(changed, "awq_marlin"), 75);
    assert_string_equal(ll_law_get(changed, "awq"), "75");
    assert_string_equal(ll_law_get(changed, "-"), "none");
    const char *absent[] = {"gguf", "marlin", "aw", "75", "awq=75", "+awq_marlin", "", NULL};
    for (size_t i = 0; i < LL_COUNT(absent); i++)
        assert_false(ll_law_has(changed, absent[i]));
    ll_strings keys = ll_law_keys(arena, changed);
    assert_string_equal(ll_join(arena, &keys, " "), "awq_marlin auto-awq awq -");
    assert_false(ll_law_has(law_in(text, "0.12.0"), "awq"));
}

DEFINE_TEST(the_nearest_profile_is_the_newest_not_after)
{
    const ll_profiles *all = NULL;
    assert_ok(parse(&all, RELEASES));
    const char *cases[][2] = {{"0.6.3", "0.9.0"}, {"0.10.1", "0.10.0"}, {"0.11.0", "0.10.1.1"}, {"1.0.0", "0.12.0"}};
    for (size_t i = 0; i < LL_COUNT(cases); i++)
        assert_string_equal(ll_profile_release(ll_profiles_nearest(all, cases[i][0])), cases[i][1]);
}

DEFINE_TEST(faulty_data_is_named)
{
    const ll_profiles *all = NULL;
    assert_fails(parse(&all, RELEASES "law x\n  at 0.11.0 y\n"), LL_EINVALID, "law x: 0.11.0 is not a profiled");
    assert_fails(parse(&all, RELEASES "law x\n  at 0.12.0 y\n  at 0.9.0 z\n"), LL_EINVALID, "out of order");
    assert_fails(parse(&all, RELEASES "law x\nlaw x\n"), LL_EINVALID, "defined twice");
    assert_fails(parse(&all, "  at 0.9.0 y\n"), LL_EINVALID, "before the first law");
    assert_fails(parse(&all, ""), LL_EINVALID, "must list the releases");
    const char *cases[][2] = {
        {"law x\n  bind 0.9.0\n", "law x: `bind` is not a keyword"},
        {"law m\n  at 0.9.0 a\n  +b\n", "law m: `+b` is not a keyword"},
        {"law y\n", "no table declares a law y"},
        {"law x.y\n", "no table declares a law x.y"},
        {"law m\n  at 0.9.0 a b\n  at 0.9.0 c\n", "law m: c needs a + or a -"},
        {"law m\n  at 0.9.0 a b\n  at 0.10.0 +c d=1\n", "law m: d needs a + or a -"},
        {"law m\n  at 0.9.0 a b\n  at 0.10.0 -c\n", "-c removes what the law does not have"},
        {"law m\n  at 0.9.0 a=1\n  at 0.9.0 +a=2\n", "a is given twice"},
        {"law m\n  at 0.9.0 a  b\n", "a word is empty"},
        {"law x\n  at 0.9.0\n", "the change at 0.9.0 is empty"},
        {"law x\n  at 0.9.0 a b\n", "one word for each release"},
        {"law x\n  at 0.9.0 a\n  at 0.9.0 b\n", "one word for each release"},
    };
    for (size_t i = 0; i < LL_COUNT(cases); i++)
        assert_fails(parse(&all, ll_format(arena, RELEASES "%s", cases[i][0])), LL_EINVALID, cases[i][1]);
}

DEFINE_TEST(a_group_has_a_law_for_each_name_and_another_table_s_law_is_empty)
{
    const ll_profiles *all = NULL;
    assert_ok(parse(&all, RELEASES "law x\n  at 0.9.0 z\nlaw group.a.b\n  at 0.9.0 y\n"));
    ll_profile profile = ll_profiles_newest(all);
    assert_string_equal(ll_profile_law_in_group(arena, profile, LL_LAW_GROUP, "a.b").value, "y");
    assert_string_equal(ll_profile_law_in_group(arena, profile, LL_LAW_GROUP, "c").value, "");
    assert_string_equal(ll_profile_law(profile, LL_LAW_ARCHITECTURES).value, "");
}

DEFINE_TEST(the_built_in_profiles_differ_where_the_releases_do)
{
    const ll_profiles *all = subject_profiles();
    ll_profile old = ll_profiles_nearest(all, "0.10.2"), recent = ll_profiles_nearest(all, "0.33.0");
    assert_int_equal(ll_law_get_number(ll_profile_law(old, LL_LAW_QUANT_CAPABILITY), "fp8"), 80);
    assert_int_equal(ll_law_get_number(ll_profile_law(recent, LL_LAW_QUANT_CAPABILITY), "fp8"), 75);
    assert_false(ll_law_has(ll_profile_law(old, LL_LAW_ARCHITECTURES), "GlmMoeDsaForCausalLM"));
    assert_true(ll_law_has(ll_profile_law(recent, LL_LAW_ARCHITECTURES), "GlmMoeDsaForCausalLM"));
}

static const char *stage_sizes(size_t layers, size_t stages, const char *partition)
{
    ll_strings sizes = {0};
    size_t next = 0;
    for (size_t stage = 0; stage < stages; stage++) {
        ll_layer_range range;
        if (!ll_stage_layers(&range, layers, stages, stage, partition))
            return "refused";
        assert_int_equal(range.first, next);
        next = range.end;
        LL_PUSH(arena, sizes, ll_format(arena, "%zu", range.end - range.first));
    }
    return ll_join(arena, &sizes, ",");
}

DEFINE_TEST(spare_layers_go_before_the_last_stage)
{
    assert_string_equal(stage_sizes(61, 1, NULL), "61");
    assert_string_equal(stage_sizes(61, 2, NULL), "31,30");
    assert_string_equal(stage_sizes(61, 4, NULL), "15,15,16,15");
    assert_string_equal(stage_sizes(63, 4, NULL), "16,16,16,15");
    assert_string_equal(stage_sizes(2, 4, NULL), "0,1,1,0");
}

DEFINE_TEST(a_partition_must_list_every_stage_and_layer)
{
    assert_string_equal(stage_sizes(32, 3, "10, 20,2"), "10,20,2");
    const char *wrong[] = {"16,16", "10,20,1", "10,20,2,0", "10,20,2,", "10,x,22", "-1,31,2", ""};
    for (size_t i = 0; i < LL_COUNT(wrong); i++)
        assert_string_equal(stage_sizes(32, 3, wrong[i]), "refused");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_value_holds_until_it_changes),
        TEST(a_law_binds_only_where_it_was_checked),
        TEST(a_basis_remembers_the_first_unchecked_law),
        TEST(maps_follow_their_changes_and_match_whole_keys),
        TEST(the_nearest_profile_is_the_newest_not_after),
        TEST(faulty_data_is_named),
        TEST(a_group_has_a_law_for_each_name_and_another_table_s_law_is_empty),
        TEST(the_built_in_profiles_differ_where_the_releases_do),
        TEST(spare_layers_go_before_the_last_stage),
        TEST(a_partition_must_list_every_stage_and_layer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
