#include "cli/common/call.h"
#include "tests/unit/support.h"

enum {
    USUAL = 7,
    DAY = 86400
};

static ll_status read_timeout(uint64_t *seconds, const char *given)
{
    ll_call call = {.arena = arena};
    if (given)
        LL_PUSH(arena, call.flags, (ll_setting){"timeout", given});
    return ll_call_timeout(seconds, &call, USUAL, DAY);
}

DEFINE_TEST(a_timeout_is_whole_seconds_or_a_length_of_time)
{
    static const struct {
        const char *given;
        uint64_t seconds;
    } cases[] = {{NULL, USUAL}, {"90", 90}, {"90s", 90}, {"30m", 1800}, {"2h", 7200}, {"1d", DAY}, {"86400", DAY}};
    for (size_t i = 0; i < LL_COUNT(cases); i++) {
        uint64_t seconds = 0;
        assert_ok(read_timeout(&seconds, cases[i].given));
        assert_int_equal(seconds, cases[i].seconds);
    }
}

DEFINE_TEST(a_wrong_timeout_is_wrong_usage_and_says_what_is_taken)
{
    static const char *const malformed[] = {"0", "0s", "-1", "1.5h", "soon", "5ms", "m"};
    uint64_t seconds = 0;
    for (size_t i = 0; i < LL_COUNT(malformed); i++)
        assert_fails(read_timeout(&seconds, malformed[i]), LL_EUSAGE, "such as 90s, 30m or 2h");
    assert_fails(read_timeout(&seconds, "86401"), LL_EUSAGE, "at most 1d, not '86401'");
    assert_fails(read_timeout(&seconds, "25h"), LL_EUSAGE, "at most 1d, not '25h'");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_timeout_is_whole_seconds_or_a_length_of_time),
        TEST(a_wrong_timeout_is_wrong_usage_and_says_what_is_taken),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
