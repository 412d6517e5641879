/*
 * One GGUF header: "GGUF", a version, two counts, the metadata, then each tensor's name, shape, type and offset.
 * Nothing gives its length, so it is fetched as it is parsed.
 */
#ifndef LL_PROBES_CHECKPOINT_GGUF_H
#define LL_PROBES_CHECKPOINT_GGUF_H

#include "probes/checkpoint/source.h"
#include "probes/checkpoint/tally.h"

#define LL_GGUF_MAGIC "GGUF"

typedef struct {
    ll_span bytes;    /* up to the end of the last tensor's record */
    ll_span metadata; /* as a JSON object: numbers, short texts and short lists of numbers, without the tokenizer */
    ll_names tensors;
    ll_tally tally;
    uint64_t file_bytes;   /* with the last tensor padded, as writers do and readers do not ask */
    uint64_t part, parts;  /* of a split model, counted from 0; a whole one has 1 part */
    ll_maybe all_tensors;  /* in all the parts */
    ll_damage damage;      /* its text is NULL for a sound file, and its file is the caller's to fill in */
    const char *irregular; /* what llama.cpp refuses, though the format allows it; or NULL */
} ll_gguf;

/*
 * A malformed file is a result, with its damage. A failure means that this reader cannot tell, as with a
 * version or a tensor type newer than it.
 */
ll_status ll_gguf_read(ll_gguf *out, ll_arena *arena, const ll_source *source, const ll_source_file *file);
/* The same for a kept header, with no file to hold its sizes against. */
ll_status ll_gguf_parse(ll_gguf *out, ll_arena *arena, ll_span header);

#endif
