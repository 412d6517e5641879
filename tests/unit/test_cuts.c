#include "tests/unit/sample_model.h"

static void assert_cause(ll_causes causes, size_t count, ll_cause_code code, const char *text, const char *fix)
{
    assert_int_equal(causes.count, count);
    LL_EACH (cause, causes) {
        if (cause->code == code && strstr(cause->text, text)) {
            assert_contains(cause->fix, fix);
            return;
        }
    }
    fail_msg("no cause says \"%s\"; the first is \"%s\"", text, causes.count ? causes.items[0].text : "");
}

static void assert_starts(ll_placement placement)
{
    assert_int_equal(placement.causes.count + placement.doubts.count, 0);
}

static void assert_doubted(ll_placement placement, const char *text)
{
    assert_int_equal(placement.causes.count, 0);
    assert_cause(placement.doubts, 1, LL_QUANT_BLOCK_MISALIGNED, text, "--enable-expert-parallel");
}

/* The samples' integer groups are of 128. */
static void regroup(sample *model, uint64_t group)
{
    LL_EACH (tensor, model->layout.groups)
        if (ll_ends_with(tensor->pattern, "weight_scale"))
            tensor->shape.sizes[1] *= 128 / group;
}

DEFINE_TEST(every_uneven_size_is_named_at_once_with_the_nearest_tp)
{
    ll_causes causes = sample_place(sample_dense(AS_BF16, 1024, ""), 5, 1).causes;
    assert_cause(causes, 2, LL_SPLIT_INDIVISIBLE, "5 ranks do not divide the vocabulary padded to 64, 1,024", "-tp 4");
    assert_cause(causes, 2, LL_SPLIT_INDIVISIBLE, "the MLP's intermediate size, 1,024", "-tp 4");
    assert_cause(sample_place(sample_dense(AS_BF16, 1020, ""), 8, 1).causes, 1, LL_SPLIT_INDIVISIBLE, "1,020",
                 "-tp 4, with -pp 2");
}

DEFINE_TEST(padding_lets_an_odd_vocabulary_divide)
{
    assert_starts(sample_place(sample_dense(AS_BF16, 1024, "'num_attention_heads':16"), 16, 1));
}

DEFINE_TEST(fp8_experts_are_refused_inside_a_block_until_blocks_are_refined)
{
    sample *model = sample_experts(AS_FP8_BLOCK, 16, 768);
    assert_starts(sample_place(model, 2, 1));
    assert_cause(sample_place(model, 4, 1).causes, 1, LL_QUANT_BLOCK_MISALIGNED, "768, to 192",
                 "--enable-expert-parallel");
    model->release = "0.29.0";
    assert_starts(sample_place(model, 4, 1));
    model->deployment.split.dp = 4;
    assert_cause(sample_place(model, 4, 1).causes, 1, LL_QUANT_BLOCK_MISALIGNED, "to 48", "--enable-expert-parallel");
    model->deployment.split = (ll_split_sizes){.dp = 1, .expert_parallel = true};
    model->release = "0.10.2";
    assert_starts(sample_place(model, 4, 1));
}

DEFINE_TEST(a_joined_fp8_layer_may_end_inside_a_block_from_0_14)
{
    /* One KV head of 64 on each of two ranks. */
    sample *model = sample_dense(AS_FP8_BLOCK, 1024, "");
    model->release = "0.13.0";
    assert_cause(sample_place(model, 2, 1).causes, 1, LL_QUANT_BLOCK_MISALIGNED, "KV heads, 128, to 64", "-tp 1");
    model->release = "0.14.0";
    assert_starts(sample_place(model, 2, 1));
    assert_cause(sample_place(model, 8, 1).causes, 1, LL_QUANT_BLOCK_MISALIGNED, "heads, 512, to 64", "-tp 4");
}

DEFINE_TEST(integer_groups_refuse_only_where_no_kernel_copes)
{
    assert_cause(sample_place(sample_dense(AS_AWQ, 768, ""), 4, 1).causes, 1, LL_QUANT_BLOCK_MISALIGNED, "192",
                 "-tp 2");
    assert_cause(sample_place(sample_dense(AS_PACKED_INT4, 768, ""), 4, 1).causes, 1, LL_QUANT_BLOCK_MISALIGNED, "192",
                 "-tp 2");
    sample *gptq = sample_dense(AS_GPTQ, 768, "");
    gptq->deployment.method = "gptq_marlin";
    assert_int_equal(sample_place(gptq, 4, 1).causes.count, 0);
    assert_cause(sample_place(gptq, 4, 1).doubts, 1, LL_QUANT_BLOCK_MISALIGNED, "192", "-tp 2");
    gptq->deployment.method = "gptq";
    assert_int_equal(sample_place(gptq, 4, 1).causes.count, 1);
}

