/* A bounded cursor over the start of a GGUF file. */
#ifndef LL_PROBES_CHECKPOINT_GGUF_STREAM_H
#define LL_PROBES_CHECKPOINT_GGUF_STREAM_H

#include "probes/checkpoint/source.h"

/* The first fault is sticky: after it numbers read as 0 and bytes as empty, so only loops need to ask. */
typedef struct {
    ll_arena *arena;
    const ll_source *source; /* NULL where `fetched` is all that there is */
    const ll_source_file *file;
    ll_span fetched;
    uint64_t at;
    ll_status status;
    ll_damage damage;
    const char *irregular; /* no fault, so reading goes on */
} ll_gguf_stream;

static inline bool ll_gguf_sound(const ll_gguf_stream *stream)
{
    return stream->status == LL_OK && !stream->damage.text;
}

void ll_gguf_damaged(ll_gguf_stream *stream, ll_damage_kind kind, const char *format, ...) LL_PRINTF(3, 4);
/* What is not damage, but beyond this reader. */
void ll_gguf_unreadable(ll_gguf_stream *stream, const char *format, ...) LL_PRINTF(2, 3);

/* Faults at once, before anything is fetched, unless `count` things of at least `size` bytes can follow. */
void ll_gguf_expect(ll_gguf_stream *stream, uint64_t count, size_t size);
/* These spans live as long as the arena. */
ll_span ll_gguf_take(ll_gguf_stream *stream, uint64_t size);
ll_span ll_gguf_string(ll_gguf_stream *stream);
/* Unsigned and little-endian, of `width` bytes. */
uint64_t ll_gguf_number(ll_gguf_stream *stream, size_t width);

#endif
