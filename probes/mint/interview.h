/* What a supervised engine is asked once it is up: for a token, and for what it holds. */
#ifndef LL_PROBES_MINT_INTERVIEW_H
#define LL_PROBES_MINT_INTERVIEW_H

#include "base/bytes.h"
#include "probes/mint/loopback.h"
#include "receipts/json.h"
#include "receipts/server.h"

typedef enum {
    LL_INTERVIEW_NEVER_READY,
    LL_INTERVIEW_PORT_TAKEN,
    LL_INTERVIEW_UNANSWERED, /* it was ready, and then gave no token or did not outlive the request */
    LL_INTERVIEW_ANSWERED,
} ll_interview_outcome;

typedef struct {
    ll_interview_outcome outcome;
    const char *trouble;    /* why it is unanswered */
    ll_span reply, metrics; /* without secrets; empty where there was none */
    ll_maybe context;       /* of one request, by its own account */
    ll_maybe pool_tokens;   /* that its cache holds, where it says so exactly */
    ll_maybe block_size;
    const char *model_path; /* the model that it says it loaded, or NULL */
} ll_interview;

/* Returns when there is an outcome, or the supervisor gives up. Without a tokenizer the prompt is token ids. */
ll_status ll_interview_hold(ll_interview *out, ll_arena *arena, const ll_endpoint *endpoint, ll_server server,
                            bool has_tokenizer);
/* A member of a reply, if it is a number above 0. */
ll_maybe ll_interview_count(const json_t *object, const char *key);

#endif
