#include "cli/common/scan_view.h"

#include "base/text.h"

#include <string.h>

static const char *const headings[LL_RESOURCE_COUNT] = {"regs",     "stack",       "spill st",
                                                        "spill ld", "driver regs", "local"};

void ll_figures_print_heading(ll_buffer *out)
{
    for (size_t i = 0; i < LL_RESOURCE_COUNT; i++)
        ll_buffer_printf(out, "  %s", headings[i]);
}

void ll_figures_print(ll_buffer *out, const ll_maybe figures[LL_RESOURCE_COUNT])
{
    for (size_t i = 0; i < LL_RESOURCE_COUNT; i++)
        ll_buffer_printf(out, " %*s", (int)strlen(headings[i]) + 1,
                         figures[i].known ? ll_count_text(out->arena, figures[i].value) : "-");
}

static uint64_t local_memory(const ll_kernel_entry *entry)
{
    return ll_max(entry->figures[LL_STACK_BYTES].value, entry->figures[LL_LOCAL_BYTES].value);
}

static int compare_need(const void *a, const void *b)
{
    uint64_t left = local_memory(a), right = local_memory(b);
    return left != right ? (left > right ? -1 : 1) : ll_kernel_entry_compare(a, b);
}

void ll_kernel_entries_print(ll_buffer *out, const ll_kernel_entries *entries, size_t most)
{
    ll_kernel_entries shown = {0};
    LL_EACH (entry, *entries)
        LL_PUSH(out->arena, shown, *entry);
    if (shown.count > most) {
        LL_SORT(shown, compare_need);
        shown.count = most;
    }
    ll_buffer_printf(out, "  %-12s", "target");
    ll_figures_print_heading(out);
    ll_buffer_printf(out, "  %-12s  kernel\n", "digest");
    LL_EACH (entry, shown) {
        ll_buffer_printf(out, "  %-12s", ll_target_text(out->arena, entry->target));
        ll_figures_print(out, entry->figures);
        ll_buffer_printf(out, "  %.12s  %s\n", entry->digest.hex, entry->name);
    }
    if (shown.count < entries->count)
        ll_buffer_printf(out, "  and %s more, which need no more local memory; --json lists them\n",
                         ll_count_text(out->arena, entries->count - shown.count));
}
