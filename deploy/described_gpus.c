#include "deploy/described_gpus.h"

#include "base/file.h"
#include "base/text.h"
#include "deploy/yaml.h"
#include "probes/smi/smi.h"
#include "rules/common/unsupported.h"
#include "rules/rulebook.h"

#include <string.h>

enum {
    MOST_GPUS = 1024
};

/* A name that was cut short, or whose memory is another variant's, is nobody's: a wrong card is worse than none. */
static void recognize(ll_smi_gpu *gpu, const ll_catalog *catalog, ll_interval host_memory)
{
    const ll_device *device = strstr(gpu->name, "...") ? NULL : ll_catalog_identify(catalog, gpu->name, gpu->total);
    if (!device || (ll_chip_has_target(gpu->chip) && !ll_chips_same(gpu->chip, device->chip)) ||
        (gpu->total.high && (gpu->total.high < device->capacity.low || gpu->total.low > device->capacity.high)))
        return;
    gpu->device = device->name;
    if (device->unified_memory && !gpu->total.high && host_memory.low <= device->capacity.high)
        gpu->pool = host_memory;
}

ll_status ll_smi_report_read(ll_smi_report *out, ll_arena *arena, const char *text)
{
    ll_smi_output output;
    const ll_catalog *catalog = NULL;
    LL_TRY(ll_smi_read(&output, arena, text));
    LL_TRY(ll_rulebook_catalog(&catalog));
    *out = output.report;
    LL_EACH (gpu, out->gpus)
        recognize(gpu, catalog, output.host_memory);
    return LL_OK;
}

static ll_status add_card(ll_host *host, ll_arena *arena, const json_t *card)
{
    ll_status status = LL_OK;
    ll_fields fields = ll_fields_of(&status, card);
    const char *name = ll_yaml_word(arena, json_object_get(card, "device"));
    if (name && ll_unsupported_hardware(arena, name)) { /* its other keys cannot be NVIDIA's */
        LL_PUSH(arena, host->gpus, (ll_gpu){.name = name});
        return LL_OK;
    }
    ll_fields_allow(fields, LL_CAPACITY_REPORT_KEYS " count");
    ll_capacity_report report = ll_field_capacity_report(fields);
    uint64_t count = ll_or(ll_field_count(fields, "count", LL_OPTIONAL), 1);
    LL_TRY(status);
    if (!count || count > MOST_GPUS - host->gpus.count)
        return ll_fail(LL_EINVALID, "'count' must be at least 1, and a file can describe at most %d GPUs", MOST_GPUS);
    if (report.capacity.high < LL_GIB)
        return ll_fail(LL_EINVALID, "'capacity' is less than 1 GiB; check its unit");
    for (; count; count--)
        LL_PUSH(arena, host->gpus, ll_capacity_report_gpu(&report));
    return LL_OK;
}

static ll_status read_cards(ll_host *host, ll_arena *arena, ll_span text)
{
    json_t *root = NULL;
    LL_TRY(ll_yaml_parse(&root, arena, text));
    const json_t *list = json_is_array(root) ? root : json_object_get(root, "devices");
    if (!json_array_size(list))
        return add_card(host, arena, root);
    for (size_t i = 0; i < json_array_size(list); i++)
        LL_TRY_IN(add_card(host, arena, json_array_get(list, i)), "GPU %zu", i + 1);
    return LL_OK;
}

static ll_status read_smi(ll_host *host, ll_arena *arena, ll_span text)
{
    ll_smi_report report;
    LL_TRY(ll_smi_report_read(&report, arena, text.data));
    host->driver = report.driver;
    LL_EACH (gpu, report.gpus)
        LL_PUSH(arena, host->gpus, ll_smi_gpu_described(gpu));
    return LL_OK;
}

static ll_status read_file(ll_topology *topology, ll_arena *arena)
{
    ll_span text;
    ll_host *host = ll_arena_alloc(arena, 1, sizeof *host);
    if (!host)
        return ll_fail_memory();
    *host = (ll_host){.name = topology->device, .described = true};
    LL_TRY(ll_file_read_text(&text, arena, ll_path_expand(arena, host->name), 16 * LL_MIB));
    /* nvidia-smi prints no key in lower case or in quotes. Wrong keys count, so that the error can name them. */
    bool written = ll_matches_any(arena, text.data, "*device:* *capacity:* *name:* *memory:* *\":*") &&
                   !ll_matches_any(arena, text.data, "*NVIDIA-SMI* *NVSMI?LOG* *<nvidia_smi_log*") &&
                   !ll_smi_is_amd_json(text.data);
    LL_TRY_IN(written ? read_cards(host, arena, text) : read_smi(host, arena, text), "%s", ll_path_shown(host->name));
    topology->described = host;
    return ll_arena_status(arena);
}

ll_status ll_topology_read(ll_topology *out, ll_arena *arena, const char *text)
{
    if (ll_topology_names_file(text) && ll_is_plain_file(text)) /* "8xh100.txt" begins with no count */
        *out = (ll_topology){.device = text, .text = text, .hosts = 1, .per_host = 1};
    else if (ll_topology_parse(out, arena, text) != LL_OK)
        return LL_EUSAGE;
    return ll_topology_names_file(out->device) ? read_file(out, arena) : LL_OK;
}
