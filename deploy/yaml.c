#include "deploy/yaml.h"

#include "base/encoding.h"
#include "base/file.h"
#include "base/text.h"
#include "receipts/canonical.h"

#include <string.h>
#include <yaml.h>

enum {
    LARGEST_FILE = 16 << 20
};

ll_status ll_yaml_require_one(const ll_yaml_stream *stream)
{
    if (stream->repeated)
        return ll_fail(LL_EINVALID, "%s", stream->repeated);
    return stream->documents.count > 1 ? ll_fail(LL_EINVALID, "it holds more than one YAML document") : LL_OK;
}

ll_status ll_yaml_parse(json_t **out, ll_arena *arena, ll_span text)
{
    ll_yaml_stream stream;
    LL_TRY(ll_yaml_parse_stream(&stream, arena, text));
    *out = stream.documents.count ? stream.documents.items[0] : json_null();
    return ll_yaml_require_one(&stream);
}

/* What libyaml says of these tells nobody what to do. */
static ll_status explain(const char *path, const char *text)
{
    static const struct {
        const char *sign, *hint;
    } signs[] = {{".Values", " (a chart's template? Pipe in `helm template`)"},
                 {"NativeCommandError", " (PowerShell has mixed errors into it; save it without 2>&1)"},
                 {"\n\t", " (indented with tabs? YAML takes only spaces)"},
                 {"\xC2\xA0", " (it has a web page's no-break spaces, which YAML takes as letters)"},
                 {"```", " (copied with Markdown's ``` lines?)"}};
    const char *hint = "";
    for (size_t i = 0; i < LL_COUNT(signs) && !*hint; i++)
        hint = strstr(text, signs[i].sign) ? signs[i].hint : "";
    return ll_wrap(LL_EINVALID, "%s%s", ll_path_shown(path), hint);
}

ll_status ll_yaml_read_stream(ll_yaml_stream *out, ll_arena *arena, const char *path, ll_span text)
{
    if (text.data) {
        LL_TRY_IN(ll_require_at_most(text.size, LARGEST_FILE, "bytes"), "%s", path);
        LL_TRY_IN(ll_text_decode(&text, arena), "%s", path);
    } else {
        LL_TRY(ll_file_read_text(&text, arena, path, LARGEST_FILE));
    }
    return ll_yaml_parse_stream(out, arena, text) == LL_OK ? LL_OK : explain(path, text.data);
}

json_t *ll_yaml_at(const json_t *value, const char *keys)
{
    for (size_t length; value && *keys; keys += length + (keys[length] == ' ')) {
        length = strcspn(keys, " ");
        value = json_object_getn(value, keys, length);
    }
    return json_is_null(value) ? NULL : (json_t *)value;
}

ll_status ll_yaml_charge(ll_budget *budget, const json_t *value)
{
    budget->elsewhere += json_dumpb(value, NULL, 0, JSON_COMPACT) * LL_JSON_HELD_PER_BYTE;
    return ll_budget_check(budget);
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
    if (raw)
        *raw = text;
    return ll_yaml_parse(out, arena, text) == LL_OK ? LL_OK : explain(path, text.data);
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
