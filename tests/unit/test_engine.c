#include "rules/engine/version.h"
#include "rules/engine/vllm/effects.h"
#include "tests/unit/subject.h"

#include <stdlib.h>

/* 14.96 GiB of weights, and 128 KiB of cache a token. */
#define SIZES \
    "'num_key_value_heads': 8, 'intermediate_size': 14336, 'vocab_size': 128256, 'max_position_embeddings': 131072"
#define LLAMA "'architectures': ['LlamaForCausalLM'], 'model_type': 'llama', " SIZES
#define PLAIN "{" LLAMA "}"
#define WINDOWED "{'architectures': ['MistralForCausalLM'], 'model_type': 'mistral', 'sliding_window': 4096, " SIZES "}"

static ll_assessment assess_subject(const ll_engine_subject *subject, const ll_device *device)
{
    ll_engine *engine = NULL;
    ll_assessment found;
    ll_split_sizes split = subject_split(subject);
    assert_ok(ll_engine_open(&engine, arena, subject));
    assert_ok(ll_engine_assess(&found, arena, engine, device, &split));
    return found;
}

static ll_assessment assess(const char *config, const char *version, uint64_t gibibytes, const char *flags)
{
    ll_engine_subject subject = subject_of(config, version, flags);
    return assess_subject(&subject, subject_device(90, gibibytes * LL_GIB));
}

/* The causes, and then after "?" the warnings that would refuse. */
static const char *codes(ll_assessment found)
{
    ll_strings names = {0};
    LL_EACH (cause, found.causes)
        if (!ll_strings_have(&names, ll_cause_name(cause->code)))
            LL_PUSH(arena, names, ll_cause_name(cause->code));
    LL_EACH (warning, found.warnings)
        if (warning->would_refuse && !ll_strings_have(&names, ll_format(arena, "?%s", ll_warning_name(warning->code))))
            LL_PUSH(arena, names, ll_format(arena, "?%s", ll_warning_name(warning->code)));
    return ll_join(arena, &names, " ");
}

static const char *warning_text(ll_assessment found, ll_warning_code code)
{
    LL_EACH (warning, found.warnings)
        if (warning->code == code)
            return warning->text;
    return "";
}

static const char *first_fix(ll_assessment found)
{
    return found.causes.count && found.causes.items[0].fix ? found.causes.items[0].fix : "";
}

DEFINE_TEST(each_key_has_a_whole_row_under_the_name_that_records_use)
{
    size_t rows = 0, defaults = 0, gguf = 0;
    LL_EACH_ENGINE (server) {
        const ll_engine_kind *kind = ll_engines[server];
        assert_string_equal(kind->name, ll_server_names[server]);
        assert_true(kind->title && kind->program && kind->flags.write);
        assert_true(kind->settings.apart && kind->settings.defaults && kind->settings.variables);
        assert_true(!kind->assess == !kind->law_files && !kind->law_files == !kind->law_tables);
        assert_true(!kind->flags.join == !kind->flags.joining && (kind->settings.prefix || !kind->settings.strict));
        rows++;
        defaults += kind->is_default;
        gguf += kind->assess_gguf != NULL;
    }
    assert_true(rows == LL_SERVER_COUNT && defaults == 1 && ll_engines[0]->is_default && gguf == 1);
}

DEFINE_TEST(versions_name_a_release_or_do_not)
{
    const struct {
        const char *text, *release;
        bool exact;
    } cases[] = {{"0.19.0", "0.19.0", true},
                 {"v0.10.1.1", "0.10.1.1", true},
                 {"0.19", "0.19.0", true},
                 {"0.19.0+cu130", "0.19.0", true},
                 {"0.19.0+cu130.x", "0.19.0", false},
                 {"0.20.2rc1.dev249+fork", "0.20.2", false},
                 {"0.1.dev1+g8d09804c8", NULL, false},
                 {"0.0.0", NULL, false},
                 {"nightly", NULL, false},
                 {"7", NULL, false},
                 {NULL, NULL, false}};
    for (size_t i = 0; i < LL_COUNT(cases); i++) {
        ll_engine_version version = ll_engine_version_read(arena, cases[i].text);
        assert_true(ll_equal(version.release, cases[i].release));
        assert_int_equal(version.exact, cases[i].exact);
    }
}

