#include "cli/policy.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/common/yaml.h"
#include "receipts/canonical.h"
#include "receipts/fields.h"
#include "rules/options.h"

static ll_status read_key(ll_trusted_key *out, ll_arena *arena, const json_t *entry)
{
    ll_status status = LL_OK;
    ll_fields fields = ll_fields_of(&status, entry);
    *out = (ll_trusted_key){.name = ll_field_text(fields, "name", LL_REQUIRED)};
    const char *text = ll_field_text(fields, "public_key", LL_REQUIRED);
    ll_strings roles = ll_field_strings(fields, arena, "roles");
    LL_TRY(status);
    if (!roles.count)
        return ll_fail(LL_EINVALID, "'roles' is missing; write it as in roles: [probe]");
    LL_EACH (name, roles) {
        size_t role = 0;
        LL_TRY(ll_name_index(&role, ll_role_names, LL_ROLE_COUNT, *name, "role"));
        out->roles[role] = true;
    }
    LL_TRY_IN(ll_public_key_parse(&out->key, arena, text), "public_key");
    return LL_OK;
}

static ll_status read_capabilities(ll_policy *policy, ll_arena *arena, const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        ll_status status = LL_OK;
        json_t *item = NULL;
        LL_TRY(ll_json_keep(&item, arena, json_pack("{sO}", "item", json_array_get(list, i))));
        unsigned capability = ll_field_capability(ll_fields_of(&status, item), "item", LL_REQUIRED);
        LL_TRY(status);
        ll_capabilities_add(&policy->capabilities, arena, capability);
    }
    return LL_OK;
}

static ll_time field_duration(ll_fields fields, const char *key)
{
    ll_time span = 0;
    if (json_is_number(json_object_get(fields.object, key)))
        ll_fields_reject(fields, "'%s' needs a unit, as in 90d or 12h", key);
    const char *text = ll_field_text(fields, key, LL_OPTIONAL);
    if (text && ll_fields_ok(fields))
        ll_fields_check(fields, key, ll_duration_parse(&span, text));
    return span;
}

static void read_requirements(ll_policy *policy, ll_arena *arena, ll_fields fields)
{
    static const char *const sources[] = {"unknown", "claimed", "established"};
    ll_requirements *wanted = &policy->requirements;
    *wanted = (ll_requirements){
        .evidence_age = field_duration(fields, "evidence_age"),
        .source = (ll_source_standing)ll_field_choice(fields, "source", LL_OPTIONAL, sources, LL_COUNT(sources)),
        .seal = ll_field_flag(fields, "seal"),
        .kv_tokens = ll_field_count(fields, "kv_tokens", LL_OPTIONAL).value,
        .concurrency = ll_field_count(fields, "concurrency", LL_OPTIONAL).value};
    const json_t *writers = ll_field_array(fields, "writers", LL_OPTIONAL);
    for (size_t i = 0; i < json_array_size(writers); i++) {
        ll_fields entry = ll_fields_of(fields.status, json_array_get(writers, i));
        ll_required_writer writer = {.name = ll_field_text(entry, "key", LL_REQUIRED),
                                     .head_age = field_duration(entry, "head_age")};
        bool listed = false;
        LL_EACH (key, policy->keys)
            listed |= ll_equal(key->name, writer.name);
        if (!listed)
            ll_fields_reject(fields, "the writer '%s' is not the name of one of the `keys`", writer.name);
        LL_PUSH(arena, wanted->writers, writer);
    }
}

/* A key that is listed twice has the roles of both entries. */
static void add_key(ll_policy *policy, ll_arena *arena, ll_trusted_key key)
{
    LL_EACH (other, policy->keys)
        for (size_t role = 0; role < LL_ROLE_COUNT && ll_public_key_same(&key.key, &other->key); role++)
            key.roles[role] = other->roles[role] |= key.roles[role];
    LL_PUSH(arena, policy->keys, key);
}

ll_status ll_policy_decode(ll_policy *out, ll_arena *arena, const json_t *root)
{
    ll_status status = LL_OK;
    *out = (ll_policy){.root = root};
    LL_TRY(ll_canonical_digest(&out->digest, arena, root));
    if (json_is_null(root))
        return LL_OK;
    ll_fields fields = ll_fields_of(&status, root);
    LL_TRY_IN(read_capabilities(out, arena, ll_field_array(fields, "capabilities", LL_OPTIONAL)), "capabilities");
    const json_t *keys = ll_field_array(fields, "keys", LL_OPTIONAL);
    for (size_t i = 0; i < json_array_size(keys); i++) {
        ll_trusted_key key;
        LL_TRY_IN(read_key(&key, arena, json_array_get(keys, i)), "key %zu", i + 1);
        add_key(out, arena, key);
    }
    out->may_differ = ll_field_strings(ll_field_object(fields, "gates", LL_OPTIONAL), arena, "may_differ");
    ll_fields required = ll_field_object(fields, "require", LL_OPTIONAL);
    LL_TRY(status);
    read_requirements(out, arena, required);
    return status == LL_OK ? LL_OK : ll_wrap(status, "require");
}

/* A mistyped requirement would otherwise require nothing. `path` leads to `value`, with "/" between its steps. */
static ll_status check_keys(ll_arena *arena, ll_span text, json_t *value, const char *path, const char *name)
{
    static const ll_setting allowed[] = {{"", "keys require capabilities gates"},
                                         {"gates", "may_differ"},
                                         {"keys", "name roles public_key"},
                                         {"require", "evidence_age source seal kv_tokens concurrency writers"},
                                         {"writers", "key head_age"}};
    const char *key = NULL, *known = ll_settings_get(&(ll_settings){(ll_setting *)allowed, LL_COUNT(allowed), 0}, name);
    json_t *member = NULL;
    for (size_t i = 0; known && i < json_array_size(value); i++)
        LL_TRY(check_keys(arena, text, json_array_get(value, i), ll_format(arena, "%s/%zu", path, i), name));
    json_object_foreach (known ? value : NULL, key, member) {
        ll_strings steps = ll_split(arena, path, "/"), names = ll_split(arena, known, " ");
        LL_PUSH(arena, steps, key);
        if (!ll_strings_have(&names, key))
            return ll_fail(LL_EINVALID, "line %zu: unknown key '%s'; the keys here are: %s",
                           ll_yaml_line(arena, text, &steps), key, known);
        LL_TRY(check_keys(arena, text, member, ll_format(arena, "%s/%s", path, key), key));
    }
    return LL_OK;
}

ll_status ll_policy_load(ll_policy *out, ll_arena *arena, const char *given)
{
    json_t *root = NULL;
    ll_span text;
    const char *path = given ? given : ll_env("LOADLINE_POLICY");
    path = path ? path : ll_path_find_upward(arena, LL_POLICY_NAME);
    *out = (ll_policy){0};
    if (!path)
        return LL_OK;
    LL_TRY(ll_yaml_read(&root, &text, arena, path));
    LL_TRY_IN(check_keys(arena, text, root, "", ""), "the policy file %s", path);
    LL_TRY_IN(ll_policy_decode(out, arena, root), "the policy file %s", path);
    out->path = path;
    return LL_OK;
}
