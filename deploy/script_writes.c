#include "deploy/script_writes.h"

#include "base/file.h"
#include "base/words.h"

#include <string.h>

#define ONLY_READ                                                                                                   \
    "ls cat head tail wc du df stat file tree cmp diff jq sed readlink realpath *sum mkdir touch chmod chown sync " \
    "sleep true false : exit wait trap ulimit umask date id pwd env printenv hostname nproc free nvidia-smi for case"
/* Of the tools for buckets and the Hub, the usual options whose value is the next word. */
#define VALUED                                                                                                      \
    "--exclude --include --endpoint-url --region --profile --revision --token --repo-type --cache-dir --local-dir " \
    "--local-dir-use-symlinks --max-workers --numworkers --concurrency --transfers --config --depth --branch"
#define HUB "https://huggingface.co/"

typedef struct {
    ll_arena *arena;
    const ll_strings *words;
    ll_strings operands; /* the words after the program that are neither options nor their values */
    ll_writes found;
} reading;

static bool is(const reading *it, const char *names)
{
    return ll_matches_any(it->arena, ll_path_name(it->words->items[0]), names);
}

static bool has(const reading *it, const char *patterns)
{
    for (size_t at = 1; at < it->words->count; at++)
        if (ll_matches_any(it->arena, it->words->items[at], patterns))
            return true;
    return false;
}

/* Of the first of these options; or NULL. */
static const char *value_of(const reading *it, const char *options)
{
    for (size_t at = 1; at < it->words->count; at++) {
        const char *word = it->words->items[at], *equals = strchr(word, '=');
        if (ll_matches_any(it->arena, ll_copy(it->arena, word, strcspn(word, "=")), options))
            return equals ? equals + 1 : at + 1 < it->words->count ? it->words->items[at + 1] : NULL;
    }
    return NULL;
}

/* The operands after the first of these subcommands; none if it has no such. */
static ll_strings after(const reading *it, const char *verbs)
{
    for (size_t at = 0; at < it->operands.count; at++)
        if (ll_matches_any(it->arena, it->operands.items[at], verbs))
            return ll_words_from(&it->operands, at + 1);
    return (ll_strings){0};
}

static void add(reading *it, ll_write_kind kind, const char *path, const char *source)
{
    if (path)
        LL_PUSH(it->arena, it->found, (ll_write){path, kind, ll_path_name(it->words->items[0]), .source = source});
}

/* The target may be a folder that exists, or the name of the copy. */
static void read_copy(reading *it, ll_strings paths, const char *folder, bool deep, bool merges)
{
    if (paths.count < (folder ? 1 : 2))
        return;
    const char *target = folder ? folder : paths.items[--paths.count];
    LL_EACH (source, paths) {
        const char *name = ll_path_name(*source);
        if (merges || ll_matches_any(it->arena, *source, is(it, "rsync") ? "*/ */. ." : "*/. ."))
            add(it, LL_WRITES_TREE, target, *source);
        else if (ll_ends_with(*source, "/"))
            add(it, LL_WRITES_FOLDER, target, *source);
        else
            add(it, deep ? LL_WRITES_TREE : LL_WRITES_FILE, ll_path_join(it->arena, target, name), *source);
        if (is(it, "mv"))
            add(it, LL_WRITES_REMOVAL, *source, NULL);
    }
    bool is_file = ll_matches_any(it->arena, ll_path_name(paths.items[0]), "*.[a-z]*");
    if (!folder && !merges && paths.count == 1 && !ll_ends_with(target, "/") && !strchr(paths.items[0], '*'))
        add(it, deep && !is_file ? LL_WRITES_FOLDER : LL_WRITES_FILE, target, paths.items[0]);
}

static void read_download(reading *it, const char *repository, const char *folder)
{
    const char *revision = value_of(it, "--revision --branch");
    add(it, LL_WRITES_DOWNLOAD, folder, revision ? ll_format(it->arena, "%s@%s", repository, revision) : repository);
}

static void read_clone(reading *it, ll_strings paths)
{
    const char *from = paths.items[0];
    from = ll_copy(it->arena, from, strlen(from) - (ll_ends_with(from, ".git") ? strlen(".git") : 0));
    const char *folder = paths.count > 1 ? paths.items[paths.count - 1] : ll_path_name(from);
    if (ll_starts_with(from, HUB))
        read_download(it, from + strlen(HUB), folder);
    else
        add(it, LL_WRITES_TREE, folder, from);
}

