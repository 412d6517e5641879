/* Our kernel and cuBLASLt's products on a real GPU. Skipped, with the reason, where there is none. */
#include "probes/mint/cublas.h"
#include "tests/unit/support.h"

#include <stdio.h>

enum {
    SKIPPED = 77
};

static const ll_lane *lane;

DEFINE_TEST(the_gpu_fills_operands_as_the_cpu_does)
{
    /* An odd count, and more bytes than the grid has threads. */
    const uint64_t counts[] = {1, 255, 3000001};
    for (ll_encoding encoding = LL_ENCODING_BF16; encoding <= LL_ENCODING_E2M1; encoding++) {
        for (size_t i = 0; i < LL_COUNT(counts); i++) {
            ll_operand operand = {encoding, 7, counts[i]};
            uint64_t size = ll_operand_bytes(&operand);
            unsigned char *expected = ll_arena_alloc(arena, size, 1), *found = ll_arena_alloc(arena, size, 1);
            CUdeviceptr address = 0;
            ll_operand_fill(expected, &operand);
            assert_int_equal(lane->driver.cuMemAlloc(&address, size), CUDA_SUCCESS);
            assert_true(ll_operand_fill_on_gpu(address, &operand));
            assert_int_equal(lane->driver.cuMemcpyDtoH(found, address, size), CUDA_SUCCESS);
            assert_int_equal(lane->driver.cuMemFree(address), CUDA_SUCCESS);
            assert_memory_equal(found, expected, size);
        }
    }
}

/* Where NVIDIA documents a format as supported it must run, and where the hardware lacks it, it must be a "no". */
DEFINE_TEST(products_answer_as_the_hardware_does)
{
    const struct {
        unsigned first, last_known;
    } support[LL_PRODUCT_FORMATS] = {[LL_PRODUCT_BF16] = {80, 999},
                                     [LL_PRODUCT_FP8] = {89, 999},
                                     [LL_PRODUCT_FP8_BLOCK] = {90, 90},
                                     [LL_PRODUCT_INT8] = {75, 100},
                                     [LL_PRODUCT_NVFP4] = {100, 999}};
    /* Whole tiles, and sides that end inside one. */
    const ll_weight_shape shapes[] = {{512, 1024}, {576, 640}, {2880, 2880}};
    ll_cublas *cublas = NULL;
    assert_ok(ll_cublas_open(&cublas, arena, lane, NULL));
    for (ll_product_format format = 0; (size_t)format < LL_PRODUCT_FORMATS; format++) {
        for (size_t i = 0; i < LL_COUNT(shapes) && lane->capability <= support[format].last_known; i++) {
            ll_product_run run = ll_cublas_run(arena, cublas, format, shapes[i]);
            if (run.detail)
                print_message("%s: %s\n", ll_product_format_names[format], run.detail);
            if (lane->capability >= support[format].first)
                assert_int_equal(run.outcome, LL_YES);
            else if (format != LL_PRODUCT_BF16)
                assert_int_equal(run.outcome, LL_NO);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {TEST(the_gpu_fills_operands_as_the_cpu_does),
                                       TEST(products_answer_as_the_hardware_does)};
    ll_arena *owner = NULL;
    int result = 1;
    if (ll_arena_new(&owner) == LL_OK && ll_lane_open(&lane, owner, 0) == LL_OK) {
        if (lane->unusable)
            printf("skipped: %s\n", lane->unusable);
        result = lane->unusable ? SKIPPED : cmocka_run_group_tests(tests, NULL, NULL);
    }
    ll_arena_free(owner);
    return result;
}
