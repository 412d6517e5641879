#include "cli/views/unjudged.h"

#include "cli/common/print.h"
#include "cli/views/cause.h"
#include "cli/views/verdict.h"
#include "receipts/fields.h"

#define GIST "This may serve a model, and it was not judged. No gate passes until it is judged or skipped."

const char *ll_unjudged_title(ll_arena *arena, const ll_unjudged *one)
{
    const char *label = ll_row_label(arena, one->name, one->space, one->file);
    return ll_visible(arena, label ? label : "");
}

void ll_unjudged_print(ll_buffer *out, const ll_unjudged *one)
{
    ll_buffer_printf(out, "%s   %s\n" GIST "\n\n", ll_standing_heading(out->arena, LL_MODELING_REQUIRED),
                     ll_unjudged_title(out->arena, one));
    ll_print_item(out, "not read", LL_VERDICT_COLUMN, ll_visible(out->arena, one->why));
}

void ll_skipped_print(ll_buffer *out, const ll_unjudged_list *skipped)
{
    ll_buffer_puts(out, skipped->count ? "\n" : "");
    LL_EACH (one, *skipped)
        ll_buffer_printf(out, "Skipped %s: %s.\n", ll_unjudged_title(out->arena, one), one->why);
}

static json_t *plain_json(const ll_unjudged *one)
{
    return json_pack("{so? so? so? so}", "name", ll_json_text(one->name), "namespace", ll_json_text(one->space), "file",
                     ll_json_text(one->file), "why", ll_json_text(one->why));
}

/* It has every field of a judged row, so that a script need not tell them apart. */
json_t *ll_unjudged_row_json(ll_arena *arena, const ll_unjudged *one)
{
    ll_strings lists = ll_split(arena, "assumptions warnings causes questions obligations launches installations", " ");
    ll_strings unknowns = ll_split(arena, "subject screen placement cache offload kv forecast", " ");
    json_t *row =
        json_pack("{ss so? so? so? s[{ss so sn}]}", "standing", ll_standing_name(LL_MODELING_REQUIRED), "name",
                  ll_json_text(one->name), "namespace", ll_json_text(one->space), "file", ll_json_text(one->file),
                  "unmodeled", "what", "workload", "text", ll_json_text(one->why), "settle_with");
    LL_EACH (key, lists)
        row = ll_json_put(row, *key, json_array());
    LL_EACH (key, unknowns)
        row = ll_json_put(row, *key, json_null());
    return row;
}

json_t *ll_unjudged_trail_json(ll_arena *arena, const ll_unjudged *one)
{
    ll_strings lists = ll_split(arena, "also subject assumptions figures records passed_over would_change", " ");
    json_t *row = json_pack("{ss so? so? ss ss s[{ss ss so sn sn s[] s[] s[] s[]}]}", "standing",
                            ll_standing_name(LL_MODELING_REQUIRED), "name", ll_json_text(one->name), "namespace",
                            ll_json_text(one->space), "title", ll_unjudged_title(arena, one), "gist", GIST, "because",
                            "kind", "unmodeled", "code", "workload", "text", ll_json_text(one->why), "answer",
                            "strength", "rules", "laws", "figures", "evidence");
    LL_EACH (key, lists)
        row = ll_json_put(row, *key, json_array());
    return row;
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
