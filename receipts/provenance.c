#include "receipts/provenance.h"

#include "base/text.h"
#include "receipts/canonical.h"

#include <ctype.h>
#include <string.h>

#define SLSA "https://slsa.dev/provenance/"

/* The value at a path of space-separated keys, or NULL. */
static const json_t *value_at(const json_t *value, const char *path)
{
    for (size_t length; *path; path += length + (path[length] == ' ')) {
        length = strcspn(path, " ");
        value = json_object_getn(value, path, length);
    }
    return value;
}

static const char *text_at(const json_t *value, const char *path)
{
    return json_string_value(value_at(value, path));
}

/* "git+https://HOST/PATH@REF" or "https://HOST/PATH.git#REF" */
static bool take_source(ll_provenance *out, ll_arena *arena, const json_t *source)
{
    const char *uri = text_at(source, "uri"), *commit = text_at(source, "digest gitCommit");
    out->commit = commit ? commit : text_at(source, "digest sha1");
    if (!uri || !out->commit)
        return false;
    uri += ll_starts_with(uri, "git+") ? strlen("git+") : 0;
    const char *host = strstr(uri, "://"), *path = strchr(host ? host + strlen("://") : uri, '/');
    const char *ref = path ? strpbrk(path, "@#") : NULL;
    out->repository = ref ? ll_copy(arena, uri, (size_t)(ref - uri)) : uri;
    out->ref = ref ? ref + 1 : NULL;
    out->fetched = true;
    return true;
}

/* Dependencies include base images and other repositories, so the source is the one that the build was asked for. */
static bool take_dependency(ll_provenance *out, ll_arena *arena, const json_t *definition)
{
    const json_t *all = json_object_get(definition, "resolvedDependencies");
    const char *asked = text_at(definition, "externalParameters workflow repository");
    asked = asked ? asked : text_at(definition, "externalParameters repository");
    size_t matches = 0;
    for (size_t i = 0; i < json_array_size(all); i++) {
        ll_provenance found = *out;
        if (take_source(&found, arena, json_array_get(all, i)) && (!asked || ll_equal(found.repository, asked))) {
            *out = found;
            matches++;
        }
    }
    return matches == 1;
}

static bool take_claim(ll_provenance *out, const json_t *vcs)
{
    out->repository = text_at(vcs, "source");
    out->commit = text_at(vcs, "revision");
    out->ref = NULL;
    out->fetched = false;
    return out->repository && out->commit;
}

ll_status ll_provenance_open(ll_provenance *out, ll_arena *arena, const ll_envelope *envelope)
{
    json_t *statement = NULL;
    *out = (ll_provenance){.envelope = *envelope};
    LL_TRY(ll_json_parse(&statement, arena, envelope->payload));
    const char *type = text_at(statement, "predicateType");
    if (!ll_equal(envelope->payload_type, LL_PAYLOAD_TYPE) || !type || !ll_starts_with(type, SLSA))
        return ll_fail(LL_ENOTFOUND, "it holds no SLSA provenance statement");
    const json_t *subjects = json_object_get(statement, "subject"), *said = json_object_get(statement, "predicate");
    for (size_t i = 0; i < json_array_size(subjects); i++) {
        const char *text = text_at(json_array_get(subjects, i), "digest sha256");
        ll_digest digest;
        if (text && ll_digest_parse(&digest, text) == LL_OK)
            ll_digests_add(&out->subjects, arena, &digest);
    }
    bool found = take_source(out, arena, value_at(said, "buildDefinition externalParameters configSource")) ||
                 take_source(out, arena, value_at(said, "invocation configSource")) ||
                 take_claim(out, value_at(said, "runDetails metadata buildkit_metadata vcs")) ||
                 take_claim(out, value_at(said, "metadata https://mobyproject.org/buildkit@v1#metadata vcs")) ||
                 take_dependency(out, arena, json_object_get(said, "buildDefinition"));
    if (!found || !ll_is_hex(out->commit, 40, LL_DIGEST_LENGTH))
        return ll_fail(LL_ENOTFOUND, "the provenance does not name one source repository and its whole commit id");
    return ll_arena_status(arena);
}

