#include "core/records/scans.h"

#include "base/text.h"
#include "rules/kernel_table.h"

#include <string.h>
#include <strings.h>

ll_status ll_scans_load(ll_evidence *out, ll_session *session)
{
    const ll_kind kinds[] = {LL_KIND_KERNEL_RESOURCE, LL_KIND_PIN};
    *out = (ll_evidence){0};
    for (size_t i = 0; i < LL_COUNT(kinds); i++) {
        ll_records records;
        LL_TRY(ll_session_select(&records, session, (ll_query){.type = ll_kind_about(kinds[i])->type}));
        LL_EACH (record, records)
            LL_TRY(ll_evidence_add(out, session->arena, record));
    }
    return LL_OK;
}

static bool begins(const ll_digest *digest, const char *text)
{
    text += ll_starts_with(text, "sha256:") ? strlen("sha256:") : 0;
    return ll_is_hex(text, 8, LL_DIGEST_LENGTH) && strncasecmp(digest->hex, text, strlen(text)) == 0;
}

static bool is_called(const ll_scan *scan, const char *text)
{
    return ll_equal(scan->name, text) || begins(&scan->file, text) || begins(&scan->record, text);
}

bool ll_scan_has_id(const ll_scan *scan, const char *text)
{
    return begins(&scan->record, text);
}

ll_status ll_scans_find(const ll_scan **out, ll_arena *arena, const ll_evidence *evidence, const char *text)
{
    ll_strings names = {0};
    *out = NULL;
    LL_EACH (scan, evidence->scans) {
        if (is_called(scan, text) && ll_scan_is_later(scan, *out))
            *out = scan;
        if (!ll_strings_have(&names, scan->name))
            LL_PUSH(arena, names, scan->name);
    }
    LL_SORT(names, ll_compare_strings);
    if (*out)
        return LL_OK;
    return ll_fail(LL_ENOTFOUND, "no trusted scan is called '%s'; %s%s", text,
                   names.count ? "there are scans of "
                               : "`loadline-probe resources FILE` makes one, for `loadline import`",
                   ll_join(arena, &names, ", "));
}
