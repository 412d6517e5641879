/* Repositories, through the `git` program. */
#ifndef LL_BASE_GIT_PROGRAM_H
#define LL_BASE_GIT_PROGRAM_H

#include "base/group.h"
#include "base/process.h"

/*
 * git in a folder, with words that are separated by spaces; more may be pushed. The repository may be a stranger's, so
 * this runs none of its hooks or monitors, fetches nothing, and ignores its replacements and our GIT_* variables. A
 * command that compares working files must also turn the filters off.
 */
ll_process ll_git_command(ll_arena *arena, const char *folder, const char *words);
/* As ll_process_run, with advice where there is no git. */
ll_status ll_git_run(ll_process_result *out, ll_arena *arena, ll_process git);
/* Its output without a last line break. LL_EINVALID, with what it said, if it fails. */
ll_status ll_git_output(ll_span *out, ll_arena *arena, ll_process git);
/* The same, split at each NUL. */
ll_status ll_git_list(ll_strings *out, ll_arena *arena, ll_process git);

/* Reads any number of objects through one process. Start one as {.command = ll_git_command(..., "cat-file --batch")}.
 */
typedef struct {
    ll_process command;
    ll_group group;
    int questions[2]; /* a pipe. We hold both ends, so that writing to it never raises SIGPIPE */
    ll_buffer answer;
    bool running;
} ll_git_objects;

/* LL_EINVALID, before it is read, for an object of another type or over the limit; LL_ERROR if it is lost or damaged.
 */
ll_status ll_git_object(ll_span *out, ll_arena *arena, ll_git_objects *objects, const char *id, const char *type,
                        size_t limit);
void ll_git_objects_stop(ll_git_objects *objects);

#endif
