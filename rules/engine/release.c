#include "rules/engine/release.h"

#include "base/punctuation.h"
#include "base/text.h"
#include "rules/engine/kind.h"

#include <string.h>
#include <strings.h>

static void doubt(ll_lineage *lineage, ll_arena *arena, const char *reason)
{
    if (!ll_strings_have(&lineage->doubts, reason))
        LL_PUSH(arena, lineage->doubts, reason);
    LL_SORT(lineage->doubts, ll_compare_strings);
}

/* Lines are "DIGEST RELEASE". Two releases can share their Python files, so the one that it claims goes first. */
static const char *release_with(ll_arena *arena, const ll_runtime_fact *fact)
{
    const ll_span *digests = ll_engines[fact->server]->source_digests;
    const char *claimed = fact->version;
    const char *found = NULL, *version = claimed ? ll_copy(arena, claimed, strcspn(claimed, "+")) : NULL;
    for (const char *at = digests ? digests->data : ""; (at = strstr(at, fact->python_source.hex));) {
        at += LL_DIGEST_LENGTH + 1;
        if (!found || !ll_equal(found, version))
            found = ll_copy(arena, at, strcspn(at, "\r\n"));
    }
    return found;
}

static void settle(const char **held, ll_lineage *lineage, ll_arena *arena, const char *release)
{
    if (*held && !ll_equal(*held, release))
        doubt(lineage, arena, "records that disagree about its release");
    if (!*held || strcmp(release, *held) < 0)
        *held = release;
}

void ll_lineage_add(ll_lineage *lineage, ll_arena *arena, const ll_runtime_fact *fact)
{
    lineage->server = fact->server;
    LL_EACH (overlay, fact->overlays)
        doubt(lineage, arena, *overlay);
    if (fact->source == LL_SOURCE_ESTABLISHED && fact->version)
        settle(&lineage->established, lineage, arena, fact->version);
    if (!ll_digest_is_set(&fact->python_source))
        return;
    const char *release = release_with(arena, fact);
    if (release)
        settle(&lineage->matching, lineage, arena, release);
    else
        doubt(lineage, arena, "Python files that match no known release");
}

const char *ll_lineage_release(const ll_lineage *lineage)
{
    if (lineage->doubts.count)
        return NULL;
    return lineage->matching ? lineage->matching : lineage->established;
}

const char *ll_lineage_text(ll_arena *arena, const ll_lineage *lineage)
{
    const char *name = ll_engines[lineage->server]->name;
    const char *kin =
        lineage->matching      ? ll_format(arena, "its Python files are those of %s %s", name, lineage->matching)
        : lineage->established ? ll_format(arena, "a trusted builder made it from %s %s", name, lineage->established)
                               : NULL;
    if (!lineage->doubts.count)
        return kin;
    return ll_format(arena, "%s%sit may differ from the stock release, so problems are only warnings, because of %s",
                     kin ? kin : "", kin ? ", but " : "", ll_join(arena, &lineage->doubts, ", "));
}

ll_release ll_release_spelled(ll_arena *arena, const char *text)
{
    ll_release found = {0};
    text = ll_trim(arena, ll_text_as_typed(arena, text));
    LL_EACH_ENGINE (server) {
        size_t length = strlen(ll_engines[server]->name);
        if (ll_engines[server]->assess && strncasecmp(text, ll_engines[server]->name, length) == 0) {
            text += length + strspn(text + length, " @=:-_");
            found.server = server;
        }
    }
    text += *text == 'v' || *text == 'V';
    if (!text[strspn(text, "0123456789.")] && ll_matches_any(arena, text, "[0-9]*.*[0-9]") && !strstr(text, ".."))
        found.version =
            ll_matches_any(arena, text, "*.*.*") ? text : ll_format(arena, "%s.0", text); /* as pip reads it */
    return found;
}

/* A spelling that may be a name, such as v0.19.0, is none: where that name's record is missing, no gate may pass. */
ll_release ll_release_named(ll_arena *arena, const char *text)
{
    ll_release spelled = ll_release_spelled(arena, text);
    LL_EACH_ENGINE (server) {
        const ll_engine_kind *kind = ll_engines[server];
        if ((!kind->assess && !kind->image.name) || strncasecmp(text, kind->name, strlen(kind->name)) != 0)
            continue;
        const char *rest = text + strlen(kind->name);
        size_t sign = *rest == '@' ? 1 : ll_starts_with(rest, "==") ? 2 : 0;
        if (*rest == ' ' || (sign && spelled.version))
            return spelled;
        if (sign && !strstr(rest, "sha256:"))
            return (ll_release){server, rest + sign + (rest[sign] == 'v')};
    }
    return (ll_release){0};
}

ll_release ll_release_of_image(ll_arena *arena, const char *image)
{
    ll_strings path = ll_split(arena, image, "/");
    /* A mirror keeps the publisher's name in front of the image's, or has the image right under its own host. */
    const char *last = path.count ? path.items[path.count - 1] : "",
               *publisher = path.count > 1 ? path.items[path.count - 2] : "";
    bool bare = path.count == 1 || (path.count == 2 && (strpbrk(publisher, ".:") || ll_equal(publisher, "localhost")));
    LL_EACH_ENGINE (server) {
        const ll_engine_kind *kind = ll_engines[server];
        if (kind->image.name &&
            ll_matches_any(
                arena, last,
                ll_format(arena, "%s:v[0-9]*.[0-9]* %s-rocm:v[0-9]*.[0-9]*", kind->image.name, kind->image.name)) &&
            (ll_equal(publisher, kind->image.publisher) || (bare && kind->image.distinct))) {
            const char *version = strchr(last, ':') + 2;
            return (ll_release){server, ll_copy(arena, version, strcspn(version, "-@"))};
        }
        /* AMD's own images, such as rocm/vllm:rocm7.0.0_vllm_0.11.2_20251210, are patched builds of that release. */
        const char *mark = ll_format(arena, "_%s_", kind->name), *tag = strstr(last, mark);
        if (ll_equal(publisher, "rocm") && tag && ll_matches_any(arena, tag += strlen(mark), "[0-9]*.[0-9]*"))
            return (ll_release){server, ll_format(arena, "%.*s+amd", (int)strcspn(tag, "_-@"), tag)};
    }
    return (ll_release){0};
}
