#include "base/words.h"

#include "base/budget.h"
#include "base/punctuation.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

#define BLANKS " \t\r\n\v\f"

enum {
    MOST_WORDS = 4096
};

bool ll_word_is_flag(const char *word)
{
    return word[0] == '-' && word[1] && !isdigit((unsigned char)word[1]);
}

bool ll_word_is_assignment(const char *word)
{
    size_t length = 0;
    while (isalnum((unsigned char)word[length]) || word[length] == '_')
        length++;
    return length && word[length] == '=';
}

bool ll_word_ends_command(const char *word)
{
    return ll_equal(word, "&") || ll_equal(word, "&&") || ll_equal(word, ";") || word[0] == '|' || word[0] == '>' ||
           ll_starts_with(word, "2>") || ll_starts_with(word, "&>");
}

bool ll_word_continues_line(const char *word)
{
    const char *mark = word + strspn(word, BLANKS), *rest = mark + (*mark && strchr("\\`^", *mark));
    return *word && !rest[strspn(rest, BLANKS)];
}

/* Inside a value, such as a chat template or a path, they may be meant. One with a blank was quoted on purpose. */
ll_status ll_word_require_typed(ll_arena *arena, const char *word)
{
    const char *typed = ll_text_as_typed(arena, word);
    size_t name = ll_word_is_flag(typed) ? strcspn(typed, "=") : 0;
    const char *value = name ? typed + name + (typed[name] != '\0') : typed;
    if (ll_equal(typed, word))
        return LL_OK;
    if (strncmp(typed, word, (size_t)(value - typed)) == 0 &&
        (strpbrk(word, BLANKS) ||
         (!strstr(typed, " -") && *typed != ' ' && (!strchr("'\"", *value) || *value == word[value - typed]))))
        return LL_OK;
    return ll_fail(LL_EUSAGE,
                   "%s has a web page's dash, curly quote or no-break space, which the engine does not take; type %s",
                   word, ll_trim(arena, typed));
}

ll_strings ll_words_from(const ll_strings *words, size_t at)
{
    return at < words->count ? (ll_strings){words->items + at, words->count - at, 0} : (ll_strings){0};
}

ll_status ll_words_require_few(const ll_strings *words)
{
    return ll_require_at_most(words->count, MOST_WORDS, "words in one command");
}

static size_t separator_length(const char *text)
{
    return ll_starts_with(text, "&&") ? 2 : *text == ';';
}

const char *ll_word_take(ll_buffer *word, char *quote, const char *at)
{
    if (*quote ? *at == *quote : *at == '\'' || *at == '"') {
        *quote = (char)(*quote ? '\0' : *at);
        return at + 1;
    }
    bool escaped = *at == '\\' && at[1] && *quote != '\'' && (!*quote || strchr("\"\\$`\n", at[1]));
    if (!escaped || at[1] != '\n')
        ll_buffer_add(word, at + escaped, 1);
    return at + escaped + 1;
}

/* Of the $(command) or `command` that begins here; 0 if none does. PowerShell's backquote has a blank after it. */
static size_t substitution_length(const char *text)
{
    const char *end = *text == '`' && !strchr(BLANKS, text[1]) ? strchr(text + 1, '`') : NULL;
    for (size_t at = 1, depth = 0; ll_starts_with(text, "$(") && text[at] && !end; at++) {
        depth += text[at] == '(';
        end = text[at] == ')' && --depth == 0 ? text + at : NULL;
    }
    return end ? (size_t)(end - text) + 1 : 0;
}

/*
 * Returns what follows the word; NULL if a quote is left open. With `separators`, ; and && are words. In a flag's
 * `value`, a command that the shell would replace stays whole.
 */
static const char *read_literal_word(ll_buffer *word, const char *at, bool separators, bool value)
{
    char quote = '\0';
    if (separators && separator_length(at)) {
        ll_buffer_add(word, at, separator_length(at));
        return at + separator_length(at);
    }
    while (*at && (quote || !(isspace((unsigned char)*at) || (separators && separator_length(at))))) {
        /* A continued line whose end Windows has changed, or YAML has folded. */
        bool continued = !quote && *at == '\\' && isspace((unsigned char)at[1]) && (at[1] != ' ' || !word->size);
        size_t whole = value && !quote ? substitution_length(at) : 0;
        value = value && (whole || !ll_starts_with(at, "$(")); /* one that is never closed is sought only once */
        ll_buffer_add(word, at, whole);
        at = whole ? at + whole : continued ? at + 2 : ll_word_take(word, &quote, at);
    }
    return quote ? NULL : at;
}

