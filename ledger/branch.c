#include "ledger/branch.h"

#include "base/pipeline.h"
#include "base/text.h"
#include "ledger/carriers.h"
#include "ledger/records.h"
#include "receipts/canonical.h"
#include "receipts/fields.h"
#include "receipts/topics.h"

#include <inttypes.h>
#include <string.h>

#define ENTRIES "entries.jsonl"

enum {
    BATCH_ENTRIES = 1000,
    BATCH_BYTES = 2 << 20,
    LARGEST_BATCH = 128 << 20, /* it may end with the largest record, in base64 */
    LARGEST_NOTE = 1 << 20
};

ll_status ll_branch_head(ll_head *out, ll_arena *arena, ll_mirror *mirror, const ll_git_item *branch)
{
    ll_span note;
    LL_TRY(ll_mirror_file(&note, NULL, arena, mirror, &branch->id, "head", LARGEST_NOTE));
    LL_TRY(ll_head_open(out, arena, note.data));
    return ll_equal(out->writer, branch->name) ? LL_OK : ll_fail(LL_EINVALID, "it has the head of log %s", out->writer);
}

/* Reads a branch's entries in order. */
typedef struct {
    ll_mirror *mirror;
    LL_LIST(ll_git_id) commits; /* those that are left, the newest first */
    ll_git_id commit;
    ll_arena *batch; /* holds `rest` */
    const char *rest;
    uint64_t position, wanted, end;

    ll_ledger *ledger; /* these three where the entries are stored */
    ll_log *log;
    uint64_t records;
    ll_arena *arena; /* these two where their leaves are listed */
    ll_hashes *leaves;
} reader;

typedef struct {
    ll_span text;
    ll_git_id commit;
    ll_entry entry;
    ll_record record;
    ll_strings topics;
} line;

static ll_status rewind_to(reader *from, ll_arena *arena, ll_git_id commit)
{
    do {
        ll_span text;
        ll_git_id parent;
        if (!*commit.hex)
            return ll_fail(LL_EINVALID, "its first entries are missing");
        LL_PUSH(arena, from->commits, commit);
        LL_TRY(ll_mirror_file(&text, &parent, arena, from->mirror, &commit, "from", LARGEST_NOTE));
        LL_TRY(ll_parse_count(&from->position, ll_trim(arena, text.data)) == LL_OK
                   ? LL_OK
                   : ll_wrap(LL_EINVALID, "commit %.12s", commit.hex));
        commit = parent;
    } while (from->position > from->wanted);
    return ll_arena_status(arena);
}

static ll_status next_batch(reader *from)
{
    ll_span text;
    ll_arena_free(from->batch);
    from->rest = "";
    LL_TRY(ll_arena_new(&from->batch));
    if (!from->commits.count)
        return ll_fail(LL_EINVALID, "it has fewer entries than its head is signed for");
    from->commit = from->commits.items[--from->commits.count];
    LL_TRY(ll_mirror_file(&text, NULL, from->batch, from->mirror, &from->commit, ENTRIES, LARGEST_BATCH));
    from->rest = text.data;
    return LL_OK;
}

static ll_status read_line(void *item, size_t *bytes, ll_arena *arena, void *context)
{
    line *next = item;
    reader *from = context;
    while (from->position < from->end && !*bytes) {
        if (!*from->rest) {
            LL_TRY(next_batch(from));
            continue;
        }
        size_t length = strcspn(from->rest, "\n");
        if (from->position++ >= from->wanted) {
            *next = (line){.text = {ll_copy(arena, from->rest, length), length}, .commit = from->commit};
            *bytes = length + 1;
        }
        from->rest += length + (from->rest[length] != '\0');
    }
    return LL_OK;
}

