#include "core/records/scan_operand.h"

#include "base/file.h"
#include "base/text.h"

#include <string.h>

bool ll_scan_operand_is_path(const ll_evidence *evidence, const char *text)
{
    LL_EACH (scan, evidence->scans)
        if (ll_equal(scan->name, text))
            return false;
    return strchr(text, '/') && ll_exists(text);
}

ll_status ll_scan_operand(const ll_scan **out, ll_arena *arena, const ll_evidence *evidence, const char *text)
{
    ll_span bytes;
    ll_digest digest;
    if (!ll_scan_operand_is_path(evidence, text))
        return ll_scans_find(out, arena, evidence, text);
    LL_TRY(ll_file_read(&bytes, arena, text, 4 * LL_GIB));
    LL_TRY(ll_digest_of(&digest, bytes));
    if (ll_scans_find(out, arena, evidence, digest.hex) == LL_OK)
        return LL_OK;
    return ll_fail(LL_ENOTFOUND,
                   "no trusted scan is of %s as it is now (%.12s); import what `loadline-probe resources %s` writes",
                   text, digest.hex, ll_shell_word(arena, text));
}
