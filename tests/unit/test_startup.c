#include "rules/engine/cache.h"
#include "tests/unit/subject.h"

#define INNER "'model_type': 'qwen3_vl', 'text_config': {'num_hidden_layers': 4, 'num_attention_heads': 8"
#define LLAMA                                                                                                 \
    "'architectures': ['LlamaForCausalLM'], 'model_type': 'llama', 'num_key_value_heads': 8, 'torch_dtype': " \
    "'bfloat16'"
#define QUANTIZED(settings) "{" LLAMA ", 'quantization_config': {" settings "}}"
#define AWQ QUANTIZED("'quant_method': 'awq', 'bits': 4, 'group_size': 128, 'zero_point': true")
#define GPTQ(settings) QUANTIZED("'quant_method': 'gptq', 'bits': 4, " settings)
#define YARN                                                                                       \
    "{" LLAMA ", 'max_position_embeddings': 40960, 'rope_scaling': {'type': 'yarn', 'factor': 4, " \
    "'original_max_position_embeddings': 32768}}"

static ll_startup started(const char *config, const char *release, unsigned capability, const char *flags)
{
    ll_engine_subject subject = subject_of(config, release, flags);
    ll_startup start = {.arena = arena,
                        .subject = &subject,
                        .shape = subject_shape(config),
                        .device = subject_device(capability, 24 * LL_GIB),
                        .split = subject_split(&subject)};
    assert_true(ll_profiles_find(&start.profile, subject_profiles(), release));
    ll_startup_precision(&start);
    ll_startup_length(&start);
    ll_startup_topology(&start);
    ll_cache cache;
    assert_ok(ll_cache_lay_out(&cache, &start));
    start.subject = NULL;
    return start;
}

typedef struct {
    const char *config, *release;
    unsigned capability;
    const char *flags;
    const char *codes; /* of the causes, and then of the warnings after "?" */
    const char *words; /* that the first cause's text or fix has, or NULL */
} start_case;

static void expect(const start_case *cases, size_t count)
{
    for (const start_case *c = cases; c < cases + count; c++) {
        ll_startup start = started(c->config, c->release, c->capability, c->flags);
        ll_strings codes = {0};
        LL_EACH (obstacle, start.obstacles) {
            assert_null(obstacle->basis.unchecked);
            if (codes.count == 0 && c->words)
                assert_contains(
                    ll_format(arena, "%s %s", obstacle->cause.text, obstacle->cause.fix ? obstacle->cause.fix : ""),
                    c->words);
            LL_PUSH(arena, codes, ll_cause_name(obstacle->cause.code));
        }
        LL_EACH (warning, start.warnings)
            LL_PUSH(arena, codes, ll_format(arena, "?%s", ll_warning_name(warning->code)));
        if (!ll_equal(ll_join(arena, &codes, " "), c->codes))
            fail_msg("case %td (%s): got '%s', expected '%s'", c - cases, c->flags, ll_join(arena, &codes, " "),
                     c->codes);
    }
}

DEFINE_TEST(auto_resolves_by_config_device_and_model_type)
{
    assert_int_equal(started("{" LLAMA "}", "0.19.0", 80, "").dtype, LL_RUN_BFLOAT16);
    assert_int_equal(started("{" LLAMA "}", "0.19.0", 75, "").dtype, LL_RUN_FLOAT16);
    assert_int_equal(started("{'model_type': 'llama', 'dtype': 'float16'}", "0.19.0", 90, "").dtype, LL_RUN_FLOAT16);
    assert_int_equal(started("{'model_type': 'llama', 'dtype': 'float32'}", "0.19.0", 90, "").dtype, LL_RUN_BFLOAT16);
    assert_int_equal(started("{'model_type': 'gpt_oss'}", "0.19.0", 90, "").dtype, LL_RUN_BFLOAT16);
    assert_int_equal(started("{'model_type': 'gemma2'}", "0.19.0", 75, "").dtype, LL_RUN_FLOAT32);
}

