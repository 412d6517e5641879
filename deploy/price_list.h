/* Reads the user's prices per hour. docs/plan.md has the formats. */
#ifndef LL_DEPLOY_PRICE_LIST_H
#define LL_DEPLOY_PRICE_LIST_H

#include "receipts/json.h"
#include "rules/prices.h"

typedef struct {
    ll_prices known;      /* at least one */
    ll_strings unknown;   /* names that are neither a GPU of the catalog nor an instance type with one */
    const char *currency; /* as it is written beside the prices; or NULL */
} ll_price_list;

/* YAML or JSON if the name ends that way, and otherwise CSV. The arena owns the result. */
ll_status ll_price_list_read(ll_price_list *out, ll_arena *arena, const char *path);
/* From an object of names and prices, which it borrows from. */
ll_status ll_price_list_of(ll_price_list *out, ll_arena *arena, const json_t *prices);

#endif
