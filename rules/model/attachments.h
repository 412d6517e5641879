/* What a deployment loads beside its checkpoint: LoRA adapters and a draft model. */
#ifndef LL_RULES_MODEL_ATTACHMENTS_H
#define LL_RULES_MODEL_ATTACHMENTS_H

#include "rules/model/checkpoint.h"

typedef struct {
    enum {
        LL_ADAPTER_UNREAD,
        LL_ADAPTER_DEFECTIVE, /* it is surely missing, or no engine could read it */
        LL_ADAPTER_READ,
    } state;
    const char *name;    /* as the engine is given it */
    const char *problem; /* why it is not read */
    json_t *config;      /* adapter_config.json, an object */
    bool has_weights;
    ll_strings tensors; /* their names, with # for numbers; empty unless they are in safetensors */
} ll_adapter;

/* All borrowed. A part counts only while the options still ask for it. */
typedef struct {
    LL_LIST(ll_adapter) adapters;
    const ll_checkpoint *draft; /* whose headers were read; or NULL */
    const char *draft_problem;  /* why they were not; or NULL */
    /* The model that the checkpoint names, where it is itself a draft in the speculators format; or NULL. */
    const ll_checkpoint *verifier;
} ll_attachments;

#endif
