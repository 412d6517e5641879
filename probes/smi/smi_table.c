/*
 * nvidia-smi's default table. A GPU takes two or three lines, and a MIG device's first line has its memory:
 *
 *     |   0  NAME             On | BUS-ID        Off |        0 |      |  0   2   0   0 |  26MiB / 40448MiB | ...
 *     | N/A  42C  P0  98W / 700W |  59MiB / 81559MiB |  Default |
 *     |                          |                   |  Enabled |
 */
#include "probes/smi/smi.h"

#include "base/text.h"

#include <string.h>

/* The cells between bars. What precedes the first, such as a log's time stamp, is none. */
static ll_strings cells_of(ll_arena *arena, const char *line)
{
    ll_strings cells = {0};
    for (const char *bar = strchr(line, '|'), *next; bar && (next = strchr(bar + 1, '|')); bar = next)
        LL_PUSH(arena, cells, ll_trim(arena, ll_copy(arena, bar + 1, (size_t)(next - bar - 1))));
    return cells;
}

static ll_status read_usage(ll_interval *out, ll_arena *arena, const char *cell)
{
    const char *slash = strstr(cell, " /");
    return ll_smi__read_cell(out, slash ? ll_trim(arena, slash + 2) : cell);
}

/* The words between the index and the persistence mode, which on Windows is the driver model. */
static const char *name_in(ll_arena *arena, ll_strings words)
{
    words.items++;
    words.count -= 2;
    return ll_join(arena, &words, " ");
}

static bool is_bus(const char *cell)
{
    return strspn(cell, "0123456789abcdefABCDEF:.") >= strlen("0000:00:00.0");
}

static ll_status read_gpu(ll_smi_report *out, ll_arena *arena, const char *const *lines, size_t left, ll_strings words)
{
    ll_smi_gpu gpu = {.name = name_in(arena, words)};
    ll_strings second = left > 1 ? cells_of(arena, lines[1]) : (ll_strings){0};
    ll_strings third = left > 2 ? cells_of(arena, lines[2]) : (ll_strings){0};
    if (second.count != 3)
        return ll_fail(LL_EINVALID, "the table is cut off before the memory of GPU %s", words.items[0]);
    LL_TRY_IN(read_usage(&gpu.total, arena, second.items[1]), "the memory of GPU %s", words.items[0]);
    gpu.mig = third.count == 3 && ll_starts_with(third.items[2], "Enabled");
    LL_PUSH(arena, out->gpus, gpu);
    return ll_smi__check_counts(out, &(ll_strings){0});
}

static const char *driver_in(ll_arena *arena, const char *banner)
{
    const char *at = strstr(banner, "Version:");
    ll_strings words = ll_split(arena, at ? at : "", " \t|");
    return words.count > 1 ? words.items[1] : NULL;
}

ll_status ll_smi__read_table(ll_smi_report *out, ll_arena *arena, const ll_strings *lines)
{
    ll_strings indexes = {0}, instances = {0};
    for (size_t i = 0; i < lines->count; i++) {
        if (strstr(lines->items[i], "NVIDIA-SMI ")) {
            if (out->gpus.count)
                break; /* a second table, as `nvidia-smi -l` prints, shows the same GPUs */
            out->driver = driver_in(arena, lines->items[i]);
        }
        ll_strings cells = cells_of(arena, lines->items[i]);
        ll_strings words = ll_split(arena, cells.count ? cells.items[0] : "", " \t");
        uint64_t index = 0;
        if (words.count < 3 || ll_parse_count(&index, words.items[0]) != LL_OK)
            continue;
        if (cells.count == 3 && is_bus(cells.items[1])) {
            LL_PUSH(arena, indexes, words.items[0]);
            LL_TRY(read_gpu(out, arena, lines->items + i, lines->count - i, words));
        }
        /* The compute instances of one GPU instance share its memory. */
        const char *instance = cells.count == 4 ? ll_format(arena, "%s %s", words.items[0], words.items[1]) : NULL;
        if (!instance || ll_strings_have(&instances, instance))
            continue;
        LL_PUSH(arena, instances, instance);
        LL_TRY(ll_smi__check_counts(out, &instances));
        for (size_t gpu = 0; gpu < indexes.count && gpu < out->gpus.count; gpu++) {
            ll_interval slice = {0};
            if (!ll_equal(indexes.items[gpu], words.items[0]))
                continue;
            LL_TRY_IN(read_usage(&slice, arena, cells.items[1]), "a MIG device of GPU %s", words.items[0]);
            if (slice.high)
                LL_PUSH(arena, out->gpus.items[gpu].slices, slice);
            break;
        }
    }
    return LL_OK;
}
