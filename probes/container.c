#include "probes/container.h"

#include "base/file.h"
#include "base/process.h"
#include "base/text.h"

#include <string.h>

enum {
    INSPECT_LIMIT_MS = 60000
};

static bool is_among(ll_arena *arena, const char *word, const char *words)
{
    ll_strings each = ll_split(arena, words, " ");
    return ll_strings_have(&each, word);
}

static const char *mount_destination(ll_arena *arena, const char *flag, const char *value)
{
    bool keyed = ll_equal(flag, "--mount");
    ll_strings parts = ll_split(arena, value, keyed ? "," : ":");
    if (!keyed)
        return parts.count > 1 ? parts.items[1] : value;
    LL_EACH (part, parts)
        if (ll_starts_with(*part, "target=") || ll_starts_with(*part, "dst=") || ll_starts_with(*part, "destination="))
            return strchr(*part, '=') + 1;
    return value;
}

static void take_flag(ll_container_command *command, ll_arena *arena, const char *flag, const char *value)
{
    bool mounts = is_among(arena, flag, "-v --volume --mount"), sets = is_among(arena, flag, "-e --env");
    command->has_entry_point |= ll_equal(flag, "--entrypoint");
    if ((mounts && ll_mount_may_overlay(mount_destination(arena, flag, value))) || ll_equal(flag, "--volumes-from"))
        command->overlay = ll_format(arena, "%s %s", flag, value);
    if (sets && (ll_starts_with(value, "PYTHONPATH") || ll_starts_with(value, "PYTHONHOME")))
        command->overlay = ll_format(arena, "%s %s", flag, value);
    if (sets && strchr(value, '='))
        LL_PUSH(arena, command->environment, value);
    else if (sets && ll_env(value))
        LL_PUSH(arena, command->environment, ll_format(arena, "%s=%s", value, ll_env(value)));
}

/* Returns how many words the flag took. */
static size_t read_flag(ll_container_command *command, ll_arena *arena, const char *word, const char *next)
{
    static const char switches[] = "--rm --interactive --tty --init --privileged --read-only --detach --quiet "
                                   "--publish-all --no-healthcheck --oom-kill-disable --sig-proxy --replace --rmi";
    if (word[1] == '-') {
        size_t length = strcspn(word, "=");
        const char *flag = ll_copy(arena, word, length);
        command->interactive |= ll_equal(flag, "--interactive");
        if (is_among(arena, flag, switches))
            return 1;
        take_flag(command, arena, flag, word[length] ? word + length + 1 : next);
        return word[length] ? 1 : 2;
    }
    const char *letter = word + 1;
    for (; *letter && strchr("itdqP", *letter); letter++)
        command->interactive |= *letter == 'i';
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
        if (found && is_among(arena, word, "exec compose"))
            return (ll_container_command){0};
        if (!found || !ll_equal(word, "container"))
            LL_PUSH(arena, command.client, word);
        found |= is_among(arena, ll_path_name(word), "docker podman nerdctl");
    }
    for (at++; at < words->count && words->items[at][0] == '-';)
        at += read_flag(&command, arena, words->items[at], at + 1 < words->count ? words->items[at + 1] : "");
    command.image_at = at;
    return at < words->count ? command : (ll_container_command){0};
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
