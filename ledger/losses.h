/*
 * What a ledger that was put back to an earlier state has lost. Beside the anchor of its own log, each commit notes the
 * records that no later command would make again. If all of those are still here, the loss can change no verdict.
 */
#ifndef LL_LEDGER_LOSSES_H
#define LL_LEDGER_LOSSES_H

#include "ledger/anchors.h"
#include "ledger/ledger.h"
#include "receipts/record.h"

/* False for a decision, and for what is derived again from a checkpoint's files or from the Hub. */
bool ll_is_irreplaceable(const ll_record *record);
/* For a log that has only `size` entries: whether the others are known to have held nothing irreplaceable that is gone.
 */
ll_status ll_loss_is_harmless(bool *out, ll_arena *arena, ll_ledger *ledger, const ll_anchor *anchor, uint64_t size);
/* Forgets the logs' harmless losses. *out has the anchors of those that have lost more. */
ll_status ll_losses_settle(ll_anchors *out, ll_ledger *ledger);

#endif
