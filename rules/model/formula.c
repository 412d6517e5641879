#include "rules/model/formula.h"

#include "base/text.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_NAME = 96
};

typedef struct {
    const char *at;
    ll_formula_lookup *lookup;
    const void *context;
    bool malformed;
} reader;

typedef enum {
    OR,
    AND,
    AT_LEAST,
    BELOW,
    OTHERWISE,
    PLUS,
    MINUS,
    TIMES,
    OVER,
} operation;

static const struct {
    const char *sign;
    int tightness;
} operations[] = {
    [OR] = {"||", 1},  [AND] = {"&&", 2},  [AT_LEAST] = {">=", 3}, [BELOW] = {"<", 3}, [OTHERWISE] = {"|", 4},
    [PLUS] = {"+", 5}, [MINUS] = {"-", 5}, [TIMES] = {"*", 6},     [OVER] = {"/", 6},
};

static double read_choice(reader *in);

static bool take(reader *in, char sign)
{
    bool there = *in->at == sign;
    in->at += there;
    return there;
}

static double read_operand(reader *in)
{
    if (take(in, '!'))
        return read_operand(in) == 0;
    if (take(in, '(')) {
        double value = read_choice(in);
        in->malformed |= !take(in, ')');
        return value;
    }
    char name[LONGEST_NAME] = "";
    size_t length = strspn(in->at, "abcdefghijklmnopqrstuvwxyz0123456789_.");
    in->malformed |= !length || length >= sizeof name;
    if (in->malformed)
        return 0;
    memcpy(name, in->at, length);
    in->at += length;
    return isdigit((unsigned char)*name) ? (double)strtoull(name, NULL, 10) : in->lookup(in->context, name);
}

static double apply(operation which, double left, double right)
{
    switch (which) {
    case OR:
        return left != 0 || right != 0;
    case AND:
        return left != 0 && right != 0;
    case AT_LEAST:
        return left >= right;
    case BELOW:
        return left < right;
    case OTHERWISE:
        return left != 0 ? left : right;
    case PLUS:
        return left + right;
    case MINUS:
        return left - right;
    case TIMES:
        return left * right;
    case OVER:
        break;
    }
    return right != 0 ? floor(left / right) : 0;
}

static double read_tighter_than(reader *in, int tightness)
{
    double value = read_operand(in);
    while (!in->malformed) {
        size_t which = 0;
        while (which < LL_COUNT(operations) && !ll_starts_with(in->at, operations[which].sign))
            which++;
        if (which == LL_COUNT(operations) || operations[which].tightness <= tightness)
            break;
        in->at += strlen(operations[which].sign);
        value = apply((operation)which, value, read_tighter_than(in, operations[which].tightness));
    }
    return value;
}

static double read_choice(reader *in)
{
    double condition = read_tighter_than(in, 0);
    if (!take(in, '?'))
        return condition;
    double yes = read_choice(in);
    in->malformed |= !take(in, ':');
    double no = read_choice(in);
    return condition != 0 ? yes : no;
}

ll_status ll_formula_value(double *out, const char *formula, ll_formula_lookup *lookup, const void *context)
{
    reader in = {formula, lookup, context, false};
    *out = read_choice(&in);
    return in.malformed || *in.at ? ll_fail(LL_EINVALID, "the formula %s is malformed", formula) : LL_OK;
}
