/* A pasted command, with what stands in front of its engine: a shell's commands, wrappers and `docker run`. */
#ifndef LL_DEPLOY_PASTED_H
#define LL_DEPLOY_PASTED_H

#include "deploy/request.h"

/* Lays a command, as words or as one string, over a request. Files that it names are read, and nothing is run. */
ll_status ll_pasted_read(ll_request *request, ll_arena *arena, const ll_strings *command);
/* Fails if the command leaves open a variable that steers the engine, and nothing else gives it. */
ll_status ll_pasted_require_settled(const ll_request *request, ll_arena *arena);
/* For a command whose engine starts in a container. */
void ll_pasted_warn_of_gpus(ll_request *request, ll_arena *arena, const ll_options *options);
/* Sets the request's model from the one that the engine names. */
ll_status ll_pasted_find_model(ll_request *request, ll_arena *arena, const char *named);

#endif
