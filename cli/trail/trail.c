#include "cli/trail/trail.h"

#include "base/text.h"
#include "cli/views/verdict.h"
#include "receipts/capability.h"

const char *const ll_reason_kind_names[LL_REASON_WARNING + 1] = {"cause", "unmodeled", "question", "obligation",
                                                                 "warning"};

static ll_arena *arena_of(const ll_trail *trail)
{
    return trail->job->call->arena;
}

static ll_interval exactly(uint64_t value)
{
    return (ll_interval){value, value};
}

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
        LL_TRY(ll_laws_behind(&reason.laws, arena_of(trail), term, reason.text, trail->row));
    LL_PUSH(arena_of(trail), trail->reasons, reason);
    return LL_OK;
}

static ll_status add_cause(ll_trail *trail, const ll_cause *cause)
{
    ll_arena *arena = arena_of(trail);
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
                (ll_figure){"floor", exactly(cause->floor.resident_bytes), false, cause->floor.strength,
                            "what the fullest rank must keep resident"});
        LL_PUSH(arena, reason.figures,
                (ll_figure){"ceiling", exactly(cause->ceiling.most_bytes), false, cause->ceiling.strength,
                            "the most that it can be given"});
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
    ll_arena *arena = arena_of(trail);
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
    ll_arena *arena = arena_of(trail);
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

static ll_status find_reasons(ll_trail *trail)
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
                                      .rules = ll_split(arena_of(trail), "4", " ")},
                          false));
    LL_EACH (finding, row->findings)
        LL_TRY(add_finding(trail, finding));
    LL_EACH (owed, row->obligations)
        LL_TRY(add_obligation(trail, owed));
    LL_EACH (warning, row->warnings)
        LL_TRY(add_reason(trail, (ll_reason){.kind = LL_REASON_WARNING, .code = warning->code, .text = warning->text},
                          true));
    return LL_OK;
}

static void add_part(ll_trail *trail, const char *part, const char *text, ll_strength strength, ll_digests records)
{
    LL_PUSH(arena_of(trail), trail->subject, (ll_subject_part){part, text, strength, records});
}

static void describe_checkpoint(ll_trail *trail)
{
    ll_arena *arena = arena_of(trail);
    const ll_row *row = trail->row;
    const ll_checkpoint *checkpoint = &row->candidate->checkpoint;
    const char *label = ll_checkpoint_label(arena, checkpoint);
    bool read = checkpoint->kind == LL_CHECKPOINT_READ;
    add_part(trail, "checkpoint",
             read ? ll_format(arena, "%s, layout %.12s", label, checkpoint->layout.digest.hex) : label,
             row->contents.strength, checkpoint->evidence);
    if (ll_digest_is_set(&row->content))
        add_part(
            trail, "content",
            ll_format(arena, "%.12s, from %s", row->content.hex, row->seals.count ? "a seal" : "the Hub's digests"),
            row->seals.count ? LL_MEASURED : LL_STRENGTH_NONE, row->seals);
    else if (read)
        add_part(trail, "content", "unknown: nothing that holds gives each shard's digest", LL_STRENGTH_NONE,
                 (ll_digests){0});
}

static bool is_foreign_launch(const ll_trail *trail, const ll_digest *id)
{
    LL_EACH (match, trail->row->launches)
        if (ll_digest_same(&match->launch->record, id))
            return match->differs != 0;
    LL_EACH (launch, trail->dossier.evidence.launches)
        if (ll_digest_same(&launch->record, id))
            return true;
    return false;
}

