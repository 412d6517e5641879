/* Which files under a folder are bundles. One that is passed over could hold a failure, so it is named. */
#ifndef LL_CORE_RECORDS_BUNDLE_FILES_H
#define LL_CORE_RECORDS_BUNDLE_FILES_H

#include "base/arena.h"

/* Every .jsonl file, and any other that holds a record of Loadline's. A file stands for itself. Fails if there is none.
 */
ll_status ll_bundles_find(ll_strings *out, ll_arena *arena, const char *path);

#endif
