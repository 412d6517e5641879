#include "rules/engine/vllm/runner.h"

#include "rules/engine/vllm/law_table.h"

#include <fnmatch.h>

static const char *companion(const ll_engine_subject *subject, const char *pattern)
{
    LL_EACH (file, subject->companions)
        if (fnmatch(pattern, file->name, 0) == 0)
            return file->name;
    return NULL;
}

const char *ll_runner_flag_meaning(const ll_profiles *profiles, const ll_setting *flag)
{
    static const struct {
        const char *flag;
        ll_law_id law;
    } lists[] = {
        {"runner", LL_LAW_OPTIONS_RUNNERS}, {"convert", LL_LAW_OPTIONS_CONVERSIONS}, {"task", LL_LAW_OPTIONS_TASKS}};
    for (size_t i = 0; i < LL_COUNT(lists); i++)
        if (ll_equal(flag->name, lists[i].flag))
            return ll_law_get(ll_profile_law(ll_profiles_newest(profiles), lists[i].law), flag->value);
    return "";
}

ll_runner ll_runner_of(ll_basis *basis, ll_profile profile, const ll_engine_subject *subject)
{
    bool pools = false, generates = false;
    LL_EACH (flag, subject->options->given) {
        const char *meaning = ll_runner_flag_meaning(profile.all, flag);
        pools |= ll_equal(meaning, "pools");
        generates |= ll_equal(meaning, "generates");
    }
    if (!pools && (generates || !companion(subject, "modules.json") ||
                   !ll_law_yes(ll_profile_consult(basis, profile, LL_LAW_POOLING_BY_MODULES))))
        return LL_GENERATES;
    ll_profile_consult(basis, profile, LL_LAW_POOLING_HEAD);
    return pools ? LL_POOLS : LL_POOLS_BY_FILE;
}

const char *ll_runner_length_file(const ll_engine_subject *subject)
{
    return companion(subject, "sentence_*_config.json");
}
