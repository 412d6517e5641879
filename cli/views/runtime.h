/* A recorded runtime with all that the ledger has about it, for `show`. */
#ifndef LL_CLI_VIEWS_RUNTIME_H
#define LL_CLI_VIEWS_RUNTIME_H

#include "core/session.h"
#include "rules/runtime.h"

typedef struct {
    const ll_session *session;
    ll_runtime runtime;
    ll_strings names;   /* that mean it now */
    ll_records records; /* whether or not they count, the oldest first */
} ll_runtime_view;

/* `given` is a name or a digest. LL_ENOTFOUND if no such runtime is recorded. */
ll_status ll_runtime_view_of(ll_runtime_view *out, ll_session *session, const char *given);
void ll_runtime_view_print(ll_buffer *out, const ll_runtime_view *view);
/* A new value, or NULL. */
json_t *ll_runtime_view_json(const ll_runtime_view *view);

#endif
