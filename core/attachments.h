/* Reads the LoRA adapters and the draft model that a candidate's flags name. */
#ifndef LL_CORE_ATTACHMENTS_H
#define LL_CORE_ATTACHMENTS_H

#include "core/dossier.h"

/* After its inputs were found. What cannot be read is noted in the result, and is no error. */
ll_status ll_attachments_read(ll_candidate *candidate, ll_dossier *dossier, ll_time at);
/* Adds the ids of the records that they were read from. */
void ll_attachments_cite(ll_digests *ids, ll_arena *arena, const ll_attachments *attached);

#endif
