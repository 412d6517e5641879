/* The CPU's side of the trials. */
#include "base/parallel.h"
#include "kernels/reference.h"
#include "probes/mint/trial.h"

#include <math.h>

/* Scores this close may fall either way between fp32 and double. */
#define TIE 1e-4

enum {
    ROWS_A_JOB = 32
};

/* A visit, with whose it is. */
typedef struct {
    ll_trial *trial;
    uint32_t expert;
    ll_visit visit;
} booking;

typedef LL_LIST(booking) bookings;

/* `out` keeps its memory from one expert to the next. */
static ll_status fetch(const unsigned char **out, ll_arena *arena, const ll_resident *resident,
                       const ll_part_place *place, uint32_t expert)
{
    if (!place->bytes)
        return LL_OK;
    if (!*out && !(*out = ll_arena_alloc(arena, place->bytes, 1)))
        return ll_fail_memory();
    return ll_resident_get((void *)*out, resident, ll_resident_part(resident, place, expert), place->bytes);
}

static ll_status fetch_matrix(ll_matrix *out, ll_arena *arena, const ll_resident *resident, const ll_part_place *places,
                              uint32_t expert)
{
    for (size_t part = 0; part < LL_PARTS; part++)
        LL_TRY(fetch(&out->parts[part], arena, resident, &places[part], expert));
    return LL_OK;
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
    double *input = ll_arena_alloc(arena, mlp->hidden, sizeof *input), *output = trial->expected + token * mlp->hidden;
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
        output[0] = NAN;
    } else if (!follows && count_common(ids, found, active) < active) {
        follows = margin < TIE;
        trial->check.ties += follows;
        trial->misrouted += !follows;
    }
    for (uint32_t slot = 0; slot < active; slot++) {
        ll_visit visit = {input, ll_arena_alloc(arena, trial->check.width, sizeof *visit.activations), output,
                          follows ? trial->shares[token * active + slot] : shares[slot], (uint32_t)trial->check.width};
        LL_PUSH(arena, *all, (booking){trial, (uint32_t)(follows ? found[slot] : ids[slot]), visit});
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

static ll_status pass_through(ll_expert_visits *expert, const bookings *all, uint32_t number)
{
    LL_LIST(ll_visit) visits = {0};
    ll_arena *scratch = NULL;
    ll_status status = LL_OK;
    LL_TRY(ll_arena_new(&scratch));
    LL_EACH (one, *all)
        if (one->expert == number)
            LL_PUSH(scratch, visits, one->visit);
    expert->visits = visits.items;
    expert->count = visits.count;
    LL_STEP(ll_arena_status(scratch));
    LL_STEP(ll_parallel(scratch, (expert->mlp->width + ROWS_A_JOB - 1) / ROWS_A_JOB, 0, gate_up_rows, expert));
    LL_STEP(ll_parallel(scratch, (expert->mlp->hidden + ROWS_A_JOB - 1) / ROWS_A_JOB, 0, down_rows, expert));
done:
    ll_arena_free(scratch);
    return status;
}

ll_status ll_trials_expect(ll_trials *trials, ll_arena *arena, const ll_resident *resident)
{
    const ll_layer_plan *plan = resident->plan;
    ll_mlp mlp = plan->mlp;
    ll_expert_visits expert = {.mlp = &mlp};
    bookings all = {0};
    LL_TRY(fetch_matrix(&mlp.router.matrix, arena, resident, plan->router, 0));
    LL_TRY(fetch(&mlp.router.correction, arena, resident, &plan->correction, 0));
    LL_EACH (trial, *trials)
        for (uint64_t token = 0; token < trial->check.tokens; token++)
            LL_TRY(book_token(&all, arena, trial, &mlp, token));
    for (uint32_t number = 0; number < mlp.experts; number++) {
        for (size_t i = 0; i < LL_PROJECTIONS; i++)
            LL_TRY(fetch_matrix(&expert.matrices[i], arena, resident, plan->parts[i], number));
        LL_TRY(pass_through(&expert, &all, number));
    }
    LL_EACH (one, all)
        for (uint32_t i = 0; i < one->visit.width; i++)
            one->trial->largest_activation = fmax(one->trial->largest_activation, fabs(one->visit.activations[i]));
    return LL_OK;
}
