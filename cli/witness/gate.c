#include "cli/witness/gate.h"

#include "base/secrets.h"
#include "base/text.h"
#include "cli/gate/log.h"
#include "ledger/carriers.h"

#include <fnmatch.h>
#include <string.h>

enum {
    /* A failed run of this commit says more than a passed run of another. */
    OTHER_CODE = 100
};

typedef struct {
    ll_gate_site *site;
    ll_session *session;
    ll_arena *arena;
    const ll_gate_demand *demand;
    const char *edited;
    LL_LIST(ll_gate_run) runs; /* the latest first */
    size_t passed_over;
    ll_digest future; /* a run that passed, and is dated too far ahead to count */
} inquiry;

static void read_site(ll_gate_site *site, ll_arena *arena)
{
    if (site->checkout || site->unreadable)
        return;
    if (ll_checkout_open(&site->checkout, arena, site->folder) != LL_OK ||
        ll_checkout_locate(&site->place, site->checkout, site->folder) != LL_OK ||
        ll_checkout_read(&site->state, site->checkout) != LL_OK)
        site->unreadable = ll_format(arena, "%s", ll_error());
}

static int latest_first(const void *a, const void *b)
{
    const ll_gate_run *left = a, *right = b;
    if (left->started_at != right->started_at)
        return left->started_at < right->started_at ? 1 : -1;
    return ll_digest_compare(&left->record, &right->record);
}

/*
 * A trusted run that cannot be read might be a failure, so it is an error and is not passed over. A moment that was
 * asked for hides the runs after it. After the present there are only runs whose clock was ahead, and a failure counts.
 */
static ll_status gather(inquiry *it, ll_time at)
{
    bool present = at == it->site->job->at && !it->site->job->request.at;
    ll_records records;
    ll_digest subject;
    LL_TRY(ll_digest_of(&subject, ll_span_of(it->demand->name)));
    LL_TRY(ll_ledger_select(&records, it->arena, it->session->ledger,
                            (ll_query){.type = ll_kind_about(LL_KIND_GATE_RUN)->type, .subject = &subject}));
    LL_EACH (record, records) {
        ll_gate_run run;
        bool counts = false;
        if (record->observed_at > at && !present)
            continue;
        LL_TRY(ll_trust_counts(&counts, NULL, it->arena, it->session->ledger, &it->session->trust, record));
        it->passed_over += !counts;
        if (!counts)
            continue;
        LL_TRY_IN(ll_gate_decode(&run, it->arena, record), "gate run %.12s", record->id.hex);
        if (ll_is_future(record->observed_at, at) && ll_gate_passed(&run))
            it->future = record->id;
        else
            LL_PUSH(it->arena, it->runs, run);
    }
    LL_SORT(it->runs, latest_first);
    return ll_arena_status(it->arena);
}

/* Those that the policy does not list. A pattern that matches a folder covers what is in it. */
static ll_strings unexcused(const inquiry *it, const ll_strings *paths)
{
    ll_strings left = {0};
    LL_EACH (path, *paths) {
        bool listed = false;
        LL_EACH (pattern, it->session->policy.may_differ)
            listed |= fnmatch(ll_ends_with(*pattern, "/") ? ll_format(it->arena, "%s*", *pattern) : *pattern, *path,
                              FNM_LEADING_DIR) == 0;
        if (!listed)
            LL_PUSH(it->arena, left, *path);
    }
    return left;
}

static ll_status find_changes(ll_gate_finding *out, const inquiry *it)
{
    const ll_gate_site *site = it->site;
    if (out->kinship == LL_COMMIT_ANCESTOR)
        LL_TRY(ll_checkout_changes(&out->changed, site->checkout, out->run->commit, site->state.commit));
    LL_EACH (path, site->state.modified)
        if (!ll_strings_have(&out->changed, *path))
            LL_PUSH(it->arena, out->changed, *path);
    if (it->edited && !ll_strings_have(&out->changed, it->edited))
        LL_PUSH(it->arena, out->changed, it->edited);
    return LL_OK;
}

