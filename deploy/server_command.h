/* The command line of any engine that can be launched: vLLM, SGLang, or llama.cpp's server. */
#ifndef LL_DEPLOY_SERVER_COMMAND_H
#define LL_DEPLOY_SERVER_COMMAND_H

#include "rules/common/options.h"

/*
 * A command as words or as one string, of which all before the engine is skipped. Each engine's flags come under their
 * long names. Pass both results on to ll_server_options.
 */
ll_status ll_server_command_read(ll_server *out, ll_settings *flags, ll_arena *arena, const ll_strings *command);
/*
 * As ll_engine_options. For the other engines it sets the model, revision, parallel sizes and context of one request,
 * and every flag is in `given`.
 */
ll_status ll_server_options(ll_options *out, ll_arena *arena, ll_server server, const ll_settings *flags,
                            const ll_strings *env, const char *folder);

#endif
