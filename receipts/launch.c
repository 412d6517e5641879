#include "receipts/launch.h"

#include "base/text.h"
#include "receipts/capability.h"
#include "receipts/identity.h"

static const char *const form_names[] = {"inconclusive", "failed", "served", "cut-down", "worker"};

const char *ll_launch_form_name(ll_launch_form form)
{
    return form_names[form];
}

static json_t *ranks_json(const ll_rank_memories *ranks)
{
    json_t *list = json_array();
    LL_EACH (rank, *ranks)
        list = ll_json_push(list, json_pack("{so* so* so* so*}", "rank", ll_json_text(rank->rank), "weights_bytes",
                                            ll_json_interval(rank->weights_bytes), "kv_bytes",
                                            ll_json_interval(rank->kv_bytes), "kv_tokens",
                                            ll_json_maybe_decimal(rank->kv_tokens)));
    return list;
}

static json_t *devices_json(ll_arena *arena, const ll_launch *launch)
{
    json_t *list = json_array();
    LL_EACH (device, launch->devices)
        list = ll_json_push(
            list, json_pack("{ss so ss* so ss}", "vendor", device->vendor, "name", ll_json_text(device->name),
                            "capability", device->capability ? ll_capability_text(arena, device->capability) : NULL,
                            "total_bytes", ll_json_decimal(device->total_bytes), "mig", ll_mig_names[device->mig]));
    return list;
}

static json_t *result_json(ll_arena *arena, const ll_launch *launch)
{
    switch (launch->form) {
    case LL_LAUNCH_INCONCLUSIVE:
    case LL_LAUNCH_FAILED:
        return json_pack("{ss so*}", "kind", launch->failure.kind, "detail", ll_json_text(launch->failure.detail));
    case LL_LAUNCH_SERVED:
        return json_pack("{so* so}", "context", ll_json_maybe_decimal(launch->served.context), "ranks",
                         ranks_json(&launch->served.ranks));
    case LL_LAUNCH_CUT_DOWN:
        return ll_runtime_digests_put(ll_reading_encode(arena, &launch->reading), &launch->runtime.digests);
    case LL_LAUNCH_WORKER:
        break;
    }
    return json_object();
}

ll_draft ll_launch_draft(ll_arena *arena, const ll_launch *launch)
{
    json_t *fields = json_pack(
        "{ss so so so ss so so so* so* so* so* so so so so so so* so* so* so* so* so* so* so* so* so*}", "outcome",
        form_names[launch->form], "result", result_json(arena, launch), "run", ll_json_text(launch->run), "machine",
        ll_json_text(launch->machine), "engine", ll_server_names[launch->server], "runtime",
        ll_runtime_fact_put(json_object(), &launch->runtime), "devices", devices_json(arena, launch), "model",
        ll_json_text(launch->model), "layout", ll_json_digest(&launch->layout), "content",
        ll_json_digest(&launch->content), "seal", launch->seal ? ll_seal_encode(launch->seal) : NULL, "tp",
        ll_json_integer(launch->tp), "pp", ll_json_integer(launch->pp), "dp", ll_json_integer(launch->dp), "flags",
        ll_json_strings(&launch->flags), "env", ll_json_strings(&launch->env), "log", ll_json_digest(&launch->log),
        "metrics", ll_json_digest(&launch->metrics), "reply", ll_json_digest(&launch->reply), "ending",
        ll_json_text(launch->ending), "companions", ll_files_encode(&launch->companions), "inputs",
        launch->inputs.count ? ll_inputs_encode(&launch->inputs) : NULL, "configs", ll_json_digest(&launch->configs),
        "driver", ll_json_text(launch->driver), "runtime_cuda", ll_json_text(launch->runtime_cuda), "inherited_env",
        launch->inherited.count ? ll_json_strings(&launch->inherited) : NULL);
    const char *name = ll_format(arena, "%s %s: %s", ll_server_names[launch->server],
                                 launch->model ? launch->model : launch->run, form_names[launch->form]);
    const ll_digest *subject =
        ll_digest_is_set(&launch->content) ? &launch->content : ll_runtime_primary(&launch->runtime.digests);
    return (ll_draft){LL_KIND_ENGINE_LAUNCH, name, *subject, fields};
}

static ll_interval field_interval(ll_fields fields, const char *key)
{
    ll_fields ends = ll_field_object(fields, key, LL_OPTIONAL);
    ll_need need = ends.object ? LL_REQUIRED : LL_OPTIONAL;
    ll_interval bytes = {ll_field_count(ends, "low", need).value, ll_field_count(ends, "high", need).value};
    if (bytes.low > bytes.high)
        ll_fields_reject(fields, "'%s' ends below its beginning", key);
    return bytes;
}

static void read_devices(ll_launch *launch, ll_arena *arena, ll_fields fields)
{
    const json_t *devices = ll_field_array(fields, "devices", LL_REQUIRED);
    for (size_t i = 0; i < json_array_size(devices); i++) {
        ll_fields device = ll_fields_of(fields.status, json_array_get(devices, i));
        LL_PUSH(arena, launch->devices,
                (ll_launch_device){
                    ll_field_text(device, "vendor", LL_REQUIRED), ll_field_text(device, "name", LL_REQUIRED),
                    ll_field_capability(device, "capability", LL_OPTIONAL),
                    ll_field_count(device, "total_bytes", LL_REQUIRED).value,
                    (ll_mig)ll_field_choice(device, "mig", LL_REQUIRED, ll_mig_names, LL_COUNT(ll_mig_names))});
    }
}

