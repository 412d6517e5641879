/*
 * What Windows PowerShell does to a program's standard error under `2>&1`. It breaks each line at the width of its
 * window, and dresses up the first:
 *
 *     docker : build: 7000 (0123abc) with cc for
 *     x86_64-linux-gnu
 *     At line:1 char:1
 *     + docker logs llm > llm.log 2>&1
 *     + ~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~
 *         + CategoryInfo          : NotSpecified: (build: 7000 ...:String) [], RemoteException
 *         + FullyQualifiedErrorId : NativeCommandError
 */
#ifndef LL_PROBES_LOG_POWERSHELL_H
#define LL_PROBES_LOG_POWERSHELL_H

#include "base/buffer.h"

/* The lines as the program wrote them. A text with no such dressing comes back as it is. */
ll_span ll_powershell_undo(ll_arena *arena, ll_span text);

#endif
