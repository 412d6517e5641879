#include "core/attachments.h"

#include "base/caller.h"
#include "base/file.h"
#include "base/text.h"
#include "core/resolve.h"
#include "probes/checkpoint/adapter.h"
#include "probes/checkpoint/disk.h"
#include "probes/checkpoint/hub.h"

#include <string.h>

/* Rows that name the same places share one reading. */
struct ll_attached {
    const char *places;
    ll_attachments read;
};

static bool is_adapter(const ll_input *input)
{
    return ll_equal(input->option, "lora-modules");
}

static bool is_draft(const ll_input *input)
{
    return ll_equal(input->option, "speculative-config") || ll_equal(input->option, "spec-model");
}

static const char *place_of(const ll_input *input)
{
    return input->path ? input->path : input->repository;
}

/* The check may run far from the GPUs. But a machine that has the model and the adapter's parent should have it too. */
static bool is_surely_missing(ll_arena *arena, const ll_input *input, const ll_checkpoint *model)
{
    const char *parent = ll_path_folder(arena, input->name);
    return input->state == LL_INPUT_ABSENT && model->kind == LL_CHECKPOINT_READ &&
           model->manifest.origin == LL_ORIGIN_DISK && *parent == '/' && parent[1] && ll_is_folder(parent);
}

static ll_status open_repository(ll_source *out, ll_arena *arena, const ll_input *input)
{
    ll_hub_id id;
    ll_hub *hub = NULL;
    const char *commit = NULL;
    LL_TRY(ll_hub_id_read(&id, arena, input->repository));
    ll_status status = ll_hub_new(&hub, arena);
    status = status == LL_OK ? ll_hub_resolve(&commit, arena, hub, &id) : status;
    if (status == LL_OK)
        return ll_hub_open(out, arena, hub, id.repository, commit);
    const char *why = ll_format(arena, "%s", ll_error());
    const char *snapshot = ll_caller_current()->may.read_paths
                               ? ll_cache_snapshot(arena, id.repository, id.revision ? id.revision : "main")
                               : NULL;
    return snapshot ? ll_disk_open(out, &(ll_digest){{0}}, arena, snapshot) : ll_fail(status, "%s", why);
}

static ll_adapter read_adapter(ll_arena *arena, const ll_input *input, const ll_checkpoint *model)
{
    ll_source source;
    ll_adapter_files files = {0};
    if (is_surely_missing(arena, input, model))
        return (ll_adapter){LL_ADAPTER_DEFECTIVE, input->name, .problem = "does not exist"};
    if (!place_of(input))
        return (ll_adapter){LL_ADAPTER_UNREAD, input->name, .problem = "it cannot be seen from here"};
    if (input->path && !ll_is_folder(input->path))
        return (ll_adapter){LL_ADAPTER_DEFECTIVE, input->name,
                            .problem = "is a file, and must be the adapter's folder"};
    ll_status status = input->path ? ll_disk_open(&source, &(ll_digest){{0}}, arena, input->path)
                                   : open_repository(&source, arena, input);
    if (status != LL_OK || ll_adapter_files_read(&files, arena, &source) != LL_OK)
        return (ll_adapter){LL_ADAPTER_UNREAD, input->name, .problem = ll_format(arena, "%s", ll_error())};
    /* The engine would fetch what a cached copy lacks. */
    if (files.defect)
        return (ll_adapter){!input->path && source.origin == LL_ORIGIN_DISK ? LL_ADAPTER_UNREAD : LL_ADAPTER_DEFECTIVE,
                            input->name, .problem = files.defect};
    return (ll_adapter){LL_ADAPTER_READ, input->name, NULL, files.config, files.has_weights, files.tensors};
}

