/* A checkpoint's config.json, as it really comes: nested, partly filled in, and not quite JSON. */
#ifndef LL_RULES_MODEL_CONFIG_H
#define LL_RULES_MODEL_CONFIG_H

#include "rules/model/exemptions.h"

/* A config with more is an error. */
enum {
    LL_MOST_LAYERS = 4096,
    LL_MOST_LAYER_EXPERTS = 65536, /* in a layer */
};

/* The arena owns the values. A checkpoint without a config has empty objects here. */
typedef struct {
    json_t *root;
    json_t *text;                /* the language model's part: text_config or its like, else root */
    json_t *quantization;        /* from the config, else from its side file; NULL if there is none */
    const ll_exemptions *exempt; /* from that, or NULL */
    json_t *gguf;                /* the metadata that it was made from, or NULL: see rules/model/gguf.h */
    const char *architecture;    /* the first listed, or NULL */
    const char *model_type;      /* or NULL */
} ll_config;

/* Either span may be empty. `overrides` is --hf-overrides, or NULL. */
ll_status ll_config_parse(ll_config *out, ll_arena *arena, ll_span config, ll_span side_file, json_t *overrides);

/* The quantization's own keys, which ModelOpt's side file nests; NULL if there are none. */
const json_t *ll_config_quant_settings(const ll_config *config);
/* A number that is not negative, also as "4096.0" or "1e6". A fraction is dropped, and it stops at 2^53. */
ll_maybe ll_config_number(const json_t *value);
/* True, or a number that is not 0: lists of a flag for each layer have either. */
bool ll_config_is_on(const json_t *value);
bool ll_config_lists(const json_t *list, uint64_t number);

/* The first of the space-separated keys that the text part has, else that the root has. Null counts as absent. */
const json_t *ll_config_value(const ll_config *config, const char *keys);
ll_maybe ll_config_count(const ll_config *config, const char *keys);
const char *ll_config_text(const ll_config *config, const char *keys);
/* Decoder layers, without the draft layers. */
ll_maybe ll_config_layers(const ll_config *config);
/* Routed experts in a layer, or 0. */
uint64_t ll_config_experts(const ll_config *config);
/* The draft (MTP) layers that follow them under the same names. */
uint64_t ll_config_draft_layers(const ll_config *config);

#endif
