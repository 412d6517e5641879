/* A layer between SQLite and the ledger's file (a VFS), which shows ledger/pages.h each page that is read or written.
 */
#ifndef LL_LEDGER_VFS_H
#define LL_LEDGER_VFS_H

#include "ledger/pages.h"

#include <sqlite3.h>

/* As sqlite3_open_v2, for a file. `pages` must outlive the connection. */
int ll_vfs_open(sqlite3 **out, const char *path, int flags, ll_pages *pages);
/* Such a file cannot be opened through this layer. */
bool ll_vfs_is_in_wal_mode(sqlite3 *database);

#endif
