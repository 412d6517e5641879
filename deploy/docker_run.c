#include "deploy/docker_run.h"

#include "base/file.h"
#include "base/text.h"
#include "base/words.h"
#include "probes/runtime/container.h"

#include <string.h>

enum {
    MOST_GPUS = 4096
};

typedef struct {
    ll_arena *arena;
    ll_unknowns *unknowns;
    const ll_deployed *host;
    ll_docker_run *out;
    ll_strings gpus;
} reading;

static const char *on_host(const reading *it, const char *path)
{
    path = ll_path_expand(it->arena, path);
    path = it->host->directory ? ll_path_join(it->arena, it->host->directory, path) : path;
    return ll_hole_in(path) ? NULL : ll_deployed_lookup(it->host, it->arena, path).here;
}

/* A name alone takes the client's own value. */
static ll_status set_variable(reading *it, const char *entry)
{
    ll_setting variable = ll_assignment_split(it->arena, entry);
    const char *value = variable.value ? variable.value : ll_settings_get(&it->host->env, variable.name);
    if (*variable.name && !ll_hole_in(variable.name))
        ll_settings_put(&it->out->container.env, it->arena, variable.name,
                        value ? value : ll_hole(it->unknowns, variable.name, "is your shell's"));
    LL_TRY(ll_hole_in(variable.name) ? ll_fail(LL_EUSAGE, "only your shell knows which variable that is") : LL_OK);
    return ll_variables_check(it->unknowns, &it->out->container.env);
}

/* Unlike Compose, Docker takes each line as it is, with its quotes. */
static ll_status read_env_file(reading *it, const char *name)
{
    const char *path = on_host(it, name);
    ll_span text;
    LL_TRY(path ? ll_file_read_text(&text, it->arena, path, LL_MIB)
                : ll_fail(LL_EUSAGE, "its place is not known here"));
    ll_strings lines = ll_split(it->arena, text.data, "\r\n");
    LL_EACH (line, lines)
        if ((*line)[strspn(*line, " \t")] != '#')
            LL_TRY(set_variable(it, *line + strspn(*line, " \t")));
    return LL_OK;
}

static void add_mount(reading *it, const char *source, const char *target)
{
    /* Any other source is a volume's name. */
    bool binds = source && ll_matches_any(it->arena, source, "/* .* ~*");
    if (target)
        LL_PUSH(it->arena, it->out->container.mounts,
                (ll_mount){.path = target, .here = binds ? on_host(it, source) : NULL});
}

static void read_keyed_mount(reading *it, const char *value)
{
    const char *source = NULL, *target = NULL;
    ll_strings parts = ll_split(it->arena, value, ",");
    LL_EACH (part, parts) {
        ll_setting pair = ll_assignment_split(it->arena, *part);
        source = ll_matches_any(it->arena, pair.name, "source src") ? pair.value : source;
        target = ll_matches_any(it->arena, pair.name, "target dst destination") ? pair.value : target;
    }
    add_mount(it, source, target);
}

/* "all", "2", "count=2" or "device=0,1", with other keys beside it. */
static ll_status read_gpus(reading *it, const char *value)
{
    ll_strings parts = ll_split(it->arena, value, ",\"'");
    const char *key = "count";
    size_t before = it->gpus.count;
    LL_EACH (part, parts) {
        ll_setting pair = ll_assignment_split(it->arena, *part);
        const char *item = pair.value ? pair.value : pair.name;
        uint64_t count = 0;
        key = pair.value ? pair.name : key;
        if (ll_equal(key, "device") || (ll_equal(key, "count") && ll_hole_in(item)))
            LL_PUSH(it->arena, it->gpus, item);
        else if (ll_equal(key, "count") && !ll_matches_any(it->arena, item, "all -1"))
            LL_TRY(ll_parse_count(&count, item));
        LL_TRY(ll_require_at_most(count + it->gpus.count, MOST_GPUS, "GPUs"));
        for (uint64_t i = 0; i < count; i++)
            LL_PUSH(it->arena, it->gpus, ll_format(it->arena, "%ju", (uintmax_t)i));
    }
    if (it->gpus.count == before)
        LL_PUSH(it->arena, it->gpus, ll_equal(value, "0") ? "none" : "all");
    return LL_OK;
}

static ll_status take(reading *it, const char *flag, const char *value)
{
    ll_strings parts = ll_split(it->arena, value, ":");
    it->out->container.privileged |= ll_equal(flag, "--privileged") && !ll_equal(value, "false");
    it->out->container.has_gpus |=
        ll_equal(flag, "--device") || (ll_equal(flag, "--runtime") && strstr(value, "nvidia"));
    if (ll_equal(flag, "--device") && ll_matches_any(it->arena, value, "/dev/kfd* amd.com/gpu=*"))
        it->out->container.vendor = LL_VENDOR_AMD;
    if (ll_matches_any(it->arena, flag, "-e --env"))
        return set_variable(it, value);
    if (ll_equal(flag, "--gpus"))
        return read_gpus(it, value);
    if (ll_equal(flag, "--device") && ll_starts_with(value, "nvidia.com/gpu="))
        LL_PUSH(it->arena, it->gpus, strchr(value, '=') + 1);
    else if (ll_matches_any(it->arena, flag, "-v --volume") && parts.count)
        add_mount(it, parts.count > 1 ? parts.items[0] : NULL, parts.items[parts.count > 1]);
    else if (ll_equal(flag, "--tmpfs") && parts.count) {
        add_mount(it, NULL, parts.items[0]);
        LL_PUSH(it->arena, it->out->container.empty_mounts, parts.items[0]);
    } else if (ll_equal(flag, "--volumes-from"))
        it->out->container.unseen = "the command does not show what --volumes-from mounts";
    else if (ll_equal(flag, "--mount"))
        read_keyed_mount(it, value);
    else if (ll_matches_any(it->arena, flag, "-w --workdir"))
        it->out->container.directory = value;
    else if (ll_equal(flag, "--entrypoint"))
        it->out->entrypoint = value;
    return LL_OK;
}

