#include "tests/unit/support.h"

#include "base/file.h"
#include "receipts/base64.h"
#include "receipts/bundle.h"
#include "receipts/canonical.h"
#include "receipts/fields.h"

#include <stdlib.h>

#define VECTORS LL_SOURCE_DIR "/../shared/corpus/vectors"

static const char *canonical(const char *text)
{
    json_t *value = NULL;
    ll_span written;
    assert_ok(ll_json_keep(&value, arena, json_loads(text, JSON_ALLOW_NUL, NULL)));
    assert_ok(ll_canonical(&written, arena, value));
    return written.data;
}

DEFINE_TEST(canonical_json_follows_rfc_8785)
{
    assert_string_equal(canonical("[0.1, 56.0, 1e2, -0.0, 1e20, 1e21, 0.000001, 1.5e-7]"),
                        "[0.1,56,100,0,100000000000000000000,1e+21,0.000001,1.5e-7]");
    assert_string_equal(canonical("[\"\\u000b\\n/\\u007f\"]"), "[\"\\u000b\\n/\x7f\"]");
    assert_string_equal(canonical("{\"\\ufb33\": 1, \"\\ud83d\\ude02\": 2, \"ab\": 3, \"a\": null}"),
                        "{\"a\":null,\"ab\":3,\"\xF0\x9F\x98\x82\":2,\"\xEF\xAC\xB3\":1}");
}

DEFINE_TEST(an_integer_that_a_double_would_round_is_refused)
{
    json_t *value = NULL;
    ll_span written;
    assert_ok(ll_json_parse(&value, arena, ll_span_of("[9007199254740993]")));
    assert_fails(ll_canonical(&written, arena, value), LL_EINVALID, "2^53");
}

static const char *vector(const char *name)
{
    ll_span text;
    assert_ok(ll_file_read(&text, arena, ll_format(arena, VECTORS "/jcs/%s", name), LL_MIB));
    return text.data;
}

DEFINE_TEST(canonical_json_matches_the_published_vectors)
{
    ll_strings names;
    if (ll_list_folder(&names, arena, VECTORS "/jcs/input") != LL_OK) {
        print_message("skipped: ../shared/corpus is absent\n");
        skip();
    }
    ll_strings numbers = ll_split(arena, vector("numbers.csv"), "\r\n");
    assert_true(names.count && numbers.count);
    LL_EACH (name, names)
        assert_string_equal(canonical(vector(ll_format(arena, "input/%s", *name))),
                            vector(ll_format(arena, "output/%s", *name)));
    LL_EACH (line, numbers) {
        char *expected = NULL;
        union {
            uint64_t bits;
            double value;
        } number = {strtoull(*line, &expected, 16)};
        assert_string_equal(canonical(ll_format(arena, "[%.17e]", number.value)),
                            ll_format(arena, "[%s]", expected + 1));
    }
}

DEFINE_TEST(json_as_python_writes_it_is_read)
{
    json_t *value = NULL;
    assert_ok(ll_json_parse_python(
        &value, arena,
        ll_span_of(
            "{\"a\": [Infinity, -Infinity, NaN, 1000000000000000019884624838656], \"b\": \"NaN \\\" Infinity\"}")));
    const json_t *list = json_object_get(value, "a");
    assert_true(json_real_value(json_array_get(list, 0)) > 1e300 && json_real_value(json_array_get(list, 1)) < -1e300);
    assert_true(json_is_null(json_array_get(list, 2)) && json_real_value(json_array_get(list, 3)) > 1e29);
    assert_string_equal(json_string_value(json_object_get(value, "b")), "NaN \" Infinity");
    assert_fails(ll_json_parse_python(&value, arena, ll_span_of("{\n\"a\": Infinite}")), LL_EINVALID, "line 2");
}

DEFINE_TEST(counts_may_be_grouped_only_in_threes)
{
    json_t *value = NULL;
    ll_status status = LL_OK;
    assert_ok(ll_json_parse(&value, arena, ll_span_of("{\"a\": \"1,234_567\", \"b\": \"1,5\"}")));
    assert_int_equal(ll_field_count(ll_fields_of(&status, value), "a", LL_REQUIRED).value, 1234567);
    assert_false(ll_field_count(ll_fields_of(&status, value), "b", LL_REQUIRED).known);
    assert_fails(status, LL_EINVALID, "b: '1,5'");
}

DEFINE_TEST(base64_is_read_in_both_alphabets)
{
    ll_span bytes;
    assert_string_equal(ll_base64_encode(arena, (ll_span){"\xfb\xff", 2}), "+/8=");
    assert_ok(ll_base64_decode(&bytes, arena, "-_8"));
    assert_true(bytes.size == 2 && memcmp(bytes.data, "\xfb\xff", 2) == 0);
    assert_fails(ll_base64_decode(&bytes, arena, "ab=c"), LL_EINVALID, "padding");
    assert_fails(ll_base64_decode(&bytes, arena, "a!cd"), LL_EINVALID, "character 2");
}

DEFINE_TEST(the_signed_message_is_dsses_encoding)
{
    ll_envelope envelope = {.payload_type = "text/plain", .payload = ll_span_of("caf\xC3\xA9")};
    assert_string_equal(ll_envelope_message(arena, &envelope).data, "DSSEv1 10 text/plain 5 caf\xC3\xA9");
}

static ll_producer producer(const char *name)
{
    ll_key *key = NULL;
    assert_ok(ll_key_generate(&key, arena));
    return (ll_producer){name, key};
}

