/* A ledger: one SQLite file of append-only records, carriers and logs. docs/formats.md describes its tables. */
#ifndef LL_LEDGER_LEDGER_H
#define LL_LEDGER_LEDGER_H

#include "receipts/digest.h"

#define LL_LEDGER_FILE "ledger.sqlite"

typedef struct ll_ledger ll_ledger;

/* `given`, else LOADLINE_LEDGER, else the nearest .loadline/ upward, else the XDG data folder. */
ll_status ll_ledger_locate(const char **out, ll_arena *arena, const char *given);
/* Makes the folder and the ledger on first use; with no folder it is in memory. The arena owns the result. */
ll_status ll_ledger_open(ll_ledger **out, ll_arena *arena, const char *folder);
const char *ll_ledger_folder(const ll_ledger *ledger);
/* Whether its file could be opened only for reading. */
bool ll_ledger_is_read_only(const ll_ledger *ledger);

/* Everything between these two is stored whole or not at all. ll_ledger_end commits if `status` is LL_OK, and
 * otherwise rolls back and returns it. */
ll_status ll_ledger_begin(ll_ledger *ledger);
ll_status ll_ledger_end(ll_ledger *ledger, ll_status status);

#endif
