/* What vLLM's choice of an attention backend does not look at, and so stops it only later. */
#include "rules/engine/vllm/backend.h"
#include "rules/engine/vllm/law_table.h"

#include <inttypes.h>

enum {
    SMALLEST_KERNEL_BLOCK = 16,
};

/* The most that one thread block can have, from NVIDIA's programming guide. 0 where no kernel here comes near it. */
static uint64_t shared_memory_kib(unsigned capability)
{
    static const struct {
        unsigned capability, kib;
    } limits[] = {{70, 96}, {75, 64}, {86, 99}, {89, 99}, {120, 99}, {121, 99}};
    for (size_t i = 0; i < LL_COUNT(limits); i++)
        if (limits[i].capability == capability)
            return limits[i].kib;
    return 0;
}

/* The kernel holds a tile each of queries, keys and values. With a window or an 8-bit cache it may hold less. */
static uint64_t plain_kernel_kib(const ll_startup *start, const ll_attention_layer *layer)
{
    if (layer->window || !ll_equal(layer->cache, "auto"))
        return 0;
    ll_law tiles = ll_profile_law(start->profile, LL_LAW_ATTENTION_TRITON_TILES);
    uint64_t padded = 1, rows = ll_law_get_number(tiles, "queries") + 2 * ll_law_get_number(tiles, "keys");
    while (padded < layer->head_size)
        padded *= 2;
    return rows * padded * ll_run_dtype_width(start->dtype) / 1024;
}

static uint64_t latent_kernel_kib(const ll_startup *start, const ll_attention_layer *layer)
{
    ll_law needs = ll_profile_law(start->profile, LL_LAW_ATTENTION_LATENT_SHARED_MEMORY);
    const char *kib = needs.binds ? ll_conditions_look_up(needs, layer) : NULL;
    return kib ? ll_law_number((ll_law){.value = kib}) : 0;
}

static bool exceeds_shared_memory(ll_startup *start, const char *backend, const ll_attention_layer *layer)
{
    uint64_t most = shared_memory_kib(layer->capability);
    uint64_t needed = ll_equal(backend, "TRITON_ATTN")  ? plain_kernel_kib(start, layer)
                      : ll_equal(backend, "TRITON_MLA") ? latent_kernel_kib(start, layer)
                                                        : 0;
    if (!most || needed <= most)
        return false;
    ll_startup_fails(start, LL_WARN_SHARED_MEMORY_EXCEEDED,
                     "For head size %" PRIu64
                     " and a KV cache in %s, the attention backend %s of vLLM %s needs at least %" PRIu64
                     " KiB of shared memory, and %s has %" PRIu64 " KiB. It fails on the first request at the latest.",
                     layer->head_size, ll_equal(layer->cache, "auto") ? layer->dtype : layer->cache, backend,
                     ll_profile_release(start->profile), needed, start->device->name, most);
    return true;
}

/* Releases that choose a backend without the block size find out when they lay out the cache. */
static const char *unfit_block(const ll_startup *start, const char *backend, const ll_attention_layer *layer)
{
    if (layer->kind != LL_ATTENTION_PLAIN || layer->block_size >= SMALLEST_KERNEL_BLOCK)
        return NULL;
    ll_law refusals = ll_profile_law(start->profile, LL_LAW_ATTENTION_REFUSALS);
    return ll_conditions_match(ll_law_get(refusals, backend), layer).met;
}

