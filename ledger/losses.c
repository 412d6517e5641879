#include "ledger/losses.h"

#include "base/bytes.h"
#include "base/text.h"
#include "ledger/audit.h"
#include "ledger/sql.h"
#include "receipts/binding.h"

#include <string.h>

bool ll_is_irreplaceable(const ll_record *record)
{
    ll_binding binding;
    if (record->kind == LL_KIND_BINDING) /* only a Hub branch has an "@" in a checkpoint's name */
        return ll_binding_decode(&binding, record) != LL_OK || binding.what != LL_NAMES_CHECKPOINT ||
               !strchr(binding.name, '@');
    return record->kind != LL_KIND_MANIFEST && record->kind != LL_KIND_CENSUS && record->kind != LL_KIND_SEAL &&
           record->kind != LL_KIND_DECISION;
}

static int compare_commits(const void *a, const void *b)
{
    const ll_anchor_commit *left = a, *right = b;
    return (left->from > right->from) - (left->from < right->from);
}

/* The notes must cover every lost entry, which those of an earlier release or of a process that was killed do not. */
ll_status ll_loss_is_harmless(bool *out, ll_arena *arena, ll_ledger *ledger, const ll_anchor *anchor, uint64_t size)
{
    ll_anchor_commits commits = ll_anchor_commits_read(arena, ledger->anchors, anchor->writer, size);
    *out = false;
    LL_SORT(commits, compare_commits);
    LL_EACH (commit, commits) {
        size = commit->from <= size ? ll_max(size, commit->to) : size;
        LL_EACH (id, commit->irreplaceable) {
            int64_t here = 0;
            LL_TRY(
                ll_sql_count(&here, ledger, "SELECT 1 FROM records WHERE id = ?", LL_SQL_VALUES(ll_sql_text(id->hex))));
            if (!here)
                return LL_OK;
        }
    }
    LL_TRY(ll_arena_status(arena));
    *out = size >= anchor->size;
    return LL_OK;
}

static uint64_t size_of_log(const ll_heads *heads, const char *writer)
{
    LL_EACH (head, *heads)
        if (ll_equal(head->writer, writer))
            return head->tree.size;
    return 0;
}

/* Forgets the anchors of shortened logs: all of them, or with `kept` only those whose loss is harmless. */
static ll_status forget(size_t *forgotten, ll_anchors *kept, ll_ledger *ledger)
{
    ll_anchors anchors = ll_anchors_read(ledger->arena, ledger->anchors, false);
    ll_heads heads;
    *forgotten = 0;
    LL_TRY(ll_ledger_heads(&heads, ledger->arena, ledger, NULL));
    LL_EACH (anchor, anchors) {
        uint64_t size = size_of_log(&heads, anchor->writer);
        bool harmless = false;
        if (size >= anchor->size)
            continue;
        LL_TRY(kept ? ll_loss_is_harmless(&harmless, ledger->arena, ledger, anchor, size) : LL_OK);
        if (kept && !harmless) {
            LL_PUSH(ledger->arena, *kept, *anchor);
        } else {
            ll_anchor_remove(ledger->arena, ledger->anchors, *anchor);
            ++*forgotten;
        }
    }
    return ll_arena_status(ledger->arena);
}

ll_status ll_losses_settle(ll_anchors *out, ll_ledger *ledger)
{
    *out = (ll_anchors){0};
    return forget(&(size_t){0}, out, ledger);
}

ll_status ll_ledger_accept_loss(size_t *logs, ll_ledger *ledger)
{
    return forget(logs, NULL, ledger);
}
