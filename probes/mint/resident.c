#include "probes/mint/resident.h"

#include "base/text.h"

/* The driver hands out memory in granules. Asking for whole ones keeps two allocations from sharing any. */
#define GRANULE (2 * LL_MIB)

enum {
    TENSOR_ALIGNMENT = 256,
    FIRST_SCRATCH = 2
};

static uint64_t whole(uint64_t count, uint64_t multiple)
{
    return (count + multiple - 1) / multiple * multiple;
}

/* Enough to send one token through each expert. */
static ll_batch largest_batch(const ll_layer_plan *plan)
{
    uint32_t experts = plan->mlp.experts;
    return (ll_batch){.tokens = (uint32_t)ll_max(LL_TRIAL_TOKENS, (experts + plan->active - 1) / plan->active),
                      .active = (uint32_t)ll_max(plan->active, ll_min(experts, LL_TRIAL_ACTIVE)),
                      .width = plan->mlp.width};
}

static void *pointer_to(CUdeviceptr address)
{
    return (void *)address; /* NOLINT(performance-no-int-to-ptr): it is the GPU's */
}

static void release(void *thing)
{
    const ll_resident *resident = thing;
    for (size_t i = 0; i < resident->allocation_count; i++)
        resident->driver->cuMemFree(resident->allocations[i].address);
}

/* NULL once *status is a failure. */
static void *allocate(ll_status *status, ll_resident *resident, uint64_t bytes)
{
    ll_allocation made = {0, whole(bytes, GRANULE)};
    if (*status == LL_OK)
        *status = ll_driver_check(resident->driver, resident->driver->cuMemAlloc(&made.address, made.bytes),
                                  "allocate the layer's memory");
    if (*status != LL_OK)
        return NULL;
    resident->allocations[resident->allocation_count++] = made;
    return pointer_to(made.address);
}

static ll_status allocate_all(ll_resident *resident)
{
    const ll_layer_plan *plan = resident->plan;
    ll_batch *batch = &resident->batch;
    ll_status status = LL_OK;
    uint64_t end = 0, tokens = batch->tokens, slots = tokens * batch->active;
    for (size_t i = 0; i < plan->tensors.count; i++) {
        resident->addresses[i] = end;
        end = whole(end + plan->tensors.items[i].bytes, TENSOR_ALIGNMENT);
    }
    CUdeviceptr weights = (CUdeviceptr)allocate(&status, resident, end);
    for (size_t i = 0; i < plan->tensors.count; i++)
        resident->addresses[i] += weights;
    resident->mlp.matrices = allocate(&status, resident, sizeof(ll_matrix[LL_PROJECTIONS]) * plan->mlp.experts);
    batch->inputs = allocate(&status, resident, sizeof *batch->inputs * tokens * plan->mlp.hidden);
    if (plan->router[LL_PART_CODES].bytes)
        batch->logits = allocate(&status, resident, sizeof *batch->logits * tokens * plan->mlp.experts);
    batch->ids = allocate(&status, resident, sizeof *batch->ids * slots);
    batch->shares = allocate(&status, resident, sizeof *batch->shares * slots);
    batch->staged =
        allocate(&status, resident, sizeof *batch->staged * tokens * whole(plan->mlp.hidden, LL_OPERAND_STEP));
    batch->activations =
        allocate(&status, resident, sizeof *batch->activations * slots * whole(batch->width, LL_OPERAND_STEP));
    batch->outputs = allocate(&status, resident, sizeof *batch->outputs * tokens * plan->mlp.hidden);
    batch->rejected = allocate(&status, resident, sizeof *batch->rejected);
    return status;
}

CUdeviceptr ll_resident_part(const ll_resident *resident, const ll_part_place *place, uint32_t expert)
{
    return place->bytes ? resident->addresses[place->tensor + expert * place->tensor_step] + expert * place->byte_step
                        : 0;
}

static ll_matrix matrix_at(const ll_resident *resident, const ll_part_place *places, uint32_t expert)
{
    ll_matrix matrix;
    for (size_t part = 0; part < LL_PARTS; part++)
        matrix.parts[part] = pointer_to(ll_resident_part(resident, &places[part], expert));
    return matrix;
}

static ll_status point_at_parts(ll_resident *resident, ll_arena *arena)
{
    const ll_layer_plan *plan = resident->plan;
    size_t count = (size_t)plan->mlp.experts * LL_PROJECTIONS;
    ll_matrix *table = ll_arena_alloc(arena, count, sizeof *table);
    if (!table)
        return ll_fail_memory();
    for (uint32_t i = 0; i < count; i++)
        table[i] = matrix_at(resident, plan->parts[i % LL_PROJECTIONS], i / LL_PROJECTIONS);
    resident->mlp.router.matrix = matrix_at(resident, plan->router, 0);
    resident->mlp.router.correction = pointer_to(ll_resident_part(resident, &plan->correction, 0));
    return ll_resident_put(resident, (void *)resident->mlp.matrices, table, count * sizeof *table);
}

