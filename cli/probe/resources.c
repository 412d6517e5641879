#include "probes/mint/resources.h"
#include "base/text.h"
#include "cli/common/print.h"
#include "cli/common/scan_view.h"
#include "cli/mint/output.h"
#include "cli/mint/scope.h"
#include "cli/probe/commands.h"

enum {
    FEW_ENTRIES = 20
};

/* The GPU's own; or with no GPU, the one that the file is built for. */
static ll_status default_capability(ll_capabilities *out, ll_arena *arena, const ll_scan_request *request)
{
    if (request->lane->capability)
        ll_capabilities_add(out, arena, request->lane->capability);
    else
        LL_EACH (target, request->code->targets)
            ll_capabilities_add(out, arena, target->capability);
    if (out->count == 1)
        return LL_OK;
    return ll_fail(LL_EUSAGE, "there is no GPU here and the file carries %s; say which compute capability with --for",
                   ll_targets_text(arena, &request->code->targets));
}

/* A missing ptxas matters only where PTX has no GPU to measure it either, which the scan says. */
static ll_status find_ptxas(ll_ptxas *found, ll_scan_request *request, const ll_call *call)
{
    const ll_targets *targets = &request->code->targets;
    if (targets->items[targets->count - 1].form != LL_CODE_PTX)
        return LL_OK;
    ll_status status = ll_ptxas_find(found, call->arena, ll_call_flag(call, "ptxas"));
    request->ptxas = status == LL_OK ? found : NULL;
    return status == LL_ENOTFOUND ? LL_OK : status;
}

static void print_scan(ll_buffer *out, const ll_scan *scan, const ll_digest *record)
{
    ll_buffer_printf(
        out, "%s%s on compute capability %s: %s, %s%s (record %.12s)\n", out->size ? "\n" : "", scan->name,
        ll_capability_text(out->arena, scan->capability), ll_plural(out->arena, scan->entries.count, "kernel"),
        scan->compile_only ? "compile-only: " : "measured", scan->compile_only ? scan->compile_only : "", record->hex);
    ll_kernel_entries_print(out, &scan->entries, FEW_ENTRIES);
}

static ll_status run(ll_call *call)
{
    const char *path = call->operands.items[0], *name = ll_call_flag(call, "name");
    ll_strings given = ll_call_flags(call, "for");
    ll_capabilities wanted;
    ll_probe_output output;
    ll_code code;
    ll_ptxas ptxas;
    ll_scan_request request = {.name = name ? name : ll_code_name(path), .code = &code};
    if (ll_capabilities_parse(&wanted, call->arena, &given) != LL_OK)
        return ll_wrap(LL_EUSAGE, "--for");
    LL_TRY(ll_probe_begin(&output, call, "resources"));
    LL_TRY(ll_code_open(&code, call->arena, path));
    if (!code.targets.count)
        return ll_fail(LL_EINVALID, "%s carries no device code", path);
    LL_TRY(find_ptxas(&ptxas, &request, call));
    LL_TRY(ll_probe_lane(&request.lane, call));
    if (!wanted.count)
        LL_TRY(default_capability(&wanted, call->arena, &request));
    bool served = false;
    LL_EACH (capability, wanted)
        served |= ll_targets_fitting(call->arena, &code.targets, *capability).count > 0;
    LL_EACH (capability, wanted) {
        ll_scan scan;
        ll_record record;
        request.capability = *capability;
        if (served && !ll_targets_fitting(call->arena, &code.targets, *capability).count) {
            ll_print_notice(ll_format(call->arena, "%s has no code for compute capability %s, so that is not scanned",
                                      path, ll_capability_text(call->arena, *capability)));
            continue;
        }
        LL_TRY_IN(ll_scan_measure(&scan, call->arena, &request), "%s", path);
        LL_TRY(ll_scan_mint(&record, &output.mint, &scan));
        print_scan(&output.report, &scan, &record.id);
    }
    return ll_probe_finish(&output, call);
}

const ll_command ll_scan_command = {
    .name = "resources",
    .usage = "PATH [--for CAPABILITY]",
    .summary = "record each kernel's registers, spills and local memory",
    .about = "Scans the kernels of a PTX file, a cubin, a fat binary or a shared library, taking from each module the "
             "image that\n"
             "a driver would. A scan for this GPU's compute capability is measured; any other is compile-only.",
    .flags =
        (const ll_flag[]){{"for", "CAPABILITY",
                           "the physical compute capabilities, as in 9.0,12.1 (default: the GPU's); may be repeated"},
                          {"name", "NAME", "what to call the file (default: its name)"},
                          {"ptxas", "PATH", "the assembler for PTX (default: from PATH, CUDA_HOME or /usr/local/cuda)"},
                          LL_GPU_FLAG,
                          {0}},
    .fewest_operands = 1,
    .most_operands = 1,
    .run = run,
};
