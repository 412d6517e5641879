#include "rules/serve.h"

#include "base/secrets.h"
#include "base/text.h"
#include "rules/engine/effects.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

enum {
    SHORTEST_SHAPE = 10
};

/* Inside JSON, "pass_config" and "eos_token_id" are ordinary, so only the plainest words count there. */
bool ll_setting_is_secret(ll_arena *arena, const ll_setting *setting)
{
    static const char *const words[] = {"secret", "password", "authorization", "api_key", "access_key", "hf_token"};
    const char *value = setting->value;
    for (size_t i = 0; i < LL_COUNT(words); i++)
        if (strcasestr(setting->name, words[i]) || strcasestr(value, words[i]))
            return true;
    if (ll_names_a_secret(ll_copy(arena, setting->name, strcspn(setting->name, "."))))
        return true;
    return strlen(value) >= SHORTEST_SHAPE &&
           (ll_redact_shapes(&value, arena) != LL_OK || !ll_equal(value, setting->value));
}

const char *ll_split_flags(ll_arena *arena, const ll_split_sizes *split)
{
    const struct {
        const char *flag;
        uint64_t size;
    } sizes[] = {{"tp", split->tp}, {"pp", split->pp}, {"dp", split->dp}, {"dcp", split->dcp}};
    ll_buffer text = {.arena = arena};
    for (size_t i = 0; i < LL_COUNT(sizes); i++)
        if (sizes[i].size != 1)
            ll_buffer_printf(&text, " -%s %" PRIu64, sizes[i].flag, sizes[i].size);
    ll_buffer_puts(&text, split->expert_parallel ? " --enable-expert-parallel" : "");
    return ll_buffer_text(&text);
}

static bool is_written_elsewhere(const char *name)
{
    static const char *const names[] = {"model",
                                        "revision",
                                        "tensor-parallel-size",
                                        "pipeline-parallel-size",
                                        "data-parallel-size",
                                        "decode-context-parallel-size",
                                        "enable-expert-parallel"};
    for (size_t i = 0; i < LL_COUNT(names); i++)
        if (ll_equal(name, names[i]))
            return true;
    return false;
}

void ll_write_flag(ll_buffer *text, const ll_setting *flag)
{
    bool on = ll_equal(flag->value, "true");
    if (!strchr(flag->name, '.') && (on || ll_equal(flag->value, "false"))) {
        ll_buffer_printf(text, " --%s%s", on ? "" : "no-", flag->name);
        return;
    }
    ll_buffer_printf(text, " --%s", flag->name);
    const ll_profiles *profiles = NULL;
    if (!strchr(flag->value, ' ') || strpbrk(flag->value, "{[") || ll_profiles_load(&profiles, text->arena) != LL_OK ||
        !ll_equal(ll_flag_arity(profiles, flag->name), "list")) {
        ll_buffer_printf(text, " %s", ll_shell_word(text->arena, flag->value));
        return;
    }
    ll_strings values = ll_split(text->arena, flag->value, " ");
    LL_EACH (value, values)
        ll_buffer_printf(text, " %s", ll_shell_word(text->arena, *value));
}

/* Their flags are written back as they came, but for the model. */
static void write_other_server(ll_buffer *text, const ll_checkpoint *checkpoint, const ll_options *options)
{
    ll_arena *arena = text->arena;
    bool llama = options->server == LL_SERVER_LLAMA_CPP;
    ll_buffer_puts(text, llama ? "llama-server" : "python3 -m sglang.launch_server");
    const char *file = llama && checkpoint->revision ? strchr(checkpoint->name, ':') : NULL;
    if (file)
        ll_buffer_printf(text, " --hf-repo %.*s --hf-file %s", (int)(file - checkpoint->name), checkpoint->name,
                         ll_shell_word(arena, file + 1));
    else
        ll_buffer_printf(text, " --model%s %s", llama ? "" : "-path", ll_shell_word(arena, checkpoint->name));
    if (checkpoint->revision && !llama)
        ll_buffer_printf(text, " --revision %s", ll_shell_word(arena, checkpoint->revision));
    LL_EACH (flag, options->given) {
        if (ll_matches_any(arena, flag->name, "model revision hf-repo hf-file") || ll_setting_is_secret(arena, flag))
            continue;
        ll_buffer_printf(text, " %s%s", flag->name[0] == '-' ? "" : "--", flag->name);
        if (!ll_equal(flag->value, "true"))
            ll_buffer_printf(text, " %s", ll_shell_word(arena, flag->value));
    }
}

const char *ll_serve_command(ll_arena *arena, const ll_checkpoint *checkpoint, const ll_options *options,
                             const ll_split_sizes *split, bool crosses_hosts)
{
    ll_buffer text = {.arena = arena};
    LL_EACH (variable, options->env)
        if (!ll_setting_is_secret(arena, variable))
            ll_buffer_printf(&text, "%s%s=%s ", text.size ? "" : "env ", variable->name,
                             ll_shell_word(arena, variable->value));
    if (options->server != LL_SERVER_VLLM) {
        write_other_server(&text, checkpoint, options);
        return ll_buffer_text(&text);
    }
    ll_buffer_printf(&text, "vllm serve %s", ll_shell_word(arena, checkpoint->name));
    if (checkpoint->revision)
        ll_buffer_printf(&text, " --revision %s", ll_shell_word(arena, checkpoint->revision));
    ll_buffer_puts(&text, ll_split_flags(arena, split));
    LL_EACH (flag, options->given)
        if (!is_written_elsewhere(flag->name) && !ll_setting_is_secret(arena, flag))
            ll_write_flag(&text, flag);
    if (crosses_hosts && split->dp == 1 && !options->nodes.known &&
        !ll_settings_get(&options->given, "distributed-executor-backend"))
        ll_buffer_puts(&text, " --distributed-executor-backend ray");
    return ll_buffer_text(&text);
}
