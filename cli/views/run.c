#include "cli/views/run.h"

#include "base/text.h"
#include "cli/common/print.h"
#include "ledger/carriers.h"
#include "probes/log/log.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    COLUMN = 14,
    LONGEST_QUOTE = 290
};

const char *ll_run_summary(ll_arena *arena, const ll_engine_run *run)
{
    static const char *const reached[LL_STAGE_COUNT] = {
        "the log ends before the weights are loaded",
        "the log ends with the weights loaded, before the engine is ready",
        "the log ends with the cache sized, before the engine is ready",
        "ready, though the log shows no request",
        "ready, and served a request",
    };
    if (!run->failure.kind)
        return reached[run->stage];
    const char *when = run->stage == LL_STAGE_SERVED  ? "failed after serving"
                       : run->stage == LL_STAGE_READY ? "failed after it was ready"
                                                      : "failed";
    return run->failure.kind == LL_FAILURE_OTHER ? when
                                                 : ll_format(arena, "%s: %s", when, ll_failure_text(run->failure.kind));
}

static void add_text(ll_strings *parts, ll_arena *arena, const char *name, const char *value)
{
    if (value)
        LL_PUSH(arena, *parts, ll_format(arena, "%s%s", name, value));
}

static void add_count(ll_strings *parts, ll_arena *arena, const char *name, ll_maybe value, uint64_t least)
{
    add_text(parts, arena, name, value.known && value.value >= least ? ll_count_text(arena, value.value) : NULL);
}

/* One size, or the least and the most where ranks differ. */
static void add_size(ll_strings *parts, ll_arena *arena, const char *name, const ll_engine_run *run,
                     ll_run_figure figure)
{
    ll_maybe least = ll_printed_value(ll_run_least(run, figure)), most = ll_printed_value(ll_run_most(run, figure));
    add_text(parts, arena, name, least.known ? ll_interval_text(arena, (ll_interval){least.value, most.value}) : NULL);
}

static void print_parts(ll_buffer *out, const char *label, ll_strings *parts)
{
    if (parts->count)
        ll_print_item(out, label, COLUMN, ll_join(out->arena, parts, ", "));
    *parts = (ll_strings){0};
}

static void print_settings(ll_buffer *out, const ll_run_report *report)
{
    ll_arena *arena = out->arena;
    const ll_engine_run *run = &report->run;
    const ll_run_options *options = &run->options;
    ll_strings parts = {0};
    add_text(&parts, arena, ll_server_names[run->server], run->version ? ll_format(arena, " %s", run->version) : "");
    add_text(&parts, arena, "", run->model);
    add_text(&parts, arena, "on ", run->device);
    print_parts(out, "engine", &parts);
    add_count(&parts, arena, "tp ", options->tp, 1);
    add_count(&parts, arena, "pp ", options->pp, 2);
    add_count(&parts, arena, "dp ", options->dp, 2);
    add_count(&parts, arena, "context ", options->context, 1);
    add_text(&parts, arena, ll_format(arena, "%s ", ll_servers[run->server].share),
             options->utilization.denominator ? ll_ratio_text(arena, options->utilization) : NULL);
    add_text(&parts, arena, "", ll_equal(options->dtype, "auto") ? NULL : options->dtype);
    add_text(&parts, arena, "", ll_equal(options->quantization, "none") ? NULL : options->quantization);
    add_text(&parts, arena, "cache in ", ll_equal(options->kv_dtype, "auto") ? NULL : options->kv_dtype);
    add_text(&parts, arena, "", run->expert_backend);
    print_parts(out, "options", &parts);
    add_text(&parts, arena, "", report->model);
    add_text(&parts, arena, "on ", report->topology);
    add_text(&parts, arena, "runtime ", report->runtime);
    print_parts(out, "said to be", &parts);
}

/* Errors say what happened first, and go on with advice. */
static const char *opening_of(ll_arena *arena, const char *text)
{
    const char *end = strlen(text) > LONGEST_QUOTE ? memrchr(text, ' ', LONGEST_QUOTE) : NULL;
    return end ? ll_format(arena, "%.*s ...", (int)(end - text), text) : text;
}

