/* The CPU's side of the trials. */
#include "base/parallel.h"
#include "kernels/reference.h"
#include "probes/mint/transfer.h"
#include "probes/mint/trial.h"

#include <math.h>

/* Scores this close may fall either way between fp32 and double. */
#define TIE 1e-4
/* The host holds this much of the experts at once, or one of them if that is more. */
#define HELD_BYTES (512 * LL_MIB)

enum {
    ROWS_A_JOB = 512
};

/* A visit, with whose it is. Experts run side by side, so each visit has an output of its own. */
typedef struct {
    ll_trial *trial;
    uint64_t token;
    uint32_t expert;
    ll_visit visit;
} booking;

typedef LL_LIST(booking) bookings;

typedef struct {
    ll_mlp mlp;
    bookings all;
    ll_matrix held[LL_MOST_TRANSFER_THREADS][LL_PROJECTIONS]; /* each worker's expert */
    size_t threads_an_expert;
} reference_run;

/* `out` keeps its memory from one expert to the next. */
static ll_status fetch(const unsigned char **out, ll_arena *arena, const ll_download *through,
                       const ll_part_place *place, uint32_t expert)
{
    if (!place->bytes)
        return LL_OK;
    if (!*out && !(*out = ll_arena_alloc(arena, place->bytes, 1)))
        return ll_fail_memory();
    return ll_transfer_out((void *)*out, through, ll_resident_part(through->resident, place, expert), place->bytes);
}

static ll_status fetch_matrix(ll_matrix *out, ll_arena *arena, const ll_download *through, const ll_part_place *places,
                              uint32_t expert)
{
    for (size_t part = 0; part < LL_PARTS; part++)
        LL_TRY(fetch(&out->parts[part], arena, through, &places[part], expert));
    return LL_OK;
}

static ll_status fetch_router(ll_arena *arena, const ll_download *through, size_t index, void *context)
{
    (void)index;
    const ll_layer_plan *plan = through->resident->plan;
    ll_router *router = context;
    LL_TRY(fetch_matrix(&router->matrix, arena, through, plan->router, 0));
    return fetch(&router->correction, arena, through, &plan->correction, 0);
}

static uint32_t count_common(const int32_t *wanted, const int32_t *found, uint32_t count)
{
    uint32_t common = 0;
    for (uint32_t i = 0; i < count; i++) {
        bool present = false;
        for (uint32_t j = 0; j < count; j++)
            present |= wanted[i] == found[j];
        common += present;
    }
    return common;
}

/* The CPU routes for itself. Only in a tie does it follow the GPU, as it does where the experts were drawn by lot. */
static ll_status book_token(bookings *all, ll_arena *arena, ll_trial *trial, const ll_mlp *mlp, uint64_t token)
{
    const uint32_t active = (uint32_t)trial->check.active;
    const int32_t *found = trial->ids + token * active;
    double *input = ll_arena_alloc(arena, mlp->hidden, sizeof *input);
    double *shares = ll_arena_alloc(arena, active, sizeof *shares), margin = 0;
    int32_t *ids = ll_arena_alloc(arena, active, sizeof *ids);
    bool follows = trial->choosing != LL_BY_ROUTER;
    if (!input || !shares || !ids)
        return ll_fail_memory();
    for (uint32_t k = 0; k < mlp->hidden; k++)
        input[k] = trial->inputs[token * mlp->hidden + k];
    if (!follows && !ll_reference_route(ids, shares, &margin, &mlp->router, input, active))
        return ll_fail_memory();
    if (isnan(margin)) {
        trial->expected[token * mlp->hidden] = NAN;
    } else if (!follows && count_common(ids, found, active) < active) {
        follows = margin < TIE;
        trial->check.ties += follows;
        trial->misrouted += !follows;
    }
    for (uint32_t slot = 0; slot < active; slot++) {
        ll_visit visit = {input, ll_arena_alloc(arena, trial->check.width, sizeof *visit.activations),
                          ll_arena_alloc(arena, mlp->hidden, sizeof *visit.output),
                          follows ? trial->shares[token * active + slot] : shares[slot], (uint32_t)trial->check.width};
        LL_PUSH(arena, *all, (booking){trial, token, (uint32_t)(follows ? found[slot] : ids[slot]), visit});
    }
    return ll_arena_status(arena);
}

