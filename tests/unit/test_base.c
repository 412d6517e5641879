#include "base/file.h"
#include "tests/unit/support.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/once.h"
#include "base/parallel.h"

DEFINE_TEST(shares_round_up_and_budgets_round_down)
{
    bool undefined = false;
    assert_int_equal(ll_div_up(&undefined, 10, 3), 4);
    assert_int_equal(ll_div_up(&undefined, 9, 3), 3);
    assert_int_equal(ll_scale_down(&undefined, 10, (ll_ratio){84, 100}), 8);
    assert_int_equal(ll_scale_up(&undefined, 10, (ll_ratio){84, 100}), 9);
    assert_int_equal(ll_round_up(&undefined, 65, 64), 128);
    assert_int_equal(ll_scale_down(&undefined, LL_BYTES_MAX, (ll_ratio){1000, 1000}), LL_BYTES_MAX);
    assert_false(undefined);
}

DEFINE_TEST(overflow_and_a_zero_divisor_are_undefined)
{
    bool sum = false, product = false, quotient = false;
    ll_add(&sum, LL_BYTES_MAX, 1);
    ll_mul(&product, UINT64_C(1) << 32, UINT64_C(1) << 32);
    ll_div_up(&quotient, 10, 0);
    assert_true(sum && product && quotient);
    ll_add(&sum, 1, 1);
    assert_fails(ll_bytes_status(sum, "the sum"), LL_EINVALID, "the sum overflows");
}

DEFINE_TEST(a_rounded_reading_is_an_interval)
{
    ll_interval reading;
    assert_ok(ll_parse_reading(&reading, "121 GiB"));
    assert_int_equal(reading.low, 121 * LL_GIB);
    assert_int_equal(reading.high, 122 * LL_GIB - 1);
    assert_ok(ll_parse_reading(&reading, "1.5GB"));
    assert_int_equal(reading.low, 1500000000);
    assert_int_equal(reading.high, 1599999999);
    assert_ok(ll_parse_reading(&reading, "7 bytes"));
    assert_true(reading.low == 7 && reading.high == 7);
    assert_fails(ll_parse_reading(&reading, "121"), LL_EINVALID, "with a unit");
}

DEFINE_TEST(numbers_are_read_exactly_or_refused)
{
    ll_ratio ratio;
    uint64_t count = 0;
    assert_ok(ll_parse_ratio(&ratio, ".84"));
    assert_true(ratio.numerator == 84 && ratio.denominator == 100);
    assert_ok(ll_parse_ratio(&ratio, "9e-1"));
    assert_true(ratio.numerator == 9 && ratio.denominator == 10);
    assert_fails(ll_parse_ratio(&ratio, "0,9"), LL_EINVALID, "0,9");
    assert_fails(ll_parse_ratio(&ratio, "."), LL_EINVALID, "decimal");
    assert_fails(ll_parse_count(&count, "-1"), LL_EINVALID, "whole number");
    assert_fails(ll_parse_count(&count, "9223372036854775808"), LL_EINVALID, "too large");
}

DEFINE_TEST(times_are_utc)
{
    ll_time moment = 0;
    assert_ok(ll_time_parse(&moment, "2026-03-01T01:30:00.25+02:00"));
    assert_string_equal(ll_time_text(arena, moment), "2026-02-28T23:30:00.250Z");
    assert_ok(ll_time_parse(&moment, "1970-01-02"));
    assert_int_equal(moment, 86400000);
    assert_fails(ll_time_parse(&moment, "2026-02-30"), LL_EINVALID, "2026-02-30");
    assert_fails(ll_time_parse(&moment, "2026-02-03T10:00:00"), LL_EINVALID, "not a time");
}

DEFINE_TEST(figures_are_worded_for_people)
{
    assert_string_equal(ll_count_text(arena, 232385), "232,385");
    assert_string_equal(ll_size_text(arena, 3 * LL_GIB / 2), "1.50 GiB");
    assert_string_equal(ll_interval_text(arena, (ll_interval){LL_GIB, 2 * LL_GIB}), "1.00-2.00 GiB");
    assert_string_equal(ll_shell_word(arena, "it's"), "'it'\\''s'");
    assert_int_equal(ll_edit_distance("h10o", "h100"), 1);
}

DEFINE_TEST(utf8_is_checked)
{
    assert_true(ll_is_utf8(ll_span_of("a\xC3\xA9\xF0\x9F\x98\x82")));
    assert_false(ll_is_utf8(ll_span_of("\xC0\x80")));
    assert_false(ll_is_utf8(ll_span_of("\xED\xA0\x80")));
    assert_false(ll_is_utf8(ll_span_of("\xE2\x82")));
    assert_false(ll_is_utf8(ll_span_of("\xF4\x90\x80\x80")));
    assert_false(ll_is_utf8(ll_span_of("\xF8\x88\x80\x80\x80")));
}

