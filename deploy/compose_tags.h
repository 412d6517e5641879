/* Compose's !reset and !override, by which a service discards what `extends` would give it. */
#ifndef LL_DEPLOY_COMPOSE_TAGS_H
#define LL_DEPLOY_COMPOSE_TAGS_H

#include "deploy/variables.h"

/* The services of one chain of `extends` that have such tags, as they are written. */
typedef LL_LIST(const json_t *) ll_compose_tagged;

/* A value without its own tag; NULL if that is !reset. */
json_t *ll_compose_untagged(const json_t *value);
/*
 * Call it for a service, and then for each of its bases in turn. It gives the service without its tags, and without
 * what those before it discard. That is the service itself or a copy, which the arena owns.
 */
ll_status ll_compose_apply_tags(const json_t **out, ll_compose_tagged *tagged, ll_unknowns *unknowns,
                                const json_t *service);

#endif
