/* What vLLM takes of its budget beside the weights, cause by cause, as its source allocates it. Nothing is fitted. */
#ifndef LL_RULES_FORECAST_OVERHEAD_H
#define LL_RULES_FORECAST_OVERHEAD_H

#include "rules/forecast/workload.h"

typedef enum {
    /* The profile run's peak is one of these four, and the other three are then 0. */
    LL_USE_FORWARD,
    LL_USE_SAMPLER,
    LL_USE_COMPILER,
    LL_USE_ENCODER,
    LL_USE_WORKSPACE, /* allocated after the encoder and the compiler have run, and kept */
    LL_USE_LIBRARIES, /* outside torch: kernels and handles */
    LL_USE_COLLECTIVES,
    LL_USE_GRAPHS,
    LL_USE_MARGIN, /* what the extensible cache holds back */
} ll_use;

enum {
    LL_USE_COUNT = LL_USE_MARGIN + 1
};

/* What neither the options nor the release decide. */
typedef enum {
    LL_START_FIRST, /* nothing is compiled yet */
    LL_START_LIGHT, /* from the compile cache, with FlashInfer, and with a processor config that keeps videos small */
    LL_START_HEAVY, /* with a peak of the compiler that a release allows, but that no run of it showed */
} ll_start;

enum {
    LL_START_COUNT = LL_START_HEAVY + 1
};

typedef struct {
    double gib[LL_USE_COUNT];
    bool graphs_charged; /* otherwise they must fit outside the budget */
    bool new_runner;
    double encoder; /* its own peak, even where another is greater */
} ll_overhead;

extern const char *const ll_use_names[LL_USE_COUNT];

/* `unbudgeted` is the GiB of the device that the utilization leaves out. */
ll_overhead ll_overhead_of(const ll_workload *work, ll_start start, double unbudgeted);
/* The sum of what the budget is charged. */
double ll_overhead_charged(const ll_overhead *overhead);
/* The GiB that are taken before vLLM first looks at the device, and that no budget is charged. */
double ll_overhead_before(const ll_workload *work);

#endif
