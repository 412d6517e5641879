#include "core/judging.h"

#include "base/caller.h"
#include "base/file.h"
#include "base/text.h"
#include "core/attachments.h"
#include "core/container_checks.h"
#include "core/inputs.h"
#include "core/local.h"
#include "core/records/facts.h"
#include "core/resolve.h"
#include "core/trust_warnings.h"
#include "deploy/deployed.h"
#include "deploy/described_gpus.h"
#include "deploy/resources.h"
#include "rules/common/host.h"
#include "rules/fold.h"
#include "rules/serve.h"

enum {
    MOST_ERRORS_SHOWN = 20,
    USUAL_SEARCHES = 20,
    BATCH_BYTES = 8 << 20 /* of working memory, after which rows that have been taken are released */
};

static const char *name_of(ll_arena *arena, const ll_request *request)
{
    return request->number ? ll_format(arena, "deployment %zu", request->number) : request->name;
}

/* Takes the outcome of a step on the case at *kept, and moves past it if it stays. In a file, an error sets it aside.
 */
static ll_status keep_or_set_aside(size_t *kept, ll_judging *job, ll_status status)
{
    ll_arena *arena = job->arena;
    const ll_request *request = &job->cases.items[*kept].request;
    if (status == LL_OK || !job->from_files) {
        job->faulty = status == LL_OK ? NULL : &job->cases.items[*kept];
        ++*kept;
        return status;
    }
    const char *why = ll_format(arena, "%s", ll_error());
    const char *file = request->file ? ll_path_shown(request->file) : NULL, *name = name_of(arena, request);
    LL_PUSH(arena, job->unjudged,
            (ll_unjudged){name, request->space, job->several_files || !name ? file : NULL, why,
                          .error = request->obstacle.why && !request->obstacle.is_error ? NULL
                                   : name ? ll_format(arena, "%s: %s: %s", file,
                                                      ll_row_label(arena, name, request->space, NULL), why)
                                          : why,
                          .stops_run = request->number > 0});
    return ll_arena_status(arena);
}

/*
 * Errors are rows only beside other rows, since they must not hide those. Where nothing else is left, or the mistake is
 * in a file of our own format, the run is an error, and all that was found goes to standard error.
 */
static ll_status fail_on_errors(const ll_judging *job)
{
    ll_arena *arena = job->arena;
    const char *first = NULL;
    size_t errors = 0, others = 0;
    bool stops = false;
    LL_EACH (one, job->cases)
        others += !one->request.as_written; /* which only repeats another row */
    LL_EACH (one, job->unjudged) {
        errors += one->error != NULL;
        others += !one->error;
        stops |= one->stops_run;
    }
    if (!stops && (!errors || others))
        return LL_OK;
    LL_EACH (one, job->cases)
        ll_notice(ll_format(arena, "%s: %s is %s", ll_path_shown(one->request.file), name_of(arena, &one->request),
                            ll_standing_name(one->row.standing)));
    size_t shown = 0;
    LL_EACH (one, job->unjudged) {
        if (!first && one->error)
            first = one->error;
        else if (++shown < MOST_ERRORS_SHOWN)
            ll_notice(one->error ? one->error : ll_format(arena, "%s: %s", ll_unjudged_title(arena, one), one->why));
    }
    if (shown >= MOST_ERRORS_SHOWN)
        ll_notice(ll_format(arena, "%zu more deployments were not checked", shown + 1 - MOST_ERRORS_SHOWN));
    return ll_fail(LL_ERROR, "%s", first);
}

static ll_status prepare(ll_case *one, ll_arena *arena, const ll_overrides *given, bool several_files)
{
    ll_request *request = &one->request;
    ll_candidate *out = &one->candidate;
    LL_TRY(ll_request_amend(request, arena, given));
    *out = (ll_candidate){.name = request->name,
                          .space = request->space,
                          .file = several_files ? ll_path_shown(request->file) : NULL,
                          .trusted_image = request->trusted_image,
                          .driver = request->driver,
                          .runtime = request->runtime,
                          .assume = request->assume};
    LL_TRY(ll_request_options(&out->options, arena, request));
    out->altered = request->altered;
    out->left_out = request->left_out;
    out->warnings = request->warnings;
    if (request->container.spec)
        out->allotments = ll_resources_allotments(request->container.spec, arena, &out->options);
    /* A real command runs on its engine's own default: one device, or for llama.cpp all of them. */
    if (request->pasted && !out->options.tp.known && !ll_engines[request->server]->uses_host)
        out->options.tp = ll_some(1);
    if (!request->on)
        return ll_fail(LL_EUSAGE, "no topology is named; say where it runs, as in --on 2xh100-80gb");
    return ll_topology_read(&out->topology, arena, request->on);
}

