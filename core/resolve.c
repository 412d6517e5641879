#include "core/resolve.h"

#include "base/caller.h"
#include "base/file.h"
#include "base/secrets.h"
#include "base/text.h"
#include "core/checkpoint_store.h"
#include "ledger/paths.h"
#include "probes/checkpoint/disk.h"
#include "probes/checkpoint/hub.h"
#include "probes/checkpoint/hub_settings.h"
#include "probes/checkpoint/no_weights.h"
#include "probes/checkpoint/safetensors_model.h"
#include "receipts/canonical.h"
#include "rules/estimate.h"
#include "rules/rebinding.h"

#include <string.h>

enum {
    SHORTEST_COMMIT = 7,
    SHORTEST_ID = 8
};

/* `fingerprint`, if set, lets the next run skip the headers. */
static ll_status observe(ll_checkpoint *out, ll_session *session, const ll_source *source, const ll_digest *fingerprint)
{
    ll_observation seen;
    LL_TRY(ll_checkpoint_observe(&seen, session->arena, source));
    if (!ll_session_may_write(session)) /* which serves if the ledger has these very headers already */
        return ll_checkpoint_store(out, session, &seen);
    LL_TRY(ll_ledger_begin(session->ledger));
    ll_status status = ll_checkpoint_store(out, session, &seen);
    if (status == LL_OK && ll_digest_is_set(fingerprint))
        status = ll_ledger_remember(session->arena, session->ledger, source->location, fingerprint, &out->manifest_id);
    return ll_ledger_end(session->ledger, status);
}

static bool may_estimate(const ll_model_request *request)
{
    return request->as || request->may_estimate;
}

static ll_status from_config(ll_checkpoint *out, ll_arena *arena, const ll_source *source, ll_as as)
{
    ll_observation seen;
    LL_TRY(ll_safetensors_observe_configs(&seen, arena, source));
    *out = (ll_checkpoint){.name = source->location,
                           .revision = source->origin == LL_ORIGIN_HUB ? source->commit : NULL,
                           .manifest = seen.manifest,
                           .config = seen.config,
                           .quant_config = seen.quant_config};
    return ll_estimate_make(out, arena, as);
}

static void warn_of_absent_weights(ll_checkpoint *estimated, ll_arena *arena, const char *why)
{
    ll_warn(&estimated->estimate.warnings, arena, LL_WARN_WEIGHTS_ABSENT, "%s%s", why,
            estimated->estimate.as ? "" : " --fail-on passes on this estimate only with --as config.");
}

static ll_status from_lone_config(ll_checkpoint *out, ll_arena *arena, const ll_source *source, ll_as as)
{
    LL_TRY(from_config(out, arena, source, as));
    if (as <= LL_AS_CONFIG && ll_no_weights_but_config(arena, source, false))
        warn_of_absent_weights(out, arena,
                               "It has a config.json but no weights, and cannot start until they are there.");
    return LL_OK;
}

static ll_status from_disk(ll_checkpoint *out, ll_session *session, const char *path)
{
    ll_source source;
    ll_digest fingerprint, manifest;
    LL_TRY(ll_disk_open(&source, &fingerprint, session->arena, path));
    LL_TRY(ll_ledger_recall(&manifest, session->arena, session->ledger, source.location, &fingerprint));
    ll_status status = ll_digest_is_set(&manifest) ? ll_checkpoint_load(out, session, &manifest) : LL_ENOTFOUND;
    /* That table is not signed, so it can point only at a manifest of this very path. */
    if (status == LL_ENOTFOUND || (status == LL_OK && !ll_equal(out->name, source.location)))
        return observe(out, session, &source, &fingerprint);
    out->recalled = true;
    return status;
}

/* To name the config.json itself is to ask for an estimate, where no weights lie beside it. */
static ll_status from_path(ll_checkpoint *out, ll_session *session, const char *path, const ll_model_request *request)
{
    ll_source source;
    ll_digest fingerprint;
    ll_status status = from_disk(out, session, path);
    if (status == LL_OK || !may_estimate(request))
        return status;
    const char *why = ll_format(session->arena, "%s", ll_error());
    ll_as as = !request->as && ll_equal(ll_path_name(path), "config.json") ? LL_AS_CONFIG : request->as;
    if (ll_disk_open(&source, &fingerprint, session->arena, path) == LL_OK &&
        ll_no_weights_but_config(session->arena, &source, as != LL_AS_NOT_GIVEN))
        return from_lone_config(out, session->arena, &source, as);
    return ll_fail(status, "%s", why);
}

