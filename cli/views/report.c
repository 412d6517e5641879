#include "cli/views/report.h"

#include "base/embedded.h"
#include "base/text.h"
#include "cli/views/answer.h"
#include "cli/views/report_memory.h"
#include "cli/views/verdict.h"

LL_EMBEDDED(ll_data_report_html);
LL_EMBEDDED(ll_data_report_css);
LL_EMBEDDED(ll_data_report_md);

enum {
    LONGEST_COMMENT = 65000 /* GitHub takes 65,536 characters */
};

static const char *model_of(ll_arena *arena, const ll_case *one)
{
    const ll_checkpoint *checkpoint = &one->candidate.checkpoint;
    return checkpoint->revision ? ll_checkpoint_label(arena, checkpoint) : one->request.model;
}

/* How much it holds, or else the codes that stand in its way. */
static json_t *headline_json(ll_arena *arena, const ll_trail *trail, const ll_outlook *outlook)
{
    const ll_row *row = trail->row;
    ll_strings parts = {0};
    LL_EACH (reason, trail->reasons)
        if (reason->decides && row->standing >= LL_MODELING_REQUIRED && !ll_strings_have(&parts, reason->code))
            LL_PUSH(arena, parts, reason->code);
    if (outlook->warning)
        LL_PUSH(arena, parts, ll_warning_name(outlook->warning->code));
    if (outlook->answer >= LL_OUTLOOK_LIKELY && outlook->requests.known)
        LL_PUSH(arena, parts,
                ll_format(
                    arena, "%s %s of %s tokens", row->kv.tokens.known ? "holds" : "should hold",
                    ll_plural(arena, outlook->requests.value, "request"),
                    ll_count_text(arena, ll_min(ll_row_context(row).value, ll_or(outlook->max_context, UINT64_MAX)))));
    else if (outlook->max_context.known)
        LL_PUSH(arena, parts,
                ll_format(arena, "a context of %s is likely to fit", ll_count_text(arena, outlook->max_context.value)));
    else if (!parts.count && outlook->why)
        LL_PUSH(arena, parts, outlook->why);
    if (row->served_at)
        LL_PUSH(arena, parts, ll_format(arena, "served on %.10s", ll_time_text(arena, row->served_at)));
    if (ll_row_is_waived(row))
        LL_PUSH(arena, parts, "waived");
    return ll_json_text(ll_join(arena, &parts, "; "));
}

static void note(ll_strings *list, ll_arena *arena, const char *text)
{
    if (!ll_strings_have(list, text))
        LL_PUSH(arena, *list, text);
}

static ll_status add_row(ll_report *page, const ll_case *one)
{
    ll_judging *job = page->job;
    ll_arena *arena = job->arena;
    const char *model = model_of(arena, one), *topology = ll_row_topology_text(arena, &one->row);
    ll_trail trail;
    json_t *row = NULL, *more = NULL;
    LL_TRY(ll_trail_follow(&trail, job, &page->glossary, &one->request, &one->row, job->at));
    LL_TRY(ll_trail_find_remedies(&trail));
    ll_trail_abridge(&trail);
    ll_exhibits exhibits = ll_exhibits_by_time(arena, &trail.exhibits);
    LL_EACH (exhibit, exhibits) {
        if (!ll_digests_have(&page->exhibited, &exhibit->record.id))
            LL_PUSH(arena, page->exhibits, *exhibit);
        ll_digests_add(&page->exhibited, arena, &exhibit->record.id);
    }
    note(&page->models, arena, model);
    note(&page->topologies, arena, topology);
    LL_TRY(ll_json_keep(&row, arena, ll_trail_json(&trail)));
    LL_TRY(ll_json_keep(
        &more, arena,
        json_pack("{so? so? so? so so so so so? ss so so? so ss so so?}", "namespace",
                  ll_json_text(one->candidate.space), "label",
                  ll_json_text(ll_row_label(arena, one->candidate.name, one->candidate.space, one->candidate.file)),
                  "more_passed_over", trail.abridged ? ll_json_integer(trail.abridged) : NULL, "number",
                  ll_json_integer(json_array_size(page->rows) + 1), "model", ll_json_text(model), "topology",
                  ll_json_text(topology), "setup", ll_json_text(ll_row_setup_text(arena, &one->row)), "runtime",
                  ll_json_text(one->row.runtime.given), "split", ll_split_text(arena, &one->row.split), "headline",
                  headline_json(arena, &trail, &one->outlook), "memory",
                  ll_memory_chart_json(arena, &one->row, &one->forecast), "outlook", ll_outlook_json(&one->outlook),
                  "outlook_text", ll_outlook_phrase(arena, &one->outlook), "summary",
                  ll_json_text(ll_answer_summary(arena, &one->row, &one->outlook)), "problem",
                  ll_json_text(one->outlook.warning ? one->outlook.warning->text : NULL))));
    return json_object_update(row, more) == 0 && json_array_append(page->rows, row) == 0 ? LL_OK : ll_fail_memory();
}

