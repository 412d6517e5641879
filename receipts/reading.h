/* Questions, and readings: one instrument's answer to one of them, about one runtime or device. */
#ifndef LL_RECEIPTS_READING_H
#define LL_RECEIPTS_READING_H

#include "receipts/runtime.h"

typedef enum {
    LL_Q_CHECKPOINT_CENSUS,
    LL_Q_PLACEMENT,
    LL_Q_ARCHITECTURE_REGISTERED,
    LL_Q_CONFIG_ACCEPTED,
    LL_Q_EXPERT_KERNEL_PATH,
    LL_Q_ENGINE_SERVES,
    LL_Q_MODULE_FILE_PRESENT,
    LL_Q_HANDLER_REGISTERED,
    LL_Q_DENSE_HELPER,
    LL_Q_LIBRARY_LOADS,
    LL_Q_DENSE_KERNEL,
    LL_Q_FORMAT_EXECUTES,
    LL_Q_LOADER_ACCEPTS,
    LL_Q_ENGINE_LOADS,
} ll_question;

enum {
    LL_QUESTION_COUNT = LL_Q_ENGINE_LOADS + 1
};

/* Only the last two are answers. The others are different ways not to know, and none of them is a "no". */
typedef enum {
    LL_BLIND,   /* the symbol that would tell is absent: ungrounded */
    LL_NOT_RUN, /* the probe was refused, or failed for a reason of its own */
    LL_NO_LANE, /* the host has no usable driver */
    LL_YES,
    LL_NO,
} ll_outcome;

typedef struct {
    ll_question question;
    ll_outcome outcome;
    ll_runtime_digests runtime;
    const char *of;     /* what was asked about, spelled as rules/questions.h says */
    const char *vendor; /* with the capability, for a question about kernels; else NULL and 0 */
    unsigned capability;
    bool fallback;      /* the runtime can run the subject another way, so a "no" only informs */
    const char *detail; /* or NULL */
    ll_digest scope;    /* where set, it holds only for a subject with this scope (rules/scope.h) */
    ll_strength strength;
    ll_digest record;
} ll_reading;

typedef LL_LIST(ll_reading) ll_readings;

extern const char *const ll_question_names[LL_QUESTION_COUNT];

const char *ll_outcome_name(ll_outcome outcome);
/* Whether a reading of it binds to a vendor and a compute capability. */
bool ll_question_is_per_device(ll_question question);

/* A new object without the runtime's digests, or NULL. */
json_t *ll_reading_encode(ll_arena *arena, const ll_reading *reading);
/* The field "answer". */
ll_outcome ll_field_outcome(ll_fields fields);

#define LL_READING_KEYS "question answer of vendor capability fallback detail " LL_RUNTIME_DIGEST_KEYS
/* Everything but the strength and the record, which are the caller's to know. */
ll_reading ll_field_reading(ll_fields fields);

#endif
