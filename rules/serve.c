#include "rules/serve.h"

#include "base/secrets.h"
#include "base/text.h"
#include "rules/engine/law_table.h"
#include "rules/engine/settings.h"
#include "rules/engine/version.h"
#include "rules/engine/vllm/effects.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    SHORTEST_SHAPE = 10
};

static bool has_plain_word(const char *text)
{
    static const char *const words[] = {"secret", "password", "authorization", "api_key", "access_key", "hf_token"};
    for (size_t i = 0; i < LL_COUNT(words); i++)
        if (strcasestr(text, words[i]))
            return true;
    return false;
}

/* In MAX_TOKEN_NUM=512 the word only says what is counted. */
static bool is_secret_by_name(ll_arena *arena, const char *name, const char *value)
{
    const char *key = strchr(name, '.') ? strrchr(name, '.') + 1 : name;
    ll_strings words = ll_split(arena, key, "-_");
    bool figure = strlen(value) < SHORTEST_SHAPE && !value[strspn(value, "0123456789.")];
    return has_plain_word(name) ||
           (ll_names_a_secret(key) && (!figure || ll_names_a_secret(words.items[words.count - 1])));
}

static const char *text_shown(ll_arena *arena, const char *name, const char *value)
{
    const char *shown = value;
    if (is_secret_by_name(arena, name, value) || (has_plain_word(value) && strpbrk(value, "=:")))
        return LL_REDACTED;
    if (strlen(value) >= SHORTEST_SHAPE && ll_redact_shapes(&shown, arena) != LL_OK)
        return LL_REDACTED;
    return shown;
}

/* Says whether it removed anything. */
static bool remove_secrets(ll_arena *arena, const char *name, json_t *value)
{
    const char *key = NULL, *text = json_string_value(value);
    json_t *member = NULL;
    bool removed = false;
    if (text) {
        const char *shown = text_shown(arena, name, text);
        return !ll_equal(shown, text) && json_string_set(value, shown) == 0;
    }
    for (size_t i = 0; i < json_array_size(value); i++)
        removed |= remove_secrets(arena, name, json_array_get(value, i));
    json_object_foreach (value, key, member) {
        if (has_plain_word(key) && !json_is_string(member))
            removed |= json_object_set_new(value, key, json_string(LL_REDACTED)) == 0;
        else
            removed |= remove_secrets(arena, key, member);
    }
    return removed;
}

const char *ll_setting_shown(ll_arena *arena, const ll_setting *setting)
{
    const char *shown = setting->value;
    bool nested = shown[0] == '{' && !is_secret_by_name(arena, setting->name, shown);
    json_t *object = nested ? json_loads(shown, JSON_REJECT_DUPLICATES, NULL) : NULL;
    if (!object)
        return text_shown(arena, setting->name, shown);
    if (remove_secrets(arena, "", object)) {
        char *dumped = json_dumps(object, JSON_COMPACT | JSON_SORT_KEYS);
        shown = dumped ? ll_format(arena, "%s", dumped) : LL_REDACTED;
        free(dumped);
    }
    json_decref(object);
    return shown;
}

bool ll_setting_is_secret(ll_arena *arena, const ll_setting *setting)
{
    return strstr(ll_setting_shown(arena, setting), LL_REDACTED) != NULL;
}

