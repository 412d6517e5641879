#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/common/print.h"
#include "cli/scan_operand.h"
#include "cli/trail/diff_standing.h"
#include "rules/cells.h"
#include "rules/ratchet.h"

enum {
    EXIT_RATCHET = 3,
    COLUMN = 11
};

static ll_capabilities scanned_for(ll_arena *arena, const ll_evidence *evidence, const ll_scan *file, const char *text)
{
    ll_capabilities scanned = {0};
    LL_EACH (scan, evidence->scans)
        if (ll_scan_has_id(file, text) ? scan == file : ll_digest_same(&scan->file, &file->file))
            ll_capabilities_add(&scanned, arena, scan->capability);
    return scanned;
}

/* The one capability that both sides were scanned for, or 0. */
static unsigned only_shared(const ll_capabilities scanned[2])
{
    unsigned shared = 0, count = 0;
    LL_EACH (capability, scanned[0])
        if (ll_capabilities_have(&scanned[1], *capability)) {
            shared = *capability;
            count++;
        }
    return count == 1 ? shared : 0;
}

/* An id means that scan. A name, a path or a file's digest means its measured scan, or else its compile-only one. */
static ll_status choose(const ll_scan *sides[2], ll_arena *arena, const ll_evidence *evidence, const char *const *texts,
                        unsigned capability)
{
    ll_capabilities scanned[2];
    for (size_t i = 0; i < 2; i++) {
        LL_TRY(ll_scan_operand(&sides[i], arena, evidence, texts[i]));
        scanned[i] = scanned_for(arena, evidence, sides[i], texts[i]);
    }
    capability = capability ? capability : only_shared(scanned);
    for (size_t i = 0; i < 2; i++) {
        if (ll_scan_has_id(sides[i], texts[i]))
            continue;
        if (!capability && scanned[i].count > 1)
            return ll_fail(LL_EUSAGE, "%s was scanned for several compute capabilities; say which with --for",
                           texts[i]);
        ll_cell cell = ll_cell_judge(arena, &(ll_evidence){.scans = evidence->scans}, &sides[i]->file,
                                     capability ? capability : sides[i]->capability, INT64_MAX);
        if (!cell.scan)
            return ll_fail(LL_ERROR, "%s on %s is %s", texts[i], ll_capability_text(arena, cell.capability),
                           cell.state == LL_CELL_CONFLICT ? "in conflict; name one scan by its id" : "not scanned");
        sides[i] = cell.scan;
    }
    return LL_OK;
}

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

/* Those that rose come first. */
static void print_text(ll_buffer *out, const ll_scan *const sides[2], const ll_scan_diff *diff, bool ratchet)
{
    ll_arena *arena = out->arena;
    ll_buffer_printf(out, "%s%s changed, added or removed, and %s unchanged. Spills or local memory rose in %s.\n",
                     !ratchet      ? ""
                     : diff->risen ? "RATCHET FAILED   "
                                   : "RATCHET HOLDS   ",
                     ll_plural(arena, diff->changes.count, "kernel"), ll_count_text(arena, diff->unchanged),
                     diff->risen ? ll_count_text(arena, diff->risen) : "none");
    print_side(out, "old", sides[0]);
    print_side(out, "new", sides[1]);
    if (ll_digest_same(&sides[0]->file, &sides[1]->file))
        ll_print_item(out, "", COLUMN, "They are the same build.");
    ll_buffer_puts(out, diff->changes.count ? "\n" : "");
    LL_EACH (change, diff->changes)
        if (change->rose)
            print_change(out, change);
    LL_EACH (change, diff->changes)
        if (!change->rose)
            print_change(out, change);
}

static json_t *side_json(ll_arena *arena, const ll_scan *scan)
{
    return json_pack("{ss ss ss ss ss}", "id", scan->record.hex, "name", scan->name, "sha256", scan->file.hex,
                     "capability", ll_capability_text(arena, scan->capability), "state",
                     ll_cell_state_name(scan->compile_only ? LL_CELL_COMPILE_ONLY : LL_CELL_MEASURED));
}

static json_t *diff_json(ll_arena *arena, const ll_scan *const sides[2], const ll_scan_diff *diff)
{
    json_t *changes = json_array();
    LL_EACH (change, diff->changes)
        changes = ll_json_push(
            changes, json_pack("{ss ss sb so? so?}", "change", change_name(change), "name", name_of(change), "rose",
                               change->rose, "old", change->before ? ll_kernel_entry_json(arena, change->before) : NULL,
                               "new", change->after ? ll_kernel_entry_json(arena, change->after) : NULL));
    return json_pack("{so so so so so}", "old", side_json(arena, sides[0]), "new", side_json(arena, sides[1]),
                     "unchanged", ll_json_integer(diff->unchanged), "risen", ll_json_integer(diff->risen), "changes",
                     changes);
}

/* One scan on both sides is an unchanged build, or else a new one that nobody scanned. A path or a second scan tells.
 */
