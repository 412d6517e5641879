/* The widths per GPU that the kernels of quantized linears take. What only compiled code checks is never certain. */
#include "rules/engine/shard.h"
#include "rules/engine/vllm/kernels.h"
#include "rules/engine/vllm/law_table.h"

enum {
    ALLSPARK_TILE = 16,
    CUTLASS_FP4_TILE = 32,
    AWQ_TILE = 64,
    WORD_BITS = 32,
    AMPERE = 80,
};

const char ll_marlin_tile[] = "the Marlin kernel's tile";
const char ll_newer_vllm_pads[] = "use a newer vLLM, which pads the weights to the kernel's tiles";

/* One linear as vLLM builds it, with its siblings joined to it. */
typedef struct {
    ll_cut_review *found;
    const ll_module *module;
    uint64_t ways;
    ll_matrix whole, held;
    const ll_quant *quant;
    unsigned capability;
} linear;

static ll_law law_of(const linear *at, ll_law_id name)
{
    return ll_profile_law(at->found->model->profile, name);
}

static const char *outputs_noun(const linear *at)
{
    const ll_module *module = at->module;
    if (module->rule.role == LL_ROLE_MAMBA_IN)
        return "the width of Mamba's input projection";
    if (module->rule.role == LL_ROLE_ROW)
        return "the hidden size";
    if (module->rule.by_heads || module->rule.role != LL_ROLE_COLUMN)
        return module->tower ? ll_cut_noun(module) : "the width of the attention's input projection";
    return ll_cut_noun(module);
}

/* `fault` has the multiple, its name and the certainty. True if the width is at fault. */
static bool require(const linear *at, bool of_inputs, ll_cut_fault fault)
{
    bool row = at->module->rule.role == LL_ROLE_ROW;
    fault.kind = LL_CUT_MISALIGNED;
    fault.what = !of_inputs ? outputs_noun(at) : row ? ll_cut_noun(at->module) : "a projection's input width";
    fault.size = of_inputs ? at->whole.inputs : at->whole.outputs;
    fault.held = of_inputs ? at->held.inputs : at->held.outputs;
    fault.ways = fault.held == fault.size ? 1 : at->ways;
    if (fault.held % fault.unit == 0)
        return false;
    /* If gate and up together miss the multiple, so does the intermediate size that users know. */
    if (!of_inputs && at->module->rule.role == LL_ROLE_COLUMN && !at->module->rule.by_heads &&
        fault.size == 2 * ll_cut_size(at->module)) {
        fault.size /= 2;
        fault.held /= 2;
    }
    ll_cut_note(at->found, fault);
    return true;
}

/* Without integer groups Marlin may turn its tile. */
static void check_float_marlin(const linear *at)
{
    ll_cut_fault tile = {.unit = LL_MARLIN_NARROW, .unit_name = ll_marlin_tile, .otherwise = ll_newer_vllm_pads};
    if (ll_law_has(law_of(at, LL_LAW_TILES_PADDED), "marlin-linears") || require(at, true, tile) ||
        require(at, false, tile) || at->held.outputs % LL_MARLIN_WIDE == 0)
        return;
    tile.unit = LL_MARLIN_WIDE;
    require(at, true, tile);
}

static bool is_weight_only(const linear *at)
{
    const ll_quant_scheme *scheme = &at->quant->scheme;
    return at->quant->method != LL_METHOD_FP8 && scheme->format == at->module->format && !scheme->activation_bits;
}

static void check_nvfp4(const linear *at)
{
    const ll_cut_fault tile = {
        .unit = CUTLASS_FP4_TILE, .unit_name = "the CUTLASS kernel's tile", .otherwise = ll_newer_vllm_pads};
    if (at->capability < LL_NATIVE_FP4 || is_weight_only(at))
        check_float_marlin(at);
    else if (!ll_law_has(law_of(at, LL_LAW_TILES_PADDED), "cutlass-linears") && !require(at, true, tile))
        require(at, false, tile);
}

bool ll_marlin_has_groups(const ll_model *model, unsigned capability, uint64_t group)
{
    return capability >= ll_law_number(ll_profile_law(model->profile, LL_LAW_QUANT_MARLIN_CAPABILITY)) &&
           (group == 0 || group == 32 || group == 64 || group == 128);
}

/* Whether one of the kernels beside Marlin takes an integer linear. Those that need another package are left out. */
static bool has_other_kernel(const linear *at, uint64_t group)
{
    const ll_quant_scheme *scheme = &at->quant->scheme;
    ll_law kernels = law_of(at, LL_LAW_KERNELS_INTEGER);
    bool reordered = scheme->reordered && group, cuts_order = reordered && at->held.inputs != at->whole.inputs;
    if (ll_law_has(kernels, "Humming") && !reordered)
        return true;
    if (ll_law_has(kernels, "Machete") && at->capability == LL_HOPPER && !cuts_order && group != 32 &&
        at->held.inputs % LL_MARLIN_NARROW == 0 && at->held.outputs % LL_MARLIN_WIDE == 0)
        return true;
    if (scheme->asymmetric)
        return false;
    if (ll_law_has(kernels, "AllSpark") && at->capability >= AMPERE && at->capability < LL_HOPPER &&
        scheme->bits == 8 && !group && at->held.inputs % ALLSPARK_TILE == 0 && at->held.outputs % ALLSPARK_TILE == 0)
        return true;
    return ll_law_has(kernels, "Exllama") && at->found->deployment->dtype == LL_RUN_FLOAT16 && !cuts_order &&
           at->held.outputs % (WORD_BITS / scheme->bits) == 0 &&
           (group ? at->whole.inputs % group == 0 : ll_law_has(law_of(at, LL_LAW_TILES_INTEGER), "exllama-channels"));
}

