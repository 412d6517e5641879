#include "ledger/pages.h"

#include "base/file.h"
#include "receipts/keyring.h"
#include "receipts/topics.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    GROUP_PAGES = 128,
    GROUP_SIZE = GROUP_PAGES * LL_HASH_SIZE
};

typedef struct {
    ll_hash of[GROUP_PAGES]; /* zeros for a page that is not known */
    bool seen[GROUP_PAGES];  /* this connection has read or written it */
} page_hashes;

typedef struct ll_page_group {
    ll_hash digest;      /* of its hashes as they were saved; zeros if they never were */
    page_hashes *hashes; /* NULL until one is needed */
    bool unsaved;
} page_group;

static const ll_hash unknown;

static const char *saved_path(char path[static PATH_MAX], const ll_pages *pages)
{
    return pages->folder && snprintf(path, PATH_MAX, "%s/pages", pages->folder) < PATH_MAX ? path : "";
}

static int open_saved(const ll_pages *pages, int flags)
{
    char path[PATH_MAX];
    return open(saved_path(path, pages), flags | O_CLOEXEC, 0600);
}

void ll_pages_remove_saved(const ll_pages *pages)
{
    char path[PATH_MAX];
    unlink(saved_path(path, pages));
}

/* What is signed. A release that indexes records otherwise would audit otherwise, so it names the index's version. */
static ll_span statement_of(ll_arena *arena, const ll_pages *pages)
{
    ll_buffer text = {.arena = arena};
    ll_buffer_printf(&text, "loadline audited pages 1, topics %d\n", LL_TOPICS_VERSION);
    LL_EACH (group, pages->groups)
        ll_buffer_add(&text, group->digest.bytes, LL_HASH_SIZE);
    return ll_buffer_span(&text);
}

/* Reads the groups' digests. A group's own hashes are read when a page needs them. */
static bool load_digests(ll_pages *pages, int descriptor)
{
    struct stat file;
    ll_key *key = NULL;
    if (fstat(descriptor, &file) != 0 || file.st_size < LL_SIGNATURE_SIZE)
        return false;
    size_t count = (size_t)(file.st_size - LL_SIGNATURE_SIZE) / (GROUP_SIZE + LL_HASH_SIZE);
    ll_hash *end = ll_arena_alloc(pages->arena, count * LL_HASH_SIZE + LL_SIGNATURE_SIZE, 1);
    if (!end || ll_keyring_load(&key, pages->arena, LL_AUTHOR_KEY) != LL_OK ||
        ll_file_read_at(end, descriptor, count * LL_HASH_SIZE + LL_SIGNATURE_SIZE, count * GROUP_SIZE, "") != LL_OK)
        return false;
    for (size_t i = 0; i < count; i++)
        LL_PUSH(pages->arena, pages->groups, (page_group){.digest = end[i]});
    return ll_public_key_verifies(ll_key_public(key), statement_of(pages->arena, pages),
                                  (ll_span){(const char *)&end[count], LL_SIGNATURE_SIZE});
}

static ll_status digest_of(ll_hash *out, const page_hashes *hashes)
{
    return ll_sha256(out->bytes, &(ll_span){(const char *)hashes->of, GROUP_SIZE}, 1);
}

static bool load_hashes(const ll_pages *pages, size_t index)
{
    const page_group *group = &pages->groups.items[index];
    ll_hash digest;
    int descriptor = open_saved(pages, O_RDONLY);
    if (descriptor < 0)
        return false;
    ll_status status = ll_file_read_at(group->hashes->of, descriptor, GROUP_SIZE, index * GROUP_SIZE, "");
    close(descriptor);
    return status == LL_OK && digest_of(&digest, group->hashes) == LL_OK && ll_hash_same(&digest, &group->digest);
}

static ll_status find_group(page_group **out, ll_pages *pages, size_t index)
{
    if (!pages->arena) {
        LL_TRY(ll_arena_new(&pages->arena));
        int descriptor = open_saved(pages, O_RDONLY);
        pages->audited = descriptor >= 0 && load_digests(pages, descriptor) && !pages->changed;
        if (descriptor >= 0)
            close(descriptor);
        pages->groups.count = pages->audited ? pages->groups.count : 0;
    }
    while (pages->groups.count <= index && ll_arena_status(pages->arena) == LL_OK)
        LL_PUSH(pages->arena, pages->groups, (page_group){0});
    if (!pages->groups.items || pages->groups.count <= index)
        return ll_fail_memory();
    page_group *group = *out = &pages->groups.items[index];
    if (group->hashes)
        return LL_OK;
    if (!(group->hashes = ll_arena_alloc(pages->arena, 1, sizeof *group->hashes)))
        return ll_fail_memory();
    pages->audited = pages->audited && (ll_hash_same(&group->digest, &unknown) || load_hashes(pages, index));
    return LL_OK;
}

void ll_pages_forget(ll_pages *pages)
{
    ll_arena_free(pages->arena);
    *pages = (ll_pages){.folder = pages->folder, .phase = pages->phase, .forgotten = true};
}