void ll_run_report_print(ll_buffer *out, const ll_run_report *report)
{
    static const char *const blames[] = {
        [LL_BLAME_UNCLASSED] = "unknown: the log does not show whether it would fail so elsewhere",
        [LL_BLAME_SUBJECT] = "this model, runtime, device and options: another try would end the same way",
        [LL_BLAME_ENVIRONMENT] = "the environment: it says nothing about the model",
    };
    ll_arena *arena = out->arena;
    const ll_engine_run *run = &report->run;
    ll_strings parts = {0};
    ll_print_item(out, "outcome", COLUMN, ll_run_summary(arena, run));
    if (run->failure.kind) {
        ll_print_item(out, ll_format(arena, "line %" PRIu64, run->failure.line), COLUMN,
                      opening_of(arena, run->failure.text));
        ll_print_item(out, "cause", COLUMN, blames[run->failure.blame]);
    }
    print_settings(out, report);
    add_size(&parts, arena, "weights ", run, LL_FIGURE_WEIGHTS);
    add_size(&parts, arena, "draft weights ", run, LL_FIGURE_DRAFT_WEIGHTS);
    add_size(&parts, arena, "KV ", run, LL_FIGURE_KV);
    add_size(&parts, arena, "KV pools ", run, LL_FIGURE_KV_POOLS);
    add_size(&parts, arena, "activations ", run, LL_FIGURE_ACTIVATIONS);
    add_size(&parts, arena, "graphs ", run, LL_FIGURE_GRAPHS);
    print_parts(out, ll_servers[run->server].rankless ? "per device" : "per rank", &parts);
    ll_maybe tokens = ll_printed_value(ll_run_least(run, LL_FIGURE_KV_TOKENS));
    ll_maybe blocks = ll_printed_value(ll_run_least(run, LL_FIGURE_KV_BLOCKS));
    if (tokens.known || blocks.known)
        LL_PUSH(arena, parts, ll_plural(arena, ll_or(tokens, blocks.value), tokens.known ? "token" : "block"));
    add_count(&parts, arena, "holding a context of ", run->context, 1);
    print_parts(out, "cache", &parts);
}

static json_t *count_json(ll_printed figure)
{
    return ll_json_maybe_integer(ll_printed_value(figure));
}

static json_t *first_json(const ll_engine_run *run, ll_run_figure figure)
{
    LL_EACH (rank, run->ranks)
        if (rank->figures[figure].known)
            return count_json(rank->figures[figure]);
    return NULL;
}

static json_t *switch_json(ll_maybe value)
{
    return value.known ? json_boolean(value.value) : NULL;
}

static json_t *options_json(ll_arena *arena, const ll_run_options *options)
{
    return json_pack(
        "{so? so? so? so? so? so? so? so? so? so? so? so? so? ss? ss? ss?}", "tp", ll_json_maybe_integer(options->tp),
        "pp", ll_json_maybe_integer(options->pp), "dp", ll_json_maybe_integer(options->dp), "ep",
        ll_json_maybe_integer(options->ep), "expert_parallel", switch_json(options->expert_parallel), "eager",
        switch_json(options->eager), "speculative", switch_json(options->speculative), "max_model_len",
        ll_json_maybe_integer(options->context), "max_num_batched_tokens",
        ll_json_maybe_integer(options->batched_tokens), "max_num_seqs", ll_json_maybe_integer(options->sequences),
        "block_size", ll_json_maybe_integer(options->block_size), "kv_cache_memory_bytes",
        ll_json_maybe_integer(options->kv_bytes), "utilization",
        options->utilization.denominator ? json_real(strtod(ll_ratio_text(arena, options->utilization), NULL)) : NULL,
        "dtype", options->dtype, "quantization", options->quantization, "kv_dtype", options->kv_dtype);
}

static json_t *rank_json(const ll_run_rank *rank)
{
    json_t *object = json_pack("{ss?}", "label", *rank->label ? rank->label : NULL);
    for (size_t i = 0; i < LL_FIGURE_COUNT; i++) {
        ll_printed figure = rank->figures[i];
        if (figure.known)
            object = ll_json_put(object, ll_run_figure_name((ll_run_figure)i),
                                 json_pack("{so so}", "low", ll_json_integer(figure.range.low), "high",
                                           ll_json_integer(figure.range.high)));
    }
    return object;
}

