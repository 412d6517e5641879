/* A row's verdict, in text and in JSON. */
#ifndef LL_CLI_VERDICT_VIEW_H
#define LL_CLI_VERDICT_VIEW_H

#include "rules/forecast/forecast.h"
#include "rules/verdict.h"

void ll_row_print(ll_buffer *out, const ll_row *row, const ll_forecast *forecast);
/* "CALIBRATION REQUIRED" */
const char *ll_standing_heading(ll_arena *arena, ll_standing standing);
/* A new value, or NULL. */
json_t *ll_row_json(ll_arena *arena, const ll_row *row, const ll_forecast *forecast);

#endif