static bool has_files(const ll_check_request *request)
{
    return request->paths.count || request->texts.count;
}

ll_status ll_judging_prepare(ll_judging *out, ll_arena *arena, const ll_check_request *request,
                             const ll_deployments *asked)
{
    size_t kept = 0, count = asked->rows.count;
    *out = (ll_judging){.arena = arena,
                        .request = *request,
                        .from_files = has_files(request),
                        .several_files = asked->several_files,
                        .facts = asked->facts,
                        .cases = {ll_arena_alloc(arena, count + 1, sizeof(ll_case)), count, count},
                        .skipped = asked->skipped,
                        .dossier = {.session = &out->session},
                        .fixes = {USUAL_SEARCHES, 1}};
    if (!out->cases.items)
        return ll_fail_memory();
    LL_EACH (row, asked->rows) {
        out->cases.items[kept] = (ll_case){.request = *row};
        LL_TRY(keep_or_set_aside(&kept, out,
                                 prepare(&out->cases.items[kept], arena, &request->given, asked->several_files)));
    }
    out->cases.count = kept;
    return kept ? LL_OK : fail_on_errors(out);
}

static ll_status read_request(ll_judging *out, ll_arena *arena, ll_check_request request)
{
    const ll_overrides *given = &request.given;
    ll_deployments asked = {0};
    ll_named_files named;
    if (!has_files(&request)) {
        LL_PUSH(arena, asked.rows, (ll_request){.folder = "."});
        return ll_judging_prepare(out, arena, &request, &asked);
    }
    if (given->model || given->command.count)
        return ll_fail(LL_EUSAGE, "--file names its own models; give no MODEL or command beside it%s",
                       given->model ? ". For another file, repeat --file" : "");
    LL_TRY(ll_named_files_list(&named, arena, &request.paths));
    LL_EACH (text, request.texts) {
        LL_PUSH(arena, named.files, *text);
        if (ll_is_folder(ll_path_folder(arena, text->path)))
            LL_PUSH(arena, named.folders, ll_path_folder(arena, text->path));
    }
    request.session.policy_folders = named.folders;
    LL_TRY(ll_deployments_read(&asked, arena, given, &named));
    return ll_judging_prepare(out, arena, &request, &asked);
}

ll_status ll_judging_read(ll_judging *out, ll_arena *arena, const ll_check_request *request)
{
    ll_files_hide(!ll_caller_current()->may.read_paths);
    ll_status status = read_request(out, arena, *request);
    ll_files_hide(false);
    return status;
}

ll_status ll_judging_choose_server(ll_case *one, ll_arena *arena, const ll_runtime *runtime)
{
    ll_candidate *candidate = &one->candidate;
    uint64_t devices = ll_topology_devices(&candidate->topology);
    ll_request *request = &one->request;
    /* One runtime for a whole file, or an image's tag, may not be meant for this row. The fold then sets it aside. */
    bool meant = request->number || request->container.spec ? ll_equal(runtime->given, request->own_runtime)
                                                            : !request->trusted_image;
    if (runtime->kind == LL_RUNTIME_STOCK && request->pasted && runtime->server != request->server && meant)
        return ll_fail(LL_EUSAGE, "the runtime is %s, but the command starts %s; name a runtime that has %s, or none",
                       runtime->given, ll_engines[request->server]->title, ll_engines[request->server]->title);
    if (runtime->kind == LL_RUNTIME_STOCK)
        return ll_request_prefer(&candidate->options, arena, request, runtime->server, devices);
    if (candidate->checkpoint.kind == LL_CHECKPOINT_READ && candidate->checkpoint.layout.container == LL_GGUF &&
        !runtime->version && !runtime->assumed)
        return ll_request_prefer(&candidate->options, arena, request, ll_gguf_server(), devices);
    return LL_OK;
}

/* A model as rows name it. It is found once, which also gives every row the same commit of a branch. */
typedef struct ll_resolved {
    ll_model_request request;
    ll_candidate found; /* its checkpoint, stamps and warnings */
    const char *error;  /* why it was not found, so that a Hub which is down is asked once; or NULL */
    ll_groundwork groundwork;
    struct ll_resolved *next;
} resolved;

