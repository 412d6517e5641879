#include "cli/load/commands.h"

static ll_status run(ll_call *call)
{
    return ll_fail(LL_EUSAGE, "%s rank is not implemented", call->program);
}

const ll_command ll_rank_command = {.name = "rank", .usage = "", .summary = "not implemented", .run = run};
