/*
 * Inside placement: a checkpoint as the modules that an engine builds from it.
 *
 * A module is one weight with the scales and biases that are stored beside it, in all the layers where they look
 * alike. Each tensor is described by its extent along the weight's outputs and inputs, so one cut serves every format:
 * a tensor keeps the share of each extent that the weight keeps.
 */
#ifndef LL_RULES_ENGINE_MODEL_H
#define LL_RULES_ENGINE_MODEL_H

#include "rules/engine/family.h"
#include "rules/engine/placement.h"
#include "rules/engine/stages.h"

enum {
    LL_VOCABULARY_MULTIPLE = 64,
    LL_HOPPER = 90,
};

typedef enum {
    LL_PIECE_WEIGHT,
    LL_PIECE_BIAS,
    LL_PIECE_SCALE,
    LL_PIECE_ZEROS,
    LL_PIECE_ORDER,  /* the group of each input, under activation order */
    LL_PIECE_SCALAR, /* a global scale or a stored shape */
} ll_piece_kind;

/* One tensor of a module, or one expert's slice of it. */
typedef struct {
    ll_piece_kind kind;
    ll_dtype dtype;
    uint64_t outputs, inputs; /* its elements along each axis of the weight */
} ll_piece;

typedef struct {
    uint64_t outputs, inputs;
} ll_matrix;

typedef struct {
    const char *name; /* the pattern without ".weight" */
    ll_rule rule;
    const ll_law *tower; /* NULL in the language model */
    bool draft;
    ll_runs layers;  /* each run's `each` is unused; empty outside the decoder layers */
    uint64_t copies; /* in each layer, or in all where there are no layers. Experts count apart */
    uint64_t experts;
    bool stacked; /* its experts are stored as one tensor */
    uint64_t kv_heads;

    ll_quant_format format;
    bool may_narrow; /* stored wide, yet the fp8 config does not exempt it, so the engine may cast it */
    ll_matrix size;  /* in weights, however they are packed */
    ll_matrix block; /* the weights that share a scale; 0 is all of them */
    LL_LIST(ll_piece) pieces;
    size_t allocation; /* the first module of those that the engine joins with this one, which may be itself */
} ll_module;

typedef LL_LIST(ll_module) ll_modules;

typedef struct {
    ll_tensor_group group;
    bool layered;
} ll_unplaced;

struct ll_cut_review;

struct ll_model {
    ll_engine_subject subject;
    const ll_shape *shape;
    ll_profile profile;
    ll_family family;
    ll_modules modules;
    ll_modules dropped; /* of the towers that the options leave unloaded */
    LL_LIST(ll_unplaced) unplaced;

    bool pools; /* so it has no head */
    bool tied;
    bool gated_experts;
    bool loads_draft;
    bool staged;       /* a draft of which only the last pipeline stage's part is built */
    bool whole_towers; /* --mm-encoder-tp-mode data, where the family takes it */
    bool drafts;       /* the options ask for a draft model, of whatever kind */
    bool text_only;
    const json_t *input_limits;                  /* the most of each kind of input in a prompt; or NULL */
    const char *expert_backend, *linear_backend; /* the kernels that were asked for; or NULL */
    bool balances_experts;
    uint64_t redundant_experts;
    const struct ll_lora *lora; /* NULL where there are no LoRA slots */
    bool widens_vocabulary;     /* they add rows to it */
    const ll_model *draft;      /* a separate draft model, or NULL */
    const ll_model *target;     /* of such a draft */
    bool pads_vocabulary;       /* to a multiple that divides, where 64 does not */
    bool short_mrope;           /* a multimodal rope table is no longer than another */
    const char *stage_rule;     /* in place of the family's `stages.` law; or NULL */
    struct {
        uint64_t linear, experts; /* 0 where the weights stay as they are */
    } online_bits;
    ll_basis basis; /* the family's, and what the options add to it */

    ll_layer_range (*stage)(const ll_model *model, uint64_t stages, uint64_t stage);
    /* The ranks that a module is cut over, and those that share out the experts. NULL for the usual rules. */
    uint64_t (*ways)(const ll_model *model, const ll_module *module, const ll_split_sizes *split);
    uint64_t (*expert_ranks)(const ll_model *model, const ll_split_sizes *split);
    /* Adds the widths that the engine's kernels do not take. A module that is not `loaded` is only built. */
    void (*check_tiles)(struct ll_cut_review *found, const ll_module *module, uint64_t ways, bool loaded);
    /* What a stage makes while loading, beside the checkpoint's tensors. */
    ll_rank_bytes (*buffers)(bool *undefined, const ll_model *model, const ll_deployment *deployment,
                             ll_layer_range layers);
    /* The LoRA slots beside one copy of a module, or beside all the `experts` that a rank holds. NULL without any. */
    ll_rank_bytes (*slots)(bool *undefined, const ll_model *model, const ll_module *module,
                           const ll_deployment *deployment, uint64_t experts);
};

/* A stored tensor group, and what the end of its name says that it is. */
typedef struct {
    const ll_census_part *part;
    const char *stem;
    ll_piece_kind kind;
    bool input_major; /* GPTQ and AWQ store [inputs, outputs] */
    bool claimed;     /* by a module */
} ll_stored;

/* storage.c */
ll_stored ll_stored_read(ll_arena *arena, const ll_census_part *part);
/* Fills in a module's format, size, block, experts and pieces. False if the storage is not one that is known. */
bool ll_module_describe(ll_module *module, ll_arena *arena, const ll_model *model, const ll_stored *weight,
                        const ll_stored *const *beside, size_t count);

/* sorting.c: fills in the modules, and what follows from them. */
ll_status ll_model_fill(ll_model *model, ll_arena *arena);
/* Whether the options leave a tower unloaded. */
bool ll_tower_is_dropped(ll_arena *arena, const ll_model *model, const ll_law *tower);

/* model.c */
bool ll_module_is_expert(const ll_module *module);
bool ll_layers_have(const ll_shape *shape, ll_layer_range layers, ll_mixer mixer);
bool ll_module_is_quantizable(const ll_module *module);
/* The inputs that share an integer scale, also where the last group is partial. 0 is all of them. */
uint64_t ll_module_group(const ll_model *model, const ll_module *module);
/* The bits that it is quantized to on the fly, or 0. */
uint64_t ll_module_online_bits(const ll_model *model, const ll_module *module);
/* A count in the config of the vision tower, or 0. */
uint64_t ll_model_vision_count(const ll_model *model, const char *key);
/* Whether the options allow no such input, such as "video", in a request. */
bool ll_model_takes_none(const ll_model *model, const char *input);
uint64_t ll_tower_heads(const ll_model *model, const ll_law *tower);

/* placement.c: what PyTorch's allocator adds to a tensor of this size. */
uint64_t ll_allocator_rest(const ll_model *model, uint64_t bytes);

/* cuts_advice.c: adds the causes and the doubts. */
ll_status ll_check_cuts(ll_placement *placement, ll_arena *arena, const ll_model *model,
                        const ll_deployment *deployment);

#endif
