/* The LoRA options and adapters that vLLM exits on. */
#include "rules/engine/inert.h"
#include "rules/engine/vllm/law_table.h"
#include "rules/engine/vllm/lora.h"

#include <inttypes.h>
#include <string.h>

enum {
    FEWER_SLOTS = 4 /* times */
};

static const char *given(const ll_options *options, const char *flag)
{
    return ll_settings_get(&options->given, flag);
}

static bool has_feature(ll_profile profile, const char *word)
{
    return ll_law_has(ll_profile_law(profile, LL_LAW_LORA_FEATURES), word);
}

/* The least value of --max-lora-rank that is at least `least`, or 0. */
static uint64_t valid_rank(ll_arena *arena, ll_profile profile, uint64_t least)
{
    ll_strings ranks = ll_law_keys(arena, ll_profile_law(profile, LL_LAW_LORA_RANKS));
    uint64_t best = 0;
    LL_EACH (text, ranks) {
        uint64_t rank = 0;
        if (ll_parse_count(&rank, *text) == LL_OK && rank >= least && (!best || rank < best))
            best = rank;
    }
    return best;
}

static uint64_t adapter_rank(ll_profile profile, const ll_adapter *adapter)
{
    uint64_t rank = ll_config_number(json_object_get(adapter->config, "r")).value;
    json_t *pattern = has_feature(profile, "rank-pattern") ? json_object_get(adapter->config, "rank_pattern") : NULL;
    const char *module = NULL;
    json_t *own = NULL;
    json_object_foreach (pattern, module, own)
        rank = ll_max(rank, ll_config_number(own).value);
    return rank;
}

static bool lacks_host_slots(const ll_options *options, const ll_lora *lora)
{
    return ll_settings_count_or(&options->given, "max-cpu-loras", lora->slots) < lora->slots;
}

static bool experts_are_wrapped(const ll_model *model)
{
    if (!model || !model->lora || !model->lora->experts || model->lora->targets.count)
        return false;
    LL_EACH (module, model->modules)
        if (ll_module_is_expert(module))
            return true;
    return false;
}

static void check_sizes(ll_startup *start, const ll_lora *lora)
{
    const ll_options *options = start->subject->options;
    LL_EACH (flag, options->given)
        if (LL_IS_AMONG(flag->name, "max-loras", "max-lora-rank", "max-cpu-loras", "max-expert-lora-rank") &&
            !ll_equal(flag->value, "None") && !ll_value_is_open(flag->value) &&
            ll_parse_count(&(uint64_t){0}, flag->value) != LL_OK)
            ll_startup_fails(start, LL_WARN_LORA_UNSUPPORTED,
                             "vLLM does not take --%s %s: it needs a small whole number.", flag->name, flag->value);
    uint64_t nearest = valid_rank(start->arena, start->profile, lora->rank);
    if (nearest != lora->rank && ll_profile_law(start->profile, LL_LAW_LORA_RANKS).binds)
        ll_startup_fails(start, LL_WARN_LORA_UNSUPPORTED, "vLLM %s does not take --max-lora-rank %" PRIu64 ". %s",
                         ll_profile_release(start->profile), lora->rank,
                         nearest ? ll_format(start->arena, "The next value that it takes is %" PRIu64 ".", nearest)
                                 : "It is above every value that it takes.");
    if (!ll_settings_count_or(&options->given, "max-loras", 1))
        ll_startup_fails(start, LL_WARN_LORA_UNSUPPORTED, "--max-loras must be at least 1.");
    else if (lacks_host_slots(options, lora))
        ll_startup_fails(start, LL_WARN_LORA_UNSUPPORTED, "--max-cpu-loras, %s, is below --max-loras, %" PRIu64 ".",
                         given(options, "max-cpu-loras"), lora->slots);
    if (lora->expert_rank > lora->rank)
        ll_startup_fails(start, LL_WARN_LORA_UNSUPPORTED,
                         "--max-expert-lora-rank, %" PRIu64 ", is above --max-lora-rank, %" PRIu64 ".",
                         lora->expert_rank, lora->rank);
    if (lora->sharded && !lora->targets.count && lora->rank % start->split.tp)
        ll_startup_fails(start, LL_WARN_LORA_UNSUPPORTED,
                         "With --fully-sharded-loras, --max-lora-rank, %" PRIu64 ", must divide by tp %" PRIu64 ".",
                         lora->rank, start->split.tp);
}

