#include "base/text.h"
#include "cli/candidate.h"
#include "cli/commands.h"
#include "cli/facts.h"
#include "cli/local.h"
#include "cli/request.h"
#include "cli/resolve.h"
#include "cli/verdict_view.h"
#include "rules/fold.h"
#include "rules/host.h"

typedef struct {
    ll_call *call;
    const char *file; /* or NULL */
    ll_deployments asked;
    ll_candidate *candidates;
    ll_row *rows;
    ll_forecast *forecasts; /* one beside each row */
    size_t count;
    ll_session session;
    ll_dossier dossier;
    ll_records own_facts; /* of the facts files that the file names */
    ll_time at;
    ll_host local; /* probed once, if a row is on it */
} checking;

/* A fault in a file's row is an error that names the row. On the command line it is wrong usage. */
static ll_status in_row(const checking *job, size_t row, ll_status status)
{
    if (status == LL_OK || !job->file)
        return status;
    return ll_wrap(LL_ERROR, "%s: deployment %zu", job->file, row + 1);
}

static ll_status prepare(ll_candidate *out, ll_call *call, ll_request *request)
{
    LL_TRY(ll_request_amend(request, call));
    *out = (ll_candidate){.name = request->name, .runtime = request->runtime, .assume = request->assume};
    LL_TRY(ll_request_options(&out->options, call->arena, request));
    /* A real command runs on its engine's own default: one device, or for llama.cpp all of them. */
    if (request->pasted && !out->options.tp.known && request->server != LL_SERVER_LLAMA_CPP)
        out->options.tp = ll_some(1);
    if (!request->on)
        return ll_fail(LL_EUSAGE, "no topology is named; say where it runs, as in --on 2xh100-80gb");
    return ll_topology_parse(&out->topology, call->arena, request->on) == LL_OK ? LL_OK : LL_EUSAGE;
}

static ll_status read_requests(checking *job)
{
    ll_call *call = job->call;
    if (job->file && (call->operands.count || call->rest.count))
        return ll_fail(LL_EUSAGE, "--file names its own models; give no MODEL or command beside it");
    if (job->file)
        LL_TRY(ll_deployments_read(&job->asked, call->arena, job->file));
    else
        LL_PUSH(call->arena, job->asked.rows, (ll_request){.folder = "."});
    job->count = job->asked.rows.count;
    job->candidates = ll_arena_alloc(call->arena, job->count, sizeof *job->candidates);
    job->rows = ll_arena_alloc(call->arena, job->count, sizeof *job->rows);
    job->forecasts = ll_arena_alloc(call->arena, job->count, sizeof *job->forecasts);
    if (!job->candidates || !job->rows || !job->forecasts || !job->count)
        return ll_fail_memory();
    for (size_t i = 0; i < job->count; i++)
        LL_TRY(in_row(job, i, prepare(&job->candidates[i], call, &job->asked.rows.items[i])));
    return LL_OK;
}

static ll_status judge(checking *job, size_t row, const ll_catalog *catalog)
{
    ll_candidate *candidate = &job->candidates[row];
    const ll_request *asked = &job->asked.rows.items[row];
    ll_model_request model = {asked->model, candidate->options.revision, asked->folder,
                              job->at,      &job->dossier.evidence,      &job->own_facts};
    LL_TRY(ll_resolve_model(&candidate->checkpoint, &candidate->warnings, &job->session, &model));
    ll_runtime runtime;
    LL_TRY(ll_runtime_resolve(&runtime, job->call->arena, &job->dossier.evidence, candidate->runtime, candidate->assume,
                              job->at));
    LL_TRY(ll_candidate_gather(candidate, &job->dossier, &job->session, &runtime));
    if (candidate->checkpoint.kind == LL_CHECKPOINT_READ && candidate->checkpoint.layout.container == LL_GGUF &&
        !runtime.version && !runtime.assumed)
        LL_TRY(ll_request_prefer_llama_cpp(&candidate->options, job->call->arena, asked));
    if (job->dossier.ignored)
        ll_warn(&candidate->warnings, job->call->arena, "untrusted-records",
                "Left out: %s that no trusted key signed%s. `loadline list` shows which.",
                ll_plural(job->call->arena, job->dossier.ignored, "record"),
                job->session.policy.path ? "" : ", and no " LL_POLICY_NAME " was found here or above");
    if (job->dossier.unread)
        ll_warn(&candidate->warnings, job->call->arena, "unread-records",
                "Left out: %s that this Loadline cannot read; a later one may.",
                ll_plural(job->call->arena, job->dossier.unread, "record"));
    return ll_fold(&job->rows[row], job->call->arena, candidate,
                   &(ll_grounds){&job->dossier.evidence, catalog, job->at, job->local.name ? &job->local : NULL});
}

