#include "rules/forecast/learner.h"

#include "base/once.h"
#include "base/text.h"

#include <math.h>

#define NINE_IN_TEN 1.645   /* spreads on each side */
#define INCREDIBLE 3.0      /* spreads */
#define ALWAYS_CREDIBLE 0.5 /* GiB beyond that */
#define RUN_NOISE 0.07      /* GiB, between two starts of one subject */
#define PLACEMENT_ERROR 0.004

/* Each use has three slots: a factor that all share, the release's own, and the family's or the device's own. */
enum {
    SLOT_RELEASE = 3 * LL_USE_COUNT,
    SLOT_FAMILY,
    SLOT_MODEL,
    SLOT_WEIGHTS,
    SLOT_ODDITY,
    SLOT_RANKS,
    SLOT_SURPRISE,
    SLOT_DEVICE, /* these two are the device's total: of its model, and of the ledger's own cards */
    SLOT_CARD,
};

_Static_assert((int)SLOT_CARD < (int)LL_FIT_SLOTS, "a slot for each effect");

/* Prior spreads, as shares of the mechanism's figure: small where the source fixes it, large where a library does. */
static const struct {
    double shared, release, own;
    bool of_device;
} priors[LL_USE_COUNT] = {
    [LL_USE_FORWARD] = {0.15, 0.15, 0.2, false},  [LL_USE_SAMPLER] = {0.1, 0.15, 0.04, false},
    [LL_USE_COMPILER] = {0.1, 0.1, 0.05, false},  [LL_USE_ENCODER] = {0.2, 0.2, 0.3, false},
    [LL_USE_WORKSPACE] = {0.1, 0.2, 0.3, false},  [LL_USE_LIBRARIES] = {0.4, 0.3, 0.4, true},
    [LL_USE_COLLECTIVES] = {0.2, 0.3, 0.2, true}, [LL_USE_GRAPHS] = {0.3, 0.3, 0.3, false},
    [LL_USE_MARGIN] = {0.15, 0.1, 0.1, true},
};

/* The figures that engines print, as sets of uses. */
enum {
    PEAK = (1 << (LL_USE_WORKSPACE + 1)) - 1,
    OUTSIDE_TORCH = 1 << LL_USE_LIBRARIES | 1 << LL_USE_COLLECTIVES,
    GRAPHS = 1 << LL_USE_GRAPHS,
    ALL_USES = (1 << LL_USE_COUNT) - 1,
};

/* A figure by the mechanism, and how it may depart from that. */
typedef struct {
    double gib;
    ll_blend blend;
} expectation;

static void set(ll_blend *blend, size_t slot, uint32_t key, double weight)
{
    blend->keys[slot] = key;
    blend->weights[slot] = weight;
}

/* Releases that no source was read for have the last one's laws, but are not that release. */
static uint32_t release_key(const ll_workload *work)
{
    return ll_fit_key_number(work->patched, work->release);
}

static uint32_t subject_key(const ll_workload *work)
{
    uint32_t key = ll_fit_key_text(ll_fit_key_text(release_key(work), work->model.name), work->device->name);
    return ll_fit_key_number(ll_fit_key_number(key, work->split.tp), ll_split_ranks(&work->split));
}

/* The two runners capture graphs and sample in code of their own. */
static uint32_t shared_key(size_t use, bool new_runner)
{
    return new_runner && (use == LL_USE_GRAPHS || use == LL_USE_SAMPLER);
}

