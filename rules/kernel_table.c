#include "rules/kernel_table.h"

const char *ll_cell_state_name(ll_cell_state state)
{
    static const char *const names[] = {"unmeasured", "compile-only", "pinned", "measured", "conflict"};
    return names[state];
}

bool ll_cell_is_filled(const ll_cell *cell)
{
    return cell->state == LL_CELL_MEASURED || cell->state == LL_CELL_PINNED;
}

bool ll_scan_is_later(const ll_scan *scan, const ll_scan *other)
{
    if (!other || scan->observed_at != other->observed_at)
        return !other || scan->observed_at > other->observed_at;
    return ll_digest_compare(&scan->record, &other->record) > 0;
}

/* The compiler's figures do not count here: one host may have ptxas and another not. */
static ll_kernel_entries driver_figures(ll_arena *arena, const ll_scan *scan)
{
    ll_kernel_entries entries = {0};
    LL_EACH (entry, scan->entries) {
        ll_kernel_entry copy = *entry;
        for (size_t i = 0; i < LL_DRIVER_REGISTERS; i++)
            copy.figures[i] = (ll_maybe){0};
        LL_PUSH(arena, entries, copy);
    }
    LL_SORT(entries, ll_kernel_entry_compare);
    return entries;
}

static bool drivers_agree(ll_arena *arena, const ll_scan *a, const ll_scan *b)
{
    ll_kernel_entries left = driver_figures(arena, a), right = driver_figures(arena, b);
    bool same = left.count == right.count;
    for (size_t i = 0; same && i < left.count; i++)
        same = ll_kernel_entry_compare(&left.items[i], &right.items[i]) == 0;
    return same;
}

/* A measurement that another disputes stands in for nothing. */
static const ll_scan *source_of(ll_arena *arena, const ll_pin *pin, const ll_scans *scans)
{
    const ll_scan *source = NULL;
    LL_EACH (scan, *scans)
        if (ll_digest_same(&scan->record, &pin->from) && ll_digest_same(&scan->file, &pin->file) && !scan->compile_only)
            source = scan;
    LL_EACH (scan, *scans)
        if (source && scan != source && ll_digest_same(&scan->file, &source->file) &&
            scan->capability == source->capability && !scan->compile_only && !drivers_agree(arena, scan, source))
            return NULL;
    return source;
}

static bool lasts_longer(const ll_pin *pin, const ll_pin *other)
{
    if (!other || pin->expires != other->expires)
        return !other || pin->expires > other->expires;
    return ll_digest_compare(&pin->record, &other->record) > 0;
}

static void apply_pins(ll_cell *cell, ll_arena *arena, const ll_evidence *evidence, const ll_digest *file, ll_time at)
{
    LL_EACH (pin, evidence->pins)
        if (ll_digest_same(&pin->file, file) && pin->capability == cell->capability && pin->made <= at &&
            source_of(arena, pin, &evidence->scans) && lasts_longer(pin, cell->pin))
            cell->pin = pin;
    if (!cell->pin || at >= cell->pin->expires)
        return;
    cell->state = LL_CELL_PINNED;
    cell->scan = source_of(arena, cell->pin, &evidence->scans);
    ll_digests_add(&cell->evidence, arena, &cell->pin->record);
}

ll_cell ll_cell_judge(ll_arena *arena, const ll_evidence *evidence, const ll_digest *file, unsigned capability,
                      ll_time at)
{
    ll_cell cell = {.capability = capability};
    const ll_scan *measured = NULL, *compiled = NULL;
    bool agree = true;
    LL_EACH (scan, evidence->scans) {
        if (!ll_digest_same(&scan->file, file) || scan->capability != capability)
            continue;
        const ll_scan **latest = scan->compile_only ? &compiled : &measured;
        if (!scan->compile_only) {
            agree = agree && (!measured || drivers_agree(arena, scan, measured));
            ll_digests_add(&cell.evidence, arena, &scan->record);
        }
        if (ll_scan_is_later(scan, *latest))
            *latest = scan;
    }
    if (measured) {
        cell.state = agree ? LL_CELL_MEASURED : LL_CELL_CONFLICT;
        cell.scan = agree ? measured : NULL;
        return cell;
    }
    cell.state = compiled ? LL_CELL_COMPILE_ONLY : LL_CELL_UNMEASURED;
    cell.scan = compiled;
    apply_pins(&cell, arena, evidence, file, at);
    cell.compiled = cell.state == LL_CELL_PINNED ? compiled : NULL;
    if (cell.scan)
        ll_digests_add(&cell.evidence, arena, &cell.scan->record);
    return cell;
}
