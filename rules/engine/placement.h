/* Where an engine puts a checkpoint's tensors, and the splits that it cannot make. placement.laws has the laws. */
#ifndef LL_RULES_ENGINE_PLACEMENT_H
#define LL_RULES_ENGINE_PLACEMENT_H

#include "rules/engine/cache.h"
#include "rules/engine/engine.h"
#include "rules/engine/shape.h"

/* A checkpoint's tensors, sorted into the modules that one release builds. It does not depend on the topology. */
typedef struct ll_model ll_model;

/* How an engine's ROCm build pads weights. All zeros pads nothing. */
typedef struct {
    /* A row whose bytes are a multiple of 512 gains 256: in fp8 without a scale for each row, and in 16-bit experts. */
    bool fp8_rows, expert_rows;
    uint64_t mxfp4_width, mxfp4_hidden; /* the multiples of MXFP4 experts' two sizes */
    bool keeps_scales;                  /* theirs, beside the kernel's copy */
} ll_rocm_padding;

/* One deployment of a model, with the release's defaults resolved. */
typedef struct {
    ll_split_sizes split;
    unsigned capability; /* 0 unless it is an NVIDIA GPU */
    ll_gfx gfx;          /* none unless it is an AMD GPU */
    ll_rocm_padding rocm;
    ll_run_dtype dtype;
    uint64_t run_width; /* bytes of an element of the run dtype */
    const char *method; /* the quantization method after vLLM's renaming, or NULL */
    /* These size buffers that are made while loading. */
    uint64_t batched_tokens, sequences, context;
    uint64_t least_batch; /* the smallest default, or the one given: floors must not grow with the device */
    bool fp8_cache;       /* as sparse attention's own kernel packs it */
    bool whole_heads;     /* MLA weights run as ordinary attention */
    bool beside_stages;   /* of a draft model: its target has several pipeline stages */
    bool unified_memory;  /* so offloaded weights stay in the memory that the engine budgets from */
    bool ignores_offload; /* the engine takes the flag and moves nothing */
    bool default_kernels; /* no option could choose others */
} ll_deployment;

/* The ranks of a stage differ only where experts do not divide: the first `heavy_ranks` hold one more. */
typedef struct {
    ll_rank_bytes heavy, light;
    uint64_t heavy_ranks;
} ll_stage_bytes;

typedef struct {
    ll_stage_bytes *stages; /* pp of them, each of tp x dp ranks */
    uint64_t stage_count, stage_ranks;
    ll_basis basis;   /* of the floors */
    ll_causes causes; /* splits that this release refuses */
    ll_causes doubts; /* splits that may fail: their law only advises, or the engine may choose a kernel that copes */
} ll_placement;

typedef LL_LIST(ll_placement) ll_placements;

/* What an engine would start with on one topology. The model has the subject and the shape. */
typedef struct ll_stage_figures {
    const ll_model *model;
    const ll_device *device;
    ll_deployment deployment;
    const ll_stage_bytes *bytes; /* for each pipeline stage */
    ll_cache cache;
    ll_maybe limit;             /* the longest context that the model allows */
    bool reserves_block;        /* one block of the pool holds no request */
    const struct ll_pool *pool; /* in place of `cache`, where the engine sizes it by arithmetic; or NULL */
} ll_stage_figures;

/* A sentence on the first tensor whose shape is not what the config says, or NULL. */
const char *ll_model_contradiction(ll_arena *arena, const ll_model *model);
/* Names what the figures leave out or guess: tensors that no law places, a draft model that is unread. */
void ll_model_warn(ll_warnings *warnings, ll_arena *arena, const ll_model *model);

/* A split that does not divide still has figures, rounded up. */
ll_status ll_place(ll_placement *out, ll_arena *arena, const ll_model *model, const ll_deployment *deployment);
/* The same figures, with no causes or doubts. */
ll_status ll_place_bytes(ll_placement *out, ll_arena *arena, const ll_model *model, const ll_deployment *deployment);
/* Gives each rank the least floor and the median weights of `all`, which are of the same split. */
ll_status ll_placement_pool(ll_placement *placement, ll_arena *arena, const ll_placements *all);
/* `rank` counts through the first stage, then the second. */
ll_rank_bytes ll_placement_rank(const ll_placement *placement, uint64_t rank);

#endif
