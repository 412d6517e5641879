/*
 * Bundles (.intoto.jsonl): one envelope a line. The raw bytes behind the records travel as lines of their own, which
 * other in-toto readers skip:  {"carrier": "SHA256", "content": "BASE64"}
 * So does the signer's key, which proves nothing but lets `import` say whom to trust:  {"public_key": "BASE64"}
 */
#ifndef LL_RECEIPTS_BUNDLE_H
#define LL_RECEIPTS_BUNDLE_H

#include "receipts/record.h"

enum {
    LL_LONGEST_BUNDLE_LINE = LL_LARGEST_CARRIER / 3 * 4 + 1024 /* a carrier in base64, and the JSON around it */
};

typedef struct {
    ll_records records;
    ll_carriers carriers;
    LL_LIST(ll_public_key) keys;
    size_t skipped; /* JSON lines that are none of these */
} ll_bundle;

ll_status ll_bundle_encode(ll_span *out, ll_arena *arena, const ll_bundle *bundle);
/* Checks each carrier against its digest, and verifies no signature. A cut-off or malformed line is an error. */
ll_status ll_bundle_decode(ll_bundle *out, ll_arena *arena, const char *text);
/* The same for one line, whose content it adds. */
ll_status ll_bundle_read_line(ll_bundle *bundle, ll_arena *arena, ll_span line);

#endif
