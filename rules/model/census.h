/* The census: a layout's tensors, each in exactly one class. */
#ifndef LL_RULES_MODEL_CENSUS_H
#define LL_RULES_MODEL_CENSUS_H

#include "receipts/layout.h"
#include "rules/model/quant.h"

typedef enum {
    LL_CLASS_EMBEDDING,
    LL_CLASS_HEAD,
    LL_CLASS_ATTENTION,
    LL_CLASS_DENSE_MLP,
    LL_CLASS_ROUTER,
    LL_CLASS_SHARED_EXPERTS,
    LL_CLASS_ROUTED_EXPERTS,
    LL_CLASS_RECURRENT,
    LL_CLASS_NORM,
    LL_CLASS_VISION,
    LL_CLASS_DRAFT, /* the MTP layers, whole */
    LL_CLASS_OTHER,
} ll_class;

enum {
    LL_CLASS_COUNT = LL_CLASS_OTHER + 1
};

/* A tensor group, or the piece of it that lies in one class. */
typedef struct {
    ll_tensor_group group;
    ll_class class;
    bool layered; /* its runs count decoder layers, not a tower's blocks */
} ll_census_part;

typedef struct {
    const ll_layout *layout; /* borrowed */
    LL_LIST(ll_census_part) parts;
    uint64_t bytes[LL_CLASS_COUNT]; /* adds up to the layout's payload */
    uint64_t tensors[LL_CLASS_COUNT];
} ll_census;

extern const char *const ll_class_names[LL_CLASS_COUNT];

ll_status ll_census_take(ll_census *out, ll_arena *arena, const ll_layout *layout, const ll_config *config);

#endif
