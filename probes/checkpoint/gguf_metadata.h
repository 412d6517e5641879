/* The keys and values of a GGUF header. */
#ifndef LL_PROBES_CHECKPOINT_GGUF_METADATA_H
#define LL_PROBES_CHECKPOINT_GGUF_METADATA_H

#include "probes/checkpoint/gguf_stream.h"

/* Reads `count` pairs, and puts those that ll_gguf keeps into the object `kept`. */
void ll_gguf_metadata(json_t *kept, ll_gguf_stream *stream, uint64_t count);

#endif
