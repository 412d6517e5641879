#include "rules/common/ranges.h"
#include "tests/unit/support.h"

enum {
    WIDTH = 7
};

/* From the last to the first, with overlaps, so that tidying has work to do. */
static ll_ranges ranges_of(unsigned bits)
{
    ll_ranges set = {0};
    for (uint64_t at = WIDTH; at-- > 0;)
        if (bits >> at & 1)
            LL_PUSH(arena, set, (ll_interval){at, at + (bits >> (at + 1) & 1 & at)});
    ll_ranges_tidy(&set);
    return set;
}

DEFINE_TEST(a_difference_is_that_of_the_bits)
{
    for (unsigned a = 0; a < 1U << WIDTH; a++) {
        for (unsigned b = 0; b < 1U << WIDTH; b++) {
            ll_ranges set = ranges_of(a), removed = ranges_of(b), expected = ranges_of(a & ~b);
            ll_ranges left = ll_ranges_without(arena, &set, &removed);
            assert_string_equal(ll_ranges_text(arena, &left), ll_ranges_text(arena, &expected));
        }
    }
}

DEFINE_TEST(a_set_is_told_briefly)
{
    ll_ranges set = ranges_of(0x4f), many = {0};
    assert_string_equal(ll_ranges_text(arena, &set), "0-3, 6");
    for (uint64_t at = 0; at < 20; at += 2)
        LL_PUSH(arena, many, (ll_interval){at, at});
    assert_string_equal(ll_ranges_text(arena, &many), "0, 2, 4, 6, 8, 10, ...");
}

int main(void)
{
    const struct CMUnitTest tests[] = {TEST(a_difference_is_that_of_the_bits), TEST(a_set_is_told_briefly)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
