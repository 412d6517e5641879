/* Merkle trees as RFC 6962 defines them. */
#ifndef LL_RECEIPTS_MERKLE_H
#define LL_RECEIPTS_MERKLE_H

#include "base/buffer.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    LL_HASH_SIZE = 32
};

typedef struct {
    unsigned char bytes[LL_HASH_SIZE];
} ll_hash;

typedef LL_LIST(ll_hash) ll_hashes;

/* All that appending needs: the root of one whole subtree for each set bit of the size, largest first. Zeros is empty.
 */
typedef struct {
    uint64_t size;
    ll_hash subtrees[64];
} ll_frontier;

bool ll_hash_same(const ll_hash *a, const ll_hash *b);
ll_status ll_merkle_leaf(ll_hash *out, ll_span entry);
ll_status ll_frontier_append(ll_frontier *frontier, const ll_hash *leaf);
ll_status ll_frontier_root(ll_hash *out, const ll_frontier *frontier);
/* How many of its subtrees are in use. */
size_t ll_frontier_count(const ll_frontier *frontier);

/* These three take every leaf of a tree. */
ll_status ll_merkle_root(ll_hash *out, const ll_hash *leaves, uint64_t size);
ll_status ll_merkle_prove_inclusion(ll_hashes *out, ll_arena *arena, const ll_hash *leaves, uint64_t size,
                                    uint64_t index);
ll_status ll_merkle_prove_consistency(ll_hashes *out, ll_arena *arena, const ll_hash *leaves, uint64_t size,
                                      uint64_t earlier);

/* A size with its root. */
typedef struct {
    uint64_t size;
    ll_hash root;
} ll_tree;

/* LL_EINVALID unless the proof holds. */
ll_status ll_merkle_check_inclusion(const ll_tree *tree, uint64_t index, const ll_hash *leaf, const ll_hashes *proof);
ll_status ll_merkle_check_consistency(const ll_tree *earlier, const ll_tree *later, const ll_hashes *proof);

#endif