/* A setting that is nothing but a secret is left out. Another keeps a mark where its user must put the secret back. */
static bool make_printable(ll_setting *out, ll_arena *arena, const ll_setting *setting)
{
    *out = (ll_setting){setting->name, ll_setting_shown(arena, setting)};
    return !ll_equal(out->value, LL_REDACTED);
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

static bool is_written_elsewhere(ll_arena *arena, const char *name)
{
    return ll_matches_any(arena, name,
                          "model revision tensor-parallel-size pipeline-parallel-size data-parallel-size "
                          "decode-context-parallel-size enable-expert-parallel");
}

void ll_write_flag(ll_buffer *text, const ll_profiles *profiles, const ll_setting *flag)
{
    bool on = ll_equal(flag->value, "true");
    if (!strchr(flag->name, '.') && (on || ll_equal(flag->value, "false"))) {
        ll_buffer_printf(text, " --%s%s", on ? "" : "no-", flag->name);
        return;
    }
    ll_buffer_printf(text, " --%s", flag->name);
    if (!strchr(flag->value, ' ') || strpbrk(flag->value, "{[") ||
        !ll_equal(ll_flag_arity(profiles, flag->name), "list")) {
        ll_buffer_printf(text, " %s", ll_shell_word(text->arena, flag->value));
        return;
    }
    ll_strings values = ll_split(text->arena, flag->value, " ");
    LL_EACH (value, values)
        ll_buffer_printf(text, " %s", ll_shell_word(text->arena, *value));
}

/* Another installation may come first in PATH, so a pasted path stays. Of a Python, its neighbour is as good. */
static const char *program_of(ll_arena *arena, const ll_options *options)
{
    static const char *const usual[LL_SERVER_COUNT] = {"vllm", "python3", "llama-server"};
    const char *path = options->program, *slash = path ? strrchr(path, '/') : NULL, *name = usual[options->server];
    return slash ? ll_shell_word(arena, ll_format(arena, "%.*s/%s", (int)(slash - path), path, name)) : name;
}

/* Their flags are written back as they came, but for the model. */
static void write_other_server(ll_buffer *text, const ll_checkpoint *checkpoint, const ll_options *options)
{
    ll_arena *arena = text->arena;
    bool llama = options->server == LL_SERVER_LLAMA_CPP;
    ll_buffer_printf(text, "%s%s", program_of(arena, options), llama ? "" : " -m sglang.launch_server");
    const char *file = llama && checkpoint->revision ? strchr(checkpoint->name, ':') : NULL;
    if (file)
        ll_buffer_printf(text, " --hf-repo %.*s --hf-file %s", (int)(file - checkpoint->name), checkpoint->name,
                         ll_shell_word(arena, file + 1));
    else
        ll_buffer_printf(text, " --model%s %s", llama ? "" : "-path", ll_shell_word(arena, checkpoint->name));
    if (checkpoint->revision && !llama)
        ll_buffer_printf(text, " --revision %s", ll_shell_word(arena, checkpoint->revision));
    LL_EACH (given, options->given) {
        ll_setting flag;
        if (ll_matches_any(arena, given->name, "model revision hf-repo hf-file") ||
            !make_printable(&flag, arena, given))
            continue;
        ll_buffer_printf(text, " %s%s", flag.name[0] == '-' ? "" : "--", flag.name);
        if (!ll_equal(flag.value, "true"))
            ll_buffer_printf(text, " %s", ll_shell_word(arena, flag.value));
    }
}

uint64_t ll_hosts_to_join(const ll_options *options, const ll_split_sizes *split, uint64_t ranks_per_host)
{
    static const char *const ways[] = {"nnodes", "distributed-executor-backend", "data-parallel-backend",
                                       "data-parallel-size-local", "data-parallel-rank"};
    bool open = options->server == LL_SERVER_VLLM && ranks_per_host;
    for (size_t i = 0; i < LL_COUNT(ways); i++)
        open &= !ll_settings_get(&options->given, ways[i]);
    return open ? (ll_split_ranks(split) + ranks_per_host - 1) / ranks_per_host : 1;
}

/* The releases that have --nnodes do not install Ray. */
ll_joining ll_joining_choose(ll_arena *arena, const ll_profiles *profiles, const ll_options *options,
                             const ll_split_sizes *split, uint64_t ranks_per_host, const char *version)
{
    uint64_t hosts = ll_hosts_to_join(options, split, ranks_per_host);
    if (hosts < 2)
        return (ll_joining){0};
    const char *release = ll_engine_version_read(arena, version).release;
    ll_profile profile = release ? ll_profiles_nearest(profiles, release) : ll_profiles_newest(profiles);
    if (ll_law_has(ll_profile_law(profile, LL_LAW_FLAGS), "nnodes") && ll_split_ranks(split) % ranks_per_host == 0)
        return (ll_joining){LL_JOIN_BY_FLAGS, hosts};
    return (ll_joining){split->dp == 1 ? LL_JOIN_BY_RAY : LL_JOIN_AS_GIVEN, hosts};
}

const char *ll_serve_worker_command(ll_arena *arena, const char *serve, ll_joining joining)
{
    if (joining.method == LL_JOIN_BY_FLAGS)
        return ll_format(arena, "%s --node-rank %s --headless", serve, joining.hosts == 2 ? "1" : "HOST_NUMBER");
    return joining.method == LL_JOIN_BY_RAY ? "ray start --block --address " LL_HEAD_ADDRESS ":6379" : NULL;
}

const char *ll_other_hosts_text(const char *command)
{
    return strstr(command, "HOST_NUMBER") ? "Meanwhile run this on each other host. " LL_HEAD_ADDRESS
                                            " is the first host's address, and HOST_NUMBER counts from 1."
                                          : "Meanwhile run this on each other host. " LL_HEAD_ADDRESS
                                            " is the first host's address.";
}

const char *ll_serve_command(ll_arena *arena, const ll_profiles *profiles, const ll_checkpoint *checkpoint,
                             const ll_options *options, const ll_split_sizes *split, ll_joining joining)
{
    ll_buffer text = {.arena = arena};
    ll_setting shown;
    LL_EACH (variable, options->env)
        if (!ll_setting_is_secret(arena, variable))
            ll_buffer_printf(&text, "%s%s=%s ", text.size ? "" : "env ", variable->name,
                             ll_shell_word(arena, variable->value));
    if (options->server != LL_SERVER_VLLM) {
        write_other_server(&text, checkpoint, options);
        return ll_buffer_text(&text);
    }
    ll_buffer_printf(&text, "%s serve %s", program_of(arena, options), ll_shell_word(arena, checkpoint->name));
    if (checkpoint->revision)
        ll_buffer_printf(&text, " --revision %s", ll_shell_word(arena, checkpoint->revision));
    ll_buffer_puts(&text, ll_split_flags(arena, split));
    bool needs_file = false; /* no flag says the same as such an entry */
    LL_EACH (flag, options->given) {
        if (ll_flag_may_be_dropped(arena, profiles, options, flag))
            needs_file = true;
        else if (!is_written_elsewhere(arena, flag->name) && !ll_flag_is_moot(arena, profiles, options, flag) &&
                 !ll_flag_repeats_model(flag, &options->given) && make_printable(&shown, arena, flag))
            ll_write_flag(&text, profiles, &shown);
    }
    ll_buffer_puts(&text, needs_file ? " --config FILE" : "");
    if (joining.method == LL_JOIN_BY_FLAGS)
        ll_buffer_printf(&text, " --nnodes %" PRIu64 "%s", joining.hosts,
                         ll_settings_get(&options->given, "master-addr") ? "" : " --master-addr " LL_HEAD_ADDRESS);
    ll_buffer_puts(&text, joining.method == LL_JOIN_BY_RAY ? " --distributed-executor-backend ray" : "");
    return ll_buffer_text(&text);
}
