#include "probes/hub.h"

#include "base/file.h"
#include "base/text.h"
#include "probes/disk.h"
#include "probes/gguf_choice.h"
#include "probes/http.h"
#include "receipts/fields.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#define DEFAULT_ENDPOINT "https://huggingface.co"

enum {
    CONNECTIONS = 8,
    MOST_PAGES = 1000,
    DEFAULT_TIMEOUT = 10,
    LONGEST_TIMEOUT = 3600
};

struct ll_hub {
    ll_http *http;
    const char *endpoint;
    bool has_token;
    atomic_bool unconfirmed;
};

static bool is_id_part(const char *part)
{
    for (const char *at = part; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("-._", *at))
            return false;
    return *part != '.' && *part != '-' && !strstr(part, "..");
}

/* "/tree/REVISION" or "/blob/REVISION/FILE". Both of these set the revision, and return the choice or NULL. */
static const char *read_address(ll_hub_id *out, ll_arena *arena, const char *rest)
{
    const char *revision = rest + 1 + strcspn(rest + 1, "/") + 1;
    size_t length = strcspn(revision, ll_starts_with(rest, "/tree/") ? "?" : "/?");
    out->revision = ll_copy(arena, revision, length);
    if (revision[length] != '/')
        return NULL;
    const char *file = ll_copy(arena, revision + length + 1, strcspn(revision + length + 1, "?"));
    return ll_gguf_is_named(file) ? file : NULL;
}

/* ":CHOICE" and "@REVISION", in either order. */
static const char *read_suffixes(ll_hub_id *out, ll_arena *arena, const char *rest)
{
    const char *at = strchr(rest, '@'), *colon = strchr(rest, ':');
    out->revision = at ? ll_copy(arena, at + 1, strcspn(at + 1, ":")) : NULL;
    return colon ? ll_copy(arena, colon + 1, strcspn(colon + 1, "@")) : NULL;
}

bool ll_hub_id_parse(ll_hub_id *out, ll_arena *arena, const char *text)
{
    static const char *const prefixes[] = {"https://huggingface.co/", "huggingface.co/", "https://hf.co/", "hf.co/",
                                           "hf://"};
    const char *id = text;
    for (size_t i = 0; i < LL_COUNT(prefixes) && id == text; i++)
        id += ll_starts_with(text, prefixes[i]) ? strlen(prefixes[i]) : 0;
    const char *rest = id + strcspn(id, ":@");
    *out = (ll_hub_id){0};
    for (const char *at = id; id != text && at < rest; at++)
        if (ll_starts_with(at, "/tree/") || ll_starts_with(at, "/blob/") || ll_starts_with(at, "/resolve/"))
            rest = at;
    const char *choice = *rest == '/' ? read_address(out, arena, rest) : read_suffixes(out, arena, rest);
    ll_strings parts = ll_split(arena, ll_copy(arena, id, (size_t)(rest - id)), "/");
    out->repository = ll_format(arena, "%s%s%s", ll_join(arena, &parts, "/"), choice ? ":" : "", choice ? choice : "");
    LL_EACH (part, parts)
        if (!is_id_part(*part))
            return false;
    if (choice && (parts.count != 2 || !*choice))
        return false;
    return *id != '/' && parts.count >= 1 && parts.count <= 2 && (!out->revision || *out->revision);
}

/* Without its choice. */
static const char *repository_of(ll_arena *arena, const char *name)
{
    return ll_copy(arena, name, strcspn(name, ":"));
}

static bool is_true(const char *value)
{
    return value && (ll_equal(value, "1") || !strcasecmp(value, "on") || !strcasecmp(value, "yes") ||
                     !strcasecmp(value, "true"));
}

static ll_status find_token(const char **out, ll_arena *arena)
{
    const char *token = ll_env("HF_TOKEN") ? ll_env("HF_TOKEN") : ll_env("HUGGING_FACE_HUB_TOKEN");
    const char *path = ll_env("HF_TOKEN_PATH"), *home = NULL;
    ll_span saved;
    *out = NULL;
    if (is_true(ll_env("HF_HUB_DISABLE_IMPLICIT_TOKEN")))
        return LL_OK;
    if (!path && ll_cache_home(&home, arena) == LL_OK)
        path = ll_path_join(arena, home, "token");
    if (!token && path && ll_exists(ll_path_expand(arena, path))) {
        LL_TRY_IN(ll_file_read_text(&saved, arena, ll_path_expand(arena, path), 1 << 16), "the Hub token");
        token = saved.data;
    }
    ll_strings lines = ll_split(arena, token ? token : "", "\r\n");
    token = ll_trim(arena, ll_join(arena, &lines, ""));
    *out = *token ? token : NULL;
    return LL_OK;
}

