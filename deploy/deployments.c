/* From files to rows: our own format here, and Kubernetes and Compose through deploy/. */
#include "base/file.h"
#include "base/text.h"
#include "deploy/compose.h"
#include "deploy/kubernetes.h"
#include "deploy/named_files.h"
#include "deploy/request.h"
#include "receipts/fields.h"

typedef struct {
    ll_named_file named;
    const char *folder;
    ll_yaml_stream stream;
    bool is_kubernetes;
    ll_kubernetes_file objects;
    const char *error; /* why it cannot be read, with its path; or NULL */
} source;

ll_status ll_deployments_add(ll_deployments *deployments, ll_arena *arena, const ll_request *row)
{
    LL_PUSH(arena, deployments->rows, *row);
    return ll_require_at_most(deployments->rows.count, LL_MOST_ROWS, "deployments");
}

static ll_status read_own_format(ll_deployments *out, ll_arena *arena, const json_t *root, const char *folder)
{
    ll_status status = LL_OK;
    ll_budget budget = ll_budget_start(arena);
    ll_strings facts = {0};
    if (json_is_null(root))
        return ll_fail(LL_EINVALID, "it is empty, so there is nothing to check");
    ll_fields fields = ll_fields_of(&status, root);
    ll_fields_allow(fields, "facts defaults deployments");
    const json_t *defaults = ll_field_object(fields, "defaults", LL_OPTIONAL).object;
    const json_t *rows = ll_field_array(fields, "deployments", LL_OPTIONAL);
    if (json_is_string(json_object_get(root, "facts")))
        LL_PUSH(arena, facts, ll_field_text(fields, "facts", LL_REQUIRED));
    else
        facts = ll_field_strings(fields, arena, "facts");
    LL_TRY(status);
    LL_EACH (path, facts)
        LL_PUSH(arena, out->facts, ll_path_join(arena, folder, ll_path_expand(arena, *path)));
    for (size_t i = 0; i < json_array_size(rows); i++) {
        ll_request row = {.folder = folder, .number = i + 1};
        if (defaults)
            LL_TRY_IN(ll_request_read(&row, arena, defaults, LL_ROW_KEYS), "defaults");
        if (ll_request_read(&row, arena, json_array_get(rows, i), "name " LL_ROW_KEYS) != LL_OK)
            row = (ll_request){row.name, .number = i + 1, .obstacle = {ll_format(arena, "%s", ll_error()), true}};
        LL_TRY(ll_deployments_add(out, arena, &row));
        LL_TRY(ll_budget_check(&budget));
    }
    return json_array_size(rows) ? LL_OK
                                 : ll_fail(LL_EINVALID, "it lists no deployments, so there is nothing to check");
}

/* A list that grows leaves its smaller copies in the arena. */
static void make_room(ll_deployments *empty, ll_arena *arena, size_t rows)
{
    rows = ll_min(rows, LL_MOST_ROWS) + 1;
    empty->rows.items = ll_arena_alloc(arena, rows, sizeof *empty->rows.items);
    empty->rows.capacity = empty->rows.items ? rows : 0;
}

static ll_status add_containers(ll_deployments *out, ll_arena *arena, const ll_overrides *given,
                                ll_manifests *manifests)
{
    ll_deployments written = {.skipped = out->skipped};
    make_room(&written, arena, manifests->containers.count);
    LL_TRY(ll_deployed_rows(&written, manifests));
    out->skipped = written.skipped;
    if (!out->rows.count)
        make_room(out, arena, written.rows.count);
    LL_EACH (row, written.rows) {
        bool trusted = ll_request_trusted_release(arena, row, given) != NULL;
        ll_request asked = {.on = given->on, .runtime = trusted ? NULL : given->runtime, .assume = given->assume};
        if (trusted) /* then neither the flag nor an annotation replaces its image */
            row->runtime = ll_deployed_image_name(arena, row->container.spec->image);
        LL_TRY(ll_deployments_add(out, arena, row));
        LL_TRY(ll_deployed_add_as_written(out, arena, row, &asked));
    }
    return LL_OK;
}

static ll_status read_documents(ll_deployments *out, ll_arena *arena, const ll_overrides *given,
                                const ll_kubernetes_stream *all, const source *file)
{
    const json_t *first = file->stream.documents.count ? file->stream.documents.items[0] : json_null();
    ll_manifests manifests = {arena, {.arena = arena, .budget = ll_budget_start(arena)}, .folder = file->folder};
    LL_EACH (assignment, given->env) {
        ll_setting variable = ll_assignment_split(arena, *assignment);
        ll_settings_put(&manifests.unknowns.given, arena, variable.name, variable.value);
    }
    if (file->is_kubernetes) { /* where the last of a repeated key counts, and charts do repeat labels */
        LL_TRY(ll_kubernetes_read(&manifests, all, &file->objects));
        return add_containers(out, arena, given, &manifests);
    }
    if (file->named.in_folder && !ll_is_compose(first) && !json_object_get(first, "deployments") &&
        !json_object_get(first, "kind")) {
        LL_PUSH(arena, out->skipped,
                (ll_unjudged){.file = file->named.path, .why = "it is not a Kubernetes, Compose or deployments file"});
        return LL_OK;
    }
    LL_TRY(ll_yaml_require_one(&file->stream));
    if (!ll_is_compose(first))
        return read_own_format(out, arena, first, file->folder);
    LL_TRY(ll_compose_read(&manifests, first, file->named.path));
    return add_containers(out, arena, given, &manifests);
}

