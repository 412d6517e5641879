#include "cli/gate/model.h"

#include "base/file.h"
#include "base/system.h"
#include "cli/common/print.h"
#include "core/dossier.h"
#include "core/resolve.h"
#include "probes/checkpoint/seal.h"
#include "probes/hash.h"

#include <sys/stat.h>

static uint64_t nanoseconds(struct timespec moment)
{
    return (uint64_t)moment.tv_sec * 1000000000 + (uint64_t)moment.tv_nsec;
}

static ll_status stamp(ll_stamps *out, ll_arena *arena, const ll_gate_model *model)
{
    struct stat about;
    if (model->folder.kind == LL_CHECKPOINT_READ)
        return ll_stamps_take(out, arena, &model->folder.manifest);
    *out = (ll_stamps){0};
    if (stat(model->path, &about) != 0)
        return ll_file_error("open", model->path);
    if (!S_ISREG(about.st_mode))
        return ll_fail(LL_EINVALID, "%s is neither a file nor a folder", model->path);
    LL_PUSH(arena, *out,
            (ll_stamp){.size = (uint64_t)about.st_size,
                       .inode = about.st_ino,
                       .modified_ns = nanoseconds(ll_modified_at(&about)),
                       .changed_ns = nanoseconds(ll_changed_at(&about))});
    return LL_OK;
}

static ll_status read_folder(ll_gate_model *out, ll_session *session)
{
    ll_checkpoint *folder = &out->folder;
    ll_dossier dossier = {.session = session};
    ll_digests sealed = {0};
    ll_seal fresh;
    LL_TRY(
        ll_resolve_model(folder, &(ll_warnings){0}, session, &(ll_model_request){.model = out->path, .folder = "."}));
    if (folder->kind != LL_CHECKPOINT_READ)
        return ll_fail(LL_ERROR, "%s is damaged: %s %s", out->path, folder->manifest.damage.items[0].file,
                       folder->manifest.damage.items[0].text);
    LL_TRY(ll_resolve_confirm(session, folder));
    LL_TRY(stamp(&out->stamps, session->arena, out));
    LL_TRY(ll_dossier_checkpoint(&dossier, folder));
    LL_EACH (seal, dossier.evidence.seals) {
        if (!ll_seal_holds(seal, &folder->layout.digest, &out->stamps))
            continue;
        LL_TRY(ll_seal_content(&out->content, session->arena, seal));
        ll_digests_add(&sealed, session->arena, &out->content);
    }
    if (sealed.count == 1)
        return LL_OK;
    LL_TRY(ll_seal_take(&fresh, session->arena, &folder->manifest));
    return ll_seal_content(&out->content, session->arena, &fresh);
}

ll_status ll_gate_model_read(ll_gate_model *out, ll_session *session, const char *path)
{
    *out = (ll_gate_model){0};
    LL_TRY(ll_path_resolve(&out->path, session->arena, path));
    if (ll_is_folder(out->path))
        return read_folder(out, session);
    LL_TRY(stamp(&out->stamps, session->arena, out));
    return ll_file_digest(&out->content, out->path, NULL);
}

bool ll_gate_model_holds(const ll_gate_model *model, ll_arena *arena)
{
    ll_stamps present;
    bool same = stamp(&present, arena, model) == LL_OK && present.count == model->stamps.count;
    for (size_t i = 0; same && i < present.count; i++)
        same = ll_stamp_same(&present.items[i], &model->stamps.items[i]);
    return same;
}