static ll_status from_name(ll_checkpoint *out, ll_session *session, const char *name, ll_time at)
{
    const ll_binding *binding = NULL;
    ll_digest id;
    LL_TRY(ll_session_meaning(&binding, session, LL_NAMES_CHECKPOINT, name, at));
    if (binding)
        return ll_checkpoint_load(out, session, &binding->manifest);
    if (!ll_is_hex(name, SHORTEST_ID, LL_DIGEST_LENGTH))
        return LL_ENOTFOUND;
    LL_TRY(ll_ledger_complete_id(&id, session->arena, session->ledger, name));
    return ll_checkpoint_load(out, session, &id);
}

static const char *revision_of(const ll_hub_id *id)
{
    return id->revision ? id->revision : "main";
}

static const char *branch_name(ll_arena *arena, const ll_hub_id *id)
{
    return ll_format(arena, "%s@%s", id->repository, revision_of(id));
}

static ll_status from_hub(ll_checkpoint *out, ll_session *session, ll_hub *hub, const ll_hub_id *id, const char *commit,
                          const ll_model_request *request)
{
    ll_source source;
    ll_status status = ll_checkpoint_find_commit(out, session, id->repository, commit);
    if (status == LL_ENOTFOUND) {
        LL_TRY(ll_hub_open(&source, session->arena, hub, id->repository, commit));
        if (may_estimate(request) && ll_no_weights_but_config(session->arena, &source, request->as != LL_AS_NOT_GIVEN))
            return from_lone_config(out, session->arena, &source, request->as);
        if (!ll_equal(source.location, id->repository)) /* a GGUF model is filed under its file's name */
            status = ll_checkpoint_find_commit(out, session, source.location, commit);
        if (status == LL_ENOTFOUND)
            status = observe(out, session, &source, &(ll_digest){{0}});
    }
    if (status != LL_OK || out->kind == LL_CHECKPOINT_DISPUTED || !ll_session_may_write(session) ||
        (id->revision && ll_starts_with(commit, id->revision) && ll_equal(out->name, id->repository)))
        return status;
    ll_binding binding = {
        .name = branch_name(session->arena, id), .what = LL_NAMES_CHECKPOINT, .manifest = out->manifest_id};
    LL_TRY(ll_ledger_begin(session->ledger));
    status = ll_ledger_end(session->ledger, ll_session_bind(session, &binding));
    if (status == LL_EINVALID) /* the name only serves when offline, and this answer is the Hub's own */
        ll_notice(ll_error());
    return status == LL_EINVALID ? LL_OK : status;
}

/* LL_ENOTFOUND if nothing stands in. A damaged copy never does: it says nothing about the revision. */
static ll_status without_hub(ll_checkpoint *out, ll_session *session, const ll_hub_id *id, ll_time at)
{
    ll_status status = from_name(out, session, branch_name(session->arena, id), at);
    const char *snapshot = ll_cache_snapshot(session->arena, id->repository, revision_of(id));
    if (snapshot && (status == LL_ENOTFOUND || (status == LL_OK && out->kind != LL_CHECKPOINT_READ))) {
        if (from_disk(out, session, snapshot) != LL_OK)
            return ll_wrap(LL_ERROR, "the Hub cannot be reached, and its cache does not serve");
        if (out->kind != LL_CHECKPOINT_READ)
            return ll_fail(LL_ERROR, "the Hub cannot be reached, and the cached copy of %s is incomplete: %s %s",
                           id->repository, out->manifest.damage.items[0].file, out->manifest.damage.items[0].text);
        return LL_OK;
    }
    return status == LL_OK && out->kind != LL_CHECKPOINT_READ ? LL_ENOTFOUND : status;
}

