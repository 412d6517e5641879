#include "rules/engine/family.h"
#include "rules/engine/law_table.h"
#include "rules/rulebook.h"
#include "tests/unit/sample_model.h"

#define INNER UINT64_C(1024)
/* Bytes in bfloat16, or weights in one layer. */
#define TABLE (PADDED_VOCABULARY * HIDDEN * 2)
#define ROPE (POSITIONS * HEAD_SIZE * 2)
#define QUERY_AND_OUTPUT (2 * HEADS * HEAD_SIZE * HIDDEN)
#define KEY_AND_VALUE (2 * KV_HEADS * HEAD_SIZE * HIDDEN)
#define ATTENTION (QUERY_AND_OUTPUT + KEY_AND_VALUE)
#define MLP (3 * INNER * HIDDEN)
#define LINEARS (LAYERS * (ATTENTION + MLP))

static const char *first_warning(sample *model)
{
    ll_warnings warnings = {0};
    sample_sort(model);
    ll_model_warn(&warnings, arena, model->model);
    return warnings.count ? warnings.items[0].text : NULL;
}

DEFINE_TEST(tp_cuts_linears_and_the_padded_vocabulary_but_not_norms_or_rope)
{
    sample *model = sample_dense(AS_BF16, INNER, "");
    sample_tensor(model, "model.layers.#.input_layernorm.weight", LL_BF16, "512", EACH_LAYER);
    uint64_t floor = (2 * TABLE + LINEARS * 2) / 2 + LAYERS * HIDDEN * 2;
    assert_int_equal(sample_floor(model, 2), floor);
    assert_int_equal(sample_weights(model, 2), floor + ROPE);
    assert_null(sample_place(model, 2, 2).basis.unchecked);
    assert_null(first_warning(model));
}

DEFINE_TEST(kv_heads_stop_shrinking_at_one_head_whether_stored_apart_or_joined)
{
    uint64_t floor = 2 * TABLE / 8 + LAYERS * 2 * ((QUERY_AND_OUTPUT + MLP) / 8 + KEY_AND_VALUE / KV_HEADS);
    assert_int_equal(sample_floor(sample_dense(AS_BF16, INNER, ""), 8), floor);

    sample *joined = sample_new("Phi3ForCausalLM", "phi3", "");
    sample_vocabulary(joined, true);
    sample_linear(joined, "self_attn.qkv_proj", (HEADS + 2 * KV_HEADS) * HEAD_SIZE, HIDDEN, 1);
    sample_linear(joined, "self_attn.o_proj", HIDDEN, HIDDEN, 1);
    sample_linear(joined, "mlp.gate_up_proj", 2 * INNER, HIDDEN, 1);
    sample_linear(joined, "mlp.down_proj", HIDDEN, INNER, 1);
    assert_int_equal(sample_floor(joined, 8), floor);
}

DEFINE_TEST(a_column_bias_is_cut_and_a_row_bias_is_not)
{
    sample *model = sample_dense(AS_BF16, INNER, "");
    uint64_t before = sample_floor(model, 2);
    sample_tensor(model, "model.layers.#.self_attn.q_proj.bias", LL_BF16, "512", EACH_LAYER);
    sample_tensor(model, "model.layers.#.self_attn.o_proj.bias", LL_BF16, "512", (ll_run){1, 2, 1});
    assert_int_equal(sample_floor(model, 2) - before, LAYERS * 256 * 2 + 2 * HIDDEN * 2);
}

DEFINE_TEST(a_tied_head_is_one_copy_and_two_under_pp)
{
    sample *model = sample_dense(AS_BF16, INNER, "'tie_word_embeddings':true");
    assert_int_equal(sample_floor(model, 1), TABLE + LINEARS * 2);
    assert_int_equal(sample_stage_floor(model, 1, 4, 0), TABLE + LINEARS / 2);
    assert_int_equal(sample_stage_floor(model, 1, 4, 1), LINEARS / 2);
    assert_int_equal(sample_stage_floor(model, 1, 4, 3), TABLE + LINEARS / 2);
}

