#include "probes/mint/library.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/common/print.h"
#include "cli/mint/output.h"
#include "cli/mint/scope.h"
#include "cli/probe/commands.h"

#include <inttypes.h>

enum {
    COLUMN = 13,
    DEEPEST_FOLDER = 3
};

static ll_status find_libraries(ll_strings *paths, ll_arena *arena, const char *folder)
{
    ll_strings folders = {0};
    LL_PUSH(arena, folders, folder);
    for (size_t depth = 0, next = 0; depth < DEEPEST_FOLDER; depth++) {
        for (size_t end = folders.count; next < end; next++) {
            ll_strings names;
            LL_TRY(ll_list_folder(&names, arena, folders.items[next]));
            LL_EACH (name, names) {
                const char *path = ll_path_join(arena, folders.items[next], *name);
                if (ll_is_folder(path))
                    LL_PUSH(arena, folders, path);
                else if (ll_ends_with(path, ".so"))
                    LL_PUSH(arena, *paths, path);
            }
        }
    }
    return LL_OK;
}

/* vLLM's extensions, and PyTorch's CUDA library. */
static ll_status own_libraries(ll_strings *paths, ll_arena *arena, const ll_python_run *runtime)
{
    const char *torch = runtime->torch ? ll_path_join(arena, runtime->torch, "lib/libtorch_cuda.so") : NULL;
    if (runtime->package)
        LL_TRY(find_libraries(paths, arena, runtime->package));
    if (torch && ll_exists(torch))
        LL_PUSH(arena, *paths, torch);
    return paths->count ? LL_OK
                        : ll_fail(LL_ERROR, "that Python has no library of vLLM's, and no CUDA library of PyTorch's; "
                                            "give the engine's own as --python");
}

/* Only the folder is resolved: an installer may link a package's files to a cache, under other names. */
static ll_status locate(const char **out, ll_arena *arena, const char *path)
{
    LL_TRY(ll_path_resolve(out, arena, ll_path_folder(arena, path)));
    *out = ll_path_join(arena, *out, ll_path_name(path));
    return LL_OK;
}

static bool lies_beside(ll_arena *arena, const char *path, const char *package)
{
    const char *site = NULL;
    return package && ll_path_resolve(&site, arena, package) == LL_OK &&
           ll_starts_with(path, ll_format(arena, "%s/", ll_path_folder(arena, site)));
}

static void print_library(ll_buffer *out, const ll_library *library, bool bound)
{
    static const char *const answers[] = {[LL_BLIND] = "nothing to load",
                                          [LL_NOT_RUN] = "could not be tried",
                                          [LL_NO_LANE] = "no usable GPU",
                                          [LL_YES] = "loads",
                                          [LL_NO] = "does not load"};
    ll_strings forms[2] = {{0}};
    LL_EACH (row, library->targets) {
        const char *packed = !row->compressed ? ""
                             : row->compressed == row->images
                                 ? ", compressed"
                                 : ll_format(out->arena, ", %" PRIu64 " compressed", row->compressed);
        LL_PUSH(
            out->arena, forms[row->target.form],
            ll_format(out->arena, "%s (%" PRIu64 "%s)", ll_target_text(out->arena, row->target), row->images, packed));
    }
    ll_buffer_printf(out, "%s (%s): %s\n", library->name, library->core ? "core" : "optional",
                     answers[library->outcome]);
    if (forms[LL_CODE_CUBIN].count)
        ll_print_item(out, "cubins", COLUMN, ll_join(out->arena, &forms[LL_CODE_CUBIN], ", "));
    if (forms[LL_CODE_PTX].count)
        ll_print_item(out, "PTX", COLUMN, ll_join(out->arena, &forms[LL_CODE_PTX], ", "));
    ll_print_item(out, "here", COLUMN, library->detail);
    if (!bound)
        ll_print_item(out, "note", COLUMN,
                      "It counts for no check until --python or an image's digest names its runtime.");
}

typedef struct {
    ll_call *call;
    ll_probe_output output;
    ll_python_run runtime;
    const ll_lane *lane;
    ll_maybe core; /* from --role */
} probing;

static bool lies_in(ll_arena *arena, const char *path, const char *package, const char *below)
{
    const char *folder = NULL;
    return package && ll_path_resolve(&folder, arena, ll_format(arena, "%s%s", package, below)) == LL_OK &&
           ll_equal(folder, ll_path_folder(arena, path));
}

