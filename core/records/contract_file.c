#include "core/records/contract_file.h"

#include "base/file.h"
#include "base/secrets.h"
#include "base/text.h"
#include "deploy/yaml.h"

static ll_status read_document(ll_contract_file *out, ll_strings *place, ll_arena *arena)
{
    const json_t *runtime = json_object_get(out->terms, "runtime");
    if (runtime && !json_is_string(runtime)) {
        LL_PUSH(arena, *place, "runtime");
        return ll_fail(LL_EINVALID, "'runtime' takes a recorded name, or a digest as in sha256:DIGITS");
    }
    out->runtime = runtime ? ll_format(arena, "%s", json_string_value(runtime)) : NULL;
    json_object_del(out->terms, "runtime");
    return ll_contract_read(&out->contract, place, arena, out->terms);
}

ll_status ll_contract_file_read(ll_contract_file *out, ll_arena *arena, const char *path)
{
    ll_span raw;
    ll_strings place = {0};
    *out = (ll_contract_file){0};
    LL_TRY(ll_yaml_read(&out->terms, &raw, arena, path));
    path = ll_path_shown(path);
    LL_TRY(ll_refuse_secrets(arena, raw.data, path));
    ll_status status = read_document(out, &place, arena);
    if (status == LL_OK)
        return LL_OK;
    const char *message = ll_format(arena, "%s", ll_error());
    size_t line = place.count && json_object_get(out->terms, place.items[0]) ? ll_yaml_line(arena, raw, &place) : 0;
    return line ? ll_fail(status, "%s: line %zu: %s", path, line, message) : ll_fail(status, "%s: %s", path, message);
}