DEFINE_TEST(a_stock_release_binds)
{
    ll_assessment found = assess(PLAIN, "0.19.0", 16, "max-model-len=2048");
    assert_string_equal(codes(found), "weights-exceed-capacity");
    assert_true(found.binding);
    assert_int_equal(found.registry, LL_REGISTRY_HAS);
    assert_contains(found.causes.items[0].text, "at most 14.40 GiB (16.00 GiB x utilization 0.9");
    assert_contains(first_fix(found), "more or larger GPUs");
}

DEFINE_TEST(any_other_build_only_advises)
{
    const char *versions[][2] = {{"0.19.1rc1.dev8+g4b7f5ea", "0.19.0"}, {"0.6.3", "0.10.0"}, {"0.19.7", "0.19.1"}};
    for (size_t i = 0; i < LL_COUNT(versions); i++) {
        ll_assessment found = assess(PLAIN, versions[i][0], 8, "");
        assert_string_equal(codes(found), "?weights-exceed-capacity");
        assert_string_equal(found.release, versions[i][1]);
        assert_false(found.binding);
    }
    ll_assessment future = assess(PLAIN, "9.0.0", 8, "");
    assert_string_equal(codes(future), "?weights-exceed-capacity");
    assert_string_equal(future.release, ll_profile_release(ll_profiles_newest(subject_profiles())));

    ll_engine_subject claimed = subject_of(PLAIN, "0.19.0", "");
    claimed.laws.kind = LL_LAWS_CLAIMED;
    assert_string_equal(codes(assess_subject(&claimed, subject_device(90, LL_GIB))), "?weights-exceed-capacity");
}

DEFINE_TEST(without_a_runtime_only_what_every_release_refuses_is_refused)
{
    assert_string_equal(codes(assess(PLAIN, NULL, 8, "")), "weights-exceed-capacity");
    assert_string_equal(codes(assess(PLAIN, NULL, 80, "tp=3")), "split-indivisible");
    /* Old releases refuse the weights here, and new ones only the context. */
    assert_string_equal(codes(assess(PLAIN, NULL, 16, "")), "context-exceeds-capacity");
    /* Old releases would refuse this at their default utilization, and new ones take the whole device. */
    assert_string_equal(codes(assess(PLAIN, NULL, 16, "max-model-len=64")), "");
    const char *yarn =
        "{" LLAMA ", 'rope_scaling': {'type': 'yarn', 'factor': 2, 'original_max_position_embeddings': 131072}}";
    ll_assessment found = assess(yarn, NULL, 80, "max-model-len=200000");
    assert_string_equal(codes(found), "?context-above-model-limit");
    assert_contains(warning_text(found, ll_warning_for(LL_CONTEXT_ABOVE_MODEL_LIMIT)), "not known to hold in 0.29.0");
}

DEFINE_TEST(without_a_runtime_the_floor_is_the_least_and_the_weights_the_median)
{
    ll_rank_bytes pooled = assess(PLAIN, NULL, 80, "pp=2").ranks.items[1];
    size_t count = ll_profiles_count(subject_profiles()), below = 0, above = 0;
    uint64_t least = UINT64_MAX;
    for (size_t i = 0; i < count; i++) {
        const char *release = ll_profile_release(ll_profiles_at(subject_profiles(), i));
        ll_rank_bytes own = assess(PLAIN, release, 80, "pp=2").ranks.items[1];
        least = ll_min(least, own.floor_bytes);
        below += own.weights_bytes < pooled.weights_bytes;
        above += own.weights_bytes > pooled.weights_bytes;
    }
    assert_int_equal(pooled.floor_bytes, least);
    assert_in_range(below, 1, count / 2);
    assert_in_range(above, 0, count / 2);
}

DEFINE_TEST(without_a_release_or_a_law_placement_is_owed)
{
    ll_assessment unnamed = assess(PLAIN, "0.0.0", 1, "tp=3");
    ll_assessment novel = assess("{'architectures': ['Novel'], 'model_type': 'llama'}", "0.19.0", 1, "tp=3");
    const ll_assessment both[] = {unnamed, novel};
    for (size_t i = 0; i < LL_COUNT(both); i++) {
        assert_string_equal(codes(both[i]), "");
        assert_int_equal(both[i].ranks.count, 0);
        assert_contains(warning_text(both[i], LL_WARN_PLACEMENT_OWED), "memory per GPU");
    }
    assert_null(unnamed.release);
    assert_int_equal(novel.registry, LL_REGISTRY_LACKS);
    assert_string_equal(novel.release, "0.19.0");
    assert_int_equal(novel.utilization.numerator, 90);
}

