#include "cli/gate/recording.h"

#include "base/file.h"
#include "base/process.h"
#include "base/secrets.h"
#include "base/text.h"
#include "cli/gate/cards.h"
#include "ledger/carriers.h"
#include "receipts/bundle.h"

/* Our own ledger and bundle are no part of what is tested. */
static void note_dirty(ll_gate_recording *job, const ll_strings *paths)
{
    ll_arena *arena = job->session.arena;
    const char *ledger = NULL, *root = ll_checkout_root(job->checkout);
    if (ll_path_resolve(&ledger, arena, ll_ledger_folder(job->session.ledger)) != LL_OK)
        ledger = NULL;
    ledger = ledger ? ll_path_join(arena, ledger, LL_LEDGER_FILE) : NULL;
    LL_EACH (path, *paths) {
        const char *whole = ll_format(arena, "%s%s", root, *path);
        if (!ll_equal(whole, job->bundle) && !(ledger && ll_starts_with(whole, ledger)))
            LL_PUSH(arena, job->dirty, *path);
    }
}

static void lose_commit(ll_gate_recording *job, const char *why)
{
    job->run.commit = NULL;
    job->run.no_commit = ll_format(job->session.arena, "%s", why);
}

static void observe_source_before(ll_gate_recording *job)
{
    ll_checkout_state state;
    if (ll_checkout_open(&job->checkout, job->session.arena, ".") != LL_OK ||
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
static void observe_source_after(ll_gate_recording *job)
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
        lose_commit(job, ll_format(job->session.arena, "HEAD moved from %.7s to %.7s during the run", run->commit,
                                   state.commit));
        return;
    }
    note_dirty(job, &state.modified);
    LL_SORT(job->dirty, ll_compare_strings);
    LL_EACH (path, job->dirty)
        if ((path == job->dirty.items || !ll_equal(path[-1], *path)) && run->dirty_count++ < LL_GATE_MOST_PATHS)
            LL_PUSH(job->session.arena, run->dirty, *path);
}

static ll_status keep_output(ll_gate_recording *job, const ll_gate_outcome *outcome)
{
    const char *text = NULL;
    job->run.omitted_bytes = outcome->omitted_bytes;
    if (!outcome->output.size)
        return LL_OK;
    LL_TRY(ll_redact(&text, job->session.arena, outcome->output));
    LL_TRY(ll_digest_of(&job->run.output, ll_span_of(text)));
    LL_PUSH(job->session.arena, job->carriers, (ll_carrier){job->run.output, ll_span_of(text)});
    return ll_arena_status(job->session.arena);
}

static ll_status put(ll_record *out, ll_gate_recording *job)
{
    ll_draft draft;
    LL_TRY(ll_carriers_put(job->session.arena, job->session.ledger, &job->carriers));
    LL_TRY(ll_gate_draft(&draft, job->session.arena, &job->run));
    return ll_session_record(out, NULL, &job->session, draft);
}

static ll_status store(ll_record *out, ll_gate_recording *job)
{
    ll_arena *arena = job->session.arena;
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

ll_status ll_gate_begin(ll_gate_recording *job, const char *model)
{
    ll_arena *arena = job->session.arena;
    const ll_trusted_key *author = NULL;
    const char *folder = NULL;
    if (job->bundle) { /* absolute, to be known among the dirty paths */
        LL_TRY_IN(ll_path_resolve(&folder, arena, ll_path_folder(arena, job->bundle)), "--out");
        job->bundle = ll_path_join(arena, folder, ll_path_name(job->bundle));
    }
    LL_TRY(ll_session_author(&author, &job->session));
    if (ll_ledger_is_read_only(job->session.ledger))
        return ll_fail(LL_ERROR,
                       "the ledger %s is read-only, so the run could not be recorded; name another with --ledger",
                       ll_path_join(arena, ll_ledger_folder(job->session.ledger), LL_LEDGER_FILE));
    if (model)
        LL_TRY_IN(ll_gate_model_read(&job->model, &job->session, model), "--model");
    job->run.model = job->model.path;
    ll_gate_cards_observe(&job->run, arena);
    observe_source_before(job);
    job->run.started_at = ll_now();
    job->started_ms = ll_steady_ms();
    return LL_OK;
}

ll_status ll_gate_end(ll_record *out, ll_gate_recording *job, const ll_gate_outcome *outcome)
{
    job->run.milliseconds = ll_steady_ms() - job->started_ms;
    job->run.ending = outcome->ending;
    observe_source_after(job);
    if (job->run.model && ll_gate_model_holds(&job->model, job->session.arena))
        job->run.model_content = job->model.content;
    LL_TRY(keep_output(job, outcome));
    return store(out, job);
}