bool ll_backend_check_limits(ll_startup *start, const char *backend, const ll_attention_layer *layer)
{
    ll_basis basis = {0};
    const char *release = ll_profile_release(start->profile);
    ll_law guards = ll_profile_consult(&basis, start->profile, LL_LAW_ATTENTION_GUARDS);
    const char *met = ll_conditions_match(ll_law_get(guards, backend), layer).met;
    if (met) {
        ll_startup_refuse(start, LL_ATTENTION_KERNEL_ABSENT, basis, "use another --kv-cache-dtype",
                          "vLLM %s uses the attention backend %s here, which does not support %s.", release, backend,
                          ll_condition_text(start->arena, met, layer));
        return true;
    }
    ll_law failures = ll_profile_law(start->profile, LL_LAW_ATTENTION_LATE_FAILURES);
    met = ll_conditions_match(ll_law_get(failures, backend), layer).met;
    met = met ? met : unfit_block(start, backend, layer);
    if (met)
        ll_startup_fails(start, ll_warning_for(LL_ATTENTION_KERNEL_ABSENT),
                         "vLLM %s uses the attention backend %s here, which fails on %s.", release, backend,
                         ll_condition_text(start->arena, met, layer));
    return met || exceeds_shared_memory(start, backend, layer);
}

/* The head size of the loaded tower that uses vLLM's own attention, or 0. Pixtral's chooses its kernel itself. */
static uint64_t tower_head_size(const ll_model *model)
{
    static const char *const widths[] = {"embed_dim", "vt_hidden_size", "hidden_size"};
    uint64_t heads = 0, width = 0;
    LL_EACH (module, model->modules)
        if (!heads && module->tower && !ll_starts_with(module->tower->name, "tower.pixtral"))
            heads = ll_tower_heads(model, module->tower);
    for (size_t i = 0; i < LL_COUNT(widths) && !width; i++)
        width = ll_model_vision_count(model, widths[i]);
    return heads ? width / heads : 0;
}

/* Those of the model's own file, or of the one that it extends, or else the platform's. NULL if none is listed. */
static const char *tower_backends(const ll_startup *start)
{
    ll_law lists = ll_profile_law(start->profile, LL_LAW_ATTENTION_TOWERS);
    const char *file = ll_law_get(ll_profile_law(start->profile, LL_LAW_ARCHITECTURES), start->shape->architecture);
    ll_strings files = ll_law_keys(start->arena, lists);
    LL_EACH (listed, files)
        if (file && ll_starts_with(file, *listed))
            return ll_law_get(lists, *listed);
    return ll_law_get(lists, "any");
}

/* An installation with the flash-attn package may use that instead, so these only warn. */
void ll_backend_check_tower(ll_startup *start, const ll_model *model)
{
    ll_named_backend named = ll_tower_backend_named(start);
    if (!named.name || named.unclear || !ll_startup_capability(start))
        return;
    ll_attention_layer layer = {.capability = ll_startup_capability(start),
                                .dtype = ll_run_dtype_names[start->dtype],
                                .cache = "auto",
                                .head_size = tower_head_size(model)};
    const char *release = ll_profile_release(start->profile), *listed = tower_backends(start);
    if (!layer.head_size)
        return;
    ll_strings taken = ll_split(start->arena, listed ? listed : named.name, ",");
    ll_law refusals = ll_profile_law(start->profile, LL_LAW_ATTENTION_REFUSALS);
    const char *met = ll_conditions_match(ll_law_get(refusals, named.name), &layer).met;
    if (!ll_strings_have(&taken, named.name))
        ll_startup_fails(start, ll_warning_for(LL_ATTENTION_KERNEL_ABSENT),
                         "In vLLM %s, %s gives the vision tower the attention backend %s, and it takes only %s.",
                         release, named.option, named.name, ll_join(start->arena, &taken, ", "));
    /* Earlier towers ran the flash-attn package's kernel, not vLLM's. */
    else if (met && ll_equal(named.name, "FLASH_ATTN") && !ll_release_is_before(start->profile, "0.11.0"))
        ll_startup_fails(start, ll_warning_for(LL_ATTENTION_KERNEL_ABSENT),
                         "In vLLM %s, %s gives the vision tower the attention backend FLASH_ATTN, which does not "
                         "support %s.",
                         release, named.option, ll_condition_text(start->arena, met, &layer));
}