static ll_status check_commit(ll_gate_finding *out, const inquiry *it)
{
    const ll_gate_site *site = it->site;
    const ll_gate_run *run = out->run;
    ll_arena *arena = it->arena;
    out->kinship = LL_COMMIT_ABSENT;
    if (!run->commit || site->unreadable) {
        ll_miss_add(&out->misses, arena, "gate.commit", "%s is unknown: %s",
                    run->commit ? "the suite's commit" : "the commit that ran",
                    run->commit ? site->unreadable : run->no_commit);
        return LL_OK;
    }
    out->kinship = ll_checkout_kinship(site->checkout, run->commit, site->state.commit);
    if (out->kinship > LL_COMMIT_ANCESTOR) {
        ll_miss_add(&out->misses, arena, "gate.commit", "the run is of %.7s, which %s; HEAD is %.7s", run->commit,
                    ll_checkout_is_shallow(site->checkout) ? "this shallow clone cannot place (git fetch --unshallow)"
                    : out->kinship == LL_COMMIT_ABSENT     ? "this clone does not have"
                                                           : "is no ancestor",
                    site->state.commit);
        return LL_OK;
    }
    LL_TRY(find_changes(out, it));
    ll_strings left = unexcused(it, &out->changed);
    if (left.count)
        ll_miss_add(&out->misses, arena, "gate.commit",
                    "no run of the code as it is now; since %.7s, these changed: %s", run->commit,
                    ll_gate_paths_text(arena, &left, left.count));
    return LL_OK;
}

static bool card_is(const inquiry *it, const ll_gate_card *card)
{
    const char *wanted = it->demand->device;
    const ll_device *listed = ll_catalog_find(&it->site->job->rulebook->catalog, wanted);
    /* The record has no memory figure to tell cards of one name apart. */
    if (ll_catalog_sizes(&it->site->job->rulebook->catalog, it->site->job->arena, card->name).count > 1)
        listed = NULL;
    return ll_equal(wanted, "any") || fnmatch(wanted, card->name, FNM_CASEFOLD) == 0 ||
           (listed && !strpbrk(wanted, "*?[") &&
            listed == ll_catalog_find(&it->site->job->rulebook->catalog, card->name));
}

/* Which card a test used is not seen, so each of the host's must do. */
static void check_host(ll_misses *misses, const inquiry *it, const ll_gate_run *run)
{
    const ll_gate_demand *demand = it->demand;
    if (demand->device && !run->cards.count)
        ll_miss_add(misses, it->arena, "gate.device", "the card is unknown: %s", run->no_cards);
    for (size_t i = 0; demand->device && i < run->cards.count; i++) {
        if (card_is(it, &run->cards.items[i]))
            continue;
        ll_miss_add(misses, it->arena, "gate.device", "expected %s, but its host has %s", demand->device,
                    run->cards.items[i].name);
        break;
    }
    if (demand->driver && (!run->driver || fnmatch(demand->driver, run->driver, 0) != 0))
        ll_miss_add(misses, it->arena, "gate.driver", "expected %s, found %s", demand->driver,
                    run->driver ? run->driver : "none recorded");
}

/* `make test` is another test in each folder. */
static void check_folder(ll_misses *misses, const inquiry *it, const ll_gate_run *run)
{
    const ll_gate_demand *demand = it->demand;
    const char *found = run->folder ? run->folder : ".";
    bool by_command = demand->command || ll_equal(demand->name, run->command);
    if (demand->folder && !ll_equal(demand->folder, found) &&
        !ll_equal(demand->folder, ll_format(it->arena, "%s/", found)))
        ll_miss_add(misses, it->arena, "gate.folder", "expected %s, but it ran in %s", demand->folder, found);
    else if (!demand->folder && by_command && run->folder && !ll_equal(run->folder, it->site->place))
        ll_miss_add(misses, it->arena, "gate.folder", "it ran in %s; if that is meant, give it as the gate's 'folder'",
                    found);
}

/* Whether it is a run of what is demanded, however it ended. */
static ll_status check_subject(ll_gate_finding *out, const inquiry *it)
{
    const ll_gate_demand *demand = it->demand;
    const ll_gate_run *run = out->run;
    ll_strings dirty = unexcused(it, &run->dirty);
    uint64_t unlisted = run->dirty_count - ll_min(run->dirty.count, run->dirty_count);
    LL_TRY(check_commit(out, it));
    if (dirty.count || unlisted)
        ll_miss_add(&out->misses, it->arena, "gate.clean-tree", "it ran with uncommitted changes: %s",
                    ll_gate_paths_text(it->arena, dirty.count ? &dirty : &run->dirty,
                                       dirty.count ? dirty.count + unlisted : run->dirty_count));
    if (demand->command && !ll_equal(demand->command, run->command))
        ll_miss_add(&out->misses, it->arena, "gate.command", "expected `%s`, but it ran `%s`", demand->command,
                    run->command);
    check_folder(&out->misses, it, run);
    check_host(&out->misses, it, run);
    if (demand->model && !ll_digest_same(&demand->model_content, &run->model_content))
        ll_miss_add(&out->misses, it->arena, "gate.model", "expected sha256:%.12s, but %s", demand->model_content.hex,
                    !run->model ? "it ran without --model"
                    : ll_digest_is_set(&run->model_content)
                        ? ll_format(it->arena, "it ran on sha256:%.12s", run->model_content.hex)
                        : "the model changed during the run");
    return LL_OK;
}

