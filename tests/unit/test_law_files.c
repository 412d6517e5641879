/* Holds the shipped law files to the tables that declare them, both ways: nothing unknown, and nothing unread. */
#include "base/file.h"
#include "rules/common/pattern.h"
#include "rules/engine/kind.h"
#include "rules/engine/vllm/law_table.h"
#include "rules/forecast/table.h"
#include "rules/rulebook.h"
#include "tests/unit/support.h"

#include <ctype.h>
#include <glob.h>

/* One line for each thing that is wrong with the laws under test. */
static ll_buffer faults;
#define FAULT(format, ...) ll_buffer_printf(&faults, format "\n", __VA_ARGS__)

/* The C sources of the rules and of the deployment readers, joined. The tables are headers, so they are not in it. */
static const char *read_sources(void)
{
    ll_buffer text = {.arena = arena};
    glob_t found;
    assert_int_equal(glob(LL_SOURCE_DIR "/{deploy,rules,rules/*,rules/*/*}/*.c", GLOB_BRACE, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        ll_span file;
        assert_ok(ll_file_read_text(&file, arena, found.gl_pathv[i], 1 << 20));
        ll_buffer_add(&text, file.data, file.size);
    }
    globfree(&found);
    return ll_buffer_text(&text);
}

static bool is_group(ll_law law)
{
    return ll_ends_with(law.name, ".*");
}

static bool has_members(const ll_law_declaration *declared)
{
    return declared->type == LL_HOLDS_SET || declared->type == LL_HOLDS_MAP;
}

static ll_strings allowed_words(const ll_law_declaration *declared)
{
    const char *words = declared->type == LL_HOLDS_NUMBER ? "[0-9]+" : declared->words;
    return ll_split(arena, declared->type == LL_HOLDS_YES_OR_NO ? "(yes|no)" : words, " ");
}

/* What a law says in any release: its values, or its members as KEY or KEY=VALUE. */
static ll_strings words_of(const ll_profiles *all, const char *name)
{
    ll_strings words = {0};
    const char *previous = "";
    for (size_t i = 0; i < ll_profiles_count(all); i++) {
        ll_law law = ll_profile_law_named(ll_profiles_at(all, i), name);
        if (!*law.value || law.value == previous)
            continue;
        previous = law.value;
        ll_strings keys = ll_law_keys(arena, law);
        if (!has_members(law.declaration))
            LL_PUSH(arena, words, law.value);
        LL_EACH (key, keys) {
            const char *value = ll_law_get(law, *key);
            LL_PUSH(arena, words, *value ? ll_format(arena, "%s=%s", *key, value) : *key);
        }
    }
    return words;
}

/* Those of `words` that match the expression whole, or else those that do not. */
static ll_strings matching(const ll_strings *words, const char *expression, bool wanted)
{
    ll_pattern *pattern = NULL;
    ll_matcher *matcher = NULL;
    ll_strings found = {0};
    assert_ok(ll_pattern_compile(&pattern, arena, ll_format(arena, "^(%s)$", expression)));
    assert_ok(ll_matcher_new(&matcher, arena));
    LL_EACH (word, *words)
        if (ll_pattern_finds(pattern, matcher, *word) == wanted)
            LL_PUSH(arena, found, *word);
    return found;
}

static void check_words(const ll_profiles *all, ll_law law)
{
    ll_strings words = words_of(all, law.name), allowed = allowed_words(law.declaration);
    ll_strings unknown = matching(&words, ll_join(arena, &allowed, "|"), false);
    LL_EACH (word, unknown)
        FAULT("%s: %s is not an allowed word", law.name, *word);
    if (!words.count && !is_group(law))
        FAULT("%s: no file gives it a value", law.name);
}

/* "cache.block-size" has the constant LL_LAW_CACHE_BLOCK_SIZE. */
static bool is_read(const char *sources, const char *name)
{
    char *constant = (char *)ll_format(arena, "LL_LAW_%.*s", (int)strlen(name) - 2 * ll_ends_with(name, ".*"), name);
    for (char *c = constant; *c; c++)
        *c = isalnum((unsigned char)*c) ? (char)toupper((unsigned char)*c) : '_';
    for (const char *at = sources; (at = strstr(at, constant)); at++)
        if (!isalnum((unsigned char)at[strlen(constant)]) && at[strlen(constant)] != '_')
            return true;
    return false;
}

static void check_declaration(const ll_profiles *all, const ll_law_declaration *declared, const char *sources)
{
    /* The lists of inert flags are found by the engine's name. */
    if (!is_read(sources, declared->name) &&
        !(ll_starts_with(declared->name, "inert.") && strstr(sources, "\"inert.%s")))
        FAULT("%s: no code reads it", declared->name);
    ll_strings names = ll_profiles_law_names(all), allowed = allowed_words(declared), words = {0};
    LL_EACH (name, names) {
        if (ll_profile_law_named(ll_profiles_newest(all), *name).declaration != declared)
            continue;
        ll_strings own = words_of(all, *name);
        LL_EACH (word, own)
            LL_PUSH(arena, words, *word);
    }
    LL_EACH (expression, allowed) {
        const char *key = ll_copy(arena, *expression, strcspn(*expression, "="));
        if (!matching(&words, *expression, true).count)
            FAULT("%s: no file uses %s", declared->name, *expression);
        if (has_members(declared) && !strpbrk(key, "\\[(") && !strstr(sources, ll_format(arena, "\"%s\"", key)))
            FAULT("%s: no code reads %s", declared->name, key);
    }
}

/* What leads the code to each law of a group: the values of a key in other laws, or their keys where it is NULL. */
static const struct {
    const char *group, *from, *key;
    bool must_exist;
} references[] = {
    {"family.*", "architectures", "*", false},   {"family.*", "family.*", "like", true},
    {"head.*", "architectures", "*", false},     {"part.*", "head.*", "parts", true},
    {"part.*", "family.*", "parts", true},       {"tower.*", "family.*", "towers", true},
    {"stages.*", "family.*", "stages", true},    {"class.*", "shape.families", NULL, false},
    {"class.*", "shape.text-types", "*", false},
};

static void follow_references(ll_strings *reached, const ll_profiles *all, ll_law law)
{
    for (size_t i = 0; i < LL_COUNT(references); i++) {
        const char *group = references[i].group, *key = references[i].key;
        ll_strings words =
            ll_equal(references[i].from, law.declaration->name) ? words_of(all, law.name) : (ll_strings){0};
        LL_EACH (word, words) {
            ll_strings parts = ll_split(arena, *word, "=,");
            if (key && !ll_matches_any(arena, parts.items[0], key))
                continue;
            for (size_t j = key ? 1 : 0; j < (key ? parts.count : 1); j++) {
                const char *name = ll_format(arena, "%.*s%s", (int)strlen(group) - 1, group, parts.items[j]);
                if (ll_profile_law_named(ll_profiles_newest(all), name).declaration)
                    LL_PUSH(arena, *reached, name);
                else if (references[i].must_exist)
                    FAULT("%s: there is no law %s", law.name, name);
            }
        }
    }
}

static const char *faults_of(const ll_profiles *all, const char *sources)
{
    ll_strings names = ll_profiles_law_names(all), reached = {0};
    faults = (ll_buffer){.arena = arena};
    LL_EACH (name, names) {
        ll_law law = ll_profile_law_named(ll_profiles_newest(all), *name);
        check_words(all, law);
        follow_references(&reached, all, law);
        if (ll_equal(*name, law.declaration->name))
            check_declaration(all, law.declaration, sources);
    }
    LL_EACH (name, names)
        if (!ll_equal(*name, ll_profile_law_named(ll_profiles_newest(all), *name).declaration->name) &&
            !ll_strings_have(&reached, *name) && !ll_starts_with(*name, "conflict.")) /* each of those is tried */
            FAULT("%s: no other law leads to it", *name);
    return ll_buffer_text(&faults);
}

DEFINE_TEST(the_shipped_laws_have_nothing_unknown_and_nothing_unread)
{
    const ll_rulebook *rulebook = NULL;
    assert_ok(ll_rulebook_get(&rulebook));
    assert_true(ll_profiles_law_names(rulebook->profiles).count > 300);
    const char *sources = read_sources();
    LL_EACH_ENGINE (server)
        if (rulebook->laws[server])
            assert_string_equal(faults_of(rulebook->laws[server], sources), "");
    const ll_table *forecast = NULL;
    assert_ok(ll_table_get(&forecast));
    assert_string_equal(faults_of(forecast->laws, sources), "");
}

/* A family key that the code misspells would never be found. */
DEFINE_TEST(the_code_asks_families_only_for_declared_keys)
{
    const ll_law_declaration *family = &ll_shared_law_table.laws[LL_LAW_FAMILY];
    const char *declared = ll_format(arena, " %s ", ll_swap(arena, family->words, '=', ' '));
    size_t asked = 0;
    for (const char *at = read_sources(); (at = strstr(at, "ll_family_get(")); at++) {
        const char *quote = at + strcspn(at, "\")");
        if (*quote == '"')
            assert_contains(declared, ll_format(arena, " %.*s ", (int)strcspn(quote + 1, "\""), quote + 1));
        asked += *quote == '"';
    }
    assert_true(asked > 15);
}

DEFINE_TEST(each_kind_of_mistake_is_found)
{
    const char *sources = read_sources();
    const char *cases[][2] = {
        {"law family.a\n at 1 like=a unjoind", "family.a: unjoind is not an allowed word"},
        {"law family.a\n at 1 rope=float23", "family.a: rope=float23 is not an allowed word"},
        {"law family.a\n at 1 unjoined\n at 2 +rope", "family.a: rope is not an allowed word"},
        {"law stages.a\n at 1 end", "stages.a: end is not an allowed word"},
        {"law part.a\n at 1 o_proj=row,by-head", "part.a: o_proj=row,by-head is not an allowed word"},
        {"law tower.a\n at 1 @unquantised", "tower.a: @unquantised is not an allowed word"},
        {"law split.heads\n at 1 true", "split.heads: true is not an allowed word"},
        {"law cache.block-size\n at 1 16\n at 2 64k", "cache.block-size: 64k is not an allowed word"},
        {"law part.a\n at 1 x=row\nlaw family.a\n at 1 parts=a,b", "family.a: there is no law part.b"},
        {"law architectures\n at 1 A=llama\nlaw family.lama\n at 1 unjoined", "family.lama: no other law leads to it"},
        {"law stages.a\n at 1 ends", "stages.a: no other law leads to it"},
        {"law stages.a\n at 1 ends", "stages.*: no file uses every"},
        {"", "split.heads: no file gives it a value"},
        {"", "sample.unread: no code reads it"},
        {"", "sample.unread: no code reads unread-key"},
    };
    static const ll_law_declaration unread = {"sample.unread", LL_HOLDS_SET, "unread-key"};
    const ll_law_table *tables[] = {&ll_shared_law_table, &ll_vllm_law_table, &(ll_law_table){500, &unread, 1}, NULL};
    for (size_t i = 0; i < LL_COUNT(cases); i++) {
        const ll_profiles *all = NULL;
        ll_span file = ll_span_of(ll_format(arena, "law releases\n at 1 1 2\n%s\n", cases[i][0]));
        assert_ok(ll_profiles_parse(&all, arena, tables, &file, 1));
        assert_contains(faults_of(all, sources), cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_shipped_laws_have_nothing_unknown_and_nothing_unread),
        TEST(the_code_asks_families_only_for_declared_keys),
        TEST(each_kind_of_mistake_is_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
