#include "receipts/evidence.h"

#include "receipts/smi.h"

/* So that --on can name a card that the catalog lacks. */
static void add_described(ll_evidence *evidence, ll_arena *arena, const ll_record *record, ll_gpu gpu)
{
    ll_host host = {.name = gpu.name, .described = true, .observed_at = record->observed_at, .record = record->id};
    LL_PUSH(arena, host.gpus, gpu);
    LL_PUSH(arena, evidence->hosts, host);
}

static ll_status add_transcription(ll_evidence *evidence, ll_arena *arena, const ll_record *record)
{
    ll_transcription fact;
    LL_TRY(ll_transcription_decode(&fact, arena, record->predicate, &record->id));
    switch (fact.about) {
    case LL_ABOUT_CHECKPOINT:
        LL_PUSH(arena, evidence->checkpoints, fact.checkpoint);
        break;
    case LL_ABOUT_RUNTIME:
        LL_PUSH(arena, evidence->runtimes, fact.runtime);
        break;
    case LL_ABOUT_READING:
        LL_PUSH(arena, evidence->readings, fact.reading);
        break;
    case LL_ABOUT_DEVICE:
        LL_PUSH(arena, evidence->capacities, fact.device);
        if (ll_chip_has_target(fact.device.chip))
            add_described(evidence, arena, record, ll_capacity_report_gpu(&fact.device));
        break;
    }
    return LL_OK;
}

static ll_status add_binding(ll_evidence *evidence, ll_arena *arena, const ll_record *record)
{
    ll_binding binding;
    LL_TRY(ll_binding_decode(&binding, record));
    LL_PUSH(arena, evidence->bindings, binding);
    return LL_OK;
}

static ll_status add_host(ll_evidence *evidence, ll_arena *arena, const ll_record *record)
{
    ll_host host;
    LL_TRY(ll_host_decode(&host, arena, record));
    LL_PUSH(arena, evidence->hosts, host);
    return LL_OK;
}

static ll_status add_kernel_probe(ll_evidence *evidence, ll_arena *arena, const ll_record *record)
{
    ll_kernel_probe probe;
    LL_TRY(ll_kernel_probe_decode(&probe, arena, record));
    LL_PUSH(arena, evidence->kernel_probes, probe);
    if (probe.what == LL_PROBED_LIBRARY && ll_digest_is_set(ll_runtime_primary(&probe.runtime)))
        LL_PUSH(arena, evidence->readings, ll_library_reading(&probe));
    return LL_OK;
}

static ll_status add_layer_load(ll_evidence *evidence, ll_arena *arena, const ll_record *record)
{
    ll_layer_load load;
    LL_TRY(ll_layer_load_decode(&load, arena, record));
    LL_PUSH(arena, evidence->layer_loads, load);
    return LL_OK;
}

static ll_status add_scan(ll_evidence *evidence, ll_arena *arena, const ll_record *record)
{
    ll_scan scan;
    LL_TRY(ll_scan_decode(&scan, arena, record));
    LL_PUSH(arena, evidence->scans, scan);
    return LL_OK;
}

static ll_status add_pin(ll_evidence *evidence, ll_arena *arena, const ll_record *record)
{
    ll_pin pin;
    LL_TRY(ll_pin_decode(&pin, record));
    LL_PUSH(arena, evidence->pins, pin);
    return LL_OK;
}

static ll_status add_contract(ll_evidence *evidence, ll_arena *arena, const ll_record *record)
{
    ll_contract contract;
    LL_TRY(ll_contract_decode(&contract, arena, record));
    LL_PUSH(arena, evidence->contracts, contract);
    return LL_OK;
}

static ll_status add_identity(ll_evidence *evidence, ll_arena *arena, const ll_record *record)
{
    ll_identity identity;
    LL_TRY(ll_identity_decode(&identity, arena, record));
    LL_PUSH(arena, evidence->identities, identity);
    LL_PUSH(arena, evidence->runtimes, identity.fact);
    LL_EACH (manifest, identity.manifests) {
        identity.fact.digests.of[LL_IMAGE_MANIFEST] = *manifest;
        LL_PUSH(arena, evidence->runtimes, identity.fact);
    }
    return LL_OK;
}

