#include "probes/mint/device.h"

#include "base/file.h"
#include "base/text.h"

#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

/* Arm kernels give no model name. */
static const char *model_name(ll_arena *arena)
{
    ll_span text = {"", 0};
    struct utsname system = {0};
    const char *line =
        ll_file_read(&text, arena, "/proc/cpuinfo", 16 * LL_MIB) == LL_OK ? strstr(text.data, "model name") : NULL;
    const char *colon = line ? strchr(line, ':') : NULL;
    if (colon)
        return ll_trim(arena, ll_copy(arena, colon + 1, strcspn(colon + 1, "\n")));
    return uname(&system) == 0 ? ll_format(arena, "%s", system.machine) : "unknown";
}

ll_status ll_cpu_measure(ll_cpu *out, ll_arena *arena)
{
    static const char *const limits[] = {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"};
    long pages = sysconf(_SC_PHYS_PAGES), size = sysconf(_SC_PAGESIZE);
    bool undefined = pages <= 0 || size <= 0;
    *out = (ll_cpu){model_name(arena), ll_mul(&undefined, (uint64_t)pages, (uint64_t)size)};
    for (size_t i = 0; i < LL_COUNT(limits); i++) {
        ll_span text;
        uint64_t limit = 0;
        if (ll_file_read(&text, arena, limits[i], 64) == LL_OK &&
            ll_parse_count(&limit, ll_trim(arena, text.data)) == LL_OK && limit)
            out->total_bytes = ll_min(out->total_bytes, limit);
    }
    return ll_bytes_status(undefined, "the host's memory");
}
