#include "cli/judging.h"

#include "base/text.h"
#include "cli/doubts.h"
#include "cli/facts.h"
#include "cli/import.h"
#include "cli/local.h"
#include "cli/resolve.h"
#include "ledger/audit.h"
#include "rules/fold.h"
#include "rules/host.h"

/* A fault in a file's row is an error that names the row. On the command line it is wrong usage. */
static ll_status in_case(ll_judging *job, const ll_case *one, ll_status status)
{
    job->faulty = status == LL_OK ? NULL : one;
    if (status == LL_OK || !job->file)
        return status;
    if (one->request.container.spec)
        return ll_wrap(LL_ERROR, "%s: %s", job->file, one->request.name);
    return ll_wrap(LL_ERROR, "%s: deployment %td", job->file, one - job->cases.items + 1);
}

static ll_status prepare(ll_case *one, ll_call *call)
{
    ll_request *request = &one->request;
    ll_candidate *out = &one->candidate;
    LL_TRY(ll_request_amend(request, call));
    *out = (ll_candidate){.name = request->name, .runtime = request->runtime, .assume = request->assume};
    LL_TRY(ll_request_options(&out->options, call->arena, request));
    out->warnings = request->warnings;
    /* A real command runs on its engine's own default: one device, or for llama.cpp all of them. */
    if (request->pasted && !out->options.tp.known && request->server != LL_SERVER_LLAMA_CPP)
        out->options.tp = ll_some(1);
    if (!request->on)
        return ll_fail(LL_EUSAGE, "no topology is named; say where it runs, as in --on 2xh100-80gb");
    return ll_topology_parse(&out->topology, call->arena, request->on) == LL_OK ? LL_OK : LL_EUSAGE;
}

ll_status ll_judging_prepare(ll_judging *out, ll_call *call, const ll_deployments *asked, const char *file)
{
    *out = (ll_judging){.call = call, .file = file, .facts = asked->facts, .dossier = {.session = &out->session}};
    LL_EACH (request, asked->rows)
        LL_PUSH(call->arena, out->cases, (ll_case){.request = *request});
    LL_TRY(ll_arena_status(call->arena));
    LL_EACH (one, out->cases)
        LL_TRY(in_case(out, one, prepare(one, call)));
    return LL_OK;
}

ll_status ll_judging_read(ll_judging *out, ll_call *call)
{
    const char *file = ll_call_flag(call, "file");
    ll_deployments asked = {0};
    if (ll_call_flags(call, "on").count > 1)
        return ll_fail(LL_EUSAGE, "--on is given twice; a --file takes several topologies");
    if (file && (call->operands.count || call->rest.count))
        return ll_fail(LL_EUSAGE, "--file names its own models; give no MODEL or command beside it");
    if (file)
        LL_TRY(ll_deployments_load(&asked, call, file));
    else
        LL_PUSH(call->arena, asked.rows, (ll_request){.folder = "."});
    return ll_judging_prepare(out, call, &asked, file);
}

ll_status ll_judging_choose_server(ll_case *one, ll_arena *arena, const ll_runtime *runtime)
{
    ll_candidate *candidate = &one->candidate;
    if (candidate->checkpoint.kind == LL_CHECKPOINT_READ && candidate->checkpoint.layout.container == LL_GGUF &&
        !runtime->version && !runtime->assumed)
        return ll_request_prefer_llama_cpp(&candidate->options, arena, &one->request);
    return LL_OK;
}

/* A model as rows name it. It is found once, which also gives every row the same commit of a branch. */
typedef struct ll_resolved {
    ll_model_request request;
    ll_candidate found; /* its checkpoint, stamps and warnings */
    ll_groundwork groundwork;
    struct ll_resolved *next;
} resolved;

