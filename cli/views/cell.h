/* The table of kernel resources, in text and in JSON. */
#ifndef LL_CLI_VIEWS_CELL_H
#define LL_CLI_VIEWS_CELL_H

#include "rules/kernel_table.h"

/* One file's cells. */
typedef struct {
    const ll_scan *file; /* any scan of it */
    const ll_capabilities *required;
    LL_LIST(ll_cell) cells;
    uint64_t owed; /* required cells that are not filled */
} ll_cell_table;

typedef LL_LIST(ll_cell_table) ll_cell_tables;

/* A line for each compiled target of each cell; with `entries`, every kernel too. */
void ll_cell_tables_print(ll_buffer *out, const ll_cell_tables *tables, bool entries);
/* A new value, or NULL. */
json_t *ll_cell_tables_json(ll_arena *arena, const ll_cell_tables *tables);

#endif
