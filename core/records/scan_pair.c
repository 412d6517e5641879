#include "core/records/scan_pair.h"

#include "base/text.h"
#include "core/records/scan_operand.h"
#include "rules/kernel_table.h"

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
ll_status ll_scan_pair_find(ll_scan_pair *out, ll_arena *arena, const ll_evidence *evidence, const char *const *texts,
                            unsigned capability)
{
    const ll_scan **sides = out->sides;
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
    out->diff = ll_scans_compare(arena, sides[0], sides[1]);
    return LL_OK;
}

/* One scan on both sides is an unchanged build, or a new one that nobody scanned. A path or a second scan tells. */
static bool is_known_unchanged(const ll_evidence *evidence, const ll_scan *both, const char *const *texts)
{
    bool scanned_twice = false;
    LL_EACH (scan, evidence->scans)
        scanned_twice |=
            scan != both && ll_digest_same(&scan->file, &both->file) && scan->capability == both->capability;
    return !ll_equal(texts[0], texts[1]) && (scanned_twice || ll_scan_operand_is_path(evidence, texts[1]));
}

ll_status ll_scan_pair_check_ratchet(const ll_scan_pair *pair, ll_arena *arena, const ll_evidence *evidence,
                                     const char *const *texts)
{
    const ll_scan *const *sides = pair->sides;
    if (sides[0] == sides[1] && !is_known_unchanged(evidence, sides[0], texts))
        return ll_fail(LL_ERROR,
                       "both name scan %.12s, so --ratchet would compare nothing; name the old build by its digest, "
                       "and the new one by its path, as in ./FILE",
                       sides[0]->record.hex);
    if (sides[0]->capability != sides[1]->capability)
        return ll_fail(LL_ERROR, "--ratchet needs one compute capability, and these scans are for %s and %s",
                       ll_capability_text(arena, sides[0]->capability),
                       ll_capability_text(arena, sides[1]->capability));
    if (pair->diff.lost && !pair->diff.risen)
        return ll_fail(LL_ERROR,
                       "--ratchet cannot compare them: the old scan has %s and the new one has not, for some kernel; "
                       "scan both alike",
                       pair->diff.lost);
    return LL_OK;
}