/* Whether the word that ends here closed with a backslash and a blank, such as the CR of a Windows line's end. */
static bool continues(const char *end)
{
    return isspace((unsigned char)end[-1]) && end[-1] != '\n';
}

static ll_status split(ll_strings *out, ll_arena *arena, const char *text, bool line_ends)
{
    *out = (ll_strings){0};
    for (size_t blanks; text[blanks = strspn(text, BLANKS)];) {
        ll_buffer word = {.arena = arena};
        if (line_ends && out->count && memchr(text, '\n', blanks) && !continues(text))
            LL_PUSH(arena, *out, "\n");
        text += blanks;
        bool value = line_ends && (*text == '-' || (out->count && ll_word_is_flag(out->items[out->count - 1])));
        text = *text == '#' ? text + strcspn(text, "\n") : read_literal_word(&word, text, line_ends, value);
        if (!text)
            return ll_fail(LL_EUSAGE, "the command has a quote that is never closed");
        if (word.size)
            LL_PUSH(arena, *out, ll_buffer_text(&word));
        LL_TRY(ll_words_require_few(out));
    }
    return ll_arena_status(arena);
}

ll_status ll_shell_split(ll_strings *out, ll_arena *arena, const char *text)
{
    return split(out, arena, text, false);
}

/* PowerShell's and cmd's marks at the end of a line, as a shell's. */
static const char *with_backslashes(ll_arena *arena, const char *text)
{
    char *copy = (char *)ll_copy(arena, text, strlen(text));
    for (char *at = copy; (at = strpbrk(at, "`^")); at++)
        if (at > copy && strchr(BLANKS, at[-1]) && at[1 + strspn(at + 1, " \t\r")] == '\n')
            *at = '\\';
    return copy;
}

/* The words that it takes, with its target; or 0. In front of a flag, ">" is the prompt of a continued line. */
static size_t redirection_length(const ll_strings *words, size_t at)
{
    const char *word = words->items[at], *sign = word + (*word == '&' || *word == '1' || *word == '2');
    if (*sign != '>')
        return 0;
    return !sign[strspn(sign, ">")] && at + 1 < words->count && !ll_word_is_flag(words->items[at + 1]) ? 2 : 1;
}

/* PowerShell's $env:NAME=VALUE, and one that ends with its statement's semicolon. */
static const char *as_assignment(ll_arena *arena, const char *word)
{
    const char *bare = word + (ll_starts_with(word, "$env:") ? strlen("$env:") : 0);
    return ll_word_is_assignment(bare) ? ll_copy(arena, bare, strlen(bare) - ll_ends_with(bare, ";")) : word;
}

static ll_status read_pasted(ll_strings *out, ll_arena *arena, const ll_strings *pasted, bool line_ends)
{
    ll_strings words = *pasted;
    if (words.count == 1)
        LL_TRY(split(&words, arena, with_backslashes(arena, words.items[0]), line_ends));
    LL_TRY(ll_words_require_few(&words));
    *out = (ll_strings){0};
    bool flagged = false;
    for (size_t at = 0, skipped; at < words.count; at += ll_max(skipped, 1)) {
        /* A shell makes a blank of "\ ", and a carriage return of a Windows line's end. */
        const char *word = words.items[at], *trimmed = ll_trim(arena, word);
        word = ll_word_is_flag(trimmed) || ll_ends_with(word, "\r") ? trimmed : word;
        flagged |= ll_word_is_flag(word);
        skipped = redirection_length(&words, at);
        bool left_over = ll_word_continues_line(words.items[at]) && !(line_ends && ll_equal(word, "\n"));
        if (!skipped && !left_over && (out->count || !ll_equal(word, "$")))
            LL_PUSH(arena, *out, flagged || line_ends ? word : as_assignment(arena, word));
    }
    return ll_arena_status(arena);
}

ll_status ll_pasted_words(ll_strings *out, ll_arena *arena, const ll_strings *pasted)
{
    return read_pasted(out, arena, pasted, false);
}

ll_status ll_pasted_lines(ll_strings *out, ll_arena *arena, const ll_strings *pasted)
{
    return read_pasted(out, arena, pasted, true);
}