static ll_status add_answer(ll_evidence *evidence, ll_arena *arena, const ll_record *record)
{
    ll_answer answer;
    LL_TRY(ll_answer_decode(&answer, arena, record));
    switch (answer.form) {
    case LL_ANSWER_IDENTITY:
        LL_PUSH(arena, evidence->runtimes, answer.identity.fact);
        break;
    case LL_ANSWER_ROSTER:
        LL_PUSH(arena, evidence->rosters, answer.roster);
        break;
    case LL_ANSWER_READING:
        LL_PUSH(arena, evidence->readings, answer.reading);
        break;
    }
    return LL_OK;
}

static ll_status add_smi_report(ll_evidence *evidence, ll_arena *arena, const ll_record *record)
{
    ll_smi_report report;
    LL_TRY(ll_smi_decode(&report, arena, record->predicate));
    LL_EACH (gpu, report.gpus) {
        ll_capacity_report reading = {
            .device = gpu->device, .instrument = gpu->pool.high ? "free" : "nvidia-smi", .record = record->id};
        if (gpu->device && ll_smi_capacity(&reading.capacity, gpu))
            LL_PUSH(arena, evidence->capacities, reading);
        if (report.driver)
            LL_PUSH(arena, evidence->drivers, (ll_driver_report){gpu->device ? gpu->device : gpu->name, report.driver});
        if (!gpu->device)
            add_described(evidence, arena, record, ll_smi_gpu_described(gpu));
    }
    return LL_OK;
}

static ll_status add_seal(ll_evidence *evidence, ll_arena *arena, const ll_record *record)
{
    ll_status status = LL_OK;
    ll_seal seal = ll_field_seal(ll_fields_of(&status, record->predicate), arena, record);
    LL_TRY(status);
    LL_PUSH(arena, evidence->seals, seal);
    return LL_OK;
}

static ll_status add_launch(ll_evidence *evidence, ll_arena *arena, const ll_record *record)
{
    ll_launch launch;
    LL_TRY(ll_launch_decode(&launch, arena, record));
    LL_PUSH(arena, evidence->launches, launch);
    LL_PUSH(arena, evidence->runtimes, launch.runtime);
    if (launch.seal)
        LL_PUSH(arena, evidence->seals, *launch.seal);
    if (launch.form == LL_LAUNCH_CUT_DOWN)
        LL_PUSH(arena, evidence->readings, launch.reading);
    return LL_OK;
}

static ll_status add_rehearsal(ll_evidence *evidence, ll_arena *arena, const ll_record *record)
{
    ll_rehearsal rehearsal;
    LL_TRY(ll_rehearsal_decode(&rehearsal, arena, record));
    LL_PUSH(arena, evidence->rehearsals, rehearsal);
    LL_PUSH(arena, evidence->runtimes, rehearsal.runtime);
    return LL_OK;
}

static ll_status add_waiver(ll_evidence *evidence, ll_arena *arena, const ll_record *record)
{
    ll_waiver waiver;
    LL_TRY(ll_waiver_decode(&waiver, record));
    LL_PUSH(arena, evidence->waivers, waiver);
    return LL_OK;
}

static ll_status (*const adders[LL_KIND_COUNT])(ll_evidence *, ll_arena *, const ll_record *) = {
    [LL_KIND_TRANSCRIPTION] = add_transcription,
    [LL_KIND_SEAL] = add_seal,
    [LL_KIND_ENGINE_LAUNCH] = add_launch,
    [LL_KIND_REHEARSAL] = add_rehearsal,
    [LL_KIND_WAIVER] = add_waiver,
    [LL_KIND_BINDING] = add_binding,
    [LL_KIND_DEVICE] = add_host,
    [LL_KIND_KERNEL_PROBE] = add_kernel_probe,
    [LL_KIND_KERNEL_RESOURCE] = add_scan,
    [LL_KIND_LAYER_LOAD] = add_layer_load,
    [LL_KIND_PIN] = add_pin,
    [LL_KIND_CONTRACT] = add_contract,
    [LL_KIND_RUNTIME_IDENTITY] = add_identity,
    [LL_KIND_RUNTIME_READING] = add_answer,
    [LL_KIND_SMI_REPORT] = add_smi_report,
};

ll_status ll_evidence_add(ll_evidence *evidence, ll_arena *arena, const ll_record *record)
{
    if (adders[record->kind])
        LL_TRY_IN(adders[record->kind](evidence, arena, record), "record %.12s", record->id.hex);
    return ll_arena_status(arena);
}
