#include "rules/admission.h"

#include "base/text.h"
#include "rules/driver.h"
#include "rules/questions.h"
#include "rules/settle.h"

/* Which record is wrong is for a person to say. */
#define RETRACT "loadline retract ID"

/* A Hub revision's shards are vouched for by the Hub, and a folder's by a seal whose stamps still hold. */
static ll_status find_content(ll_row *row, ll_arena *arena, const ll_seals *seals)
{
    const ll_checkpoint *checkpoint = &row->candidate->checkpoint;
    bool agreed = true;
    if (checkpoint->kind != LL_CHECKPOINT_READ)
        return LL_OK;
    if (checkpoint->manifest.origin == LL_ORIGIN_HUB)
        return ll_manifest_content(&row->content, arena, &checkpoint->manifest);
    LL_EACH (seal, *seals) {
        ll_digest content;
        ll_seal now = *seal;
        now.layout = checkpoint->layout.digest; /* an edit of the config leaves the shards as they were hashed */
        if (!ll_seal_holds(&now, &now.layout, &row->candidate->stamps))
            continue;
        LL_TRY(ll_seal_content(&content, arena, &now));
        agreed &= !ll_digest_is_set(&row->content) || ll_digest_same(&row->content, &content);
        row->content = content;
        row->seal = seal;
        ll_digests_add(&row->seals, arena, &seal->record);
    }
    if (!agreed) {
        row->content = (ll_digest){{0}};
        ll_warn(&row->warnings, arena, LL_WARN_SEALS_DISAGREE,
                "Two seals of these very files give different digests; `loadline retract ID` withdraws the wrong one.");
    }
    return LL_OK;
}

static void read_served(ll_reading *reading, ll_arena *arena, const ll_launch *launch, const ll_context_option *asked)
{
    ll_maybe held = launch->served.context;
    reading->outcome = LL_YES;
    if (asked->kind != LL_CONTEXT_GIVEN || (held.known && held.value >= asked->tokens))
        return;
    reading->outcome = held.known ? LL_NO : LL_NOT_RUN;
    reading->detail =
        held.known
            ? ll_format(arena, "it served, but holds only %s of the %s tokens asked for; ask for no more than it holds",
                        ll_count_text(arena, held.value), ll_count_text(arena, asked->tokens))
            : "it served, but did not show what context it holds";
}

static bool is_among(const ll_warnings *warnings, const ll_warning *warning)
{
    LL_EACH (each, *warnings)
        if (each->text == warning->text)
            return true;
    return false;
}

/* Whether it is about the checkpoint, the runtime or the options, which a launch of this subject had too. */
static bool is_about_subject(const ll_row *row, const ll_warning *warning)
{
    return is_among(&row->laws.warnings, warning) || is_among(&row->contents.warnings, warning) ||
           warning->code == ll_warning_for(LL_TENSOR_TYPE_UNSUPPORTED) ||
           warning->code == ll_warning_for(LL_WEIGHTS_EXCEED_CAPACITY) || warning->code == LL_WARN_ENGINE_ABSENT;
}

/*
 * The code of an objection to something that a launch does not record, or NULL. That is what surrounds the engine's
 * command, and the GPUs and driver that this deployment gives it.
 */
static const char *lasting_objection(const ll_row *row)
{
    LL_EACH (cause, row->causes)
        if (cause->code == LL_TOO_FEW_DEVICES || cause->code == LL_TOPOLOGY_HAS_NO_RANKS ||
            cause->code == LL_CHECKPOINT_DAMAGED)
            return ll_cause_name(cause->code);
    LL_EACH (warning, row->warnings)
        if (warning->would_refuse && !is_about_subject(row, warning))
            return ll_warning_name(warning->code);
    return NULL;
}

