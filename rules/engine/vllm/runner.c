#include "rules/engine/vllm/runner.h"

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
    const char *law = ll_equal(flag->name, "runner")    ? "options.runners"
                      : ll_equal(flag->name, "convert") ? "options.conversions"
                      : ll_equal(flag->name, "task")    ? "options.tasks"
                                                        : NULL;
    return law ? ll_law_get(ll_profile_law(ll_profiles_newest(profiles), law), flag->value) : "";
}

ll_runner ll_runner_of(ll_basis *basis, ll_profile profile, const ll_engine_subject *subject)
{
    bool pools = false, generates = false;
    LL_EACH (flag, subject->options->other) {
        const char *meaning = ll_runner_flag_meaning(profile.all, flag);
        pools |= ll_equal(meaning, "pools");
        generates |= ll_equal(meaning, "generates");
    }
    if (!pools && (generates || !companion(subject, "modules.json") ||
                   !ll_law_yes(ll_profile_consult(basis, profile, "pooling.by-modules"))))
        return LL_GENERATES;
    ll_profile_consult(basis, profile, "pooling.head");
    return pools ? LL_POOLS : LL_POOLS_BY_FILE;
}

const char *ll_runner_length_file(const ll_engine_subject *subject)
{
    return companion(subject, "sentence_*_config.json");
}
