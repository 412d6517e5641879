/* The checkpoint in question, as well as it is known, and what follows from that alone. */
#ifndef LL_RULES_MODEL_CHECKPOINT_H
#define LL_RULES_MODEL_CHECKPOINT_H

#include "receipts/evidence.h"
#include "receipts/manifest.h"
#include "rules/common/cause.h"
#include "rules/model/coverage.h"
#include "rules/model/experts.h"

/* What --as takes: the format in which to estimate a model's weights. */
typedef enum {
    LL_AS_NOT_GIVEN,
    LL_AS_CONFIG, /* whichever its config states */
    LL_AS_BF16,
    LL_AS_FP8,
    LL_AS_INT8,
    LL_AS_AWQ,
    LL_AS_GPTQ,
    LL_AS_NVFP4,
    LL_AS_MXFP4,
} ll_as;

typedef struct {
    ll_as as;             /* LL_AS_NOT_GIVEN where nobody asked for an estimate; no gate passes on that one */
    ll_warnings warnings; /* what it assumes, and what the config leaves open */
} ll_estimation;

typedef struct {
    enum {
        LL_CHECKPOINT_UNRECORDED,
        LL_CHECKPOINT_DISPUTED, /* its records disagree */
        LL_CHECKPOINT_REPORTED,
        LL_CHECKPOINT_ESTIMATED, /* its layout is worked out from its config, and no record holds it */
        LL_CHECKPOINT_BROKEN,    /* this copy is; only the manifest is set */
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
            ll_estimation estimate;
        };
    };
} ll_checkpoint;

/* What is not known of the checkpoint is unknown or empty here. It borrows from the checkpoint. */
typedef struct {
    ll_strength strength;
    ll_config config;
    ll_quant quant;
    ll_census census; /* its layout is NULL unless the headers were read or estimated */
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
/* `text` may be NULL. A wrong one is wrong usage. */
ll_status ll_as_parse(ll_as *out, const char *text);
/* NULL for LL_AS_NOT_GIVEN. */
const char *ll_as_name(ll_as as);
/* "org/name@1234567", or the path. An estimate says that it is one. */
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