DEFINE_TEST(stages_follow_the_partition_variable)
{
    sample *model = sample_dense(AS_BF16, INNER, "");
    assert_ok(ll_options_set_env(&model->options, arena, "VLLM_PP_LAYER_PARTITION=1,3"));
    assert_int_equal(sample_stage_floor(model, 1, 2, 0), TABLE + LINEARS / 2);
    assert_int_equal(sample_stage_floor(model, 1, 2, 1), TABLE + 3 * LINEARS / 2);
}

DEFINE_TEST(qwen3_moe_keeps_its_vocabulary_on_every_stage_until_0_35)
{
    sample *model = sample_experts(AS_BF16, 4, INNER);
    uint64_t layer = (ATTENTION + 4 * MLP) * 2;
    assert_int_equal(sample_stage_floor(model, 1, 4, 1), layer + 2 * TABLE);
    model->release = "0.35.0";
    assert_int_equal(sample_stage_floor(model, 1, 4, 1), layer);
}

DEFINE_TEST(dp_cuts_only_experts_and_ep_deals_them_whole)
{
    sample *model = sample_experts(AS_BF16, 6, INNER);
    uint64_t rest = TABLE + LAYERS * ATTENTION, expert = LAYERS * MLP * 2;
    model->release = "0.10.2";
    model->deployment.split.dp = 2;
    assert_int_equal(sample_floor(model, 2), rest + 6 * expert / 4);
    model->deployment.split.expert_parallel = true;
    ll_placement dealt = sample_place(model, 2, 1);
    assert_int_equal(ll_placement_rank(&dealt, 1).floor_bytes, ROPE + rest + 2 * expert);
    assert_int_equal(ll_placement_rank(&dealt, 2).floor_bytes, ROPE + rest + expert);
    sample_option(model, "enable-eplb", "true");
    sample_option(model, "eplb-config", "{'num_redundant_experts':6}");
    assert_int_equal(sample_floor(model, 2), rest + 3 * expert);
}

DEFINE_TEST(stacked_experts_weigh_the_same_either_way_round)
{
    const char *const shapes[][2] = {{"4x2048x512", "4x512x1024"}, {"4x512x2048", "4x1024x512"}};
    for (size_t i = 0; i < LL_COUNT(shapes); i++) {
        sample *model = sample_new("Qwen3MoeForCausalLM", "qwen3_moe", "'num_experts':4");
        sample_tensor(model, "model.layers.#.mlp.experts.gate_up_proj", LL_BF16, shapes[i][0], EACH_LAYER);
        sample_tensor(model, "model.layers.#.mlp.experts.down_proj", LL_BF16, shapes[i][1], EACH_LAYER);
        assert_int_equal(sample_floor(model, 4), LAYERS * MLP * 2);
        model->deployment.split.dp = 3;
        assert_contains(sample_place(model, 1, 1).causes.items[0].text, "intermediate size, 1,024");
    }
}

DEFINE_TEST(weights_take_the_run_dtype_or_are_quantized_on_the_fly)
{
    sample *model = sample_dense(AS_F32, INNER, "");
    assert_int_equal(sample_floor(model, 1), 2 * TABLE + LINEARS * 2);
    model->deployment.run_width = 4;
    assert_int_equal(sample_floor(model, 1), 4 * TABLE + LINEARS * 4);
    sample_option(model, "quantization", "fp8");
    assert_int_equal(sample_floor(model, 1), 4 * TABLE + LINEARS);
    assert_null(sample_place(model, 1, 1).basis.unchecked);
    sample_option(model, "quantization", "torchao");
    assert_string_equal(sample_place(model, 1, 1).basis.unchecked, "online.bits");
}

DEFINE_TEST(a_wide_linear_that_an_fp8_config_does_not_exempt_may_be_cast)
{
    sample *model =
        sample_dense(AS_BF16, INNER, "'quantization_config':{'quant_method':'fp8','ignored_layers':['mlp']}");
    assert_int_equal(sample_floor(model, 1), 2 * TABLE + LAYERS * (ATTENTION + MLP * 2));
}

