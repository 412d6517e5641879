#include "ledger/anchors.h"

#include "base/file.h"
#include "base/text.h"
#include "receipts/head.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define OWN ".own"

enum {
    LARGEST_NOTES = 256 << 20
};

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
    /* The address tells the threads of one process apart. */
    const char *draft = ll_format(arena, "%s/draft.%s.%jd.%p", place, anchor.writer, (intmax_t)getpid(), (void *)arena);
    FILE *file = fopen(draft, "we");
    if (!file)
        return false;
    bool written = fprintf(file, "%" PRIu64, anchor.size) > 0;
    written = fclose(file) == 0 && written && rename(draft, path_of(arena, place, anchor)) == 0;
    if (!written)
        unlink(draft);
    return written;
}

static const char *notes_of(ll_arena *arena, const char *place, const char *writer)
{
    return ll_format(arena, "%s/%s.commits", place, writer);
}

void ll_anchor_remove(ll_arena *arena, const char *place, ll_anchor anchor)
{
    if (place)
        unlink(path_of(arena, place, anchor));
    if (place && anchor.own)
        unlink(notes_of(arena, place, anchor.writer));
}

/* "FROM TO ID... .", in one write. The full stop tells a whole line from one that was cut off. */
void ll_anchor_commit_note(ll_arena *arena, const char *place, const char *writer, const ll_anchor_commit *commit)
{
    ll_buffer line = {.arena = arena};
    ll_buffer_printf(&line, "\n%" PRIu64 " %" PRIu64, commit->from, commit->to);
    LL_EACH (id, commit->irreplaceable)
        ll_buffer_printf(&line, " %s", id->hex);
    ll_buffer_puts(&line, " .");
    if (!place || commit->from == commit->to || commit->irreplaceable.count > LL_MOST_NOTED ||
        ll_arena_status(arena) != LL_OK)
        return;
    int descriptor = open(notes_of(arena, place, writer), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (descriptor < 0)
        return;
    ssize_t written = write(descriptor, line.data, line.size);
    (void)written; /* without its note, a commit counts as a loss */
    close(descriptor);
}

static bool read_commit(ll_anchor_commit *out, ll_arena *arena, const char *line, uint64_t size)
{
    ll_strings words = ll_split(arena, line, " ");
    *out = (ll_anchor_commit){0};
    bool wanted = words.count >= 3 && ll_equal(words.items[words.count - 1], ".") &&
                  ll_parse_count(&out->from, words.items[0]) == LL_OK &&
                  ll_parse_count(&out->to, words.items[1]) == LL_OK && out->to > size;
    for (size_t i = 2; wanted && i < words.count - 1; i++) {
        ll_digest id = {{0}};
        wanted = ll_digest_parse(&id, words.items[i]) == LL_OK;
        LL_PUSH(arena, out->irreplaceable, id);
    }
    return wanted;
}

ll_anchor_commits ll_anchor_commits_read(ll_arena *arena, const char *place, const char *writer, uint64_t size)
{
    ll_anchor_commits commits = {0};
    ll_span text;
    if (!place || ll_file_read(&text, arena, notes_of(arena, place, writer), LARGEST_NOTES) != LL_OK)
        return commits;
    ll_strings lines = ll_split(arena, text.data, "\n");
    LL_EACH (line, lines) {
        ll_anchor_commit commit;
        if (read_commit(&commit, arena, *line, size))
            LL_PUSH(arena, commits, commit);
    }
    return commits;
}
