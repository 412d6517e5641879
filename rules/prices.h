/* The user's own prices, and what a topology costs by them. */
#ifndef LL_RULES_PRICES_H
#define LL_RULES_PRICES_H

#include "rules/common/device.h"

typedef struct {
    const char *name;        /* as the user wrote it */
    const ll_device *device; /* of the catalog */
    ll_maybe host_gpus;      /* known where the price is of a whole host; otherwise it is per GPU */
    double per_hour;
} ll_price;

typedef LL_LIST(ll_price) ll_prices;

typedef struct {
    const ll_price *price; /* NULL if none applies */
    uint64_t units;        /* the hosts or GPUs to rent at that price */
    double per_hour;
} ll_cost;

/* The cheapest way to get these GPUs. A host is paid for whole, even if only some of its GPUs are used. */
ll_cost ll_prices_cost(const ll_prices *prices, const ll_device *device, uint64_t hosts, uint64_t per_host);
/* The GPUs of the largest host that has a price; `usual` if there is none, or if the GPU is priced singly. */
uint64_t ll_prices_per_host(const ll_prices *prices, const ll_device *device, uint64_t usual);

#endif
