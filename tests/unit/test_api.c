/* The library as a host uses it: through its one header, with no command line and no environment. */
#include "include/loadline.h"

#include "base/file.h"
#include "receipts/json.h"
#include "tests/unit/support.h"

#include <ftw.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define ON_H100 "\"on\": \"h100-80gb\", \"runtime\": \"vllm@0.19.0\""

static char folder[] = "/tmp/loadline-api-XXXXXX";

static void put(const char *name, ll_span content)
{
    assert_ok(ll_file_write(arena, name, content, 0644, LL_FILE_REPLACE));
}

/* A Llama of one layer, in ./model. */
static void write_model(void)
{
    static const char *const tensors[] = {"embed_tokens",     "self_attn.q_proj", "self_attn.k_proj",
                                          "self_attn.v_proj", "self_attn.o_proj", "mlp.gate_proj",
                                          "mlp.up_proj",      "mlp.down_proj"};
    const size_t each = (size_t)128 * 128 * 2;
    ll_buffer header = {.arena = arena}, file = {.arena = arena};
    for (size_t i = 0; i < LL_COUNT(tensors); i++)
        ll_buffer_printf(&header,
                         "%s\"model.%s%s.weight\":{\"dtype\":\"BF16\",\"shape\":[128,128],\"data_offsets\":[%zu,%zu]}",
                         i ? "," : "{", i ? "layers.0." : "", tensors[i], i * each, (i + 1) * each);
    ll_buffer_puts(&header, "}");
    ll_buffer_add(&file, (const char[8]){(char)(header.size & 255), (char)(header.size >> 8)}, 8);
    ll_buffer_add(&file, header.data, header.size);
    ll_buffer_add(&file, ll_arena_alloc(arena, LL_COUNT(tensors), each), LL_COUNT(tensors) * each);
    assert_ok(ll_make_folders(arena, "model", 0755));
    put("model/model.safetensors", ll_buffer_span(&file));
    put("model/config.json",
        ll_span_of("{\"architectures\": [\"LlamaForCausalLM\"], \"model_type\": \"llama\", \"num_hidden_layers\": 1, "
                   "\"hidden_size\": 128, \"num_attention_heads\": 2, \"intermediate_size\": 128, \"vocab_size\": 128, "
                   "\"max_position_embeddings\": 4096, \"torch_dtype\": \"bfloat16\", \"tie_word_embeddings\": true}"));
}

/* Opens a session for one check. The reply is NULL after a failure. */
static int check(json_t **reply, const char *options, const char *request)
{
    loadline_session *session = NULL;
    char *text = NULL;
    *reply = NULL;
    int status = loadline_open(&session, options);
    status = status == LOADLINE_OK ? loadline_check(&text, session, request) : status;
    assert_int_equal(text != NULL, status == LOADLINE_OK);
    if (text)
        assert_ok(ll_json_parse(reply, arena, ll_span_of(text)));
    loadline_free(text);
    loadline_close(session);
    return status;
}

static void assert_refused(const char *options, const char *request, int status, const char *saying)
{
    json_t *reply = NULL;
    assert_int_equal(check(&reply, options, request), status);
    assert_contains(loadline_last_error(), saying);
}

static json_t *first_row(const json_t *reply)
{
    return json_array_get(json_object_get(json_object_get(reply, "result"), "rows"), 0);
}

static const char *decimal_text(void)
{
    return ll_format(arena, "%.2f", 0.92);
}

