/* Removing secrets from what is about to be stored. */
#ifndef LL_PROBES_SECRETS_H
#define LL_PROBES_SECRETS_H

#include "base/buffer.h"

#include <stdbool.h>

#define LL_REDACTED "[removed]"

/* Whether a variable, flag or key is named as secrets are: HF_TOKEN and api-key, but not max-num-batched-tokens. */
bool ll_names_a_secret(const char *name);
/*
 * Replaces what follows such a name, passwords in URLs, private keys, tokens of well-known shapes, and the values of
 * this process's own secret variables. A secret with no such sign stays.
 */
ll_status ll_redact(const char **out, ll_arena *arena, ll_span text);

#endif