DEFINE_TEST(a_byte_refusal_needs_the_high_end_of_a_cited_capacity)
{
    ll_engine_subject subject = subject_of(PLAIN, "0.10.2", "max-model-len=16 gpu-memory-utilization=1");
    uint64_t floor = assess_subject(&subject, NULL).ranks.items[0].floor_bytes + UINT64_C(16) * 131072;
    ll_device device = *subject_device(90, LL_GIB);
    device.capacity.high = floor;
    assert_string_equal(codes(assess_subject(&subject, &device)), "");
    device.capacity.high = floor - 1;
    assert_string_equal(codes(assess_subject(&subject, &device)), "context-exceeds-capacity");
    device.strength = LL_REPORTED;
    assert_string_equal(codes(assess_subject(&subject, &device)), "?context-exceeds-capacity");
}

DEFINE_TEST(the_context_ceiling_is_the_last_context_that_is_not_refused)
{
    ll_assessment found = assess(PLAIN, "0.19.0", 24, "");
    assert_string_equal(codes(found), "context-exceeds-capacity");
    uintmax_t longest = found.context_ceiling.value;
    assert_contains(first_fix(found), ll_format(arena, "%s tokens is an upper bound", ll_count_text(arena, longest)));
    ll_assessment at = assess(PLAIN, "0.19.0", 24, ll_format(arena, "max-model-len=%ju", longest));
    assert_string_equal(codes(at), "");
    assert_int_equal(at.request_ceiling.value, 1);
    assert_contains(warning_text(at, LL_WARN_UNLIKELY_TO_FIT),
                    "With padding and buffers, the weights per GPU should take");
    assert_string_equal(codes(assess(PLAIN, "0.19.0", 24, ll_format(arena, "max-model-len=%ju", longest + 1))),
                        "context-exceeds-capacity");
    ll_assessment fitted = assess(PLAIN, "0.19.0", 24, "max-model-len=-1");
    assert_string_equal(codes(fitted), "");
    assert_int_equal(fitted.context.value, longest);
}

DEFINE_TEST(a_given_cache_size_sets_utilization_aside)
{
    assert_string_equal(codes(assess(PLAIN, "0.10.2", 80, "gpu-memory-utilization=0.1 kv-cache-memory-bytes=16G")), "");
    ll_assessment small = assess(PLAIN, "0.10.2", 80, "kv-cache-memory-bytes=1G");
    assert_string_equal(codes(small), "context-exceeds-capacity");
    assert_contains(first_fix(small), "8,192 tokens is an upper bound");
    assert_string_equal(codes(assess(PLAIN, "0.10.2", 80, "kv-cache-memory-bytes=70G")), "context-exceeds-capacity");
}

DEFINE_TEST(the_stage_that_needs_most_decides)
{
    ll_assessment even = assess(PLAIN, "0.19.0", 24, "pp=2");
    ll_assessment uneven = assess(PLAIN, "0.19.0", 24, "pp=2 VLLM_PP_LAYER_PARTITION=2,30");
    assert_string_equal(codes(even), "");
    assert_int_equal(uneven.bytes_per_token.value, 30 * 4096);
    assert_string_equal(codes(uneven), "context-exceeds-capacity");
    assert_contains(uneven.causes.items[0].text, "stage 2");
}

DEFINE_TEST(an_unmodelled_option_is_named_and_voids_what_it_could_change)
{
    ll_assessment more = assess(PLAIN, "0.19.0", 8, "kv-cache-dtype-skip-layers=0 max-model-len=1M");
    assert_string_equal(codes(more), "context-above-model-limit weights-exceed-capacity");
    assert_contains(warning_text(more, LL_WARN_OPTION_NOT_MODELLED), "--kv-cache-dtype-skip-layers");
    assert_string_equal(codes(assess(PLAIN, "0.19.0", 80, "novel-flag tp=3")), "?flag-absent ?split-indivisible");
    assert_string_equal(codes(assess(PLAIN, "0.19.0", 8, "VLLM_NOVEL=1")), "?weights-exceed-capacity");
    assert_string_equal(codes(assess(PLAIN, "0.19.0", 8, "load-format=bitsandbytes")), "?weights-exceed-capacity");

    ll_assessment inert = assess(PLAIN, "0.19.0", 8, "port=1 ssl-keyfile=k trust-remote-code no-enable-lora HF_HOME=x");
    assert_string_equal(codes(inert), "weights-exceed-capacity");
    assert_string_equal(warning_text(inert, LL_WARN_OPTION_NOT_MODELLED), "");
}

