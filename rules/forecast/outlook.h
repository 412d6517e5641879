/*
 * The answer in plain words: will it start, and how much will it hold? It draws on the forecast, on warnings and on
 * reported logs, so it is never an input to a standing.
 */
#ifndef LL_RULES_FORECAST_OUTLOOK_H
#define LL_RULES_FORECAST_OUTLOOK_H

#include "rules/forecast/forecast.h"
#include "rules/verdict.h"

/* From worst to best. */
typedef enum {
    LL_OUTLOOK_FAILS,
    LL_OUTLOOK_UNLIKELY,
    LL_OUTLOOK_UNSURE,
    LL_OUTLOOK_LIKELY,
    LL_OUTLOOK_STARTS,
} ll_outlook_answer;

typedef struct {
    ll_outlook_answer answer;
    const char *why;           /* one sentence on what keeps it below likely; else NULL */
    const ll_warning *warning; /* of the row's, if that is what does */
    ll_maybe max_context;      /* the longest context that is likely, with nothing else changed */
    ll_maybe requests;         /* of the row's own context that are likely to fit at once, over all replicas */
    ll_maybe holds_only;       /* about so many tokens, where it should start with fewer than its context */
} ll_outlook;

/* It borrows from the row. */
ll_outlook ll_outlook_of(ll_arena *arena, const ll_row *row, const ll_forecast *forecast);
/* "likely" */
const char *ll_outlook_name(ll_outlook_answer answer);
/* "likely to start" */
const char *ll_outlook_text(ll_outlook_answer answer);
/* The same, or "likely to start, but to hold only about 72,000 tokens". */
const char *ll_outlook_phrase(ll_arena *arena, const ll_outlook *outlook);

#endif
