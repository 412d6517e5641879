#include "receipts/topics.h"

#include "base/text.h"
#include "receipts/runtime.h"

#include <inttypes.h>
#include <string.h>

enum {
    DIGEST_PART = 16,
    NAME_PART = 160
};

const char *ll_topic_prefix(ll_arena *arena, ll_topic_key key, const char *first, const char *second)
{
    int longest = strchr("sgrlc", (int)key) ? DIGEST_PART : NAME_PART;
    int second_longest = key == LL_BY_LAUNCHED || key == LL_BY_RELEASE ? DIGEST_PART : NAME_PART;
    return ll_format(arena, "%c%.*s%s%.*s", (char)key, longest, first, second ? "\t" : "", second_longest,
                     second ? second : "");
}

const char *ll_topic(ll_arena *arena, ll_topic_key key, const char *first, const char *second)
{
    return ll_topic_prefix(arena, key, first, second ? second : "");
}

const char *ll_topic_first(ll_arena *arena, const char *topic)
{
    return *topic ? ll_copy(arena, topic + 1, strcspn(topic + 1, "\t")) : "";
}

typedef struct {
    ll_arena *arena;
    ll_strings *topics;
} filing;

static const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static void add(filing *file, ll_topic_key key, const char *first, const char *second)
{
    if (first)
        LL_PUSH(file->arena, *file->topics, ll_topic(file->arena, key, first, second));
}

/* By sorting, since a stranger's record can have any number. */
static void drop_repeats(ll_strings *topics)
{
    size_t kept = 0;
    LL_SORT(*topics, ll_compare_strings);
    LL_EACH (topic, *topics)
        if (!kept || !ll_equal(*topic, topics->items[kept - 1]))
            topics->items[kept++] = *topic;
    topics->count = kept;
}

/* A transcription's digest may be in capitals, or begin with "sha256:". */
static const char *plain_digest(filing *file, const char *text)
{
    ll_digest digest;
    return text && ll_digest_parse(&digest, text) == LL_OK ? ll_copy(file->arena, digest.hex, DIGEST_PART) : NULL;
}

/* Returns the most specific digest, or NULL. */
static const char *add_runtime(filing *file, ll_topic_key key, const json_t *fact)
{
    const char *primary = NULL, *files = plain_digest(file, text_at(fact, ll_runtime_digest_names[LL_INSTALLED_FILES]));
    const json_t *manifests = json_object_get(fact, "manifests");
    for (size_t kind = 0; kind < LL_RUNTIME_DIGEST_KINDS; kind++) {
        const char *digest = plain_digest(file, text_at(fact, ll_runtime_digest_names[kind]));
        add(file, key, digest, key == LL_BY_LAUNCHED ? files : NULL);
        primary = primary ? primary : digest;
    }
    for (size_t i = 0; i < json_array_size(manifests); i++)
        add(file, key, plain_digest(file, json_string_value(json_array_get(manifests, i))), NULL);
    return primary;
}

static void add_launch(filing *file, const json_t *fields)
{
    const json_t *runtime = json_object_get(fields, "runtime");
    const char *outcome = text_at(fields, "outcome");
    add(file, LL_BY_RELEASE, text_at(runtime, "version"),
        add_runtime(file, ll_equal(outcome, "cut-down") ? LL_BY_RUNTIME : LL_BY_LAUNCHED, runtime));
    add(file, LL_BY_LAYOUT, plain_digest(file, text_at(fields, "layout")), NULL);
    add(file, LL_BY_MODEL, text_at(fields, "model"), NULL);
    add(file, LL_BY_MODEL, text_at(json_object_get(fields, "seal"), "location"), NULL);
    if (ll_equal(outcome, "worker"))
        add(file, LL_BY_RUN, text_at(fields, "run"), NULL);
}

static void add_transcription(filing *file, const json_t *fields, const char *kind)
{
    const json_t *fact = json_object_get(fields, "fact");
    if (ll_equal(text_at(fields, "about"), "checkpoint"))
        add(file, LL_BY_NAME, kind, text_at(fact, "name"));
    add(file, LL_BY_DEVICE, text_at(fact, "device"), NULL);
    add_runtime(file, LL_BY_RUNTIME, fact);
}

static void add_by_kind(filing *file, const ll_record *record, const char *kind)
{
    const json_t *fields = record->predicate, *gpus = json_object_get(fields, "gpus");
    if (record->kind == LL_KIND_RUN_REPORT ||
        (record->kind == LL_KIND_ENGINE_LAUNCH && ll_equal(text_at(fields, "outcome"), "served")))
        add(file, LL_BY_RECENCY,
            ll_format(file->arena, "%016" PRIx64, (uint64_t)INT64_MAX - (uint64_t)record->observed_at), NULL);
    switch (record->kind) {
    case LL_KIND_SEAL:
        add(file, LL_BY_LAYOUT, plain_digest(file, text_at(fields, "layout")), NULL);
        add(file, LL_BY_NAME, kind, record->subject_name);
        break;
    case LL_KIND_BINDING:
    case LL_KIND_DEVICE:
        add(file, LL_BY_NAME, kind, text_at(fields, "name"));
        break;
    case LL_KIND_TRANSCRIPTION:
        add_transcription(file, fields, kind);
        break;
    case LL_KIND_SMI_REPORT:
        for (size_t i = 0; i < json_array_size(gpus); i++)
            add(file, LL_BY_DEVICE, text_at(json_array_get(gpus, i), "device"), NULL);
        break;
    case LL_KIND_RUNTIME_READING:
        add(file, LL_BY_RELEASE, text_at(fields, "version"), add_runtime(file, LL_BY_RUNTIME, fields));
        break;
    case LL_KIND_RUNTIME_IDENTITY:
    case LL_KIND_CONTRACT:
        add_runtime(file, LL_BY_RUNTIME, fields);
        break;
    case LL_KIND_KERNEL_PROBE:
        if (!add_runtime(file, LL_BY_RUNTIME, json_object_get(fields, "runtime")) && json_object_get(fields, "format"))
            add(file, LL_BY_PRODUCTS, "", NULL);
        break;
    case LL_KIND_ENGINE_LAUNCH:
        add_launch(file, fields);
        break;
    case LL_KIND_REHEARSAL:
        add(file, LL_BY_RELEASE, text_at(json_object_get(fields, "runtime"), "version"),
            add_runtime(file, LL_BY_LAUNCHED, json_object_get(fields, "runtime")));
        add(file, LL_BY_LAYOUT, plain_digest(file, text_at(fields, "layout")), NULL);
        break;
    default:
        add(file, LL_BY_NAME, kind, record->subject_name);
        break;
    }
}

ll_status ll_topics_of(ll_strings *out, ll_arena *arena, const ll_record *record)
{
    const ll_kind_info *kind = ll_kind_about(record->kind);
    filing file = {arena, out};
    ll_digest gist;
    *out = (ll_strings){0};
    add(&file, LL_BY_KIND, kind->name, NULL);
    if (record->kind == LL_KIND_UNKNOWN)
        return ll_arena_status(arena);
    add(&file, LL_BY_SUBJECT, record->subject.hex, kind->name);
    add_by_kind(&file, record, kind->name);
    if (!kind->minted && ll_record_gist(&gist, arena, record) == LL_OK)
        add(&file, LL_BY_GIST, gist.hex, NULL);
    drop_repeats(out);
    return ll_arena_status(arena);
}
