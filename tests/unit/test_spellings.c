/* What people type: devices, topologies, sizes and vLLM's flags. */
#include "tests/unit/support.h"

#include "cli/common/phrases.h"
#include "deploy/engine_flags.h"
#include "rules/common/device.h"
#include "rules/common/topology.h"
#include "rules/engine/release.h"
#include "rules/rulebook.h"

DEFINE_TEST(devices_are_found_by_the_names_in_use)
{
    static const char *const spellings[][2] = {
        {"H100", "h100-80gb"},
        {"NVIDIA H100 80GB HBM3", "h100-80gb"},
        {"h100-sxm", "h100-80gb"},
        {"NVIDIA H100 NVL", "h100-nvl"},
        {"NVIDIA A100-SXM4-40GB", "a100-40gb"},
        {"a100_80g", "a100-80gb"},
        {"Tesla T4", "t4"},
        {"Tesla V100-SXM2-32GB", "v100-32gb"},
        {"A10G", "a10g"},
        {"a10", "a10"},
        {"L4-24GB", "l4"},
        {"l40", "l40"},
        {"L40S", "l40s"},
        {"4090", "rtx-4090"},
        {"NVIDIA GeForce RTX 5090", "rtx-5090"},
        {"a6000", "rtx-a6000"},
        {"DGX Spark", "gb10"},
        {"h200-141gb", "h200"},
        {"NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition", "rtx-pro-6000"},
        {"RTX 6000 Ada Generation", "rtx-6000-ada"},
        {"a100", NULL},
        {"v100", NULL},
        {"rtx-6000", NULL},
        {"rtx-4090-48gb", NULL},
        {"NVIDIA L40G", NULL},
        {"h20", "h20"},
        {"NVIDIA H20-3e", "h20-3e"},
        {"NVIDIA GH200 480GB", "gh200-96gb"},
        {"NVIDIA GH200 144G HBM3e", "gh200-144gb"},
        {"NVIDIA B300 SXM6 AC", "b300"},
        {"3060", "rtx-3060-12gb"},
        {"RTX 3060 8G", "rtx-3060-8gb"},
        {"4060 Ti", NULL},
        {"NVIDIA GeForce RTX 4090 Laptop GPU", NULL},
        {"h100-1g.10gb", "h100-80gb-mig-1g.10gb"},
        {"NVIDIA-H100-80GB-HBM3-MIG-3g.40gb", "h100-80gb-mig-3g.40gb"},
        {"A100 MIG 3g.40gb", "a100-80gb-mig-3g.40gb"},
        {"a100-1g.10gb", NULL},
        {"h200-1g.10gb", NULL},
        {"nvidia.com/mig-1g.10gb.me", "mig-1g.10gb"},
        {"NVIDIA-H100-80GB-HBM3-MIG-1g.10gb-SHARED", NULL},
        {"", NULL},
    };
    const ll_rulebook *rulebook = NULL;
    assert_ok(ll_rulebook_get(&rulebook));
    for (size_t i = 0; i < LL_COUNT(spellings); i++) {
        const ll_device *found = ll_catalog_find(&rulebook->catalog, spellings[i][0]);
        if (!ll_equal(found ? found->name : NULL, spellings[i][1]))
            support_fail(__FILE__, __LINE__, spellings[i][0]);
    }
    ll_strings near = ll_catalog_suggest(&rulebook->catalog, arena, "A100");
    assert_string_equal(ll_join(arena, &near, " "), "a100-40gb a100-80gb");
    LL_EACH (device, rulebook->catalog) {
        assert_ptr_equal(ll_catalog_find(&rulebook->catalog, device->name), device);
        assert_true(device->capacity.low < device->capacity.high && *device->low_source && *device->source);
    }
}

static const char *topology(const char *text)
{
    ll_topology parsed;
    assert_ok(ll_topology_parse(&parsed, arena, text));
    return ll_format(arena, "%u %u %s", (unsigned)parsed.hosts, (unsigned)parsed.per_host, parsed.device);
}

