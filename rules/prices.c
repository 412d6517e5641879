#include "rules/prices.h"

#include "base/text.h"

ll_cost ll_prices_cost(const ll_prices *prices, const ll_device *device, uint64_t hosts, uint64_t per_host)
{
    ll_cost least = {0};
    LL_EACH (price, *prices) {
        if (!ll_equal(price->device->name, device->name) || ll_or(price->host_gpus, per_host) < per_host)
            continue;
        uint64_t units = price->host_gpus.known ? hosts : hosts * per_host;
        ll_cost cost = {price, units, (double)units * price->per_hour};
        least = !least.price || cost.per_hour < least.per_hour ? cost : least;
    }
    return least;
}

uint64_t ll_prices_per_host(const ll_prices *prices, const ll_device *device, uint64_t usual)
{
    uint64_t most = 0;
    LL_EACH (price, *prices)
        if (ll_equal(price->device->name, device->name))
            most = ll_max(most, ll_or(price->host_gpus, usual));
    return most ? most : usual;
}
