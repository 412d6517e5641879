/* Reads the logs of vLLM, SGLang and llama.cpp's server, as terminals and collectors leave them. */
#ifndef LL_PROBES_LOG_H
#define LL_PROBES_LOG_H

#include "base/buffer.h"
#include "receipts/run.h"

#define LL_LOG_LIMIT (256 * LL_MIB)

/*
 * Any bytes as UTF-8 lines, without colours, NULs and secrets: what is kept as a carrier. Line numbers stay as they
 * were.
 */
ll_status ll_log_clean(ll_span *out, ll_arena *arena, ll_span bytes);
/*
 * One run for each engine start in cleaned text, in order; none where no engine speaks. A log that is still growing
 * may be read: until the engine gives up, an error that it could survive is not yet a failure.
 */
ll_status ll_log_read(ll_engine_runs *out, ll_arena *arena, ll_span text);

#endif
