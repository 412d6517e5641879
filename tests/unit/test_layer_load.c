#include "receipts/layer_load.h"
#include "tests/unit/support.h"

#define DEVICE "\"vendor\": \"nvidia\", \"capability\": \"9.0\", "
#define PASSED "{\"answer\": \"yes\", \"error\": 2e-7}"

static ll_status decode(const char *device, const char *answer, const char *checks)
{
    json_t *predicate = NULL;
    const char *text = ll_format(arena, "{%s\"layer\": 3, \"detail\": \"\", \"answer\": \"%s\", \"checks\": [%s]}",
                                 device, answer, checks);
    assert_ok(ll_json_parse(&predicate, arena, ll_span_of(text)));
    return ll_layer_load_decode(&(ll_layer_load){0}, arena, &(ll_record){.predicate = predicate});
}

DEFINE_TEST(an_answer_must_follow_from_its_checks)
{
    assert_ok(decode(DEVICE, "yes", PASSED "," PASSED));
    assert_ok(decode(DEVICE, "no", "{\"answer\": \"not-run\"}, {\"answer\": \"no\"}," PASSED));
    assert_fails(decode(DEVICE, "yes", ""), LL_EINVALID, "does not follow");
    assert_fails(decode(DEVICE, "yes", PASSED ", {\"answer\": \"no\"}"), LL_EINVALID, "does not follow");
    assert_fails(decode(DEVICE, "yes", PASSED ", {\"answer\": \"not-run\"}," PASSED), LL_EINVALID, "does not follow");
    assert_fails(decode(DEVICE, "no", "{\"answer\": \"not-run\"}"), LL_EINVALID, "does not follow");
    assert_fails(decode(DEVICE, "yes", "{\"answer\": \"yes\"}"), LL_EINVALID, "needs its error");
}

DEFINE_TEST(only_an_unknown_may_name_no_device)
{
    assert_ok(decode("", "no-lane", ""));
    assert_fails(decode("", "yes", PASSED), LL_EINVALID, "'vendor' is missing");
}

int main(void)
{
    const struct CMUnitTest tests[] = {TEST(an_answer_must_follow_from_its_checks),
                                       TEST(only_an_unknown_may_name_no_device)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
