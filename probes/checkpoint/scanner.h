/*
 * A streaming JSON reader for safetensors headers and indexes, which run to tens of megabytes. It builds no tree and
 * accepts what Jansson accepts, and Python's NaN and infinities. The first fault sticks: later calls read nothing, and
 * ll_scan_finish reports it.
 */
#ifndef LL_PROBES_CHECKPOINT_SCANNER_H
#define LL_PROBES_CHECKPOINT_SCANNER_H

#include "base/buffer.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    ll_arena *arena; /* for strings with escapes; all others point into the text */
    const char *start, *at, *end;
    const char *fault; /* or NULL */
    size_t fault_offset;
    bool first; /* no member has been read since the last opening bracket */
} ll_scanner;

ll_scanner ll_scan_start(ll_arena *arena, ll_span text);
/* Requires that only blanks are left. */
ll_status ll_scan_finish(ll_scanner *scanner);
void ll_scan_fault(ll_scanner *scanner, const char *what);

/* `bracket` is '{' or '['. */
void ll_scan_open(ll_scanner *scanner, char bracket);
/* Moves to the next member's value and gives its key; false, past the closing bracket, when there is none. */
bool ll_scan_member(ll_scanner *scanner, ll_span *key);
bool ll_scan_item(ll_scanner *scanner);

ll_span ll_scan_string(ll_scanner *scanner);
/* A whole number from 0 to 2^63 - 1. */
uint64_t ll_scan_count(ll_scanner *scanner);
/* Takes a null, if that is what comes next. */
bool ll_scan_null(ll_scanner *scanner);
/* The character that the next value begins with. */
char ll_scan_peek(ll_scanner *scanner);
/* Any value. */
void ll_scan_skip(ll_scanner *scanner);

#define LL_SPAN_IS(span, literal) \
    ((span).size == sizeof(literal) - 1 && memcmp((span).data, literal, sizeof(literal) - 1) == 0)

#endif
