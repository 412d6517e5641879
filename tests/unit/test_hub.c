/* Names, addresses and reply headers, without a server. */
#include "tests/unit/support.h"

#include "probes/checkpoint/http_reply.h"
#include "probes/checkpoint/hub_id.h"
#include "probes/checkpoint/url.h"

#include <stdlib.h>

#define HUB "https://huggingface.co/"

static const char *meaning(const char *text)
{
    ll_hub_id id;
    assert_ok(ll_hub_id_read(&id, arena, text));
    return id.revision ? ll_format(arena, "%s @ %s", id.repository, id.revision) : id.repository;
}

DEFINE_TEST(every_address_of_a_model_is_understood)
{
    static const char *const cases[][2] = {
        {" org/name/\r\n", "org/name"},
        {"gpt2", "gpt2"},
        {"org/name@v1:Q4_K_M", "org/name:Q4_K_M @ v1"},
        {"org/name@feature/x", "org/name @ feature/x"},
        {"org/name:Q8_0/m 1.gguf", "org/name:Q8_0/m 1.gguf"},
        {"org/name/tree/v1", "org/name @ v1"},
        {HUB "org/name/", "org/name"},
        {HUB "org/name?library=vllm", "org/name"},
        {HUB "org/name#usage", "org/name"},
        {HUB "org/name.git", "org/name"},
        {HUB "org/name@refs/pr/3", "org/name @ refs/pr/3"},
        {HUB "org/name@feature/x", "org/name @ feature/x"},
        {HUB "org/name/tree/main/", "org/name @ main"},
        {HUB "org/name/tree/refs%2Fpr%2F3", "org/name @ refs/pr/3"},
        {HUB "org/name/tree/refs/pr/3", "org/name @ refs/pr/3"},
        {HUB "org/name/tree/main/UD-Q4_K_XL", "org/name:UD-Q4_K_XL @ main"},
        {HUB "org/name/tree/main?show_file_info=a%2Fm.gguf&x=1", "org/name:a/m.gguf @ main"},
        {HUB "org/name/blob/v1/config.json#L3", "org/name @ v1"},
        {HUB "org/name/raw/v1/config.json", "org/name @ v1"},
        {HUB "org/name/blob/main/model-00001-of-00002.safetensors", "org/name @ main"},
        {HUB "org/name/resolve/refs/pr/3/caf%C3%A9%20m.GGUF?download=true", "org/name:caf\xC3\xA9 m.GGUF @ refs/pr/3"},
        {HUB "org/name/commit/0123abc", "org/name @ 0123abc"},
        {HUB "org/name/commits/v1", "org/name @ v1"},
        {HUB "org/tree", "org/tree"},
        {HUB "gpt2/tree/main", "gpt2 @ main"},
        {HUB "api/models/org/name", "org/name"},
        {"HTTP://WWW.HuggingFace.co/Org/Name", "Org/Name"},
        {"git@hf.co:org/name", "org/name"},
        {"hf.co/org/name:Q4_K_M", "org/name:Q4_K_M"},
        {"hf.co/org/name:latest", "org/name"},
        {"hf://org/name", "org/name"},
        {"hf://huggingface.co/org/name", "org/name"},
        {"hf://org/name/m.gguf", "org/name:m.gguf"},
        {"hf://org/name/Q8_0", "org/name:Q8_0"},
        {"hf://models/org/name@refs/pr/3/config.json", "org/name @ refs/pr/3"},
        {"hf://org/name@v1/Q8_0/m.gguf", "org/name:Q8_0/m.gguf @ v1"},
        {"https://mirror.test/hub/org/name/tree/v1", "org/name @ v1"},
    };
    assert_int_equal(setenv("HF_ENDPOINT", "https://mirror.test/hub/", 1), 0);
    for (size_t i = 0; i < LL_COUNT(cases); i++)
        assert_string_equal(meaning(cases[i][0]), cases[i][1]);
}

