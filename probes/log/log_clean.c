#include "base/encoding.h"
#include "base/secrets.h"
#include "base/text.h"
#include "probes/log/log.h"
#include "probes/log/powershell.h"

#include <ctype.h>
#include <string.h>

enum {
    PIECE = 64 * 1024, /* of text redacted at once, which keeps the whole linear */
    LONGEST_RECORD = 256 * 1024,
    LONGEST_PREFIX = 256 /* in front of a JSON record */
};

/* The length of a terminal's control sequence, also where a collector has spelled out its escape; else 0. */
static size_t escape_length(ll_span text)
{
    static const char *const openings[] = {"\x1B[", "^[[", "#033[", "\\x1b[", "\\033[", "\xE2\x90\x9B["};
    for (size_t i = 0; i < LL_COUNT(openings); i++) {
        if (*text.data != *openings[i] || !ll_span_starts_with(text, openings[i]))
            continue;
        size_t end = strlen(openings[i]);
        while (end < text.size && end < 32 && text.data[end] >= '0' && text.data[end] <= '?')
            end++;
        if (end < text.size && (i ? text.data[end] == 'm' : isalpha((unsigned char)text.data[end])))
            return end + 1;
    }
    return ll_mark_length(text);
}

/* A carriage return stays only between the frames of a progress bar. */
static void add_plain(ll_buffer *out, ll_span text)
{
    for (size_t at = 0, size; at < text.size; at += size) {
        ll_span rest = {text.data + at, text.size - at};
        for (size = 0; size < rest.size && rest.data[size] >= ' ' && rest.data[size] <= '~' && rest.data[size] != '^' &&
                       rest.data[size] != '#' && rest.data[size] != '\\';)
            size++;
        if (size) {
            ll_buffer_add(out, rest.data, size);
            continue;
        }
        if ((size = escape_length(rest)))
            continue;
        unsigned char c = (unsigned char)*rest.data;
        if (c >= 0x80) {
            uint32_t point = 0;
            size = ll_next_character(&point, rest);
            const char *instead = size == 1 ? "?" : point == 0xA0 ? " " : NULL; /* a web page's no-break space */
            ll_buffer_add(out, instead ? instead : rest.data, instead ? 1 : size);
        } else if (c == '\r' ? rest.size > 1 && rest.data[1] != '\n' && rest.data[1] != '\r'
                             : c == '\n' || c == '\t' || isprint(c)) {
            ll_buffer_add(out, rest.data, 1);
        }
        size += !size;
    }
}

static const char *text_of(const json_t *object, const char *const *keys)
{
    for (; *keys; keys++)
        if (json_is_string(json_object_get(object, *keys)))
            return json_string_value(json_object_get(object, *keys));
    return NULL;
}

/* Each line of a structured record's message, behind what the engine's plain format would put there. */
static void add_message(ll_buffer *out, ll_span prefix, const json_t *record, const char *message)
{
    const char *process = text_of(record, (const char *[]){"processName", NULL});
    const char *level = text_of(record, (const char *[]){"levelname", "level", NULL});
    do {
        size_t length = strcspn(message, "\n");
        add_plain(out, prefix);
        if (process)
            ll_buffer_printf(out, "(%.*s pid=%" JSON_INTEGER_FORMAT ") ",
                             (int)ll_min(40, strspn(process, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
                                                             "0123456789_-")),
                             process, json_integer_value(json_object_get(record, "process")));
        for (size_t i = 0; level && i < 8 && isalpha((unsigned char)level[i]); i++)
            ll_buffer_printf(out, level[i + 1] ? "%c" : "%c ", toupper((unsigned char)level[i]));
        add_plain(out, (ll_span){message, length});
        ll_buffer_puts(out, "\n");
        message += length + (message[length] == '\n');
    } while (*message && out->size <= LL_LOG_LIMIT);
}

