#include "probes/checkpoint/checkpoint.h"

#include "base/secrets.h"
#include "probes/checkpoint/gguf_model.h"
#include "probes/checkpoint/safetensors_model.h"

ll_status ll_checkpoint_observe(ll_observation *out, ll_arena *arena, const ll_source *source)
{
    *out = (ll_observation){.manifest = {.origin = source->origin,
                                         .location = source->location,
                                         .repository = source->repository,
                                         .commit = source->commit,
                                         .endpoint = source->endpoint}};
    if (source->endpoint)
        LL_TRY(ll_redact_shapes(&out->manifest.endpoint, arena));
    LL_TRY((source->container == LL_GGUF ? ll_gguf_observe : ll_safetensors_observe)(out, arena, source));
    LL_TRY(ll_arena_status(arena));
    LL_EACH (damage, out->manifest.damage)
        if (source->unconfirmed && atomic_load(source->unconfirmed))
            return ll_fail(LL_ERROR, "what came for %s %s, but the server gave no size to show that it was that file",
                           damage->file, damage->text);
    out->manifest.layout = out->layout.digest;
    return LL_OK;
}

ll_status ll_checkpoint_derive(ll_layout *layout, ll_arena *arena, const ll_carriers *headers)
{
    return (layout->container == LL_GGUF ? ll_gguf_derive : ll_safetensors_derive)(layout, arena, headers);
}
