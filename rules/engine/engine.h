/* What an engine's laws say about one checkpoint: the one entry that the fold and `plan` use. */
#ifndef LL_RULES_ENGINE_ENGINE_H
#define LL_RULES_ENGINE_ENGINE_H

#include "rules/common/cause.h"
#include "rules/common/device.h"
#include "rules/common/topology.h"
#include "rules/engine/profile.h"
#include "rules/model/attachments.h"

/* Whose laws to apply. */
typedef struct {
    enum {
        LL_LAWS_UNSPECIFIED, /* no runtime was given */
        LL_LAWS_STOCK,   /* ENGINE@VERSION, an established source, or --assume: they bind if it is a profiled release */
        LL_LAWS_CLAIMED, /* a recorded runtime that only says so: they advise */
    } kind;
    const char *version; /* as the runtime spells it, such as "0.19.0" or "0.1.dev1+g8d09804c8" */
} ll_law_source;

/* All borrowed, and must outlive the engine. */
typedef struct {
    const ll_profiles *profiles; /* the engine's own laws */
    const ll_census *census;
    const ll_config *config; /* with the overrides applied */
    const ll_quant *quant;
    const ll_options *options; /* its parallel sizes are ignored: see ll_engine_assess */
    ll_law_source laws;
    bool estimated;       /* the census comes from the config alone, so nothing may be refused for it */
    ll_strings set_aside; /* the manifest's: weight files beside those of the census */
    ll_shards companions; /* likewise: the small files beside them */
    bool installed; /* the runtime is a recorded one, which may have plugins and other packages beside the engine */
    /* For a search over many topologies: no fixes are sought, and with no runtime the newest profile alone judges. */
    bool surveying;
    const ll_profiles *shapes; /* for ll_shape_read, where the engine's own laws have none */
    ll_attachments attached;

    /* Set by the engine's own code. */
    const struct ll_drafter *drafter; /* the attached draft, where the options use it; or NULL */
    const ll_contents *verifier; /* that the census, config and quant are of, in place of the checkpoint; or NULL */
    bool is_draft_head;          /* the subject itself drafts from another model's hidden states */
} ll_engine_subject;

typedef struct {
    uint64_t floor_bytes, weights_bytes;
} ll_rank_bytes;

typedef struct {
    const char *release;  /* of the profile behind the figures or the registry's answer; NULL where there is neither */
    bool release_unknown; /* the runtime's version names none, so no laws were applied */
    ll_causes causes;
    ll_warnings warnings;
    ll_strings assumptions;

    enum {
        LL_REGISTRY_UNREAD,
        LL_REGISTRY_HAS,
        LL_REGISTRY_LACKS
    } registry;           /* a stock release's, as cited */
    ll_ratio utilization; /* after the release's default; unset where the version names no release */
    ll_maybe context;     /* likewise; unknown where there are no laws */

    bool binding;                 /* of the placement */
    LL_LIST(ll_rank_bytes) ranks; /* tp x pp x dp of them, the first stage first; empty where placement is owed */

    /* For the rank that needs most; unknown where the layout is not modelled. */
    ll_maybe bytes_per_token, context_bytes;
    /* No longer context can fit under the ceiling, or pass the model's limit. A bound, not a promise. */
    ll_maybe context_ceiling;
    /* How many requests of the full context the ceiling leaves room for, on each replica. Also a bound. */
    ll_maybe request_ceiling;

    ll_strings attention_backends; /* that the language model would use; none where that is not known */

    const struct ll_stage_figures *stages; /* for the forecast; NULL where placement is owed */
} ll_assessment;

/* The laws of one engine, made ready for one subject. */
typedef struct {
    ll_engine_subject subject;
    void *own; /* from the row's `open` */
} ll_engine;

/* The options' engine must have laws. Does once what does not depend on the topology. The arena owns the result. */
ll_status ll_engine_open(ll_engine **out, ll_arena *arena, const ll_engine_subject *subject);
/* `split` has at least one rank. `device` may be NULL. The fold itself finds topology-has-no-ranks and too-few-devices.
 */
ll_status ll_engine_assess(ll_assessment *out, ll_arena *arena, ll_engine *engine, const ll_device *device,
                           const ll_split_sizes *split);

/* What the options say of the memory that the engine takes. */
typedef struct {
    ll_ratio share;                     /* of a device; unset for the default */
    ll_maybe cache_bytes, cache_blocks; /* a cache of a given size */
} ll_memory_asked;

/* All unset for an engine whose budget is not known. */
ll_memory_asked ll_engine_memory(const ll_options *options);

/* What leaving a flag out comes to, where that depends on the model, the device or the release. */
typedef struct {
    ll_settings certain;  /* each value is spelled as a launch records it */
    ll_settings possible; /* by laws that only advise, or for want of any. A flag may have several */
} ll_defaults;

typedef struct {
    const ll_contents *contents;
    const ll_options *options;
    const ll_device *device; /* or NULL */
    ll_split_sizes split;
    uint64_t ranks_per_host;
    const ll_assessment *laws;
} ll_defaults_subject;

#endif