ll_status ll_resident_new(ll_resident **out, ll_arena *arena, const ll_lane *lane, const ll_layer_plan *plan)
{
#define SYMBOL(name) LL_CALL_SYMBOL(__typeof__((*out)->calls), name)
    static const ll_symbol calls[] = {LL_TRANSFER_CALLS(SYMBOL)};
    const ll_driver *driver = &lane->driver;
    ll_resident *resident = ll_arena_alloc(arena, 1, sizeof *resident);
    CUdeviceptr *addresses = ll_arena_alloc(arena, plan->tensors.count, sizeof *addresses);
    size_t total = 0;
    if (!resident || !addresses)
        return ll_fail_memory();
    *resident = (ll_resident){
        .driver = driver, .plan = plan, .addresses = addresses, .mlp = plan->mlp, .batch = largest_batch(plan)};
    *out = resident;
    LL_TRY(ll_arena_adopt(arena, resident, release));
    LL_TRY(ll_library_bind(&resident->calls, "libcuda.so.1", calls, LL_COUNT(calls)));
    LL_TRY(ll_driver_check(driver, resident->calls.cuCtxGetCurrent(&resident->context), "find the context"));
    const char *error = ll_mlp_load_kernels(&plan->mlp);
    if (error)
        return ll_fail(LL_ERROR,
                       "could not load our kernels: %s. They are built with CUDA %d.%d, and the driver runs %s", error,
                       ll_mlp_cuda_version() / 1000, ll_mlp_cuda_version() % 1000 / 10,
                       driver->cuda ? driver->cuda : "an unknown release");
    LL_TRY(ll_driver_check(driver, driver->cuMemGetInfo(&resident->free_before, &total), "read the free memory"));
    ll_resident_terms terms = ll_resident_derive(arena, plan);
    LL_TRY_IN(allocate_all(resident), "it needs %s, and the GPU has %s free",
              ll_size_text(arena, ll_resident_total(&terms)), ll_size_text(arena, resident->free_before));
    return point_at_parts(resident, arena);
}

ll_status ll_resident_poison(const ll_resident *resident)
{
    const ll_driver *driver = resident->driver;
    for (size_t i = FIRST_SCRATCH; i < resident->allocation_count; i++) {
        const ll_allocation *scratch = &resident->allocations[i];
        LL_TRY(
            ll_driver_check(driver, driver->cuMemsetD8(scratch->address, 0xFF, scratch->bytes), "poison the scratch"));
    }
    return LL_OK;
}

ll_maybe ll_resident_by_driver(const ll_resident *resident)
{
    size_t available = 0, total = 0;
    bool known =
        resident->driver->cuMemGetInfo(&available, &total) == CUDA_SUCCESS && available < resident->free_before;
    return (ll_maybe){known, known ? resident->free_before - available : 0};
}

ll_resident_terms ll_resident_derive(ll_arena *arena, const ll_layer_plan *plan)
{
    const ll_batch batch = largest_batch(plan);
    const uint64_t number = 4, pointer = 8, token = number * batch.tokens, slot = token * batch.active;
    uint64_t weights = 0;
    bool undefined = false; /* the headers' sizes were checked, and their sum too */
    LL_EACH (set, plan->sets)
        weights += set->count * whole(ll_tensor_bytes(&undefined, set->dtype, &set->shape), TENSOR_ALIGNMENT);
    const ll_resident_term all[] = {
        {"weights", weights},
        {"table", pointer * LL_PARTS * LL_PROJECTIONS * plan->mlp.experts},
        {"inputs", token * plan->mlp.hidden},
        {"logits", plan->router[LL_PART_CODES].bytes ? token * plan->mlp.experts : 0},
        {"ids", slot},
        {"shares", slot},
        {"staged", token * whole(plan->mlp.hidden, LL_OPERAND_STEP)},
        {"activations", slot * whole(plan->mlp.width, LL_OPERAND_STEP)},
        {"outputs", token * plan->mlp.hidden},
        {"rejected", number},
    };
    ll_resident_terms terms = {0};
    for (size_t i = 0; i < LL_COUNT(all); i++)
        if (all[i].bytes)
            LL_PUSH(arena, terms, (ll_resident_term){all[i].name, whole(all[i].bytes, GRANULE)});
    return terms;
}

ll_status ll_resident_put(const ll_resident *resident, void *to, const void *from, size_t bytes)
{
    return ll_driver_check(resident->driver, resident->driver->cuMemcpyHtoD((CUdeviceptr)to, from, bytes),
                           "copy to the GPU");
}

ll_status ll_resident_get(void *to, const ll_resident *resident, CUdeviceptr from, size_t bytes)
{
    return ll_driver_check(resident->driver, resident->driver->cuMemcpyDtoH(to, from, bytes), "copy from the GPU");
}

ll_status ll_resident_enter(const ll_resident *resident)
{
    return ll_driver_check(resident->driver, resident->driver->cuCtxSetCurrent(resident->context), "use the context");
}
