#include "cli/gate/log.h"

#include <ctype.h>
#include <string.h>

enum {
    TAIL_LINES = 10,
    TAIL_BYTES = 2000
};

const char *ll_gate_log_tail(ll_arena *arena, ll_span log)
{
    size_t end = log.size - (log.size && log.data[log.size - 1] == '\n'), start = end;
    for (size_t lines = 0; start && end - start < TAIL_BYTES; start--)
        if (log.data[start - 1] == '\n' && ++lines == TAIL_LINES)
            break;
    return start < end ? ll_copy(arena, log.data + start, end - start) : NULL;
}

static bool joins(char left, char right)
{
    return (isalnum((unsigned char)left) || left == '_') && (isalnum((unsigned char)right) || right == '_');
}

/* A colour's escape sequence ends in a letter, and still parts words. */
bool ll_gate_log_has(const char *log, const char *words)
{
    size_t length = strlen(words);
    for (const char *at = log; (at = strstr(at, words)); at++) {
        const char *before = at;
        if (before > log && before[-1] == 'm')
            for (before--; before > log && strchr("0123456789;", before[-1]);)
                before--;
        bool coloured = before < at && before > log && before[-1] == '[';
        if ((at == log || coloured || !joins(at[-1], *at)) && !joins(at[length - 1], at[length]))
            return true;
    }
    return false;
}
