/* Each rank's memory as a stacked bar against its budget. */
#ifndef LL_CLI_VIEWS_REPORT_MEMORY_H
#define LL_CLI_VIEWS_REPORT_MEMORY_H

#include "core/judging.h"

/*
 * A new value; NULL where there is no device or no figure. Places and widths are percentages of one scale. A bar has
 * one strength, and the forecast is never a part of one.
 */
json_t *ll_memory_chart_json(ll_arena *arena, const ll_row *row, const ll_forecast *forecast);

#endif