/* It came before, with the same command, and on code that the passing run's grew from. */
static bool pairs_with(const inquiry *it, const ll_gate_run *red, const ll_gate_run *green)
{
    if (!red->fail_first || !ll_gate_failed(red) || red->started_at >= green->started_at ||
        !ll_equal(red->command, green->command) ||
        !ll_equal(red->folder ? red->folder : ".", green->folder ? green->folder : ".") || !red->commit ||
        !green->commit || it->site->unreadable ||
        (ll_digest_is_set(&green->model_content) && !ll_digest_same(&red->model_content, &green->model_content)))
        return false;
    ll_misses elsewhere = {0};
    check_host(&elsewhere, it, red); /* a test also fails for want of a card */
    ll_kinship kinship = ll_checkout_kinship(it->site->checkout, red->commit, green->commit);
    return !elsewhere.count && (kinship == LL_COMMIT_ANCESTOR || (kinship == LL_COMMIT_SAME && red->dirty_count));
}

static ll_status check_output(ll_misses *misses, const inquiry *it, ll_span log)
{
    const char *wanted = it->demand->output, *kept = NULL;
    if (!wanted || ll_gate_log_has(log.data, wanted))
        return LL_OK;
    LL_TRY(ll_redact(&kept, it->arena, ll_span_of(wanted)));
    ll_miss_add(misses, it->arena, "gate.output", "its kept output lacks '%s'%s", wanted,
                ll_equal(kept, wanted) ? "" : ", which looks like a secret and is never kept; expect other words");
    return LL_OK;
}

static ll_status check_result(ll_gate_finding *out, const inquiry *it)
{
    const ll_gate_run *run = out->run;
    ll_span log = ll_span_of("");
    bool kept = true;
    if (ll_digest_is_set(&run->output))
        LL_TRY(ll_carrier_is_kept(&kept, it->session->ledger, &run->output));
    if (kept && ll_digest_is_set(&run->output) && (it->demand->output || !ll_gate_passed(run)))
        LL_TRY(ll_carrier_get(&log, it->arena, it->session->ledger, &run->output));
    if (!ll_gate_passed(run)) {
        ll_miss_add(&out->misses, it->arena, "gate.exit-status", "it %s", ll_gate_ending_text(it->arena, run->ending));
        out->log_tail = ll_gate_log_tail(it->arena, log);
    }
    if (!kept)
        ll_miss_add(&out->misses, it->arena, "gate.output", "its output, %.12s, is not in the ledger", run->output.hex);
    else
        LL_TRY(check_output(&out->misses, it, log));
    LL_EACH (red, it->runs)
        if (!out->fail_first && pairs_with(it, red, run))
            out->fail_first = red;
    if (it->demand->fail_first && !out->fail_first)
        ll_miss_add(&out->misses, it->arena, "gate.fail-first",
                    "no earlier `gate --fail-first` run of this command, model and card failed on the code before it");
    return LL_OK;
}

static void miss_everything(ll_misses *misses, const inquiry *it)
{
    const ll_gate_demand *demand = it->demand;
    const ll_setting pieces[] = {
        {"gate.exit-status", "an observed 0"},
        {"gate.commit", it->site->unreadable ? "a commit" : ll_format(it->arena, "%.7s", it->site->state.commit)},
        {"gate.command", demand->command},
        {"gate.device", demand->device},
        {"gate.driver", demand->driver},
        {"gate.model", demand->model ? ll_format(it->arena, "sha256:%.12s", demand->model_content.hex) : NULL},
        {"gate.output", demand->output},
        {"gate.fail-first", demand->fail_first && !it->runs.count ? "a run that failed without the fix" : NULL}};
    ll_miss_add(misses, it->arena, "gate.run", "none is recorded%s%s; make one with: loadline gate --name %s%s -- %s",
                it->runs.count ? " but with --fail-first" : "",
                it->passed_over ? ll_format(it->arena, ", and %zu untrusted or retracted", it->passed_over) : "",
                ll_shell_word(it->arena, demand->name), demand->model ? " --model PATH" : "",
                demand->command ? demand->command : "COMMAND");
    for (size_t i = 0; i < LL_COUNT(pieces); i++)
        if (pieces[i].value)
            ll_miss_add(misses, it->arena, pieces[i].name, "missing: %s", pieces[i].value);
}