DEFINE_TEST(integer_experts_fall_back_to_smaller_groups_unless_compressed)
{
    sample *awq = sample_experts(AS_AWQ, 8, 768);
    assert_starts(sample_place(awq, 4, 1));
    assert_int_equal(sample_place(sample_experts(AS_GPTQ, 8, 384), 8, 1).causes.count, 1);
    sample *compressed = sample_experts(AS_PACKED_INT4, 8, 768);
    compressed->release = "0.23.0";
    assert_int_equal(sample_place(compressed, 4, 1).causes.count, 0);
    compressed->release = "0.24.0";
    assert_int_equal(sample_place(compressed, 4, 1).causes.count, 1);
}

DEFINE_TEST(nvfp4_experts_are_refused_only_where_cutlass_is_surely_chosen)
{
    sample *model = sample_experts(AS_NVFP4, 8, 384);
    json_object_set_new(model->config, "hidden_act", json_string("silu"));
    model->deployment.capability = 120;
    assert_starts(sample_place(model, 2, 1));
    assert_cause(sample_place(model, 4, 1).causes, 1, LL_QUANT_BLOCK_MISALIGNED, "to 96", "--enable-expert-parallel");
    model->release = "0.16.0";
    assert_doubted(sample_place(model, 4, 1), "NVFP4 kernel's tile, 64");
    model->release = "0.26.0";
    assert_int_equal(sample_place(model, 4, 1).causes.count, 1);
    model->deployment.capability = 100;
    assert_starts(sample_place(model, 4, 1));
    model->deployment.capability = 120;
    sample_option(model, "moe-backend", "Marlin");
    assert_starts(sample_place(model, 4, 1));
    model->release = "0.23.0";
    assert_doubted(sample_place(model, 4, 1), "Marlin kernel's tile, 64");
}

DEFINE_TEST(an_integer_linear_is_refused_only_if_every_kernel_turns_it_down)
{
    /* In groups of 64, so that only the tiles matter. */
    sample *model = sample_dense(AS_PACKED_INT4, 384, "");
    regroup(model, 64);
    model->deployment.dtype = LL_RUN_BFLOAT16;
    assert_starts(sample_place(model, 2, 1)); /* Machete */
    model->deployment.capability = 80;
    assert_cause(sample_place(model, 2, 1).causes, 1, LL_QUANT_BLOCK_MISALIGNED,
                 "to 192, which is not a multiple of the Marlin kernel's tile, 128", "-tp 1");
    model->release = "0.23.0";
    assert_starts(sample_place(model, 2, 1)); /* Humming */
    model->release = "0.22.1";
    model->deployment.dtype = LL_RUN_FLOAT16;
    assert_starts(sample_place(model, 2, 1)); /* Exllama */
}

DEFINE_TEST(activation_order_leaves_a_cut_layer_to_marlin_alone)
{
    sample *model = sample_dense(AS_GPTQ, 768, "");
    json_object_set_new(json_object_get(model->config, "quantization_config"), "desc_act", json_true());
    model->deployment.dtype = LL_RUN_FLOAT16;
    model->release = "0.26.0";
    assert_starts(sample_place(model, 2, 1));
    assert_cause(sample_place(model, 4, 1).causes, 1, LL_QUANT_BLOCK_MISALIGNED, "to 192", "-tp 2");
}

DEFINE_TEST(marlin_needs_whole_tiles_of_fp8_even_on_one_gpu_until_it_pads)
{
    sample *model = sample_dense(AS_BF16, 1040, "");
    model->options.quantization = model->deployment.method = "fp8";
    assert_starts(sample_place(model, 1, 1));
    model->deployment.capability = 86;
    assert_cause(sample_place(model, 1, 1).doubts, 1, LL_QUANT_BLOCK_MISALIGNED,
                 "On each GPU the MLP's intermediate size is 1,040", "a newer vLLM");
    model->release = "0.24.0";
    assert_starts(sample_place(model, 1, 1));
}

DEFINE_TEST(moe_wna16_needs_a_block_that_divides_the_width_in_a_power_of_two_of_groups)
{
    sample *model = sample_experts(AS_GPTQ, 8, 768);
    model->release = "0.12.0";
    assert_starts(sample_place(model, 2, 1));
    assert_doubted(sample_place(model, 4, 1), "to 192, which is not a multiple of the moe_wna16 kernel's block, 128");
    model->release = "0.13.0";
    assert_starts(sample_place(model, 4, 1));
    model->deployment.split.dp = 2;
    assert_doubted(sample_place(model, 4, 1), "to 96");
    model->release = "0.27.0";
    assert_starts(sample_place(model, 4, 1));
}

DEFINE_TEST(some_families_need_an_expert_or_a_kv_head_for_each_rank)
{
    assert_cause(sample_place(sample_experts(AS_BF16, 4, 1024), 8, 1).causes, 1, LL_SPLIT_INDIVISIBLE,
                 "8 ranks are more than the 4 experts", "-tp 4");
    assert_cause(sample_place(sample_new("GptOssForCausalLM", "gpt_oss", ""), 4, 1).causes, 1, LL_SPLIT_INDIVISIBLE,
                 "the 2 KV heads", "-tp 2");
}

