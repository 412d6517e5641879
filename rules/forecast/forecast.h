/*
 * How much cache the engine is likely to have, and whether the context is likely to fit: docs/accuracy.md.
 * It is no evidence. It reads what the laws concluded, and nothing that makes a standing or a record can link it.
 */
#ifndef LL_RULES_FORECAST_FORECAST_H
#define LL_RULES_FORECAST_FORECAST_H

#include "rules/forecast/history.h"
#include "rules/forecast/overhead.h"
#include "rules/verdict.h"

typedef enum {
    LL_FITS_UNLIKELY,
    LL_FITS_UNSURE,
    LL_FITS_LIKELY,
} ll_fits;

typedef struct {
    uint64_t low, mid, high;
} ll_guess;

typedef struct {
    bool made;         /* nothing else is set otherwise */
    ll_guess kv_bytes; /* of a rank of the first stage, which is the figure that vLLM prints */
    bool given;        /* by an option */
    ll_fits fits;
    ll_fits states_fit;     /* the recurrent states of --max-num-seqs sequences; `fits` counts them too */
    uint64_t likely_states; /* how many of those the low end holds */
    /* These two go by the tightest stage, and are known where the cache's layout is. */
    bool in_tokens;
    ll_guess kv_tokens;       /* requests of the full context, times that context, on each replica */
    ll_guess longest_context; /* of one request, up to the model's limit */
    uint64_t model_limit;
    const char *uncounted; /* a sentence on memory that the figures leave out, so that nothing is likely; or NULL */

    struct {
        bool sized;        /* the engine sizes its cache by arithmetic, and starts even if the context does not fit */
        bool starts;       /* the low end is enough for that */
        bool is_short;     /* and the high end does not hold the context; `fits` is then unsure */
        uint64_t requests; /* of the full context that the low end holds, over all replicas */
    } pool;

    size_t runs, own_runs, own_left_out; /* the first counts the second */
    size_t deviceless;                   /* reports of this checkpoint that do not say where they ran */
    ll_strings unseen;                   /* what no run had, so that the interval is wider: "this release" */
    ll_told_runs alike; /* logs on this device, split and context that failed, then those that got ready */
    /* Among those, the newest that also had these options and this release; or NULL. */
    const ll_told_run *failed_before, *started_before;
} ll_forecast;

typedef struct ll_forecaster ll_forecaster;

/* Fits the shipped runs and the ledger's, for one checkpoint. The arena owns the result. */
ll_status ll_forecaster_open(ll_forecaster **out, ll_arena *arena, const ll_forecast_grounds *grounds);
/*
 * For `requests` of the full context at once, over all replicas. None is made without a placement and a GPU, or
 * where anything but the context's length stops the start.
 */
ll_status ll_forecast_make(ll_forecast *out, ll_arena *arena, const ll_forecaster *forecaster,
                           const ll_assessment *laws, uint64_t requests);
/* The same for a row, by its rehearsal where that gave its figures. */
ll_status ll_forecast_of_row(ll_forecast *out, ll_arena *arena, const ll_forecaster *forecaster, const ll_row *row,
                             uint64_t requests);
/* "likely" */
const char *ll_fits_name(ll_fits fits);

#endif
