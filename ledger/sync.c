#include "ledger/sync.h"

#include "base/file.h"
#include "base/text.h"
#include "ledger/branch.h"
#include "ledger/losses.h"
#include "ledger/remote.h"
#include "ledger/sql.h"
#include "receipts/base64.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

enum {
    MOST_ROUNDS = 6,
    BRANCHES_A_PUSH = 100
};

/* One log, on both sides. A head without a note is absent. */
typedef struct {
    ll_git_item branch;
    ll_head theirs, seen; /* at the remote: now, and when we last looked */
    ll_log ours;
    enum {
        SOUND,
        REFUSED,
        TO_REPLACE
    } state;
} pair;

typedef struct {
    ll_ledger *ledger;
    const ll_sync_request *request;
    ll_sync_report *report;
    ll_remote remote;
    ll_arena *arena; /* these three are one round's */
    ll_mirror *mirror;
    LL_LIST(pair) pairs;
    bool again;
} syncing;

static ll_status refuse(syncing *work, pair *log, ll_log_fault fault, const char *why, const char *proof)
{
    ll_arena *arena = work->ledger->arena;
    ll_refused_log refused = {ll_format(arena, "%s", log->branch.name), ll_format(arena, "%s", why), fault,
                              log->ours.head.note != NULL, NULL};
    if (proof) {
        const char *folder = ll_path_join(arena, work->ledger->folder, "proofs");
        refused.proof = ll_format(arena, "%s/%s-%" PRIu64 ".txt", folder, refused.writer, log->theirs.tree.size);
        LL_TRY(ll_make_folders(arena, folder, 0777));
        LL_TRY(ll_file_write(
            arena, refused.proof,
            ll_span_of(ll_format(arena, "Log %s at %s: %s.\n\n%s", refused.writer, work->remote.label, why, proof)),
            0644, LL_FILE_REPLACE));
    }
    log->state = work->request->restore && refused.held && fault != LL_LOG_FORKED ? TO_REPLACE : REFUSED;
    if (log->state == REFUSED)
        LL_PUSH(arena, work->report->refused, refused);
    return LL_OK;
}

static const char *hash_text(ll_arena *arena, const ll_hash *hash)
{
    return ll_base64_encode(arena, (ll_span){(const char *)hash->bytes, LL_HASH_SIZE});
}

/* The longer head is shown to extend another root, at the shorter one's size, than the shorter one is signed for. */
static ll_status compare_histories(syncing *work, pair *log, const ll_head *shorter, const ll_head *longer,
                                   const ll_hash *leaves)
{
    ll_arena *arena = work->arena;
    ll_tree prefix = {.size = shorter->tree.size};
    ll_hashes steps;
    ll_buffer proof = {.arena = arena};
    LL_TRY(ll_merkle_root(&prefix.root, leaves, prefix.size));
    if (ll_hash_same(&prefix.root, &shorter->tree.root))
        return LL_OK;
    LL_TRY(ll_merkle_prove_consistency(&steps, arena, leaves, longer->tree.size, prefix.size));
    if (ll_merkle_check_consistency(&prefix, &longer->tree, &steps) != LL_OK)
        return ll_fail(LL_ERROR, "this ledger's copy of log %s is corrupt; `loadline verify` says more",
                       longer->writer);
    ll_buffer_printf(&proof,
                     "Its key signed both of these.\n\n%s\n%s\nBy this RFC 6962 consistency proof, the second one's "
                     "root at size %" PRIu64 " is %s:\n",
                     shorter->note, longer->note, prefix.size, hash_text(arena, &prefix.root));
    LL_EACH (step, steps)
        ll_buffer_printf(&proof, "%s\n", hash_text(arena, step));
    return refuse(work, log, LL_LOG_FORKED,
                  ll_format(arena,
                            "it was rewritten: its key signed two different histories of its first %" PRIu64 " entries",
                            prefix.size),
                  ll_buffer_text(&proof));
}

static bool same_tree(const ll_head *a, const ll_head *b)
{
    return a->note && b->note && a->tree.size == b->tree.size && ll_hash_same(&a->tree.root, &b->tree.root);
}

