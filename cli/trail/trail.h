/* The audit trail of one row: what `explain` prints, `diff` compares and `report` lays out. */
#ifndef LL_CLI_TRAIL_TRAIL_H
#define LL_CLI_TRAIL_TRAIL_H

#include "cli/trail/exhibit.h"
#include "cli/trail/glossary.h"
#include "core/judging.h"

typedef struct {
    const char *label;
    ll_interval value;
    bool in_tokens;       /* else bytes */
    ll_strength strength; /* none where it only advises */
    const char *from;
} ll_figure;

typedef LL_LIST(ll_figure) ll_figures;

typedef enum {
    LL_REASON_CAUSE,
    LL_REASON_GAP,
    LL_REASON_QUESTION,
    LL_REASON_OBLIGATION,
    LL_REASON_WARNING,
} ll_reason_kind;

typedef struct {
    ll_reason_kind kind;
    const char *code, *text;
    const char *answer; /* a question's alone */
    ll_strength strength;
    bool decides; /* the standing follows from it */
    ll_strings rules;
    ll_citations laws;
    ll_figures figures;
    ll_digests records;
} ll_reason;

/* One part of the subject, as it was resolved. */
typedef struct {
    const char *part, *text;
    ll_strength strength;
    ll_digests records;
} ll_subject_part;

typedef enum {
    LL_OMITTED_RETRACTED,
    LL_OMITTED_UNTRUSTED,
    LL_OMITTED_UNREAD,
    LL_OMITTED_EXPIRED,
    LL_OMITTED_RENAMED, /* a name meant this at another time */
    LL_OMITTED_OTHER_DIGEST,
    LL_OMITTED_OTHER_DEVICE,
    LL_OMITTED_OTHER_OPTIONS,
    LL_OMITTED_OUTRANKED,
} ll_omission_kind;

/* A record that bears on the question and played no part in the answer. */
typedef struct {
    ll_omission_kind why;
    ll_digest record;
    const char *text;
    ll_digest retraction;        /* or unset */
    const ll_digest *of_runtime; /* the other runtime that it is about; or NULL */
} ll_omission;

typedef struct {
    const char *text;
    const char *command; /* or NULL */
    bool tried;          /* the row was folded again with this change, and came to `standing` */
    ll_standing standing;
} ll_trail_remedy;

/* It borrows from the job and the row. */
typedef struct {
    ll_judging *job;
    const ll_glossary *glossary;
    const ll_request *request;
    const ll_row *row;
    ll_time at;
    ll_dossier dossier; /* of this row alone */

    LL_LIST(ll_reason) reasons;
    LL_LIST(ll_subject_part) subject;
    ll_figures figures;
    ll_digests cited;               /* the records that the reasons and the subject name, sorted */
    LL_LIST(ll_omission) omissions; /* by kind */
    ll_digests omitted;             /* their records, sorted */
    size_t abridged;                /* how many more there are */
    LL_LIST(ll_trail_remedy) remedies;
    ll_exhibits exhibits; /* of every record that is named above, by id */
} ll_trail;

extern const char *const ll_reason_kind_names[LL_REASON_WARNING + 1];
extern const char *const ll_omission_names[LL_OMITTED_OUTRANKED + 1];

static inline ll_interval ll_exact_interval(uint64_t value)
{
    return (ll_interval){value, value};
}

/* All but the remedies, under the ledger's present view. */
ll_status ll_trail_follow(ll_trail *out, ll_judging *job, const ll_glossary *glossary, const ll_request *request,
                          const ll_row *row, ll_time at);
/* The steps of that. For the last, the cited records must be known. */
ll_status ll_trail_find_reasons(ll_trail *trail);
void ll_trail_describe_subject(ll_trail *trail);
ll_status ll_trail_find_omissions(ll_trail *trail);
/* Folds the row again under several suppositions. It stores nothing. */
ll_status ll_trail_find_remedies(ll_trail *trail);
/* Keeps the first few omissions of each kind, and the exhibits that are still named. */
void ll_trail_abridge(ll_trail *trail);
/* The name under which the ledger binds the row's checkpoint; NULL for a path. */
const char *ll_trail_model_name(ll_arena *arena, const ll_request *request, const ll_candidate *candidate);

void ll_trail_print(ll_buffer *out, const ll_trail *trail);
/* "30.63 GiB" or "90,000 tokens" */
/* What the text calls something that has this name in JSON. Most names stay as they are. */
const char *ll_plain_label(const char *name);
const char *ll_figure_text(ll_arena *arena, const ll_figure *figure);
/* New values, or NULL. */
json_t *ll_trail_json(const ll_trail *trail);
json_t *ll_citation_json(const ll_citation *law);
json_t *ll_rules_json(ll_arena *arena, const ll_glossary *glossary, const ll_strings *numbers);

#endif