static ll_status find_model(resolved **out, ll_judging *job, const ll_model_request *model)
{
    for (*out = job->models; *out; *out = (*out)->next)
        if (ll_equal((*out)->request.model, model->model) && ll_equal((*out)->request.revision, model->revision) &&
            ll_equal((*out)->request.folder, model->folder))
            return LL_OK;
    resolved *fresh = ll_arena_alloc(job->call->arena, 1, sizeof *fresh);
    if (!fresh)
        return ll_fail_memory();
    *fresh = (resolved){.request = *model, .next = job->models};
    LL_TRY(ll_dossier_reports(&job->dossier, model->model));
    LL_TRY(ll_resolve_model(&fresh->found.checkpoint, &fresh->found.warnings, &job->session, model));
    LL_TRY(ll_dossier_checkpoint(&job->dossier, &fresh->found.checkpoint));
    ll_dossier_stamp(&job->dossier, &fresh->found);
    *out = job->models = fresh;
    return LL_OK;
}

static ll_status resolve(ll_judging *job, ll_case *one, const ll_records *own_facts)
{
    ll_candidate *candidate = &one->candidate;
    const ll_request *asked = &one->request;
    ll_model_request model = {asked->model, candidate->options.revision, asked->folder,
                              job->at,      &job->dossier.evidence,      own_facts};
    ll_runtime runtime;
    LL_TRY(ll_dossier_runtime(&runtime, &job->dossier, candidate->runtime, candidate->assume, job->at));
    LL_TRY(find_model(&one->model, job, &model));
    candidate->checkpoint = one->model->found.checkpoint;
    candidate->stamps = one->model->found.stamps;
    candidate->warnings.capacity = candidate->warnings.count; /* they may be another row's too */
    LL_EACH (warning, one->model->found.warnings)
        LL_PUSH(job->call->arena, candidate->warnings, *warning);
    return ll_judging_choose_server(one, job->call->arena, &runtime);
}

ll_status ll_judging_resolve(ll_judging *job)
{
    ll_records own_facts = {0};
    const char *evidence = ll_call_flag(job->call, "evidence");
    if (!job->session.ledger)
        LL_TRY(ll_session_open(&job->session, job->call));
    LL_TRY(evidence ? ll_import_folder(&job->session, evidence) : LL_OK);
    LL_EACH (path, job->facts) {
        ll_facts_receipt receipt;
        LL_TRY(ll_facts_add(&receipt, &job->session, *path));
        LL_EACH (record, receipt.records)
            LL_PUSH(job->call->arena, own_facts, *record);
    }
    LL_EACH (one, job->cases)
        if (!job->local.name && ll_topology_is_local(&one->candidate.topology))
            LL_TRY(ll_local_probe(&job->local, &job->session));
    LL_TRY(ll_session_moment(&job->at, job->call));
    LL_TRY(ll_catalog_load(&job->catalog, job->call->arena));
    LL_TRY(ll_session_find_writers(&job->session, NULL));
    LL_EACH (one, job->cases)
        LL_TRY(in_case(job, one, resolve(job, one, &own_facts)));
    return LL_OK;
}

static ll_status fold(ll_row *out, ll_judging *job, ll_dossier *dossier, const ll_candidate *candidate, ll_time at,
                      ll_groundwork *shared)
{
    ll_runtime runtime;
    LL_TRY(ll_dossier_runtime(&runtime, dossier, candidate->runtime, candidate->assume, at));
    LL_TRY(ll_dossier_topology(dossier, &candidate->topology, &job->catalog));
    LL_TRY(ll_dossier_checkpoint(dossier, &candidate->checkpoint));
    return ll_fold(out, job->call->arena, candidate,
                   &(ll_grounds){&dossier->evidence, &job->catalog, at, job->local.name ? &job->local : NULL,
                                 &job->session.policy.requirements, shared});
}

ll_status ll_judging_suppose(ll_row *out, ll_judging *job, ll_dossier *dossier, const ll_candidate *candidate,
                             ll_time at)
{
    return fold(out, job, dossier, candidate, at, NULL);
}

