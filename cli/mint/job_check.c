/* A job's command as the `loadline check` that asks about it. */
#include "cli/mint/job.h"

#include "base/secrets.h"
#include "base/text.h"
#include "rules/engine/settings.h"
#include "rules/serve.h"

#include <string.h>

/* A secret's value goes as it does from the record, so the two still match. */
static void write_words(ll_buffer *text, const ll_strings *command, const ll_strings *secrets)
{
    ll_arena *arena = text->arena;
    const char *flag = "";
    LL_EACH (word, *command) {
        size_t lead = ll_word_is_flag(*word) ? strcspn(*word, "=") : 0;
        flag = lead ? ll_copy(arena, *word, lead) : flag;
        lead += lead && (*word)[lead];
        const char *value = *word + lead;
        value = ll_strings_have(secrets, value) ? LL_REDACTED
                : *value                        ? ll_setting_shown(arena, &(ll_setting){flag, value})
                                                : value;
        const char *shown = ll_format(arena, "%.*s%s", (int)lead, *word, value);
        ll_buffer_printf(text, " %s", ll_shell_word(arena, shown));
    }
}

/* The variables that count are spelled out, because `check` reads none from its own environment. */
ll_status ll_job_check_command(const char **out, const ll_engine_job *job, const char *flags, const ll_strings *command)
{
    ll_arena *arena = job->call->arena;
    const ll_launch *launch = &job->launch;
    const ll_rulebook *rulebook = NULL;
    ll_buffer text = {.arena = arena};
    LL_TRY(ll_rulebook_get(&rulebook));
    ll_buffer_printf(&text, "$ loadline check %s --", flags);
    ll_settings counting = ll_settings_that_count(
        arena, &(ll_engine_build){rulebook->profiles, launch->server, launch->runtime.version, NULL}, &(ll_strings){0},
        &launch->env);
    LL_EACH (variable, counting)
        ll_buffer_printf(&text, " %s=%s", variable->name + 1, ll_shell_word(arena, variable->value));
    write_words(&text, command, &job->process.secrets);
    *out = ll_buffer_text(&text);
    return LL_OK;
}
