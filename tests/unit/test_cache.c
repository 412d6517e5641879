#include "rules/engine/cache.h"
#include "tests/unit/subject.h"

#define DENSE \
    "'model_type': 'llama', 'num_hidden_layers': 32, 'num_key_value_heads': 8, 'max_position_embeddings': 131072"
#define LATENT "'num_hidden_layers': 8, 'kv_lora_rank': 512, 'qk_rope_head_dim': 64, 'qk_nope_head_dim': 128"
#define SPARSE "{'model_type': 'glm_moe_dsa', " LATENT ", 'index_topk': 2048, 'index_topk_freq': 4}"
#define GEMMA_3                                                                                                     \
    "{'model_type': 'gemma3_text', 'num_hidden_layers': 62, 'num_attention_heads': 32, 'num_key_value_heads': 16, " \
    "'head_dim': 128, 'sliding_window': 1024}"
#define DELTA_NET                                                                                                   \
    "{'model_type': 'qwen3_5_text', 'num_hidden_layers': 64, 'num_attention_heads': 24, 'num_key_value_heads': 4, " \
    "'head_dim': 256, 'linear_num_key_heads': 16, 'linear_num_value_heads': 48, 'mamba_ssm_dtype': 'float32', "     \
    "'max_position_embeddings': 262144}"

typedef struct {
    ll_cache cache;
    uint64_t token, floor, expected; /* on the first stage */
} figures;

static figures on_device(const ll_device *device, const char *config, const char *release, const char *flags)
{
    ll_engine_subject subject = subject_of(config, release, flags);
    ll_startup start = {.arena = arena,
                        .subject = &subject,
                        .shape = subject_shape(config),
                        .device = device,
                        .split = subject_split(&subject)};
    assert_true(ll_profiles_find(&start.profile, subject_profiles(), release));
    ll_startup_precision(&start);
    ll_startup_length(&start);
    figures found = {0};
    assert_ok(ll_cache_lay_out(&found.cache, &start));
    if (found.cache.modelled) {
        bool undefined = false;
        found.token = ll_cache_token_bytes(&undefined, &found.cache, 0);
        found.floor = ll_cache_floor(&undefined, &found.cache, 0, start.context);
        found.expected = ll_cache_expected(&undefined, &found.cache, 0, start.context);
        assert_false(undefined);
        assert_true(found.floor <= found.expected);
    }
    return found;
}

static figures cache_of(const char *config, const char *release, const char *flags)
{
    return on_device(subject_device(90, 79 * LL_GIB), config, release, flags);
}

DEFINE_TEST(kv_heads_split_until_there_is_one)
{
    const struct {
        const char *flags;
        uint64_t bytes;
    } cases[] = {{"", 131072},
                 {"tp=8", 16384},
                 {"tp=16", 16384},
                 {"tp=16 dcp=2", 8192},
                 {"pp=4", 32768},
                 {"kv-cache-dtype=fp8", 65536},
                 {"dtype=float32", 262144},
                 {"dp=2", 131072},
                 {"pp=2 VLLM_PP_LAYER_PARTITION=1,31", 4096}};
    for (size_t i = 0; i < LL_COUNT(cases); i++)
        assert_int_equal(cache_of("{" DENSE "}", "0.19.0", cases[i].flags).token, cases[i].bytes);
}

DEFINE_TEST(a_request_takes_whole_blocks_but_its_floor_does_not)
{
    figures old = cache_of("{" DENSE "}", "0.19.0", "max-model-len=100");
    assert_int_equal(old.floor, 100 * 131072);
    assert_int_equal(old.expected, 112 * 131072);
    assert_int_equal(cache_of("{" DENSE "}", "0.35.0", "max-model-len=100").expected, 128 * 131072);
    assert_int_equal(cache_of("{" DENSE "}", "0.19.0", "max-model-len=100 block-size=256").expected, 256 * 131072);
}