static ll_status decode(line *one, ll_arena *arena)
{
    json_t *value = NULL;
    ll_envelope envelope;
    ll_status status = LL_OK;
    LL_TRY(ll_json_parse(&value, arena, one->text));
    one->entry.item = ll_field_digest(ll_fields_of(&status, value), "carrier", LL_OPTIONAL);
    if (status != LL_OK || ll_digest_is_set(&one->entry.item))
        return status;
    LL_TRY(ll_envelope_decode(&envelope, arena, value));
    if (envelope.signatures.count != 1)
        return ll_fail(LL_EINVALID, "an entry has exactly one signature");
    LL_TRY(ll_record_open(&one->record, arena, &envelope));
    one->entry = (ll_entry){one->record.id, envelope.payload_type, envelope.signatures.items[0]};
    return ll_topics_of(&one->topics, arena, &one->record);
}

static ll_status open_line(void *item, ll_arena *arena, const void *context)
{
    (void)context;
    LL_TRY_IN(decode(item, arena), "commit %.12s", ((line *)item)->commit.hex);
    return LL_OK;
}

/* Stores it too, if there is a ledger. */
static ll_status read_carrier(const reader *from, const line *one)
{
    ll_arena *scratch = NULL; /* a carrier can be far larger than its line */
    ll_span packed;
    ll_status status = LL_OK;
    const ll_digest *id = &one->entry.item;
    LL_TRY(ll_arena_new(&scratch));
    LL_STEP(ll_mirror_file(&packed, NULL, scratch, from->mirror, &one->commit, ll_format(scratch, "%s.zst", id->hex),
                           LL_LARGEST_PACKED));
    status = from->ledger ? ll_carrier_put_packed(scratch, from->ledger, from->log, id, packed)
                          : ll_carrier_check(id, packed);
done:
    ll_arena_free(scratch);
    return status;
}

static ll_status store_line(void *item, ll_arena *arena, void *context)
{
    line *one = item;
    reader *from = context;
    bool added = false;
    if (!one->entry.payload_type)
        return read_carrier(from, one);
    LL_TRY(ll_ledger_file(&added, arena, from->ledger, from->log, &one->record, &one->topics));
    from->records += added;
    return LL_OK;
}

static ll_status list_leaf(void *item, ll_arena *arena, void *context)
{
    const line *one = item;
    reader *from = context;
    ll_hash leaf;
    LL_TRY(one->entry.payload_type ? LL_OK : read_carrier(from, one));
    LL_TRY(ll_entry_leaf(&leaf, arena, &one->entry));
    LL_PUSH(from->arena, *from->leaves, leaf);
    return ll_arena_status(from->arena);
}

static ll_status read_branch(reader *from, ll_arena *arena, const ll_git_id *tip,
                             ll_status (*drain)(void *, ll_arena *, void *))
{
    from->rest = "";
    LL_TRY(rewind_to(from, arena, *tip));
    ll_status status = ll_pipeline_run(&(ll_pipeline){sizeof(line), read_line, open_line, drain}, from);
    /* The next batch would be read after them, so the branch could never grow. */
    if (status == LL_OK && from->wanted < from->end && (*from->rest || from->position > from->end))
        status = ll_fail(LL_EINVALID, "it has more entries than its head is signed for");
    ll_arena_free(from->batch);
    return status;
}

ll_status ll_branch_take(uint64_t *records, ll_log *log, ll_arena *arena, ll_ledger *ledger, ll_mirror *mirror,
                         const ll_git_id *tip, const ll_head *head)
{
    reader from = {
        .mirror = mirror, .wanted = log->frontier.size, .end = head->tree.size, .ledger = ledger, .log = log};
    LL_TRY(read_branch(&from, arena, tip, store_line));
    *records = from.records;
    return ll_log_set_head(log, ledger, head);
}

ll_status ll_branch_leaves(ll_hashes *out, ll_arena *arena, ll_mirror *mirror, const ll_git_id *tip,
                           const ll_head *head)
{
    ll_hash root;
    *out = (ll_hashes){0};
    LL_TRY(read_branch(&(reader){.mirror = mirror, .end = head->tree.size, .arena = arena, .leaves = out}, arena, tip,
                       list_leaf));
    LL_TRY(ll_merkle_root(&root, out->items, out->count));
    return ll_hash_same(&root, &head->tree.root)
               ? LL_OK
               : ll_fail(LL_EINVALID, "its entries are not those that its head is signed for");
}

