/* Follows a container's command through shells and their scripts to the engines that it starts. Nothing is run. */
#ifndef LL_DEPLOY_SCRIPT_H
#define LL_DEPLOY_SCRIPT_H

#include "deploy/deployed.h"

typedef struct {
    ll_strings words; /* from the engine's own program on */
    ll_settings env;
    const char *directory; /* or NULL */
    bool conditional;
    ll_strings front; /* the interpreter and the wrappers before the engine's program */
} ll_start;

typedef struct {
    LL_LIST(ll_start) starts;
    const char *unread;          /* a script that it runs and that cannot be read here; or NULL */
    const char *sourced;         /* the same, for one that may set variables */
    const char *suspect;         /* a program that is handed an engine's command or flags; or NULL */
    const char *stray;           /* a flag that reaches no program; or NULL */
    const char *overlay;         /* a command that changes the image's code; or NULL */
    const char *system_packages; /* a package manager that installs something; or NULL */
    const char *activated;       /* the `activate` script of an environment that it enters; or NULL */
    ll_writes written;           /* in their order */
    bool runs_others;            /* programs of which it is not known what they write */
} ll_script;

ll_status ll_script_follow(ll_script *out, ll_unknowns *unknowns, const ll_deployed *container,
                           const ll_strings *words);

#endif
