#include "cli/views/scan_pair.h"

#include "base/text.h"
#include "cli/common/print.h"
#include "rules/kernel_table.h"

enum {
    COLUMN = 11
};

static const char *change_name(const ll_kernel_change *change)
{
    return !change->before ? "added" : !change->after ? "removed" : "changed";
}

static const char *name_of(const ll_kernel_change *change)
{
    return (change->after ? change->after : change->before)->name;
}

static const char *differences(ll_arena *arena, const ll_kernel_entry *before, const ll_kernel_entry *after)
{
    ll_strings parts = {0};
    if (before && ll_target_compare(&before->target, &after->target) != 0)
        LL_PUSH(
            arena, parts,
            ll_format(arena, "%s -> %s", ll_target_text(arena, before->target), ll_target_text(arena, after->target)));
    if (before && !ll_digest_same(&before->digest, &after->digest))
        LL_PUSH(arena, parts, "other code");
    for (size_t i = 0; i < LL_RESOURCE_COUNT; i++) {
        ll_maybe was = before ? before->figures[i] : ll_some(0), now = after->figures[i];
        if (was.known && now.known && was.value != now.value)
            LL_PUSH(arena, parts,
                    ll_format(arena, "%s %s%s%s", ll_resource_names[i], before ? ll_count_text(arena, was.value) : "",
                              before ? " -> " : "", ll_count_text(arena, now.value)));
    }
    return ll_join(arena, &parts, ", ");
}

static void print_side(ll_buffer *out, const char *label, const ll_scan *scan)
{
    ll_print_item(out, label, COLUMN,
                  ll_format(out->arena, "%s@%.12s on %s, %s (scan %.12s)", scan->name, scan->file.hex,
                            ll_capability_text(out->arena, scan->capability),
                            scan->compile_only ? "compile-only" : "measured", scan->record.hex));
}

static void print_change(ll_buffer *out, const ll_kernel_change *change)
{
    ll_print_item(out, change_name(change), COLUMN, name_of(change));
    if (change->after)
        ll_print_item(out, change->rose ? "  rose" : "", COLUMN,
                      differences(out->arena, change->before, change->after));
}

void ll_scan_pair_print(ll_buffer *out, const ll_scan_pair *pair, bool ratchet)
{
    ll_arena *arena = out->arena;
    ll_buffer_printf(out, "%s%s changed, added or removed, and %s unchanged. Spills or local memory rose in %s.\n",
                     !ratchet           ? ""
                     : pair->diff.risen ? "RATCHET FAILED   "
                                        : "RATCHET HOLDS   ",
                     ll_plural(arena, pair->diff.changes.count, "kernel"), ll_count_text(arena, pair->diff.unchanged),
                     pair->diff.risen ? ll_count_text(arena, pair->diff.risen) : "none");
    print_side(out, "old", pair->sides[0]);
    print_side(out, "new", pair->sides[1]);
    if (ll_digest_same(&pair->sides[0]->file, &pair->sides[1]->file))
        ll_print_item(out, "", COLUMN, "They are the same build.");
    ll_buffer_puts(out, pair->diff.changes.count ? "\n" : "");
    LL_EACH (change, pair->diff.changes)
        if (change->rose)
            print_change(out, change);
    LL_EACH (change, pair->diff.changes)
        if (!change->rose)
            print_change(out, change);
}

static json_t *side_json(ll_arena *arena, const ll_scan *scan)
{
    return json_pack("{ss ss ss ss ss}", "id", scan->record.hex, "name", scan->name, "sha256", scan->file.hex,
                     "capability", ll_capability_text(arena, scan->capability), "state",
                     ll_cell_state_name(scan->compile_only ? LL_CELL_COMPILE_ONLY : LL_CELL_MEASURED));
}

json_t *ll_scan_pair_json(ll_arena *arena, const ll_scan_pair *pair)
{
    json_t *changes = json_array();
    LL_EACH (change, pair->diff.changes)
        changes = ll_json_push(
            changes, json_pack("{ss ss sb so? so?}", "change", change_name(change), "name", name_of(change), "rose",
                               change->rose, "old", change->before ? ll_kernel_entry_json(arena, change->before) : NULL,
                               "new", change->after ? ll_kernel_entry_json(arena, change->after) : NULL));
    return json_pack("{so so so so so}", "old", side_json(arena, pair->sides[0]), "new",
                     side_json(arena, pair->sides[1]), "unchanged", ll_json_integer(pair->diff.unchanged), "risen",
                     ll_json_integer(pair->diff.risen), "changes", changes);
}