DEFINE_TEST(only_an_explicit_dtype_is_refused)
{
    const start_case cases[] = {
        {"{" LLAMA "}", "0.10.2", 75, "", "", NULL},
        {"{" LLAMA "}", "0.10.2", 75, "dtype=bfloat16", "dtype-unsupported",
         "8.0, and card has 7.5. use --dtype float16"},
        {"{'model_type': 'gemma2'}", "0.28.0", 90, "dtype=half", "dtype-unsupported", "gemma2"},
        {"{" LLAMA "}", "0.19.0", 90, "kv-cache-dtype=fp8_per_token_head", "dtype-unsupported", "no cache dtype"},
        {"{" LLAMA "}", "0.28.0", 90, "kv-cache-dtype=fp8_per_token_head", "", NULL},
    };
    expect(cases, LL_COUNT(cases));
}

DEFINE_TEST(methods_are_renamed_as_vllm_renames_them)
{
    assert_string_equal(started(AWQ, "0.10.2", 80, "").method, "awq_marlin");
    assert_string_equal(started(AWQ, "0.10.2", 75, "").method, "awq");
    assert_string_equal(started(AWQ, "0.19.0", 75, "").method, "awq_marlin");
    assert_string_equal(started(AWQ, "0.28.0", 80, "").method, "auto_awq");
    assert_string_equal(started(GPTQ("'sym': false"), "0.19.0", 80, "").method, "gptq");
    assert_string_equal(started(QUANTIZED("'quant_algo': 'NVFP4'"), "0.19.0", 90, "").method, "modelopt_fp4");
    assert_string_equal(started("{" LLAMA "}", "0.19.0", 90, "q=fp8").method, "fp8");
}

DEFINE_TEST(a_method_needs_its_capability_and_dtype)
{
    const char *w4a16 = QUANTIZED(
        "'quant_method': 'compressed-tensors', 'config_groups': {'g': {'weights': {'type': 'int', 'num_bits': 4}}}");
    const char *w8a8 = QUANTIZED("'quant_method': 'compressed-tensors', 'config_groups': {'g': {'weights': {'type': "
                                 "'float', 'num_bits': 8}, 'input_activations': {'num_bits': 8}}}");
    const start_case cases[] = {
        {AWQ, "0.10.2", 70, "", "device-capability-too-low", "7.5 in vLLM 0.10.2, and card has 7.0"},
        {AWQ, "0.10.2", 75, "", "", NULL},
        {AWQ, "0.10.2", 90, "q=awq", "dtype-unsupported", "runs in float16"},
        {AWQ, "0.28.0", 90, "q=awq", "", NULL},
        {QUANTIZED("'quant_method': 'fp8'"), "0.10.2", 75, "", "device-capability-too-low", "8.0"},
        {QUANTIZED("'quant_method': 'fp8'"), "0.33.0", 75, "", "", NULL},
        {QUANTIZED("'quant_method': 'mxfp4'"), "0.19.0", 75, "", "device-capability-too-low", NULL},
        {QUANTIZED("'quant_method': 'mxfp4'"), "0.19.0", 90, "dtype=half", "dtype-unsupported", "bfloat16"},
        {w4a16, "0.10.2", 75, "", "device-capability-too-low", NULL},
        {w4a16, "0.19.0", 75, "", "", NULL},
        {w8a8, "0.10.2", 80, "", "", NULL},
    };
    expect(cases, LL_COUNT(cases));
}

DEFINE_TEST(releases_drop_and_deprecate_methods)
{
    const char *ordered = GPTQ("'group_size': 128, 'desc_act': true"),
               *fbgemm = QUANTIZED("'quant_method': 'fbgemm_fp8'");
    const start_case cases[] = {
        {ordered, "0.29.0", 90, "", "", NULL},
        {ordered, "0.33.0", 90, "", "quantization-unsupported", "use vllm@0.29.0"},
        {GPTQ("'group_size': -1, 'desc_act': true"), "0.33.0", 90, "", "", NULL},
        {GPTQ("'sym': false"), "0.28.0", 90, "", "quantization-unsupported", "use vllm@0.21.0"},
        {QUANTIZED("'quant_method': 'exl2'"), "0.19.0", 90, "", "quantization-unsupported", "'exl2'"},
        {QUANTIZED("'quant_method': 'auto-round'"), "0.28.0", 90, "", "", NULL},
        {QUANTIZED("'quant_algo': 'MIXED_PRECISION'"), "0.10.2", 90, "", "quantization-unsupported", "vllm@0.17.0"},
        {fbgemm, "0.19.0", 90, "", "quantization-unsupported", "--allow-deprecated-quantization"},
        {fbgemm, "0.19.0", 90, "allow-deprecated-quantization", "", NULL},
        {AWQ, "0.19.0", 90, "q=gptq", "quantization-unsupported", "drop --quantization"},
        {AWQ, "0.19.0", 90, "q=awq_marlin", "", NULL},
        {"{" LLAMA "}", "0.28.0", 90, "q=awq", "?quantization-config-absent", NULL},
    };
    expect(cases, LL_COUNT(cases));
}

