#include "rules/rulebook.h"

#include "base/embedded.h"
#include "base/once.h"
#include "rules/engine/kind.h"

LL_EMBEDDED(ll_data_devices_json);

static ll_status parse_catalog(void *catalog, ll_arena *arena)
{
    return ll_catalog_parse(catalog, arena, ll_data_devices_json);
}

ll_status ll_rulebook_catalog(const ll_catalog **out)
{
    static ll_once built_in = {.make = parse_catalog, .size = sizeof **out};
    *out = ll_once_get(&built_in);
    return *out ? LL_OK : LL_ERROR;
}

static ll_status parse(void *thing, ll_arena *arena)
{
    ll_rulebook *rulebook = thing;
    LL_LIST(const ll_profiles *) all = {0};
    LL_EACH_ENGINE (server) {
        const ll_profiles *laws = NULL;
        LL_LIST(ll_span) files = {0};
        for (const ll_span *const *file = ll_engines[server]->law_files; file && *file; file++)
            LL_PUSH(arena, files, **file);
        LL_TRY(files.count ? ll_profiles_parse(&laws, arena, ll_engines[server]->law_tables, files.items, files.count)
                           : LL_OK);
        LL_PUSH(arena, all, laws);
        rulebook->profiles = ll_engines[server]->is_default ? laws : rulebook->profiles;
    }
    LL_TRY(ll_arena_status(arena));
    rulebook->laws = all.items;
    const ll_catalog *catalog = NULL;
    LL_TRY(ll_rulebook_catalog(&catalog));
    rulebook->catalog = *catalog;
    return LL_OK;
}

ll_status ll_rulebook_get(const ll_rulebook **out)
{
    static ll_once built_in = {.make = parse, .size = sizeof **out};
    *out = ll_once_get(&built_in);
    return *out ? LL_OK : LL_ERROR;
}