/* Only a copy that is here stands in, since the engine can fetch no other. A failure repeats `why`. */
static ll_status from_cache(ll_checkpoint *out, ll_warnings *warnings, ll_session *session, const char *repository,
                            const char *revision, const char *why)
{
    ll_checkpoint recorded;
    const char *snapshot = ll_cache_snapshot(session->arena, repository, revision);
    if (!snapshot)
        return ll_fail(LL_ENOTFOUND, "%s", why);
    if (from_disk(out, session, snapshot) != LL_OK || out->kind != LL_CHECKPOINT_READ)
        return ll_fail(LL_ENOTFOUND, "%s. The cached copy in %s is incomplete", why, snapshot);
    /* The Hub's own record of that commit has the weights' digests, which the copy lacks until it is sealed. */
    if (out->manifest.commit &&
        ll_checkpoint_find_commit(&recorded, session, repository, out->manifest.commit) == LL_OK &&
        recorded.kind == LL_CHECKPOINT_READ && ll_digest_same(&recorded.layout.digest, &out->layout.digest))
        *out = recorded;
    ll_warn(warnings, session->arena, LL_WARN_HUB_NOT_CONSULTED,
            "The Hub did not serve it, so this is the cached copy in %s. An engine on a host without that copy will "
            "not get the model (%s).",
            snapshot, why);
    return LL_OK;
}

/* The config of a gated repository, from the Hub if it gives that much, or else from the cache. */
static ll_status from_gated(ll_checkpoint *out, ll_arena *arena, ll_hub *hub, const ll_hub_id *id, const char *commit,
                            ll_as as)
{
    ll_source source;
    ll_digest fingerprint;
    if (commit && ll_hub_open(&source, arena, hub, id->repository, commit) == LL_OK && !source.only &&
        from_config(out, arena, &source, as) == LL_OK)
        return LL_OK;
    const char *snapshot = ll_cache_snapshot(arena, id->repository, commit ? commit : revision_of(id));
    if (!snapshot || ll_disk_open(&source, &fingerprint, arena, snapshot) != LL_OK ||
        !ll_no_weights_but_config(arena, &source, false))
        return LL_ENOTFOUND;
    LL_TRY(from_config(out, arena, &source, as));
    out->name = id->repository;
    out->revision = source.commit;
    return LL_OK;
}

static void warn_of_reference(ll_warnings *warnings, ll_arena *arena, const ll_hub_id *id)
{
    const char *path = ll_cache_untidy_reference(arena, id->repository, revision_of(id));
    if (path)
        ll_warn(warnings, arena, LL_WARN_ENGINE_CANNOT_READ,
                "%s holds more than its commit, such as a line end, so an engine that is offline will not find this "
                "snapshot. Write the digits alone.",
                path);
}

static ll_status from_reports(ll_checkpoint *out, ll_session *session, const ll_hub_id *id, const ll_evidence *reports)
{
    if (!reports)
        return LL_ENOTFOUND;
    LL_TRY(ll_checkpoint_from_reports(out, session->arena, reports, id->repository, id->revision));
    return out->kind == LL_CHECKPOINT_UNRECORDED ? LL_ENOTFOUND : LL_OK;
}

static bool is_chosen(const ll_checkpoint *checkpoint, const ll_model_request *request)
{
    for (size_t i = 0; request->chosen && i < request->chosen->count; i++)
        LL_EACH (id, checkpoint->evidence)
            if (ll_digest_same(id, &request->chosen->items[i].id))
                return true;
    return false;
}

