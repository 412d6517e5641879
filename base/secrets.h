/* Removing secrets from what is about to be stored. */
#ifndef LL_BASE_SECRETS_H
#define LL_BASE_SECRETS_H

#include "base/buffer.h"

#include <stdbool.h>

#define LL_REDACTED "[removed]"

/* Whether a variable, flag or key is named as secrets are: HF_TOKEN and api-key, but not max-num-batched-tokens. */
bool ll_names_a_secret(const char *name);
/* Replaces each occurrence of a value that is known to be secret. */
ll_span ll_redact_value(ll_arena *arena, ll_span text, const char *secret);
/* Replaces only what is a secret by its shape: passwords in URLs, private keys and well-known tokens. */
ll_status ll_redact_shapes(const char **text, ll_arena *arena);
/* For a file that is stored as written: fails if it has one of those. */
ll_status ll_refuse_secrets(ll_arena *arena, const char *text, const char *path);
/*
 * Also replaces what follows a secret's name, and the values of this process's own secret variables. A secret with no
 * such sign stays.
 */
ll_status ll_redact(const char **out, ll_arena *arena, ll_span text);

#endif