DEFINE_TEST(sparse_attention_needs_a_kernel)
{
    const char *compressed = "{'model_type': 'deepseek_v4', 'num_hidden_layers': 2, 'compress_ratios': [0, 4]}";
    const start_case cases[] = {
        {"{'model_type': 'glm_moe_dsa'}", "0.28.0", 80, "", "device-capability-too-low", "Sparse attention"},
        {compressed, "0.20.0", 121, "", "?cache-dtype-needed ?attention-kernel-absent", NULL},
        {"{'model_type': 'glm_moe_dsa'}", "0.28.0", 121, "", "", NULL},
        {"{'model_type': 'deepseek_v3'}", "0.28.0", 80, "", "", NULL},
        {compressed, "0.30.0", 80, "", "?device-capability-too-low", NULL},
        {compressed, "0.30.0", 90, "", "", NULL},
    };
    expect(cases, LL_COUNT(cases));
}

DEFINE_TEST(the_derived_length_follows_the_release)
{
    const char *longrope = "{'model_type': 'phi3', 'max_position_embeddings': 131072, 'rope_scaling': {'type': 'su'}}";
    const char *linear = "'max_position_embeddings': 1000, 'rope_scaling': {'rope_type': 'linear', 'factor': 8}}";
    assert_int_equal(started(YARN, "0.29.0", 90, "").context, 131072);
    assert_int_equal(started(YARN, "0.30.0", 90, "").context, 40960);
    assert_int_equal(started(longrope, "0.10.2", 90, "").context, 131072);
    assert_int_equal(started(longrope, "0.19.0", 90, "").context, 4096);
    assert_int_equal(started(longrope, "0.19.0", 90, "").limit.value, 131072);
    assert_int_equal(started(ll_format(arena, "{'model_type': 'llama', %s", linear), "0.35.0", 90, "").context, 8000);
    assert_int_equal(started(ll_format(arena, "{'model_type': 'gemma3_text', %s", linear), "0.35.0", 90, "").context,
                     1000);
    assert_int_equal(started("{'model_type': 'mistral'}", "0.19.0", 90, "disable-sliding-window").context, 4096);
    assert_int_equal(started("{'model_type': 'llama', 'model_max_length': 9000}", "0.19.0", 90, "").context, 9000);
    assert_false(started("{'model_type': 'mamba2'}", "0.19.0", 90, "").limit.known);
}

DEFINE_TEST(a_context_above_the_limit_needs_the_variable)
{
    const start_case cases[] = {
        {YARN, "0.35.0", 90, "max-model-len=40960", "", NULL},
        {YARN, "0.35.0", 90, "max-model-len=40961", "context-above-model-limit", "use --max-model-len 40960"},
        {YARN, "0.35.0", 90, "max-model-len=40961 VLLM_ALLOW_LONG_MAX_MODEL_LEN=1", "", NULL},
        {YARN, "0.35.0", 90, "max-model-len=40961 VLLM_ALLOW_LONG_MAX_MODEL_LEN=0", "context-above-model-limit", NULL},
        {YARN, "0.10.2", 90, "max-model-len=-1", "?option-unsupported", NULL},
        {YARN, "0.19.0", 90, "no-enable-chunked-prefill max-num-batched-tokens=4096", "?batch-too-small", NULL},
        {YARN, "0.19.0", 90, "max-num-seqs=65 max-num-batched-tokens=64", "?batch-too-small", NULL},
    };
    expect(cases, LL_COUNT(cases));
}