DEFINE_TEST(topologies_keep_counts_and_names_apart)
{
    ll_topology parsed;
    assert_string_equal(topology("rtx4090"), "1 1 rtx4090");
    assert_string_equal(topology("2x4090"), "1 2 4090");
    assert_string_equal(topology("2X8xh100-80gb"), "2 8 h100-80gb");
    assert_string_equal(topology("8 \xC3\x97 H100"), "1 8 H100");
    assert_string_equal(topology("H100:4"), "1 4 H100");
    assert_string_equal(topology("H100 x 8"), "1 8 H100");
    assert_string_equal(topology("H100\xC2\xA0\xC3\x97"
                                 "8"),
                        "1 8 H100");
    assert_string_equal(topology("8 H100 80GB"), "1 8 H100 80GB");
    assert_string_equal(topology("6000 Ada"), "1 1 6000 Ada");
    assert_string_equal(topology("l40sx2"), "1 2 l40s");
    assert_fails(ll_topology_parse(&parsed, arena, "2x"), LL_EINVALID, "names no device");
    assert_fails(ll_topology_parse(&parsed, arena, "-2xh100"), LL_EINVALID, "names no device");
    assert_fails(ll_topology_parse(&parsed, arena, "2x2x2xh100"), LL_EINVALID, "too many counts");
    assert_fails(ll_topology_parse(&parsed, arena, "4294967296x4294967296xt4"), LL_EINVALID, "limit");
}

DEFINE_TEST(a_value_in_several_words_leaves_the_model_alone)
{
    static const char *const cases[][3] = {
        {"on", "8 x H100 80GB model", "8 x H100 80GB"},
        {"on", "H100 x8 org/h100", "H100 x8"},
        {"on", "2 x 8 \xC3\x97 RTX 4090 --json", "2 x 8 \xC3\x97 RTX 4090"},
        {"on", "8x A100 model", "8x A100"},
        {"on", "h100 .", "h100"},
        {"on", "gpu-box model", "gpu-box"},
        {"on", "l4 7b", "l4"},
        {"runtime", "vllm 0.19 model", "vllm 0.19"},
        {"runtime", "vllm model", "vllm"},
    };
    for (size_t i = 0; i < LL_COUNT(cases); i++) {
        ll_strings words = ll_split(arena, cases[i][1], " ");
        size_t at = 0;
        assert_string_equal(ll_phrase_take(arena, cases[i][0], &words, &at), cases[i][2]);
        assert_int_equal(at + 1, ll_split(arena, cases[i][2], " ").count);
    }
    ll_strings releases = ll_split(arena, "vllm 0.19,v0.19.0,vllm==0.19.0,vLLM-v0.19.0,vllm@0.19", ",");
    LL_EACH (release, releases)
        assert_string_equal(ll_release_spelled(arena, *release).version, "0.19.0");
    assert_null(ll_release_spelled(arena, "vllm@0.19.1rc1").version);
    assert_null(ll_release_spelled(arena, "v2").version);
}

static ll_status parse(ll_options *out, const char *command)
{
    ll_settings flags = {0};
    ll_server server;
    LL_TRY(ll_server_command_read(&server, &flags, arena, &(ll_strings){&command, 1, 1}));
    return ll_server_options(out, arena, server, &flags, &(ll_strings){0}, ".");
}

static ll_options options(const char *flags)
{
    ll_options parsed;
    assert_ok(parse(&parsed, ll_format(arena, "vllm serve %s", flags)));
    return parsed;
}

DEFINE_TEST(lower_case_suffixes_are_decimal_and_upper_case_binary)
{
    ll_options parsed;
    assert_int_equal(options("--max-model-len 32k").context.tokens, 32000);
    assert_int_equal(options("--max-model-len 32K").context.tokens, 32768);
    assert_int_equal(options("--max_model_len=25.6k").context.tokens, 25600);
    assert_int_equal(options("--max-model-len -1").context.kind, LL_CONTEXT_FITTED);
    ll_options sized = options("--kv-cache-memory 2G");
    assert_int_equal(ll_vllm_of(&sized)->kv_cache_bytes.value, 2 * LL_GIB);
    assert_fails(parse(&parsed, "vllm serve --max-model-len 1.5K"), LL_EUSAGE, "lower-case");
    assert_fails(parse(&parsed, "vllm serve --gpu-memory-utilization 90"), LL_EUSAGE, "at most 1");
    assert_fails(parse(&parsed, "vllm serve -tp"), LL_EUSAGE, "needs a value");
}

