/* From what a user asks to verdicts: what `check`, and every command that takes its arguments, does. */
#ifndef LL_CORE_JUDGING_H
#define LL_CORE_JUDGING_H

#include "cli/flags.h"
#include "core/dossier.h"
#include "deploy/request.h"

/* clang-format off */
#define LL_JUDGING_FLAGS \
    {"on", "TOPOLOGY", "DEVICE, NxDEVICE or HOSTSxNxDEVICE, as in 2xh100-80gb; a probed host as NAME or HOSTSxNAME; or local"}, \
    LL_RUNTIME_FLAG, \
    LL_ASSUME_FLAG, \
    LL_TRUST_TAGS_FLAG, \
    LL_ENV_FLAG, \
    {"file", "FILE", "our YAML, rendered Kubernetes YAML, a Compose file, a folder of them, or -; may be repeated, and other flags apply to every row"}, \
    LL_MOUNT_FLAG, \
    LL_EVIDENCE_FLAG, \
    LL_AT_FLAG
/* clang-format on */

/* The strictest gate that a row passes. */
typedef enum {
    LL_PASSES_NONE,
    LL_PASSES_REFUSAL_GATE,
    LL_PASSES_ALL,
} ll_passing;

/* One deployment. Its row points into it, so it stays where it is. */
typedef struct {
    ll_request request;
    struct ll_resolved *model; /* shared by the cases that name it alike */
    ll_candidate candidate;
    ll_row row;
    ll_forecast forecast;
    ll_passing passing;
} ll_case;

/* It points into itself too. */
typedef struct {
    ll_call *call;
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
    ll_host local; /* probed once, if a case is on it */
    bool without_forecasts;
    const ll_case *faulty; /* the case that an error was about, or NULL */
} ll_judging;

/* All of the steps below, for the command line or its --file. */
ll_status ll_judging_run(ll_judging *out, ll_call *call);

/* Makes a case of each row, with the call's flags laid over it. It opens nothing. */
ll_status ll_judging_prepare(ll_judging *out, ll_call *call, const ll_deployments *asked, bool from_files);
/* The same for the command line or its --file. LL_ENOTFOUND with `from_files` set means that there is nothing to judge.
 */
ll_status ll_judging_read(ll_judging *out, ll_call *call);
/* Opens the ledger, and finds each case's checkpoint. */
ll_status ll_judging_resolve(ll_judging *job);
/* Gives each case its row and its forecast. Before any is green, it audits the ledger and reads those folders again. */
ll_status ll_judging_fold(ll_judging *job);

/*
 * For asking what would have been: folds a candidate, which may be a changed copy, under the ledger's present view and
 * with a dossier of the caller's. It audits nothing, so no gate may go green on its result.
 */
ll_status ll_judging_suppose(ll_row *out, ll_judging *job, ll_dossier *dossier, const ll_candidate *candidate,
                             ll_time at);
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
/* `loadline.verdict/1`, which the arena owns. */
ll_status ll_judging_json(json_t **out, const ll_judging *job);
/* The same with other rows, which it takes. */
ll_status ll_judging_json_around(json_t **out, const ll_judging *job, json_t *rows);
/* The unjudged rows, and then what was skipped. */
void ll_judging_print_unjudged(ll_buffer *out, const ll_judging *job);
/* Those, and the summary. */
void ll_judging_print_end(ll_buffer *out, const ll_judging *job);
void ll_judging_print(ll_buffer *out, const ll_judging *job);

#endif