/* The option at words[at], with its value as the host's shell gives it. */
static ll_status read_option(ll_setting *out, const reading *it, const ll_strings *words, size_t at)
{
    const char *word = words->items[at], *letter = word + 1 + strspn(word + 1, "itdqPT");
    ll_settings values = {0};
    *out = word[1] == '-' ? ll_assignment_split(it->arena, word)
                          : (ll_setting){ll_format(it->arena, "-%.1s", letter),
                                         *letter && letter[1] ? letter + 1 + (letter[1] == '=') : NULL};
    char *value = (char *)ll_format(it->arena, "%s", out->value ? out->value : words->items[at + 1]);
    for (char *call = value; (call = strstr(call, "$(pwd)"));)
        memcpy(call, "${PWD}", sizeof "${PWD}" - 1);
    if (strstr(value, "$(") && !ll_past_bracket(strstr(value, "$(") + 1)) /* its other words follow */
        value = (char *)ll_format(it->arena, "%s)", value);
    LL_PUSH(it->arena, values, (ll_setting){"PWD", it->host->directory});
    if (strchr(value, '$'))
        LL_EACH (variable, it->host->env)
            LL_PUSH(it->arena, values, *variable);
    return ll_expand_all(&out->value, value, (ll_expansion){it->unknowns, &values, "is your shell's", .shell = true});
}

/* The place of the first word after the options that follow words[verb]; 0 if there is none. */
static size_t find_operand(ll_arena *arena, const ll_strings *words, size_t verb)
{
    static const char switches[] = "-T --no-TTY --no-tty --no-deps --build --service-ports --use-aliases --stdin "
                                   "--remove-orphans --quiet-*";
    ll_strings plain = {0};
    LL_PUSH(arena, plain, "docker");
    LL_PUSH(arena, plain, "run");
    for (size_t at = verb + 1; at < words->count; at++) {
        const char *word = words->items[at];
        if (ll_starts_with(word, "--env-file")) /* or it would read the files, from another folder */
            word = ll_format(arena, "--label%s", word + strlen("--env-file"));
        LL_PUSH(arena, plain, ll_matches_any(arena, word, switches) ? "--rm" : word);
    }
    size_t at = ll_container_parse(arena, &plain).image_at;
    return at ? at + verb - 1 : 0;
}

ll_status ll_docker_run_read(ll_docker_run *out, ll_unknowns *unknowns, const ll_deployed *host,
                             const ll_strings *words)
{
    reading it = {unknowns->arena, unknowns, host, out, {0}};
    ll_settings options = {0};
    size_t verb = 0;
    bool composed = false, cluster = ll_matches_any(it.arena, ll_path_name(words->items[0]), "kubectl oc");
    for (; verb + 1 < words->count && !ll_matches_any(it.arena, words->items[verb], "run exec"); verb++)
        composed |= ll_matches_any(it.arena, words->items[verb], "compose *-compose");
    size_t image = find_operand(it.arena, words, verb), rest = image + 1;
    for (size_t at = words->count; cluster && at > verb; at--) /* its options may follow the pod's name */
        rest = ll_equal(words->items[at - 1], "--") ? at : rest;
    if (!image)
        return ll_fail(LL_EUSAGE, "no image was found after the options of `%s %s`", words->items[0],
                       words->items[verb]);
    *out = (ll_docker_run){.container.words = ll_words_from(words, rest)};
    if (composed || cluster || ll_equal(words->items[verb], "exec"))
        out->container.unseen = "the command does not show its image, nor all of its mounts and variables";
    else
        out->container.image = words->items[image];
    for (size_t at = verb + 1; at < (cluster ? rest - 1 : image); at++) {
        ll_setting option;
        if (!ll_word_is_flag(words->items[at]))
            continue;
        LL_TRY(read_option(&option, &it, words, at));
        LL_PUSH(it.arena, options, option);
    }
    LL_EACH (option, options) /* first, since -e outranks them wherever it stands */
        if (ll_matches_any(it.arena, option->name, "--env-file --env-from-file") &&
            read_env_file(&it, option->value) != LL_OK)
            return ll_fail(LL_EUSAGE, "--env-file %s: %s; leave it out, and give the engine's variables with --env",
                           ll_holes_spelled(unknowns, option->value), ll_error());
    LL_EACH (option, options)
        if (take(&it, option->name, option->value) != LL_OK)
            return ll_wrap(LL_EUSAGE, "%s run %s", words->items[0], option->name);
    if (it.gpus.count)
        ll_settings_put(&out->container.env, it.arena, LL_CONTAINER_GPUS,
                        ll_strings_have(&it.gpus, "all") ? "all" : ll_join(it.arena, &it.gpus, ","));
    const char *visible = ll_settings_get(&out->container.env, LL_CONTAINER_GPUS);
    out->container.has_gpus |= visible || out->container.privileged;
    if (visible && !ll_hole_in(visible) && ll_matches_any(it.arena, visible, "[0-9]* GPU-*") && !strchr(visible, ':'))
        out->container.gpus = ll_some(ll_split(it.arena, visible, ",").count);
    return ll_arena_status(it.arena);
}
