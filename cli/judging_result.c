/* What judged cases come to, and what that rests on. */
#include "cli/judging.h"

#include "base/text.h"
#include "cli/views/verdict.h"
#include "rules/fold.h"

#include <string.h>

size_t ll_judging_row_count(const ll_judging *job)
{
    return job->cases.count + job->unjudged.count;
}

ll_standing ll_judging_worst(const ll_judging *job)
{
    ll_standing worst = job->unjudged.count ? LL_MODELING_REQUIRED : LL_ADMITTED;
    LL_EACH (one, job->cases)
        worst = one->row.standing > worst ? one->row.standing : worst;
    return worst;
}

ll_digests ll_judging_records(const ll_judging *job)
{
    ll_arena *arena = job->call->arena;
    ll_digests ids = {0};
    LL_EACH (id, job->dossier.records)
        LL_PUSH(arena, ids, *id);
    LL_EACH (passed, job->dossier.passed)
        if (passed->why == LL_PASSED_RETRACTED)
            LL_PUSH(arena, ids, passed->retraction);
    LL_EACH (one, job->cases)
        LL_EACH (id, one->candidate.checkpoint.evidence)
            LL_PUSH(arena, ids, *id);
    ll_digests_sort(&ids);
    return ids;
}

ll_status ll_judging_basis(json_t **out, const ll_judging *job)
{
    ll_arena *arena = job->call->arena;
    ll_digests records = ll_judging_records(job);
    ll_buffer listing = {.arena = arena};
    ll_digest digest;
    LL_EACH (id, records)
        ll_buffer_printf(&listing, "%s\n", id->hex);
    LL_TRY(ll_digest_of(&digest, ll_buffer_span(&listing)));
    return ll_json_keep(out, arena,
                        json_pack("{s{so ss} s{ss ss} so? ss}", "records", "count", ll_json_integer(records.count),
                                  "sha256", digest.hex, "rules", "version", LL_VERSION, "sha256", ll_rules_digest,
                                  "policy", ll_json_digest(&job->session.policy.digest), "at",
                                  ll_time_text(arena, job->at)));
}

/* Takes `rows`. */
static ll_status verdict_json(json_t **out, const ll_judging *job, json_t *rows)
{
    ll_arena *arena = job->call->arena;
    json_t *basis = NULL;
    LL_TRY(ll_json_keep(&rows, arena, rows));
    LL_TRY(ll_judging_basis(&basis, job));
    return ll_json_keep(out, arena,
                        json_pack("{ss ss sO so sO}", "schema", "loadline.verdict/1", "standing",
                                  ll_standing_name(ll_judging_worst(job)), "rows", rows, "skipped",
                                  ll_unjudged_list_json(&job->skipped), "basis", basis));
}

ll_status ll_judging_json(json_t **out, const ll_judging *job)
{
    ll_arena *arena = job->call->arena;
    json_t *rows = json_array();
    LL_EACH (one, job->cases)
        rows = ll_json_push(rows, ll_row_json(arena, &one->row, &one->forecast));
    LL_EACH (one, job->unjudged)
        rows = ll_json_push(rows, ll_unjudged_row_json(arena, one));
    return verdict_json(out, job, rows);
}

/* Takes `value`, and gives it as a command would print it, without the last line end. */
static ll_status json_text(ll_span *out, ll_arena *arena, json_t *value)
{
    ll_call printer = {.arena = arena, .out = {.arena = arena}};
    LL_TRY(ll_call_print_json(&printer, value));
    LL_TRY(ll_arena_status(arena));
    *out = (ll_span){printer.out.data, printer.out.size - 1};
    return LL_OK;
}

/* Takes `row`, and indents it as an item of "rows". */
static ll_status add_row_json(ll_buffer *out, ll_arena *scratch, json_t *row)
{
    ll_span text;
    LL_TRY(json_text(&text, scratch, row));
    for (size_t at = 0, length = 0; at < text.size; at += length + 1) {
        length = strcspn(text.data + at, "\n");
        ll_buffer_puts(out, "\n    ");
        ll_buffer_add(out, text.data + at, length);
    }
    return LL_OK;
}

ll_status ll_judging_print_case(ll_case *one, const ll_judging *job, ll_arena *scratch)
{
    ll_buffer text = {.arena = scratch};
    if (job->keep == LL_KEEP_JSON)
        LL_TRY(add_row_json(&text, scratch, ll_row_json(scratch, &one->row, &one->forecast)));
    else
        ll_row_print(&text, &one->row, &one->forecast);
    one->printed = (ll_span){ll_copy(job->call->arena, text.data, text.size), text.size};
    return ll_arena_status(job->call->arena);
}

/* In one step: a buffer that grows leaves each of its smaller copies in the arena. */
static void make_room(ll_buffer *out, const ll_judging *job, size_t more)
{
    LL_EACH (one, job->cases)
        more += one->printed.size + 1;
    ll_buffer_reserve(out, more);
}

ll_status ll_judging_print_json(const ll_judging *job)
{
    static const char opening[] = "\"rows\": [";
    ll_arena *arena = job->call->arena;
    ll_buffer *out = &job->call->out, unjudged = {.arena = arena};
    json_t *verdict = NULL;
    ll_span frame;
    LL_TRY(verdict_json(&verdict, job, json_array()));
    LL_TRY(json_text(&frame, arena, json_incref(verdict)));
    LL_EACH (one, job->unjudged) {
        ll_arena *scratch = NULL;
        ll_buffer_puts(&unjudged, unjudged.size || job->cases.count ? "," : "");
        LL_TRY(ll_arena_new(&scratch));
        ll_status status = add_row_json(&unjudged, scratch, ll_unjudged_row_json(scratch, one));
        ll_arena_free(scratch);
        LL_TRY(status);
    }
    const char *rest = strstr(frame.data, opening) + strlen(opening);
    make_room(out, job, frame.size + unjudged.size + sizeof opening);
    ll_buffer_add(out, frame.data, (size_t)(rest - frame.data));
    LL_EACH (one, job->cases) {
        ll_buffer_puts(out, one == job->cases.items ? "" : ",");
        ll_buffer_add(out, one->printed.data, one->printed.size);
    }
    ll_buffer_add(out, unjudged.data, unjudged.size);
    ll_buffer_puts(out, "\n  ");
    ll_buffer_puts(out, rest);
    return LL_OK;
}

void ll_judging_print_unjudged(ll_buffer *out, const ll_judging *job)
{
    LL_EACH (one, job->unjudged) {
        ll_buffer_puts(out, one == job->unjudged.items && !job->cases.count ? "" : "\n");
        ll_unjudged_print(out, one);
    }
    ll_skipped_print(out, &job->skipped);
}

void ll_judging_print(ll_buffer *out, const ll_judging *job)
{
    ll_buffer end = {.arena = out->arena};
    ll_judging_print_unjudged(&end, job);
    if (ll_judging_row_count(job) > 1)
        ll_buffer_printf(
            &end, "\nOf %zu deployments, %sthe worst standing is %s.\n", ll_judging_row_count(job),
            job->unjudged.count ? ll_format(out->arena, "%zu could not be judged, and ", job->unjudged.count) : "",
            ll_standing_name(ll_judging_worst(job)));
    make_room(out, job, end.size);
    LL_EACH (one, job->cases) {
        ll_buffer_puts(out, one == job->cases.items ? "" : "\n");
        if (job->keep == LL_KEEP_TEXT)
            ll_buffer_add(out, one->printed.data, one->printed.size);
        else
            ll_row_print(out, &one->row, &one->forecast);
    }
    ll_buffer_add(out, end.data, end.size);
}
