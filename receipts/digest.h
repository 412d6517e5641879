/* SHA-256 digests: record ids, carrier ids and the identities of subjects. */
#ifndef LL_RECEIPTS_DIGEST_H
#define LL_RECEIPTS_DIGEST_H

#include "base/buffer.h"

#include <stdbool.h>

enum {
    LL_DIGEST_LENGTH = 64,
    LL_SHORT_ID = 12
};

/* Lower-case hex. All zeros, the empty string, is "none". */
typedef struct {
    char hex[LL_DIGEST_LENGTH + 1];
} ll_digest;

typedef LL_LIST(ll_digest) ll_digests;

/* Raw bytes behind a record, named by their digest. */
typedef struct {
    ll_digest id;
    ll_span bytes;
} ll_carrier;

typedef LL_LIST(ll_carrier) ll_carriers;

/* The 32 raw bytes of the digest of these parts, one after another. */
ll_status ll_sha256(unsigned char *out, const ll_span *parts, size_t count);
ll_status ll_digest_of(ll_digest *out, ll_span bytes);
/* Gives the next part, which need last only until the next call. False at the end. */
typedef bool (*ll_part_source)(ll_span *part, void *context);
/* For bytes that are never in memory all at once. */
ll_status ll_digest_of_parts(ll_digest *out, ll_part_source next, void *context);
/* 64 hex digits in either case, with or without "sha256:". */
ll_status ll_digest_parse(ll_digest *out, const char *text);
bool ll_digest_is_set(const ll_digest *digest);
/* False when either is unset: two unknowns are not the same thing. */
bool ll_digest_same(const ll_digest *a, const ll_digest *b);
/* For LL_SORT over ll_digests. */
int ll_digest_compare(const void *a, const void *b);
/* Keeps the list sorted and free of repeats, so that it does not depend on the order of arrival. */
void ll_digests_add(ll_digests *list, ll_arena *arena, const ll_digest *digest);
/* In a list that is kept so. */
bool ll_digests_have(const ll_digests *list, const ll_digest *digest);
/* Makes a list so, all at once. */
void ll_digests_sort(ll_digests *list);
bool ll_is_hex(const char *text, size_t shortest, size_t longest);

#endif