/* A failure too needs every rank: a worker with another image may have caused it. */
static ll_reading read_launch(ll_arena *arena, const ll_launch_match *match, const ll_row *row, const char *objection)
{
    const ll_launch *launch = match->launch;
    ll_reading reading = {
        .question = LL_Q_ENGINE_SERVES, .outcome = LL_NOT_RUN, .strength = LL_MEASURED, .record = launch->record};
    if (launch->form != LL_LAUNCH_INCONCLUSIVE && match->ranks_owed) {
        reading.detail = ll_format(
            arena,
            "%s of run %s on other hosts: no worker's record shows the same runtime, checkpoint and devices there",
            ll_plural(arena, match->ranks_owed, "rank"), launch->run);
    } else if (launch->form == LL_LAUNCH_SERVED && objection) {
        reading.detail =
            ll_format(arena, "it served, but not under what the warning %s describes; put that right first", objection);
    } else if (launch->form == LL_LAUNCH_SERVED) {
        read_served(&reading, arena, launch, &row->candidate->options.context);
    } else {
        reading.outcome = launch->form == LL_LAUNCH_FAILED ? LL_NO : LL_NOT_RUN;
        reading.detail = launch->failure.detail
                             ? ll_format(arena, "%s: %s", launch->failure.kind, launch->failure.detail)
                             : launch->failure.kind;
    }
    return reading;
}

/* The least of any rank in any launch. Ranks are never summed: each holds its part of every token. */
static void take_kv(ll_kv *kv, ll_arena *arena, const ll_launch *launch)
{
    ll_maybe held = launch->served.context;
    if (held.known)
        kv->context = ll_some(ll_min(held.value, ll_or(kv->context, held.value)));
    LL_EACH (rank, launch->served.ranks) {
        ll_interval bytes = rank->kv_bytes, weights = rank->weights_bytes;
        if (bytes.high && (!kv->bytes.high || bytes.low < kv->bytes.low))
            kv->bytes = bytes;
        if (rank->kv_tokens.known)
            kv->tokens = ll_some(ll_min(rank->kv_tokens.value, ll_or(kv->tokens, rank->kv_tokens.value)));
        kv->weights_bytes = weights.high > kv->weights_bytes.high ? weights : kv->weights_bytes;
        if (bytes.high || rank->kv_tokens.known)
            ll_digests_add(&kv->evidence, arena, &launch->record);
    }
}

/* Only where no objection lasts, so each one that is left is to something that the launch ran with. */
static void contradict(ll_row *row, ll_arena *arena, const ll_digest *launch)
{
    static const char format[] = "Launch %.12s served, so this is wrong here: %s (%s)";
    size_t count = 0;
    LL_EACH (warning, row->warnings) {
        if (warning->would_refuse)
            *warning =
                (ll_warning){LL_WARN_CONTRADICTED,
                             ll_format(arena, format, launch->hex, warning->text, ll_warning_name(warning->code)),
                             .would_refuse = false};
        if (warning->code != LL_WARN_PLACEMENT_OWED)
            row->warnings.items[count++] = *warning;
    }
    row->warnings.count = count;
    LL_EACH (cause, row->causes)
        ll_warn(&row->warnings, arena, LL_WARN_CONTRADICTED, format, launch->hex, cause->text,
                ll_cause_name(cause->code));
    row->causes = (ll_causes){0};
}

/* An engine that served has passed every decisive question. Where a probe measured "no", one of the two is wrong. */
static void answer_the_rest(ll_row *row, ll_arena *arena, const ll_digest *launch)
{
    LL_EACH (finding, row->findings) {
        bool weighed = finding->question == LL_Q_PLACEMENT && row->kv.weights_bytes.high;
        bool implied = finding->question == LL_Q_CONFIG_ACCEPTED || finding->question == LL_Q_EXPERT_KERNEL_PATH;
        if (ll_finding_rules_out(finding)) {
            finding->answer = LL_ANSWER_CONFLICT;
            finding->detail =
                "a probe measured \"no\", yet a launch served; `loadline retract ID` withdraws the wrong one";
            finding->settle_with = RETRACT;
            ll_digests_add(&finding->evidence, arena, launch);
        } else if ((weighed || implied) && finding->strength < LL_MEASURED) {
            finding->answer = LL_ANSWER_YES;
            finding->strength = LL_MEASURED;
            finding->detail =
                weighed ? ll_format(arena, "the fullest GPU took %s", ll_interval_text(arena, row->kv.weights_bytes))
                        : "a launch served";
            finding->evidence = (ll_digests){0};
            ll_digests_add(&finding->evidence, arena, launch);
        }
        bool contested = finding->answer == LL_ANSWER_CONFLICT && finding->strength == LL_MEASURED;
        if (!contested && (finding->decisive || finding->question == LL_Q_PLACEMENT))
            finding->settle_with = NULL;
    }
}

