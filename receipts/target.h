/* What device code was compiled for, and which physical compute capabilities can run it. */
#ifndef LL_RECEIPTS_TARGET_H
#define LL_RECEIPTS_TARGET_H

#include "receipts/capability.h"

typedef enum {
    LL_CODE_CUBIN, /* machine code: "sm_90" */
    LL_CODE_PTX,   /* compiled by the driver when it loads: "compute_90" */
} ll_code_form;

typedef enum {
    LL_REACH_PLAIN,
    LL_REACH_FAMILY, /* "f": later devices of the same major version */
    LL_REACH_EXACT,  /* "a": that compute capability alone */
} ll_reach;

typedef struct {
    ll_code_form form;
    unsigned capability;
    ll_reach reach;
} ll_target;

typedef LL_LIST(ll_target) ll_targets;

/* nvcc's spelling: "sm_90a", "compute_100f". */
const char *ll_target_text(ll_arena *arena, ll_target target);
ll_status ll_target_parse(ll_target *out, const char *text);
ll_target ll_field_target(ll_fields fields, const char *key);
/* For LL_SORT over ll_targets. */
int ll_target_compare(const void *a, const void *b);
/* Keeps the list sorted and free of repeats. */
void ll_targets_add(ll_targets *list, ll_arena *arena, ll_target target);
/* "sm_80, sm_90a" */
const char *ll_targets_text(ll_arena *arena, const ll_targets *list);

/* By CUDA's compatibility rules. That is a prediction: only a driver can say that code loads. */
bool ll_target_fits(ll_target target, unsigned capability);
ll_targets ll_targets_fitting(ll_arena *arena, const ll_targets *list, unsigned capability);
/* Of two that fit, whether a driver takes `a` over `b`: machine code first, then the newest, then the narrowest. */
bool ll_target_preferred(ll_target a, ll_target b);

#endif