DEFINE_TEST(marlin_expands_fp8_block_scales_on_older_devices)
{
    sample *model = sample_dense(AS_FP8_BLOCK, INNER, "");
    uint64_t rest = 2 * TABLE + ROPE + LINEARS, native = rest + LINEARS / 128 / 128 * 4, marlin = rest + LINEARS / 64;
    assert_int_equal(sample_weights(model, 1), native);
    model->deployment.capability = 86;
    assert_int_equal(sample_weights(model, 1), marlin);
    model->deployment.capability = 89;
    assert_int_equal(sample_weights(model, 1), native);
    model->release = "0.31.0";
    assert_int_equal(sample_weights(model, 1), marlin);
}

DEFINE_TEST(four_bit_formats_keep_their_scales_and_only_needed_zero_points)
{
    uint64_t packed = TABLE + LINEARS / 4, scales = LINEARS / 128, zeros = LINEARS / 128 / 4;
    assert_int_equal(sample_floor(sample_dense(AS_PACKED_INT4, INNER, ""), 2), packed + scales);
    assert_int_equal(sample_floor(sample_dense(AS_AWQ, INNER, ""), 2), packed + scales + zeros);
    assert_int_equal(sample_floor(sample_dense(AS_NVFP4, INNER, ""), 2), packed + LINEARS / 32);
    sample *gptq = sample_dense(AS_GPTQ, INNER, "");
    assert_int_equal(sample_floor(gptq, 2), packed + scales);
    assert_int_equal(sample_weights(gptq, 2), packed + scales + zeros + ROPE);
    gptq->deployment.capability = 80;
    assert_int_equal(sample_weights(gptq, 2), packed + scales + ROPE);
}

DEFINE_TEST(mxfp4_experts_are_padded_by_kernel)
{
    sample *model = sample_new("GptOssForCausalLM", "gpt_oss", "'hidden_size':320,'num_local_experts':2");
    sample_tensor(model, "model.layers.#.mlp.experts.gate_up_proj_blocks", LL_U8, "2x640x10x16", ONCE);
    sample_tensor(model, "model.layers.#.mlp.experts.gate_up_proj_scales", LL_U8, "2x640x10", ONCE);
    uint64_t rope = sample_weights(sample_new("GptOssForCausalLM", "gpt_oss", ""), 1);
    assert_int_equal(sample_floor(model, 1), 2 * 640 * 320 * 17 / 32);
    model->deployment.capability = 80;
    assert_int_equal(sample_weights(model, 1) - rope, 2 * 768 * 512 * 17 / 32);
    model->deployment.capability = 100;
    assert_int_equal(sample_weights(model, 1) - rope, 2 * 1024 * 512 * 17 / 32);
    model->deployment.capability = 90;
    assert_int_equal(sample_weights(model, 1) - rope, 2 * (640 * 192 + 768 * 10 + 640 * 10));
    model->release = "0.28.0";
    assert_int_equal(sample_weights(model, 1) - rope, 2 * (640 * 160 + 768 * 10));

    model->deployment.default_kernels = true;
    model->deployment.capability = 80;
    assert_int_equal(sample_floor(model, 1), 2 * 768 * 512 * 17 / 32);
    /* Without FlashInfer, which was optional then, Triton pads less. */
    model->deployment.capability = 100;
    model->release = "0.10.2";
    assert_int_equal(sample_floor(model, 1), 2 * 640 * 320 * 17 / 32);
}

