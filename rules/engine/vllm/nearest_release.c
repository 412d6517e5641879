/* Which profile is most like a version, and between which others it may lie. */
#include "rules/engine/version.h"
#include "rules/engine/vllm/choice.h"

#include <string.h>

/* A build with fewer commits since its tag is still most like the release before the one that it names. */
enum {
    FEW_COMMITS = 100
};

bool ll_vllm_names_newest(ll_arena *arena, const char *version)
{
    return version && ll_matches_any(arena, ll_lower(arena, version), "latest* nightly* main master head stable");
}

/* Patch releases come from a branch, so a nightly may have all that the next minor release has. */
static size_t next_minor(const ll_profiles *all, size_t index)
{
    while (index + 1 < ll_profiles_count(all) && !ll_ends_with(ll_profile_release(ll_profiles_at(all, index)), ".0"))
        index++;
    return index;
}

ll_profile ll_vllm_nearest(ll_possible_releases *possible, ll_arena *arena, const ll_profiles *all, const char *version)
{
    ll_engine_version read = ll_engine_version_read(arena, version);
    ll_profile newest = ll_profiles_newest(all);
    if (!read.release) {
        *possible = (ll_possible_releases){read.untagged ? 0 : newest.index, newest.index, .beyond = read.untagged};
        return newest;
    }
    ll_profile named = ll_profiles_nearest(all, read.release);
    int order = strverscmp(read.release, ll_profile_release(named));
    bool beyond = order < 0 || (order > 0 && named.index == newest.index);
    size_t before = named.index - (read.precedes && order == 0 && named.index > 0);
    size_t after = named.index + (order > 0 && !beyond);
    *possible = (ll_possible_releases){before, read.precedes ? next_minor(all, after) : after, beyond,
                                       .is_stock = read.exact && order == 0};
    if (!read.precedes || !read.commits.known)
        return named;
    /* A minor release's candidate is tagged where its branch begins. */
    bool branched = read.is_candidate && ll_ends_with(read.release, ".0");
    return ll_profiles_at(all, branched || read.commits.value >= FEW_COMMITS ? after : before);
}
