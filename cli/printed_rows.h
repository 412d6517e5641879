/* A verdict that is printed row by row, as text or JSON. Nothing reaches standard output before all rows are judged. */
#ifndef LL_CLI_PRINTED_ROWS_H
#define LL_CLI_PRINTED_ROWS_H

#include "cli/common/call.h"
#include "core/judging.h"

#include <stdio.h>

typedef struct {
    const ll_judging *job;
    ll_call *call;
    FILE *spool;           /* a temporary file, where the rows are many; else they wait in the call's output */
    LL_LIST(size_t) sizes; /* of each row in that file */
    size_t count;
} ll_printed_rows;

/* Has a prepared job hand over its rows. `out` must stay where it is. */
ll_status ll_printed_rows_attach(ll_printed_rows *out, ll_judging *job, ll_call *call);
/* Once the job is folded, prints the whole verdict. Its end is left in the call's output. */
ll_status ll_printed_rows_finish(ll_printed_rows *rows);

#endif
