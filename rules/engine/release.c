#include "rules/engine/release.h"

#include "base/embedded.h"
#include "base/punctuation.h"
#include "base/text.h"

#include <string.h>
#include <strings.h>

LL_EMBEDDED(ll_data_vllm_releases_txt);

static void doubt(ll_lineage *lineage, ll_arena *arena, const char *reason)
{
    if (!ll_strings_have(&lineage->doubts, reason))
        LL_PUSH(arena, lineage->doubts, reason);
    LL_SORT(lineage->doubts, ll_compare_strings);
}

/* Lines are "DIGEST RELEASE". Two releases can share their Python files, so the one that it claims goes first. */
static const char *release_with(ll_arena *arena, const ll_digest *python_source, const char *claimed)
{
    const char *found = NULL, *version = claimed ? ll_copy(arena, claimed, strcspn(claimed, "+")) : NULL;
    for (const char *at = ll_data_vllm_releases_txt.data; (at = strstr(at, python_source->hex));) {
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
    LL_EACH (overlay, fact->overlays)
        doubt(lineage, arena, *overlay);
    if (fact->source == LL_SOURCE_ESTABLISHED && fact->version)
        settle(&lineage->established, lineage, arena, fact->version);
    if (!ll_digest_is_set(&fact->python_source))
        return;
    const char *release = release_with(arena, &fact->python_source, fact->version);
    if (release)
        settle(&lineage->matching, lineage, arena, release);
    else
        doubt(lineage, arena, "Python files that are no profiled release's");
}

const char *ll_lineage_release(const ll_lineage *lineage)
{
    if (lineage->doubts.count)
        return NULL;
    return lineage->matching ? lineage->matching : lineage->established;
}

const char *ll_lineage_text(ll_arena *arena, const ll_lineage *lineage)
{
    const char *kin = lineage->matching ? ll_format(arena, "its Python files are those of vllm %s", lineage->matching)
                      : lineage->established
                          ? ll_format(arena, "a trusted builder made it from vllm %s", lineage->established)
                          : NULL;
    if (!lineage->doubts.count)
        return kin;
    return ll_format(arena, "%s%sa release's laws only advise, because of %s", kin ? kin : "", kin ? ", but " : "",
                     ll_join(arena, &lineage->doubts, ", "));
}

const char *ll_release_spelled(ll_arena *arena, const char *text)
{
    text = ll_trim(arena, ll_text_as_typed(arena, text));
    if (strncasecmp(text, "vllm", strlen("vllm")) == 0)
        text += strlen("vllm") + strspn(text + strlen("vllm"), " @=:-_");
    text += *text == 'v' || *text == 'V';
    if (text[strspn(text, "0123456789.")] || !ll_matches_any(arena, text, "[0-9]*.*[0-9]") || strstr(text, ".."))
        return NULL;
    return ll_matches_any(arena, text, "*.*.*") ? text : ll_format(arena, "%s.0", text); /* as pip reads it */
}
