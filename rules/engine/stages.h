/* Which layers each pipeline stage holds. */
#ifndef LL_RULES_ENGINE_STAGES_H
#define LL_RULES_ENGINE_STAGES_H

#include <stdbool.h>
#include <stddef.h>

/* From `first` up to, not including, `end`. */
typedef struct {
    size_t first, end;
} ll_layer_range;

/*
 * `partition` is VLLM_PP_LAYER_PARTITION, or NULL. If it is not `stages` counts that add up to `layers`, the result
 * is false and *out is the even split's.
 */
bool ll_stage_layers(ll_layer_range *out, size_t layers, size_t stages, size_t stage, const char *partition);

#endif
