/* Small checkpoints, described tensor group by tensor group, and their placement. */
#ifndef LL_TESTS_SAMPLE_MODEL_H
#define LL_TESTS_SAMPLE_MODEL_H

#include "rules/engine/command.h"
#include "rules/engine/placement.h"
#include "tests/unit/support.h"

/* Every sample has these sizes unless its config says otherwise. All are small enough for the allocator to be exact. */
#define HIDDEN UINT64_C(512)
#define HEADS UINT64_C(8)
#define KV_HEADS UINT64_C(2)
#define HEAD_SIZE UINT64_C(64)
#define LAYERS UINT64_C(4)
#define VOCABULARY UINT64_C(1000)
#define PADDED_VOCABULARY UINT64_C(1024)
#define POSITIONS UINT64_C(2048)

typedef enum {
    AS_BF16,
    AS_F32,
    AS_FP8_BLOCK,
    AS_GPTQ,
    AS_AWQ,
    AS_PACKED_INT4,
    AS_NVFP4,
} sample_storage;

typedef struct {
    json_t *config;
    ll_layout layout;
    sample_storage storage; /* of the linears that are added next */
    ll_options options;
    const char *release;
    ll_deployment deployment;
    const ll_model *model; /* set by sample_sort and sample_place */
} sample;

/* `more` is JSON members to add to the config, or "". It starts on one H100 under 0.19.0, in bfloat16. */
sample *sample_new(const char *architecture, const char *model_type, const char *more);
/* Also gives the config the matching quantization_config. */
void sample_store_as(sample *model, sample_storage storage);
void sample_option(sample *model, const char *name, const char *value);

/* `shape` is as "512x64". */
void sample_tensor(sample *model, const char *pattern, ll_dtype dtype, const char *shape, ll_run run);
/* A weight and its scales under "model.layers.#.", `each` to a layer. */
void sample_linear(sample *model, const char *name, uint64_t outputs, uint64_t inputs, uint64_t each);
void sample_vocabulary(sample *model, bool with_head);
void sample_attention(sample *model);
void sample_mlp(sample *model, const char *parent, uint64_t inner, uint64_t each);

/* A whole Llama, and a whole Qwen3 MoE. */
sample *sample_dense(sample_storage storage, uint64_t inner, const char *more);
sample *sample_experts(sample_storage storage, uint64_t experts, uint64_t inner);

void sample_sort(sample *model);
ll_placement sample_place(sample *model, uint64_t tp, uint64_t pp);
/* Of a stage's first rank, without the tables that loading makes. */
uint64_t sample_stage_floor(sample *model, uint64_t tp, uint64_t pp, uint64_t stage);
/* Of the first rank. The floor is without those tables too. */
uint64_t sample_floor(sample *model, uint64_t tp);
uint64_t sample_weights(sample *model, uint64_t tp);

#define ONCE ((ll_run){0, 0, 1})
#define EACH_LAYER ((ll_run){0, LAYERS - 1, 1})

#endif