ll_status ll_hub_new(ll_hub **out, ll_arena *arena, const ll_watcher *watcher)
{
    const char *endpoint = ll_env("HF_ENDPOINT") ? ll_env("HF_ENDPOINT") : DEFAULT_ENDPOINT;
    const char *offline = ll_env("HF_HUB_OFFLINE") ? "HF_HUB_OFFLINE" : "TRANSFORMERS_OFFLINE";
    uint64_t timeout = DEFAULT_TIMEOUT;
    size_t length = strlen(endpoint);
    if (is_true(ll_env(offline)))
        return ll_fail(LL_EUNREACHABLE, "%s is set", offline);
    if (!ll_starts_with(endpoint, "https://") && !ll_starts_with(endpoint, "http://"))
        return ll_fail(LL_EINVALID, "HF_ENDPOINT must begin with https:// or http://");
    if (ll_env("HF_HUB_DOWNLOAD_TIMEOUT"))
        LL_TRY_IN(ll_parse_count(&timeout, ll_env("HF_HUB_DOWNLOAD_TIMEOUT")), "HF_HUB_DOWNLOAD_TIMEOUT");
    while (endpoint[length - 1] == '/')
        length--;
    ll_http_options options = {ll_copy(arena, endpoint, length), NULL, (long)ll_min(timeout, LONGEST_TIMEOUT), watcher};
    LL_TRY(find_token(&options.token, arena));
    *out = ll_arena_alloc(arena, 1, sizeof **out);
    if (!*out)
        return ll_fail_memory();
    **out = (ll_hub){.endpoint = options.origin, .has_token = options.token != NULL};
    return ll_http_new(&(*out)->http, arena, &options);
}

static ll_status explain(ll_arena *arena, const ll_hub *hub, const char *repository, const ll_reply *reply)
{
    const char *code = reply->error_code, *message = reply->error_message;
    const char *log_in = "set HF_TOKEN or run `hf auth login`";
    if (ll_equal(code, "GatedRepo"))
        return ll_fail(LL_ERROR, "%s is gated: ask for access at " DEFAULT_ENDPOINT "/%s%s%s", repository, repository,
                       hub->has_token ? " with the account that your token belongs to" : ", then ",
                       hub->has_token ? "" : log_in);
    if (ll_equal(code, "RevisionNotFound"))
        return ll_fail(LL_ENOTFOUND, "there is no such revision as %s: no branch, tag or commit has that name",
                       repository);
    if (message && strstr(message, "Invalid credentials"))
        return ll_fail(LL_ERROR, "the Hub rejected your token; %s", log_in);
    if (message && strstr(message, "is disabled"))
        return ll_fail(LL_ERROR, "%s has been disabled on the Hub", repository);
    if (ll_equal(code, "RepoNotFound") || reply->status == 401 || (reply->status == 404 && !code))
        return ll_fail(LL_ENOTFOUND, "%s was not found on the Hub. Check its spelling; if it is private, %s",
                       repository, hub->has_token ? "your token has no access to it" : log_in);
    if (!message && reply->body.size && ll_is_utf8(reply->body) && reply->body.data[0] != '<')
        message = ll_trim(arena, reply->body.data);
    return ll_fail(LL_ERROR, "the Hub answered HTTP %ld for %s: %.200s", reply->status, repository,
                   message ? message : "no reason given");
}

static ll_status get(ll_reply *out, ll_arena *arena, const ll_hub *hub, const char *repository, const char *path,
                     ll_range range)
{
    LL_TRY_IN(ll_http_get(out, arena, hub->http, ll_format(arena, "%s%s", hub->endpoint, path), range),
              "cannot reach the Hub");
    return out->status / 100 == 2 ? LL_OK : explain(arena, hub, repository, out);
}

