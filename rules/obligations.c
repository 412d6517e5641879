#include "rules/obligations.h"

#include "base/text.h"
#include "rules/engine/settings.h"
#include "rules/rebinding.h"
#include "rules/settle.h"
#include "rules/verdict.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    NS_PER_MS = 1000000
};

static void require(ll_row *row, ll_arena *arena, const char *code, const char *settle_with, const char *format, ...)
    LL_PRINTF(5, 6);

static void require(ll_row *row, ll_arena *arena, const char *code, const char *settle_with, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    LL_PUSH(
        arena, row->obligations,
        (ll_obligation){
            .code = code, .text = ll_vformat(arena, format, arguments), .settle_with = settle_with, .required = true});
    va_end(arguments);
}

static void owe_questions(ll_row *row, ll_arena *arena)
{
    LL_EACH (finding, row->findings) {
        bool contested = finding->answer == LL_ANSWER_CONFLICT && finding->strength == LL_MEASURED &&
                         (finding->decisive || finding->question == LL_Q_CHECKPOINT_CENSUS);
        if (contested || (finding->question == LL_Q_ENGINE_SERVES && finding->answer != LL_ANSWER_YES))
            LL_PUSH(arena, row->obligations,
                    (ll_obligation){.code = ll_question_names[finding->question],
                                    .text = finding->text,
                                    .settle_with = finding->settle_with,
                                    .contested = contested});
    }
}

/* A launch's own seal would meet this every time, so it takes one that `loadline seal` made. */
static ll_status is_sealed(bool *out, const ll_row *row, ll_arena *arena, const ll_seals *seals)
{
    const ll_checkpoint *checkpoint = &row->candidate->checkpoint;
    *out = false;
    LL_EACH (seal, *seals) {
        ll_digest content;
        if (seal->by_launch || checkpoint->kind != LL_CHECKPOINT_READ)
            continue;
        LL_TRY(ll_seal_content(&content, arena, seal));
        *out |= ll_digest_same(&content, &row->content) &&
                (checkpoint->manifest.origin == LL_ORIGIN_HUB ||
                 ll_seal_holds(seal, &checkpoint->layout.digest, &row->candidate->stamps));
    }
    return LL_OK;
}

static void require_cache(ll_row *row, ll_arena *arena, const ll_requirements *wanted)
{
    const ll_kv *kv = &row->kv;
    const char *launch = row->served_at ? NULL : ll_engine_command_text(arena, row);
    const char *tokens = kv->tokens.known ? ll_count_text(arena, kv->tokens.value) : "no figure";
    if (wanted->kv_tokens > ll_or(kv->tokens, 0))
        require(row, arena, "kv-tokens", launch, "a cache of %s; measured: %s",
                ll_plural(arena, wanted->kv_tokens, "token"), tokens);
    bool known = kv->tokens.known && ll_or(kv->context, 0);
    uint64_t requests = known ? kv->tokens.value / kv->context.value : 0;
    if (wanted->concurrency > requests)
        require(row, arena, "concurrency", launch, "a cache for %s of the whole context; measured: %s",
                ll_plural(arena, wanted->concurrency, "request"), known ? ll_count_text(arena, requests) : "no figure");
}

/* Why none of these is within `age` before `at`; NULL if one is. One from the future neither counts nor hides another.
 */
static const char *why_too_old(ll_arena *arena, const ll_moments *moments, ll_time age, ll_time at)
{
    ll_time latest = 0, future = 0;
    ll_strings told = {0};
    LL_EACH (moment, *moments) {
        ll_time *kept = ll_is_future(*moment, at) ? &future : &latest;
        *kept = *moment > *kept ? *moment : *kept;
    }
    if (latest && at - latest <= age)
        return NULL;
    if (latest)
        LL_PUSH(arena, told, ll_format(arena, "the last was at %s", ll_time_text(arena, latest)));
    if (future)
        LL_PUSH(arena, told,
                ll_format(arena, "one is dated %s, which is in the future, so check that host's clock",
                          ll_time_text(arena, future)));
    return told.count ? ll_join(arena, &told, "; ") : "the ledger has none";
}

