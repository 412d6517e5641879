/* The report of a rehearsal: the answer, a few facts, and the command that goes on from there. */
#include "cli/probe/rehearsing.h"

#include "base/text.h"
#include "cli/common/print.h"
#include "rules/common/topology.h"

enum {
    COLUMN = 14,
    LOG_LINES = 3
};

static const struct {
    const char *word, *sentence; /* the engine's name goes between them, unless it is inconclusive */
    int exit_code;
} outcomes[] = {
    [LL_REHEARSAL_INCONCLUSIVE] = {"INCONCLUSIVE", "says nothing about the deployment", 10},
    [LL_REHEARSAL_REJECTED] = {"REJECTED", "will not start this deployment", 20},
    [LL_REHEARSAL_PASSED] = {"PASSED", "accepts the flags and loads the model", 0},
};

static void print_figures(ll_buffer *out, const ll_rehearsing *it)
{
    ll_arena *arena = out->arena;
    const ll_rehearsed_figures *figures = &it->rehearsal.reply.figures;
    bool undefined = false;
    uint64_t weights = 0, request = 0;
    uint64_t available = it->device->capacity.high;
    if (!figures->kv_cache_bytes.value)
        available = ll_scale_up(&undefined, available, figures->utilization);
    LL_EACH (rank, figures->ranks)
        weights = ll_max(weights, rank->weights_bytes);
    LL_EACH (stage, figures->stages)
        request = ll_max(request, ll_rehearsed_request_bytes(stage));
    ll_print_item(out, "per GPU", COLUMN,
                  ll_format(arena, "weights %s%s%s", figures->exact ? "" : "about ", ll_size_text(arena, weights),
                            request
                                ? ll_format(arena, ", and %s of KV cache for one request of %s",
                                            ll_size_text(arena, request), ll_plural(arena, figures->context, "token"))
                                : ""));
    if (weights > available)
        ll_print_item(out, "problem", COLUMN,
                      ll_format(arena, "These weights will not fit: %s may use at most %s of each GPU.",
                                it->engine->title, ll_size_text(arena, available)));
    if (figures->attention_backends.count)
        ll_print_item(out, "backends", COLUMN,
                      ll_format(arena, "%s for attention%s%s%s", ll_join(arena, &figures->attention_backends, ", "),
                                figures->expert_backends.count ? "; " : "",
                                ll_join(arena, &figures->expert_backends, ", "),
                                figures->expert_backends.count ? " for experts" : ""));
    LL_EACH (sentence, it->rehearsal.reply.unexamined)
        ll_print_item(out, sentence == it->rehearsal.reply.unexamined.items ? "not tested" : "", COLUMN, *sentence);
}

/* Without an error in the reply, the end of the log is all that tells what happened. */
static void print_log_end(ll_buffer *out, const ll_rehearsing *it)
{
    ll_strings lines = {0};
    LL_EACH (carrier, it->job.output.mint.bundle.carriers)
        if (ll_digest_same(&carrier->id, &it->rehearsal.log))
            lines = ll_split(out->arena, carrier->bytes.data, "\r\n");
    for (size_t first = ll_less(lines.count, LOG_LINES), i = first; i < lines.count; i++)
        ll_print_item(out, i == first ? "last output" : "", COLUMN, ll_format(out->arena, "%.200s", lines.items[i]));
}

