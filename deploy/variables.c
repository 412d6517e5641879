#include "deploy/variables.h"

#include "base/secrets.h"
#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define HOLE_START '\1'
#define HOLE_END '\2'
#define BLANKS " \t\n"

enum {
    DEEPEST = 32,
    LONGEST = 1 << 20 /* variables that repeat each other can make a small file huge */
};

ll_status ll_variables_check(const ll_unknowns *unknowns, const ll_settings *variables)
{
    LL_TRY(ll_require_at_most(variables->count, LL_MOST_SETTINGS, "variables"));
    return ll_budget_check(&unknowns->budget);
}

#define UNDEFINED "is not in the container's env, above where it is used"

const char *ll_hole(ll_unknowns *unknowns, const char *name, const char *why)
{
    const char *given = ll_settings_get(&unknowns->given, name);
    if (given)
        return given;
    if (name[ll_variable_length(name)] && ll_redact(&name, unknowns->arena, ll_span_of(name)) != LL_OK)
        name = "a value";
    LL_PUSH(unknowns->arena, unknowns->holes, (ll_setting){name, why});
    return ll_format(unknowns->arena, "%c%zu%c", HOLE_START, unknowns->holes.count - 1, HOLE_END);
}

const char *ll_hole_in(const char *text)
{
    return strchr(text, HOLE_START);
}

static ll_setting hole_at(const ll_unknowns *unknowns, const char *mark)
{
    size_t index = strtoul(mark + 1, NULL, 10);
    return index < unknowns->holes.count ? unknowns->holes.items[index]
                                         : (ll_setting){"a value", "holds a control character"};
}

bool ll_hole_is_undefined(const ll_unknowns *unknowns, const char *text)
{
    return ll_hole_in(text) && ll_equal(hole_at(unknowns, ll_hole_in(text)).value, UNDEFINED);
}

size_t ll_variable_length(const char *text)
{
    size_t length = 0;
    while (isalpha((unsigned char)text[length]) || text[length] == '_' ||
           (length && isdigit((unsigned char)text[length])))
        length++;
    return length;
}

static bool is_name(const char *text)
{
    return *text && !text[ll_variable_length(text)];
}

ll_status ll_require_known(const ll_unknowns *unknowns, const char *text)
{
    if (!ll_hole_in(text))
        return LL_OK;
    ll_setting hole = hole_at(unknowns, ll_hole_in(text));
    if (is_name(hole.name))
        return ll_fail(LL_EINVALID, "%s %s; give it with --env %s=VALUE", hole.name, hole.value, hole.name);
    return ll_fail(LL_EINVALID, "%s %s", hole.name, hole.value);
}

/* With a reason, the holes that have another stay. */
static const char *spell(const ll_unknowns *unknowns, const char *text, const char *why)
{
    ll_buffer out = {.arena = unknowns->arena};
    for (const char *mark; (mark = ll_hole_in(text)) && strchr(mark, HOLE_END); text = strchr(mark, HOLE_END) + 1) {
        const char *name = hole_at(unknowns, mark).name;
        if (why && !ll_equal(hole_at(unknowns, mark).value, why))
            ll_buffer_add(&out, text, (size_t)(strchr(mark, HOLE_END) + 1 - text));
        else
            ll_buffer_printf(&out, "%.*s%s%s", (int)(mark - text), text, is_name(name) ? "$" : "", name);
    }
    ll_buffer_puts(&out, text);
    return ll_buffer_text(&out);
}

const char *ll_holes_spelled(const ll_unknowns *unknowns, const char *text)
{
    return spell(unknowns, text, NULL);
}

const char *ll_addresses_spelled(const ll_unknowns *unknowns, const char *text)
{
    return spell(unknowns, text, LL_AN_ADDRESS);
}

const char *ll_past_bracket(const char *open)
{
    size_t depth = 0;
    for (const char *at = open; *at; at++) {
        depth += *at == *open;
        if (*at == (*open == '{' ? '}' : ')') && !--depth)
            return at + 1;
    }
    return NULL;
}