static ll_moments times_served(ll_arena *arena, const ll_row *row)
{
    ll_moments moments = {0};
    LL_EACH (finding, row->findings) {
        const ll_digests *cited = &finding->evidence;
        if (finding->question != LL_Q_ENGINE_SERVES || !cited->count)
            continue;
        LL_EACH (match, row->launches)
            if (match->launch->form == LL_LAUNCH_SERVED && ll_digests_have(cited, &match->launch->record))
                LL_PUSH(arena, moments, match->launch->observed_at);
    }
    return moments;
}

static void require_recent_launch(ll_row *row, ll_arena *arena, ll_time age, ll_time at)
{
    ll_moments served = times_served(arena, row);
    const char *why = why_too_old(arena, &served, age, at);
    if (why)
        require(row, arena, "evidence-age", ll_engine_command_text(arena, row), "a launch within %s; %s",
                ll_duration_text(arena, age), why);
}

static void require_head(ll_row *row, ll_arena *arena, const ll_required_writer *writer, ll_time at)
{
    const char *why = why_too_old(arena, &writer->heads, writer->head_age, at);
    if (writer->head_age ? why != NULL : !writer->heads.count)
        require(row, arena, ll_format(arena, "writer:%s", writer->name), "loadline sync REMOTE",
                "a log head from %s%s%s; %s", writer->name, writer->head_age ? " within " : "",
                writer->head_age ? ll_duration_text(arena, writer->head_age) : "", why);
}

static ll_status apply_policy(ll_row *row, ll_arena *arena, const ll_evidence *evidence, const ll_requirements *wanted,
                              ll_time at)
{
    const ll_checkpoint *checkpoint = &row->candidate->checkpoint;
    bool sealed = true;
    if (wanted->evidence_age && row->served_at)
        require_recent_launch(row, arena, wanted->evidence_age, at);
    if (row->runtime.source < wanted->source)
        require(
            row, arena, "source-standing",
            ll_format(arena, "loadline add runtime %s --provenance FILE",
                      row->runtime.kind == LL_RUNTIME_RECORDED ? ll_shell_word(arena, row->runtime.given) : "RUNTIME"),
            "a runtime whose source is %s; this one's is %s", ll_source_standing_name(wanted->source),
            ll_source_standing_name(row->runtime.source));
    LL_TRY(wanted->seal ? is_sealed(&sealed, row, arena, &evidence->seals) : LL_OK);
    if (!sealed)
        require(row, arena, "seal",
                ll_format(arena, "loadline seal %s",
                          checkpoint->name[0] == '/' ? ll_checkpoint_argument(arena, checkpoint) : "FOLDER"),
                "a seal of these weights, apart from a launch's own");
    require_cache(row, arena, wanted);
    LL_EACH (writer, wanted->writers)
        require_head(row, arena, writer, at);
    return LL_OK;
}

/* Empty where the content is known, which says more. */
static ll_stamps stamps_of(const ll_row *row)
{
    return ll_digest_is_set(&row->content) ? (ll_stamps){0} : row->candidate->stamps;
}

