/* From libyaml's events to JSON values. Its own loader would take in all of a document before any limit is applied. */
#include "base/budget.h"
#include "base/text.h"
#include "deploy/yaml.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <yaml.h>

enum {
    DEEPEST = 64,
    MOST_VALUES = 1000000,
    MOST_TEXT = 64 << 20,
    MOST_ANCHORS = 10000,
    MOST_DIRECTIVES = 100,
    EXACT_DIGITS = 15
};

/* With aliases written out, which can make a small file huge. */
typedef struct {
    size_t values, text, depth;
} extent;

typedef struct {
    json_t *value; /* the arena's */
    extent extent;
} anchored;

typedef struct {
    ll_arena *arena;
    ll_yaml_stream *stream;
    yaml_parser_t parser;
    yaml_event_t event;
    extent total;  /* its depth is the greatest since the innermost open value began */
    json_t *names; /* of this document's anchors, with their places in the list; null while one is open */
    LL_LIST(anchored) anchors;
    bool as_kubectl; /* which reads more plain values as booleans and numbers */
    bool has_such;   /* a value that it would */
} reader;

static ll_status at_event(const reader *it, ll_status status)
{
    return status == LL_OK ? LL_OK : ll_wrap(status, "line %zu", it->event.start_mark.line + 1);
}

static ll_status advance(reader *it)
{
    yaml_parser_t *parser = &it->parser;
    yaml_event_delete(&it->event);
    if (yaml_parser_parse(parser, &it->event))
        return LL_OK;
    if (parser->error == YAML_READER_ERROR) { /* which has only an offset */
        parser->problem_mark = (yaml_mark_t){0};
        for (size_t i = 0; i < parser->problem_offset; i++) {
            bool ends = parser->input.string.start[i] == '\n';
            parser->problem_mark.line += ends;
            parser->problem_mark.column = ends ? 0 : parser->problem_mark.column + 1;
        }
    }
    return ll_fail(LL_EINVALID, "line %zu, column %zu: %s", parser->problem_mark.line + 1,
                   parser->problem_mark.column + 1, parser->problem ? parser->problem : "not valid YAML");
}

static ll_status grow(reader *it, extent more)
{
    extent *total = &it->total;
    *total = (extent){total->values + more.values, total->text + more.text, ll_max(total->depth, more.depth)};
    LL_TRY(at_event(it, ll_require_at_most(total->depth, DEEPEST, "levels of nesting")));
    LL_TRY(at_event(it, ll_require_at_most(total->values, MOST_VALUES, "values, counting what aliases repeat")));
    return at_event(it, ll_require_at_most(total->text, MOST_TEXT, "bytes of text, counting what aliases repeat"));
}

static json_t *typed(const char *text)
{
    if (!*text || ll_equal(text, "~") || strcasecmp(text, "null") == 0)
        return json_null();
    if (strcasecmp(text, "true") == 0 || strcasecmp(text, "false") == 0)
        return json_boolean(strcasecmp(text, "true") == 0);
    bool numeric = strchr(text, '.') || (!strpbrk(text, "eE") && strlen(text) <= EXACT_DIGITS);
    json_t *number = numeric && strchr("-0123456789", *text) ? json_loads(text, JSON_DECODE_ANY, NULL) : NULL;
    return number ? number : json_string(text);
}

/* What kubectl's YAML 1.1 makes of a plain value that is text to us, or NULL if it is text there too. */
static json_t *typed_by_kubectl(const char *text)
{
    static const char *const booleans[] = {"n",  "y",   "N",   "Y",  "no",  "yes", "No",  "Yes",
                                           "NO", "YES", "off", "on", "Off", "On",  "OFF", "ON"};
    char digits[64] = "", *end = NULL;
    size_t length = 0;
    for (size_t i = 0; strchr("nNyYoO", *text) && i < LL_COUNT(booleans); i++)
        if (ll_equal(text, booleans[i]))
            return json_boolean(i % 2);
    if (!strchr("+-.0123456789", *text) || strlen(text) >= sizeof digits)
        return NULL;
    for (; *text; text++)
        if (*text != '_')
            digits[length++] = *text;
    long long integer = strtoll(digits, &end, 0);
    if (!*end && end > digits && length <= EXACT_DIGITS)
        return json_integer(integer);
    double real = strtod(digits, &end);
    return !*end && !digits[strspn(digits, "+-.0123456789eE")] && isfinite(real) ? json_real(real) : NULL;
}

