#include "cli/views/judging.h"

#include "base/text.h"
#include "cli/views/unjudged.h"
#include "cli/views/verdict.h"

void ll_judging_print_unjudged(ll_buffer *out, const ll_judging *job)
{
    LL_EACH (one, job->unjudged) {
        ll_buffer_puts(out, one == job->unjudged.items && !job->cases.count ? "" : "\n");
        ll_unjudged_print(out, one);
    }
    ll_skipped_print(out, &job->skipped);
}

void ll_judging_print_end(ll_buffer *out, const ll_judging *job)
{
    const char *unjudged = ll_format(out->arena, "%zu could not be judged, and ", job->unjudged.count);
    ll_judging_print_unjudged(out, job);
    if (ll_judging_row_count(job) > 1)
        ll_buffer_printf(out, "\nOf %zu deployments, %sthe worst standing is %s.\n", ll_judging_row_count(job),
                         job->unjudged.count ? unjudged : "", ll_standing_name(ll_judging_worst(job)));
}

void ll_judging_print(ll_buffer *out, const ll_judging *job)
{
    LL_EACH (one, job->cases) {
        ll_buffer_puts(out, one == job->cases.items ? "" : "\n");
        ll_row_print(out, &one->row, &one->forecast);
    }
    ll_judging_print_end(out, job);
}
