#include "cli/commands/commands.h"

#include <openssl/crypto.h>

// clang-format off
static const ll_command *const commands[] = {
    &ll_check_command,
    &ll_fix_command,
    &ll_why_command,
    &ll_plan_command,
    &ll_census_command,
    &ll_devices_command,
    &ll_report_command,
    &ll_witness_command,
    &ll_gate_command,
    &ll_waive_command,
    &ll_import_command,
    &ll_add_runtime_command,
    &ll_add_log_command,
    &ll_add_smi_command,
    &ll_add_facts_command,
    &ll_seal_command,
    &ll_declare_command,
    &ll_explain_command,
    &ll_diff_command,
    &ll_list_command,
    &ll_show_command,
    &ll_replay_command,
    &ll_verify_command,
    &ll_key_new_command,
    &ll_key_show_command,
    &ll_export_command,
    &ll_sync_command,
    &ll_retract_command,
    &ll_rebuild_command,
    &ll_resources_command,
    &ll_pin_command,
    &ll_completion_command,
    NULL,
};
// clang-format on

static const ll_setting headings[] = {
    {"check", "Try a model:"},
    {"report", "Gate a pipeline:"},
    {"import", "Add evidence:"},
    {"explain", "Audit a verdict:"},
    {"key new", "Share and maintain a ledger:"},
    {"resources", "Track the registers of CUDA kernels:"},
    {"completion", "Set up:"},
    {0},
};

static const ll_flag flags[] = {
    {"ledger", "DIR",
     "the folder of stored records (default: LOADLINE_LEDGER, the nearest .loadline/, or the XDG data folder)"},
    {"policy", "FILE", "whose keys to trust (default: LOADLINE_POLICY, or the nearest loadline.yaml)"},
    {0},
};

static const ll_setting variables[] = {
    {"LOADLINE_LEDGER, LOADLINE_POLICY", "what --ledger and --policy are when they are not given"},
    {"LOADLINE_AUTHOR_KEY, LOADLINE_PROBE_KEY", "the text of a private key, in place of your own"},
    {"XDG_DATA_HOME, XDG_CONFIG_HOME", "loadline/ below the first holds your ledger, and below the second your keys"},
    {"HF_TOKEN, HF_ENDPOINT, HF_HOME, HF_HUB_OFFLINE", "as for the Hub's own client"},
    {0},
};

static const ll_program program = {
    .name = "loadline",
    .summary = "Will this model start on these GPUs, and how much will it hold?",
    .about =
        "Says whether a model will start on your GPUs, how much it will hold, and what to change if not. It needs no\n"
        "GPU and downloads no weights. What it reads, and the launches that you measure with `loadline-load`, are "
        "kept\n"
        "as signed records in a ledger.\n"
        "\n"
        "    loadline check Qwen/Qwen3-8B --on 4090 --max-model-len 16K\n"
        "    loadline check --on h100 -- vllm serve Qwen/Qwen3-32B\n"
        "    loadline fix Qwen/Qwen3-32B --on 2x4090\n"
        "    loadline plan Qwen/Qwen3-32B --max-model-len 32K --concurrency 8\n"
        "    loadline why vllm.log\n"
        "    loadline check --file manifests/ --on h100 --trust-tags --fail-on risk\n\n"
        "For a model or a vLLM that it does not know, see `loadline-probe rehearse --help`.",
    .commands = commands,
    .headings = headings,
    .flags = flags,
    .variables = variables,
};

int main(int count, char **words)
{
    /* A repeated check takes milliseconds, and needs neither OpenSSL's error strings nor its tidying at exit. */
    OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CRYPTO_STRINGS | OPENSSL_INIT_NO_ATEXIT, NULL);
    return ll_program_run(&program, count, words);
}
