#include "deploy/model_changes.h"

#include "base/file.h"
#include "base/text.h"
#include "rules/engine/kind.h"
#include "rules/named_inputs.h"
#include "rules/rulebook.h"

#include <string.h>
#include <strings.h>

#define MODEL_FILES "*.json *.jinja *.py *.safetensors *.gguf *.bin *.model *.tiktoken merges.txt vocab.txt"
/* Every figure of a verdict comes from these. */
#define JUDGED_FILES "config.json params.json *quant*_config.json *.index.json *.safetensors *.gguf"

/* A file or a folder that the engine reads. */
typedef struct {
    ll_arena *arena;
    ll_request *row;
    const ll_deployed *place;
    const char *path;
    const char *what;   /* "the model", or a flag */
    const char *holds;  /* what it is judged as; or NULL */
    const char *volume; /* the path of the deepest mount above it; or NULL */
    bool is_file, is_needed;
} target;

typedef enum {
    UNTOUCHED,
    PERHAPS,
    IN_PART,
    WHOLLY
} extent;

/* The name of what `other` is inside the model, which lies at `path` or in the Hub's cache; or NULL. */
static const char *inside_model(const char *model, ll_arena *arena, const char *path, const char *other)
{
    const char *rest = ll_path_below(other, path), *slash = model ? strchr(model, '/') : NULL;
    if (!rest && slash) {
        const char *cached = ll_format(arena, "/models--%.*s--%.*s/snapshots/", (int)(slash - model), model,
                                       (int)strcspn(slash + 1, "@"), slash + 1);
        rest = strstr(other, cached) ? strchr(strstr(other, cached) + strlen(cached), '/') : NULL;
    }
    return rest && *rest ? rest + 1 : NULL;
}

static void mark(const target *it, const char *how, const char *path)
{
    it->row->altered = ll_format(it->arena,
                                 "%s %s changes %s's folder, so no launch of it as it is counts here. Put that file in "
                                 "%s itself, or outside its folder.",
                                 how, path, it->what, it->what);
}

static ll_status check_mounts(const target *it)
{
    ll_arena *arena = it->arena;
    LL_EACH (mount, it->place->mounts) {
        const char *top = ll_deployed_path(arena, NULL, mount->path);
        const char *name = inside_model(it->holds, arena, it->path, top);
        if (!name || (mount->here && ll_is_same_file(arena, mount->here, ll_path_join(arena, it->holds, name))))
            continue;
        if (ll_matches_any(arena, name, JUDGED_FILES))
            return ll_fail(LL_EINVALID,
                           "the mount at %s replaces the model's own %s, so the engine loads another model than the "
                           "one that would be checked. Put that file in the model itself, or use --hf-overrides",
                           top, name);
        mark(it, "The mount at", top);
    }
    return LL_OK;
}

/* Whether a path, whose last part may be a pattern, is the target or a folder above it on the same volume. */
static bool covers(const target *it, const char *path)
{
    if (it->volume && !ll_path_below(path, ll_deployed_path(it->arena, NULL, it->volume)))
        return false;
    return ll_path_below(it->path, path) ||
           (strchr(path, '*') && !strchr(path, ' ') &&
            ll_matches_any(it->arena, it->path, ll_format(it->arena, "%s %s/*", path, path)));
}

static extent extent_of(const target *it, const ll_write *write)
{
    const char *name = inside_model(it->holds, it->arena, it->path, write->path);
    bool same = ll_equal(write->path, it->path);
    if (name && write->kind == LL_WRITES_PERHAPS)
        return PERHAPS;
    if (name && strchr(name, '*') && !strchr(name, '/'))
        return ll_matches_any(it->arena, name, "[*] [*].[*] model* " MODEL_FILES) ? WHOLLY : UNTOUCHED;
    if (name)
        return ll_matches_any(it->arena, name, MODEL_FILES) ? IN_PART : UNTOUCHED;
    if (!covers(it, write->path))
        return UNTOUCHED;
    switch (write->kind) {
    case LL_WRITES_FILE:
        return it->is_file && !ll_path_below(ll_path_folder(it->arena, it->path), write->path) ? WHOLLY : UNTOUCHED;
    case LL_WRITES_FOLDER:
        return same ? WHOLLY : PERHAPS;
    case LL_WRITES_DOWNLOAD:
        return same || (it->is_file && ll_equal(ll_path_folder(it->arena, it->path), write->path)) ? WHOLLY : PERHAPS;
    case LL_WRITES_PERHAPS:
        return PERHAPS;
    case LL_WRITES_TREE:
    case LL_WRITES_REMOVAL:
        break;
    }
    return WHOLLY;
}