static const char *value_of(ll_expansion how, const char *name)
{
    const char *value = ll_settings_get(how.values, name);
    if (value && strnlen(value, LONGEST + 1) > LONGEST)
        return ll_hole(how.unknowns, name, "is longer than 1 MiB");
    return value ? value : ll_hole(how.unknowns, name, how.unset);
}

/* Integer arithmetic with + - * / % and brackets. */
typedef struct {
    ll_expansion how;
    const char *at;
    const char *hole; /* of a variable in it */
    bool undefined;
} formula;

static int64_t sum(formula *of);

static int64_t operand(formula *of)
{
    uint64_t number = 0;
    of->at += strspn(of->at, BLANKS);
    if (*of->at == '(' && of->how.depth++ < DEEPEST) {
        of->at++;
        int64_t inner = sum(of);
        of->undefined |= *of->at != ')';
        of->at += *of->at == ')';
        return inner;
    }
    size_t named = ll_variable_length(of->at), length = named ? named : strspn(of->at, "0123456789");
    const char *text = ll_copy(of->how.unknowns->arena, of->at, length);
    of->at += length;
    if (of->undefined || of->hole) /* the answer is settled, and a value may be long */
        return 0;
    text = named ? value_of(of->how, text) : text;
    of->hole = ll_hole_in(text) ? text : NULL;
    of->undefined = ll_parse_count(&number, text) != LL_OK || (text[0] == '0' && text[1]); /* that is octal */
    return (int64_t)number;
}

static int64_t product(formula *of)
{
    int64_t value = operand(of);
    while (*(of->at += strspn(of->at, BLANKS)) && strchr("*/%", *of->at)) {
        char sign = *of->at++;
        int64_t other = operand(of);
        if (sign == '*')
            of->undefined |= __builtin_mul_overflow(value, other, &value);
        else if (other > 0)
            value = sign == '/' ? value / other : value % other;
        else
            of->undefined = true;
    }
    return value;
}

static int64_t sum(formula *of)
{
    int64_t value = product(of);
    while (*of->at == '+' || *of->at == '-') {
        bool adds = *of->at++ == '+';
        int64_t other = product(of);
        of->undefined |=
            adds ? __builtin_add_overflow(value, other, &value) : __builtin_sub_overflow(value, other, &value);
    }
    return value;
}

static ll_status calculate(const char **out, const char *whole, ll_expansion how)
{
    const char *text = NULL;
    LL_TRY(ll_expand_all(&text, whole + 1, how));
    formula of = {how, text, ll_hole_in(text) ? text : NULL, false};
    int64_t value = sum(&of);
    if (of.hole)
        *out = ll_copy(how.unknowns->arena, ll_hole_in(of.hole), strspn(ll_hole_in(of.hole) + 1, "0123456789") + 2);
    else if (of.undefined || *of.at)
        *out = ll_hole(how.unknowns, whole, "is arithmetic that cannot be worked out here");
    else
        *out = ll_format(how.unknowns->arena, "%" PRId64, value);
    return LL_OK;
}

/* The WORD of ${NAME:-WORD}, from which a shell takes the quotes. */
static ll_status expand_word(const char **out, const char *word, ll_expansion how)
{
    ll_buffer bare = {.arena = how.unknowns->arena};
    if (how.shell && *word == '\'' && word[1] && ll_ends_with(word, "'")) {
        *out = ll_copy(bare.arena, word + 1, strlen(word) - 2);
        return LL_OK;
    }
    for (; *word; word++) {
        bool escaped = how.shell && ll_starts_with(word, "\\\"");
        word += escaped;
        ll_buffer_add(&bare, word, escaped || !how.shell || *word != '"');
    }
    return ll_expand_all(out, ll_buffer_text(&bare), how);
}

