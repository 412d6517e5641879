#include "cli/common/yaml.h"

#include "base/file.h"
#include "base/text.h"
#include "receipts/canonical.h"

#include <string.h>
#include <strings.h>
#include <yaml.h>

enum {
    LARGEST_FILE = 16 << 20,
    DEEPEST = 64,
    MOST_NODES = 1000000,
    EXACT_DIGITS = 15
};

typedef struct {
    yaml_document_t *document;
    ll_yaml_stream *stream;
    ll_arena *arena;
    size_t nodes; /* aliases can make a small file huge */
} converter;

static json_t *scalar(const yaml_node_t *node)
{
    const char *text = (const char *)node->data.scalar.value;
    if (node->data.scalar.style != YAML_PLAIN_SCALAR_STYLE)
        return json_string(text);
    if (!*text || ll_equal(text, "~") || strcasecmp(text, "null") == 0)
        return json_null();
    if (strcasecmp(text, "true") == 0 || strcasecmp(text, "false") == 0)
        return json_boolean(strcasecmp(text, "true") == 0);
    bool numeric = strchr(text, '.') || (!strpbrk(text, "eE") && strlen(text) <= EXACT_DIGITS);
    json_t *number = numeric && strchr("-0123456789", *text) ? json_loads(text, JSON_DECODE_ANY, NULL) : NULL;
    return number ? number : json_string(text);
}

static ll_status convert(json_t **out, converter *from, const yaml_node_t *node, size_t depth);

/* `<<: *anchor` fills in the keys that the mapping does not have itself. */
static ll_status merge(json_t *object, json_t *other)
{
    for (size_t i = 0; i < json_array_size(other); i++)
        LL_TRY(merge(object, json_array_get(other, i)));
    if (json_is_array(other) || json_object_update_missing(object, other) == 0)
        return LL_OK;
    return ll_fail(LL_EINVALID, "<< needs a mapping to merge");
}

static ll_status add_pair(json_t *object, converter *from, const yaml_node_pair_t *pair, size_t depth, bool merging)
{
    const yaml_node_t *key = yaml_document_get_node(from->document, pair->key);
    json_t *value = NULL;
    if (key->type != YAML_SCALAR_NODE)
        return ll_fail(LL_EINVALID, "line %zu: a key must be text", key->start_mark.line + 1);
    const char *name = (const char *)key->data.scalar.value;
    if (ll_equal(name, "<<") != merging)
        return LL_OK;
    if (json_object_get(object, name) && !from->stream->repeated)
        from->stream->repeated =
            ll_format(from->arena, "line %zu: the key '%s' is repeated", key->start_mark.line + 1, name);
    ll_status status = convert(&value, from, yaml_document_get_node(from->document, pair->value), depth + 1);
    if (status == LL_OK)
        status = merging ? merge(object, value) : json_object_set(object, name, value) == 0 ? LL_OK : ll_fail_memory();
    json_decref(value);
    return status;
}

/* *out is the caller's to release, after a failure too. */
static ll_status convert(json_t **out, converter *from, const yaml_node_t *node, size_t depth)
{
    if (depth > DEEPEST || ++from->nodes > MOST_NODES)
        return ll_fail(LL_EINVALID, "line %zu: nested too deeply, or aliases repeat too much",
                       node->start_mark.line + 1);
    *out = node->type == YAML_SCALAR_NODE     ? scalar(node)
           : node->type == YAML_SEQUENCE_NODE ? json_array()
                                              : json_object();
    if (!*out)
        return ll_fail_memory();
    if (node->type == YAML_SEQUENCE_NODE) {
        for (const yaml_node_item_t *item = node->data.sequence.items.start; item < node->data.sequence.items.top;
             item++) {
            json_t *value = NULL;
            ll_status status = convert(&value, from, yaml_document_get_node(from->document, *item), depth + 1);
            if (json_array_append_new(*out, value) != 0 || status != LL_OK)
                return status == LL_OK ? ll_fail_memory() : status;
        }
    } else if (node->type == YAML_MAPPING_NODE) {
        for (int merging = 0; merging <= 1; merging++)
            for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start; pair < node->data.mapping.pairs.top;
                 pair++)
                LL_TRY(add_pair(*out, from, pair, depth, merging));
    }
    return LL_OK;
}

/* *out is NULL past the last document. */
static ll_status next_document(json_t **out, ll_yaml_stream *stream, ll_arena *arena, yaml_parser_t *parser)
{
    yaml_document_t document;
    json_t *value = NULL;
    if (!yaml_parser_load(parser, &document))
        return ll_fail(LL_EINVALID, "line %zu, column %zu: %s", parser->problem_mark.line + 1,
                       parser->problem_mark.column + 1, parser->problem ? parser->problem : "not valid YAML");
    const yaml_node_t *root = yaml_document_get_root_node(&document);
    ll_status status = root ? convert(&value, &(converter){&document, stream, arena, 0}, root, 0) : LL_OK;
    yaml_document_delete(&document);
    *out = NULL;
    if (status == LL_OK && value)
        return ll_json_keep(out, arena, value);
    json_decref(value);
    return status;
}

