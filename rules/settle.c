#include "rules/settle.h"

#include "base/text.h"
#include "rules/common/host.h"
#include "rules/driver.h"
#include "rules/engine/vllm/vllm.h"
#include "rules/named_inputs.h"
#include "rules/row_devices.h"
#include "rules/scope.h"
#include "rules/serve.h"

#include <inttypes.h>
#include <string.h>

/* NULL if it is no image. Docker's older store runs a manifest's digest only under its repository's name. */
static const char *image_argument(ll_arena *arena, const ll_runtime *runtime)
{
    const ll_digest *primary = ll_runtime_primary(&runtime->digests);
    if (!ll_runtime_is_image(&runtime->digests))
        return NULL;
    const char *given = runtime->given, *slash = strrchr(given, '/'), *digest = primary->hex;
    if (primary == &runtime->digests.of[LL_IMAGE_CONFIG] || !slash)
        return ll_format(arena, "sha256:%s", digest);
    const char *repository = ll_copy(arena, given, (size_t)(slash - given) + strcspn(slash, ":@"));
    return ll_shell_word(arena, ll_format(arena, "%s@sha256:%s", repository, digest));
}

/* The shell that runs the command finds the cache as the Hub's client does. No home folder of the image is assumed. */
#define HF_HOME "${HF_HOME:-${XDG_CACHE_HOME:-$HOME/.cache}/huggingface}"
#define HUB_FLAGS                                                                                \
    " -v \"" HF_HOME "\":/huggingface -v \"${HF_HUB_CACHE:-" HF_HOME "/hub}\":/huggingface/hub " \
    "-e HF_HOME=/huggingface -e HF_TOKEN -e HF_ENDPOINT -e HF_HUB_OFFLINE"

/* A snapshot's files are links, to blobs that may lie anywhere in the cache. */
static void add_mount(ll_strings *folders, ll_arena *arena, const char *path)
{
    const char *repository = strstr(path, "/snapshots/") ? strstr(path, "/models--") : NULL;
    path = repository && repository > path ? ll_copy(arena, path, (size_t)(repository - path)) : path;
    if (!ll_strings_have(folders, path))
        LL_PUSH(arena, *folders, path);
}

/* What no volume of the deployment covers must be the image's own in the launch too. */
static bool is_in_image(const ll_row *row, const ll_input *input)
{
    return input->unmounted && ll_runtime_is_image(&row->runtime.digests);
}

static const ll_input *model_in_image(const ll_row *row)
{
    LL_EACH (input, row->candidate->inputs)
        if (ll_equal(input->option, LL_OWN_FILES) && is_in_image(row, input))
            return input;
    return NULL;
}

/* A ConfigMap's file is in no folder of this machine. Unlike -v, --mount fails until its user has saved it. */
static void mount_saved_copy(ll_buffer *text, const ll_input *input)
{
    ll_arena *arena = text->arena;
    const char *rest = ll_format(arena, "%s,dst=%s,ro", strrchr(input->name, '/') + 1, input->name);
    ll_buffer_printf(text, " --mount type=bind,src=\"$PWD\"/%s", ll_shell_word(arena, rest));
}

static const char *mounts_of(ll_arena *arena, const ll_row *row)
{
    const ll_candidate *candidate = row->candidate;
    const char *model = candidate->checkpoint.name;
    bool downloads = *model != '/' && !model_in_image(row);
    ll_strings folders = {0};
    ll_buffer text = {.arena = arena};
    if (!downloads && !model_in_image(row)) /* a file has its config or its parts beside it */
        add_mount(&folders, arena,
                  ll_matches_any(arena, model, "*.gguf *.safetensors")
                      ? ll_copy(arena, model, (size_t)(strrchr(model, '/') - model))
                      : model);
    LL_EACH (input, candidate->inputs) {
        downloads |= input->from_hub;
        if (ll_equal(input->option, LL_OWN_FILES) || is_in_image(row, input))
            continue;
        if (input->path)
            add_mount(&folders, arena, input->path);
        else if (input->state == LL_INPUT_READ && ll_starts_with(input->name, "/") && !input->commit)
            mount_saved_copy(&text, input);
    }
    LL_EACH (folder, folders)
        ll_buffer_printf(&text, " -v %s", ll_shell_word(arena, ll_format(arena, "%s:%s:ro", *folder, *folder)));
    ll_buffer_puts(&text, downloads ? HUB_FLAGS : "");
    return ll_buffer_text(&text);
}

