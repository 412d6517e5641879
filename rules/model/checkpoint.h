/* The checkpoint in question, as well as it is known, and what follows from that alone. */
#ifndef LL_RULES_MODEL_CHECKPOINT_H
#define LL_RULES_MODEL_CHECKPOINT_H

#include "receipts/evidence.h"
#include "receipts/manifest.h"
#include "rules/common/cause.h"
#include "rules/model/coverage.h"
#include "rules/model/experts.h"

typedef struct {
    enum {
        LL_CHECKPOINT_UNRECORDED,
        LL_CHECKPOINT_DISPUTED, /* its records disagree */
        LL_CHECKPOINT_REPORTED,
        LL_CHECKPOINT_BROKEN, /* this copy is; only the manifest is set */
        LL_CHECKPOINT_READ,
    } kind;
    const char *name;     /* what `vllm serve` would be given: a path or a Hub id */
    const char *revision; /* the commit, where the name is a Hub id; else NULL */
    ll_digests evidence;
    bool recalled;       /* its files were not read now, but taken to be unchanged */
    ll_strength dispute; /* of the records that disagree */
    union {
        ll_checkpoint_report report;
        struct {
            ll_manifest manifest;
            ll_layout layout;
            ll_span config, quant_config; /* for GGUF the config is its metadata */
            ll_digest manifest_id, census_id;
        };
    };
} ll_checkpoint;

/* What is not known of the checkpoint is unknown or empty here. It borrows from the checkpoint. */
typedef struct {
    ll_strength strength;
    ll_config config;
    ll_quant quant;
    ll_census census; /* its layout is NULL unless the headers were read */
    ll_experts experts;
    ll_maybe shards, tensors, file_bytes, payload_bytes;
    ll_maybe classes[LL_CLASS_COUNT];
    ll_coverage quantized[LL_CLASS_COUNT];
    ll_warnings warnings;
} ll_contents;

/*
 * Merges the transcriptions of one revision, which may be a prefix or, if there is only one, NULL. With none, the
 * result is unrecorded.
 */
ll_status ll_checkpoint_from_reports(ll_checkpoint *out, ll_arena *arena, const ll_evidence *evidence, const char *name,
                                     const char *revision);
/* "org/name@1234567", or the path. */
const char *ll_checkpoint_label(ll_arena *arena, const ll_checkpoint *checkpoint);
/* The same with the whole commit, quoted for a shell. */
const char *ll_checkpoint_argument(ll_arena *arena, const ll_checkpoint *checkpoint);
/* `overrides` is --hf-overrides, or NULL. */
ll_status ll_contents_derive(ll_contents *out, ll_arena *arena, const ll_checkpoint *checkpoint, json_t *overrides);
/* Whether its headers were read, and are GGUF. No law of vLLM's applies to those. */
bool ll_contents_are_gguf(const ll_contents *contents);
/* By its config or by its tensors. */
bool ll_contents_have_experts(const ll_contents *contents);
/* A checkpoint-damaged cause for each damaged file, with its repair. */
ll_status ll_damage_causes(ll_causes *causes, ll_arena *arena, const ll_checkpoint *checkpoint);

#endif