DEFINE_TEST(the_floor_has_padding_only_where_the_kernel_is_certain)
{
    sample *model = sample_experts(AS_BF16, 4, 96);
    uint64_t bare = sample_floor(model, 1), padding = LAYERS * 4 * 3 * 32 * HIDDEN * 2;
    json_object_set_new(model->config, "norm_topk_prob", json_true());
    model->deployment.capability = 100;
    model->deployment.default_kernels = true;
    model->release = "0.28.0";
    assert_int_equal(sample_weights(model, 1), bare + ROPE);
    model->release = "0.29.0";
    assert_int_equal(sample_floor(model, 1), bare + padding);
    json_object_set_new(model->config, "norm_topk_prob", json_false());
    assert_int_equal(sample_floor(model, 1), bare);
    json_object_set_new(model->config, "norm_topk_prob", json_true());
    model->deployment.default_kernels = false;
    assert_int_equal(sample_floor(model, 1), bare);
    assert_int_equal(sample_weights(model, 1), bare + padding + ROPE);
    json_object_set_new(model->config, "hidden_activation", json_string("gelu_pytorch_tanh"));
    assert_int_equal(sample_weights(model, 1), bare + ROPE);
}

DEFINE_TEST(humming_pads_nvfp4_experts_on_hopper)
{
    sample *model = sample_experts(AS_NVFP4, 4, 192);
    model->deployment.default_kernels = true;
    model->release = "0.31.0";
    uint64_t bare = sample_floor(model, 1);
    model->release = "0.32.0";
    assert_int_equal(sample_floor(model, 1) - bare, LAYERS * 4 * 3 * 64 * HIDDEN * 9 / 16);
    model->deployment.capability = 89;
    assert_int_equal(sample_floor(model, 1), bare);
}

DEFINE_TEST(the_floor_has_the_rope_table_on_each_stage_that_rotates)
{
    sample *model = sample_new("LlamaForCausalLM", "llama", "");
    assert_int_equal(sample_place(model, 2, 2).stages[1].heavy.floor_bytes, ROPE);
    model = sample_new("Llama4ForCausalLM", "llama4_text", "");
    ll_placement staged = sample_place(model, 1, 4);
    assert_int_equal(staged.stages[2].heavy.floor_bytes, ROPE);
    assert_int_equal(staged.stages[3].heavy.weights_bytes, 0);
}

static sample *latent_model(const char *more)
{
    const char *config = "'q_lora_rank':256,'kv_lora_rank':128,'qk_nope_head_dim':192,'qk_rope_head_dim':64,"
                         "'v_head_dim':256,'num_nextn_predict_layers':1";
    sample *model = sample_new("DeepseekV3ForCausalLM", "deepseek_v3", ll_format(arena, "%s%s", config, more));
    model->release = "0.28.0";
    return model;
}

DEFINE_TEST(mla_keeps_its_down_projections_whole_and_a_dequantized_copy)
{
    sample *model = latent_model("");
    sample_store_as(model, AS_FP8_BLOCK);
    sample_linear(model, "self_attn.q_a_proj", 256, HIDDEN, 1);
    sample_linear(model, "self_attn.kv_b_proj", 1024, 256, 1);
    uint64_t whole = 256 * HIDDEN, cut = UINT64_C(1024) * 256 / 4, blocks = (whole + cut) / 128 / 128;
    assert_int_equal(sample_floor(model, 4), LAYERS * (whole + cut + blocks * 2));
    assert_int_equal(sample_weights(model, 4), LAYERS * (whole + cut + blocks * 4 + cut * 2) + ROPE);
}

DEFINE_TEST(mla_backends_reserve_workspaces_by_release_and_device)
{
    sample *model = latent_model("");
    assert_int_equal(sample_weights(model, 1), ROPE);
    model->deployment.capability = 100;
    assert_int_equal(sample_weights(model, 1), ROPE + (128 + 394) * LL_MIB);
    model->release = "0.19.0";
    assert_int_equal(sample_weights(model, 1), ROPE + 256 * LL_MIB);
    assert_int_equal(sample_floor(model, 1), 0);
}

