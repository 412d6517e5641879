/* The --hf-overrides that stretch a model's context with YaRN, for the families whose makers document it. */
#include "rules/engine/vllm/law_table.h"
#include "rules/engine/vllm/trial.h"

/* The first release that reads `rope_parameters`. An override replaces that whole, so it must repeat the rest. */
#define READS_ROPE_PARAMETERS "0.12.0"

static const struct {
    const char *model_types;
    uint64_t configured; /* max_position_embeddings, as it is published */
    uint64_t trained;    /* the length that the factor multiplies */
    uint64_t most_factor;
} families[] = {
    {"qwen2 qwen3 qwen3_moe", 32768, 32768, 4},
    {"qwen3 qwen3_moe", 40960, 32768, 4},
    {"qwen3_next qwen3_5_text qwen3_5_moe_text", 262144, 262144, 4},
    {"smollm3", 65536, 65536, 2},
};

/* A new value, or NULL. */
static json_t *rope_json(const ll_model *model, bool whole, uint64_t trained, uint64_t factor)
{
    static const char *const kept[] = {"rope_theta", "partial_rotary_factor"};
    const json_t *stored = json_object_get(model->subject.config->text, "rope_parameters");
    json_t *rope = json_is_object(stored) ? json_deep_copy(stored) : json_object();
    for (size_t i = 0; i < LL_COUNT(kept) && whole; i++) {
        json_t *value = json_object_get(model->subject.config->text, kept[i]);
        if (json_is_number(value) && !json_object_get(rope, kept[i]))
            rope = ll_json_put(rope, kept[i], json_incref(value));
    }
    json_object_del(rope, "type");
    rope = ll_json_put(rope, "rope_type", json_string("yarn"));
    rope = ll_json_put(rope, "factor", json_real((double)factor));
    return ll_json_put(rope, "original_max_position_embeddings", ll_json_integer(trained));
}

/* A copy of the user's own overrides for the language model; NULL without memory. */
static json_t *own_overrides(const ll_model *model)
{
    const ll_config *config = model->subject.config;
    const json_t *own = model->subject.options->hf_overrides;
    own = config->text != config->root ? json_object_get(own, "text_config") : own;
    return json_is_object(own) ? json_deep_copy(own) : json_object();
}

/* Takes `text`, the overrides for the language model, and keeps the user's others beside them. */
static void offer(ll_remedies *out, ll_arena *arena, const ll_model *model, json_t *text, const char *gives_up)
{
    const ll_config *config = model->subject.config;
    const json_t *own = model->subject.options->hf_overrides;
    json_t *all = config->text == config->root
                      ? text
                      : ll_json_put(own ? json_deep_copy(own) : json_object(), "text_config", text);
    ll_remedy remedy = {LL_REMEDY_LONGER_ROPE, .gives_up = gives_up};
    if (!all)
        return;
    LL_PUSH(arena, remedy.flags, (ll_setting){"hf-overrides", ll_setting_json_text(arena, all)});
    if (ll_vllm_of(model->subject.options)->rope_scaling)
        LL_PUSH(arena, remedy.flags, (ll_setting){"rope-scaling", NULL});
    LL_PUSH(arena, *out, remedy);
    json_decref(all);
}

/* Later releases do not multiply the limit by YaRN's factor, so they must be told the product. */
static bool needs_limit(const ll_model *model)
{
    return ll_law_has(ll_profile_law(model->profile, LL_LAW_LENGTH_UNSCALED_ROPES), "yarn");
}

static void offer_yarn(ll_remedies *out, ll_arena *arena, const ll_model *model, uint64_t trained, uint64_t factor)
{
    bool whole = model->profile.index >= ll_profiles_nearest(model->profile.all, READS_ROPE_PARAMETERS).index;
    json_t *text = own_overrides(model);
    json_object_del(text, whole ? "rope_scaling" : "rope_parameters");
    text = ll_json_put(text, whole ? "rope_parameters" : "rope_scaling", rope_json(model, whole, trained, factor));
    if (needs_limit(model))
        text = ll_json_put(text, "max_position_embeddings", ll_json_integer(trained * factor));
    offer(out, arena, model, text,
          ll_format(arena,
                    "YaRN stretches the model's %s positions to %s, which can lower its quality on short prompts.",
                    ll_count_text(arena, trained), ll_count_text(arena, trained * factor)));
}

void ll_offer_longer_rope(ll_remedies *out, ll_arena *arena, const ll_model *model)
{
    const ll_shape *shape = model->shape;
    const ll_rope_shape *rope = shape->rope;
    uint64_t asked = model->subject.options->context.tokens;
    if (shape->rope_count > 1 || (shape->rope_count && !LL_IS_AMONG(rope->type, "default", "yarn")))
        return;
    for (size_t i = 0; i < LL_COUNT(families); i++) {
        uint64_t trained = families[i].trained;
        if (families[i].configured == ll_shape_count(shape, "max_position_embeddings", 0) &&
            ll_matches_any(arena, shape->text_model_type, families[i].model_types)) {
            offer_yarn(out, arena, model, trained, ll_min((asked - 1) / trained + 1, families[i].most_factor));
            return;
        }
    }
    if (ll_equal(rope->type, "yarn") && needs_limit(model) &&
        (double)rope->original_positions * rope->factor >= (double)asked)
        offer(out, arena, model, ll_json_put(own_overrides(model), "max_position_embeddings", ll_json_integer(asked)),
              NULL);
}
