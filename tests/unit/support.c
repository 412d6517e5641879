#include "tests/unit/support.h"

#include <stdlib.h>

ll_arena *arena;

int support_setup(void **state)
{
    (void)state;
    return ll_arena_new(&arena);
}

int support_teardown(void **state)
{
    (void)state;
    ll_arena_free(arena);
    arena = NULL;
    return 0;
}

void support_fail(const char *file, int line, const char *message)
{
    print_error("%s\n", message);
    _fail(file, line);
    abort();
}

void support_contains(const char *file, int line, const char *text, const char *part)
{
    if (!text || !strstr(text, part))
        support_fail(file, line, ll_format(arena, "\"%s\" is not in \"%s\"", part, text ? text : "(null)"));
}
