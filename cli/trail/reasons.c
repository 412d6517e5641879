/* What speaks for and against a row, each with its rules, laws and records. */
#include "cli/trail/trail.h"

#include "base/text.h"

const char *const ll_reason_kind_names[LL_REASON_WARNING + 1] = {"cause", "unmodeled", "question", "obligation",
                                                                 "warning"};

static ll_digests only(ll_arena *arena, const ll_digest *id)
{
    ll_digests list = {0};
    ll_digests_add(&list, arena, id);
    return list;
}

/* `lawful` says that an engine's laws made it, where a probe or a launch might have. */
static ll_status add_reason(ll_trail *trail, ll_reason reason, bool lawful)
{
    const ll_term *term = ll_glossary_find(trail->glossary, reason.code);
    if (term && !reason.rules.count)
        reason.rules = term->rules;
    if (lawful)
        LL_TRY(ll_laws_behind(&reason.laws, trail->job->arena, term, reason.text, trail->row));
    LL_PUSH(trail->job->arena, trail->reasons, reason);
    return LL_OK;
}

static ll_status add_cause(ll_trail *trail, const ll_cause *cause)
{
    ll_arena *arena = trail->job->arena;
    ll_reason reason = {.kind = LL_REASON_CAUSE,
                        .code = ll_cause_name(cause->code),
                        .text = cause->text,
                        .decides = true,
                        .records = cause->evidence};
    /* The first two are arithmetic on what was asked, and rest on no evidence. */
    if (cause->code > LL_TOO_FEW_DEVICES)
        reason.strength = cause->code == LL_CHECKPOINT_DAMAGED ? LL_MEASURED : LL_CITED;
    if (cause->floor.strength != LL_STRENGTH_NONE) {
        reason.strength = ll_weaker(cause->floor.strength, cause->ceiling.strength);
        LL_PUSH(arena, reason.figures,
                (ll_figure){"floor", ll_exact_interval(cause->floor.resident_bytes), false, cause->floor.strength,
                            "what the fullest GPU must keep in memory"});
        LL_PUSH(arena, reason.figures,
                (ll_figure){"ceiling", ll_exact_interval(cause->ceiling.most_bytes), false, cause->ceiling.strength,
                            "the most that the engine may use on it"});
    }
    return add_reason(trail, reason, true);
}

static bool decides(const ll_finding *finding, const ll_row *row)
{
    if (row->standing == LL_MEASURED_INCOMPATIBLE)
        return ll_finding_rules_out(finding);
    LL_EACH (owed, row->obligations)
        if (ll_equal(owed->code, ll_question_names[finding->question]))
            return true;
    return row->standing == LL_ADMITTED && finding->question == LL_Q_ENGINE_SERVES;
}

static ll_status add_finding(ll_trail *trail, const ll_finding *finding)
{
    ll_arena *arena = trail->job->arena;
    ll_reason reason = {.kind = LL_REASON_QUESTION,
                        .code = ll_question_names[finding->question],
                        .text = finding->detail ? ll_format(arena, "%s; %s", finding->text, finding->detail)
                                                : finding->text,
                        .answer = ll_answer_name(finding->answer),
                        .strength = finding->strength,
                        .decides = decides(finding, trail->row),
                        .records = finding->evidence};
    if (finding->answer == LL_ANSWER_CONFLICT)
        LL_PUSH(arena, reason.rules, "9");
    else if (finding->answer == LL_ANSWER_UNKNOWN)
        reason.rules = ll_split(arena, trail->row->launches.count && reason.decides ? "2 4" : "4", " ");
    else if (!ll_strength_decides(finding->strength))
        LL_PUSH(arena, reason.rules, "1");
    else if (ll_finding_rules_out(finding))
        reason.rules = ll_split(arena, "2 5", " ");
    return add_reason(trail, reason, finding->strength == LL_CITED);
}

/* An owed question is a reason already, unless there is a waiver to tell of. */
static ll_status add_obligation(ll_trail *trail, const ll_obligation *owed)
{
    ll_arena *arena = trail->job->arena;
    const ll_waiver *waiver = owed->waiver;
    ll_reason reason = {.kind = LL_REASON_OBLIGATION, .code = owed->code, .text = owed->text, .decides = true};
    if (owed->required)
        reason.text = ll_format(arena, "the policy requires %s", owed->text);
    if (waiver) {
        reason.text = ll_format(arena, "%s; waived by %s until %s: %s", reason.text, waiver->by,
                                ll_time_text(arena, waiver->expires), waiver->reason);
        reason.records = only(arena, &waiver->record);
    }
    return owed->required || waiver ? add_reason(trail, reason, false) : LL_OK;
}

ll_status ll_trail_find_reasons(ll_trail *trail)
{
    const ll_row *row = trail->row;
    LL_EACH (cause, row->causes)
        LL_TRY(add_cause(trail, cause));
    LL_EACH (gap, row->gaps)
        LL_TRY(add_reason(trail,
                          (ll_reason){.kind = LL_REASON_GAP,
                                      .code = gap->what,
                                      .text = gap->text,
                                      .decides = row->standing == LL_MODELING_REQUIRED,
                                      .rules = ll_split(trail->job->arena, "4", " ")},
                          false));
    LL_EACH (finding, row->findings)
        LL_TRY(add_finding(trail, finding));
    LL_EACH (owed, row->obligations)
        LL_TRY(add_obligation(trail, owed));
    LL_EACH (warning, row->warnings)
        LL_TRY(add_reason(
            trail,
            (ll_reason){.kind = LL_REASON_WARNING, .code = ll_warning_name(warning->code), .text = warning->text},
            true));
    return LL_OK;
}
