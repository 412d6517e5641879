/* The data that the rules are applied with. It never changes, so any number of threads may read it. */
#ifndef LL_RULES_RULEBOOK_H
#define LL_RULES_RULEBOOK_H

#include "rules/common/device.h"
#include "rules/engine/profile.h"

typedef struct {
    const ll_profiles *const *laws; /* by ll_server; NULL for an engine without law files */
    const ll_profiles *profiles;    /* the default engine's, which also hold the shapes and inert settings of all */
    ll_catalog catalog;
} ll_rulebook;

/*
 * The built-in rulebook, which lives as long as the process. The first call parses it, and after a failure the next
 * call tries again. The fold does not call this: it is given a rulebook.
 */
ll_status ll_rulebook_get(const ll_rulebook **out);
/* Its catalog alone, which spares a command that needs no laws the time to parse them. */
ll_status ll_rulebook_catalog(const ll_catalog **out);

#endif
