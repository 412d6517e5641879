#include "receipts/scan.h"

#include <string.h>

const char *const ll_resource_names[LL_RESOURCE_COUNT] = {"registers",        "stack_bytes",      "spill_store_bytes",
                                                          "spill_load_bytes", "driver_registers", "local_bytes"};

static int compare_figures(ll_maybe a, ll_maybe b)
{
    return a.known != b.known ? a.known - b.known : (a.value > b.value) - (a.value < b.value);
}

int ll_kernel_entry_compare(const void *a, const void *b)
{
    const ll_kernel_entry *left = a, *right = b;
    int order = strcmp(left->name, right->name);
    if (order == 0)
        order = ll_target_compare(&left->target, &right->target);
    for (size_t i = 0; order == 0 && i < LL_RESOURCE_COUNT; i++)
        order = compare_figures(left->figures[i], right->figures[i]);
    return order ? order : ll_digest_compare(&left->digest, &right->digest);
}

ll_maybe ll_kernel_entries_most(const ll_kernel_entries *entries, ll_resource resource)
{
    ll_maybe most = {entries->count > 0, 0};
    LL_EACH (entry, *entries) {
        if (!entry->figures[resource].known)
            return (ll_maybe){0};
        most.value = ll_max(most.value, entry->figures[resource].value);
    }
    return most;
}

json_t *ll_kernel_entry_json(ll_arena *arena, const ll_kernel_entry *entry)
{
    json_t *object = json_pack("{so ss so}", "name", ll_json_text(entry->name), "target",
                               ll_target_text(arena, entry->target), "digest", ll_json_digest(&entry->digest));
    for (size_t i = 0; i < LL_RESOURCE_COUNT; i++)
        if (entry->figures[i].known)
            object = ll_json_put(object, ll_resource_names[i], ll_json_integer(entry->figures[i].value));
    return object;
}

static ll_kernel_entry field_entry(ll_fields fields, bool measured)
{
    ll_kernel_entry entry = {
        .name = ll_field_text(fields, "name", LL_REQUIRED),
        .target = ll_field_target(fields, "target"),
        .digest = ll_field_digest(fields, "digest", LL_REQUIRED),
    };
    for (size_t i = 0; i < LL_RESOURCE_COUNT; i++) {
        ll_need need = measured && i >= LL_DRIVER_REGISTERS ? LL_REQUIRED : LL_OPTIONAL;
        entry.figures[i] = ll_field_count(fields, ll_resource_names[i], need);
    }
    return entry;
}

ll_status ll_scan_decode(ll_scan *out, ll_arena *arena, const ll_record *record)
{
    ll_status status = LL_OK;
    ll_fields fields = ll_fields_of(&status, record->predicate);
    *out = (ll_scan){
        .name = record->subject_name,
        .file = record->subject,
        .capability = ll_field_capability(fields, "capability", LL_REQUIRED),
        .compile_only = ll_field_text(fields, "compile_only", LL_OPTIONAL),
        .ptxas = ll_field_text(fields, "ptxas", LL_OPTIONAL),
        .cuda = ll_field_text(fields, "cuda", LL_OPTIONAL),
        .observed_at = record->observed_at,
        .record = record->id,
    };
    ll_strings carried = ll_field_strings(fields, arena, "carried");
    LL_EACH (name, carried) {
        ll_target target = {0};
        if (ll_fields_ok(fields))
            ll_fields_check(fields, "carried", ll_target_parse(&target, *name));
        ll_targets_add(&out->carried, arena, target);
    }
    const json_t *entries = ll_field_array(fields, "entries", LL_REQUIRED);
    if (json_array_size(entries) == 0)
        ll_fields_reject(fields, "a scan needs at least one entry");
    for (size_t i = 0; i < json_array_size(entries); i++)
        LL_PUSH(arena, out->entries,
                field_entry(ll_fields_of(&status, json_array_get(entries, i)), !out->compile_only));
    LL_SORT(out->entries, ll_kernel_entry_compare);
    return status;
}