DEFINE_TEST(an_indexer_is_whole_and_built_only_where_the_config_has_one)
{
    sample *model = latent_model(",'index_topk':64,'index_n_heads':4,'index_head_dim':64,'index_topk_pattern':'FSSF'");
    sample_linear(model, "self_attn.indexer.wq_b", 256, 256, 1);
    assert_int_equal(sample_floor(model, 4), 2 * 256 * 256 * 2);
    model->release = "0.19.0";
    assert_int_equal(sample_floor(model, 4), LAYERS * 256 * 256 * 2);
}

DEFINE_TEST(mtp_layers_load_only_with_speculation_and_share_the_vocabulary)
{
    sample *model = latent_model("");
    ll_run draft = {LAYERS, LAYERS, 1};
    sample_tensor(model, "model.layers.#.eh_proj.weight", LL_BF16, "512x1024", draft);
    sample_tensor(model, "model.layers.#.embed_tokens.weight", LL_BF16, "1000x512", draft);
    sample_tensor(model, "model.layers.#.shared_head.head.weight", LL_BF16, "1000x512", draft);
    assert_int_equal(sample_floor(model, 2), 0);
    sample_option(model, "speculative-config", "{'method':'eagle','model':'org/draft'}");
    assert_int_equal(sample_floor(model, 2), 0);
    assert_contains(first_warning(model), "leave out the draft model");
    sample_option(model, "speculative-config", "{'method':'mtp','model':null}");
    assert_int_equal(sample_stage_floor(model, 2, 2, 0), 0);
    assert_int_equal(sample_stage_floor(model, 2, 2, 1), 512 * 1024 * 2);
    assert_null(first_warning(model));
}

DEFINE_TEST(a_single_mamba_group_is_copied_to_each_rank)
{
    sample *model = sample_new("NemotronHForCausalLM", "nemotron_h",
                               "'hybrid_override_pattern':'MMMM','mamba_num_heads':16,'mamba_head_dim':64,"
                               "'n_groups':1,'ssm_state_size':128,'conv_kernel':4");
    sample_linear(model, "mixer.in_proj", 2 * 1024 + 2 * 128 + 16, HIDDEN, 1);
    sample_tensor(model, "model.layers.#.mixer.A_log", LL_BF16, "16", EACH_LAYER);
    sample_tensor(model, "model.layers.#.mixer.norm.weight", LL_BF16, "1024", EACH_LAYER);
    assert_int_equal(sample_weights(model, 4), LAYERS * ((512 + 256 + 4) * HIDDEN * 2 + 16 + 512));
}

DEFINE_TEST(a_tower_is_cut_kept_whole_or_dropped_as_the_options_say)
{
    sample *model = sample_new("Qwen3VLForConditionalGeneration", "qwen3_vl_text", "'vision_config':{'num_heads':4}");
    sample_tensor(model, "model.visual.blocks.#.attn.qkv.weight", LL_BF16, "768x256", (ll_run){0, 9, 1});
    sample_tensor(model, "model.visual.pos_embed.weight", LL_BF16, "100x256", ONCE);
    uint64_t blocks = UINT64_C(10) * 768 * 256 * 2, whole = UINT64_C(100) * 256 * 2;
    assert_int_equal(sample_stage_floor(model, 2, 2, 1), blocks / 2 + whole);
    model->release = "0.34.0";
    assert_int_equal(sample_stage_floor(model, 2, 2, 1), 0);
    sample_option(model, "mm-encoder-tp-mode", "data");
    sample_option(model, "limit-mm-per-prompt", "{'image':0}");
    assert_int_equal(sample_floor(model, 2), blocks + whole);
    sample_option(model, "limit-mm-per-prompt", "{'image':0,'video':{'count':0}}");
    assert_int_equal(sample_floor(model, 2), 0);

    model = sample_new("Gemma3ForConditionalGeneration", "gemma3_text", "");
    sample_tensor(model, "vision_tower.post_layernorm.weight", LL_BF16, "256", ONCE);
    sample_option(model, "limit-mm-per-prompt", "{'image':0}");
    model->release = "0.14.1";
    assert_int_equal(sample_floor(model, 1), 256 * 2);
    model->release = "0.15.0";
    assert_int_equal(sample_floor(model, 1), 0);
}

