/* A libFuzzer target: any text as each kind of data file that is built in: laws, the forecast's tables, a template. */
#include "cli/views/template.h"
#include "rules/engine/profile.h"
#include "rules/forecast/table.h"
#include "tests/fuzz/support/target.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_WORDS = 48 /* that are looked up */
};

static void hold(bool promise)
{
    if (!promise)
        abort();
}

static void hold_law(ll_arena *arena, ll_law law)
{
    ll_strings keys = ll_law_keys(arena, law);
    for (size_t i = 0; i < ll_min(keys.count, MOST_WORDS); i++) {
        const char *value = ll_law_get(law, keys.items[i]);
        hold(value && !strchr(value, ' '));
        hold(ll_law_get_number(law, keys.items[i]) == 0 || strspn(value, "0123456789") == strlen(value));
    }
}

static void read_laws(ll_arena *arena, ll_span input)
{
    const ll_profiles *all = NULL;
    static const ll_law_declaration laws[] = {
        {"a", LL_HOLDS_MAP, ""}, {"b", LL_HOLDS_WORD, ""}, {"c.*", LL_HOLDS_SET, ""}};
    static const ll_law_table table = {0, laws, LL_COUNT(laws)};
    if (ll_profiles_parse(&all, arena, (const ll_law_table *[]){&table, NULL}, &input, 1) != LL_OK)
        return;
    ll_strings words = ll_split(arena, input.data, " \n");
    size_t releases = ll_profiles_count(all);
    for (size_t i = 0; i < ll_min(words.count, MOST_WORDS); i++) {
        hold(ll_profiles_nearest(all, words.items[i]).index < releases);
        hold_law(arena, ll_profile_law_named(ll_profiles_at(all, i % releases), words.items[i]));
    }
}

static void read_tables(ll_arena *arena, ll_span input)
{
    ll_device device = {.name = "t4", .capacity = {14 * LL_GIB, 15 * LL_GIB}};
    ll_catalog catalog = {&device, 1, 1};
    ll_table table;
    if (ll_table_parse(&table, arena, &catalog, input, ll_span_of("")) == LL_OK)
        LL_EACH (run, table.runs)
            hold(run->work.device == &device && run->work.split.tp && run->work.split.pp && run->work.model.name);
    if (ll_table_parse(&table, arena, &catalog, ll_span_of(""), input) == LL_OK) {
        ll_usual_total usual = ll_table_total(&table, &device);
        hold(usual.total >= 14 && usual.total <= 15 && isfinite(usual.spread));
    }
}

/* The data's markup is a letter that the template lacks, between brackets. It must never come out whole. */
static void fill_template(ll_arena *arena, ll_span input)
{
    json_t *data = NULL;
    /* Parts that insert parts can double the text with each one, so insertions must follow every section. */
    const char *insertion = strstr(input.data, "{{>");
    if ((insertion && strstr(insertion, "{{/")) || strchr(input.data, 'Q'))
        return;
    hold(ll_json_parse(&data, arena,
                       ll_span_of("{\"a\": \"<Q>`|@x\", \"b\": {\"a\": 1, \"c\": 0.5}, \"l\": [{\"a\": \"<Q>\"}], "
                                  "\"e\": [], \"n\": null, \"f\": false}")) == LL_OK);
    ll_buffer html = {.arena = arena}, markdown = {.arena = arena};
    ll_status status = ll_template_fill(&html, input.data, LL_HTML, data);
    hold(status == ll_template_fill(&markdown, input.data, LL_MARKDOWN, data));
    hold(!strstr(ll_buffer_text(&html), "<Q"));
}

void ll_fuzz(ll_arena *arena, ll_span input)
{
    read_laws(arena, input);
    read_tables(arena, input);
    fill_template(arena, input);
}
