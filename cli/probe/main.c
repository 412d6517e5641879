#include "cli/probe/commands.h"

#include <openssl/crypto.h>

static const ll_command *const commands[] = {
    &ll_device_command, &ll_runtime_command, &ll_library_command, &ll_kernels_command, &ll_scan_command, NULL,
};

static const ll_flag flags[] = {
    {"out", "FILE",
     "the bundle to write (default: COMMAND.intoto.jsonl); with -, it goes to standard output and the report to "
     "standard error"},
    {"key", "FILE", "the Ed25519 private key to sign with (default: your probe key, made on first use)"},
    {0},
};

int main(int count, char **words)
{
    static const ll_program program = {
        "loadline-probe",
        "Measures a GPU host, a runtime and its kernels, and writes signed records for `loadline import`.", commands,
        flags};
    /* OpenSSL is linked in, so a host's configuration of its own copy, which may name modules to load, is not ours. */
    OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, NULL);
    return ll_program_run(&program, count, words);
}
