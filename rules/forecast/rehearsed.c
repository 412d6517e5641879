#include "rules/forecast/rehearsed.h"

#include "base/text.h"
#include "rules/engine/version.h"
#include "rules/engine/vllm/risks.h"

static ll_widths widths_of(const ll_rehearsal *pass, const ll_config *config)
{
    const json_t *tower = json_object_get(config->root, "vision_config");
    const ll_rehearsed_figures *figures = &pass->reply.figures;
    return (ll_widths){.name = pass->layout.hex,
                       .family = figures->architecture,
                       .hidden = (double)figures->widths.hidden,
                       .vocabulary = (double)figures->widths.vocabulary,
                       .width = (double)figures->widths.width,
                       .active_experts = (double)figures->widths.active_experts,
                       .expert_hidden = (double)figures->widths.expert_hidden,
                       .expert_width = (double)figures->widths.expert_width,
                       .latent_row = (double)figures->widths.latent_row,
                       .vision_hidden = (double)figures->widths.vision_hidden,
                       .vision_width = (double)figures->widths.vision_width,
                       .token_patches = (double)figures->widths.token_patches,
                       .image_tokens = (double)figures->widths.image_tokens,
                       .extra_image_rows = (double)json_array_size(json_object_get(tower, "deepstack_visual_indexes")),
                       .indexer = figures->widths.indexer,
                       .recurrent = figures->widths.recurrent};
}

static ll_profile nearest_profile(const ll_row *row, ll_engine_version version)
{
    const ll_profiles *laws = row->rulebook->laws[row->candidate->options.server];
    return version.release ? ll_profiles_nearest(laws, version.release) : ll_profiles_newest(laws);
}

const char *ll_rehearsed_doubt(ll_arena *arena, const ll_row *row)
{
    if (!row->rehearsed->reply.figures.exact)
        return "The rehearsal met an error as vLLM repacked the weights, and cannot tell whether a GPU would too.";
    return ll_vllm_share_doubt(nearest_profile(row, ll_engine_version_read(arena, row->rehearsed->runtime.version)),
                               &row->candidate->options, row->device);
}

ll_workload ll_workload_rehearsed(ll_arena *arena, const ll_row *row, const ll_profiles *overhead_laws, size_t stage)
{
    const ll_rehearsed_figures *figures = &row->rehearsed->reply.figures;
    const ll_options *options = &row->candidate->options;
    ll_engine_version version = ll_engine_version_read(arena, row->rehearsed->runtime.version);
    const char *release = ll_profile_release(nearest_profile(row, version));
    ll_workload work = {
        .model = widths_of(row->rehearsed, &row->contents.config),
        .method = figures->quantization,
        .patched = !version.exact || !ll_equal(version.release, release),
        .device = row->device,
        .split = row->split,
        .first_stage = stage == 0,
        .last_stage = stage + 1 == figures->pp,
        .layers = (double)figures->stages.items[stage].layers,
        .element_bytes = (double)figures->element_bytes,
        .batch = (double)figures->batched_tokens,
        .sequences = (double)ll_min(figures->sequences, figures->batched_tokens),
        .context = (double)figures->context,
    };
    ll_workload_set_release(&work, overhead_laws, release);
    ll_workload_set_options(&work, options, figures->pools, &row->warnings);
    work.eager |= figures->eager;
    return work;
}

/* A block has a page for each layer of one group. The layers that keep every token are the fewest, so they make one. */
uint64_t ll_rehearsed_block_bytes(bool *undefined, const ll_rehearsed_figures *figures, size_t stage)
{
    const ll_rehearsed_stage *cache = &figures->stages.items[stage];
    uint64_t shortest = cache->needs.count ? cache->needs.items[0].bytes : 0;
    return cache->bytes_per_token ? ll_min(shortest, ll_mul(undefined, cache->bytes_per_token, figures->block_size))
                                  : shortest;
}

/* Between two points the need grows by whole blocks, so it may be one block above the line. */
uint64_t ll_rehearsed_longest(const ll_rehearsed_figures *figures, size_t stage, uint64_t room)
{
    ll_rehearsed_need below = {0};
    LL_EACH (need, figures->stages.items[stage].needs) {
        if (need->bytes <= room) {
            below = *need;
            continue;
        }
        double share = below.context ? (double)(room - below.bytes) / (double)(need->bytes - below.bytes) : 0;
        return below.context +
               ll_less((uint64_t)(share * (double)(need->context - below.context)), figures->block_size);
    }
    return below.context;
}
