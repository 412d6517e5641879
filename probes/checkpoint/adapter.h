/* A LoRA adapter in PEFT's layout. */
#ifndef LL_PROBES_CHECKPOINT_ADAPTER_H
#define LL_PROBES_CHECKPOINT_ADAPTER_H

#include "probes/checkpoint/source.h"

typedef struct {
    const char *defect; /* "has no adapter_config.json"; the rest is unset then */
    json_t *config;
    bool has_weights;
    ll_strings tensors; /* the patterns in its safetensors header */
} ll_adapter_files;

/* Fails only where a file cannot be read. The arena owns the result. */
ll_status ll_adapter_files_read(ll_adapter_files *out, ll_arena *arena, const ll_source *source);

#endif
