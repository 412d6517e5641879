#include "probes/checkpoint/hub_reply.h"

#include "base/text.h"
#include "probes/checkpoint/hub_id.h"
#include "probes/checkpoint/hub_settings.h"

#include <string.h>

#define LOG_IN "set HF_TOKEN or run `hf auth login`"

enum {
    LONGEST_REASON = 200
};

static const char *reason_of(ll_arena *arena, const ll_reply *reply)
{
    const char *reason = reply->error_message;
    if (!reason && reply->body.size && ll_is_utf8(reply->body) && reply->body.data[0] != '<')
        reason = reply->body.data;
    if (!reason)
        return "no reason given";
    return ll_visible(arena, ll_trim(arena, ll_copy(arena, reason, strnlen(reason, LONGEST_REASON))));
}

ll_status ll_hub_refusal(ll_arena *arena, const ll_reply *reply, const char *repository, bool had_token)
{
    const char *code = reply->error_code, *message = reply->error_message ? reply->error_message : "";
    if (ll_equal(code, "GatedRepo"))
        return ll_fail(LL_ERROR, "%s is gated: ask for access at " LL_HUB_ADDRESS "/%s%s", repository, repository,
                       had_token ? " with the account that your token belongs to" : ", then " LOG_IN);
    if (ll_equal(code, "RevisionNotFound"))
        return ll_fail(LL_ENOTFOUND, "there is no such revision as %s: no branch, tag or commit has that name",
                       repository);
    if (ll_equal(code, "EgressLimitReached"))
        return ll_fail(LL_ERROR, "the Hub's download limit is reached for %s (%s); name a local copy, or try later",
                       repository, reason_of(arena, reply));
    if (strstr(message, "Invalid credentials"))
        return ll_fail(LL_ERROR, "the Hub rejected your token; " LOG_IN);
    if (strstr(message, "is disabled"))
        return ll_fail(LL_ERROR, "%s has been disabled on the Hub", repository);
    if (ll_equal(code, "RepoNotFound") || reply->status == 401 || (reply->status == 404 && !code))
        return ll_fail(LL_ENOTFOUND, "%s was not found on the Hub. Check its spelling; if it is private, %s",
                       repository, had_token ? "your token has no access to it" : LOG_IN);
    return ll_fail(LL_ERROR, "the Hub answered HTTP %ld for %s: %s%s", reply->status, repository,
                   reason_of(arena, reply),
                   reply->status == 403 && had_token ? "; see that your token may read this repository" : "");
}

ll_status ll_hub_commit(const char **out, ll_arena *arena, ll_span json)
{
    json_t *about = NULL;
    LL_TRY(ll_json_parse_python(&about, arena, json));
    *out = json_string_value(json_object_get(about, "sha"));
    return *out && ll_hub_is_commit(*out) ? LL_OK : ll_fail(LL_ERROR, "it names no commit");
}

/* A name from the listing goes into URLs, and into paths in the cache. */
static bool stays_inside(ll_arena *arena, const char *path)
{
    const char *wrapped = ll_format(arena, "/%s/", path);
    return !strstr(wrapped, "//") && !strstr(wrapped, "/./") && !strstr(wrapped, "/../");
}

static ll_status add_entries(ll_source *source, ll_arena *arena, ll_arena *scratch, ll_span json)
{
    ll_status status = LL_OK;
    json_t *entries = NULL;
    LL_TRY(ll_json_parse_python(&entries, scratch, json));
    if (!json_is_array(entries))
        return ll_fail(LL_EINVALID, "not a list of files");
    for (size_t i = 0; i < json_array_size(entries); i++) {
        ll_fields entry = ll_fields_of(&status, json_array_get(entries, i));
        const char *path = ll_field_text(entry, "path", LL_REQUIRED);
        if (!ll_equal(ll_field_text(entry, "type", LL_REQUIRED), "file") || !stays_inside(scratch, path))
            continue;
        ll_source_file file = {.name = ll_format(arena, "%s", path),
                               .size = ll_field_count(entry, "size", LL_REQUIRED).value};
        const char *content = ll_field_text(ll_field_object(entry, "lfs", LL_OPTIONAL), "oid", LL_OPTIONAL);
        if (content && ll_is_hex(content, LL_DIGEST_LENGTH, LL_DIGEST_LENGTH))
            LL_TRY(ll_digest_parse(&file.content, content));
        if (!content) /* a gated repository masks its LFS oids, and the git oid is still the pointer's */
            file.blob = ll_blob_id_read(ll_field_text(entry, "oid", LL_OPTIONAL));
        LL_TRY(ll_source_add(source, arena, file));
    }
    return status;
}

ll_status ll_hub_add_page(ll_source *source, ll_arena *arena, ll_span json)
{
    ll_arena *scratch = NULL;
    LL_TRY(ll_arena_new(&scratch));
    ll_status status = add_entries(source, arena, scratch, json);
    ll_arena_free(scratch);
    return status;
}
