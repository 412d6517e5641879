#include "probes/mint/rehearsal_run.h"

#include "base/embedded.h"
#include "base/file.h"
#include "base/replace.h"
#include "base/text.h"
#include "probes/mint/descendants.h"

#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

LL_EMBEDDED_FOLDER(ll_data_rehearsal);

/* As `-m rehearsal`, but without the working folder on the import path: that may be a checkpoint's. */
static const char START[] = "import sys; sys.path[:] = [sys.argv.pop(1), *filter(None, sys.path)]; import runpy; "
                            "runpy.run_module('rehearsal', run_name='__main__', alter_sys=True)";
/* The engine must download nothing, and leave its installation as it was. */
#define FIXED "HF_HUB_OFFLINE=1 PYTHONDONTWRITEBYTECODE=1 PYTHONUNBUFFERED=1 VLLM_NO_USAGE_STATS=1"
#define CACHES                                                                                           \
    "TMPDIR HF_MODULES_CACHE VLLM_CACHE_ROOT VLLM_CONFIG_ROOT TRITON_CACHE_DIR TORCHINDUCTOR_CACHE_DIR " \
    "FLASHINFER_WORKSPACE_BASE"

enum {
    WATCH_MS = 200,
    REMOVAL_LIMIT_MS = 60000,
    LARGEST_REPLY = 16 << 20
};

typedef struct {
    ll_arena *arena;
    const ll_rehearsal_plan *plan;
    const char *top;    /* which only we can enter */
    const char *folder; /* in that, and open to the image's own user */
    const char *seen;   /* that folder, as the engine sees it */
} staging;

static void add_words(ll_strings *command, ll_arena *arena, const char *words)
{
    ll_strings each = ll_split(arena, words, " ");
    LL_EACH (word, each)
        LL_PUSH(arena, *command, *word);
}

static ll_strings container_command(ll_arena *arena, const ll_rehearsal_plan *plan, const ll_strings *flags)
{
    ll_strings command = {0};
    LL_PUSH(arena, command, plan->process.command.items[0]);
    add_words(&command, arena, "run --rm --network none");
    LL_EACH (name, plan->variables)
        add_words(&command, arena, ll_format(arena, "-e %s", *name));
    LL_EACH (flag, *flags)
        LL_PUSH(arena, command, *flag);
    add_words(&command, arena, ll_format(arena, "--entrypoint python3 %s", plan->image));
    return command;
}

ll_strings ll_rehearsal_image_python(ll_arena *arena, const ll_rehearsal_plan *plan)
{
    ll_strings flags = ll_split(arena, "-i", " ");
    return container_command(arena, plan, &flags);
}

static ll_status write_files(const staging *it)
{
    ll_arena *arena = it->arena;
    ll_sparse_files package = {0};
    for (const ll_embedded_file *file = ll_data_rehearsal; file->name; file++)
        LL_PUSH(arena, package, (ll_sparse_file){{.name = file->name, .size = file->content->size}, *file->content});
    LL_TRY(ll_sparse_files_write(arena, ll_path_join(arena, it->folder, "code/rehearsal"), &package));
    LL_EACH (copy, it->plan->copies)
        LL_TRY(ll_sparse_files_write(arena, ll_path_join(arena, it->folder, copy->folder), &copy->files));
    json_t *arguments = json_object_get(it->plan->request, "arguments");
    for (size_t i = 0; i < json_array_size(arguments); i++) {
        json_t *word = json_array_get(arguments, i);
        if (json_string_set(word, ll_replace(arena, json_string_value(word), LL_REHEARSAL_FOLDER, it->seen)) != 0)
            return ll_fail(LL_ERROR, "the temporary folder %s has a name that is not UTF-8", it->seen);
    }
    const char *path = ll_path_join(arena, it->folder, "request.json");
    if (json_dump_file(it->plan->request, path, JSON_COMPACT) != 0 || chmod(it->folder, 0777) != 0)
        return ll_file_error("write", path);
    return LL_OK;
}

static ll_status set_variables(const staging *it)
{
    const char *scratch = ll_path_join(it->arena, it->folder, "tmp");
    ll_strings fixed = ll_split(it->arena, FIXED, " ="), caches = ll_split(it->arena, CACHES, " ");
    bool set = true;
    LL_TRY(ll_make_folders(it->arena, scratch, 0700));
    for (size_t i = 0; i + 1 < fixed.count; i += 2)
        set &= setenv(fixed.items[i], fixed.items[i + 1], 1) == 0;
    LL_EACH (name, caches)
        set &= setenv(*name, scratch, 1) == 0;
    return set ? LL_OK : ll_fail_memory();
}

/* A container's processes are not ours, so its client enforces the limit on memory. Its caches go with it. */
static ll_strings engine_command(const staging *it)
{
    ll_arena *arena = it->arena;
    const ll_rehearsal_plan *plan = it->plan;
    ll_strings command = {0}, flags = {0}, fixed = ll_split(arena, FIXED, " ");
    add_words(&flags, arena,
              ll_format(arena, "--init --name %s --memory %" PRIu64 " --memory-swap %" PRIu64 " -v",
                        ll_path_name(it->top), plan->most_memory, plan->most_memory));
    LL_PUSH(arena, flags, ll_format(arena, "%s:%s", it->folder, it->seen));
    LL_EACH (assignment, fixed)
        add_words(&flags, arena, ll_format(arena, "-e %s", *assignment));
    const ll_strings python = plan->image ? container_command(arena, plan, &flags) : plan->process.command;
    const char *rest[] = {"-c", START, ll_path_join(arena, it->seen, "code"),
                          ll_path_join(arena, it->seen, "request.json"), ll_path_join(arena, it->seen, "reply.json")};
    LL_EACH (word, python)
        LL_PUSH(arena, command, *word);
    for (size_t i = 0; i < LL_COUNT(rest); i++)
        LL_PUSH(arena, command, rest[i]);
    return command;
}

