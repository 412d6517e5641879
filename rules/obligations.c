#include "rules/obligations.h"

#include "base/text.h"
#include "rules/settings.h"
#include "rules/settle.h"
#include "rules/verdict.h"

#include <inttypes.h>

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

static ll_status apply_policy(ll_row *row, ll_arena *arena, const ll_evidence *evidence, const ll_requirements *wanted,
                              ll_time at)
{
    const ll_checkpoint *checkpoint = &row->candidate->checkpoint;
    bool sealed = true;
    if (wanted->evidence_age && row->served_at && at - row->served_at > wanted->evidence_age)
        require(row, arena, "evidence-age", ll_engine_command_text(arena, row),
                "a launch within %s; the last was at %s", ll_duration_text(arena, wanted->evidence_age),
                ll_time_text(arena, row->served_at));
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
        if (!writer->latest || (writer->head_age && at - writer->latest > writer->head_age))
            require(row, arena, ll_format(arena, "writer:%s", writer->name), "loadline sync REMOTE",
                    "a log head from %s%s%s; %s%s", writer->name, writer->head_age ? " within " : "",
                    writer->head_age ? ll_duration_text(arena, writer->head_age) : "",
                    writer->latest ? "the last was signed at " : "the ledger has none",
                    writer->latest ? ll_time_text(arena, writer->latest) : "");
    return LL_OK;
}

ll_status ll_subject_digest(ll_digest *out, ll_arena *arena, const ll_row *row)
{
    const ll_candidate *candidate = row->candidate;
    const ll_checkpoint *checkpoint = &candidate->checkpoint;
    const ll_profiles *profiles = NULL;
    ll_strings flags, env;
    ll_buffer text = {.arena = arena};
    LL_TRY(ll_profiles_load(&profiles, arena));
    ll_launch_settings(&flags, &env, arena, &candidate->options);
    ll_settings counting = ll_settings_that_count(arena, profiles, candidate->options.server, &flags, &env);
    const char *runtime = row->runtime.kind == LL_RUNTIME_RECORDED ? ll_runtime_primary(&row->runtime.digests)->hex
                                                                   : row->runtime.version;
    ll_buffer_printf(&text, "%s\n%s\n%s\n%s\n", checkpoint->name, checkpoint->revision ? checkpoint->revision : "",
                     checkpoint->kind == LL_CHECKPOINT_READ ? checkpoint->layout.digest.hex : "", row->content.hex);
    ll_buffer_printf(&text, "%s %s\n%" PRIu64 " %" PRIu64 " %s\n%s\n", ll_server_names[candidate->options.server],
                     runtime ? runtime : "", row->topology.hosts, row->topology.per_host,
                     row->device ? row->device->name : row->topology.device, ll_split_text(arena, &row->split));
    if (row->device && row->device->mig == LL_MIG_ON) /* slices of several sizes share a name */
        ll_buffer_printf(&text, "mig %" PRIu64 "\n", row->device->capacity.low);
    LL_EACH (setting, counting)
        ll_buffer_printf(&text, "%s=%s\n", setting->name, setting->value);
    LL_TRY(ll_arena_status(arena));
    return ll_digest_of(out, ll_buffer_span(&text));
}

static bool outlasts(const ll_waiver *waiver, const ll_waiver *other)
{
    return !other || waiver->expires > other->expires ||
           (waiver->expires == other->expires && ll_digest_compare(&waiver->record, &other->record) < 0);
}

ll_status ll_obligations_find(ll_row *row, ll_arena *arena, const ll_evidence *evidence,
                              const ll_requirements *requirements, ll_time at)
{
    ll_digest subject;
    owe_questions(row, arena);
    LL_TRY(requirements ? apply_policy(row, arena, evidence, requirements, at) : LL_OK);
    if (!evidence->waivers.count || !row->obligations.count)
        return LL_OK;
    LL_TRY(ll_subject_digest(&subject, arena, row));
    LL_EACH (owed, row->obligations)
        LL_EACH (waiver, evidence->waivers)
            if (!owed->contested && ll_digest_same(&waiver->subject, &subject) &&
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
