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
    NULL,
};
// clang-format on

static const ll_flag flags[] = {
    {"ledger", "DIR", "the ledger (default: LOADLINE_LEDGER, the nearest .loadline/, or the XDG data folder)"},
    {"policy", "FILE", "whose keys to trust (default: LOADLINE_POLICY, or the nearest loadline.yaml)"},
    {0},
};

int main(int count, char **words)
{
    static const ll_program program = {
        "loadline", "May this checkpoint be served by this runtime on this topology, and how do we know?", commands,
        flags};
    /* A repeated check takes milliseconds, and needs neither OpenSSL's error strings nor its tidying at exit. */
    OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CRYPTO_STRINGS | OPENSSL_INIT_NO_ATEXIT, NULL);
    return ll_program_run(&program, count, words);
}