/* Without a pattern at its end. */
static const char *source_of(const target *it, const ll_write *write)
{
    if (!write->source)
        return NULL;
    /* A query may hold a signature, and a user a password. */
    const char *source = ll_copy(it->arena, write->source, strcspn(write->source, "?"));
    if (ll_hole_in(source) || (strstr(source, "://") && strchr(source, '@')))
        return NULL;
    return ll_deployed_path(it->arena, NULL, strchr(source, '*') ? ll_path_folder(it->arena, source) : source);
}

static bool is_on_hub(const target *it)
{
    return it->holds && ll_matches_any(it->arena, it->holds, "[!/.~]*/*") &&
           !ll_exists(ll_path_join(it->arena, it->row->folder, it->holds));
}

static const char *revision_of(const char *id)
{
    return strchr(id, '@') ? strchr(id, '@') + 1 : "main";
}

static bool is_same_repository(const char *id, const char *downloaded)
{
    size_t length = strcspn(downloaded, "@");
    return strncasecmp(id, downloaded, length) == 0 && strchr("@:/", id[length]);
}

static bool starts_empty(const target *it)
{
    return !it->volume || ll_strings_have(&it->place->empty_mounts, it->volume) ||
           ll_strings_have(&it->place->shared_scratch, it->volume);
}

static void take_on_word(const target *it, const char *by)
{
    ll_warn(&it->row->warnings, it->arena, LL_WARN_FILES_UNVERIFIED,
            "What %s puts at %s cannot be read from here. It is taken to be %s, as you said.", by, it->path, it->holds);
}

static void judge_filling(const target *it, const ll_write *write)
{
    ll_arena *arena = it->arena;
    const char *source = source_of(it, write), *program = write->program ? write->program : "its script";
    const char *by = source ? ll_format(arena, "%s, from %s,", program, source) : program;
    const char *said = source ? ll_deployed_said_to_hold(arena, it->row, source) : NULL;
    bool downloads = write->kind == LL_WRITES_DOWNLOAD, comparable = downloads && source && is_on_hub(it);
    bool same = comparable && is_same_repository(it->holds, source);
    if (same && ll_equal(revision_of(it->holds), revision_of(source)))
        return;
    const char *remedy = "";
    if (source && it->holds)
        remedy = ll_format(arena, " If it writes the same files, say so with --mount %s=%s.",
                           ll_shell_word(arena, source), ll_shell_word(arena, it->holds));
    else if (!it->holds && starts_empty(it))
        remedy =
            ll_format(arena, " Name a copy of what it writes with --mount %s=COPY.", ll_shell_word(arena, it->path));
    /* Filling a volume is an init container's usual job. A branch may be at the commit that is judged. */
    bool plausible = comparable ? same && !strchr(source, '@') : starts_empty(it) || (write->by_init && !downloads);
    if (it->holds && (plausible || (said && (ll_equal(said, it->holds) || ll_is_same_file(arena, said, it->holds)))))
        take_on_word(it, by);
    else
        it->row->altered =
            ll_format(arena, "Before the engine starts, %s writes over %s, so no launch of %s as it is counts here.%s",
                      by, it->path, it->what, remedy);
}

static void check_scratch(const target *it, const ll_write *perhaps)
{
    bool may_be_filled = perhaps || it->place->writes_unseen || !ll_strings_have(&it->place->empty_mounts, it->volume);
    LL_EACH (write, it->place->written)
        may_be_filled |= ll_hole_in(write->path) || *write->path != '/' || ll_path_below(write->path, it->path);
    if (it->holds && (may_be_filled || !it->is_needed))
        take_on_word(it, "the container or its pod");
    else if (!may_be_filled && it->is_needed)
        ll_warn_against(&it->row->warnings, it->arena, LL_WARN_VOLUME_EMPTY,
                        "The volume at %s starts empty, and nothing is seen to fill it, so the engine "
                        "would not find %s. Mount a volume that holds it, or fetch it in an init container.",
                        it->volume, it->path);
}

/* Whether the weights reach an empty volume file by file, from elsewhere. */
static bool is_fetched_in_parts(const target *it)
{
    if (!it->volume || !starts_empty(it))
        return false;
    LL_EACH (write, it->place->written)
        if (write->source && extent_of(it, write) == IN_PART &&
            ll_matches_any(it->arena, write->path, "*.safetensors *.gguf *.bin"))
            return true;
    return false;
}