DEFINE_TEST(any_other_address_gets_the_nearest_spelling)
{
    static const char *const cases[][2] = {
        {HUB "datasets/org/name", "the Hub's datasets, not its models"},
        {"hf://spaces/org/name", "the Hub's spaces"},
        {HUB "collections/org/name-123", "the Hub's collections"},
        {HUB "models?search=x", "names no model"},
        {"huggingface.co", "names no model"},
        {HUB "org/name/discussions/7", "org/name@refs/pr/7 if it is a pull request"},
        {HUB "org/name/settings", "write org/name"},
        {HUB "org/name/blob/v1/4bit/config.json",
         "in a subfolder, and a model is a repository's top level: write org/name@v1"},
        {HUB "org/na%20me", "is ORG/NAME, in letters"},
        {"https://hf-mirror.test/org/name/tree/v1", "set HF_ENDPOINT to it and write org/name@v1"},
        {"https://huggingface.co.test/org/name", "not on the Hub"},
        {HUB "hf.co/name", "is ORG/NAME, in letters"},
        {"s3://bucket/model", "Download or mount"},
        {"models--org--name", "write org/name"},
        {"org/name:", "org/name:Q4_K_M"},
        {"org/name@", "write org/name or org/name@REVISION"},
        {"org/name@../../x", "cannot be a branch"},
    };
    for (size_t i = 0; i < LL_COUNT(cases); i++)
        assert_fails(ll_hub_id_read(&(ll_hub_id){0}, arena, cases[i][0]), LL_EINVALID, cases[i][1]);
}

DEFINE_TEST(what_the_hub_would_not_call_a_repository_is_a_path)
{
    static const char *const paths[] = {"./m",           "/m",     "~/m",  "a/b/c",   "a/m.gguf",
                                        "m.safetensors", "a/b--c", "a/b.", "my model"};
    for (size_t i = 0; i < LL_COUNT(paths); i++)
        assert_int_equal(ll_hub_id_read(&(ll_hub_id){0}, arena, paths[i]), LL_ENOTFOUND);
}

DEFINE_TEST(a_token_follows_a_redirect_on_its_own_host_alone)
{
    assert_true(ll_url_shares_secrets("https://hub.test/api", "https://HUB.test:443/x"));
    assert_true(ll_url_shares_secrets("http://hub.test", "https://hub.test/x"));
    assert_false(ll_url_shares_secrets("https://hub.test", "http://hub.test/x"));
    assert_false(ll_url_shares_secrets("http://hub.test:81", "https://hub.test:81/x"));
    assert_false(ll_url_shares_secrets("https://hub.test", "https://hub.test:8443/x"));
    assert_false(ll_url_shares_secrets("https://hub.test", "https://hub.test@cdn.test/x"));
    assert_false(ll_url_shares_secrets("https://hub.test", "https://hub.test.cdn.test/x"));
}

static const char *only_header(void *line, const char *name)
{
    return ll_starts_with(line, name) ? (const char *)line + strlen(name) + strlen(": ") : NULL;
}

static ll_reply reply_with(long status, const char *line)
{
    ll_reply reply = {.status = status, .body = {"12345678", 8}};
    ll_status result = ll_reply_read(&reply, arena, (ll_range){8, 8}, only_header, (void *)line);
    assert_int_equal(result, status / 100 == 2 ? LL_OK : LL_EUNREACHABLE);
    return reply;
}

DEFINE_TEST(headers_are_read_as_the_hubs_client_reads_them)
{
    assert_int_equal(reply_with(429, "RateLimit: \"api\" ; r = 0; t = 5").wait.value, 6);
    assert_false(reply_with(429, "RateLimit: \"api\";r=7;t=5").wait.known);
    assert_int_equal(reply_with(503, "Retry-After: 12").wait.value, 12);
    assert_false(reply_with(503, "Retry-After: 21 Oct 2026 07:28:00 GMT").wait.known);
    assert_false(reply_with(429, "RateLimit: \"api\";r=0;t=18446744073709551615").wait.known);
    assert_string_equal(reply_with(200, "Link: <a>; rel=\"nextdoor\", <b?x=1,2>; REL=\"last next\"").next_page,
                        "b?x=1,2");
    assert_null(reply_with(200, "Link: <a?rel=next>; rel=prev").next_page);
    assert_int_equal(reply_with(206, "Content-Range: bytes 8-15/99").total_size.value, 99);
    assert_false(reply_with(206, "Content-Range: bytes 8-15/*").total_size.known);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_address_of_a_model_is_understood),
        TEST(any_other_address_gets_the_nearest_spelling),
        TEST(what_the_hub_would_not_call_a_repository_is_a_path),
        TEST(a_token_follows_a_redirect_on_its_own_host_alone),
        TEST(headers_are_read_as_the_hubs_client_reads_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
