#include "cli/trail/trail.h"

#include "cli/views/verdict.h"

#include <stdlib.h>

json_t *ll_citation_json(const ll_citation *law)
{
    return json_pack("{ss ss sb ss? so}", "name", law->name, "release", law->release, "checked", law->checked, "about",
                     law->about, "sources", ll_json_strings(&law->sources));
}

json_t *ll_rules_json(ll_arena *arena, const ll_glossary *glossary, const ll_strings *numbers)
{
    json_t *list = json_array();
    LL_EACH (number, *numbers) {
        const ll_term *rule = ll_glossary_rule(glossary, arena, *number);
        list = ll_json_push(list, json_pack("{so ss?}", "number", ll_json_integer(strtoul(*number, NULL, 10)), "title",
                                            rule ? rule->title : NULL));
    }
    return list;
}

static json_t *figures_json(ll_arena *arena, const ll_figures *figures)
{
    json_t *list = json_array();
    LL_EACH (figure, *figures)
        list = ll_json_push(
            list, json_pack("{ss so so ss ss ss? so}", "label", figure->label, "low",
                            ll_json_integer(figure->value.low), "high", ll_json_integer(figure->value.high), "unit",
                            figure->in_tokens ? "tokens" : "bytes", "text", ll_figure_text(arena, figure), "strength",
                            ll_strength_name(figure->strength), "from", ll_json_text(figure->from)));
    return list;
}

static json_t *reasons_json(ll_arena *arena, const ll_trail *trail, bool deciding)
{
    json_t *list = json_array();
    LL_EACH (reason, trail->reasons) {
        if (reason->decides != deciding)
            continue;
        json_t *laws = json_array();
        LL_EACH (law, reason->laws)
            laws = ll_json_push(laws, ll_citation_json(law));
        list = ll_json_push(
            list, json_pack("{ss so so ss? ss? so so so so}", "kind", ll_reason_kind_names[reason->kind], "code",
                            ll_json_text(reason->code), "text", ll_json_text(reason->text), "answer", reason->answer,
                            "strength", ll_strength_name(reason->strength), "rules",
                            ll_rules_json(arena, trail->glossary, &reason->rules), "laws", laws, "figures",
                            figures_json(arena, &reason->figures), "evidence", ll_json_digests(&reason->records)));
    }
    return list;
}

static json_t *subject_json(const ll_trail *trail)
{
    json_t *list = json_array();
    LL_EACH (part, trail->subject)
        list = ll_json_push(list, json_pack("{ss so ss? so}", "part", part->part, "text", ll_json_text(part->text),
                                            "strength", ll_strength_name(part->strength), "evidence",
                                            ll_json_digests(&part->records)));
    return list;
}

static json_t *omissions_json(const ll_trail *trail)
{
    json_t *list = json_array();
    LL_EACH (omission, trail->omissions) {
        const ll_exhibit *exhibit = ll_exhibits_find(&trail->exhibits, &omission->record);
        list = ll_json_push(list, json_pack("{ss ss? ss so so?}", "id", omission->record.hex, "kind",
                                            exhibit ? ll_kind_about(exhibit->record.kind)->name : NULL, "why",
                                            ll_omission_names[omission->why], "text", ll_json_text(omission->text),
                                            "retraction", ll_json_digest(&omission->retraction)));
    }
    return list;
}

static json_t *remedies_json(const ll_trail *trail)
{
    json_t *list = json_array();
    LL_EACH (remedy, trail->remedies)
        list = ll_json_push(list, json_pack("{so so? ss?}", "text", ll_json_text(remedy->text), "command",
                                            ll_json_text(remedy->command), "standing",
                                            remedy->tried ? ll_standing_name(remedy->standing) : NULL));
    return list;
}

json_t *ll_trail_json(const ll_trail *trail)
{
    ll_arena *arena = trail->job->arena;
    const ll_row *row = trail->row;
    json_t *records = json_array();
    ll_exhibits exhibits = ll_exhibits_by_time(trail->job->arena, &trail->exhibits);
    LL_EACH (exhibit, exhibits)
        records = ll_json_push(records, ll_exhibit_json(trail->job->arena, &trail->job->session.options, exhibit));
    return json_pack("{ss so? ss ss so so so so so so so so}", "standing", ll_standing_name(row->standing), "name",
                     ll_json_text(row->candidate->name), "title", ll_row_title(arena, row), "gist", ll_row_gist(row),
                     "because", reasons_json(arena, trail, true), "also", reasons_json(arena, trail, false), "subject",
                     subject_json(trail), "assumptions", ll_json_strings(&row->assumptions), "figures",
                     figures_json(arena, &trail->figures), "records", records, "passed_over", omissions_json(trail),
                     "would_change", remedies_json(trail));
}