/* Every launch says what its runtime is. One of another subject is cited for that only if nothing else is as strong. */
static ll_digests runtime_records(ll_strength *strongest, const ll_trail *trail)
{
    const ll_runtime *runtime = &trail->row->runtime;
    const ll_runtime_fact *fallback = NULL;
    ll_digests kept = {0};
    LL_EACH (binding, trail->dossier.evidence.bindings)
        LL_EACH (id, runtime->evidence)
            if (ll_digest_same(&binding->record, id))
                ll_digests_add(&kept, arena_of(trail), id);
    LL_EACH (fact, trail->dossier.evidence.runtimes) {
        if (!ll_runtime_binds(&fact->digests, &runtime->digests))
            continue;
        if (is_foreign_launch(trail, &fact->record)) {
            fallback = fallback ? fallback : fact;
            continue;
        }
        ll_digests_add(&kept, arena_of(trail), &fact->record);
        *strongest = fact->strength > *strongest ? fact->strength : *strongest;
    }
    if (fallback && fallback->strength > *strongest) {
        ll_digests_add(&kept, arena_of(trail), &fallback->record);
        *strongest = fallback->strength;
    }
    return kept;
}

static void describe_runtime(ll_trail *trail)
{
    static const char *const notes[] = {[LL_RUNTIME_NOT_GIVEN] =
                                            "not given, so only what holds in every release refuses",
                                        [LL_RUNTIME_STOCK] = ", the stock release",
                                        [LL_RUNTIME_RECORDED] = "",
                                        [LL_RUNTIME_UNRECORDED] = ", which has no record"};
    ll_arena *arena = arena_of(trail);
    const ll_runtime *runtime = &trail->row->runtime;
    const char *label = ll_runtime_label(arena, runtime);
    ll_strength strength = runtime->kind == LL_RUNTIME_STOCK ? LL_CITED : LL_STRENGTH_NONE;
    ll_digests records = runtime_records(&strength, trail);
    add_part(trail, "runtime", ll_format(arena, "%s%s", label ? label : "", notes[runtime->kind]), strength, records);
    if (runtime->kind == LL_RUNTIME_RECORDED)
        add_part(trail, "source", ll_runtime_source_text(arena, runtime), LL_STRENGTH_NONE, (ll_digests){0});
}

static void describe_device(ll_trail *trail)
{
    ll_arena *arena = arena_of(trail);
    const ll_device *device = trail->row->device;
    ll_buffer text = {.arena = arena};
    ll_buffer_puts(&text, ll_row_topology_text(arena, trail->row));
    if (device && device->capability)
        ll_buffer_printf(&text, ", capability %s", ll_capability_text(arena, device->capability));
    ll_buffer_printf(&text, "; %s", ll_split_text(arena, &trail->row->split));
    add_part(trail, "devices", ll_buffer_text(&text), device ? device->strength : LL_STRENGTH_NONE,
             device ? device->evidence : (ll_digests){0});
}

static void add_figure(ll_trail *trail, const char *label, ll_interval bytes, ll_strength strength, const char *from)
{
    if (bytes.high)
        LL_PUSH(arena_of(trail), trail->figures, (ll_figure){label, bytes, false, strength, from});
}

static void find_derived_figures(ll_trail *trail)
{
    ll_arena *arena = arena_of(trail);
    const ll_row *row = trail->row;
    const ll_assessment *laws = &row->laws;
    ll_strength strength = laws->binding ? LL_CITED : LL_STRENGTH_NONE;
    ll_rank_bytes fullest = {0};
    LL_EACH (rank, laws->ranks)
        fullest = rank->weights_bytes > fullest.weights_bytes ? *rank : fullest;
    if (laws->ranks.count)
        add_figure(trail, "weights", exactly(fullest.weights_bytes), strength,
                   ll_format(arena, "on the fullest rank, derived from %s by the laws of vllm %s; the floor is %s",
                             ll_plural(arena, row->contents.tensors.value, "tensor"), laws->release,
                             ll_size_text(arena, fullest.floor_bytes)));
    add_figure(trail, "one context", exactly(ll_or(laws->context_bytes, 0)), strength,
               ll_format(arena, "the cache of one full request, derived at %s a token",
                         ll_size_text(arena, ll_or(laws->bytes_per_token, 0))));
    if (row->screened && !laws->ranks.count)
        add_figure(trail, "screen", exactly(row->screen.figures.artifact_per_rank), LL_STRENGTH_NONE,
                   ll_format(arena, "file bytes over ranks, from %s figures: %s of a budget of %s (rule 6)",
                             ll_strength_name(row->screen.strength), ll_advisory_name(row->screen.figures.advisory),
                             ll_size_text(arena, row->screen.figures.budget)));
}

