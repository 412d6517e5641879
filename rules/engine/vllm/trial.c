#include "rules/engine/vllm/trial.h"

#include "rules/engine/vllm/backend.h"
#include "rules/engine/vllm/draft.h"
#include "rules/engine/vllm/kernels.h"
#include "rules/engine/vllm/loader.h"
#include "rules/engine/vllm/lora.h"
#include "rules/engine/vllm/rocm.h"
#include "rules/engine/vllm/runner.h"

static void add_placement_causes(ll_startup *start, const ll_placement *placement)
{
    LL_EACH (cause, placement->causes) {
        ll_scope scope = cause->code == LL_QUANT_BLOCK_MISALIGNED ? LL_SCOPE_BLOCKS : LL_SCOPE_TENSORS;
        LL_PUSH(start->arena, start->obstacles, (ll_obstacle){.cause = *cause, .scope = scope});
    }
    LL_EACH (doubt, placement->doubts)
        ll_warn_instead(&start->warnings, start->arena, doubt, "it is not certain that this stops the engine");
}

ll_status ll_trial_run(ll_trial *out, ll_arena *arena, const ll_release_model *candidate, const ll_device *device,
                       ll_split_sizes split)
{
    *out = (ll_trial){.start = {.arena = arena,
                                .subject = candidate->subject,
                                .shape = candidate->shape,
                                .profile = candidate->profile,
                                .device = device,
                                .split = split}};
    out->model = candidate->model;
    ll_startup *start = &out->start;
    bool rocm = ll_device_is_amd(device);
    ll_startup_precision(start);
    ll_startup_length(start);
    ll_startup_topology(start);
    ll_backend_check_names(start);
    if (!rocm) {
        out->attention_backends = ll_backend_choose(start, candidate->model);
        ll_backend_check_tower(start, candidate->model);
    }
    ll_startup_lora(start, candidate->model);
    LL_TRY(ll_cache_lay_out(&out->cache, start));

    out->deployment = (ll_deployment){.split = split,
                                      .capability = ll_startup_capability(start),
                                      .gfx = ll_chip_gfx(device->chip),
                                      .rocm = rocm ? ll_rocm_padding_of(start, candidate->model) : (ll_rocm_padding){0},
                                      .dtype = start->dtype,
                                      .run_width = ll_run_dtype_width(start->dtype),
                                      .method = start->method,
                                      .batched_tokens = start->batched_tokens,
                                      .sequences = start->sequences,
                                      .context = start->context,
                                      .least_batch = out->cache.least_batch_tokens,
                                      .fp8_cache = out->cache.scaled_rows,
                                      .whole_heads = !start->latent_cache,
                                      .unified_memory = device->unified_memory,
                                      .default_kernels = candidate->default_kernels};
    out->deployment.ignores_offload = ll_runner_ignores_offload(start->profile, start->subject, start->shape);
    LL_TRY(ll_place(&out->placement, arena, candidate->model, &out->deployment));
    add_placement_causes(start, &out->placement);
    LL_TRY(ll_trial_check_draft(out));
    ll_trial_check_backends(out);
    if (rocm)
        ll_rocm_check(out);
    LL_TRY(ll_loading_check(start, candidate->loading, candidate->model));
    LL_TRY(ll_trial_check_risks(out));
    LL_TRY(ll_trial_weigh(out));
    return ll_arena_status(arena);
}
