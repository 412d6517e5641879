#include "cli/views/cell.h"

#include "base/text.h"
#include "cli/common/print.h"
#include "cli/common/scan_view.h"

enum {
    NOTE_COLUMN = 8
};

/* The targets that a cell has figures for; without figures, those of the file that would fit. */
static ll_targets targets_of(ll_arena *arena, const ll_cell_table *table, const ll_cell *cell)
{
    ll_targets targets = {0};
    if (cell->scan)
        LL_EACH (entry, cell->scan->entries)
            ll_targets_add(&targets, arena, entry->target);
    else
        targets = ll_targets_fitting(arena, &table->file->carried, cell->capability);
    return targets;
}

static void print_line(ll_buffer *out, const ll_cell *cell, const ll_target *target)
{
    ll_kernel_entries entries = {0};
    ll_maybe most[LL_RESOURCE_COUNT];
    if (cell->scan && target)
        LL_EACH (entry, cell->scan->entries)
            if (ll_target_compare(&entry->target, target) == 0)
                LL_PUSH(out->arena, entries, *entry);
    for (size_t i = 0; i < LL_RESOURCE_COUNT; i++)
        most[i] = ll_kernel_entries_most(&entries, (ll_resource)i);
    ll_buffer_printf(out, "  %-5s %-13s %-12s %7s", ll_capability_text(out->arena, cell->capability),
                     ll_cell_state_name(cell->state), target ? ll_target_text(out->arena, *target) : "none fits",
                     entries.count ? ll_count_text(out->arena, entries.count) : "-");
    ll_figures_print(out, most);
    if (cell->scan)
        ll_buffer_printf(out, "  %.12s", cell->scan->record.hex);
    ll_buffer_puts(out, "\n");
}

static const char *note_of(ll_arena *arena, const ll_cell *cell)
{
    const ll_pin *pin = cell->pin;
    ll_strings ids = {0};
    if (cell->state == LL_CELL_PINNED)
        return ll_format(arena, "uses the figures of %s, from %s until %s: %s",
                         ll_capability_text(arena, cell->scan->capability), ll_time_text(arena, pin->made),
                         ll_time_text(arena, pin->expires), pin->reason);
    if (cell->state != LL_CELL_CONFLICT)
        return pin ? ll_format(arena, "its pin expired at %s", ll_time_text(arena, pin->expires)) : NULL;
    LL_EACH (id, cell->evidence)
        LL_PUSH(arena, ids, ll_format(arena, "%.12s", id->hex));
    return ll_format(arena, "these scans disagree, and `loadline diff` shows how: %s", ll_join(arena, &ids, ", "));
}

static void print_cell(ll_buffer *out, const ll_cell_table *table, const ll_cell *cell)
{
    ll_targets targets = targets_of(out->arena, table, cell);
    const char *note = note_of(out->arena, cell);
    if (!targets.count)
        print_line(out, cell, NULL);
    LL_EACH (target, targets)
        print_line(out, cell, target);
    if (note)
        ll_print_item(out, "", NOTE_COLUMN, note);
}

static void print_table(ll_buffer *out, const ll_cell_table *table, bool entries)
{
    ll_strings owed = {0};
    ll_buffer_printf(out, "%s@%.12s: the most that any kernel needs\n  %-5s %-13s %-12s %7s", table->file->name,
                     table->file->file.hex, "cc", "state", "target", "kernels");
    ll_figures_print_heading(out);
    ll_buffer_puts(out, "  scan\n");
    LL_EACH (cell, table->cells) {
        print_cell(out, table, cell);
        if (cell->compiled)
            print_cell(
                out, table,
                &(ll_cell){.capability = cell->capability, .state = LL_CELL_COMPILE_ONLY, .scan = cell->compiled});
        if (ll_capabilities_have(table->required, cell->capability) && !ll_cell_is_filled(cell))
            LL_PUSH(out->arena, owed, ll_capability_text(out->arena, cell->capability));
    }
    if (owed.count)
        ll_buffer_printf(
            out, "  Required, and neither measured nor pinned: %s. Run `loadline-probe resources` on such a GPU.\n",
            ll_join(out->arena, &owed, ", "));
    LL_EACH (cell, table->cells) {
        if (!entries || !cell->scan)
            continue;
        ll_buffer_printf(out, "\n  %s, %s\n", ll_capability_text(out->arena, cell->capability),
                         ll_cell_state_name(cell->state));
        ll_kernel_entries_print(out, &cell->scan->entries, SIZE_MAX);
    }
}

void ll_cell_tables_print(ll_buffer *out, const ll_cell_tables *tables, bool entries)
{
    LL_EACH (table, *tables) {
        ll_buffer_puts(out, table == tables->items ? "" : "\n");
        print_table(out, table, entries);
    }
}

static json_t *pin_json(ll_arena *arena, const ll_cell *cell)
{
    const ll_pin *pin = cell->pin;
    const ll_scan *source = cell->state == LL_CELL_PINNED ? cell->scan : NULL;
    if (!pin)
        return NULL;
    return json_pack("{ss ss? ss ss so sb}", "id", pin->record.hex, "from",
                     source ? ll_capability_text(arena, source->capability) : NULL, "made",
                     ll_time_text(arena, pin->made), "expires", ll_time_text(arena, pin->expires), "reason",
                     ll_json_text(pin->reason), "expired", cell->state != LL_CELL_PINNED);
}

static json_t *cell_json(ll_arena *arena, const ll_cell_table *table, const ll_cell *cell)
{
    ll_targets targets = targets_of(arena, table, cell);
    json_t *names = json_array(), *entries = cell->scan ? json_array() : NULL;
    LL_EACH (target, targets)
        names = ll_json_push(names, json_string(ll_target_text(arena, *target)));
    if (cell->scan)
        LL_EACH (entry, cell->scan->entries)
            entries = ll_json_push(entries, ll_kernel_entry_json(arena, entry));
    return json_pack("{ss ss sb so so? so so?}", "capability", ll_capability_text(arena, cell->capability), "state",
                     ll_cell_state_name(cell->state), "required",
                     ll_capabilities_have(table->required, cell->capability), "targets", names, "pin",
                     pin_json(arena, cell), "evidence", ll_json_digests(&cell->evidence), "entries", entries);
}

json_t *ll_cell_tables_json(ll_arena *arena, const ll_cell_tables *tables)
{
    json_t *files = json_array();
    LL_EACH (table, *tables) {
        json_t *cells = json_array();
        LL_EACH (cell, table->cells)
            cells = ll_json_push(cells, cell_json(arena, table, cell));
        files = ll_json_push(
            files, json_pack("{ss ss so}", "name", table->file->name, "sha256", table->file->file.hex, "cells", cells));
    }
    return files;
}
