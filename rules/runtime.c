#include "rules/runtime.h"

#include "base/text.h"

#include <string.h>
#include <strings.h>

/*
 * The VERSION of "vllm@VERSION", or NULL. A spelling that may be a name, such as v0.19.0, is none: where the name's
 * record is missing, a gate must not pass on the stock release.
 */
static const char *stock_version(ll_arena *arena, const char *text)
{
    const char *release = ll_release_spelled(arena, text);
    if (strncasecmp(text, "vllm ", 5) == 0)
        return release;
    const char *version = strncasecmp(text, "vllm@", 5) == 0    ? text + 5
                          : strncasecmp(text, "vllm==", 6) == 0 ? text + 6
                                                                : NULL;
    return !version ? NULL : release ? release : version + (*version == 'v');
}

/* The VERSION of "sglang@VERSION", or NULL. */
static const char *sglang_version(ll_arena *arena, const char *text)
{
    if (!ll_matches_any(arena, ll_lower(arena, text), "sglang@?* sglang==?*") || strstr(text, "sha256:"))
        return NULL;
    const char *version = text + strlen("sglang") + strspn(text + strlen("sglang"), "@=");
    return version + (*version == 'v');
}

const char *ll_image_claimed_version(ll_arena *arena, const char *image)
{
    ll_strings path = ll_split(arena, image, "/");
    if (!path.count || !ll_matches_any(arena, path.items[path.count - 1], "vllm-openai:v[0-9]*.[0-9]*"))
        return NULL;
    /* A mirror keeps the publisher's name in front of the image's, or has the image right under its own host. */
    const char *publisher = path.count > 1 ? path.items[path.count - 2] : "vllm";
    bool host = path.count == 2 && (strpbrk(publisher, ".:") || ll_equal(publisher, "localhost"));
    if (!host && !ll_equal(publisher, "vllm"))
        return NULL;
    const char *version = strchr(path.items[path.count - 1], ':') + 2;
    return ll_copy(arena, version, strcspn(version, "-@"));
}

/* Takes in every digest of a set that has one beginning with `prefix`. Fails if two digests begin so. */
static ll_status match_prefix(ll_runtime_digests *found, const ll_runtime_digests *digests, const char *prefix)
{
    for (size_t kind = 0; kind < LL_RUNTIME_DIGEST_KINDS; kind++) {
        if (strncasecmp(digests->of[kind].hex, prefix, strlen(prefix)) != 0)
            continue;
        const ll_digest *known = ll_runtime_primary(found);
        if (ll_digest_is_set(known) && !ll_digest_same(known, &digests->of[kind]))
            return ll_fail(LL_EINVALID, "more than one runtime's digest begins with %s; give more digits", prefix);
        found->of[kind] = digests->of[kind];
    }
    return LL_OK;
}

static ll_status find_digest(ll_runtime_digests *out, const ll_evidence *evidence, const char *given)
{
    const char *marked = strstr(given, "sha256:"), *prefix = marked ? marked + strlen("sha256:") : given;
    if (!ll_is_hex(prefix, 8, LL_DIGEST_LENGTH))
        return LL_OK;
    LL_EACH (fact, evidence->runtimes)
        LL_TRY(match_prefix(out, &fact->digests, prefix));
    LL_EACH (reading, evidence->readings)
        LL_TRY(match_prefix(out, &reading->runtime, prefix));
    LL_EACH (contract, evidence->contracts)
        LL_TRY(match_prefix(out, &contract->runtime, prefix));
    return LL_OK;
}

/* Learns the runtime's other digests from the probes that saw them together, so that a reported link never carries a
 * measurement to another subject. Probes that disagree teach nothing. */
static void link_digests(ll_runtime_digests *digests, const ll_evidence *evidence)
{
    for (size_t kind = 0; kind < LL_RUNTIME_DIGEST_KINDS; kind++) {
        ll_digest linked = {{0}};
        bool agreed = true;
        LL_EACH (fact, evidence->runtimes) {
            const ll_digest *other = &fact->digests.of[kind];
            if (fact->strength != LL_MEASURED || !ll_digest_is_set(other) || !ll_runtime_binds(&fact->digests, digests))
                continue;
            agreed &= !ll_digest_is_set(&linked) || ll_digest_same(&linked, other);
            linked = *other;
        }
        if (agreed && !ll_digest_is_set(&digests->of[kind]))
            digests->of[kind] = linked;
    }
}

static bool attests_better(const ll_runtime_fact *fact, const ll_runtime_fact *best)
{
    if (!fact->commit || !best)
        return fact->commit != NULL;
    return fact->source != best->source ? fact->source > best->source : strcmp(fact->commit, best->commit) > 0;
}

/* The version comes from the strongest records that give one, and is unknown if they disagree. */
static void describe(ll_runtime *runtime, ll_arena *arena, const ll_evidence *evidence)
{
    ll_strength strongest = LL_STRENGTH_NONE;
    const ll_runtime_fact *attesting = NULL;
    LL_EACH (fact, evidence->runtimes) {
        if (!ll_runtime_binds(&fact->digests, &runtime->digests))
            continue;
        ll_digests_add(&runtime->evidence, arena, &fact->record);
        ll_lineage_add(&runtime->lineage, arena, fact);
        attesting = attests_better(fact, attesting) ? fact : attesting;
        runtime->source = fact->source > runtime->source ? fact->source : runtime->source;
        if (fact->version && fact->strength > strongest) {
            strongest = fact->strength;
            runtime->version = fact->version;
        } else if (fact->version && fact->strength == strongest && !ll_equal(fact->version, runtime->version)) {
            runtime->version = NULL;
        }
    }
    runtime->commit = attesting ? attesting->commit : NULL;
    if (runtime->lineage.established && strongest < LL_MEASURED)
        runtime->version = runtime->lineage.established;
}

