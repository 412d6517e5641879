/* The streaming reader against Jansson, on generated headers and on mutations of them. */
#include "tests/unit/support.h"

#include "probes/checkpoint/index.h"
#include "probes/checkpoint/scanner.h"

enum {
    HEADERS = 300,
    MUTATIONS = 40
};

static uint64_t seed = 1;

static size_t below(size_t limit)
{
    seed = seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (size_t)(seed >> 33) % limit;
}

static const char *generate_name(size_t serial)
{
    static const char *const pieces[] = {
        "model.",           "layers.", "7.", "007.", "12.", "caf\xC3\xA9.",
        "\xF0\x9F\x98\x82", "\"",      "\\", "\t",   "/",   "a_long_plain_run_of_text."};
    ll_buffer name = {.arena = arena};
    for (size_t count = below(5); count; count--)
        ll_buffer_puts(&name, pieces[below(LL_COUNT(pieces))]);
    return ll_format(arena, "%sw%zu", ll_buffer_text(&name), serial);
}

static int append(const char *text, size_t size, void *buffer)
{
    ll_buffer_add(buffer, text, size);
    return 0;
}

static ll_span generate(json_t **header)
{
    static const size_t styles[] = {JSON_COMPACT, JSON_INDENT(2), JSON_ENSURE_ASCII | JSON_SORT_KEYS,
                                    JSON_ESCAPE_SLASH};
    ll_buffer text = {.arena = arena};
    json_int_t end = 0;
    assert_ok(ll_json_keep(header, arena, json_pack("{s{ss}}", "__metadata__", "format", "pt")));
    for (size_t serial = below(8); serial; serial--) {
        json_int_t rows = (json_int_t)below(3), columns = (json_int_t)below(1U << 30), size = rows * columns * 2;
        json_object_set_new(*header, generate_name(serial),
                            json_pack("{ss s[II] s[II] s[f n b {}]}", "dtype", "BF16", "shape", rows, columns,
                                      "data_offsets", end, end + size, "odd", -1.5e3, 1));
        end += size;
    }
    assert_int_equal(json_dump_callback(*header, append, &text, styles[below(LL_COUNT(styles))]), 0);
    return ll_buffer_span(&text);
}

DEFINE_TEST(a_header_gives_the_names_and_offsets_that_jansson_gives)
{
    for (size_t round = 0; round < HEADERS; round++) {
        json_t *expected = NULL;
        ll_header header;
        assert_ok(ll_header_parse(&header, arena, generate(&expected)));
        assert_null(header.damage.text);
        assert_int_equal(header.tensors.count, json_object_size(expected) - 1);
        LL_EACH (tensor, header.tensors) {
            const json_t *offsets =
                json_object_get(json_object_getn(expected, tensor->name.data, tensor->name.size), "data_offsets");
            assert_non_null(offsets);
            assert_int_equal(tensor->begin, json_integer_value(json_array_get(offsets, 0)));
            assert_int_equal(tensor->end, json_integer_value(json_array_get(offsets, 1)));
        }
    }
}

/* Exactly as long as its size, so that the sanitizer sees a read past the end. */
static ll_span mutate(ll_span text)
{
    static const char bytes[] = "{}[]\",:\\ \n0-9e.tu\x01\x80\xC3";
    size_t size = below(8) ? text.size : 1 + below(text.size);
    char *copy = ll_arena_alloc(arena, size, 1);
    memcpy(copy, text.data, size);
    copy[below(size)] = bytes[below(sizeof bytes - 1)];
    return (ll_span){copy, size};
}

DEFINE_TEST(the_scanner_accepts_exactly_what_jansson_accepts)
{
    size_t accepted = 0, refused = 0;
    for (size_t round = 0; round < HEADERS; round++) {
        json_t *value = NULL;
        ll_span whole = generate(&value);
        for (size_t i = 0; i < MUTATIONS; i++) {
            ll_span text = mutate(whole);
            ll_header header;
            ll_scanner scanner = ll_scan_start(arena, text);
            ll_scan_skip(&scanner);
            json_error_t error;
            value =
                json_loadb(text.data, text.size, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &error);
            bool valid =
                value || json_error_code(&error) == json_error_null_byte_in_key; /* legal, but not to Jansson */
            json_decref(value);
            if (valid != (ll_scan_finish(&scanner) == LL_OK))
                support_fail(__FILE__, __LINE__, ll_copy(arena, text.data, text.size));
            assert_true(ll_header_parse(&header, arena, text) != LL_OK || valid || header.damage.text);
            ++*(valid ? &accepted : &refused);
        }
    }
    assert_true(accepted > HEADERS && refused > HEADERS);
}

