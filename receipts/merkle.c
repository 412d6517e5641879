#include "receipts/merkle.h"

#include "receipts/digest.h"

#include <string.h>

bool ll_hash_same(const ll_hash *a, const ll_hash *b)
{
    return memcmp(a->bytes, b->bytes, LL_HASH_SIZE) == 0;
}

ll_status ll_merkle_leaf(ll_hash *out, ll_span entry)
{
    return ll_sha256(out->bytes, (ll_span[]){{"\0", 1}, entry}, 2);
}

/* `out` may be either child. */
static ll_status parent(ll_hash *out, const ll_hash *left, const ll_hash *right)
{
    return ll_sha256(
        out->bytes,
        (ll_span[]){{"\1", 1}, {(const char *)left->bytes, LL_HASH_SIZE}, {(const char *)right->bytes, LL_HASH_SIZE}},
        3);
}

size_t ll_frontier_count(const ll_frontier *frontier)
{
    return (size_t)__builtin_popcountll(frontier->size);
}

ll_status ll_frontier_append(ll_frontier *frontier, const ll_hash *leaf)
{
    size_t count = ll_frontier_count(frontier);
    ll_hash merged = *leaf;
    for (uint64_t size = frontier->size; size & 1; size >>= 1)
        LL_TRY(parent(&merged, &frontier->subtrees[--count], &merged));
    frontier->subtrees[count] = merged;
    frontier->size++;
    return LL_OK;
}

ll_status ll_frontier_root(ll_hash *out, const ll_frontier *frontier)
{
    size_t count = ll_frontier_count(frontier);
    if (!count)
        return ll_sha256(out->bytes, NULL, 0);
    *out = frontier->subtrees[--count];
    while (count)
        LL_TRY(parent(out, &frontier->subtrees[--count], out));
    return LL_OK;
}

ll_status ll_merkle_root(ll_hash *out, const ll_hash *leaves, uint64_t size)
{
    ll_frontier frontier = {0};
    for (uint64_t i = 0; i < size; i++)
        LL_TRY(ll_frontier_append(&frontier, &leaves[i]));
    return ll_frontier_root(out, &frontier);
}

/*
 * Both proofs walk down towards one leaf, and list the root of the other side at each split, from the bottom up. A
 * consistency proof stops at the first subtree that ends with that leaf, and begins with it unless it starts the tree.
 */
static ll_status prove(ll_hashes *out, ll_arena *arena, const ll_hash *leaves, uint64_t size, uint64_t index,
                       bool stops)
{
    ll_hash sides[65];
    size_t count = 0;
    uint64_t start = 0;
    if (index >= size)
        return ll_fail(LL_EINVALID, "the log has no such entry");
    while (size > 1 && !(stops && index == start + size - 1)) {
        uint64_t half = UINT64_C(1) << (63 - __builtin_clzll(size - 1));
        bool left = index < start + half;
        LL_TRY(ll_merkle_root(&sides[count++], leaves + start + (left ? half : 0), left ? size - half : half));
        start += left ? 0 : half;
        size = left ? half : size - half;
    }
    if (stops && start)
        LL_TRY(ll_merkle_root(&sides[count++], leaves + start, size));
    *out = (ll_hashes){0};
    while (count--)
        LL_PUSH(arena, *out, sides[count]);
    return ll_arena_status(arena);
}

ll_status ll_merkle_prove_inclusion(ll_hashes *out, ll_arena *arena, const ll_hash *leaves, uint64_t size,
                                    uint64_t index)
{
    return prove(out, arena, leaves, size, index, false);
}

ll_status ll_merkle_prove_consistency(ll_hashes *out, ll_arena *arena, const ll_hash *leaves, uint64_t size,
                                      uint64_t earlier)
{
    return prove(out, arena, leaves, size, earlier - 1, true);
}

static ll_status holds(bool condition)
{
    return condition ? LL_OK : ll_fail(LL_EINVALID, "the Merkle proof does not hold");
}

/* From node `at` of a level whose last node is `last`. `whole` takes in every side, and `prefix` those on its left. */
static ll_status climb(ll_hash *whole, ll_hash *prefix, uint64_t at, uint64_t last, const ll_hash *sides, size_t count)
{
    for (size_t i = 0; i < count; i++, at >>= 1, last >>= 1) {
        LL_TRY(holds(last != 0));
        if (at % 2 == 0 && at != last) {
            LL_TRY(parent(whole, whole, &sides[i]));
            continue;
        }
        LL_TRY(parent(whole, &sides[i], whole));
        LL_TRY(parent(prefix, &sides[i], prefix));
        for (; at && at % 2 == 0; at >>= 1)
            last >>= 1;
    }
    return holds(last == 0);
}

ll_status ll_merkle_check_inclusion(const ll_tree *tree, uint64_t index, const ll_hash *leaf, const ll_hashes *proof)
{
    ll_hash whole = *leaf, prefix = *leaf;
    LL_TRY(holds(index < tree->size));
    LL_TRY(climb(&whole, &prefix, index, tree->size - 1, proof->items, proof->count));
    return holds(ll_hash_same(&whole, &tree->root));
}

ll_status ll_merkle_check_consistency(const ll_tree *earlier, const ll_tree *later, const ll_hashes *proof)
{
    LL_TRY(holds(earlier->size && earlier->size <= later->size));
    if (earlier->size == later->size || !proof->count)
        return holds(earlier->size == later->size && !proof->count && ll_hash_same(&earlier->root, &later->root));
    size_t given = (earlier->size & (earlier->size - 1)) != 0; /* a whole tree's root is not repeated in the proof */
    ll_hash whole = given ? proof->items[0] : earlier->root, prefix = whole;
    uint64_t at = earlier->size - 1, last = later->size - 1;
    for (; at % 2; at >>= 1)
        last >>= 1;
    LL_TRY(climb(&whole, &prefix, at, last, proof->items + given, proof->count - given));
    return holds(ll_hash_same(&prefix, &earlier->root) && ll_hash_same(&whole, &later->root));
}
