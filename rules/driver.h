/* Whether a host's driver is new enough for a runtime. */
#ifndef LL_RULES_DRIVER_H
#define LL_RULES_DRIVER_H

#include "rules/launches.h"

/* Fails unless it is a driver's version, such as 570 or 570.86.15. */
ll_status ll_driver_version_check(const char *text);
/* The version that --driver or its probed host gives; or NULL. */
const char *ll_row_driver(const struct ll_row *row);
/* A launch that served vouches for an older driver than its own only where the runtime asks for no newer one. */
void ll_compare_drivers(ll_comparison *work);
/* Adds a warning that fails a gate if the driver cannot run the runtime at all. The row's launches must be matched. */
void ll_warn_of_old_driver(struct ll_row *row, ll_arena *arena, const ll_evidence *evidence);
/* Objects to a CUDA build on an AMD GPU, and to a ROCm build on an NVIDIA one. */
void ll_warn_of_other_vendor(struct ll_row *row, ll_arena *arena);

#endif