static ll_status from_id(ll_checkpoint *out, ll_warnings *warnings, ll_session *session, const ll_hub_id *id,
                         const ll_model_request *request)
{
    ll_arena *arena = session->arena;
    bool pinned = id->revision && ll_is_hex(id->revision, SHORTEST_COMMIT, LL_DIGEST_LENGTH),
         bare = !strchr(id->repository, '/');
    /* A commit never changes, so what is recorded of it needs no network. */
    ll_status status = pinned ? ll_checkpoint_find_commit(out, session, id->repository, id->revision) : LL_ENOTFOUND;
    if (status == LL_ENOTFOUND && pinned && from_reports(out, session, id, request->reports) == LL_OK &&
        is_chosen(out, request))
        return LL_OK;
    if (status != LL_ENOTFOUND)
        return status;

    ll_hub *hub = NULL;
    const char *commit = NULL;
    ll_status refusal = ll_hub_new(&hub, arena);
    bool offline = refusal == LL_EUNREACHABLE;
    if (refusal == LL_OK)
        refusal = ll_hub_resolve(&commit, arena, hub, id);
    commit = refusal == LL_OK ? commit : NULL;
    if (refusal == LL_OK)
        refusal = from_hub(out, session, hub, id, commit, request);
    if (refusal == LL_OK)
        return LL_OK;

    const char *why = ll_format(arena, "%s", ll_error());
    if (ll_hub_denied(hub) || (commit && refusal == LL_EUNREACHABLE)) {
        if (from_cache(out, warnings, session, id->repository, commit ? commit : revision_of(id), why) == LL_OK) {
            if (!commit)
                warn_of_reference(warnings, arena, id);
            return LL_OK;
        }
        why = ll_format(arena, "%s", ll_error());
    }
    if (ll_hub_gated(hub) && may_estimate(request) && from_gated(out, arena, hub, id, commit, request->as) == LL_OK) {
        warn_of_absent_weights(out, arena,
                               ll_format(arena,
                                         "The repository is gated, so its weights were not read. The engine needs a "
                                         "token too: ask for access at " LL_HUB_ADDRESS "/%s, and set HF_TOKEN.",
                                         id->repository));
        return LL_OK;
    }
    if (commit)
        return ll_fail(refusal, "%s", why);
    status = refusal == LL_EUNREACHABLE ? without_hub(out, session, id, request->at) : LL_ENOTFOUND;
    if (status == LL_OK && out->manifest.origin == LL_ORIGIN_DISK)
        warn_of_reference(warnings, arena, id);
    if (status == LL_ENOTFOUND)
        status = from_reports(out, session, id, request->reports);
    if (status == LL_OK)
        ll_warn(warnings, arena, LL_WARN_HUB_NOT_CONSULTED,
                "The Hub gave nothing, so this is %s as it was recorded (%s).", ll_checkpoint_label(arena, out), why);
    if (status != LL_ENOTFOUND)
        return status;
    /* A failed download is an error. A name that is no repository, or was never to be fetched, merely has no record. */
    if (!request->reports || !(offline || bare))
        return ll_fail(refusal, "%s is not a path here, and %s%s", request->model,
                       refusal == LL_EUNREACHABLE ? "has no record: " : "", why);
    *out = (ll_checkpoint){.name = id->repository, .revision = id->revision};
    ll_warn(warnings, arena, LL_WARN_HUB_NOT_CONSULTED, "The Hub gave nothing for it (%s).", why);
    return LL_OK;
}

/* A name means one observation. Its folder may have moved on, and that is what would be served. */
static void warn_if_changed(ll_warnings *warnings, ll_session *session, const ll_checkpoint *named, const char *name)
{
    ll_checkpoint now;
    if (named->manifest.origin != LL_ORIGIN_DISK || !ll_caller_current()->may.read_paths || !ll_exists(named->name))
        return;
    bool read = from_disk(&now, session, named->name) == LL_OK && now.kind == LL_CHECKPOINT_READ;
    if (read && ll_digest_same(&now.layout.digest, &named->manifest.layout))
        return;
    const char *text =
        ll_format(session->arena, "This is '%s' as it was recorded, and %s %s now. Give that path to check its files.",
                  name, named->name, read ? "holds another checkpoint" : "is damaged or unreadable");
    LL_PUSH(session->arena, *warnings, (ll_warning){LL_WARN_FILES_CHANGED, text, .would_refuse = !read});
}

/* vLLM passes over --revision for a plain folder. A copy of a known commit must not answer for another. */
static ll_status check_revision(const ll_checkpoint *checkpoint, ll_arena *arena, const char *revision)
{
    const ll_manifest *manifest = &checkpoint->manifest;
    if (!revision || !manifest->commit || ll_starts_with(manifest->commit, revision))
        return LL_OK;
    const char *snapshot = ll_cache_snapshot(arena, manifest->repository, revision);
    if (snapshot && ll_ends_with(snapshot, manifest->commit))
        return LL_OK;
    return ll_fail(LL_EUSAGE, "%s is commit %.7s, not --revision %s; name that snapshot or the Hub id",
                   checkpoint->name, manifest->commit, revision);
}

