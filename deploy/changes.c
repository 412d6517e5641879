#include "deploy/changes.h"

#include "base/file.h"
#include "base/text.h"
#include "rules/engine/command.h"

#include <string.h>

/* Where images keep the engine, its Python and its libraries. */
#define CODE                                                                                                          \
    "*/site-packages* */dist-packages* /usr /usr/local /bin /lib /lib64 /usr/bin /usr/lib /usr/lib64 /usr/local/bin " \
    "/usr/local/lib /usr/local/lib64 /usr/lib/*-linux-gnu /usr/lib/python* /usr/local/lib/python* */.local/lib* "     \
    "/usr/bin/python* /usr/local/bin/python* /usr/*bin/vllm /usr/*bin/sglang /opt/venv /opt/venv/* /opt/conda "       \
    "/opt/conda/* /usr/local/cuda* /etc/ld.so.* /app/llama-server /app/*.so* /sgl-workspace /sgl-workspace/sglang*"
/* Some images keep code there, and Python reads a user's own packages from the home folder. */
#define MAYBE_CODE                                                                                             \
    "/opt /opt/vllm /opt/vllm/* /opt/app-root /opt/app-root/lib* /root */.local /vllm-workspace "              \
    "/vllm-workspace/vllm* "                                                                                   \
    "/workspace/vllm /workspace/vllm/* /app/vllm /app/vllm/* */sitecustomize.py */usercustomize.py /usr/*.so " \
    "/usr/*.so.* "                                                                                             \
    "/lib/*.so /lib/*.so.* */.venv */.venv/*"
/* The host's driver has to be mounted, and is no part of an image. */
#define DRIVER "/usr/local/nvidia* /usr/lib/wsl* /run/nvidia* */libcuda.so* */libnvidia-*"

/* A path that a script gets from Python, as in $(python -c 'print(vllm.__path__[0])'). */
#define ASKED_OF_PYTHON "*.__path__* *.__file__* *getsitepackages* *sysconfig.*"
#define PROGRAM_FOLDERS "/usr/local/bin /usr/bin /bin /app /opt/*/bin *venv/bin *conda*/bin */.local/bin"

typedef struct {
    ll_arena *arena;
    ll_unknowns *unknowns;
    ll_deployed *container;
    const ll_start *start;
    ll_change found;
} search;

static void note(const search *it, const char **where, const char *clause)
{
    *where = *where ? *where : ll_holes_spelled(it->unknowns, clause);
}

/* Whether a mount that may hold something lies over the path, or with `inside` under it. */
static bool is_mounted(const search *it, const char *path, bool inside)
{
    path = ll_deployed_path(it->arena, it->start->directory, path);
    if (*path != '/' || ll_matches_any(it->arena, path, DRIVER))
        return false;
    LL_EACH (mount, it->container->mounts) {
        const char *top = ll_deployed_path(it->arena, NULL, mount->path);
        if (!ll_strings_have(&it->container->empty_mounts, mount->path) &&
            (ll_path_below(path, top) || (inside && ll_path_below(top, path))))
            return true;
    }
    return false;
}

static void read_script(search *it, const ll_script *script, const char *where)
{
    if (script->overlay) {
        const char *command = ll_holes_spelled(it->unknowns, script->overlay);
        size_t program = strcspn(command, " ");
        note(it, &it->found.certain,
             ll_format(it->arena, "`%s ...`%s changes the image's code",
                       ll_trim(it->arena, ll_copy(it->arena, command, program + strcspn(command + program, "-/:"))),
                       where));
    }
    if (script->system_packages)
        note(it, &it->found.possible,
             ll_format(it->arena, "%s%s may change the image's libraries", script->system_packages, where));
    if (script->activated && is_mounted(it, script->activated, false))
        note(it, &it->found.certain,
             ll_format(it->arena, "the mounted environment of %s replaces the image's code", script->activated));
    if (script->unread && is_mounted(it, script->unread, false))
        note(it, &it->found.possible,
             ll_format(it->arena, "the mounted %s%s is not read, and may change the image's code", script->unread,
                       where));
    it->container->writes_unseen |= script->runs_others || script->unread || script->overlay;
    LL_EACH (write, script->written) {
        /* Such as a clean-up once the engine has ended. */
        if (write->kind != LL_WRITES_FILE && write->engines_before && write->engines_before == script->starts.count)
            continue;
        LL_PUSH(it->arena, it->container->written, *write);
        const char *path = ll_holes_spelled(it->unknowns, write->path);
        if (write->kind == LL_WRITES_PERHAPS ? ll_matches_any(it->arena, path, LL_PACKAGES)
                                             : ll_matches_any(it->arena, path, "/usr /usr/local " ASKED_OF_PYTHON))
            note(it, &it->found.possible,
                 ll_format(it->arena, "what is done to %s%s may change the image's code", path, where));
        else if (write->kind != LL_WRITES_PERHAPS && ll_matches_any(it->arena, path, CODE) &&
                 !ll_matches_any(it->arena, path, "*/bin /etc/ld.so.conf*"))
            note(it, &it->found.certain, ll_format(it->arena, "writing to %s%s changes the image's code", path, where));
    }
}

