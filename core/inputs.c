#include "core/inputs.h"

#include "base/file.h"
#include "base/secrets.h"
#include "base/text.h"
#include "deploy/deployed.h"
#include "probes/checkpoint/hub_id.h"
#include "probes/inputs.h"
#include "rules/named_inputs.h"
#include "rules/rulebook.h"

#include <string.h>

/* Where vLLM's images keep the templates of its repository. */
#define IN_OFFICIAL_IMAGES "/vllm-workspace/* examples/* ./examples/*"

/* Hashing serves only to compare with a launch. */
static bool is_worth_hashing(const ll_dossier *dossier)
{
    return dossier->hashed.count;
}

static bool is_here(const char *path)
{
    return ll_caller_current()->may.read_paths && ll_exists(path);
}

static void read_path(ll_input *input, ll_dossier *dossier, const char *path)
{
    ll_arena *arena = dossier->session->arena;
    ll_input found = *input;
    found.use = is_worth_hashing(dossier) ? input->use : LL_USE_PRESENCE;
    if (!ll_caller_current()->may.read_paths || ll_input_read_path(&found, arena, path, &dossier->hashed) != LL_OK)
        return;
    input->path = found.path;
    if (found.use == input->use)
        *input = found;
    else if (found.state == LL_INPUT_ABSENT)
        input->state = found.state;
}

ll_status ll_inputs_find_own(ll_candidate *candidate, ll_dossier *dossier)
{
    ll_arena *arena = dossier->session->arena;
    ll_checkpoint *checkpoint = &candidate->checkpoint;
    ll_input own = {.option = LL_OWN_FILES, .name = checkpoint->name, .use = LL_USE_CONFIGS};
    candidate->inputs = (ll_inputs){0};
    if (checkpoint->kind != LL_CHECKPOINT_READ || !is_worth_hashing(dossier))
        return LL_OK;
    if (checkpoint->manifest.origin == LL_ORIGIN_DISK)
        read_path(&own, dossier, checkpoint->name);
    else
        own = ll_input_of_manifest(arena, &checkpoint->manifest);
    if (checkpoint->manifest.origin == LL_ORIGIN_HUB && own.state == LL_INPUT_UNREAD)
        ll_input_list_hub(&own, arena, checkpoint->manifest.repository, checkpoint->manifest.commit);
    LL_PUSH(arena, candidate->inputs, own);
    return ll_arena_status(arena);
}

/* False if the name is no Hub id. */
static bool read_repository(ll_input *input, ll_dossier *dossier, const char *name)
{
    ll_arena *arena = dossier->session->arena;
    ll_hub_id id;
    if (!ll_input_may_be_hub_id(&id, arena, input, name))
        return false;
    input->from_hub = true;
    input->repository = name;
    if (!is_worth_hashing(dossier))
        return true;
    const char *key = ll_format(arena, "%s@%s", id.repository, id.revision ? id.revision : "");
    LL_EACH (listed, dossier->listed) {
        if (listed->use == input->use && ll_equal(listed->name, key)) {
            input->state = listed->state;
            input->commit = listed->commit;
            input->files = listed->files;
            return true;
        }
    }
    ll_input_list_hub(input, arena, id.repository, id.revision);
    if (input->state == LL_INPUT_UNREAD &&
        ll_input_read_cache(input, arena, id.repository, id.revision, &dossier->hashed) != LL_OK)
        input->state = LL_INPUT_UNREAD;
    LL_PUSH(arena, dossier->listed,
            (ll_input){
                .name = key, .use = input->use, .state = input->state, .commit = input->commit, .files = input->files});
    return true;
}

/* A script may fetch the files itself. */
static bool is_unmounted(ll_arena *arena, const ll_deployed *container, const char *path)
{
    LL_EACH (word, container->words)
        if (container->own_entrypoint && strpbrk(*word, " \n"))
            return false;
    return !ll_deployed_lookup(container, arena, path).path;
}

