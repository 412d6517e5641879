/* A shell script, one simple command at a time, with its variables expanded and its redirections set apart. */
#ifndef LL_DEPLOY_SCRIPT_WORDS_H
#define LL_DEPLOY_SCRIPT_WORDS_H

#include "deploy/variables.h"

typedef struct {
    ll_expansion how;
    const ll_strings *arguments; /* for "$@" */
    const char *at;
    const char *here_end; /* of a here-document that starts on the next line; or NULL */
    ll_strings outputs;   /* the files that the last command's output goes to */
} ll_script_reader;

typedef enum {
    LL_THEN,
    LL_AND_THEN,
    LL_OR_ELSE
} ll_connective;

/* The words may be none. `next` is what joins the following command to this one. */
ll_status ll_script_next(ll_strings *words, ll_connective *next, ll_script_reader *reader);

/* The name of the function whose definition begins `at`, or NULL. `body` is set to just past its brace. */
const char *ll_script_function(const char **body, ll_arena *arena, const char *at);

#endif
