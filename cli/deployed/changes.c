#include "cli/deployed/changes.h"

#include "base/file.h"
#include "base/text.h"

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

#define MODEL_FILES "*.json *.jinja *.py *.safetensors *.gguf *.bin *.model *.tiktoken merges.txt vocab.txt"
/* Every figure of a verdict comes from these. */
#define JUDGED_FILES "config.json params.json *quant*_config.json *.index.json *.safetensors *.gguf"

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
        note(it, &it->found.certain,
             ll_format(it->arena, "`%s ...`%s changes the image's code",
                       ll_trim(it->arena, ll_copy(it->arena, command, strcspn(command, "-/:"))), where));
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
    LL_EACH (path, script->written) {
        LL_PUSH(it->arena, it->container->written, *path);
        if (ll_matches_any(it->arena, *path, CODE) && !ll_matches_any(it->arena, *path, "*/bin /etc/ld.so.conf*"))
            note(it, &it->found.certain,
                 ll_format(it->arena, "writing to %s%s changes the image's code", *path, where));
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
                 {"PATH", false},      {"LD_LIBRARY_PATH", false}, {"LD_AUDIT", false}};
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

/* The name of what `other` is inside the model, which lies at `path` or in the Hub's cache; or NULL. */
static const char *inside_model(const ll_request *row, ll_arena *arena, const char *path, const char *other)
{
    const char *rest = ll_path_below(other, path), *slash = row->model ? strchr(row->model, '/') : NULL;
    if (!rest && slash) {
        const char *cached = ll_format(arena, "/models--%.*s--%.*s/snapshots/", (int)(slash - row->model), row->model,
                                       (int)strcspn(slash + 1, "@"), slash + 1);
        rest = strstr(other, cached) ? strchr(strstr(other, cached) + strlen(cached), '/') : NULL;
    }
    return rest && *rest ? rest + 1 : NULL;
}

static bool is_same_file(ll_arena *arena, const char *a, const char *b)
{
    return ll_path_resolve(&a, arena, a) == LL_OK && ll_path_resolve(&b, arena, b) == LL_OK && ll_equal(a, b);
}

static void mark(ll_request *row, ll_arena *arena, const char *how, const char *path)
{
    row->altered = ll_format(arena,
                             "%s %s changes the model's folder, so no launch of the model as it is counts here. Put "
                             "that file in the model itself, or outside its folder.",
                             how, path);
}

ll_status ll_model_check_unchanged(ll_request *row, ll_arena *arena, const ll_deployed *container, const char *path)
{
    path = ll_deployed_path(arena, NULL, path);
    LL_EACH (mount, container->mounts) {
        const char *top = ll_deployed_path(arena, NULL, mount->path), *name = inside_model(row, arena, path, top);
        if (!name ||
            (mount->here && row->model && is_same_file(arena, mount->here, ll_path_join(arena, row->model, name))))
            continue;
        if (ll_matches_any(arena, name, JUDGED_FILES))
            return ll_fail(
                LL_EINVALID,
                "the mount at %s replaces the model's own %s, so the engine loads another model than the one "
                "that would be judged. Put that file in the model itself, or use --hf-overrides",
                top, name);
        mark(row, arena, "The mount at", top);
    }
    LL_EACH (written, container->written) {
        const char *name = inside_model(row, arena, path, *written);
        if (name && ll_matches_any(arena, name, MODEL_FILES))
            mark(row, arena, "Writing to", *written);
    }
    return LL_OK;
}
