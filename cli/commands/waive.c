#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "core/judging.h"

static ll_status read_waiver(ll_waiver *out, const ll_call *call)
{
    *out = (ll_waiver){.obligation = ll_call_flag(call, "obligation")};
    LL_TRY(ll_flags_need(call, "obligation reason expires"));
    LL_TRY(ll_flag_text(&out->by, call, "by"));
    LL_TRY(ll_flag_text(&out->reason, call, "reason"));
    return ll_flag_expiry(&out->expires, call, ll_now());
}

static ll_status check_owed(ll_arena *arena, const ll_row *row, const char *code)
{
    ll_strings owed = {0};
    if (row->contents.strength == LL_ESTIMATED)
        return ll_fail(LL_ERROR, "its weights are only estimated, and no waiver lets an estimate pass");
    if (row->standing != LL_CALIBRATION_REQUIRED)
        return ll_fail(LL_ERROR,
                       "it is %s, and only the missing tests of a calibration-required deployment can be waived",
                       ll_standing_name(row->standing));
    LL_EACH (obligation, row->obligations) {
        if (ll_equal(obligation->code, code))
            return obligation->contested
                       ? ll_fail(LL_ERROR, "measurements of %s conflict; retract the wrong one instead", code)
                       : LL_OK;
        LL_PUSH(arena, owed, obligation->code);
    }
    return ll_fail(LL_ERROR,
                   "'%s' is not what it lacks, since a launch answers every other question; it still needs: %s", code,
                   ll_join(arena, &owed, ", "));
}

static ll_status find_case(const ll_case **out, const ll_judging *job, const char *name)
{
    size_t found = 0;
    LL_EACH (one, job->cases) {
        const ll_candidate *row = &one->candidate;
        if (!name || ll_equal(row->name, name) ||
            (row->space && ll_equal(ll_format(job->arena, "%s/%s", row->space, row->name), name))) {
            *out = one;
            found++;
        }
    }
    LL_EACH (one, job->unjudged) {
        if (name && !ll_equal(one->name, name))
            continue;
        if (!found)
            return ll_fail(LL_ERROR, "%s could not be checked, so there is nothing to waive: %s",
                           ll_unjudged_title(job->arena, one), one->why);
        found++;
    }
    return found == 1 ? LL_OK
                      : ll_fail(LL_EUSAGE,
                                "a waiver is for one deployment, and there are %zu here; --row NAME picks one", found);
}

static ll_status run(ll_call *call)
{
    ll_judging job;
    ll_waiver waiver;
    ll_record record;
    const ll_case *one = NULL;
    const ll_trusted_key *author = NULL;
    LL_TRY(read_waiver(&waiver, call));
    if (ll_call_flag(call, "evidence") && !ll_call_flag(call, "ledger"))
        return ll_fail(LL_EUSAGE, "with --evidence there is no ledger to keep the waiver; name one with --ledger");
    LL_TRY(ll_flag_judge(&job, call));
    LL_TRY(find_case(&one, &job, ll_call_flag(call, "row")));
    if (one->candidate.altered)
        return ll_fail(LL_ERROR, "no waiver covers a deployment that changes its model or its runtime. %s",
                       one->candidate.altered);
    LL_TRY(check_owed(call->arena, &one->row, waiver.obligation));
    LL_TRY(ll_session_author(&author, &job.session));
    if (!author->roles[LL_ROLE_MAINTAINER])
        return ll_fail(LL_ERROR, "waiving takes a maintainer, and %s gives your key '%s' no such role",
                       job.session.policy.path, author->name);
    if (!waiver.by && ll_starts_with(author->name, "your own"))
        return ll_fail(LL_EUSAGE, "say who waives it with --by NAME; the policy has no name for your key");
    waiver.by = waiver.by ? waiver.by : author->name;
    waiver.label = one->candidate.checkpoint.name;
    LL_TRY(ll_subject_digest(&waiver.subject, call->arena, &one->row));
    LL_TRY(ll_ledger_begin(job.session.ledger));
    LL_TRY(ll_ledger_end(job.session.ledger,
                         ll_session_record(&record, NULL, &job.session, ll_waiver_draft(call->arena, &waiver))));
    ll_session_warn_if_unlisted(&job.session, author);
    const char *until = ll_time_text(call->arena, waiver.expires);
    if (call->json)
        return ll_call_print_json(call, json_pack("{ss ss so ss}", "id", record.id.hex, "subject", waiver.subject.hex,
                                                  "obligation", ll_json_text(waiver.obligation), "expires", until));
    ll_buffer_printf(
        &call->out,
        "Waived %s for this deployment until %s, as record %.12s. Its verdict stays calibration-required.\n",
        waiver.obligation, until, record.id.hex);
    if (ll_row_is_advised_against(&one->row))
        ll_buffer_puts(&call->out, "A probable problem was found, which no waiver covers, so `check` still fails.\n");
    return LL_OK;
}

const ll_command ll_waive_command = {
    .name = "waive",
    .usage = "MODEL --on TOPOLOGY ... --obligation CODE --reason TEXT --expires WHEN",
    .summary = "let one deployment pass without a required test, until a date",
    .about =
        "Name the deployment as you do for `check`. Once each missing test or requirement is waived, `check` exits 0\n"
        "and prints each waiver. The verdict does not change. A refusal, a failed launch and measurements that "
        "disagree\n"
        "cannot be waived. Your key needs the role maintainer.",
    .flags =
        (const ll_flag[]){
            {"obligation", "CODE",
             "what is missing, as `check --verbose` names it: engine-serves or evidence-age, for example"},
            LL_REASON_FLAG,
            LL_EXPIRES_FLAG,
            {"by", "NAME", "who waives it (default: your key's name in the policy)"},
            {"row", "NAME", "with --file, the deployment of this name, or NAMESPACE/NAME"},
            LL_JUDGING_FLAGS,
            {0}},
    .most_operands = 1,
    .takes_engine_flags = true,
    .takes_rest = true,
    .run = run,
};
