#include "probes/checkpoint/hub_id.h"

#include "base/file.h"
#include "base/text.h"
#include "probes/checkpoint/gguf_choice.h"
#include "probes/checkpoint/hub_cache.h"
#include "probes/checkpoint/url.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._"
#define ROUTES "tree blob resolve raw blame commit commits"
#define FILE_QUERY "show_file_info="

enum {
    LONGEST_PART = 96,
    SHA1_LENGTH = 40
};

typedef enum {
    WEB_PAGE,
    HF_URI
} address_kind;

/* What a text says, before it is held to the Hub's rules. */
typedef struct {
    ll_strings name;
    const char *choice, *revision;
} parts;

static bool is_name_part(const char *part)
{
    size_t length = strlen(part);
    return length <= LONGEST_PART && strspn(part, NAME_CHARACTERS) == length && !strchr("-.", part[0]) &&
           !strchr("-.", part[length - 1]) && !strstr(part, "..") && !strstr(part, "--");
}

static bool is_name(const ll_strings *name)
{
    LL_EACH (part, *name)
        if (!is_name_part(*part))
            return false;
    return name->count == 1 || name->count == 2;
}

/* Git's rules, as far as they keep a revision from being a path out of the cache. */
static bool is_revision(const char *revision)
{
    for (const char *at = revision; *at; at++)
        if (iscntrl((unsigned char)*at) || strchr(" :\\", *at))
            return false;
    return !strchr("./", *revision) && !strstr(revision, "..");
}

/* "NAME", then ":CHOICE" and "@REVISION" in either order. */
static parts split_id(ll_arena *arena, const char *text)
{
    const char *at = strchr(text, '@'), *colon = strchr(text, ':');
    return (parts){ll_split(arena, ll_copy(arena, text, strcspn(text, ":@")), "/"),
                   colon ? ll_copy(arena, colon + 1, strcspn(colon + 1, "@")) : NULL,
                   at ? ll_copy(arena, at + 1, strcspn(at + 1, ":")) : NULL};
}

static const char *take(ll_strings *path)
{
    if (!path->count)
        return NULL;
    path->count--;
    return *path->items++;
}

static bool begins(const ll_strings *path, ll_arena *arena, const char *patterns)
{
    return path->count && ll_matches_any(arena, path->items[0], patterns);
}

/* One segment, but for "refs/pr/7" and "refs/convert/NAME". */
static const char *whole_revision(ll_arena *arena, const char *first, ll_strings *path)
{
    if (!ll_equal(first, "refs") || path->count < 2 || !begins(path, arena, "pr convert"))
        return first;
    const char *kind = take(path);
    return ll_format(arena, "refs/%s/%s", kind, take(path));
}

static const char *spelling(ll_arena *arena, const parts *id)
{
    bool usual = !id->revision || ll_equal(id->revision, "main");
    return ll_format(arena, "%s%s%s", ll_join(arena, &id->name, "/"), usual ? "" : "@", usual ? "" : id->revision);
}

/* A GGUF file or a folder is a choice. Any other file at the top level stands for the checkpoint that it is part of. */
static ll_status read_location(parts *id, ll_arena *arena, const ll_strings *path, bool is_folder)
{
    const char *location = ll_join(arena, path, "/");
    if (path->count && (is_folder || ll_gguf_is_named(location)))
        id->choice = location;
    else if (path->count > 1)
        return ll_fail(LL_EINVALID, "it names a file in a subfolder, and a model is a repository's top level: write %s",
                       spelling(arena, id));
    return LL_OK;
}

/* "ROUTE/REVISION/PATH" */
static ll_status read_route(parts *id, ll_arena *arena, ll_strings *path)
{
    if (path->count > 1 && begins(path, arena, "discussions"))
        return ll_fail(LL_EINVALID, "it is a discussion; write %s, or %s@refs/pr/%s if it is a pull request",
                       spelling(arena, id), spelling(arena, id), path->items[1]);
    if (!begins(path, arena, ROUTES))
        return ll_fail(LL_EINVALID, "it is no page of a model's files; write %s", spelling(arena, id));
    bool is_folder = ll_equal(take(path), "tree");
    id->revision = whole_revision(arena, take(path), path);
    return read_location(id, arena, path, is_folder);
}

/* In "hf://org/name@REVISION/PATH" nothing says whether the path is a folder's. */
static ll_status read_uri_path(parts *id, ll_arena *arena, ll_strings *path)
{
    id->revision = whole_revision(arena, id->revision, path);
    return read_location(id, arena, path, path->count && !strchr(path->items[path->count - 1], '.'));
}

static void read_file_query(parts *id, ll_arena *arena, const char *address)
{
    const char *query = strstr(address, FILE_QUERY), *value = query ? query + strlen(FILE_QUERY) : "";
    const char *file = ll_url_unescape(arena, ll_copy(arena, value, strcspn(value, "&#")));
    id->choice = ll_gguf_is_named(file) ? file : id->choice;
}

