/* The layer load record: one layer of a checkpoint, held on one GPU and run by our own kernels. */
#ifndef LL_RECEIPTS_LAYER_LOAD_H
#define LL_RECEIPTS_LAYER_LOAD_H

#include "receipts/layout.h"
#include "receipts/reading.h"
#include "receipts/record.h"

/* One tensor, or the same tensor of every expert. */
typedef struct {
    const char *name; /* with "#" for the expert's number */
    ll_dtype dtype;
    ll_dimensions shape;
    uint64_t count;
    ll_maybe device;  /* where the driver says that they lie; unknown if they were not loaded */
    ll_digest digest; /* of a carrier that has each tensor's own, as sha256sum prints them */
} ll_tensor_set;

typedef LL_LIST(ll_tensor_set) ll_tensor_sets;

/* One batch, compared with the CPU's. The errors are the worst token's, over the size of its expected outputs. */
typedef struct {
    const char *name;
    uint64_t tokens, active, width;
    double error, worst_output; /* NaN where there is no figure */
    uint64_t ties;              /* tokens whose routing was too close to call */
    ll_outcome outcome;
    const char *detail; /* NULL for a "yes" */
} ll_layer_check;

typedef LL_LIST(ll_layer_check) ll_layer_checks;

typedef struct {
    const char *name;
    uint64_t bytes;
} ll_resident_term;

typedef LL_LIST(ll_resident_term) ll_resident_terms;

/* What a verdict needs of the record. */
typedef struct {
    ll_digest form; /* its subject: the digest of the format and the shapes (rules/layer.h) */
    uint64_t layer;
    ll_reading reading;
} ll_layer_load;

/* New values, or NULL. */
json_t *ll_tensor_sets_encode(const ll_tensor_sets *sets);
json_t *ll_layer_checks_encode(const ll_layer_checks *checks);
json_t *ll_resident_encode(ll_maybe driver_bytes, const ll_resident_terms *terms);
uint64_t ll_resident_total(const ll_resident_terms *terms);
/* A "no" if any check is, and a "yes" only if all are. NULL if there are none. */
const ll_layer_check *ll_deciding_check(const ll_layer_checks *checks);

ll_status ll_layer_load_decode(ll_layer_load *out, ll_arena *arena, const ll_record *record);

#endif