DEFINE_TEST(utf16_keeps_its_pairs_and_shows_broken_units)
{
    /* A letter, a pair, a lone low half, a lone high half, the euro sign, and half of a unit. */
    static const char little[] = "\xFF\xFEz\0\x3D\xD8\x02\xDE\x02\xDE\x3D\xD8\xAC\x20z",
                      big[] = "\xFE\xFF\0z\xD8\x3D\xDE\x02\xDE\x02\xD8\x3D\x20\xACz",
                      expected[] = "z\xF0\x9F\x98\x82\0\0\xE2\x82\xAC\0";
    ll_span texts[] = {{little, sizeof little - 1}, {big, sizeof big - 1}};
    for (size_t i = 0; i < LL_COUNT(texts); i++) {
        assert_ok(ll_text_decode(&texts[i], arena));
        assert_int_equal(texts[i].size, sizeof expected - 1);
        assert_memory_equal(texts[i].data, expected, sizeof expected);
    }
}

DEFINE_TEST(an_exhausted_arena_stays_failed)
{
    assert_null(ll_arena_alloc(arena, SIZE_MAX, 2));
    assert_string_equal(ll_format(arena, "%d", 1), "1");
    assert_fails(ll_arena_status(arena), LL_ERROR, "out of memory");
}

static ll_status square_below_fifty(ll_arena *own, size_t index, void *context)
{
    (void)own;
    ((size_t *)context)[index] = index * index;
    return index < 50 ? LL_OK : ll_fail(LL_EINVALID, "job %zu", index);
}

DEFINE_TEST(parallel_jobs_report_the_first_failure)
{
    size_t squares[100] = {0};
    assert_ok(ll_parallel(arena, 50, 4, square_below_fifty, squares));
    for (size_t i = 0; i < 50; i++)
        assert_int_equal(squares[i], i * i);
    assert_fails(ll_parallel(arena, 100, 4, square_below_fifty, squares), LL_EINVALID, "job 50");
}

DEFINE_TEST(a_link_is_never_replaced_by_a_file)
{
    char folder[] = "/tmp/loadline-XXXXXX";
    assert_non_null(mkdtemp(folder));
    const char *link = ll_path_join(arena, folder, "link");
    assert_int_equal(symlink("elsewhere", link), 0);
    assert_fails(ll_file_write(arena, link, ll_span_of("x"), 0644, LL_FILE_REPLACE), LL_ERROR, "not a plain file");
    assert_int_equal(unlink(link) | rmdir(folder), 0);
}

static enum {
    MAKING_FAILS,
    MAKING_RUNS_OUT,
    MAKING_WORKS
} making;

static ll_status make_text(void *thing, ll_arena *lasting)
{
    if (making == MAKING_RUNS_OUT)
        ll_arena_alloc(lasting, SIZE_MAX, 2);
    *(const char **)thing = ll_format(lasting, "made");
    return making == MAKING_FAILS ? ll_fail(LL_EINVALID, "bad data") : LL_OK;
}

static ll_once shared_text = {.make = make_text, .size = sizeof(const char *)};

static ll_status get_text(ll_arena *own, size_t index, void *results)
{
    (void)own;
    ((const void **)results)[index] = ll_once_get(&shared_text);
    return LL_OK;
}

DEFINE_TEST(a_thing_made_once_is_tried_again_after_a_failure_and_then_shared)
{
    assert_null(ll_once_get(&shared_text));
    assert_string_equal(ll_error(), "bad data");
    making = MAKING_RUNS_OUT;
    assert_null(ll_once_get(&shared_text));
    assert_string_equal(ll_error(), "out of memory");
    making = MAKING_WORKS;
    const void *results[64];
    assert_ok(ll_parallel(arena, LL_COUNT(results), 8, get_text, results));
    making = MAKING_FAILS;
    for (size_t i = 0; i < LL_COUNT(results); i++)
        assert_ptr_equal(results[i], ll_once_get(&shared_text));
    assert_string_equal(*(const char *const *)results[0], "made");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_link_is_never_replaced_by_a_file),
        TEST(shares_round_up_and_budgets_round_down),
        TEST(overflow_and_a_zero_divisor_are_undefined),
        TEST(a_rounded_reading_is_an_interval),
        TEST(numbers_are_read_exactly_or_refused),
        TEST(times_are_utc),
        TEST(figures_are_worded_for_people),
        TEST(utf8_is_checked),
        TEST(utf16_keeps_its_pairs_and_shows_broken_units),
        TEST(an_exhausted_arena_stays_failed),
        TEST(parallel_jobs_report_the_first_failure),
        TEST(a_thing_made_once_is_tried_again_after_a_failure_and_then_shared),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
