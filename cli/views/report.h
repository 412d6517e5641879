/* A report: the data of `loadline.report/1`, and the Markdown and the HTML that templates make of it. */
#ifndef LL_CLI_VIEWS_REPORT_H
#define LL_CLI_VIEWS_REPORT_H

#include "cli/trail/trail.h"
#include "cli/views/template.h"

typedef struct {
    ll_judging *job;
    ll_glossary glossary;
    ll_exhibits exhibits;
    ll_digests exhibited;          /* their ids, sorted */
    ll_strings models, topologies; /* in the order of their first rows */
    json_t *rows, *data;           /* the arena owns them */
} ll_report;

/* `job` has been folded. */
ll_status ll_report_gather(ll_report *out, ll_judging *job, const char *title);
/* Markdown that is too long for a comment on a pull request loses its details. */
ll_status ll_report_render(ll_buffer *out, const ll_report *page, ll_markup markup);

#endif
