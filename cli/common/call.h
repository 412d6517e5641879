/* One run of a command: what it was given, and what it will print. */
#ifndef LL_CLI_COMMON_CALL_H
#define LL_CLI_COMMON_CALL_H

#include "base/buffer.h"
#include "rules/common/options.h"

typedef struct {
    ll_arena *arena;
    const char *program;
    ll_strings operands;
    ll_settings flags;        /* in the order given, with "true" for a switch */
    ll_settings engine_flags; /* vLLM's own, as ll_options_set takes them */
    ll_strings rest;          /* the words after "--" */
    bool json;
    ll_buffer out; /* goes to standard output, and only if the command succeeds */
    bool verbatim; /* `out` is raw bytes, to be kept from a terminal alone */
    int exit_code; /* of a command that succeeds */
} ll_call;

/* Its value, or NULL. For a flag that may be repeated, the last. */
const char *ll_call_flag(const ll_call *call, const char *name);
ll_strings ll_call_flags(const ll_call *call, const char *name);
/* --timeout, given as whole seconds or as in "30m": from 1 to `most` seconds, and `usual` without it. */
ll_status ll_call_timeout(uint64_t *seconds, const ll_call *call, uint32_t usual, uint32_t most);
/* Prints a new JSON value, and releases it. */
ll_status ll_call_print_json(ll_call *call, json_t *value);

#endif
