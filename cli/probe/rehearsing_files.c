/* The files that a rehearsal reads: what its record says of them, and which copies the engine gets in their place. */
#include "cli/probe/rehearsing.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/mint/model.h"
#include "deploy/engine_flags.h"
#include "probes/checkpoint/checkpoint.h"
#include "probes/checkpoint/disk.h"
#include "probes/checkpoint/seal.h"
#include "probes/inputs.h"
#include "probes/mint/launch_inputs.h"
#include "rules/named_inputs.h"
#include "rules/rulebook.h"

#include <string.h>

/* A flag that is only in a --config file is given again, since the command line overrides the file. */
static void redirect(ll_rehearsing *it, const ll_input *input, const char *path)
{
    ll_arena *arena = it->job.call->arena;
    const char *flag = "", *given = ll_settings_get(&it->job.options.given, input->option);
    bool found = false;
    LL_EACH (word, it->words) {
        flag = ll_word_is_flag(*word) ? *word : flag;
        const char *changed = ll_value_with_path(arena, *word, input->name, path);
        if (changed != *word && !ll_matches_any(arena, flag, "--served?model?name*")) {
            *word = changed;
            found = true;
        }
    }
    if (found || !given)
        return;
    LL_PUSH(arena, it->words, ll_option_spelled(arena, input->option));
    ll_strings values = ll_split(arena, ll_value_with_path(arena, given, input->name, path), *given == '{' ? "" : " ");
    LL_EACH (value, values)
        LL_PUSH(arena, it->words, *value);
}

/* The copy keeps its name, from which vLLM guesses some things, such as the method of a draft. */
static void add_copy(ll_rehearsing *it, const ll_input *input, ll_sparse_files files, bool is_folder)
{
    ll_arena *arena = it->job.call->arena;
    const char *name = input->from_hub ? input->name : ll_path_name(input->path);
    const char *parent = ll_format(arena, "%zu", it->plan.copies.count), *below = ll_path_join(arena, parent, name);
    LL_PUSH(arena, it->plan.copies, (ll_sparse_folder){is_folder ? below : parent, files});
    redirect(it, input, ll_path_join(arena, LL_REHEARSAL_FOLDER, below));
}

static ll_status copy_file(ll_rehearsing *it, const ll_input *input)
{
    ll_arena *arena = it->job.call->arena;
    ll_sparse_files files = {0};
    ll_span content;
    LL_TRY(ll_file_read(&content, arena, input->path, 64 * LL_MIB));
    LL_PUSH(arena, files, (ll_sparse_file){{.name = ll_path_name(input->path), .size = content.size}, content});
    add_copy(it, input, files, false);
    return LL_OK;
}

static void note_unbound(ll_rehearsing *it, const ll_source *source, const ll_input *input)
{
    ll_arena *arena = it->job.call->arena;
    LL_EACH (file, source->files)
        if (strchr(file->name, '.') && !ll_input_find(input, file->name) &&
            !ll_matches_any(arena, file->name, "*config.json params.json *.safetensors *.safetensors.index.json"))
            LL_PUSH(arena, it->unbound, file->name);
    LL_EACH (name, source->below) {
        const char *folder = ll_format(arena, "/%.*s", (int)strcspn(*name, "/"), *name);
        if (!ll_input_find(input, *name) && !ll_strings_have(&it->unbound, folder))
            LL_PUSH(arena, it->unbound, folder);
    }
}

/* `seen` is the model's observation, or NULL for another folder. */
static ll_status take_folder(ll_rehearsing *it, ll_input *input, const ll_source *source, const ll_observation *seen)
{
    ll_arena *arena = it->job.call->arena;
    ll_sparse_files files;
    bool has_tensors = input->use != LL_USE_WEIGHTS;
    if (source->origin == LL_ORIGIN_HUB)
        ll_input_list_hub(input, arena, source->repository, source->commit);
    else
        LL_TRY(ll_input_read_path(input, arena, source->location, &it->rehearsal.inputs));
    if (input->state != LL_INPUT_READ)
        return ll_fail(LL_ERROR, "the files of %s could not be listed", input->name);
    note_unbound(it, source, input);
    if (source->origin == LL_ORIGIN_DISK && !it->image) {
        if (input->from_hub)
            redirect(it, input, source->location);
        return LL_OK;
    }
    LL_TRY(ll_sparse_files_read(&files, arena, source, input, seen));
    LL_EACH (file, files)
        has_tensors |= ll_ends_with(file->listed.name, ".safetensors");
    if (!has_tensors)
        return ll_fail(LL_ERROR,
                       "%s has no safetensors, whose headers could stand in for its weights; download it, give its "
                       "folder, and rehearse without --image",
                       input->name);
    add_copy(it, input, files, true);
    return LL_OK;
}

static ll_status observe(ll_observation *out, ll_arena *arena, const ll_source *source)
{
    if (source->only || source->container == LL_GGUF)
        return ll_fail(LL_EUSAGE, "a rehearsal takes a folder or a Hub id with safetensors, and %s is neither",
                       source->location);
    LL_TRY(ll_checkpoint_observe(out, arena, source));
    LL_EACH (damage, out->manifest.damage)
        return ll_fail(LL_EINVALID, "%s is damaged: %s %s", source->location, damage->file, damage->text);
    return LL_OK;
}