static expectation expect_uses(const ll_workload *work, const ll_overhead *overhead, unsigned uses)
{
    expectation figure = {.blend.noise = RUN_NOISE};
    uint32_t release = release_key(work), family = ll_fit_key_text(0, work->model.family);
    uint32_t device = ll_fit_key_text(0, work->device->name);
    for (size_t use = 0; use < LL_USE_COUNT; use++) {
        double gib = uses >> use & 1 ? overhead->gib[use] : 0;
        figure.gib += gib;
        set(&figure.blend, 3 * use, shared_key(use, overhead->new_runner), gib * priors[use].shared);
        set(&figure.blend, 3 * use + 1, release, gib * priors[use].release);
        set(&figure.blend, 3 * use + 2, priors[use].of_device ? device : family, gib * priors[use].own);
    }
    /* What the mechanism has no term for. Towers, experts, states and latents bring kernels of their own. */
    if (uses & PEAK) {
        const ll_widths *model = &work->model;
        double parts = (model->active_experts > 0) + model->recurrent + model->indexer + (model->latent_row > 0);
        set(&figure.blend, SLOT_RELEASE, release, work->patched ? 0.5 : 0.15);
        set(&figure.blend, SLOT_FAMILY, family, 0.08 + 0.08 * parts + 0.1 * overhead->encoder);
        set(&figure.blend, SLOT_MODEL, ll_fit_key_text(0, model->name), 0.03 + 0.02 * figure.gib);
    }
    if (uses & OUTSIDE_TORCH)
        set(&figure.blend, SLOT_RANKS, ll_fit_key_number(device, work->split.tp), 0.07 * log2((double)work->split.tp));
    return figure;
}

static double surprise_of(const ll_learner *learner, uint32_t subject)
{
    LL_EACH (surprise, learner->surprises)
        if (surprise->subject == subject)
            return surprise->size;
    return 0;
}

/* All that the budget is charged beside `weights`, which are off by `weights_error` GiB. */
static expectation expect_charge(const ll_learner *learner, const ll_workload *work, const ll_overhead *overhead,
                                 double weights_error)
{
    expectation figure = expect_uses(work, overhead, overhead->graphs_charged ? ALL_USES : ALL_USES & ~GRAPHS);
    figure.gib += work->surcharge;
    set(&figure.blend, SLOT_WEIGHTS, ll_fit_key_text(release_key(work), work->model.name), weights_error);
    set(&figure.blend, SLOT_ODDITY, ll_fit_key_text(subject_key(work), work->oddity), work->doubt);
    set(&figure.blend, SLOT_SURPRISE, subject_key(work), surprise_of(learner, subject_key(work)));
    return figure;
}

/* Adds `share` of the device's total less its usual one. The ledger's own cards may lie anywhere in the interval. */
static void blend_total(ll_blend *blend, const ll_learner *learner, const ll_device *device, double share, bool own)
{
    uint32_t key = ll_fit_key_text(0, device->name);
    double width = ll_gib((double)(device->capacity.high - device->capacity.low));
    set(blend, SLOT_DEVICE, key, share * ll_table_total(learner->table, device).spread);
    set(blend, SLOT_CARD, key, own && device->strength != LL_MEASURED ? share * width / 2 : 0);
}

static ll_overhead overhead_at(const ll_learner *learner, const ll_workload *work, ll_start start, double utilization)
{
    return ll_overhead_of(work, start, (1 - utilization) * ll_table_total(learner->table, work->device).total);
}

/* What the run's budget was charged beside its weights, and the expectation of that. */
static double charge_of(expectation *out, const ll_learner *learner, const ll_sample *run)
{
    const ll_workload *work = &run->work;
    bool own = run->origin != LL_SAMPLE_SHIPPED;
    double total = isnan(run->total) ? ll_table_total(learner->table, work->device).total : run->total;
    double charge = run->utilization * total - run->weights - run->kv;
    /* No log says what kind of start it was, so the nearest is taken. */
    for (size_t start = 0; start < LL_START_COUNT; start++) {
        ll_overhead overhead = overhead_at(learner, work, (ll_start)start, run->utilization);
        expectation figure = expect_charge(learner, work, &overhead, own ? PLACEMENT_ERROR * run->weights : 0);
        if (start == 0 || fabs(figure.gib - charge) < fabs(out->gib - charge))
            *out = figure;
    }
    if (isnan(run->total))
        blend_total(&out->blend, learner, work->device, -run->utilization, own);
    return charge;
}

