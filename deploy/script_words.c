#include "deploy/script_words.h"

#include "base/text.h"
#include "base/words.h"

#include <string.h>

#define BLANKS " \t\r"
#define ENDS_A_COMMAND ";&|()\n"

typedef struct {
    ll_strings *words;
    ll_buffer text;
    bool begun; /* "" is a word */
} building;

static void add(building *word, const char *text, size_t size)
{
    ll_buffer_add(&word->text, text, size);
    word->begun = true;
}

static void finish(building *word)
{
    if (word->begun)
        LL_PUSH(word->text.arena, *word->words, ll_buffer_text(&word->text));
    *word = (building){word->words, {.arena = word->text.arena}, false};
}

static ll_status read_expansion(building *word, ll_script_reader *reader, bool splits)
{
    const char *value = NULL;
    LL_TRY(ll_expand_one(&value, &reader->at, reader->how));
    for (size_t length; *value; value += ll_max(length, 1)) {
        if ((length = strcspn(value, splits ? BLANKS "\n" : "")))
            add(word, value, length);
        else
            finish(word);
        LL_TRY(ll_words_require_few(word->words));
    }
    return LL_OK;
}

/* Takes the text up to `end` as something that only the running container knows. */
static ll_status read_opaque(building *word, ll_script_reader *reader, const char *end, const char *why)
{
    if (!end)
        return ll_fail(LL_EINVALID, "the script has a %c that is never closed", *reader->at);
    const char *hole =
        ll_hole(reader->how.unknowns, ll_copy(word->text.arena, reader->at, (size_t)(end - reader->at)), why);
    add(word, hole, strlen(hole));
    reader->at = end;
    return LL_OK;
}

static ll_status read_word(ll_strings *words, ll_script_reader *reader)
{
    building word = {words, {.arena = reader->how.unknowns->arena}, false};
    size_t name = ll_variable_length(reader->at);
    bool assigns = name && (reader->at[name] == '=' || ll_starts_with(reader->at + name, "+="));
    char quote = '\0';
    for (const char *at; *(at = reader->at);) {
        if (!quote && assigns && *at == '(' && at[-1] == '=') {
            LL_TRY(read_opaque(&word, reader, ll_past_bracket(at), "is an array, which is not worked out here"));
        } else if (!quote && strchr(BLANKS ENDS_A_COMMAND "<>", *at)) {
            break;
        } else if (!quote && (ll_starts_with(at, "\"$@\"") || ll_starts_with(at, "\"${@}\""))) {
            LL_EACH (argument, *reader->arguments) {
                add(&word, *argument, strlen(*argument));
                finish(&word);
            }
            reader->at = strchr(at + 1, '"') + 1;
            LL_TRY(ll_words_require_few(words));
            LL_TRY(ll_budget_check(&reader->how.unknowns->budget));
        } else if (quote != '\'' && *at == '$') {
            LL_TRY(read_expansion(&word, reader, !quote && !assigns));
        } else if (quote != '\'' && *at == '`') {
            const char *end = strchr(at + 1, '`');
            LL_TRY(read_opaque(&word, reader, end ? end + 1 : NULL,
                               "is a command's output, which only the running container knows"));
        } else {
            word.begun |= !ll_starts_with(at, "\\\n");
            reader->at = ll_word_take(&word.text, &quote, at);
        }
    }
    finish(&word);
    return quote ? ll_fail(LL_EINVALID, "the script has a quote that is never closed") : LL_OK;
}

static ll_status skip_redirection(ll_script_reader *reader)
{
    ll_strings target = {0};
    bool here = ll_starts_with(reader->at, "<<") && reader->at[2] != '<';
    bool writes = *reader->at == '>';
    reader->at += strspn(reader->at, here ? "<-" : "<>&|");
    reader->at += strspn(reader->at, BLANKS);
    LL_TRY(read_word(&target, reader));
    if (writes && target.count)
        LL_PUSH(reader->how.unknowns->arena, reader->outputs, target.items[0]);
    if (here && target.count)
        reader->here_end = target.items[0];
    return LL_OK;
}

static void skip_here_document(ll_script_reader *reader)
{
    while (reader->here_end && *reader->at) {
        reader->at += strspn(reader->at, BLANKS);
        size_t length = strcspn(reader->at, "\n");
        if (strncmp(reader->at, reader->here_end, length) == 0 && !reader->here_end[length])
            reader->here_end = NULL;
        reader->at += length + (reader->at[length] != '\0');
    }
}

ll_status ll_script_next(ll_strings *words, ll_connective *next, ll_script_reader *reader)
{
    *words = (ll_strings){0};
    reader->outputs.count = 0;
    for (const char *at; *(at = reader->at += strspn(reader->at, BLANKS));) {
        const char *sign = *at == '&' ? at + 1 : at + strspn(at, "0123456789");
        if (ll_starts_with(at, "\\\n")) {
            reader->at += 2;
        } else if (*at == '#') {
            reader->at += strcspn(at, "\n");
        } else if (*sign == '>' || *sign == '<') {
            reader->at = sign;
            LL_TRY(skip_redirection(reader));
        } else if (strchr(ENDS_A_COMMAND, *at)) {
            break;
        } else {
            LL_TRY(read_word(words, reader));
            LL_TRY(ll_words_require_few(words));
        }
    }
    *next = ll_starts_with(reader->at, "&&") ? LL_AND_THEN : ll_starts_with(reader->at, "||") ? LL_OR_ELSE : LL_THEN;
    bool line_ends = *reader->at == '\n';
    reader->at += *next != LL_THEN ? 2 : *reader->at != '\0';
    if (line_ends)
        skip_here_document(reader);
    return ll_variables_check(reader->how.unknowns, reader->how.values);
}

const char *ll_script_function(const char **body, ll_arena *arena, const char *at)
{
    at += strspn(at, BLANKS);
    bool marked = ll_starts_with(at, "function ");
    const char *name = marked ? at + strlen("function") + strspn(at + strlen("function"), BLANKS) : at;
    size_t length = strcspn(name, BLANKS ENDS_A_COMMAND "=$#'\"");
    at = name + length + strspn(name + length, BLANKS);
    if (*at == '(' && at[1 + strspn(at + 1, BLANKS)] == ')') {
        marked = true;
        at = strchr(at, ')') + 1;
    }
    if (!marked || !length || *(at += strspn(at, BLANKS "\n")) != '{')
        return NULL;
    *body = at + 1;
    return ll_copy(arena, name, length);
}
