/* A copy of a model's folder whose safetensors files have their headers and their sizes, but no data. */
#ifndef LL_PROBES_MINT_SPARSE_COPY_H
#define LL_PROBES_MINT_SPARSE_COPY_H

#include "probes/checkpoint/observation.h"
#include "receipts/input.h"

typedef struct {
    ll_source_file listed;
    ll_span content; /* all of a small file, or the header of a safetensors file */
} ll_sparse_file;

typedef LL_LIST(ll_sparse_file) ll_sparse_files;

/*
 * Reads the small files and the headers into memory. `input` has the files of its subfolders that an engine reads.
 * `seen` has headers that need no second reading, or is NULL.
 */
ll_status ll_sparse_files_read(ll_sparse_files *out, ll_arena *arena, const ll_source *source, const ll_input *input,
                               const ll_observation *seen);
/* Makes the folder, for any user to read. */
ll_status ll_sparse_files_write(ll_arena *arena, const char *folder, const ll_sparse_files *files);

#endif
