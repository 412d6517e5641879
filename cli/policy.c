#include "cli/policy.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/common/yaml.h"
#include "receipts/canonical.h"
#include "receipts/fields.h"

static ll_status read_key(ll_trusted_key *out, ll_arena *arena, const json_t *entry)
{
    ll_status status = LL_OK;
    ll_fields fields = ll_fields_of(&status, entry);
    ll_fields_allow(fields, "name roles public_key");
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

static ll_status read_policy(ll_policy *policy, ll_arena *arena, const json_t *root)
{
    ll_status status = LL_OK;
    LL_TRY(ll_canonical_digest(&policy->digest, arena, root));
    if (json_is_null(root))
        return LL_OK;
    ll_fields fields = ll_fields_of(&status, root);
    ll_fields_allow(fields, "keys capabilities");
    LL_TRY_IN(read_capabilities(policy, arena, ll_field_array(fields, "capabilities", LL_OPTIONAL)), "capabilities");
    const json_t *keys = ll_field_array(fields, "keys", LL_OPTIONAL);
    for (size_t i = 0; i < json_array_size(keys); i++) {
        ll_trusted_key key;
        LL_TRY_IN(read_key(&key, arena, json_array_get(keys, i)), "key %zu", i + 1);
        LL_PUSH(arena, policy->keys, key);
    }
    return status;
}

ll_status ll_policy_load(ll_policy *out, ll_arena *arena, const char *given)
{
    json_t *root = NULL;
    *out = (ll_policy){.path = given ? given : ll_env("LOADLINE_POLICY")};
    if (!out->path)
        out->path = ll_path_find_upward(arena, LL_POLICY_NAME);
    if (!out->path)
        return LL_OK;
    LL_TRY(ll_yaml_read(&root, NULL, arena, out->path));
    LL_TRY_IN(read_policy(out, arena, root), "the policy file %s", out->path);
    return LL_OK;
}