ll_status ll_hub_resolve(const char **commit, ll_arena *arena, ll_hub *hub, const ll_hub_id *id)
{
    ll_reply reply;
    json_t *about = NULL;
    const char *repository = repository_of(arena, id->repository);
    const char *revision = ll_url_escape(arena, id->revision ? id->revision : "main");
    const char *name = id->revision ? ll_format(arena, "%s@%s", repository, id->revision) : repository;
    ll_status status = get(&reply, arena, hub, repository,
                           ll_format(arena, "/api/models/%s/revision/%s", repository, revision), (ll_range){0});
    /* A mirror's bare 404 does not say which of the two it lacks. */
    LL_TRY(status == LL_ENOTFOUND ? explain(arena, hub, name, &reply) : status);
    LL_TRY_IN(ll_json_parse_python(&about, arena, reply.body), "the Hub's reply about %s", repository);
    *commit = json_string_value(json_object_get(about, "sha"));
    if (!*commit || !ll_is_hex(*commit, 40, LL_DIGEST_LENGTH))
        return ll_fail(LL_ERROR, "the Hub's reply about %s names no commit", repository);
    return LL_OK;
}

static const char *escape_path(ll_arena *arena, const char *path)
{
    ll_strings parts = ll_split(arena, path, "/");
    LL_EACH (part, parts)
        *part = ll_url_escape(arena, *part);
    return ll_join(arena, &parts, "/");
}

static ll_status read_range(void *out, ll_arena *arena, const ll_source *source, const ll_source_file *file,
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

static ll_status read_page(ll_source *source, ll_arena *arena, ll_span text)
{
    ll_status status = LL_OK;
    json_t *entries = NULL;
    LL_TRY(ll_json_parse_python(&entries, arena, text));
    if (!json_is_array(entries))
        return ll_fail(LL_EINVALID, "not a list of files");
    for (size_t i = 0; i < json_array_size(entries); i++) {
        ll_fields entry = ll_fields_of(&status, json_array_get(entries, i));
        ll_source_file file = {.name = ll_field_text(entry, "path", LL_REQUIRED)};
        if (!ll_equal(ll_field_text(entry, "type", LL_REQUIRED), "file") ||
            (strchr(file.name, '/') && (!ll_gguf_is_named(file.name) || strstr(file.name, "../"))))
            continue;
        file.size = ll_field_count(entry, "size", LL_REQUIRED).value;
        const char *content = ll_field_text(ll_field_object(entry, "lfs", LL_OPTIONAL), "oid", LL_OPTIONAL);
        if (content && ll_is_hex(content, LL_DIGEST_LENGTH, LL_DIGEST_LENGTH))
            LL_TRY(ll_digest_parse(&file.content, content));
        LL_PUSH(arena, source->files, file);
    }
    return status;
}

ll_status ll_hub_open(ll_source *out, ll_arena *arena, ll_hub *hub, const char *name, const char *commit)
{
    const char *repository = repository_of(arena, name), *choice = strchr(name, ':');
    *out = (ll_source){.origin = LL_ORIGIN_HUB,
                       .location = repository,
                       .repository = repository,
                       .commit = commit,
                       .threads = CONNECTIONS,
                       .read = read_range,
                       .endpoint = hub->endpoint,
                       .unconfirmed = &hub->unconfirmed,
                       .context = hub};
    const char *path = ll_format(arena, "/api/models/%s/tree/%s?recursive=true", repository, commit);
    for (size_t page = 0; path; page++) {
        ll_reply reply;
        LL_TRY(get(&reply, arena, hub, repository, path, (ll_range){0}));
        LL_TRY_IN(read_page(out, arena, reply.body), "the Hub's file list for %s", repository);
        /* A mirror may link to the Hub itself, so only the link's path is followed. */
        path = reply.next_page ? strstr(reply.next_page, "/api/") : NULL;
        if ((reply.next_page && !path) || page == MOST_PAGES)
            return ll_fail(LL_ERROR, "the Hub's file list for %s has a next page that cannot be followed", repository);
    }
    ll_source_sort(out);
    LL_TRY(ll_gguf_choose(out, arena, choice ? choice + 1 : NULL));
    if (out->only)
        out->location = ll_format(arena, "%s:%s", repository, out->only);
    return ll_arena_status(arena);
}