static void read_archive(reading *it, const char *folder)
{
    const char *archive = NULL;
    LL_EACH (operand, it->operands)
        if (!archive && ll_matches_any(it->arena, *operand, "*.tar* *.tgz *.zip"))
            archive = *operand;
    add(it, folder ? LL_WRITES_TREE : LL_WRITES_FOLDER, folder ? folder : ".", archive);
}

static void read_fetch(reading *it)
{
    const char *url = NULL, *folder = value_of(it, "-P --directory-prefix --output-dir");
    LL_EACH (operand, it->operands)
        url = strstr(*operand, "://") ? *operand : url;
    for (size_t at = 2; at < it->words->count; at++)
        if (ll_matches_any(it->arena, it->words->items[at - 1], "-[oO] -[a-zA-Z]*[oO] --output --output-document") &&
            !strstr(it->words->items[at], "://"))
            add(it, LL_WRITES_FILE, it->words->items[at], url);
    add(it, LL_WRITES_FILE, value_of(it, "--output-document"), url);
    if (url && !it->found.count && (is(it, "wget") || has(it, "-O -[a-zA-Z]*O --remote-name")))
        add(it, LL_WRITES_FILE, ll_path_join(it->arena, folder ? folder : ".", ll_path_name(url)), url);
}

ll_writes ll_program_writes(ll_arena *arena, const ll_strings *words)
{
    reading it = {arena, words, {0}, {0}};
    bool deep = has(&it, "-[raR]* -[a-z][raR]* --recursive* --archive");
    for (size_t at = 1; at < words->count; at++)
        if (words->items[at][0] != '-' && !ll_matches_any(arena, words->items[at - 1], VALUED " -t"))
            LL_PUSH(arena, it.operands, words->items[at]);
    ll_strings downloaded = after(&it, "download"), cloned = after(&it, "clone");
    if (is(&it, "cp mv ln install rsync scp")) {
        read_copy(&it, it.operands, is(&it, "rsync") ? NULL : value_of(&it, "-t --target-directory"),
                  deep || is(&it, "mv ln"), has(&it, "-T -[a-z]*T"));
    } else if (is(&it, "aws gsutil gcloud s5cmd s3cmd rclone mc azcopy")) {
        bool merges = after(&it, "sync rsync mirror").count || is(&it, "rclone") || (deep && is(&it, "aws"));
        read_copy(&it, after(&it, "cp copy get sync rsync mirror"), NULL, deep, merges);
    } else if (is(&it, "hf huggingface-cli") && downloaded.count) {
        read_download(&it, downloaded.items[0], value_of(&it, "--local-dir"));
    } else if (is(&it, "git") && cloned.count) {
        read_clone(&it, cloned);
    } else if (is(&it, "tar") && has(&it, "x* -x* -[a-z]x* -[a-z][a-z]x* [zjJv]x* --extract")) {
        read_archive(&it, value_of(&it, "-C --directory"));
    } else if (is(&it, "unzip")) {
        read_archive(&it, value_of(&it, "-d"));
    } else if (is(&it, "curl wget")) {
        read_fetch(&it);
    } else if (is(&it, "rm tee truncate") ||
               (is(&it, "sed perl yq") && has(&it, "-i* -[a-z]i -[a-z]i.* --in-place* --inplace"))) {
        LL_EACH (operand, it.operands)
            add(&it, is(&it, "rm") ? LL_WRITES_REMOVAL : LL_WRITES_FILE, *operand, NULL);
    }
    return it.found;
}

bool ll_program_only_reads(ll_arena *arena, const ll_strings *words)
{
    const reading it = {arena, words, {0}, {0}};
    return is(&it, ONLY_READ) || (is(&it, "find") && !has(&it, "-delete -exec*"));
}

ll_writes ll_program_paths(ll_arena *arena, const ll_strings *words)
{
    reading it = {arena, words, {0}, {0}};
    for (size_t at = 1; at < words->count; at++) {
        ll_strings parts = ll_split(arena, words->items[at], " \t\n'\"=,;()[]");
        LL_EACH (part, parts)
            if (ll_matches_any(arena, *part, "/* ./* ../* .") || (parts.count == 1 && **part != '-'))
                add(&it, LL_WRITES_PERHAPS, *part, NULL);
    }
    return it.found;
}
