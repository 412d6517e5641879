#include "probes/mint/launchers.h"

static void read_vllm(ll_interview *out, const json_t *model, const json_t *about)
{
    (void)about;
    out->context = ll_interview_count(model, "max_model_len");
    out->model_path = json_string_value(json_object_get(model, "root"));
}

static void read_sglang(ll_interview *out, const json_t *model, const json_t *about)
{
    out->context = ll_interview_count(model, "max_model_len");
    out->pool_tokens = ll_interview_count(about, "max_total_num_tokens");
    out->model_path = json_string_value(json_object_get(about, "model_path"));
}

static void read_llama_cpp(ll_interview *out, const json_t *model, const json_t *about)
{
    (void)model;
    out->context = ll_interview_count(json_object_get(about, "default_generation_settings"), "n_ctx");
    out->model_path = json_string_value(json_object_get(about, "model_path"));
}

const ll_launcher ll_launchers[LL_SERVER_COUNT] = {
    [LL_SERVER_VLLM] = {"VLLM_API_KEY", " \r\n", .cpu_cache_variable = "VLLM_CPU_KVCACHE_SPACE", .logs_replicas = true,
                        .gauge = "vllm:cache_config_info", .read_holdings = read_vllm},
    [LL_SERVER_SGLANG] = {"SGLANG_API_KEY", " \r\n", .about = {"/server_info", "/get_server_info"},
                          .read_holdings = read_sglang},
    [LL_SERVER_LLAMA_CPP] = {"LLAMA_API_KEY", ",\r\n", .about = {"/props"}, .read_holdings = read_llama_cpp},
};
