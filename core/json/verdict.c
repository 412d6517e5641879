#include "core/json/verdict.h"

#include "core/census.h"
#include "rules/serve.h"

static json_t *checkpoint_json(ll_arena *arena, const ll_row *row)
{
    const ll_checkpoint *checkpoint = &row->candidate->checkpoint;
    const ll_contents *contents = &row->contents;
    bool read = checkpoint->kind == LL_CHECKPOINT_READ;
    return json_pack(
        "{so so? so? so? ss? ss? so? so? so so*}", "name", ll_json_text(checkpoint->name), "revision",
        ll_json_text(checkpoint->revision), "layout", read ? ll_json_digest(&checkpoint->layout.digest) : NULL,
        "content", ll_json_digest(&row->content), "strength", ll_strength_name(contents->strength), "architecture",
        ll_contents_are_gguf(contents) ? contents->config.model_type : contents->config.architecture, "quantization",
        ll_quantization_json(arena, contents), "experts", ll_experts_json(&contents->experts), "evidence",
        ll_json_digests(&checkpoint->evidence), "estimate", ll_estimate_json(checkpoint));
}

static json_t *runtime_json(const ll_runtime *runtime)
{
    bool recorded = runtime->kind == LL_RUNTIME_RECORDED;
    if (runtime->kind == LL_RUNTIME_NOT_GIVEN)
        return NULL;
    return json_pack("{so so? so? so? so? so}", "given", ll_json_text(runtime->given), "version",
                     ll_json_text(runtime->version), "assumed", ll_json_text(runtime->assumed), "digests",
                     recorded ? ll_runtime_digests_put(json_object(), &runtime->digests) : NULL, "source",
                     recorded ? json_pack("{ss ss? so}", "standing", ll_source_standing_name(runtime->source),
                                          "release", ll_lineage_release(&runtime->lineage), "doubts",
                                          ll_json_strings(&runtime->lineage.doubts))
                              : NULL,
                     "evidence", ll_json_digests(&runtime->evidence));
}

static json_t *device_json(ll_arena *arena, const ll_device *device)
{
    if (!device)
        return NULL;
    return json_pack("{ss ss? ss ss? ss? sb s{so so} ss so}", "name", device->name, "host", device->host, "vendor",
                     ll_chip_vendor_name(device->chip), "capability", ll_chip_capability_text(arena, device->chip),
                     "target", ll_gfx_text(arena, ll_chip_gfx(device->chip)), "unified_memory", device->unified_memory,
                     "capacity_bytes", "low", ll_json_integer(device->capacity.low), "high",
                     ll_json_integer(device->capacity.high), "strength", ll_strength_name(device->strength), "evidence",
                     ll_json_digests(&device->evidence));
}

static json_t *settings_json(ll_arena *arena, const ll_settings *settings)
{
    json_t *object = json_object();
    LL_EACH (setting, *settings)
        object = ll_json_put(object, setting->name, ll_json_text(ll_setting_shown(arena, setting)));
    return object;
}

static json_t *subject_json(ll_arena *arena, const ll_row *row)
{
    const ll_options *options = &row->candidate->options;
    ll_maybe context = ll_row_context(row);
    ll_ratio share = row->utilization;
    return json_pack("{ss so so? so? s{so so so} so so so so sb so? so? so so}", "engine",
                     ll_engines[options->server]->name, "checkpoint", checkpoint_json(arena, row), "runtime",
                     runtime_json(&row->runtime), "device", device_json(arena, row->device), "topology", "given",
                     ll_json_text(row->topology.device), "hosts", ll_json_integer(row->topology.hosts),
                     "devices_per_host", ll_json_integer(row->topology.per_host), "tp", ll_json_integer(row->split.tp),
                     "pp", ll_json_integer(row->split.pp), "dp", ll_json_integer(row->split.dp), "dcp",
                     ll_json_integer(row->split.dcp), "expert_parallel", row->split.expert_parallel, "context",
                     ll_json_maybe_integer(context), "utilization",
                     share.denominator ? json_real((double)share.numerator / (double)share.denominator) : NULL,
                     "options", settings_json(arena, &options->given), "env", settings_json(arena, &options->env));
}

static json_t *questions_json(const ll_row *row)
{
    json_t *list = json_array();
    LL_EACH (finding, row->findings)
        list = ll_json_push(
            list, json_pack("{ss ss ss? sb so so? so so? so? so*}", "question", ll_question_names[finding->question],
                            "answer", ll_answer_name(finding->answer), "strength", ll_strength_name(finding->strength),
                            "decisive", finding->decisive, "evidence", ll_json_digests(&finding->evidence),
                            "settle_with", ll_json_text(finding->settle_with), "text", ll_json_text(finding->text),
                            "of", ll_json_text(finding->of), "detail", ll_json_text(finding->detail), "on_other_hosts",
                            ll_json_text(finding->on_other_hosts)));
    return list;
}

static json_t *obligations_json(ll_arena *arena, const ll_row *row)
{
    json_t *list = json_array();
    LL_EACH (owed, row->obligations) {
        const ll_waiver *waiver = owed->waiver;
        json_t *excuse =
            waiver ? json_pack("{ss so so ss}", "id", waiver->record.hex, "by", ll_json_text(waiver->by), "reason",
                               ll_json_text(waiver->reason), "expires", ll_time_text(arena, waiver->expires))
                   : NULL;
        list = ll_json_push(list, json_pack("{so so so? so?}", "code", ll_json_text(owed->code), "text",
                                            ll_json_text(owed->text), "settle_with", ll_json_text(owed->settle_with),
                                            "waiver", excuse));
    }
    return list;
}