/* The key goes in by standard input, where the engine cannot read it. `first` is a command to run before, or NULL. */
static const char *load_command(ll_arena *arena, const ll_row *row, const char *first, const char *verb,
                                const char *flags, const char *rest)
{
    const ll_digest *digests = row->runtime.digests.of;
    const char *image = image_argument(arena, &row->runtime);
    if (!image)
        return ll_format(arena, "%s%sloadline-load %s%s%s", first ? first : "", first ? " && " : "", verb, flags, rest);
    bool by_id = ll_digest_is_set(&digests[LL_IMAGE_CONFIG]);
    const char *start =
        first ? ll_format(arena, "sh %s -c '%s </dev/null >&2 && exec /loadline-load \"$@\"' sh", image, first)
              : ll_format(arena, "/loadline-load %s", image);
    return ll_format(arena,
                     "docker run --rm -i%s --ipc host%s%s -v \"$(command -v loadline-load)\":/loadline-load:ro "
                     "--entrypoint %s %s%s --image-%s sha256:%s --key - --out -%s < \"$(loadline-load key)\" "
                     ">> %s.intoto.jsonl",
                     ll_device_is_cpu(row->device) ? "" : " --gpus all",
                     row->ranks_per_host < ll_split_ranks(&row->split) ? " --network host" : "", mounts_of(arena, row),
                     start, verb, flags, by_id ? "config" : "manifest", ll_runtime_primary(&row->runtime.digests)->hex,
                     rest, verb);
}

static ll_settings with_local_paths(ll_arena *arena, const ll_settings *given, const char *mark, const ll_row *row)
{
    ll_settings local = {0};
    LL_EACH (each, *given) {
        ll_setting setting = *each;
        const char *option = ll_format(arena, "%s%.*s", mark, (int)strcspn(setting.name, "."), setting.name);
        LL_EACH (input, row->candidate->inputs)
            if (input->path && !is_in_image(row, input) && ll_equal(input->option, option) &&
                !ll_equal(option, LL_OWN_FILES))
                setting.value = ll_value_with_path(arena, setting.value, input->name, input->path);
        LL_PUSH(arena, local, setting);
    }
    return local;
}

static ll_joining joining_of(ll_arena *arena, const ll_row *row)
{
    return ll_joining_choose(arena, row->rulebook, &row->candidate->options, &row->split, row->ranks_per_host,
                             row->runtime.assumed   ? row->runtime.assumed
                             : row->runtime.version ? row->runtime.version
                                                    : row->runtime.tagged);
}

/* Files are compared by content, so each is given by the path at which it was found here. */
static const char *serve_command(ll_arena *arena, const ll_row *row)
{
    const ll_candidate *candidate = row->candidate;
    ll_options options = candidate->options;
    options.given = with_local_paths(arena, &options.given, "", row);
    options.env = with_local_paths(arena, &options.env, "$", row);
    ll_checkpoint checkpoint = candidate->checkpoint;
    const ll_input *baked = model_in_image(row);
    if (baked) {
        checkpoint.name = baked->name;
        checkpoint.revision = NULL;
    }
    return ll_serve_command(arena, row->rulebook, &checkpoint, &options, &row->split, joining_of(arena, row));
}

/* The hosts of a run must agree on its name, and another deployment's run must not have it. */
static const char *run_flag(ll_arena *arena, const ll_row *row, const char *serve)
{
    ll_digest digest = {{0}};
    const char *subject =
        ll_format(arena, "%s %s %s", serve, row->topology.text, ll_runtime_primary(&row->runtime.digests)->hex);
    if (!joining_of(arena, row).worker || ll_digest_of(&digest, ll_span_of(subject)) != LL_OK)
        return "";
    return ll_format(arena, " --run %.8s", digest.hex);
}

const char *ll_engine_command_text(ll_arena *arena, const ll_row *row)
{
    const char *serve = serve_command(arena, row);
    if (ll_row_is_on_amd(arena, row)) /* which loadline-load cannot measure */
        return serve;
    return load_command(arena, row, joining_of(arena, row).before, "engine", run_flag(arena, row, serve),
                        ll_format(arena, " -- %s", serve));
}