static ll_status print_report(ll_buffer *out, const ll_rehearsing *it)
{
    ll_arena *arena = out->arena;
    const ll_rehearsal *ran = &it->rehearsal;
    const ll_rehearsal_reply *reply = &ran->reply;
    const char *bundle = it->job.output.path ? ll_shell_word(arena, it->job.output.path) : "BUNDLE", *check = NULL;
    ll_buffer_printf(out, "%s: %s %s\n%s on %s, %s %s, %s\n\n", outcomes[ran->outcome].word,
                     ran->outcome == LL_REHEARSAL_INCONCLUSIVE ? "this" : it->engine->title,
                     outcomes[ran->outcome].sentence, ll_visible(arena, ran->model), ll_visible(arena, it->on),
                     it->engine->title, ran->runtime.version ? ran->runtime.version : "of an unknown version",
                     ll_split_text(arena, &(ll_split_sizes){ran->tp, ran->pp, ran->dp, 1, false}));
    if (reply->error)
        ll_print_item(out, "error", COLUMN, reply->error);
    if (ran->outcome != LL_REHEARSAL_PASSED && reply->step)
        ll_print_item(
            out, "at step", COLUMN,
            ll_format(arena, "%s%s%s", reply->step, reply->where ? ", in " : "", reply->where ? reply->where : ""));
    if (ran->outcome == LL_REHEARSAL_INCONCLUSIVE) {
        ll_print_item(out, "why", COLUMN, ran->doubt);
        if (!reply->error)
            print_log_end(out, it);
        return LL_OK;
    }
    if (ran->outcome == LL_REHEARSAL_PASSED)
        print_figures(out, it);
    if (ran->tp * ran->pp * ran->dp < ran->hosts * ran->per_host)
        ll_print_item(out, "note", COLUMN,
                      ll_format(arena, "The command uses %s of the %s; %s sets how many.",
                                ll_count_text(arena, ran->tp * ran->pp * ran->dp),
                                ll_plural(arena, ran->hosts * ran->per_host, "GPU"),
                                it->engine->is_default ? "-tp" : ll_format(arena, "--%s", it->engine->flags.tp)));
    const char *driver = ll_call_flag(it->job.call, "driver");
    const char *flags =
        ll_format(arena, "--evidence %s --on %s%s%s --runtime %.12s", bundle, ll_shell_word(arena, it->on),
                  driver ? " --driver " : "", driver ? ll_shell_word(arena, driver) : "",
                  ll_runtime_primary(&ran->runtime.digests)->hex);
    LL_TRY(ll_job_check_command(&check, &it->job, flags, &it->job.process.command));
    ll_print_item(out, "next", COLUMN,
                  ll_format(arena, "%s\n%s",
                            ran->outcome == LL_REHEARSAL_PASSED
                                ? "To see whether it fits, and how much it holds:"
                                : "Mend that and rehearse again. To have a check fail on it:",
                            check));
    return LL_OK;
}

static json_t *summary_json(const ll_rehearsal *ran)
{
    json_t *ranks = json_array();
    for (uint64_t rank = 0; ran->outcome == LL_REHEARSAL_PASSED && rank < ran->tp * ran->pp * ran->dp; rank++)
        ranks = ll_json_push(ranks, json_pack("{so}", "weights_bytes",
                                              ll_json_integer(ll_rehearsed_weights(&ran->reply.figures, rank))));
    return json_pack("{ss so so? so? so? sO? sO?}", "outcome", ll_rehearsal_outcome_name(ran->outcome), "ranks", ranks,
                     "step", ll_json_text(ran->reply.step), "error", ll_json_text(ran->reply.error), "doubt",
                     ll_json_text(ran->doubt), "cache", json_object_get(ran->reply.json, "cache"), "resolved",
                     json_object_get(ran->reply.json, "resolved"));
}

ll_status ll_rehearsing_finish(ll_rehearsing *it)
{
    ll_call *call = it->job.call;
    ll_probe_output *output = &it->job.output;
    LL_TRY(ll_mint_record(NULL, &output->mint, ll_rehearsal_draft(call->arena, &it->rehearsal)));
    LL_TRY(print_report(&output->report, it));
    LL_TRY(ll_json_keep(&output->summary, call->arena, summary_json(&it->rehearsal)));
    call->exit_code = outcomes[it->rehearsal.outcome].exit_code;
    return ll_probe_finish(output, call);
}

ll_status ll_rehearsing_abandon(ll_rehearsing *it, const char *why)
{
    ll_call *call = it->job.call;
    const ll_rehearsal none = {.doubt = why};
    call->exit_code = outcomes[none.outcome].exit_code;
    ll_print_notice(ll_format(call->arena, "%s before the runtime was identified, so nothing is recorded", why));
    return call->json && it->job.output.path ? ll_call_print_json(call, summary_json(&none)) : LL_OK;
}
