#include "rules/serve.h"

#include "base/text.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

bool ll_setting_is_secret(const char *name)
{
    static const char *const endings[] = {"token", "key", "key_id", "password", "credentials"};
    size_t length = strlen(name);
    for (size_t i = 0; i < LL_COUNT(endings); i++)
        if (length >= strlen(endings[i]) && strcasecmp(name + length - strlen(endings[i]), endings[i]) == 0)
            return true;
    return strcasestr(name, "secret") || strcasestr(name, "proxy");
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
    if (strpbrk(flag->value, "{[")) {
        ll_buffer_printf(text, " %s", ll_shell_word(text->arena, flag->value));
        return;
    }
    ll_strings values = ll_split(text->arena, flag->value, " ");
    LL_EACH (value, values)
        ll_buffer_printf(text, " %s", ll_shell_word(text->arena, *value));
}

const char *ll_serve_command(ll_arena *arena, const ll_checkpoint *checkpoint, const ll_options *options,
                             const ll_split_sizes *split)
{
    ll_buffer text = {.arena = arena};
    LL_EACH (variable, options->env)
        if (!ll_setting_is_secret(variable->name))
            ll_buffer_printf(&text, "%s%s=%s ", text.size ? "" : "env ", variable->name,
                             ll_shell_word(arena, variable->value));
    ll_buffer_printf(&text, "vllm serve %s", ll_shell_word(arena, checkpoint->name));
    if (checkpoint->revision)
        ll_buffer_printf(&text, " --revision %s", ll_shell_word(arena, checkpoint->revision));
    ll_buffer_puts(&text, ll_split_flags(arena, split));
    LL_EACH (flag, options->given)
        if (!is_written_elsewhere(flag->name) && !ll_setting_is_secret(flag->name))
            ll_write_flag(&text, flag);
    return ll_buffer_text(&text);
}
