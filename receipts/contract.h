/* The loader contract record: what a runtime's owner declares that its loader reads. docs/contracts.md has the form. */
#ifndef LL_RECEIPTS_CONTRACT_H
#define LL_RECEIPTS_CONTRACT_H

#include "receipts/dtype.h"
#include "receipts/record.h"
#include "receipts/runtime.h"

typedef struct {
    const char *name;
    LL_LIST(ll_dtype) types;
} ll_contract_role;

/* Names are spelled as a layout's patterns are, and a "*" stands for any text. */
typedef struct {
    const char *name;
    const ll_contract_role *role;
    enum {
        LL_WANTED_IF_PRESENT, /* optional, as any name with a "*" is */
        LL_WANTED_ALWAYS,     /* once, or in every layer */
        LL_WANTED_BY_KIND,    /* in the layers of the kinds that list it */
    } wanted;
    size_t kinds; /* that list it */
} ll_contract_tensor;

/* A layer is of this kind if it holds a tensor that this kind alone lists and needs. */
typedef struct {
    const char *name;
    ll_strings tensors;
} ll_layer_kind;

typedef enum {
    LL_UNLISTED_UNDECLARED,
    LL_UNLISTED_IGNORED,
    LL_UNLISTED_REFUSED,
} ll_unlisted;

typedef struct {
    ll_runtime_digests runtime;
    ll_container container;
    ll_strings architectures;
    LL_LIST(ll_contract_role) roles;
    LL_LIST(ll_contract_tensor) tensors; /* sorted by name */
    LL_LIST(ll_layer_kind) kinds;        /* likewise */
    ll_strings reserved;
    ll_unlisted unlisted;
    bool reads_draft;
    ll_digest record;
} ll_contract;

/* Reads the terms as their owner wrote them, and borrows from them. On a failure `place` has the keys that lead to it.
 */
ll_status ll_contract_read(ll_contract *out, ll_strings *place, ll_arena *arena, const json_t *terms);
ll_draft ll_contract_draft(ll_arena *arena, const ll_runtime_digests *runtime, json_t *terms);
ll_status ll_contract_decode(ll_contract *out, ll_arena *arena, const ll_record *record);

/* The tensor of exactly this name, or NULL. */
ll_contract_tensor *ll_contract_find(const ll_contract *contract, const char *name);
/* Whether it speaks of such checkpoints. `architecture` may be NULL. */
bool ll_contract_covers(const ll_contract *contract, ll_container container, const char *architecture);
/* Whether a name, which may have a "*", stands for this pattern. */
bool ll_contract_name_matches(const char *name, const char *pattern);

#endif
