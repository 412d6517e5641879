#include "receipts/rehearsal.h"

#include "base/text.h"
#include "receipts/capability.h"
#include "receipts/identity.h"

static const char *const outcome_names[] = {"inconclusive", "rejected", "passed"};

const char *ll_rehearsal_outcome_name(ll_rehearsal_outcome outcome)
{
    return outcome_names[outcome];
}

static ll_rehearsal_outcome field_outcome(ll_fields fields)
{
    return (ll_rehearsal_outcome)ll_field_choice(fields, "outcome", LL_REQUIRED, outcome_names,
                                                 LL_COUNT(outcome_names));
}

static uint64_t count_at(ll_fields fields, const char *key)
{
    return ll_field_count(fields, key, LL_REQUIRED).value;
}

static void read_resolved(ll_rehearsed_figures *out, ll_arena *arena, ll_fields resolved)
{
    double share = json_number_value(json_object_get(resolved.object, "utilization"));
    out->architecture = ll_field_text(resolved, "architecture", LL_REQUIRED);
    out->quantization = ll_field_text(resolved, "quantization", LL_OPTIONAL);
    out->tp = count_at(resolved, "tp");
    out->pp = count_at(resolved, "pp");
    out->dp = count_at(resolved, "dp");
    out->context = count_at(resolved, "context");
    out->batched_tokens = count_at(resolved, "batched_tokens");
    out->sequences = count_at(resolved, "sequences");
    out->element_bytes = count_at(resolved, "element_bytes");
    out->context_limit = ll_field_count(resolved, "context_limit", LL_OPTIONAL);
    out->kv_cache_bytes = ll_field_count(resolved, "kv_cache_bytes", LL_OPTIONAL);
    out->eager = ll_field_flag(resolved, "eager");
    out->pools = ll_equal(ll_field_text(resolved, "runner", LL_REQUIRED), "pooling");
    out->attention_backends = ll_field_strings(resolved, arena, "attention_backends");
    out->expert_backends = ll_field_strings(resolved, arena, "expert_backends");
    if (!out->tp || !out->pp || !out->dp || !out->context || !(share > 0 && share <= 1))
        ll_fields_reject(resolved, "a parallel size, the context or the utilization is out of range");
    else
        out->utilization = (ll_ratio){(uint64_t)(share * 1e6 + 0.5), 1000000};
}

static void read_widths(ll_rehearsed_figures *out, ll_fields widths)
{
    out->widths.hidden = count_at(widths, "hidden");
    out->widths.vocabulary = count_at(widths, "vocabulary");
    out->widths.width = count_at(widths, "width");
    out->widths.active_experts = count_at(widths, "active_experts");
    out->widths.expert_hidden = count_at(widths, "expert_hidden");
    out->widths.expert_width = count_at(widths, "expert_width");
    out->widths.latent_row = count_at(widths, "latent_row");
    out->widths.vision_hidden = count_at(widths, "vision_hidden");
    out->widths.vision_width = count_at(widths, "vision_width");
    out->widths.token_patches = count_at(widths, "token_patches");
    out->widths.image_tokens = count_at(widths, "image_tokens");
    out->widths.indexer = ll_field_flag(widths, "indexer");
    out->widths.recurrent = ll_field_flag(widths, "recurrent");
}

static void read_needs(ll_rehearsed_stage *out, ll_arena *arena, ll_fields stage, uint64_t context)
{
    const json_t *needs = ll_field_array(stage, "needs", LL_REQUIRED);
    ll_rehearsed_need last = {0};
    out->bytes_per_token = count_at(stage, "bytes_per_token");
    for (size_t i = 0; i < json_array_size(needs); i++) {
        json_int_t tokens = 0, bytes = 0;
        if (json_unpack(json_array_get(needs, i), "[II]", &tokens, &bytes) != 0 || tokens < 0 || bytes < 0 ||
            (uint64_t)tokens <= last.context || (uint64_t)bytes < last.bytes)
            ll_fields_reject(stage, "'needs' must be ascending pairs of a context and its bytes");
        last = (ll_rehearsed_need){(uint64_t)tokens, (uint64_t)bytes};
        LL_PUSH(arena, out->needs, last);
    }
    if (last.context != context)
        ll_fields_reject(stage, "'needs' does not end at the full context");
}

