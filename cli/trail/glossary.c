#include "cli/trail/glossary.h"

#include "base/embedded.h"
#include "probes/log/log_advice.h"
#include "rules/engine/family.h"
#include "rules/rulebook.h"

#include <string.h>
#include <strings.h>

LL_EMBEDDED(ll_data_glossary_txt);

/* The first word, and what follows it. */
static ll_setting cut(ll_arena *arena, const char *line)
{
    line += strspn(line, " ");
    size_t length = strcspn(line, " ");
    return (ll_setting){ll_copy(arena, line, length), line + length + (line[length] != '\0')};
}

static void describe(ll_term *term, ll_arena *arena, ll_setting field)
{
    if (ll_equal(field.name, "title"))
        term->title = field.value;
    else if (ll_equal(field.name, "means"))
        term->means = field.value;
    else if (ll_equal(field.name, "do"))
        term->advice = field.value;
    else if (ll_equal(field.name, "rules"))
        term->rules = ll_split(arena, field.value, " ");
    else if (ll_equal(field.name, "law"))
        LL_PUSH(arena, term->laws, cut(arena, field.value));
}

ll_glossary ll_glossary_load(ll_arena *arena)
{
    ll_glossary terms = {0};
    ll_strings lines = ll_split(arena, ll_data_glossary_txt.data, "\n");
    LL_EACH (line, lines) {
        ll_setting field = cut(arena, *line);
        if (**line == ' ' && terms.items && terms.count)
            describe(&terms.items[terms.count - 1], arena, field);
        else if (**line != '#')
            LL_PUSH(arena, terms, (ll_term){.kind = field.name, .code = field.value, .means = ""});
    }
    for (ll_failure_kind kind = LL_FAILURE_NONE + 1; kind < LL_FAILURE_COUNT; kind++) {
        ll_log_advice advice = ll_log_advice_of_kind(arena, kind);
        LL_PUSH(arena, terms,
                (ll_term){.kind = "failure",
                          .code = ll_failure_name(kind),
                          .title = ll_failure_text(kind),
                          .means = advice.cause,
                          .advice = advice.action});
    }
    return terms;
}

const ll_term *ll_glossary_find(const ll_glossary *glossary, const char *code)
{
    size_t length = strcspn(code, ":");
    LL_EACH (term, *glossary)
        if (!ll_term_is_word(term) && strncmp(term->code, code, length) == 0 && !term->code[length])
            return term;
    return NULL;
}

bool ll_term_is_word(const ll_term *term)
{
    return ll_equal(term->kind, "term");
}

const ll_term *ll_glossary_word(const ll_glossary *glossary, const char *word)
{
    LL_EACH (term, *glossary) {
        size_t length = strlen(term->code);
        if (ll_term_is_word(term) && strncasecmp(term->code, word, length) == 0 &&
            (!word[length] || strcasecmp(word + length, "s") == 0))
            return term;
    }
    return NULL;
}

const ll_term *ll_glossary_rule(const ll_glossary *glossary, ll_arena *arena, const char *number)
{
    return ll_glossary_find(glossary, ll_format(arena, "rule-%s", number));
}

/* The parsed profiles keep only what a check needs, so the lines for readers are taken from the files themselves. */
static bool read_notes(ll_citation *law, ll_arena *arena, const char *file)
{
    const char *line = strstr(file, ll_format(arena, "\nlaw %s\n", law->name));
    if (!line)
        return false;
    for (line = strchr(line + 1, '\n'); line && line[1] == ' '; line = strchr(line + 1, '\n')) {
        ll_setting field = cut(arena, ll_copy(arena, line + 1, strcspn(line + 1, "\n")));
        ll_strings sources = ll_split(arena, ll_equal(field.name, "source") ? field.value : "", " ");
        LL_EACH (source, sources)
            LL_PUSH(arena, law->sources, ll_format(arena, "%s/%s", law->engine, *source));
        if (ll_equal(field.name, "about"))
            law->about = law->about ? ll_format(arena, "%s %s", law->about, field.value) : field.value;
    }
    return true;
}

static ll_status cite(ll_citation *out, ll_arena *arena, const ll_engine_kind *kind, ll_profile profile,
                      const char *name)
{
    *out = (ll_citation){name, kind->name, ll_profile_release(profile),
                         .checked = ll_profile_law_named(profile, name).binds};
    for (const ll_span *const *file = kind->law_files; *file; file++)
        if (read_notes(out, arena, (*file)->data))
            return LL_OK;
    return ll_fail(LL_ENOTFOUND, "there is no start-up check called %s", name);
}

ll_status ll_law_cite(ll_citation *out, ll_arena *arena, const char *name)
{
    const ll_rulebook *rulebook = NULL;
    LL_TRY(ll_rulebook_get(&rulebook));
    LL_EACH_ENGINE (server)
        if (rulebook->laws[server] &&
            cite(out, arena, ll_engines[server], ll_profiles_newest(rulebook->laws[server]), name) == LL_OK)
            return LL_OK;
    return LL_ENOTFOUND;
}

/* NULL where the architecture has none. */
static ll_status family_law(const char **out, ll_arena *arena, ll_profile profile, const ll_row *row)
{
    ll_family family = {0};
    if (row->laws.ranks.count && row->contents.config.architecture)
        LL_TRY(ll_family_find(&family, arena, profile, row->contents.config.architecture));
    *out = family.lineage.count ? family.lineage.items[0].name : NULL;
    return LL_OK;
}

ll_status ll_laws_behind(ll_citations *out, ll_arena *arena, const ll_term *term, const char *text, const ll_row *row)
{
    const char *method = row->contents.quant.name, *said = ll_format(arena, "%s @%s", text, method ? method : "");
    ll_server server = row->candidate->options.server;
    *out = (ll_citations){0};
    if (!term || !term->laws.count || !row->laws.release || ll_contents_are_gguf(&row->contents))
        return LL_OK;
    ll_profile profile = ll_profiles_nearest(row->rulebook->laws[server], row->laws.release);
    LL_EACH (law, term->laws) {
        const char *name = strstr(said, law->value) ? law->name : NULL;
        ll_citation citation;
        if (ll_equal(name, "family") && *law->value && out->count)
            continue;
        if (ll_equal(name, "family"))
            LL_TRY(family_law(&name, arena, profile, row));
        if (name && cite(&citation, arena, ll_engines[server], profile, name) == LL_OK)
            LL_PUSH(arena, *out, citation);
    }
    return LL_OK;
}
