/* What the fold says about one row. */
#ifndef LL_RULES_VERDICT_H
#define LL_RULES_VERDICT_H

#include "rules/allotment.h"
#include "rules/engine/kind.h"
#include "rules/launches.h"
#include "rules/model/checkpoint.h"
#include "rules/obligations.h"
#include "rules/rehearsal_matches.h"
#include "rules/rulebook.h"
#include "rules/runtime.h"
#include "rules/screen.h"

/* From best to worst: with several rows the greatest decides. */
typedef enum {
    LL_ADMITTED,
    LL_CALIBRATION_REQUIRED,
    LL_MODELING_REQUIRED,
    LL_MEASURED_INCOMPATIBLE,
    LL_REFUSED_STRUCTURALLY,
} ll_standing;

typedef enum {
    LL_ANSWER_UNKNOWN,
    LL_ANSWER_YES,
    LL_ANSWER_NO,
    LL_ANSWER_CONFLICT,
} ll_conclusion;

typedef struct {
    ll_question question;
    const char *text; /* as a statement: "the runtime registers X" */
    const char *of;   /* what a reading must be about to count; or NULL */
    ll_conclusion answer;
    ll_strength strength;
    bool decisive;
    ll_digests evidence;
    const char *detail;         /* why it is unknown, or what was seen; or NULL */
    const char *settle_with;    /* NULL once it is answered by evidence that decides */
    const char *on_other_hosts; /* what each of the other hosts runs meanwhile; or NULL */
} ll_finding;

/* A name, digest or device with no record or catalog row. */
typedef struct {
    const char *what; /* "checkpoint", "runtime" or "device" */
    const char *text;
    const char *settle_with; /* or NULL */
} ll_gap;

/* The screen with what it was taken from. */
typedef struct {
    ll_screen figures;
    bool payload_is_experts;
    ll_interval capacity;
    ll_strength capacity_strength;
    const char *instrument; /* of a reported capacity; or NULL */
    ll_strength strength;
    ll_digests evidence;
} ll_screening;

/* As narrow as its mechanism: unified memory rules out a distinct host tier, and says nothing of other offload. */
typedef struct {
    bool distinct_host_tier;
    ll_maybe visits;                   /* routed experts that one token passes through */
    ll_maybe all_miss_bytes_per_token; /* if none of them were resident */
} ll_offload;

/* From the memory profiles of launches that served this subject. It is a fact only where it has evidence. */
typedef struct {
    ll_interval bytes; /* these two are the least of any rank; a high end of 0 was not read */
    ll_maybe tokens;
    ll_interval weights_bytes; /* the most of any rank */
    ll_maybe context;          /* that the engine held */
    ll_digests evidence;
} ll_kv;

/* One deployment to judge. */
typedef struct {
    const char *name;          /* or NULL, as are the next four */
    const char *space, *file;  /* its namespace; its file, where there are several */
    const char *trusted_image; /* whose tag was taken for the stock release that is its runtime */
    const char *altered;       /* how it differs from what its model and runtime name, so that no launch admits it */
    ll_checkpoint checkpoint;
    ll_stamps stamps; /* of a folder's shards as they are now, where a seal might hold */
    ll_inputs inputs; /* what else its engine reads. They are hashed only where a launch is there to compare with */
    ll_attachments attached;
    ll_topology topology;
    const char *runtime, *assume; /* as typed, or NULL */
    const char *driver;           /* likewise; it replaces a recorded host's */
    ll_options options;
    ll_strings left_out;      /* the names of its container's other variables, or the first of many */
    ll_warnings warnings;     /* from finding the checkpoint */
    ll_allotments allotments; /* what its manifest says of its GPUs */
} ll_candidate;

typedef struct ll_row {
    const ll_candidate *candidate;
    const ll_rulebook *rulebook; /* that it was folded with */
    ll_standing standing;
    ll_contents contents;
    ll_digest content; /* unset unless the Hub or a seal gives every shard's digest */
    ll_digests seals;
    const ll_seal *seal; /* one of them; or NULL */
    ll_runtime runtime;
    const ll_device *device; /* NULL if it is not known */
    ll_topology topology;
    ll_split_sizes split;
    uint64_t ranks_per_host;
    ll_ratio utilization;

    ll_causes causes;
    LL_LIST(ll_gap) gaps;
    LL_LIST(ll_finding) findings;
    ll_warnings warnings;
    ll_strings assumptions;

    ll_assessment laws; /* its causes, warnings and assumptions are in the lists above */
    bool screened;
    ll_screening screen;
    ll_offload offload; /* set where the device is known */

    ll_rehearsal_matches rehearsals;
    const ll_rehearsal
        *rehearsed;       /* the pass whose figures have replaced those in `laws`, but for its stages; or NULL */
    bool laws_fall_short; /* a pass took more memory than they gave, so they cannot judge a variant either */

    ll_launch_matches launches;
    ll_digests installations; /* measured runtimes that call themselves the stock release in question */
    ll_kv kv;
    ll_time served_at; /* of the latest launch that served it; or 0 */
    ll_obligations obligations;
} ll_row;

const char *ll_standing_name(ll_standing standing);
int ll_standing_exit_code(ll_standing standing);
const char *ll_answer_name(ll_conclusion answer);
/* Whether this finding makes a row measured-incompatible. */
bool ll_finding_rules_out(const ll_finding *finding);
/* Whether a law that only advises would refuse the row. */
bool ll_row_is_advised_against(const ll_row *row);

#endif