void ll_judging_warn_of_passed(const ll_judging *job, ll_row *row)
{
    ll_arena *arena = job->call->arena;
    size_t untrusted = 0, unread = 0, retracted = 0;
    LL_EACH (passed, job->dossier.passed) {
        untrusted += passed->why == LL_PASSED_UNTRUSTED;
        unread += passed->why == LL_PASSED_UNREAD;
        retracted += passed->why == LL_PASSED_RETRACTED;
    }
    if (untrusted)
        ll_warn(&row->warnings, arena, "untrusted-records",
                "Left out: %s that no trusted key signed%s. `loadline list` shows which.",
                ll_plural(arena, untrusted, "record"),
                job->session.policy.path ? "" : ", and no " LL_POLICY_NAME " was found here or above");
    if (retracted && row->standing == LL_MODELING_REQUIRED)
        ll_warn(&row->warnings, arena, "retracted-records",
                "Left out as retracted: %s. `loadline explain` with the same arguments says by whom and why.",
                ll_plural(arena, retracted, "record"));
    if (unread)
        ll_warn(&row->warnings, arena, "unread-records",
                "Left out: %s that this Loadline cannot read; a later one may.", ll_plural(arena, unread, "record"));
}

/* Hiding a failure or a retraction would turn a row green, and the index that found the records is not signed. */
ll_status ll_judging_audit(ll_judging *job)
{
    ll_audit audit;
    if (job->audited)
        return LL_OK;
    LL_TRY(ll_ledger_audit(&audit, job->session.ledger, NULL));
    if (audit.fault_count)
        return ll_fail(LL_ERROR,
                       "nothing passes on a ledger that is not whole: %s. `loadline verify` lists every fault",
                       audit.faults.items[0]);
    job->audited = true;
    return LL_OK;
}

static ll_status confirm(ll_judging *job, ll_case *one)
{
    if (one->row.standing != LL_ADMITTED && !ll_row_is_waived(&one->row))
        return LL_OK;
    LL_TRY(ll_judging_audit(job));
    LL_TRY(ll_doubts_warn(&one->row, &job->dossier));
    return ll_resolve_confirm(&job->session, &one->candidate.checkpoint);
}

/* A row that is ruled out for anything but its context's size has none. */
static ll_status forecast(ll_judging *job, ll_case *one, ll_recent_runs *recent)
{
    const ll_row *row = &one->row;
    ll_forecaster *forecaster = NULL;
    if (!row->laws.ranks.count || row->causes.count > row->laws.causes.count ||
        row->standing == LL_MEASURED_INCOMPATIBLE)
        return LL_OK;
    LL_TRY(recent->dossier.session ? LL_OK : ll_recent_runs_load(recent, &job->session, &job->catalog));
    LL_TRY(ll_forecaster_open(&forecaster, job->call->arena,
                              &(ll_forecast_grounds){&one->candidate.checkpoint, &row->contents, &job->catalog,
                                                     &recent->dossier.evidence, &recent->reports, job->at}));
    return ll_forecast_make(&one->forecast, job->call->arena, forecaster, &row->laws, 1);
}

ll_status ll_judging_fold(ll_judging *job)
{
    ll_recent_runs recent = {0};
    LL_EACH (one, job->cases) {
        ll_groundwork *shared = one->model ? &one->model->groundwork : NULL;
        LL_TRY(in_case(job, one, fold(&one->row, job, &job->dossier, &one->candidate, job->at, shared)));
        ll_judging_warn_of_passed(job, &one->row);
        LL_TRY(in_case(job, one, confirm(job, one)));
        LL_TRY(job->without_forecasts ? LL_OK : in_case(job, one, forecast(job, one, &recent)));
    }
    return ll_arena_status(job->call->arena);
}

ll_status ll_judging_run(ll_judging *out, ll_call *call)
{
    LL_TRY(ll_judging_read(out, call));
    LL_TRY(ll_judging_resolve(out));
    return ll_judging_fold(out);
}