static const char *damage_of(const char *entries)
{
    ll_header header;
    assert_ok(ll_header_parse(&header, arena, ll_span_of(ll_format(arena, "{%s}  ", entries))));
    return header.damage.text;
}

#define TENSOR(name, dtype, shape, offsets) \
    "\"" name "\": {\"dtype\": \"" dtype "\", \"shape\": " shape ", \"data_offsets\": " offsets "}"

DEFINE_TEST(sizes_follow_from_shapes)
{
    assert_null(damage_of(TENSOR("b", "F4", "[2, 3]", "[4, 7]") "," TENSOR("a", "F32", "[]", "[0, 4]") "," TENSOR(
        "e", "F32", "[0, 9]", "[4, 4]")));
    assert_contains(damage_of(TENSOR("a", "F32", "[3]", "[0, 8]")), "make 12 bytes");
    assert_contains(damage_of(TENSOR("a", "F4", "[3]", "[0, 2]")), "no whole number");
    assert_contains(damage_of(TENSOR("a", "U8", "[4294967296, 4294967296]", "[0, 0]")), "no whole number");
    assert_contains(damage_of(TENSOR("a", "U8", "[2]", "[2, 4]")), "hole of 2 bytes");
    assert_contains(damage_of(TENSOR("a", "U8", "[-2]", "[0, 2]")), "malformed header");
    assert_contains(damage_of(TENSOR("a", "U8", "[2]", "[0, 1, 2]")), "two offsets");
    assert_null(damage_of(TENSOR("a", "U8", "[4611686018427387904, 0]", "[0, 0]")));
}

DEFINE_TEST(a_field_that_stands_twice_is_damage)
{
    assert_contains(damage_of(TENSOR("a", "U8", "[1], \"shape\": [1]", "[0, 1]")), "one field twice");
}

DEFINE_TEST(a_nul_does_not_end_a_name)
{
    ll_header header;
    ll_index index;
    assert_fails(ll_header_parse(&header, arena, ll_span_of("{" TENSOR("a\\u0000b", "U8", "[1]", "[0, 1]") "}")),
                 LL_ERROR, "a NUL after 'a'");
    assert_fails(ll_index_parse(&index, arena, ll_span_of("{\"weight_map\": {\"a\": \"x\\u0000y\"}}")), LL_EINVALID,
                 "a NUL");
}

DEFINE_TEST(what_this_reader_cannot_judge_is_an_error_and_not_damage)
{
    ll_header header;
    assert_fails(ll_header_parse(&header, arena, ll_span_of("{" TENSOR("a", "F2_E1M0", "[4]", "[0, 1]") "}")), LL_ERROR,
                 "F2_E1M0");
    assert_fails(
        ll_header_parse(&header, arena, ll_span_of("{" TENSOR("a", "U8", "[1,1,1,1,1,1,1,1,1]", "[0, 1]") "}")),
        LL_ERROR, "dimensions");
}

DEFINE_TEST(tensors_group_by_pattern_whatever_their_order)
{
    static const char *const names[] = {"l.2.e.1.w", "l.0.e.0.w", "l.1.e.1.w", "l.4.e.0.w",
                                        "l.0.e.1.w", "l.1.e.0.w", "l.07.w",    "l.2.e.0.w"};
    ll_tally halves[2] = {0}, all = {0};
    ll_layout layout = {0};
    for (size_t i = 0; i < LL_COUNT(names); i++)
        assert_ok(ll_tally_add(&halves[i % 2], arena, ll_span_of(names[i]), LL_U8, &(ll_dimensions){1, {10}}));
    ll_tally_merge(&all, arena, &halves[0]);
    ll_tally_merge(&all, arena, &halves[1]);
    assert_ok(ll_tally_groups(&layout, arena, &all));
    assert_ok(ll_layout_finish(&layout, arena));
    assert_true(layout.groups.count == 2 && layout.tensors == 8 && layout.payload_bytes == 80);
    assert_string_equal(layout.groups.items[0].pattern, "l.#.e.#.w");
    assert_string_equal(layout.groups.items[1].pattern, "l.07.w");
    assert_int_equal(layout.groups.items[0].runs.count, 2);
    assert_memory_equal(layout.groups.items[0].runs.items, ((ll_run[]){{0, 2, 2}, {4, 4, 1}}), 2 * sizeof(ll_run));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_header_gives_the_names_and_offsets_that_jansson_gives),
        TEST(the_scanner_accepts_exactly_what_jansson_accepts),
        TEST(sizes_follow_from_shapes),
        TEST(a_field_that_stands_twice_is_damage),
        TEST(a_nul_does_not_end_a_name),
        TEST(what_this_reader_cannot_judge_is_an_error_and_not_damage),
        TEST(tensors_group_by_pattern_whatever_their_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
