#include "core/records/runtime_intake.h"

#include "base/file.h"
#include "base/text.h"
#include "core/dossier.h"
#include "ledger/carriers.h"
#include "probes/runtime/image.h"
#include "probes/runtime/tree.h"
#include "rules/engine/kind.h"

#include <string.h>

/* One runtime on its way into the ledger. */
typedef struct {
    ll_identity_view view;
    ll_installed_files files;  /* empty where none were seen */
    const char *files_version; /* what a folder that was copied out of an image calls itself */
    ll_carriers carriers;
    ll_strings stale_names;   /* that meant it once: bound only if they mean nothing yet */
    const char *unlike_image; /* why a container does not run its image's code, or NULL */
} entry;

typedef LL_LIST(entry) entries;

static void keep_files(entry *it, ll_arena *arena, const ll_installation *installation)
{
    it->view.identity.listing = installation->listing.id;
    it->view.stock_hooks = installation->stock_hooks;
    it->files = installation->files;
    LL_PUSH(arena, it->carriers, installation->listing);
}

/* A digest that left out some of the code would be another runtime's, and not the one that a probe finds. */
static ll_status entry_of_environment(entry *out, ll_arena *arena, const char *folder)
{
    ll_installation installation;
    ll_runtime_fact *fact = &out->view.identity.fact;
    LL_TRY(ll_installation_read(&installation, arena, folder));
    if (installation.outside)
        return ll_fail(
            LL_EINVALID,
            "%s, so only its own Python can list what %s runs. Import what `loadline-probe runtime --python %s` "
            "writes, and name it with `loadline add runtime DIGEST --name NAME`",
            installation.outside, folder, ll_shell_word(arena, folder));
    ll_installation_describe(fact, &installation);
    fact->commit = ll_version_commit(arena, fact->version);
    keep_files(out, arena, &installation);
    return LL_OK;
}

/* Nothing shows that the folder is the image's, or all of it: it can raise doubts, and never make a release's laws
 * bind. */
static ll_status take_files(entry *it, ll_arena *arena, const char *folder)
{
    ll_installation installation;
    ll_runtime_fact *fact = &it->view.identity.fact;
    LL_TRY(ll_installation_read(&installation, arena, folder));
    ll_runtime_fact files = {0};
    ll_lineage lineage = {0};
    ll_installation_describe(&files, &installation);
    ll_lineage_add(&lineage, arena, &files);
    fact->overlays = files.overlays;
    if (!lineage.matching)
        fact->python_source = files.python_source;
    it->files_version = files.version;
    keep_files(it, arena, &installation);
    LL_PUSH(arena, it->view.notes, ll_format(arena, "%s is assumed to hold this runtime's files", folder));
    if (files.version && fact->version && !ll_equal(files.version, fact->version))
        LL_PUSH(arena, it->view.notes,
                ll_format(arena, "those files call themselves %s %s, and the runtime %s", ll_server_names[files.server],
                          files.version, fact->version));
    return LL_OK;
}

static entry entry_of_image(ll_arena *arena, const ll_image *image)
{
    entry it = {.view = {.identity = {.fact = image->fact,
                                      .manifests = image->manifests,
                                      .tags = image->tags,
                                      .inspected = image->kept.id},
                         .mounts = image->mounts,
                         .notes = image->notes}};
    LL_PUSH(arena, it.carriers, image->kept);
    ll_strings *names = image->container ? &it.stale_names : &it.view.names;
    LL_EACH (tag, image->tags)
        LL_PUSH(arena, *names, *tag);
    if (image->mounts.count)
        it.unlike_image = ll_format(arena, "%s is mounted over this container's code", image->mounts.items[0]);
    else if (image->changed_by)
        it.unlike_image = ll_format(arena, "this container runs `%s` as it starts", image->changed_by);
    if (image->container && !it.unlike_image)
        LL_PUSH(arena, it.view.names, image->container);
    else if (image->container)
        LL_PUSH(arena, it.view.notes,
                ll_format(arena,
                          "%s, so it is not its image and its name was not recorded. To record what it runs:\n"
                          "$ loadline-probe runtime -- docker exec -i %s python3",
                          it.unlike_image, ll_shell_word(arena, image->container)));
    return it;
}

