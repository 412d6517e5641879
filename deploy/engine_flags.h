/* An engine's flags: on our own command line, in a pasted command and in a --config file. */
#ifndef LL_DEPLOY_ENGINE_FLAGS_H
#define LL_DEPLOY_ENGINE_FLAGS_H

#include "rules/engine/vllm/vllm.h"

/* In place of "config", for a file that is not on this machine: the value is its content. */
#define LL_CONFIG_TEXT "config text"

/* These two read flags that come with no command, which are vLLM's. See ll_vllm_take_flag. */
ll_status ll_engine_flag_take(ll_settings *flags, ll_arena *arena, const ll_strings *words, size_t *at,
                              ll_flag_leniency leniency);
/* Flags, with at most one other word, the model. */
ll_status ll_engine_flags_from_words(ll_settings *flags, ll_arena *arena, const ll_strings *words,
                                     ll_flag_leniency leniency);
/* A command as words or as one string, of which all before the engine is skipped. */
ll_status ll_server_command_read(ll_server *out, ll_settings *flags, ll_arena *arena, const ll_strings *command);
/* A mapping of flag names to values, for an engine whose --config is read. */
ll_status ll_engine_flags_from_mapping(ll_settings *flags, ll_arena *arena, ll_server server, const json_t *mapping,
                                       ll_flag_leniency leniency);
/* Whether it names a --config file that is read. */
bool ll_flag_is_config(ll_server server, const ll_setting *flag);
/* A --config file, found from `folder`, is read first, so that every other flag overrides it. */
ll_status ll_server_options(ll_options *out, ll_arena *arena, ll_server server, const ll_settings *flags,
                            const ll_strings *env, const char *folder);

#endif
