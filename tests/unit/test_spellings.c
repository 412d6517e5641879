/* What people type: devices, topologies, sizes and vLLM's flags. */
#include "tests/unit/support.h"

#include "cli/common/engine_flags.h"
#include "rules/device.h"
#include "rules/topology.h"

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
        {"gb200", NULL},
        {"h20", NULL},
        {"", NULL},
    };
    ll_catalog catalog;
    assert_ok(ll_catalog_load(&catalog, arena));
    for (size_t i = 0; i < LL_COUNT(spellings); i++) {
        const ll_device *found = ll_catalog_find(&catalog, spellings[i][0]);
        if (!ll_equal(found ? found->name : NULL, spellings[i][1]))
            support_fail(__FILE__, __LINE__, spellings[i][0]);
    }
    ll_strings near = ll_catalog_suggest(&catalog, arena, "A100");
    assert_string_equal(ll_join(arena, &near, " "), "a100-40gb a100-80gb");
    LL_EACH (device, catalog) {
        assert_ptr_equal(ll_catalog_find(&catalog, device->name), device);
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
    assert_string_equal(topology("l40sx2"), "1 2 l40s");
    assert_fails(ll_topology_parse(&parsed, arena, "2x"), LL_EINVALID, "names no device");
    assert_fails(ll_topology_parse(&parsed, arena, "-2xh100"), LL_EINVALID, "names no device");
    assert_fails(ll_topology_parse(&parsed, arena, "2x2x2xh100"), LL_EINVALID, "too many counts");
    assert_fails(ll_topology_parse(&parsed, arena, "4294967296x4294967296xt4"), LL_EINVALID, "limit");
}

static ll_status parse(ll_options *out, const char *command)
{
    ll_settings flags = {0};
    ll_strings env = {0};
    LL_TRY(ll_engine_flags_from_command(&flags, &env, arena, &(ll_strings){&command, 1, 1}));
    return ll_engine_options(out, arena, &flags, &env, ".");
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
    assert_int_equal(options("--kv-cache-memory 2G").kv_cache_bytes.value, 2 * LL_GIB);
    assert_fails(parse(&parsed, "vllm serve --max-model-len 1.5K"), LL_EUSAGE, "lower-case");
    assert_fails(parse(&parsed, "vllm serve --gpu-memory-utilization 90"), LL_EUSAGE, "at most 1");
    assert_fails(parse(&parsed, "vllm serve -tp"), LL_EUSAGE, "needs a value");
}

DEFINE_TEST(short_negated_abbreviated_and_dotted_flags_mean_what_vllm_means)
{
    ll_options parsed =
        options("--trust-remote-code org/model -tp 2 --tensor-parallel 4 -pp=3 --no-enable-prefix-caching "
                "--served-model-name a b --hf-overrides.text_config.hidden_size 8 --hf-overrides.name x -O3");
    assert_string_equal(parsed.model, "org/model");
    assert_true(parsed.tp.value == 4 && parsed.pp.value == 3 && parsed.prefix_caching == LL_SWITCH_OFF);
    assert_string_equal(ll_settings_get(&parsed.other, "served-model-name"), "a b");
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
    assert_string_equal(ll_settings_get(&parsed.env, "B"), "x y");
    assert_true(parsed.tp.value == 2 && json_object_size(parsed.hf_overrides) == 1 && !parsed.other.count);
    assert_ok(parse(&parsed, "python3 -m vllm.entrypoints.openai.api_server --model org/model"));
    assert_string_equal(parsed.model, "org/model");
    assert_fails(parse(&parsed, "vllm serve 'org/model"), LL_EUSAGE, "never closed");
    assert_fails(parse(&parsed, "sglang serve org/model"), LL_EUSAGE, "vllm serve MODEL");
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
        TEST(short_negated_abbreviated_and_dotted_flags_mean_what_vllm_means),
        TEST(a_pasted_command_is_split_as_a_shell_would),
        TEST(tp_is_the_device_count_only_without_parallel_flags),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
