/* A name means what its latest record says, so a record from a host with a wrong clock can arrive and change nothing.
 */
#ifndef LL_CORE_RECORDS_OVERRIDDEN_H
#define LL_CORE_RECORDS_OVERRIDDEN_H

#include "core/session.h"

/* Prints a notice for each name of a runtime, checkpoint or host whose newest record after the mark is not in force. */
ll_status ll_overridden_warn(const ll_session *session, int64_t mark);

#endif
