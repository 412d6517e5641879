/* The two sides of a `diff` of standings: what the ledger would have said then, or says of other arguments. */
#include "cli/trail/diff_standing.h"

#include "base/text.h"
#include "cli/flags.h"
#include "core/checkpoint_store.h"
#include "deploy/engine_flags.h"

#include <string.h>

enum {
    NS_PER_MS = 1000000
};

static ll_status judge(ll_judging **out, ll_call *call)
{
    *out = ll_arena_alloc(call->arena, 1, sizeof **out);
    return *out ? ll_flag_judge(*out, call) : ll_fail_memory();
}

static ll_status follow(ll_diff_side *side, ll_judging *job, const ll_glossary *glossary, const ll_case *one)
{
    ll_trail trail;
    LL_TRY(ll_trail_follow(&trail, job, glossary, &one->request, &one->row, side->at));
    LL_PUSH(job->arena, side->trails, trail);
    return LL_OK;
}

static ll_status as_judged(ll_diff_side *out, ll_judging *job, const ll_glossary *glossary, const char *label)
{
    *out = (ll_diff_side){.label = label, .at = job->at, .unjudged = job->unjudged};
    LL_EACH (one, job->cases)
        LL_TRY(follow(out, job, glossary, one));
    return LL_OK;
}

/* The last manifest of a folder by then, if the present one is later. Unset otherwise. */
static ll_status earlier_manifest(ll_digest *out, ll_session *session, const ll_checkpoint *now, ll_time at)
{
    ll_records manifests;
    ll_time latest = 0;
    bool known_then = false;
    LL_TRY(ll_session_select(&manifests, session,
                             (ll_query){.type = ll_kind_about(LL_KIND_MANIFEST)->type, .name_prefix = now->name}));
    LL_EACH (record, manifests) {
        if (!ll_equal(record->subject_name, now->name) || record->observed_at > at)
            continue;
        known_then |= ll_digest_same(&record->id, &now->manifest_id);
        *out = record->observed_at > latest ? record->id : *out;
        latest = record->observed_at > latest ? record->observed_at : latest;
    }
    *out = known_then ? (ll_digest){{0}} : *out;
    return LL_OK;
}

/* A checkpoint that had no record yet stays as it is now: it is what the question is about. */
static ll_status recall_checkpoint(ll_case *one, ll_dossier *dossier, ll_time at)
{
    ll_session *session = dossier->session;
    ll_checkpoint *checkpoint = &one->candidate.checkpoint, then;
    const char *name = ll_trail_model_name(session->arena, &one->request, &one->candidate);
    const ll_binding *binding = NULL;
    ll_digest manifest = {{0}};
    if (checkpoint->kind == LL_CHECKPOINT_REPORTED) {
        LL_TRY(ll_dossier_reports(dossier, one->request.model));
        return ll_checkpoint_from_reports(checkpoint, session->arena, &dossier->evidence, checkpoint->name,
                                          checkpoint->revision);
    }
    LL_TRY(name ? ll_session_meaning(&binding, session, LL_NAMES_CHECKPOINT, name, at) : LL_OK);
    if (binding)
        manifest = binding->manifest;
    else if (checkpoint->kind >= LL_CHECKPOINT_BROKEN && checkpoint->manifest.origin == LL_ORIGIN_DISK)
        LL_TRY(earlier_manifest(&manifest, session, checkpoint, at));
    ll_status status = ll_digest_is_set(&manifest) ? ll_checkpoint_load(&then, session, &manifest) : LL_ENOTFOUND;
    if (status == LL_OK)
        *checkpoint = then;
    return status == LL_ENOTFOUND ? LL_OK : status;
}

static uint64_t last_change(const ll_stamps *stamps)
{
    uint64_t latest = 0;
    LL_EACH (stamp, *stamps)
        latest = ll_max(latest, stamp->changed_ns);
    return latest;
}

/* Files that have changed since are taken to have been as their last seal by then has them. */
static void recall_stamps(ll_candidate *candidate, const ll_dossier *dossier, ll_time at)
{
    const ll_seal *last = NULL;
    ll_dossier_stamp(dossier, candidate);
    if (candidate->stamps.count && (ll_time)(last_change(&candidate->stamps) / NS_PER_MS) <= at)
        return;
    LL_EACH (seal, dossier->evidence.seals)
        if (ll_equal(seal->location, candidate->checkpoint.name) &&
            (!last || last_change(&seal->shards) > last_change(&last->shards)))
            last = seal;
    if (last)
        candidate->stamps = last->shards;
}

static ll_status recall_case(ll_diff_side *side, ll_judging *job, const ll_glossary *glossary, const ll_case *now)
{
    ll_case *then = ll_arena_alloc(job->arena, 1, sizeof *then);
    ll_dossier dossier = {.session = &job->session};
    if (!then)
        return ll_fail_memory();
    *then = (ll_case){.request = now->request, .candidate = now->candidate};
    LL_TRY(recall_checkpoint(then, &dossier, side->at));
    LL_TRY(ll_dossier_checkpoint(&dossier, &then->candidate.checkpoint));
    recall_stamps(&then->candidate, &dossier, side->at);
    LL_TRY(ll_judging_suppose(&then->row, job, &dossier, &then->candidate, side->at));
    return follow(side, job, glossary, then);
}

