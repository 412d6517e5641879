/* Reads the logs of vLLM, SGLang and llama.cpp's server, as terminals and collectors leave them. */
#ifndef LL_PROBES_LOG_LOG_H
#define LL_PROBES_LOG_LOG_H

#include "base/buffer.h"
#include "receipts/run.h"

#define LL_LOG_LIMIT (256 * LL_MIB)

/* Any bytes as UTF-8 lines, without colours, JSON wrapping and secrets: what is kept as a carrier. */
ll_status ll_log_clean(ll_span *out, ll_arena *arena, ll_span bytes);
/*
 * One run for each engine start in cleaned text, in order; none where no engine speaks. An error with nothing after it
 * is a failure, so in a log that is still growing it may yet turn out to be survived.
 */
ll_status ll_log_read(ll_engine_runs *out, ll_arena *arena, ll_span text);
/* The same for a few lines that name no engine, which are taken to be this one's. */
ll_status ll_log_read_excerpt(ll_engine_runs *out, ll_arena *arena, ll_span text, ll_server server);
/* Lines `first` to `last`, counted from 1, as far as the text has them. */
ll_span ll_log_lines(ll_span text, uint64_t first, uint64_t last);

#endif