/* It comes first, so that the laws and the forecast's tables are parsed under that locale too. */
DEFINE_TEST(judges_with_no_environment_under_a_decimal_comma)
{
    const char *request = "{\"model\": \"model\", " ON_H100 ", \"flags\": [\"--gpu-memory-utilization\", \"0.92\"]}";
    json_t *german = NULL, *plain = NULL;
    write_model();
    assert_int_equal(setenv("LOCPATH", LL_LOCALES, 1), 0);
    assert_non_null(setlocale(LC_ALL, "de_DE"));
    assert_int_equal(clearenv(), 0);
    assert_int_equal(check(&german, "{\"read_paths\": true}", request), LOADLINE_OK);
    assert_string_equal(decimal_text(), "0,92"); /* the host has its locale back */
    assert_non_null(setlocale(LC_ALL, "C"));
    assert_int_equal(check(&plain, "{\"read_paths\": true}", request), LOADLINE_OK);

    assert_int_equal(json_integer_value(json_object_get(german, "exit_code")), 10);
    const json_t *forecast = json_object_get(first_row(german), "forecast");
    assert_true(json_integer_value(json_object_get(forecast, "runs")) > 20);
    assert_true(json_equal(forecast, json_object_get(first_row(plain), "forecast")));
    char *subject = json_dumps(json_object_get(first_row(german), "subject"), 0);
    assert_contains(subject, "\"0.92\"");
    free(subject);
}

DEFINE_TEST(reads_no_local_path_unless_it_may)
{
    static const char *const requests[] = {
        "{\"model\": \"./model\", " ON_H100 "}",
        "{\"files\": [\"rows.yaml\"]}",
        "{\"command\": [\"vllm serve ./model --config flags.yaml\"], " ON_H100 "}",
        "{\"texts\": {\"rows.yaml\": \"{facts: flags.yaml, deployments: [{model: a/b, on: t4}]}\"}}",
        "{\"texts\": {\"compose.yaml\": \"services: {a: {image: vllm/vllm-openai, env_file: flags.yaml}}\"}, " ON_H100
        "}",
    };
    json_t *reply = NULL;
    write_model();
    put("rows.yaml", ll_span_of("deployments: [{model: ./model, on: h100-80gb}]"));
    put("flags.yaml", ll_span_of("max-model-len: 1024"));
    for (size_t i = 0; i < LL_COUNT(requests); i++) {
        assert_int_not_equal(check(&reply, "{}", requests[i]), LOADLINE_OK);
        assert_contains(loadline_last_error(), "this session may not read local paths");
        assert_true(i > 2 || check(&reply, "{\"read_paths\": true}", requests[i]) == LOADLINE_OK);
    }
}

DEFINE_TEST(does_not_tell_which_paths_exist)
{
    static const char *const names[] = {"model", "absent"};
    json_t *reply = NULL;
    write_model();
    for (size_t i = 0; i < LL_COUNT(names); i++) {
        assert_refused(
            "{}",
            ll_format(arena,
                      "{\"texts\": {\"compose.yaml\": \"services: {a: {image: vllm/vllm-openai, command: '--model "
                      "a/b --config /m/c.yaml', volumes: ['./%s/config.json:/m/c.yaml']}}\"}, " ON_H100 "}",
                      names[i]),
            LOADLINE_ERROR, "may not read local paths");
        const char *request = ll_format(
            arena, "{\"texts\": {\"%s/rows.yaml\": \"deployments: [{on: t4, command: vllm serve a/b}]\"}}", names[i]);
        assert_int_equal(check(&reply, "{}", request), LOADLINE_OK);
        assert_int_equal(check(&reply, "{\"read_paths\": true}", request), LOADLINE_OK);
    }
}

DEFINE_TEST(follows_no_revision_out_of_the_cache)
{
    json_t *reply = NULL;
    write_model();
    assert_ok(ll_make_folders(arena, "hub/models--a--b/refs", 0755));
    assert_ok(ll_make_folders(arena, "hub/models--a--b/snapshots", 0755));
    put("pointer", ll_span_of("../../../model"));
    assert_int_equal(check(&reply, "{\"environment\": {\"HF_HUB_CACHE\": \"hub\"}}",
                           "{\"model\": \"a/b\", \"on\": \"t4\", \"flags\": [\"--revision\", \"../../../pointer\"]}"),
                     LOADLINE_OK);
    assert_int_equal(json_integer_value(json_object_get(reply, "exit_code")), 11);
}