static void check_model(ll_startup *start, const ll_lora *lora, const ll_model *model)
{
    const ll_options *options = start->subject->options;
    const char *release = ll_profile_release(start->profile), *architecture = start->shape->architecture;
    uint64_t most = ll_law_get_number(ll_profile_law(start->profile, LL_LAW_LORA_FEATURES), "most-vocabulary");
    bool experts_move = start->split.expert_parallel && start->split.tp * start->split.dp > 1;
    if (ll_equal(options->model_impl, "transformers"))
        return;
    if (ll_law_has(ll_profile_law(start->profile, LL_LAW_ARCHITECTURES_WITHOUT_LORA), architecture))
        ll_startup_fails(start, LL_WARN_LORA_UNSUPPORTED,
                         "vLLM %s has no LoRA support for %s, and exits on --enable-lora.", release, architecture);
    else if (model && !model->pools && lora->head && !lora->targets.count && most && start->shape->vocabulary > most)
        ll_startup_fails(start, LL_WARN_LORA_UNSUPPORTED,
                         "LoRA in vLLM %s takes a vocabulary of at most %s tokens, and the model has %s.", release,
                         ll_count_text(start->arena, most), ll_count_text(start->arena, start->shape->vocabulary));
    if (experts_move && experts_are_wrapped(model) &&
        (lora->sharded || has_feature(start->profile, "experts-stay-cut")))
        ll_startup_fails(start, LL_WARN_LORA_UNSUPPORTED, "vLLM %s cannot combine %s with expert parallelism.", release,
                         has_feature(start->profile, "experts-stay-cut") ? "LoRA" : "--fully-sharded-loras");
    if (ll_vllm_of(options)->eplb == LL_SWITCH_ON && has_feature(start->profile, "no-eplb"))
        ll_startup_fails(start, LL_WARN_LORA_UNSUPPORTED, "vLLM %s cannot combine LoRA with --enable-eplb.", release);
}

/* As Python would test it. */
static bool is_set(const json_t *value)
{
    return ll_config_is_on(value) || json_array_size(value) || json_object_size(value) || json_string_length(value);
}

static bool saves_modules(ll_profile profile, const json_t *config)
{
    const json_t *saved = json_object_get(config, "modules_to_save");
    bool other = is_set(saved) && !has_feature(profile, "saved-classifier");
    for (size_t i = 0; i < json_array_size(saved); i++)
        other |= !LL_IS_AMONG(json_string_value(json_array_get(saved, i)), "classifier", "score", "pre_classifier");
    return other;
}

/* What vLLM refuses in adapter_config.json besides the rank, or NULL. */
static const char *refused_setting(const ll_startup *start, const json_t *config)
{
    static const char *const required[] = {"r", "lora_alpha", "target_modules"};
    ll_arena *arena = start->arena;
    for (size_t i = 0; i < LL_COUNT(required); i++)
        if (!json_object_get(config, required[i]))
            return ll_format(arena, "lacks %s", required[i]);
    if (!json_is_number(json_object_get(config, "r")) || json_number_value(json_object_get(config, "r")) <= 0)
        return "has no positive number for r";
    if (saves_modules(start->profile, config))
        return "has modules_to_save, which are whole layers and not LoRA matrices";
    ll_strings keys = ll_law_keys(arena, ll_profile_law(start->profile, LL_LAW_LORA_REFUSED_KEYS));
    LL_EACH (key, keys)
        if (!ll_equal(*key, "modules_to_save") && is_set(json_object_get(config, *key)))
            return ll_format(arena, "sets %s", *key);
    const json_t *bias = json_object_get(config, "bias");
    if (bias && !ll_equal(json_string_value(bias), "none") &&
        !ll_equal(given(start->subject->options, "enable-lora-bias"), "true"))
        return "has a bias other than \"none\"";
    ll_law allowed = ll_profile_law(start->profile, LL_LAW_LORA_INITIALIZATIONS);
    const char *method = json_string_value(json_object_get(config, "init_lora_weights"));
    if (method && ll_law_keys(arena, allowed).count && !ll_law_has(allowed, ll_lower(arena, method)))
        return ll_format(arena, "sets init_lora_weights to %s, which changes the base weights", method);
    return NULL;
}

