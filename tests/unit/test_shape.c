#include "tests/unit/subject.h"

/* One letter a layer; upper case where it has an indexer, and "=" where it shares a cache. */
static const char *layers_of(const char *config)
{
    static const char letters[] = "-fsclz12dv?";
    const ll_shape *shape = subject_shape(config);
    ll_buffer text = {.arena = arena};
    for (size_t i = 0; i < shape->layer_count; i++) {
        const ll_layer_shape *layer = &shape->layers[i];
        ll_buffer_add(&text, layer->shares_cache ? "=" : layer->has_indexer ? "L" : &letters[layer->mixer], 1);
    }
    return ll_buffer_text(&text);
}

DEFINE_TEST(a_nested_config_takes_its_class_defaults)
{
    const ll_shape *shape = subject_shape("{'model_type': 'gemma3', 'torch_dtype': 'bfloat16', 'text_config': "
                                          "{'hidden_size': 2560, 'num_hidden_layers': 34, 'sliding_window': 1024}}");
    assert_true(shape->understood && shape->tied);
    assert_string_equal(shape->text_model_type, "gemma3_text");
    assert_string_equal(shape->dtype, "bfloat16");
    assert_int_equal(shape->heads, 8);
    assert_int_equal(shape->kv_heads, 4);
    assert_int_equal(shape->head_size, 256);
    assert_int_equal(shape->max_positions, 131072);
    assert_int_equal(shape->layers[0].window, 1024);
}

DEFINE_TEST(null_is_not_the_class_default)
{
    assert_string_equal(layers_of("{'model_type': 'mistral', 'num_hidden_layers': 2}"), "ss");
    assert_string_equal(layers_of("{'model_type': 'mistral', 'num_hidden_layers': 2, 'sliding_window': null}"), "ff");
    assert_string_equal(layers_of("{'model_type': 'qwen2', 'num_hidden_layers': 2, 'sliding_window': 64}"), "ff");
}

DEFINE_TEST(families_place_their_full_layers)
{
    assert_string_equal(layers_of("{'model_type': 'gemma2', 'num_hidden_layers': 4}"), "sfsf");
    assert_string_equal(layers_of("{'model_type': 'gemma3_text', 'num_hidden_layers': 7}"), "sssssfs");
    assert_string_equal(layers_of("{'model_type': 'gemma3_text', 'num_hidden_layers': 4, 'sliding_window_pattern': 3}"),
                        "ssfs");
    assert_string_equal(layers_of("{'model_type': 'llama4_text', 'num_hidden_layers': 5, 'no_rope_layers': []}"),
                        "cccfc");
    assert_string_equal(layers_of("{'model_type': 'llama4_text', 'num_hidden_layers': 2, 'no_rope_layers': [0, 1]}"),
                        "fc");
    assert_string_equal(layers_of("{'model_type': 'qwen3_next', 'num_hidden_layers': 4}"), "dddf");
}

DEFINE_TEST(hybrid_layers_come_as_letters_or_words)
{
    assert_string_equal(layers_of("{'model_type': 'nemotron_h', 'hybrid_override_pattern': 'M-*E', "
                                  "'time_step_limit': [0.0, Infinity]}"),
                        "2-f-");
    assert_string_equal(layers_of("{'model_type': 'nemotron_h', 'layers_block_type': ['mamba', 'moe', 'attention']}"),
                        "2-f");
}

DEFINE_TEST(the_head_size_of_mla_is_not_head_dim)
{
    const char *config = "{'model_type': 'glm_moe_dsa', 'num_hidden_layers': 8, 'head_dim': 192, 'kv_lora_rank': 512, "
                         "'qk_nope_head_dim': 192, 'qk_rope_head_dim': 64, 'index_topk': 2048, 'index_topk_freq': 4, "
                         "'index_skip_topk_offset': 3}";
    assert_int_equal(subject_shape(config)->head_size, 256);
    assert_string_equal(layers_of(config), "LLLlllLl");
    assert_string_equal(layers_of("{'model_type': 'glm_moe_dsa', 'num_hidden_layers': 2, 'index_topk_pattern': 'FS'}"),
                        "Ll");
}

DEFINE_TEST(gemma_4_has_two_head_sizes_and_shares_caches)
{
    const char *config = "{'model_type': 'gemma4_text', 'num_hidden_layers': 8, 'num_key_value_heads': 8, "
                         "'attention_k_eq_v': true, 'num_global_key_value_heads': 2, 'num_kv_shared_layers': 2}";
    assert_string_equal(layers_of(config), "sssssf==");
    const ll_layer_shape *layers = subject_shape(config)->layers;
    assert_int_equal(layers[0].head_size, 256);
    assert_int_equal(layers[0].kv_heads, 8);
    assert_int_equal(layers[5].head_size, 512);
    assert_int_equal(layers[5].kv_heads, 2);

    layers = subject_shape("{'model_type': 'gemma4_text', 'per_layer_config': {'05': {'head_dim': 384}}}")->layers;
    assert_int_equal(layers[5].head_size, 384);
}

DEFINE_TEST(a_searched_architecture_drops_attention)
{
    const char *config = "{'model_type': 'nemotron-nas', 'num_hidden_layers': 2, 'hidden_size': 512, "
                         "'num_attention_heads': 16, 'num_key_value_heads': null, 'block_configs': "
                         "[{'attention': {'n_heads_in_group': 8}}, {'attention': {'no_op': true}}]}";
    assert_string_equal(layers_of(config), "f-");
    assert_int_equal(subject_shape(config)->layers[0].kv_heads, 2);
}

DEFINE_TEST(what_is_not_known_is_not_understood)
{
    const char *configs[] = {
        "{}",
        "{'model_type': 'novel', 'num_hidden_layers': 2, 'num_attention_heads': 4, 'hidden_size': 64}",
        "{'model_type': 'llama', 'num_hidden_layers': 1, 'layer_types': ['novel_attention']}",
        "{'model_type': 'llama', 'num_hidden_layers': 1, 'layer_types': ['linear_attention']}",
        "{'model_type': 'llama', 'num_hidden_layers': 2, 'layer_types': ['full_attention']}",
        "{'model_type': 'llama', 'num_attention_heads': 0}",
        "{'model_type': 'qwen3', 'is_causal': false}",
    };
    for (size_t i = 0; i < LL_COUNT(configs); i++)
        assert_false(subject_shape(configs[i])->understood);
}

DEFINE_TEST(older_classes_have_names_of_their_own)
{
    const ll_shape *shape = subject_shape("{'model_type': 'gpt_bigcode', 'n_layer': 40, 'n_head': 48, 'n_embd': 6144, "
                                          "'n_positions': 8192, 'multi_query': true}");
    assert_int_equal(shape->layer_count, 40);
    assert_int_equal(shape->heads, 48);
    assert_int_equal(shape->kv_heads, 1);
    assert_int_equal(shape->head_size, 128);
    assert_int_equal(shape->max_positions, 8192);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_nested_config_takes_its_class_defaults), TEST(null_is_not_the_class_default),
        TEST(families_place_their_full_layers),         TEST(hybrid_layers_come_as_letters_or_words),
        TEST(the_head_size_of_mla_is_not_head_dim),     TEST(gemma_4_has_two_head_sizes_and_shares_caches),
        TEST(a_searched_architecture_drops_attention),  TEST(what_is_not_known_is_not_understood),
        TEST(older_classes_have_names_of_their_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