const char *ll_worker_command_text(ll_arena *arena, const ll_row *row)
{
    ll_joining joining = joining_of(arena, row);
    if (!joining.worker)
        return NULL;
    const char *serve = serve_command(arena, row), *flags = run_flag(arena, row, serve);
    if (ll_row_is_on_amd(arena, row))
        return ll_serve_worker_command(arena, serve, joining);
    if (joining.before)
        flags = ll_format(arena, "%s %s", flags, ll_checkpoint_argument(arena, &row->candidate->checkpoint));
    return load_command(arena, row, NULL, "rank", flags,
                        ll_format(arena, " -- %s", ll_serve_worker_command(arena, serve, joining)));
}

const char *ll_rank_command_text(ll_arena *arena, const ll_row *row, const char *run)
{
    return load_command(arena, row, NULL, "rank",
                        ll_format(arena, " --run %s %s", ll_shell_word(arena, run),
                                  ll_checkpoint_argument(arena, &row->candidate->checkpoint)),
                        "");
}

/* A rehearsal has no ledger to find a host in, so it is given the host's GPUs by their name in the catalog. */
static const char *topology_argument(ll_arena *arena, const ll_row *row)
{
    const ll_topology *topology = &row->topology;
    if (topology->described || topology->cards.count || ll_topology_is_local(topology))
        return topology->text;
    if (!ll_catalog_find(&row->rulebook->catalog, row->device->name))
        return NULL;
    if (topology->hosts > 1)
        return ll_format(arena, "%" PRIu64 "x%" PRIu64 "x%s", topology->hosts, topology->per_host, row->device->name);
    return topology->per_host > 1 ? ll_format(arena, "%" PRIu64 "x%s", topology->per_host, row->device->name)
                                  : row->device->name;
}

const char *ll_rehearse_command_text(ll_arena *arena, const ll_row *row)
{
    const char *on = topology_argument(arena, row), *image = image_argument(arena, &row->runtime);
    ll_buffer text = {.arena = arena};
    if (!on || model_in_image(row))
        return NULL;
    ll_buffer_printf(&text, "loadline-probe rehearse --on %s", ll_shell_word(arena, on));
    if (ll_row_driver(row))
        ll_buffer_printf(&text, " --driver %s", ll_shell_word(arena, ll_row_driver(row)));
    if (image || row->candidate->trusted_image)
        ll_buffer_printf(&text, " --image %s", image ? image : ll_shell_word(arena, row->candidate->trusted_image));
    else if (row->runtime.kind == LL_RUNTIME_RECORDED && ll_matches_any(arena, row->runtime.given, "/* .* ~*"))
        ll_buffer_printf(&text, " --python %s", ll_shell_word(arena, row->runtime.given));
    ll_buffer_printf(&text, " -- %s", serve_command(arena, row));
    return ll_buffer_text(&text);
}

/* With all that is in a reading's scope, or its answer would be about another subject. */
const char *ll_probe_command_text(ll_arena *arena, const ll_row *row)
{
    if (ll_row_is_on_amd(arena, row))
        return NULL;
    ll_buffer text = {.arena = arena};
    ll_settings flags = ll_scope_flags(arena, &row->candidate->options);
    ll_settings variables = ll_scope_environment(arena, &row->candidate->options);
    ll_buffer_printf(&text, "loadline-probe runtime %s%s", ll_checkpoint_argument(arena, &row->candidate->checkpoint),
                     ll_split_flags(arena, &row->split));
    LL_EACH (flag, flags)
        ll_write_flag(&text, row->rulebook->profiles, flag);
    LL_EACH (variable, variables)
        ll_buffer_printf(&text, " --env %s=%s", variable->name, ll_shell_word(arena, variable->value));
    ll_buffer_puts(&text, " --out runtime.intoto.jsonl");
    const char *image = image_argument(arena, &row->runtime);
    if (image)
        ll_buffer_printf(&text, " -- docker run --rm -i --gpus all --entrypoint python3 %s", image);
    else if (row->runtime.kind == LL_RUNTIME_RECORDED)
        ll_buffer_printf(&text, " --python %s",
                         ll_matches_any(arena, row->runtime.given, "/* .* ~*")
                             ? ll_shell_word(arena, row->runtime.given)
                             : "PYTHON");
    return ll_buffer_text(&text);
}