static bool is_credible(const ll_learner *learner, const expectation *figure, double printed)
{
    ll_estimate expected = ll_fit_predict(learner->fit, &figure->blend);
    return fabs(printed - figure->gib - expected.mean) <= INCREDIBLE * expected.spread + ALWAYS_CREDIBLE;
}

static bool take(ll_learner *learner, const expectation *figure, double printed)
{
    return !isnan(printed) && is_credible(learner, figure, printed) &&
           ll_fit_observe(learner->fit, &figure->blend, printed - figure->gib);
}

/* A measurement is believed, and so are two reports of one deployment that agree and leave the runtime something. */
static bool is_confirmed(const ll_learner *learner, const ll_samples *samples, const ll_sample *run, double excess)
{
    if (run->origin != LL_SAMPLE_REPORTED)
        return run->origin == LL_SAMPLE_MEASURED;
    LL_EACH (other, *samples) {
        expectation figure;
        if (other == run || isnan(other->kv) || subject_key(&other->work) != subject_key(&run->work))
            continue;
        double charge = charge_of(&figure, learner, other);
        if (charge > 0 && fabs(charge - figure.gib - excess) < 0.2 * fabs(excess))
            return true;
    }
    return false;
}

static bool take_charge(ll_learner *learner, const ll_samples *samples, const ll_sample *run)
{
    expectation figure;
    double charge = charge_of(&figure, learner, run);
    if (take(learner, &figure, charge))
        return true;
    uint32_t subject = subject_key(&run->work);
    if (surprise_of(learner, subject) > 0 || !is_confirmed(learner, samples, run, charge - figure.gib))
        return false;
    /* An effect of its own takes up the surprise, so that it moves no other deployment. */
    LL_PUSH(learner->arena, learner->surprises, (ll_surprise){subject, 5 * fabs(charge - figure.gib)});
    charge_of(&figure, learner, run);
    return take(learner, &figure, charge);
}

static bool take_uses(ll_learner *learner, const ll_sample *run, unsigned uses, double printed)
{
    if (isnan(printed))
        return false;
    ll_overhead overhead = overhead_at(learner, &run->work, LL_START_FIRST, run->utilization);
    expectation figure = expect_uses(&run->work, &overhead, uses);
    return take(learner, &figure, printed);
}

static bool take_total(ll_learner *learner, const ll_sample *run)
{
    const ll_device *device = run->work.device;
    if (run->origin == LL_SAMPLE_SHIPPED || device->strength == LL_MEASURED ||
        !(run->total >= ll_gib((double)device->capacity.low) && run->total <= ll_gib((double)device->capacity.high)))
        return false;
    expectation figure = {.gib = ll_table_total(learner->table, device).total, .blend.noise = 0.02};
    blend_total(&figure.blend, learner, device, 1, true);
    return take(learner, &figure, run->total);
}

/* A run that prints the parts of its charge is taken by those, since the whole would count them again. */
static bool take_run(ll_learner *learner, const ll_samples *samples, const ll_sample *run)
{
    bool whole = !isnan(run->kv) && isnan(run->peak);
    if (whole && !take_charge(learner, samples, run))
        return false;
    bool peak = take_uses(learner, run, PEAK, run->peak);
    bool outside = take_uses(learner, run, OUTSIDE_TORCH, run->outside_torch);
    bool graphs = take_uses(learner, run, GRAPHS, run->graphs);
    return take_total(learner, run) || whole || peak || outside || graphs;
}

ll_status ll_learner_open(ll_learner *out, ll_arena *arena, const ll_table *table)
{
    *out = (ll_learner){.arena = arena, .table = table, .fit = ll_fit_new(arena)};
    return ll_arena_status(arena);
}

