/* Values as Python's repr() prints them, which is how the engines log their arguments. */
#ifndef LL_PROBES_LOG_PYTHON_VALUE_H
#define LL_PROBES_LOG_PYTHON_VALUE_H

#include "base/buffer.h"

/* One `key=value` or `'key': value`. */
typedef struct {
    ll_span key, value; /* the key has no quotes; the value is as printed */
} ll_python_member;

/*
 * Takes the next member from *rest, and passes over what is nested in it. False at the end of the text, and for a last
 * value that the end may have cut short.
 */
bool ll_python_next_member(ll_python_member *out, ll_span *rest);
ll_span ll_python_unquoted(ll_span text);
/*
 * As compact JSON. An object becomes a mapping of its fields that are set, and an enum's member a string. NULL for
 * what has no such form.
 */
const char *ll_python_json(ll_arena *arena, ll_span value);

#endif
