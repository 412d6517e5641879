#include "probes/mint/trial.h"

#include "base/text.h"

#include <math.h>

/* The GPU sums in fp32, and lands near 1e-6. One wrong weight in a row of thousands moves that output by 1e-2. */
#define ERROR_LIMIT 1e-4
#define WORST_OUTPUT_LIMIT 1e-3
/* The kernels of 4-bit floats split an activation into two fp16 numbers, which keep its digits only within these. */
#define SMALLEST_ACTIVATION 1e-5
#define LARGEST_ACTIVATION 65504

enum {
    FEW_TOKENS = 2
};

/* In (0, 1). */
static double uniform(uint64_t *state)
{
    uint64_t mixed = *state += UINT64_C(0x9E3779B97F4A7C15);
    mixed = (mixed ^ mixed >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    mixed = (mixed ^ mixed >> 27) * UINT64_C(0x94D049BB133111EB);
    return ((double)((mixed ^ mixed >> 31) >> 12) + 0.5) * 0x1p-52;
}

static void add(ll_trials *trials, ll_arena *arena, ll_choosing choosing, ll_layer_check check)
{
    LL_PUSH(arena, *trials, (ll_trial){.check = check, .choosing = choosing});
}

#define CHECK(called, how_many, each, wide)                                       \
    (ll_layer_check)                                                              \
    {                                                                             \
        .name = (called), .tokens = (how_many), .active = (each), .width = (wide) \
    }

static ll_trials list_trials(ll_arena *arena, const ll_layer_plan *plan)
{
    const ll_mlp *mlp = &plan->mlp;
    const ll_choosing usual = plan->router[LL_PART_CODES].bytes ? LL_BY_ROUTER : LL_BY_LOT;
    const uint32_t active = plan->active, width = mlp->width;
    const uint32_t eligible =
        usual == LL_BY_LOT ? mlp->experts : mlp->experts / mlp->router.groups * mlp->router.groups_kept;
    ll_trials trials = {0};
    add(&trials, arena, usual, CHECK("as-configured", LL_TRIAL_TOKENS, active, width));
    /* An odd width ends inside every tile, group and word. */
    add(&trials, arena, usual, CHECK("partial-width", FEW_TOKENS, active, ll_min(width * 3 / 8 | 1, width)));
    if (!plan->routed)
        return trials;
    for (uint32_t top = 4; top <= ll_min(LL_TRIAL_ACTIVE, eligible); top += 2)
        add(&trials, arena, usual, CHECK(ll_format(arena, "top-%u", top), FEW_TOKENS, top, width));
    add(&trials, arena, LL_BY_LOT, CHECK("every-expert", (mlp->experts + active - 1) / active, active, width));
    add(&trials, arena, LL_WITH_INVALID, CHECK("invalid-expert", FEW_TOKENS + 1, active, width));
    return trials;
}

static void draw_experts(ll_trial *trial, const ll_layer_plan *plan, uint64_t *random)
{
    int32_t order[LL_MLP_MOST_EXPERTS] = {0};
    const uint32_t experts = plan->mlp.experts;
    for (uint32_t i = 0; i < experts; i++) {
        uint32_t other = (uint32_t)(uniform(random) * (i + 1));
        order[i] = order[other];
        order[other] = (int32_t)i;
    }
    for (uint64_t slot = 0; experts && slot < trial->check.tokens * trial->check.active; slot++) {
        trial->ids[slot] = order[slot % experts];
        trial->shares[slot] = plan->routed ? (float)(0.5 + uniform(random)) / (float)trial->check.active : 1;
    }
    if (trial->choosing == LL_WITH_INVALID) {
        trial->ids[0] = -1;
        trial->ids[2 * trial->check.active - 1] = (int32_t)experts;
    }
}

static ll_status launched(const char *error)
{
    return error ? ll_fail(LL_ERROR, "could not launch our kernels: %s", error) : LL_OK;
}

static ll_status run(ll_trial *trial, const ll_resident *resident)
{
    ll_batch batch = resident->batch;
    batch.tokens = (uint32_t)trial->check.tokens;
    batch.active = (uint32_t)trial->check.active;
    batch.width = (uint32_t)trial->check.width;
    const size_t token_bytes = sizeof(float) * batch.tokens * resident->mlp.hidden;
    const size_t slot_bytes = sizeof(float) * batch.tokens * batch.active;
    LL_TRY(ll_resident_poison(resident));
    LL_TRY(ll_resident_put(resident, batch.inputs, trial->inputs, token_bytes));
    LL_TRY(ll_resident_put(resident, batch.rejected, &(uint32_t){0}, sizeof *batch.rejected));
    if (trial->choosing == LL_BY_ROUTER) {
        LL_TRY(launched(ll_mlp_route(&resident->mlp, &batch)));
    } else {
        LL_TRY(ll_resident_put(resident, batch.ids, trial->ids, slot_bytes));
        LL_TRY(ll_resident_put(resident, batch.shares, trial->shares, slot_bytes));
    }
    LL_TRY(launched(ll_mlp_forward(&resident->mlp, &batch)));
    LL_TRY(ll_driver_check(resident->driver, resident->driver->cuCtxSynchronize(), "run our kernels"));
    if (trial->choosing == LL_BY_ROUTER) {
        LL_TRY(ll_resident_get(trial->ids, resident, (CUdeviceptr)batch.ids, slot_bytes));
        LL_TRY(ll_resident_get(trial->shares, resident, (CUdeviceptr)batch.shares, slot_bytes));
    }
    LL_TRY(ll_resident_get(&trial->rejected, resident, (CUdeviceptr)batch.rejected, sizeof trial->rejected));
    return ll_resident_get(trial->outputs, resident, (CUdeviceptr)batch.outputs, token_bytes);
}

ll_status ll_trials_run(ll_trials *out, ll_arena *arena, const ll_resident *resident, uint64_t seed)
{
    *out = list_trials(arena, resident->plan);
    LL_EACH (trial, *out) {
        const size_t numbers = trial->check.tokens * resident->mlp.hidden,
                     slots = trial->check.tokens * trial->check.active;
        trial->inputs = ll_arena_alloc(arena, numbers, sizeof *trial->inputs);
        trial->outputs = ll_arena_alloc(arena, numbers, sizeof *trial->outputs);
        trial->expected = ll_arena_alloc(arena, numbers, sizeof *trial->expected);
        trial->ids = ll_arena_alloc(arena, slots, sizeof *trial->ids);
        trial->shares = ll_arena_alloc(arena, slots, sizeof *trial->shares);
        LL_TRY(ll_arena_status(arena));
        for (size_t i = 0; i < numbers; i++) {
            double radius = sqrt(-2 * log(uniform(&seed)));
            trial->inputs[i] = (float)(radius * cos(2 * M_PI * uniform(&seed)));
        }
        if (trial->choosing != LL_BY_ROUTER)
            draw_experts(trial, resident->plan, &seed);
        LL_TRY(run(trial, resident));
    }
    return ll_arena_status(arena);
}

typedef struct {
    double error, worst_output;
    uint64_t not_finite;
    bool comparable, blank;
} comparison;

static void compare_token(comparison *all, const float *found, const double *expected, uint32_t count)
{
    double size = 0, difference = 0, worst = 0;
    for (uint32_t i = 0; i < count; i++) {
        size += expected[i] * expected[i];
        difference += (found[i] - expected[i]) * (found[i] - expected[i]);
        worst = fmax(worst, fabs(found[i] - expected[i]));
        all->not_finite += isfinite(found[i]) ? 0 : 1;
    }
    all->comparable &= isfinite(size) != 0;
    all->blank &= size == 0;
    if (difference > 0) {
        all->error = fmax(all->error, sqrt(difference / size));
        all->worst_output = fmax(all->worst_output, worst / sqrt(size / count));
    }
}

static const char *fault_of(ll_arena *arena, const ll_trial *trial, const comparison *seen)
{
    const uint32_t invalid = trial->choosing == LL_WITH_INVALID ? 2 : 0;
    if (trial->misrouted)
        return ll_format(arena, "%s went to other experts than the CPU's", ll_plural(arena, trial->misrouted, "token"));
    if (seen->not_finite)
        return ll_format(arena, "it left %s unwritten, infinite or NaN", ll_plural(arena, seen->not_finite, "output"));
    if (trial->rejected != invalid)
        return ll_format(arena, "it rejected %s, not %u", ll_plural(arena, trial->rejected, "expert id"), invalid);
    if (seen->error <= ERROR_LIMIT && seen->worst_output <= WORST_OUTPUT_LIMIT)
        return NULL;
    return ll_format(arena, "the outputs differ from the CPU's by %.1e, and the worst by %.1e", seen->error,
                     seen->worst_output);
}

ll_layer_check ll_trial_judge(ll_arena *arena, const ll_trial *trial, const ll_mlp *mlp)
{
    ll_layer_check check = trial->check;
    comparison seen = {.comparable = true, .blank = true};
    for (uint64_t at = 0; at < check.tokens * mlp->hidden; at += mlp->hidden)
        compare_token(&seen, trial->outputs + at, trial->expected + at, mlp->hidden);
    const char *fault = fault_of(arena, trial, &seen);
    const bool in_range =
        trial->largest_activation >= SMALLEST_ACTIVATION && trial->largest_activation <= LARGEST_ACTIVATION;
    const char *unknown = NULL;
    if (!seen.comparable)
        unknown = "the layer holds NaN, infinity or a group index out of range, so the CPU has no answer either";
    else if (seen.blank)
        unknown = "the weights make every output zero, which would hide a fault";
    else if (fault && !in_range)
        unknown = "the activations are beyond the range of our kernels";
    bool figured = seen.comparable && !seen.not_finite && !seen.blank;
    check.error = figured ? seen.error : NAN;
    check.worst_output = figured ? seen.worst_output : NAN;
    check.outcome = unknown ? LL_NOT_RUN : fault ? LL_NO : LL_YES;
    check.detail = unknown ? unknown : fault;
    return check;
}

static void put_floats(ll_buffer *out, const char *key, const float *values, uint64_t count)
{
    ll_buffer_printf(out, ", \"%s\": [", key);
    for (uint64_t i = 0; i < count; i++)
        ll_buffer_printf(out, isfinite(values[i]) ? "%s%.9g" : "%snull", i ? "," : "", values[i]);
    ll_buffer_puts(out, "]");
}

ll_span ll_trial_sample(ll_arena *arena, const ll_trial *trial, const ll_mlp *mlp)
{
    ll_buffer out = {.arena = arena};
    ll_buffer_puts(&out, "{\"experts\": [");
    for (uint64_t slot = 0; slot < trial->check.active; slot++)
        ll_buffer_printf(&out, "%s%d", slot ? "," : "", (int)trial->ids[slot]);
    ll_buffer_puts(&out, "]");
    put_floats(&out, "shares", trial->shares, trial->check.active);
    put_floats(&out, "input", trial->inputs, mlp->hidden);
    put_floats(&out, "output", trial->outputs, mlp->hidden);
    ll_buffer_puts(&out, "}\n");
    return ll_buffer_span(&out);
}
