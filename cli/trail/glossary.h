/* What each code means (cli/data/glossary.txt), and the laws behind it. */
#ifndef LL_CLI_TRAIL_GLOSSARY_H
#define LL_CLI_TRAIL_GLOSSARY_H

#include "rules/verdict.h"

typedef struct {
    const char *kind;  /* "rule", "standing", "cause", "question", "obligation", "warning" or "failure" */
    const char *code;  /* a rule's is "rule-7" */
    const char *title; /* NULL except for a rule, a failure or a word */
    const char *means;
    const char *advice; /* or NULL */
    ll_strings rules;   /* their numbers */
    ll_settings laws;   /* each with the words that a finding must have for it to apply */
} ll_term;

typedef LL_LIST(ll_term) ll_glossary;

/* A law as one release has it. */
typedef struct {
    const char *name, *engine, *release;
    const char *about;  /* or NULL */
    ll_strings sources; /* where the engine has it, over all releases: "FILE" or "FILE:SYMBOL" */
    bool checked;       /* against this release's source */
} ll_citation;

typedef LL_LIST(ll_citation) ll_citations;

ll_glossary ll_glossary_load(ll_arena *arena);
/* "writer:ci" finds "writer". NULL if there is no such code. */
const ll_term *ll_glossary_find(const ll_glossary *glossary, const char *code);
/* The kind "term" defines a word, such as "census", where every other kind describes a code. */
bool ll_term_is_word(const ll_term *term);
/* Takes capitals and plurals too. NULL if there is no such word. */
const ll_term *ll_glossary_word(const ll_glossary *glossary, const char *word);
const ll_term *ll_glossary_rule(const ll_glossary *glossary, ll_arena *arena, const char *number);

/* In the newest release of the first engine that has it. LL_ENOTFOUND if there is no such law. */
ll_status ll_law_cite(ll_citation *out, ll_arena *arena, const char *name);
/* The laws behind one finding of a row. There are none where no release's laws were applied. */
ll_status ll_laws_behind(ll_citations *out, ll_arena *arena, const ll_term *term, const char *text, const ll_row *row);

#endif
