/* A seal: the digest of every shard of one copy on disk, with the stamps that tell whether they are still those files.
 */
#ifndef LL_RECEIPTS_SEAL_H
#define LL_RECEIPTS_SEAL_H

#include "receipts/fields.h"
#include "receipts/manifest.h"
#include "receipts/record.h"

typedef struct {
    const char *name;
    uint64_t size, inode;
    uint64_t modified_ns, changed_ns; /* mtime can be set back; ctime cannot */
    uint64_t device;                  /* not compared: it changes when a container restarts */
    ll_digest content;                /* unset in a stamp that was not hashed */
    bool beside;                      /* one of the manifest's files beside the shards */
} ll_stamp;

typedef LL_LIST(ll_stamp) ll_stamps;

typedef struct {
    const char *location;
    ll_digest layout;
    ll_stamps shards; /* in the manifest's order */
    bool by_launch;
    ll_digest record;
} ll_seal;

typedef LL_LIST(ll_seal) ll_seals;

bool ll_stamp_same(const ll_stamp *a, const ll_stamp *b);
/* Whether the files with these stamps, which have this layout, are the ones that were hashed. */
bool ll_seal_holds(const ll_seal *seal, const ll_digest *layout, const ll_stamps *present);
/* The same identity as ll_manifest_content gives a Hub revision with these files. */
ll_status ll_seal_content(ll_digest *out, ll_arena *arena, const ll_seal *seal);

/* New values, or NULL. */
json_t *ll_stamp_encode(const ll_stamp *stamp);
json_t *ll_seal_encode(const ll_seal *seal);
ll_stamps ll_field_stamps(ll_fields fields, ll_arena *arena, const char *key, ll_need digests);
ll_seal ll_field_seal(ll_fields fields, ll_arena *arena, const ll_record *record);

#endif