/* After the fold. A row that is ruled out for anything but its context's size has none. */
static ll_status forecast(checking *job, size_t index, const ll_catalog *catalog, const ll_records *reports)
{
    const ll_row *row = &job->rows[index];
    ll_forecaster *forecaster = NULL;
    if (!row->laws.ranks.count || row->causes.count > row->laws.causes.count ||
        row->standing == LL_MEASURED_INCOMPATIBLE)
        return LL_OK;
    LL_TRY(ll_forecaster_open(&forecaster, job->call->arena,
                              &(ll_forecast_grounds){&row->candidate->checkpoint, &row->contents, catalog,
                                                     &job->dossier.evidence, reports, job->at}));
    return ll_forecast_make(&job->forecasts[index], job->call->arena, forecaster, &row->laws, 1);
}

static ll_status evaluate(checking *job)
{
    ll_catalog catalog;
    ll_facts_receipt receipt;
    LL_TRY(ll_session_open(&job->session, job->call));
    LL_EACH (path, job->asked.facts) {
        LL_TRY(ll_facts_add(&receipt, &job->session, *path));
        LL_EACH (record, receipt.records)
            LL_PUSH(job->call->arena, job->own_facts, *record);
    }
    for (size_t i = 0; i < job->count; i++)
        if (!job->local.name && ll_topology_is_local(&job->candidates[i].topology))
            LL_TRY(ll_local_probe(&job->local, &job->session));
    LL_TRY(ll_session_moment(&job->at, job->call));
    LL_TRY(ll_session_dossier(&job->dossier, &job->session));
    LL_TRY(ll_catalog_load(&catalog, job->call->arena));
    for (size_t i = 0; i < job->count; i++)
        LL_TRY(in_row(job, i, judge(job, i, &catalog)));
    ll_records reports;
    LL_TRY(ll_reports_select(&reports, &job->session));
    for (size_t i = 0; i < job->count; i++)
        LL_TRY(in_row(job, i, forecast(job, i, &catalog, &reports)));
    return LL_OK;
}

static ll_standing worst_of(const checking *job)
{
    ll_standing worst = LL_ADMITTED;
    for (size_t i = 0; i < job->count; i++)
        worst = job->rows[i].standing > worst ? job->rows[i].standing : worst;
    return worst;
}

static int exit_code_of(const checking *job, bool only_refusals)
{
    bool passes = only_refusals && worst_of(job) == LL_CALIBRATION_REQUIRED;
    for (size_t i = 0; i < job->count; i++)
        passes &= !ll_row_is_advised_against(&job->rows[i]);
    return passes ? 0 : ll_standing_exit_code(worst_of(job));
}

/* A standing depends on these four and nothing else. */
static ll_status basis_of(json_t **out, const checking *job)
{
    ll_arena *arena = job->call->arena;
    ll_digests records = job->dossier.records;
    ll_buffer listing = {.arena = arena};
    ll_digest digest;
    for (size_t i = 0; i < job->count; i++)
        LL_EACH (id, job->candidates[i].checkpoint.evidence)
            ll_digests_add(&records, arena, id);
    LL_EACH (id, records)
        ll_buffer_printf(&listing, "%s\n", id->hex);
    LL_TRY(ll_digest_of(&digest, ll_buffer_span(&listing)));
    return ll_json_keep(out, arena,
                        json_pack("{s{so ss} s{ss ss} so? ss}", "records", "count", ll_json_integer(records.count),
                                  "sha256", digest.hex, "rules", "version", LL_VERSION, "sha256", ll_rules_digest,
                                  "policy", ll_json_digest(&job->session.policy.digest), "at",
                                  ll_time_text(arena, job->at)));
}

