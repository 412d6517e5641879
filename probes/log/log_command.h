/* The command that started an engine, as far as its log shows it. */
#ifndef LL_PROBES_LOG_LOG_COMMAND_H
#define LL_PROBES_LOG_LOG_COMMAND_H

#include "base/buffer.h"
#include "receipts/run.h"

typedef struct {
    ll_strings words;    /* from the engine's program on; without a model where the log names none */
    uint64_t line;       /* that they come from; 0 where no line has any flag */
    bool whole;          /* the line has every flag that was given, and not only the main settings */
    ll_strings left_out; /* flags whose values could not be written back */
} ll_logged_command;

/* `text` is the cleaned log that `run` was read from. `after` is the last line of the start before it, or 0. */
ll_status ll_log_command_read(ll_logged_command *out, ll_arena *arena, ll_span text, const ll_engine_run *run,
                              uint64_t after);

#endif
