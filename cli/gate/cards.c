#include "cli/gate/cards.h"

#include "base/process.h"
#include "base/text.h"
#include "probes/smi/smi.h"

#include <stdlib.h>

enum {
    SMI_LIMIT_MS = 30 * 1000
};

static ll_status ask_smi(ll_smi_output *out, ll_arena *arena, const char *columns)
{
    ll_process process = {.limit_ms = SMI_LIMIT_MS};
    ll_process_result result;
    process.command = ll_split(arena, ll_format(arena, "nvidia-smi --format=csv --query-gpu=%s", columns), " ");
    LL_TRY(ll_process_run(&result, arena, &process));
    if (!ll_process_succeeded(&result))
        return ll_fail(LL_ERROR, "nvidia-smi %s", ll_process_ending_text(arena, &result));
    LL_TRY_IN(ll_smi_read(out, arena, result.output.data), "nvidia-smi");
    return LL_OK;
}

void ll_gate_cards_observe(ll_gate_run *run, ll_arena *arena)
{
    ll_smi_output smi;
    ll_status status = ask_smi(&smi, arena, "name,memory.total,driver_version,compute_cap");
    if (status == LL_ERROR) /* older drivers lack the last column */
        status = ask_smi(&smi, arena, "name,memory.total,driver_version");
    run->visible = getenv("CUDA_VISIBLE_DEVICES");
    if (status != LL_OK) {
        run->no_cards = status == LL_ENOTFOUND ? "nvidia-smi is not in PATH" : ll_format(arena, "%s", ll_error());
        return;
    }
    run->driver = smi.report.driver;
    if (run->visible && (!*run->visible || *run->visible == '-' || ll_equal(run->visible, "NoDevFiles"))) {
        run->no_cards = "CUDA_VISIBLE_DEVICES hid every card";
        return;
    }
    LL_EACH (gpu, smi.report.gpus)
        LL_PUSH(arena, run->cards, (ll_gate_card){gpu->name, ll_chip_capability(gpu->chip)});
}