void ll_pages_mark_changed(ll_pages *pages)
{
    pages->changed = true;
    pages->audited = false;
}

static ll_status note(ll_pages *pages, uint64_t number, const void *bytes, bool written)
{
    page_group *group = NULL;
    ll_hash hash;
    size_t slot = number % GROUP_PAGES;
    LL_TRY(ll_sha256(hash.bytes, &(ll_span){bytes, LL_PAGE_SIZE}, 1));
    LL_TRY(find_group(&group, pages, number / GROUP_PAGES));
    if (pages->phase == LL_PAGES_LOCKING && number == 0 && group->hashes->seen[0] &&
        !ll_hash_same(&hash, &group->hashes->of[0])) {
        ll_pages_forget(pages);
        LL_TRY(find_group(&group, pages, 0));
    }
    if (!written && !ll_hash_same(&hash, &group->hashes->of[slot])) {
        pages->audited = false;
        pages->changed |= group->hashes->seen[slot];
    }
    group->hashes->of[slot] = hash;
    group->hashes->seen[slot] = true;
    group->unsaved |= written;
    return LL_OK;
}

ll_status ll_pages_note_read(ll_pages *pages, uint64_t number, const void *bytes)
{
    return note(pages, number, bytes, false);
}

/* SQLite also writes when it plays a journal back, and anyone who can edit the ledger can edit that. */
ll_status ll_pages_note_write(ll_pages *pages, uint64_t number, const void *bytes)
{
    if (pages->phase == LL_PAGES_WRITING)
        return note(pages, number, bytes, true);
    if (pages->phase == LL_PAGES_LOCKING)
        ll_pages_forget(pages);
    else
        ll_pages_mark_changed(pages);
    return LL_OK;
}

ll_status ll_pages_mark_audited(ll_pages *pages)
{
    for (size_t i = 0; i < pages->groups.count; i++) {
        page_group *group = NULL;
        LL_TRY(find_group(&group, pages, i));
        for (size_t slot = 0; slot < GROUP_PAGES; slot++)
            group->hashes->of[slot] = group->hashes->seen[slot] ? group->hashes->of[slot] : unknown;
        group->unsaved = true;
    }
    pages->audited = !pages->changed;
    ll_pages_save(pages);
    return LL_OK;
}

static bool prepare_to_save(ll_key **key, ll_arena *arena, const ll_pages *pages)
{
    return pages->folder && ll_keyring_load(key, arena, LL_AUTHOR_KEY) == LL_OK &&
           ll_make_folders(arena, pages->folder, 0700) == LL_OK && access(pages->folder, W_OK) == 0;
}

bool ll_pages_can_be_saved(const ll_pages *pages)
{
    ll_arena *scratch = NULL;
    bool can = ll_arena_new(&scratch) == LL_OK && prepare_to_save(&(ll_key *){NULL}, scratch, pages);
    ll_arena_free(scratch);
    return can;
}

static bool write_at(int descriptor, const void *bytes, size_t size, size_t offset)
{
    return pwrite(descriptor, bytes, size, (off_t)offset) == (ssize_t)size;
}

/* In place, and not synced: a file that is torn fails its signature or a digest, as a missing one does. */
static void write_saved(ll_pages *pages, ll_arena *arena, const ll_key *key, int descriptor)
{
    ll_span signature;
    size_t count = pages->groups.count, signed_at = count * (GROUP_SIZE + LL_HASH_SIZE);
    for (size_t i = 0; i < count; i++) {
        page_group *group = &pages->groups.items[i];
        if (!group->unsaved)
            continue;
        if (digest_of(&group->digest, group->hashes) != LL_OK ||
            !write_at(descriptor, group->hashes->of, GROUP_SIZE, i * GROUP_SIZE))
            return;
        group->unsaved = false;
    }
    ll_span statement = statement_of(arena, pages);
    if (ll_arena_status(arena) != LL_OK || ll_key_sign(&signature, arena, key, statement) != LL_OK ||
        !write_at(descriptor, statement.data + statement.size - count * LL_HASH_SIZE, count * LL_HASH_SIZE,
                  count * GROUP_SIZE) ||
        !write_at(descriptor, signature.data, signature.size, signed_at) ||
        ftruncate(descriptor, (off_t)(signed_at + signature.size)) != 0)
        ll_pages_remove_saved(pages);
}

void ll_pages_save(ll_pages *pages)
{
    ll_arena *scratch = NULL;
    ll_key *key = NULL;
    bool unsaved = false;
    LL_EACH (group, pages->groups)
        unsaved |= group->unsaved;
    bool ready = unsaved && pages->audited && ll_arena_new(&scratch) == LL_OK && prepare_to_save(&key, scratch, pages);
    int descriptor = ready ? open_saved(pages, O_WRONLY | O_CREAT) : -1;
    if (descriptor >= 0) {
        write_saved(pages, scratch, key, descriptor);
        close(descriptor);
    }
    ll_arena_free(scratch);
}
