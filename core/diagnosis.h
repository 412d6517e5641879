/* What `why` does: from an engine's log to the cause of its failure and a corrected command. */
#ifndef LL_CORE_DIAGNOSIS_H
#define LL_CORE_DIAGNOSIS_H

#include "core/judging.h"
#include "core/records/log_intake.h"
#include "probes/log/log_advice.h"
#include "probes/log/log_command.h"

/* The change that the log calls for, and what a check made of it. */
typedef struct {
    ll_changes changes;    /* none where no change of flags is known to help */
    const char *command;   /* for a shell; NULL if there is no change, or no command to make it in */
    const char *action;    /* what to do; beside changes, what they give up. It may be empty */
    const char *on;        /* the topology that it was or would be checked on; or NULL */
    bool checked;          /* and so `outlook` is set */
    ll_outlook outlook;    /* of the command */
    const char *unchecked; /* a sentence on why a change was not checked, or has no command; else NULL */
    const char *check;     /* the `loadline check` command that would check it; or NULL */
} ll_correction;

typedef struct {
    const ll_engine_run *run;           /* the start that it is about */
    const ll_engine_run *other_failure; /* the last of the other starts that failed; or NULL */
    bool engine_assumed;                /* no line of the log names one */
    const char *model;                  /* the log's, else the user's; or NULL */
    ll_logged_command logged;           /* with the user's own words, if a command was given */
    const char *cause;                  /* NULL unless it failed */
    ll_correction correction;
} ll_diagnosis;

/*
 * `given` has what the user adds to the log. It reads the model only if it has a command to check and knows the GPU,
 * and then uses a ledger in memory. The arena owns the result, which borrows from the file.
 */
ll_status ll_diagnose(ll_diagnosis *out, ll_arena *arena, const ll_log_file *file, const ll_overrides *given);

#endif
