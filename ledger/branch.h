/*
 * A log as a git branch. Each commit holds one batch and nothing older, so a sync costs what is new:
 *
 *     head            the log's signed head; only the last commit's counts
 *     from            the position of the batch's first entry
 *     entries.jsonl   one a line: an envelope with one signature, or {"carrier": "SHA256"}
 *     SHA256.zst      each of those carriers
 */
#ifndef LL_LEDGER_BRANCH_H
#define LL_LEDGER_BRANCH_H

#include "ledger/log.h"
#include "ledger/mirror.h"

/* In all three, LL_EINVALID is the branch's fault. */
ll_status ll_branch_head(ll_head *out, ll_arena *arena, ll_mirror *mirror, const ll_git_item *branch);
/* Inside a transaction: appends the branch's entries from the log's end on, and sets its head. Counts the new records.
 */
ll_status ll_branch_take(uint64_t *records, ll_log *log, ll_arena *arena, ll_ledger *ledger, ll_mirror *mirror,
                         const ll_git_id *tip, const ll_head *head);
/* Every leaf, if they give the head's root and every carrier is whole. */
ll_status ll_branch_leaves(ll_hashes *out, ll_arena *arena, ll_mirror *mirror, const ll_git_id *tip,
                           const ll_head *head);

/* Commits a log's entries from `from` on, and its head, after *tip. Counts the records. */
ll_status ll_branch_extend(uint64_t *records, ll_git_id *tip, ll_ledger *ledger, ll_mirror *mirror, const ll_log *log,
                           uint64_t from);

#endif
