/* What leaving one of vLLM's flags out comes to. */
#include "rules/engine/vllm/choice.h"
#include "rules/engine/vllm/law_table.h"
#include "rules/engine/vllm/runner.h"

#include <inttypes.h>

enum {
    BFLOAT16_CAPABILITY = 80
};

/* Before this release, many things sent vLLM back to its old engine, which has other defaults. */
#define ONE_ENGINE_FROM "0.11.0"

static void add(ll_defaults *out, ll_arena *arena, bool certain, const char *name, const char *value)
{
    ll_settings *list = certain ? &out->certain : &out->possible;
    LL_PUSH(arena, *list, (ll_setting){name, value});
}

static void add_number(ll_defaults *out, ll_arena *arena, bool certain, const char *name, uint64_t number)
{
    add(out, arena, certain, name, ll_format(arena, "%" PRIu64, number));
}

/* Every release keeps a config's bfloat16 on a device that has it. */
static bool keeps_bfloat16(const ll_defaults_subject *row)
{
    const char *stated = json_string_value(ll_config_value(&row->contents->config, "dtype"));
    stated = stated ? stated : json_string_value(ll_config_value(&row->contents->config, "torch_dtype"));
    return ll_equal(stated, "bfloat16") && row->device &&
           (row->device->chip.vendor != LL_CHIP_NVIDIA || ll_chip_capability(row->device->chip) >= BFLOAT16_CAPABILITY);
}

static void add_scheduling(ll_defaults *out, const ll_startup *start, bool binding)
{
    ll_arena *arena = start->arena;
    bool recurs = false;
    for (size_t i = 0; i < start->shape->layer_count; i++)
        recurs |= ll_mixer_recurs(start->shape->layers[i].mixer);
    bool plain = start->shape->understood &&
                 ll_runner_of(&(ll_basis){0}, start->profile, start->subject) == LL_GENERATES &&
                 start->profile.index >= ll_profiles_nearest(start->profile.all, ONE_ENGINE_FROM).index;
    bool cached = !recurs || ll_law_yes(ll_profile_law(start->profile, LL_LAW_CACHE_STATE_PREFIX_DEFAULT));
    add(out, arena, plain, "enable-chunked-prefill", "true");
    add(out, arena, plain && (!recurs || binding), "enable-prefix-caching", cached ? "true" : "false");
    /* vLLM adjusts these two only where they were not given. */
    add_number(out, arena, false, "max-num-seqs", start->sequences);
    add_number(out, arena, false, "max-num-batched-tokens", start->batched_tokens);
}

/* The first steps of a start again, without the flags in question. */
static void add_by_laws(ll_defaults *out, ll_arena *arena, const ll_defaults_subject *row)
{
    const ll_model *asked = row->laws->stages->model;
    ll_options bare = *asked->subject.options;
    ll_vllm_options own = *ll_vllm_of(&bare);
    ll_engine_subject subject = asked->subject;
    ll_startup start = {arena, &subject, asked->shape, asked->profile, row->laws->stages->device, .split = row->split};
    bool binding = row->laws->binding;
    bare.dtype = LL_RUN_AUTO;
    bare.context = (ll_context_option){0};
    bare.own = &own;
    own.max_num_seqs = own.max_num_batched_tokens = (ll_maybe){0};
    own.utilization = (ll_ratio){0};
    subject.options = &bare;
    ll_startup_precision(&start);
    ll_startup_length(&start);
    bool as_stated = start.dtype == LL_RUN_FLOAT16 && ll_equal(start.shape->dtype, "float16");
    add(out, arena, binding || as_stated, "dtype", ll_run_dtype_names[start.dtype]);
    add_number(out, arena, binding, "max-model-len", start.context);
    ll_basis basis = {0};
    const char *share = ll_ratio_text(arena, ll_utilization(&basis, start.profile, &bare));
    add(out, arena, binding && !basis.unchecked, "gpu-memory-utilization", share);
    add_scheduling(out, &start, binding);
    if (start.method && row->contents->quant.method != LL_METHOD_NONE)
        add(out, arena, false, "quantization", row->contents->quant.name);
}

static void add_without_laws(ll_defaults *out, ll_arena *arena, const ll_defaults_subject *row)
{
    static const ll_setting usual[] = {{"gpu-memory-utilization", "0.9"},
                                       {"gpu-memory-utilization", "0.92"},
                                       {"enable-chunked-prefill", "true"},
                                       {"enable-prefix-caching", "true"}};
    const char *stated = json_string_value(ll_config_value(&row->contents->config, "torch_dtype"));
    json_int_t positions = json_integer_value(ll_config_value(&row->contents->config, "max_position_embeddings"));
    for (size_t i = 0; i < LL_COUNT(usual); i++)
        LL_PUSH(arena, out->possible, usual[i]);
    add(out, arena, false, "dtype", ll_equal(stated, "float16") ? "float16" : "bfloat16");
    if (positions > 0)
        add_number(out, arena, false, "max-model-len", (uint64_t)positions);
}

ll_defaults ll_vllm_defaults(ll_arena *arena, const ll_defaults_subject *row)
{
    ll_defaults out = {0};
    if (keeps_bfloat16(row))
        add(&out, arena, true, "dtype", "bfloat16");
    if (row->laws->stages)
        add_by_laws(&out, arena, row);
    else
        add_without_laws(&out, arena, row);
    add(&out, arena, false, "block-size", "16");
    uint64_t ranks = ll_split_ranks(&row->split);
    if (ranks > 1 && (row->ranks_per_host >= ranks || ll_or(row->options->nodes, 1) > 1))
        add(&out, arena, true, "distributed-executor-backend", "mp");
    return out;
}
