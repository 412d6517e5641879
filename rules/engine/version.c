#include "rules/engine/version.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

/* The project's own wheels for another CUDA version end in "+cu129", and those for ROCm in "+rocm700". */
static bool is_stock_suffix(const char *suffix)
{
    const char *mark = ll_starts_with(suffix, "+rocm") ? "+rocm" : "+cu";
    size_t digits = ll_starts_with(suffix, mark) ? strspn(suffix + strlen(mark), DIGITS) : 0;
    return !*suffix || (digits && !suffix[strlen(mark) + digits]);
}

ll_engine_version ll_engine_version_read(ll_arena *arena, const char *text)
{
    text = text ? text + (*text == 'v') : "";
    size_t length = strspn(text, DIGITS), parts = length > 0;
    for (size_t digits = 0; parts && text[length] == '.' && (digits = strspn(text + length + 1, DIGITS)); parts++)
        length += 1 + digits;
    /* A build from a checkout without tags calls itself 0.1.devN, or 0.0.0. */
    if (parts < 2 || ll_starts_with(text, "0.1.dev") || ll_starts_with(text, "0.0"))
        return (ll_engine_version){.untagged = ll_starts_with(text, "0.1.dev")};
    size_t numbers = length,
           post = ll_starts_with(text + length, ".post") ? strspn(text + length + strlen(".post"), DIGITS) : 0;
    length += post ? strlen(".post") + post : 0;
    const char *stage = ll_copy(arena, text + length, strcspn(text + length, "+")), *dev = strstr(stage, ".dev");
    bool candidate = ll_starts_with(stage, "rc");
    return (ll_engine_version){.release = ll_format(arena, "%.*s%s%.*s", (int)numbers, text, parts == 2 ? ".0" : "",
                                                    (int)(length - numbers), text + numbers),
                               .exact = is_stock_suffix(text + length),
                               .precedes = candidate || dev == stage,
                               .is_candidate = candidate,
                               .commits = dev ? ll_some(strtoull(dev + strlen(".dev"), NULL, 10)) : (ll_maybe){0}};
}