/* `rest` follows the host. */
static ll_status read_address(parts *id, ll_arena *arena, const char *rest, address_kind kind)
{
    ll_strings path = ll_split(arena, ll_copy(arena, rest, strcspn(rest, "?#")), "/");
    LL_EACH (segment, path)
        *segment = ll_url_unescape(arena, *segment);
    if (begins(&path, arena, "api"))
        take(&path);
    if (begins(&path, arena, "datasets spaces collections papers docs blog kernels buckets organizations"))
        return ll_fail(LL_EINVALID, "it is among the Hub's %s, not its models; name a model, as in ORG/NAME",
                       *path.items);
    if (begins(&path, arena, "models"))
        take(&path);
    if (!path.count)
        return ll_fail(LL_EINVALID, "it names no model; name one, as in ORG/NAME");

    const char *name = take(&path);
    if (path.count && !(path.count > 1 && begins(&path, arena, ROUTES))) /* the oldest models have no owner */
        name = ll_format(arena, "%s/%s", name, take(&path));
    if (path.count && (strchr(name, ':') || (kind == WEB_PAGE && strchr(name, '@')))) /* the suffix has slashes */
        *id = split_id(arena, ll_format(arena, "%s/%s", name, ll_join(arena, &path, "/")));
    else {
        *id = split_id(arena, name);
        LL_TRY(path.count ? (kind == WEB_PAGE ? read_route : read_uri_path)(id, arena, &path) : LL_OK);
    }
    read_file_query(id, arena, rest);
    return LL_OK;
}

static const char *after(const char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

/* What follows the Hub's or the endpoint's host; NULL for any other text. */
static const char *after_host(ll_arena *arena, const char *text)
{
    static const char *const schemes[] = {"https://", "http://", "ssh://git@", "git@", ""};
    const char *endpoint = ll_env("HF_ENDPOINT") ? strstr(ll_env("HF_ENDPOINT"), "://") : NULL;
    ll_strings mirror = ll_split(arena, endpoint ? endpoint + strlen("://") : "", "/");
    const char *const hosts[] = {"huggingface.co", "www.huggingface.co", "hf.co", ll_join(arena, &mirror, "/")};
    for (size_t i = 0; i < LL_COUNT(schemes); i++)
        for (size_t j = 0; j < LL_COUNT(hosts) && after(text, schemes[i]); j++) {
            const char *rest = *hosts[j] ? after(after(text, schemes[i]), hosts[j]) : NULL;
            if (rest && *rest == ':' && strchr(schemes[i], '@'))
                return rest + 1;
            if (rest && strchr("/?#", *rest))
                return rest;
        }
    return NULL;
}

static ll_status explain_other_address(ll_arena *arena, const char *text)
{
    size_t origin = ll_url_origin_length(text);
    parts id = {0};
    if (after(text, "http") && read_address(&id, arena, text + origin, WEB_PAGE) == LL_OK && is_name(&id.name))
        return ll_fail(LL_EINVALID,
                       "it is not on the Hub. Download the model and name its folder; or, if that host mirrors the "
                       "Hub, set HF_ENDPOINT to it and write %s",
                       spelling(arena, &id));
    return ll_fail(LL_EINVALID, "it is not on the Hub. Download or mount the model, and name its folder");
}

static ll_status read_plain(parts *id, ll_arena *arena, const char *text)
{
    const char *cached = ll_cache_repository(arena, text);
    *id = split_id(arena, text);
    if (cached && !strchr(text, '/'))
        return ll_fail(LL_EINVALID, "it is the name of a folder in the Hub's cache; write %s", cached);
    if (strchr("/.~", *text) || ll_ends_with(text, ".safetensors") || (ll_gguf_is_named(text) && !id->choice))
        return LL_ENOTFOUND;
    if (id->name.count > 3 && ll_matches_any(arena, id->name.items[2], ROUTES))
        return read_address(id, arena, text, WEB_PAGE);
    return is_name(&id->name) ? LL_OK : LL_ENOTFOUND;
}

static ll_status finish(ll_hub_id *out, ll_arena *arena, parts *id)
{
    const char *name = ll_join(arena, &id->name, "/");
    while (ll_ends_with(name, ".git"))
        name = ll_copy(arena, name, strlen(name) - strlen(".git"));
    id->name = ll_split(arena, name, "/");
    if (ll_equal(id->choice, "latest")) /* Ollama's word for no choice */
        id->choice = NULL;
    if (!is_name(&id->name) || after_host(arena, name) || (id->choice && id->name.count != 2))
        return ll_fail(LL_EINVALID, "a model on the Hub is ORG/NAME, in letters, digits, '-', '_' and '.'");
    if (id->revision && !is_revision(id->revision))
        return ll_fail(LL_EINVALID, "'%s' cannot be a branch, tag or commit; write %s or %s@REVISION", id->revision,
                       name, name);
    if (id->choice && !*id->choice)
        return ll_fail(LL_EINVALID, "nothing follows the colon; write %s, or choose as in %s:Q4_K_M", name, name);
    *out = (ll_hub_id){id->choice ? ll_format(arena, "%s:%s", name, id->choice) : name, id->revision};
    return LL_OK;
}

ll_status ll_hub_id_read(ll_hub_id *out, ll_arena *arena, const char *text)
{
    parts id = {0};
    text = ll_trim(arena, text);
    const char *uri = after(text, "hf://"), *page = after_host(arena, text);
    if (uri && after_host(arena, uri))
        uri = after_host(arena, uri);
    if (uri || page)
        LL_TRY(read_address(&id, arena, uri ? uri : page, uri ? HF_URI : WEB_PAGE));
    else
        LL_TRY(strstr(text, "://") ? explain_other_address(arena, text) : read_plain(&id, arena, text));
    return finish(out, arena, &id);
}

bool ll_hub_id_parse(ll_hub_id *out, ll_arena *arena, const char *text)
{
    return ll_hub_id_read(out, arena, text) == LL_OK;
}

bool ll_hub_is_commit(const char *text)
{
    return ll_is_hex(text, SHA1_LENGTH, SHA1_LENGTH) || ll_is_hex(text, LL_DIGEST_LENGTH, LL_DIGEST_LENGTH);
}

const char *ll_hub_without_choice(ll_arena *arena, const char *repository)
{
    return ll_copy(arena, repository, strcspn(repository, ":"));
}