static void take_assumptions(ll_row *row, ll_arena *arena, const ll_launch_match *match)
{
    LL_EACH (text, match->assumptions)
        if (!ll_strings_have(&row->assumptions, *text))
            LL_PUSH(arena, row->assumptions, *text);
}

/* No gate passes while a measured failure may be this deployment's. */
static void warn_of_failures(ll_row *row, ll_arena *arena, const ll_finding *serves)
{
    bool contested = serves->answer == LL_ANSWER_CONFLICT;
    LL_EACH (finding, row->findings)
        contested |= finding->decisive && finding->answer == LL_ANSWER_CONFLICT && finding->strength == LL_MEASURED;
    if (contested)
        ll_warn_against(&row->warnings, arena, LL_WARN_MEASUREMENTS_DISAGREE,
                        "One measurement says that this deployment cannot start, and another says that it can. It "
                        "fails a gate until the wrong one is retracted.");
    for (size_t i = 0; serves->answer == LL_ANSWER_UNKNOWN && i < row->launches.count; i++) {
        const ll_launch_match *match = &row->launches.items[i];
        const ll_launch *launch = match->launch;
        const char *cause = launch->form == LL_LAUNCH_FAILED ? launch->failure.kind : NULL;
        const ll_context_option *asked = &row->candidate->options.context;
        if (launch->form == LL_LAUNCH_SERVED && asked->kind == LL_CONTEXT_GIVEN &&
            ll_or(launch->served.context, UINT64_MAX) < asked->tokens)
            cause = "it held less than the context";
        if (!cause || match->differs & ~(unsigned)LL_UNKNOWN_DIFFERENCES)
            continue;
        ll_warn_against(&row->warnings, arena, LL_WARN_LAUNCH_FAILED,
                        "Launch %.12s failed (%s), and may have been of this very deployment. It had %s.",
                        launch->record.hex, cause,
                        match->differs ? ll_join(arena, &match->differences, "; ")
                                       : "ranks on other hosts, of which there is no record");
        return;
    }
}

/* The wording for probes does not suit launches. */
static const char *tell_outcomes(ll_arena *arena, const ll_finding *serves, const ll_readings *readings)
{
    ll_strings told = {0};
    LL_EACH (reading, *readings) {
        const char *id = reading->record.hex;
        if (serves->answer == LL_ANSWER_UNKNOWN && ll_digest_same(&reading->record, serves->evidence.items))
            return ll_format(arena, "launch %.12s was inconclusive (%s)", id, reading->detail);
        if (reading->outcome == LL_YES)
            LL_PUSH(arena, told, ll_format(arena, "launch %.12s served", id));
        else if (reading->outcome == LL_NO)
            LL_PUSH(arena, told, ll_format(arena, "launch %.12s did not (%s)", id, reading->detail));
    }
    return ll_format(arena, "%s; retract the one that is wrong", ll_join(arena, &told, "; "));
}