DEFINE_TEST(a_checkpoint_turns_on_fp8_in_the_releases_that_listen)
{
    const char *modelopt = "{" DENSE ", 'quantization_config': {'quant_algo': 'FP8', 'kv_cache_quant_algo': 'FP8'}}";
    assert_int_equal(cache_of(modelopt, "0.13.0", "").token, 131072);
    assert_int_equal(cache_of(modelopt, "0.14.0", "").token, 65536);
    const char *scheme = "{" DENSE ", 'quantization_config': {'quant_method': 'compressed-tensors', "
                         "'kv_cache_scheme': {'type': 'float', 'num_bits': 8}}}";
    assert_int_equal(cache_of(scheme, "0.10.2", "").token, 131072);
    assert_int_equal(cache_of(scheme, "0.19.0", "kv-cache-dtype=bfloat16").token, 65536);
    assert_int_equal(cache_of(scheme, "0.28.0", "kv-cache-dtype=bfloat16").token, 131072);
    assert_int_equal(cache_of(scheme, "0.28.0", "").token, 65536);
}

DEFINE_TEST(a_narrower_cache_is_not_guessed_at)
{
    assert_false(cache_of("{" DENSE "}", "0.28.0", "kv-cache-dtype=nvfp4").cache.modelled);
    const char *config = "{" DENSE ", 'quantization_config': {'quant_algo': 'NVFP4', 'kv_cache_quant_algo': 'NVFP4'}}";
    assert_false(cache_of(config, "0.28.0", "").cache.modelled);
}

DEFINE_TEST(a_latent_is_whole_on_every_rank)
{
    const char *config = "{'model_type': 'deepseek_v3', 'num_attention_heads': 16, " LATENT "}";
    assert_int_equal(cache_of(config, "0.19.0", "tp=8").token, 8 * 1152);
    assert_int_equal(cache_of(config, "0.19.0", "tp=8 dcp=4").token, 8 * 288);
    assert_int_equal(cache_of(config, "0.19.0", "tp=8 VLLM_MLA_DISABLE=1").token, 8 * 2 * 2 * 192 * 2);
}

DEFINE_TEST(sparse_attention_adds_an_indexer_and_packs_its_rows)
{
    assert_int_equal(cache_of(SPARSE, "0.19.0", "").token, 8 * (1152 + 132));
    assert_int_equal(cache_of(SPARSE, "0.28.0", "").token, 8 * 1152 + 3 * 132);
    figures packed = cache_of(SPARSE, "0.19.0", "kv-cache-dtype=fp8 max-model-len=64");
    assert_int_equal(packed.token, 8 * (656 + 132));
    assert_int_equal(packed.floor, 64 * 8 * (576 + 132));
    assert_int_equal(cache_of(SPARSE, "0.30.0", "kv-cache-dtype=fp8").token, 8 * 656 + 3 * 132);
    assert_int_equal(cache_of(SPARSE, "0.30.0", "kv-cache-dtype=fp8_e4m3").token, 8 * 576 + 3 * 132);
    assert_int_equal(on_device(subject_device(121, LL_GIB), SPARSE, "0.28.0", "").token, 8 * 656 + 3 * 132);
    assert_int_equal(on_device(subject_device(100, LL_GIB), SPARSE, "0.35.0", "").token, 8 * 576 + 3 * 132);
}

DEFINE_TEST(compressed_layers_keep_a_window_and_one_row_for_several_tokens)
{
    const char *config = "{'model_type': 'deepseek_v4', 'num_hidden_layers': 3, 'compress_ratios': [0, 4, 128], "
                         "'head_dim': 512, 'qk_rope_head_dim': 64, 'index_head_dim': 128, 'sliding_window': 128}";
    figures found = cache_of(config, "0.25.0", "max-model-len=131072 max-num-batched-tokens=1");
    assert_int_equal(found.floor, 3 * 128 * 512 + 32768 * (512 + 64) + 1024 * 512);
    /* Blocks of rows, of three groups of windows, and of the two compressors; each is one page of every kind of row. */
    assert_int_equal(found.expected, (512 + 3 * 3 + 3 + 17) * (37440 + 8640 + 1728));
    assert_int_equal(found.token, 3 * 584 + 179 + 5);
}

DEFINE_TEST(an_mtp_layer_adds_to_the_cache_but_not_to_its_floor)
{
    const char *config = "{'model_type': 'deepseek_v3', 'num_nextn_predict_layers': 1, " LATENT "}";
    figures found = cache_of(config, "0.19.0", "max-model-len=64 speculative-config={'method':'mtp'}");
    assert_int_equal(found.token, 9 * 1152);
    assert_int_equal(found.floor, 64 * 8 * 1152);
    assert_int_equal(cache_of(config, "0.19.0", "").token, 8 * 1152);
}

