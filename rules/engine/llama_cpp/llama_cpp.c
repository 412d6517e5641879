#include "rules/engine/kind.h"
#include "rules/engine/llama_cpp/gguf_cache.h"

#include <string.h>

/* A flag outranks its variable. */
static ll_status read_count(ll_maybe *out, const ll_options *options, const char *flag, const char *variable)
{
    return ll_settings_get(&options->given, flag) ? ll_settings_count(out, &options->given, flag)
                                                  : ll_settings_count(out, &options->env, variable);
}

static const char *read_text(const ll_options *options, const char *flag, const char *variable)
{
    const char *given = ll_settings_get(&options->given, flag);
    return given ? given : ll_settings_get(&options->env, variable);
}

/* Its context is shared out among the slots. */
static ll_status finish(ll_options *options, ll_arena *arena)
{
    ll_maybe context, slots;
    LL_TRY(read_count(&context, options, "ctx-size", "LLAMA_ARG_CTX_SIZE"));
    LL_TRY(read_count(&slots, options, "parallel", "LLAMA_ARG_N_PARALLEL"));
    uint64_t tokens = context.value / (ll_settings_get(&options->given, "kv-unified") ? 1 : ll_max(slots.value, 1));
    options->context = (ll_context_option){tokens ? LL_CONTEXT_GIVEN : LL_CONTEXT_DEFAULT, tokens};
    const char *repository = read_text(options, "hf-repo", "LLAMA_ARG_HF_REPO"),
               *file = read_text(options, "hf-file", "LLAMA_ARG_HF_FILE");
    if (!ll_settings_get(&options->given, "hf-repo"))
        options->model = read_text(options, "model", "LLAMA_ARG_MODEL");
    if (repository && !options->model) {
        size_t length = strcspn(repository, ":");
        const char *choice = file                 ? file
                             : repository[length] ? repository + length + 1
                                                  : "Q4_K_M"; /* its own default */
        options->model = ll_format(arena, "%.*s:%s", (int)length, repository, choice);
    }
    return LL_OK;
}

static void write_command(ll_buffer *text, const ll_serving *serving)
{
    const char *name = serving->checkpoint->name, *file = serving->checkpoint->revision ? strchr(name, ':') : NULL;
    ll_command_write_program(text, serving->options, "llama-server");
    if (file)
        ll_buffer_printf(text, " --hf-repo %.*s --hf-file %s", (int)(file - name), name,
                         ll_shell_word(text->arena, file + 1));
    else
        ll_buffer_printf(text, " --model %s", ll_shell_word(text->arena, name));
    ll_command_write_given(text, serving->options);
}

static ll_status assess(ll_assessment *out, ll_arena *arena, const ll_contents *contents, const ll_options *options,
                        uint64_t capacity)
{
    const ll_settings *given = &options->given;
    bool own = ll_engines[options->server]->assess_gguf != NULL; /* else the flags are another engine's */
    ll_gguf_serving serving = {
        .context = own ? ll_settings_count_or(given, "ctx-size", 0) : options->context.tokens,
        .slots = ll_settings_count_or(given, "parallel", 0),
        .micro_batch = ll_settings_count_or(given, "ubatch-size", 0),
        .unified = ll_settings_get(given, "kv-unified")      ? LL_SWITCH_ON
                   : ll_settings_get(given, "no-kv-unified") ? LL_SWITCH_OFF
                                                             : LL_SWITCH_UNSET,
        .full_windows = ll_settings_get(given, "swa-full") != NULL,
        .key_type = ll_settings_get(given, "cache-type-k"),
        .value_type = ll_settings_get(given, "cache-type-v"),
        .capacity = capacity,
    };
    return ll_gguf_assess(out, arena, contents, &serving);
}

const ll_engine_kind ll_llama_cpp = {
    .name = "llama.cpp",
    .title = "llama.cpp",
    .uses_host = true,
    .program = "llama-server",
    .image.serving = "llama.cpp:server*",
    .flags = {.context = "ctx-size",
              .aliases = "-m=model -hf=hf-repo -hfr=hf-repo -hff=hf-file -hft=hf-token -c=ctx-size -np=parallel "
                         "-ngl=n-gpu-layers --gpu-layers=n-gpu-layers "
                         "-t=threads -tb=threads-batch -b=batch-size -ub=ubatch-size -fa=flash-attn "
                         "-ctk=cache-type-k -ctv=cache-type-v -kvu=kv-unified "
                         "-nkvo=no-kv-offload -sm=split-mode -ts=tensor-split -mg=main-gpu -dev=device "
                         "-ot=override-tensor -cmoe=cpu-moe -ncmoe=n-cpu-moe "
                         "-cb=cont-batching -md=model-draft -mm=mmproj -n=n-predict --predict=n-predict -s=seed "
                         "-a=alias -v=verbose --log-verbose=verbose "
                         "-lv=verbosity -to=timeout --embeddings=embedding -fit=fit",
              .no_equals = true,
              .finish = finish,
              .write = write_command},
    .settings = {"model hf-repo hf-file", "cache-type-k=f16 cache-type-v=f16", "LLAMA_ARG_* GGML_*",
                 .unread = "*TORCH* FLASHINFER_* PYTHON* TRITON_* TRANSFORMERS_* RAY_*"},
    .assess_gguf = assess,
};
