/* Kernel resources as columns of text. */
#ifndef LL_CLI_COMMON_SCAN_VIEW_H
#define LL_CLI_COMMON_SCAN_VIEW_H

#include "receipts/scan.h"

/* Each is one line's worth, without the end of the line. An unknown figure is "-". */
void ll_figures_print_heading(ll_buffer *out);
void ll_figures_print(ll_buffer *out, const ll_maybe figures[LL_RESOURCE_COUNT]);
/* A table with a kernel a line. Of more than `most`, those that use the most local memory. */
void ll_kernel_entries_print(ll_buffer *out, const ll_kernel_entries *entries, size_t most);

#endif
