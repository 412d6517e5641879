#include "probes/mint/resources.h"

#include "base/parallel.h"
#include "base/text.h"

typedef struct {
    const ll_code_image *image;
    ll_kernels kernels;
} part;

typedef struct {
    const ll_scan_request *request;
    ll_scan *scan;
    LL_LIST(part) parts;
} scanning;

/* Unpacked images add up to gigabytes, so each lives in a scratch arena and only its kernels are kept. */
static ll_status read_part(part *piece, ll_arena *arena, const ll_scan_request *request)
{
    ll_status status = LL_OK;
    ll_arena *scratch = NULL;
    ll_span unpacked;
    ll_kernels found;
    LL_TRY(ll_arena_new(&scratch));
    LL_STEP(ll_image_unpack(&unpacked, scratch, piece->image));
    LL_STEP(ll_image_kernels(&found, scratch, piece->image, unpacked));
    if (found.count && piece->image->target.form == LL_CODE_PTX && request->ptxas)
        LL_STEP(ll_ptxas_measure(&found, scratch, request->ptxas, unpacked, piece->image->target, request->capability));
    LL_EACH (kernel, found) {
        kernel->symbol = ll_format(arena, "%s", kernel->symbol);
        kernel->entry.name = ll_format(arena, "%s", kernel->entry.name);
        LL_PUSH(arena, piece->kernels, *kernel);
    }
done:
    ll_arena_free(scratch);
    return status;
}

static ll_status reading_job(ll_arena *arena, size_t index, void *context)
{
    scanning *work = context;
    if (index == 0)
        return ll_digest_of(&work->scan->file, work->request->code->bytes);
    return read_part(&work->parts.items[index - 1], arena, work->request);
}

static ll_status ask_kernel(ll_kernel *kernel, const ll_driver *driver, CUmodule module)
{
    CUfunction function = NULL;
    int registers = 0, local = 0;
    CUresult result = driver->cuModuleGetFunction(&function, module, kernel->symbol);
    if (result == CUDA_SUCCESS)
        result = driver->cuFuncGetAttribute(&registers, CU_FUNC_ATTRIBUTE_NUM_REGS, function);
    if (result == CUDA_SUCCESS)
        result = driver->cuFuncGetAttribute(&local, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, function);
    LL_TRY_IN(ll_driver_check(driver, result, "read its figures"), "%.200s", kernel->entry.name);
    kernel->entry.figures[LL_DRIVER_REGISTERS] = ll_some((uint64_t)registers);
    kernel->entry.figures[LL_LOCAL_BYTES] = ll_some((uint64_t)local);
    return LL_OK;
}

/* It loads the one image and not its fat binary, so the figures are known to be that target's. */
static ll_status ask_driver(part *piece, const ll_driver *driver)
{
    ll_status status = LL_OK;
    ll_arena *scratch = NULL;
    ll_span unpacked;
    CUmodule module = NULL;
    LL_TRY(ll_arena_new(&scratch));
    LL_STEP(ll_image_unpack(&unpacked, scratch, piece->image));
    LL_STEP(ll_driver_check(driver, driver->cuModuleLoadData(&module, unpacked.data), "load an image"));
    LL_EACH (kernel, piece->kernels)
        LL_STEP(ask_kernel(kernel, driver, module));
done:
    if (module)
        driver->cuModuleUnload(module);
    ll_arena_free(scratch);
    return status;
}

/* NULL once the driver has given figures for every kernel; else why it has not. */
static const char *measure_on_device(scanning *work, ll_arena *arena)
{
    const ll_lane *lane = work->request->lane;
    if (lane->unusable)
        return lane->unusable;
    if (lane->capability != work->request->capability)
        return ll_format(arena, "the GPU has compute capability %s", ll_capability_text(arena, lane->capability));
    LL_EACH (piece, work->parts)
        if (piece->kernels.count && ask_driver(piece, &lane->driver) != LL_OK)
            return ll_format(arena, "%s", ll_error());
    return NULL;
}

/* A template that several source files instantiate alike is one entry. No partial measurement is kept. */
static void gather_entries(ll_scan *scan, ll_arena *arena, const scanning *work)
{
    ll_kernel_entries all = {0};
    LL_EACH (piece, work->parts)
        LL_EACH (kernel, piece->kernels) {
            if (scan->compile_only)
                kernel->entry.figures[LL_DRIVER_REGISTERS] = kernel->entry.figures[LL_LOCAL_BYTES] = (ll_maybe){0};
            if (work->request->ptxas && kernel->entry.target.form == LL_CODE_PTX)
                scan->ptxas = work->request->ptxas->release;
            LL_PUSH(arena, all, kernel->entry);
        }
    LL_SORT(all, ll_kernel_entry_compare);
    LL_EACH (entry, all)
        if (entry == all.items || ll_kernel_entry_compare(entry - 1, entry) != 0)
            LL_PUSH(arena, scan->entries, *entry);
}

ll_status ll_scan_measure(ll_scan *out, ll_arena *arena, const ll_scan_request *request)
{
    scanning work = {.request = request, .scan = out};
    *out = (ll_scan){.name = request->name, .carried = request->code->targets, .capability = request->capability};
    LL_EACH (module, request->code->modules) {
        const ll_code_image *image = ll_module_pick(module, request->capability);
        if (image)
            LL_PUSH(arena, work.parts, (part){.image = image});
    }
    LL_TRY(ll_arena_status(arena));
    LL_TRY(ll_parallel(arena, work.parts.count + 1, 0, reading_job, &work));
    out->compile_only = measure_on_device(&work, arena);
    out->cuda = out->compile_only ? NULL : request->lane->driver.cuda;
    gather_entries(out, arena, &work);
    LL_TRY(ll_arena_status(arena));
    if (out->entries.count == 0)
        return ll_fail(LL_ENOTFOUND, "it has no kernel for compute capability %s; it carries %s",
                       ll_capability_text(arena, request->capability),
                       out->carried.count ? ll_targets_text(arena, &out->carried) : "no device code");
    if (out->compile_only && !request->ptxas && !ll_kernel_entries_most(&out->entries, LL_REGISTERS).known)
        return ll_fail(LL_ERROR, "its PTX needs a GPU or ptxas, and there is no ptxas (give --ptxas); %s",
                       out->compile_only);
    return LL_OK;
}

ll_status ll_scan_mint(ll_record *out, ll_mint *mint, const ll_scan *scan)
{
    ll_arena *arena = mint->arena;
    json_t *carried = json_array(), *entries = json_array();
    LL_EACH (target, scan->carried)
        carried = ll_json_push(carried, json_string(ll_target_text(arena, *target)));
    LL_EACH (entry, scan->entries)
        entries = ll_json_push(entries, ll_kernel_entry_json(arena, entry));
    json_t *fields = json_pack("{ss so* ss* ss* so so}", "capability", ll_capability_text(arena, scan->capability),
                               "compile_only", scan->compile_only ? ll_json_text(scan->compile_only) : NULL, "ptxas",
                               scan->ptxas, "cuda", scan->cuda, "carried", carried, "entries", entries);
    return ll_mint_record(out, mint, (ll_draft){LL_KIND_KERNEL_RESOURCE, scan->name, scan->file, fields});
}
