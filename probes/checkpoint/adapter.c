#include "probes/checkpoint/adapter.h"

#include "base/encoding.h"
#include "base/text.h"
#include "probes/checkpoint/safetensors.h"
#include "receipts/json.h"

#include <endian.h>

static ll_status read_tensors(ll_adapter_files *out, ll_arena *arena, const ll_source *source,
                              const ll_source_file *file)
{
    uint64_t length = 0;
    ll_header header;
    if (file->size >= LL_LENGTH_BYTES)
        LL_TRY(source->read(&length, arena, source, file, 0, LL_LENGTH_BYTES));
    length = le64toh(length);
    if (!length || length > ll_min(file->size - LL_LENGTH_BYTES, LL_LONGEST_HEADER)) {
        out->defect = ll_format(arena, "has an %s that is not a safetensors file", file->name);
        return LL_OK;
    }
    char *json = ll_arena_alloc(arena, length + 1, 1);
    LL_TRY(json ? source->read(json, arena, source, file, LL_LENGTH_BYTES, length) : ll_fail_memory());
    LL_TRY(ll_header_parse(&header, arena, (ll_span){json, length}));
    if (header.damage.text || header.data_bytes > file->size - LL_LENGTH_BYTES - length)
        out->defect = ll_format(arena, "has an %s that is damaged or cut short", file->name);
    LL_EACH (line, header.tally.lines)
        if (!out->tensors.count || !ll_equal(out->tensors.items[out->tensors.count - 1], line->pattern))
            LL_PUSH(arena, out->tensors, line->pattern);
    return ll_arena_status(arena);
}

ll_status ll_adapter_files_read(ll_adapter_files *out, ll_arena *arena, const ll_source *source)
{
    const ll_source_file *config = ll_source_find(source, "adapter_config.json");
    const ll_source_file *weights = ll_source_find(source, "adapter_model.safetensors");
    ll_span text;
    *out = (ll_adapter_files){.has_weights = weights || ll_source_find(source, "adapter_model.bin") ||
                                             ll_source_find(source, "adapter_model.pt")};
    if (!config) {
        out->defect = "has no adapter_config.json";
        return LL_OK;
    }
    LL_TRY(ll_source_read_whole(&text, arena, source, config));
    if (ll_mark_length(text))
        out->defect = "has an adapter_config.json that begins with a byte order mark. Save it as UTF-8 without one";
    else if (ll_json_parse_python(&out->config, arena, text) != LL_OK)
        out->defect = ll_format(arena, "has an adapter_config.json that cannot be read (%s)", ll_error());
    else if (!json_is_object(out->config))
        out->defect = "has an adapter_config.json that is not a JSON object";
    return weights && !out->defect ? read_tensors(out, arena, source, weights) : LL_OK;
}