static ll_status read_draft(ll_attachments *out, ll_session *session, const ll_input *input, ll_time at)
{
    ll_model_request request = {place_of(input), input->path ? NULL : input->revision, ".", .at = at};
    ll_checkpoint *draft = ll_arena_alloc(session->arena, 1, sizeof *draft);
    if (!draft)
        return ll_fail_memory();
    if (!request.model)
        out->draft_problem = ll_format(session->arena, "%s cannot be seen from here", input->name);
    else if (ll_resolve_model(draft, &(ll_warnings){0}, session, &request) != LL_OK)
        out->draft_problem = ll_format(session->arena, "%s", ll_error());
    else if (draft->kind != LL_CHECKPOINT_READ || draft->layout.container == LL_GGUF)
        out->draft_problem = ll_format(session->arena, "%s is damaged, or is not in safetensors", input->name);
    else
        out->draft = draft;
    return LL_OK;
}

/* The Hub id of the model that a checkpoint in the speculators format drafts for, or NULL. */
static const char *verifier_of(ll_arena *arena, const ll_checkpoint *checkpoint)
{
    static const char key[] = "speculators_config";
    json_t *config = NULL;
    if (checkpoint->kind != LL_CHECKPOINT_READ || !checkpoint->config.size ||
        !memmem(checkpoint->config.data, checkpoint->config.size, key, sizeof key - 1) ||
        ll_json_parse_python(&config, arena, checkpoint->config) != LL_OK)
        return NULL;
    const char *name =
        json_string_value(json_object_get(json_object_get(json_object_get(config, key), "verifier"), "name_or_path"));
    return name && ll_hub_id_parse(&(ll_hub_id){0}, arena, name) ? name : NULL;
}

static ll_status read_verifier(ll_attachments *out, ll_session *session, const ll_checkpoint *speculator,
                               const char *name, ll_time at)
{
    ll_attachments found = {0};
    LL_TRY(read_draft(&found, session, &(ll_input){.name = name, .repository = name}, at));
    out->draft_problem = found.draft_problem;
    if (!found.draft)
        return LL_OK;
    ll_checkpoint *copy = ll_arena_alloc(session->arena, 1, sizeof *copy);
    if (!copy)
        return ll_fail_memory();
    *copy = *speculator;
    out->draft = copy;
    out->verifier = found.draft;
    return LL_OK;
}

ll_status ll_attachments_read(ll_candidate *candidate, ll_dossier *dossier, ll_time at)
{
    ll_arena *arena = dossier->session->arena;
    ll_attachments *out = &candidate->attached;
    ll_strings named = {0};
    *out = (ll_attachments){0};
    LL_EACH (input, candidate->inputs)
        if (is_adapter(input) || is_draft(input))
            LL_PUSH(arena, named,
                    ll_format(arena, "%s %s %s@%s %d", input->option, input->name,
                              place_of(input) ? place_of(input) : "", input->revision ? input->revision : "",
                              is_surely_missing(arena, input, &candidate->checkpoint)));
    const char *verifier = verifier_of(arena, &candidate->checkpoint);
    if (verifier)
        LL_PUSH(arena, named, ll_format(arena, "%s", candidate->checkpoint.manifest_id.hex));
    if (!named.count || !ll_engines[candidate->options.server]->assess)
        return LL_OK;
    const char *places = ll_join(arena, &named, "\n");
    LL_EACH (known, dossier->attached) {
        if (ll_equal(known->places, places)) {
            *out = known->read;
            return LL_OK;
        }
    }
    LL_EACH (input, candidate->inputs) {
        if (is_adapter(input))
            LL_PUSH(arena, out->adapters, read_adapter(arena, input, &candidate->checkpoint));
        else if (is_draft(input))
            LL_TRY(read_draft(out, dossier->session, input, at));
    }
    LL_TRY(verifier ? read_verifier(out, dossier->session, &candidate->checkpoint, verifier, at) : LL_OK);
    LL_PUSH(arena, dossier->attached, (struct ll_attached){places, *out});
    return ll_arena_status(arena);
}

void ll_attachments_cite(ll_digests *ids, ll_arena *arena, const ll_attachments *attached)
{
    const ll_checkpoint *read[] = {attached->draft, attached->verifier};
    for (size_t i = 0; i < LL_COUNT(read) && read[i]; i++)
        LL_EACH (id, read[i]->evidence)
            LL_PUSH(arena, *ids, *id);
}
