#include "cli/views/fix.h"

#include "base/text.h"
#include "cli/common/print.h"
#include "rules/serve.h"

#include <string.h>

enum {
    COLUMN = 5
};

/* A command of several lines is not indented, since that could change what its quotes hold. */
static void print_command(ll_buffer *out, const char *command)
{
    ll_buffer_printf(out, "%*s$ %s\n", COLUMN, "", command);
}

static void print_fix(ll_buffer *out, const ll_case *one, const ll_fix *fix, size_t number)
{
    ll_arena *arena = out->arena;
    const char *batch = ll_settings_get(&fix->changes.flags, "max-num-seqs");
    uint64_t most = 0; /* where the batch holds fewer than the KV cache, what the fix gives up says so already */
    bool capped = batch && ll_parse_count(&most, batch) == LL_OK && most < fix->outlook.requests.value;
    const char *capacity = fix->outlook.requests.known && !capped
                               ? ll_format(arena, " It should hold %s of full length at once.",
                                           ll_plural(arena, fix->outlook.requests.value, "request"))
                               : "";
    ll_buffer_puts(out, "\n");
    ll_print_item(out, ll_format(arena, "%zu.", number), COLUMN,
                  ll_visible(arena, ll_format(arena, "%s%s.", ll_upper(arena, ll_copy(arena, fix->summary, 1)),
                                              fix->summary + 1)));
    ll_print_item(out, "", COLUMN, ll_visible(arena, ll_format(arena, "%s%s", fix->gives_up, capacity)));
    if (one->request.container.spec) /* its command is the manifest's, where the flags above are to be changed */
        return;
    print_command(out, fix->command);
    if (strstr(fix->command, ":?}\""))
        ll_print_item(out, "", COLUMN, "Secrets were replaced by variables, which you must set first.");
    if (fix->other_hosts) {
        ll_print_item(out, "", COLUMN, ll_other_hosts_text(fix->other_hosts));
        print_command(out, fix->other_hosts);
    }
}

void ll_fixes_print(ll_buffer *out, const ll_case *one, const ll_fixes *fixes)
{
    if (fixes->why_none)
        ll_print_paragraphs(out, ll_format(out->arena, "%s\n", ll_visible(out->arena, fixes->why_none)));
    LL_EACH (fix, fixes->options)
        print_fix(out, one, fix, (size_t)(fix - fixes->options.items) + 1);
}
