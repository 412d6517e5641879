#include "deploy/instance_types.h"

#include "base/embedded.h"
#include "base/once.h"
#include "base/text.h"
#include "receipts/fields.h"
#include "rules/common/topology.h"
#include "rules/rulebook.h"

#include <inttypes.h>

LL_EMBEDDED(ll_data_instance_types_json);

/* The names that share one figure. */
typedef struct {
    uint64_t figure;
    const char *patterns;
} group;

typedef LL_LIST(group) groups;

typedef struct {
    const char *patterns, *models;
    groups types, slices;
} family;

typedef struct {
    LL_LIST(family) families;
    const char *widely_rented;
} table;

static groups read_groups(ll_fields parent, ll_arena *arena, const char *key)
{
    groups all = {0};
    ll_fields fields = ll_field_object(parent, key, LL_OPTIONAL);
    const char *figure = NULL;
    json_t *value = NULL;
    json_object_foreach ((json_t *)fields.object, figure, value) {
        group one = {.patterns = ll_field_text(fields, figure, LL_REQUIRED)};
        if (ll_fields_ok(fields))
            ll_fields_check(fields, key, ll_parse_count(&one.figure, figure));
        LL_PUSH(arena, all, one);
    }
    return all;
}

static ll_status parse(void *thing, ll_arena *arena)
{
    table *out = thing;
    json_t *root = NULL;
    ll_status status = LL_OK;
    LL_TRY(ll_json_parse(&root, arena, ll_data_instance_types_json));
    ll_fields fields = ll_fields_of(&status, root), sources = ll_field_object(fields, "sources", LL_REQUIRED);
    const json_t *rows = ll_field_array(fields, "rows", LL_REQUIRED);
    out->widely_rented = ll_field_text(fields, "widely_rented", LL_REQUIRED);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        ll_fields row = ll_fields_of(&status, json_array_get(rows, i));
        ll_field_text(sources, ll_field_text(row, "source", LL_REQUIRED), LL_REQUIRED);
        LL_PUSH(arena, out->families,
                (family){ll_field_text(row, "family", LL_REQUIRED), ll_field_text(row, "gpu", LL_REQUIRED),
                         read_groups(row, arena, "types"), read_groups(row, arena, "slices")});
    }
    return status == LL_OK ? ll_arena_status(arena) : ll_wrap(status, "the table of instance types");
}

static ll_status get_table(const table **out)
{
    static ll_once built_in = {.make = parse, .size = sizeof **out};
    *out = ll_once_get(&built_in);
    return *out ? LL_OK : LL_ERROR;
}

static ll_maybe look_up(ll_arena *arena, const groups *all, const char *name)
{
    LL_EACH (one, *all)
        if (ll_matches_any(arena, name, one->patterns))
            return ll_some(one->figure);
    return (ll_maybe){0};
}

ll_status ll_instance_type(ll_allotment *out, ll_arena *arena, const char *name)
{
    const table *known = NULL;
    *out = (ll_allotment){0};
    LL_TRY(get_table(&known));
    name = ll_lower(arena, name);
    LL_EACH (row, known->families) {
        if (!ll_matches_any(arena, name, row->patterns))
            continue;
        ll_maybe gibibytes = look_up(arena, &row->slices, name);
        if (gibibytes.known)
            *out = (ll_allotment){name, LL_GPU_SLICE, .memory = {0, gibibytes.value * LL_GIB}};
        out->models = ll_split(arena, row->models, " ");
        out->node_gpus = look_up(arena, &row->types, name);
        break;
    }
    return ll_arena_status(arena);
}

/* SageMaker puts "ml." before the name, and Azure's price lists write "Standard_NC6s_v3" as "NC6s v3". */
static const char *full_name(ll_arena *arena, const char *typed)
{
    const char *name = ll_swap(arena, ll_lower(arena, typed), ' ', '_');
    if (ll_starts_with(name, "ml."))
        return name + sizeof "ml." - 1;
    return ll_matches_any(arena, name, "n[cdv]*_v[0-9]") ? ll_format(arena, "standard_%s", name) : name;
}

ll_status ll_instance_topology(const char **out, ll_arena *arena, const char *text)
{
    const ll_catalog *catalog = NULL;
    ll_topology typed;
    ll_allotment type;
    *out = text;
    LL_TRY(ll_rulebook_catalog(&catalog));
    if (!text || ll_topology_parse(&typed, arena, text) != LL_OK || ll_catalog_find(catalog, typed.device))
        return LL_OK;
    LL_TRY(ll_instance_type(&type, arena, full_name(arena, typed.device)));
    if (!type.node_gpus.known || !type.models.count)
        return LL_OK;
    /* As with a probed host, one count is of hosts, and a second is of the GPUs to use on each. */
    uint64_t hosts = typed.hosts_counted ? typed.hosts : typed.per_host;
    uint64_t gpus = typed.hosts_counted ? typed.per_host : type.node_gpus.value;
    if (gpus > type.node_gpus.value)
        return ll_fail(LL_EUSAGE, "a %s has %s, not %" PRIu64, typed.device,
                       ll_plural(arena, type.node_gpus.value, "GPU"), gpus);
    *out = ll_format(arena, "%s%" PRIu64 "x%s", typed.counted ? ll_format(arena, "%" PRIu64 "x", hosts) : "", gpus,
                     type.models.items[0]);
    return ll_arena_status(arena);
}

ll_status ll_is_widely_rented(bool *out, ll_arena *arena, const ll_device *device)
{
    const table *known = NULL;
    LL_TRY(get_table(&known));
    *out = ll_matches_any(arena, device->name, known->widely_rented);
    return LL_OK;
}