static ll_status find_model(resolved **out, ll_judging *job, const ll_model_request *model)
{
    for (*out = job->models; *out; *out = (*out)->next)
        if (ll_equal((*out)->request.model, model->model) && ll_equal((*out)->request.revision, model->revision) &&
            ll_equal((*out)->request.folder, model->folder) && (*out)->request.as == model->as &&
            (*out)->request.may_estimate == model->may_estimate)
            return (*out)->error ? ll_fail(LL_ERROR, "%s", (*out)->error) : LL_OK;
    resolved *fresh = ll_arena_alloc(job->arena, 1, sizeof *fresh);
    if (!fresh)
        return ll_fail_memory();
    *fresh = (resolved){.request = *model, .next = job->models};
    LL_TRY(ll_dossier_reports(&job->dossier, model->model));
    ll_status status = ll_resolve_model(&fresh->found.checkpoint, &fresh->found.warnings, &job->session, model);
    if (status != LL_OK) {
        fresh->error = ll_format(job->arena, "%s", ll_error());
        job->models = fresh;
        return status;
    }
    LL_TRY(ll_dossier_checkpoint(&job->dossier, &fresh->found.checkpoint));
    ll_dossier_stamp(&job->dossier, &fresh->found);
    LL_TRY(ll_inputs_find_own(&fresh->found, &job->dossier));
    *out = job->models = fresh;
    return LL_OK;
}

/* What is known of the image itself outranks its tag, or trusting the tag would hide a measured failure. */
static ll_status prefer_recorded_image(ll_judging *job, ll_candidate *candidate)
{
    ll_runtime image;
    LL_TRY(ll_dossier_runtime(&image, &job->dossier, candidate->trusted_image, NULL, job->at));
    if (image.kind != LL_RUNTIME_RECORDED)
        return LL_OK;
    const char *claimed = ll_image_claimed_version(job->arena, image.given);
    bool agrees = claimed && (!image.version || ll_equal(image.version, claimed));
    candidate->assume = agrees ? candidate->runtime : NULL;
    candidate->runtime = candidate->trusted_image;
    candidate->trusted_image = agrees ? candidate->trusted_image : NULL;
    return LL_OK;
}

static ll_status resolve(ll_judging *job, ll_case *one, const ll_records *own_facts)
{
    ll_candidate *candidate = &one->candidate;
    const ll_request *asked = &one->request;
    ll_model_request model = {asked->model,           candidate->options.revision,
                              asked->folder,          job->at,
                              &job->dossier.evidence, own_facts,
                              .as = asked->as,        .may_estimate = !asked->file && !asked->pasted};
    ll_runtime runtime;
    LL_TRY(ll_dossier_prefer_probed(&candidate->topology, &job->dossier, asked->instance, &job->rulebook->catalog));
    LL_TRY(candidate->trusted_image ? prefer_recorded_image(job, candidate) : LL_OK);
    LL_TRY(ll_dossier_runtime(&runtime, &job->dossier, candidate->runtime, candidate->assume, job->at));
    LL_TRY(find_model(&one->model, job, &model));
    candidate->checkpoint = one->model->found.checkpoint;
    candidate->stamps = one->model->found.stamps;
    candidate->inputs = one->model->found.inputs;
    LL_TRY(ll_inputs_find_named(candidate, &job->dossier, asked));
    LL_TRY(ll_attachments_read(candidate, &job->dossier, job->at));
    candidate->warnings.capacity = candidate->warnings.count; /* they may be another row's too */
    LL_EACH (warning, one->model->found.warnings)
        LL_PUSH(job->arena, candidate->warnings, *warning);
    LL_TRY(ll_container_check(job, one, &runtime));
    return ll_judging_choose_server(one, job->arena, &runtime);
}

