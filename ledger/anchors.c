#include "ledger/anchors.h"

#include "base/file.h"
#include "base/text.h"
#include "receipts/head.h"

#include "receipts/digest.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define OWN ".own"

const char *ll_anchors_locate(ll_arena *arena, const char *folder)
{
    const char *state = NULL, *absolute = NULL;
    ll_digest name;
    if (ll_xdg_folder(&state, arena, "XDG_STATE_HOME", ".local/state") != LL_OK ||
        ll_path_resolve(&absolute, arena, folder) != LL_OK || ll_digest_of(&name, ll_span_of(absolute)) != LL_OK)
        return NULL;
    return ll_format(arena, "%s/loadline/%.32s", state, name.hex);
}

static const char *path_of(ll_arena *arena, const char *place, ll_anchor anchor)
{
    return ll_format(arena, "%s/%s%s", place, anchor.writer, anchor.own ? OWN : "");
}

ll_anchors ll_anchors_read(ll_arena *arena, const char *place, bool only_own)
{
    ll_anchors anchors = {0};
    ll_strings names = {0};
    if (!place || ll_list_folder(&names, arena, place) != LL_OK)
        return anchors;
    LL_EACH (name, names) {
        ll_span text;
        ll_anchor anchor = {.writer = ll_copy(arena, *name, strcspn(*name, ".")), .own = ll_ends_with(*name, OWN)};
        if (strlen(anchor.writer) != LL_WRITER_LENGTH || (!anchor.own && (only_own || strchr(*name, '.'))))
            continue;
        /* One that a power cut left empty promises nothing. */
        if (ll_file_read(&text, arena, path_of(arena, place, anchor), 64) != LL_OK ||
            ll_parse_count(&anchor.size, text.data) != LL_OK)
            anchor.size = 0;
        LL_PUSH(arena, anchors, anchor);
    }
    return anchors;
}

/* Not synced: an anchor that lags is safe, and every write to a ledger would wait for it. */
bool ll_anchor_write(ll_arena *arena, const char *place, ll_anchor anchor)
{
    if (!place || ll_make_folders(arena, place, 0700) != LL_OK)
        return false;
    const char *draft = ll_format(arena, "%s/draft.%s.%jd", place, anchor.writer, (intmax_t)getpid());
    FILE *file = fopen(draft, "we");
    if (!file)
        return false;
    bool written = fprintf(file, "%" PRIu64, anchor.size) > 0;
    written = fclose(file) == 0 && written && rename(draft, path_of(arena, place, anchor)) == 0;
    if (!written)
        unlink(draft);
    return written;
}

void ll_anchor_remove(ll_arena *arena, const char *place, ll_anchor anchor)
{
    if (place)
        unlink(path_of(arena, place, anchor));
}
