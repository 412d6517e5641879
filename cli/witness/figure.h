/* An expected figure: a path into a row as `check --json` prints it, with a value or with bounds. */
#ifndef LL_CLI_WITNESS_FIGURE_H
#define LL_CLI_WITNESS_FIGURE_H

#include "receipts/json.h"

typedef struct {
    const char *path;    /* "placement.ranks.0.floor_bytes" */
    const json_t *value; /* NULL where there are bounds */
    ll_maybe count;      /* the value, if it is digits in a string: grouped ones are text to YAML */
    ll_maybe least, most;
} ll_expected_figure;

ll_status ll_expected_figure_read(ll_expected_figure *out, ll_arena *arena, const char *path, const json_t *value);
/* How the row departs from it, or NULL. A path that leads nowhere always does, so a mistyped one is never green. */
const char *ll_expected_figure_departure(ll_arena *arena, const ll_expected_figure *figure, const json_t *row);

#endif
