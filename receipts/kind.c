#include "receipts/kind.h"

#include "base/text.h"

#define KIND(name, producer, strength, minted)                       \
    {                                                                \
        name, "urn:loadline:" name ":v1", producer, strength, minted \
    }

static const ll_kind_info kinds[LL_KIND_COUNT] = {
    [LL_KIND_UNKNOWN] = {"unknown", NULL, NULL, LL_STRENGTH_NONE, false},
    [LL_KIND_MANIFEST] = KIND("checkpoint-manifest", "loadline", LL_MEASURED, false),
    [LL_KIND_CENSUS] = KIND("header-census", "loadline", LL_MEASURED, false),
    [LL_KIND_SEAL] = KIND("shard-seal", "loadline", LL_MEASURED, false),
    [LL_KIND_TRANSCRIPTION] = KIND("transcription", "loadline", LL_REPORTED, false),
    [LL_KIND_BINDING] = KIND("name-binding", "loadline", LL_REPORTED, false),
    [LL_KIND_RUNTIME_IDENTITY] = KIND("runtime-identity", "loadline", LL_REPORTED, false),
    [LL_KIND_SMI_REPORT] = KIND("smi-report", "loadline", LL_REPORTED, false),
    [LL_KIND_RUN_REPORT] = KIND("run-report", "loadline", LL_REPORTED, false),
    [LL_KIND_GATE_RUN] = KIND("gate-run", "loadline", LL_MEASURED, false),
    [LL_KIND_RETRACTION] = KIND("retraction", "loadline", LL_REPORTED, false),
    [LL_KIND_WAIVER] = KIND("waiver", "loadline", LL_REPORTED, false),
    [LL_KIND_DECISION] = KIND("decision", "loadline", LL_REPORTED, false),
    [LL_KIND_PIN] = KIND("pin", "loadline", LL_PINNED, false),
    [LL_KIND_CONTRACT] = KIND("loader-contract", "loadline", LL_CITED, false),
    [LL_KIND_DEVICE] = KIND("device", "loadline-probe", LL_MEASURED, true),
    [LL_KIND_RUNTIME_READING] = KIND("runtime-reading", "loadline-probe", LL_MEASURED, true),
    [LL_KIND_KERNEL_PROBE] = KIND("kernel-probe", "loadline-probe", LL_MEASURED, true),
    [LL_KIND_KERNEL_RESOURCE] = KIND("kernel-resource", "loadline-probe", LL_MEASURED, true),
    [LL_KIND_LAYER_LOAD] = KIND("layer-load", "loadline-load", LL_MEASURED, true),
    [LL_KIND_ENGINE_LAUNCH] = KIND("engine-launch", "loadline-load", LL_MEASURED, true),
    [LL_KIND_REHEARSAL] = KIND("rehearsal", "loadline-probe", LL_MEASURED, true),
};

const ll_kind_info *ll_kind_about(ll_kind kind)
{
    return &kinds[kind];
}

ll_kind ll_kind_of_type(const char *predicate_type)
{
    for (size_t i = 1; i < LL_COUNT(kinds); i++)
        if (ll_equal(kinds[i].type, predicate_type))
            return (ll_kind)i;
    return LL_KIND_UNKNOWN;
}
