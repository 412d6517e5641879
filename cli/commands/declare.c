#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "core/dossier.h"
#include "core/records/contract_file.h"
#include "receipts/retraction.h"

typedef struct {
    ll_session session;
    ll_contract_file file;
    ll_runtime runtime;
    bool replace;
    ll_record record;
    bool added;
    ll_digests replaced;
    ll_strings dropped; /* architectures that only those spoke of */
} declaring;

static ll_status find_runtime(declaring *job, const char *given)
{
    ll_dossier dossier = {.session = &job->session};
    LL_TRY(ll_dossier_runtime(&job->runtime, &dossier, given, NULL, ll_now()));
    if (job->runtime.kind == LL_RUNTIME_STOCK)
        return ll_fail(
            LL_ERROR,
            "%s is a release, and a contract is for one installed runtime; `loadline add runtime` records one", given);
    if (job->runtime.kind != LL_RUNTIME_RECORDED)
        return ll_fail(LL_ERROR,
                       "the ledger has no runtime '%s'; for an image, run: docker inspect IMAGE | loadline add "
                       "runtime - --name %s",
                       given, ll_shell_word(job->session.arena, given));
    return LL_OK;
}

static bool overlap(const ll_contract *one, const ll_contract *other)
{
    LL_EACH (architecture, one->architectures)
        if (ll_contract_covers(other, one->container, *architecture))
            return true;
    return false;
}

static ll_status withdraw(declaring *job, const ll_contract *contract)
{
    const ll_digest *id = &contract->record;
    ll_session *session = &job->session;
    ll_record retraction, old;
    bool counts = false;
    if (!job->replace)
        return ll_fail(LL_ERROR, "contract %.12s already covers this runtime and architecture; --replace retracts it",
                       id->hex);
    const char *reason = ll_format(session->arena, "replaced by contract %.12s", job->record.id.hex);
    LL_TRY(ll_session_record(&retraction, NULL, session, ll_retraction_of_record(session->arena, id, reason)));
    LL_TRY(ll_ledger_get(&old, session->arena, session->ledger, id));
    LL_TRY(ll_trust_counts(&counts, NULL, session->arena, session->ledger, &session->trust, &old));
    if (counts)
        return ll_fail(LL_ERROR, "another key signed contract %.12s, so replacing it takes a maintainer", id->hex);
    LL_PUSH(session->arena, job->replaced, *id);
    LL_EACH (architecture, contract->architectures)
        if (!ll_contract_covers(&job->file.contract, contract->container, *architecture))
            LL_PUSH(session->arena, job->dropped, *architecture);
    return LL_OK;
}

/* A later contract never outranks an earlier one, so the earlier is retracted or the later is not stored. */
static ll_status store(declaring *job)
{
    ll_dossier dossier = {.session = &job->session};
    ll_runtime runtime;
    LL_TRY(ll_dossier_describe(&runtime, &dossier, &job->runtime.digests));
    LL_TRY(ll_session_record(&job->record, &job->added, &job->session,
                             ll_contract_draft(job->session.arena, &job->runtime.digests, job->file.terms)));
    LL_EACH (known, dossier.evidence.contracts)
        if (ll_runtime_binds(&known->runtime, &runtime.digests) && !ll_digest_same(&known->record, &job->record.id) &&
            overlap(known, &job->file.contract))
            LL_TRY(withdraw(job, known));
    return LL_OK;
}

static ll_status report(ll_call *call, const declaring *job)
{
    const ll_contract *contract = &job->file.contract;
    if (call->json)
        return ll_call_print_json(
            call, json_pack("{ss ss sb so so so}", "id", job->record.id.hex, "strength",
                            ll_strength_name(ll_kind_about(LL_KIND_CONTRACT)->strength), "added", job->added, "runtime",
                            ll_runtime_digests_put(json_object(), &job->runtime.digests), "replaced",
                            ll_json_digests(&job->replaced), "dropped_architectures", ll_json_strings(&job->dropped)));
    ll_buffer_printf(&call->out, "Contract %.12s %s to %s: %s in %s, for %s in %s.\n", job->record.id.hex,
                     job->added ? "now applies" : "already applies",
                     ll_visible(call->arena, ll_runtime_label(call->arena, &job->runtime)),
                     ll_plural(call->arena, contract->tensors.count, "name"),
                     ll_plural(call->arena, contract->roles.count, "role"),
                     ll_visible(call->arena, ll_join(call->arena, &contract->architectures, ", ")),
                     ll_container_name(contract->container));
    LL_EACH (id, job->replaced)
        ll_buffer_printf(&call->out, "It replaces %.12s, which is retracted.\n", id->hex);
    LL_EACH (architecture, job->dropped)
        ll_buffer_printf(&call->out, "That one also covered %s, and this one does not.\n",
                         ll_visible(call->arena, *architecture));
    ll_buffer_puts(
        &call->out,
        "It can fail a check, but only a launch can verify a deployment. A rebuilt runtime needs it declared again.\n");
    return LL_OK;
}

static ll_status run(ll_call *call)
{
    declaring job = {.replace = ll_call_flag(call, "replace") != NULL};
    const ll_trusted_key *author = NULL;
    LL_TRY(ll_contract_file_read(&job.file, call->arena, call->operands.items[0]));
    const char *given = ll_call_flag(call, "runtime") ? ll_call_flag(call, "runtime") : job.file.runtime;
    if (!given)
        return ll_fail(LL_EUSAGE,
                       "a contract is for one installed runtime; name it with --runtime, or under `runtime:`");
    LL_TRY(ll_flag_session(&job.session, call));
    LL_TRY(find_runtime(&job, given));
    LL_TRY(ll_session_author(&author, &job.session));
    if (!author->roles[LL_ROLE_OWNER])
        return ll_fail(LL_ERROR, "declaring takes a runtime's owner; add `owner` to the roles of your key '%s' in %s",
                       author->name, job.session.policy.path);
    LL_TRY(ll_ledger_begin(job.session.ledger));
    LL_TRY(ll_ledger_end(job.session.ledger, store(&job)));
    ll_session_warn_if_unlisted(&job.session, author);
    return report(call, &job);
}

const ll_command ll_declare_command = {
    .name = "declare",
    .usage = "FILE [--runtime R] [--replace]",
    .summary = "declare which tensor types your own model loader reads",
    .about = "Records a loader contract: the tensor types that a runtime's loader reads for each role, the tensors "
             "that are optional and the names that are reserved. FILE is YAML or JSON; - is standard input. `check` "
             "then refuses from the headers, as tensor-type-unsupported, what the loader would refuse. The contract "
             "applies to that runtime's digest alone, and must be signed by a key with the owner role.",
    .flags = (const ll_flag[]){{"runtime", "R", "a digest or a recorded name (default: the file's `runtime`)"},
                               {"replace", NULL, "retract the runtime's other contracts for these architectures"},
                               {0}},
    .fewest_operands = 1,
    .most_operands = 1,
    .run = run,
};
