#include "receipts/strength.h"

#include <stddef.h>

const char *ll_strength_name(ll_strength strength)
{
    static const char *const names[] = {NULL, "estimated", "pinned", "reported", "cited", "measured"};
    return names[strength];
}

ll_strength ll_weaker(ll_strength a, ll_strength b)
{
    return a < b ? a : b;
}

bool ll_strength_decides(ll_strength strength)
{
    return strength >= LL_CITED;
}