static ll_status digest_subject(ll_digest *out, ll_arena *arena, const ll_row *row, ll_stamps stamps)
{
    const ll_candidate *candidate = row->candidate;
    const ll_checkpoint *checkpoint = &candidate->checkpoint;
    const ll_profiles *profiles = row->rulebook->profiles;
    ll_server server = candidate->options.server;
    ll_strings flags, env;
    ll_buffer text = {.arena = arena};
    ll_launch_settings(&flags, &env, arena, profiles, &candidate->options);
    ll_settings counting = ll_settings_that_count(
        arena, &(ll_engine_build){profiles, server, row->runtime.version, row->rulebook->laws[server]}, &flags, &env);
    const char *runtime = row->runtime.kind == LL_RUNTIME_RECORDED ? ll_runtime_primary(&row->runtime.digests)->hex
                                                                   : row->runtime.version;
    ll_buffer_printf(&text, "%s\n%s\n%s\n%s\n", checkpoint->name, checkpoint->revision ? checkpoint->revision : "",
                     checkpoint->kind == LL_CHECKPOINT_READ ? checkpoint->layout.digest.hex : "", row->content.hex);
    ll_buffer_printf(&text, "%s %s\n%" PRIu64 " %" PRIu64 " %s\n%s\n", ll_engines[server]->name, runtime ? runtime : "",
                     row->topology.hosts, row->topology.per_host,
                     row->device ? row->device->name : row->topology.device, ll_split_text(arena, &row->split));
    if (row->device && row->device->mig == LL_MIG_ON) /* slices of several sizes share a name */
        ll_buffer_printf(&text, "mig %" PRIu64 "\n", row->device->capacity.low);
    LL_EACH (setting, counting)
        ll_buffer_printf(&text, "%s=%s\n", setting->name, setting->value);
    LL_EACH (stamp, stamps)
        ll_buffer_printf(&text, "stamp %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %s\n", stamp->size, stamp->inode,
                         stamp->modified_ns, stamp->changed_ns, stamp->name);
    LL_TRY(ll_arena_status(arena));
    return ll_digest_of(out, ll_buffer_span(&text));
}

ll_status ll_subject_digest(ll_digest *out, ll_arena *arena, const ll_row *row)
{
    return digest_subject(out, arena, row, stamps_of(row));
}

/* A waiver by 0.1.0 has no stamps in its subject. It holds as long as no file has changed since it was made. */
static bool is_of_row(const ll_waiver *waiver, const ll_row *row, const ll_digest *subject, const ll_digest *unstamped)
{
    ll_stamps stamps = stamps_of(row);
    bool older = ll_digest_same(&waiver->subject, unstamped);
    LL_EACH (stamp, stamps)
        older &= (ll_time)(stamp->changed_ns / NS_PER_MS) <= waiver->made;
    return older || ll_digest_same(&waiver->subject, subject);
}

static bool outlasts(const ll_waiver *waiver, const ll_waiver *other)
{
    return !other || waiver->expires > other->expires ||
           (waiver->expires == other->expires && ll_digest_compare(&waiver->record, &other->record) < 0);
}

ll_status ll_obligations_find(ll_row *row, ll_arena *arena, const ll_evidence *evidence,
                              const ll_requirements *requirements, ll_time at)
{
    ll_digest subject, unstamped;
    owe_questions(row, arena);
    ll_rebinding_warn(&row->warnings, arena, &evidence->bindings, LL_NAMES_RUNTIME, row->runtime.given, at);
    LL_TRY(requirements ? apply_policy(row, arena, evidence, requirements, at) : LL_OK);
    if (!evidence->waivers.count || !row->obligations.count)
        return LL_OK;
    LL_TRY(ll_subject_digest(&subject, arena, row));
    LL_TRY(digest_subject(&unstamped, arena, row, (ll_stamps){0}));
    LL_EACH (owed, row->obligations)
        LL_EACH (waiver, evidence->waivers)
            if (!owed->contested && is_of_row(waiver, row, &subject, &unstamped) &&
                ll_equal(waiver->obligation, owed->code) && waiver->made <= at && at < waiver->expires &&
                outlasts(waiver, owed->waiver))
                owed->waiver = waiver;
    return LL_OK;
}

bool ll_row_is_waived(const ll_row *row)
{
    bool waived = row->obligations.count && !ll_row_is_advised_against(row);
    LL_EACH (owed, row->obligations)
        waived &= owed->waiver != NULL;
    return waived;
}
