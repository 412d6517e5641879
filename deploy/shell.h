/* What a shell knows at one point of a script, and the commands that change only that. */
#ifndef LL_DEPLOY_SHELL_H
#define LL_DEPLOY_SHELL_H

#include "deploy/script.h"

typedef struct {
    size_t scripts, calls;
} ll_shell_effort;

typedef struct {
    ll_script *found;
    ll_arena *arena;
    ll_unknowns *unknowns;
    const ll_deployed *container;
    ll_shell_effort *spent;
    ll_settings variables, env, functions;
    ll_strings locals; /* of the function that is running */
    ll_strings arguments;
    const char *directory;
    size_t depth;  /* of shells within each other */
    size_t blocks; /* open around the present command: it may run or not */
    bool guarded;  /* the same, by && or || */
    bool exports_all;
} ll_shell;

typedef LL_LIST(ll_shell) ll_shells;

/* Those that are set, in a list of their own. */
ll_settings ll_shell_copy(ll_arena *arena, const ll_settings *settings);
/* NAME=VALUE or NAME+=VALUE */
bool ll_shell_assigns(const char *word);
void ll_shell_set_arguments(ll_shell *sh, ll_strings arguments);
/* From its working folder. */
const char *ll_shell_path(const ll_shell *sh, const char *path);
/* Assignments, `export`, `shift`, `cd` and the like. `done` says whether the command was one. It has a word. */
ll_status ll_shell_run_builtin(bool *done, ll_shell *sh, const ll_strings *words);
/* Applies the options of env(1) that take variables away. */
void ll_shell_clear_env(ll_shell *sh, const ll_strings *words);
/* What is set in brackets ends with them. `end` is the character that ended the last command. */
void ll_shell_follow_brackets(ll_shell *sh, ll_shells *outer, const char *end);

#endif
