/* A draft model that is a checkpoint of its own. It runs on the last pipeline stage, cut by the target's tp. */
#ifndef LL_RULES_ENGINE_VLLM_DRAFT_H
#define LL_RULES_ENGINE_VLLM_DRAFT_H

#include "rules/engine/vllm/trial.h"

typedef enum {
    LL_DRAFT_WHOLE_MODEL,
    LL_DRAFT_EAGLE,
    LL_DRAFT_EAGLE3,
    LL_DRAFT_DFLASH,
    LL_DRAFT_MEDUSA,
    LL_DRAFT_MLP, /* which no profiled release has a class for */
    LL_DRAFT_MTP, /* the MTP layers of another checkpoint */
} ll_draft_method;

/* What does not depend on the release. */
typedef struct ll_drafter {
    ll_draft_method method;
    const char *name;
    ll_contents contents;
    ll_options options;
    ll_engine_subject subject;
    ll_shape shape; /* its architecture is the one that vLLM builds */
} ll_drafter;

/* draft.c */
/* Where the checkpoint is in the speculators format, its verifier becomes the subject and it becomes the draft. */
ll_status ll_drafter_serve_verifier(ll_engine_subject *subject, ll_arena *arena, ll_profile profile);
/*
 * Gives the subject one speculative config, without a `model` that only repeats the target's own MTP layers, and the
 * draft if there is one that can be placed. `profile` is the nearest release.
 */
ll_status ll_drafter_open(ll_engine_subject *subject, ll_arena *arena, const ll_shape *shape, ll_profile profile);
/* Whether pipeline stages cut it as they cut the target, so that only its last part is built. */
bool ll_drafter_is_staged(const ll_drafter *draft, ll_profile profile);
/* Fills in the target's `draft`, unless the release has no law for it. `like` is another release's, or NULL. */
ll_status ll_drafter_sort(ll_model *target, ll_arena *arena, const ll_model *like);
/* The draft's own start, beside the target's. */
ll_startup ll_drafter_startup(const ll_startup *target);

/* draft_checks.c */
/* Once the trial has its deployment. */
ll_status ll_trial_check_draft(ll_trial *trial);
void ll_offer_draft_repairs(ll_remedies *out, ll_arena *arena, const ll_model *model);

#endif
