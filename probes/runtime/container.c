#include "probes/runtime/container.h"

#include "base/file.h"
#include "base/process.h"
#include "base/text.h"
#include "probes/runtime/mounts.h"

#include <string.h>

enum {
    INSPECT_LIMIT_MS = 60000
};

static const char *mount_destination(ll_arena *arena, const char *flag, const char *value)
{
    if (ll_equal(flag, "--tmpfs"))
        return ll_copy(arena, value, strcspn(value, ":"));
    bool keyed = ll_equal(flag, "--mount");
    ll_strings parts = ll_split(arena, value, keyed ? "," : ":");
    if (!keyed)
        return parts.count > 1 ? parts.items[1] : value;
    LL_EACH (part, parts)
        if (ll_starts_with(*part, "target=") || ll_starts_with(*part, "dst=") || ll_starts_with(*part, "destination="))
            return strchr(*part, '=') + 1;
    return value;
}

static void take_variable(ll_container_command *command, ll_arena *arena, const char *entry)
{
    const char *name = ll_copy(arena, entry, strcspn(entry, "="));
    if (ll_matches_any(arena, name, "PYTHONPATH PYTHONHOME PYTHONUSERBASE"))
        command->overlay = ll_format(arena, "setting %s", name);
    if (strchr(entry, '='))
        LL_PUSH(arena, command->environment, entry);
    else if (ll_env(name))
        LL_PUSH(arena, command->environment, ll_format(arena, "%s=%s", name, ll_env(name)));
}

/* Where the client runs on another host, so does the file, and it may set anything. */
static void take_variables(ll_container_command *command, ll_arena *arena, const char *path)
{
    ll_span text = {"", 0};
    if (ll_equal(path, "-") || ll_file_read_text(&text, arena, path, LL_MIB) != LL_OK) {
        command->overlay = ll_format(arena, "--env-file %s, which cannot be read here,", path);
        return;
    }
    ll_strings lines = ll_split(arena, text.data, "\r\n");
    LL_EACH (line, lines) {
        const char *entry = *line + strspn(*line, " \t");
        if (*entry && *entry != '#' && *entry != '=')
            take_variable(command, arena, entry);
    }
}

/* A shell is how people install or patch something before the runtime starts. */
static void take_program(ll_container_command *command, ll_arena *arena, const char *program)
{
    const char *name = ll_path_name(program);
    if (ll_matches_any(arena, name, "sh bash dash zsh env uv uvx") || ll_ends_with(name, ".sh"))
        command->overlay = ll_format(arena, "starting it through %s", name);
}

static void take_flag(ll_container_command *command, ll_arena *arena, const char *flag, const char *value)
{
    if (ll_matches_any(arena, flag, "-v --volume --mount --tmpfs")) {
        const char *destination = mount_destination(arena, flag, value);
        LL_PUSH(arena, command->mounts, destination);
        if (ll_mount_may_overlay(destination))
            command->overlay = ll_format(arena, "%s %s", flag, value);
    } else if (ll_equal(flag, "--volumes-from")) {
        command->overlay = ll_format(arena, "%s %s", flag, value);
    } else if (ll_matches_any(arena, flag, "-e --env")) {
        take_variable(command, arena, value);
    } else if (ll_equal(flag, "--env-file")) {
        take_variables(command, arena, value);
    } else if (ll_equal(flag, "--entrypoint")) {
        command->has_entry_point = true;
        take_program(command, arena, value);
    }
}

/* Returns how many words the flag took. */
static size_t read_flag(ll_container_command *command, ll_arena *arena, const char *word, const char *next)
{
    static const char switches[] = "--rm --interactive --tty --init --privileged --read-only --detach --quiet "
                                   "--publish-all --no-healthcheck --oom-kill-disable --sig-proxy --replace --rmi "
                                   "--no-hosts --disable-content-trust --use-api-socket --read-only-tmpfs --tls-verify";
    if (word[1] == '-') {
        size_t length = strcspn(word, "=");
        const char *flag = ll_copy(arena, word, length);
        command->interactive |= ll_equal(flag, "--interactive");
        command->terminal |= ll_equal(word, "--tty");
        if (ll_matches_any(arena, flag, switches))
            return 1;
        take_flag(command, arena, flag, word[length] ? word + length + 1 : next);
        return word[length] ? 1 : 2;
    }
    const char *letter = word + 1;
    for (; *letter && strchr("itdqP", *letter); letter++) {
        command->interactive |= *letter == 'i';
        command->terminal |= *letter == 't';
    }
    if (!*letter)
        return 1;
    take_flag(command, arena, ll_format(arena, "-%c", *letter), letter[1] ? letter + 1 + (letter[1] == '=') : next);
    return letter[1] ? 1 : 2;
}

ll_container_command ll_container_parse(ll_arena *arena, const ll_strings *words)
{
    ll_container_command command = {0};
    size_t at = 0;
    for (bool found = false; at < words->count && !(found && ll_equal(words->items[at], "run")); at++) {
        const char *word = words->items[at];
        if (found && ll_matches_any(arena, word, "exec compose"))
            return (ll_container_command){0};
        if (!found || !ll_equal(word, "container"))
            LL_PUSH(arena, command.client, word);
        found |= ll_matches_any(arena, ll_path_name(word), "docker podman nerdctl");
    }
    for (at++; at < words->count && words->items[at][0] == '-';)
        at += read_flag(&command, arena, words->items[at], at + 1 < words->count ? words->items[at + 1] : "");
    command.image_at = at;
    if (at + 1 < words->count)
        take_program(&command, arena, words->items[at + 1]);
    return at < words->count ? command : (ll_container_command){0};
}

const char *ll_container_mount_at(const ll_container_command *command, const char *folder)
{
    LL_EACH (mount, command->mounts)
        if (ll_paths_nest(*mount, folder))
            return *mount;
    return NULL;
}

ll_status ll_container_inspect(ll_image *out, ll_arena *arena, const ll_container_command *command, const char *name)
{
    ll_process process = {.limit_ms = INSPECT_LIMIT_MS};
    LL_EACH (word, command->client)
        LL_PUSH(arena, process.command, *word);
    LL_PUSH(arena, process.command, "image");
    LL_PUSH(arena, process.command, "inspect");
    LL_PUSH(arena, process.command, name);
    ll_process_result result;
    ll_images images;
    const char *said = ll_join(arena, &process.command, " ");
    LL_TRY(ll_process_run(&result, arena, &process));
    if (!ll_process_succeeded(&result))
        return ll_fail(LL_ERROR, "`%s` %s; pull the image first: %.300s", said, ll_process_ending_text(arena, &result),
                       ll_trim(arena, result.errors.data));
    LL_TRY_IN(ll_images_parse(&images, arena, result.output), "`%s`", said);
    *out = images.items[0];
    return LL_OK;
}
