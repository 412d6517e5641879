#include "core/json/verdict.h"

#include "receipts/fields.h"

static json_t *plain_json(const ll_unjudged *one)
{
    return json_pack("{so? so? so? so}", "name", ll_json_text(one->name), "namespace", ll_json_text(one->space), "file",
                     ll_json_text(one->file), "why", ll_json_text(one->why));
}

/* It has every field of a judged row, so that a script need not tell them apart. */
json_t *ll_unjudged_row_json(ll_arena *arena, const ll_unjudged *one)
{
    ll_strings lists = ll_split(arena, "assumptions warnings causes questions obligations launches installations", " ");
    ll_strings unknowns = ll_split(arena, "subject screen placement cache offload kv forecast fix", " ");
    json_t *row =
        json_pack("{ss so? so? so? s[{ss so sn}]}", "standing", ll_standing_name(LL_MODELING_REQUIRED), "name",
                  ll_json_text(one->name), "namespace", ll_json_text(one->space), "file", ll_json_text(one->file),
                  "unmodeled", "what", "workload", "text", ll_json_text(one->why), "settle_with");
    LL_EACH (key, lists)
        row = ll_json_put(row, *key, json_array());
    LL_EACH (key, unknowns)
        row = ll_json_put(row, *key, json_null());
    return ll_json_put(row, "outlook", ll_outlook_json(&(ll_outlook){.answer = LL_OUTLOOK_UNSURE, .why = one->why}));
}

json_t *ll_unjudged_list_json(const ll_unjudged_list *list)
{
    json_t *items = json_array();
    LL_EACH (one, *list)
        items = ll_json_push(items, plain_json(one));
    return items;
}

ll_status ll_unjudged_decode(ll_unjudged *out, const json_t *value)
{
    ll_status status = LL_OK;
    ll_fields fields = ll_fields_of(&status, value);
    const json_t *gap = json_array_get(json_object_get(value, "unmodeled"), 0);
    *out = (ll_unjudged){.name = ll_field_text(fields, "name", LL_OPTIONAL),
                         .space = ll_field_text(fields, "namespace", LL_OPTIONAL),
                         .file = ll_field_text(fields, "file", LL_OPTIONAL),
                         .why = gap ? ll_field_text(ll_fields_of(&status, gap), "text", LL_REQUIRED)
                                    : ll_field_text(fields, "why", LL_REQUIRED)};
    return status;
}
