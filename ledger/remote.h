/* A git remote, reached by the `git` program so that the user's SSH and credential set-up works. */
#ifndef LL_LEDGER_REMOTE_H
#define LL_LEDGER_REMOTE_H

#include "ledger/mirror.h"
#include "receipts/digest.h"

#include <stdint.h>

typedef struct {
    const char *url, *push_url;
    const char *label;    /* without a password */
    ll_digest id;         /* of the label */
    const char *tracking; /* what its branches are called in the mirror, before the log's name */
    const char *mirror;
    uint64_t limit_ms;
} ll_remote;

/*
 * `given` is a URL, a path, or the name of a remote of the repository that we are in. For a name, that repository's
 * settings for credentials go into this process's environment, where no command line shows them.
 */
ll_status ll_remote_find(ll_remote *out, ll_arena *arena, const char *given, const char *mirror, uint64_t limit_ms);
/* Makes the tracking references what the remote has now, whatever they were. LL_EINVALID if it cannot give that. */
ll_status ll_remote_fetch(ll_arena *arena, const ll_remote *remote);
bool ll_remote_answers(ll_arena *arena, const ll_remote *remote);

typedef struct {
    const char *writer;
    ll_git_id tip, expected; /* the branch moves only from what was fetched */
} ll_push;

/* A rejection is an error. *raced if that was because another writer moved one of the branches first. */
ll_status ll_remote_push(bool *raced, ll_arena *arena, const ll_remote *remote, const ll_push *branches, size_t count);

#endif
