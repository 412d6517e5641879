/* JSON at the edges: parsing into an arena, and building values. */
#ifndef LL_RECEIPTS_JSON_H
#define LL_RECEIPTS_JSON_H

#include "base/bytes.h"
#include "receipts/digest.h"

#include <jansson.h>

/* Ubuntu 22.04 has Jansson 2.13, which lacks these. It cannot hold a key with a NUL in it. */
#if JANSSON_VERSION_HEX < 0x020e00
json_t *json_object_getn(const json_t *object, const char *key, size_t length);
int json_object_setn_new(json_t *object, const char *key, size_t length, json_t *value);
int json_object_setn_new_nocheck(json_t *object, const char *key, size_t length, json_t *value);
#endif

/* Roughly what Jansson takes for each byte of a value's text. */
#define LL_JSON_HELD_PER_BYTE 16

/* The arena owns the result. Repeated keys are an error. */
ll_status ll_json_parse(json_t **out, ll_arena *arena, ll_span text);
/* JSON as Python writes and reads it: the last repeated key wins, infinities become huge numbers and NaN null. */
ll_status ll_json_parse_python(json_t **out, ll_arena *arena, ll_span text);
/* Counts without building anything, for a reader whose limits are lower than these two's own. */
ll_status ll_json_require_within(ll_span text, size_t most_values, size_t deepest);
/* Hands a new value to the arena. NULL, from a constructor that failed, is an error. */
ll_status ll_json_keep(json_t **out, ll_arena *arena, json_t *value);

/* New values for json_pack's "o" and "o*". Those that can be unknown give NULL, which "o*" omits and "o?" nulls. */
/* Decimal digits in a string: records hold no integer that a double could round. */
json_t *ll_json_decimal(uint64_t value);
json_t *ll_json_maybe_decimal(ll_maybe value);
/* An interval that ends at 0 is unknown. */
json_t *ll_json_interval(ll_interval value);
json_t *ll_json_integer(uint64_t value);
json_t *ll_json_maybe_integer(ll_maybe value);
/* Bytes that are not UTF-8, as a path may hold, become "?". */
json_t *ll_json_text(const char *text);
json_t *ll_json_digest(const ll_digest *digest);
json_t *ll_json_strings(const ll_strings *list);
json_t *ll_json_digests(const ll_digests *list);
/* Appends to an array under construction. On any failure it releases both and returns NULL, as json_pack does. */
json_t *ll_json_push(json_t *array, json_t *item);
/* The same for a member of an object. */
json_t *ll_json_put(json_t *object, const char *key, json_t *item);

#endif