/* A runtime that the ledger knows can be given a name, a provenance or a comparison. */
static ll_status entry_of_known(entry *out, ll_session *session, const char *given)
{
    ll_dossier dossier = {.session = session};
    ll_runtime known;
    LL_TRY(ll_dossier_runtime(&known, &dossier, given, NULL, ll_now()));
    if (known.kind != LL_RUNTIME_RECORDED)
        return ll_fail(LL_ENOTFOUND,
                       "'%s' is not a file, a folder or a recorded runtime; for an image, run: docker inspect %s | "
                       "loadline add runtime -",
                       given, ll_shell_word(session->arena, given));
    *out = (entry){.view.identity.fact = {.digests = known.digests, .version = known.version, .commit = known.commit}};
    return LL_OK;
}

static ll_status read_entries(entries *out, ll_session *session, const char *given)
{
    ll_arena *arena = session->arena;
    ll_images images;
    entry it = {0};
    if (ll_exists(given) && ll_starts_with(ll_path_name(given), "python") &&
        ll_equal(ll_path_name(ll_path_folder(arena, given)), "bin"))
        given = ll_path_folder(arena, ll_path_folder(arena, given));
    if (!ll_equal(given, "-") && !ll_exists(given)) {
        LL_TRY(entry_of_known(&it, session, given));
        LL_PUSH(arena, *out, it);
    } else if (ll_is_folder(given) && !ll_is_oci_layout(arena, given)) {
        LL_TRY(entry_of_environment(&it, arena, given));
        LL_PUSH(arena, *out, it);
    } else {
        LL_TRY(ll_images_read(&images, arena, given));
        LL_EACH (image, images)
            LL_PUSH(arena, *out, entry_of_image(arena, image));
    }
    return ll_arena_status(arena);
}

static ll_status take_provenance(ll_identity *identity, ll_arena *arena, const char *path)
{
    ll_span text;
    ll_provenance *provenance = ll_arena_alloc(arena, 1, sizeof *provenance);
    if (!provenance)
        return ll_fail_memory();
    LL_TRY(ll_file_read_text(&text, arena, path, 16 * LL_MIB));
    ll_status status = ll_provenance_find(provenance, arena, text, &identity->fact.digests);
    for (size_t i = 0; status == LL_ENOTFOUND && i < identity->manifests.count; i++) {
        identity->fact.digests.of[LL_IMAGE_MANIFEST] = identity->manifests.items[i];
        status = ll_provenance_find(provenance, arena, text, &identity->fact.digests);
    }
    LL_TRY_IN(status, "%s", path);
    identity->provenance = provenance;
    identity->fact.commit = provenance->commit;
    return LL_OK;
}

/* A probe of the runtime has listed its files already. */
static ll_status recall_files(entry *it, ll_session *session)
{
    ll_dossier dossier = {.session = session};
    ll_runtime known;
    ll_span listing;
    ll_installation installation;
    ll_identity *identity = &it->view.identity;
    LL_TRY(ll_dossier_describe(&known, &dossier, &identity->fact.digests));
    identity->listing = known.digests.of[LL_INSTALLED_FILES];
    if (!ll_digest_is_set(&identity->listing))
        return ll_fail(
            LL_EINVALID,
            "--source needs the runtime's files: import what loadline-probe runtime found in it, or give --files DIR");
    LL_TRY(ll_carrier_get(&listing, session->arena, session->ledger, &identity->listing));
    LL_TRY(ll_installation_parse(&installation, session->arena, listing));
    it->files = installation.files;
    LL_EACH (fact, dossier.evidence.runtimes)
        if (ll_digest_same(&fact->digests.of[LL_INSTALLED_FILES], &identity->listing) && fact->strength == LL_MEASURED)
            identity->fact.overlays = fact->overlays;
    identity->fact.version = known.version ? known.version : identity->fact.version;
    identity->fact.commit = identity->fact.commit ? identity->fact.commit : known.commit;
    return LL_OK;
}

static ll_status compare(entry *it, ll_session *session, const char *repository, const char *revision)
{
    ll_identity *identity = &it->view.identity;
    if (!it->files.count)
        LL_TRY(recall_files(it, session));
    const char *version = it->files_version ? it->files_version : identity->fact.version;
    revision = revision ? revision : identity->fact.commit;
    revision = revision ? revision : ll_version_commit(session->arena, version);
    if (!revision && !version)
        return ll_fail(LL_EINVALID, "the runtime claims no commit or version to compare with; name one with --commit");
    if (!revision)
        revision = ll_format(session->arena, "v%.*s", (int)strcspn(version, "+"), version);
    return ll_tree_compare(&identity->compared, session->arena, repository, revision, &it->files);
}

