#include "cli/common/completion.h"

#include "base/text.h"
#include "cli/common/help.h"
#include "cli/common/invocation.h"
#include "deploy/engine_flags.h"
#include "receipts/kind.h"
#include "rules/common/device.h"
#include "rules/engine/vllm/effects.h"
#include "rules/rulebook.h"

#include <string.h>

/* What the shell finds by itself, where we have no word to give. A later one takes the place of an earlier. */
typedef enum {
    NOTHING,
    FOLDERS,
    FILES,
    PROGRAMS
} fallback;

typedef struct {
    ll_arena *arena;
    const char *kept;  /* the start of the word that is settled, as "--on=" or "2x" */
    const char *typed; /* the rest of it */
    ll_settings words; /* each with its description, or "" */
    fallback otherwise;
} offers;

static void offer(offers *all, const char *word, const char *description)
{
    if (!ll_starts_with(word, all->typed))
        return;
    const char *whole = ll_format(all->arena, "%s%s", all->kept, word);
    if (!ll_settings_get(&all->words, whole))
        LL_PUSH(all->arena, all->words, (ll_setting){whole, description});
}

static void fall_back(offers *all, fallback kind)
{
    all->otherwise = kind > all->otherwise ? kind : all->otherwise;
}

static void settle(offers *all, size_t length)
{
    all->kept = ll_format(all->arena, "%s%.*s", all->kept, (int)length, all->typed);
    all->typed += length;
}

static ll_status offer_devices(offers *all)
{
    const ll_catalog *catalog = NULL;
    LL_TRY(ll_rulebook_catalog(&catalog));
    for (size_t digits = 0; (digits = strspn(all->typed, "0123456789")) && all->typed[digits] == 'x';)
        settle(all, digits + 1);
    LL_EACH (device, *catalog)
        offer(all, device->name, ll_interval_text(all->arena, device->capacity));
    return LL_OK;
}

static ll_status offer_topologies(offers *all)
{
    offer(all, "local", "this host's own GPUs");
    return offer_devices(all);
}

static ll_status offer_releases(offers *all)
{
    const ll_rulebook *rulebook = NULL;
    LL_TRY(ll_rulebook_get(&rulebook));
    LL_EACH_ENGINE (server)
        for (size_t i = 0; rulebook->laws[server] && i < ll_profiles_count(rulebook->laws[server]); i++)
            offer(all,
                  ll_format(all->arena, "%s@%s", ll_engines[server]->name,
                            ll_profile_release(ll_profiles_at(rulebook->laws[server], i))),
                  "");
    return LL_OK;
}

static ll_status offer_kinds(offers *all)
{
    for (int kind = LL_KIND_UNKNOWN + 1; kind < LL_KIND_COUNT; kind++)
        offer(all, ll_kind_about((ll_kind)kind)->name, "");
    return LL_OK;
}

static ll_status offer_engine_flags(offers *all)
{
    const ll_rulebook *rulebook = NULL;
    LL_TRY(ll_rulebook_get(&rulebook));
    ll_strings names = ll_flag_names(all->arena, rulebook->profiles);
    LL_EACH (name, names)
        offer(all, ll_format(all->arena, "--%s", *name), "");
    return LL_OK;
}

/* A placeholder has alternatives, as in "FILE|DIR", and one in small letters stands for itself. */
static ll_status offer_placeholder(offers *all, const char *placeholder)
{
    static const struct {
        const char *patterns;
        fallback otherwise;
        ll_status (*offer)(offers *all);
    } meanings[] = {
        {"FILE PATH MODEL OLD NEW", FILES, NULL},    {"DIR FOLDER REPO REMOTE", FOLDERS, NULL},
        {"DEVICE", NOTHING, offer_devices},          {"TOPOLOGY", NOTHING, offer_topologies},
        {"R vllm@RELEASE", NOTHING, offer_releases}, {"KIND", NOTHING, offer_kinds},
    };
    ll_strings choices = ll_split(all->arena, placeholder, "|[].");
    LL_EACH (choice, choices) {
        if (strchr(placeholder, '|') && !(*choice)[strspn(*choice, "abcdefghijklmnopqrstuvwxyz0123456789-")])
            offer(all, *choice, "");
        for (size_t i = 0; i < LL_COUNT(meanings); i++) {
            if (!ll_matches_any(all->arena, *choice, meanings[i].patterns))
                continue;
            fall_back(all, meanings[i].otherwise);
            LL_TRY(meanings[i].offer ? meanings[i].offer(all) : LL_OK);
        }
    }
    return LL_OK;
}

