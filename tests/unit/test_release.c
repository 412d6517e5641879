#include "base/embedded.h"
#include "rules/runtime.h"
#include "tests/unit/support.h"

LL_EMBEDDED(ll_data_vllm_releases_txt);

static ll_runtime_fact installation_of(const char *release)
{
    ll_runtime_fact fact = {.version = "0.1.dev1", .source = LL_SOURCE_CLAIMED, .strength = LL_MEASURED};
    const char *line_end = strstr(ll_data_vllm_releases_txt.data, ll_format(arena, " %s\n", release));
    assert_ok(ll_digest_of(&fact.digests.of[LL_IMAGE_CONFIG], ll_span_of("an image")));
    if (line_end)
        assert_ok(ll_digest_parse(&fact.python_source, ll_copy(arena, line_end - LL_DIGEST_LENGTH, LL_DIGEST_LENGTH)));
    else
        assert_ok(ll_digest_of(&fact.python_source, ll_span_of(release)));
    return fact;
}

/* The release whose laws bind, which must not depend on the order of the facts; "" where they only advise. */
static const char *binding_release(ll_runtime_fact first, ll_runtime_fact second)
{
    const char *found[2];
    for (size_t order = 0; order < 2; order++) {
        ll_evidence evidence = {0};
        ll_runtime runtime;
        ll_law_source laws;
        LL_PUSH(arena, evidence.runtimes, order ? second : first);
        LL_PUSH(arena, evidence.runtimes, order ? first : second);
        assert_ok(ll_runtime_describe(&runtime, arena, &evidence, &first.digests));
        found[order] = ll_runtime_laws(&laws, &runtime) && laws.kind == LL_LAWS_STOCK ? laws.version : "";
    }
    assert_string_equal(found[0], found[1]);
    return found[0];
}

DEFINE_TEST(files_equal_to_a_release_s_bind_its_laws_whatever_the_version_says)
{
    assert_string_equal(binding_release(installation_of("0.19.0"), installation_of("0.19.0")), "0.19.0");
    assert_string_equal(binding_release(installation_of("0.10.1.1"), installation_of("0.10.1.1")), "0.10.1.1");
    assert_string_equal(binding_release(installation_of("patched"), installation_of("patched")), "");
}

DEFINE_TEST(a_hook_or_a_disagreement_leaves_the_laws_advising)
{
    ll_runtime_fact hooked = installation_of("0.19.0");
    LL_PUSH(arena, hooked.overlays, "sitecustomize.py");
    assert_string_equal(binding_release(installation_of("0.19.0"), hooked), "");
    assert_string_equal(binding_release(installation_of("0.19.0"), installation_of("0.20.0")), "");
}

DEFINE_TEST(patched_files_outweigh_a_builder_s_word)
{
    ll_runtime_fact attested = {
        .digests = installation_of("0.19.0").digests, .version = "0.19.0", .source = LL_SOURCE_ESTABLISHED};
    assert_string_equal(binding_release(attested, attested), "0.19.0");
    assert_string_equal(binding_release(attested, installation_of("patched")), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(files_equal_to_a_release_s_bind_its_laws_whatever_the_version_says),
        TEST(a_hook_or_a_disagreement_leaves_the_laws_advising),
        TEST(patched_files_outweigh_a_builder_s_word),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