/* A head that we have seen there was compared then, which spares reading the whole log on each sync. */
static ll_status check_behind(syncing *work, pair *log)
{
    ll_hash *leaves = NULL;
    if (same_tree(&log->theirs, &log->ours.head) || same_tree(&log->theirs, &log->seen))
        return LL_OK;
    LL_TRY(ll_log_leaves(&leaves, work->arena, work->ledger, &log->ours, log->ours.head.tree.size));
    return compare_histories(work, log, &log->theirs, &log->ours.head, leaves);
}

static ll_status remember(syncing *work, const ll_head *head)
{
    return ll_sql_run(
        work->ledger, "INSERT OR REPLACE INTO seen_heads VALUES (?, ?, ?)",
        LL_SQL_VALUES(ll_sql_text(work->remote.id.hex), ll_sql_text(head->writer), ll_sql_text(head->note)), NULL,
        NULL);
}

/* Opened again inside the transaction, in which the ledger's own log may be another than it was. */
static ll_status append(uint64_t *records, ll_log *grown, syncing *work, const pair *log)
{
    ll_status status = ll_log_open(grown, work->arena, work->ledger, log->branch.name);
    LL_TRY(status == LL_ENOTFOUND ? ll_log_create(grown, work->ledger, log->branch.name) : status);
    LL_TRY(ll_branch_take(records, grown, work->arena, work->ledger, work->mirror, &log->branch.id, &log->theirs));
    return remember(work, &log->theirs);
}

static ll_status take(syncing *work, pair *log)
{
    uint64_t records = 0;
    ll_log grown;
    ll_hashes leaves;
    LL_TRY(ll_ledger_begin(work->ledger));
    ll_status status = ll_ledger_end(work->ledger, append(&records, &grown, work, log));
    if (status == LL_OK) {
        log->ours = grown;
        log->seen = log->theirs;
        work->report->received += records;
    }
    if (status != LL_EINVALID)
        return status;
    const char *why = ll_format(work->arena, "%s", ll_error());
    if (log->ours.head.note &&
        ll_branch_leaves(&leaves, work->arena, work->mirror, &log->branch.id, &log->theirs) == LL_OK)
        LL_TRY(compare_histories(work, log, &log->ours.head, &log->theirs, leaves.items));
    return log->state == SOUND ? refuse(work, log, LL_LOG_DAMAGED, why, NULL) : LL_OK;
}

static bool is_ahead(const ll_head *head, const ll_head *other)
{
    return head->note && (!other->note || head->tree.size > other->tree.size ||
                          (same_tree(head, other) && head->signed_at > other->signed_at));
}

static ll_status take_seen(sqlite3_stmt *row, void *context)
{
    syncing *work = context;
    pair *log = &work->pairs.items[work->pairs.count - 1];
    return ll_head_open(&log->seen, work->arena, ll_sql_column(row, 0).data) == LL_OK
               ? LL_OK
               : ll_fail(LL_ERROR,
                         "the ledger is corrupt: its note of log %s at this remote was changed; `loadline rebuild` "
                         "repairs that",
                         log->branch.name);
}

/* A branch can lose or change entries under a head that is right, which only reading all of it shows. */
static ll_status check_whole(syncing *work, pair *log)
{
    ll_arena *scratch = NULL;
    LL_TRY(ll_arena_new(&scratch));
    ll_status status = ll_branch_leaves(&(ll_hashes){0}, scratch, work->mirror, &log->branch.id, &log->theirs);
    ll_arena_free(scratch);
    return status == LL_EINVALID ? refuse(work, log, LL_LOG_DAMAGED, ll_format(work->arena, "%s", ll_error()), NULL)
                                 : status;
}

