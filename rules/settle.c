#include "rules/settle.h"

#include "base/text.h"
#include "rules/scope.h"
#include "rules/serve.h"

#include <string.h>

/* NULL if it is no image. Docker's older store runs a manifest's digest only under its repository's name. */
static const char *image_argument(ll_arena *arena, const ll_runtime *runtime)
{
    const ll_digest *primary = ll_runtime_primary(&runtime->digests);
    if (primary == &runtime->digests.of[LL_INSTALLED_FILES])
        return NULL;
    const char *given = runtime->given, *slash = strrchr(given, '/'), *digest = primary->hex;
    if (primary == &runtime->digests.of[LL_IMAGE_CONFIG] || !slash)
        return ll_format(arena, "sha256:%s", digest);
    const char *repository = ll_copy(arena, given, (size_t)(slash - given) + strcspn(slash, ":@"));
    return ll_shell_word(arena, ll_format(arena, "%s@sha256:%s", repository, digest));
}

static const char *model_mount(ll_arena *arena, const ll_checkpoint *checkpoint)
{
    if (checkpoint->name[0] != '/')
        return "-v ~/.cache/huggingface:/root/.cache/huggingface -e HF_TOKEN";
    /* A snapshot's files are links into its repository's blobs, and a file has its config or its parts beside it. */
    const char *end = checkpoint->manifest.commit ? strstr(checkpoint->name, "/snapshots/") : NULL;
    if (!end && (ll_ends_with(checkpoint->name, ".gguf") || ll_ends_with(checkpoint->name, ".safetensors")))
        end = strrchr(checkpoint->name, '/');
    const char *folder = end ? ll_copy(arena, checkpoint->name, (size_t)(end - checkpoint->name)) : checkpoint->name;
    return ll_format(arena, "-v %s", ll_shell_word(arena, ll_format(arena, "%s:%s:ro", folder, folder)));
}

/* The key goes in by standard input, where the engine cannot read it. */
static const char *load_command(ll_arena *arena, const ll_row *row, const char *verb, const char *flags,
                                const char *rest)
{
    const ll_digest *digests = row->runtime.digests.of;
    const char *image = image_argument(arena, &row->runtime);
    if (!image)
        return ll_format(arena, "loadline-load %s%s%s", verb, flags, rest);
    bool by_id = ll_digest_is_set(&digests[LL_IMAGE_CONFIG]);
    return ll_format(arena,
                     "docker run --rm -i%s --ipc host%s %s -v \"$(command -v loadline-load)\":/loadline-load:ro "
                     "--entrypoint /loadline-load %s "
                     "%s%s --image-%s sha256:%s --key - --out -%s < ~/.config/loadline/probe.key > %s.intoto.jsonl",
                     ll_device_is_cpu(row->device) ? "" : " --gpus all",
                     row->ranks_per_host < ll_split_ranks(&row->split) ? " --network host" : "",
                     model_mount(arena, &row->candidate->checkpoint), image, verb, flags, by_id ? "config" : "manifest",
                     ll_runtime_primary(&row->runtime.digests)->hex, rest, verb);
}

const char *ll_engine_command_text(ll_arena *arena, const ll_row *row)
{
    const char *serve = ll_serve_command(arena, &row->candidate->checkpoint, &row->candidate->options, &row->split,
                                         row->topology.hosts > 1 && row->ranks_per_host < ll_split_ranks(&row->split));
    return load_command(arena, row, "engine", "", ll_format(arena, " -- %s", serve));
}

const char *ll_rank_command_text(ll_arena *arena, const ll_row *row, const char *run)
{
    return load_command(arena, row, "rank",
                        ll_format(arena, " --run %s %s", ll_shell_word(arena, run),
                                  ll_checkpoint_argument(arena, &row->candidate->checkpoint)),
                        "");
}

/* With all that is in a reading's scope, or its answer would be about another subject. */
const char *ll_probe_command_text(ll_arena *arena, const ll_row *row)
{
    ll_buffer text = {.arena = arena};
    ll_settings flags = ll_scope_flags(arena, &row->candidate->options);
    ll_settings variables = ll_scope_environment(arena, &row->candidate->options);
    ll_buffer_printf(&text, "loadline-probe runtime %s%s", ll_checkpoint_argument(arena, &row->candidate->checkpoint),
                     ll_split_flags(arena, &row->split));
    LL_EACH (flag, flags)
        ll_write_flag(&text, flag);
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