DEFINE_TEST(rope_tables_follow_their_scaling)
{
    const struct {
        const char *config;
        uint64_t bytes;
    } cases[] = {
        {"'rope_scaling':{'rope_type':'linear','factor':8}", 8 * ROPE},
        {"'rope_scaling':{'rope_type':'llama3','factor':8}", ROPE},
        {"'rope_scaling':{'type':'yarn','factor':4,'original_max_position_embeddings':1024}", 2 * ROPE},
        {"'rope_scaling':{'type':'mrope','mrope_section':[8,12,12]}", ROPE},
        {"'partial_rotary_factor':0.25", ROPE / 4},
    };
    for (size_t i = 0; i < LL_COUNT(cases); i++)
        assert_int_equal(sample_weights(sample_new("LlamaForCausalLM", "llama", cases[i].config), 2), cases[i].bytes);
    const char *sections = "'rope_scaling':{'type':'mrope','mrope_section':[8,12,12]}";
    assert_int_equal(sample_weights(sample_new("Qwen2VLForConditionalGeneration", "qwen2_vl", sections), 2), 4 * ROPE);
    assert_int_equal(sample_weights(sample_new("NemotronForCausalLM", "nemotron", ""), 2), ROPE / 2);
    sample *through_transformers = sample_new("LlamaForCausalLM", "llama", "");
    through_transformers->release = "0.35.0";
    assert_int_equal(sample_weights(through_transformers, 1), 0);
}

DEFINE_TEST(the_allocator_rounds_a_joined_weight_as_one_tensor)
{
    /* Gate and up are 20.25 MiB together. The rest, 1.75 MiB, is split off until 0.21. */
    sample *model = sample_new("LlamaForCausalLM", "llama", "");
    sample_linear(model, "mlp.gate_proj", 10368, HIDDEN, 1);
    sample_linear(model, "mlp.up_proj", 10368, HIDDEN, 1);
    assert_int_equal(sample_weights(model, 1), 81 * LL_MIB + ROPE);
    model->release = "0.28.0";
    assert_int_equal(sample_weights(model, 1), 88 * LL_MIB + ROPE);
    assert_int_equal(sample_floor(model, 1), 81 * LL_MIB);

    /* A cut layer is never joined to a whole one. */
    model = latent_model("");
    sample_linear(model, "self_attn.q_proj", 24576, HIDDEN, 1);
    sample_linear(model, "self_attn.kv_a_proj_with_mqa", 192, HIDDEN, 1);
    assert_int_equal(sample_weights(model, 1), sample_floor(model, 1) + ROPE);
}

DEFINE_TEST(the_transformers_backend_joins_nothing_before_0_25)
{
    /* Each is 11 MiB, which takes a segment of 12. Joined, they fill one of 22. */
    sample *model = sample_new("SmolLM3ForCausalLM", "smollm3", "");
    sample_linear(model, "mlp.gate_proj", 11264, HIDDEN, 1);
    sample_linear(model, "mlp.up_proj", 11264, HIDDEN, 1);
    assert_int_equal(sample_weights(model, 1), LAYERS * 24 * LL_MIB);
    model->release = "0.25.0";
    assert_int_equal(sample_weights(model, 1), LAYERS * 22 * LL_MIB);
}

DEFINE_TEST(offload_takes_whole_parameters_from_the_layers_only)
{
    sample *model = sample_dense(AS_BF16, INNER, "");
    uint64_t all = 2 * TABLE + LINEARS * 2, gate_and_up = 2 * INNER * HIDDEN * 2, wanted = ATTENTION * 2 + 1;
    model->options.cpu_offload_bytes = ll_some(wanted);
    assert_int_equal(sample_weights(model, 1), all + ROPE - ATTENTION * 2 - gate_and_up);
    assert_int_equal(sample_floor(model, 1), all - wanted - gate_and_up);
    model->options.cpu_offload_bytes = ll_some(LL_GIB);
    assert_int_equal(sample_floor(model, 1), 2 * TABLE);
    sample_option(model, "quantization", "fp8");
    assert_int_equal(sample_weights(model, 1), 2 * TABLE + LINEARS + ROPE);
}

