/* What `seal` does: hashes a copy of a checkpoint unless its last seal holds, and compares it with what is known. */
#ifndef LL_CORE_RECORDS_SEALING_H
#define LL_CORE_RECORDS_SEALING_H

#include "core/session.h"
#include "rules/model/checkpoint.h"

typedef struct {
    ll_session *session;
    ll_checkpoint checkpoint;
    ll_stamps present;
    ll_seal earlier; /* the latest of this folder; without shards if there is none */
    ll_seal seal;    /* the one that holds now */
    bool hashed;
    const char *departure; /* from the earlier seal, which this one replaces; or NULL */
    size_t vouched;        /* shards whose digest the Hub gave too */
} ll_sealing;

/* With `checking`, content that differs from the last seal's is an error. With `full` it always hashes. */
ll_status ll_sealing_run(ll_sealing *out, ll_session *session, const char *path, bool checking, bool full);

#endif