static ll_status amend(entry *it, ll_session *session, const ll_runtime_offer *offer)
{
    LL_EACH (name, offer->names) {
        if (it->unlike_image)
            return ll_fail(LL_EINVALID, "%s, so '%s' would not mean its image; probe the container instead",
                           it->unlike_image, *name);
        ll_release stock = ll_release_named(session->arena, *name);
        if (!**name || (stock.version && ll_engines[stock.server]->assess) || ll_starts_with(*name, "sha256:"))
            return ll_fail(LL_EUSAGE, "'%s' cannot be a name: --runtime would not read it as one", *name);
        if (!ll_strings_have(&it->view.names, *name))
            LL_PUSH(session->arena, it->view.names, *name);
    }
    if (offer->files)
        LL_TRY(take_files(it, session->arena, offer->files));
    if (offer->provenance)
        LL_TRY(take_provenance(&it->view.identity, session->arena, offer->provenance));
    return offer->source ? compare(it, session, offer->source, offer->commit) : LL_OK;
}

static ll_status store(entry *it, ll_session *session)
{
    ll_identity_view *view = &it->view;
    ll_record record;
    LL_TRY(ll_carriers_put(session->arena, session->ledger, &it->carriers));
    LL_TRY(ll_session_record(&record, &view->added, session, ll_identity_draft(session->arena, &view->identity)));
    view->record = record.id;
    LL_EACH (name, it->stale_names) {
        const ll_binding *meaning = NULL;
        if (ll_session_meaning(&meaning, session, LL_NAMES_RUNTIME, *name, ll_now()) == LL_OK && !meaning)
            LL_PUSH(session->arena, view->names, *name);
    }
    LL_EACH (name, view->names)
        LL_TRY(ll_session_bind(
            session, &(ll_binding){.name = *name, .what = LL_NAMES_RUNTIME, .runtime = view->identity.fact.digests}));
    return LL_OK;
}

/* A tag of an image for several platforms names all of them, so it is bound to none. */
static ll_status store_all(entries *all, ll_session *session)
{
    ll_strings seen = {0}, shared = {0};
    LL_EACH (it, *all)
        LL_EACH (name, it->view.names) {
            ll_strings *among = ll_strings_have(&seen, *name) ? &shared : &seen;
            LL_PUSH(session->arena, *among, *name);
        }
    LL_EACH (it, *all) {
        ll_strings own = {0};
        LL_EACH (name, it->view.names)
            if (!ll_strings_have(&shared, *name))
                LL_PUSH(session->arena, own, *name);
        it->view.names = own;
        LL_TRY(store(it, session));
    }
    return LL_OK;
}

static const char *flag_for_one(const ll_runtime_offer *offer)
{
    return offer->names.count  ? "name"
           : offer->files      ? "files"
           : offer->provenance ? "provenance"
           : offer->source     ? "source"
                               : NULL;
}

ll_status ll_runtimes_add(ll_identity_views *out, ll_session *session, const ll_runtime_offer *offer)
{
    ll_dossier dossier = {.session = session};
    entries all = {0};
    *out = (ll_identity_views){0};
    LL_TRY(read_entries(&all, session, offer->given));
    if (all.count > 1 && flag_for_one(offer))
        return ll_fail(LL_EINVALID, "%s describes %zu runtimes, and --%s is for one", offer->given, all.count,
                       flag_for_one(offer));
    LL_EACH (it, all)
        LL_TRY(amend(it, session, offer));
    LL_TRY(ll_ledger_begin(session->ledger));
    LL_TRY(ll_ledger_end(session->ledger, store_all(&all, session)));
    LL_EACH (it, all) {
        const ll_trusted_key *builder = ll_session_builder(session, &it->view.identity);
        it->view.builder = builder ? builder->name : NULL;
        LL_TRY(ll_dossier_describe(&it->view.runtime, &dossier, &it->view.identity.fact.digests));
        LL_PUSH(session->arena, *out, it->view);
    }
    return ll_arena_status(session->arena);
}
