/* The parts of a verdict as JSON. Each function gives a new value, or NULL without memory. */
#ifndef LL_CORE_JSON_VERDICT_H
#define LL_CORE_JSON_VERDICT_H

#include "deploy/unjudged.h"
#include "rules/forecast/outlook.h"
#include "rules/verdict.h"

json_t *ll_row_json(ll_arena *arena, const ll_row *row, const ll_forecast *forecast, ll_outlook outlook);
json_t *ll_causes_json(const ll_causes *causes);
json_t *ll_warnings_json(const ll_warnings *warnings);
json_t *ll_outlook_json(const ll_outlook *outlook);
json_t *ll_launches_json(const ll_row *row);
/* These two also give NULL where there is no KV fact, or no forecast. */
json_t *ll_kv_json(const ll_row *row);
json_t *ll_forecast_json(const ll_forecast *forecast);

json_t *ll_unjudged_row_json(ll_arena *arena, const ll_unjudged *one);
json_t *ll_unjudged_list_json(const ll_unjudged_list *list);
/* From a value of either of those two, from which it borrows. */
ll_status ll_unjudged_decode(ll_unjudged *out, const json_t *value);

/* As asked for, else as measured, else the release's default. */
ll_maybe ll_row_context(const ll_row *row);

#endif
