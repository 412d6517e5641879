#include "base/pipeline.h"

#include "base/parallel.h"

#include <malloc.h>

enum {
    MOST_ITEMS = 128,
    MOST_BYTES = 1 << 20,
    KEPT_BYTES = 16 << 20
};

typedef struct {
    ll_arena *arena;
    char *items;
    size_t count;
} batch;

typedef struct {
    const ll_pipeline *stages;
    void *context;
    batch draining, working, filling;
    bool ended;
} flow;

static ll_status fill(flow *run)
{
    batch *next = &run->filling;
    LL_TRY(ll_arena_new(&next->arena));
    next->items = ll_arena_alloc(next->arena, MOST_ITEMS, run->stages->item_size);
    for (size_t total = 0; next->items && !run->ended && next->count < MOST_ITEMS && total < MOST_BYTES;) {
        size_t bytes = 0;
        LL_TRY(
            run->stages->fill(next->items + next->count * run->stages->item_size, &bytes, next->arena, run->context));
        run->ended = bytes == 0;
        next->count += !run->ended;
        total += bytes;
    }
    return ll_arena_status(next->arena);
}

/* The first job is the two serial stages, so that they overlap the work on the batch between them. */
static ll_status step(ll_arena *arena, size_t index, void *context)
{
    flow *run = context;
    size_t size = run->stages->item_size;
    if (index)
        return run->stages->work(run->working.items + (index - 1) * size, arena, run->context);
    for (size_t i = 0; i < run->draining.count; i++)
        LL_TRY(run->stages->drain(run->draining.items + i * size, arena, run->context));
    return fill(run);
}

ll_status ll_pipeline_run(const ll_pipeline *stages, void *context)
{
    flow run = {.stages = stages, .context = context};
    /* Or the allocator gives each batch's pages back, and the next batch faults them in again. */
    mallopt(M_TRIM_THRESHOLD, KEPT_BYTES);
    mallopt(M_TOP_PAD, MOST_BYTES);
    ll_status status = fill(&run);
    while (status == LL_OK && (run.working.count || run.filling.count)) {
        ll_arena_free(run.draining.arena);
        run.draining = run.working;
        run.working = run.filling;
        run.filling = (batch){0};
        status = ll_parallel(run.working.arena, run.working.count + 1, 0, step, &run);
    }
    ll_arena_free(run.draining.arena);
    ll_arena_free(run.working.arena);
    ll_arena_free(run.filling.arena);
    return status;
}
