/* A MODEL operand: a folder or a Hub id, and its configs. */
#ifndef LL_CLI_MINT_MODEL_H
#define LL_CLI_MINT_MODEL_H

#include "probes/checkpoint/source.h"
#include "rules/common/options.h"
#include "rules/model/config.h"

typedef enum {
    LL_CACHE_FIRST, /* the copy that an engine on this host would find */
    LL_HUB_FIRST,   /* the cache only where the Hub does not answer, since it may lack the weights */
} ll_freshness;

/* `revision`, which may be NULL, is for an id that names none. */
ll_status ll_model_open(ll_source *out, ll_arena *arena, const char *model, const char *revision, ll_freshness wanted);

typedef struct {
    ll_config config;  /* with the options' overrides */
    json_t *files;     /* each config's text, by its name */
    bool other_format; /* Mistral's params.json lies beside them */
} ll_model_configs;

/* `overrides` may be NULL. */
ll_status ll_model_configs_take(ll_model_configs *out, ll_arena *arena, const ll_source *source, json_t *overrides);

ll_status ll_model_configs_read(ll_model_configs *out, ll_arena *arena, const char *model, const ll_options *options);

#endif
