#include "probes/checkpoint/hub_settings.h"

#include "base/caller.h"
#include "base/file.h"
#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    DEFAULT_TIMEOUT = 10,
    LONGEST_TIMEOUT = 3600,
    LARGEST_TOKEN_FILE = 1 << 16
};

/* "~", "$NAME" and "${NAME}", as a Dockerfile or a pod's env leaves them. An unset variable stays as it is written. */
static const char *expand(ll_arena *arena, const char *path)
{
    ll_buffer out = {.arena = arena};
    for (const char *at = ll_path_expand(arena, path); *at;) {
        size_t braced = at[0] == '$' && at[1] == '{', length = 0;
        const char *name = at + 1 + braced;
        while (*at == '$' && (isalnum((unsigned char)name[length]) || name[length] == '_'))
            length++;
        const char *value =
            length && (!braced || name[length] == '}') ? ll_variable(ll_copy(arena, name, length)) : NULL;
        ll_buffer_add(&out, value ? value : at, value ? strlen(value) : 1);
        at = value ? name + length + braced : at + 1;
    }
    return ll_buffer_text(&out);
}

/* The path that is given, else `name` in HF_HOME. */
static const char *path_or_default(ll_arena *arena, const char *given, const char *name)
{
    const char *cache = NULL;
    if (given)
        return expand(arena, given);
    if (ll_env("HF_HOME"))
        return ll_path_join(arena, expand(arena, ll_env("HF_HOME")), name);
    if (ll_xdg_folder(&cache, arena, "XDG_CACHE_HOME", ".cache") != LL_OK)
        return NULL;
    return ll_format(arena, "%s/huggingface/%s", expand(arena, cache), name);
}

static const char *first_set(const char *name, const char *older)
{
    return ll_env(name) ? name : older;
}

const char *ll_hub_cache_folder(ll_arena *arena)
{
    return path_or_default(arena, ll_env(first_set("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE")), "hub");
}

static bool is_true(const char *variable)
{
    const char *value = ll_env(variable);
    return value && (ll_equal(value, "1") || !strcasecmp(value, "on") || !strcasecmp(value, "yes") ||
                     !strcasecmp(value, "true"));
}

/* `text` may be NULL, and a blank one is no token. */
static ll_status clean_token(const char **out, ll_arena *arena, const char *text, const char *where)
{
    ll_strings lines = ll_split(arena, text ? text : "", "\r\n");
    const char *token = ll_trim(arena, ll_join(arena, &lines, ""));
    for (const char *at = token; *at; at++)
        if (!isgraph((unsigned char)*at))
            return ll_fail(LL_EINVALID, "%s holds more than a Hub token, at character %td; keep only the token there",
                           where, at - token + 1);
    *out = *token ? token : NULL;
    return LL_OK;
}

static ll_status find_token(const char **out, ll_arena *arena)
{
    const char *variable = first_set("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN");
    const char *path = path_or_default(arena, ll_env("HF_TOKEN_PATH"), "token");
    ll_span saved;
    LL_TRY(clean_token(out, arena, ll_env(variable), variable));
    if (*out || !path || !ll_exists(path))
        return LL_OK;
    LL_TRY_IN(ll_file_read_text(&saved, arena, path, LARGEST_TOKEN_FILE), "the Hub token");
    return clean_token(out, arena, saved.data, path);
}

ll_status ll_hub_settings(ll_http_options *out, ll_arena *arena)
{
    const char *endpoint = ll_trim(arena, ll_env("HF_ENDPOINT") ? ll_env("HF_ENDPOINT") : LL_HUB_ADDRESS);
    const char *offline = first_set("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE");
    uint64_t timeout = 0;
    size_t length = strlen(endpoint);
    if (!ll_caller_current()->may.reach_hub)
        return ll_fail(LL_EUNREACHABLE, "this session may not reach the Hub");
    if (is_true(offline))
        return ll_fail(LL_EUNREACHABLE, "%s is set", offline);
    if (!ll_starts_with(endpoint, "https://") && !ll_starts_with(endpoint, "http://"))
        return ll_fail(LL_EINVALID, "HF_ENDPOINT must begin with https:// or http://");
    if (ll_env("HF_HUB_DOWNLOAD_TIMEOUT"))
        LL_TRY_IN(ll_parse_count(&timeout, ll_trim(arena, ll_env("HF_HUB_DOWNLOAD_TIMEOUT"))),
                  "HF_HUB_DOWNLOAD_TIMEOUT");
    while (endpoint[length - 1] == '/')
        length--;
    *out = (ll_http_options){.origin = ll_copy(arena, endpoint, length),
                             .timeout_seconds = timeout ? (long)ll_min(timeout, LONGEST_TIMEOUT) : DEFAULT_TIMEOUT};
    return is_true("HF_HUB_DISABLE_IMPLICIT_TOKEN") ? LL_OK : find_token(&out->token, arena);
}