/* A measurement belongs to the commit that ran, even where the policy accepts it for this one. */
static const char *summary_of(const inquiry *it, const ll_gate_finding *found)
{
    ll_arena *arena = it->arena;
    ll_strings untracked = unexcused(it, &it->site->state.untracked);
    const ll_gate_run *run = found->run;
    ll_buffer text = {.arena = arena};
    ll_buffer_printf(&text, "run %.12s of %s%.7s%s %s", run->record.hex,
                     found->kinship == LL_COMMIT_ANCESTOR ? "the ancestor " : "commit ",
                     run->commit ? run->commit : "unknown", run->dirty_count ? " (dirty)" : "",
                     ll_gate_ending_text(arena, run->ending));
    if (found->changed.count)
        ll_buffer_printf(&text, "; changed since: %s",
                         ll_gate_paths_text(arena, &found->changed, found->changed.count));
    if (untracked.count)
        ll_buffer_printf(&text, "; untracked here: %s", ll_gate_paths_text(arena, &untracked, untracked.count));
    if (found->fail_first)
        ll_buffer_printf(&text, "; failed first in run %.12s of %.7s", found->fail_first->record.hex,
                         found->fail_first->commit);
    return ll_buffer_text(&text);
}

/* Runs of other code tie, so that the latest is shown. */
static size_t distance_of(const ll_gate_finding *found)
{
    bool other_code = found->misses.count && ll_equal(found->misses.items[0].what, "gate.commit");
    return other_code ? (size_t)OTHER_CODE + (found->kinship > LL_COMMIT_ANCESTOR) : found->misses.count;
}

ll_status ll_gate_find(ll_gate_finding *out, ll_gate_site *site, const ll_gate_demand *demand, ll_time at,
                       const char *edited)
{
    inquiry it = {site, &site->job->session, site->job->session.arena, demand, edited, {0}, 0, {{0}}};
    const ll_gate_run *failure = NULL, *hung = NULL;
    *out = (ll_gate_finding){0};
    read_site(site, it.arena);
    LL_TRY(gather(&it, at));
    LL_EACH (run, it.runs) {
        ll_gate_finding found = {.run = run};
        /* Once a run has it all, only a failure can still matter, and each comparison walks the history. */
        if (out->run && !out->misses.count && !ll_gate_failed(run))
            continue;
        LL_TRY(check_subject(&found, &it));
        failure = !failure && !found.misses.count && ll_gate_failed(run) ? run : failure;
        if (run->fail_first)
            continue;
        hung = !hung && !found.misses.count && run->ending.how == LL_GATE_TIMED_OUT ? run : hung;
        LL_TRY(check_result(&found, &it));
        if (!out->run || distance_of(&found) < distance_of(out))
            *out = found;
    }
    LL_EACH (run, it.runs)
        LL_PUSH(it.arena, out->records, run->record);
    if ((!out->run || out->misses.count) && ll_digest_is_set(&it.future))
        ll_miss_add(&out->misses, it.arena, "gate.run",
                    "run %.12s passed, but is dated in the future; correct its host's clock and run it again",
                    it.future.hex);
    if (!out->run) {
        miss_everything(&out->misses, &it);
        return ll_arena_status(it.arena);
    }
    /* Running a flaky test until it passes is last-writer-wins. */
    if (failure && ll_gate_passed(out->run))
        ll_miss_add(&out->misses, it.arena, "gate.agreement",
                    "run %.12s of the same code %s; if that is explained, `loadline retract %.12s`",
                    failure->record.hex, ll_gate_ending_text(it.arena, failure->ending), failure->record.hex);
    else if (hung && ll_gate_passed(out->run) && hung->started_at > out->run->started_at)
        ll_miss_add(&out->misses, it.arena, "gate.agreement", "the later run %.12s timed out; run it again",
                    hung->record.hex);
    out->summary = summary_of(&it, out);
    return ll_arena_status(it.arena);
}
