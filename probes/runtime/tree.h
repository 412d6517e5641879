/* Compares vLLM's installed Python files with a commit of a git repository. */
#ifndef LL_PROBES_RUNTIME_TREE_H
#define LL_PROBES_RUNTIME_TREE_H

#include "probes/runtime/installed.h"
#include "receipts/identity.h"

/* `repository` is a local clone, which is only read. `revision` is a commit id, whole or not, or a tag. */
ll_status ll_tree_compare(ll_tree_comparison *out, ll_arena *arena, const char *repository, const char *revision,
                          const ll_installed_files *installed);

#endif