DEFINE_TEST(an_unplaced_tensor_is_named_and_stays_out_of_the_floor)
{
    sample *model = sample_dense(AS_BF16, INNER, "");
    uint64_t floor = sample_floor(model, 2), weights = sample_weights(model, 2);
    sample_linear(model, "adapter.mix", 512, 512, 1);
    /* Known names do not help in a tower or experts that have no law, or in a storage that is not known. */
    sample_tensor(model, "vision_tower.layers.#.self_attn.q_proj.weight", LL_BF16, "512x512", ONCE);
    sample_tensor(model, "model.layers.#.mlp.gate_up_proj.weight", LL_U8, "524288x1", ONCE);
    sample_tensor(model, "model.layers.#.mlp.experts.down_proj", LL_BF16, "2x512x256", ONCE);
    assert_int_equal(sample_floor(model, 2), floor);
    assert_int_equal(sample_weights(model, 2), weights + (LAYERS + 3) * 512 * 512);
    assert_contains(first_warning(model), "7 tensors");
    assert_contains(first_warning(model), "model.layers.#.adapter.mix.weight");
}

DEFINE_TEST(an_architecture_without_a_law_has_no_placement)
{
    const char *const names[] = {"NovelForCausalLM", "BloomForCausalLM", "LlamaModel", "GPTJForCausalLM", ""};
    for (size_t i = 0; i < LL_COUNT(names); i++) {
        sample *model = sample_new(names[i], "llama", "");
        model->release = "0.35.0";
        sample_sort(model);
        assert_null(model->model);
    }
}

DEFINE_TEST(sizes_that_overflow_are_an_error)
{
    sample *model = sample_dense(AS_BF16, INNER, "'rope_scaling':{'rope_type':'linear','factor':1e30}");
    ll_placement placement;
    sample_sort(model);
    assert_int_not_equal(ll_place(&placement, arena, model->model, &model->deployment), LL_OK);
    assert_contains(ll_error(), "the weights per GPU");
}

static void check_ranks_hold_the_payload(sample *model, uint64_t tp, uint64_t pp)
{
    ll_placement placement = sample_place(model, tp, pp);
    uint64_t floors = 0, weights = 0, payload = model->layout.payload_bytes;
    for (uint64_t rank = 0; rank < placement.stage_count * placement.stage_ranks; rank++) {
        ll_rank_bytes bytes = ll_placement_rank(&placement, rank);
        assert_in_range(bytes.floor_bytes, 0, bytes.weights_bytes);
        floors += bytes.floor_bytes;
        weights += bytes.weights_bytes;
    }
    assert_in_range(payload, 0, weights);
    /* The floor leaves out only what some kernel drops or narrows: zero points and the width of scales. */
    assert_in_range(payload - payload / 100, 0, floors);
}

DEFINE_TEST(the_ranks_together_hold_every_loaded_byte)
{
    const sample_storage storages[] = {AS_BF16, AS_FP8_BLOCK, AS_GPTQ, AS_AWQ, AS_PACKED_INT4, AS_NVFP4};
    for (size_t i = 0; i < LL_COUNT(storages); i++) {
        sample *models[] = {sample_dense(storages[i], INNER, ""), sample_experts(storages[i], 13, INNER)};
        for (unsigned choice = 0; choice < 2 * 2 * 2 * 4 * 3; choice++) {
            sample *model = models[choice & 1];
            model->deployment.split.expert_parallel = choice & 2;
            model->deployment.split.dp = choice & 4 ? 2 : 1;
            check_ranks_hold_the_payload(model, UINT64_C(1) << (choice / 8 % 4), 1 + choice / 32);
        }
    }
}

