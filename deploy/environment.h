/* A container's variables as they are gathered. Many containers may each take thousands from one source. */
#ifndef LL_DEPLOY_ENVIRONMENT_H
#define LL_DEPLOY_ENVIRONMENT_H

#include "rules/common/options.h"

/* All zeros is empty. */
typedef struct {
    ll_settings list;
    uint16_t *places; /* a hash table of positions in the list, from 1; NULL while the list is short */
} ll_environment;

/* As ll_settings_put, without its search. It stops growing at one past LL_MOST_SETTINGS. */
void ll_environment_put(ll_environment *environment, ll_arena *arena, const char *name, const char *value);

#endif