/* The operands are the words of a usage line that are neither a flag nor its value. */
static ll_status offer_operands(offers *all, const ll_invocation *asked)
{
    ll_strings forms = ll_command_forms(all->arena, asked->command);
    LL_EACH (form, forms) {
        ll_strings words = ll_split(all->arena, *form, " []");
        for (size_t at = 0; at < words.count && !ll_equal(words.items[at], "--"); at++) {
            const ll_flag *flag = ll_invocation_flag(all->arena, asked, words.items[at], 0);
            if (flag)
                at += flag->value != NULL;
            else
                LL_TRY(offer_placeholder(all, words.items[at]));
        }
    }
    return LL_OK;
}

/* After "add", the second words of the commands that begin with it. */
static void offer_commands(offers *all, const ll_invocation *asked)
{
    const char *group = *asked->name ? ll_format(all->arena, "%s ", asked->name) : "";
    for (const ll_command *const *command = asked->program->commands; *command; command++) {
        if (!ll_starts_with((*command)->name, group))
            continue;
        const char *rest = (*command)->name + strlen(group);
        size_t length = strcspn(rest, " ");
        offer(all, ll_copy(all->arena, rest, length), rest[length] ? "" : (*command)->summary);
    }
}

/* vLLM has hundreds of flags, which would bury ours, so they wait for a letter. */
static ll_status offer_flags(offers *all, const ll_invocation *asked)
{
    ll_flags flags = ll_flags_of(all->arena, asked->program, asked->command);
    LL_EACH (flag, flags)
        offer(all, ll_format(all->arena, "--%s", flag->name), flag->help);
    if (!*asked->name)
        offer(all, "--version", "print the version");
    if (asked->command && asked->command->takes_engine_flags && strlen(all->typed) > strlen("--"))
        return offer_engine_flags(all);
    return LL_OK;
}

/* `rest` is another program's command line, up to the word being typed. */
static ll_status offer_rest(offers *all, const ll_strings *rest)
{
    if (all->typed[0] == '-')
        return ll_strings_have(rest, "serve") ? offer_engine_flags(all) : LL_OK;
    if (rest->count && ll_equal(rest->items[rest->count - 1], "vllm"))
        offer(all, "serve", "");
    else
        fall_back(all, rest->count ? FILES : PROGRAMS);
    return LL_OK;
}

/* The value of a flag that is not ours may well be a path. */
static ll_status offer_value(offers *all, const ll_invocation *asked, const char *word)
{
    const ll_flag *flag = ll_invocation_flag(all->arena, asked, word, 0);
    return offer_placeholder(all, !flag ? "PATH" : flag->value ? flag->value : "");
}

/* Whether the word after this one is its value. */
static bool awaits_value(ll_arena *arena, const ll_invocation *asked, const char *word)
{
    const ll_flag *flag = ll_invocation_flag(arena, asked, word, 0);
    if (!ll_word_is_flag(word) || strchr(word, '='))
        return false;
    return flag ? flag->value != NULL : ll_vllm_form(arena, word + strspn(word, "-")) != LL_FLAG_SWITCH;
}

static ll_status gather(offers *all, const ll_invocation *asked)
{
    const ll_strings *words = &asked->words;
    const char *equals = strchr(all->typed, '='), *awaiting = NULL;
    size_t operands = 0;
    for (size_t at = 0; at < words->count; at++) {
        const char *word = words->items[at];
        if (ll_equal(word, "--") && asked->command && asked->command->takes_rest)
            return offer_rest(all, &(ll_strings){words->items + at + 1, words->count - at - 1, 0});
        operands += !awaiting && !ll_word_is_flag(word);
        awaiting = awaits_value(all->arena, asked, word) ? word : NULL;
    }
    if (all->typed[0] == '-' && equals) {
        awaiting = all->typed;
        settle(all, (size_t)(equals + 1 - all->typed));
    } else if (all->typed[0] == '-') {
        return offer_flags(all, asked);
    }
    if (awaiting)
        return offer_value(all, asked, awaiting);
    if (asked->command && operands < asked->command->most_operands)
        return offer_operands(all, asked);
    if (asked->command)
        return offer_flags(all, asked);
    if (!operands)
        offer_commands(all, asked);
    return LL_OK;
}

ll_status ll_complete(ll_buffer *out, const ll_program *program, const ll_strings *line)
{
    static const char *const names[] = {
        [NOTHING] = "words", [FOLDERS] = "folders", [FILES] = "files", [PROGRAMS] = "programs"};
    ll_strings before = {line->items, line->count ? line->count - 1 : 0, 0};
    offers all = {.arena = out->arena, .kept = "", .typed = line->count ? line->items[before.count] : ""};
    ll_invocation asked = ll_invocation_of(out->arena, program, &before);
    LL_TRY(gather(&all, &asked));
    ll_buffer_printf(out, "%s\n", names[all.words.count ? NOTHING : all.otherwise]);
    LL_EACH (word, all.words)
        ll_buffer_printf(out, "%s%s%.*s\n", word->name, *word->value ? " " : "", (int)strcspn(word->value, "\n"),
                         word->value);
    return LL_OK;
}
