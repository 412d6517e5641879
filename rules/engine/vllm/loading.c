/* A model under one release: its family, and what the options make of it. */
#include "rules/engine/vllm/draft.h"
#include "rules/engine/vllm/kernels.h"
#include "rules/engine/vllm/law_table.h"
#include "rules/engine/vllm/lora.h"
#include "rules/engine/vllm/runner.h"
#include "rules/engine/vllm/trial.h"

static ll_layer_range stage_layers(const ll_model *model, uint64_t stages, uint64_t stage)
{
    const char *partition = ll_settings_get(&model->subject.options->env, "VLLM_PP_LAYER_PARTITION");
    ll_layer_range layers;
    /* A partition that does not add up is a start-up check's to refuse. */
    (void)ll_stage_layers(&layers, model->shape->layer_count, stages, stage, partition);
    return layers;
}

static uint64_t redundant_experts(ll_arena *arena, const ll_options *options)
{
    const char *count = ll_settings_get(&options->given, "num-redundant-experts");
    const char *config = ll_settings_get(&options->given, "eplb-config");
    if (!count)
        count = ll_settings_get(&options->given, "eplb-config.num_redundant_experts");
    uint64_t experts = 0;
    json_t *parsed = NULL;
    if (count)
        return ll_parse_count(&experts, count) == LL_OK ? experts : 0;
    if (!config || ll_json_parse(&parsed, arena, ll_span_of(config)) != LL_OK)
        return 0;
    json_int_t number = json_integer_value(json_object_get(parsed, "num_redundant_experts"));
    return number > 0 ? (uint64_t)number : 0;
}

static ll_status read_online_bits(ll_model *model, ll_arena *arena)
{
    const char *method = model->subject.options->quantization;
    if (!method || model->subject.quant->method != LL_METHOD_NONE)
        return LL_OK;
    const char *value = ll_law_get(ll_profile_consult(&model->basis, model->profile, LL_LAW_ONLINE_BITS), method);
    ll_strings bits = ll_split(arena, value ? value : "", ",");
    if (bits.count != 2) {
        model->basis.unchecked = ll_profile_law(model->profile, LL_LAW_ONLINE_BITS).name;
        return LL_OK;
    }
    LL_TRY(ll_parse_count(&model->online_bits.linear, bits.items[0]));
    return ll_parse_count(&model->online_bits.experts, bits.items[1]);
}

static ll_status read_lora(ll_model *model, ll_arena *arena)
{
    ll_lora lora = ll_lora_read(arena, model->profile, model->subject.options, model->shape);
    if (!lora.slots)
        return LL_OK;
    ll_lora *kept = ll_arena_alloc(arena, 1, sizeof *kept);
    if (!kept)
        return ll_fail_memory();
    *kept = lora;
    model->lora = kept;
    model->slots = ll_lora_slot_bytes;
    model->widens_vocabulary = lora.embedding && lora.extra_vocabulary;
    return LL_OK;
}

/* All but the modules. *out is NULL where the architecture has no law. */
static ll_status read_laws(ll_model **out, ll_arena *arena, const ll_engine_subject *subject, const ll_shape *shape,
                           ll_profile profile)
{
    const ll_options *options = subject->options;
    ll_model *model = ll_arena_alloc(arena, 1, sizeof *model);
    *out = NULL;
    if (!model)
        return ll_fail_memory();
    *model = (ll_model){
        .subject = *subject, .shape = shape, .profile = profile, .stage = stage_layers, .buffers = ll_load_buffers};
    LL_TRY((subject->is_draft_head ? ll_family_find_head : ll_family_find)(&model->family, arena, profile,
                                                                           shape->architecture));
    if (!model->family.lineage.count || !shape->layer_count)
        return LL_OK;

    if (ll_equal(options->model_impl, "transformers") && !ll_family_get(&model->family, "listed-only"))
        model->family.basis.unchecked = "family.transformers";
    model->basis = model->family.basis;
    model->pools = ll_runner_of(&model->basis, profile, subject) != LL_GENERATES;
    model->loads_draft = ll_family_get(&model->family, "draft") && ll_speculates_with_mtp(options);
    model->whole_towers = ll_equal(ll_vllm_of(options)->mm_encoder_tp_mode, "data") &&
                          ll_family_get(&model->family, "data-parallel-tower");
    model->check_tiles = ll_check_tiles;
    model->expert_backend = ll_backend_asked(arena, options, "moe-backend");
    model->linear_backend = ll_backend_asked(arena, options, "linear-backend");
    model->balances_experts =
        ll_vllm_of(options)->eplb == LL_SWITCH_ON &&
        !ll_law_has(ll_profile_law(model->profile, LL_LAW_ARCHITECTURES_WITHOUT_EPLB), model->shape->architecture);
    model->redundant_experts = model->balances_experts ? redundant_experts(arena, options) : 0;
    model->text_only = ll_vllm_of(options)->language_model_only == LL_SWITCH_ON;
    model->input_limits = ll_vllm_of(options)->limit_mm_per_prompt;
    model->drafts = ll_speculates_with_model(options) || ll_speculates_with_mtp(options);
    LL_TRY(read_lora(model, arena));
    *out = model;
    return read_online_bits(model, arena);
}

ll_status ll_model_sort(const ll_model **out, ll_arena *arena, const ll_engine_subject *subject, const ll_shape *shape,
                        ll_profile profile)
{
    ll_model *model = NULL;
    LL_TRY(read_laws(&model, arena, subject, shape, profile));
    *out = model;
    if (!model)
        return LL_OK;
    LL_TRY(ll_drafter_sort(model, arena, NULL));
    return ll_model_fill(model, arena);
}

ll_status ll_model_resort(const ll_model **out, ll_arena *arena, const ll_model *sorted, ll_profile profile)
{
    ll_model *model = NULL;
    LL_TRY(read_laws(&model, arena, &sorted->subject, sorted->shape, profile));
    *out = model;
    if (!model)
        return LL_OK;
    LL_TRY(ll_drafter_sort(model, arena, sorted->draft));
    if (model->pools != sorted->pools || !ll_family_same(&model->family, &sorted->family))
        return ll_model_fill(model, arena);
    model->modules = sorted->modules;
    model->unplaced = sorted->unplaced;
    model->dropped = sorted->dropped;
    model->tied = sorted->tied;
    model->gated_experts = sorted->gated_experts;
    return ll_arena_status(arena);
}