DEFINE_TEST(parallel_sizes_must_suit_the_config)
{
    const char *qwen = "{'model_type': 'qwen2', 'num_attention_heads': 28, 'num_key_value_heads': 4}";
    const char *gpt_oss = "{'architectures': ['GptOssForCausalLM'], 'model_type': 'gpt_oss'}";
    const start_case cases[] = {
        {qwen, "0.10.2", 90, "tp=8", "split-indivisible", "28 attention heads"},
        {qwen, "0.10.2", 90, "tp=7", "split-indivisible", "4 KV heads"},
        {qwen, "0.10.2", 90, "tp=28", "", NULL},
        {qwen, "0.19.0", 90, "tp=2 ep", "split-indivisible", "no experts"},
        {"{" LLAMA "}", "0.19.1", 70, "", "", NULL},
        {"{" LLAMA "}", "0.20.0", 70, "", "?device-kernels-absent", NULL},
        {"{'model_type': 'mistral', 'sliding_window': 4096}", "0.10.2", 75, "", "?attention-kernel-absent", NULL},
        {"{'model_type': 'mistral', 'sliding_window': 4096}", "0.10.2", 75, "VLLM_USE_V1=0", "", NULL},
        {"{'model_type': 'mistral', 'sliding_window': 4096}", "0.11.0", 75, "", "", NULL},
        {gpt_oss, "0.10.1", 90, "pp=2", "split-indivisible", "pipeline stages"},
        {gpt_oss, "0.10.2", 90, "pp=2 tp=2 ep", "", NULL},
        {"{'architectures': ['Qwen3VLForConditionalGeneration']," INNER "}}", "0.16.0", 90, "pp=2", "", NULL},
        {"{'architectures': ['Qwen3VLForConditionalGeneration']," INNER "}}", "0.19.0", 90, "pp=2", "split-indivisible",
         "pipeline stages"},
        {"{'architectures': ['Qwen3VLForConditionalGeneration']," INNER ", 'architectures': ['Qwen3ForCausalLM']}}",
         "0.19.0", 90, "pp=2", "", NULL},
        {gpt_oss, "0.19.0", 90, "tp=2 enable-eplb", "?option-unsupported", NULL},
        {gpt_oss, "0.19.0", 90, "tp=16 dcp=2", "split-indivisible", "sliding window"},
        {"{" LLAMA "}", "0.19.0", 90, "pp=2 VLLM_PP_LAYER_PARTITION=16,15", "split-indivisible", "the 32 layers"},
        {"{" LLAMA "}", "0.34.0", 90, "VLLM_PP_LAYER_PARTITION=16,16", "split-indivisible", "1 count"},
        {"{" LLAMA "}", "0.35.0", 90, "VLLM_PP_LAYER_PARTITION=16,16", "", NULL},
        {"{" LLAMA "}", "0.19.0", 90, "tp=8 dcp=2", "split-indivisible", "use dcp 1"},
        {"{" LLAMA "}", "0.19.0", 90, "tp=16 dcp=2", "", NULL},
        {"{'model_type': 'deepseek_v3'}", "0.19.0", 90, "tp=8 dcp=8", "", NULL},
        {"{'model_type': 'deepseek_v3'}", "0.19.0", 90, "tp=8 dcp=3", "split-indivisible", "dcp 3"},
    };
    expect(cases, LL_COUNT(cases));
}

DEFINE_TEST(every_cause_is_reported_at_once)
{
    const start_case all = {AWQ,
                            "0.10.2",
                            70,
                            "tp=5 dtype=bfloat16 max-model-len=1M",
                            "dtype-unsupported device-capability-too-low dtype-unsupported context-above-model-limit "
                            "split-indivisible split-indivisible",
                            NULL};
    expect(&all, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(auto_resolves_by_config_device_and_model_type), TEST(only_an_explicit_dtype_is_refused),
        TEST(methods_are_renamed_as_vllm_renames_them),      TEST(a_method_needs_its_capability_and_dtype),
        TEST(releases_drop_and_deprecate_methods),           TEST(sparse_attention_needs_a_kernel),
        TEST(the_derived_length_follows_the_release),        TEST(a_context_above_the_limit_needs_the_variable),
        TEST(parallel_sizes_must_suit_the_config),           TEST(every_cause_is_reported_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