ll_status ll_runtime_describe(ll_runtime *out, ll_arena *arena, const ll_evidence *evidence,
                              const ll_runtime_digests *digests)
{
    *out = (ll_runtime){.kind = LL_RUNTIME_RECORDED,
                        .given = ll_format(arena, "%s", ll_runtime_primary(digests)->hex),
                        .digests = *digests};
    link_digests(&out->digests, evidence);
    describe(out, arena, evidence);
    return ll_arena_status(arena);
}

const char *ll_runtime_source_text(ll_arena *arena, const ll_runtime *runtime)
{
    const char *lineage = ll_lineage_text(arena, &runtime->lineage);
    ll_buffer text = {.arena = arena};
    ll_buffer_puts(&text, ll_source_standing_name(runtime->source));
    if (runtime->version && !ll_equal(runtime->version, ll_lineage_release(&runtime->lineage)))
        ll_buffer_printf(&text, "; it calls itself vllm %s", runtime->version);
    if (lineage)
        ll_buffer_printf(&text, "; %s%s", lineage, runtime->lineage.doubts.count ? "" : ", whose laws bind");
    return ll_buffer_text(&text);
}

ll_status ll_runtime_resolve(ll_runtime *out, ll_arena *arena, const ll_evidence *evidence, const char *given,
                             const char *assume, ll_time at)
{
    const ll_binding *binding = NULL;
    *out = (ll_runtime){.given = given ? given : assume, .assumed = assume ? stock_version(arena, assume) : NULL};
    if (assume && !out->assumed)
        out->assumed = ll_release_spelled(arena, assume);
    if (assume && (!out->assumed || !*out->assumed))
        return ll_fail(LL_EUSAGE, "--assume takes vllm@RELEASE, not '%s'", assume);
    if (!out->given)
        return LL_OK;
    out->version = strstr(out->given, "sha256:") ? NULL : stock_version(arena, out->given);
    if (out->version) {
        out->kind = LL_RUNTIME_STOCK;
        return *out->version ? LL_OK
                             : ll_fail(LL_EUSAGE, "'%s' names no version; write it as in vllm@0.19.0", out->given);
    }
    LL_TRY(ll_binding_find(&binding, &evidence->bindings, LL_NAMES_RUNTIME, out->given, at));
    /* A recorded runtime may have been given such a name. */
    if (!binding && sglang_version(arena, out->given)) {
        out->kind = LL_RUNTIME_STOCK;
        out->server = LL_SERVER_SGLANG;
        out->version = sglang_version(arena, out->given);
        return LL_OK;
    }
    if (binding) {
        out->digests = binding->runtime;
        ll_digests_add(&out->evidence, arena, &binding->record);
    } else {
        LL_TRY(find_digest(&out->digests, evidence, out->given));
    }
    out->kind = ll_digest_is_set(ll_runtime_primary(&out->digests)) ? LL_RUNTIME_RECORDED : LL_RUNTIME_UNRECORDED;
    out->tagged = out->kind == LL_RUNTIME_UNRECORDED ? ll_image_claimed_version(arena, out->given) : NULL;
    link_digests(&out->digests, evidence);
    describe(out, arena, evidence);
    return ll_arena_status(arena);
}

bool ll_runtime_laws(ll_law_source *out, const ll_runtime *runtime)
{
    if (runtime->server != LL_SERVER_VLLM) {
        *out = (ll_law_source){LL_LAWS_CLAIMED, NULL};
        return false;
    }
    if (runtime->kind == LL_RUNTIME_UNRECORDED) {
        *out = (ll_law_source){LL_LAWS_CLAIMED, runtime->tagged};
        return runtime->tagged;
    }
    const char *release = runtime->assumed ? runtime->assumed : ll_lineage_release(&runtime->lineage);
    *out = (ll_law_source){release || runtime->kind == LL_RUNTIME_STOCK ? LL_LAWS_STOCK : LL_LAWS_CLAIMED,
                           release ? release : runtime->version};
    if (runtime->kind == LL_RUNTIME_NOT_GIVEN)
        out->kind = LL_LAWS_UNSPECIFIED;
    return runtime->kind == LL_RUNTIME_NOT_GIVEN || out->version;
}

const char *ll_runtime_label(ll_arena *arena, const ll_runtime *runtime)
{
    const char *digest = ll_runtime_primary(&runtime->digests)->hex;
    if (runtime->kind == LL_RUNTIME_STOCK)
        return ll_format(arena, "%s %s", ll_server_names[runtime->server], runtime->version);
    if (runtime->server != LL_SERVER_VLLM)
        return ll_server_names[runtime->server];
    if (runtime->kind != LL_RUNTIME_RECORDED)
        return runtime->given;
    if (ll_starts_with(runtime->given, "sha256:") || ll_is_hex(runtime->given, 8, LL_DIGEST_LENGTH))
        return ll_format(arena, "runtime %.12s", digest);
    return ll_format(arena, "%s (%.12s)", runtime->given, digest);
}
