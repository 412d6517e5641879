/*
 * Refits the forecast to the shipped table, and prints its error with each model left out of its own fit.
 * With --runs it prints every run too.
 */
#include "base/text.h"
#include "rules/forecast/learner.h"

#include <math.h>
#include <stdio.h>

typedef struct {
    size_t runs, covered;
    double error, worst, width;
} tally;

typedef struct {
    ll_arena *arena;
    const ll_table *table;
    bool verbose;
} study;

/* Whether a run may teach the fit that is tested on `tested`. */
typedef bool admits(const ll_sample *run, const ll_sample *tested);

static bool other_model(const ll_sample *run, const ll_sample *tested)
{
    return !ll_equal(run->work.model.name, tested->work.model.name);
}

static bool other_model_and_release(const ll_sample *run, const ll_sample *tested)
{
    return other_model(run, tested) && run->work.release != tested->work.release;
}

static bool any(const ll_sample *run, const ll_sample *tested)
{
    return run && tested;
}

static bool none(const ll_sample *run, const ll_sample *tested)
{
    return !any(run, tested);
}

/* The printed total is withheld, as it is from a user of the catalog. */
static ll_status test(tally *sum, const study *all, const ll_sample *tested, admits *admitted, bool verbose)
{
    ll_samples others = {0};
    ll_learner learner;
    LL_EACH (run, all->table->runs)
        if (admitted(run, tested))
            LL_PUSH(all->arena, others, *run);
    LL_TRY(ll_learner_open(&learner, all->arena, all->table));
    ll_learner_teach(&learner, &others);
    ll_room room = ll_learner_room(&learner, &tested->work, tested->utilization, tested->weights, 0);
    double error = fabs(room.mid - tested->kv);
    bool covered = room.low <= tested->kv && tested->kv <= room.high;
    *sum = (tally){sum->runs + 1, sum->covered + covered, sum->error + error, fmax(sum->worst, error),
                   sum->width + room.high - room.low};
    if (verbose)
        printf("    0.%u %-12s tp %ju pp %ju%-6s printed %6.2f  forecast %6.2f (%.2f-%.2f)%s\n", tested->work.release,
               tested->work.device->name, (uintmax_t)tested->work.split.tp, (uintmax_t)tested->work.split.pp,
               tested->work.eager ? " eager" : "", tested->kv, room.mid, room.low, room.high, covered ? "" : " missed");
    return ll_arena_status(all->arena);
}

/* Of one model's runs, or with NULL of them all. */
static ll_status print_row(const study *all, const char *label, const char *model, admits *admitted)
{
    tally sum = {0};
    LL_EACH (run, all->table->runs)
        if (!model || ll_equal(run->work.model.name, model))
            LL_TRY(test(&sum, all, run, admitted, model && all->verbose));
    printf("%-32s %4zu %7.2f %7.2f %7.2f %7.0f%%\n", label, sum.runs, sum.error / (double)sum.runs, sum.worst,
           sum.width / (double)sum.runs, 100.0 * (double)sum.covered / (double)sum.runs);
    return LL_OK;
}

static ll_status print_fit(const study *all)
{
    ll_learner learner;
    LL_TRY(ll_learner_open(&learner, all->arena, all->table));
    ll_learner_teach(&learner, &all->table->runs);
    printf("Factors on the mechanism, from %zu runs, for the old and the new model runner\n", learner.taken.count);
    for (size_t use = 0; use < LL_USE_COUNT; use++) {
        ll_estimate old = ll_learner_factor(&learner, (ll_use)use, false);
        ll_estimate new = ll_learner_factor(&learner, (ll_use)use, true);
        printf("  %-12s %.2f +- %.2f   %.2f +- %.2f\n", ll_use_names[use], old.mean, old.spread, new.mean, new.spread);
    }
    LL_EACH (run, learner.left_out)
        printf("Not believed, but scored: %s on 0.%u\n", (*run)->work.model.name, (*run)->work.release);
    return LL_OK;
}

static ll_status run_study(study *all)
{
    const char *last = NULL;
    LL_TRY(ll_table_get(&all->table));
    LL_TRY(print_fit(all));
    printf("\n%-32s %4s %7s %7s %7s %8s\n", "KV in GiB, with this left out", "runs", "error", "worst", "width",
           "covered");
    LL_EACH (run, all->table->runs) {
        if (!ll_equal(last, run->work.model.name))
            LL_TRY(print_row(all, run->work.model.name, run->work.model.name, other_model));
        last = run->work.model.name;
    }
    printf("\n");
    LL_TRY(print_row(all, "each model", NULL, other_model));
    LL_TRY(print_row(all, "each model and its release", NULL, other_model_and_release));
    LL_TRY(print_row(all, "every run: the mechanism alone", NULL, none));
    return print_row(all, "nothing", NULL, any);
}

int main(int count, char **words)
{
    study all = {.verbose = count == 2 && ll_equal(words[1], "--runs")};
    if (count > 1 && !all.verbose) {
        (void)fputs("usage: forecast-error [--runs]\n", stderr);
        return 2;
    }
    ll_status status = ll_arena_new(&all.arena);
    if (status == LL_OK)
        status = run_study(&all);
    if (status != LL_OK)
        (void)fprintf(stderr, "forecast-error: %s\n", ll_error());
    ll_arena_free(all.arena);
    return status != LL_OK;
}