DEFINE_TEST(a_window_keeps_itself_and_one_batch)
{
    const char *flags = "max-model-len=131072 max-num-batched-tokens=1025";
    assert_int_equal(cache_of(GEMMA_3, "0.19.0", flags).floor, (UINT64_C(10) * 131072 + UINT64_C(52) * 2048) * 8192);
    figures unmanaged = cache_of(GEMMA_3, "0.19.0", ll_format(arena, "%s disable-hybrid-kv-cache-manager", flags));
    assert_int_equal(unmanaged.floor, UINT64_C(62) * 131072 * 8192);
}

DEFINE_TEST(batches_in_flight_follow_the_stages_the_scheduler_and_the_runner)
{
    const char *experts = "{'model_type': 'gpt_oss'}";
    const struct {
        const char *config, *release, *flags;
        uint64_t batches;
    } cases[] = {
        {GEMMA_3, "0.25.1", "pp=3", 1},
        {GEMMA_3, "0.28.0", "pp=3", 4},
        {GEMMA_3, "0.28.0", "pp=3 no-async-scheduling", 3},
        {GEMMA_3, "0.28.0", "pp=3 VLLM_USE_V2_MODEL_RUNNER=0", 3},
        {experts, "0.28.0", "", 2},
        {experts, "0.28.0", "pp=3", 3},
        {experts, "0.29.0", "pp=3", 4},
    };
    for (size_t i = 0; i < LL_COUNT(cases); i++)
        assert_int_equal(cache_of(cases[i].config, cases[i].release, cases[i].flags).cache.batch_tokens,
                         cases[i].batches * 8192);
}

DEFINE_TEST(a_check_by_layer_lets_local_layers_pass_without_the_hybrid_manager)
{
    const char *config = "{'model_type': 'llama4_text', 'num_hidden_layers': 4}";
    const char *flags = "max-model-len=65536 max-num-batched-tokens=8192";
    assert_int_equal(cache_of(config, "0.13.0", flags).floor, (65536 + 3 * 16384) * 4096);
    const char *unmanaged = ll_format(arena, "%s disable-hybrid-kv-cache-manager", flags);
    assert_int_equal(cache_of(config, "0.13.0", unmanaged).expected, (65536 + 3 * 16384) * 4096);
    assert_int_equal(cache_of(config, "0.14.0", unmanaged).floor, 4 * 65536 * 4096);
    assert_int_equal(cache_of(config, "0.19.0", flags).expected, (65536 + 3 * 16384) * 4096);
}

DEFINE_TEST(a_state_is_kept_for_a_sequence_and_not_for_a_token)
{
    const char *config = "{'model_type': 'mamba2', 'num_hidden_layers': 2, 'hidden_size': 256, 'num_heads': 8, "
                         "'n_groups': 1, 'state_size': 16}";
    figures brief = cache_of(config, "0.19.0", "max-model-len=8");
    assert_int_equal(brief.token, 0);
    assert_int_equal(brief.expected, 2 * 2 * (3 * (512 + 2 * 16) + 512 * 16));
    assert_int_equal(cache_of(config, "0.19.0", "max-model-len=80000").expected, brief.expected);
    assert_int_equal(cache_of(config, "0.28.0", "max-model-len=80000").expected, 2 * brief.expected);
    assert_int_equal(cache_of(config, "0.32.0", "max-model-len=80000").expected, 3 * brief.expected);
    figures drafting = cache_of(config, "0.19.0", "speculative-config={'method':'ngram','num_speculative_tokens':2}");
    assert_int_equal(drafting.expected, 3 * 2 * 2 * (5 * (512 + 2 * 16) + 512 * 16));
    assert_int_equal(drafting.floor, brief.floor);
}

/* A request's bytes are the printed "Available KV cache memory" over the printed "Maximum concurrency". */
static void assert_as_printed(figures found, double gibibytes, double concurrency)
{
    double ratio = (double)found.expected / (gibibytes * (double)LL_GIB / concurrency);
    if (!(ratio > 0.997 && ratio < 1.003))
        fail_msg("the expected bytes are %.4f of the printed", ratio);
}