static void read_hooks(search *it)
{
    LL_EACH (hook, it->container->hooks) {
        ll_script script;
        if (ll_script_follow(&script, it->unknowns, it->container, hook) == LL_OK && !script.starts.count &&
            !script.sourced)
            read_script(it, &script, " in its post-start hook");
        else
            note(it, &it->found.possible, "its post-start hook cannot be followed, and may change the image's code");
    }
}

static void read_variables(search *it)
{
    static const struct {
        const char *name;
        bool certain;
    } paths[] = {{"PYTHONHOME", true}, {"LD_PRELOAD", true},       {"PYTHONUSERBASE", false}, {"VIRTUAL_ENV", false},
                 {"PATH", false},      {"LD_LIBRARY_PATH", false}, {"LD_AUDIT", false},       {"BASH_ENV", false}};
    const char *python_path = ll_settings_get(&it->start->env, "PYTHONPATH");
    const char *home = ll_settings_get(&it->start->env, "HOME");
    if (python_path && *python_path)
        note(it, &it->found.certain, "PYTHONPATH may change the image's code");
    for (size_t i = 0; i < LL_COUNT(paths); i++) {
        const char *value = ll_settings_get(&it->start->env, paths[i].name);
        ll_strings entries = ll_split(it->arena, value ? value : "", ": ");
        LL_EACH (entry, entries)
            if (is_mounted(it, *entry, false))
                note(it, paths[i].certain ? &it->found.certain : &it->found.possible,
                     ll_format(it->arena, "%s leads to the mounted %s, which may change the image's code",
                               paths[i].name, *entry));
    }
    if (home && is_mounted(it, ll_path_join(it->arena, home, ".local/lib"), true))
        note(it, &it->found.possible,
             ll_format(it->arena, "Python reads packages from the mounted %s/.local, which may change the image's code",
                       home));
}

static void read_program(search *it)
{
    const ll_start *start = it->start;
    bool managed = false; /* its environment is the one that an option or the working folder gives */
    if (strchr(start->words.items[0], '/') && is_mounted(it, start->words.items[0], false))
        note(it, &it->found.certain,
             ll_format(it->arena, "the mounted %s runs in place of the image's code", start->words.items[0]));
    LL_EACH (word, start->front) {
        const char *path = strchr(*word, '=') ? strchr(*word, '=') + 1 : *word;
        bool python = ll_matches_any(it->arena, ll_path_name(*word), "python python3*");
        if ((python || managed) && strchr(path, '/') && is_mounted(it, path, false))
            note(it, &it->found.certain,
                 ll_format(it->arena, "the mounted %s runs in place of the image's code", path));
        bool manager = ll_matches_any(it->arena, ll_path_name(*word), "uv conda mamba micromamba poetry pixi");
        managed |= manager;
        if ((python || manager) && start->directory && is_mounted(it, ".", false))
            note(it, &it->found.possible,
                 ll_format(it->arena, "%s looks for code in the mounted working folder %s before the image's code",
                           *word, start->directory));
    }
}

ll_change ll_image_change(ll_unknowns *unknowns, ll_deployed *container, const ll_script *script, const ll_start *start)
{
    search it = {unknowns->arena, unknowns, container, start, {.possible = container->unseen}};
    read_script(&it, script, "");
    read_hooks(&it);
    read_variables(&it);
    read_program(&it);
    LL_EACH (mount, container->mounts) {
        const char *path = ll_deployed_path(it.arena, NULL, mount->path);
        if (ll_matches_any(it.arena, path, DRIVER))
            continue;
        if (ll_matches_any(it.arena, path, CODE))
            note(&it, &it.found.certain, ll_format(it.arena, "the mount at %s changes the image's code", path));
        else if (ll_matches_any(it.arena, path, MAYBE_CODE) && !ll_strings_have(&container->empty_mounts, mount->path))
            note(&it, &it.found.possible, ll_format(it.arena, "the mount at %s may change the image's code", path));
    }
    return it.found;
}

const char *ll_program_off_path(const ll_unknowns *unknowns, const ll_deployed *container, const ll_start *start)
{
    ll_arena *arena = unknowns->arena;
    const char *path = ll_settings_get(&start->env, "PATH"), *program = start->words.items[0];
    LL_EACH (word, start->front)
        program = ll_matches_any(arena, ll_path_name(*word), "python python3*") ? *word : program;
    if (!path || !ll_command_may_start(program) ||
        (ll_hole_in(path) && (container->more_env || !ll_hole_is_undefined(unknowns, path))))
        return NULL;
    ll_strings folders = ll_split(arena, path, ":");
    LL_EACH (folder, folders)
        if (ll_matches_any(arena, ll_deployed_path(arena, NULL, *folder), PROGRAM_FOLDERS))
            return NULL;
    return ll_format(arena,
                     "Its PATH has none of the usual folders of programs, so `%s` may not be found, or be another than "
                     "the one that a launch ran. Add the image's own folders, or give the program's whole path.",
                     program);
}
