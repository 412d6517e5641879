/* What an HTTP reply's status and headers say. Nothing here touches the network. */
#ifndef LL_PROBES_CHECKPOINT_HTTP_REPLY_H
#define LL_PROBES_CHECKPOINT_HTTP_REPLY_H

#include "base/buffer.h"
#include "base/bytes.h"

typedef struct {
    uint64_t offset;
    size_t size; /* 0 asks for the whole resource */
} ll_range;

typedef struct {
    long status;
    ll_span body;                           /* after a success for a range, exactly that range */
    const char *error_code, *error_message; /* the Hub's own headers, or NULL */
    const char *next_page;                  /* or NULL */
    ll_maybe total_size;                    /* of the resource, where the reply gives it */
    ll_maybe wait;                          /* seconds until another try, as the server asks */
} ll_reply;

/* A header's values, joined by commas; NULL where there is none. */
typedef const char *(*ll_header_lookup)(void *context, const char *name);

/*
 * Fills in a reply whose status and body are set. LL_EUNREACHABLE where another try may go better, and LL_ERROR where
 * it is not what was asked for.
 */
ll_status ll_reply_read(ll_reply *reply, ll_arena *arena, ll_range asked, ll_header_lookup header, void *context);

#endif