static ll_status print_json(const checking *job)
{
    json_t *basis = NULL;
    LL_TRY(basis_of(&basis, job));
    json_t *rows = json_array();
    for (size_t i = 0; i < job->count; i++)
        rows = ll_json_push(rows, ll_row_json(job->call->arena, &job->rows[i], &job->forecasts[i]));
    return ll_call_print_json(job->call, json_pack("{ss ss so sO}", "schema", "loadline.verdict/1", "standing",
                                                   ll_standing_name(worst_of(job)), "rows", rows, "basis", basis));
}

static void print_text(const checking *job)
{
    ll_buffer *out = &job->call->out;
    for (size_t i = 0; i < job->count; i++) {
        ll_buffer_puts(out, i ? "\n" : "");
        ll_row_print(out, &job->rows[i], &job->forecasts[i]);
    }
    if (job->count > 1)
        ll_buffer_printf(out, "\nOf %zu deployments, the worst standing is %s.\n", job->count,
                         ll_standing_name(worst_of(job)));
}

static ll_status run(ll_call *call)
{
    static const char *const thresholds[] = {"unadmitted", "refusal"};
    const char *fail_on = ll_call_flag(call, "fail-on");
    checking job = {.call = call, .file = ll_call_flag(call, "file")};
    size_t only_refusals = 0;
    if (fail_on && ll_name_index(&only_refusals, thresholds, LL_COUNT(thresholds), fail_on, "value") != LL_OK)
        return ll_wrap(LL_EUSAGE, "--fail-on");
    if (ll_call_flags(call, "on").count > 1)
        return ll_fail(LL_EUSAGE, "--on is given twice; a --file takes several topologies");
    LL_TRY(read_requests(&job));
    LL_TRY(evaluate(&job));
    call->exit_code = exit_code_of(&job, only_refusals);
    if (call->json)
        return print_json(&job);
    print_text(&job);
    return LL_OK;
}

const ll_command ll_check_command = {
    .name = "check",
    .usage = "MODEL --on TOPOLOGY [--runtime R] [vLLM's own flags]\n--on TOPOLOGY -- vllm serve MODEL ...\n--file FILE",
    .summary = "the standing of a deployment, with what would settle the rest",
    .about = "Says whether a checkpoint may be served on a topology, and how that is known. MODEL is a folder, a "
             ".safetensors\n"
             "file, a Hub id with an optional @revision, or a name in the ledger. \n"
             "With no parallel flag, tp is the device count, except in a pasted command, where it is 1.\n\n"
             "Exit codes: 0 admitted, 10 calibration-required, 11 modeling-required, 20 measured-incompatible,\n"
             "21 refused-structurally; 1 is an error and 2 wrong usage. With several rows the worst decides.",
    .flags =
        (const ll_flag[]){
            {"on", "TOPOLOGY",
             "DEVICE, NxDEVICE or HOSTSxNxDEVICE, as in 2xh100-80gb; a probed host as NAME or HOSTSxNAME; or local"},
            {"runtime", "R", "vllm@VERSION, a digest, or a recorded name"},
            {"assume", "vllm@RELEASE", "take a recorded runtime to behave as this release"},
            {"env", "NAME=VALUE", "an environment variable of the engine; may be repeated"},
            {"file", "FILE", "a YAML file of deployments; other flags then apply to every row"},
            {"fail-on", "WHAT",
             "unadmitted (the default), or refusal: calibration-required then exits 0, unless an "
             "advisory law would refuse it"},
            {"at", "TIME", "the moment at which names and pins are judged (default: now)"},
            {0}},
    .most_operands = 1,
    .takes_engine_flags = true,
    .takes_rest = true,
    .run = run,
};
