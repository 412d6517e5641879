#include "deploy/compose_tags.h"

#include "deploy/yaml.h"

static bool is_tagged(const json_t *value)
{
    return json_object_get(value, LL_YAML_RESET) || json_object_get(value, LL_YAML_OVERRIDE);
}

json_t *ll_compose_untagged(const json_t *value)
{
    return is_tagged(value) ? json_object_get(value, LL_YAML_OVERRIDE) : (json_t *)value;
}

static bool has_tags(json_t *value)
{
    const char *key = NULL;
    json_t *each = NULL;
    size_t i = 0;
    bool found = is_tagged(value);
    json_object_foreach (value, key, each)
        found = found || has_tags(each);
    json_array_foreach (value, i, each)
        found = found || has_tags(each);
    return found;
}

/* A copy without tags, which the caller owns; NULL without memory. */
static json_t *copy_untagged(json_t *value)
{
    json_t *copy = json_is_object(value) ? json_object() : json_is_array(value) ? json_array() : json_incref(value);
    json_t *each = NULL;
    const char *key = NULL;
    size_t i = 0;
    int failed = 0;
    json_object_foreach (value, key, each)
        if ((each = ll_compose_untagged(each)))
            failed |= json_object_set_new(copy, key, copy_untagged(each));
    json_array_foreach (value, i, each)
        if ((each = ll_compose_untagged(each)))
            failed |= json_array_append_new(copy, copy_untagged(each));
    json_decref(failed ? copy : NULL);
    return failed ? NULL : copy;
}

/* As in Compose, a tag discards an entry of a mapping, and never an item of a list. */
static void discard(json_t *base, json_t *over)
{
    const char *key = NULL;
    json_t *each = NULL;
    json_object_foreach (json_is_object(base) ? over : NULL, key, each) {
        if (is_tagged(each))
            json_object_del(base, key);
        else
            discard(json_object_get(base, key), each);
    }
}

ll_status ll_compose_apply_tags(const json_t **out, ll_compose_tagged *tagged, ll_unknowns *unknowns,
                                const json_t *service)
{
    bool own = has_tags((json_t *)service);
    json_t *copy = NULL;
    *out = service;
    if (!own && !tagged->count)
        return LL_OK;
    LL_TRY(ll_yaml_charge(&unknowns->budget, service));
    LL_TRY(ll_json_keep(&copy, unknowns->arena, copy_untagged((json_t *)service)));
    LL_EACH (over, *tagged)
        discard(copy, (json_t *)*over);
    if (own)
        LL_PUSH(unknowns->arena, *tagged, service);
    *out = copy;
    return LL_OK;
}
