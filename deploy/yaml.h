/* Files that people write, in YAML or JSON, as JSON values. */
#ifndef LL_DEPLOY_YAML_H
#define LL_DEPLOY_YAML_H

#include "base/budget.h"
#include "receipts/json.h"

/* A value with one of Compose's tags becomes a mapping with that tag as its only key. */
#define LL_YAML_RESET "!reset"
#define LL_YAML_OVERRIDE "!override"

/*
 * One document, which the arena owns; an empty file is null. Keys are always text, so `on:` is not a boolean. A plain
 * value is a number only in JSON's own form and with a point or no exponent, so 6e38918 stays a commit id. Errors
 * name the file and the line. `raw`, if given, gets the text.
 */
ll_status ll_yaml_read(json_t **out, ll_span *raw, ll_arena *arena, const char *path);
/* The same for a text. */
ll_status ll_yaml_parse(json_t **out, ll_arena *arena, ll_span text);

typedef struct {
    LL_LIST(json_t *) documents; /* but the empty ones */
    const char *repeated;        /* the complaint about the first repeated key, whose last value was kept; or NULL */
} ll_yaml_stream;

/* If `text` has data, that is the content and `path` only names it. */
ll_status ll_yaml_read_stream(ll_yaml_stream *out, ll_arena *arena, const char *path, ll_span text);
/*
 * The text has a NUL after it. docs/input.md has the limits. Kubernetes objects are read as kubectl reads them, so
 * there a plain `yes` is a boolean and 010 or 1e3 a number.
 */
ll_status ll_yaml_parse_stream(ll_yaml_stream *out, ll_arena *arena, ll_span text);
/* Fails where ll_yaml_read would. */
ll_status ll_yaml_require_one(const ll_yaml_stream *stream);
/* What lies under keys that are separated by spaces; NULL if that is absent or null. */
json_t *ll_yaml_at(const json_t *value, const char *keys);
/* Counts a value that is read or copied besides the file's own. */
ll_status ll_yaml_charge(ll_budget *budget, const json_t *value);
/* A scalar as text, or else NULL. */
const char *ll_yaml_word(ll_arena *arena, const json_t *value);
/* The line that these keys and positions lead to, or the nearest above it, in a text that ll_yaml_read took. */
size_t ll_yaml_line(ll_arena *arena, ll_span text, const ll_strings *path);
/* A value as a command line would spell it. */
ll_status ll_yaml_text(const char **out, ll_arena *arena, const json_t *value);

#endif