/* What is between the braces of `whole`. */
static ll_status substitute(const char **out, const char *whole, ll_expansion how)
{
    ll_arena *arena = how.unknowns->arena;
    const char *inner = ll_copy(arena, whole + 2, strlen(whole) - 3);
    size_t length = ll_variable_length(inner);
    length = length || !how.shell ? length : strspn(inner, "0123456789@*");
    const char *name = ll_copy(arena, inner, length), *value = ll_settings_get(how.values, name);
    const char *sign = inner + length + (inner[length] == ':');
    bool set = value && (*value || inner[length] != ':');
    if (length && !inner[length]) {
        *out = value_of(how, name);
    } else if (!length || !*sign || !strchr(how.shell ? "-+?=" : "-+?", *sign)) {
        *out = ll_hole(how.unknowns, whole, "is an expansion that is not worked out here");
    } else if (*sign == '?' || (value && ll_hole_in(value))) {
        *out = set ? value_of(how, name) : ll_hole(how.unknowns, name, how.unset);
    } else if (!value && how.maybe_set && is_name(name)) {
        *out = ll_hole(how.unknowns, name, how.maybe_set);
    } else if (set == (*sign == '+')) {
        LL_TRY(expand_word(out, sign + 1, how));
        if (*sign == '=' && how.assigned)
            ll_settings_put(how.assigned, arena, name, *out);
    } else {
        *out = set ? value_of(how, name) : "";
    }
    return LL_OK;
}

ll_status ll_expand_one(const char **out, const char **at, ll_expansion how)
{
    ll_arena *arena = how.unknowns->arena;
    const char *start = *at, *next = start + 1;
    size_t length = ll_variable_length(next);
    if (++how.depth > DEEPEST)
        return ll_fail(LL_EINVALID, "variables are nested too deeply, past the limit of %d", DEEPEST);
    LL_TRY(ll_budget_check(&how.unknowns->budget));
    if (*next == '{' || (how.shell && *next == '(')) {
        if (!(*at = ll_past_bracket(next)))
            return ll_fail(LL_EINVALID, "$%c is never closed", *next);
        const char *whole = ll_copy(arena, start, (size_t)(*at - start));
        if (*next == '{')
            return substitute(out, whole, how);
        if (next[1] == '(')
            return calculate(out, whole, how);
        *out = ll_hole(how.unknowns, whole, "is a command's output, which only the running container knows");
        return LL_OK;
    }
    length = length || !how.shell ? length : *next && strchr("0123456789@*#?!$", *next);
    *out = length ? value_of(how, ll_copy(arena, next, length)) : "$";
    *at = next + (length ? length : *next == '$');
    return LL_OK;
}

ll_status ll_expand_all(const char **out, const char *text, ll_expansion how)
{
    ll_buffer done = {.arena = how.unknowns->arena};
    while (*text) {
        const char *value = "";
        size_t plain = strcspn(text, "$");
        ll_buffer_add(&done, text, plain);
        if (*(text += plain))
            LL_TRY(ll_expand_one(&value, &text, how));
        ll_buffer_puts(&done, value);
    }
    *out = ll_buffer_text(&done);
    return LL_OK;
}

ll_status ll_expand_references(const char **out, ll_unknowns *unknowns, const ll_settings *values, const char *text)
{
    ll_expansion how = {unknowns, values, .unset = UNDEFINED};
    ll_buffer done = {.arena = unknowns->arena};
    while (*text) {
        size_t length = ll_starts_with(text, "$(") ? strcspn(text + 2, ")$") : 0;
        const char *name = length && text[2 + length] == ')' ? ll_copy(unknowns->arena, text + 2, length) : "";
        if (is_name(name) || (*name && ll_settings_get(values, name))) {
            ll_buffer_puts(&done, value_of(how, name));
            LL_TRY(ll_budget_check(&unknowns->budget));
            text += length + 3;
        } else {
            ll_buffer_add(&done, text, 1);
            text += ll_starts_with(text, "$$") ? 2 : 1;
        }
    }
    *out = ll_buffer_text(&done);
    return LL_OK;
}
