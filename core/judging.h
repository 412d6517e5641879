/* From what a user asks to verdicts: what `check`, and every command that takes its arguments, does. */
#ifndef LL_CORE_JUDGING_H
#define LL_CORE_JUDGING_H

#include "core/dossier.h"
#include "core/fixes.h"
#include "rules/laws.h"

/* One deployment, or the files that describe many. */
typedef struct {
    ll_overrides given;
    ll_strings paths;             /* of files and folders; "-" is standard input */
    LL_LIST(ll_named_file) texts; /* files that the caller has read itself */
    const char *at;               /* the moment to judge at, or NULL for now */
    ll_session_options session;
} ll_check_request;

typedef enum {
    LL_FAIL_ON_UNADMITTED,
    LL_FAIL_ON_REFUSAL,
    LL_FAIL_ON_RISK,
} ll_fail_on;

extern const char *const ll_fail_on_names[3];

/* The strictest gate that a row passes. */
typedef enum {
    LL_PASSES_NONE,
    LL_PASSES_REFUSAL_GATE,
    LL_PASSES_ALL,
} ll_passing;

/* One deployment. It must not be moved once it is judged, since its row holds the address of its candidate. */
typedef struct ll_case {
    ll_request request;
    struct ll_resolved *model; /* shared by the cases that name it alike */
    ll_candidate candidate;
    ll_row row;
    ll_forecast forecast;
    ll_outlook outlook;
    ll_fixes fixes;
    ll_passing passing;
} ll_case;

/* How much a job searches for fixes. A search costs as much as dozens of rows. */
typedef struct {
    size_t searches; /* that are left; later rows get none */
    size_t options;  /* for each row */
} ll_fix_effort;

/* What the quick trials of one case share. It starts as zeros. */
typedef struct {
    ll_groundwork groundwork;
    ll_forecaster *forecaster;
} ll_survey;

/* One request while it is judged. It must not be moved either: its dossier holds the address of its session. */
typedef struct ll_judging {
    ll_arena *arena; /* the caller's, which owns all of this */
    ll_check_request request;
    bool from_files; /* an error in one case then sets it aside as unjudged, and the others go on */
    bool several_files;
    ll_strings facts; /* files of transcriptions to add first */
    LL_LIST(ll_case) cases;
    ll_unjudged_list unjudged; /* each is a modeling-required row, after those of the cases */
    ll_unjudged_list skipped;
    /*
     * If set, it is handed each case once that is judged, with an arena for its own work. All but the last few rows are
     * then left with only their standing, which bounds the memory.
     */
    ll_status (*take)(void *taker, ll_arena *scratch, const ll_case *one);
    void *taker;
    struct ll_resolved *models;
    ll_session session;
    const ll_rulebook *rulebook;
    ll_dossier dossier;
    ll_time at;
    ll_host local;          /* probed once, if a case is on it */
    bool without_forecasts; /* and so without fixes */
    ll_recent_runs recent;  /* read for the first forecast */
    ll_fix_effort fixes;
    const ll_case *faulty; /* the case that an error was about, or NULL */
} ll_judging;

/* Reads, resolves and folds, as below. Files that hold nothing to judge are an error. */
ll_status ll_judging_run(ll_judging *out, ll_arena *arena, const ll_check_request *request);

/* Makes a case of each of the request's deployments, of which files may have none. It opens no ledger. */
ll_status ll_judging_read(ll_judging *out, ll_arena *arena, const ll_check_request *request);
/* The same for rows that were read already. */
ll_status ll_judging_prepare(ll_judging *out, ll_arena *arena, const ll_check_request *request,
                             const ll_deployments *asked);
/* Opens the ledger, and finds each case's checkpoint. */
ll_status ll_judging_resolve(ll_judging *job);
/* Gives each case its row and its forecast. Before any is green, it audits the ledger and reads those folders again. */
ll_status ll_judging_fold(ll_judging *job);
/* What `check` exits with. It is 0 only after the ledger has been verified, and never where there was nothing to judge.
 */
ll_status ll_judging_gate(int *exit_code, ll_judging *job, ll_fail_on fail_on);

/*
 * For asking what would have been: folds a candidate, which may be a changed copy, under the ledger's present view and
 * with a dossier of the caller's. It audits nothing, so no gate may go green on its result.
 */
ll_status ll_judging_suppose(ll_row *out, ll_judging *job, ll_dossier *dossier, const ll_candidate *candidate,
                             ll_time at);
/*
 * Gives a row, a forecast and an outlook to a changed copy of a judged case's candidate, on the evidence that the job
 * has read. It audits nothing. With `survey` it is quicker and only a guide, since one release stands for all.
 */
ll_status ll_judging_try(ll_case *one, ll_arena *arena, ll_judging *job, ll_survey *survey);
/* A GGUF model that its runtime does not tie to vLLM is llama.cpp's. For a case that was prepared again. */
ll_status ll_judging_choose_server(ll_case *one, ll_arena *arena, const ll_runtime *runtime);
/* Warns of the records that the job's own dossier passed over. */
void ll_judging_warn_of_passed(const ll_judging *job, ll_row *row);
/* Fails unless the ledger is whole. It comes before anything goes green, and does its work once. */
ll_status ll_judging_audit(ll_judging *job);

size_t ll_judging_row_count(const ll_judging *job);
ll_standing ll_judging_worst(const ll_judging *job);
/* The ids of the records that the rows were folded from, sorted. */
ll_digests ll_judging_records(const ll_judging *job);
/* The records, rules, policy and moment that a standing depends on. The arena owns it. */
ll_status ll_judging_basis(json_t **out, const ll_judging *job);
/* A row of the next. A new value, or NULL without memory. */
json_t *ll_case_json(ll_arena *arena, const ll_case *one);
/* `loadline.verdict/1`, which the arena owns. */
ll_status ll_judging_json(json_t **out, const ll_judging *job);
/* The same with other rows, which it takes. */
ll_status ll_judging_json_around(json_t **out, const ll_judging *job, json_t *rows);

#endif
