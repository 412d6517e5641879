/* A suite of witnesses, as its file has it. docs/witness.md has the format. */
#ifndef LL_CLI_WITNESS_SUITE_H
#define LL_CLI_WITNESS_SUITE_H

#include "cli/common/call.h"
#include "cli/witness/control.h"

typedef struct {
    const char *name;
    const ll_expectation *expected; /* NULL for a gate alone, which has no rows */
    ll_gate_demand *gate;           /* or NULL */
    LL_LIST(ll_control) controls;
    size_t first_row, row_count; /* among the suite's */
    bool from_file;
} ll_witness;

typedef struct {
    const char *path, *folder;
    ll_span text;
    LL_LIST(ll_witness) witnesses;
    ll_deployments deployments;
} ll_suite;

/* Errors name the file and the line. `call` has no operands. */
ll_status ll_suite_read(ll_suite *out, const ll_call *call, const char *path);
/* The line of a witness or, if it is not NULL, of one of its controls. Each call parses the file again. */
size_t ll_suite_line(const ll_suite *suite, ll_arena *arena, const ll_witness *witness, const ll_control *control);

#endif
