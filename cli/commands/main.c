#include "cli/commands/commands.h"

#include <openssl/crypto.h>

// clang-format off
static const ll_command *const commands[] = {
    &ll_check_command,
    &ll_explain_command,
    &ll_report_command,
    &ll_plan_command,
    &ll_census_command,
    &ll_seal_command,
    &ll_witness_command,
    &ll_gate_command,
    &ll_devices_command,
    &ll_add_facts_command,
    &ll_add_runtime_command,
    &ll_add_smi_command,
    &ll_add_log_command,
    &ll_declare_command,
    &ll_import_command,
    &ll_list_command,
    &ll_show_command,
    &ll_retract_command,
    &ll_waive_command,
    &ll_export_command,
    &ll_sync_command,
    &ll_verify_command,
    &ll_rebuild_command,
    &ll_replay_command,
    &ll_key_new_command,
    &ll_key_show_command,
    &ll_resources_command,
    &ll_pin_command,
    &ll_diff_command,
    &ll_completion_command,
    NULL,
};
// clang-format on

static const ll_flag flags[] = {
    {"ledger", "DIR", "the ledger (default: LOADLINE_LEDGER, the nearest .loadline/, or the XDG data folder)"},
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
    .summary = "May this checkpoint be served by this runtime on this topology, and how do we know?",
    .about =
        "Reads a checkpoint's headers, applies the engine's own laws, keeps signed evidence in a ledger, and prints\n"
        "a standing with the command that settles the rest. The main job is `check`:\n\n"
        "    loadline check MODEL --on 2xh100-80gb --runtime vllm@0.19.0\n"
        "    loadline check --on 8xh200 -- vllm serve MODEL -tp 8\n\n"
        "`loadline-probe`(1) and `loadline-load`(1) take the measurements, on a host with a GPU.",
    .commands = commands,
    .flags = flags,
    .variables = variables,
};

int main(int count, char **words)
{
    /* A repeated check takes milliseconds, and needs neither OpenSSL's error strings nor its tidying at exit. */
    OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CRYPTO_STRINGS | OPENSSL_INIT_NO_ATEXIT, NULL);
    return ll_program_run(&program, count, words);
}
