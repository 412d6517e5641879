/* The least costly changes after which a deployment is likely to start: docs/fix.md. */
#ifndef LL_CORE_FIXES_H
#define LL_CORE_FIXES_H

#include "deploy/corrected.h"
#include "rules/forecast/outlook.h"

struct ll_judging;
struct ll_case;

/* It has been judged as `check` would judge it, and its outlook is likely or better. It holds no secret. */
typedef struct {
    const char *on;          /* the topology, as --on takes it */
    bool more_gpus;          /* than the deployment has */
    ll_changes changes;      /* to its flags and variables */
    const char *summary;     /* those as a phrase: "use --max-model-len 32768, and remove --dtype" */
    ll_strings flags;        /* all the engine's flags after the change, as words, without the model */
    const char *command;     /* the user's own if one was pasted, and else the engine's plain one */
    const char *other_hosts; /* what each other host runs meanwhile; or NULL */
    const char *gives_up;    /* one or more sentences */
    ll_outlook outlook;
} ll_fix;

typedef struct {
    LL_LIST(ll_fix) options; /* best first. None gives up all that an earlier one does */
    bool searched;           /* false if it is likely as it is, or if the search was left out */
    const char *why_none;    /* a sentence, if a search found nothing */
} ll_fixes;

/* For a case that `job` has judged. The arena owns the result, which has at most `most` options. */
ll_status ll_fixes_find(ll_fixes *out, ll_arena *arena, struct ll_judging *job, const struct ll_case *one, size_t most);
/*
 * Advice must hold (rule 14). A cause's own fix was tried against that cause alone, so this gives each the best of
 * `fixes` instead, or else says that it may not be enough.
 */
void ll_fixes_annotate(ll_causes *causes, ll_arena *arena, const ll_fixes *fixes);

/* A new value, or NULL without memory. */
json_t *ll_fix_json(const ll_fix *fix);
json_t *ll_fix_options_json(const ll_fixes *fixes);

#endif