static void read_figures(ll_rehearsed_figures *out, ll_arena *arena, ll_fields reply)
{
    ll_fields widths = ll_field_object(reply, "widths", LL_OPTIONAL);
    ll_fields cache = ll_field_object(reply, "cache", LL_OPTIONAL);
    const json_t *ranks = ll_field_array(reply, "ranks", LL_REQUIRED);
    const json_t *layers = ll_field_array(widths, "stage_layers", widths.object ? LL_REQUIRED : LL_OPTIONAL);
    const json_t *caches = ll_field_array(cache, "stages", LL_OPTIONAL);
    read_resolved(out, arena, ll_field_object(reply, "resolved", LL_REQUIRED));
    if (widths.object)
        read_widths(out, widths);
    out->block_size = ll_field_count(cache, "block_size", LL_OPTIONAL).value;
    out->exact = true;
    for (size_t i = 0; i < json_array_size(ranks); i++) {
        ll_fields rank = ll_fields_of(reply.status, json_array_get(ranks, i));
        out->exact &= ll_field_flag(rank, "exact");
        LL_PUSH(arena, out->ranks,
                (ll_rehearsed_rank){count_at(rank, "stage"), count_at(rank, "tp_rank"), count_at(rank, "dp_rank"),
                                    count_at(rank, "weights_bytes")});
    }
    for (size_t i = 0; i < out->pp && ll_fields_ok(reply); i++) {
        json_int_t count = json_integer_value(json_array_get(layers, i));
        ll_rehearsed_stage stage = {.layers = count > 0 ? (uint64_t)count : 0};
        if (!ll_rehearsed_stage_weights(out, i) || (cache.object && !json_array_get(caches, i)))
            ll_fields_reject(reply, "pipeline stage %zu lacks its weights or its KV cache", i);
        else if (cache.object)
            read_needs(&stage, arena, ll_fields_of(reply.status, json_array_get(caches, i)), out->context);
        LL_PUSH(arena, out->stages, stage);
    }
}

ll_status ll_rehearsal_reply_read(ll_rehearsal_reply *out, ll_arena *arena, const json_t *json)
{
    ll_status status = LL_OK;
    ll_fields reply = ll_fields_of(&status, json);
    *out = (ll_rehearsal_reply){.json = json,
                                .outcome = field_outcome(reply),
                                .step = ll_field_text(reply, "step", LL_REQUIRED),
                                .unexamined = ll_field_strings(reply, arena, "unexamined")};
    ll_fields error =
        ll_field_object(reply, "error", out->outcome == LL_REHEARSAL_REJECTED ? LL_REQUIRED : LL_OPTIONAL);
    if (error.object) {
        const char *type = ll_field_text(error, "type", LL_REQUIRED);
        const char *text = json_string_value(json_object_get(error.object, "text")); /* these two may be empty */
        const char *where = json_string_value(json_object_get(error.object, "where"));
        out->error = type && text && *text ? ll_format(arena, "%s: %s", type, text) : type;
        out->where = where && *where ? where : NULL;
        out->doubt = ll_field_text(error, "doubt", LL_OPTIONAL);
    }
    if (out->outcome == LL_REHEARSAL_REJECTED && out->doubt)
        ll_fields_reject(reply, "an error that is in doubt is no rejection");
    if (out->outcome == LL_REHEARSAL_PASSED)
        read_figures(&out->figures, arena, reply);
    return status == LL_OK ? ll_arena_status(arena) : status;
}

bool ll_rehearsal_has_figures(const ll_rehearsal *rehearsal)
{
    return ll_servers[rehearsal->runtime.server].serves == LL_SERVES_POOL ||
           json_is_object(json_object_get(rehearsal->reply.json, "widths"));
}

uint64_t ll_rehearsed_stage_weights(const ll_rehearsed_figures *figures, uint64_t stage)
{
    uint64_t most = 0;
    LL_EACH (rank, figures->ranks)
        most = rank->stage == stage ? ll_max(most, rank->weights_bytes) : most;
    return most;
}

uint64_t ll_rehearsed_weights(const ll_rehearsed_figures *figures, uint64_t rank)
{
    uint64_t stage = rank / figures->tp / figures->dp;
    LL_EACH (built, figures->ranks)
        if (built->stage == stage && built->tp_rank == rank % figures->tp &&
            built->dp_rank == rank / figures->tp % figures->dp)
            return built->weights_bytes;
    return ll_rehearsed_stage_weights(figures, stage);
}

uint64_t ll_rehearsed_request_bytes(const ll_rehearsed_stage *stage)
{
    return stage->needs.count ? stage->needs.items[stage->needs.count - 1].bytes : 0;
}

ll_status ll_packaging_digest(ll_digest *out, ll_arena *arena, const ll_manifest *manifest)
{
    ll_buffer text = {.arena = arena};
    ll_buffer_printf(&text, "index %s\n", manifest->index.hex);
    LL_EACH (shard, manifest->shards)
        ll_buffer_printf(&text, "shard %s\n", shard->name);
    LL_EACH (name, manifest->set_aside)
        ll_buffer_printf(&text, "other %s\n", *name);
    LL_EACH (note, manifest->notes)
        ll_buffer_printf(&text, "note %d %s\n", (int)note->kind, note->file);
    LL_TRY(ll_arena_status(arena));
    return ll_digest_of(out, ll_buffer_span(&text));
}

