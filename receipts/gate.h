/*
 * The gate run record: one run of a project's own test. What is measured is that the command ended so. It says nothing
 * of kernels or KV, and has no place in ll_evidence, so no standing can depend on it.
 */
#ifndef LL_RECEIPTS_GATE_H
#define LL_RECEIPTS_GATE_H

#include "receipts/record.h"

enum {
    LL_GATE_MOST_PATHS = 200
};

typedef struct {
    enum {
        LL_GATE_LOST, /* no exit status of its own was seen */
        LL_GATE_EXITED,
        LL_GATE_SIGNALLED,
        LL_GATE_TIMED_OUT,
    } how;
    uint64_t code; /* the exit status or the signal; nothing otherwise */
} ll_gate_ending;

typedef struct {
    const char *name;
    unsigned capability; /* or 0 */
} ll_gate_card;

typedef struct {
    const char *name;
    const char *command; /* as a shell would take it, without secrets */
    bool fail_first;     /* it was run to show that the test can fail */
    ll_time started_at;
    uint64_t milliseconds;
    ll_gate_ending ending;

    ll_digest output;       /* a carrier; unset if it printed nothing */
    uint64_t omitted_bytes; /* from the middle of a long output */

    const char *commit, *no_commit; /* the second says why the first is NULL */
    const char *folder;             /* that it ran in, from the checkout's top; NULL at the top */
    uint64_t dirty_count;           /* of paths that were not as committed */
    ll_strings dirty;               /* the first LL_GATE_MOST_PATHS of them */

    LL_LIST(ll_gate_card) cards;
    const char *no_cards; /* why there are none, or NULL */
    const char *driver;   /* or NULL */
    const char *visible;  /* CUDA_VISIBLE_DEVICES, or NULL */

    const char *model;       /* its path, or NULL */
    ll_digest model_content; /* unset if it changed during the run */

    ll_digest record;
} ll_gate_run;

/* The subject of every run of a gate is the digest of its name. */
ll_status ll_gate_draft(ll_draft *out, ll_arena *arena, const ll_gate_run *run);
ll_status ll_gate_decode(ll_gate_run *out, ll_arena *arena, const ll_record *record);

bool ll_gate_passed(const ll_gate_run *run);
/* By its own exit status or a crash. A run that was stopped, or a shell that found no program, shows nothing. */
bool ll_gate_failed(const ll_gate_run *run);
/* "exited with status 3", "timed out" */
const char *ll_gate_ending_text(ll_arena *arena, ll_gate_ending ending);
/* The form in which a command is recorded and compared. */
const char *ll_gate_command_text(ll_arena *arena, const ll_strings *words);
/* "a.c, b.c and 7 more", of `count` in all. */
const char *ll_gate_paths_text(ll_arena *arena, const ll_strings *paths, uint64_t count);

#endif
