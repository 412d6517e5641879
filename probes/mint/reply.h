/* What an engine sends back: an HTTP/1.1 reply that ends with its connection, and Prometheus text. */
#ifndef LL_PROBES_MINT_REPLY_H
#define LL_PROBES_MINT_REPLY_H

#include "base/buffer.h"
#include "base/bytes.h"

typedef struct {
    unsigned status;
    ll_span body; /* with a NUL after it */
} ll_reply;

/* `text` has a NUL after it. LL_EUNREACHABLE unless it is a whole reply. */
ll_status ll_reply_parse(ll_reply *out, ll_arena *arena, ll_span text);

/* A label of a metric's first series, if it is a count above 0. */
ll_maybe ll_metric_label(ll_arena *arena, const char *metrics, const char *metric, const char *label);

#endif
