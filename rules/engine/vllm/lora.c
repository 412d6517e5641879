/* Each wrapped layer has, for every slot, an A of rank x inputs and a B of outputs x rank. */
#include "rules/engine/vllm/lora.h"

#include "rules/engine/shard.h"
#include "rules/engine/vllm/law_table.h"

#include <string.h>

enum {
    USUAL_RANK = 16,
    USUAL_EXTRA_VOCABULARY = 256,
    HEAD_MULTIPLE = 256, /* of the vocabulary, where it has extra rows */
    MAMBA_IN_SLICES = 5,
    MAMBA_CONV_SLICES = 3,
    QKV_SLICES = 3,
};

static bool is_on(const ll_options *options, const char *flag)
{
    const char *value = ll_settings_get(&options->given, flag);
    return value && !ll_equal(value, "false");
}

static bool class_has(ll_arena *arena, ll_profile profile, const char *architecture, const char *trait)
{
    const char *listed = ll_law_get(ll_profile_law(profile, LL_LAW_LORA_TRAITS), architecture);
    ll_strings traits = ll_split(arena, listed ? listed : "", ",");
    return ll_strings_have(&traits, trait);
}

bool ll_lora_has_trait(ll_arena *arena, ll_profile profile, const ll_shape *shape, const char *trait)
{
    const char *type = shape->text_model_type;
    if (class_has(arena, profile, shape->architecture, trait))
        return true;
    /* A multimodal class may build whichever language model its config names. */
    return *type && class_has(arena, profile, shape->architecture, "by-config") &&
           class_has(arena, profile, ll_format(arena, "%.1s%sForCausalLM", ll_upper(arena, type), type + 1), trait);
}

ll_lora ll_lora_read(ll_arena *arena, ll_profile profile, const ll_options *options, const ll_shape *shape)
{
    if (!is_on(options, "enable-lora"))
        return (ll_lora){0};
    const ll_settings *given = &options->given;
    ll_law features = ll_profile_law(profile, LL_LAW_LORA_FEATURES);
    const char *targets = ll_settings_get(given, "lora-target-modules");
    bool ends =
        !ll_law_has(features, "optional-embeddings") || targets || is_on(options, "enable-lora-embedding-modules");
    ll_lora lora = {.slots = ll_max(1, ll_settings_count_or(given, "max-loras", 1)),
                    .rank = ll_settings_count_or(given, "max-lora-rank", USUAL_RANK),
                    .narrow = LL_IS_AMONG(ll_settings_get(given, "lora-dtype"), "float16", "bfloat16"),
                    .sharded = is_on(options, "fully-sharded-loras"),
                    .targets = ll_split(arena, targets ? targets : "", " "),
                    .packed_targets = ll_law_has(features, "packed-targets"),
                    .many_slices = ll_law_has(features, "many-slices"),
                    .embedding = ends && ll_lora_has_trait(arena, profile, shape, "embedding"),
                    .head = ends && ll_lora_has_trait(arena, profile, shape, "head"),
                    .head_is_embedding = ll_lora_has_trait(arena, profile, shape, "alias"),
                    .towers = is_on(options, "enable-tower-connector-lora") &&
                              ll_lora_has_trait(arena, profile, shape, "towers"),
                    .certain = features.binds && !targets};
    lora.expert_rank = ll_settings_count_or(given, "max-expert-lora-rank", lora.rank);
    if (ll_law_has(features, "extra-vocabulary"))
        lora.extra_vocabulary = ll_settings_count_or(given, "lora-extra-vocab-size", USUAL_EXTRA_VOCABULARY);
    bool stacked =
        ll_lora_has_trait(arena, profile, shape, "stacked") && !is_on(options, "enable-mixed-moe-lora-format");
    if (ll_law_has(features, "experts"))
        lora.experts = stacked                                     ? LL_LORA_EXPERTS_STACKED
                       : is_on(options, "enable-moe-shared-loras") ? LL_LORA_EXPERTS_SHARED
                                                                   : LL_LORA_EXPERTS_APART;
    return lora;
}

