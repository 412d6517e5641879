/* The widths per GPU that the kernels of quantized experts take. What only compiled code checks is never certain. */
#include "rules/engine/vllm/kernels.h"
#include "rules/engine/vllm/law_table.h"

enum {
    /* The swizzled scales of gate and up together come in 128 rows. */
    NVFP4_GATED_TILE = 64,
    DATA_CENTER_BLACKWELL_MAJOR = 10,
    /* The moe_wna16 kernel's block of inputs must hold 1, 2, 4 or 8 groups. */
    WNA16_BLOCK = 128,
    WNA16_WIDEST_BLOCK = 512,
    WNA16_MOST_GROUPS = 8,
    WNA16_LEAST_GROUP = 32,
    /* It takes its widest block for at most this many routed tokens, if they make at least this many blocks. */
    WNA16_FEW_TOKENS = 16,
    WNA16_MANY_BLOCKS = 512,
};

typedef struct {
    ll_cut_review *found;
    const ll_model *model;
    const ll_module *down;
    uint64_t ways, width;
    unsigned capability;
} experts;

static bool pads(const ll_model *model, const char *what)
{
    return ll_law_has(ll_profile_law(model->profile, LL_LAW_TILES_PADDED), what);
}

/* `fault` has all but the width. */
static void object(const experts *at, ll_cut_fault fault)
{
    fault.what = ll_cut_noun(at->down);
    fault.size = at->down->size.inputs;
    fault.ways = at->ways;
    fault.held = at->width;
    ll_cut_note(at->found, fault);
}

static void require(const experts *at, ll_cut_fault fault)
{
    fault.kind = LL_CUT_MISALIGNED;
    if (at->width % fault.unit)
        object(at, fault);
}

static void check_marlin(const experts *at, const char *padding)
{
    if (!pads(at->model, padding))
        require(at,
                (ll_cut_fault){.unit = LL_MARLIN_NARROW, .unit_name = ll_marlin_tile, .otherwise = ll_newer_vllm_pads});
}

static bool forces_marlin(const ll_model *model)
{
    const char *forced = ll_settings_get(&model->subject.options->env, "VLLM_TEST_FORCE_FP8_MARLIN");
    return model->expert_backend ? ll_equal(model->expert_backend, "marlin") : LL_IS_AMONG(forced, "1", "true");
}

static void check_nvfp4(const experts *at)
{
    const ll_model *model = at->model;
    const ll_quant_scheme *scheme = &model->subject.quant->experts;
    const char *asked = model->expert_backend, *activation = ll_expert_activation(model);
    bool known = scheme->format == LL_FORMAT_NVFP4, weight_only = known && !scheme->activation_bits;
    if (forces_marlin(model) || (!asked && (at->capability < LL_NATIVE_FP4 || weight_only))) {
        check_marlin(at, "marlin-nvfp4-experts");
        return;
    }
    bool trtllm = asked ? ll_equal(asked, "flashinfer_trtllm") : at->capability / 10 == DATA_CENTER_BLACKWELL_MAJOR;
    ll_law law = ll_profile_law(model->profile, LL_LAW_TILES_NVFP4_EXPERTS);
    if (!model->gated_experts || !ll_law_has(law, "gated") || (trtllm && pads(model, "trtllm-experts")) ||
        (asked && !trtllm && !LL_IS_AMONG(asked, "cutlass", "flashinfer_cutlass")))
        return;
    /* Where CUTLASS lacks something that the model needs, Marlin runs it. */
    bool cutlass = known && !model->lora && ll_shape_real(model->shape, "swiglu_limit", 0) <= 0 &&
                   (ll_expert_backend_takes(model, "nvfp4.flashinfer_cutlass", activation) ||
                    (!at->found->split.expert_parallel && ll_expert_backend_takes(model, "nvfp4.cutlass", activation)));
    bool marlin_pads = pads(model, "marlin-nvfp4-experts");
    if (asked || cutlass || !marlin_pads)
        require(at, (ll_cut_fault){.unit = NVFP4_GATED_TILE,
                                   .unit_name = "the NVFP4 kernel's tile",
                                   .otherwise = marlin_pads ? "use --moe-backend marlin, which pads the experts" : NULL,
                                   .certain = cutlass && !trtllm && law.binds && ll_law_has(law, "certain")});
}

