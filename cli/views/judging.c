#include "cli/views/judging.h"

#include "base/text.h"
#include "cli/views/unjudged.h"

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
    size_t counts[LL_OUTLOOK_STARTS + 1] = {0};
    ll_strings parts = {0};
    ll_judging_print_unjudged(out, job);
    if (ll_judging_row_count(job) < 2)
        return;
    LL_EACH (one, job->cases)
        counts[one->outlook.answer]++;
    for (size_t answer = LL_COUNT(counts); answer-- > 0;)
        if (counts[answer])
            LL_PUSH(out->arena, parts,
                    ll_format(out->arena, "%zu %s", counts[answer],
                              answer == LL_OUTLOOK_STARTS ? "verified by a launch"
                                                          : ll_outlook_text((ll_outlook_answer)answer)));
    if (job->unjudged.count)
        LL_PUSH(out->arena, parts, ll_format(out->arena, "%zu could not be read", job->unjudged.count));
    ll_buffer_printf(out, "\n%zu deployments: %s. The worst verdict is %s.\n", ll_judging_row_count(job),
                     ll_join(out->arena, &parts, ", "), ll_standing_name(ll_judging_worst(job)));
}

void ll_judging_print(ll_buffer *out, const ll_judging *job, ll_detail detail)
{
    LL_EACH (one, job->cases) {
        ll_buffer_puts(out, one == job->cases.items ? "" : "\n");
        ll_answer_print(out, one, detail, 0);
    }
    ll_judging_print_end(out, job);
}
