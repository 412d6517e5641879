#include "rules/engine/version.h"

#include "base/text.h"

#include <string.h>

#define DIGITS "0123456789"

/* The project's own wheels for another CUDA version end in "+cu129". */
static bool is_stock_suffix(const char *suffix)
{
    size_t digits = ll_starts_with(suffix, "+cu") ? strspn(suffix + strlen("+cu"), DIGITS) : 0;
    return !*suffix || (digits && !suffix[strlen("+cu") + digits]);
}

ll_engine_version ll_engine_version_read(ll_arena *arena, const char *text)
{
    text = text ? text + (*text == 'v') : "";
    size_t length = strspn(text, DIGITS), parts = length > 0;
    for (size_t digits = 0; parts && text[length] == '.' && (digits = strspn(text + length + 1, DIGITS)); parts++)
        length += 1 + digits;
    /* A build from a checkout without tags calls itself 0.1.devN, or 0.0.0. */
    if (parts < 2 || ll_starts_with(text, "0.1.dev") || ll_starts_with(text, "0.0"))
        return (ll_engine_version){0};
    return (ll_engine_version){ll_format(arena, "%s%s", ll_copy(arena, text, length), parts == 2 ? ".0" : ""),
                               is_stock_suffix(text + length)};
}