static sample *mamba_model(unsigned groups, sample_storage storage)
{
    sample *model = sample_new("NemotronHForCausalLM", "nemotron_h",
                               ll_format(arena,
                                         "'hybrid_override_pattern':'MMMM','mamba_num_heads':16,'mamba_head_dim':64,"
                                         "'ssm_state_size':128,'conv_kernel':4,'n_groups':%u",
                                         groups));
    sample_store_as(model, storage);
    sample_linear(model, "mixer.in_proj", 2048 + groups * 256 + 16, HIDDEN, 1);
    return model;
}

DEFINE_TEST(mamba_groups_must_divide_unless_there_is_one)
{
    assert_starts(sample_place(mamba_model(1, AS_BF16), 8, 1));
    assert_cause(sample_place(mamba_model(4, AS_BF16), 8, 1).causes, 1, LL_SPLIT_INDIVISIBLE, "groups, 4", "-tp 4");
    sample *quantized = mamba_model(4, AS_NVFP4);
    quantized->deployment.capability = 0; /* so no kernel looks at these widths */
    assert_starts(sample_place(quantized, 2, 1));
    quantized->release = "0.10.2";
    assert_cause(sample_place(quantized, 2, 1).causes, 1, LL_SPLIT_INDIVISIBLE, "quantized Mamba-2", "-tp 1");
}

DEFINE_TEST(a_tower_that_does_not_divide_can_be_kept_whole_but_not_always_dropped)
{
    sample *model = sample_new("Qwen2_5_VLForConditionalGeneration", "qwen2_5_vl", "'vision_config':{'num_heads':6}");
    sample_tensor(model, "visual.blocks.#.attn.qkv.weight", LL_BF16, "1152x384", ONCE);
    sample_tensor(model, "visual.blocks.#.mlp.up_proj.weight", LL_BF16, "1002x384", ONCE);
    ll_causes causes = sample_place(model, 4, 1).causes;
    assert_cause(causes, 2, LL_SPLIT_INDIVISIBLE, "vision heads, 6", "--mm-encoder-tp-mode data");
    assert_cause(causes, 2, LL_SPLIT_INDIVISIBLE, "MLP width, 1,002", "--mm-encoder-tp-mode data");
    sample_option(model, "limit-mm-per-prompt", "{'image':0,'video':0}");
    model->release = "0.14.1";
    assert_starts(sample_place(model, 4, 1));
    model->release = "0.15.0";
    assert_cause(sample_place(model, 4, 1).causes, 2, LL_SPLIT_INDIVISIBLE, "1,002", "--mm-encoder-tp-mode data");
    sample_option(model, "mm-encoder-tp-mode", "data");
    assert_starts(sample_place(model, 4, 1));
}

DEFINE_TEST(a_shared_cache_must_stay_on_one_stage)
{
    sample *model = sample_new("Gemma4ForCausalLM", "gemma4_text",
                               "'num_kv_shared_layers':1,'sliding_window':128,'layer_types':['sliding_attention',"
                               "'full_attention','sliding_attention','full_attention']");
    assert_cause(sample_place(model, 1, 2).causes, 1, LL_SPLIT_INDIVISIBLE, "Layer 3 reads the cache of layer 1",
                 "-pp 1");
    assert_ok(ll_options_set_env(&model->options, arena, "VLLM_PP_LAYER_PARTITION=1,3"));
    assert_starts(sample_place(model, 1, 2));
}

DEFINE_TEST(another_implementation_turns_causes_into_doubts)
{
    sample *model = sample_dense(AS_BF16, 1020, "");
    sample_option(model, "model-impl", "transformers");
    ll_placement placement = sample_place(model, 8, 1);
    assert_int_equal(placement.causes.count, 0);
    assert_int_equal(placement.doubts.count, 1);
    assert_non_null(placement.basis.unchecked);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_uneven_size_is_named_at_once_with_the_nearest_tp),
        TEST(padding_lets_an_odd_vocabulary_divide),
        TEST(fp8_experts_are_refused_inside_a_block_until_blocks_are_refined),
        TEST(a_joined_fp8_layer_may_end_inside_a_block_from_0_14),
        TEST(integer_groups_refuse_only_where_no_kernel_copes),
        TEST(integer_experts_fall_back_to_smaller_groups_unless_compressed),
        TEST(nvfp4_experts_are_refused_only_where_cutlass_is_surely_chosen),
        TEST(an_integer_linear_is_refused_only_if_every_kernel_turns_it_down),
        TEST(activation_order_leaves_a_cut_layer_to_marlin_alone),
        TEST(marlin_needs_whole_tiles_of_fp8_even_on_one_gpu_until_it_pads),
        TEST(moe_wna16_needs_a_block_that_divides_the_width_in_a_power_of_two_of_groups),
        TEST(some_families_need_an_expert_or_a_kv_head_for_each_rank),
        TEST(mamba_groups_must_divide_unless_there_is_one),
        TEST(a_tower_that_does_not_divide_can_be_kept_whole_but_not_always_dropped),
        TEST(a_shared_cache_must_stay_on_one_stage),
        TEST(another_implementation_turns_causes_into_doubts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
