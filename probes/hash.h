/* The SHA-256 of a whole file. */
#ifndef LL_PROBES_HASH_H
#define LL_PROBES_HASH_H

#include "receipts/digest.h"

/* Told of each block that is hashed. It returns false to have the hashing fail there. */
typedef struct {
    bool (*count)(void *context, size_t bytes);
    void *context;
} ll_hash_meter;

/* `meter` may be NULL. */
ll_status ll_file_digest(ll_digest *out, const char *path, const ll_hash_meter *meter);

#endif