static void check_part(const ll_family *family, const ll_law *law, bool tower)
{
    ll_strings keys = ll_law_keys(arena, *law);
    assert_true(keys.count > 0);
    LL_EACH (key, keys) {
        ll_rule rule;
        if (**key == '@')
            continue;
        assert_ok(ll_family_rule(&rule, arena, family, tower ? law : NULL, *key));
        assert_int_not_equal(rule.role, LL_ROLE_UNPLACED);
    }
}

DEFINE_TEST(every_family_is_whole_and_binds_wherever_vllm_has_it)
{
    const ll_rulebook *rulebook = NULL;
    assert_ok(ll_rulebook_get(&rulebook));
    for (size_t i = 0; i < ll_profiles_count(rulebook->profiles); i++) {
        ll_profile profile = ll_profiles_at(rulebook->profiles, i);
        ll_strings architectures = ll_law_keys(arena, ll_profile_law(profile, LL_LAW_ARCHITECTURES));
        size_t placed = 0;
        LL_EACH (architecture, architectures) {
            ll_family family;
            assert_ok(ll_family_find(&family, arena, profile, *architecture));
            if (!family.lineage.count)
                continue;
            ll_basis_rest_on(&family.basis,
                             ll_profile_law_in_group(arena, profile, LL_LAW_STAGES, ll_family_get(&family, "stages")));
            if (family.basis.unchecked)
                fail_msg("%s: %s in %s", *architecture, family.basis.unchecked, ll_profile_release(profile));
            LL_EACH (part, family.parts)
                check_part(&family, part, false);
            LL_EACH (tower, family.towers)
                check_part(&family, tower, true);
            placed++;
        }
        assert_true(placed >= 30);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(tp_cuts_linears_and_the_padded_vocabulary_but_not_norms_or_rope),
        TEST(kv_heads_stop_shrinking_at_one_head_whether_stored_apart_or_joined),
        TEST(a_column_bias_is_cut_and_a_row_bias_is_not),
        TEST(a_tied_head_is_one_copy_and_two_under_pp),
        TEST(stages_follow_the_partition_variable),
        TEST(qwen3_moe_keeps_its_vocabulary_on_every_stage_until_0_35),
        TEST(dp_cuts_only_experts_and_ep_deals_them_whole),
        TEST(stacked_experts_weigh_the_same_either_way_round),
        TEST(weights_take_the_run_dtype_or_are_quantized_on_the_fly),
        TEST(a_wide_linear_that_an_fp8_config_does_not_exempt_may_be_cast),
        TEST(marlin_expands_fp8_block_scales_on_older_devices),
        TEST(four_bit_formats_keep_their_scales_and_only_needed_zero_points),
        TEST(mxfp4_experts_are_padded_by_kernel),
        TEST(the_floor_has_padding_only_where_the_kernel_is_certain),
        TEST(humming_pads_nvfp4_experts_on_hopper),
        TEST(the_floor_has_the_rope_table_on_each_stage_that_rotates),
        TEST(mla_keeps_its_down_projections_whole_and_a_dequantized_copy),
        TEST(mla_backends_reserve_workspaces_by_release_and_device),
        TEST(an_indexer_is_whole_and_built_only_where_the_config_has_one),
        TEST(mtp_layers_load_only_with_speculation_and_share_the_vocabulary),
        TEST(a_single_mamba_group_is_copied_to_each_rank),
        TEST(a_tower_is_cut_kept_whole_or_dropped_as_the_options_say),
        TEST(rope_tables_follow_their_scaling),
        TEST(the_allocator_rounds_a_joined_weight_as_one_tensor),
        TEST(the_transformers_backend_joins_nothing_before_0_25),
        TEST(offload_takes_whole_parameters_from_the_layers_only),
        TEST(an_unplaced_tensor_is_named_and_stays_out_of_the_floor),
        TEST(an_architecture_without_a_law_has_no_placement),
        TEST(sizes_that_overflow_are_an_error),
        TEST(the_ranks_together_hold_every_loaded_byte),
        TEST(every_family_is_whole_and_binds_wherever_vllm_has_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
