#include "deploy/server_command.h"

#include "base/file.h"
#include "base/text.h"
#include "deploy/engine_flags.h"

#include <string.h>

static const char *const ALIASES[LL_SERVER_COUNT] = {
    [LL_SERVER_SGLANG] =
        "--model-path=model --tp=tp-size --tensor-parallel-size=tp-size --pipeline-parallel-size=pp-size --pp=pp-size "
        "--dp=dp-size --data-parallel-size=dp-size --ep=ep-size --expert-parallel-size=ep-size "
        "--nccl-init-addr=dist-init-addr --tensor-parallel=tp-size",
    [LL_SERVER_LLAMA_CPP] = "-m=model -hf=hf-repo -hfr=hf-repo -hff=hf-file -hft=hf-token -c=ctx-size -np=parallel "
                            "-ngl=n-gpu-layers --gpu-layers=n-gpu-layers "
                            "-t=threads -tb=threads-batch -b=batch-size -ub=ubatch-size -fa=flash-attn "
                            "-ctk=cache-type-k -ctv=cache-type-v -kvu=kv-unified "
                            "-nkvo=no-kv-offload -sm=split-mode -ts=tensor-split -mg=main-gpu -dev=device "
                            "-ot=override-tensor -cmoe=cpu-moe -ncmoe=n-cpu-moe "
                            "-cb=cont-batching -md=model-draft -mm=mmproj -n=n-predict --predict=n-predict -s=seed "
                            "-a=alias -v=verbose --log-verbose=verbose "
                            "-lv=verbosity -to=timeout --embeddings=embedding -fit=fit",
};

/* A short form that is not listed keeps its dash, so that it can be written back. */
static const char *long_name(ll_arena *arena, ll_server server, const char *word)
{
    ll_strings aliases = ll_split(arena, ALIASES[server], " ");
    char *name = (char *)ll_copy(arena, word, strcspn(word, "="));
    for (char *at = name; (at = strchr(at, '_'));)
        *at = '-';
    LL_EACH (alias, aliases)
        if (ll_starts_with(*alias, name) && (*alias)[strlen(name)] == '=')
            return *alias + strlen(name) + 1;
    return ll_starts_with(name, "--") ? name + 2 : name;
}

/* Every word that is no flag belongs to the flag before it. */
static ll_status read_flags(ll_settings *flags, ll_arena *arena, ll_server server, const ll_strings *words, size_t at)
{
    while (at < words->count && !ll_word_ends_command(words->items[at])) {
        const char *word = words->items[at++], *equals = strchr(word, '=');
        ll_strings values = {0};
        LL_TRY(ll_word_require_typed(arena, word));
        if (!ll_word_is_flag(word))
            return ll_fail(LL_EUSAGE, "unexpected word '%s' among the flags of %s", word, ll_server_names[server]);
        if (equals && server == LL_SERVER_LLAMA_CPP)
            return ll_fail(LL_EUSAGE, "llama-server takes the value of %.*s as the next word, not after '='",
                           (int)(equals - word), word);
        if (equals)
            LL_PUSH(arena, values, equals + 1);
        for (; at < words->count && !ll_word_is_flag(words->items[at]) && !ll_word_ends_command(words->items[at]);
             at++) {
            LL_TRY(ll_word_require_typed(arena, words->items[at]));
            LL_PUSH(arena, values, words->items[at]);
        }
        /* Once read, it would look the same as the switch alone. */
        if (server == LL_SERVER_SGLANG && values.count && ll_matches_any(arena, values.items[0], "[Tt]rue") &&
            ll_matches_any(arena, long_name(arena, server, word), "enable-* disable-* log-requests trust-remote-code"))
            return ll_fail(LL_EUSAGE, "--%s is a switch, and SGLang takes no value after it",
                           long_name(arena, server, word));
        LL_PUSH(arena, *flags,
                (ll_setting){long_name(arena, server, word), values.count ? ll_join(arena, &values, " ") : "true"});
    }
    return ll_arena_status(arena);
}

static ll_server server_at(const ll_strings *words, size_t at)
{
    const char *word = words->items[at];
    if (ll_equal(ll_path_name(word), "llama-server"))
        return LL_SERVER_LLAMA_CPP;
    bool serve = at && ll_equal(word, "serve") && ll_equal(ll_path_name(words->items[at - 1]), "sglang");
    return serve || ll_equal(word, "sglang.launch_server") ? LL_SERVER_SGLANG : LL_SERVER_VLLM;
}

