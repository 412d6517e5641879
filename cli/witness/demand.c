/* Reads what a witness demands of a gate. */
#include "cli/witness/gate.h"

#include "base/file.h"
#include "base/secrets.h"
#include "base/text.h"
#include "cli/gate/model.h"
#include "deploy/engine_flags.h"
#include "deploy/yaml.h"

/* As `gate` records it, however the suite quotes it. */
static ll_status read_command(const char **out, ll_arena *arena, const json_t *value)
{
    ll_strings words = {0};
    if (json_is_string(value))
        LL_TRY(ll_shell_split(&words, arena, json_string_value(value)));
    for (size_t i = 0; i < json_array_size(value); i++) {
        const char *word = NULL;
        LL_TRY(ll_yaml_text(&word, arena, json_array_get(value, i)));
        LL_PUSH(arena, words, word);
    }
    if (!words.count)
        return ll_fail(LL_EINVALID, "expected text or a list of words");
    return ll_redact(out, arena, ll_span_of(ll_gate_command_text(arena, &words)));
}

/* A key that is left blank, as by a template's unset variable, would silently demand nothing. */
static const char *field_demand(ll_fields fields, ll_arena *arena, const char *key)
{
    const json_t *value = json_object_get(fields.object, key);
    const char *text = NULL;
    if (json_is_integer(value)) /* device: 4090 */
        return ll_yaml_text(&text, arena, value) == LL_OK ? text : "";
    if (value && !json_string_length(value))
        ll_fields_reject(fields, "'%s' must be text, and not empty; quote a number", key);
    return json_string_value(value);
}

ll_status ll_gate_demand_read(ll_gate_demand *out, ll_arena *arena, const json_t *value, const char *folder)
{
    ll_status status = LL_OK;
    *out = (ll_gate_demand){.name = json_string_value(value)};
    if (json_string_length(value))
        return LL_OK;
    ll_fields fields = ll_fields_of(&status, value);
    *out = (ll_gate_demand){.name = field_demand(fields, arena, "name"),
                            .folder = field_demand(fields, arena, "folder"),
                            .device = field_demand(fields, arena, "device"),
                            .driver = field_demand(fields, arena, "driver"),
                            .model = field_demand(fields, arena, "model"),
                            .output = field_demand(fields, arena, "output"),
                            .fail_first = ll_field_flag(fields, "fail_first")};
    LL_TRY(status);
    if (json_object_get(value, "command"))
        LL_TRY_IN(read_command(&out->command, arena, json_object_get(value, "command")), "command");
    out->name = out->name ? out->name : out->command;
    if (out->model && ll_starts_with(out->model, "sha256:"))
        LL_TRY_IN(ll_digest_parse(&out->model_content, out->model), "model");
    else if (out->model && ll_digest_parse(&out->model_content, out->model) != LL_OK)
        out->model = ll_path_join(arena, folder, ll_path_expand(arena, out->model));
    return out->name ? LL_OK : ll_fail(LL_EINVALID, "give its 'name' or its 'command'");
}

ll_status ll_gate_demand_resolve(ll_gate_demand *demand, ll_judging *job)
{
    ll_gate_model model;
    if (!demand->model || ll_digest_is_set(&demand->model_content))
        return LL_OK;
    LL_TRY_IN(ll_gate_model_read(&model, &job->session, demand->model), "gate: model");
    demand->model_content = model.content;
    return LL_OK;
}
