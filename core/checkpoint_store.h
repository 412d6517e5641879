/* Checkpoints into and out of a ledger: a manifest, a census, and the raw bytes behind both. */
#ifndef LL_CORE_CHECKPOINT_STORE_H
#define LL_CORE_CHECKPOINT_STORE_H

#include "core/session.h"
#include "probes/checkpoint/checkpoint.h"
#include "rules/model/checkpoint.h"

/* Inside a transaction. */
ll_status ll_checkpoint_store(ll_checkpoint *out, ll_session *session, const ll_observation *seen);
/* LL_ENOTFOUND unless the manifest, and its census if it has one, are there and trusted. */
ll_status ll_checkpoint_load(ll_checkpoint *out, ll_session *session, const ll_digest *manifest);
/* Fills in the layout and the configs from a census record. */
ll_status ll_checkpoint_load_census(ll_checkpoint *checkpoint, ll_session *session, const ll_record *census);
/* Reads the kept headers again, and requires that they give what the census record says. */
ll_status ll_checkpoint_derive_again(ll_checkpoint *checkpoint, ll_session *session);
/* The undamaged manifest of a Hub commit, which may be a prefix: disputed if there are several with different
 * layouts, and LL_ENOTFOUND if there is none. */
ll_status ll_checkpoint_find_commit(ll_checkpoint *out, ll_session *session, const char *repository,
                                    const char *commit);

#endif