/* An address may be signed, or hold a password. */
static const char *without_secrets(ll_arena *arena, const char *model)
{
    const char *shown = ll_copy(arena, model, strcspn(model, "?"));
    return ll_redact_shapes(&shown, arena) == LL_OK ? shown : "the model";
}

static ll_status find(ll_checkpoint *out, ll_warnings *warnings, ll_session *session, const ll_model_request *request)
{
    ll_hub_id id;
    const char *model = ll_path_expand(session->arena, request->model);
    const char *path = ll_equal(request->folder, ".") ? model : ll_path_join(session->arena, request->folder, model);
    if (!*model)
        return ll_fail(LL_EUSAGE, "the model's name is empty");
    bool may_read = ll_caller_current()->may.read_paths, exists = may_read && ll_disk_has(session->arena, path);
    ll_status status = exists               ? from_path(out, session, path, request)
                       : strchr(model, '@') ? LL_ENOTFOUND
                                            : from_name(out, session, model, request->at);
    if (!exists && status == LL_OK) {
        ll_bindings bindings;
        LL_TRY(ll_session_bindings(&bindings, session, model));
        ll_rebinding_warn(warnings, session->arena, &bindings, LL_NAMES_CHECKPOINT, model, request->at);
        warn_if_changed(warnings, session, out, model);
    }
    if (exists || status != LL_ENOTFOUND)
        return status == LL_OK ? check_revision(out, session->arena, request->revision) : status;
    status = ll_hub_id_read(&id, session->arena, model);
    if (status == LL_ENOTFOUND && !may_read)
        return ll_fail(LL_ERROR, "%s is no Hub id or recorded name, and this session may not read local paths",
                       without_secrets(session->arena, model));
    if (status == LL_ENOTFOUND)
        return from_disk(out, session, path); /* which says why it cannot be opened */
    if (status != LL_OK)
        return ll_fail(LL_ERROR, "%s is not a path here, and %s", without_secrets(session->arena, model), ll_error());
    if (id.revision && request->revision && !ll_equal(id.revision, request->revision))
        return ll_fail(LL_EUSAGE, "%s and --revision %s name two revisions", model, request->revision);
    id.revision = id.revision ? id.revision : request->revision;
    LL_TRY(from_id(out, warnings, session, &id, request));
    if (out->kind == LL_CHECKPOINT_DISPUTED && !request->reports)
        return ll_fail(LL_ERROR,
                       "the manifests of %s disagree; `loadline list` shows them, and `loadline retract` withdraws one",
                       model);
    return LL_OK;
}

ll_status ll_resolve_model(ll_checkpoint *out, ll_warnings *warnings, ll_session *session,
                           const ll_model_request *request)
{
    LL_TRY(find(out, warnings, session, request));
    if (!request->as || (out->kind != LL_CHECKPOINT_READ && out->kind != LL_CHECKPOINT_REPORTED))
        return LL_OK; /* so a damaged copy stays damaged, whatever was asked */
    if (out->kind == LL_CHECKPOINT_REPORTED) {
        ll_span config = {0};
        LL_TRY(out->report.config ? ll_canonical(&config, session->arena, out->report.config) : LL_OK);
        *out = (ll_checkpoint){.name = out->name, .revision = out->revision, .config = config};
    }
    return ll_estimate_make(out, session->arena, request->as);
}

ll_status ll_resolve_confirm(ll_session *session, const ll_checkpoint *checkpoint)
{
    ll_source source;
    ll_digest fingerprint;
    ll_observation seen;
    if (checkpoint->kind != LL_CHECKPOINT_READ || !checkpoint->recalled)
        return LL_OK;
    LL_EACH (id, session->confirmed)
        if (ll_digest_same(id, &checkpoint->manifest_id))
            return LL_OK;
    LL_TRY(ll_disk_open(&source, &fingerprint, session->arena, checkpoint->name));
    LL_TRY(ll_checkpoint_observe(&seen, session->arena, &source));
    if (!ll_digest_same(&seen.manifest.layout, &checkpoint->layout.digest))
        return ll_fail(LL_ERROR,
                       "%s is not as the ledger's index says: it has just changed, or the index was edited; run "
                       "`loadline rebuild`",
                       checkpoint->name);
    LL_PUSH(session->arena, session->confirmed, checkpoint->manifest_id);
    return LL_OK;
}
