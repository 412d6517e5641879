/* All that one release's laws say about one topology, before it is known whether they bind. */
#ifndef LL_RULES_ENGINE_VLLM_TRIAL_H
#define LL_RULES_ENGINE_VLLM_TRIAL_H

#include "rules/engine/model.h"
#include "rules/engine/vllm/startup.h"

/* The first release in which --quantization fp8 lowers the peak of loading too. */
#define LL_QUANTIZES_WHILE_LOADING "0.16.0"

/* One checkpoint under one release. */
typedef struct {
    const ll_engine_subject *subject;
    const ll_shape *shape;
    ll_profile profile;
    const ll_model *model;
    bool default_kernels;
    struct ll_loading *loading; /* shared by the releases: see loader.h */
} ll_release_model;

typedef struct {
    const ll_model *model;
    ll_startup start; /* its obstacles and warnings are the whole trial's */
    ll_deployment deployment;
    ll_placement placement;
    ll_cache cache;
    ll_strings attention_backends;

    ll_ratio utilization;
    ll_maybe bytes_per_token, context_bytes, context_ceiling, request_ceiling;
} ll_trial;

/* loading.c */
/* *out is NULL where the architecture has no law. It borrows all that `subject` and `shape` point to. */
ll_status ll_model_sort(const ll_model **out, ll_arena *arena, const ll_engine_subject *subject, const ll_shape *shape,
                        ll_profile profile);
/* The same for another release. It keeps `sorted`'s modules unless a law that made them differs there. */
ll_status ll_model_resort(const ll_model **out, ll_arena *arena, const ll_model *sorted, ll_profile profile);
/* buffers.c */
ll_rank_bytes ll_load_buffers(bool *undefined, const ll_model *model, const ll_deployment *deployment,
                              ll_layer_range layers);
/* remedies.c */
void ll_vllm_remedies(ll_remedies *out, ll_arena *arena, const ll_remedy_subject *subject);
/* The one flag of this release that an unknown flag is clearly a misspelling of, or NULL. */
const char *ll_flag_meant(ll_profile profile, const ll_options *options, const ll_setting *flag);
/* longer_rope.c: adds a remedy if the family has one. */
void ll_offer_longer_rope(ll_remedies *out, ll_arena *arena, const ll_model *model);

ll_status ll_trial_run(ll_trial *out, ll_arena *arena, const ll_release_model *candidate, const ll_device *device,
                       ll_split_sizes split);
/* The share of a device that the engine may use. */
ll_ratio ll_utilization(ll_basis *basis, ll_profile profile, const ll_options *options);
/* risks.c: warns of those that are certain. */
ll_status ll_trial_check_risks(ll_trial *trial);
/* The one of them that needs no model. */
void ll_startup_whole_gpu(ll_startup *start);
/* The last step of a run: the floors against the ceiling. */
ll_status ll_trial_weigh(ll_trial *trial);
/* Gives each cause about the split the nearest split that divides. */
ll_status ll_trial_suggest_split(ll_trial *trial, const ll_release_model *candidate);

#endif