static bool has_mount_inside(ll_arena *arena, const ll_deployed *container, const char *path)
{
    path = ll_deployed_path(arena, NULL, path);
    LL_EACH (mount, container->mounts) {
        const char *rest = ll_path_below(ll_deployed_path(arena, NULL, mount->path), path);
        if (rest && *rest)
            return true;
    }
    return false;
}

static ll_status find_in_container(ll_input *input, ll_dossier *dossier, const ll_deployed *container, const char *path)
{
    ll_arena *arena = dossier->session->arena;
    ll_mount mount = ll_deployed_lookup(container, arena, path);
    if (mount.text)
        return input->use == LL_USE_PRESENCE ? LL_OK : ll_input_read_text(input, arena, ll_span_of(mount.text));
    if (mount.here && is_here(mount.here))
        read_path(input, dossier, mount.here);
    else if (mount.model)
        read_repository(input, dossier, mount.model);
    /* A path that this machine has is far more likely a forgotten mount than a file of the image. */
    else if (!mount.path && !read_repository(input, dossier, input->name) &&
             (!is_here(path) || ll_matches_any(arena, input->name, IN_OFFICIAL_IMAGES)))
        input->state = LL_INPUT_IN_IMAGE;
    return LL_OK;
}

/* Where the engine looks for it. */
static const char *path_of(ll_arena *arena, const ll_request *request, const char *name)
{
    const char *directory = request->front.place      ? request->front.place->directory
                            : request->container.spec ? request->container.directory
                                                      : request->folder;
    name = ll_request_container(request) ? name : ll_path_expand(arena, name);
    return directory && !strstr(name, "://") ? ll_path_join(arena, directory, name) : name;
}

static ll_status find(ll_input *input, ll_dossier *dossier, const ll_request *request)
{
    ll_arena *arena = dossier->session->arena;
    const ll_deployed *container = ll_request_container(request);
    const char *name = input->name, *path = path_of(arena, request, name);
    if (strstr(name, LL_REDACTED) || strchr(name, '$') || ll_hole_in(path) ||
        (container && has_mount_inside(arena, container, path)))
        return LL_OK;
    const char *copy = ll_deployed_said_to_hold(arena, request, path);
    input->unmounted = container && strchr("/.", *name) && is_unmounted(arena, container, path);
    if (copy && !is_here(copy))
        read_repository(input, dossier, copy);
    else if (copy)
        read_path(input, dossier, copy);
    else if (strstr(name, "://"))
        return LL_OK;
    else if (container)
        return find_in_container(input, dossier, container, path);
    else if (!is_here(path) && ll_matches_any(arena, name, IN_OFFICIAL_IMAGES))
        input->state = LL_INPUT_IN_IMAGE;
    else if (is_here(path) || !read_repository(input, dossier, name))
        read_path(input, dossier, path);
    return LL_OK;
}

ll_status ll_inputs_find_named(ll_candidate *candidate, ll_dossier *dossier, const ll_request *request)
{
    ll_arena *arena = dossier->session->arena;
    const ll_rulebook *rulebook = NULL;
    LL_TRY(ll_rulebook_get(&rulebook));
    ll_inputs named = ll_options_inputs(arena, rulebook->profiles, &candidate->options);
    const ll_inputs shared = candidate->inputs;
    const char *model = candidate->options.model;
    candidate->inputs = (ll_inputs){0};
    bool unmounted = ll_request_container(request) && model && strchr("/.", *model) &&
                     is_unmounted(arena, ll_request_container(request), path_of(arena, request, model));
    /* Before any launch its files are not read, but the printed launch must know where they lie. */
    ll_input own = shared.count ? shared.items[0] : (ll_input){.option = LL_OWN_FILES, .use = LL_USE_CONFIGS};
    own.unmounted = unmounted;
    own.name = unmounted ? model : own.name;
    if (shared.count || unmounted)
        LL_PUSH(arena, candidate->inputs, own);
    LL_EACH (input, named) {
        LL_TRY(find(input, dossier, request));
        LL_PUSH(arena, candidate->inputs, *input);
        if (input->path && input->files.count)
            LL_PUSH(arena, dossier->hashed, *input);
    }
    return ll_arena_status(arena);
}
