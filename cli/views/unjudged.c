#include "cli/views/unjudged.h"

#include "cli/common/print.h"
#include "cli/views/cause.h"
#include "cli/views/verdict.h"

#define GIST "This may serve a model, and Loadline could not check it. No gate passes until it is checked or skipped."

void ll_unjudged_print(ll_buffer *out, const ll_unjudged *one)
{
    ll_buffer_printf(out, "%s: cannot be checked yet\n%s\n" GIST "\n\n",
                     ll_standing_heading(out->arena, LL_MODELING_REQUIRED), ll_unjudged_title(out->arena, one));
    ll_print_item(out, "not read", LL_VERDICT_COLUMN, ll_visible(out->arena, one->why));
}

void ll_skipped_print(ll_buffer *out, const ll_unjudged_list *skipped)
{
    ll_buffer_puts(out, skipped->count ? "\n" : "");
    LL_EACH (one, *skipped)
        ll_buffer_printf(out, "Skipped %s: %s.\n", ll_unjudged_title(out->arena, one), one->why);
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
