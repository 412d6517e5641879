#include "deploy/kubernetes_api.h"

#include "base/text.h"
#include "deploy/node_labels.h"
#include "deploy/yaml.h"

#include <string.h>

ll_status ll_quantity_parse(ll_quantity *out, ll_arena *arena, const json_t *value)
{
    static const char binary[] = "KMGTPE", decimal[] = "kMGTPE";
    const char *text = ll_yaml_word(arena, value);
    ll_ratio number = {0};
    uint64_t unit = 1;
    bool undefined = false;
    if (!text || !*text)
        return ll_fail(LL_EINVALID, "it is no quantity");
    size_t length = strlen(text);
    bool is_binary = length > 2 && text[length - 1] == 'i', milli = text[length - 1] == 'm';
    const char *prefixes = is_binary ? binary : decimal, *prefix = strchr(prefixes, text[length - 1 - is_binary]);
    for (const char *at = prefixes; prefix && at <= prefix; at++)
        unit *= is_binary ? 1024 : 1000;
    length -= prefix ? 1U + is_binary : milli;
    LL_TRY(ll_parse_ratio(&number, ll_copy(arena, text, length) + (*text == '+')));
    number.denominator = ll_mul(&undefined, number.denominator, milli ? 1000 : 1);
    out->value = ll_scale_up(&undefined, unit, number);
    out->whole = out->value == ll_scale_down(&undefined, unit, number);
    return ll_bytes_status(undefined, "the quantity");
}

/* The API server turns no number or boolean into text. */
static bool needs_quotes(const json_t *value)
{
    return json_is_number(value) || json_is_boolean(value);
}

static const char *unquoted(ll_arena *arena, const char *where, const json_t *value)
{
    const char *word = ll_yaml_word(arena, value);
    return ll_format(arena, "Kubernetes rejects it: %s is %s %s, and must be a string. Put it in quotes.", where,
                     json_is_number(value) ? "the number" : "a word that YAML reads as the boolean", word ? word : "");
}

static const char *check_mapping(ll_arena *arena, const char *where, const json_t *mapping)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach ((json_t *)mapping, key, value)
        if (needs_quotes(value))
            return unquoted(arena, ll_format(arena, "%s in %s", key, where), value);
    return NULL;
}

static const char *check_list(ll_arena *arena, const json_t *holder, const char *key)
{
    json_t *value = NULL;
    size_t i = 0;
    json_array_foreach (json_object_get(holder, key), i, value)
        if (needs_quotes(value))
            return unquoted(arena, ll_format(arena, "item %zu of %s", i + 1, key), value);
    return NULL;
}

static const char *check_resource(ll_arena *arena, const json_t *container, const char *name)
{
    const json_t *sides[] = {json_object_get(ll_yaml_at(container, "resources requests"), name),
                             json_object_get(ll_yaml_at(container, "resources limits"), name)};
    ll_quantity amounts[LL_COUNT(sides)] = {{0}};
    bool given[LL_COUNT(sides)];
    for (size_t i = 0; i < LL_COUNT(sides); i++) {
        const char *word = ll_yaml_word(arena, sides[i]);
        if ((given[i] = word != NULL) && ll_quantity_parse(&amounts[i], arena, sides[i]) != LL_OK)
            return ll_format(arena, "Kubernetes rejects it: its %s is '%s', which is no quantity such as 2 or 16Gi.",
                             name, word);
    }
    bool is_gpu = strchr(name, '/') != NULL;
    if (given[0] && is_gpu && amounts[0].value != amounts[1].value)
        return ll_format(arena, "Kubernetes rejects it: a request for %s needs a limit of the same amount.", name);
    if (given[0] && given[1] && amounts[0].value > amounts[1].value)
        return ll_format(arena, "Kubernetes rejects it: its request for %s is above its limit.", name);
    return NULL;
}

static const char *check_container(ll_arena *arena, const json_t *container)
{
    static const char *const resources[] = {"memory", "nvidia.com/gpu", "amd.com/gpu"};
    const char *why = check_list(arena, container, "command");
    json_t *entry = NULL;
    size_t i = 0;
    why = why ? why : check_list(arena, container, "args");
    json_array_foreach (json_object_get(container, "env"), i, entry) {
        const char *name = json_string_value(json_object_get(entry, "name"));
        const json_t *value = json_object_get(entry, "value");
        if (why || !name)
            continue;
        /* It may be a secret, so it is not repeated. */
        if (value && !json_is_string(value) && !json_is_null(value))
            why = ll_format(
                arena, "Kubernetes rejects it: the value of %s is %s, and must be a string. Put it in quotes.", name,
                json_is_boolean(value)  ? "a word that YAML reads as a boolean"
                : json_is_number(value) ? "a number"
                                        : "a list or a mapping");
        else if (json_string_length(value) && ll_yaml_at(entry, "valueFrom"))
            why = ll_format(arena, "Kubernetes rejects it: %s has both value and valueFrom.", name);
    }
    for (i = 0; !why && i < LL_COUNT(resources); i++)
        why = check_resource(arena, container, resources[i]);
    return why;
}

const char *ll_pod_rejection(const ll_pod *pod, const json_t *spec)
{
    static const char *const lists[] = {"containers", "initContainers"};
    ll_arena *arena = pod->manifests->arena;
    const char *why = check_mapping(arena, "its nodeSelector", json_object_get(spec, "nodeSelector"));
    json_t *each = NULL, *expression = NULL;
    size_t i = 0, j = 0;
    LL_EACH (annotations, pod->annotations)
        why = why ? why : check_mapping(arena, "its annotations", *annotations);
    json_array_foreach (ll_pod_affinity_terms(spec), i, each)
        json_array_foreach (json_object_get(each, "matchExpressions"), j, expression)
            why = why ? why : check_list(arena, expression, "values");
    for (j = 0; j < LL_COUNT(lists); j++) {
        const json_t *containers = json_object_get(spec, lists[j]);
        for (i = 0; !why && i < ll_min(json_array_size(containers), LL_POD_MOST_COMPARED); i++) {
            const char *name = json_string_value(json_object_get(each = json_array_get(containers, i), "name"));
            if ((why = check_container(arena, each)) && name && (j || json_array_size(containers) > 1))
                why = ll_format(arena, "%s That is in the container '%s'.", why, name);
        }
    }
    return why;
}

const char *ll_config_map_rejection(ll_arena *arena, const json_t *map)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (json_object_get(map, "data"), key, value)
        if (!json_is_string(value) && !json_is_null(value))
            return ll_format(
                arena, "Kubernetes rejects the ConfigMap '%s': the value of %s must be a string. Put it in quotes.",
                ll_yaml_word(arena, ll_yaml_at(map, "metadata name")), key);
    return NULL;
}