static json_t *cell_json(const ll_report *page, const char *model, const char *topology)
{
    ll_arena *arena = page->job->arena;
    json_t *rows = json_array();
    LL_EACH (one, page->job->cases)
        if (ll_equal(model_of(arena, one), model) && ll_equal(ll_row_topology_text(arena, &one->row), topology))
            rows = ll_json_push(rows, json_incref(json_array_get(page->rows, (size_t)(one - page->job->cases.items))));
    return json_pack("{so so}", "topology", ll_json_text(topology), "rows", rows);
}

static json_t *matrix_json(const ll_report *page)
{
    json_t *lines = json_array();
    LL_EACH (model, page->models) {
        json_t *cells = json_array();
        LL_EACH (topology, page->topologies)
            cells = ll_json_push(cells, cell_json(page, *model, *topology));
        lines = ll_json_push(lines, json_pack("{so so}", "model", ll_json_text(*model), "cells", cells));
    }
    return lines;
}

/* The worst first. */
static json_t *tally_json(const ll_judging *job)
{
    json_t *list = json_array();
    for (int standing = LL_REFUSED_STRUCTURALLY; standing >= LL_ADMITTED; standing--) {
        size_t count = standing == LL_MODELING_REQUIRED ? job->unjudged.count : 0;
        LL_EACH (one, job->cases)
            count += one->row.standing == (ll_standing)standing;
        if (count)
            list = ll_json_push(list, json_pack("{ss so}", "standing", ll_standing_name((ll_standing)standing), "count",
                                                ll_json_integer(count)));
    }
    return list;
}

static json_t *outlooks_json(const ll_judging *job)
{
    json_t *list = json_array();
    for (ll_outlook_answer answer = LL_OUTLOOK_FAILS; answer <= LL_OUTLOOK_STARTS; answer++) {
        size_t count = answer == LL_OUTLOOK_UNSURE ? job->unjudged.count : 0;
        LL_EACH (one, job->cases)
            count += one->outlook.answer == answer;
        if (count)
            list = ll_json_push(list, json_pack("{ss ss so}", "answer", ll_outlook_name(answer), "text",
                                                ll_outlook_text(answer), "count", ll_json_integer(count)));
    }
    return list;
}

ll_status ll_report_gather(ll_report *out, ll_judging *job, const char *title)
{
    json_t *basis = NULL;
    *out = (ll_report){.job = job, .glossary = ll_glossary_load(job->arena)};
    LL_TRY(ll_judging_basis(&basis, job));
    LL_TRY(ll_json_keep(&out->rows, job->arena, json_array()));
    LL_EACH (one, job->cases)
        LL_TRY(add_row(out, one));
    json_t *records = json_array();
    LL_EACH (exhibit, out->exhibits)
        records = ll_json_push(records, ll_exhibit_json(job->arena, &job->session.options, exhibit));
    return ll_json_keep(&out->data, job->arena,
                        json_pack("{ss so ss so so sO so so so sO so}", "schema", "loadline.report/1", "title",
                                  ll_json_text(title), "standing", ll_standing_name(ll_judging_worst(job)), "tally",
                                  tally_json(job), "topologies", ll_json_strings(&out->topologies), "rows", out->rows,
                                  "unjudged", ll_unjudged_list_json(&job->unjudged), "skipped",
                                  ll_unjudged_list_json(&job->skipped), "records", records, "basis", basis, "outlooks",
                                  outlooks_json(job)));
}

ll_status ll_report_render(ll_buffer *out, const ll_report *page, ll_markup markup)
{
    json_t *data = page->data;
    if (json_object_set_new(data, "matrix", matrix_json(page)) != 0 ||
        json_object_set_new(data, "whole", json_true()) != 0)
        return ll_fail_memory();
    const char *text = markup == LL_HTML ? ll_format(out->arena, "{{=style}}\n%s{{/style}}\n%s",
                                                     ll_data_report_css.data, ll_data_report_html.data)
                                         : ll_data_report_md.data;
    LL_TRY(ll_template_fill(out, text, markup, data));
    if (markup == LL_MARKDOWN && out->size > LONGEST_COMMENT) {
        *out = (ll_buffer){.arena = out->arena};
        LL_TRY(json_object_set_new(data, "whole", json_false()) == 0 ? ll_template_fill(out, text, markup, data)
                                                                     : ll_fail_memory());
    }
    return ll_arena_status(out->arena);
}