/* The cheapest command that is left, given the nearest launch. */
static void settle(ll_finding *serves, ll_arena *arena, const ll_row *row)
{
    const ll_checkpoint *checkpoint = &row->candidate->checkpoint;
    LL_EACH (match, row->launches) {
        if (serves->settle_with || match->launch->form == LL_LAUNCH_INCONCLUSIVE)
            continue;
        if (!match->differs && match->ranks_owed)
            serves->settle_with = ll_rank_command_text(arena, row, match->launch->run);
        else if (match->differs == LL_UNKNOWN_CONTENT && checkpoint->manifest.origin == LL_ORIGIN_DISK &&
                 !row->seals.count)
            serves->settle_with = ll_format(arena, "loadline seal %s", ll_checkpoint_argument(arena, checkpoint));
    }
    if (serves->settle_with)
        return;
    serves->settle_with = ll_engine_command_text(arena, row);
    serves->on_other_hosts = ll_worker_command_text(arena, row);
}

/* A stock release is never admitted, but installations that were measured to be it can be. */
static void name_installations(ll_row *row, ll_arena *arena, const ll_evidence *evidence)
{
    LL_EACH (fact, evidence->runtimes)
        if (row->runtime.kind == LL_RUNTIME_STOCK && row->runtime.server == fact->server &&
            fact->strength == LL_MEASURED && fact->version &&
            (ll_equal(fact->version, row->runtime.version) ||
             ll_starts_with(fact->version, ll_format(arena, "%s+", row->runtime.version))))
            ll_digests_add(&row->installations, arena, ll_runtime_primary(&fact->digests));
}

/* The latest, but a date in the future only where there is no other. */
static void note_time(ll_row *row, ll_time served, ll_time at)
{
    bool future = ll_is_future(served, at), held_future = ll_is_future(row->served_at, at);
    if (!row->served_at || (future == held_future ? served > row->served_at : held_future))
        row->served_at = served;
}

ll_status ll_admission_ask(ll_row *row, ll_arena *arena, const ll_evidence *evidence, const ll_catalog *catalog,
                           ll_time at)
{
    ll_finding serves = {
        .question = LL_Q_ENGINE_SERVES, .text = "the engine starts and serves on this topology", .decisive = true};
    ll_readings readings = {0};
    ll_digests workers = {0};
    const ll_digest *served = NULL;
    LL_TRY(find_content(row, arena, &evidence->seals));
    LL_TRY(ll_launches_match(&row->launches, arena, row, evidence, catalog));
    name_installations(row, arena, evidence);
    ll_warn_of_old_driver(row, arena, evidence);
    ll_warn_of_other_vendor(row, arena);
    const char *objection = lasting_objection(row);
    LL_EACH (match, row->launches) {
        if (match->differs)
            continue;
        ll_reading reading = read_launch(arena, match, row, objection);
        LL_PUSH(arena, readings, reading);
        LL_EACH (id, match->workers)
            ll_digests_add(&workers, arena, id);
        if (reading.outcome != LL_NOT_RUN)
            take_assumptions(row, arena, match);
        if (reading.outcome == LL_YES) {
            served = served ? served : &match->launch->record;
            note_time(row, match->launch->observed_at, at);
            take_kv(&row->kv, arena, match->launch);
        }
    }
    ll_finding_weigh(&serves, arena, &readings);
    if (readings.count && (serves.answer == LL_ANSWER_UNKNOWN || serves.answer == LL_ANSWER_CONFLICT))
        serves.detail = tell_outcomes(arena, &serves, &readings);
    LL_EACH (id, workers)
        ll_digests_add(&serves.evidence, arena, id);
    if (served) {
        contradict(row, arena, served);
        answer_the_rest(row, arena, served);
    }
    if (serves.answer == LL_ANSWER_CONFLICT) {
        serves.settle_with = RETRACT;
        row->kv = (ll_kv){0};
    } else if (serves.answer == LL_ANSWER_UNKNOWN) {
        settle(&serves, arena, row);
        LL_EACH (finding, row->findings) /* the same launch weighs the ranks */
            if (finding->question == LL_Q_PLACEMENT && finding->settle_with)
                finding->settle_with = serves.settle_with;
    }
    warn_of_failures(row, arena, &serves);
    LL_PUSH(arena, row->findings, serves);
    return ll_arena_status(arena);
}
