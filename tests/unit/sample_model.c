#include "tests/unit/sample_model.h"

#include "rules/engine/model.h"
#include "rules/engine/vllm/trial.h"
#include "rules/rulebook.h"

#include <inttypes.h>

static const char *const quantization_configs[] = {
    [AS_FP8_BLOCK] = "{'quant_method':'fp8','activation_scheme':'dynamic','weight_block_size':[128,128]}",
    [AS_GPTQ] = "{'quant_method':'gptq','bits':4,'group_size':128,'sym':true,'desc_act':false}",
    [AS_AWQ] = "{'quant_method':'awq','bits':4,'group_size':128,'zero_point':true}",
    [AS_PACKED_INT4] = ("{'quant_method':'compressed-tensors','format':'pack-quantized','config_groups':{'g':{"
                        "'targets':['Linear'],'weights':{'type':'int','num_bits':4,'strategy':'group',"
                        "'group_size':128,'symmetric':true}}}}"),
    [AS_NVFP4] = "{'quant_method':'modelopt','quant_algo':'NVFP4','group_size':16}",
};

/* JSON with ' for ". */
static const char *requote(const char *text)
{
    char *copy = (char *)ll_format(arena, "%s", text);
    for (char *at = strchr(copy, '\''); at; at = strchr(at, '\''))
        *at = '"';
    return copy;
}

static json_t *parse(const char *text)
{
    json_t *value = NULL;
    assert_ok(ll_json_parse(&value, arena, ll_span_of(requote(text))));
    return value;
}

sample *sample_new(const char *architecture, const char *model_type, const char *more)
{
    sample *model = ll_arena_alloc(arena, 1, sizeof *model);
    assert_ok(ll_arena_status(arena));
    model->config = parse(
        ll_format(arena,
                  "{'architectures':['%s'],'model_type':'%s','hidden_size':%" PRIu64 ",'num_attention_heads':%" PRIu64
                  ",'num_key_value_heads':%" PRIu64 ",'head_dim':%" PRIu64 ",'num_hidden_layers':%" PRIu64
                  ",'vocab_size':%" PRIu64 ",'max_position_embeddings':%" PRIu64 ",'tie_word_embeddings':false}",
                  architecture, model_type, HIDDEN, HEADS, KV_HEADS, HEAD_SIZE, LAYERS, VOCABULARY, POSITIONS));
    assert_int_equal(json_object_update(model->config, parse(ll_format(arena, "{%s}", more))), 0);
    model->release = "0.19.0";
    model->deployment = (ll_deployment){.split = {1, 1, 1, 1, false},
                                        .capability = 90,
                                        .run_width = 2,
                                        .batched_tokens = 1024,
                                        .sequences = 16,
                                        .context = POSITIONS};
    return model;
}

void sample_store_as(sample *model, sample_storage storage)
{
    model->storage = storage;
    if (quantization_configs[storage])
        json_object_set(model->config, "quantization_config", parse(quantization_configs[storage]));
}

void sample_option(sample *model, const char *name, const char *value)
{
    assert_ok(ll_options_set(&model->options, arena, name, requote(value)));
}

void sample_tensor(sample *model, const char *pattern, ll_dtype dtype, const char *shape, ll_run run)
{
    ll_tensor_group group = {.pattern = pattern, .dtype = dtype};
    ll_strings sizes = ll_split(arena, shape, "x");
    LL_EACH (size, sizes)
        assert_ok(ll_parse_count(&group.shape.sizes[group.shape.rank++], *size));
    LL_PUSH(arena, group.runs, run);
    LL_PUSH(arena, model->layout.groups, group);
}

static void matrix(sample *model, const char *stem, const char *leaf, ll_dtype dtype, uint64_t rows, uint64_t columns,
                   ll_run run)
{
    sample_tensor(model, ll_format(arena, "%s.%s", stem, leaf), dtype,
                  ll_format(arena, "%" PRIu64 "x%" PRIu64, rows, columns), run);
}

void sample_linear(sample *model, const char *name, uint64_t outputs, uint64_t inputs, uint64_t each)
{
    const char *stem = ll_format(arena, "model.layers.#.%s", name);
    ll_run run = {0, LAYERS - 1, each};
    switch (model->storage) {
    case AS_BF16:
    case AS_F32:
        matrix(model, stem, "weight", model->storage == AS_F32 ? LL_F32 : LL_BF16, outputs, inputs, run);
        break;
    case AS_FP8_BLOCK:
        matrix(model, stem, "weight", LL_F8_E4M3, outputs, inputs, run);
        matrix(model, stem, "weight_scale_inv", LL_F32, (outputs + 127) / 128, (inputs + 127) / 128, run);
        break;
    case AS_GPTQ:
    case AS_AWQ:
        if (model->storage == AS_GPTQ)
            matrix(model, stem, "qweight", LL_I32, inputs / 8, outputs, run);
        else
            matrix(model, stem, "qweight", LL_I32, inputs, outputs / 8, run);
        matrix(model, stem, "scales", LL_F16, inputs / 128, outputs, run);
        matrix(model, stem, "qzeros", LL_I32, inputs / 128, outputs / 8, run);
        break;
    case AS_PACKED_INT4:
        matrix(model, stem, "weight_packed", LL_I32, outputs, inputs / 8, run);
        matrix(model, stem, "weight_scale", LL_BF16, outputs, inputs / 128, run);
        break;
    case AS_NVFP4:
        matrix(model, stem, "weight", LL_U8, outputs, inputs / 2, run);
        matrix(model, stem, "weight_scale", LL_F8_E4M3, outputs, inputs / 16, run);
        sample_tensor(model, ll_format(arena, "%s.weight_scale_2", stem), LL_F32, "", run);
        break;
    }
}