static bool is_about(const ll_provenance *provenance, const ll_runtime_digests *runtime)
{
    LL_EACH (subject, provenance->subjects)
        for (size_t kind = 0; kind < LL_RUNTIME_DIGEST_KINDS; kind++)
            if (ll_digest_same(subject, &runtime->of[kind]))
                return true;
    return false;
}

static ll_status open_value(ll_provenance *out, ll_arena *arena, const json_t *value, const ll_runtime_digests *runtime)
{
    ll_envelope envelope = {.payload_type = LL_PAYLOAD_TYPE};
    const json_t *wrapped = json_object_get(value, "dsseEnvelope");
    if (wrapped || json_object_get(value, "payload"))
        LL_TRY(ll_envelope_decode(&envelope, arena, wrapped ? wrapped : value));
    else
        LL_TRY(ll_canonical(&envelope.payload, arena, value));
    LL_TRY(ll_provenance_open(out, arena, &envelope));
    if (!is_about(out, runtime))
        return ll_fail(LL_ENOTFOUND, "the provenance is about %.12s, which is none of this runtime's digests",
                       out->subjects.count ? out->subjects.items[0].hex : "nothing");
    return LL_OK;
}

/* As an array: one value, an array of them, or one a line. */
static ll_status parse_values(json_t **out, ll_arena *arena, ll_span text)
{
    json_t *value = NULL;
    ll_strings lines = ll_split(arena, text.data, "\r\n");
    if (lines.count < 2 || ll_json_parse(&value, arena, ll_span_of(lines.items[0])) != LL_OK) {
        LL_TRY(ll_json_parse(&value, arena, text));
        return ll_json_keep(out, arena, json_is_array(value) ? json_incref(value) : json_pack("[O]", value));
    }
    LL_TRY(ll_json_keep(out, arena, json_array()));
    LL_EACH (line, lines) {
        if (!*ll_trim(arena, *line))
            continue;
        LL_TRY_IN(ll_json_parse(&value, arena, ll_span_of(*line)), "entry %td", line - lines.items + 1);
        if (json_array_append(*out, value) != 0)
            return ll_fail_memory();
    }
    return LL_OK;
}

ll_status ll_provenance_find(ll_provenance *out, ll_arena *arena, ll_span text, const ll_runtime_digests *runtime)
{
    json_t *values = NULL;
    LL_TRY(parse_values(&values, arena, text));
    ll_status status = ll_fail(LL_ENOTFOUND, "it holds no statement");
    for (size_t i = 0; i < json_array_size(values) && status == LL_ENOTFOUND; i++)
        status = open_value(out, arena, json_array_get(values, i), runtime);
    return status;
}

static bool is_upstream(ll_arena *arena, const char *url, const char *upstream)
{
    return upstream && (ll_equal(url, ll_format(arena, "https://github.com/%s", upstream)) ||
                        ll_equal(url, ll_format(arena, "https://github.com/%s.git", upstream)) ||
                        ll_equal(url, ll_format(arena, "git@github.com:%s.git", upstream)));
}

void ll_provenance_establish(ll_runtime_fact *fact, ll_arena *arena, const ll_provenance *provenance)
{
    if (!provenance->fetched || !is_about(provenance, &fact->digests))
        return;
    fact->source = LL_SOURCE_ESTABLISHED;
    fact->commit = provenance->commit;
    if (!is_upstream(arena, provenance->repository, ll_servers[fact->server].repository)) {
        LL_PUSH(arena, fact->overlays, ll_format(arena, "a build of %s", provenance->repository));
        return;
    }
    const char *ref = provenance->ref ? provenance->ref : provenance->commit;
    ref += ll_starts_with(ref, "refs/tags/") ? strlen("refs/tags/") : 0;
    if (ref[0] == 'v' && isdigit((unsigned char)ref[1]))
        fact->version = ref + 1;
    else if (!ll_equal(ref, provenance->commit))
        LL_PUSH(arena, fact->overlays, ll_format(arena, "a build of %s, which is no release's tag", ref));
}