static ll_status describe(ll_rehearsal *out, ll_arena *arena, const ll_manifest *manifest)
{
    ll_stamps stamps = {0};
    out->layout = manifest->layout;
    out->beside = (ll_stamps){0};
    LL_TRY(manifest->origin == LL_ORIGIN_DISK ? ll_stamps_take(&stamps, arena, manifest) : LL_OK);
    LL_EACH (stamp, stamps)
        if (stamp->beside)
            LL_PUSH(arena, out->beside, *stamp);
    for (size_t i = 0; manifest->origin == LL_ORIGIN_HUB && i < manifest->beside.count; i++) {
        const ll_shard *file = &manifest->beside.items[i];
        LL_PUSH(arena, out->beside, (ll_stamp){.name = file->name, .size = file->size, .content = file->content});
    }
    return ll_packaging_digest(&out->packaging, arena, manifest);
}

static ll_status take_model(ll_rehearsing *it)
{
    ll_arena *arena = it->job.call->arena;
    const ll_options *options = &it->job.options;
    ll_input own = {.option = LL_OWN_FILES, .name = options->model, .use = LL_USE_CONFIGS};
    ll_source source;
    ll_observation seen;
    ll_hub_id id;
    own.from_hub = !ll_exists(own.name);
    if (own.from_hub && ll_hub_id_parse(&id, arena, own.name) && !ll_equal(id.repository, own.name))
        return ll_fail(LL_EUSAGE, "%s takes its model as %s, and a revision by --revision", it->engine->title,
                       id.repository);
    LL_TRY(ll_model_open(&source, arena, own.name, options->revision, LL_HUB_FIRST));
    if (!own.from_hub && !source.only && !ll_is_same_file(arena, own.name, source.location))
        return ll_fail(LL_EUSAGE, "%s takes the folder that holds the weights, which is %s", it->engine->title,
                       source.location);
    LL_TRY(observe(&seen, arena, &source));
    LL_TRY(describe(&it->rehearsal, arena, &seen.manifest));
    LL_TRY(take_folder(it, &own, &source, &seen));
    LL_PUSH(arena, it->rehearsal.inputs, own);
    return LL_OK;
}

static ll_status take_named(ll_rehearsing *it, ll_input *input)
{
    ll_arena *arena = it->job.call->arena;
    ll_source source;
    ll_hub_id id;
    input->from_hub = !ll_exists(input->name) && ll_input_may_be_hub_id(&id, arena, input, input->name);
    if (input->from_hub || (ll_is_folder(input->name) && *input->option != '$')) {
        LL_TRY(ll_model_open(&source, arena, input->name, input->revision, LL_HUB_FIRST));
        return take_folder(it, input, &source, NULL);
    }
    LL_TRY(strstr(input->name, "://") ? LL_OK : ll_input_read_path(input, arena, input->name, &it->rehearsal.inputs));
    if (input->state == LL_INPUT_UNREAD || (it->image && *input->option == '$')) {
        LL_PUSH(arena, it->unbound, input->name);
        return LL_OK;
    }
    return it->image && input->state == LL_INPUT_READ ? copy_file(it, input) : LL_OK;
}

/* Its content is in the record as flags. */
static ll_status copy_config(ll_rehearsing *it)
{
    ll_arena *arena = it->job.call->arena;
    ll_settings flags = {0};
    ll_server server = 0;
    LL_TRY(ll_server_command_read(&server, &flags, arena, &it->job.process.command));
    LL_EACH (flag, flags)
        if (ll_flag_is_config(server, flag))
            LL_TRY(copy_file(it, &(ll_input){.option = flag->name, .name = flag->value, .path = flag->value}));
    return LL_OK;
}

ll_status ll_rehearsing_read_files(ll_rehearsing *it)
{
    ll_arena *arena = it->job.call->arena;
    const ll_rulebook *rulebook = NULL;
    LL_TRY(ll_rulebook_get(&rulebook));
    ll_inputs named = ll_options_inputs(arena, rulebook->profiles, &it->job.options);
    LL_TRY(take_model(it));
    LL_EACH (input, named) {
        if (input->use == LL_USE_PRESENCE) {
            LL_PUSH(arena, it->unbound, input->name);
            continue;
        }
        LL_TRY_IN(take_named(it, input), "%s", ll_option_spelled(arena, input->option));
        LL_PUSH(arena, it->rehearsal.inputs, *input);
    }
    LL_TRY(it->image ? copy_config(it) : LL_OK);
    return ll_arena_status(arena);
}

ll_status ll_rehearsing_confirm_files(const ll_rehearsing *it)
{
    ll_arena *arena = it->job.call->arena;
    const ll_rehearsal *before = &it->rehearsal;
    const ll_input *own = before->inputs.items;
    ll_rehearsal now;
    ll_source source;
    ll_observation seen;
    LL_EACH (input, before->inputs)
        if (!input->from_hub && input->state != LL_INPUT_UNREAD)
            LL_TRY(ll_input_confirm_unchanged(input, arena, &before->inputs));
    if (!own->path)
        return LL_OK;
    LL_TRY(ll_disk_open(&source, &(ll_digest){{0}}, arena, own->path));
    LL_TRY(observe(&seen, arena, &source));
    LL_TRY(describe(&now, arena, &seen.manifest));
    bool same = ll_digest_same(&now.layout, &before->layout) && ll_digest_same(&now.packaging, &before->packaging);
    return same ? LL_OK : ll_fail(LL_ERROR, "the files of %s changed meanwhile", own->name);
}
