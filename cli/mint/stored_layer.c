#include "cli/mint/stored_layer.h"

#include "base/text.h"
#include "cli/common/print.h"
#include "cli/mint/model.h"
#include "probes/checkpoint/checkpoint.h"
#include "probes/checkpoint/safetensors.h"

#include <inttypes.h>
#include <string.h>

static ll_status observe(ll_observation *seen, ll_stored_layer *stored, ll_arena *arena)
{
    const ll_source *source = &stored->source;
    if (source->container == LL_GGUF)
        return ll_fail(LL_ERROR, "%s is GGUF, and Loadline's kernels run only safetensors", source->location);
    LL_TRY(ll_checkpoint_observe(seen, arena, source));
    LL_EACH (damage, seen->manifest.damage)
        return ll_fail(LL_EINVALID, "%s is damaged: %s %s", source->location, damage->file, damage->text);
    if (!seen->config.size)
        return ll_fail(LL_ERROR, "no config.json belongs to %s, so nothing says how its layers run", source->location);
    stored->checkpoint = (ll_checkpoint){.kind = LL_CHECKPOINT_READ,
                                         .name = source->location,
                                         .revision = source->origin == LL_ORIGIN_HUB ? source->commit : NULL,
                                         .manifest = seen->manifest,
                                         .layout = seen->layout,
                                         .config = seen->config,
                                         .quant_config = seen->quant_config};
    return ll_contents_derive(&stored->contents, arena, &stored->checkpoint, NULL);
}

static ll_status name_tensors(ll_names *names, ll_layer_plan *plan, ll_arena *arena)
{
    LL_EACH (set, plan->sets) {
        const char *number = strchr(set->name, '#');
        for (uint64_t expert = 0; expert < set->count; expert++) {
            const char *name =
                number ? ll_format(arena, "%.*s%" PRIu64 "%s", (int)(number - set->name), set->name, expert, number + 1)
                       : set->name;
            size_t position = 0;
            LL_TRY(ll_names_add(&position, names, arena, ll_span_of(name)));
            if (position != plan->tensors.count)
                return ll_fail(LL_ERROR, "the tensors %s differ in dtype or shape", set->name);
            LL_PUSH(arena, plan->tensors, (ll_stored_tensor){.name = name});
        }
    }
    return ll_arena_status(arena);
}

static ll_status search_shard(ll_layer_plan *plan, const ll_names *names, const ll_source_file *file, ll_span json)
{
    ll_arena *scratch = NULL;
    ll_header header = {0};
    size_t position = 0;
    LL_TRY(ll_arena_new(&scratch));
    ll_status status = ll_header_parse(&header, scratch, json);
    LL_EACH (extent, header.tensors) {
        if (!ll_names_find(&position, names, extent->name))
            continue;
        ll_stored_tensor *tensor = &plan->tensors.items[position];
        *tensor = (ll_stored_tensor){tensor->name, file, LL_LENGTH_BYTES + json.size + extent->begin,
                                     extent->end - extent->begin};
    }
    ll_arena_free(scratch);
    return status;
}

static ll_status locate_tensors(ll_stored_layer *stored, ll_arena *arena, const ll_observation *seen)
{
    ll_layer_plan *plan = &stored->plan;
    ll_names names = {0};
    LL_TRY(name_tensors(&names, plan, arena));
    LL_EACH (shard, seen->manifest.shards)
        LL_EACH (carrier, seen->carriers)
            if (ll_digest_same(&carrier->id, &shard->header))
                LL_TRY(search_shard(plan, &names, ll_source_find(&stored->source, shard->name), carrier->bytes));
    LL_EACH (tensor, plan->tensors)
        if (!tensor->file)
            return ll_fail(LL_ERROR, "there is no %s, so the experts are not numbered from 0 on", tensor->name);
    return LL_OK;
}

static ll_status plan_load(ll_stored_layer *stored, ll_arena *arena, const ll_observation *seen)
{
    stored->plan = (ll_layer_plan){.sets = stored->layer.sets, .routed = stored->layer.routed};
    LL_TRY(ll_plan_matrices(stored, arena));
    LL_TRY(ll_plan_running(stored, arena));
    return locate_tensors(stored, arena, seen);
}

ll_status ll_stored_layer_open(ll_stored_layer *out, ll_arena *arena, const char *model, ll_maybe number)
{
    ll_observation seen;
    *out = (ll_stored_layer){0};
    LL_TRY(ll_model_open(&out->source, arena, model, NULL, LL_HUB_FIRST));
    LL_TRY(observe(&seen, out, arena));
    LL_TRY_IN(ll_layer_find(&out->layer, arena, &out->contents, number), "%s", model);
    LL_TRY_IN(plan_load(out, arena, &seen), "layer %" PRIu64 " of %s", out->layer.number, model);
    return LL_OK;
}
