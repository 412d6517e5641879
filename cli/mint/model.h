/* A MODEL's configs, from a folder or the Hub. Nothing else of the checkpoint is read. */
#ifndef LL_CLI_MINT_MODEL_H
#define LL_CLI_MINT_MODEL_H

#include "probes/source.h"
#include "rules/config.h"
#include "rules/options.h"

typedef struct {
    ll_config config;  /* with the options' overrides */
    json_t *files;     /* each config's text, by its name */
    bool other_format; /* Mistral's params.json lies beside them */
} ll_model_configs;

/* `overrides` may be NULL. */
ll_status ll_model_configs_take(ll_model_configs *out, ll_arena *arena, const ll_source *source, json_t *overrides);

ll_status ll_model_configs_read(ll_model_configs *out, ll_arena *arena, const char *model, const ll_options *options);

#endif
