#include "probes/checkpoint/scanner.h"

#include "base/bytes.h"

#include <jansson.h>

enum {
    DEEPEST = 128
};

#define EVERY_BYTE(value) (UINT64_C(0x0101010101010101) * (value))

ll_scanner ll_scan_start(ll_arena *arena, ll_span text)
{
    return (ll_scanner){.arena = arena, .start = text.data, .at = text.data, .end = text.data + text.size};
}

void ll_scan_fault(ll_scanner *scanner, const char *what)
{
    if (!scanner->fault) {
        scanner->fault = what;
        scanner->fault_offset = (size_t)(scanner->at - scanner->start);
    }
    scanner->at = scanner->end;
}

/* The next character that is not a blank; NUL at the end. */
static inline char peek(ll_scanner *scanner)
{
    for (; scanner->at < scanner->end; scanner->at++) {
        char next = *scanner->at;
        if (next > ' ' || (next != ' ' && next != '\n' && next != '\r' && next != '\t'))
            return next;
    }
    return '\0';
}

static inline bool take(ll_scanner *scanner, char wanted)
{
    if (peek(scanner) != wanted)
        return false;
    scanner->at++;
    return true;
}

ll_status ll_scan_finish(ll_scanner *scanner)
{
    peek(scanner);
    if (scanner->at != scanner->end)
        ll_scan_fault(scanner, "text after the end of the JSON");
    LL_TRY(ll_arena_status(scanner->arena));
    return scanner->fault ? ll_fail(LL_EINVALID, "%s at byte %zu", scanner->fault, scanner->fault_offset) : LL_OK;
}

void ll_scan_open(ll_scanner *scanner, char bracket)
{
    if (!take(scanner, bracket))
        ll_scan_fault(scanner, bracket == '{' ? "expected an object" : "expected a list");
    scanner->first = true;
}

static inline bool next(ll_scanner *scanner, char closing)
{
    bool first = scanner->first;
    scanner->first = false;
    if (take(scanner, closing))
        return false;
    if (!first && !take(scanner, ','))
        ll_scan_fault(scanner, "expected a comma or a closing bracket");
    return !scanner->fault;
}

bool ll_scan_member(ll_scanner *scanner, ll_span *key)
{
    if (!next(scanner, '}'))
        return false;
    *key = ll_scan_string(scanner);
    if (!take(scanner, ':'))
        ll_scan_fault(scanner, "expected a colon");
    return !scanner->fault;
}

char ll_scan_peek(ll_scanner *scanner)
{
    return (char)peek(scanner);
}

bool ll_scan_item(ll_scanner *scanner)
{
    return next(scanner, ']');
}

/* Escapes, other scripts and numbers that nobody reads are rare here, so Jansson takes those tokens. */
static ll_span delegate(ll_scanner *scanner, const char *token, size_t size)
{
    ll_span text = ll_span_of("");
    json_t *value = json_loadb(token, size, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);
    if (json_is_string(value)) {
        text.data = ll_copy(scanner->arena, json_string_value(value), json_string_length(value));
        text.size = ll_arena_status(scanner->arena) == LL_OK ? json_string_length(value) : 0;
    }
    if (value)
        scanner->at = token + size;
    else
        ll_scan_fault(scanner, *token == '"' ? "a malformed string" : "a malformed value");
    json_decref(value);
    return text;
}

/* Skips printable ASCII other than a quote or a backslash, eight bytes at a time. */
static inline const char *skip_plain(const char *at, const char *end)
{
    for (uint64_t word = 0; end - at >= 8; at += 8) {
        memcpy(&word, at, sizeof word);
        uint64_t special = (word | (word - EVERY_BYTE(' ')) | ((word ^ EVERY_BYTE('"')) - EVERY_BYTE(1)) |
                            ((word ^ EVERY_BYTE('\\')) - EVERY_BYTE(1))) &
                           EVERY_BYTE(0x80);
        if (special && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)
            return at + __builtin_ctzll(special) / 8;
        if (special)
            break;
    }
    while (at < end && (signed char)*at >= ' ' && *at != '"' && *at != '\\')
        at++;
    return at;
}

ll_span ll_scan_string(ll_scanner *scanner)
{
    if (peek(scanner) != '"') {
        ll_scan_fault(scanner, "expected a string");
        return ll_span_of("");
    }
    const char *quote = scanner->at, *at = skip_plain(quote + 1, scanner->end);
    if (at < scanner->end && *at == '"') {
        scanner->at = at + 1;
        return (ll_span){quote + 1, (size_t)(at - quote - 1)};
    }
    while (at < scanner->end && *at != '"')
        at += *at == '\\' && at + 1 < scanner->end ? 2 : 1;
    return delegate(scanner, quote, (size_t)(at - quote) + (at < scanner->end));
}

uint64_t ll_scan_count(ll_scanner *scanner)
{
    enum {
        MOST_DIGITS = 19
    };
    uint64_t count = 0;
    peek(scanner);
    const char *first = scanner->at, *at = first;
    for (; at < scanner->end && *at >= '0' && *at <= '9'; at++)
        count = count * 10 + (uint64_t)(*at - '0');
    if (at == first || (*first == '0' && at > first + 1) || at - first > MOST_DIGITS || count > LL_BYTES_MAX) {
        ll_scan_fault(scanner, "expected a whole number below 2^63");
        return 0;
    }
    scanner->at = at;
    return count;
}

static void skip(ll_scanner *scanner, size_t depth)
{
    ll_span key;
    char first = peek(scanner);
    if (depth == DEEPEST) {
        ll_scan_fault(scanner, "nesting that is too deep");
    } else if (first == '{' || first == '[') {
        ll_scan_open(scanner, first);
        while (first == '{' ? ll_scan_member(scanner, &key) : ll_scan_item(scanner))
            skip(scanner, depth + 1);
    } else if (first == '"') {
        ll_scan_string(scanner);
    } else {
        const char *at = scanner->at;
        while (at < scanner->end && !strchr(",]} \t\r\n", *at))
            at++;
        ll_span word = {scanner->at, (size_t)(at - scanner->at)};
        if (!word.size)
            ll_scan_fault(scanner, "expected a value");
        else if (LL_SPAN_IS(word, "NaN") || LL_SPAN_IS(word, "Infinity") || LL_SPAN_IS(word, "-Infinity"))
            scanner->at = at;
        else
            delegate(scanner, word.data, word.size);
    }
}

bool ll_scan_null(ll_scanner *scanner)
{
    if (peek(scanner) != 'n')
        return false;
    skip(scanner, 0);
    return true;
}

void ll_scan_skip(ll_scanner *scanner)
{
    skip(scanner, 0);
}
