#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/common/print.h"
#include "rules/common/device.h"
#include "rules/rulebook.h"

#include <inttypes.h>

static json_t *device_json(ll_arena *arena, const ll_device *device)
{
    return json_pack("{ss so ss ss? ss? sb s{so so} ss s{ss ss ss} ss so ss? ss?}", "name", device->name, "aliases",
                     ll_json_strings(&device->aliases), "vendor", ll_chip_vendor_name(device->chip), "capability",
                     ll_chip_capability_text(arena, device->chip), "target",
                     ll_gfx_text(arena, ll_chip_gfx(device->chip)), "unified_memory", device->unified_memory,
                     "capacity_bytes", "low", ll_json_integer(device->capacity.low), "high",
                     ll_json_integer(device->capacity.high), "strength", ll_strength_name(device->strength), "sources",
                     "low", device->low_source, "high", device->source, "capability", device->source, "class",
                     ll_device_class_names[device->class], "usual_per_host", ll_json_integer(device->usual_per_host),
                     "mig_profile", device->profile, "mig_card", device->card);
}

static void print_class(ll_buffer *out, const ll_catalog *catalog, ll_chip_vendor vendor, ll_device_class class,
                        const char *title)
{
    enum {
        COLUMNS = 3
    };
    ll_strings cells = {0};
    LL_EACH (device, *catalog)
        if (device->chip.vendor == vendor && (vendor == LL_CHIP_AMD || device->class == class))
            LL_PUSH(out->arena, cells,
                    ll_format(out->arena, vendor == LL_CHIP_AMD ? "%-14s %3" PRIu64 " %7s" : "%-17s %3" PRIu64 " %4s",
                              device->name, device->capacity.high / LL_GIB, ll_chip_text(out->arena, device->chip)));
    size_t lines = (cells.count + COLUMNS - 1) / COLUMNS;
    ll_buffer_printf(out, "\n%s\n", title);
    for (size_t line = 0; line < lines; line++) {
        for (size_t i = line; i < cells.count; i += lines)
            ll_buffer_printf(out, "%s%s", i == line ? "  " : "     ", cells.items[i]);
        ll_buffer_puts(out, "\n");
    }
}

static const char *profiles_of(ll_arena *arena, const ll_catalog *catalog, const ll_device *card)
{
    ll_strings profiles = {0};
    LL_EACH (slice, *catalog)
        if (ll_equal(slice->card, card->name))
            LL_PUSH(arena, profiles, slice->profile);
    return ll_join(arena, &profiles, " ");
}

static void print_catalog(ll_buffer *out, const ll_catalog *catalog)
{
    ll_buffer_puts(
        out, "Each GPU is listed with its name for --on, its memory in GiB and its compute capability or target.\n");
    print_class(out, catalog, LL_CHIP_NVIDIA, LL_DEVICE_DATA_CENTER, "Data center");
    print_class(out, catalog, LL_CHIP_NVIDIA, LL_DEVICE_REGIONAL, "Regional variants");
    print_class(out, catalog, LL_CHIP_NVIDIA, LL_DEVICE_WORKSTATION, "Workstation");
    print_class(out, catalog, LL_CHIP_NVIDIA, LL_DEVICE_DESKTOP, "Desktop");
    print_class(out, catalog, LL_CHIP_AMD, LL_DEVICE_CLASSES, "AMD");
    ll_buffer_puts(out, "\nA MIG slice is named by its card and profile, as in --on h100-1g.10gb.\n"
                        "`loadline devices NAME` shows a GPU's MIG profiles and the source of each figure.\n"
                        "For a GPU that is not listed, save the output of nvidia-smi or amd-smi and give --on FILE.\n");
}

static void print_device(ll_buffer *out, const ll_catalog *catalog, const ll_device *device)
{
    ll_arena *arena = out->arena;
    const char *profiles = profiles_of(arena, catalog, device), *namesake = ll_device_namesake_text(arena, device, 0);
    const char *const items[][2] = {
        {"also called", ll_join(arena, &device->aliases, ", ")},
        {"memory",
         ll_format(arena, "%s%s; only the high end can refuse a model", ll_interval_text(arena, device->capacity),
                   device->unified_memory ? ", shared with the host" : "")},
        {ll_device_is_amd(device) ? "target" : "capability", ll_chip_text(arena, device->chip)},
        {"MIG profiles", profiles},
        {"low end from", device->low_source},
        {"the rest from", device->source},
        {"note", namesake       ? namesake
                 : device->note ? device->note
                                : ""},
    };
    ll_buffer_printf(out, "%s\n", device->name);
    for (size_t i = 0; i < LL_COUNT(items); i++)
        if (*items[i][1])
            ll_print_item(out, ll_format(arena, "  %s", items[i][0]), 17, items[i][1]);
}

/* A name that fits several sizes shows them all. */
static ll_status choose(ll_catalog *out, ll_arena *arena, const ll_catalog *catalog, const char *name)
{
    ll_strings sizes = ll_catalog_sizes(catalog, arena, name), near = ll_catalog_suggest(catalog, arena, name);
    const ll_device *device = ll_catalog_find(catalog, name);
    *out = (ll_catalog){0};
    LL_EACH (other, *catalog)
        if (other == device || ll_strings_have(&sizes, other->name))
            LL_PUSH(arena, *out, *other);
    return out->count ? LL_OK
                      : ll_fail(LL_ERROR, "'%s' is not in the catalog; %s%s", name,
                                near.count ? "try " : "`loadline devices` lists it", ll_join(arena, &near, " or "));
}

static ll_status run(ll_call *call)
{
    const ll_catalog *catalog = NULL;
    LL_TRY(ll_rulebook_catalog(&catalog));
    ll_catalog chosen = *catalog;
    LL_TRY(call->operands.count ? choose(&chosen, call->arena, catalog, call->operands.items[0]) : LL_OK);
    if (call->json) {
        json_t *rows = json_array();
        LL_EACH (device, chosen)
            rows = ll_json_push(rows, device_json(call->arena, device));
        return ll_call_print_json(call, json_pack("{so}", "devices", rows));
    }
    if (!call->operands.count)
        print_catalog(&call->out, catalog);
    else
        LL_EACH (device, chosen)
            print_device(&call->out, catalog, device);
    return LL_OK;
}

const ll_command ll_devices_command = {
    .name = "devices",
    .usage = "[NAME]",
    .summary = "list the GPUs that --on knows",
    .about =
        "Lists the GPUs in the catalog, with the memory and compute capability of each. With a name, it shows that\n"
        "GPU's MIG profiles and the source of each figure.",
    .most_operands = 1,
    .run = run,
};