static ll_status parse_stream(ll_yaml_stream *out, ll_arena *arena, ll_span text)
{
    yaml_parser_t parser;
    ll_status status = LL_OK;
    json_t *value = NULL;
    *out = (ll_yaml_stream){0};
    if (ll_json_parse(&value, arena, text) == LL_OK) { /* YAML refuses JSON that is indented with tabs */
        LL_PUSH(arena, out->documents, value);
        return ll_arena_status(arena);
    }
    if (!yaml_parser_initialize(&parser))
        return ll_fail_memory();
    yaml_parser_set_input_string(&parser, (const unsigned char *)text.data, text.size);
    do {
        LL_STEP(next_document(&value, out, arena, &parser));
        if (value && !json_is_null(value))
            LL_PUSH(arena, out->documents, value);
    } while (value);
    status = ll_arena_status(arena);
done:
    yaml_parser_delete(&parser);
    return status;
}

ll_status ll_yaml_require_one(const ll_yaml_stream *stream)
{
    if (stream->repeated)
        return ll_fail(LL_EINVALID, "%s", stream->repeated);
    return stream->documents.count > 1 ? ll_fail(LL_EINVALID, "it holds more than one YAML document") : LL_OK;
}

ll_status ll_yaml_parse(json_t **out, ll_arena *arena, ll_span text)
{
    ll_yaml_stream stream;
    LL_TRY(parse_stream(&stream, arena, text));
    *out = stream.documents.count ? stream.documents.items[0] : json_null();
    return ll_yaml_require_one(&stream);
}

ll_status ll_yaml_read_stream(ll_yaml_stream *out, ll_arena *arena, const char *path)
{
    ll_span text;
    LL_TRY(ll_file_read_text(&text, arena, path, LARGEST_FILE));
    if (parse_stream(out, arena, text) == LL_OK)
        return LL_OK;
    bool template = strstr(text.data, "{{") && strstr(text.data, ".Values");
    return ll_wrap(LL_EINVALID, "%s%s", path, template ? " (a chart's template? Pipe in `helm template`)" : "");
}

json_t *ll_yaml_at(ll_arena *arena, const json_t *value, const char *keys)
{
    ll_strings path = ll_split(arena, keys, " ");
    LL_EACH (key, path)
        value = json_object_get(value, *key);
    return json_is_null(value) ? NULL : (json_t *)value;
}

const char *ll_yaml_word(ll_arena *arena, const json_t *value)
{
    const char *text = NULL;
    bool is_scalar = json_is_string(value) || json_is_number(value) || json_is_boolean(value);
    return is_scalar && ll_yaml_text(&text, arena, value) == LL_OK ? text : NULL;
}

ll_status ll_yaml_read(json_t **out, ll_span *raw, ll_arena *arena, const char *path)
{
    ll_span text;
    LL_TRY(ll_file_read_text(&text, arena, path, LARGEST_FILE));
    LL_TRY_IN(ll_yaml_parse(out, arena, text), "%s", path);
    if (raw)
        *raw = text;
    return LL_OK;
}

ll_status ll_yaml_text(const char **out, ll_arena *arena, const json_t *value)
{
    ll_span text = ll_span_of("");
    if (!json_is_string(value))
        LL_TRY(ll_canonical(&text, arena, value));
    *out = json_is_string(value) ? json_string_value(value) : text.data;
    return LL_OK;
}

/* NULL where the step leads nowhere, as to a key that was merged in. */
static const yaml_node_t *step_into(size_t *line, yaml_document_t *document, const yaml_node_t *node, const char *step)
{
    uint64_t position = 0;
    if (node->type == YAML_SEQUENCE_NODE && ll_parse_count(&position, step) == LL_OK &&
        position < (uint64_t)(node->data.sequence.items.top - node->data.sequence.items.start)) {
        node = yaml_document_get_node(document, node->data.sequence.items.start[position]);
        *line = node->start_mark.line + 1;
        return node;
    }
    for (size_t i = 0;
         node->type == YAML_MAPPING_NODE && node->data.mapping.pairs.start + i < node->data.mapping.pairs.top; i++) {
        const yaml_node_t *key = yaml_document_get_node(document, node->data.mapping.pairs.start[i].key);
        if (key->type == YAML_SCALAR_NODE && ll_equal((const char *)key->data.scalar.value, step)) {
            *line = key->start_mark.line + 1;
            return yaml_document_get_node(document, node->data.mapping.pairs.start[i].value);
        }
    }
    return NULL;
}

size_t ll_yaml_line(ll_arena *arena, ll_span text, const ll_strings *path)
{
    yaml_parser_t parser;
    yaml_document_t document;
    size_t line = 1;
    char *spaced = (char *)ll_copy(arena, text.data, text.size);
    for (char *at = spaced; (at = strchr(at, '\t'));) /* JSON may be indented with tabs */
        *at = ' ';
    if (!yaml_parser_initialize(&parser))
        return line;
    yaml_parser_set_input_string(&parser, (const unsigned char *)spaced, strlen(spaced));
    if (yaml_parser_load(&parser, &document)) {
        const yaml_node_t *node = yaml_document_get_root_node(&document);
        for (size_t i = 0; node && i < path->count; i++)
            node = step_into(&line, &document, node, path->items[i]);
        yaml_document_delete(&document);
    }
    yaml_parser_delete(&parser);
    return line;
}
