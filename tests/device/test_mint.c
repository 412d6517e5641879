/* The parts of the minting code that need no GPU: names, PTX digests, and the check of a product's numbers. */
#include "probes/mint/product.h"
#include "probes/mint/ptx.h"
#include "probes/mint/symbol.h"
#include "tests/unit/support.h"

#include <math.h>

DEFINE_TEST(names_lose_the_hash_of_their_path)
{
    assert_string_equal(ll_symbol_name(arena, "_ZN33_GLOBAL__N__f23ffd73_4_k_cu_plain4anonEPf"),
                        "_ZN12_GLOBAL__N_14anonEPf");
    /* The name before the length ends in a digit. */
    assert_string_equal(ll_symbol_name(arena, "_ZN4sm8133_GLOBAL__N__f23ffd73_4_k_cu_plain4anonEPf"),
                        "_ZN4sm8112_GLOBAL__N_14anonEPf");
    const char *file = ll_format(arena, "%080d", 0);
    assert_string_equal(ll_symbol_name(arena, ll_format(arena, "_ZN113_GLOBAL__N__f23ffd73_80_%s_0123abcd1fEv", file)),
                        "_ZN12_GLOBAL__N_11fEv");
    assert_string_equal(ll_symbol_name(arena, "_ZN99_GLOBAL__N__f23ffd73_4_k"), "_ZN99_GLOBAL__N__f23ffd73_4_k");
    assert_string_equal(ll_symbol_name(arena, "_GLOBAL__N__"), "_GLOBAL__N__");
}

static ll_digest digest_of(const char *helper_body, const char *kernel)
{
    ll_kernels kernels = {0};
    const char *text = ll_format(arena, ".version 8.0\n.target sm_80\n.func helper();\n%s\n.func helper()\n{ %s\n}",
                                 kernel, helper_body);
    assert_ok(ll_ptx_kernels(&kernels, arena, ll_span_of(text)));
    assert_int_equal(kernels.count, 1);
    return kernels.items[0].entry.digest;
}

DEFINE_TEST(a_digest_follows_the_code_and_nothing_else)
{
    const char *kernel =
        ".visible .entry k(.param .u32 k_param_0) { $L__BB0_1: call helper; $L__BB0_2: bra $L__BB0_1; }";
    ll_digest base = digest_of("ret;", kernel);
    ll_digest restyled = digest_of("ret; // }", ".entry  j(\n.param .u32 j_param_0)\n{\n.loc 1 2 3\n$L__BB7_4: /* "
                                                ".entry x */ call helper;\n$L__BB7_9: bra $L__BB7_4;\n}");
    ll_digest other_branch =
        digest_of("ret;", ".entry k(.param .u32 k_param_0) { $L__BB0_1: call helper; $L__BB0_2: bra $L__BB0_2; }");
    ll_digest other_callee = digest_of("trap;", kernel);
    assert_true(ll_digest_same(&base, &restyled));
    assert_false(ll_digest_same(&base, &other_branch));
    assert_false(ll_digest_same(&base, &other_callee));
}

DEFINE_TEST(a_pragma_does_not_end_a_kernel_and_a_cut_is_an_error)
{
    ll_kernels kernels = {0};
    assert_ok(ll_ptx_kernels(&kernels, arena, ll_span_of(".entry k() .pragma \"nounroll\"; { ret; }")));
    assert_int_equal(kernels.count, 1);
    assert_fails(ll_ptx_kernels(&kernels, arena, ll_span_of(".entry cut() { { ret; }")), LL_EINVALID,
                 "ends inside cut");
}

static double decode_e4m3(unsigned char byte)
{
    return (byte & 0x7f ? ldexp(1 + (byte & 7) / 8.0, (byte >> 3 & 15) - 7) : 0) * (byte & 0x80 ? -1 : 1);
}

/* Block fp8 from the very bytes that a GPU is given, indexed as cuBLASLt's manual says. */
static unsigned char *multiply(const ll_product *product, bool scaled)
{
    uint64_t rows = product->weight.rows, inputs = product->weight.inputs;
    unsigned char *weight = ll_arena_alloc(arena, rows, inputs),
                  *activation = ll_arena_alloc(arena, LL_PRODUCT_TOKENS, inputs),
                  *output = ll_arena_alloc(arena, product->output_bytes, 1);
    ll_span tiles, vectors;
    ll_operand_fill(weight, &product->weight.operand);
    ll_operand_fill(activation, &product->activation.operand);
    assert_ok(ll_factor_scales(&tiles, arena, &product->weight));
    assert_ok(ll_factor_scales(&vectors, arena, &product->activation));
    const float *by_tile = (const void *)tiles.data, *by_token = (const void *)vectors.data;
    for (uint64_t at = 0; at < rows * LL_PRODUCT_TOKENS; at++) {
        uint64_t row = at % rows, token = at / rows;
        double sum = 0;
        for (uint64_t i = 0; i < inputs; i++)
            sum += decode_e4m3(weight[row * inputs + i]) * decode_e4m3(activation[token * inputs + i]) *
                   (scaled ? by_tile[row / 128 * 4 + i / 128] * by_token[i / 128 * LL_PRODUCT_TOKENS + token] : 1);
        float rounded = (float)sum;
        memcpy(output + 2 * at, (const char *)&rounded + 2, 2);
    }
    return output;
}

DEFINE_TEST(the_check_passes_right_numbers_and_no_others)
{
    ll_product product = ll_product_of(LL_PRODUCT_FP8_BLOCK, (ll_weight_shape){160, 272});
    unsigned char *output = multiply(&product, true);
    assert_ok(ll_product_check(&product, output));
    assert_fails(ll_product_check(&product, multiply(&product, false)), LL_EINVALID, "wrong numbers");
    memset(output, 0xff, 2);
    assert_fails(ll_product_check(&product, output), LL_EINVALID, "nan");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(names_lose_the_hash_of_their_path),
        TEST(a_digest_follows_the_code_and_nothing_else),
        TEST(a_pragma_does_not_end_a_kernel_and_a_cut_is_an_error),
        TEST(the_check_passes_right_numbers_and_no_others),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
