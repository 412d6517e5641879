/* The policy file, loadline.yaml: whose keys count in which roles, and what admission requires besides. */
#ifndef LL_CORE_POLICY_H
#define LL_CORE_POLICY_H

#include "ledger/trust.h"
#include "receipts/capability.h"
#include "rules/obligations.h"

#define LL_POLICY_NAME "loadline.yaml"

typedef struct {
    const char *path; /* NULL where there is no policy file */
    ll_digest digest;
    const json_t *root;
    ll_trust keys;
    ll_requirements requirements;
    ll_capabilities capabilities; /* the required cells of the resource table */
    ll_strings may_differ;        /* patterns of the paths in which a gate run's tree may differ from the present one */
} ll_policy;

/* LOADLINE_POLICY, else the nearest loadline.yaml upward; or NULL. */
const char *ll_policy_locate(ll_arena *arena);
ll_status ll_policy_load(ll_policy *out, ll_arena *arena, const char *path);
/* From a policy that was read before, as a decision keeps it. */
ll_status ll_policy_decode(ll_policy *out, ll_arena *arena, const json_t *root);
bool ll_policy_lists(const ll_policy *policy, const ll_public_key *key);

#endif