typedef struct {
    const ll_model *model;
    const ll_lora *lora;
    uint64_t width, ways;
    bool *undefined;
    uint64_t exact, allocated;
} tally;

/* `count` tensors, each with rows x columns for every slot. */
static void allocate(tally *sum, uint64_t count, uint64_t rows, uint64_t columns)
{
    bool *undefined = sum->undefined;
    uint64_t bytes =
        ll_mul(undefined, ll_mul(undefined, rows, columns), ll_mul(undefined, sum->lora->slots, sum->width));
    sum->exact = ll_add(undefined, sum->exact, ll_mul(undefined, count, bytes));
    bytes = ll_add(undefined, bytes, ll_allocator_rest(sum->model, bytes));
    sum->allocated = ll_add(undefined, sum->allocated, ll_mul(undefined, count, bytes));
}

static bool is_target(const ll_lora *lora, const char *name)
{
    return !lora->targets.count || ll_strings_have(&lora->targets, name);
}

/* Layers that vLLM joins are wrapped as one, under the joined name. Later releases also take any member's. */
static bool module_is_target(const ll_lora *lora, const ll_module *module)
{
    static const char *const joined[][4] = {{"qkv_proj", "q_proj", "k_proj", "v_proj"},
                                            {"gate_up_proj", "gate_proj", "up_proj"},
                                            {"fused_qkv_a_proj", "q_a_proj", "kv_a_proj_with_mqa"},
                                            {"in_proj_qkvz", "in_proj_qkv", "in_proj_z"},
                                            {"in_proj_ba", "in_proj_b", "in_proj_a"}};
    const char *dot = strrchr(module->name, '.'), *name = dot ? dot + 1 : module->name;
    if (ll_module_is_expert(module))
        return is_target(lora, "experts");
    for (size_t i = 0; i < LL_COUNT(joined); i++) {
        bool member = false, named = false;
        for (size_t k = 0; k < LL_COUNT(joined[i]) && joined[i][k]; k++) {
            member |= ll_equal(joined[i][k], name);
            named |= (k == 0 || lora->packed_targets) && is_target(lora, joined[i][k]);
        }
        if (member)
            return named;
    }
    return is_target(lora, name);
}

/* Sharding cuts the matrix that tp otherwise leaves whole. */
static uint64_t sharded(const tally *sum, uint64_t size)
{
    return sum->lora->sharded ? size / sum->ways : size;
}

static void add_linear(tally *sum, const ll_module *module, ll_matrix cut)
{
    ll_role role = module->rule.role;
    uint64_t rank = sum->lora->rank;
    uint64_t slices = role == LL_ROLE_MAMBA_IN ? MAMBA_IN_SLICES : role == LL_ROLE_MAMBA_CONV ? MAMBA_CONV_SLICES : 1;
    if (slices > 1 && !sum->lora->many_slices)
        return;
    slices = ll_ends_with(module->name, ".in_proj_qkv") ? QKV_SLICES : slices;
    allocate(sum, slices, role == LL_ROLE_ROW ? rank : sharded(sum, rank), cut.inputs);
    allocate(sum, 1, role == LL_ROLE_ROW ? sharded(sum, cut.outputs) : cut.outputs, rank);
}

static void add_experts(tally *sum, const ll_module *module, ll_matrix cut, uint64_t experts)
{
    const ll_lora *lora = sum->lora;
    uint64_t each = ll_mul(sum->undefined, experts, lora->expert_rank);
    uint64_t outer = lora->experts == LL_LORA_EXPERTS_SHARED ? lora->expert_rank : each;
    if (module->rule.role == LL_ROLE_EXPERT_OUT) {
        allocate(sum, 1, each, cut.inputs);
        allocate(sum, 1, sharded(sum, cut.outputs), outer);
        return;
    }
    bool stacked = lora->experts == LL_LORA_EXPERTS_STACKED;
    bool first = module == &sum->model->modules.items[module->allocation];
    uint64_t slices = module->rule.pair && !stacked ? 2 : 1;
    allocate(sum, stacked && !first ? 0 : slices, sharded(sum, outer), cut.inputs);
    allocate(sum, slices, cut.outputs / slices, each);
}