static void find_figures(ll_trail *trail)
{
    ll_arena *arena = arena_of(trail);
    const ll_row *row = trail->row;
    const ll_device *device = row->device;
    if (device) {
        add_figure(trail, "capacity", device->capacity, device->strength,
                   device->host ? ll_format(arena, "as probed on %s", device->host)
                                : ll_format(arena, "the catalog: %s", device->source));
        if (row->utilization.denominator)
            add_figure(trail, "budget", ll_row_budget(row), device->strength,
                       ll_format(arena, "the capacity x %s", ll_ratio_text(arena, row->utilization)));
    }
    find_derived_figures(trail);
    add_figure(trail, "weights loaded", row->kv.weights_bytes, LL_MEASURED, "the most of any rank in a launch");
    add_figure(trail, "KV cache", row->kv.bytes, LL_MEASURED, "the least of any rank, from the engine's own profile");
    if (row->kv.tokens.known)
        LL_PUSH(arena, trail->figures,
                (ll_figure){"KV tokens", exactly(row->kv.tokens.value), true, LL_MEASURED, "the least of any rank"});
}

static void cite(ll_trail *trail, const ll_digests *ids)
{
    LL_EACH (id, *ids)
        ll_digests_add(&trail->cited, arena_of(trail), id);
}

static ll_status exhibit(ll_trail *trail, const ll_digest *id)
{
    ll_exhibit found;
    if (!ll_digest_is_set(id) || ll_exhibits_find(&trail->exhibits, id))
        return LL_OK;
    ll_status status = ll_exhibit_load(&found, &trail->job->session, id);
    if (status == LL_OK)
        LL_PUSH(arena_of(trail), trail->exhibits, found);
    return status == LL_ENOTFOUND ? LL_OK : status;
}

static int by_time(const void *a, const void *b)
{
    const ll_record *left = &((const ll_exhibit *)a)->record, *right = &((const ll_exhibit *)b)->record;
    if (left->observed_at != right->observed_at)
        return left->observed_at < right->observed_at ? -1 : 1;
    return ll_digest_compare(&left->id, &right->id);
}

ll_status ll_trail_follow(ll_trail *out, ll_judging *job, const ll_glossary *glossary, const ll_request *request,
                          const ll_row *row, ll_time at)
{
    const ll_candidate *candidate = row->candidate;
    ll_runtime runtime;
    *out = (ll_trail){
        .job = job, .glossary = glossary, .request = request, .row = row, .at = at, .dossier.session = &job->session};
    LL_TRY(ll_dossier_reports(&out->dossier, request->model));
    LL_TRY(ll_dossier_runtime(&runtime, &out->dossier, candidate->runtime, candidate->assume, at));
    LL_TRY(ll_dossier_topology(&out->dossier, &candidate->topology, &job->catalog));
    LL_TRY(ll_dossier_checkpoint(&out->dossier, &candidate->checkpoint));

    LL_TRY(find_reasons(out));
    describe_checkpoint(out);
    describe_runtime(out);
    describe_device(out);
    find_figures(out);
    LL_EACH (reason, out->reasons)
        cite(out, &reason->records);
    LL_EACH (part, out->subject)
        cite(out, &part->records);
    cite(out, &row->kv.evidence);
    cite(out, &row->screen.evidence);
    LL_TRY(ll_trail_find_omissions(out));

    LL_EACH (id, out->cited)
        LL_TRY(exhibit(out, id));
    LL_EACH (omission, out->omissions) {
        LL_TRY(exhibit(out, &omission->record));
        LL_TRY(exhibit(out, &omission->retraction));
    }
    LL_SORT(out->exhibits, by_time);
    return ll_arena_status(arena_of(out));
}
