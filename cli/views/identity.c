#include "cli/views/identity.h"

#include "base/text.h"
#include "cli/common/print.h"

enum {
    COLUMN = 19,
    MOST_FILES_SHOWN = 8
};

static ll_strings unproven(ll_arena *arena, const ll_identity_view *view)
{
    const ll_identity *identity = &view->identity;
    ll_strings list = {0};
    if (identity->provenance && !view->builder)
        LL_PUSH(arena, list, "the provenance: no Ed25519 key with the builder role in the policy signed it");
    else if (identity->provenance && !identity->provenance->fetched)
        LL_PUSH(arena, list, "the provenance's commit: the builder was handed a local folder, and did not fetch it");
    if (identity->compared.commit) {
        LL_PUSH(arena, list,
                "that the compiled libraries, the vendored files and the other packages come from this commit");
        LL_PUSH(arena, list, "that the repository is vLLM's own, and that nothing is mounted or patched in at launch");
    }
    return list;
}

static void print_list(ll_buffer *out, const char *label, const ll_strings *list)
{
    for (size_t i = 0; i < ll_min(list->count, MOST_FILES_SHOWN); i++)
        ll_print_item(out, i ? "" : label, COLUMN, list->items[i]);
    if (list->count > MOST_FILES_SHOWN)
        ll_print_item(out, "", COLUMN,
                      ll_format(out->arena, "and %zu more; --json lists them", list->count - MOST_FILES_SHOWN));
}

static void print_comparison(ll_buffer *out, const ll_tree_comparison *compared)
{
    ll_print_item(out, "compared", COLUMN,
                  ll_format(out->arena, "%s equal to commit %.12s",
                            ll_plural(out->arena, compared->same, "Python file"), compared->commit));
    print_list(out, "patched", &compared->patched);
    print_list(out, "added", &compared->added);
    print_list(out, "removed", &compared->removed);
}

void ll_identity_print_head(ll_buffer *out, const ll_runtime_digests *digests, const ll_strings *names,
                            const ll_runtime *runtime)
{
    static const char *const kinds[LL_RUNTIME_DIGEST_KINDS] = {"config id", "manifest", "installed files"};
    for (size_t kind = 0; kind < LL_RUNTIME_DIGEST_KINDS; kind++)
        if (ll_digest_is_set(&digests->of[kind]))
            ll_print_item(out, kinds[kind], COLUMN, ll_format(out->arena, "sha256:%s", digests->of[kind].hex));
    print_list(out, "names", names);
    ll_print_item(out, "source", COLUMN, ll_runtime_source_text(out->arena, runtime));
}

void ll_identity_print(ll_buffer *out, const ll_identity_view *view)
{
    ll_arena *arena = out->arena;
    const ll_identity *identity = &view->identity;
    const ll_runtime_fact *fact = &identity->fact;
    ll_buffer_printf(out, "%s runtime %.12s as %.12s.\n\n", view->added ? "Recorded" : "Already recorded",
                     ll_runtime_primary(&fact->digests)->hex, view->record.hex);
    ll_identity_print_head(out, &fact->digests, &view->names, &view->runtime);
    if (identity->provenance)
        ll_print_item(out, "provenance", COLUMN,
                      ll_format(arena, "%s at %.12s%s%s", identity->provenance->repository,
                                identity->provenance->commit, view->builder ? ", signed by " : "",
                                view->builder ? view->builder : ""));
    else if (fact->commit)
        ll_print_item(out, "claimed commit", COLUMN, fact->commit);
    if (identity->compared.commit)
        print_comparison(out, &identity->compared);
    print_list(out, "start-up hooks", &fact->overlays);
    print_list(out, "mounted over", &view->mounts);
    ll_strings open = unproven(arena, view);
    print_list(out, "unproven", &open);
    print_list(out, "note", &view->notes);
}

static json_t *source_json(ll_arena *arena, const ll_identity_view *view)
{
    const ll_identity *identity = &view->identity;
    const ll_provenance *provenance = identity->provenance;
    const ll_tree_comparison *compared = &identity->compared;
    ll_strings open = unproven(arena, view);
    json_t *attested = provenance ? json_pack("{ss ss ss? ss?}", "repository", provenance->repository, "commit",
                                              provenance->commit, "ref", provenance->ref, "signed_by", view->builder)
                                  : NULL;
    json_t *comparison =
        compared->commit
            ? json_pack("{ss so so so so}", "commit", compared->commit, "same", ll_json_integer(compared->same),
                        "patched", ll_json_strings(&compared->patched), "added", ll_json_strings(&compared->added),
                        "removed", ll_json_strings(&compared->removed))
            : NULL;
    return json_pack("{ss ss? ss? ss? so? so? so so so so}", "standing", ll_source_standing_name(view->runtime.source),
                     "version", view->runtime.version, "commit", identity->fact.commit, "release",
                     ll_lineage_release(&view->runtime.lineage), "provenance", attested, "compared", comparison,
                     "hooks", ll_json_strings(&identity->fact.overlays), "stock_hooks",
                     ll_json_strings(&view->stock_hooks), "mounts", ll_json_strings(&view->mounts), "unproven",
                     ll_json_strings(&open));
}

json_t *ll_identity_json(ll_arena *arena, const ll_identity_view *view)
{
    const ll_runtime_digests *digests = &view->identity.fact.digests;
    return json_pack(
        "{ss ss sb ss so so so so so}", "id", ll_format(arena, "sha256:%s", ll_runtime_primary(digests)->hex), "record",
        view->record.hex, "added", view->added, "strength", ll_strength_name(LL_REPORTED), "digests",
        ll_runtime_digests_put(json_object(), digests), "tags", ll_json_strings(&view->identity.tags), "names",
        ll_json_strings(&view->names), "source", source_json(arena, view), "notes", ll_json_strings(&view->notes));
}
