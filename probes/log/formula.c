#include "probes/log/formula.h"

#include "base/text.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyz_"

static const double LARGEST = 1e15; /* up to here, doubles hold every whole number */
static const double SLACK = 1e-9;   /* so that 0.9 - 0.05 rounds down to 0.85 */

typedef struct {
    ll_arena *arena;
    const ll_log_values *values;
    const char *at;
    bool malformed;
} formula_reader;

const char *ll_log_value_of(const ll_log_values *values, const char *name)
{
    for (size_t i = values->count; i-- > 0;)
        if (ll_equal(values->items[i].name, name))
            return values->items[i].text;
    return NULL;
}

double ll_log_number(const char *text)
{
    char *end = NULL;
    double number = text && *text ? strtod(text, &end) : NAN;
    return end && !*end && fabs(number) < LARGEST ? number : NAN;
}

const char *ll_log_number_text(ll_arena *arena, double number)
{
    if (!(fabs(number) < LARGEST))
        return NULL;
    const char *text = ll_format(arena, "%.4f", number);
    size_t size = strlen(text);
    while (size && text[size - 1] == '0')
        size--;
    return ll_copy(arena, text, size - (size && text[size - 1] == '.'));
}

static bool takes(formula_reader *reader, const char *symbol)
{
    reader->at += strspn(reader->at, " ");
    bool found = ll_starts_with(reader->at, symbol);
    reader->at += found ? strlen(symbol) : 0;
    return found;
}

static const char *take_name(formula_reader *reader)
{
    reader->at += strspn(reader->at, " ");
    const char *name = ll_copy(reader->arena, reader->at, strspn(reader->at, NAME_LETTERS));
    reader->at += strlen(name);
    return name;
}

static double common_divisor(double a, double b)
{
    if (!(a >= 1 && b >= 1 && a < LARGEST && b < LARGEST))
        return NAN;
    uint64_t left = (uint64_t)a, right = (uint64_t)b;
    while (right) {
        uint64_t rest = left % right;
        left = right;
        right = rest;
    }
    return (double)left;
}

static double apply(formula_reader *reader, const char *function, double a, double b)
{
    if (ll_equal(function, "or"))
        return isnan(a) ? b : a;
    if (ll_equal(function, "if"))
        return a > 0 ? b : NAN;
    if (ll_equal(function, "power"))
        return a >= 1 ? exp2(floor(log2(a))) : NAN;
    if (ll_equal(function, "down"))
        return floor(a / b + SLACK) * b;
    if (ll_equal(function, "gcd"))
        return common_divisor(a, b);
    reader->malformed |= !ll_equal(function, "min") && !ll_equal(function, "max");
    return isnan(a) || isnan(b) ? NAN : ll_equal(function, "min") ? fmin(a, b) : fmax(a, b);
}

static double comparison(formula_reader *reader);

// NOLINTBEGIN(misc-no-recursion): only the embedded formulas are read, so the depth is theirs.
static double operand(formula_reader *reader)
{
    const char *name = take_name(reader);
    double a = NAN, b = NAN;
    if (!*name && isdigit((unsigned char)*reader->at)) {
        char *end = NULL;
        a = strtod(reader->at, &end);
        reader->at = end;
        return a;
    }
    if (!takes(reader, "(")) {
        reader->malformed |= !*name;
        return ll_log_number(ll_log_value_of(reader->values, name));
    }
    a = comparison(reader);
    if (takes(reader, ","))
        b = comparison(reader);
    reader->malformed |= !takes(reader, ")");
    return *name ? apply(reader, name, a, b) : a;
}

static double product(formula_reader *reader)
{
    for (double value = operand(reader);;)
        if (takes(reader, "*"))
            value *= operand(reader);
        else if (takes(reader, "/"))
            value /= operand(reader);
        else
            return isinf(value) ? NAN : value;
}

static double sum(formula_reader *reader)
{
    for (double value = product(reader);;)
        if (takes(reader, "+"))
            value += product(reader);
        else if (takes(reader, "-"))
            value -= product(reader);
        else
            return value;
}

static double comparison(formula_reader *reader)
{
    double left = sum(reader);
    if (takes(reader, ">="))
        return left >= sum(reader);
    if (takes(reader, ">"))
        return left > sum(reader);
    return takes(reader, "<") ? left < sum(reader) : left;
}
// NOLINTEND(misc-no-recursion)

ll_status ll_formula_evaluate(double *out, ll_arena *arena, const char *formula, const ll_log_values *values)
{
    formula_reader reader = {arena, values, formula, false};
    *out = comparison(&reader);
    return reader.malformed || *reader.at ? ll_fail(LL_ERROR, "the formula '%s' is malformed", formula) : LL_OK;
}

static const char *digits_of(ll_arena *arena, const char *text)
{
    ll_strings runs = ll_split(arena, ll_lower(arena, text), NAME_LETTERS "-.");
    return ll_join(arena, &runs, "");
}

/* The choice that `given` misspells. With other digits it is another thing: deepseek_v31 is not deepseek_v3. */
static const char *nearest(ll_arena *arena, const char *given, const char *listed)
{
    ll_strings choices = ll_split(arena, listed ? listed : "", ", '");
    const char *best = NULL;
    size_t fewest = 3;
    for (size_t i = 0; given && i < choices.count; i++) {
        const char *choice = choices.items[i];
        size_t edits = ll_edit_distance(ll_lower(arena, given), choice);
        if (edits < fewest && ll_equal(digits_of(arena, given), digits_of(arena, choice))) {
            best = choice;
            fewest = edits;
        }
    }
    return best;
}

static ll_status fill_one(const char **out, ll_arena *arena, const char *inside, const ll_log_values *values)
{
    ll_strings words = ll_split(arena, inside, "(), ");
    const char *noun = strchr(inside, '|');
    bool grouped = *inside == ',';
    double number = NAN;
    if (words.count == 3 && ll_equal(words.items[0], "nearest")) {
        *out = nearest(arena, ll_log_value_of(values, words.items[1]), ll_log_value_of(values, words.items[2]));
        return LL_OK;
    }
    if (!inside[strspn(inside, NAME_LETTERS)]) {
        *out = ll_log_value_of(values, inside);
        return LL_OK;
    }
    const char *formula = ll_copy(arena, inside + grouped, strcspn(inside + grouped, "|"));
    LL_TRY(ll_formula_evaluate(&number, arena, formula, values));
    if (!(number >= 0 && number < LARGEST))
        *out = NULL;
    else if (noun || grouped)
        *out = noun ? ll_plural(arena, (uint64_t)number, noun + 1) : ll_count_text(arena, (uint64_t)number);
    else
        *out = ll_log_number_text(arena, number);
    return LL_OK;
}

ll_status ll_formula_fill(const char **out, ll_arena *arena, const char *text, const ll_log_values *values)
{
    ll_buffer filled = {.arena = arena};
    for (const char *open, *close; (open = strchr(text, '{')) && (close = strchr(open, '}')); text = close + 1) {
        LL_TRY(fill_one(out, arena, ll_copy(arena, open + 1, (size_t)(close - open) - 1), values));
        if (!*out)
            return LL_OK;
        ll_buffer_printf(&filled, "%.*s%s", (int)(open - text), text, *out);
    }
    ll_buffer_puts(&filled, text);
    *out = ll_buffer_text(&filled);
    return LL_OK;
}
