#include "cli/views/gate.h"

#include "base/text.h"
#include "cli/common/print.h"

enum {
    COLUMN = 12
};

static const char *source_text(ll_arena *arena, const ll_gate_run *run)
{
    if (!run->commit)
        return ll_format(arena, "unknown: %s", run->no_commit);
    return run->dirty_count ? ll_format(arena, "%.7s, dirty: %s", run->commit,
                                        ll_gate_paths_text(arena, &run->dirty, run->dirty_count))
                            : ll_format(arena, "%.7s, clean", run->commit);
}

static const char *cards_text(ll_arena *arena, const ll_gate_run *run)
{
    ll_strings names = {0};
    LL_EACH (card, run->cards)
        if (!ll_strings_have(&names, card->name))
            LL_PUSH(arena, names, card->name);
    return names.count ? ll_format(arena, "%s, driver %s", ll_join(arena, &names, " and "),
                                   run->driver ? run->driver : "unknown")
                       : ll_format(arena, "unknown: %s", run->no_cards);
}

void ll_gate_run_print(ll_buffer *out, const ll_gate_run *run, const ll_digest *record)
{
    ll_arena *arena = out->arena;
    ll_buffer_printf(out, "\nGate '%s' %s after %.1f s. Recorded as %.12s.\n", run->name,
                     ll_gate_ending_text(arena, run->ending), (double)run->milliseconds / 1000, record->hex);
    ll_print_item(out, "commit", COLUMN, source_text(arena, run));
    ll_print_item(out, "card", COLUMN, cards_text(arena, run));
    if (run->model)
        ll_print_item(out, "model", COLUMN,
                      ll_digest_is_set(&run->model_content) ? ll_format(arena, "sha256:%s", run->model_content.hex)
                                                            : "unknown: it changed during the run");
    if (run->fail_first && !ll_gate_failed(run))
        ll_print_item(out, "note", COLUMN, "The test itself did not fail, so this cannot serve as a fail-first run.");
}
