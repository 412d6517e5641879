#include "rules/runtime.h"

#include "base/text.h"

#include <string.h>
#include <strings.h>

const char *ll_image_claimed_version(ll_arena *arena, const char *image)
{
    ll_release release = ll_release_of_image(arena, image);
    return ll_engines[release.server]->assess ? release.version : NULL;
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
            runtime->server = runtime->assumed ? runtime->server : fact->server;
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
        ll_buffer_printf(&text, "; it calls itself %s %s", ll_engines[runtime->server]->name, runtime->version);
    if (lineage)
        ll_buffer_printf(&text, "; %s%s", lineage,
                         runtime->lineage.doubts.count ? "" : ", so it is checked as that release");
    return ll_buffer_text(&text);
}

ll_status ll_runtime_resolve(ll_runtime *out, ll_arena *arena, const ll_evidence *evidence, const char *given,
                             const char *assume, ll_time at)
{
    const ll_binding *binding = NULL;
    ll_release assumed = assume ? ll_release_named(arena, assume) : (ll_release){0};
    assumed = assume && !assumed.version ? ll_release_spelled(arena, assume) : assumed;
    *out = (ll_runtime){.server = assumed.server, .given = given ? given : assume, .assumed = assumed.version};
    if (assume && (!out->assumed || !*out->assumed || !ll_engines[assumed.server]->assess))
        return ll_fail(LL_EUSAGE, "--assume takes vllm@RELEASE or sglang@RELEASE, not '%s'", assume);
    if (!out->given)
        return LL_OK;
    ll_release stock = ll_release_named(arena, out->given);
    /* Older ledgers may have a runtime that is named like a release of another engine than the default one. */
    if (!stock.version || !ll_engines[stock.server]->is_default)
        LL_TRY(ll_binding_find(&binding, &evidence->bindings, LL_NAMES_RUNTIME, out->given, at));
    if (stock.version && !binding) {
        out->kind = LL_RUNTIME_STOCK;
        out->server = stock.server;
        out->version = stock.version;
        return *out->version ? LL_OK
                             : ll_fail(LL_EUSAGE, "'%s' names no version; write it as in vllm@0.19.0", out->given);
    }
    if (binding) {
        out->digests = binding->runtime;
        ll_digests_add(&out->evidence, arena, &binding->record);
    } else {
        LL_TRY(find_digest(&out->digests, evidence, out->given));
    }
    out->kind = ll_digest_is_set(ll_runtime_primary(&out->digests)) ? LL_RUNTIME_RECORDED : LL_RUNTIME_UNRECORDED;
    out->tagged = out->kind == LL_RUNTIME_UNRECORDED ? ll_image_claimed_version(arena, out->given) : NULL;
    out->server = out->tagged ? ll_release_of_image(arena, out->given).server : out->server;
    link_digests(&out->digests, evidence);
    describe(out, arena, evidence);
    return ll_arena_status(arena);
}

bool ll_runtime_laws(ll_law_source *out, const ll_runtime *runtime)
{
    if (!ll_engines[runtime->server]->assess) {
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
        return ll_format(arena, "%s %s", ll_engines[runtime->server]->name, runtime->version);
    if (!ll_engines[runtime->server]->assess || (!runtime->given && !ll_engines[runtime->server]->is_default))
        return ll_engines[runtime->server]->name;
    if (runtime->kind != LL_RUNTIME_RECORDED)
        return runtime->given;
    if (ll_starts_with(runtime->given, "sha256:") || ll_is_hex(runtime->given, 8, LL_DIGEST_LENGTH))
        return ll_format(arena, "runtime %.12s", digest);
    return ll_format(arena, "%s (%.12s)", runtime->given, digest);
}
