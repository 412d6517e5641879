#include "cli/load/commands.h"

static ll_status run(ll_call *call)
{
    return ll_fail(LL_EUSAGE, "%s engine is not implemented", call->program);
}

const ll_command ll_engine_command = {.name = "engine", .usage = "", .summary = "not implemented", .run = run};
