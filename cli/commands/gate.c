#include "receipts/gate.h"
#include "base/file.h"
#include "base/process.h"
#include "base/secrets.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/common/print.h"
#include "cli/gate/child.h"
#include "cli/gate/model.h"
#include "ledger/carriers.h"
#include "probes/checkout.h"
#include "probes/smi.h"
#include "receipts/bundle.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    COLUMN = 12,
    SMI_LIMIT_MS = 30 * 1000,
    /* As timeout(1) and the shells have them. */
    EXIT_TIMED_OUT = 124,
    EXIT_LOST = 125,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNAL = 128
};

typedef struct {
    ll_call *call;
    ll_session session;
    ll_gate_run run;
    ll_time limit_ms;
    const char *bundle;    /* the absolute path of --out, or NULL */
    ll_checkout *checkout; /* or NULL */
    ll_strings dirty;
    ll_gate_model model;
    ll_carriers carriers;
} gating;

/* All that can be wrong with the flags is found before a test that may take hours. */
static ll_status read_flags(gating *job)
{
    ll_call *call = job->call;
    const char *limit = ll_call_flag(call, "timeout"), *out = ll_call_flag(call, "out"), *folder = NULL;
    if (!call->rest.count)
        return ll_fail(LL_EUSAGE, "gate needs a command after --, as in: loadline gate --name unit -- make test");
    if (limit && ll_duration_parse(&job->limit_ms, limit) != LL_OK)
        return ll_wrap(LL_EUSAGE, "--timeout");
    LL_TRY(ll_redact(&job->run.command, call->arena, ll_span_of(ll_gate_command_text(call->arena, &call->rest))));
    job->run.name = ll_call_flag(call, "name") ? ll_call_flag(call, "name") : job->run.command;
    job->run.fail_first = ll_call_flag(call, "fail-first");
    if (!ll_is_utf8(ll_span_of(job->run.name)))
        return ll_fail(LL_EUSAGE, "the gate's name is not UTF-8; give another with --name");
    if (!out)
        return LL_OK;
    if (ll_equal(out, "-") || ll_is_special_file(out))
        return ll_fail(LL_EUSAGE, "--out takes a plain file, since standard output is the command's");
    LL_TRY_IN(ll_path_resolve(&folder, call->arena, ll_path_folder(call->arena, out)), "--out");
    job->bundle = ll_path_join(call->arena, folder, ll_path_name(out));
    return access(folder, W_OK) == 0 ? LL_OK : ll_file_error("write", out);
}

static ll_status ask_smi(ll_smi_output *out, ll_arena *arena, const char *columns)
{
    ll_process process = {.limit_ms = SMI_LIMIT_MS};
    ll_process_result result;
    process.command = ll_split(arena, ll_format(arena, "nvidia-smi --format=csv --query-gpu=%s", columns), " ");
    LL_TRY(ll_process_run(&result, arena, &process));
    if (!ll_process_succeeded(&result))
        return ll_fail(LL_ERROR, "nvidia-smi %s", ll_process_ending_text(arena, &result));
    LL_TRY_IN(ll_smi_read(out, arena, result.output.data), "nvidia-smi");
    return LL_OK;
}

static void observe_cards(ll_gate_run *run, ll_arena *arena)
{
    ll_smi_output smi;
    ll_status status = ask_smi(&smi, arena, "name,memory.total,driver_version,compute_cap");
    if (status == LL_ERROR) /* older drivers lack the last column */
        status = ask_smi(&smi, arena, "name,memory.total,driver_version");
    run->visible = getenv("CUDA_VISIBLE_DEVICES");
    if (status != LL_OK) {
        run->no_cards = status == LL_ENOTFOUND ? "nvidia-smi is not in PATH" : ll_format(arena, "%s", ll_error());
        return;
    }
    run->driver = smi.report.driver;
    if (run->visible && (!*run->visible || *run->visible == '-' || ll_equal(run->visible, "NoDevFiles"))) {
        run->no_cards = "CUDA_VISIBLE_DEVICES hid every card";
        return;
    }
    LL_EACH (gpu, smi.report.gpus)
        LL_PUSH(arena, run->cards, (ll_gate_card){gpu->name, gpu->capability});
}

/* Our own ledger and bundle are no part of what is tested. */
static void note_dirty(gating *job, const ll_strings *paths)
{
    ll_arena *arena = job->call->arena;
    const char *ledger = NULL, *root = ll_checkout_root(job->checkout);
    if (ll_path_resolve(&ledger, arena, ll_ledger_folder(job->session.ledger)) != LL_OK)
        ledger = NULL;
    ledger = ledger ? ll_path_join(arena, ledger, "ledger.sqlite") : NULL;
    LL_EACH (path, *paths) {
        const char *whole = ll_format(arena, "%s%s", root, *path);
        if (!ll_equal(whole, job->bundle) && !(ledger && ll_starts_with(whole, ledger)))
            LL_PUSH(arena, job->dirty, *path);
    }
}

