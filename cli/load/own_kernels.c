#include "base/text.h"
#include "cli/common/print.h"
#include "cli/load/layer_view.h"
#include "cli/mint/output.h"
#include "cli/mint/scope.h"
#include "cli/mint/with_kernels.h"
#include "probes/mint/transfer.h"
#include "probes/mint/trial.h"

#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

enum {
    USUAL_TIMEOUT = 900,
    LONGEST_TIMEOUT = 7 * 24 * 3600
};

typedef struct {
    ll_maybe layer;
    uint64_t max_bytes, timeout;
} bounds;

static ll_status read_bounds(bounds *out, const ll_call *call)
{
    const char *layer = ll_call_flag(call, "layer"), *size = ll_call_flag(call, "max-bytes");
    ll_interval reading;
    *out = (bounds){{layer != NULL, 0}, LL_USUAL_MAX_BYTES, 0};
    if (layer && ll_parse_count(&out->layer.value, layer) != LL_OK)
        return ll_wrap(LL_EUSAGE, "--layer");
    if (size && ll_parse_count(&out->max_bytes, size) != LL_OK) {
        if (ll_parse_reading(&reading, size) != LL_OK)
            return ll_wrap(LL_EUSAGE, "--max-bytes");
        out->max_bytes = reading.low;
    }
    return ll_call_timeout(&out->timeout, call, USUAL_TIMEOUT, LONGEST_TIMEOUT);
}

/* A stalled download or a hung GPU never returns to check a clock. Nothing has been written yet, so nothing is lost. */
static void time_out(int number)
{
    static const char message[] = "loadline-load: out of time, so nothing was recorded; --timeout TIME allows more\n";
    (void)number;
    (void)!write(STDERR_FILENO, message, sizeof message - 1);
    _exit(1);
}

static uint64_t lap(ll_time *since)
{
    ll_time now = ll_now(), before = *since;
    *since = now;
    return now > before ? (uint64_t)(now - before) : 0;
}

/* What the GPU could not do says nothing of the format. */
static ll_status could_not_run(ll_layer_result *result, ll_arena *arena)
{
    result->outcome = LL_NOT_RUN;
    result->detail = ll_format(arena, "%s", ll_error());
    return ll_arena_status(arena);
}

static ll_status judge(ll_layer_result *result, ll_mint *mint, const ll_trials *trials, const ll_mlp *mlp)
{
    ll_arena *arena = mint->arena;
    LL_EACH (trial, *trials)
        LL_PUSH(arena, result->checks, ll_trial_judge(arena, trial, mlp));
    const ll_layer_check *deciding = ll_deciding_check(&result->checks);
    if (!deciding)
        return ll_fail_memory();
    result->outcome = deciding->outcome;
    result->detail = deciding->outcome == LL_YES
                         ? ll_format(arena, "%s agree with the CPU to %.1e",
                                     ll_plural(arena, result->checks.count, "check"), deciding->error)
                         : ll_format(arena, "in the check %s, %s", deciding->name, deciding->detail);
    return ll_mint_carrier(&result->sample, mint, ll_trial_sample(arena, trials->items, mlp));
}

static ll_status measure(ll_layer_result *result, ll_mint *mint, const ll_stored_layer *stored)
{
    ll_arena *arena = mint->arena;
    ll_resident *resident = NULL;
    ll_trials trials;
    ll_time clock = ll_now();
    result->seed = (uint64_t)clock;
    if (ll_resident_new(&resident, arena, result->lane, &stored->plan) != LL_OK)
        return could_not_run(result, arena);
    LL_TRY(ll_transfer_in(arena, resident, &stored->source));
    if (stored->source.unconfirmed && atomic_load(stored->source.unconfirmed))
        ll_print_notice("the server gave no size to show that what it sent came from the listed files");
    result->load_ms = lap(&clock);
    LL_TRY(ll_transfer_digests(&result->sets, mint, resident));
    result->digests_ms = lap(&clock);
    result->terms = ll_resident_derive(arena, &stored->plan);
    ll_status ran = ll_trials_run(&trials, arena, resident, result->seed);
    result->driver_bytes = ll_resident_by_driver(resident);
    if (ran != LL_OK)
        return could_not_run(result, arena);
    LL_TRY(ll_trials_expect(&trials, arena, resident));
    result->checks_ms = lap(&clock);
    return judge(result, mint, &trials, &stored->plan.mlp);
}

static ll_status load(ll_probe_output *output, ll_call *call, const bounds *within)
{
    ll_arena *arena = call->arena;
    ll_stored_layer stored;
    ll_layer_result result = {0};
    ll_time clock = ll_now();
    LL_TRY(ll_stored_layer_open(&stored, arena, call->operands.items[0], within->layer));
    result.headers_ms = lap(&clock);
    if (stored.layer.bytes > within->max_bytes)
        return ll_fail(LL_ERROR,
                       "layer %" PRIu64 " holds %s, over the limit of %s; --max-bytes %" PRIu64 " would allow it",
                       stored.layer.number, ll_size_text(arena, stored.layer.bytes),
                       ll_size_text(arena, within->max_bytes), stored.layer.bytes);
    LL_TRY(ll_probe_lane(&result.lane, call));
    result.sets = stored.plan.sets;
    result.outcome = result.lane->unknown;
    result.detail = result.lane->unusable;
    if (!result.lane->unusable)
        LL_TRY(measure(&result, &output->mint, &stored));
    ll_layer_print(&output->report, &stored, &result);
    return ll_mint_record(NULL, &output->mint, ll_layer_draft(arena, &stored, &result));
}

ll_status ll_layer_through_kernels(ll_call *call)
{
    ll_probe_output output;
    bounds within;
    LL_TRY(read_bounds(&within, call));
    LL_TRY(ll_probe_begin(&output, call, "layer"));
    signal(SIGALRM, time_out);
    alarm((unsigned)within.timeout);
    ll_status status = load(&output, call, &within);
    alarm(0);
    return status == LL_OK ? ll_probe_finish(&output, call) : status;
}
