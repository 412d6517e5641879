#include "base/secrets.h"
#include "probes/runtime/container.h"
#include "tests/unit/support.h"

#include <stdlib.h>

#define EIGHT(text) text text text text text text text text
#define A EIGHT("aaaaaaaa")
#define B EIGHT("bbbbbbbb")

/* Written with ' for ". */
static ll_image inspect(const char *text)
{
    char *json = (char *)ll_format(arena, "%s", text);
    for (char *quote; (quote = strchr(json, '\''));)
        *quote = '"';
    ll_images images;
    assert_ok(ll_images_parse(&images, arena, ll_span_of(json)));
    assert_int_equal(images.count, 1);
    return images.items[0];
}

static void assert_digests(ll_image image, const char *config, const char *manifest)
{
    assert_string_equal(image.fact.digests.of[LL_IMAGE_CONFIG].hex, config);
    assert_string_equal(image.fact.digests.of[LL_IMAGE_MANIFEST].hex, manifest);
}

DEFINE_TEST(the_id_is_a_config_digest_only_in_the_classic_store)
{
    assert_digests(inspect("[{'Id': 'sha256:" A "', 'RepoDigests': ['x@sha256:" B "'], 'Config': {}}]"), A, B);
    assert_digests(inspect("[{'Id': 'sha256:" B "', 'RepoDigests': ['x@sha256:" B "'], 'Config': {}}]"), "", B);
    assert_digests(inspect("{'Id': 'sha256:" B "', 'Descriptor': {}, 'Config': {}}"), "", B);
    assert_digests(inspect("{'Id': 'sha256:" B "', 'GraphDriver': {'Name': 'overlayfs'}, 'Config': {}}"), "", B);
}

DEFINE_TEST(a_container_s_own_id_is_never_the_runtime_s)
{
    assert_digests(inspect("{'Id': '" B "', 'State': {}, 'Image': 'sha256:" A "', 'Driver': 'overlay2'}"), A, "");
    assert_digests(inspect("{'Id': '" B "', 'State': {}, 'Image': 'sha256:" A "', 'Driver': 'overlayfs'}"), "", A);
}

static const char *version_claimed(const char *settings)
{
    return inspect(ll_format(arena, "{'Id': '" A "', 'Config': {%s}}", settings)).fact.version;
}

DEFINE_TEST(only_what_speaks_of_vllm_claims_its_version)
{
    assert_string_equal(version_claimed("'Env': ['VLLM_IMAGE_TAG=vllm/vllm-openai:v0.24.0-aarch64']"), "0.24.0");
    assert_string_equal(version_claimed("'Labels': {'x.vllm_base': 'built on vLLM 0.20.1, patched'}"), "0.20.1");
    assert_null(version_claimed("'Env': ['VLLM_IMAGE_TAG=local/vllm-openai:dev', 'CUDA_VERSION=12.9.1']"));
    assert_null(version_claimed("'Labels': {'org.opencontainers.image.version': '22.04',"
                                "'org.opencontainers.image.source': 'https://example.org/me/vllm'}"));
    ll_image built = inspect("{'Id': '" A "', 'Config': {'Env': ['VLLM_BUILD_COMMIT=unknown', "
                             "'VLLM_VERSION_OVERRIDE=0.1.dev1+gabcdef123.d20260101']}}");
    assert_string_equal(built.fact.commit, "abcdef123");
}