/* AWQ leaves Marlin for a kernel of its own, which looks at the outputs only when it runs a small batch. */
static void check_awq(const linear *at, bool loaded)
{
    const ll_model *model = at->found->model;
    if (loaded && (!ll_law_has(law_of(at, LL_LAW_TILES_PADDED), "marlin-linears") ||
                   !ll_marlin_has_groups(model, at->capability, ll_module_group(model, at->module))))
        require(at, false, (ll_cut_fault){.unit = AWQ_TILE, .unit_name = "the AWQ kernel's tile"});
}

static void check_integers(const linear *at)
{
    const ll_model *model = at->found->model;
    const ll_quant_scheme *scheme = &at->quant->scheme;
    uint64_t group = ll_module_group(model, at->module);
    bool chooses = at->quant->method == LL_METHOD_COMPRESSED_TENSORS ||
                   (at->quant->method == LL_METHOD_GPTQ && !ll_equal(at->found->deployment->method, "gptq") &&
                    !scheme->asymmetric);
    if (!chooses || scheme->format != LL_FORMAT_INT || scheme->activation_bits ||
        (scheme->bits != 4 && scheme->bits != 8) || !ll_marlin_has_groups(model, at->capability, group) ||
        has_other_kernel(at, group))
        return;
    ll_cut_fault tile = {.unit = LL_MARLIN_WIDE,
                         .unit_name = ll_marlin_tile,
                         .otherwise = scheme->reordered ? NULL : ll_newer_vllm_pads,
                         .certain = law_of(at, LL_LAW_TILES_INTEGER).binds &&
                                    law_of(at, LL_LAW_KERNELS_INTEGER).binds && !model->subject.installed};
    if (require(at, true, tile))
        return;
    tile.unit = LL_MARLIN_NARROW;
    require(at, false, tile);
}

/* False for a module that is not the first of its linear, or whose linear is not known. */
static bool measure(linear *at, bool loaded)
{
    const ll_model *model = at->found->model;
    const ll_module *module = at->module;
    bool undefined = false;
    at->whole = module->size;
    at->held = ll_shard_cut(&undefined, model, module, at->ways);
    /* The modules of a dropped tower have not been joined. */
    if (!loaded)
        return !undefined && !module->rule.joins;
    size_t index = (size_t)(module - model->modules.items);
    for (const ll_module *other = module + 1; module->rule.joins && other < model->modules.items + model->modules.count;
         other++) {
        if (other->allocation != index)
            continue;
        at->whole.outputs = ll_add(&undefined, at->whole.outputs, other->size.outputs);
        at->held.outputs =
            ll_add(&undefined, at->held.outputs, ll_shard_cut(&undefined, model, other, at->ways).outputs);
    }
    /* A delta net's two gates have an output for each head. vLLM joins them, and does not always cut them. */
    if (module->size.outputs == model->shape->delta.value_heads) {
        if (at->quant->method == LL_METHOD_GPTQ || at->quant->method == LL_METHOD_AWQ)
            return false;
        at->whole.outputs *= 2;
        at->held.outputs *= 2;
    }
    return !undefined && module->allocation == index && ll_cut_size(module) % at->ways == 0;
}

static bool is_steered(const ll_model *model)
{
    static const char *const variables[] = {"VLLM_DISABLED_KERNELS", "VLLM_NVFP4_GEMM_BACKEND", "VLLM_USE_FBGEMM",
                                            "VLLM_USE_NVFP4_CT_EMULATIONS", "VLLM_BATCH_INVARIANT"};
    for (size_t i = 0; i < LL_COUNT(variables); i++)
        if (ll_settings_get(&model->subject.options->env, variables[i]))
            return true;
    return model->linear_backend != NULL;
}

void ll_check_tiles(ll_cut_review *found, const ll_module *module, uint64_t ways, bool loaded)
{
    const ll_model *model = found->model;
    linear at = {found, module, ways, .quant = model->subject.quant, .capability = found->deployment->capability};
    ll_quant_format format = module->format;
    if (format == LL_FORMAT_NONE && ll_equal(found->deployment->method, "fp8") && ll_module_online_bits(model, module))
        format = LL_FORMAT_FP8;
    if (!at.capability || format == LL_FORMAT_NONE || !ll_module_is_quantizable(module))
        return;
    if (module->rule.role == LL_ROLE_EXPERT_OUT)
        ll_check_expert_tiles(found, module, ways);
    if (ll_module_is_expert(module) || module->rule.role == LL_ROLE_WHOLE || module->rule.role == LL_ROLE_MAMBA_CONV ||
        module->rule.expanded || is_steered(model) || !measure(&at, loaded))
        return;
    bool fp8 = format == LL_FORMAT_FP8 || format == LL_FORMAT_FP8_BLOCK;
    if (format == LL_FORMAT_INT && at.quant->method == LL_METHOD_AWQ)
        check_awq(&at, loaded);
    else if (format == LL_FORMAT_INT)
        check_integers(&at);
    else if (loaded && format == LL_FORMAT_NVFP4)
        check_nvfp4(&at);
    else if (loaded && fp8 &&
             (at.capability < LL_NATIVE_FP8 ||
              (at.quant->method == LL_METHOD_COMPRESSED_TENSORS && is_weight_only(&at))))
        check_float_marlin(&at);
}