/* Nothing is resolved again under the view, since that would store what the view hides a second time. */
static ll_status as_of(ll_diff_side *out, ll_judging *job, const ll_glossary *glossary, ll_time at)
{
    ll_session *session = &job->session;
    *out = (ll_diff_side){.label = ll_time_text(session->arena, at), .at = at, .unjudged = job->unjudged};
    ll_ledger_view(session->ledger, (ll_view){.observed_before = at < 0 ? at : at + 1});
    ll_status status = ll_session_trust(session); /* a key may have been retracted since */
    LL_EACH (one, job->cases)
        status = status == LL_OK ? recall_case(out, job, glossary, one) : status;
    ll_ledger_view(session->ledger, (ll_view){0});
    return status;
}

/* A moment, or a span before now. */
static ll_status read_time(ll_time *out, const ll_call *call, const char *flag)
{
    const char *text = ll_call_flag(call, flag);
    if (ll_duration_parse(out, text) == LL_OK)
        *out = ll_now() - *out;
    else if (ll_time_parse(out, text) != LL_OK)
        return ll_wrap(LL_EUSAGE, "--%s takes a time, or a span before now such as 7d", flag);
    return LL_OK;
}

ll_status ll_diff_times(ll_diff_side *old, ll_diff_side *new, ll_call *call, const ll_glossary *glossary)
{
    bool bounded = ll_call_flag(call, "until") != NULL;
    ll_time since = 0, until = ll_now();
    ll_judging *job = NULL;
    if (!ll_call_flag(call, "since") || ll_call_flag(call, "at"))
        return ll_fail(LL_EUSAGE, "give the two times as --since TIME [--until TIME], without --at");
    LL_TRY(read_time(&since, call, "since"));
    LL_TRY(bounded ? read_time(&until, call, "until") : LL_OK);
    if (since > until)
        return ll_fail(LL_EUSAGE, "--since is after %s", bounded ? "--until" : "now");
    LL_TRY(judge(&job, call));
    LL_TRY(bounded ? as_of(new, job, glossary, until) : as_judged(new, job, glossary, "now"));
    return as_of(old, job, glossary, since);
}

/* A flag of the second side replaces the first side's, except that variables add up. */
static void lay_over(ll_call *call, const ll_settings *flags)
{
    ll_settings kept = {0};
    LL_EACH (flag, call->flags)
        if (!ll_settings_get(flags, flag->name) || ll_equal(flag->name, "env"))
            LL_PUSH(call->arena, kept, *flag);
    LL_EACH (flag, *flags)
        LL_PUSH(call->arena, kept, *flag);
    call->flags = kept;
}

static ll_status take_flag(ll_settings *flags, ll_call *call, const ll_strings *words, size_t *at)
{
    static const ll_flag ours[] = {LL_JUDGING_FLAGS, {"ledger", "DIR", ""}, {"policy", "FILE", ""}};
    const char *word = words->items[*at], *equals = strchr(word, '=');
    for (const ll_flag *flag = ours; flag < ours + LL_COUNT(ours); flag++) {
        if (!ll_equal(ll_copy(call->arena, word, strcspn(word, "=")), ll_format(call->arena, "--%s", flag->name)))
            continue;
        if (!flag->value)
            return equals ? ll_fail(LL_EUSAGE, "--%s takes no value", flag->name)
                          : ll_flag_add(flags, call->arena, flag, "true");
        const char *value = equals ? equals + 1 : *at + 1 < words->count ? words->items[++*at] : "";
        if (!*value || ll_starts_with(value, "--"))
            return ll_fail(LL_EUSAGE, "--%s needs a value: %s", flag->name, flag->value);
        return ll_flag_add(flags, call->arena, flag, value);
    }
    return ll_engine_flag_take(&call->engine_flags, call->arena, words, at, LL_KNOWN_FLAGS);
}

/* Lays more arguments over a copy of a call. Its lists are replaced or appended to, so the original's stay whole. */
static ll_status amend(ll_call *call, const char *arguments)
{
    ll_strings words, models = {0};
    ll_settings flags = {0};
    size_t at = 0;
    LL_TRY(ll_shell_split(&words, call->arena, arguments));
    for (; at < words.count && !ll_equal(words.items[at], "--"); at++) {
        if (words.items[at][0] == '-')
            LL_TRY(take_flag(&flags, call, &words, &at));
        else
            LL_PUSH(call->arena, models, words.items[at]);
    }
    lay_over(call, &flags);
    if (models.count > 1)
        return ll_fail(LL_EUSAGE, "unexpected argument '%s'", models.items[1]);
    if (models.count)
        call->operands = models;
    if (++at < words.count)
        call->rest = (ll_strings){words.items + at, words.count - at, words.count - at};
    return LL_OK;
}

ll_status ll_diff_subjects(ll_diff_side *old, ll_diff_side *new, ll_call *call, const ll_glossary *glossary)
{
    const char *arguments = ll_call_flag(call, "versus");
    ll_call *other = ll_arena_alloc(call->arena, 1, sizeof *other);
    ll_judging *first = NULL, *second = NULL;
    if (!other)
        return ll_fail_memory();
    *other = *call;
    if (amend(other, arguments) != LL_OK)
        return ll_wrap(LL_EUSAGE, "--versus");
    ll_strings files = ll_call_flags(call, "file"), other_files = ll_call_flags(other, "file");
    if (ll_strings_have(&files, "-") && ll_strings_have(&other_files, "-"))
        return ll_fail(LL_EUSAGE, "only one side can read standard input; save it to a file");
    LL_TRY(judge(&first, call));
    LL_TRY(as_judged(old, first, glossary, "as given"));
    LL_TRY_IN(judge(&second, other), "--versus");
    return as_judged(new, second, glossary, "versus");
}