static ll_draft draft(ll_kind kind, const char *says)
{
    ll_draft made = {.kind = kind, .subject_name = "subject", .fields = json_pack("{ss}", "says", says)};
    assert_ok(ll_digest_of(&made.subject, ll_span_of("subject")));
    return made;
}

DEFINE_TEST(a_key_survives_its_pem_form)
{
    ll_producer signer = producer("loadline");
    ll_key *again = NULL;
    ll_public_key public;
    assert_ok(ll_key_parse(&again, arena, ll_key_pem(arena, signer.key)));
    assert_ok(ll_public_key_parse(&public, arena, ll_public_key_pem(arena, ll_key_public(again))));
    assert_memory_equal(&public, ll_key_public(signer.key), sizeof public);
    assert_fails(ll_key_parse(&again, arena, ll_public_key_pem(arena, &public)), LL_EINVALID, "private key");
}

DEFINE_TEST(a_signature_covers_the_payload_and_its_type)
{
    ll_producer signer = producer("loadline");
    ll_record record;
    assert_ok(ll_record_make(&record, arena, &signer, draft(LL_KIND_TRANSCRIPTION, "yes"), 1000));
    assert_true(ll_envelope_signed_by(&record.envelope, arena, ll_key_public(signer.key)));
    assert_false(ll_envelope_signed_by(&record.envelope, arena, ll_key_public(producer("other").key)));
    ll_envelope shorter = record.envelope, retyped = record.envelope;
    shorter.payload.size--;
    retyped.payload_type = "application/vnd.in-toto.other+json";
    assert_false(ll_envelope_signed_by(&shorter, arena, ll_key_public(signer.key)));
    assert_false(ll_envelope_signed_by(&retyped, arena, ll_key_public(signer.key)));
}

DEFINE_TEST(loadline_can_make_no_minted_kind)
{
    ll_producer signer = producer("loadline");
    ll_record record;
    size_t minted = 0;
    for (size_t kind = 0; kind < LL_KIND_COUNT; kind++) {
        if (!ll_kind_about((ll_kind)kind)->minted)
            continue;
        assert_fails(ll_record_make(&record, arena, &signer, draft((ll_kind)kind, "yes"), 1000), LL_ERROR,
                     "loadline may not make");
        minted++;
    }
    assert_int_equal(minted, 7);
}

DEFINE_TEST(a_later_observation_has_another_id_and_the_same_gist)
{
    ll_producer signer = producer("loadline");
    ll_record records[3];
    ll_digest gists[3];
    for (size_t i = 0; i < 3; i++) {
        assert_ok(ll_record_make(&records[i], arena, &signer, draft(LL_KIND_TRANSCRIPTION, i < 2 ? "yes" : "no"),
                                 1000 + (ll_time)i));
        assert_ok(ll_record_gist(&gists[i], arena, &records[i]));
    }
    assert_false(ll_digest_same(&records[0].id, &records[1].id));
    assert_true(ll_digest_same(&gists[0], &gists[1]));
    assert_false(ll_digest_same(&gists[1], &gists[2]));
}

DEFINE_TEST(a_bundle_comes_back_whole_or_names_its_bad_line)
{
    ll_producer signer = producer("loadline");
    ll_bundle bundle = {0}, read;
    ll_record record;
    ll_carrier carrier = {.bytes = {"raw\0bytes", 9}};
    ll_span text;
    assert_ok(ll_record_make(&record, arena, &signer, draft(LL_KIND_TRANSCRIPTION, "yes"), 1000));
    assert_ok(ll_digest_of(&carrier.id, carrier.bytes));
    LL_PUSH(arena, bundle.records, record);
    LL_PUSH(arena, bundle.carriers, carrier);
    assert_ok(ll_bundle_encode(&text, arena, &bundle));
    assert_ok(ll_bundle_decode(&read, arena, ll_format(arena, "%s\r\n{\"other\": 1}", text.data)));
    assert_true(read.records.count == 1 && read.carriers.count == 1 && read.skipped == 1);
    LL_EACH (same, read.records)
        assert_true(ll_digest_same(&same->id, &record.id));
    assert_fails(ll_bundle_decode(&read, arena, ll_copy(arena, text.data, text.size - 3)), LL_EINVALID, "line 2");
    assert_fails(ll_bundle_decode(&read, arena,
                                  ll_format(arena, "{\"carrier\": \"%s\", \"content\": \"AA==\"}", carrier.id.hex)),
                 LL_EINVALID, "does not match");
}

DEFINE_TEST(only_a_stray_byte_becomes_a_question_mark_in_json)
{
    json_t *value = NULL;
    assert_ok(ll_json_keep(&value, arena, ll_json_text("\xFF\xC3\xA9\xE2\x82")));
    assert_string_equal(json_string_value(value), "?\xC3\xA9??");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(only_a_stray_byte_becomes_a_question_mark_in_json),
        TEST(canonical_json_follows_rfc_8785),
        TEST(an_integer_that_a_double_would_round_is_refused),
        TEST(canonical_json_matches_the_published_vectors),
        TEST(json_as_python_writes_it_is_read),
        TEST(counts_may_be_grouped_only_in_threes),
        TEST(base64_is_read_in_both_alphabets),
        TEST(the_signed_message_is_dsses_encoding),
        TEST(a_key_survives_its_pem_form),
        TEST(a_signature_covers_the_payload_and_its_type),
        TEST(loadline_can_make_no_minted_kind),
        TEST(a_later_observation_has_another_id_and_the_same_gist),
        TEST(a_bundle_comes_back_whole_or_names_its_bad_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