DEFINE_TEST(only_the_attention_keys_that_can_shrink_the_cache_void_it)
{
    const struct {
        const char *flags;
        bool voids;
    } cases[] = {
        {"attention-config.use_prefill_query_quantization=true", false},
        {"attention-config={\"flash_attn_version\":2,\"mla_prefill_backend\":\"FLASHINFER\"}", false},
        {"VLLM_USE_BREAKABLE_CUDAGRAPH=0 VLLM_BLOCKSCALE_FP8_GEMM_FLASHINFER=0", false},
        {"attention-config.indexer_kv_dtype=mxfp4", true},
        {"attention-config={\"flash_attn_version\":2,\"use_fp4_indexer_cache\":true}", true},
    };
    for (size_t i = 0; i < LL_COUNT(cases); i++)
        assert_string_equal(codes(assess(PLAIN, "0.26.0", 24, cases[i].flags)),
                            cases[i].voids ? "?context-exceeds-capacity" : "context-exceeds-capacity");
}

DEFINE_TEST(a_value_that_no_law_covers_voids_what_it_could_change)
{
    const struct {
        const char *flags, *expected;
    } cases[] = {
        {"kv-transfer-config={'kv_connector':'NixlConnector'}", "context-exceeds-capacity"},
        {"kv-transfer-config={'kv_connector':'HiSparseConnector'}", "?context-exceeds-capacity"},
        {"kv-transfer-config.kv_connector=HiSparseConnector", "?context-exceeds-capacity"},
        {"sc={'method':'mtp'}", "context-exceeds-capacity ?option-unsupported"},
        {"sc={'method':'mtp','model':'other'}", "context-exceeds-capacity"},
        {"sc={'method':'mtp','quantization':'fp8'}", "context-exceeds-capacity"},
        {"load-format=dummy", "context-exceeds-capacity"},
        {"load-format=dummy hf-overrides={'intermediate_size':128}", "?context-exceeds-capacity"},
        {"config-format=hf VLLM_ALLOW_INSECURE_SERIALIZATION=1", "context-exceeds-capacity"},
        {"config-format=novel", "?context-exceeds-capacity"},
    };
    for (size_t i = 0; i < LL_COUNT(cases); i++)
        assert_string_equal(codes(assess(PLAIN, "0.35.0", 24, cases[i].flags)), cases[i].expected);
}

DEFINE_TEST(another_method_may_load_what_the_checkpoints_own_cannot)
{
    const char *three_bits = "{" LLAMA ", 'quantization_config': {'quant_method': 'gptq', 'bits': 3}}";
    assert_string_equal(codes(assess(three_bits, "0.35.0", 80, "")), "quantization-unsupported");
    assert_string_equal(codes(assess(three_bits, "0.35.0", 80, "q=gptq_marlin")), "quantization-unsupported");
    assert_string_equal(codes(assess(three_bits, "0.35.0", 80, "q=humming")), "?quantization-unsupported");
}

DEFINE_TEST(an_installed_runtime_may_have_more_than_its_release)
{
    const char *configs[] = {"{" LLAMA ", 'quantization_config': {'quant_method': 'bitsandbytes'}}",
                             "{'architectures': ['Gemma4ForCausalLM'], 'model_type': 'gemma4_text', " SIZES "}"};
    const struct {
        const char *config, *release, *stock, *installed;
    } cases[] = {
        {configs[0], "0.28.0", "quantization-unsupported", "?quantization-unsupported"},
        {configs[1], "0.19.0", "?config-type-unknown", ""},
        {configs[1], "0.19.1", "", ""},
    };
    for (size_t i = 0; i < LL_COUNT(cases); i++) {
        ll_engine_subject subject = subject_of(cases[i].config, cases[i].release, "load-format=dummy");
        assert_string_equal(codes(assess_subject(&subject, subject_device(90, 80 * LL_GIB))), cases[i].stock);
        subject.installed = true;
        assert_string_equal(codes(assess_subject(&subject, subject_device(90, 80 * LL_GIB))), cases[i].installed);
    }
}

