/* What a container is given by its host, and what of that keeps its engine from starting. */
#ifndef LL_DEPLOY_RESOURCES_H
#define LL_DEPLOY_RESOURCES_H

#include "deploy/request.h"
#include "rules/allotment.h"
#include "rules/common/topology.h"

/* The modes that divide an Instinct card, as in amd.com/cpx_nps4. SPX leaves it whole. */
#define LL_AMD_PARTITIONS "*[dtqc]px_nps*"

/* An engine that was placed on GPUs that others may get too. */
typedef struct {
    const struct ll_deployed *container;
    const char *name; /* of its row */
    ll_strings gpus;
    uint64_t thousandths; /* of each GPU's memory that it is sure to take */
} ll_tenant;

typedef struct {
    const ll_arena
        *arena; /* its own. A row that is placed again in another, as for a witness's control, adds nothing */
    LL_LIST(ll_tenant) list;
} ll_tenants;

typedef struct {
    ll_allotments allotments; /* one for each kind of node that it may land on */
    uint64_t pod_gpus;        /* that its pod asks for, over all its containers */
    const char *uncounted;    /* why its claims give no count of GPUs; or NULL */
    ll_maybe memory_limit;
    const char *rejection; /* why the API server or Compose would not take it; or NULL */
    ll_settings links;     /* variables that hold a Service's address when its engine starts, with that Service */

    ll_strings gpu_ids;  /* which GPUs it gets, where the file says */
    bool gpus_from_zero; /* or else it gets GPU 0 and as many after it as there are */
    ll_strings profiles; /* Compose's */
    ll_maybe replicas;   /* that get those same GPUs */
    ll_tenants *tenants; /* the engines that may get them too, as rows are placed; or NULL */
} ll_pod_resources;

/* An empty list, or NULL without memory. */
ll_tenants *ll_tenants_new(ll_arena *arena);
/* Makes it a slice or a share on every node, unless it is less already. `name` may hold a MIG profile. */
void ll_resources_divide(ll_allotments *allotments, ll_arena *arena, ll_gpu_portion portion, const char *name,
                         const char *source);
/* The size in a MIG profile such as "all-1g.10gb", or 0. */
uint64_t ll_mig_profile_bytes(const char *name);
/* Its allotments, where the variables of its engine may make them slices or shares too. */
ll_allotments ll_resources_allotments(const struct ll_deployed *container, ll_arena *arena, const ll_options *options);
/* Objects if CUDA_VISIBLE_DEVICES picks a GPU past those that the container gets. */
void ll_resources_warn_of_indexes(ll_request *row, ll_arena *arena, const struct ll_deployed *container,
                                  const ll_options *options);
/* Adds the warnings of a container's row, which runs on `topology`. */
void ll_resources_warn(ll_request *row, ll_arena *arena, const ll_options *options, const ll_topology *topology);

#endif
