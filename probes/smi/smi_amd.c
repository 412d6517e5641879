/* `amd-smi static --json`. Its versions differ in the top level and in how they write a size. */
#include "base/text.h"
#include "probes/smi/smi.h"

#include <string.h>

enum {
    STRIX_HALO = 0x1151,
    LEAST_CARVE_OUT_GIB = 16
};

/* A number, "196592 MB" or {"value": 196592, "unit": "MB"}, where MB means MiB. *out stays empty for N/A. */
static ll_status read_size(ll_interval *out, ll_arena *arena, const json_t *size)
{
    const json_t *value = json_is_object(size) ? json_object_get(size, "value") : size;
    const char *unit = json_string_value(json_object_get(size, "unit"));
    const char *text = json_is_integer(value) ? ll_format(arena, "%jd", (intmax_t)json_integer_value(value))
                                              : json_string_value(value);
    *out = (ll_interval){0};
    if (!value || json_is_null(value) || (text && ll_smi__is_blank(text)))
        return LL_OK;
    if (!text)
        return ll_fail(LL_EINVALID, "its memory size is not a whole number");
    size_t digits = strspn(text, "0123456789");
    unit = text[digits] ? ll_trim(arena, text + digits) : unit ? unit : "MB";
    unit = ll_equal(unit, "MB") ? "MiB" : ll_equal(unit, "GB") ? "GiB" : unit;
    return ll_parse_reading(out, ll_format(arena, "%.*s %s", (int)digits, text, unit));
}

static ll_status read_gpu(ll_smi_gpu *out, ll_arena *arena, const json_t *entry)
{
    const json_t *asic = json_object_get(entry, "asic"), *vram = json_object_get(entry, "vram");
    const char *name = json_string_value(json_object_get(asic, "market_name"));
    const char *target = json_string_value(json_object_get(asic, "target_graphics_version"));
    const json_t *size = json_object_get(vram, "size");
    ll_gfx gfx = {0};
    if (!asic)
        return ll_fail(LL_EINVALID, "it has no name or target; save the output of amd-smi static --json");
    LL_TRY(target && !ll_smi__is_blank(target) ? ll_gfx_parse(&gfx, target) : LL_OK);
    *out = (ll_smi_gpu){.name = name && !ll_smi__is_blank(name) ? name : "AMD GPU", .chip = ll_chip_amd(gfx)};
    size = size ? size : json_object_get(vram, "vram_size");
    LL_TRY(read_size(&out->total, arena,
                     size ? size : json_object_get(json_object_get(entry, "mem_usage"), "total_vram")));
    if (gfx.code == STRIX_HALO) {
        /* A small figure is the firmware's carve-out, and the GPU then works in the host's memory. */
        out->name = "AMD Strix Halo";
        out->total = out->total.low < LEAST_CARVE_OUT_GIB * LL_GIB ? (ll_interval){0} : out->total;
    } else if (!out->total.low) { /* its name would not tell a partition from a whole card */
        return ll_fail(LL_EINVALID, "it has no memory size; save the whole output of amd-smi static --json");
    }
    return LL_OK;
}

bool ll_smi_is_amd_json(const char *text)
{
    return strstr(text, "\"asic\"") || strstr(text, "\"gpu_data\"") || strstr(text, "\"mem_usage\"");
}

ll_status ll_smi__read_amd(ll_smi_report *out, ll_arena *arena, const char *text)
{
    json_t *root = NULL;
    LL_TRY_IN(ll_json_parse(&root, arena, ll_span_of(text)), "amd-smi's JSON");
    const json_t *list = json_is_array(root) ? root : json_object_get(root, "gpu_data");
    for (size_t i = 0; i < (list ? json_array_size(list) : 1); i++) {
        ll_smi_gpu gpu;
        LL_TRY_IN(read_gpu(&gpu, arena, list ? json_array_get(list, i) : root), "GPU %zu", i);
        LL_PUSH(arena, out->gpus, gpu);
        LL_TRY(ll_smi__check_counts(out, &(ll_strings){0}));
    }
    return out->gpus.count ? LL_OK : ll_fail(LL_EINVALID, "amd-smi listed no GPU");
}
