/* What a failure means and what to change, from probes/data/failures.txt and the figures in the log. */
#ifndef LL_PROBES_LOG_LOG_ADVICE_H
#define LL_PROBES_LOG_LOG_ADVICE_H

#include "probes/log/formula.h"
#include "receipts/run.h"

typedef enum {
    LL_EDIT_SET,
    LL_EDIT_UNSET,
    LL_EDIT_VARIABLE, /* of the engine's environment */
} ll_edit_action;

typedef struct {
    ll_edit_action action;
    const char *name;  /* a flag's has no dashes in front */
    const char *value; /* "true" for a switch; NULL with LL_EDIT_UNSET */
} ll_command_edit;

typedef LL_LIST(ll_command_edit) ll_command_edits;

typedef struct {
    const char *cause;
    const char *action;     /* what to do; beside edits, what they give up and what else would work. It may be empty */
    ll_command_edits edits; /* none where no change of flags would help, or the log does not show which */
    bool of_sizing;         /* a check predicts such failures, so a search for a fix can help too */
    bool is_guess;          /* the edits rest on no figure that shows them to be enough */
} ll_log_advice;

typedef struct {
    ll_span text; /* the cleaned log */
    const ll_engine_run *run;
    /* The flags that it ran with, with underscores in their names; and gpus, if that is known. */
    ll_log_values given;
    bool all_given;                /* a flag that is not among them was not given */
    const char *tp_flag, *pp_flag; /* the engine's names for them */
} ll_failed_start;

/* What holds for every failure of a kind. */
ll_log_advice ll_log_advice_of_kind(ll_arena *arena, ll_failure_kind kind);
ll_status ll_log_advice_find(ll_log_advice *out, ll_arena *arena, const ll_failed_start *start);

#endif