DEFINE_TEST(a_length_is_not_refused_where_vllm_reads_mistrals_own_config)
{
    const struct {
        const char *release, *flags, *expected;
        uint64_t gibibytes;
    } cases[] = {
        {"0.11.0", "max-model-len=200000", "context-above-model-limit", 80},
        {"0.11.0", "max-model-len=200000 config-format=mistral", "?context-above-model-limit", 80},
        {"0.19.0", "max-model-len=200000", "?context-above-model-limit", 80},
        {NULL, "max-model-len=200000", "?context-above-model-limit", 80},
        {"0.19.0", "max-model-len=200000 config-format=hf", "context-above-model-limit", 80},
        {"0.19.0", "", "?context-exceeds-capacity", 24},
        {"0.19.0", "max-model-len=131072", "context-exceeds-capacity", 24},
        {"0.19.0", "config-format=mistral load-format=mistral", "weights-exceed-capacity", 8},
    };
    for (size_t i = 0; i < LL_COUNT(cases); i++) {
        ll_engine_subject subject = subject_of(PLAIN, cases[i].release, cases[i].flags);
        LL_PUSH(arena, subject.set_aside, "consolidated.safetensors");
        const ll_device *device = subject_device(90, cases[i].gibibytes * LL_GIB);
        assert_string_equal(codes(assess_subject(&subject, device)), cases[i].expected);
    }
}

static ll_assessment assess_beside(const char *file, const char *release, const char *flags, uint64_t bytes)
{
    ll_engine_subject subject = subject_of(PLAIN, release, flags);
    LL_PUSH(arena, subject.companions, (ll_shard){.name = file});
    return assess_subject(&subject, subject_device(90, bytes));
}

DEFINE_TEST(a_model_that_pools_has_no_head)
{
    const ll_shape *shape = subject_shape(PLAIN);
    const struct {
        const char *file, *release, *flags;
        bool pools;
    } cases[] = {
        {"modules.json", "0.19.0", "", true},
        {"modules.json", NULL, "", true},
        {"modules.json", "0.10.0", "", false},
        {"modules.json", "0.19.0", "runner=auto convert=none", true},
        {"modules.json", "0.19.0", "runner=generate", false},
        {"tokenizer.json", "0.19.0", "runner=auto", false},
        {"tokenizer.json", "0.19.0", "runner=pooling", true},
        {"tokenizer.json", "0.35.0", "convert=classify", true},
        {"tokenizer.json", "0.10.0", "task=embed", true},
    };
    for (size_t i = 0; i < LL_COUNT(cases); i++) {
        uint64_t whole = assess_beside("vocab.json", cases[i].release, "", LL_GIB).ranks.items[0].floor_bytes;
        const char *flags = ll_format(arena, "max-model-len=16 gpu-memory-utilization=1 %s", cases[i].flags);
        ll_assessment found = assess_beside(cases[i].file, cases[i].release, flags, whole - 1);
        assert_int_equal(whole - found.ranks.items[0].floor_bytes,
                         cases[i].pools * shape->vocabulary * shape->hidden * 2);
        assert_int_equal(found.causes.count, !cases[i].pools);
    }
    assert_string_equal(codes(assess_beside("vocab.json", "0.19.0", "runner=draft", LL_GIB)),
                        "?weights-exceed-capacity");
}

DEFINE_TEST(a_sentence_transformers_length_leaves_the_limit_and_the_default_context_in_doubt)
{
    const char *file = "sentence_bert_config.json";
    assert_string_equal(codes(assess_beside(file, "0.19.0", "max-model-len=200000", 80 * LL_GIB)),
                        "?context-above-model-limit");
    assert_string_equal(codes(assess_beside(file, "0.19.0", "", 24 * LL_GIB)), "?context-exceeds-capacity");
    assert_string_equal(codes(assess_beside(file, "0.19.0", "max-model-len=131072", 24 * LL_GIB)),
                        "context-exceeds-capacity");
}

