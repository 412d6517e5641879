/* A file as read-only memory: libraries run to gigabytes, and only parts of them are read. */
#ifndef LL_PROBES_MINT_MAPPING_H
#define LL_PROBES_MINT_MAPPING_H

#include "base/buffer.h"

/* The arena owns the mapping. LL_EINVALID for an empty file, and for anything but a file. */
ll_status ll_map_file(ll_span *out, ll_arena *arena, const char *path);

#endif
