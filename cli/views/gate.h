/* A gate run that has just ended. */
#ifndef LL_CLI_VIEWS_GATE_H
#define LL_CLI_VIEWS_GATE_H

#include "receipts/gate.h"

void ll_gate_run_print(ll_buffer *out, const ll_gate_run *run, const ll_digest *record);

#endif