ll_draft ll_rehearsal_draft(ll_arena *arena, const ll_rehearsal *rehearsal)
{
    json_t *beside = json_array();
    LL_EACH (stamp, rehearsal->beside)
        beside = ll_json_push(beside, ll_stamp_encode(stamp));
    json_t *device =
        json_pack("{so ss so so*}", "name", ll_json_text(rehearsal->device.name), "capability",
                  ll_capability_text(arena, rehearsal->device.capability), "capacity_bytes",
                  ll_json_interval(rehearsal->device.capacity), "driver", ll_json_text(rehearsal->device.driver));
    json_t *fields = json_pack(
        "{ss so* sO* so so so so so so so so so so so so so so so so* so* so*}", "outcome",
        outcome_names[rehearsal->outcome], "doubt", ll_json_text(rehearsal->doubt), "result", rehearsal->reply.json,
        "runtime", ll_runtime_fact_put(json_object(), &rehearsal->runtime), "model", ll_json_text(rehearsal->model),
        "layout", ll_json_digest(&rehearsal->layout), "packaging", ll_json_digest(&rehearsal->packaging), "beside",
        beside, "inputs", ll_inputs_encode(&rehearsal->inputs), "flags", ll_json_strings(&rehearsal->flags), "env",
        ll_json_strings(&rehearsal->env), "inherited_env", ll_json_strings(&rehearsal->inherited), "device", device,
        "hosts", ll_json_integer(rehearsal->hosts), "devices_per_host", ll_json_integer(rehearsal->per_host), "tp",
        ll_json_integer(rehearsal->tp), "pp", ll_json_integer(rehearsal->pp), "dp", ll_json_integer(rehearsal->dp),
        "log", ll_json_digest(&rehearsal->log), "reply", ll_json_digest(&rehearsal->raw_reply), "runtime_cuda",
        ll_json_text(rehearsal->runtime_cuda));
    fields = ll_json_put(fields, "engine", json_string(ll_server_names[rehearsal->runtime.server]));
    const char *name =
        ll_format(arena, "%s on %s: %s", rehearsal->model, rehearsal->device.name, outcome_names[rehearsal->outcome]);
    return (ll_draft){LL_KIND_REHEARSAL, name, rehearsal->layout, fields};
}

ll_status ll_rehearsal_decode(ll_rehearsal *out, ll_arena *arena, const ll_record *record)
{
    ll_status status = LL_OK;
    ll_fields fields = ll_fields_of(&status, record->predicate);
    ll_fields device = ll_field_object(fields, "device", LL_REQUIRED);
    ll_fields capacity = ll_field_object(device, "capacity_bytes", LL_REQUIRED);
    *out = (ll_rehearsal){
        .runtime = ll_field_runtime_fact(ll_field_object(fields, "runtime", LL_REQUIRED), arena, record),
        .runtime_cuda = ll_field_text(fields, "runtime_cuda", LL_OPTIONAL),
        .model = ll_field_text(fields, "model", LL_REQUIRED),
        .layout = ll_field_digest(fields, "layout", LL_REQUIRED),
        .packaging = ll_field_digest(fields, "packaging", LL_REQUIRED),
        .beside = ll_field_stamps(fields, arena, "beside", LL_OPTIONAL),
        .inputs = ll_field_inputs(fields, arena, "inputs"),
        .flags = ll_field_strings(fields, arena, "flags"),
        .env = ll_field_strings(fields, arena, "env"),
        .inherited = ll_field_strings(fields, arena, "inherited_env"),
        .device = {ll_field_text(device, "name", LL_REQUIRED),
                   ll_field_capability(device, "capability", LL_REQUIRED),
                   {count_at(capacity, "low"), count_at(capacity, "high")},
                   ll_field_text(device, "driver", LL_OPTIONAL)},
        .hosts = count_at(fields, "hosts"),
        .per_host = count_at(fields, "devices_per_host"),
        .tp = count_at(fields, "tp"),
        .pp = count_at(fields, "pp"),
        .dp = count_at(fields, "dp"),
        .outcome = field_outcome(fields),
        .doubt = ll_field_text(fields, "doubt", LL_OPTIONAL),
        .log = ll_field_digest(fields, "log", LL_OPTIONAL),
        .raw_reply = ll_field_digest(fields, "reply", LL_OPTIONAL),
        .record = record->id,
    };
    out->runtime.by_launch = true;
    out->runtime.server = (ll_server)ll_field_choice(fields, "engine", LL_OPTIONAL, ll_server_names, LL_SERVER_COUNT);
    bool decided = out->outcome != LL_REHEARSAL_INCONCLUSIVE;
    const json_t *result = ll_field_object(fields, "result", decided ? LL_REQUIRED : LL_OPTIONAL).object;
    const ll_rehearsed_figures *figures = &out->reply.figures;
    LL_TRY(status);
    LL_TRY(result ? ll_rehearsal_reply_read(&out->reply, arena, result) : LL_OK);
    if (out->outcome == LL_REHEARSAL_PASSED && !ll_rehearsal_has_figures(out))
        return ll_fail(LL_EINVALID, "the rehearsal's result lacks the model's widths");
    bool same_sizes = figures->tp == out->tp && figures->pp == out->pp && figures->dp == out->dp;
    if (decided ? out->reply.outcome != out->outcome || (out->outcome == LL_REHEARSAL_PASSED && !same_sizes)
                : !out->doubt)
        return ll_fail(LL_EINVALID, "the rehearsal's outcome does not follow from its result");
    return ll_arena_status(arena);
}
