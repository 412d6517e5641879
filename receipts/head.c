#include "receipts/head.h"

#include "base/text.h"
#include "receipts/base64.h"
#include "receipts/digest.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define ORIGIN "loadline/"
#define DASH "\xE2\x80\x94"

enum {
    HALF = LL_WRITER_LENGTH / 2,
    HINT_SIZE = 4,
    LINES = 6
};

bool ll_writer_belongs_to(const char *writer, const ll_public_key *key)
{
    ll_digest digest;
    return strspn(writer, "0123456789abcdef") == LL_WRITER_LENGTH && !writer[LL_WRITER_LENGTH] &&
           ll_public_key_digest(&digest, key) == LL_OK && strncmp(writer, digest.hex, HALF) == 0;
}

ll_status ll_head_begin(ll_head *out, const ll_public_key *key, ll_span unique)
{
    ll_digest first, second;
    *out = (ll_head){.key = *key};
    LL_TRY(ll_public_key_digest(&first, key));
    LL_TRY(ll_digest_of(&second, unique));
    snprintf(out->writer, sizeof out->writer, "%.*s%.*s", HALF, first.hex, HALF, second.hex);
    return ll_frontier_root(&out->tree.root, &(ll_frontier){0});
}

static const char *body_of(ll_arena *arena, const ll_head *head)
{
    return ll_format(arena, ORIGIN "%s\n%" PRIu64 "\n%s\ntime %s\nkey %s\n", head->writer, head->tree.size,
                     ll_base64_encode(arena, (ll_span){(const char *)head->tree.root.bytes, LL_HASH_SIZE}),
                     ll_time_text(arena, head->signed_at), ll_public_key_line(arena, &head->key));
}

static ll_status note_of(const char **out, ll_arena *arena, const ll_head *head, ll_span signature)
{
    ll_hash hint;
    ll_buffer field = {.arena = arena};
    const char *name = ll_format(arena, ORIGIN "%s", head->writer);
    LL_TRY(ll_sha256(hint.bytes,
                     (ll_span[]){ll_span_of(name), {"\n\1", 2}, {(const char *)head->key.bytes, LL_KEY_SIZE}}, 3));
    ll_buffer_add(&field, hint.bytes, HINT_SIZE);
    ll_buffer_add(&field, signature.data, signature.size);
    *out = ll_format(arena, "%s\n" DASH " %s %s\n", body_of(arena, head), name,
                     ll_base64_encode(arena, ll_buffer_span(&field)));
    return ll_arena_status(arena);
}

ll_status ll_head_sign(ll_head *head, ll_arena *arena, const ll_key *key)
{
    ll_span signature;
    LL_TRY(ll_key_sign(&signature, arena, key, ll_span_of(body_of(arena, head))));
    return note_of(&head->note, arena, head, signature);
}

static bool read_lines(ll_head *out, ll_span *signature, ll_arena *arena, const char *const *line)
{
    ll_span root, field;
    const char *last = strrchr(line[LINES - 1], ' ');
    if (!last || !ll_starts_with(line[0], ORIGIN) || !ll_starts_with(line[3], "time ") ||
        !ll_starts_with(line[4], "key ") || ll_parse_count(&out->tree.size, line[1]) != LL_OK ||
        ll_base64_decode(&root, arena, line[2]) != LL_OK || root.size != LL_HASH_SIZE ||
        ll_time_parse(&out->signed_at, line[3] + strlen("time ")) != LL_OK ||
        ll_public_key_parse(&out->key, arena, line[4] + strlen("key ")) != LL_OK ||
        ll_base64_decode(&field, arena, last + 1) != LL_OK || field.size != HINT_SIZE + LL_SIGNATURE_SIZE)
        return false;
    snprintf(out->writer, sizeof out->writer, "%s", line[0] + strlen(ORIGIN));
    memcpy(out->tree.root.bytes, root.data, LL_HASH_SIZE);
    *signature = (ll_span){field.data + HINT_SIZE, LL_SIGNATURE_SIZE};
    return true;
}

/* Writing it again must give the same bytes, so that every byte of a note matters. */
ll_status ll_head_open(ll_head *out, ll_arena *arena, const char *note)
{
    ll_span signature;
    ll_strings lines = ll_split(arena, note, "\n");
    *out = (ll_head){0};
    if (lines.count != LINES || !read_lines(out, &signature, arena, lines.items) ||
        note_of(&out->note, arena, out, signature) != LL_OK || !ll_equal(out->note, note))
        return ll_fail(LL_EINVALID, "its head is malformed, or of a later format");
    if (!ll_writer_belongs_to(out->writer, &out->key) ||
        !ll_public_key_verifies(&out->key, ll_span_of(body_of(arena, out)), signature))
        return ll_fail(LL_EINVALID, "its head is not signed by the log's own key");
    return LL_OK;
}
