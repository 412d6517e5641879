#include "base/file.h"
#include "base/text.h"
#include "receipts/base64.h"
#include "receipts/head.h"
#include "receipts/json.h"
#include "tests/unit/support.h"

#include <stdlib.h>
#include <string.h>

#define VECTORS LL_SOURCE_DIR "/../shared/corpus/vectors/rfc6962"

enum {
    LEAVES = 40,
    ENCODED_LENGTH = 44
};

static const char *vectors(const char *name)
{
    ll_span text = {"", 0};
    if (!ll_is_folder(VECTORS)) {
        print_message("skipped: ../shared/corpus is absent\n");
        skip();
    }
    assert_ok(ll_file_read(&text, arena, ll_path_join(arena, VECTORS, name), 1 << 20));
    return text.data;
}

/* A hash of the wrong length has no place in our types, so it stands for the digest of its bytes. */
static ll_hash hash_of(const json_t *text)
{
    ll_span bytes;
    ll_hash hash;
    assert_ok(ll_base64_decode(&bytes, arena, json_is_string(text) ? json_string_value(text) : ""));
    if (bytes.size == LL_HASH_SIZE)
        memcpy(hash.bytes, bytes.data, LL_HASH_SIZE);
    else
        assert_ok(ll_merkle_leaf(
            &hash, ll_span_of(ll_format(arena, "malformed %s", json_is_string(text) ? json_string_value(text) : ""))));
    return hash;
}

static uint64_t count_of(const json_t *vector, const char *key)
{
    double value = json_number_value(json_object_get(vector, key));
    return value < 0x1p64 ? (uint64_t)value : UINT64_MAX;
}

static size_t count_wrong(const char *name, bool inclusion)
{
    ll_strings lines = ll_split(arena, vectors(name), "\n");
    size_t wrong = 0;
    assert_int_equal(lines.count, 98);
    LL_EACH (line, lines) {
        json_t *vector = NULL;
        ll_hashes proof = {0};
        assert_ok(ll_json_keep(&vector, arena, json_loads(*line, JSON_DECODE_INT_AS_REAL, NULL)));
        for (size_t i = 0; i < json_array_size(json_object_get(vector, "proof")); i++)
            LL_PUSH(arena, proof, hash_of(json_array_get(json_object_get(vector, "proof"), i)));
        ll_tree first = {count_of(vector, inclusion ? "treeSize" : "size1"),
                         hash_of(json_object_get(vector, inclusion ? "root" : "root1"))};
        ll_tree second = {count_of(vector, inclusion ? "leafIdx" : "size2"),
                          hash_of(json_object_get(vector, inclusion ? "leafHash" : "root2"))};
        /* One consistency vector passes with short roots that are equal. No inclusion does. */
        if (inclusion && json_string_length(json_object_get(vector, "leafHash")) != ENCODED_LENGTH)
            second.root.bytes[0] ^= 1;
        ll_status status = inclusion ? ll_merkle_check_inclusion(&first, second.size, &second.root, &proof)
                                     : ll_merkle_check_consistency(&first, &second, &proof);
        if ((status != LL_OK) != json_is_true(json_object_get(vector, "wantErr")))
            print_message("%zu: %s\n", ++wrong, json_string_value(json_object_get(vector, "file")));
    }
    return wrong;
}

DEFINE_TEST(proofs_match_the_published_vectors)
{
    assert_int_equal(count_wrong("inclusion.jsonl", true), 0);
    assert_int_equal(count_wrong("consistency.jsonl", false), 0);
}

static const char *hex_of(const ll_hash *hash)
{
    ll_buffer text = {.arena = arena};
    for (size_t i = 0; i < LL_HASH_SIZE; i++)
        ll_buffer_printf(&text, "%02x", hash->bytes[i]);
    return ll_buffer_text(&text);
}

DEFINE_TEST(roots_match_the_published_vectors)
{
    json_t *tree = NULL;
    ll_frontier frontier = {0};
    assert_ok(ll_json_parse(&tree, arena, ll_span_of(vectors("tree.json"))));
    const json_t *inputs = json_object_get(tree, "leaf_inputs_hex"), *roots = json_object_get(tree, "roots_by_size");
    assert_int_equal(json_array_size(roots), 9);
    for (size_t size = 0; size < json_array_size(roots); size++) {
        ll_hash hash;
        ll_buffer input = {.arena = arena};
        assert_ok(ll_frontier_root(&hash, &frontier));
        assert_string_equal(hex_of(&hash), json_string_value(json_array_get(roots, size)));
        for (const char *at = json_string_value(json_array_get(inputs, size)); at && *at; at += 2)
            ll_buffer_add(&input, &(char){(char)strtol(ll_copy(arena, at, 2), NULL, 16)}, 1);
        assert_ok(ll_merkle_leaf(&hash, ll_buffer_span(&input)));
        assert_ok(ll_frontier_append(&frontier, &hash));
    }
}

DEFINE_TEST(every_proof_that_we_make_holds_for_its_own_tree_alone)
{
    ll_hash leaves[LEAVES];
    ll_tree trees[LEAVES + 1];
    ll_hashes proof;
    for (uint64_t i = 0; i < LEAVES; i++) {
        assert_ok(ll_merkle_leaf(&leaves[i], ll_span_of(ll_format(arena, "%d", (int)i))));
        trees[i + 1].size = i + 1;
        assert_ok(ll_merkle_root(&trees[i + 1].root, leaves, i + 1));
    }
    for (uint64_t size = 1; size <= LEAVES; size++) {
        for (uint64_t i = 0; i < size; i++) {
            assert_ok(ll_merkle_prove_inclusion(&proof, arena, leaves, size, i));
            assert_ok(ll_merkle_check_inclusion(&trees[size], i, &leaves[i], &proof));
            assert_int_equal(ll_merkle_check_inclusion(&trees[size], i, &leaves[(i + 1) % LEAVES], &proof),
                             LL_EINVALID);
            assert_ok(ll_merkle_prove_consistency(&proof, arena, leaves, size, i + 1));
            assert_ok(ll_merkle_check_consistency(&trees[i + 1], &trees[size], &proof));
            assert_int_equal(
                ll_merkle_check_consistency(&(ll_tree){i + 1, leaves[(i + 1) % LEAVES]}, &trees[size], &proof),
                LL_EINVALID);
        }
    }
}

DEFINE_TEST(every_byte_of_a_head_matters_and_no_other_key_can_sign_it)
{
    ll_key *key = NULL, *other = NULL;
    ll_head head, opened;
    assert_ok(ll_key_generate(&key, arena));
    assert_ok(ll_key_generate(&other, arena));
    assert_ok(ll_head_begin(&head, ll_key_public(key), ll_span_of("one")));
    assert_ok(ll_head_sign(&head, arena, key));
    assert_ok(ll_head_open(&opened, arena, head.note));
    assert_string_equal(opened.writer, head.writer);
    for (size_t i = 0; head.note[i]; i++) {
        char *changed = (char *)ll_format(arena, "%s", head.note);
        changed[i] ^= 1;
        assert_int_equal(ll_head_open(&opened, arena, changed), LL_EINVALID);
    }
    head.key = *ll_key_public(other);
    assert_ok(ll_head_sign(&head, arena, other));
    assert_int_equal(ll_head_open(&opened, arena, head.note), LL_EINVALID);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(proofs_match_the_published_vectors),
        TEST(roots_match_the_published_vectors),
        TEST(every_proof_that_we_make_holds_for_its_own_tree_alone),
        TEST(every_byte_of_a_head_matters_and_no_other_key_can_sign_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
