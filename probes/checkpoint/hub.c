#include "probes/checkpoint/hub.h"

#include "base/text.h"
#include "probes/checkpoint/gguf_choice.h"
#include "probes/checkpoint/hub_reply.h"
#include "probes/checkpoint/hub_settings.h"
#include "probes/checkpoint/url.h"

#include <inttypes.h>
#include <string.h>

#define MODELS_ROUTE "/api/models/"

enum {
    CONNECTIONS = 8,
    MOST_PAGES = 1000
};

struct ll_hub {
    ll_http *http;
    const char *endpoint;
    bool has_token;
    atomic_bool unconfirmed, denied, gated;
};

ll_status ll_hub_new(ll_hub **out, ll_arena *arena)
{
    ll_http_options options;
    LL_TRY(ll_hub_settings(&options, arena));
    *out = ll_arena_alloc(arena, 1, sizeof **out);
    if (!*out)
        return ll_fail_memory();
    **out = (ll_hub){.endpoint = options.origin, .has_token = options.token != NULL};
    return ll_http_new(&(*out)->http, arena, &options);
}

static ll_status get(ll_reply *out, ll_arena *arena, ll_hub *hub, const char *repository, const char *path,
                     ll_range range)
{
    LL_TRY_IN(ll_http_get(out, arena, hub->http, ll_format(arena, "%s%s", hub->endpoint, path), range),
              "cannot reach the Hub");
    if (out->status / 100 == 2)
        return LL_OK;
    if (!ll_equal(out->error_code, "RevisionNotFound") && !ll_equal(out->error_code, "EntryNotFound"))
        atomic_store(&hub->denied, true);
    if (ll_equal(out->error_code, "GatedRepo"))
        atomic_store(&hub->gated, true);
    return ll_hub_refusal(arena, out, repository, hub->has_token);
}

bool ll_hub_denied(const ll_hub *hub)
{
    return hub && atomic_load(&hub->denied);
}

bool ll_hub_gated(const ll_hub *hub)
{
    return hub && atomic_load(&hub->gated);
}

ll_status ll_hub_resolve(const char **commit, ll_arena *arena, ll_hub *hub, const ll_hub_id *id)
{
    ll_reply reply;
    const char *repository = ll_hub_without_choice(arena, id->repository);
    const char *revision = ll_url_escape(arena, id->revision ? id->revision : "main");
    const char *name = id->revision ? ll_format(arena, "%s@%s", repository, id->revision) : repository;
    ll_status status = get(&reply, arena, hub, repository,
                           ll_format(arena, MODELS_ROUTE "%s/revision/%s", repository, revision), (ll_range){0});
    /* A mirror's bare 404 does not say which of the two it lacks. */
    LL_TRY(status == LL_ENOTFOUND ? ll_hub_refusal(arena, &reply, name, hub->has_token) : status);
    LL_TRY_IN(ll_hub_commit(commit, arena, reply.body), "the Hub's reply about %s", repository);
    return LL_OK;
}

static const char *escape_path(ll_arena *arena, const char *path)
{
    ll_strings parts = ll_split(arena, path, "/");
    LL_EACH (part, parts)
        *part = ll_url_escape(arena, *part);
    return ll_join(arena, &parts, "/");
}

static ll_status copy_range(void *out, ll_arena *arena, const ll_source *source, const ll_source_file *file,
                            uint64_t offset, size_t size)
{
    ll_reply reply;
    const char *path =
        ll_format(arena, "/%s/resolve/%s/%s", source->repository, source->commit, escape_path(arena, file->name));
    ll_status status = get(&reply, arena, source->context, source->repository, path, (ll_range){offset, size});
    if (status == LL_ENOTFOUND) /* that says nothing about the repository */
        return ll_fail(LL_ERROR, "the Hub lists %s of %s, but answers HTTP %ld for it", file->name, source->repository,
                       reply.status);
    LL_TRY_IN(status, "%s", file->name);
    if (ll_or(reply.total_size, file->size) != file->size)
        return ll_fail(LL_ERROR, "%s: the Hub lists %" PRIu64 " bytes but serves %" PRIu64, file->name, file->size,
                       reply.total_size.value);
    if (!reply.total_size.known)
        atomic_store(source->unconfirmed, true);
    memcpy(out, reply.body.data, size);
    return LL_OK;
}

/* The reply is freed once it is copied, or every header would be held twice and more. */
static ll_status read_range(void *out, ll_arena *arena, const ll_source *source, const ll_source_file *file,
                            uint64_t offset, size_t size)
{
    ll_arena *scratch = NULL;
    (void)arena;
    LL_TRY(ll_arena_new(&scratch));
    ll_status status = copy_range(out, scratch, source, file, offset, size);
    ll_arena_free(scratch);
    return status;
}

/* Moves *path on to the next page, or to NULL. */
static ll_status list_page(ll_source *source, const char **path, ll_arena *arena, ll_arena *scratch)
{
    ll_reply reply;
    LL_TRY(get(&reply, scratch, source->context, source->repository, *path, (ll_range){0}));
    LL_TRY_IN(ll_hub_add_page(source, arena, reply.body), "the Hub's file list for %s", source->repository);
    /* A mirror may link to the Hub itself, so only the link's route is followed. */
    const char *route = reply.next_page ? strstr(reply.next_page, MODELS_ROUTE) : NULL;
    if (reply.next_page && (!route || ll_equal(route, *path)))
        return ll_fail(LL_ERROR, "the Hub's file list for %s has a next page that cannot be followed",
                       source->repository);
    *path = route ? ll_format(arena, "%s", route) : NULL;
    return LL_OK;
}

static ll_status list_files(ll_source *source, ll_arena *arena)
{
    const char *path = ll_format(arena, MODELS_ROUTE "%s/tree/%s?recursive=true", source->repository, source->commit);
    for (size_t page = 0; path; page++) {
        ll_arena *scratch = NULL;
        if (page == MOST_PAGES)
            return ll_fail(LL_ERROR, "the Hub's file list for %s has more than the limit of %s", source->repository,
                           ll_plural(arena, MOST_PAGES, "page"));
        LL_TRY(ll_arena_new(&scratch));
        ll_status status = list_page(source, &path, arena, scratch);
        ll_arena_free(scratch);
        LL_TRY(status);
    }
    ll_source_sort(source);
    return LL_OK;
}

ll_status ll_hub_open(ll_source *out, ll_arena *arena, ll_hub *hub, const char *name, const char *commit)
{
    const char *repository = ll_hub_without_choice(arena, name), *choice = strchr(name, ':');
    *out = (ll_source){.origin = LL_ORIGIN_HUB,
                       .location = repository,
                       .repository = repository,
                       .commit = commit,
                       .threads = CONNECTIONS,
                       .read = read_range,
                       .endpoint = hub->endpoint,
                       .unconfirmed = &hub->unconfirmed,
                       .context = hub};
    LL_TRY(list_files(out, arena));
    LL_TRY(ll_gguf_choose(out, arena, choice ? choice + 1 : NULL));
    if (out->only)
        out->location = ll_format(arena, "%s:%s", repository, out->only);
    return ll_arena_status(arena);
}