static void lose_commit(gating *job, const char *why)
{
    job->run.commit = NULL;
    job->run.no_commit = ll_format(job->call->arena, "%s", why);
}

static void observe_source_before(gating *job)
{
    ll_checkout_state state;
    if (ll_checkout_open(&job->checkout, job->call->arena, ".") != LL_OK ||
        ll_checkout_locate(&job->run.folder, job->checkout, ".") != LL_OK ||
        ll_checkout_read(&state, job->checkout) != LL_OK) {
        lose_commit(job, ll_error());
        return;
    }
    job->run.commit = state.commit;
    note_dirty(job, &state.modified);
    note_dirty(job, &state.untracked);
}

/* An edit during the run may have been tested. New files are taken to be the test's own products. */
static void observe_source_after(gating *job)
{
    ll_gate_run *run = &job->run;
    ll_checkout_state state;
    if (!run->commit)
        return;
    if (ll_checkout_read(&state, job->checkout) != LL_OK) {
        lose_commit(job, ll_error());
        return;
    }
    if (!ll_equal(state.commit, run->commit)) {
        lose_commit(
            job, ll_format(job->call->arena, "HEAD moved from %.7s to %.7s during the run", run->commit, state.commit));
        return;
    }
    note_dirty(job, &state.modified);
    LL_SORT(job->dirty, ll_compare_strings);
    LL_EACH (path, job->dirty)
        if ((path == job->dirty.items || !ll_equal(path[-1], *path)) && run->dirty_count++ < LL_GATE_MOST_PATHS)
            LL_PUSH(job->call->arena, run->dirty, *path);
}

static ll_status keep_output(gating *job, const ll_gate_outcome *outcome)
{
    const char *text = NULL;
    job->run.omitted_bytes = outcome->omitted_bytes;
    if (!outcome->output.size)
        return LL_OK;
    LL_TRY(ll_redact(&text, job->call->arena, outcome->output));
    LL_TRY(ll_digest_of(&job->run.output, ll_span_of(text)));
    LL_PUSH(job->call->arena, job->carriers, (ll_carrier){job->run.output, ll_span_of(text)});
    return ll_arena_status(job->call->arena);
}

static ll_status put(ll_record *out, gating *job)
{
    ll_draft draft;
    LL_TRY(ll_carriers_put(job->call->arena, job->session.ledger, &job->carriers));
    LL_TRY(ll_gate_draft(&draft, job->call->arena, &job->run));
    return ll_session_record(out, NULL, &job->session, draft);
}

static ll_status store(ll_record *out, gating *job)
{
    ll_arena *arena = job->call->arena;
    ll_bundle bundle = {.carriers = job->carriers};
    ll_span text;
    LL_TRY(ll_ledger_begin(job->session.ledger));
    LL_TRY(ll_ledger_end(job->session.ledger, put(out, job)));
    if (!job->bundle)
        return LL_OK;
    LL_PUSH(arena, bundle.records, *out);
    LL_PUSH(arena, bundle.keys, *ll_key_public(job->session.producer.key));
    LL_TRY(ll_bundle_encode(&text, arena, &bundle));
    LL_TRY_IN(ll_file_write(arena, job->bundle, text, 0644, LL_FILE_REPLACE), "the ledger has run %.12s", out->id.hex);
    return LL_OK;
}

static const char *source_text(ll_arena *arena, const ll_gate_run *run)
{
    if (!run->commit)
        return ll_format(arena, "unknown: %s", run->no_commit);
    return run->dirty_count ? ll_format(arena, "%.7s, dirty: %s", run->commit,
                                        ll_gate_paths_text(arena, &run->dirty, run->dirty_count))
                            : ll_format(arena, "%.7s, clean", run->commit);
}

static const char *cards_text(ll_arena *arena, const ll_gate_run *run)
{
    ll_strings names = {0};
    LL_EACH (card, run->cards)
        if (!ll_strings_have(&names, card->name))
            LL_PUSH(arena, names, card->name);
    return names.count ? ll_format(arena, "%s, driver %s", ll_join(arena, &names, " and "),
                                   run->driver ? run->driver : "unknown")
                       : ll_format(arena, "unknown: %s", run->no_cards);
}

