/*
 * Variables in a deployment's text. A value that the file does not give becomes a hole: a mark that travels inside
 * strings, so that it is an error only if it ends up in something that matters.
 */
#ifndef LL_DEPLOY_VARIABLES_H
#define LL_DEPLOY_VARIABLES_H

#include "base/budget.h"
#include "rules/common/options.h"

/* What one file leaves open. */
typedef struct {
    ll_arena *arena;
    ll_settings given; /* by --env */
    ll_settings holes; /* each with why it is one */
    ll_budget budget;  /* of the whole file */
} ll_unknowns;

/* Fails once the file has taken its budget, or a list of its variables is too long. */
ll_status ll_variables_check(const ll_unknowns *unknowns, const ll_settings *variables);

/* `name` is a variable's, or the text of an expression. `why` continues a sentence about it. */
const char *ll_hole(ll_unknowns *unknowns, const char *name, const char *why);
/* The first hole in a text, or NULL. */
const char *ll_hole_in(const char *text);
/* Fails if the text has a hole, and names it. */
ll_status ll_require_known(const ll_unknowns *unknowns, const char *text);
/* With each hole as $NAME. */
const char *ll_holes_spelled(const ll_unknowns *unknowns, const char *text);
/* The same for only those whose reason is this one. */
#define LL_AN_ADDRESS "is an address, known only once the pod is running"
const char *ll_addresses_spelled(const ll_unknowns *unknowns, const char *text);
/* Whether its first hole is a $(NAME) that the container does not define, which Kubernetes leaves as it is. */
bool ll_hole_is_undefined(const ll_unknowns *unknowns, const char *text);

/* The length of the variable's name that the text begins with. */
size_t ll_variable_length(const char *text);

typedef struct {
    ll_unknowns *unknowns;
    const ll_settings *values; /* one whose value is NULL is unset */
    const char *unset;         /* why a variable that is not among them is a hole */
    const char *maybe_set;     /* why one that is not among them may be set all the same; or NULL */
    bool shell;                /* else Compose, which has $$ for $, and no commands or arithmetic */
    unsigned depth;
    ll_settings *assigned; /* gets the value of a ${NAME:=WORD}; or NULL */
} ll_expansion;

/* Expands the $NAME, ${NAME:-WORD} or the like at *at, and moves past it. */
ll_status ll_expand_one(const char **out, const char **at, ll_expansion how);
ll_status ll_expand_all(const char **out, const char *text, ll_expansion how);
/* Kubernetes' own $(NAME). */
ll_status ll_expand_references(const char **out, ll_unknowns *unknowns, const ll_settings *values, const char *text);
/* Just past the bracket that closes the one at `open`, or NULL. */
const char *ll_past_bracket(const char *open);

#endif
