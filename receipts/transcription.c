#include "receipts/transcription.h"

#include "base/text.h"
#include "receipts/capability.h"

static const char *const about_names[] = {"checkpoint", "runtime", "reading", "device"};

json_t *ll_transcription_encode(ll_about about, json_t *fact, const char *source)
{
    return json_pack("{ss sO ss*}", "about", about_names[about], "fact", fact, "source", source);
}

ll_status ll_transcription_check_keys(ll_about about, const json_t *fact)
{
    static const char *const keys[] = {
        [LL_ABOUT_CHECKPOINT] = "name revision files shards tensors repository_bytes safetensors_bytes payload_bytes "
                                "expert_bytes classes config note",
        [LL_ABOUT_RUNTIME] = ("name from version commit note " LL_RUNTIME_DIGEST_KEYS),
        [LL_ABOUT_READING] = (LL_READING_KEYS " note"),
        [LL_ABOUT_DEVICE] = LL_CAPACITY_REPORT_KEYS,
    };
    ll_status status = LL_OK;
    ll_fields fields = ll_fields_of(&status, fact);
    if (json_object_get(fact, "strength"))
        ll_fields_reject(fields, "a facts file cannot state its strength: it always counts as reported");
    ll_fields_allow(fields, keys[about]);
    return status;
}

static ll_checkpoint_report field_checkpoint(ll_fields fields, ll_arena *arena)
{
    ll_checkpoint_report report = {
        .name = ll_field_text(fields, "name", LL_REQUIRED),
        .revision = ll_field_text(fields, "revision", LL_REQUIRED),
        .shards = ll_field_count(fields, "shards", LL_OPTIONAL),
        .tensors = ll_field_count(fields, "tensors", LL_OPTIONAL),
        .file_bytes = ll_field_count(fields, "safetensors_bytes", LL_OPTIONAL),
        .payload_bytes = ll_field_count(fields, "payload_bytes", LL_OPTIONAL),
        .expert_bytes = ll_field_count(fields, "expert_bytes", LL_OPTIONAL),
        .config = ll_field_object(fields, "config", LL_OPTIONAL).object,
    };
    ll_field_count(fields, "files", LL_OPTIONAL);
    ll_field_count(fields, "repository_bytes", LL_OPTIONAL);
    if (!ll_is_hex(report.revision, 7, LL_DIGEST_LENGTH))
        ll_fields_reject(fields, "revision '%s' is not a commit id; a branch or a tag can move", report.revision);

    ll_fields classes = ll_field_object(fields, "classes", LL_OPTIONAL);
    json_t *object = (json_t *)classes.object;
    for (void *member = json_object_iter(object); member; member = json_object_iter_next(object, member)) {
        const char *name = json_object_iter_key(member);
        LL_PUSH(arena, report.classes, (ll_named_bytes){name, ll_field_count(classes, name, LL_REQUIRED).value});
    }
    return report;
}

static ll_runtime_fact field_runtime(ll_fields fields)
{
    ll_runtime_fact fact = {
        .digests = ll_field_runtime_digests(fields),
        .version = ll_field_text(fields, "version", LL_OPTIONAL),
        .commit = ll_field_text(fields, "commit", LL_OPTIONAL),
        .strength = LL_REPORTED,
    };
    if (ll_equal(fact.commit, "unknown"))
        fact.commit = NULL;
    fact.source = fact.version || fact.commit ? LL_SOURCE_CLAIMED : LL_SOURCE_UNKNOWN;
    return fact;
}

ll_capacity_report ll_field_capacity_report(ll_fields fields)
{
    ll_capacity_report report = {.device = ll_field_text(fields, "device", LL_REQUIRED),
                                 .instrument = ll_field_text(fields, "instrument", LL_OPTIONAL),
                                 .chip = ll_field_chip(fields, LL_OPTIONAL),
                                 .unified_memory = ll_field_flag(fields, "unified_memory")};
    if (json_is_number(json_object_get(fields.object, "capacity")))
        ll_fields_reject(fields, "'capacity' needs a unit, as in 121 GiB or 81559 MiB");
    const char *capacity = ll_field_text(fields, "capacity", LL_REQUIRED);
    if (ll_fields_ok(fields))
        ll_fields_check(fields, "capacity", ll_parse_reading(&report.capacity, capacity));
    return report;
}

ll_gpu ll_capacity_report_gpu(const ll_capacity_report *report)
{
    const uint64_t gigabyte = 1000000000;
    uint64_t total = report->capacity.low, unit = report->capacity.high - total + 1;
    /* Whole gigabytes are the size on the box, which means GiB. ECC and the driver take up to a tenth of that. */
    if (unit == gigabyte)
        total = ll_min(total / gigabyte, UINT32_MAX) * LL_GIB;
    ll_gpu gpu = ll_gpu_with_total(report->device, report->chip, total);
    gpu.least_bytes = unit >= gigabyte ? total / 10 * 9 : gpu.least_bytes;
    gpu.unified_memory = report->unified_memory;
    return gpu;
}

ll_status ll_transcription_decode(ll_transcription *out, ll_arena *arena, const json_t *predicate,
                                  const ll_digest *record)
{
    ll_status status = LL_OK;
    ll_fields fields = ll_fields_of(&status, predicate), fact = ll_field_object(fields, "fact", LL_REQUIRED);
    *out = (ll_transcription){
        .about = (ll_about)ll_field_choice(fields, "about", LL_REQUIRED, about_names, LL_COUNT(about_names))};
    switch (out->about) {
    case LL_ABOUT_CHECKPOINT:
        out->checkpoint = field_checkpoint(fact, arena);
        out->checkpoint.record = *record;
        break;
    case LL_ABOUT_RUNTIME:
        out->runtime = field_runtime(fact);
        out->runtime.record = *record;
        break;
    case LL_ABOUT_READING:
        out->reading = ll_field_reading(fact);
        out->reading.strength = LL_REPORTED;
        out->reading.record = *record;
        break;
    case LL_ABOUT_DEVICE:
        out->device = ll_field_capacity_report(fact);
        out->device.record = *record;
        break;
    }
    return status == LL_OK ? ll_arena_status(arena) : status;
}

ll_status ll_transcription_subject(const char **name, ll_digest *digest, ll_arena *arena, const ll_transcription *fact)
{
    if (fact->about == LL_ABOUT_RUNTIME || fact->about == LL_ABOUT_READING) {
        bool reading = fact->about == LL_ABOUT_READING;
        *digest = *ll_runtime_primary(reading ? &fact->reading.runtime : &fact->runtime.digests);
        *name = ll_format(arena, "runtime %.12s%s%s", digest->hex, reading ? " " : "",
                          reading ? ll_question_names[fact->reading.question] : "");
        return LL_OK;
    }
    /* These have no digest of their own, so their name stands in. */
    *name = fact->about == LL_ABOUT_DEVICE
                ? fact->device.device
                : ll_format(arena, "%s@%s", fact->checkpoint.name, fact->checkpoint.revision);
    return ll_digest_of(digest, ll_span_of(*name));
}
