#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/common/print.h"
#include "cli/trail/trail.h"

#include <string.h>

enum {
    COLUMN = 14,
    NEAR = 3
};

static json_t *term_json(ll_arena *arena, const ll_glossary *glossary, const ll_term *term)
{
    return json_pack("{ss ss ss? ss ss? so}", "code", term->code, "kind", term->kind, "title", term->title, "means",
                     term->means, "advice", term->advice, "rules", ll_rules_json(arena, glossary, &term->rules));
}

static ll_status list_codes(ll_call *call, const ll_glossary *glossary)
{
    ll_strings codes = {0};
    if (call->json) {
        json_t *list = json_array();
        LL_EACH (term, *glossary)
            list = ll_json_push(list, term_json(call->arena, glossary, term));
        return ll_call_print_json(call, json_pack("{so}", "codes", list));
    }
    ll_buffer_puts(&call->out, "`loadline explain CODE` describes any of these. With `check`'s arguments it explains a "
                               "standing.\n\n");
    LL_EACH (term, *glossary) {
        LL_PUSH(call->arena, codes, term->code);
        if (term + 1 < glossary->items + glossary->count && ll_equal(term[1].kind, term->kind))
            continue;
        ll_print_item(&call->out, term->kind, COLUMN, ll_join(call->arena, &codes, " "));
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
    ll_buffer_printf(out, "%s   %s\n\n", term->code, term->title ? term->title : term->kind);
    ll_print_item(out, "means", COLUMN, term->means);
    if (term->advice)
        ll_print_item(out, "what to do", COLUMN, term->advice);
    LL_EACH (number, term->rules) {
        const ll_term *rule = ll_glossary_rule(glossary, call->arena, *number);
        if (rule)
            ll_print_item(out, ll_format(call->arena, "rule %s", *number), COLUMN,
                          ll_format(call->arena, "%s. %s", rule->title, rule->means));
    }
    if (laws.count)
        ll_print_item(out, "laws", COLUMN, ll_join(call->arena, &laws, ", "));
    return LL_OK;
}

static ll_status describe_law(ll_call *call, const ll_citation *law)
{
    if (call->json)
        return ll_call_print_json(call, ll_json_put(ll_citation_json(law), "kind", json_string("law")));
    ll_buffer_printf(&call->out, "%s   law\n\n", law->name);
    if (law->about)
        ll_print_item(&call->out, "means", COLUMN, law->about);
    LL_EACH (source, law->sources)
        ll_print_item(&call->out, source == law->sources.items ? "source" : "", COLUMN, *source);
    return LL_OK;
}

static ll_status describe(ll_call *call, const ll_glossary *glossary, const char *code)
{
    const ll_term *term = ll_glossary_find(glossary, code);
    ll_strings near = {0};
    ll_citation law;
    if (term)
        return describe_term(call, glossary, term);
    ll_status status = ll_law_cite(&law, call->arena, code, NULL);
    if (status != LL_ENOTFOUND)
        return status == LL_OK ? describe_law(call, &law) : status;
    LL_EACH (known, *glossary)
        if (strlen(code) > NEAR && (strstr(known->code, code) || ll_edit_distance(code, known->code) <= NEAR))
            LL_PUSH(call->arena, near, known->code);
    return ll_fail(LL_EUSAGE, "'%s' is no code%s%s. `loadline explain` lists the codes, and a model needs --on", code,
                   near.count ? "; try " : "", ll_join(call->arena, &near, ", "));
}

static const char *text_at(const json_t *basis, const char *part)
{
    return json_string_value(json_object_get(json_object_get(basis, part), "sha256"));
}

static void print_basis(ll_call *call, const ll_judging *job, const json_t *basis)
{
    const ll_policy *policy = &job->session.policy;
    const char *text = ll_format(
        call->arena, "Judged at %s from %s (%.12s), the rules of Loadline " LL_VERSION " (%.12s) and %s.",
        ll_time_text(call->arena, job->at), ll_plural(call->arena, ll_judging_records(job).count, "record"),
        text_at(basis, "records"), text_at(basis, "rules"),
        policy->path ? ll_format(call->arena, "the policy %s (%.12s)", policy->path, policy->digest.hex) : "no policy");
    ll_buffer_puts(&call->out, "\nBasis\n");
    ll_print_item(&call->out, "", 3, ll_visible(call->arena, text));
    if (ll_call_flag(call, "evidence") && !ll_call_flag(call, "ledger"))
        ll_print_item(&call->out, "", 3, "The records were held in memory. Add --ledger DIR to keep them for `show`.");
}

static ll_status explain_rows(ll_call *call, const ll_glossary *glossary)
{
    ll_judging job;
    json_t *verdict = NULL, *rows = NULL;
    LL_TRY(ll_judging_run(&job, call));
    LL_TRY(ll_judging_json(&verdict, &job));
    LL_TRY(ll_json_keep(&rows, call->arena, json_array()));
    json_t *basis = json_object_get(verdict, "basis");
    LL_EACH (one, job.cases) {
        ll_trail trail;
        LL_TRY(ll_trail_follow(&trail, &job, glossary, &one->request, &one->row, job.at));
        LL_TRY(ll_trail_find_remedies(&trail));
        if (call->json && json_array_append_new(rows, ll_trail_json(&trail)) != 0)
            return ll_fail_memory();
        if (call->json)
            continue;
        ll_buffer_puts(&call->out, one == job.cases.items ? "" : "\n\n");
        ll_trail_abridge(&trail);
        ll_trail_print(&call->out, &trail);
    }
    if (call->json)
        return ll_call_print_json(call,
                                  json_pack("{ss ss sO sO}", "schema", "loadline.explanation/1", "standing",
                                            ll_standing_name(ll_judging_worst(&job)), "rows", rows, "basis", basis));
    print_basis(call, &job, basis);
    return LL_OK;
}

static ll_status run(ll_call *call)
{
    ll_glossary glossary = ll_glossary_load(call->arena);
    if (ll_call_flag(call, "on") || ll_call_flag(call, "file") || ll_call_flag(call, "runtime") || call->rest.count ||
        call->engine_flags.count)
        return explain_rows(call, &glossary);
    return call->operands.count ? describe(call, &glossary, call->operands.items[0]) : list_codes(call, &glossary);
}

const ll_command ll_explain_command = {
    .name = "explain",
    .usage = "MODEL --on TOPOLOGY [the rest of check's arguments]\n--file FILE\n[CODE]",
    .summary = "why a deployment has its standing, down to the raw bytes; or what a code means",
    .about =
        "Follows a standing down through its rules, laws and numbers to the records and their raw bytes, with who\n"
        "signed each. It lists the evidence that was passed over, and what would change the answer.\n"
        "CODE is a standing, cause, question, obligation, warning, law or rule-N; with none, the codes are listed.\n\n"
        "It exits 0 whatever the standing: `check` is the gate.",
    .flags = (const ll_flag[]){LL_JUDGING_FLAGS, {0}},
    .most_operands = 1,
    .takes_engine_flags = true,
    .takes_rest = true,
    .run = run,
};
