#include "rules/rulebook.h"

#include "base/embedded.h"
#include "base/once.h"
#include "rules/engine/vllm/law_table.h"

LL_EMBEDDED(ll_data_devices_json);
LL_EMBEDDED(ll_data_vllm_extracted_laws);
LL_EMBEDDED(ll_data_vllm_vllm_laws);
LL_EMBEDDED(ll_data_shapes_laws);
LL_EMBEDDED(ll_data_classes_laws);
LL_EMBEDDED(ll_data_vllm_options_laws);
LL_EMBEDDED(ll_data_inert_laws);
LL_EMBEDDED(ll_data_vllm_families_laws);
LL_EMBEDDED(ll_data_vllm_placement_laws);

static ll_status parse(void *thing, ll_arena *arena)
{
    const ll_span files[] = {ll_data_vllm_extracted_laws, ll_data_vllm_vllm_laws,     ll_data_shapes_laws,
                             ll_data_classes_laws,        ll_data_vllm_options_laws,  ll_data_inert_laws,
                             ll_data_vllm_families_laws,  ll_data_vllm_placement_laws};
    static const ll_law_table *const tables[] = {&ll_shared_law_table, &ll_vllm_law_table, NULL};
    ll_rulebook *rulebook = thing;
    LL_TRY(ll_profiles_parse(&rulebook->profiles, arena, tables, files, LL_COUNT(files)));
    return ll_catalog_parse(&rulebook->catalog, arena, ll_data_devices_json);
}

ll_status ll_rulebook_get(const ll_rulebook **out)
{
    static ll_once built_in = {.make = parse, .size = sizeof **out};
    *out = ll_once_get(&built_in);
    return *out ? LL_OK : LL_ERROR;
}