/* No rank has less than the whole vocabulary of these. Old releases also give each slot rows in the table itself. */
static void add_table(tally *sum, const ll_module *module, uint64_t multiple)
{
    const ll_lora *lora = sum->lora;
    uint64_t rows = ll_add(sum->undefined, module->size.outputs, lora->extra_vocabulary);
    allocate(sum, 1, ll_round_up(sum->undefined, rows, lora->extra_vocabulary ? multiple : 1), lora->rank);
    allocate(sum, 1, module->size.inputs, lora->rank);
    allocate(sum, 1, lora->extra_vocabulary, module->size.inputs);
}

static void add_embedding(tally *sum, const ll_module *module)
{
    const ll_model *model = sum->model;
    if (sum->lora->embedding && module_is_target(sum->lora, module)) {
        add_table(sum, module, 1);
        allocate(sum, 1, sum->lora->extra_vocabulary / sum->ways, module->size.inputs);
    }
    if (!model->tied || model->pools || !sum->lora->head || !is_target(sum->lora, "lm_head"))
        return;
    add_table(sum, module, HEAD_MULTIPLE);
    /* A head that is the embedding itself is wrapped once more, as an embedding. */
    if (sum->lora->head_is_embedding)
        add_table(sum, module, 1);
}

/* Every family builds these from vLLM's own parallel layers, which LoRA always wraps. */
static bool is_surely_wrapped(const ll_module *module)
{
    const char *dot = strrchr(module->name, '.');
    return module->layers.count && !module->rule.shared && module->rule.role != LL_ROLE_WHOLE &&
           (ll_module_is_expert(module) || LL_IS_AMONG(dot, ".q_proj", ".k_proj", ".v_proj", ".qkv_proj", ".o_proj",
                                                       ".gate_proj", ".up_proj", ".gate_up_proj", ".down_proj"));
}

ll_rank_bytes ll_lora_slot_bytes(bool *undefined, const ll_model *model, const ll_module *module,
                                 const ll_deployment *deployment, uint64_t experts)
{
    const ll_lora *lora = model->lora;
    ll_role role = module->rule.role;
    /* A float32 router is one of PyTorch's own layers. */
    if (module->draft || module->size.inputs <= 1 || module->rule.float32 || role == LL_ROLE_TABLE ||
        (module->tower && (!lora->towers || role == LL_ROLE_WHOLE)))
        return (ll_rank_bytes){0};
    ll_rank_share share = ll_rank_share_of(undefined, model, module, deployment);
    tally sum = {model, lora, lora->narrow ? 2 : deployment->run_width,
                 ll_shard_ways(model, module, &deployment->split), .undefined = undefined};
    bool wanted = module_is_target(lora, module);
    if (role == LL_ROLE_EMBEDDING)
        add_embedding(&sum, module);
    else if (role == LL_ROLE_HEAD && lora->head && wanted)
        add_table(&sum, module, HEAD_MULTIPLE);
    else if (ll_module_is_expert(module) && lora->experts && wanted)
        add_experts(&sum, module, module->format == LL_FORMAT_MXFP4 ? share.padded : share.cut, experts);
    else if (role != LL_ROLE_HEAD && !ll_module_is_expert(module) && wanted)
        add_linear(&sum, module, share.cut);
    /* Sparse and delta-net attention have joined layers of their own classes, which may go unwrapped. */
    bool plain = !model->shape->indexer.head_size && !model->shape->delta.kernel;
    bool certain = lora->certain && plain && is_surely_wrapped(module) && deployment->split.dp == 1 &&
                   !(ll_module_is_expert(module) && module->format == LL_FORMAT_MXFP4);
    return (ll_rank_bytes){certain ? sum.exact : 0, sum.allocated};
}
