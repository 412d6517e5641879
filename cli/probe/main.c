#include "cli/mint/output.h"
#include "cli/probe/commands.h"

static const ll_command *const commands[] = {
    &ll_device_command,
    &ll_runtime_command,
    &ll_library_command,
    &ll_kernels_command,
    &ll_scan_command,
    &ll_rehearse_command,
    NULL,
};

int main(int count, char **words)
{
    const char *summary =
        "Measures a GPU host, a runtime and its kernels, and writes signed records for `loadline import`.";
    return ll_probe_main((ll_program){.name = "loadline-probe", .summary = summary, .commands = commands}, count,
                         words);
}
