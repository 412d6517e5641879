/* The conditions on the parallel sizes that the config alone decides. Those on tensors belong to placement. */
#include "rules/engine/stages.h"
#include "rules/engine/vllm/law_table.h"
#include "rules/engine/vllm/startup.h"

#include <inttypes.h>

/* Whether a law is in force here. If so, *basis rests on it alone. */
static bool in_force(ll_basis *basis, const ll_startup *start, ll_law_id law)
{
    *basis = (ll_basis){0};
    return ll_law_yes(ll_profile_consult(basis, start->profile, law));
}

void ll_startup_heads(ll_startup *start)
{
    const ll_shape *shape = start->shape;
    uint64_t tp = start->split.tp;
    ll_basis basis;
    if (shape->heads % tp && in_force(&basis, start, LL_LAW_SPLIT_HEADS))
        ll_startup_refuse(start, LL_SPLIT_INDIVISIBLE, basis, NULL,
                          "The %" PRIu64 " attention heads do not divide by tp %" PRIu64 ".", shape->heads, tp);
    for (size_t i = 0; i < shape->layer_count; i++) {
        uint64_t heads = shape->layers[i].kv_heads;
        if (heads == 0 || heads == shape->heads || heads % tp == 0 || tp % heads == 0)
            continue;
        if (in_force(&basis, start, LL_LAW_SPLIT_KV_HEADS) && shape->understood)
            ll_startup_refuse(start, LL_SPLIT_INDIVISIBLE, basis, NULL,
                              "The %" PRIu64 " KV heads neither divide by tp %" PRIu64 " nor replicate evenly over it.",
                              heads, tp);
        return;
    }
}

static bool lacks_pipeline(ll_basis *basis, const ll_startup *start)
{
    const char *architecture = start->shape->architecture;
    if (ll_law_has(ll_profile_consult(basis, start->profile, LL_LAW_ARCHITECTURES_WITHOUT_PP), architecture))
        return true;
    return !json_array_size(json_object_get(start->subject->config->text, "architectures")) &&
           ll_law_has(ll_profile_consult(basis, start->profile, LL_LAW_SPLIT_INNER_ARCHITECTURE), architecture);
}

static void check_pipeline(ll_startup *start)
{
    const ll_shape *shape = start->shape;
    uint64_t pp = start->split.pp;
    ll_basis basis;
    if (pp > 1 && in_force(&basis, start, LL_LAW_SPLIT_PIPELINE) && lacks_pipeline(&basis, start))
        ll_startup_refuse(start, LL_SPLIT_INDIVISIBLE, basis, NULL, "%s cannot be cut into pipeline stages in vLLM %s.",
                          shape->architecture, ll_profile_release(start->profile));

    const char *partition = ll_settings_get(&start->subject->options->env, "VLLM_PP_LAYER_PARTITION");
    ll_layer_range first;
    if (!shape->understood)
        return;
    if (!ll_stage_layers(&first, shape->layer_count, pp, 0, partition) &&
        in_force(&basis, start, pp == 1 ? LL_LAW_SPLIT_SINGLE_STAGE : LL_LAW_SPLIT_STAGES))
        ll_startup_refuse(start, LL_SPLIT_INDIVISIBLE, basis, "correct the variable, or unset it",
                          "VLLM_PP_LAYER_PARTITION=%s is not %s adding up to the %zu layers.", partition,
                          ll_plural(start->arena, pp, "count"), shape->layer_count);
    else if (pp > shape->layer_count)
        ll_warn(&start->warnings, start->arena, LL_WARN_EMPTY_STAGE,
                "pp %" PRIu64 " leaves some stages none of the %zu layers.", pp, shape->layer_count);
}

static void check_draft_pipeline(ll_startup *start)
{
    const char *draft =
        ll_law_get(ll_profile_law(start->profile, LL_LAW_SHAPE_DRAFT_CLASSES), start->shape->text_model_type);
    ll_basis basis;
    if (start->split.pp > 1 && draft && ll_speculates_with_mtp(start->subject->options) &&
        in_force(&basis, start, LL_LAW_SPLIT_DRAFT_PIPELINE) &&
        ll_law_has(ll_profile_consult(&basis, start->profile, LL_LAW_ARCHITECTURES_WITHOUT_PP), draft))
        ll_startup_refuse(start, LL_SPLIT_INDIVISIBLE, basis, "drop --speculative-config",
                          "The MTP layers cannot run with pipeline stages in vLLM %s.",
                          ll_profile_release(start->profile));
}

static void check_experts(ll_startup *start)
{
    ll_basis basis;
    /* A family may keep its expert count under a key of its own, so the tensors must agree. */
    bool dense = start->shape->experts == 0 && start->subject->census->bytes[LL_CLASS_ROUTED_EXPERTS] == 0;
    if (start->split.expert_parallel && dense && in_force(&basis, start, LL_LAW_SPLIT_EXPERTS_NEEDED))
        ll_startup_refuse(start, LL_SPLIT_INDIVISIBLE, basis, "drop --enable-expert-parallel",
                          "Expert parallelism is on, and the model has no experts to split.");
    if (ll_vllm_of(start->subject->options)->eplb == LL_SWITCH_ON &&
        (!start->split.expert_parallel || start->split.tp * start->split.dp == 1))
        ll_startup_fails(start, LL_WARN_OPTION_UNSUPPORTED,
                         "--enable-eplb needs expert parallelism over more than one rank.");
}

static void check_context_split(ll_startup *start)
{
    const ll_shape *shape = start->shape;
    uint64_t tp = start->split.tp, dcp = start->split.dcp;
    ll_basis basis;
    if (dcp == 1 || !in_force(&basis, start, LL_LAW_SPLIT_CONTEXT))
        return;
    if (tp % dcp)
        ll_startup_refuse(start, LL_SPLIT_INDIVISIBLE, basis, "use a dcp that divides tp",
                          "tp %" PRIu64 " does not divide by dcp %" PRIu64 ".", tp, dcp);
    if (start->latent_cache || ll_shape_has(shape, LL_MIXER_COMPRESSED) || !shape->understood || !shape->kv_heads ||
        !in_force(&basis, start, LL_LAW_SPLIT_CONTEXT_KV_HEADS))
        return;
    uint64_t most = ll_max(1, tp / shape->kv_heads), queries = shape->heads / shape->kv_heads;
    if (dcp > most)
        ll_startup_refuse(start, LL_SPLIT_INDIVISIBLE, basis, ll_format(start->arena, "use dcp %" PRIu64 ".", most),
                          "dcp %" PRIu64 " needs as many ranks for each KV head, and tp %" PRIu64
                          " gives each of the %" PRIu64 " heads %" PRIu64 ".",
                          dcp, tp, shape->kv_heads, most);
    else if (queries % dcp)
        ll_startup_refuse(start, LL_SPLIT_INDIVISIBLE, basis, "use a dcp that divides them",
                          "The %" PRIu64 " query heads of a KV head do not divide by dcp %" PRIu64 ".", queries, dcp);
}

void ll_startup_topology(ll_startup *start)
{
    ll_startup_heads(start);
    check_pipeline(start);
    check_draft_pipeline(start);
    check_experts(start);
    check_context_split(start);
}
