#include "probes/mint/device.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/common/print.h"
#include "cli/mint/output.h"
#include "cli/probe/commands.h"
#include "rules/common/device.h"
#include "rules/common/topology.h"
#include "rules/rulebook.h"

#include <ctype.h>
#include <inttypes.h>
#include <unistd.h>

enum {
    COLUMN = 13
};

static ll_status choose_name(const char **out, const ll_call *call)
{
    char own[256] = {0};
    const ll_catalog *catalog = NULL;
    *out = ll_call_flag(call, "name");
    if (!*out && ll_call_flag(call, "cpu"))
        *out = LL_VENDOR_CPU;
    if (!*out && gethostname(own, sizeof own - 1) != 0)
        return ll_file_error("read", "this host's name (give --name)");
    *out = *out ? *out : ll_format(call->arena, "%s", own);
    if (!isalnum((unsigned char)**out))
        return ll_fail(LL_EUSAGE, "the host's name '%s' must begin with a letter or digit; give --name", *out);
    LL_TRY(ll_rulebook_catalog(&catalog));
    ll_topology read = {0};
    const ll_device *listed =
        ll_catalog_find(catalog, ll_topology_parse(&read, call->arena, *out) == LL_OK ? read.device : *out);
    if (listed && (listed->reserved_name || read.counted))
        ll_print_notice(
            ll_format(call->arena, "`--on %s` means the catalog's device, not this host; give another --name", *out));
    return LL_OK;
}

static const char *exact(ll_arena *arena, uint64_t bytes)
{
    return ll_format(arena, "%s bytes (%s)", ll_count_text(arena, bytes), ll_size_text(arena, bytes));
}

static void print_gpu(ll_buffer *out, size_t position, const ll_gpu *gpu)
{
    ll_arena *arena = out->arena;
    ll_strings peers = {0};
    LL_EACH (peer, gpu->peers)
        LL_PUSH(arena, peers, ll_format(arena, "%" PRIu64, *peer));
    ll_print_item(
        out, ll_format(arena, "GPU %zu", position), COLUMN,
        ll_format(arena, "%s, compute capability %s, %s\ntotal %s\nfree  %s\n%s memory, MIG %s, %s%s", gpu->name,
                  ll_chip_text(arena, gpu->chip), gpu->uuid, exact(arena, gpu->total_bytes),
                  gpu->busy ? ll_format(arena, "unknown: %s", gpu->busy) : exact(arena, gpu->free_bytes.value),
                  gpu->unified_memory ? "unified" : "dedicated", ll_mig_names[gpu->mig],
                  peers.count ? "peer access to " : "no peers", ll_join(arena, &peers, ", ")));
}

static void print_host(ll_buffer *out, const ll_host *host)
{
    if (host->cpu.name) {
        ll_buffer_printf(out, "%s: %s, with %s\n", host->name, host->cpu.name,
                         exact(out->arena, host->cpu.total_bytes));
        return;
    }
    if (host->no_lane) {
        ll_buffer_printf(out, "%s: no usable GPU: %s\n", host->name, host->no_lane);
        ll_buffer_puts(out, "A container needs --gpus all, and an engine that uses no GPU needs `device --cpu`.\n");
        return;
    }
    ll_buffer_printf(out, "%s: %s, driver %s, CUDA %s\n", host->name, ll_plural(out->arena, host->gpus.count, "GPU"),
                     host->driver ? host->driver : "unknown", host->cuda ? host->cuda : "unknown");
    for (size_t i = 0; i < host->gpus.count; i++)
        print_gpu(out, i, &host->gpus.items[i]);
}

static ll_status run(ll_call *call)
{
    const char *name = NULL;
    ll_probe_output output;
    ll_host host;
    LL_TRY(choose_name(&name, call));
    LL_TRY(ll_probe_begin(&output, call, "device"));
    host = (ll_host){.name = name};
    LL_TRY(ll_call_flag(call, "cpu") ? ll_cpu_measure(&host.cpu, call->arena)
                                     : ll_host_measure(&host, call->arena, name));
    LL_TRY(ll_host_mint(&output.mint, &host));
    print_host(&output.report, &host);
    return ll_probe_finish(&output, call);
}

const ll_command ll_device_command = {
    .name = "device",
    .usage = "[--name NAME] [--cpu]",
    .summary = "record this host's GPUs and their exact memory",
    .about =
        "Records each GPU that CUDA shows here, or why there is none. Once it is imported, `loadline check --on NAME`\n"
        "uses these exact figures.",
    .flags =
        (const ll_flag[]){{"name", "NAME", "what to call this host (default: its host name, or cpu)"},
                          {"cpu", NULL, "record the processor and the memory instead, for an engine that uses no GPU"},
                          {0}},
    .run = run,
};
