#include "cli/load/commands.h"

static ll_status run(ll_call *call)
{
    return ll_fail(LL_EUSAGE, "%s layer is not implemented", call->program);
}

const ll_command ll_layer_command = {.name = "layer", .usage = "", .summary = "not implemented", .run = run};
