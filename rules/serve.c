#include "rules/serve.h"

#include <string.h>

uint64_t ll_hosts_to_join(ll_arena *arena, const ll_options *options, const ll_split_sizes *split,
                          uint64_t ranks_per_host)
{
    const char *ways = ll_engines[options->server]->flags.joining;
    bool open = ways && ranks_per_host;
    LL_EACH (flag, options->given)
        open = open && !ll_matches_any(arena, flag->name, ways);
    return open ? (ll_split_ranks(split) + ranks_per_host - 1) / ranks_per_host : 1;
}

ll_joining ll_joining_choose(ll_arena *arena, const ll_rulebook *rulebook, const ll_options *options,
                             const ll_split_sizes *split, uint64_t ranks_per_host, const char *version)
{
    const ll_serving serving = {rulebook->laws[options->server], NULL, options, split};
    uint64_t hosts = ll_hosts_to_join(arena, options, split, ranks_per_host);
    return hosts < 2 ? (ll_joining){0}
                     : ll_engines[options->server]->flags.join(arena, &serving, hosts, ranks_per_host, version);
}

const char *ll_serve_worker_command(ll_arena *arena, const char *serve, ll_joining joining)
{
    return joining.worker && !joining.before ? ll_format(arena, "%s%s", serve, joining.worker) : joining.worker;
}

const char *ll_other_hosts_text(const char *command)
{
    return strstr(command, "HOST_NUMBER") ? "Meanwhile run this on each other host. " LL_HEAD_ADDRESS
                                            " is the first host's address, and HOST_NUMBER counts from 1."
                                          : "Meanwhile run this on each other host. " LL_HEAD_ADDRESS
                                            " is the first host's address.";
}

const char *ll_serve_command(ll_arena *arena, const ll_rulebook *rulebook, const ll_checkpoint *checkpoint,
                             const ll_options *options, const ll_split_sizes *split, ll_joining joining)
{
    ll_buffer text = {.arena = arena};
    LL_EACH (variable, options->env)
        if (!ll_setting_is_secret(arena, variable))
            ll_buffer_printf(&text, "%s%s=%s ", text.size ? "" : "env ", variable->name,
                             ll_shell_word(arena, variable->value));
    ll_engines[options->server]->flags.write(
        &text, &(ll_serving){rulebook->laws[options->server], checkpoint, options, split});
    ll_buffer_puts(&text, joining.flags ? joining.flags : "");
    return ll_buffer_text(&text);
}
