/* A checkpoint on disk: a folder, one file, or a repository or snapshot in the Hugging Face cache. */
#ifndef LL_PROBES_CHECKPOINT_DISK_H
#define LL_PROBES_CHECKPOINT_DISK_H

#include "probes/checkpoint/hub_cache.h"
#include "probes/checkpoint/source.h"

/*
 * "FOLDER:CHOICE" chooses among a folder's GGUF models.
 * The fingerprint changes whenever a file does. It is unset while a file is so new that a further change could keep
 * its timestamp.
 */
ll_status ll_disk_open(ll_source *out, ll_digest *fingerprint, ll_arena *arena, const char *path);
/* Whether there is something for ll_disk_open to open. */
bool ll_disk_has(ll_arena *arena, const char *path);

#endif