DEFINE_TEST(adds_no_record_unless_it_may)
{
    const char *request = "{\"model\": \"model\", " ON_H100 "}";
    const char *common =
        ll_format(arena, "\"ledger\": \"ledger\", \"read_paths\": true, \"environment\": {\"HOME\": \"%s\"}", folder);
    const char *reading = ll_format(arena, "{%s}", common);
    json_t *reply = NULL;
    write_model();
    assert_refused(reading, request, LOADLINE_ERROR, "may not add records");
    assert_false(ll_exists(".config/loadline/author.key"));
    assert_refused(ll_format(arena, "{%s, \"evidence\": \".\"}", common), request, LOADLINE_EUSAGE,
                   "may not add records");
    assert_int_equal(check(&reply, ll_format(arena, "{%s, \"write_records\": true}", common), request), LOADLINE_OK);
    assert_int_equal(check(&reply, reading, request), LOADLINE_OK);
}

DEFINE_TEST(reaches_no_hub_and_starts_no_program)
{
    json_t *reply = NULL;
    assert_int_equal(check(&reply, "{\"environment\": {\"HF_ENDPOINT\": \"not an address\"}}",
                           "{\"model\": \"org/name\", " ON_H100 "}"),
                     LOADLINE_OK);
    assert_int_equal(json_integer_value(json_object_get(reply, "exit_code")), 11);
    assert_contains(
        json_string_value(json_object_get(json_array_get(json_object_get(first_row(reply), "warnings"), 0), "text")),
        "may not reach the Hub");
    assert_refused("{\"read_paths\": true}", "{\"model\": \"org/name\", \"on\": \"local\"}", LOADLINE_EUSAGE,
                   "only the command probes");
}

DEFINE_TEST(takes_no_variable_from_the_process)
{
    const char *request = "{\"texts\": {\"compose.yaml\": \"services: {a: {image: vllm/vllm-openai, command: '--model "
                          "${CHOSEN:?}'}}\"}, \"on\": \"1xh100\"}";
    json_t *reply = NULL;
    assert_int_equal(setenv("CHOSEN", "org/name", 1), 0);
    assert_refused("{}", request, LOADLINE_ERROR, "CHOSEN");
    assert_int_equal(check(&reply, "{\"environment\": {\"CHOSEN\": \"org/name\"}}", request), LOADLINE_OK);
}

DEFINE_TEST(names_what_is_wrong_with_its_input)
{
    assert_refused("{\"ledgr\": \"x\"}", "{}", LOADLINE_EUSAGE, "ledgr");
    assert_refused("{\"policy\": \"\"}", "{}", LOADLINE_EUSAGE, "'policy' is empty");
    assert_refused(NULL, "{}", LOADLINE_EUSAGE, "the options");
    assert_refused("{}", "{\"model\": ", LOADLINE_EUSAGE, "the request");
    assert_refused("{}", "{\"model\": \"a/b\", \"on\": \"t4\", \"runtime\": \"\"}", LOADLINE_EUSAGE,
                   "'runtime' is empty");
    assert_refused("{}", "{\"model\": \"a/b\", \"on\": \"t4\", \"flags\": [\"--max-modle-len\", \"1\"]}",
                   LOADLINE_EUSAGE, "--max-modle-len");
    assert_refused("{}", "{\"model\": \"a/b\", \"on\": \"t4\", \"flags\": [1]}", LOADLINE_EUSAGE, "must be text");
    assert_refused("{}", "{\"model\": \"a/b\", \"on\": \"t4\", \"fail_on\": \"never\"}", LOADLINE_EUSAGE, "never");
    assert_refused("{}", "{\"files\": [\"-\"]}", LOADLINE_EUSAGE, "standard input");
}

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *place)
{
    (void)about, (void)kind, (void)place;
    return remove(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(judges_with_no_environment_under_a_decimal_comma),
        TEST(reads_no_local_path_unless_it_may),
        TEST(does_not_tell_which_paths_exist),
        TEST(follows_no_revision_out_of_the_cache),
        TEST(adds_no_record_unless_it_may),
        TEST(reaches_no_hub_and_starts_no_program),
        TEST(takes_no_variable_from_the_process),
        TEST(names_what_is_wrong_with_its_input),
    };
    if (!mkdtemp(folder) || chdir(folder) != 0)
        return 1;
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    return nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS) != 0 || failed;
}
