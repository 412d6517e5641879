/* What a runtime's version string says about its release. */
#ifndef LL_RULES_ENGINE_VERSION_H
#define LL_RULES_ENGINE_VERSION_H

#include "base/arena.h"
#include "base/bytes.h"

#include <stdbool.h>

typedef struct {
    const char *release; /* "0.20.2" for "v0.20.2rc1.dev249+g1234", or "0.5.10.post1"; NULL if it names none */
    bool exact;          /* the release itself, and no build before, after or beside it */
    bool precedes;       /* a candidate or a development build, which comes before that release */
    bool is_candidate;   /* its name has an "rc" */
    ll_maybe commits;    /* of a development build: how many since the tag before it */
    bool untagged;       /* a build from a checkout without tags, which names no release */
} ll_engine_version;

ll_engine_version ll_engine_version_read(ll_arena *arena, const char *text);

#endif
