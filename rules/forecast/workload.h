/* All that the runtime's overhead follows from: a model's widths, and how one stage of it is run. */
#ifndef LL_RULES_FORECAST_WORKLOAD_H
#define LL_RULES_FORECAST_WORKLOAD_H

#include "rules/engine/engine.h"
#include "rules/model/experts.h"

/* The forecast is an estimate, so it counts in reals, and its memory in GiB. */
static inline double ll_gib(double bytes)
{
    return bytes / (double)LL_GIB;
}

/* Of the whole model, before any split. What it lacks is 0. */
typedef struct {
    const char *name;   /* tells models apart, and nothing else */
    const char *family; /* the architecture */
    double hidden, vocabulary;
    double width; /* the widest input of a down or output projection */
    double active_experts, expert_hidden, expert_width;
    double latent_row; /* what MLA expands one cached token to */
    double vision_hidden, vision_width, token_patches, image_tokens;
    double extra_image_rows; /* further embeddings of each image token, which Qwen3-VL feeds to later layers */
    bool indexer, recurrent;
} ll_widths;

typedef enum {
    LL_DRAFTS_NOTHING,
    LL_DRAFTS_WITH_HEAD, /* a layer or two over the model's hidden states, such as EAGLE or MTP */
    LL_DRAFTS_OTHERWISE, /* a whole model, or n-grams */
} ll_drafting;

typedef struct {
    ll_widths model;
    const char *method; /* of quantization, or NULL */
    unsigned release;   /* 19 for 0.19.1 */
    ll_profile laws;    /* of data/overhead.laws, in that release */
    bool patched;       /* it is only near that release */
    const ll_device *device;
    ll_split_sizes split;
    bool first_stage, last_stage;
    double layers; /* of this stage */
    double element_bytes, batch, sequences, context;

    bool eager, pools, lora, without_video;
    ll_drafting drafting;
    double largest_graph; /* 0 for the default */
    ll_switch new_runner, graph_estimate, extensible;
    bool flashinfer_sampler_off;

    /* Options that take memory in ways that are not modelled: a guess at how much, and at the error of that. */
    const char *oddity;
    double surcharge, doubt;
} ll_workload;

/* `release` is as in "0.19.1". */
void ll_workload_set_release(ll_workload *work, const ll_profiles *overhead_laws, const char *release);
/* All that follows from the options. Its model and its split are set already. */
void ll_workload_set_options(ll_workload *work, const ll_options *options, bool pools, const ll_warnings *warnings);
/* `laws` has a placement. The result borrows from it. */
ll_workload ll_workload_of(const ll_assessment *laws, const ll_profiles *overhead_laws, const ll_experts *experts,
                           size_t stage);

#endif
