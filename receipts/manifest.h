/* The checkpoint manifest record: one copy of a checkpoint at one observation. Damage belongs here, not to a layout. */
#ifndef LL_RECEIPTS_MANIFEST_H
#define LL_RECEIPTS_MANIFEST_H

#include "receipts/blob_id.h"
#include "receipts/fields.h"

typedef enum {
    LL_DAMAGE_MISSING,
    LL_DAMAGE_TRUNCATED,
    LL_DAMAGE_LFS_POINTER,
    LL_DAMAGE_HEADER,  /* not a sound header, or that of another part */
    LL_DAMAGE_OFFSETS, /* overlaps, holes, sizes that do not match their shapes, or bytes past the last tensor */
    LL_DAMAGE_INDEX,   /* the index is malformed, or disagrees with the headers */
} ll_damage_kind;

typedef struct {
    ll_damage_kind kind;
    const char *file;
    const char *text; /* follows the file's name: "is missing" */
} ll_damage;

/* What Loadline reads past, and an engine does not. */
typedef enum {
    LL_NOTE_BOM,
    LL_NOTE_UTF16,
    LL_NOTE_LETTER_CASE, /* the detail is the name that an engine looks for */
    LL_NOTE_ADAPTER,     /* the detail is its base model, where it names one */
    LL_NOTE_IRREGULAR,   /* a header that can be read; the detail follows the file's name, and says who will not */
} ll_note_kind;

typedef struct {
    ll_note_kind kind;
    const char *file;
    const char *detail; /* or NULL */
} ll_note;

typedef struct {
    const char *name;
    uint64_t size;
    ll_digest header;  /* a carrier; unset where there is no whole header */
    ll_digest content; /* the whole file's digest, where the Hub gives it */
    ll_blob_id blob;   /* what it gives for a small companion instead */
} ll_shard;

typedef LL_LIST(ll_shard) ll_shards;

typedef enum {
    LL_ORIGIN_DISK,
    LL_ORIGIN_HUB,
} ll_origin;

typedef struct {
    ll_origin origin;
    const char *location;            /* an absolute path, or "org/name" on the Hub, with ":FILE" for GGUF */
    const char *repository, *commit; /* on the Hub, or by a cache snapshot's path; else NULL */
    const char *endpoint;            /* the Hub or mirror that served it, or NULL */
    bool fragment;                   /* one shard of several, named on its own: not a checkpoint that could be served */
    ll_shards shards;
    /* No part of the layout, but of the content: what an engine may load with the shards or in their place, and
     * files that it reads otherwise than Loadline does. */
    ll_shards beside;
    ll_shards companions;   /* the tokenizer, pooling settings and the checkpoint's own code */
    bool companion_digests; /* they come with the Hub's digests, which manifests of 0.1.0 lack */
    ll_digest index;        /* a carrier, or unset */
    ll_strings set_aside;   /* weights beside it that are not part of this checkpoint */
    LL_LIST(ll_note) notes;
    LL_LIST(ll_damage) damage;
    ll_digest layout; /* unset if there is damage: no partial census is kept */
} ll_manifest;

/* What a ledger files it under: the path, or "org/name@COMMIT". */
const char *ll_manifest_name(ll_arena *arena, const ll_manifest *manifest);
/* The content's identity, over the layout and every file's digest. Unset where one of them is unknown. */
ll_status ll_manifest_content(ll_digest *out, ll_arena *arena, const ll_manifest *manifest);

/* A new value, or NULL. */
json_t *ll_manifest_encode(const ll_manifest *manifest);
ll_status ll_manifest_decode(ll_manifest *out, ll_arena *arena, const json_t *predicate);
/* A list of files, as a part of a record; NULL for an empty one. */
json_t *ll_files_encode(const ll_shards *files);
ll_shards ll_field_files(ll_fields fields, ll_arena *arena, const char *key);

#endif