DEFINE_TEST(what_vllm_rejects_is_answered_with_the_nearest_spelling)
{
    static const char *const cases[][2] = {
        {"--gpu-memory-utilization 90%", "write 0.9"},
        {"--gpu-memory-utilization 92.5 %", "write 0.925"},
        {"--gpu-memory-utilization 90", "write 0.9"},
        {"--gpu-memory-utilization 0,925", "write 0.925"},
        {"--gpu-memory-utilization 1.5", "such as 0.9"},
        {"--max-model-len 128K tokens", "write 128K"},
        {"--max-model-len '4096 tokens'", "write 4096"},
        {"--max-model-len 32,768", "write 32768"},
        {"--max-model-len 1.5K", "write 1536"},
        {"--max-model-len .5k", "write 0.5k"},
        {"--max-model-len 1e1k", "not a size"},
        {"--max-model-len 4__096", "write 4096"},
        {"--kv-cache-memory 20GiB", "write 20G"},
        {"--cpu-offload-gb 10 GB", "write 10"},
        {"-tp 2.0", "write 2"},
        {"--dtype BF16", "write bfloat16"},
        {"--mamba-cache-mode aligned", "all, align, none"},
        {"--max-num-seqs 0", "at least 1"},
        {"--tp 2", "write -tp"},
        {"-dtype half", "write --dtype"},
        {"--enforce-eager=false", "write --no-enforce-eager"},
        {"--enforce-eager True", "write --enforce-eager"},
        {"--config=a.yaml", "write --config a.yaml"},
        {"--config a.json", ".yaml or .yml"},
        {"--hf-overrides {a:1}", "straight quotes"},
        {"\xE2\x80\x93"
         "dtype half",
         "type --dtype"},
        {"--max\xE2\x80\x91model-len 1", "type --max-model-len"},
        {"--dtype\xC2\xA0half", "type --dtype half"},
        {"--served-model-name \xE2\x80\x9Cm\xE2\x80\x9D", "type \"m\""},
    };
    ll_options parsed;
    for (size_t i = 0; i < LL_COUNT(cases); i++)
        assert_fails(parse(&parsed, ll_format(arena, "vllm serve %s", cases[i][0])), LL_EUSAGE, cases[i][1]);
    assert_int_equal(options("-tp +1_0").tp.value, 10);
    assert_string_equal(options("'a \xE2\x80\x9Cm\xE2\x80\x93n\xE2\x80\x9D'").model,
                        "a \xE2\x80\x9Cm\xE2\x80\x93n\xE2\x80\x9D");
}

DEFINE_TEST(short_negated_abbreviated_and_dotted_flags_mean_what_vllm_means)
{
    ll_options parsed =
        options("--trust-remote-code org/model -tp 2 --tensor-parallel 4 -pp=3 --no-enable-prefix-caching "
                "--served-model-name a b --hf-overrides.text_config.hidden_size 8 --hf-overrides.name x -O3");
    assert_string_equal(parsed.model, "org/model");
    assert_true(parsed.tp.value == 4 && parsed.pp.value == 3 && ll_vllm_of(&parsed)->prefix_caching == LL_SWITCH_OFF);
    assert_string_equal(ll_settings_get(&parsed.given, "served-model-name"), "a b");
    assert_int_equal(
        json_integer_value(json_object_get(json_object_get(parsed.hf_overrides, "text_config"), "hidden_size")), 8);
    assert_string_equal(json_string_value(json_object_get(parsed.hf_overrides, "name")), "x");
}

DEFINE_TEST(a_pasted_command_is_split_as_a_shell_would)
{
    ll_options parsed;
    assert_ok(parse(&parsed, "A=1 B='x y' nohup /opt/bin/vllm serve \"my model\" \\\r\n  --hf-overrides '{\"a\": 1}' "
                             "\\\n -tp 2 > log 2>&1 &"));
    assert_string_equal(parsed.model, "my model");
    assert_true(parsed.tp.value == 2 && json_object_size(parsed.hf_overrides) == 1 && parsed.given.count == 3);
    assert_ok(parse(&parsed, "python3 -m vllm.entrypoints.openai.api_server --model org/model"));
    assert_string_equal(parsed.model, "org/model");
    assert_fails(parse(&parsed, "vllm serve 'org/model"), LL_EUSAGE, "never closed");
    assert_fails(parse(&parsed, "ollama serve org/model"), LL_EUSAGE, "vllm serve MODEL");
}

DEFINE_TEST(tp_is_the_device_count_only_without_parallel_flags)
{
    ll_split_sizes split;
    ll_options none = options("-ep"), piped = options("-pp 2");
    assert_ok(ll_split_resolve(&split, &none, 8));
    assert_string_equal(ll_split_text(arena, &split), "tp 8, expert parallel");
    assert_ok(ll_split_resolve(&split, &piped, 8));
    assert_string_equal(ll_split_text(arena, &split), "tp 1, pp 2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(devices_are_found_by_the_names_in_use),
        TEST(topologies_keep_counts_and_names_apart),
        TEST(lower_case_suffixes_are_decimal_and_upper_case_binary),
        TEST(a_value_in_several_words_leaves_the_model_alone),
        TEST(what_vllm_rejects_is_answered_with_the_nearest_spelling),
        TEST(short_negated_abbreviated_and_dotted_flags_mean_what_vllm_means),
        TEST(a_pasted_command_is_split_as_a_shell_would),
        TEST(tp_is_the_device_count_only_without_parallel_flags),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
