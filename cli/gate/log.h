/* Reads the kept output of a gate run. */
#ifndef LL_CLI_GATE_LOG_H
#define LL_CLI_GATE_LOG_H

#include "base/buffer.h"

#include <stdbool.h>

/* Its last lines, or NULL. */
const char *ll_gate_log_tail(ll_arena *arena, ll_span log);
/* As whole words, or "10 failed" would hold "0 failed". `words` is not empty. */
bool ll_gate_log_has(const char *log, const char *words);

#endif