ll_status ll_judging_resolve(ll_judging *job)
{
    ll_records own_facts = {0};
    job->request.session.may_pass = true;
    LL_TRY(ll_session_open(&job->session, job->arena, &job->request.session));
    if (job->facts.count && !ll_caller_current()->may.read_paths)
        return ll_fail(LL_ERROR, "cannot open %s: this session may not read local paths", job->facts.items[0]);
    LL_EACH (path, job->facts) {
        ll_facts_receipt receipt;
        LL_TRY(ll_facts_add(&receipt, &job->session, *path));
        LL_EACH (record, receipt.records)
            LL_PUSH(job->arena, own_facts, *record);
    }
    LL_EACH (one, job->cases)
        if (!job->local.name && ll_topology_is_local(&one->candidate.topology))
            LL_TRY(ll_local_probe(&job->local, &job->session));
    LL_TRY(ll_session_moment(&job->at, job->request.at));
    LL_TRY(ll_rulebook_get(&job->rulebook));
    LL_TRY(ll_session_find_writers(&job->session, NULL));
    size_t kept = 0;
    LL_EACH (one, job->cases) {
        job->cases.items[kept] = *one;
        LL_TRY(keep_or_set_aside(&kept, job, resolve(job, &job->cases.items[kept], &own_facts)));
    }
    job->cases.count = kept;
    return LL_OK;
}

static ll_grounds grounds_of(ll_judging *job, const ll_dossier *dossier, ll_time at, ll_groundwork *shared)
{
    return (ll_grounds){
        &dossier->evidence, job->rulebook, at, job->local.name ? &job->local : NULL, &job->session.policy.requirements,
        .shared = shared};
}

static ll_status fold(ll_row *out, ll_arena *arena, ll_judging *job, ll_dossier *dossier, const ll_candidate *candidate,
                      ll_time at, ll_groundwork *shared)
{
    ll_runtime runtime;
    LL_TRY(ll_dossier_runtime(&runtime, dossier, candidate->runtime, candidate->assume, at));
    LL_TRY(ll_dossier_topology(dossier, &candidate->topology, &job->rulebook->catalog));
    LL_TRY(ll_dossier_checkpoint(dossier, &candidate->checkpoint));
    ll_grounds grounds = grounds_of(job, dossier, at, shared);
    return ll_fold(out, arena, candidate, &grounds);
}

ll_status ll_judging_suppose(ll_row *out, ll_judging *job, ll_dossier *dossier, const ll_candidate *candidate,
                             ll_time at)
{
    return fold(out, job->arena, job, dossier, candidate, at, NULL);
}

void ll_judging_warn_of_passed(const ll_judging *job, ll_row *row)
{
    ll_arena *arena = job->arena;
    size_t untrusted = 0, unread = 0, retracted = 0;
    LL_EACH (passed, job->dossier.passed) {
        untrusted += passed->why == LL_PASSED_UNTRUSTED;
        unread += passed->why == LL_PASSED_UNREAD;
        retracted += passed->why == LL_PASSED_RETRACTED;
    }
    if (untrusted)
        ll_warn(&row->warnings, arena, LL_WARN_UNTRUSTED_RECORDS,
                "Left out: %s that no trusted key signed%s. `loadline list` shows which.",
                ll_plural(arena, untrusted, "record"),
                job->session.policy.path ? "" : ", and no " LL_POLICY_NAME " was found here or above");
    if (retracted && row->standing == LL_MODELING_REQUIRED)
        ll_warn(&row->warnings, arena, LL_WARN_RETRACTED_RECORDS,
                "Left out as retracted: %s. `loadline explain` with the same arguments says by whom and why.",
                ll_plural(arena, retracted, "record"));
    if (unread)
        ll_warn(&row->warnings, arena, LL_WARN_UNREAD_RECORDS,
                "Left out: %s that this Loadline cannot read; a later one may.", ll_plural(arena, unread, "record"));
}

/* Hiding a failure or a retraction by editing the ledger's file would turn a row green. */
ll_status ll_judging_audit(ll_judging *job)
{
    return ll_ledger_verify_reads(job->session.ledger);
}

static ll_passing passing_of(const ll_row *row)
{
    const ll_checkpoint *checkpoint = &row->candidate->checkpoint;
    bool estimated = checkpoint->kind == LL_CHECKPOINT_ESTIMATED;
    if (estimated && checkpoint->estimate.as == LL_AS_NOT_GIVEN) /* as it stands, it has no weights to serve */
        return LL_PASSES_NONE;
    if (row->standing == LL_ADMITTED || (ll_row_is_waived(row) && !row->candidate->altered && !estimated))
        return LL_PASSES_ALL;
    return row->standing == LL_CALIBRATION_REQUIRED && !ll_row_is_advised_against(row) ? LL_PASSES_REFUSAL_GATE
                                                                                       : LL_PASSES_NONE;
}