static json_t *failure_json(const ll_run_failure *failure)
{
    return failure->kind ? json_pack("{ss ss so so}", "kind", ll_failure_name(failure->kind), "class",
                                     ll_blame_name(failure->blame), "line", ll_json_integer(failure->line), "text",
                                     ll_json_text(failure->text))
                         : NULL;
}

json_t *ll_run_report_json(ll_arena *arena, const ll_run_report *report)
{
    const ll_engine_run *run = &report->run;
    json_t *ranks = json_array();
    LL_EACH (rank, run->ranks)
        ranks = ll_json_push(ranks, rank_json(rank));
    return json_pack(
        "{ss ss ss so? ss ss? ss? ss? ss? ss? so so? so? so? so? so? so ss? ss? ss? s{ss? ss? ss? so?} so s[oo]}",
        "strength", ll_strength_name(LL_REPORTED), "outcome", ll_run_outcome(run), "stage",
        ll_run_stage_name(run->stage), "failure", failure_json(&run->failure), "engine", ll_server_names[run->server],
        "version", run->version, "model", run->model, "revision", run->revision, "architecture", run->architecture,
        "device", run->device, "options", options_json(arena, &run->options), "context",
        ll_json_maybe_integer(run->context), "weights_bytes", first_json(run, LL_FIGURE_WEIGHTS), "kv_bytes",
        first_json(run, LL_FIGURE_KV), "kv_tokens", count_json(ll_run_least(run, LL_FIGURE_KV_TOKENS)), "kv_blocks",
        count_json(ll_run_least(run, LL_FIGURE_KV_BLOCKS)), "ranks", ranks, "attention_backend", run->attention_backend,
        "expert_backend", run->expert_backend, "address", run->address, "stated", "model", report->model, "topology",
        report->topology, "runtime", report->runtime, "layout", ll_json_digest(&report->layout), "log",
        ll_json_digest(&report->log), "lines", ll_json_integer(run->first_line), ll_json_integer(run->last_line));
}

typedef enum {
    LOG_ABSENT,
    LOG_AGREES,
    LOG_DIFFERS
} log_check;

static ll_status derive_again(ll_run_report *report, log_check *check, ll_session *session, const ll_record *record)
{
    ll_span log;
    ll_engine_runs runs;
    json_t *recorded = NULL, *derived = NULL;
    LL_TRY(ll_run_report_decode(report, session->arena, record->predicate));
    ll_status status = ll_carrier_get(&log, session->arena, session->ledger, &report->log);
    *check = status == LL_OK ? LOG_DIFFERS : LOG_ABSENT;
    if (status != LL_OK)
        return status == LL_ENOTFOUND ? LL_OK : status;
    LL_TRY(ll_log_read(&runs, session->arena, log));
    LL_TRY(ll_json_keep(&recorded, session->arena, ll_run_encode(&report->run)));
    LL_EACH (run, runs) {
        LL_TRY(ll_json_keep(&derived, session->arena, ll_run_encode(run)));
        if (json_equal(derived, recorded))
            *check = LOG_AGREES;
    }
    return LL_OK;
}

ll_status ll_run_record_print(ll_buffer *out, ll_session *session, const ll_record *record)
{
    static const char *const checks[] = {
        [LOG_ABSENT] = "no: its log is not in this ledger",
        [LOG_AGREES] = "this was read again from the stored log, and matches the record",
        [LOG_DIFFERS] = "THIS VERSION READS THE STORED LOG DIFFERENTLY; add the log again to record the new result",
    };
    ll_run_report report;
    log_check check = LOG_ABSENT;
    LL_TRY(derive_again(&report, &check, session, record));
    ll_run_report_print(out, &report);
    ll_print_item(out, "checked", COLUMN,
                  check == LOG_ABSENT
                      ? checks[check]
                      : ll_format(out->arena, "%s\n$ loadline show --carrier %s", checks[check], report.log.hex));
    return LL_OK;
}

ll_status ll_run_record_json(json_t **out, ll_session *session, const ll_record *record)
{
    ll_run_report report;
    log_check check = LOG_ABSENT;
    LL_TRY(derive_again(&report, &check, session, record));
    return ll_json_keep(out, session->arena,
                        ll_json_put(ll_run_report_json(session->arena, &report), "derived_again",
                                    check == LOG_ABSENT ? json_null() : json_boolean(check == LOG_AGREES)));
}