static ll_status pull(syncing *work, pair *log)
{
    ll_status status = ll_log_open(&log->ours, work->arena, work->ledger, log->branch.name);
    LL_TRY(status == LL_ENOTFOUND ? LL_OK : status);
    status = *log->branch.id.hex ? ll_branch_head(&log->theirs, work->arena, work->mirror, &log->branch) : LL_OK;
    if (status != LL_OK) {
        log->theirs = (ll_head){0};
        return status == LL_EINVALID ? refuse(work, log, LL_LOG_DAMAGED, ll_format(work->arena, "%s", ll_error()), NULL)
                                     : status;
    }
    if (work->request->restore && log->theirs.note && log->ours.head.note)
        LL_TRY(check_whole(work, log));
    if (log->state != SOUND)
        return LL_OK;
    if (is_ahead(&log->theirs, &log->ours.head))
        return take(work, log);
    LL_TRY(log->theirs.note ? check_behind(work, log) : LL_OK);
    if (log->state != SOUND || log->seen.tree.size <= log->theirs.tree.size)
        return LL_OK;
    return refuse(work, log, LL_LOG_DAMAGED,
                  ll_format(work->arena, "it was shortened from %" PRIu64 " entries to %" PRIu64, log->seen.tree.size,
                            log->theirs.tree.size),
                  ll_format(work->arena, "The remote had this head:\n\n%s\nIt now has %s\n\n%s", log->seen.note,
                            log->theirs.note ? "this one:" : "no such branch.",
                            log->theirs.note ? log->theirs.note : ""));
}

static bool is_skipped(const ll_sync_request *request, const char *writer)
{
    LL_EACH (beginning, request->skipped)
        if (ll_starts_with(writer, *beginning))
            return true;
    return false;
}

static ll_status add_pair(syncing *work, ll_git_item branch)
{
    if (is_skipped(work->request, branch.name))
        return LL_OK;
    LL_PUSH(work->arena, work->pairs, (pair){.branch = branch});
    LL_TRY(ll_arena_status(work->arena));
    return ll_sql_run(work->ledger, "SELECT head FROM seen_heads WHERE remote = ? AND writer = ?",
                      LL_SQL_VALUES(ll_sql_text(work->remote.id.hex), ll_sql_text(branch.name)), take_seen, work);
}

static int compare_branches(const void *a, const void *b)
{
    return strcmp(((const ll_git_item *)a)->name, ((const ll_git_item *)b)->name);
}

static ll_status find_pairs(syncing *work)
{
    ll_git_items branches;
    ll_heads heads;
    LL_TRY(ll_mirror_references(&branches, work->arena, work->mirror, work->remote.tracking));
    LL_TRY(ll_ledger_heads(&heads, work->arena, work->ledger, NULL));
    LL_EACH (branch, branches) /* a branch of another name is somebody else's business */
        if (ll_is_hex(branch->name, LL_WRITER_LENGTH, LL_WRITER_LENGTH))
            LL_TRY(add_pair(work, *branch));
    LL_SORT(branches, compare_branches);
    LL_EACH (head, heads) {
        ll_git_item own = {.name = head->writer};
        if (!branches.count || !bsearch(&own, branches.items, branches.count, sizeof own, compare_branches))
            LL_TRY(add_pair(work, own));
    }
    return LL_OK;
}

static ll_status remember_all(syncing *work)
{
    LL_EACH (log, work->pairs)
        if (log->state == SOUND && log->theirs.note && !same_tree(&log->theirs, &log->seen))
            LL_TRY(remember(work, &log->theirs));
    return LL_OK;
}

/* Every log that we hold is published, whoever wrote it: its head speaks for it, and its writer may be gone. */
static ll_status push_some(syncing *work, size_t *next)
{
    ll_push branches[BRANCHES_A_PUSH];
    pair *logs[BRANCHES_A_PUSH];
    size_t count = 0;
    uint64_t sent = 0, records = 0;
    for (; work->pairs.items && *next < work->pairs.count && count < BRANCHES_A_PUSH; ++*next) {
        pair *log = logs[count] = &work->pairs.items[*next];
        bool whole = log->state == TO_REPLACE;
        if (log->state == REFUSED || !(whole || is_ahead(&log->ours.head, &log->theirs)))
            continue;
        branches[count] = (ll_push){log->branch.name, whole ? (ll_git_id){{0}} : log->branch.id, log->branch.id};
        LL_TRY(ll_branch_extend(&records, &branches[count++].tip, work->ledger, work->mirror, &log->ours,
                                whole ? 0 : log->theirs.tree.size));
        sent += records;
    }
    LL_TRY(count ? ll_remote_push(&work->again, work->arena, &work->remote, branches, count) : LL_OK);
    work->report->sent += sent;
    while (count--) {
        work->report->restored += logs[count]->state == TO_REPLACE;
        logs[count]->state = SOUND;
        logs[count]->theirs = logs[count]->ours.head;
    }
    return LL_OK;
}