static bool is_known_unchanged(const ll_evidence *evidence, const ll_scan *both, const char *const *texts)
{
    bool scanned_twice = false;
    LL_EACH (scan, evidence->scans)
        scanned_twice |=
            scan != both && ll_digest_same(&scan->file, &both->file) && scan->capability == both->capability;
    return !ll_equal(texts[0], texts[1]) && (scanned_twice || ll_scan_operand_is_path(evidence, texts[1]));
}

/* A ratchet that cannot see a rise must not pass. */
static ll_status check_comparable(const ll_call *call, const ll_evidence *evidence, const ll_scan *const sides[2],
                                  const ll_scan_diff *diff)
{
    ll_arena *arena = call->arena;
    if (sides[0] == sides[1] && !is_known_unchanged(evidence, sides[0], call->operands.items))
        return ll_fail(LL_ERROR,
                       "both name scan %.12s, so the ratchet would compare nothing; name the old build by its digest, "
                       "and the new one by its path, as in ./FILE",
                       sides[0]->record.hex);
    if (sides[0]->capability != sides[1]->capability)
        return ll_fail(LL_ERROR, "a ratchet needs one compute capability, and these scans are for %s and %s",
                       ll_capability_text(arena, sides[0]->capability),
                       ll_capability_text(arena, sides[1]->capability));
    if (diff->lost && !diff->risen)
        return ll_fail(LL_ERROR,
                       "the ratchet cannot tell: the old scan has %s and the new one has not, for some kernel; scan "
                       "both alike",
                       diff->lost);
    return LL_OK;
}

static ll_status diff_scans(ll_call *call)
{
    const char *given = ll_call_flag(call, "for");
    bool ratchet = ll_call_flag(call, "ratchet") != NULL;
    unsigned capability = 0;
    ll_session session;
    ll_evidence evidence;
    const ll_scan *sides[2] = {NULL, NULL};
    if (given && ll_capability_parse(&capability, given) != LL_OK)
        return ll_wrap(LL_EUSAGE, "--for");
    LL_TRY(ll_session_open(&session, call));
    LL_TRY(ll_scans_load(&evidence, &session));
    LL_TRY(choose(sides, call->arena, &evidence, call->operands.items, capability));
    ll_scan_diff diff = ll_scans_compare(call->arena, sides[0], sides[1]);
    if (ratchet)
        LL_TRY(check_comparable(call, &evidence, sides, &diff));
    call->exit_code = ratchet && diff.risen ? EXIT_RATCHET : 0;
    if (call->json)
        return ll_call_print_json(call, diff_json(call->arena, sides, &diff));
    print_text(&call->out, sides, &diff, ratchet);
    return LL_OK;
}

static ll_status run(ll_call *call)
{
    static const ll_flag of_check[] = {LL_JUDGING_FLAGS};
    if (ll_diff_is_of_standings(call))
        return ll_diff_standings(call);
    bool judging = call->engine_flags.count > 0;
    for (size_t i = 0; i < LL_COUNT(of_check); i++)
        judging |= ll_call_flag(call, of_check[i].name) != NULL;
    if (judging)
        return ll_fail(LL_EUSAGE,
                       "check's arguments need something to compare with: --since TIME or --versus \"ARGS\"");
    LL_EACH (word, call->rest)
        LL_PUSH(call->arena, call->operands, *word);
    if (call->operands.count != 2)
        return ll_fail(LL_EUSAGE,
                       "diff needs OLD NEW, two kernel scans; or --since or --versus with check's arguments");
    return diff_scans(call);
}

const ll_command ll_diff_command = {
    .name = "diff",
    .usage = "--since TIME [--until TIME] CHECK-ARGS\n--versus \"ARGS\" CHECK-ARGS\nOLD NEW [--ratchet]",
    .summary = "why a standing differs between two times or two subjects; or the kernels that differ between two scans",
    .about =
        "With --since or --versus it judges `check`'s arguments twice, and names what differs: the subject, names,\n"
        "causes, answers, obligations, figures and records. It exits 0 whatever the standings.\n\n"
        "OLD NEW compares two scans of kernel resources. Each is a scan's id, a file's digest or path, or a name,\n"
        "which means its latest build. A pin is no scan, and takes no part.",
    .flags = (const ll_flag[]){{"since", "TIME", "the earlier moment, or a span before now such as 7d"},
                               {"until", "TIME", "the later one (default: now)"},
                               {"versus", "\"ARGS\"", "arguments to lay over the others for the second subject"},
                               LL_JUDGING_FLAGS,
                               {"ratchet", NULL,
                                "exit 3 if a kernel's spills, stack or local bytes rose, or a new kernel has any"},
                               {"for", "CAPABILITY", "which scan of each file, where it has several"},
                               {0}},
    .most_operands = 2,
    .takes_engine_flags = true,
    .takes_rest = true,
    .run = run,
};
