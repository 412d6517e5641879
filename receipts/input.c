#include "receipts/input.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

static const char *const use_names[] = {"file", "configs", "weights", "presence"};
static const char *const state_names[] = {"unread", "absent", "in-image", "read"};

static int compare_files(const void *a, const void *b)
{
    return strcmp(((const ll_input_file *)a)->stamp.name, ((const ll_input_file *)b)->stamp.name);
}

void ll_input_sort(ll_input *input)
{
    LL_SORT(input->files, compare_files);
}

const ll_input_file *ll_input_find(const ll_input *input, const char *name)
{
    return input->files.count ? bsearch(&(ll_input_file){.stamp.name = name}, input->files.items, input->files.count,
                                        sizeof *input->files.items, compare_files)
                              : NULL;
}

ll_input ll_input_of_manifest(ll_arena *arena, const ll_manifest *manifest)
{
    bool known = manifest->companion_digests || strchr(manifest->location, ':'); /* a GGUF file has none */
    ll_input input = {.option = LL_OWN_FILES,
                      .name = manifest->location,
                      .use = LL_USE_CONFIGS,
                      .state = known ? LL_INPUT_READ : LL_INPUT_UNREAD,
                      .commit = manifest->commit};
    for (size_t i = 0; manifest->companion_digests && i < manifest->companions.count; i++) {
        const ll_shard *file = &manifest->companions.items[i];
        LL_PUSH(arena, input.files,
                (ll_input_file){{.name = file->name, .size = file->size, .content = file->content}, file->blob, true});
    }
    ll_input_sort(&input);
    return input;
}

static void add_tokens(ll_buffer *out, ll_span json)
{
    bool quoted = false, escaped = false;
    for (const char *at = json.data; at && at < json.data + json.size; at++) {
        if (quoted || !strchr(" \t\r\n", *at))
            ll_buffer_add(out, at, 1);
        quoted ^= *at == '"' && !escaped;
        escaped = quoted && *at == '\\' && !escaped;
    }
    ll_buffer_puts(out, "\n");
}

ll_status ll_configs_digest(ll_digest *out, ll_arena *arena, ll_span config, ll_span quant_config)
{
    ll_buffer tokens = {.arena = arena};
    add_tokens(&tokens, config);
    add_tokens(&tokens, quant_config);
    LL_TRY(ll_arena_status(arena));
    return ll_digest_of(out, ll_buffer_span(&tokens));
}

static json_t *files_json(const ll_input *input)
{
    json_t *list = json_array();
    LL_EACH (file, input->files) {
        json_t *entry = ll_stamp_encode(&file->stamp);
        entry = *file->blob.hex ? ll_json_put(entry, "git_blob", json_string(file->blob.hex)) : entry;
        list = ll_json_push(list, file->listed ? ll_json_put(entry, "listed", json_true()) : entry);
    }
    return list;
}

json_t *ll_inputs_encode(const ll_inputs *inputs)
{
    json_t *list = json_array();
    LL_EACH (input, *inputs)
        list = ll_json_push(
            list, json_pack("{so so ss ss so* so* so* so* so* so}", "option", ll_json_text(input->option), "name",
                            ll_json_text(input->name), "use", use_names[input->use], "state", state_names[input->state],
                            "path", ll_json_text(input->path), "commit", ll_json_text(input->commit), "unmounted",
                            input->unmounted ? json_true() : NULL, "from_hub", input->from_hub ? json_true() : NULL,
                            "cached_only", input->cached_only ? json_true() : NULL, "files", files_json(input)));
    return list;
}

static ll_input read_input(ll_fields fields, ll_arena *arena)
{
    ll_input input = {
        .option = ll_field_text(fields, "option", LL_REQUIRED),
        .name = ll_field_text(fields, "name", LL_REQUIRED),
        .use = (ll_input_use)ll_field_choice(fields, "use", LL_REQUIRED, use_names, LL_COUNT(use_names)),
        .state = (ll_input_state)ll_field_choice(fields, "state", LL_REQUIRED, state_names, LL_COUNT(state_names)),
        .path = ll_field_text(fields, "path", LL_OPTIONAL),
        .commit = ll_field_text(fields, "commit", LL_OPTIONAL),
        .unmounted = ll_field_flag(fields, "unmounted"),
        .from_hub = ll_field_flag(fields, "from_hub"),
        .cached_only = ll_field_flag(fields, "cached_only")};
    ll_stamps stamps = ll_field_stamps(fields, arena, "files", LL_OPTIONAL);
    const json_t *files = ll_field_array(fields, "files", LL_REQUIRED);
    for (size_t i = 0; i < stamps.count; i++) {
        ll_fields file = ll_fields_of(fields.status, json_array_get(files, i));
        LL_PUSH(arena, input.files,
                (ll_input_file){stamps.items[i], ll_blob_id_read(ll_field_text(file, "git_blob", LL_OPTIONAL)),
                                ll_field_flag(file, "listed")});
    }
    if (ll_fields_ok(fields))
        ll_input_sort(&input);
    return input;
}

ll_inputs ll_field_inputs(ll_fields fields, ll_arena *arena, const char *key)
{
    ll_inputs inputs = {0};
    const json_t *list = ll_field_array(fields, key, LL_OPTIONAL);
    for (size_t i = 0; i < json_array_size(list); i++) {
        ll_input input = read_input(ll_fields_of(fields.status, json_array_get(list, i)), arena);
        LL_PUSH(arena, inputs, input);
    }
    return inputs;
}
