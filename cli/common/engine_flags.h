/* vLLM's own spellings on a command line, in a pasted command and in a --config file. */
#ifndef LL_CLI_COMMON_ENGINE_FLAGS_H
#define LL_CLI_COMMON_ENGINE_FLAGS_H

#include "rules/options.h"

/* In place of "config", for a file that is not on this machine: the value is its content. */
#define LL_CONFIG_TEXT "config text"

typedef enum {
    LL_KNOWN_FLAGS, /* one that no release has is LL_ENOTFOUND: beside our own flags, it is likely a typing error */
    LL_ANY_FLAGS,   /* in a pasted command it may belong to a newer release */
} ll_flag_leniency;

/* Takes the flag at words[*at] and its values, and leaves *at on the last word taken. */
ll_status ll_engine_flag_take(ll_settings *flags, ll_arena *arena, const ll_strings *words, size_t *at,
                              ll_flag_leniency leniency);
/* Flags, with at most one other word, the model. */
ll_status ll_engine_flags_from_words(ll_settings *flags, ll_arena *arena, const ll_strings *words);
/* "[NAME=VALUE ...] vllm serve MODEL FLAGS", as words or as one string. `env` gets the assignments. */
ll_status ll_engine_flags_from_command(ll_settings *flags, ll_strings *env, ll_arena *arena, const ll_strings *command);
/* A mapping of flag names to values. */
ll_status ll_engine_flags_from_mapping(ll_settings *flags, ll_arena *arena, const json_t *mapping,
                                       ll_flag_leniency leniency);
/* A --config file, found from `folder`, is read first, so that every other flag overrides it. */
ll_status ll_engine_options(ll_options *out, ll_arena *arena, const ll_settings *flags, const ll_strings *env,
                            const char *folder);

bool ll_word_is_flag(const char *word);
bool ll_word_is_assignment(const char *word);
/* A pipe, a redirection or the like. */
bool ll_word_ends_command(const char *word);
/* Splits as a shell would, without expanding anything. */
ll_status ll_shell_split(ll_strings *out, ll_arena *arena, const char *text);

#endif