static ll_status confirm(ll_judging *job, ll_arena *arena, ll_case *one)
{
    if (passing_of(&one->row) != LL_PASSES_ALL)
        return LL_OK;
    LL_TRY(ll_judging_audit(job));
    ll_session session = job->session; /* so that the records which it reads go with the row */
    ll_dossier dossier = job->dossier;
    session.arena = arena;
    dossier.session = &session;
    LL_TRY(ll_trust_warnings_add(&one->row, &dossier));
    return ll_resolve_confirm(&job->session, &one->candidate.checkpoint);
}

/* A row that is ruled out for anything but its context's size has none. *forecaster is opened if it is NULL. */
static ll_status forecast(ll_judging *job, ll_arena *arena, ll_case *one, ll_forecaster **forecaster)
{
    const ll_row *row = &one->row;
    ll_recent_runs *recent = &job->recent;
    if (!row->laws.ranks.count || row->causes.count > row->laws.causes.count ||
        row->standing == LL_MEASURED_INCOMPATIBLE)
        return LL_OK;
    LL_TRY(recent->dossier.session ? LL_OK : ll_recent_runs_load(recent, &job->session, &job->rulebook->catalog));
    if (!*forecaster)
        LL_TRY(ll_forecaster_open(forecaster, arena,
                                  &(ll_forecast_grounds){&one->candidate.checkpoint, &row->contents, job->rulebook,
                                                         &recent->dossier.evidence, &recent->reports, job->at}));
    return ll_forecast_of_row(&one->forecast, arena, *forecaster, row, 1);
}

/* With no runtime the newest release is checked, but a pasted image will most likely be the one that its tag names. */
static ll_status weigh_image_tag(ll_judging *job, ll_arena *arena, ll_case *one, ll_forecaster **forecaster)
{
    const char *image = one->request.front.contained ? one->request.front.place->image : NULL;
    const char *version = image && !one->candidate.runtime ? ll_image_claimed_version(arena, image) : NULL;
    if (!version || one->outlook.answer != LL_OUTLOOK_LIKELY)
        return LL_OK;
    const ll_engine_kind *engine = ll_engines[one->candidate.options.server];
    ll_case tagged = {.candidate = one->candidate};
    ll_grounds grounds = grounds_of(job, &job->dossier, job->at, NULL);
    tagged.candidate.runtime = ll_format(arena, "%s@%s", engine->name, version);
    LL_TRY(ll_fold(&tagged.row, arena, &tagged.candidate, &grounds));
    LL_TRY(forecast(job, arena, &tagged, forecaster));
    ll_outlook other = ll_outlook_of(arena, &tagged.row, &tagged.forecast);
    if (other.answer < LL_OUTLOOK_LIKELY)
        one->outlook = (ll_outlook){
            .answer = LL_OUTLOOK_UNSURE,
            .why = ll_format(arena,
                             "It is not likely to start in %s %s, which the image's tag names. --trust-tags shows why.",
                             engine->title, version)};
    one->outlook.max_context = ll_or(other.max_context, 0) < ll_or(one->outlook.max_context, UINT64_MAX)
                                   ? other.max_context
                                   : one->outlook.max_context;
    if (ll_or(other.requests, 0) < ll_or(one->outlook.requests, 0))
        one->outlook.requests = other.requests;
    return LL_OK;
}

/* Gives a folded case its forecast and its outlook. */
static ll_status find_outlook(ll_judging *job, ll_arena *arena, ll_case *one, ll_forecaster **forecaster,
                              bool with_forecast)
{
    LL_TRY(with_forecast ? forecast(job, arena, one, forecaster) : LL_OK);
    one->outlook = ll_outlook_of(arena, &one->row, &one->forecast);
    return weigh_image_tag(job, arena, one, forecaster);
}

ll_status ll_judging_try(ll_case *one, ll_arena *arena, ll_judging *job, ll_survey *survey)
{
    ll_grounds grounds = grounds_of(job, &job->dossier, job->at, survey ? &survey->groundwork : NULL);
    grounds.surveying = survey != NULL;
    LL_TRY(ll_fold(&one->row, arena, &one->candidate, &grounds));
    ll_forecaster *own = NULL;
    LL_TRY(find_outlook(job, arena, one, survey ? &survey->forecaster : &own, true));
    return ll_arena_status(arena);
}

/* The rows that share one working arena. */
typedef struct {
    ll_arena *arena;
    size_t first;
} batch;

static void release_batch(void *rows)
{
    ll_arena_free(((batch *)rows)->arena);
}

static void forget_groundwork(ll_judging *job)
{
    for (resolved *model = job->models; model; model = model->next)
        model->groundwork = (ll_groundwork){0};
}

