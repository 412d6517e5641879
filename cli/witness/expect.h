/* What a witness expects of a row, and where a row departs from it. */
#ifndef LL_CLI_WITNESS_EXPECT_H
#define LL_CLI_WITNESS_EXPECT_H

#include "rules/verdict.h"

/* One expectation that does not hold, or one piece of evidence that is missing. */
typedef struct {
    const char *what; /* "standing", "figures.kv.tokens", "gate.commit" */
    const char *text;
} ll_miss;

typedef LL_LIST(ll_miss) ll_misses;

typedef struct ll_expectation ll_expectation;

#define LL_EXPECT_KEYS "standing causes warnings unmodeled obligations answers figures"

/* A mapping, or a standing alone. One that expects nothing, or what cannot fail, is an error. */
ll_status ll_expectation_read(const ll_expectation **out, ll_arena *arena, const json_t *mapping);
/* Adds what does not hold. */
ll_status ll_expectation_check(ll_misses *misses, ll_arena *arena, const ll_expectation *expected, const ll_row *row);
/* The row as `check --json` has it, without a forecast. The arena owns it. */
ll_status ll_row_figures(json_t **out, ll_arena *arena, const ll_row *row);

void ll_miss_add(ll_misses *misses, ll_arena *arena, const char *what, const char *format, ...) LL_PRINTF(4, 5);

#endif
