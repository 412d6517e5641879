/* Whether what is mounted in a container leaves it its image. */
#ifndef LL_PROBES_RUNTIME_MOUNTS_H
#define LL_PROBES_RUNTIME_MOUNTS_H

#include <stdbool.h>

/* Whether one of two absolute paths is the other, or lies inside it. */
bool ll_paths_nest(const char *a, const char *b);
/* Whether something mounted at this path in a container may change the Python code that runs. */
bool ll_mount_may_overlay(const char *destination);

#endif