DEFINE_TEST(a_default_context_that_an_old_backend_may_cut_is_not_refused)
{
    const char *mixed = "{'architectures': ['Gemma2ForCausalLM'], 'model_type': 'gemma2', 'head_dim': 128, " SIZES "}";
    const char *backend = "VLLM_ATTENTION_BACKEND=FLASHINFER";
    assert_string_equal(codes(assess(mixed, "0.10.0", 10, "")), "context-exceeds-capacity");
    assert_string_equal(codes(assess(mixed, "0.10.0", 10, backend)), "?context-exceeds-capacity");
    assert_string_equal(codes(assess(mixed, "0.12.0", 10, backend)), "context-exceeds-capacity");
}

DEFINE_TEST(a_yarn_factor_no_longer_counts_in_later_releases)
{
    const char *yarn = "{" LLAMA ", 'rope_parameters': {'rope_type': 'yarn', 'factor': 2.0, "
                       "'original_max_position_embeddings': 131072}}";
    assert_string_equal(codes(assess(yarn, "0.29.0", 80, "max-model-len=200000")), "");
    assert_string_equal(codes(assess(yarn, "0.30.0", 80, "max-model-len=200000")), "context-above-model-limit");
}

DEFINE_TEST(flags_are_known_by_release)
{
    const ll_profiles *profiles = subject_profiles();
    assert_string_equal(ll_flag_arity(profiles, "trust-remote-code"), "switch");
    assert_string_equal(ll_flag_arity(profiles, "swap-space"), "value");
    assert_string_equal(ll_flag_arity(profiles, "served-model-name"), "list");
    assert_contains(warning_text(assess(PLAIN, "0.28.0", 80, "swap-space=4"), LL_WARN_FLAG_ABSENT), "--swap-space");
    const char *stretched = "max-model-len=200000 rope-scaling={'rope_type':'linear','factor':2}";
    assert_string_equal(codes(assess(PLAIN, "0.10.2", 80, stretched)), "");
    assert_string_equal(codes(assess(PLAIN, "0.19.0", 80, stretched)), "context-above-model-limit ?flag-absent");
    assert_string_equal(codes(assess(PLAIN, "0.10.2", 80, "optimization-level=3 trust-remote")), "");
}

DEFINE_TEST(a_cause_names_the_nearest_change_that_removes_it)
{
    assert_contains(first_fix(assess(PLAIN, "0.19.0", 80, "tp=5")), "use -tp 4 on 4 GPUs");
    assert_contains(first_fix(assess(PLAIN, "0.19.0", 80, "quantization=fp88")), "a --quantization that");
    assert_string_equal(codes(assess(PLAIN, "0.19.0", 80, "quantization=awq")), "?quantization-config-absent");
}

DEFINE_TEST(a_config_that_is_not_the_checkpoints_refuses_nothing)
{
    const char *const others[][2] = {{"{" LLAMA ", 'hidden_size': 2048, 'head_dim': 128}", "hidden size 2,048"},
                                     {"{" LLAMA ", 'head_dim': 64}", "KV heads 512"},
                                     {"{" LLAMA ", 'num_hidden_layers': 80}", "end after 32"}};
    for (size_t i = 0; i < LL_COUNT(others); i++) {
        ll_engine_subject subject = subject_of(others[i][0], "0.19.0", "tp=3");
        subject.census = subject_of(PLAIN, "0.19.0", "").census;
        ll_assessment found = assess_subject(&subject, subject_device(90, 80 * LL_GIB));
        assert_string_equal(codes(found), "?config-contradicts-weights ?split-indivisible");
        assert_contains(warning_text(found, LL_WARN_CONFIG_CONTRADICTS_WEIGHTS), others[i][1]);
    }
}

DEFINE_TEST(offload_frees_no_unified_memory)
{
    ll_engine_subject subject = subject_of(PLAIN, "0.19.0", "max-model-len=16 cpu-offload-gb=8");
    ll_device device = *subject_device(121, 12 * LL_GIB);
    assert_string_equal(warning_text(assess_subject(&subject, &device), LL_WARN_UNLIKELY_TO_FIT), "");
    device.unified_memory = true;
    ll_assessment found = assess_subject(&subject, &device);
    assert_int_equal(found.causes.count, 0);
    assert_contains(warning_text(found, LL_WARN_UNLIKELY_TO_FIT),
                    "With padding and buffers, the weights per GPU should take");
}

