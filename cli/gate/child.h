/* Runs a gate's command as the user's own: with our input, its output passed on as it comes, and none of our keys. */
#ifndef LL_CLI_GATE_CHILD_H
#define LL_CLI_GATE_CHILD_H

#include "receipts/gate.h"

typedef struct {
    ll_gate_ending ending;
    int interruption; /* the signal that told us to stop, or 0 */
    ll_span output;   /* both streams, by whole lines, with their secrets still in */
    uint64_t omitted_bytes;
} ll_gate_outcome;

/*
 * Its standard output goes to the descriptor `results`. A limit of 0 is none. Fails only if the program could not be
 * started: LL_ENOTFOUND where there is none. Nothing in its process group outlives this call.
 */
ll_status ll_gate_child_run(ll_gate_outcome *out, ll_arena *arena, const ll_strings *command, uint64_t limit_ms,
                            int results);

#endif
