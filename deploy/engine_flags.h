/* vLLM's own spellings on a command line, in a pasted command and in a --config file. */
#ifndef LL_DEPLOY_ENGINE_FLAGS_H
#define LL_DEPLOY_ENGINE_FLAGS_H

#include "base/words.h"
#include "rules/common/options.h"

/* In place of "config", for a file that is not on this machine: the value is its content. */
#define LL_CONFIG_TEXT "config text"
/* Beside a switch that was given a value, as vLLM up to 0.8 took one: the value is the switch's name. */
#define LL_VALUED_SWITCH "valued switch"

typedef enum {
    LL_KNOWN_FLAGS, /* one that no release has is LL_ENOTFOUND: beside our own flags, it is likely a typing error */
    LL_ANY_FLAGS,   /* in a file it may belong to a newer release */
    LL_REAL_FLAGS,  /* the same in a command that vLLM will get, where a spelling that it exits on is an error */
} ll_flag_leniency;

/* Takes the flag at words[*at] and its values, and leaves *at on the last word taken. */
ll_status ll_engine_flag_take(ll_settings *flags, ll_arena *arena, const ll_strings *words, size_t *at,
                              ll_flag_leniency leniency);
/* Flags, with at most one other word, the model. */
ll_status ll_engine_flags_from_words(ll_settings *flags, ll_arena *arena, const ll_strings *words,
                                     ll_flag_leniency leniency);
/* "vllm serve MODEL FLAGS", as words or as one string. Words before it are skipped. */
ll_status ll_engine_flags_from_command(ll_settings *flags, ll_arena *arena, const ll_strings *command);
/* A mapping of flag names to values. */
ll_status ll_engine_flags_from_mapping(ll_settings *flags, ll_arena *arena, const json_t *mapping,
                                       ll_flag_leniency leniency);
/* A --config file, found from `folder`, is read first, so that every other flag overrides it. */
ll_status ll_engine_options(ll_options *out, ll_arena *arena, const ll_settings *flags, const ll_strings *env,
                            const char *folder);

#endif
