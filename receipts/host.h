/* The device record: the GPUs that one host's driver showed, or why it showed none. */
#ifndef LL_RECEIPTS_HOST_H
#define LL_RECEIPTS_HOST_H

#include "receipts/chip.h"
#include "receipts/record.h"

#define LL_VENDOR_NVIDIA "nvidia"
#define LL_VENDOR_AMD "amd"
#define LL_VENDOR_CPU "cpu"

typedef enum {
    LL_MIG_UNKNOWN, /* NVML could not be asked */
    LL_MIG_OFF,     /* also a GPU that has no such mode */
    LL_MIG_ON,      /* the figures are one instance's */
} ll_mig;

typedef struct {
    const char *name, *uuid;
    ll_chip chip;
    uint64_t total_bytes; /* as CUDA reports it, which is what an engine budgets from */
    uint64_t least_bytes; /* on a described host the total lies between this and total_bytes */
    ll_maybe free_bytes;  /* with one context open; unknown where none could be */
    const char *busy;     /* why none could be, or NULL */
    bool unified_memory;
    ll_mig mig;
    LL_LIST(uint64_t) peers; /* the positions of the GPUs whose memory this one can reach */
} ll_gpu;

typedef struct {
    const char *name;     /* its model, as the kernel gives it */
    uint64_t total_bytes; /* the host's memory, or its control group's limit if that is lower */
} ll_cpu;

typedef struct {
    const char *name;
    ll_cpu cpu;           /* named only where the processor was probed instead of the GPUs */
    const char *no_lane;  /* why there is no usable GPU, or NULL */
    const char *driver;   /* "580.178.04", or NULL */
    const char *cuda;     /* the newest CUDA that the driver runs, or NULL */
    const char *visible;  /* CUDA_VISIBLE_DEVICES, or NULL */
    LL_LIST(ll_gpu) gpus; /* in CUDA's order; empty exactly when there is a CPU or no lane */
    bool described;       /* by a user, so it is reported; its GPUs may lack a target. No device record is. */
    ll_time observed_at;
    ll_digest record;
} ll_host;

typedef LL_LIST(ll_host) ll_hosts;

extern const char *const ll_mig_names[3];

/* A described GPU whose total, as nvidia-smi prints it, includes a reserve of the driver's that is not known. */
ll_gpu ll_gpu_with_total(const char *name, ll_chip chip, uint64_t total);
ll_status ll_host_decode(ll_host *out, ll_arena *arena, const ll_record *record);

#endif