ll_status ll_server_command_read(ll_server *out, ll_settings *flags, ll_arena *arena, const ll_strings *command)
{
    ll_strings words = *command;
    if (command->count == 1)
        LL_TRY(ll_shell_split(&words, arena, command->items[0]));
    *out = LL_SERVER_VLLM;
    size_t at = 0;
    while (at < words.count && *out == LL_SERVER_VLLM)
        *out = server_at(&words, at++);
    if (*out == LL_SERVER_VLLM)
        return ll_engine_flags_from_command(flags, arena, command);
    /* Only `sglang serve` takes the model as a bare word, and only as its first. */
    if (at < words.count && ll_equal(words.items[at - 1], "serve") && !ll_word_is_flag(words.items[at]) &&
        !ll_word_ends_command(words.items[at])) {
        LL_TRY(ll_word_require_typed(arena, words.items[at]));
        LL_PUSH(arena, *flags, (ll_setting){"model", words.items[at++]});
    }
    return read_flags(flags, arena, *out, &words, at);
}

static ll_status read_count(ll_maybe *out, const ll_options *options, const char *name)
{
    const char *text = ll_settings_get(&options->given, name);
    *out = (ll_maybe){.known = text && !ll_equal(text, "-1")}; /* llama.cpp's word for "choose" */
    return !out->known || ll_parse_count(&out->value, text) == LL_OK
               ? LL_OK
               : ll_wrap(LL_EUSAGE, "%s%s", strchr(name, '_') ? "" : "--", name);
}

static ll_status read_sglang(ll_options *options)
{
    ll_maybe context;
    options->revision = ll_settings_get(&options->given, "revision");
    LL_TRY(read_count(&options->tp, options, "tp-size"));
    LL_TRY(read_count(&options->pp, options, "pp-size"));
    LL_TRY(read_count(&options->nodes, options, "nnodes"));
    if (!ll_settings_get(&options->given, "enable-dp-attention")) /* under which the replicas share the tp ranks */
        LL_TRY(read_count(&options->dp, options, "dp-size"));
    LL_TRY(read_count(&context, options, "context-length"));
    options->context = (ll_context_option){context.value ? LL_CONTEXT_GIVEN : LL_CONTEXT_DEFAULT, context.value};
    return LL_OK;
}

/* A flag outranks its variable. */
static ll_status read_llama_count(ll_maybe *out, const ll_options *options, const char *flag, const char *variable)
{
    const ll_options from_env = {.given = options->env};
    return ll_settings_get(&options->given, flag) ? read_count(out, options, flag)
                                                  : read_count(out, &from_env, variable);
}

static const char *llama_text(const ll_options *options, const char *flag, const char *variable)
{
    const char *given = ll_settings_get(&options->given, flag);
    return given ? given : ll_settings_get(&options->env, variable);
}

/* Its context is shared out among the slots. */
static ll_status read_llama_cpp(ll_options *options, ll_arena *arena)
{
    ll_maybe context, slots;
    LL_TRY(read_llama_count(&context, options, "ctx-size", "LLAMA_ARG_CTX_SIZE"));
    LL_TRY(read_llama_count(&slots, options, "parallel", "LLAMA_ARG_N_PARALLEL"));
    uint64_t tokens = context.value / (ll_settings_get(&options->given, "kv-unified") ? 1 : ll_max(slots.value, 1));
    options->context = (ll_context_option){tokens ? LL_CONTEXT_GIVEN : LL_CONTEXT_DEFAULT, tokens};
    const char *repository = llama_text(options, "hf-repo", "LLAMA_ARG_HF_REPO"),
               *file = llama_text(options, "hf-file", "LLAMA_ARG_HF_FILE");
    if (!ll_settings_get(&options->given, "hf-repo"))
        options->model = llama_text(options, "model", "LLAMA_ARG_MODEL");
    if (repository && !options->model) {
        size_t length = strcspn(repository, ":");
        const char *choice = file                 ? file
                             : repository[length] ? repository + length + 1
                                                  : "Q4_K_M"; /* its own default */
        options->model = ll_format(arena, "%.*s:%s", (int)length, repository, choice);
    }
    return LL_OK;
}

/* These add to what came before. Of any other flag the last value counts. */
static bool accumulates(ll_arena *arena, const char *name)
{
    return ll_matches_any(arena, name, "override-* lora* control-vector*");
}

ll_status ll_server_options(ll_options *out, ll_arena *arena, ll_server server, const ll_settings *flags,
                            const ll_strings *env, const char *folder)
{
    if (server == LL_SERVER_VLLM)
        return ll_engine_options(out, arena, flags, env, folder);
    LL_TRY(ll_engine_options(out, arena, &(ll_settings){0}, env, folder));
    out->server = server;
    LL_EACH (flag, *flags) {
        const char *before = accumulates(arena, flag->name) ? ll_settings_get(&out->given, flag->name) : NULL;
        ll_settings_put(&out->given, arena, flag->name,
                        before ? ll_format(arena, "%s,%s", before, flag->value) : flag->value);
    }
    if (server == LL_SERVER_SGLANG && ll_settings_get(&out->given, "config"))
        return ll_fail(LL_EUSAGE, "SGLang's --config is not read; give its entries as flags");
    out->model = ll_settings_get(&out->given, "model");
    return server == LL_SERVER_SGLANG ? read_sglang(out) : read_llama_cpp(out, arena);
}