static ll_status parse(source *file, ll_arena *arena, ll_kubernetes_stream *all)
{
    file->folder = ll_path_folder(arena, file->named.path);
    LL_TRY(ll_yaml_read_stream(&file->stream, arena, file->named.path, file->named.content));
    LL_EACH (document, file->stream.documents) {
        /* Kustomize knows its file by name, so it may leave these two out. */
        if (ll_matches_any(arena, ll_path_name(file->named.path), "kustomization.y*ml Kustomization") &&
            json_is_object(*document) && !ll_is_kubernetes(*document) &&
            json_object_update_new(
                (json_t *)*document,
                json_pack("{ssss}", "apiVersion", "kustomize.config.k8s.io/v1beta1", "kind", "Kustomization")) != 0)
            return ll_fail_memory();
        file->is_kubernetes |= ll_is_kubernetes(*document);
    }
    if (file->is_kubernetes)
        LL_TRY_IN(ll_kubernetes_gather(&file->objects, all, arena, &file->stream, file->folder), "%s",
                  ll_path_shown(file->named.path));
    return LL_OK;
}

static const json_t *compose_services(const source *file)
{
    return file->error || file->is_kubernetes || !file->stream.documents.count
               ? NULL
               : json_object_get(file->stream.documents.items[0], "services");
}

static bool says_what_runs(const json_t *service)
{
    return json_object_get(service, "command") || json_object_get(service, "entrypoint");
}

/* A service that cannot stand alone is there to change another file's, as with `docker compose -f A -f B`. */
static const char *overlay_error(ll_arena *arena, const source *file, const source *other)
{
    const char *name = NULL;
    json_t *service = NULL;
    json_object_foreach ((json_t *)compose_services(file), name, service) {
        const json_t *base = json_object_get(compose_services(other), name);
        bool has_image = json_object_get(service, "image") || json_object_get(service, "build");
        bool beside = ll_equal(file->folder, other->folder);
        if (base && !json_object_get(service, "extends") &&
            (!has_image || (beside && says_what_runs(base) && !says_what_runs(service))) &&
            !json_object_get(base, "extends"))
            return ll_format(arena,
                             "%s: it changes the service '%s' of %s; pipe in `docker compose -f ... -f ... config`, "
                             "which merges them",
                             ll_path_shown(file->named.path), name, ll_path_shown(other->named.path));
    }
    return NULL;
}

static ll_status add_rows(ll_deployments *out, ll_arena *arena, const ll_overrides *given,
                          const ll_kubernetes_stream *all, const source *file)
{
    const char *path = file->named.path;
    size_t rows = out->rows.count, skipped = out->skipped.count;
    ll_status status =
        file->error ? ll_fail(LL_EINVALID, "%s", file->error) : read_documents(out, arena, given, all, file);
    if (status != LL_OK && !file->error)
        ll_error_prefix("%s", ll_path_shown(path));
    if (status != LL_OK && (!out->several_files || out->rows.count > LL_MOST_ROWS))
        return LL_EINVALID;
    if (status != LL_OK)
        LL_TRY(ll_deployments_add(out, arena, &(ll_request){.obstacle = {ll_format(arena, "%s", ll_error()), true}}));
    for (; rows < out->rows.count; rows++)
        out->rows.items[rows].file = path;
    for (; out->several_files && skipped < out->skipped.count; skipped++)
        out->skipped.items[skipped].file = ll_path_shown(path);
    return LL_OK;
}

ll_status ll_deployments_read(ll_deployments *out, ll_arena *arena, const ll_overrides *given,
                              const ll_named_files *named)
{
    ll_kubernetes_stream all = {0};
    LL_LIST(source) files = {0};
    *out = (ll_deployments){.several_files = named->files.count > 1};
    LL_EACH (each, named->files) {
        source file = {.named = *each};
        if (parse(&file, arena, &all) != LL_OK)
            file.error = ll_format(arena, "%s", ll_error());
        LL_PUSH(arena, files, file);
    }
    LL_EACH (file, files)
        for (size_t i = 0; i < files.count && compose_services(file); i++)
            file->error = file == &files.items[i] ? NULL : overlay_error(arena, file, &files.items[i]);
    LL_EACH (file, files)
        LL_TRY(add_rows(out, arena, given, &all, file));
    LL_EACH (folder, named->hidden)
        LL_PUSH(arena, out->skipped, (ll_unjudged){.file = *folder, .why = "it is a hidden folder"});
    return ll_arena_status(arena);
}

ll_status ll_deployments_load(ll_deployments *out, ll_arena *arena, const ll_overrides *given, const char *path)
{
    LL_TRY(ll_deployments_read(out, arena, given, &(ll_named_files){.files = {&(ll_named_file){.path = path}, 1, 1}}));
    return out->rows.count ? LL_OK : ll_fail(LL_EINVALID, "%s: " LL_NOTHING_TO_JUDGE, ll_path_shown(path));
}