/* Once a batch is full, its rows are cut down to what needs no memory, and the case at `next` begins another. */
static ll_status renew(batch *rows, ll_judging *job, size_t next)
{
    if (rows->arena && ll_arena_size(rows->arena) < BATCH_BYTES)
        return LL_OK;
    for (; rows->first < next; rows->first++) {
        ll_case *one = &job->cases.items[rows->first];
        one->row = (ll_row){.candidate = &one->candidate, .rulebook = one->row.rulebook, .standing = one->row.standing};
        one->forecast = (ll_forecast){0};
        one->fixes = (ll_fixes){0};
        one->outlook = (ll_outlook){.answer = one->outlook.answer};
    }
    forget_groundwork(job);
    ll_arena_free(rows->arena);
    return ll_arena_new(&rows->arena);
}

/* What only advises must not turn a verdict into an error, as a variant whose figures overflow would. */
static void find_fixes(ll_judging *job, ll_arena *arena, ll_case *one)
{
    one->fixes = (ll_fixes){0};
    if (job->without_forecasts || !job->fixes.searches)
        return;
    if (ll_fixes_find(&one->fixes, arena, job, one, job->fixes.options) != LL_OK && !one->fixes.options.count)
        one->fixes.why_none = ll_format(arena, "The search for a fix stopped: %s.", ll_error());
    job->fixes.searches -= one->fixes.searched;
}

/* A whole command must say how its hosts are joined. A fix says so by itself, so variants are not asked. */
static void check_joining(ll_arena *arena, ll_case *one)
{
    ll_row *row = &one->row;
    const ll_options *options = &one->candidate.options;
    const ll_engine_kind *engine = ll_engines[options->server];
    if (engine->warn_of_unjoined_hosts && one->request.pasted && !row->served_at && row->laws.release &&
        row->topology.hosts > 1 && ll_hosts_to_join(arena, options, &row->split, row->ranks_per_host) > 1)
        engine->warn_of_unjoined_hosts(&row->warnings, arena, row->rulebook->laws[options->server], row->laws.release,
                                       &row->split, row->topology.per_host);
}

static ll_status judge(ll_judging *job, ll_arena *arena, ll_case *one)
{
    ll_groundwork *shared = one->model ? &one->model->groundwork : NULL;
    LL_TRY(fold(&one->row, arena, job, &job->dossier, &one->candidate, job->at, shared));
    ll_judging_warn_of_passed(job, &one->row);
    check_joining(arena, one);
    LL_TRY(find_outlook(job, arena, one, &(ll_forecaster *){NULL}, !job->without_forecasts));
    find_fixes(job, arena, one);
    ll_fixes_annotate(&one->row.causes, arena, &one->fixes);
    return LL_OK;
}

ll_status ll_judging_fold(ll_judging *job)
{
    job->recent = (ll_recent_runs){0};
    batch *rows = ll_arena_alloc(job->arena, 1, sizeof *rows);
    size_t kept = 0;
    LL_TRY(rows ? ll_arena_adopt(job->arena, rows, release_batch) : ll_fail_memory());
    LL_EACH (next, job->cases) {
        ll_case *one = &job->cases.items[kept];
        *one = *next;
        LL_TRY(job->take ? renew(rows, job, kept) : LL_OK);
        ll_arena *arena = rows->arena ? rows->arena : job->arena;
        ll_status status = judge(job, arena, one);
        LL_TRY(keep_or_set_aside(&kept, job, status));
        if (status != LL_OK) { /* it may have borrowed from this case, whose place the next one takes */
            forget_groundwork(job);
            continue;
        }
        LL_TRY(confirm(job, arena, one));
        one->passing = passing_of(&one->row);
        LL_TRY(job->take ? job->take(job->taker, arena, one) : LL_OK);
        LL_TRY(ll_arena_status(arena));
    }
    job->cases.count = kept;
    ll_ledger_keep_lock(job->session.ledger, false);
    LL_TRY(fail_on_errors(job));
    return ll_arena_status(job->arena);
}

ll_status ll_judging_run(ll_judging *out, ll_arena *arena, const ll_check_request *request)
{
    LL_TRY(ll_judging_read(out, arena, request));
    if (!ll_judging_row_count(out))
        return ll_fail(LL_ENOTFOUND, LL_NOTHING_TO_JUDGE);
    LL_TRY(ll_judging_resolve(out));
    return ll_judging_fold(out);
}