DEFINE_TEST(secrets_go_and_their_neighbours_stay)
{
    static const char *const cases[][2] = {
        {"HF_TOKEN=abc vllm serve --api-key xyz uvw --max-num-batched-tokens 8",
         "HF_TOKEN=[removed] vllm serve --api-key [removed] --max-num-batched-tokens 8"},
        {"{\"db_password\": \"two words\", \"tokenizer\": \"t\"}",
         "{\"db_password\": [removed], \"tokenizer\": \"t\"}"},
        {"'api_key': ['one', 'two'] next", "'api_key': [removed] next"},
        {"Authorization: Bearer abc.def next", "Authorization: [removed] next"},
        {"https://me:pw@example.org/a@b", "https://[removed]@example.org/a@b"},
        {"got hf_" EIGHT("aB3d") " from hf_quant_config.json", "got hf_[removed] from hf_quant_config.json"},
        {"printed swordfish-42 bare", "printed [removed] bare"},
        {"[\"--api-key\", \"abc\", \"--port\"]", "[\"--api-key\", [removed], \"--port\"]"},
        {"- --api-key\n  - abc\n  - --port", "- --api-key\n  - [removed]\n  - --port"},
        {"- name: VLLM_API_KEY\n  value: abc\n", "- name: VLLM_API_KEY\n  value: [removed]\n"},
        {"{\"name\": \"HF_TOKEN\", \"value\": \"abc\"}", "{\"name\": \"HF_TOKEN\", \"value\": [removed]}"},
        {"https://h/x?X-Amz-Signature=abc&a=1", "https://h/x?X-Amz-Signature=[removed]&a=1"},
        {"'pass_config': {'a': 1}, num_key_value_heads=8 --long-prefill-token-threshold 9 MODAL_TOKEN_ID=abc",
         "'pass_config': {'a': 1}, num_key_value_heads=8 --long-prefill-token-threshold 9 MODAL_TOKEN_ID=[removed]"},
        {"KeyError: 'bits'", "KeyError: 'bits'"},
    };
    setenv("SOME_SECRET", "swordfish-42", 1);
    for (size_t i = 0; i < LL_COUNT(cases); i++) {
        const char *kept = NULL;
        assert_ok(ll_redact(&kept, arena, ll_span_of(cases[i][0])));
        assert_string_equal(kept, cases[i][1]);
    }
}

static ll_container_command command(const char *text)
{
    ll_strings words = ll_split(arena, text, " ");
    return ll_container_parse(arena, &words);
}

DEFINE_TEST(the_image_is_found_among_a_run_s_flags)
{
    ll_container_command run =
        command("sudo docker run --rm -ie A=1 --gpus all --ipc=host -v /m:/models IMAGE python3");
    assert_int_equal(run.image_at, 11);
    assert_true(run.interactive && !run.overlay);
    assert_string_equal(ll_join(arena, &run.client, " "), "sudo docker");
    assert_string_equal(ll_join(arena, &run.environment, " "), "A=1");
    assert_false(command("podman container run IMAGE python3 -i").interactive);
    assert_non_null(command("docker run --mount type=bind,src=/p,dst=/usr/lib/python3/x.py IMAGE").overlay);
    assert_null(command("docker run -v /c:/root/.cache/vllm IMAGE").overlay);
    assert_int_equal(command("docker exec -i run python3").image_at, 0);
    assert_int_equal(command("uv run python").image_at, 0);
}

DEFINE_TEST(whatever_may_change_the_code_parts_a_run_from_its_image)
{
    static const char *const changed[] = {"-v v:/opt/venv/ IMAGE",
                                          "-v v:/usr/local/lib// IMAGE",
                                          "-v v:/root/.local IMAGE",
                                          "--tmpfs /opt/conda:rw IMAGE",
                                          "-e PYTHONPATH IMAGE",
                                          "--env-file /no/such/file IMAGE",
                                          "--entrypoint /bin/sh IMAGE -c x",
                                          "IMAGE bash -c x",
                                          "IMAGE /mods/run.sh python3"};
    for (size_t i = 0; i < LL_COUNT(changed); i++)
        assert_non_null(command(ll_format(arena, "docker run %s", changed[i])).overlay);
    ll_container_command run = command("podman run --no-hosts -v a:/app/ --tmpfs /tmp -e PYTHONPATHS=1 IMAGE python3");
    assert_int_equal(run.image_at, 9);
    assert_null(run.overlay);
    assert_string_equal(ll_container_mount_at(&run, "/app/src"), "/app/");
    assert_string_equal(ll_container_mount_at(&run, "/"), "/app/");
    assert_null(ll_container_mount_at(&run, "/apple"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_id_is_a_config_digest_only_in_the_classic_store),
        TEST(a_container_s_own_id_is_never_the_runtime_s),
        TEST(only_what_speaks_of_vllm_claims_its_version),
        TEST(secrets_go_and_their_neighbours_stay),
        TEST(the_image_is_found_among_a_run_s_flags),
        TEST(whatever_may_change_the_code_parts_a_run_from_its_image),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