/* A source tree also holds old builds, under the same names. Only the one that its Python imports is the runtime's. */
static ll_library_role role_of(const probing *job, const char *path)
{
    ll_arena *arena = job->call->arena;
    if (job->core.known)
        return job->core.value ? LL_LIBRARY_CORE : LL_LIBRARY_OPTIONAL;
    if (ll_call_flag(job->call, "python") && !lies_in(arena, path, job->runtime.package, "") &&
        !lies_in(arena, path, job->runtime.torch, "/lib"))
        return LL_LIBRARY_OPTIONAL;
    return ll_library_role_at(arena, path);
}

static ll_status probe_one(probing *job, const char *given)
{
    ll_arena *arena = job->call->arena;
    const ll_runtime_digests *digests = &job->runtime.fact.digests;
    const char *path = NULL;
    ll_library library;
    if (ll_is_folder(given))
        return ll_fail(LL_EINVALID, "%s is not a file; name the libraries in it, or give an environment as --python",
                       given);
    LL_TRY(locate(&path, arena, given));
    if (job->call->operands.count && ll_call_flag(job->call, "python") &&
        !lies_beside(arena, path, job->runtime.package) && !lies_beside(arena, path, job->runtime.torch))
        return ll_fail(LL_ERROR,
                       "%s is not installed beside that Python's vllm or torch, so it says nothing of that runtime",
                       given);
    LL_TRY(ll_library_measure(&library, arena, job->lane, path, role_of(job, path)));
    if (!job->call->operands.count && library.outcome == LL_BLIND)
        return LL_OK;
    print_library(&job->output.report, &library, ll_digest_is_set(ll_runtime_primary(digests)));
    return ll_library_mint(&job->output.mint, &library, job->lane, digests);
}

static ll_status run(ll_call *call)
{
    static const char *const roles[] = {"optional", "core"};
    const char *role = ll_call_flag(call, "role");
    probing job = {.call = call};
    ll_strings paths = call->operands;
    size_t chosen = 0;
    if (call->rest.count)
        return ll_fail(LL_EUSAGE, "library reads the files itself, so for an image it runs inside it:\n"
                                  "  docker run --rm --gpus all -v \"$(command -v loadline-probe)\":/probe:ro -v "
                                  "~/.config/loadline/probe.key:/key:ro \\\n"
                                  "    --entrypoint /probe IMAGE_ID library --python python3 --image-config IMAGE_ID "
                                  "--key /key --out - > library.intoto.jsonl");
    if (role && ll_name_index(&chosen, roles, LL_COUNT(roles), role, "role") != LL_OK)
        return ll_wrap(LL_EUSAGE, "--role");
    if (!paths.count && (role || !ll_call_flag(call, "python")))
        return ll_fail(LL_EUSAGE, role ? "--role needs a PATH to apply to"
                                       : "library needs a PATH, or --python to take all of a runtime's");
    job.core = (ll_maybe){role != NULL, chosen};
    LL_TRY(ll_probe_begin(&job.output, call, "library"));
    LL_TRY(ll_probe_runtime(&job.runtime, call));
    if (!paths.count)
        LL_TRY(own_libraries(&paths, call->arena, &job.runtime));
    LL_TRY(ll_probe_lane(&job.lane, call));
    LL_EACH (path, paths)
        LL_TRY(probe_one(&job, *path));
    if (!job.output.mint.bundle.records.count)
        return ll_fail(LL_ERROR, "none of that runtime's libraries carries a CUDA kernel");
    return ll_probe_finish(&job.output, call);
}

const ll_command ll_library_command = {
    .name = "library",
    .usage = "PATH... [--python PATH]\n--python PATH",
    .summary = "record which cubins and PTX a library carries, and whether they load here",
    .about = "Hands a shared library's device code to the driver, without running any of the library. With no PATH it "
             "takes\n"
             "all of the runtime's vLLM extensions and PyTorch's CUDA library. A core library that does not load makes "
             "that\n"
             "runtime measured-incompatible with this compute capability; an optional one does not affect a verdict.",
    .flags =
        (const ll_flag[]){
            LL_RUNTIME_FLAGS,
            {"role", "core|optional",
             "whether the runtime cannot run without it (default: core for vllm/_C and libtorch_cuda.so)"},
            LL_GPU_FLAG,
            {0}},
    .most_operands = SIZE_MAX,
    .takes_rest = true,
    .run = run,
};
