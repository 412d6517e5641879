#include "probes/smi/smi.h"

#include "base/budget.h"
#include "base/punctuation.h"
#include "base/text.h"

#include <string.h>

enum {
    MOST_BYTES = 16 << 20,
    MOST_LINES = 500000,
    MOST_SEPARATORS = 2000000, /* of cells and words, each of which is copied */
    MOST_GPUS = 4096
};

ll_status ll_smi__check_counts(const ll_smi_report *report, const ll_strings *instances)
{
    LL_TRY(ll_require_at_most(report->gpus.count, MOST_GPUS, "GPUs; of repeated samples, keep one"));
    return ll_require_at_most(instances->count, MOST_GPUS, "MIG devices");
}

static ll_status check_size(const char *text)
{
    size_t lines = 0, separators = 0, size = strlen(text);
    LL_TRY(ll_require_at_most(size, MOST_BYTES, "bytes"));
    for (size_t i = 0; i < size; i++) {
        lines += text[i] == '\n' || (text[i] == '\r' && text[i + 1] != '\n');
        separators += strchr(",;|<\t", text[i]) || (text[i] == ' ' && text[i + 1] != ' ');
    }
    LL_TRY(ll_require_at_most(lines, MOST_LINES, "lines"));
    return ll_require_at_most(separators, MOST_SEPARATORS, "cells and words");
}

bool ll_smi__is_blank(const char *cell)
{
    static const char *const blanks[] = {
        "N/A",         "Not Supported",     "ERR!", "Unknown Error", "Insufficient Permissions",
        "GPU is lost", "GPU requires reset"};
    for (size_t i = 0; i < LL_COUNT(blanks); i++)
        if (strcasestr(cell, blanks[i]))
            return true;
    return false;
}

ll_status ll_smi__read_cell(ll_interval *out, const char *cell)
{
    *out = (ll_interval){0};
    return ll_smi__is_blank(cell) ? LL_OK : ll_parse_reading(out, cell);
}

/* `free` prints no unit unless asked to, but a GPU host's memory in one unit is far from any in the next. */
static ll_interval read_free(ll_arena *arena, const ll_strings *lines)
{
    static const char *const units[] = {"GiB", "MiB", "KiB", "B"};
    ll_interval memory = {0};
    LL_EACH (line, *lines) {
        ll_strings words = ll_split(arena, *line, " \t");
        if (words.count < 4 || !ll_equal(words.items[0], "Mem:"))
            continue;
        uint64_t figure = 0;
        size_t unit = 0;
        bool bare = ll_parse_count(&figure, words.items[1]) == LL_OK;
        for (; figure >= 8192 && unit + 1 < LL_COUNT(units); unit++)
            figure /= 1024;
        if (ll_parse_reading(&memory, ll_format(arena, "%s%s", words.items[1], bare ? units[unit] : "B")) != LL_OK)
            return (ll_interval){0};
        if (!bare) /* `free -h` may round up */
            memory.low -= ll_min(memory.low, memory.high - memory.low + 1);
    }
    return memory;
}

/* Without the colours and no-break spaces that copying from a terminal or a web page brings. */
static const char *plain(ll_arena *arena, const char *text)
{
    ll_buffer kept = {.arena = arena};
    while (*text) {
        if (ll_starts_with(text, "\x1B[")) {
            text += 2 + strspn(text + 2, "0123456789;?");
            text += *text != '\0';
        } else {
            size_t run = strcspn(text + 1, "\x1B") + 1;
            ll_buffer_add(&kept, text, run);
            text += run;
        }
    }
    return ll_text_as_typed(arena, ll_buffer_text(&kept));
}

static ll_status explain_nothing(const char *text)
{
    static const struct {
        const char *sign, *meaning;
    } known[] = {
        {"NVIDIA-SMI has failed", "nvidia-smi could not reach the driver, so it printed no reading"},
        {"Failed to initialize NVML", "nvidia-smi could not reach the driver, so it printed no reading"},
        {"No devices were found", "nvidia-smi found no device, so it printed no reading"},
        {"(UUID: GPU-", "this is the output of nvidia-smi -L, which has no memory figure"},
        {"CPU Affinity", "this is the output of nvidia-smi topo, which has no memory figure"},
    };
    if (strstr(text, "ROCm") || strstr(text, "AMD-SMI") || strstr(text, "MARKET_NAME"))
        return ll_fail(LL_EINVALID,
                       "of AMD's tools, Loadline reads only JSON; save the output of amd-smi static --json");
    const char *meaning = "it holds no reading of a GPU's memory";
    for (size_t i = 0; i < LL_COUNT(known); i++)
        if (strstr(text, known[i].sign))
            meaning = known[i].meaning;
    return ll_fail(LL_EINVALID, "%s; save the output of nvidia-smi -q on a host with a working GPU", meaning);
}

ll_status ll_smi_read(ll_smi_output *out, ll_arena *arena, const char *text)
{
    LL_TRY(check_size(text));
    text = plain(arena, text);
    ll_strings lines = ll_split(arena, text, "\r\n");
    *out = (ll_smi_output){.host_memory = read_free(arena, &lines)};
    if (ll_smi_is_amd_json(text))
        return ll_smi__read_amd(&out->report, arena, text);
    /* The forms that say most come first, because a file may hold several. */
    LL_TRY(ll_smi__read_xml(&out->report, arena, text));
    if (!out->report.gpus.count)
        LL_TRY(ll_smi__read_query(&out->report, arena, &lines));
    if (!out->report.gpus.count)
        LL_TRY(ll_smi__read_table(&out->report, arena, &lines));
    if (!out->report.gpus.count)
        LL_TRY(ll_smi__read_csv(&out->report, arena, &lines));
    LL_TRY(ll_arena_status(arena));
    return out->report.gpus.count ? LL_OK : explain_nothing(text);
}
