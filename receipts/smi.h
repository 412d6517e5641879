/* The smi report record: what a saved nvidia-smi or amd-smi output says of a host's GPUs. It is reported, and rounded.
 */
#ifndef LL_RECEIPTS_SMI_H
#define LL_RECEIPTS_SMI_H

#include "receipts/record.h"
#include "receipts/transcription.h"

typedef LL_LIST(ll_interval) ll_intervals;

/* An interval whose high end is 0 was not printed. */
typedef struct {
    const char *name;   /* as printed, which may be cut short */
    const char *device; /* the catalog's name for it, or NULL */
    ll_chip chip;
    ll_interval total, reserved;
    ll_interval pool; /* the host's memory by `free`, where that is this GPU's memory too */
    bool mig;
    ll_intervals slices; /* each MIG device's total */
} ll_smi_gpu;

typedef struct {
    const char *driver; /* or NULL */
    LL_LIST(ll_smi_gpu) gpus;
    ll_digest output; /* a carrier */
} ll_smi_report;

/*
 * What CUDA would call the total: nvidia-smi's, less what the driver reserves. False where that was not printed, and
 * under MIG, where no process gets the whole device.
 */
bool ll_smi_capacity(ll_interval *out, const ll_smi_gpu *gpu);
/* What a process would get: under MIG, the smallest slice. Its total is 0 where the output has no figure. */
ll_gpu ll_smi_gpu_described(const ll_smi_gpu *gpu);
ll_draft ll_smi_draft(ll_arena *arena, const ll_smi_report *report);
ll_status ll_smi_decode(ll_smi_report *out, ll_arena *arena, const json_t *predicate);

#endif
