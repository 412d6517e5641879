/*
 * Causes of a structural refusal, and warnings.
 *
 * The two capacity causes can be made only from a floor and a ceiling. Those are types of their own, which the
 * advisory screen does not have, and nothing that makes causes includes the screen's header.
 */
#ifndef LL_RULES_COMMON_CAUSE_H
#define LL_RULES_COMMON_CAUSE_H

#include "base/bytes.h"
#include "receipts/digest.h"
#include "receipts/strength.h"
#include "rules/common/warning_codes.h"

typedef enum {
    LL_TOPOLOGY_HAS_NO_RANKS,
    LL_TOO_FEW_DEVICES,
    LL_SPLIT_INDIVISIBLE,
    LL_QUANT_BLOCK_MISALIGNED,
    LL_DEVICE_CAPABILITY_TOO_LOW,
    LL_DTYPE_UNSUPPORTED,
    LL_QUANTIZATION_UNSUPPORTED,
    LL_TENSOR_TYPE_UNSUPPORTED,
    LL_TENSOR_MISSING,
    LL_TENSOR_UNKNOWN,
    LL_TENSOR_SHAPE_MISMATCH,
    LL_CONTEXT_ABOVE_MODEL_LIMIT,
    LL_WEIGHTS_EXCEED_CAPACITY,
    LL_CONTEXT_EXCEEDS_CAPACITY,
    LL_ATTENTION_KERNEL_ABSENT,
    LL_CHECKPOINT_DAMAGED,
} ll_cause_code;

enum {
    LL_CAUSE_COUNT = LL_CHECKPOINT_DAMAGED + 1
};

/* Bytes that must be resident on one rank, for one checkpoint under one runtime and one set of options. */
typedef struct {
    uint64_t resident_bytes;
    ll_strength strength;
    ll_digest layout; /* of the checkpoint that it was derived from */
} ll_floor;

/* The most that one rank can be given: the high end of a capacity, under the candidate's own utilization. */
typedef struct {
    uint64_t most_bytes;
    ll_strength strength;
} ll_ceiling;

typedef struct {
    ll_cause_code code;
    const char *text;    /* one sentence, with its numbers */
    const char *fix;     /* a change that removes it, if perhaps no other; or NULL. See ll_fixes_annotate */
    ll_digests evidence; /* the fold adds the checkpoint's and the device's records */
    ll_floor floor;      /* these two are set for the capacity causes alone */
    ll_ceiling ceiling;
} ll_cause;

typedef LL_LIST(ll_cause) ll_causes;

#define LL_WARNING_CONSTANT(constant, name) constant,

/* The values up to the first are the causes', for a cause that only advises: see ll_warning_for. */
typedef enum {
    LL_WARN_LAST_CAUSE = LL_CAUSE_COUNT - 1,
    LL_WARNING_CODES(LL_WARNING_CONSTANT)
} ll_warning_code;

typedef struct {
    ll_warning_code code;
    const char *text;
    bool would_refuse; /* --fail-on refusal fails on these */
    bool needs_launch; /* a rehearsal would pass in spite of it */
} ll_warning;

typedef LL_LIST(ll_warning) ll_warnings;

const char *ll_cause_name(ll_cause_code code);
const char *ll_warning_name(ll_warning_code code);
/* The code of the warning that stands for a cause. It has the cause's name. */
ll_warning_code ll_warning_for(ll_cause_code cause);

/* Adds any cause but the two capacity causes, for which it fails. */
ll_status ll_refuse(ll_causes *causes, ll_arena *arena, ll_cause_code code, const char *text, const char *fix);
/* Adds a capacity cause only if the floor is this layout's own and above the ceiling, and both are cited or measured.
 */
ll_status ll_refuse_capacity(ll_causes *causes, ll_arena *arena, ll_cause_code code, ll_floor floor, ll_ceiling ceiling,
                             const ll_digest *layout, const char *text, const char *fix);

void ll_warn(ll_warnings *warnings, ll_arena *arena, ll_warning_code code, const char *format, ...) LL_PRINTF(4, 5);
/* One that --fail-on refusal fails on. */
void ll_warn_against(ll_warnings *warnings, ll_arena *arena, ll_warning_code code, const char *format, ...)
    LL_PRINTF(4, 5);
/* Turns a cause whose law does not bind into a warning. `reason` says why it does not. */
void ll_warn_instead(ll_warnings *warnings, ll_arena *arena, const ll_cause *cause, const char *reason);

#endif
