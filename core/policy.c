#include "core/policy.h"

#include "base/caller.h"
#include "base/file.h"
#include "base/text.h"
#include "deploy/yaml.h"
#include "receipts/canonical.h"
#include "receipts/fields.h"
#include "rules/common/options.h"

enum {
    MOST_KEYS = 4096
};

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
        const ll_trusted_key *listed = NULL;
        LL_EACH (key, policy->keys) {
            if (!ll_equal(key->name, writer.name))
                continue;
            if (listed && !ll_public_key_same(&listed->key, &key->key))
                ll_fields_reject(fields, "several of the `keys` are called '%s', and a writer is one", writer.name);
            listed = key;
        }
        if (!listed)
            ll_fields_reject(fields, "the writer '%s' is not the name of one of the `keys`", writer.name);
        else if (!listed->roles[LL_ROLE_AUTHOR] && !listed->roles[LL_ROLE_MAINTAINER])
            ll_fields_reject(fields, "the writer '%s' signs no log heads; name that machine's author key", writer.name);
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

static ll_status at_line(ll_arena *arena, ll_span text, const char *path)
{
    ll_strings steps = ll_split(arena, path, "/");
    return ll_wrap(LL_EINVALID, "line %zu", ll_yaml_line(arena, text, &steps));
}

/* Reads one value alone, so that its fault has a line. An empty one is often a template's unset variable. */
static ll_status check_value(ll_arena *arena, const char *under, const char *key, json_t *value)
{
    ll_status status = LL_OK;
    json_t *alone = NULL;
    if ((*under || ll_equal(key, "require")) &&
        (json_is_null(value) || (json_is_string(value) && !json_string_length(value))))
        return ll_fail(LL_EINVALID, "'%s' has no value", key);
    if (ll_equal(key, "writers") && json_array_size(value) && !json_is_object(json_array_get(value, 0)))
        return ll_fail(LL_EINVALID, "write each writer as in {key: NAME, head_age: 24h}");
    if (!ll_equal(under, "require") || ll_equal(key, "writers"))
        return LL_OK;
    LL_TRY(ll_json_keep(&alone, arena, json_pack("{sO}", key, value)));
    read_requirements(&(ll_policy){0}, arena, ll_fields_of(&status, alone));
    return status;
}

/* A mistyped requirement would otherwise require nothing. `path` leads to `value`, with "/" between its steps. */
static ll_status check_keys(ll_arena *arena, ll_span text, json_t *value, const char *path, const char *name)
{
    static const ll_setting allowed[] = {{"", "keys require capabilities gates"},
                                         {"gates", "may_differ"},
                                         {"keys", "name roles public_key"},
                                         {"require", "evidence_age source seal kv_tokens concurrency writers"},
                                         {"writers", "key head_age"}};
    const char *key = NULL, *known = ll_settings_get(&LL_SETTINGS_OF(allowed), name);
    json_t *member = NULL;
    for (size_t i = 0; known && i < json_array_size(value); i++)
        LL_TRY(check_keys(arena, text, json_array_get(value, i), ll_format(arena, "%s/%zu", path, i), name));
    json_object_foreach (known ? value : NULL, key, member) {
        ll_strings names = ll_split(arena, known, " ");
        const char *below = ll_format(arena, "%s/%s", path, key);
        ll_status status = ll_strings_have(&names, key)
                               ? check_value(arena, name, key, member)
                               : ll_fail(LL_EINVALID, "unknown key '%s'; the keys here are: %s", key, known);
        LL_TRY(status == LL_OK ? check_keys(arena, text, member, below, key) : at_line(arena, text, below));
    }
    return LL_OK;
}

static ll_status check_trusted_keys(ll_arena *arena, ll_span text, const json_t *keys)
{
    for (size_t i = 0; i < json_array_size(keys); i++)
        if (read_key(&(ll_trusted_key){0}, arena, json_array_get(keys, i)) != LL_OK)
            return at_line(arena, text, ll_format(arena, "keys/%zu/name", i));
    return LL_OK;
}

/* What a failed template or an interrupted copy leaves behind. */
static bool says_nothing(json_t *root)
{
    const char *key = NULL;
    json_t *value = NULL;
    bool nothing = json_is_null(root) || json_object_size(root);
    json_object_foreach (root, key, value)
        nothing &= json_is_null(value);
    return nothing;
}

static ll_status read_policy(ll_policy *out, ll_arena *arena, ll_span text, json_t *root)
{
    const json_t *keys = ll_yaml_at(root, "keys");
    LL_TRY(ll_require_at_most(json_array_size(keys), MOST_KEYS, "keys"));
    LL_TRY(ll_require_at_most(json_array_size(ll_yaml_at(root, "require writers")), MOST_KEYS, "writers"));
    LL_TRY(check_keys(arena, text, root, "", ""));
    if (says_nothing(root))
        return ll_fail(LL_EINVALID, "it is empty, which would drop every requirement. Restore it, or write {} in it if "
                                    "nothing is to be required");
    LL_TRY(check_trusted_keys(arena, text, keys));
    return ll_policy_decode(out, arena, root);
}

const char *ll_policy_locate(ll_arena *arena)
{
    const char *path = ll_env("LOADLINE_POLICY");
    path = path ? path : ll_path_find_upward(arena, LL_POLICY_NAME);
    const char *misnamed = path ? NULL : ll_path_find_upward(arena, "loadline.yml");
    if (misnamed)
        ll_notice(ll_format(arena, "%s is not read: a policy is called " LL_POLICY_NAME, misnamed));
    return path;
}

ll_status ll_policy_load(ll_policy *out, ll_arena *arena, const char *path)
{
    json_t *root = NULL;
    ll_span text;
    LL_TRY(ll_yaml_read(&root, &text, arena, path));
    LL_TRY_IN(read_policy(out, arena, text, root), "the policy file %s", path);
    out->path = path;
    return LL_OK;
}

bool ll_policy_lists(const ll_policy *policy, const ll_public_key *key)
{
    LL_EACH (listed, policy->keys)
        if (ll_public_key_same(&listed->key, key))
            return true;
    return false;
}