/* On standard error, since standard output is the command's. */
static void summarize(const gating *job, const ll_record *record)
{
    ll_arena *arena = job->call->arena;
    const ll_gate_run *run = &job->run;
    ll_buffer text = {.arena = arena};
    ll_buffer_printf(&text, "\nGate '%s' %s after %.1f s. Recorded as %.12s.\n", run->name,
                     ll_gate_ending_text(arena, run->ending), (double)run->milliseconds / 1000, record->id.hex);
    ll_print_item(&text, "commit", COLUMN, source_text(arena, run));
    ll_print_item(&text, "card", COLUMN, cards_text(arena, run));
    if (run->model)
        ll_print_item(&text, "model", COLUMN,
                      ll_digest_is_set(&run->model_content) ? ll_format(arena, "sha256:%s", run->model_content.hex)
                                                            : "unknown: it changed during the run");
    if (run->fail_first && !ll_gate_failed(run))
        ll_print_item(&text, "note", COLUMN, "The test itself did not fail, so this cannot serve as a fail-first run.");
    ll_print_aside(ll_buffer_span(&text));
}

static int exit_code_of(const ll_gate_outcome *outcome)
{
    switch (outcome->ending.how) {
    case LL_GATE_EXITED:
        return (int)outcome->ending.code;
    case LL_GATE_SIGNALLED:
        return EXIT_SIGNAL + (int)outcome->ending.code;
    case LL_GATE_TIMED_OUT:
        return EXIT_TIMED_OUT;
    default:
        return outcome->interruption ? EXIT_SIGNAL + outcome->interruption : EXIT_LOST;
    }
}

static ll_status prepare(gating *job)
{
    const char *model = ll_call_flag(job->call, "model");
    const ll_trusted_key *author = NULL;
    LL_TRY(read_flags(job));
    LL_TRY(ll_session_open(&job->session, job->call));
    LL_TRY(ll_session_author(&author, &job->session));
    if (model)
        LL_TRY_IN(ll_gate_model_read(&job->model, &job->session, model), "--model");
    job->run.model = job->model.path;
    observe_cards(&job->run, job->call->arena);
    observe_source_before(job);
    return LL_OK;
}

static ll_status run(ll_call *call)
{
    gating job = {.call = call};
    ll_gate_outcome outcome;
    ll_record record = {0};
    LL_TRY(prepare(&job));
    uint64_t start = ll_steady_ms();
    job.run.started_at = ll_now();
    ll_status status = ll_gate_child_run(&outcome, call->arena, &call->rest, (uint64_t)job.limit_ms,
                                         call->json ? STDERR_FILENO : STDOUT_FILENO);
    if (status != LL_OK) {
        ll_print_notice(ll_format(call->arena, "%s; nothing was recorded", ll_error()));
        call->exit_code = status == LL_ENOTFOUND ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
        return LL_OK;
    }
    job.run.milliseconds = ll_steady_ms() - start;
    job.run.ending = outcome.ending;
    observe_source_after(&job);
    if (job.run.model && ll_gate_model_holds(&job.model, call->arena))
        job.run.model_content = job.model.content;
    if (keep_output(&job, &outcome) != LL_OK || store(&record, &job) != LL_OK)
        return ll_wrap(LL_ERROR, "the command %s, but recording that failed",
                       ll_gate_ending_text(call->arena, outcome.ending));
    call->exit_code = exit_code_of(&outcome);
    if (call->json)
        return ll_call_print_json(call, json_pack("{ss ss sO}", "id", record.id.hex, "name", job.run.name, "run",
                                                  (json_t *)record.predicate));
    summarize(&job, &record);
    return LL_OK;
}

const ll_command ll_gate_command = {
    .name = "gate",
    .usage = "[--name NAME] [--model PATH] [--timeout TIME] -- COMMAND",
    .summary = "run a project's own test, and record how it ended and on what",
    .about =
        "Runs COMMAND and records its exit status, its output, the commit, the card and the model, for a witness to\n"
        "require. No standing depends on a gate run.\n\n"
        "It exits as the command did: 128 + N after signal N, 124 after the time limit, 125 if the status was lost,\n"
        "and 126 or 127 if it could not be started. If the run cannot be recorded it exits 1.",
    .flags = (const ll_flag[]){{"name", "NAME", "what a witness calls this gate (default: the command)"},
                               {"model", "PATH", "the model file or checkpoint folder that the test reads"},
                               {"timeout", "TIME", "stop the command after this long, as in 45s or 30m"},
                               {"fail-first", NULL, "this run is without the fix, to show that the test can fail"},
                               {"out", "FILE", "also write the run as a bundle, for --evidence or import"},
                               {0}},
    .takes_rest = true,
    .run = run,
};