static ll_status gate_up_rows(ll_arena *arena, size_t job, void *context)
{
    (void)arena;
    const ll_expert_visits *expert = context;
    const uint32_t first = (uint32_t)job * ROWS_A_JOB, end = (uint32_t)ll_min(first + ROWS_A_JOB, expert->mlp->width);
    return ll_reference_gate_up(expert, first, end) ? LL_OK : ll_fail_memory();
}

static ll_status down_rows(ll_arena *arena, size_t job, void *context)
{
    (void)arena;
    const ll_expert_visits *expert = context;
    const uint32_t first = (uint32_t)job * ROWS_A_JOB, end = (uint32_t)ll_min(first + ROWS_A_JOB, expert->mlp->hidden);
    return ll_reference_down(expert, first, end) ? LL_OK : ll_fail_memory();
}

static ll_status run_expert(ll_arena *arena, const ll_download *through, size_t number, void *context)
{
    reference_run *run = context;
    ll_expert_visits expert = {.mlp = &run->mlp};
    LL_LIST(ll_visit) visits = {0};
    LL_EACH (one, run->all)
        if (one->expert == number)
            LL_PUSH(arena, visits, one->visit);
    if (!visits.count)
        return ll_arena_status(arena);
    expert.visits = visits.items;
    expert.count = visits.count;
    for (size_t i = 0; i < LL_PROJECTIONS; i++) {
        ll_matrix *held = &run->held[through->worker][i];
        LL_TRY(fetch_matrix(held, arena, through, through->resident->plan->parts[i], (uint32_t)number));
        expert.matrices[i] = *held;
    }
    const size_t threads = run->threads_an_expert;
    LL_TRY(ll_parallel(arena, (run->mlp.width + ROWS_A_JOB - 1) / ROWS_A_JOB, threads, gate_up_rows, &expert));
    return ll_parallel(arena, (run->mlp.hidden + ROWS_A_JOB - 1) / ROWS_A_JOB, threads, down_rows, &expert);
}

/* Each thread takes whole experts, unless they are few or large. Then several share the rows of one. */
static ll_status run_experts(reference_run *run, const ll_resident *resident)
{
    const uint64_t experts = run->mlp.experts, threads = ll_transfer_threads();
    const uint64_t room = HELD_BYTES * experts / resident->allocations[0].bytes;
    const uint64_t workers = ll_max(1, ll_min(room, ll_min(experts, threads)));
    ll_arena *scratch = NULL;
    run->threads_an_expert = (threads + workers - 1) / workers;
    LL_TRY(ll_arena_new(&scratch));
    ll_status status = ll_transfer_each(scratch, resident, experts, workers, run_expert, run);
    ll_arena_free(scratch);
    return status;
}

ll_status ll_trials_expect(ll_trials *trials, ll_arena *arena, const ll_resident *resident)
{
    reference_run run = {.mlp = resident->plan->mlp};
    const uint32_t hidden = run.mlp.hidden;
    LL_TRY(ll_transfer_each(arena, resident, 1, 1, fetch_router, &run.mlp.router));
    LL_EACH (trial, *trials)
        for (uint64_t token = 0; token < trial->check.tokens; token++)
            LL_TRY(book_token(&run.all, arena, trial, &run.mlp, token));
    LL_TRY(run_experts(&run, resident));
    LL_EACH (one, run.all) {
        for (uint32_t i = 0; i < hidden; i++)
            one->trial->expected[one->token * hidden + i] += one->visit.output[i];
        for (uint32_t i = 0; i < one->visit.width; i++)
            one->trial->largest_activation = fmax(one->trial->largest_activation, fabs(one->visit.activations[i]));
    }
    return LL_OK;
}
