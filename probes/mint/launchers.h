/* How each engine is launched and questioned. rules/engines.c has the rest of what is known of it. */
#ifndef LL_PROBES_MINT_LAUNCHERS_H
#define LL_PROBES_MINT_LAUNCHERS_H

#include "probes/mint/interview.h"

typedef struct {
    const char *key_variable, *key_separators; /* of its API keys */
    const char *cpu_cache_variable;            /* that sizes its cache on a CPU; or NULL */
    bool logs_replicas;                        /* the data-parallel size in its log multiplies its ranks */

    const char *about[2]; /* the paths at which it describes itself, by their newest name first; or NULL */
    const char *gauge;    /* the metric whose labels describe its cache; or NULL */
    /* From its entry in /v1/models and its reply at `about`. Either may be NULL. */
    void (*read_holdings)(ll_interview *out, const json_t *model, const json_t *about);
} ll_launcher;

extern const ll_launcher ll_launchers[LL_SERVER_COUNT];

#endif
