#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/common/print.h"
#include "receipts/capability.h"
#include "rules/common/device.h"
#include "rules/rulebook.h"

static json_t *catalog_json(ll_arena *arena, const ll_catalog *catalog)
{
    json_t *rows = json_array();
    LL_EACH (device, *catalog)
        rows = ll_json_push(rows, json_pack("{ss so ss ss sb s{so so} ss s{ss ss ss}}", "name", device->name, "aliases",
                                            ll_json_strings(&device->aliases), "vendor", device->vendor, "capability",
                                            ll_capability_text(arena, device->capability), "unified_memory",
                                            device->unified_memory, "capacity_bytes", "low",
                                            ll_json_integer(device->capacity.low), "high",
                                            ll_json_integer(device->capacity.high), "strength",
                                            ll_strength_name(device->strength), "sources", "low", device->low_source,
                                            "high", device->source, "capability", device->source));
    return json_pack("{so}", "devices", rows);
}

static size_t footnote(ll_strings *notes, ll_arena *arena, const char *source)
{
    for (size_t i = 0; i < notes->count; i++)
        if (ll_equal(notes->items[i], source))
            return i + 1;
    LL_PUSH(arena, *notes, source);
    return notes->count;
}

static ll_status run(ll_call *call)
{
    const ll_catalog *catalog = NULL;
    ll_strings notes = {0};
    LL_TRY(ll_rulebook_catalog(&catalog));
    if (call->json)
        return ll_call_print_json(call, catalog_json(call->arena, catalog));
    ll_buffer_printf(&call->out, "%-13s %17s  %10s  %s\n", "device", "capacity", "capability",
                     "sources: low, high and capability");
    LL_EACH (device, *catalog) {
        size_t high = footnote(&notes, call->arena, device->source),
               low = footnote(&notes, call->arena, device->low_source);
        ll_buffer_printf(&call->out, "%-13s %17s  %10s  [%zu], [%zu]%s\n", device->name,
                         ll_interval_text(call->arena, device->capacity),
                         ll_capability_text(call->arena, device->capability), low, high,
                         device->unified_memory ? "; unified memory" : "");
    }
    ll_buffer_puts(&call->out, "\nOnly the high end can refuse.\n");
    LL_EACH (device, *catalog)
        if (device->rebuilt_gib.known)
            ll_buffer_printf(&call->out, "%s\n", ll_device_namesake_text(call->arena, device, 0));
    for (size_t i = 0; i < notes.count; i++)
        ll_print_item(&call->out, ll_format(call->arena, "[%zu]", i + 1), 7, notes.items[i]);
    return LL_OK;
}

const ll_command ll_devices_command = {
    .name = "devices",
    .usage = "",
    .summary = "the device catalog, with the source of each figure",
    .about =
        "Lists the devices that --on knows, with the capacity and the compute capability of each. A capacity is an\n"
        "interval, and only its high end can refuse. For any other device, `loadline-probe device` measures a host.",
    .run = run,
};
