#include "core/records/bundle_files.h"

#include "base/caller.h"
#include "base/file.h"
#include "base/lines.h"
#include "base/text.h"
#include "receipts/bundle.h"

#include <string.h>

enum {
    DEEPEST_FOLDER = 8,
    MOST_SEARCHED = 128 << 20, /* bytes of a file that may be anything, such as weights; the largest record fits */
    MOST_NAMED = 20
};

typedef struct {
    ll_arena *arena;
    ll_strings bundles, passed_over;
} search;

/* False at the end of the file too. */
static bool search_line(bool *found, size_t *searched, ll_lines *lines)
{
    ll_arena *scratch = NULL;
    ll_bundle holds = {0};
    ll_span line = {0};
    bool read = ll_arena_new(&scratch) == LL_OK && ll_lines_next(&line, scratch, lines) == LL_OK && line.data;
    if (read && strstr(line.data, "\"payload\"") && ll_bundle_read_line(&holds, scratch, line) == LL_OK)
        *found = holds.records.count && holds.records.items[0].kind != LL_KIND_UNKNOWN;
    *searched += line.size + 1;
    ll_arena_free(scratch);
    return read;
}

static bool holds_a_record(const char *path)
{
    ll_arena *scratch = NULL;
    ll_lines *lines = NULL;
    bool found = false;
    bool more = ll_is_plain_file(path) && ll_arena_new(&scratch) == LL_OK &&
                ll_lines_open(&lines, scratch, path, MOST_SEARCHED) == LL_OK;
    for (size_t searched = 0; more && !found && searched < MOST_SEARCHED;)
        more = search_line(&found, &searched, lines);
    ll_arena_free(scratch);
    return found;
}

static ll_status search_folder(search *job, const char *folder, size_t depth)
{
    ll_strings names;
    LL_TRY(ll_list_folder(&names, job->arena, folder));
    LL_EACH (name, names) {
        const char *path = ll_path_join(job->arena, folder, *name), *ending = strcasestr(*name, ".jsonl");
        if (ending && ll_matches_any(job->arena, ending + strlen(".jsonl"), ".gz .zst .xz .bz2"))
            return ll_fail(LL_EINVALID, "%s is compressed; unpack it, since it may hold a failure or a retraction",
                           path);
        if ((ending && !ending[strlen(".jsonl")]) || holds_a_record(path))
            LL_PUSH(job->arena, job->bundles, path);
        else if (**name != '.' && ll_is_folder(path))
            LL_TRY(depth < DEEPEST_FOLDER ? search_folder(job, path, depth + 1)
                                          : ll_fail(LL_EINVALID, "%s is nested too deeply: the limit is %d folders",
                                                    path, DEEPEST_FOLDER));
        /* A volume of Kubernetes keeps what its links point at in folders whose names begin with two dots. */
        else if (!ll_matches_any(job->arena, *name, ".git .gitignore .gitattributes .gitkeep README README.md ..*"))
            LL_PUSH(job->arena, job->passed_over, path);
    }
    return LL_OK;
}

static void name_passed_over(const search *job)
{
    for (size_t i = 0; i < ll_min(job->passed_over.count, MOST_NAMED); i++)
        ll_notice(ll_format(job->arena, "--evidence: %s was left out: %s", job->passed_over.items[i],
                            ll_is_folder(job->passed_over.items[i])
                                ? "it is a hidden folder"
                                : "no line of it is a signed record. A bundle is plain text, one record a line"));
    if (job->passed_over.count > MOST_NAMED)
        ll_notice(ll_format(job->arena, "--evidence: %zu more were left out", job->passed_over.count - MOST_NAMED));
}

ll_status ll_bundles_find(ll_strings *out, ll_arena *arena, const char *path)
{
    search job = {.arena = arena};
    if (ll_exists(path) && !ll_is_folder(path))
        LL_PUSH(arena, job.bundles, path);
    else
        LL_TRY(search_folder(&job, path, 0));
    name_passed_over(&job);
    *out = job.bundles;
    return out->count ? ll_arena_status(arena) : ll_fail(LL_EINVALID, "%s has no .intoto.jsonl bundle", path);
}
