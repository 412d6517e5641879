#include "base/file.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/common/print.h"
#include "cli/flags.h"
#include "cli/trail/codes.h"
#include "cli/trail/trail.h"
#include "cli/views/answer.h"
#include "cli/views/judging.h"
#include "cli/views/unjudged.h"

static const char *text_at(const json_t *basis, const char *part)
{
    return json_string_value(json_object_get(json_object_get(basis, part), "sha256"));
}

static void print_basis(ll_call *call, const ll_judging *job, const json_t *basis)
{
    const ll_policy *policy = &job->session.policy;
    const char *text = ll_format(
        call->arena, "Checked at %s against %s (%.12s), the rules of Loadline " LL_VERSION " (%.12s) and %s.",
        ll_time_text(call->arena, job->at), ll_plural(call->arena, ll_judging_records(job).count, "record"),
        text_at(basis, "records"), text_at(basis, "rules"),
        policy->path ? ll_format(call->arena, "the policy %s (%.12s)", policy->path, policy->digest.hex) : "no policy");
    ll_buffer_puts(&call->out, "\nBasis\n");
    ll_print_item(&call->out, "", 3, ll_visible(call->arena, text));
    if (ll_call_flag(call, "evidence") && !ll_call_flag(call, "ledger"))
        ll_print_item(
            &call->out, "", 3,
            "The records were held in memory. Give `show` the same --evidence, or keep them with --ledger DIR.");
}

static ll_status explain_rows(ll_call *call, const ll_glossary *glossary)
{
    ll_judging job;
    json_t *basis = NULL, *rows = NULL;
    LL_TRY(ll_flag_judge(&job, call));
    LL_TRY(ll_judging_basis(&basis, &job));
    LL_TRY(ll_json_keep(&rows, call->arena, json_array()));
    LL_EACH (one, job.cases) {
        ll_trail trail;
        LL_TRY(ll_trail_follow(&trail, &job, glossary, &one->request, &one->row, job.at));
        LL_TRY(ll_trail_find_remedies(&trail));
        if (call->json &&
            json_array_append_new(
                rows, ll_json_put(ll_trail_json(&trail), "namespace",
                                  one->candidate.space ? ll_json_text(one->candidate.space) : json_null())) != 0)
            return ll_fail_memory();
        if (call->json)
            continue;
        ll_buffer_puts(&call->out, one == job.cases.items ? "" : "\n\n");
        ll_trail_abridge(&trail);
        ll_buffer_puts(&call->out, ll_answer_heading(call->arena, one));
        ll_trail_print(&call->out, &trail);
    }
    LL_EACH (one, job.unjudged)
        if (json_array_append_new(rows, ll_unjudged_trail_json(call->arena, one)) != 0)
            return ll_fail_memory();
    if (call->json)
        return ll_call_print_json(call, json_pack("{ss ss sO so sO}", "schema", "loadline.explanation/1", "standing",
                                                  ll_standing_name(ll_judging_worst(&job)), "rows", rows, "skipped",
                                                  ll_unjudged_list_json(&job.skipped), "basis", basis));
    ll_judging_print_unjudged(&call->out, &job);
    print_basis(call, &job, basis);
    return LL_OK;
}

/* Any other file is a model or a deployment, for which the user has forgotten --on or --file. */
static bool may_be_log(ll_arena *arena, const char *path)
{
    return ll_equal(path, "-") || (ll_exists(path) && !ll_is_folder(path) &&
                                   !ll_matches_any(arena, path, "*.safetensors *.gguf *.yaml *.yml *config.json"));
}

static ll_status run(ll_call *call)
{
    ll_glossary glossary = ll_glossary_load(call->arena);
    if (ll_call_flag(call, "on") || ll_call_flag(call, "file") || ll_call_flag(call, "runtime") || call->rest.count ||
        call->engine_flags.count)
        return explain_rows(call, &glossary);
    if (!call->operands.count)
        return ll_codes_list(call, &glossary);
    const char *word = call->operands.items[0];
    if (!ll_glossary_find(&glossary, word) && may_be_log(call->arena, word))
        return ll_why_command.run(call);
    return ll_code_describe(call, &glossary, word);
}

const ll_command ll_explain_command = {
    .name = "explain",
    .usage = "MODEL --on TOPOLOGY [the rest of check's arguments]\n--file FILE\n[CODE]\nLOG",
    .summary = "show the evidence behind a verdict, or say what a code or term means",
    .about =
        "Takes the arguments of `check`, and shows the checks, figures and records behind the verdict, with who "
        "signed\n"
        "each record. It also lists the evidence that did not count, and what would change the answer.\n"
        "\n"
        "CODE is a verdict, a cause, a warning or any other code or term that Loadline prints. With none, they are\n"
        "listed. Given an engine's log, it answers as `loadline why` does.\n"
        "\n"
        "It exits 0 whatever the verdict. Use `check` as the gate.",
    .flags = (const ll_flag[]){LL_JUDGING_FLAGS, {0}},
    .most_operands = 1,
    .takes_engine_flags = true,
    .takes_rest = true,
    .run = run,
};