static uint64_t pick(uint64_t *seed, uint64_t choices)
{
    *seed = *seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (*seed >> 33) % choices;
}

DEFINE_TEST(more_memory_or_a_shorter_context_never_refuses)
{
    const char *configs[] = {PLAIN, WINDOWED};
    const char *versions[] = {"0.10.2", "0.19.0", "0.28.0", "0.35.0"};
    const char *extras[] = {"", "kv-cache-dtype=fp8", "cpu-offload-gb=4", "kv-cache-memory-bytes=2G", "dtype=float32"};
    /* Around the sizes at which the engine's default batch grows. */
    const uint64_t sizes[] = {4, 8, 16, 24, 48, 69, 70, 80, 159, 160};
    const uint64_t contexts[] = {131072, 60000, 8192, 4097, 1};
    uint64_t seed = 1, refused = 0, passed = 0;
    for (int round = 0; round < 60; round++) {
        const char *config = configs[pick(&seed, LL_COUNT(configs))],
                   *version = versions[pick(&seed, LL_COUNT(versions))];
        unsigned tp = 1U << pick(&seed, 3), pp = 1 + (unsigned)pick(&seed, 3), tenths = 1 + (unsigned)pick(&seed, 9);
        const char *flags = ll_format(arena, "tp=%u pp=%u gpu-memory-utilization=0.%u %s", tp, pp, tenths,
                                      extras[pick(&seed, LL_COUNT(extras))]);
        bool passed_longer[LL_COUNT(sizes)] = {0};
        for (size_t c = 0; c < LL_COUNT(contexts); c++) {
            ll_engine_subject subject =
                subject_of(config, version, ll_format(arena, "%s max-model-len=%ju", flags, (uintmax_t)contexts[c]));
            subject.surveying = true;
            ll_engine *engine = NULL;
            ll_split_sizes split = subject_split(&subject);
            assert_ok(ll_engine_open(&engine, arena, &subject));
            for (size_t s = 0; s < LL_COUNT(sizes); s++) {
                ll_assessment found;
                assert_ok(ll_engine_assess(&found, arena, engine, subject_device(90, sizes[s] * LL_GIB), &split));
                if (found.causes.count && (passed_longer[s] || (s > 0 && passed_longer[s - 1])))
                    fail_msg("%s %s: %s", version, flags, found.causes.items[0].text);
                passed_longer[s] = found.causes.count == 0;
                *(passed_longer[s] ? &passed : &refused) += 1;
            }
        }
    }
    assert_true(refused > 300 && passed > 300);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(each_key_has_a_whole_row_under_the_name_that_records_use),
        TEST(versions_name_a_release_or_do_not),
        TEST(a_stock_release_binds),
        TEST(any_other_build_only_advises),
        TEST(without_a_runtime_only_what_every_release_refuses_is_refused),
        TEST(without_a_runtime_the_floor_is_the_least_and_the_weights_the_median),
        TEST(without_a_release_or_a_law_placement_is_owed),
        TEST(a_byte_refusal_needs_the_high_end_of_a_cited_capacity),
        TEST(the_context_ceiling_is_the_last_context_that_is_not_refused),
        TEST(a_given_cache_size_sets_utilization_aside),
        TEST(the_stage_that_needs_most_decides),
        TEST(an_unmodelled_option_is_named_and_voids_what_it_could_change),
        TEST(only_the_attention_keys_that_can_shrink_the_cache_void_it),
        TEST(a_value_that_no_law_covers_voids_what_it_could_change),
        TEST(another_method_may_load_what_the_checkpoints_own_cannot),
        TEST(an_installed_runtime_may_have_more_than_its_release),
        TEST(a_length_is_not_refused_where_vllm_reads_mistrals_own_config),
        TEST(a_model_that_pools_has_no_head),
        TEST(a_sentence_transformers_length_leaves_the_limit_and_the_default_context_in_doubt),
        TEST(a_default_context_that_an_old_backend_may_cut_is_not_refused),
        TEST(a_yarn_factor_no_longer_counts_in_later_releases),
        TEST(flags_are_known_by_release),
        TEST(a_cause_names_the_nearest_change_that_removes_it),
        TEST(a_config_that_is_not_the_checkpoints_refuses_nothing),
        TEST(offload_frees_no_unified_memory),
        TEST(more_memory_or_a_shorter_context_never_refuses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