void sample_vocabulary(sample *model, bool with_head)
{
    matrix(model, "model.embed_tokens", "weight", LL_BF16, VOCABULARY, HIDDEN, ONCE);
    if (with_head)
        matrix(model, "lm_head", "weight", LL_BF16, VOCABULARY, HIDDEN, ONCE);
}

void sample_attention(sample *model)
{
    sample_linear(model, "self_attn.q_proj", HEADS * HEAD_SIZE, HIDDEN, 1);
    sample_linear(model, "self_attn.k_proj", KV_HEADS * HEAD_SIZE, HIDDEN, 1);
    sample_linear(model, "self_attn.v_proj", KV_HEADS * HEAD_SIZE, HIDDEN, 1);
    sample_linear(model, "self_attn.o_proj", HIDDEN, HEADS * HEAD_SIZE, 1);
}

void sample_mlp(sample *model, const char *parent, uint64_t inner, uint64_t each)
{
    sample_linear(model, ll_format(arena, "%s.gate_proj", parent), inner, HIDDEN, each);
    sample_linear(model, ll_format(arena, "%s.up_proj", parent), inner, HIDDEN, each);
    sample_linear(model, ll_format(arena, "%s.down_proj", parent), HIDDEN, inner, each);
}

sample *sample_dense(sample_storage storage, uint64_t inner, const char *more)
{
    sample *model = sample_new("LlamaForCausalLM", "llama", more);
    sample_store_as(model, storage);
    sample_vocabulary(model, true);
    sample_attention(model);
    sample_mlp(model, "mlp", inner, 1);
    return model;
}

sample *sample_experts(sample_storage storage, uint64_t experts, uint64_t inner)
{
    sample *model = sample_new("Qwen3MoeForCausalLM", "qwen3_moe", ll_format(arena, "'num_experts':%" PRIu64, experts));
    sample_vocabulary(model, true);
    sample_attention(model);
    sample_store_as(model, storage);
    json_object_set(json_object_get(model->config, "quantization_config"), "ignored_layers", parse("['self_attn']"));
    sample_mlp(model, "mlp.experts.#", inner, experts);
    return model;
}

void sample_sort(sample *model)
{
    struct {
        ll_config config;
        ll_census census;
        ll_quant quant;
        ll_shape shape;
    } *read = ll_arena_alloc(arena, 1, sizeof *read);
    char text[4096];
    size_t size = json_dumpb(model->config, text, sizeof text, 0);
    const ll_rulebook *rulebook = NULL;
    ll_profile profile;
    assert_ok(ll_arena_status(arena));
    assert_in_range(size, 1, sizeof text);
    assert_ok(ll_layout_finish(&model->layout, arena));
    assert_ok(ll_config_parse(&read->config, arena, ll_span_of(ll_copy(arena, text, size)), (ll_span){0}, NULL));
    assert_ok(ll_census_take(&read->census, arena, &model->layout, &read->config));
    read->quant = ll_quant_read(arena, &read->config);
    assert_ok(ll_rulebook_get(&rulebook));
    assert_ok(ll_shape_read(&read->shape, arena, rulebook->profiles, &read->config));
    assert_true(ll_profiles_find(&profile, rulebook->profiles, model->release));
    ll_engine_subject subject = {.profiles = rulebook->profiles,
                                 .census = &read->census,
                                 .config = &read->config,
                                 .quant = &read->quant,
                                 .options = &model->options,
                                 .laws = {LL_LAWS_STOCK, model->release}};
    assert_ok(ll_model_sort(&model->model, arena, &subject, &read->shape, profile));
}

ll_placement sample_place(sample *model, uint64_t tp, uint64_t pp)
{
    ll_placement placement;
    sample_sort(model);
    assert_ok(model->model ? LL_OK : ll_fail(LL_ERROR, "the sample has no law"));
    model->deployment.split.tp = tp;
    model->deployment.split.pp = pp;
    assert_ok(ll_place(&placement, arena, model->model, &model->deployment));
    return placement;
}

uint64_t sample_stage_floor(sample *model, uint64_t tp, uint64_t pp, uint64_t stage)
{
    uint64_t floor = sample_place(model, tp, pp).stages[stage].heavy.floor_bytes;
    bool undefined = false;
    ll_layer_range layers = model->model->stage(model->model, pp, stage);
    return floor - ll_load_buffers(&undefined, model->model, &model->deployment, layers).floor_bytes;
}

uint64_t sample_floor(sample *model, uint64_t tp)
{
    return sample_stage_floor(model, tp, 1, 0);
}

uint64_t sample_weights(sample *model, uint64_t tp)
{
    return sample_place(model, tp, 1).stages[0].heavy.weights_bytes;
}
