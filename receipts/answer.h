/* The runtime reading record: one thing that a runtime's own Python said to `loadline-probe runtime`. */
#ifndef LL_RECEIPTS_ANSWER_H
#define LL_RECEIPTS_ANSWER_H

#include "receipts/identity.h"
#include "receipts/reading.h"

/* Everything of one sort that a runtime has, which answers a question for any checkpoint. */
typedef struct {
    ll_question question;
    ll_runtime_digests runtime;
    ll_strings names;
    ll_digest record;
} ll_roster;

typedef enum {
    LL_ANSWER_IDENTITY,
    LL_ANSWER_ROSTER,
    LL_ANSWER_READING,
} ll_answer_form;

typedef struct {
    ll_answer_form form;
    union {
        struct {
            ll_runtime_fact fact;
            ll_strings packages; /* "torch 2.11.0" */
            ll_digest listing;   /* a carrier, or unset */
        } identity;
        ll_roster roster;
        ll_reading reading;
    };
    ll_digest output; /* a carrier: what the script printed */
} ll_answer;

typedef LL_LIST(ll_answer) ll_answers;

/* The `of` of a reading that says why a roster could not be read. */
#define LL_OF_ANYTHING "*"

ll_draft ll_answer_draft(ll_arena *arena, const ll_answer *answer);
ll_status ll_answer_decode(ll_answer *out, ll_arena *arena, const ll_record *record);

#endif
