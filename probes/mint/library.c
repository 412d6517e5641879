#include "probes/mint/library.h"

#include "base/file.h"
#include "base/parallel.h"
#include "base/text.h"
#include "receipts/kernel_probe.h"

#include <inttypes.h>
#include <string.h>

static const char *const fate_names[LL_MODULE_FATES] = {"untried", "empty", "loaded", "no_image", "failed"};

/*
 * Writing to the KV cache, and filling a tensor. A real build has stray modules that load anywhere, such as Marlin's
 * PTX, even when it is for another GPU. So where a core library holds these kernels, their modules alone decide.
 * Their FP4 variants are built for Blackwell only, and do not count.
 */
static const char *const basic_kernels[] = {"reshape_and_cache", "FillFunctor"};

typedef struct {
    const ll_module *module;
    const ll_code_image *image; /* the one that fits, or NULL */
    ll_module_fate fate;
    bool basic; /* it holds one of basic_kernels */
} trial;

typedef struct {
    ll_library *library;
    const ll_code *code;
    const ll_lane *lane;
    LL_LIST(trial) trials;
    bool has_basic;
    uint64_t deciding[LL_MODULE_FATES]; /* the fates of the modules that decide */
    const char *failure;                /* the first */
    ll_targets missed, decisive_misses; /* of the modules that have no image */
} loading;

/* Whether Python would import this file as that extension, which it would not `_C.old.so`. */
static bool is_extension(const char *name, const char *module)
{
    const char *rest = ll_starts_with(name, module) ? name + strlen(module) : "";
    return ll_equal(rest, ".abi3.so") || ll_equal(rest, ".so") ||
           (ll_starts_with(rest, ".cpython-") && ll_equal(strchr(rest + 1, '.'), ".so"));
}

/*
 * vLLM moved its kernels from _C to _C_stable_libtorch a few at a time, so while both ship either may hold only those
 * of some GPUs. Of two builds of one extension, we cannot tell which is imported.
 */
ll_library_role ll_library_role_at(ll_arena *arena, const char *path)
{
    static const char *const modules[] = {"_C", "_C_stable_libtorch"};
    const char *folder = ll_path_folder(arena, path);
    size_t own = is_extension(ll_path_name(path), modules[1]), builds[LL_COUNT(modules)] = {0};
    ll_strings names;
    if (ll_ends_with(path, "/torch/lib/libtorch_cuda.so"))
        return LL_LIBRARY_CORE;
    if (!ll_ends_with(folder, "/vllm") || !is_extension(ll_path_name(path), modules[own]) ||
        ll_list_folder(&names, arena, folder) != LL_OK)
        return LL_LIBRARY_OPTIONAL;
    LL_EACH (name, names)
        for (size_t i = 0; i < LL_COUNT(modules); i++)
            builds[i] += is_extension(*name, modules[i]);
    return builds[own] > 1 ? LL_LIBRARY_OPTIONAL : builds[!own] ? LL_LIBRARY_CORE_IF_BASIC : LL_LIBRARY_CORE;
}

static void count_images(ll_library *library, ll_arena *arena, const ll_code *code)
{
    LL_EACH (target, code->targets) {
        ll_library_target row = {.target = *target};
        LL_EACH (module, code->modules)
            LL_EACH (image, module->images) {
                bool same = ll_target_compare(&image->target, target) == 0;
                row.images += same;
                row.compressed += same && image->packing != LL_PACKED_NOT;
            }
        LL_PUSH(arena, library->targets, row);
    }
}

static ll_status inspect(trial *next)
{
    const ll_code_image *image = next->image ? next->image : next->module->images.items;
    ll_status status = LL_OK;
    ll_arena *scratch = NULL;
    ll_span unpacked;
    ll_kernels kernels;
    LL_TRY(ll_arena_new(&scratch));
    LL_STEP(ll_image_unpack(&unpacked, scratch, image));
    LL_STEP(ll_image_kernels(&kernels, scratch, image, unpacked));
    next->fate = kernels.count ? LL_MODULE_UNTRIED : LL_MODULE_EMPTY;
    LL_EACH (kernel, kernels)
        for (size_t i = 0; i < LL_COUNT(basic_kernels); i++)
            next->basic |= strstr(kernel->symbol, basic_kernels[i]) && !strstr(kernel->symbol, "fp4_kernel");
done:
    ll_arena_free(scratch);
    return status;
}

/* One job a module, and the file's digest before them all because it takes longest. */
static ll_status reading_job(ll_arena *arena, size_t index, void *context)
{
    (void)arena;
    loading *work = context;
    if (index == 0)
        return ll_digest_of(&work->library->file, work->code->bytes);
    return inspect(&work->trials.items[index - 1]);
}

static bool decides(const loading *work, const trial *next)
{
    return next->fate != LL_MODULE_EMPTY && (next->basic || !work->has_basic);
}

static bool needs_compiling(const trial *next)
{
    return next->image && next->image->target.form == LL_CODE_PTX;
}

/* Machine code first, then PTX from the smallest up: a large module takes the driver minutes to compile. */
static int compare_cost(const void *a, const void *b)
{
    const trial *left = a, *right = b;
    uint64_t first = needs_compiling(left) ? left->image->size : 0,
             second = needs_compiling(right) ? right->image->size : 0;
    return first != second ? (first > second ? 1 : -1)
                           : (left->module > right->module) - (left->module < right->module);
}

