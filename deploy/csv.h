/* A table as a spreadsheet saves it. */
#ifndef LL_DEPLOY_CSV_H
#define LL_DEPLOY_CSV_H

#include "base/buffer.h"

typedef struct {
    size_t line;      /* where it begins, from 1 */
    ll_strings cells; /* without quotes, and without blanks around them */
} ll_csv_row;

typedef LL_LIST(ll_csv_row) ll_csv_rows;

/* Rows that have only empty cells are left out. The arena owns the result. */
ll_status ll_csv_parse(ll_csv_rows *out, ll_arena *arena, const char *text, char separator);

#endif
