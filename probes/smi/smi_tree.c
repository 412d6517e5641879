/* nvidia-smi -q and its XML are one tree in two spellings. Both are read as a series of nodes with their paths. */
#include "probes/smi/smi.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

enum {
    DEEPEST = 16
};

typedef struct {
    ll_arena *arena;
    ll_smi_report *report;
    const char *path[DEEPEST];
    ll_smi_gpu gpu;
    bool open, has_memory; /* of that GPU */
    ll_strings instances;  /* its GPU instances so far: the compute instances of one share its memory */
    bool repeated;         /* the MIG device being read is in one of them */
} reader;

static ll_status close_gpu(reader *it)
{
    if (it->open && !it->has_memory)
        return ll_fail(LL_EINVALID, "GPU %zu has no FB memory total: the output is cut off, or left that section out",
                       it->report->gpus.count);
    if (it->open)
        LL_PUSH(it->arena, it->report->gpus, it->gpu);
    it->open = it->has_memory = it->repeated = false;
    it->instances = (ll_strings){0};
    return LL_OK;
}

/* `depth` counts from a GPU, which is 0. Names are as the XML spells them. */
static ll_status visit(reader *it, size_t depth, const char *name, const char *value)
{
    if (depth >= DEEPEST)
        return LL_OK;
    it->path[depth] = name;
    LL_TRY(ll_smi__check_counts(it->report, &it->instances));
    if (depth == 0) {
        if (ll_equal(name, "driver_version") || ll_equal(name, "kmd_version"))
            it->report->driver =
                isdigit((unsigned char)*value) ? ll_copy(it->arena, value, strcspn(value, " ")) : it->report->driver;
        if (!ll_equal(name, "gpu"))
            return LL_OK;
        LL_TRY(close_gpu(it));
        it->gpu = (ll_smi_gpu){.name = "unnamed GPU"};
        it->open = true;
        return LL_OK;
    }
    if (!ll_equal(it->path[0], "gpu"))
        return LL_OK;
    const char *parent = it->path[depth - 1];
    if (depth == 1 && ll_equal(name, "product_name") && *value)
        it->gpu.name = value;
    if (ll_equal(parent, "mig_mode") && ll_starts_with(name, "current"))
        it->gpu.mig = ll_equal(value, "Enabled");
    if (ll_equal(parent, "mig_device") && ll_equal(name, "gpu_instance_id")) {
        it->repeated = ll_strings_have(&it->instances, value);
        LL_PUSH(it->arena, it->instances, value);
    }
    if (!ll_ends_with(parent, "fb_memory_usage"))
        return LL_OK;
    if (depth == 2 && ll_equal(name, "reserved"))
        return ll_smi__read_cell(&it->gpu.reserved, value);
    if (!ll_equal(name, "total"))
        return LL_OK;
    ll_interval total;
    LL_TRY(ll_smi__read_cell(&total, value));
    if (depth == 2) {
        it->gpu.total = total;
        it->has_memory = true;
    } else if (total.high && !it->repeated) {
        LL_PUSH(it->arena, it->gpu.slices, total);
    }
    return LL_OK;
}

static const char *as_tag(ll_arena *arena, const char *label)
{
    return ll_swap(arena, ll_lower(arena, ll_trim(arena, label)), ' ', '_');
}

static bool starts_gpu(const char *line)
{
    return ll_starts_with(line, "GPU ") && strspn(line + 4, "0123456789abcdefABCDEF:.") >= strlen("0000:00:00.0");
}

ll_status ll_smi__read_query(ll_smi_report *out, ll_arena *arena, const ll_strings *lines)
{
    reader it = {.arena = arena, .report = out};
    size_t indents[DEEPEST] = {0}, depth = 0;
    LL_EACH (line, *lines) {
        size_t indent = strspn(*line, " \t");
        const char *text = *line + indent, *colon = strchr(text, ':');
        if (!*text)
            continue;
        if (it.open && strstr(text, "NVSMI LOG"))
            break; /* a second report, as `nvidia-smi -q -l` prints, shows the same GPUs */
        if (starts_gpu(text) && !strstr(text, ": ")) {
            indents[depth = 0] = indent;
            LL_TRY(visit(&it, 0, "gpu", ""));
            continue;
        }
        while (depth > 0 && indent <= indents[depth])
            depth--;
        if (it.open && indent > indents[depth] && depth + 1 < DEEPEST)
            indents[++depth] = indent;
        const char *name = as_tag(arena, colon ? ll_copy(arena, text, (size_t)(colon - text)) : text);
        if (depth || !ll_equal(name, "gpu"))
            LL_TRY_IN(visit(&it, depth, name, colon ? ll_trim(arena, colon + 1) : ""), "%s", name);
    }
    return close_gpu(&it);
}

ll_status ll_smi__read_xml(ll_smi_report *out, ll_arena *arena, const char *text)
{
    const char *at = strstr(text, "<nvidia_smi_log");
    if (!at)
        return LL_OK;
    reader it = {.arena = arena, .report = out};
    size_t depth = 0;
    while ((at = strchr(at + 1, '<'))) {
        const char *end = ll_starts_with(at, "<!--") ? strstr(at, "-->") : strchr(at, '>');
        if (!end)
            break;
        if (at[1] == '/' && depth-- == 0)
            return close_gpu(&it);
        if (isalpha((unsigned char)at[1]) && end[-1] != '/') {
            const char *name = ll_copy(arena, at + 1, strcspn(at + 1, " \t\r\n>"));
            const char *value = ll_trim(arena, ll_copy(arena, end + 1, strcspn(end + 1, "<")));
            LL_TRY_IN(visit(&it, depth++, name, value), "<%s>", name);
        }
        at = end;
    }
    return ll_fail(LL_EINVALID, "the XML is cut off before </nvidia_smi_log>");
}
