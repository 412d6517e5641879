#include "core/json/verdict.h"
#include "core/judging.h"

static json_t *changes_json(const ll_settings *changes)
{
    json_t *object = json_object();
    LL_EACH (change, *changes)
        object = ll_json_put(object, change->name, change->value ? ll_json_text(change->value) : json_null());
    return object;
}

json_t *ll_fix_json(const ll_fix *fix)
{
    return json_pack("{so so so so so so so so so?}", "on", ll_json_text(fix->on), "flags",
                     ll_json_strings(&fix->flags), "command", ll_json_text(fix->command), "outlook",
                     ll_outlook_json(&fix->outlook), "gives_up", ll_json_text(fix->gives_up), "summary",
                     ll_json_text(fix->summary), "changes", changes_json(&fix->changes.flags), "env_changes",
                     changes_json(&fix->changes.variables), "on_other_hosts", ll_json_text(fix->other_hosts));
}

json_t *ll_fix_options_json(const ll_fixes *fixes)
{
    json_t *list = json_array();
    LL_EACH (fix, fixes->options)
        list = ll_json_push(list, ll_fix_json(fix));
    return list;
}

json_t *ll_case_json(ll_arena *arena, const ll_case *one)
{
    const ll_fix *best = one->fixes.options.count ? one->fixes.options.items : NULL;
    return ll_json_put(ll_row_json(arena, &one->row, &one->forecast, one->outlook), "fix",
                       best ? ll_fix_json(best) : json_null());
}