/* By the checkpoint's name for it, or by one that vLLM may give a layer in place of that. */
static bool may_have_layer(const ll_startup *start, const char *name)
{
    ll_arena *arena = start->arena;
    if (ll_matches_any(arena, name,
                       "[qkvo]_proj qkv_proj gate_proj up_proj gate_up_proj down_proj experts w[123] "
                       "w13 score classifier *fused* in_proj*"))
        return true;
    LL_EACH (part, start->subject->census->parts)
        if (strstr(part->group.pattern, name))
            return true;
    return false;
}

/* vLLM goes by the names of the tensors, whatever target_modules says. NULL if it knows them all. */
static const char *refused_tensor(const ll_startup *start, const ll_adapter *adapter)
{
    ll_arena *arena = start->arena;
    LL_EACH (tensor, adapter->tensors) {
        ll_strings pieces = ll_split(arena, *tensor, ".");
        size_t tail = ll_matches_any(arena, *tensor, "*.lora_[AB].weight")      ? 2
                      : ll_matches_any(arena, *tensor, "*.lora_embedding_[AB]") ? 1
                                                                                : 0;
        /* Some releases or classes pass over each of these. */
        if (ll_matches_any(arena, *tensor, "*base_layer* *mtp* *.bias *score* *classifier* *vis* *audio*"))
            continue;
        if (!tail)
            return ll_format(arena, "holds %s, which is not a LoRA matrix", *tensor);
        const char *layer = pieces.count > tail ? pieces.items[pieces.count - tail - 1] : "";
        const char *trait = ll_equal(layer, "lm_head") ? "head" : ll_equal(layer, "embed_tokens") ? "embedding" : NULL;
        /* Which language model a multimodal class builds is not always known. */
        if (trait && ll_ends_with(start->shape->architecture, "ForCausalLM") &&
            !ll_lora_has_trait(arena, start->profile, start->shape, trait))
            return ll_format(arena, "changes %s, which takes no LoRA in %s", layer, start->shape->architecture);
        if (!trait && !may_have_layer(start, layer))
            return ll_format(arena, "changes %s, a layer that this model does not have", layer);
    }
    return NULL;
}

static void check_adapter(ll_startup *start, const ll_lora *lora, const ll_model *model, const ll_adapter *adapter)
{
    if (adapter->state == LL_ADAPTER_UNREAD) {
        ll_warn(&start->warnings, start->arena, LL_WARN_ADAPTER_UNREAD,
                "The LoRA adapter %s was not read, so its rank and settings are unchecked (%s).", adapter->name,
                adapter->problem);
        return;
    }
    uint64_t rank = adapter_rank(start->profile, adapter);
    if (rank > lora->rank)
        ll_startup_fails(start, LL_WARN_ADAPTER_RANK_TOO_HIGH,
                         "The LoRA adapter %s has rank %" PRIu64 ", above --max-lora-rank, which is %" PRIu64 ".",
                         adapter->name, rank, lora->rank);
    const char *why = adapter->state == LL_ADAPTER_READ ? refused_setting(start, adapter->config) : adapter->problem;
    why = why || !model ? why : refused_tensor(start, adapter);
    if (why)
        ll_startup_fails(start, LL_WARN_ADAPTER_UNUSABLE, "vLLM %s cannot load the LoRA adapter %s: it %s.",
                         ll_profile_release(start->profile), adapter->name, why);
    else if (!adapter->has_weights)
        ll_warn(&start->warnings, start->arena, LL_WARN_ADAPTER_UNREAD,
                "The LoRA adapter %s has a config but no weights here. vLLM needs its adapter_model.safetensors.",
                adapter->name);
}

