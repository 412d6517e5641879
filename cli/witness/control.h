/* A red control: a mutation under which a witness must fail. It is made on copies, and never writes to the ledger. */
#ifndef LL_CLI_WITNESS_CONTROL_H
#define LL_CLI_WITNESS_CONTROL_H

#include "cli/witness/gate.h"

#define LL_CONTROL_REQUEST_KEYS "on runtime assume options args env"
#define LL_CONTROL_ROW_KEYS "digest revision capability vendor add_bytes set_bytes readings " LL_CONTROL_REQUEST_KEYS
#define LL_CONTROL_KEYS "name then drop changed at " LL_CONTROL_ROW_KEYS

typedef struct {
    enum {
        LL_BYTES_ARTIFACT,
        LL_BYTES_PAYLOAD,
        LL_BYTES_CAPACITY
    } of;
    enum {
        LL_BYTES_SET,
        LL_BYTES_MORE,
        LL_BYTES_FEWER
    } how;
    uint64_t bytes;
} ll_byte_change;

typedef struct {
    ll_question question;
    ll_outcome outcome;
} ll_reading_change;

/* What is zero or NULL stays as it is. */
typedef struct {
    const char *name;
    const ll_expectation *then; /* what must hold under it; or NULL */
    bool of_row;                /* it changes the deployment itself */

    struct {
        ll_kind kind;
        const char *subject; /* a pattern for its name */
        const char *id;      /* a prefix */
    } drop;
    enum {
        LL_DIGEST_KEPT,
        LL_DIGEST_ANOTHER,
        LL_DIGEST_OTHER_KIND
    } digest;
    const char *revision; /* a commit, or "another" */
    unsigned capability;
    const char *vendor;
    LL_LIST(ll_byte_change) bytes;
    LL_LIST(ll_reading_change) readings;
    const json_t *request; /* a mapping of LL_CONTROL_REQUEST_KEYS */
    const char *changed;   /* a path of the checkout */
    ll_time at;
} ll_control;

/* Everything but `then`. A control with no mutation is an error. */
ll_status ll_control_read(ll_control *out, ll_arena *arena, const json_t *entry);

/* The ids of the records that it drops, sorted, for ll_ledger_view. Fails if it should drop some and finds none. */
ll_status ll_control_hidden(ll_digests *out, ll_session *session, const ll_control *control);
/* The row that `original` would have had, with those records out of view. A failure says why it cannot be applied. */
ll_status ll_control_fold(const ll_row **out, const ll_judging *job, const ll_case *original, const ll_control *control,
                          const ll_digests *hidden);

#endif
