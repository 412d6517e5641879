/* The attention backends that a start would use, and what is against them. */
#ifndef LL_RULES_ENGINE_VLLM_BACKEND_H
#define LL_RULES_ENGINE_VLLM_BACKEND_H

#include "rules/engine/model.h"
#include "rules/engine/vllm/backend_conditions.h"
#include "rules/engine/vllm/startup.h"

#define LL_TOWER_BACKEND_FLAG "mm-encoder-attn-backend"

/* A backend that the options name. */
typedef struct {
    const char *name;   /* as the release lists it; NULL where vLLM is left to choose */
    const char *option; /* the flag or variable that gives it */
    bool unclear;       /* the release lacks the name, or the options change the choice in a way that no law covers */
} ll_named_backend;

/* backend_names.c */
ll_named_backend ll_backend_named(const ll_startup *start);
ll_named_backend ll_tower_backend_named(const ll_startup *start);
/* Records each name that the release does not have. It needs no knowledge of the model. */
void ll_backend_check_names(ll_startup *start);

/* backend_choice.c: returns the names of the language model's backends, or none unless all are known. */
ll_strings ll_backend_choose(ll_startup *start, const ll_model *model);
/* backend_limits.c: what stops a backend that has accepted a layer. True if something does. */
bool ll_backend_check_limits(ll_startup *start, const char *backend, const ll_attention_layer *layer);
/* Likewise, for the vision tower. */
void ll_backend_check_tower(ll_startup *start, const ll_model *model);

#endif
