#include "base/embedded.h"
#include "base/text.h"
#include "cli/commands/commands.h"

LL_EMBEDDED(ll_data_completion_bash);
LL_EMBEDDED(ll_data_completion_zsh);

static ll_status run(ll_call *call)
{
    static const char *const shells[] = {"bash", "zsh"};
    static const ll_span *const scripts[] = {&ll_data_completion_bash, &ll_data_completion_zsh};
    size_t shell = 0;
    if (ll_name_index(&shell, shells, LL_COUNT(shells), call->operands.items[0], "shell") != LL_OK)
        return LL_EUSAGE;
    if (call->json)
        return ll_call_print_json(call, json_pack("{ss ss}", "shell", shells[shell], "script", scripts[shell]->data));
    ll_buffer_puts(&call->out, scripts[shell]->data);
    return LL_OK;
}

const ll_command ll_completion_command = {
    .name = "completion",
    .usage = "bash|zsh",
    .summary = "print the script for tab completion in bash or zsh",
    .about =
        "The script serves loadline, loadline-probe and loadline-load. The Debian package installs it; otherwise put\n"
        "`source <(loadline completion bash)` in ~/.bashrc, or the same with zsh in ~/.zshrc.",
    .fewest_operands = 1,
    .most_operands = 1,
    .run = run,
};
