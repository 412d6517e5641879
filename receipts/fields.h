/* Typed fields out of JSON, with errors that name them. */
#ifndef LL_RECEIPTS_FIELDS_H
#define LL_RECEIPTS_FIELDS_H

#include "base/clock.h"
#include "receipts/json.h"

/*
 * Reads the fields of one object. The first failure sticks and later reads give zeros, so a decoder reads every field
 * and then returns the status. A null field counts as absent. Results borrow from the object.
 */
typedef struct {
    const json_t *object;
    ll_status *status; /* shared with the readers of nested objects */
} ll_fields;

typedef enum {
    LL_OPTIONAL,
    LL_REQUIRED,
} ll_need;

ll_fields ll_fields_of(ll_status *status, const json_t *object);
/* Fails the read with a message, unless it has failed already. */
void ll_fields_reject(ll_fields fields, const char *format, ...) LL_PRINTF(2, 3);
/* Takes the result of parsing a field's value. Call it only while ll_fields_ok. */
void ll_fields_check(ll_fields fields, const char *key, ll_status result);
bool ll_fields_ok(ll_fields fields);
/* Rejects any key outside a space-separated list: for files that people write, where it is a typing error. */
void ll_fields_allow(ll_fields fields, const char *keys);

const char *ll_field_text(ll_fields fields, const char *key, ll_need need);
/* A JSON integer, or decimal digits in a string, where "_" and "," may group them in threes. */
ll_maybe ll_field_count(ll_fields fields, const char *key, ll_need need);
bool ll_field_flag(ll_fields fields, const char *key);
ll_digest ll_field_digest(ll_fields fields, const char *key, ll_need need);
ll_time ll_field_time(ll_fields fields, const char *key, ll_need need);
/* The position of the field's text in `names`; 0 when it is absent. */
size_t ll_field_choice(ll_fields fields, const char *key, ll_need need, const char *const *names, size_t count);
/* An absent object reads as empty, with `object` NULL. */
ll_fields ll_field_object(ll_fields fields, const char *key, ll_need need);
/* NULL, which Jansson iterates as empty, when it is absent. */
json_t *ll_field_array(ll_fields fields, const char *key, ll_need need);
ll_strings ll_field_strings(ll_fields fields, ll_arena *arena, const char *key);

#endif
