/* What a witness demands of a gate, and which pieces of that the recorded runs lack. */
#ifndef LL_CLI_WITNESS_GATE_H
#define LL_CLI_WITNESS_GATE_H

#include "cli/witness/expect.h"
#include "core/judging.h"
#include "probes/runtime/checkout.h"
#include "receipts/gate.h"

#define LL_GATE_KEYS "name command folder device driver model output fail_first"

/* Every gate must have passed on this commit, from a clean tree. What is NULL is not demanded besides. */
typedef struct {
    const char *name, *command;
    const char *folder; /* from the top of the checkout, which is "." */
    const char *device; /* a catalog name, a pattern for the card's own name, or "any" */
    const char *driver; /* a pattern */
    const char *model;  /* a path or a digest */
    const char *output; /* a text that it printed */
    bool fail_first;
    ll_digest model_content; /* from ll_gate_demand_resolve */
} ll_gate_demand;

/* The checkout that runs are held against. Start one as {.job, .folder}; it is read when first needed. */
typedef struct {
    ll_judging *job;
    const char *folder;
    ll_checkout *checkout;
    ll_checkout_state state;
    const char *place;      /* the folder from the checkout's top, or NULL at the top */
    const char *unreadable; /* why there is no commit */
} ll_gate_site;

typedef struct {
    const ll_gate_run *run;        /* the one that comes nearest, or NULL */
    const ll_gate_run *fail_first; /* paired with it, or NULL */
    ll_kinship kinship;
    ll_strings changed;   /* since its commit, with what is uncommitted here */
    const char *summary;  /* "run 3fa9 of commit 1a2b3c4, ..." or NULL */
    const char *log_tail; /* of a run that did not pass, or NULL */
    ll_digests records;   /* every run that counted */
    ll_misses misses;
} ll_gate_finding;

/* A name alone, or a mapping. A relative model path starts from `folder`. */
ll_status ll_gate_demand_read(ll_gate_demand *out, ll_arena *arena, const json_t *value, const char *folder);
/* Hashes the model, if it is a path. That may add a folder's census to the ledger. */
ll_status ll_gate_demand_resolve(ll_gate_demand *demand, ll_judging *job);
/* Only reads, under the ledger's present view, and audits nothing. `edited` is a path to take as changed, or NULL. */
ll_status ll_gate_find(ll_gate_finding *out, ll_gate_site *site, const ll_gate_demand *demand, ll_time at,
                       const char *edited);

#endif