/* `is_path` is false for a Hub id, whose files lie in the cache. */
static void check_writes(target *it, bool is_path)
{
    const ll_write *perhaps = NULL, *filling = NULL;
    bool removed = false;
    LL_EACH (mount, it->place->mounts)
        if (ll_path_below(it->path, ll_deployed_path(it->arena, NULL, mount->path)) &&
            (!it->volume || strlen(mount->path) > strlen(it->volume)))
            it->volume = mount->path;
    bool in_parts = is_path && is_fetched_in_parts(it);
    LL_EACH (write, it->place->written) {
        extent reach = extent_of(it, write);
        if (reach == IN_PART && !(in_parts && write->source && !filling))
            mark(it, "Writing to", write->path);
        else if (reach == PERHAPS && is_path)
            perhaps = write;
        if (reach != WHOLLY || !is_path)
            continue;
        removed = write->kind == LL_WRITES_REMOVAL;
        if (!removed && !(filling && ll_equal(source_of(it, filling), source_of(it, write))))
            judge_filling(it, write);
        filling = removed ? NULL : write;
    }
    if (is_path && !filling && it->volume && starts_empty(it))
        check_scratch(it, perhaps);
    else if (removed)
        it->row->altered = ll_format(
            it->arena, "%s is removed before the engine starts, and nothing is seen to put it back.", it->path);
    else if (perhaps)
        ll_warn(&it->row->warnings, it->arena, LL_WARN_FILES_UNVERIFIED,
                "Before the engine starts, %s is given %s. It is taken to leave %s as it was checked here.",
                ll_hole_in(perhaps->program) ? "a program" : perhaps->program,
                ll_hole_in(perhaps->path) ? it->path : perhaps->path, it->what);
}

/* An image under another name may have been built with the model in it. */
static bool is_official(ll_arena *arena, const char *image)
{
    LL_EACH_ENGINE (server) {
        const ll_engine_kind *kind = ll_engines[server];
        if (image && kind->image.name && kind->image.publisher &&
            ll_matches_any(arena, ll_deployed_image_name(arena, image),
                           ll_format(arena, "%s/%s[:@]*", kind->image.publisher, kind->image.name)))
            return true;
    }
    return false;
}

/* --mount says what a path holds, but not that the container has that path. */
static void check_on_volume(const target *it)
{
    const ll_deployed *place = it->place;
    if (*it->path != '/' || !it->holds)
        return;
    LL_EACH (mount, place->mounts) {
        const char *top = ll_deployed_path(it->arena, NULL, mount->path);
        if (ll_hole_in(top) || ll_path_below(it->path, top) || ll_path_below(top, it->path))
            return;
    }
    LL_EACH (write, place->written)
        if (extent_of(it, write) != UNTOUCHED)
            return;
    bool may_appear = place->written.count || place->writes_unseen || place->hooks.count || place->unseen ||
                      place->operated || it->row->container.unlike_image ||
                      ll_path_below(it->path, "/mnt/models") /* which KServe mounts */;
    if (it->is_needed && !may_appear && is_official(it->arena, place->image))
        ll_warn_against(&it->row->warnings, it->arena, LL_WARN_VOLUME_EMPTY,
                        "No volume is mounted at %s or above it, and the official image holds no model, so the engine "
                        "would not find it. Mount the volume that holds the model there.",
                        it->path);
    else
        ll_warn(&it->row->warnings, it->arena, LL_WARN_FILES_UNVERIFIED,
                "%s is on no volume, so the image is assumed to hold the model, or the container to fetch it.",
                it->path);
}

ll_status ll_model_check_unchanged(ll_request *row, ll_arena *arena, const ll_options *options)
{
    const ll_deployed *place = row->front.place ? row->front.place : row->container.spec;
    const char *model = options->model;
    if (!place || !model)
        return LL_OK;
    const char *directory = row->front.place ? place->directory : row->container.directory;
    bool contained = !row->front.place || row->front.contained;
    target it = {arena,
                 row,
                 place,
                 ll_deployed_path(arena, directory, contained ? model : ll_path_expand(arena, model)),
                 .what = "the model",
                 .holds = row->model,
                 .is_file = ll_ends_with(model, ".gguf"),
                 .is_needed = !ll_engines[options->server]->assess_gguf /* whose server may download to that path */};
    LL_TRY(contained ? check_mounts(&it) : LL_OK);
    if (row->container.spec)
        check_on_volume(&it);
    if (!place->written.count && !place->empty_mounts.count && !place->shared_scratch.count)
        return LL_OK;
    check_writes(&it, strchr("/.~", *model) ||
                          (contained ? ll_deployed_said_to_hold(arena, row, it.path) != NULL : ll_exists(it.path)));
    const ll_rulebook *rulebook = NULL;
    LL_TRY(ll_rulebook_get(&rulebook));
    ll_inputs named = ll_options_inputs(arena, rulebook->profiles, options);
    LL_EACH (input, named) {
        const char *path = ll_deployed_path(arena, directory, input->name);
        target file = {arena,
                       row,
                       place,
                       path,
                       .what = ll_format(arena, "the %s", ll_option_spelled(arena, input->option)),
                       .holds = ll_deployed_said_to_hold(arena, row, path),
                       .is_file = input->use == LL_USE_FILE,
                       .is_needed = *input->option != '$'};
        if (input->use != LL_USE_PRESENCE)
            check_writes(&file, strchr("/.", *input->name) || file.holds || file.is_file);
    }
    return ll_arena_status(arena);
}