static ll_status read_scalar(json_t **out, reader *it, bool is_key)
{
    const char *text = (const char *)it->event.data.scalar.value, *tag = (const char *)it->event.data.scalar.tag;
    bool plain = it->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE && !ll_equal(tag, YAML_STR_TAG);
    if (strlen(text) != it->event.data.scalar.length)
        return at_event(it, ll_fail(LL_EINVALID, "text cannot hold a NUL"));
    LL_TRY(grow(it, (extent){.text = strlen(text)}));
    *out = plain && !is_key ? typed(text) : json_string(text);
    json_t *other = plain && !is_key && json_is_string(*out) ? typed_by_kubectl(text) : NULL;
    it->has_such |= other != NULL;
    json_decref(other && it->as_kubectl ? *out : other);
    *out = other && it->as_kubectl ? other : *out;
    return *out ? LL_OK : ll_fail_memory();
}

static ll_status read_alias(json_t **out, reader *it, size_t depth)
{
    const char *name = (const char *)it->event.data.alias.anchor;
    const json_t *place = json_object_get(it->names, name);
    if (!place)
        return at_event(it, ll_fail(LL_EINVALID, "the alias *%s has no anchor before it", name));
    if (json_is_null(place) || !it->anchors.items)
        return at_event(it, ll_fail(LL_EINVALID, "nested too deeply: *%s stands inside its own anchor", name));
    const anchored *found = &it->anchors.items[json_integer_value(place)];
    LL_TRY(grow(it, (extent){found->extent.values, found->extent.text, depth + found->extent.depth}));
    *out = json_deep_copy(found->value);
    return *out ? LL_OK : ll_fail_memory();
}

/* `<<: *anchor` fills in the keys that the mapping does not have itself. */
static ll_status merge(json_t *object, json_t *other)
{
    if (json_object_get(other, LL_YAML_OVERRIDE))
        other = json_object_get(other, LL_YAML_OVERRIDE);
    for (size_t i = 0; i < json_array_size(other); i++)
        LL_TRY(merge(object, json_array_get(other, i)));
    if (json_is_array(other) || json_object_update_missing(object, other) == 0)
        return LL_OK;
    return ll_fail(LL_EINVALID, "<< needs a mapping to merge");
}

static ll_status read_value(json_t **out, reader *it, size_t depth, bool is_key);

static ll_status read_items(json_t *array, reader *it, size_t depth)
{
    for (;;) {
        json_t *item = NULL;
        LL_TRY(advance(it));
        if (it->event.type == YAML_SEQUENCE_END_EVENT)
            return LL_OK;
        ll_status status = read_value(&item, it, depth, false);
        if (json_array_append_new(array, item) != 0 || status != LL_OK)
            return status == LL_OK ? ll_fail_memory() : status;
    }
}

static ll_status read_pair(json_t *object, json_t *merged, reader *it, size_t depth)
{
    json_t *key = NULL, *value = NULL;
    size_t line = it->event.start_mark.line + 1;
    ll_status status = LL_OK;
    LL_STEP(read_value(&key, it, depth, true));
    const char *name = json_string_value(key);
    LL_STEP(name ? advance(it) : ll_fail(LL_EINVALID, "line %zu: a key must be text", line));
    LL_STEP(read_value(&value, it, depth, false));
    if (json_object_get(object, name) && !it->stream->repeated)
        it->stream->repeated = ll_format(it->arena, "line %zu: the key '%s' is repeated", line, name);
    if (ll_equal(name, "<<") ? json_array_append(merged, value) : json_object_set(object, name, value))
        status = ll_fail_memory();
done:
    json_decref(key);
    json_decref(value);
    return status;
}

static ll_status read_pairs(json_t *object, reader *it, size_t depth)
{
    json_t *merged = json_array();
    size_t line = it->event.start_mark.line + 1;
    ll_status status = advance(it);
    for (; status == LL_OK && it->event.type != YAML_MAPPING_END_EVENT; status = advance(it))
        LL_STEP(read_pair(object, merged, it, depth));
    if (status == LL_OK && merge(object, merged) != LL_OK)
        status = ll_wrap(LL_EINVALID, "line %zu", line);
done:
    json_decref(merged);
    return status;
}

static ll_status keep_anchor(reader *it, const char *name, anchored anchor)
{
    LL_TRY(at_event(it, ll_require_at_most(it->anchors.count + 1, MOST_ANCHORS, "anchors")));
    LL_TRY(ll_json_keep(&anchor.value, it->arena, json_incref(anchor.value)));
    LL_PUSH(it->arena, it->anchors, anchor);
    LL_TRY(ll_arena_status(it->arena));
    return json_object_set_new(it->names, name, ll_json_integer(it->anchors.count - 1)) == 0 ? LL_OK : ll_fail_memory();
}

static const char *anchor_of(const reader *it)
{
    const yaml_event_t *event = &it->event;
    const yaml_char_t *name = event->type == YAML_SCALAR_EVENT           ? event->data.scalar.anchor
                              : event->type == YAML_SEQUENCE_START_EVENT ? event->data.sequence_start.anchor
                                                                         : event->data.mapping_start.anchor;
    return name ? ll_format(it->arena, "%s", name) : NULL;
}

