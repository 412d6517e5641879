/* Trusted records as typed facts: all that the fold knows besides the checkpoint in question. */
#ifndef LL_RECEIPTS_EVIDENCE_H
#define LL_RECEIPTS_EVIDENCE_H

#include "receipts/answer.h"
#include "receipts/binding.h"
#include "receipts/contract.h"
#include "receipts/host.h"
#include "receipts/kernel_probe.h"
#include "receipts/launch.h"
#include "receipts/layer_load.h"
#include "receipts/pin.h"
#include "receipts/rehearsal.h"
#include "receipts/scan.h"
#include "receipts/transcription.h"
#include "receipts/waiver.h"

/* The driver that a saved nvidia-smi output shows beside a card. */
typedef struct {
    const char *device, *driver;
} ll_driver_report;

/* All zeros is no evidence. The order within each list means nothing. */
typedef struct {
    LL_LIST(ll_checkpoint_report) checkpoints;
    LL_LIST(ll_capacity_report) capacities;
    LL_LIST(ll_driver_report) drivers;
    LL_LIST(ll_runtime_fact) runtimes;
    LL_LIST(ll_reading) readings;
    LL_LIST(ll_roster) rosters;
    LL_LIST(ll_identity) identities; /* their facts are among the runtimes too, with no provenance judged */
    ll_bindings bindings;
    ll_hosts hosts;
    ll_strings other_hosts;                 /* only their names, to suggest */
    LL_LIST(ll_kernel_probe) kernel_probes; /* a library's that names its runtime is among the readings too */
    ll_launches launches;                   /* their runtimes, seals and cut-down readings are in those lists too */
    LL_LIST(ll_rehearsal) rehearsals;       /* their runtimes are in that list too */
    ll_seals seals;
    LL_LIST(ll_layer_load) layer_loads;
    ll_waivers waivers;
    ll_scans scans;
    ll_pins pins;
    LL_LIST(ll_contract) contracts;
} ll_evidence;

/* The facts borrow from the record. */
ll_status ll_evidence_add(ll_evidence *evidence, ll_arena *arena, const ll_record *record);

#endif