static json_t *gaps_json(const ll_row *row)
{
    json_t *list = json_array();
    LL_EACH (gap, row->gaps)
        list = ll_json_push(list, json_pack("{ss so so?}", "what", gap->what, "text", ll_json_text(gap->text),
                                            "settle_with", ll_json_text(gap->settle_with)));
    return list;
}

static json_t *screen_json(const ll_screening *screen)
{
    const ll_screen *figures = &screen->figures;
    return json_pack("{so so? so so? ss ss ss so}", "artifact_bytes_per_rank",
                     ll_json_integer(figures->artifact_per_rank), "payload_bytes_per_rank",
                     ll_json_maybe_integer(figures->payload_per_rank), "budget_bytes", ll_json_integer(figures->budget),
                     "pre_runtime_residual_bytes", ll_json_maybe_integer(figures->pre_runtime_residual), "advisory",
                     ll_advisory_name(figures->advisory), "payload",
                     screen->payload_is_experts ? "routed-experts" : "loaded-tensors", "strength",
                     ll_strength_name(screen->strength), "evidence", ll_json_digests(&screen->evidence));
}

static json_t *placement_json(const ll_row *row)
{
    const ll_assessment *laws = &row->laws;
    json_t *ranks = json_array();
    LL_EACH (rank, laws->ranks)
        ranks = ll_json_push(ranks,
                             json_pack("{so? so}", "floor_bytes",
                                       rank->floor_bytes || !row->rehearsed ? ll_json_integer(rank->floor_bytes) : NULL,
                                       "weights_bytes", ll_json_integer(rank->weights_bytes)));
    return json_pack("{sb ss? so so? so*}", "binding", laws->binding, "release", laws->release, "ranks", ranks,
                     "attention_backends",
                     laws->attention_backends.count ? ll_json_strings(&laws->attention_backends) : NULL, "rehearsal",
                     row->rehearsed ? ll_json_digest(&row->rehearsed->record) : NULL);
}

static json_t *cache_json(const ll_assessment *laws)
{
    return json_pack("{so? so? so?}", "bytes_per_token", ll_json_maybe_integer(laws->bytes_per_token), "context_bytes",
                     ll_json_maybe_integer(laws->context_bytes), "context_ceiling",
                     ll_json_maybe_integer(laws->context_ceiling));
}

static json_t *offload_json(const ll_offload *offload)
{
    return json_pack("{sb ss so? so?}", "distinct_host_tier", offload->distinct_host_tier, "other_tiers", "unqualified",
                     "expert_visits_per_token", ll_json_maybe_integer(offload->visits), "all_miss_bytes_per_token",
                     ll_json_maybe_integer(offload->all_miss_bytes_per_token));
}

static json_t *rehearsals_json(const ll_row *row)
{
    json_t *list = json_array();
    LL_EACH (match, row->rehearsals)
        list = ll_json_push(list, json_pack("{ss ss ss so}", "id", match->rehearsal->record.hex, "outcome",
                                            ll_rehearsal_outcome_name(match->rehearsal->outcome), "runtime",
                                            ll_runtime_primary(&match->rehearsal->runtime.digests)->hex, "differences",
                                            ll_json_strings(&match->differences)));
    return list;
}

json_t *ll_row_json(ll_arena *arena, const ll_row *row, const ll_forecast *forecast, ll_outlook outlook)
{
    const ll_assessment *laws = &row->laws;
    return json_pack(
        "{ss so? so? so? so so so so so so so so? so? so? so? so so so? so? so so*}", "standing",
        ll_standing_name(row->standing), "name", ll_json_text(row->candidate->name), "namespace",
        ll_json_text(row->candidate->space), "file", ll_json_text(row->candidate->file), "subject",
        subject_json(arena, row), "assumptions", ll_json_strings(&row->assumptions), "warnings",
        ll_warnings_json(&row->warnings), "causes", ll_causes_json(&row->causes), "unmodeled", gaps_json(row),
        "questions", questions_json(row), "obligations", obligations_json(arena, row), "screen",
        row->screened ? screen_json(&row->screen) : NULL, "placement", laws->ranks.count ? placement_json(row) : NULL,
        "cache", laws->bytes_per_token.known || laws->context_bytes.known ? cache_json(laws) : NULL, "offload",
        row->device ? offload_json(&row->offload) : NULL, "launches", ll_launches_json(row), "installations",
        ll_json_digests(&row->installations), "kv", ll_kv_json(row), "forecast", ll_forecast_json(forecast), "outlook",
        ll_outlook_json(&outlook), "rehearsals", row->rehearsals.count ? rehearsals_json(row) : NULL);
}

ll_maybe ll_row_context(const ll_row *row)
{
    const ll_context_option *asked = &row->candidate->options.context;
    return asked->kind == LL_CONTEXT_GIVEN ? ll_some(asked->tokens)
           : row->kv.context.known         ? row->kv.context
                                           : row->laws.context;
}
