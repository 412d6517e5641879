#include "probes/mint/launch_inputs.h"

#include "base/file.h"
#include "base/secrets.h"
#include "base/text.h"
#include "probes/checkpoint/seal.h"
#include "probes/inputs.h"

#include <mntent.h>
#include <stdio.h>
#include <string.h>

static bool is_on_root_mount(const char *path)
{
    FILE *table = setmntent("/proc/self/mounts", "r");
    bool root = table != NULL;
    for (const struct mntent *mount; root && (mount = getmntent(table));) {
        size_t length = strlen(mount->mnt_dir);
        root = !ll_starts_with(path, mount->mnt_dir) || (path[length] && path[length] != '/');
    }
    if (table)
        endmntent(table);
    return root;
}

static ll_status read_named(ll_input *input, ll_arena *arena, const ll_inputs *known)
{
    ll_hub_id id;
    input->from_hub = !ll_exists(input->name) && ll_input_may_be_hub_id(&id, arena, input, input->name);
    bool elsewhere = input->from_hub || strstr(input->name, "://") || strstr(input->name, LL_REDACTED);
    return elsewhere ? LL_OK : ll_input_read_path(input, arena, input->name, known);
}

ll_status ll_launch_inputs_take(ll_launch *launch, ll_arena *arena, const ll_weights *weights, const ll_inputs *named)
{
    ll_input own = {.option = LL_OWN_FILES, .name = launch->model, .use = LL_USE_CONFIGS};
    own.from_hub = weights->repository != NULL;
    if (weights->path && !own.from_hub)
        LL_TRY(ll_input_read_path(&own, arena, weights->path, &launch->inputs));
    LL_PUSH(arena, launch->inputs, own);
    LL_EACH (each, *named) {
        ll_input input = *each;
        if (input.use == LL_USE_PRESENCE)
            continue;
        LL_TRY(read_named(&input, arena, &launch->inputs));
        LL_PUSH(arena, launch->inputs, input);
    }
    LL_EACH (input, launch->inputs)
        input->unmounted = input->path && is_on_root_mount(input->path);
    return ll_arena_status(arena);
}

ll_status ll_input_confirm_unchanged(const ll_input *before, ll_arena *arena, const ll_inputs *known)
{
    ll_input now = *before;
    LL_TRY(ll_input_read_path(&now, arena, before->name, known));
    bool same = now.state == before->state && now.files.count == before->files.count;
    for (size_t i = 0; same && i < now.files.count; i++)
        same = ll_stamp_same(&now.files.items[i].stamp, &before->files.items[i].stamp);
    return same ? LL_OK : ll_fail(LL_ERROR, "the files of %s changed while the engine ran", before->name);
}

/* The Hub's list adds the files that the engine had no use for, so that the input equals the whole commit's. */
static ll_status read_download(ll_input *input, ll_arena *arena, ll_hub_id id, const ll_inputs *known,
                               ll_time loaded_by)
{
    LL_TRY(ll_input_read_cache(input, arena, id.repository, id.revision, known));
    LL_EACH (file, input->files)
        LL_TRY(ll_stamp_predates(&file->stamp, loaded_by));
    ll_input_list_hub(input, arena, id.repository, input->commit ? input->commit : id.revision);
    return LL_OK;
}

ll_status ll_launch_inputs_confirm(ll_launch *launch, ll_arena *arena, const ll_weights *weights, ll_time loaded_by)
{
    LL_EACH (input, launch->inputs) {
        bool own = input == launch->inputs.items;
        ll_hub_id id = {weights->repository, weights->commit ? weights->commit : weights->revision};
        if (input->from_hub && (own || ll_input_may_be_hub_id(&id, arena, input, input->name)))
            LL_TRY(read_download(input, arena, id, &launch->inputs, loaded_by));
        else if (input->state != LL_INPUT_UNREAD)
            LL_TRY(ll_input_confirm_unchanged(input, arena, &launch->inputs));
        else if (own && weights->path) /* which llama.cpp downloaded */
            LL_TRY(ll_input_read_path(input, arena, weights->path, &launch->inputs));
    }
    return ll_arena_status(arena);
}
