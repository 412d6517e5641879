/* Ed25519 keys. */
#ifndef LL_RECEIPTS_KEY_H
#define LL_RECEIPTS_KEY_H

#include "receipts/digest.h"

#include <stdbool.h>

enum {
    LL_KEY_SIZE = 32,
    LL_SIGNATURE_SIZE = 64
};

typedef struct {
    unsigned char bytes[LL_KEY_SIZE];
    void *prepared; /* private; or NULL */
} ll_public_key;

typedef struct ll_key ll_key;

/* The arena owns a key, and wipes it. */
ll_status ll_key_generate(ll_key **out, ll_arena *arena);
/* From unencrypted PKCS #8 PEM. */
ll_status ll_key_parse(ll_key **out, ll_arena *arena, const char *pem);
const char *ll_key_pem(ll_arena *arena, const ll_key *key);
const ll_public_key *ll_key_public(const ll_key *key);
ll_status ll_key_sign(ll_span *out, ll_arena *arena, const ll_key *key, ll_span message);

/* From PEM, or from the one line of base64 inside it. */
ll_status ll_public_key_parse(ll_public_key *out, ll_arena *arena, const char *text);
/* That one line. */
const char *ll_public_key_line(ll_arena *arena, const ll_public_key *key);
const char *ll_public_key_pem(ll_arena *arena, const ll_public_key *key);
/* "SHA256:...", as OpenSSH and the Go DSSE library compute it. A hint, never a ground for trust. */
ll_status ll_public_key_id(const char **out, ll_arena *arena, const ll_public_key *key);
/* Of its 32 bytes: what names it in a retraction and in a log's name. */
ll_status ll_public_key_digest(ll_digest *out, const ll_public_key *key);
bool ll_public_key_same(const ll_public_key *a, const ll_public_key *b);
/* Makes it and its copies verify faster, for as long as the arena lives. */
ll_status ll_public_key_prepare(ll_public_key *key, ll_arena *arena);
bool ll_public_key_verifies(const ll_public_key *key, ll_span message, ll_span signature);

#endif