/* Docker's json-file, journald's and the cloud collectors' records, and Python's JSON logging. */
static bool add_record(ll_buffer *out, ll_span line)
{
    const char *open = memchr(line.data, '{', ll_min(line.size, LONGEST_PREFIX));
    ll_span prefix = {line.data, open ? (size_t)(open - line.data) : line.size};
    if (!ll_span_starts_with((ll_span){open, line.size - prefix.size}, "{\"") || line.size > LONGEST_RECORD)
        return false;
    json_t *record = json_loadb(open, line.size - prefix.size, 0, NULL);
    const char *written = json_object_get(record, "stream") ? text_of(record, (const char *[]){"log", NULL}) : NULL;
    const char *message = text_of(record, (const char *[]){"message", "msg", "MESSAGE", "textPayload", "log", NULL});
    const char *trace = text_of(record, (const char *[]){"exc_info", "exception", NULL});
    bool wrapped =
        message && (!prefix.size || json_object_get(record, "levelname") || json_object_get(record, "level"));
    if (wrapped && written) /* which holds its own line end, unless the next record continues it */
        add_plain(out, ll_span_of(written));
    else if (wrapped)
        add_message(out, prefix, record, message);
    if (wrapped && trace)
        add_message(out, prefix, record, trace);
    json_decref(record);
    return wrapped;
}

static ll_span plain_text(ll_arena *arena, ll_span text)
{
    ll_buffer out = {.arena = arena};
    /* Where lines end in a carriage return alone, there is no telling them from the frames of a progress bar. */
    char ending = memchr(text.data, '\n', text.size) ? '\n' : '\r';
    ll_buffer_reserve(&out, text.size);
    for (size_t at = 0; at < text.size && out.size <= LL_LOG_LIMIT;) {
        const char *end = memchr(text.data + at, ending, text.size - at);
        ll_span line = {text.data + at, end ? (size_t)(end - text.data) - at : text.size - at};
        if (!add_record(&out, line)) {
            add_plain(&out, line);
            ll_buffer_puts(&out, end ? "\n" : "");
        }
        at += line.size + 1;
    }
    return ll_buffer_span(&out);
}

/* A piece ends with a line where it can, and never inside a private key. */
static size_t piece_size(ll_span text)
{
    if (text.size <= PIECE)
        return text.size;
    const char *key = memmem(text.data + PIECE / 2, PIECE / 2, "-----BEGIN", strlen("-----BEGIN"));
    size_t size = key ? (size_t)(key - text.data) : PIECE;
    for (const char *separator = "\n\r "; *separator; separator++) {
        const char *end = memrchr(text.data + PIECE / 4, *separator, size - PIECE / 4);
        if (end)
            return (size_t)(end - text.data) + 1;
    }
    return size;
}

static ll_status add_redacted(ll_buffer *out, ll_span piece)
{
    ll_arena *scratch = NULL;
    const char *redacted = NULL;
    LL_TRY(ll_arena_new(&scratch));
    ll_status status = ll_redact(&redacted, scratch, piece);
    if (status == LL_OK)
        ll_buffer_puts(out, redacted);
    ll_arena_free(scratch);
    return status;
}

ll_status ll_log_clean(ll_span *out, ll_arena *arena, ll_span bytes)
{
    ll_arena *scratch = NULL;
    ll_buffer kept = {.arena = arena};
    ll_status status = LL_OK;
    LL_TRY(ll_arena_new(&scratch));
    LL_STEP(ll_text_decode(&bytes, scratch));
    ll_span text = bytes.size ? plain_text(scratch, ll_powershell_undo(scratch, bytes)) : bytes;
    LL_STEP(ll_arena_status(scratch));
    if (text.size > LL_LOG_LIMIT)
        LL_STEP(ll_fail(LL_EINVALID, "as plain lines it is larger than the limit of %s; keep the last start",
                        ll_size_text(scratch, LL_LOG_LIMIT)));
    ll_buffer_reserve(&kept, text.size + text.size / 16);
    for (size_t at = 0, size; at < text.size; at += size) {
        size = piece_size((ll_span){text.data + at, text.size - at});
        LL_STEP(add_redacted(&kept, (ll_span){text.data + at, size}));
    }
    *out = ll_buffer_span(&kept);
    status = ll_arena_status(arena);
done:
    ll_arena_free(scratch);
    return status;
}
