/* Which manifest a path gave when its files last had a certain fingerprint, so that a repeated check reads no headers.
 */
#ifndef LL_LEDGER_PATHS_H
#define LL_LEDGER_PATHS_H

#include "ledger/ledger.h"

/* Unset if the files have changed since. Nothing signs these rows, so nothing may be admitted on their word. */
ll_status ll_ledger_recall(ll_digest *manifest, ll_arena *arena, ll_ledger *ledger, const char *path,
                           const ll_digest *fingerprint);
/* It only saves time, so a read-only ledger goes without. */
ll_status ll_ledger_remember(ll_arena *arena, ll_ledger *ledger, const char *path, const ll_digest *fingerprint,
                             const ll_digest *manifest);
/* The paths whose rows are no longer as they were written. */
ll_status ll_ledger_damaged_paths(ll_strings *out, ll_arena *arena, ll_ledger *ledger);

#endif