/* Ending the client does not end its container. The container is usually gone by now, so failing is no news. */
static void remove_container(const staging *it)
{
    ll_process process = {.limit_ms = REMOVAL_LIMIT_MS};
    LL_PUSH(it->arena, process.command, it->plan->process.command.items[0]);
    add_words(&process.command, it->arena, ll_format(it->arena, "rm -f %s", ll_path_name(it->top)));
    ll_process_run(&(ll_process_result){0}, it->arena, &process);
}

typedef struct {
    const ll_rehearsal_plan *plan;
    ll_supervisor *supervisor;
    ll_watch state;
    uint64_t weighed_at;
    bool too_large;
} watching;

static void watch_for(watching *it, uint64_t wait_ms)
{
    it->state = ll_supervisor_wait(it->supervisor, wait_ms, -1, 0);
    if (it->state == LL_WATCH_RUNNING && ll_steady_ms() - it->weighed_at >= WATCH_MS) {
        it->weighed_at = ll_steady_ms();
        it->too_large |= ll_descendants_resident_bytes() > it->plan->most_memory;
    }
    if (it->too_large || it->state == LL_WATCH_TIMED_OUT)
        ll_supervisor_kill(it->supervisor);
}

static void glance(void *it)
{
    watch_for(it, 0);
}

static const char *trouble_of(ll_arena *arena, const watching *it)
{
    if (it->too_large)
        return ll_format(arena, "it took more than %s of memory, which --memory can raise",
                         ll_size_text(arena, it->plan->most_memory));
    if (it->state == LL_WATCH_INTERRUPTED)
        return "it was interrupted";
    if (it->state == LL_WATCH_TIMED_OUT)
        return ll_format(arena, "it had not finished after %" PRIu64 " s, which --timeout can raise",
                         it->plan->process.limit_ms / 1000);
    if (ll_supervisor_succeeded(it->supervisor))
        return NULL;
    return ll_format(arena, "%s %s", it->plan->image ? "the container" : "the runtime's Python",
                     ll_supervisor_ending(it->supervisor));
}

/* Until it has ended, and nothing is left of it. */
static ll_status watch(ll_rehearsal_output *out, const staging *it, ll_supervisor *supervisor)
{
    watching seen = {.plan = it->plan, .supervisor = supervisor};
    ll_status status = it->plan->identify(it->plan->context, (ll_meanwhile){glance, &seen});
    const char *why = ll_format(it->arena, "%s", ll_error());
    out->identified = status == LL_OK;
    while (out->identified && seen.state == LL_WATCH_RUNNING)
        watch_for(&seen, WATCH_MS);
    if (!out->identified && ll_supervisor_was_interrupted())
        seen.state = LL_WATCH_INTERRUPTED;
    ll_supervisor_stop(supervisor);
    out->trouble = trouble_of(it->arena, &seen);
    if (it->plan->image && out->trouble)
        remove_container(it);
    return out->identified || seen.state == LL_WATCH_INTERRUPTED ? LL_OK : ll_fail(status, "%s", why);
}

static ll_span without_folder(const staging *it, ll_span text)
{
    return ll_span_of(ll_replace(it->arena, text.data, it->seen, LL_REHEARSAL_FOLDER));
}

static ll_status supervise(ll_rehearsal_output *out, const staging *it)
{
    ll_supervised process = it->plan->process;
    ll_supervisor *supervisor = NULL;
    const char *path = ll_path_join(it->arena, it->folder, "reply.json");
    ll_span reply = ll_span_of("");
    LL_TRY(it->plan->image ? LL_OK : set_variables(it));
    process.command = engine_command(it);
    process.has_sibling = true;
    LL_TRY(ll_arena_status(it->arena));
    LL_TRY(ll_supervisor_start(&supervisor, it->arena, &process));
    LL_TRY(watch(out, it, supervisor));
    if (ll_file_read(&reply, it->arena, path, LARGEST_REPLY) != LL_OK)
        reply = ll_span_of("");
    LL_TRY(ll_supervisor_clean(&out->reply, it->arena, supervisor, without_folder(it, reply)));
    LL_TRY(ll_supervisor_log(&out->log, supervisor));
    out->log = without_folder(it, out->log);
    return ll_arena_status(it->arena);
}

static int remove_entry(const char *path, const struct stat *about, int type, struct FTW *place)
{
    (void)about, (void)type, (void)place;
    remove(path);
    return 0;
}

ll_status ll_rehearsal_run(ll_rehearsal_output *out, ll_arena *arena, const ll_rehearsal_plan *plan)
{
    const char *parent = ll_env("TMPDIR") ? ll_env("TMPDIR") : "/tmp";
    *out = (ll_rehearsal_output){0};
    LL_TRY_IN(ll_path_resolve(&parent, arena, parent), "no folder for temporary files");
    char *top = (char *)ll_path_join(arena, parent, "loadline-XXXXXX");
    LL_TRY(ll_arena_status(arena));
    if (!mkdtemp(top))
        return ll_file_error("make a folder in", parent);
    const char *folder = ll_path_join(arena, top, "work");
    const staging it = {arena, plan, top, folder, plan->image ? LL_REHEARSAL_FOLDER : folder};
    mode_t mask = umask(022);
    ll_status status = write_files(&it);
    umask(mask);
    status = status == LL_OK ? supervise(out, &it) : status;
    nftw(top, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    return status;
}
