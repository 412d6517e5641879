#include "tests/unit/subject.h"

#include "rules/rulebook.h"

static void *fresh(size_t size)
{
    void *memory = ll_arena_alloc(arena, 1, size);
    if (!memory)
        support_fail(__FILE__, __LINE__, "out of memory");
    return memory;
}

const char *subject_json(const char *text)
{
    char *json = memcpy(fresh(strlen(text) + 1), text, strlen(text) + 1);
    for (char *at = json; (at = strchr(at, '\''));)
        *at = '"';
    return json;
}

const ll_profiles *subject_profiles(void)
{
    const ll_rulebook *rulebook = NULL;
    assert_ok(ll_rulebook_get(&rulebook));
    return rulebook->profiles;
}

static const ll_config *config_of(const char *text)
{
    ll_config *config = fresh(sizeof *config);
    assert_ok(ll_config_parse(config, arena, ll_span_of(subject_json(text)), (ll_span){0}, NULL));
    return config;
}

const ll_shape *subject_shape(const char *config)
{
    ll_shape *shape = fresh(sizeof *shape);
    assert_ok(ll_shape_read(shape, arena, subject_profiles(), config_of(config)));
    return shape;
}

static void add_tensors(ll_layout *layout, const char *pattern, uint64_t layers, uint64_t rows, uint64_t columns)
{
    ll_tensor_group group = {.pattern = pattern, .dtype = LL_BF16, .shape = {columns ? 2 : 1, {rows, columns}}};
    LL_PUSH(arena, group.runs, (ll_run){0, layers - 1, 1});
    assert_ok(ll_tensor_group_total(&group));
    LL_PUSH(arena, layout->groups, group);
}

static const ll_layout *dense_layout(const ll_shape *shape)
{
    ll_layout *layout = fresh(sizeof *layout);
    uint64_t hidden = shape->hidden, layers = ll_max(1, shape->layer_count);
    uint64_t inner = ll_shape_count(shape, "intermediate_size", 0);
    add_tensors(layout, "lm_head.weight", 1, shape->vocabulary, hidden);
    add_tensors(layout, "model.embed_tokens.weight", 1, shape->vocabulary, hidden);
    add_tensors(layout, "model.layers.#.mlp.down_proj.weight", layers, hidden, inner);
    add_tensors(layout, "model.layers.#.mlp.gate_proj.weight", layers, inner, hidden);
    add_tensors(layout, "model.layers.#.mlp.up_proj.weight", layers, inner, hidden);
    add_tensors(layout, "model.layers.#.self_attn.k_proj.weight", layers, shape->kv_heads * shape->head_size, hidden);
    add_tensors(layout, "model.layers.#.self_attn.o_proj.weight", layers, hidden, shape->heads * shape->head_size);
    add_tensors(layout, "model.layers.#.self_attn.q_proj.weight", layers, shape->heads * shape->head_size, hidden);
    add_tensors(layout, "model.layers.#.self_attn.v_proj.weight", layers, shape->kv_heads * shape->head_size, hidden);
    assert_ok(ll_layout_finish(layout, arena));
    return layout;
}

static const ll_options *options_of(const char *flags)
{
    ll_options *options = fresh(sizeof *options);
    ll_strings words = ll_split(arena, flags, " ");
    LL_EACH (word, words) {
        size_t length = strcspn(*word, "=");
        const char *value = (*word)[length] ? subject_json(*word + length + 1) : "true";
        if (**word >= 'A' && **word <= 'Z')
            assert_ok(ll_options_set_env(options, arena, *word));
        else
            assert_ok(ll_options_set(options, arena, ll_copy(arena, *word, length), value));
    }
    return options;
}

ll_engine_subject subject_of(const char *config, const char *version, const char *flags)
{
    const ll_config *parsed = config_of(config);
    ll_quant *quant = fresh(sizeof *quant);
    *quant = ll_quant_read(arena, parsed);
    ll_census *census = fresh(sizeof *census);
    assert_ok(ll_census_take(census, arena, dense_layout(subject_shape(config)), parsed));
    return (ll_engine_subject){.profiles = subject_profiles(),
                               .census = census,
                               .config = parsed,
                               .quant = quant,
                               .options = options_of(flags),
                               .laws = {version ? LL_LAWS_STOCK : LL_LAWS_UNSPECIFIED, version}};
}

ll_split_sizes subject_split(const ll_engine_subject *subject)
{
    ll_split_sizes split;
    assert_ok(ll_split_resolve(&split, subject->options, 1));
    return split;
}

const ll_device *subject_device(unsigned capability, uint64_t bytes)
{
    ll_device *device = fresh(sizeof *device);
    *device = (ll_device){
        .name = "card", .chip = ll_chip_nvidia(capability), .capacity = {bytes, bytes}, .strength = LL_CITED};
    return device;
}
