/* The forecast for an engine that sizes its KV cache by arithmetic: see rules/engine/pool.h. Nothing is fitted. */
#ifndef LL_RULES_FORECAST_POOL_H
#define LL_RULES_FORECAST_POOL_H

#include "rules/forecast/forecast.h"

/* `laws` has a placement and a pool. `requests` is over all replicas. */
ll_forecast ll_forecast_of_pool(const ll_table *table, const ll_assessment *laws, uint64_t requests);

#endif
