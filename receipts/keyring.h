/* The user's own keys, in the XDG config folder: NAME.key, and NAME.pub for others to verify with. */
#ifndef LL_RECEIPTS_KEYRING_H
#define LL_RECEIPTS_KEYRING_H

#include "receipts/key.h"

/* `loadline` signs with the first and the CUDA programs with the second. */
typedef enum {
    LL_AUTHOR_KEY,
    LL_PROBE_KEY,
} ll_own_key;

ll_status ll_keyring_folder(const char **out, ll_arena *arena);
/* LL_ENOTFOUND if the user has no such key yet. */
ll_status ll_keyring_load(ll_key **out, ll_arena *arena, ll_own_key which);
/* Makes the key on first use. */
ll_status ll_keyring_ensure(ll_key **out, ll_arena *arena, ll_own_key which);
/* A private key from any PEM file. */
ll_status ll_key_read(ll_key **out, ll_arena *arena, const char *path);

#endif
