/* A git checkout: its commit, what is uncommitted, and how it stands to another commit. It is only read. */
#ifndef LL_PROBES_RUNTIME_CHECKOUT_H
#define LL_PROBES_RUNTIME_CHECKOUT_H

#include "base/arena.h"

#include <stdbool.h>

typedef struct ll_checkout ll_checkout;

typedef struct {
    const char *commit;
    ll_strings modified, untracked; /* paths from the root; ignored files are in neither */
} ll_checkout_state;

typedef enum {
    LL_COMMIT_SAME,
    LL_COMMIT_ANCESTOR,
    LL_COMMIT_UNRELATED, /* a descendant, or on another branch */
    LL_COMMIT_ABSENT,    /* this clone lacks it, or the history between the two */
} ll_kinship;

/* The checkout that holds this folder. The arena owns it. */
ll_status ll_checkout_open(ll_checkout **out, ll_arena *arena, const char *folder);
/* Absolute, and ending in a slash. */
const char *ll_checkout_root(const ll_checkout *checkout);
/* A folder's path from the top of the checkout; NULL for the top itself. */
ll_status ll_checkout_locate(const char **out, const ll_checkout *checkout, const char *folder);
bool ll_checkout_is_shallow(const ll_checkout *checkout);
ll_status ll_checkout_read(ll_checkout_state *out, ll_checkout *checkout);
/* What `earlier` is to `later`. Both are whole commit ids. */
ll_kinship ll_checkout_kinship(ll_checkout *checkout, const char *earlier, const char *later);
/* The paths whose content or mode differs. A renamed file is there under both names. */
ll_status ll_checkout_changes(ll_strings *out, ll_checkout *checkout, const char *earlier, const char *later);

#endif
