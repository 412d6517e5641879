#include "base/caller.h"

#include <locale.h>
#include <string.h>

extern char **environ;

const ll_caller ll_this_process = {.may = {true, true, true, true}};

static _Thread_local const ll_caller *current = &ll_this_process;

ll_status ll_caller_run(const ll_caller *caller, ll_status (*work)(void *), void *argument)
{
    /* A host's locale may write 0.92 as 0,92, or give "I" another lower case. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return ll_fail_memory();
    locale_t outer_locale = uselocale(plain);
    const ll_caller *outer = current;
    current = caller;
    ll_status status = work(argument);
    current = outer;
    uselocale(outer_locale);
    freelocale(plain);
    return status;
}

const ll_caller *ll_caller_current(void)
{
    return current;
}

char *const *ll_variables(void)
{
    return current->variables ? current->variables : environ;
}

const char *ll_variable(const char *name)
{
    size_t length = strlen(name);
    for (char *const *entry = ll_variables(); entry && *entry; entry++)
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return *entry + length + 1;
    return NULL;
}

ll_time ll_time_left(ll_time without_deadline)
{
    ll_time left = current->deadline - ll_now();
    return !current->deadline ? without_deadline : left > 0 ? left : 1;
}

void ll_notice(const char *text)
{
    if (current->notice)
        current->notice(current->listener, text);
}

void ll_progress(ll_task task, size_t done, size_t total)
{
    if (current->progress)
        current->progress(current->listener, task, done, total);
}
