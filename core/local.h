/* `--on local`: this machine, as `loadline-probe` finds it now. `loadline` itself can measure no device. */
#ifndef LL_CORE_LOCAL_H
#define LL_CORE_LOCAL_H

#include "core/session.h"

/* Runs the probe that is beside this program, or else in PATH. Its record is stored unless it tells nothing new. */
ll_status ll_local_probe(ll_host *out, ll_session *session);

#endif
