#include "cli/load/commands.h"
#include "cli/mint/output.h"

static const ll_command *const commands[] = {&ll_layer_command, &ll_engine_command, &ll_rank_command,
                                             &ll_key_path_command, NULL};

int main(int count, char **words)
{
    const char *summary = "Loads one layer or launches an engine, with limits on time and size, and writes signed "
                          "records for `loadline import`.";
    return ll_probe_main((ll_program){.name = "loadline-load", .summary = summary, .commands = commands}, count, words);
}