/* The present event's tag if it is one of Compose's two, or NULL. */
static const char *compose_tag(const reader *it)
{
    const yaml_event_t *event = &it->event;
    const char *tag = (const char *)(event->type == YAML_SCALAR_EVENT           ? event->data.scalar.tag
                                     : event->type == YAML_SEQUENCE_START_EVENT ? event->data.sequence_start.tag
                                                                                : event->data.mapping_start.tag);
    return ll_equal(tag, LL_YAML_RESET) ? LL_YAML_RESET : ll_equal(tag, LL_YAML_OVERRIDE) ? LL_YAML_OVERRIDE : NULL;
}

/* The value that begins with the present event. *out is the caller's to release, after a failure too. */
static ll_status read_value(json_t **out, reader *it, size_t depth, bool is_key)
{
    yaml_event_type_t type = it->event.type;
    if (type == YAML_ALIAS_EVENT)
        return read_alias(out, it, depth);
    const char *anchor = anchor_of(it), *tag = compose_tag(it);
    extent before = it->total;
    if (anchor && json_object_set(it->names, anchor, json_null()) != 0)
        return ll_fail_memory();
    it->total.depth = depth;
    LL_TRY(grow(
        it, (extent){.values = !is_key || type != YAML_SCALAR_EVENT, .depth = depth + (type != YAML_SCALAR_EVENT)}));
    if (type == YAML_SCALAR_EVENT)
        LL_TRY(read_scalar(out, it, is_key));
    else if (!(*out = type == YAML_SEQUENCE_START_EVENT ? json_array() : json_object()))
        return ll_fail_memory();
    else
        LL_TRY(json_is_array(*out) ? read_items(*out, it, depth + 1) : read_pairs(*out, it, depth + 1));
    if (tag && !(*out = json_pack("{so}", tag, *out)))
        return ll_fail_memory();
    extent own = {ll_max(it->total.values - before.values, 1), it->total.text - before.text, it->total.depth - depth};
    it->total.depth = ll_max(it->total.depth, before.depth);
    return anchor ? keep_anchor(it, anchor, (anchored){*out, own}) : LL_OK;
}

static ll_status read_document(reader *it)
{
    json_t *value = NULL;
    json_object_clear(it->names);
    it->anchors.count = 0;
    LL_TRY(advance(it));
    ll_status status = read_value(&value, it, 0, false);
    if (status != LL_OK || json_is_null(value)) {
        json_decref(value);
        return status == LL_OK ? advance(it) : status;
    }
    LL_TRY(ll_json_keep(&value, it->arena, value));
    LL_PUSH(it->arena, it->stream->documents, value);
    return advance(it);
}

/* libyaml compares each with all those before it, and gives no event until it has. */
static size_t count_directives(ll_span text)
{
    size_t count = 0;
    for (const char *at = text.data; (at = memmem(at, text.size - (size_t)(at - text.data), "%TAG", 4)); at++)
        count += at[4] == ' ' || at[4] == '\t';
    return count;
}

static ll_status read_stream(reader *it, ll_span text)
{
    ll_status status = LL_OK;
    *it->stream = (ll_yaml_stream){0};
    LL_TRY(ll_json_keep(&it->names, it->arena, json_object()));
    if (!yaml_parser_initialize(&it->parser))
        return ll_fail_memory();
    yaml_parser_set_input_string(&it->parser, (const unsigned char *)text.data, text.size);
    do {
        LL_STEP(advance(it));
        LL_STEP(it->event.type == YAML_DOCUMENT_START_EVENT ? read_document(it) : LL_OK);
    } while (it->event.type != YAML_STREAM_END_EVENT);
    status = ll_arena_status(it->arena);
done:
    yaml_event_delete(&it->event);
    yaml_parser_delete(&it->parser);
    return status;
}

ll_status ll_yaml_parse_stream(ll_yaml_stream *out, ll_arena *arena, ll_span text)
{
    reader it = {.arena = arena, .stream = out};
    json_t *value = NULL;
    *out = (ll_yaml_stream){0};
    /* YAML refuses JSON that is indented with tabs. */
    if (ll_json_require_within(text, MOST_VALUES, DEEPEST) == LL_OK && ll_json_parse(&value, arena, text) == LL_OK) {
        LL_PUSH(arena, out->documents, value);
        return ll_arena_status(arena);
    }
    LL_TRY(ll_require_at_most(count_directives(text), MOST_DIRECTIVES, "%TAG directives"));
    LL_TRY(read_stream(&it, text));
    /* Only now is it known whose file this is. */
    LL_EACH (document, out->documents)
        if (it.has_such && json_object_get(*document, "apiVersion"))
            return read_stream(&(reader){.arena = arena, .stream = out, .as_kubectl = true}, text);
    return LL_OK;
}