static void read_result(ll_launch *launch, ll_arena *arena, ll_fields result)
{
    if (launch->form == LL_LAUNCH_INCONCLUSIVE || launch->form == LL_LAUNCH_FAILED) {
        launch->failure.kind = ll_field_text(result, "kind", LL_REQUIRED);
        launch->failure.detail = ll_field_text(result, "detail", LL_OPTIONAL);
    } else if (launch->form == LL_LAUNCH_CUT_DOWN) {
        launch->reading = ll_field_reading(result);
        launch->reading.scope = ll_field_digest(result, "scope", LL_OPTIONAL);
        launch->reading.strength = LL_MEASURED;
        launch->reading.record = launch->record;
        if (launch->reading.question != LL_Q_EXPERT_KERNEL_PATH)
            ll_fields_reject(result, "a cut-down launch answers only expert-kernel-path");
    } else if (launch->form == LL_LAUNCH_SERVED) {
        const json_t *ranks = ll_field_array(result, "ranks", LL_REQUIRED);
        launch->served.context = ll_field_count(result, "context", LL_OPTIONAL);
        launch->served.ranks = (ll_rank_memories){0};
        for (size_t i = 0; i < json_array_size(ranks); i++) {
            ll_fields rank = ll_fields_of(result.status, json_array_get(ranks, i));
            LL_PUSH(arena, launch->served.ranks,
                    (ll_rank_memory){ll_field_text(rank, "rank", LL_OPTIONAL), field_interval(rank, "weights_bytes"),
                                     field_interval(rank, "kv_bytes"), ll_field_count(rank, "kv_tokens", LL_OPTIONAL)});
        }
    }
}

ll_status ll_launch_decode(ll_launch *out, ll_arena *arena, const ll_record *record)
{
    ll_status status = LL_OK;
    ll_fields fields = ll_fields_of(&status, record->predicate), sealed = ll_field_object(fields, "seal", LL_OPTIONAL);
    ll_launch_form form =
        (ll_launch_form)ll_field_choice(fields, "outcome", LL_REQUIRED, form_names, LL_COUNT(form_names));
    bool decides = form == LL_LAUNCH_FAILED || form == LL_LAUNCH_SERVED;
    *out = (ll_launch){
        .form = form,
        .run = ll_field_text(fields, "run", LL_REQUIRED),
        .machine = ll_field_text(fields, "machine", LL_REQUIRED),
        .server = (ll_server)ll_field_choice(fields, "engine", LL_REQUIRED, ll_server_names, LL_SERVER_COUNT),
        .runtime = ll_field_runtime_fact(ll_field_object(fields, "runtime", LL_REQUIRED), arena, record),
        .model = ll_field_text(fields, "model", form == LL_LAUNCH_WORKER ? LL_OPTIONAL : LL_REQUIRED),
        .layout = ll_field_digest(fields, "layout", decides ? LL_REQUIRED : LL_OPTIONAL),
        .content = ll_field_digest(fields, "content", decides ? LL_REQUIRED : LL_OPTIONAL),
        .companions = ll_field_files(fields, arena, "companions"),
        .inputs = ll_field_inputs(fields, arena, "inputs"),
        .configs = ll_field_digest(fields, "configs", LL_OPTIONAL),
        .driver = ll_field_text(fields, "driver", LL_OPTIONAL),
        .runtime_cuda = ll_field_text(fields, "runtime_cuda", LL_OPTIONAL),
        .inherited = ll_field_strings(fields, arena, "inherited_env"),
        .tp = ll_field_count(fields, "tp", LL_REQUIRED).value,
        .pp = ll_field_count(fields, "pp", LL_REQUIRED).value,
        .dp = ll_field_count(fields, "dp", LL_REQUIRED).value,
        .flags = ll_field_strings(fields, arena, "flags"),
        .env = ll_field_strings(fields, arena, "env"),
        .log = ll_field_digest(fields, "log", LL_OPTIONAL),
        .metrics = ll_field_digest(fields, "metrics", LL_OPTIONAL),
        .reply = ll_field_digest(fields, "reply", LL_OPTIONAL),
        .ending = ll_field_text(fields, "ending", LL_OPTIONAL),
        .observed_at = record->observed_at,
        .record = record->id,
    };
    out->runtime.by_launch = true;
    read_devices(out, arena, fields);
    read_result(out, arena, ll_field_object(fields, "result", LL_REQUIRED));
    if (decides && !out->devices.count)
        ll_fields_reject(fields, "a launch that served or failed must name its devices");
    ll_seal *seal = sealed.object ? ll_arena_alloc(arena, 1, sizeof *seal) : NULL;
    if (seal)
        *seal = ll_field_seal(sealed, arena, record);
    out->seal = seal;
    return status == LL_OK ? ll_arena_status(arena) : status;
}