/* An item that has a comma or lacks an equals sign is parsed as JSON. */
static void check_spelling(ll_startup *start)
{
    const char *items = given(start->subject->options, "lora-modules");
    if (items && *items && !strpbrk(items, "{[$") && (!strchr(items, '=') || strchr(items, ',')))
        ll_startup_fails(start, LL_WARN_LORA_UNSUPPORTED,
                         "vLLM exits on this --lora-modules. Write each adapter as NAME=PATH, with spaces and not "
                         "commas between them.");
}

void ll_startup_lora(ll_startup *start, const ll_model *model)
{
    const ll_options *options = start->subject->options;
    ll_lora lora = ll_lora_read(start->arena, start->profile, options, start->shape);
    bool named = given(options, "lora-modules") && start->subject->attached.adapters.count;
    check_spelling(start);
    if (!lora.slots && named)
        ll_startup_fails(start, LL_WARN_LORA_UNSUPPORTED, "vLLM exits on --lora-modules without --enable-lora.");
    if (!lora.slots)
        return;
    check_sizes(start, &lora);
    check_model(start, &lora, model);
    for (size_t i = 0; named && i < start->subject->attached.adapters.count; i++)
        check_adapter(start, &lora, model, &start->subject->attached.adapters.items[i]);
}

void ll_offer_lora_repairs(ll_remedies *out, ll_arena *arena, const ll_model *model, const ll_split_sizes *split)
{
    const ll_options *options = model->subject.options;
    ll_options enabled = {.given = {0}};
    ll_remedy remedy = {.kind = LL_REMEDY_REPAIR};
    LL_EACH (flag, options->given)
        LL_PUSH(arena, enabled.given, *flag);
    ll_settings_put(&enabled.given, arena, "enable-lora", "true");
    ll_lora lora = ll_lora_read(arena, model->profile, &enabled, model->shape);
    if (!model->lora)
        LL_PUSH(arena, remedy.flags, (ll_setting){"enable-lora", "true"});
    uint64_t needed = ll_max(lora.rank, lora.expert_rank);
    LL_EACH (adapter, model->subject.attached.adapters)
        needed = ll_max(needed, adapter_rank(model->profile, adapter));
    uint64_t rank = valid_rank(arena, model->profile, needed);
    if (rank && rank != lora.rank)
        LL_PUSH(arena, remedy.flags, (ll_setting){"max-lora-rank", ll_format(arena, "%" PRIu64, rank)});
    remedy.gives_up = rank > lora.rank ? "The LoRA slots take more memory, so the KV cache is smaller." : NULL;
    if (lacks_host_slots(options, &lora))
        LL_PUSH(arena, remedy.flags, (ll_setting){"max-cpu-loras", ll_format(arena, "%" PRIu64, lora.slots)});
    bool experts_move = split->expert_parallel && experts_are_wrapped(model);
    if (lora.sharded && (rank % split->tp || experts_move))
        LL_PUSH(arena, remedy.flags, (ll_setting){"fully-sharded-loras", NULL});
    if (experts_move && has_feature(model->profile, "experts-stay-cut"))
        LL_PUSH(arena, remedy.flags, (ll_setting){"enable-expert-parallel", NULL});
    if (remedy.flags.count)
        LL_PUSH(arena, *out, remedy);
}

void ll_offer_fewer_lora_slots(ll_remedies *out, ll_arena *arena, const ll_model *model)
{
    if (!model->lora || model->lora->slots == 1)
        return;
    uint64_t slots = ll_max(1, model->lora->slots / FEWER_SLOTS);
    ll_remedy remedy = {LL_REMEDY_FEWER_LORA_SLOTS,
                        .gives_up = ll_format(arena, "A batch uses at most %s, and requests for others wait.",
                                              ll_plural(arena, slots, "LoRA adapter"))};
    LL_PUSH(arena, remedy.flags, (ll_setting){"max-loras", ll_format(arena, "%" PRIu64, slots)});
    /* It defaults to --max-loras, and adapters beyond it would be read from disk again and again. */
    if (!given(model->subject.options, "max-cpu-loras"))
        LL_PUSH(arena, remedy.flags, (ll_setting){"max-cpu-loras", ll_format(arena, "%" PRIu64, model->lora->slots)});
    LL_PUSH(arena, *out, remedy);
}
