/* The little that is known of SGLang without a profile of it. */
#include "rules/engine/kind.h"

#include <stdlib.h>

/* REMOVED_FLAGS in sglang/srt/server_args.py of 1.0.1, each with what takes its place. */
static const ll_setting REMOVED[] = {
    {"disable-cuda-graph", "write --disable-decode-cuda-graph --disable-prefill-cuda-graph"},
    {"enable-dp-attention", "write --attn-dp-size N in place of it and of --dp-size N"},
    {"monokernel-backend", "write --enable-amd-monokernel or --enable-nvidia-megakernel"},
    {"enable-flashinfer-allreduce-fusion", "write --flashinfer-allreduce-fusion-backend auto"},
    {"disable-fast-image-processor", "write --image-processor-backend pil"},
    {"disable-outlines-disk-cache", "leave it out"},
    {"show-time-cost", "leave it out"},
    {"triton-attention-reduce-in-fp32", "leave it out"},
};

static void advise(ll_warnings *warnings, ll_arena *arena, const ll_options *options, const char *version)
{
    bool numbered = version && ll_matches_any(arena, version, "[0-9].[0-9]* [0-9][0-9].[0-9]*");
    bool removed = numbered ? strtoul(version, NULL, 10) >= 1 : version && ll_equal(version, "latest");
    ll_warn(warnings, arena, LL_WARN_PLACEMENT_OWED,
            "SGLang's flags, splits and KV cache are not checked. Only the size of the weights is compared with the "
            "GPUs' memory, so a launch must show the rest.");
    LL_EACH (flag, options->given) {
        const char *instead = ll_settings_get(&LL_SETTINGS_OF(REMOVED), flag->name);
        if (!instead || (numbered && !removed))
            continue;
        const char *text = ll_format(arena, "SGLang 1.0 and later exit on --%s; there, %s.%s", flag->name, instead,
                                     removed ? "" : " Give --runtime sglang@VERSION to say which release runs.");
        LL_PUSH(arena, *warnings, (ll_warning){LL_WARN_FLAG_ABSENT, text, .would_refuse = removed});
    }
}

static ll_status finish(ll_options *options, ll_arena *arena)
{
    ll_maybe context;
    (void)arena;
    if (ll_settings_get(&options->given, "config"))
        return ll_fail(LL_EUSAGE, "SGLang's --config is not read; give its entries as flags");
    options->revision = ll_settings_get(&options->given, "revision");
    LL_TRY(ll_settings_count(&options->tp, &options->given, "tp-size"));
    LL_TRY(ll_settings_count(&options->pp, &options->given, "pp-size"));
    LL_TRY(ll_settings_count(&options->nodes, &options->given, "nnodes"));
    if (!ll_settings_get(&options->given, "enable-dp-attention")) /* under which the replicas share the tp ranks */
        LL_TRY(ll_settings_count(&options->dp, &options->given, "dp-size"));
    LL_TRY(ll_settings_count(&context, &options->given, "context-length"));
    options->context = (ll_context_option){context.value ? LL_CONTEXT_GIVEN : LL_CONTEXT_DEFAULT, context.value};
    return LL_OK;
}

static void write_command(ll_buffer *text, const ll_serving *serving)
{
    const ll_checkpoint *checkpoint = serving->checkpoint;
    ll_command_write_program(text, serving->options, "python3");
    ll_buffer_printf(text, " -m sglang.launch_server --model-path %s", ll_shell_word(text->arena, checkpoint->name));
    if (checkpoint->revision)
        ll_buffer_printf(text, " --revision %s", ll_shell_word(text->arena, checkpoint->revision));
    ll_command_write_given(text, serving->options);
}

const ll_engine_kind ll_sglang = {
    .name = "sglang",
    .title = "SGLang",
    .program = "sglang",
    .subcommand = "serve",
    .module = "sglang.launch_server",
    .example = "sglang serve MODEL --tp-size 2",
    .image = {.publisher = "lmsysorg", .name = "sglang"},
    .flags = {"tp-size", "pp-size", "dp-size", "context-length", "revision",
              .aliases = "--model-path=model --tp=tp-size --tensor-parallel-size=tp-size "
                         "--pipeline-parallel-size=pp-size --pp=pp-size "
                         "--dp=dp-size --data-parallel-size=dp-size --ep=ep-size --expert-parallel-size=ep-size "
                         "--nccl-init-addr=dist-init-addr --tensor-parallel=tp-size",
              .switches = "enable-* disable-* log-requests trust-remote-code", .finish = finish,
              .write = write_command},
    .settings = {"model revision tp-size pp-size", "dtype=auto kv-cache-dtype=auto load-format=auto nnodes=1 dp-size=1",
                 "SGLANG_* SGL_*", .prefix = "SGLANG_"},
    .advise = advise,
};
