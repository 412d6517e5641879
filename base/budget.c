#include "base/budget.h"

enum {
    MOST_MEBIBYTES = 256
};

ll_budget ll_budget_start(const ll_arena *arena)
{
    return (ll_budget){arena, ll_arena_size(arena), 0};
}

ll_status ll_budget_check(const ll_budget *budget)
{
    if (!budget->arena)
        return LL_OK;
    if (ll_arena_size(budget->arena) - budget->start + budget->elsewhere > (size_t)MOST_MEBIBYTES << 20)
        return ll_fail(LL_EINVALID, "working it out takes more than the limit of %d MiB; split it, or repeat less",
                       MOST_MEBIBYTES);
    return ll_arena_status(budget->arena);
}

ll_status ll_require_at_most(size_t count, size_t most, const char *what)
{
    return count <= most ? LL_OK : ll_fail(LL_EINVALID, "it has more than the limit of %zu %s", most, what);
}