/*
 * From logs in the GitHub repositories llm-d-incubation/llm-d-planner@d3121e0 (Gemma 3, gpt-oss),
 * djangodevreng/dgx-spark-benchmarks@1253e09 (Nemotron), sostrowsk/dgx-spark-local-llm@a30decd (Gemma 4) and
 * souspilot/DiscoverPhysicsWIP@ff4df16 (Qwen3.6).
 */
DEFINE_TEST(requests_take_what_public_logs_say)
{
    assert_as_printed(cache_of(GEMMA_3, "0.19.0", "max-model-len=8192"), 19.53, 4.46);
    assert_as_printed(
        cache_of("{'model_type': 'gpt_oss', 'num_hidden_layers': 24}", "0.19.0", "tp=2 max-model-len=8192"), 59.32,
        316.07);
    figures delta = cache_of(DELTA_NET, "0.27.1", "tp=2 max-model-len=65536");
    assert_int_equal(delta.cache.block_tokens, 784);
    assert_as_printed(delta, 44.73, 21.48);
    const char *nemotron =
        "{'model_type': 'nemotron_h', 'hybrid_override_pattern': 'M-M-M-MM-M-M*-M-M*-M-M-M*-M-M-MM*-MMM-M-M-', "
        "'num_attention_heads': 40, 'num_key_value_heads': 8, 'head_dim': 128, 'mamba_num_heads': 96, "
        "'mamba_head_dim': 80, 'n_groups': 8, 'ssm_state_size': 128, 'conv_kernel': 4}";
    figures mamba = cache_of(nemotron, "0.20.0", "max-model-len=49152 kv-cache-dtype=fp8_e4m3");
    assert_int_equal(mamba.cache.block_tokens, 1952);
    assert_as_printed(mamba, 103.39, 216.94);
    const char *gemma_4 = "{'model_type': 'gemma4_text', 'num_hidden_layers': 30, 'num_attention_heads': 16, "
                          "'num_key_value_heads': 8, 'attention_k_eq_v': true, 'num_global_key_value_heads': 2, "
                          "'sliding_window': 1024, 'max_position_embeddings': 262144}";
    assert_as_printed(cache_of(gemma_4, "0.25.1", "max-num-batched-tokens=2496"), 84.68, 14.92);
}

DEFINE_TEST(the_longest_context_is_the_last_that_fits)
{
    const char *configs[] = {"{" DENSE "}", GEMMA_3, DELTA_NET, SPARSE};
    for (size_t i = 0; i < LL_COUNT(configs); i++) {
        ll_cache cache = cache_of(configs[i], "0.28.0", "").cache;
        for (uint64_t room = 1000; room < 64 * LL_GIB; room *= 7) {
            bool undefined = false;
            uint64_t longest = ll_cache_longest(&cache, ll_cache_floor, 0, room, UINT32_MAX);
            assert_true(longest == 0 || ll_cache_floor(&undefined, &cache, 0, longest) <= room);
            assert_true(ll_cache_floor(&undefined, &cache, 0, longest + 1) > room);
        }
        assert_int_equal(ll_cache_longest(&cache, ll_cache_floor, 0, LL_BYTES_MAX, 4096), 4096);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(kv_heads_split_until_there_is_one),
        TEST(a_request_takes_whole_blocks_but_its_floor_does_not),
        TEST(a_checkpoint_turns_on_fp8_in_the_releases_that_listen),
        TEST(a_narrower_cache_is_not_guessed_at),
        TEST(a_latent_is_whole_on_every_rank),
        TEST(sparse_attention_adds_an_indexer_and_packs_its_rows),
        TEST(compressed_layers_keep_a_window_and_one_row_for_several_tokens),
        TEST(an_mtp_layer_adds_to_the_cache_but_not_to_its_floor),
        TEST(a_window_keeps_itself_and_one_batch),
        TEST(batches_in_flight_follow_the_stages_the_scheduler_and_the_runner),
        TEST(a_check_by_layer_lets_local_layers_pass_without_the_hybrid_manager),
        TEST(a_state_is_kept_for_a_sequence_and_not_for_a_token),
        TEST(requests_take_what_public_logs_say),
        TEST(the_longest_context_is_the_last_that_fits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