typedef struct {
    ll_ledger *ledger;
    ll_mirror *mirror;
    ll_buffer text;
    ll_mirror_files files;
    uint64_t records, carrier_bytes;
} batch;

static void add_file(batch *next, const char *name, ll_span bytes)
{
    LL_PUSH(next->text.arena, next->files, (ll_mirror_entry){name, bytes});
}

/* Damage is caught here, or every other ledger would have to refuse the branch. */
static ll_status add_carrier(batch *next, const ll_digest *id)
{
    ll_span packed;
    LL_TRY(ll_carrier_get_packed(&packed, next->text.arena, next->ledger, id));
    LL_TRY(ll_carrier_check(id, packed));
    add_file(next, ll_format(next->text.arena, "%s.zst", id->hex), packed);
    next->carrier_bytes += packed.size;
    ll_buffer_printf(&next->text, "{\"carrier\":\"%s\"}\n", id->hex);
    return LL_OK;
}

static ll_status add_record(batch *next, ll_entry *entry)
{
    ll_arena *arena = next->text.arena;
    ll_envelope envelope;
    ll_digest id;
    json_t *value = NULL;
    ll_span text;
    LL_TRY(ll_ledger_envelope(&envelope, arena, next->ledger, &entry->item));
    LL_TRY(ll_digest_of(&id, envelope.payload));
    if (!ll_digest_same(&id, &entry->item))
        return ll_fail(LL_ERROR, "record %.12s was changed or deleted; `loadline verify` says more", entry->item.hex);
    envelope = (ll_envelope){entry->payload_type, envelope.payload, {&entry->signature, 1, 1}};
    LL_TRY(ll_json_keep(&value, arena, ll_envelope_encode(arena, &envelope)));
    LL_TRY(ll_canonical(&text, arena, value));
    ll_buffer_add(&next->text, text.data, text.size);
    ll_buffer_puts(&next->text, "\n");
    next->records++;
    return LL_OK;
}

static ll_status commit_batch(batch *next, ll_git_id *tip, const ll_log *log, uint64_t *position)
{
    ll_arena *arena = next->text.arena;
    ll_entries entries;
    uint64_t first = *position;
    LL_TRY(ll_log_entries(&entries, arena, next->ledger, log, first, BATCH_ENTRIES));
    for (size_t i = 0; i < entries.count && next->text.size + next->carrier_bytes < BATCH_BYTES; i++, ++*position)
        LL_TRY(entries.items[i].payload_type ? add_record(next, &entries.items[i])
                                             : add_carrier(next, &entries.items[i].item));
    add_file(next, ENTRIES, ll_buffer_span(&next->text));
    add_file(next, "from", ll_span_of(ll_format(arena, "%" PRIu64 "\n", first)));
    add_file(next, "head", ll_span_of(log->head.note));
    return ll_mirror_commit(tip, arena, next->mirror, &next->files,
                            ll_format(arena, "Log %s up to entry %" PRIu64 "\n", log->head.writer, *position));
}

ll_status ll_branch_extend(uint64_t *records, ll_git_id *tip, ll_ledger *ledger, ll_mirror *mirror, const ll_log *log,
                           uint64_t from)
{
    *records = 0;
    do {
        batch next = {.ledger = ledger, .mirror = mirror};
        LL_TRY(ll_arena_new(&next.text.arena));
        ll_status status = commit_batch(&next, tip, log, &from);
        ll_arena_free(next.text.arena);
        LL_TRY_IN(status == LL_OK ? LL_OK : LL_ERROR, "cannot publish log %s", log->head.writer);
        *records += next.records;
    } while (from < log->head.tree.size);
    return LL_OK;
}