void ll_learner_teach(ll_learner *learner, const ll_samples *samples)
{
    LL_EACH (run, *samples) {
        if (take_run(learner, samples, run))
            LL_PUSH(learner->arena, learner->taken, run);
        else
            LL_PUSH(learner->arena, learner->left_out, run);
    }
}

/* Whether the ledger's runs have said where in the catalog's interval its own cards of this model lie. */
static bool knows_card(const ll_learner *learner, const ll_device *device)
{
    LL_EACH (run, learner->taken)
        if ((*run)->origin != LL_SAMPLE_SHIPPED && (*run)->work.device->strength != LL_MEASURED &&
            ll_equal((*run)->work.device->name, device->name) && !(isnan((*run)->kv) && isnan((*run)->total)))
            return true;
    return false;
}

ll_room ll_learner_room(const ll_learner *learner, const ll_workload *work, double utilization, double weights,
                        double weights_error)
{
    const ll_device *device = work->device;
    ll_overhead first = overhead_at(learner, work, LL_START_FIRST, utilization);
    ll_overhead light = overhead_at(learner, work, LL_START_LIGHT, utilization);
    ll_overhead heavy = overhead_at(learner, work, LL_START_HEAVY, utilization);
    double lighter = ll_overhead_charged(&first) - ll_overhead_charged(&light);
    double heavier = ll_overhead_charged(&heavy) - ll_overhead_charged(&first);
    double total = ll_table_total(learner->table, device).total, below = 0, above = 0;
    expectation charge = expect_charge(learner, work, &first, weights * fmax(weights_error, PLACEMENT_ERROR));

    if (knows_card(learner, device)) {
        blend_total(&charge.blend, learner, device, -utilization, true);
    } else {
        ll_blend shift = {0};
        double low = ll_gib((double)ll_max(device->capacity.low, device->lowest_read));
        double high = ll_gib((double)device->capacity.high);
        blend_total(&shift, learner, device, 1, false);
        total = fmin(fmax(total + ll_fit_predict(learner->fit, &shift).mean, low), high);
        below = utilization * (total - low);
        above = utilization * (high - total);
    }
    ll_estimate error = ll_fit_predict(learner->fit, &charge.blend);
    double mid = utilization * total - weights - fmax(0, charge.gib + error.mean), reach = NINE_IN_TEN * error.spread;
    double most = utilization * ll_gib((double)device->capacity.high) - weights;
    return (ll_room){fmin(mid - hypot(below, reach + heavier), most), fmin(mid, most),
                     fmin(mid + hypot(above, reach + lighter), most)};
}

ll_estimate ll_learner_factor(const ll_learner *learner, ll_use use, bool new_runner)
{
    ll_blend blend = {0};
    set(&blend, 3 * (size_t)use, shared_key(use, new_runner), priors[use].shared);
    ll_estimate factor = ll_fit_predict(learner->fit, &blend);
    factor.mean += 1;
    return factor;
}

static ll_status learn_shipped_runs(void *out, ll_arena *arena)
{
    const ll_table *table = NULL;
    LL_TRY(ll_table_get(&table));
    LL_TRY(ll_learner_open(out, arena, table));
    ll_learner_teach(out, &table->runs);
    return LL_OK;
}

ll_status ll_learner_open_taught(ll_learner *out, ll_arena *arena)
{
    static ll_once once = {.make = learn_shipped_runs, .size = sizeof *out};
    const ll_learner *shared = ll_once_get(&once);
    if (!shared)
        return LL_ERROR;
    *out = *shared;
    out->arena = arena;
    out->fit = ll_fit_copy(arena, shared->fit);
    /* With no spare capacity, a push copies the list and leaves the shared one alone. */
    out->taken.capacity = out->taken.count;
    out->left_out.capacity = out->left_out.count;
    out->surprises.capacity = out->surprises.count;
    return ll_arena_status(arena);
}
