#include "cli/trail/codes.h"

#include "base/text.h"
#include "cli/common/print.h"
#include "cli/trail/trail.h"

#include <string.h>

enum {
    COLUMN = 14,
    LIST_COLUMN = 4,
    NEAR = 3
};

static json_t *term_json(ll_arena *arena, const ll_glossary *glossary, const ll_term *term)
{
    return json_pack("{ss ss ss? ss ss? so}", "code", term->code, "kind", term->kind, "title", term->title, "means",
                     term->means, "advice", term->advice, "rules", ll_rules_json(arena, glossary, &term->rules));
}

static ll_status list_json(ll_call *call, const ll_glossary *glossary)
{
    json_t *codes = json_array(), *words = json_array();
    LL_EACH (term, *glossary) {
        json_t **list = ll_term_is_word(term) ? &words : &codes;
        *list = ll_json_push(*list, term_json(call->arena, glossary, term));
    }
    return ll_call_print_json(call, json_pack("{so so}", "codes", codes, "terms", words));
}

/* A kind of code with what it is, as in "standing: the verdict of a check". */
static const char *kind_text(ll_arena *arena, const ll_glossary *glossary, const char *kind)
{
    const ll_term *word = ll_glossary_word(glossary, kind);
    return word ? ll_format(arena, "%s: %s", kind, word->title) : kind;
}

ll_status ll_codes_list(ll_call *call, const ll_glossary *glossary)
{
    ll_strings codes = {0};
    if (call->json)
        return list_json(call, glossary);
    ll_print_paragraphs(
        &call->out, "`loadline explain NAME` defines any of these. With `check`'s arguments it explains a verdict.");
    LL_EACH (term, *glossary) {
        LL_PUSH(call->arena, codes, term->code);
        if (term + 1 < glossary->items + glossary->count && ll_equal(term[1].kind, term->kind))
            continue;
        ll_buffer_printf(&call->out, "\n%s\n",
                         ll_term_is_word(term) ? "term: a name in a command, a code or a JSON field"
                                               : kind_text(call->arena, glossary, term->kind));
        ll_print_item(&call->out, "", LIST_COLUMN, ll_join(call->arena, &codes, ", "));
        codes.count = 0;
    }
    return LL_OK;
}

static ll_status describe_term(ll_call *call, const ll_glossary *glossary, const ll_term *term)
{
    ll_buffer *out = &call->out;
    ll_strings laws = {0};
    LL_EACH (law, term->laws)
        if (!ll_equal(law->name, "family") && !ll_strings_have(&laws, law->name))
            LL_PUSH(call->arena, laws, law->name);
    if (call->json)
        return ll_call_print_json(call,
                                  ll_json_put(term_json(call->arena, glossary, term), "laws", ll_json_strings(&laws)));
    ll_buffer_printf(out, "%s   %s\n\n", term->code,
                     term->title ? term->title : kind_text(call->arena, glossary, term->kind));
    ll_print_item(out, "means", COLUMN, term->means);
    if (term->advice)
        ll_print_item(out, "what to do", COLUMN, term->advice);
    if (ll_equal(term->kind, "failure"))
        ll_print_item(out, "see also", COLUMN,
                      "`loadline why LOG` works out what to change from the log's own figures.");
    LL_EACH (number, term->rules) {
        const ll_term *rule = ll_glossary_rule(glossary, call->arena, *number);
        if (rule)
            ll_print_item(out, ll_format(call->arena, "rule %s", *number), COLUMN,
                          ll_format(call->arena, "%s. %s", rule->title, rule->means));
    }
    if (laws.count)
        ll_print_item(out, "checks", COLUMN, ll_join(call->arena, &laws, ", "));
    return LL_OK;
}

static ll_status describe_law(ll_call *call, const ll_citation *law)
{
    if (call->json)
        return ll_call_print_json(call, ll_json_put(ll_citation_json(law), "kind", json_string("law")));
    ll_buffer_printf(&call->out, "%s   start-up check\n\n", law->name);
    if (law->about)
        ll_print_item(&call->out, "means", COLUMN, law->about);
    LL_EACH (source, law->sources)
        ll_print_item(&call->out, source == law->sources.items ? "source" : "", COLUMN, *source);
    return LL_OK;
}

ll_status ll_code_describe(ll_call *call, const ll_glossary *glossary, const char *code)
{
    const ll_term *term = ll_glossary_find(glossary, code), *word = ll_glossary_word(glossary, code);
    ll_strings near = {0};
    ll_citation law;
    /* A name such as "seal" is both a word and a code. The text has both, and the JSON has the code. */
    if (word && term && !call->json) {
        LL_TRY(describe_term(call, glossary, word));
        ll_buffer_puts(&call->out, "\n");
    }
    if (term || word)
        return describe_term(call, glossary, term ? term : word);
    ll_status status = ll_law_cite(&law, call->arena, code);
    if (status != LL_ENOTFOUND)
        return status == LL_OK ? describe_law(call, &law) : status;
    LL_EACH (known, *glossary)
        if (strlen(code) > NEAR && (strstr(known->code, code) || ll_edit_distance(code, known->code) <= NEAR))
            LL_PUSH(call->arena, near, known->code);
    return ll_fail(LL_EUSAGE,
                   "'%s' is not a known code or term%s%s. `loadline explain` lists them, and a model needs --on", code,
                   near.count ? "; try " : "", ll_join(call->arena, &near, ", "));
}
