/* The kinds of record. A record's strength and its rightful producer follow from its kind, never from its content. */
#ifndef LL_RECEIPTS_KIND_H
#define LL_RECEIPTS_KIND_H

#include "receipts/strength.h"

typedef enum {
    LL_KIND_UNKNOWN, /* kept and reported, never folded */
    LL_KIND_MANIFEST,
    LL_KIND_CENSUS,
    LL_KIND_SEAL,
    LL_KIND_TRANSCRIPTION,
    LL_KIND_BINDING,
    LL_KIND_RUNTIME_IDENTITY,
    LL_KIND_SMI_REPORT,
    LL_KIND_RUN_REPORT,
    LL_KIND_GATE_RUN,
    LL_KIND_RETRACTION,
    LL_KIND_WAIVER,
    LL_KIND_DECISION,
    LL_KIND_PIN,
    LL_KIND_CONTRACT,
    LL_KIND_DEVICE,
    LL_KIND_RUNTIME_READING,
    LL_KIND_KERNEL_PROBE,
    LL_KIND_KERNEL_RESOURCE,
    LL_KIND_LAYER_LOAD,
    LL_KIND_ENGINE_LAUNCH,
    LL_KIND_REHEARSAL,
} ll_kind;

enum {
    LL_KIND_COUNT = LL_KIND_REHEARSAL + 1
};

typedef struct {
    const char *name; /* "header-census" */
    const char *type; /* its predicateType */
    const char *producer;
    ll_strength strength;
    bool minted; /* made by a CUDA program, and counted only from a key with the probe role */
} ll_kind_info;

const ll_kind_info *ll_kind_about(ll_kind kind);
ll_kind ll_kind_of_type(const char *predicate_type);

#endif
