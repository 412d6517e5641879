#include "cli/views/launch.h"

#include "base/text.h"
#include "cli/common/print.h"
#include "cli/views/cause.h"
#include "rules/engine/settings.h"
#include "rules/rulebook.h"

#include <string.h>
#include <unistd.h>

enum {
    MOST_SHOWN = 2
};

void ll_kv_print(ll_buffer *out, const ll_row *row)
{
    ll_arena *arena = out->arena;
    const ll_kv *kv = &row->kv;
    ll_strings figures = {0};
    if (kv->bytes.high)
        LL_PUSH(arena, figures, ll_interval_text(arena, kv->bytes));
    if (kv->tokens.known)
        LL_PUSH(arena, figures, ll_plural(arena, kv->tokens.value, "token"));
    if (figures.count)
        ll_print_item(out, "KV cache", LL_VERDICT_COLUMN,
                      ll_format(arena, "%s on the GPU that has least; measured in %s", ll_join(arena, &figures, ", "),
                                kv->evidence.count == 1 ? ll_format(arena, "launch %.12s", kv->evidence.items[0].hex)
                                                        : ll_format(arena, "%zu launches", kv->evidence.count)));
}

const char *ll_shortcut_text(const ll_row *row)
{
    LL_EACH (match, row->launches) {
        if (match->launch->form == LL_LAUNCH_INCONCLUSIVE)
            continue;
        if (match->differs == LL_OTHER_RUNTIME && row->runtime.kind != LL_RUNTIME_RECORDED)
            return "A launch of this was measured. It counts once --runtime names its installation.";
        if (match->differs == LL_UNKNOWN_CONTENT && row->candidate->checkpoint.manifest.origin == LL_ORIGIN_DISK &&
            !row->seals.count)
            return "A launch of the same layout was measured. `loadline seal` would tell whether it had these weights.";
        break;
    }
    return NULL;
}

void ll_other_launches_print(ll_buffer *out, const ll_row *row)
{
    ll_arena *arena = out->arena;
    size_t shown = 0;
    ll_strings digests = {0};
    LL_EACH (match, row->launches) {
        if (match->launch->form == LL_LAUNCH_INCONCLUSIVE)
            continue;
        if (!match->differs || shown == MOST_SHOWN)
            break;
        bool unnamed = match->differs == LL_OTHER_RUNTIME && row->runtime.kind != LL_RUNTIME_RECORDED;
        ll_print_item(
            out, shown++ ? "" : "launches", LL_VERDICT_COLUMN,
            ll_format(arena,
                      unnamed ? "%.12s %s with these options. A launch counts for one installation, so name it: %s"
                              : "%.12s %s, but does not count here. It had %s",
                      match->launch->record.hex, ll_launch_form_name(match->launch->form),
                      ll_visible(arena, ll_join(arena, &match->differences, "; "))));
    }
    LL_EACH (digest, row->installations)
        LL_PUSH(arena, digests, ll_format(arena, "%.12s", digest->hex));
    if (digests.count)
        ll_print_item(
            out, "runtimes", LL_VERDICT_COLUMN,
            ll_format(
                arena,
                "A launch verifies one installation, never a whole release. For --runtime, these were measured: %s",
                ll_join(arena, &digests, ", ")));
}

void ll_other_rehearsal_print(ll_buffer *out, const ll_row *row)
{
    ll_arena *arena = out->arena;
    LL_EACH (match, row->rehearsals) {
        if (match->rehearsal->outcome == LL_REHEARSAL_INCONCLUSIVE)
            continue;
        bool only_runtime = match->differences.count == 1 && ll_starts_with(match->differences.items[0], "--runtime ");
        if (match->differs)
            ll_print_item(
                out, "rehearsal", LL_VERDICT_COLUMN,
                ll_format(arena, "%.12s %s, but does not count here. It had %s%s", match->rehearsal->record.hex,
                          match->rehearsal->outcome == LL_REHEARSAL_PASSED ? "passed" : "was rejected",
                          ll_visible(arena, ll_join(arena, &match->differences, "; ")),
                          only_runtime ? ". Check with that flag if you deploy the runtime that was rehearsed." : ""));
        return;
    }
}

void ll_note_own_variables(ll_arena *arena, const ll_row *row)
{
    const ll_options *asked = &row->candidate->options;
    const ll_rulebook *rulebook = NULL;
    ll_strings names = {0};
    if (ll_rulebook_get(&rulebook) != LL_OK)
        return;
    for (char *const *entry = environ; *entry; entry++) {
        ll_setting variable = ll_setting_split(arena, *entry);
        if (!ll_settings_get(&asked->env, variable.name) && ll_variable_steers(arena, asked->server, variable.name) &&
            !ll_variable_is_inert(arena, rulebook->profiles, &variable, &(ll_settings){0}))
            LL_PUSH(arena, names, variable.name);
    }
    LL_SORT(names, ll_compare_strings);
    if (names.count)
        ll_print_notice(ll_format(arena,
                                  "this shell sets %s, which is not part of the check unless you give it with --env",
                                  ll_join(arena, &names, " and ")));
}