bool ll_marlin_takes_integer_experts(const ll_model *model, const ll_deployment *deployment, const ll_module *down,
                                     uint64_t ways)
{
    uint64_t group = ll_module_group(model, down);
    bool padded = pads(model, "marlin-experts") && !model->subject.quant->experts.reordered;
    uint64_t unit = ll_max(group, padded ? 1 : LL_MARLIN_NARROW);
    return !LL_IS_AMONG(deployment->method, "moe_wna16", "gptq") &&
           ll_marlin_has_groups(model, deployment->capability, group) && down->size.outputs % LL_MARLIN_WIDE == 0 &&
           down->size.inputs / ways % unit == 0;
}

/* In a decoding step of one request, or of as many more as still count as few. */
static bool takes_widest_block(const experts *at)
{
    uint64_t hidden = at->down->size.outputs, tokens = ll_shape_count(at->model->shape, "num_experts_per_tok", 0);
    if (!tokens || tokens > WNA16_FEW_TOKENS || hidden % WNA16_WIDEST_BLOCK)
        return false;
    while (tokens * 2 <= WNA16_FEW_TOKENS)
        tokens *= 2;
    bool undefined = false;
    return ll_mul(&undefined, tokens * (hidden / WNA16_BLOCK), at->width / (WNA16_BLOCK / 2)) >= WNA16_MANY_BLOCKS;
}

/* Experts that Marlin turns down go to moe_wna16, which fails on the first batch that is small enough for CUDA. */
static void check_integers(const experts *at)
{
    const ll_quant *quant = at->model->subject.quant;
    ll_law law = ll_profile_law(at->model->profile, LL_LAW_TILES_WNA16);
    uint64_t group = ll_module_group(at->model, at->down);
    bool compressed = quant->method == LL_METHOD_COMPRESSED_TENSORS;
    if (!ll_law_has(law, "cuda") || !group || quant->experts.activation_bits ||
        (!compressed && quant->method != LL_METHOD_GPTQ && quant->method != LL_METHOD_AWQ) ||
        ll_marlin_takes_integer_experts(at->model, at->found->deployment, at->down, at->ways))
        return;
    if (compressed && (quant->experts.reordered || quant->experts.asymmetric)) {
        require(at, (ll_cut_fault){.unit = ll_max(group, LL_MARLIN_NARROW), .unit_name = ll_marlin_tile});
        return;
    }
    while (!compressed && group > WNA16_LEAST_GROUP && (at->width % group || at->down->size.outputs % group))
        group /= 2;
    /* With LoRA, Triton runs every batch. */
    if (at->model->lora || quant->experts.bits != 4 || group > WNA16_BLOCK || group < WNA16_LEAST_GROUP ||
        at->width % group)
        return;
    /* A narrower block is the most groups that divide the width. */
    if (!ll_law_has(law, "narrows") || (group == WNA16_LEAST_GROUP && at->width % (3 * group) == 0))
        require(at, (ll_cut_fault){.unit = WNA16_BLOCK, .unit_name = "the moe_wna16 kernel's block"});
    if (WNA16_WIDEST_BLOCK / group > WNA16_MOST_GROUPS && takes_widest_block(at))
        object(at, (ll_cut_fault){.kind = LL_CUT_SMALL_GROUPS, .unit = group, .unit_name = "the moe_wna16 kernel"});
}

void ll_check_expert_tiles(ll_cut_review *found, const ll_module *down, uint64_t ways)
{
    const ll_model *model = found->model;
    const experts at = {found, model, down, ways, down->size.inputs / ways, found->deployment->capability};
    if (down->size.inputs % ways)
        return;
    if (down->format == LL_FORMAT_INT)
        check_integers(&at);
    else if (down->format == LL_FORMAT_NVFP4)
        check_nvfp4(&at);
    else if ((down->format == LL_FORMAT_FP8 || down->format == LL_FORMAT_NONE) &&
             (forces_marlin(model) || (!model->expert_backend && at.capability < LL_NATIVE_FP8)))
        check_marlin(&at, "marlin-experts");
}
