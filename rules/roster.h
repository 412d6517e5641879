/* What a runtime's whole registry, or another of its lists, says of a checkpoint that it was never asked about. */
#ifndef LL_RULES_ROSTER_H
#define LL_RULES_ROSTER_H

#include "receipts/answer.h"
#include "rules/common/options.h"
#include "rules/model/config.h"

/* `of` is the checkpoint's architecture or quantization method, as the roster's question wants it. */
ll_reading ll_roster_read(ll_arena *arena, const ll_roster *roster, const char *of, const ll_config *config,
                          const ll_options *options);

#endif
