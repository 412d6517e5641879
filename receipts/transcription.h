/* The transcription record: one fact that a person copied from somewhere. Whatever it says, it is reported. */
#ifndef LL_RECEIPTS_TRANSCRIPTION_H
#define LL_RECEIPTS_TRANSCRIPTION_H

#include "receipts/host.h"
#include "receipts/reading.h"

typedef struct {
    const char *name;
    uint64_t bytes;
} ll_named_bytes;

/* Figures about a checkpoint whose headers were not read. */
typedef struct {
    const char *name, *revision;
    ll_maybe shards, tensors, file_bytes, payload_bytes;
    ll_maybe expert_bytes; /* of one routed expert, summed from its headers */
    LL_LIST(ll_named_bytes) classes;
    const json_t *config; /* keys of its config.json, or NULL */
    ll_digest record;
} ll_checkpoint_report;

/* A rounded reading of a device's memory. */
typedef struct {
    const char *device; /* as the catalog would find it */
    ll_interval capacity;
    const char *instrument; /* or NULL */
    ll_digest record;
    ll_chip chip;
    bool unified_memory;
} ll_capacity_report;

#define LL_CAPACITY_REPORT_KEYS "device capacity capability target unified_memory instrument note"

ll_capacity_report ll_field_capacity_report(ll_fields fields);
/* The GPU that it describes, for a name that the catalog lacks. */
ll_gpu ll_capacity_report_gpu(const ll_capacity_report *report);

typedef enum {
    LL_ABOUT_CHECKPOINT,
    LL_ABOUT_RUNTIME,
    LL_ABOUT_READING,
    LL_ABOUT_DEVICE,
} ll_about;

typedef struct {
    ll_about about;
    union {
        ll_checkpoint_report checkpoint;
        ll_runtime_fact runtime;
        ll_reading reading;
        ll_capacity_report device;
    };
} ll_transcription;

/* The record's fields around a fact as a person wrote it. A new value, or NULL. */
json_t *ll_transcription_encode(ll_about about, json_t *fact, const char *source);
/* An unknown key is a typing error in what a person writes. In a record it is a later version's, and is passed over. */
ll_status ll_transcription_check_keys(ll_about about, const json_t *fact);
/* `record` is the id to give it, and may be unset. */
ll_status ll_transcription_decode(ll_transcription *out, ll_arena *arena, const json_t *predicate,
                                  const ll_digest *record);
/* What it is about, for a record's subject. */
ll_status ll_transcription_subject(const char **name, ll_digest *digest, ll_arena *arena, const ll_transcription *fact);

#endif