static ll_status exchange(syncing *work)
{
    LL_TRY(ll_mirror_open(&work->mirror, work->arena, work->remote.mirror));
    ll_status status = ll_remote_fetch(work->arena, &work->remote);
    if (status != LL_OK) {
        const char *why = ll_format(work->arena, "%s", ll_error());
        work->again = status != LL_EINVALID &&
                      ll_remote_answers(work->arena, &work->remote); /* then the mirror may be at fault */
        if (work->again)
            ll_mirror_remove(work->remote.mirror);
        return ll_fail(LL_ERROR, "%s", why);
    }
    LL_TRY(find_pairs(work));
    LL_EACH (log, work->pairs)
        LL_TRY(pull(work, log));
    for (size_t next = 0; !work->request->pull_only && next < work->pairs.count;)
        LL_TRY(push_some(work, &next));
    work->report->logs = work->pairs.count;
    LL_TRY(ll_ledger_begin(work->ledger));
    return ll_ledger_end(work->ledger, remember_all(work));
}

static ll_status go_round(syncing *work)
{
    *work = (syncing){work->ledger, work->request, work->report, .remote = work->remote};
    work->report->refused.count = 0;
    LL_TRY(ll_arena_new(&work->arena));
    ll_status status = exchange(work);
    bool suspect = status != LL_OK && ll_mirror_is_suspect(work->mirror);
    ll_arena_free(work->arena);
    if (suspect)
        ll_mirror_remove(work->remote.mirror);
    work->again |= suspect;
    return status;
}

static void unlock(void *descriptor)
{
    close(*(int *)descriptor);
}

/* One sync at a time uses the mirror. Other commands go on beside it. */
static ll_status lock_mirror(ll_ledger *ledger)
{
    const char *path = ll_path_join(ledger->arena, ledger->folder, "sync.lock");
    int *descriptor = ll_arena_alloc(ledger->arena, 1, sizeof *descriptor);
    if (!descriptor)
        return ll_fail_memory();
    if ((*descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666)) < 0)
        return ll_file_error("open", path);
    LL_TRY(ll_arena_adopt(ledger->arena, descriptor, unlock));
    return flock(*descriptor, LOCK_EX) == 0 ? LL_OK : ll_file_error("lock", path);
}

ll_status ll_sync(ll_sync_report *out, ll_ledger *ledger, const ll_sync_request *request)
{
    syncing work = {.ledger = ledger, .request = request, .report = out};
    ll_anchors lost;
    *out = (ll_sync_report){0};
    LL_TRY(ll_remote_find(&work.remote, ledger->arena, request->remote,
                          ll_path_join(ledger->arena, ledger->folder, "mirror.git"), request->limit_ms));
    out->remote = work.remote.label;
    LL_TRY(lock_mirror(ledger));
    if (!request->pull_only) {
        LL_TRY(ll_ledger_begin(ledger));
        LL_TRY(ll_ledger_end(ledger, ll_log_freshen(ledger, request->head_age)));
    }
    ll_status status = go_round(&work);
    for (int round = 1; status != LL_OK && work.again && round < MOST_ROUNDS; round++)
        status = go_round(&work);
    LL_TRY(status);
    LL_TRY(ll_losses_settle(&lost, ledger));
    LL_EACH (anchor, lost)
        if (!is_skipped(request, anchor->writer) && !ll_strings_have(&out->shortened, anchor->writer))
            LL_PUSH(ledger->arena, out->shortened, anchor->writer);
    return ll_arena_status(ledger->arena);
}
