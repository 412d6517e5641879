/* What lies at a container's paths, and so which checkpoint its engine would load. */
#include "base/file.h"
#include "base/text.h"
#include "deploy/changes.h"

#include <string.h>

static const char *tidy(ll_arena *arena, const char *path)
{
    /* Most are tidy already, and each row asks about each of its mounts several times. */
    if (!ll_matches_any(arena, path, "*//* */ .* */. */.. */./* */../*"))
        return path;
    ll_strings parts = ll_split(arena, path, "/"), kept = {0};
    if (strstr(path, "://"))
        return ll_ends_with(path, "/") ? ll_copy(arena, path, strlen(path) - 1) : path;
    LL_EACH (part, parts) {
        if (ll_equal(*part, "..") && kept.count)
            kept.count--;
        else if (!ll_equal(*part, "."))
            LL_PUSH(arena, kept, *part);
    }
    return ll_format(arena, "%s%s", *path == '/' ? "/" : "", ll_join(arena, &kept, "/"));
}

const char *ll_deployed_path(ll_arena *arena, const char *directory, const char *path)
{
    return tidy(arena, directory && !strstr(path, "://") ? ll_path_join(arena, directory, path) : path);
}

const char *ll_path_below(const char *path, const char *top)
{
    size_t length = strlen(top);
    return ll_starts_with(path, top) && (!path[length] || path[length] == '/') ? path + length : NULL;
}

ll_mount ll_deployed_lookup(const ll_deployed *container, ll_arena *arena, const char *path)
{
    ll_mount found = {0};
    const char *shortest = NULL;
    path = tidy(arena, path);
    LL_EACH (mount, container->mounts) {
        const char *rest = ll_path_below(path, tidy(arena, mount->path));
        if (!rest || (shortest && rest < shortest))
            continue;
        shortest = rest;
        found = (ll_mount){path, *rest ? NULL : mount->text,
                           mount->here ? ll_format(arena, "%s%s", mount->here, rest) : NULL,
                           mount->model ? ll_format(arena, "%s%s", mount->model, rest) : NULL};
    }
    return found;
}

const char *ll_deployed_said_to_hold(ll_arena *arena, const ll_request *request, const char *path)
{
    ll_strings mappings = request->container.mounts;
    ll_deployed mapped = {0};
    mappings.capacity = mappings.count;
    if (request->container.model && strchr(request->container.model, '='))
        LL_PUSH(arena, mappings, request->container.model);
    LL_EACH (mapping, mappings) {
        ll_setting given = ll_assignment_split(arena, *mapping);
        LL_PUSH(arena, mapped.mounts, (ll_mount){.path = given.name, .model = given.value});
    }
    return ll_deployed_lookup(&mapped, arena, path).model;
}

/* ".../models--ORG--NAME/snapshots/COMMIT" as ORG/NAME@COMMIT, or NULL. */
static const char *snapshot_id(ll_arena *arena, const char *path)
{
    ll_strings parts = ll_split(arena, path, "/");
    if (parts.count < 3 || !ll_equal(parts.items[parts.count - 2], "snapshots") ||
        !ll_starts_with(parts.items[parts.count - 3], "models--"))
        return NULL;
    const char *owner = parts.items[parts.count - 3] + strlen("models--"), *name = strstr(owner, "--");
    return name ? ll_format(arena, "%.*s/%s@%s", (int)(name - owner), owner, name + 2, parts.items[parts.count - 1])
                : NULL;
}

static ll_status add_mapping(ll_deployed *mapped, ll_arena *arena, const char *mapping, bool from_here)
{
    ll_setting given = ll_assignment_split(arena, mapping);
    if (!*given.name || !given.value || !*given.value)
        return ll_fail(LL_EUSAGE, "'%s' is not PATH=MODEL", mapping);
    if (from_here && ll_exists(given.value))
        LL_TRY(ll_path_resolve(&given.value, arena, given.value));
    LL_PUSH(arena, mapped->mounts, (ll_mount){.path = given.name, .model = given.value});
    return LL_OK;
}

/* A mapping of a folder above the model says nothing of another volume that is mounted in between. */
static ll_status require_uncovered(const ll_deployed *container, ll_arena *arena, const ll_deployed *mapped,
                                   const char *path)
{
    const char *said = "";
    path = tidy(arena, path);
    LL_EACH (mapping, mapped->mounts) {
        const char *top = tidy(arena, mapping->path);
        said = ll_path_below(path, top) && strlen(top) > strlen(said) ? top : said;
    }
    LL_EACH (mount, container->mounts) {
        const char *top = tidy(arena, mount->path), *rest = ll_path_below(top, said);
        if (rest && *rest && ll_path_below(path, top) && ll_deployed_lookup(container, arena, said).path)
            return ll_fail(LL_EINVALID,
                           "the mount at %s hides that part of %s; say what it holds, with --mount %s=MODEL or the "
                           "annotation " LL_NOTE_PREFIX "model",
                           top, said, ll_shell_word(arena, path));
    }
    return LL_OK;
}

ll_status ll_deployed_find_model(ll_request *row, ll_arena *arena, const char *named)
{
    const char *note = row->container.model, *directory = row->container.directory;
    bool remote = strstr(named, "://"), is_path = remote || strchr("/.~", *named);
    const char *path = directory && !remote ? ll_path_join(arena, directory, named) : named;
    ll_mount room[4];
    ll_deployed mapped = {.mounts = {room, 0, LL_COUNT(room)}};
    if (note && strchr(note, '='))
        LL_TRY(add_mapping(&mapped, arena, note, false));
    else if (note && is_path)
        LL_PUSH(arena, mapped.mounts, (ll_mount){.path = path, .model = note});
    else if (note && !ll_equal(note, named)) /* or an edit of the command would go unseen */
        return ll_fail(LL_EINVALID, "the engine loads %s, but " LL_NOTE_PREFIX "model says %s; it is only for a path",
                       named, note);
    LL_EACH (mapping, row->container.mounts)
        LL_TRY_IN(add_mapping(&mapped, arena, *mapping, true), "--mount");

    ll_mount own = ll_deployed_lookup(row->container.spec, arena, path);
    const char *said = ll_deployed_lookup(&mapped, arena, path).model;
    LL_TRY(said ? require_uncovered(row->container.spec, arena, &mapped, path) : LL_OK);
    row->model = said ? said : own.model;
    if (!row->model && own.here && ll_exists(own.here))
        return ll_path_resolve(&row->model, arena, own.here);
    if (!row->model && !is_path && row->folder && ll_exists(ll_path_join(arena, row->folder, named)))
        row->altered =
            ll_format(arena,
                      "'%s' is checked from the folder of that name here, which no mount gives the container, so no "
                      "launch of it counts. If the container has the same files, say so with --mount %s=%s.",
                      named, ll_shell_word(arena, path), ll_shell_word(arena, ll_path_join(arena, row->folder, named)));
    row->model = row->model ? row->model : is_path ? snapshot_id(arena, named) : named;
    if (row->model)
        return LL_OK;
    return ll_fail(
        LL_EINVALID,
        "the model is at %s, %s; say what that holds, a Hub id or a folder here, with --mount %s=MODEL or the "
        "annotation " LL_NOTE_PREFIX "model",
        named,
        own.here ? ll_format(arena, "mounted from %s, which is not here", own.here)
        : remote ? "which is not read from here"
                 : "inside the container",
        ll_shell_word(arena, path));
}