static ll_status try_module(loading *work, ll_arena *arena, trial *next)
{
    const ll_driver *driver = &work->lane->driver;
    ll_span bytes = next->module->container;
    CUmodule loaded = NULL;
    if (!bytes.size)
        LL_TRY(ll_image_unpack(&bytes, arena, next->module->images.items));
    CUresult result = driver->cuModuleLoadData(&loaded, bytes.data);
    if (ll_driver_check(driver, result, "load a module") == LL_OK) {
        next->fate = LL_MODULE_LOADED;
        driver->cuModuleUnload(loaded);
    } else if (result == CUDA_ERROR_NO_BINARY_FOR_GPU && !next->image) {
        next->fate = LL_MODULE_NO_IMAGE;
        LL_EACH (image, next->module->images) {
            ll_targets_add(&work->missed, arena, image->target);
            if (decides(work, next))
                ll_targets_add(&work->decisive_misses, arena, image->target);
        }
    } else {
        /* An answer binds to a compute capability, so a "no" must not come from this host's driver alone. */
        next->fate = LL_MODULE_FAILED;
        work->failure = work->failure ? work->failure : ll_format(arena, "%s", ll_error());
    }
    return LL_OK;
}

static const char *loaded_text(ll_arena *arena, const loading *work, uint64_t all)
{
    const uint64_t *counts = work->library->modules;
    ll_buffer text = {.arena = arena};
    ll_buffer_printf(&text, "%" PRIu64 " of %s loaded", counts[LL_MODULE_LOADED], ll_plural(arena, all, "module"));
    if (counts[LL_MODULE_NO_IMAGE])
        ll_buffer_printf(&text, "; %" PRIu64 " built only for %s", counts[LL_MODULE_NO_IMAGE],
                         ll_targets_text(arena, &work->missed));
    if (counts[LL_MODULE_UNTRIED])
        ll_buffer_printf(&text, "; %" PRIu64 " left as PTX for the driver to compile", counts[LL_MODULE_UNTRIED]);
    if (counts[LL_MODULE_FAILED])
        ll_buffer_printf(&text, "; %" PRIu64 " failed: %s", counts[LL_MODULE_FAILED], work->failure);
    return ll_buffer_text(&text);
}

static void conclude(const loading *work, ll_arena *arena)
{
    ll_library *library = work->library;
    uint64_t all = work->trials.count - library->modules[LL_MODULE_EMPTY];
    bool none_fits = !work->deciding[LL_MODULE_LOADED] && !work->deciding[LL_MODULE_FAILED];
    if (all == 0) {
        library->outcome = LL_BLIND;
        library->detail = "it carries no CUDA kernel";
    } else if (work->lane->unusable) {
        library->outcome = work->lane->unknown;
        library->detail = work->lane->unusable;
    } else if (none_fits && !work->has_basic && ll_code_has_strays(work->code)) {
        library->outcome = LL_BLIND;
        library->detail = "it keeps device code outside .nv_fatbin, which only its own code can find";
    } else if (none_fits) {
        library->outcome = LL_NO;
        library->detail = ll_format(arena, "no kernel image for compute capability %s: %s built only for %s",
                                    ll_capability_text(arena, work->lane->capability),
                                    work->has_basic ? "its basic kernels are" : "it is",
                                    ll_targets_text(arena, &work->decisive_misses));
    } else {
        library->outcome = work->deciding[LL_MODULE_LOADED] ? LL_YES : LL_NOT_RUN;
        library->detail = loaded_text(arena, work, all);
    }
}

ll_status ll_library_measure(ll_library *out, ll_arena *arena, const ll_lane *lane, const char *path,
                             ll_library_role role)
{
    ll_code code;
    loading work = {.library = out, .code = &code, .lane = lane};
    *out = (ll_library){.name = ll_code_name(path)};
    LL_TRY(ll_code_open(&code, arena, path));
    count_images(out, arena, &code);
    LL_EACH (module, code.modules)
        LL_PUSH(arena, work.trials, (trial){.module = module, .image = ll_module_pick(module, lane->capability)});
    LL_TRY(ll_arena_status(arena));
    LL_TRY_IN(ll_parallel(arena, work.trials.count + 1, 0, reading_job, &work), "%s", path);
    LL_SORT(work.trials, compare_cost);
    LL_EACH (next, work.trials)
        work.has_basic |= role != LL_LIBRARY_OPTIONAL && next->basic;
    out->core = role == LL_LIBRARY_CORE || work.has_basic;
    LL_EACH (next, work.trials) {
        bool needed = decides(&work, next) && !work.deciding[LL_MODULE_LOADED];
        if (next->fate == LL_MODULE_UNTRIED && !lane->unusable && (needed || !needs_compiling(next)))
            LL_TRY_IN(try_module(&work, arena, next), "%s", path);
        out->modules[next->fate]++;
        work.deciding[next->fate] += decides(&work, next);
    }
    conclude(&work, arena);
    return ll_arena_status(arena);
}

ll_status ll_library_mint(ll_mint *mint, const ll_library *library, const ll_lane *lane,
                          const ll_runtime_digests *runtime)
{
    json_t *targets = json_array(), *modules = json_object();
    LL_EACH (row, library->targets)
        targets = ll_json_push(targets,
                               json_pack("{ss so so}", "target", ll_target_text(mint->arena, row->target), "images",
                                         ll_json_integer(row->images), "compressed", ll_json_integer(row->compressed)));
    for (size_t fate = 0; fate < LL_MODULE_FATES; fate++)
        modules = ll_json_put(modules, fate_names[fate], ll_json_integer(library->modules[fate]));
    json_t *fields =
        json_pack("{ss so sb so so ss so}", "probe", ll_probed_names[LL_PROBED_LIBRARY], "name",
                  ll_json_text(library->name), "core", library->core, "targets", targets, "modules", modules, "answer",
                  ll_outcome_name(library->outcome), "detail", ll_json_text(library->detail));
    fields = ll_lane_put(fields, mint->arena, lane, runtime);
    return ll_mint_record(NULL, mint, (ll_draft){LL_KIND_KERNEL_PROBE, library->name, library->file, fields});
}
