/* A forecast in text. */
#ifndef LL_CLI_VIEWS_FORECAST_H
#define LL_CLI_VIEWS_FORECAST_H

#include "rules/forecast/forecast.h"

/* Nothing where none was made. */
void ll_forecast_print(ll_buffer *out, const ll_forecast *forecast);
/* "34.1-36.9 GiB" */
const char *ll_forecast_size_text(ll_arena *arena, const ll_forecast *forecast);

#endif
