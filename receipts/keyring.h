/* The user's own keys, in the XDG config folder: NAME.key, and NAME.pub for others to verify with. */
#ifndef LL_RECEIPTS_KEYRING_H
#define LL_RECEIPTS_KEYRING_H

#include "receipts/key.h"

/* `loadline` signs with the first and the CUDA programs with the second. */
typedef enum {
    LL_AUTHOR_KEY,
    LL_PROBE_KEY,
} ll_own_key;

extern const char *const ll_own_key_names[2];
/* Each may hold its key's PEM text, which then stands in for the file. */
extern const char *const ll_key_variables[2];

/* `ending` is "key" or "pub". */
ll_status ll_keyring_path(const char **out, ll_arena *arena, ll_own_key which, const char *ending);
/* LL_ENOTFOUND if the user has no such key yet. */
ll_status ll_keyring_load(ll_key **out, ll_arena *arena, ll_own_key which);
/* Makes the key on first use. */
ll_status ll_keyring_ensure(ll_key **out, ll_arena *arena, ll_own_key which);
/* A private key from any PEM file. */
ll_status ll_key_read(ll_key **out, ll_arena *arena, const char *path);

#endif
