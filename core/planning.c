#include "core/planning.h"

#include "base/file.h"
#include "base/text.h"
#include "core/local.h"
#include "core/resolve.h"
#include "rules/common/host.h"
#include "rules/laws.h"
#include "rules/model/notes.h"

#include <string.h>

enum {
    USUAL_PER_HOST = 8,
    USUAL_MOST_DEVICES = 64,
    SIZES_FOR_ONE_DEVICE = 3
};

static ll_status find_host(ll_seat *out, ll_planning *job, const ll_topology *topology)
{
    ll_arena *arena = job->session.arena;
    LL_TRY(ll_seat_find(out, arena, topology, &job->dossier.evidence.hosts, job->local.name ? &job->local : NULL,
                        &job->plans.rulebook->catalog, job->at));
    if (out->host)
        return out->device ? LL_OK : ll_fail(LL_ERROR, "the host '%s' %s", out->host->name, out->why_not);
    ll_strings near = ll_catalog_suggest(&job->plans.rulebook->catalog, arena, topology->device);
    return ll_fail(LL_ERROR, "'%s' is not in the device catalog, nor a probed host; %s%s", topology->device,
                   near.count ? "try " : "`loadline devices` lists the catalog", ll_join(arena, &near, " or "));
}

/* A count in --on limits the search to that topology, and so does a probed host. */
static ll_status choose_device(ll_planning *job, ll_topology topology)
{
    ll_plan_goal *goal = &job->plans.goal;
    const ll_device *device = ll_catalog_find(&job->plans.rulebook->catalog, topology.device);
    if (!device) {
        ll_seat seat;
        LL_TRY(find_host(&seat, job, &topology));
        device = seat.device;
        topology = seat.topology;
    }
    if (!ll_topology_devices(&topology) || ll_topology_devices(&topology) > LL_MOST_PLANNED_DEVICES)
        return ll_fail(LL_EUSAGE, "plan takes from 1 to %d devices", LL_MOST_PLANNED_DEVICES);
    job->devices = (ll_catalog){(ll_device *)device, 1, 1};
    goal->sizes = SIZES_FOR_ONE_DEVICE;
    if (topology.counted || device->host)
        goal->most_devices = ll_topology_devices(&topology);
    if (topology.hosts > 1 || device->host)
        goal->per_host = topology.per_host;
    return LL_OK;
}

static ll_status find_devices(ll_planning *job, const char *at)
{
    ll_topology topology;
    const char *on = job->request.on;
    if (on && ll_topology_parse(&topology, job->session.arena, on) != LL_OK)
        return LL_EUSAGE;
    if (on && ll_topology_is_local(&topology))
        LL_TRY(ll_local_probe(&job->local, &job->session));
    LL_TRY(ll_session_moment(&job->at, at));
    job->dossier = (ll_dossier){.session = &job->session};
    LL_TRY(ll_rulebook_get(&job->plans.rulebook));
    LL_EACH (device, job->plans.rulebook->catalog)
        if (!device->profile)
            LL_PUSH(job->session.arena, job->devices, *device);
    LL_TRY(on ? ll_dossier_topology(&job->dossier, &topology, &job->plans.rulebook->catalog) : LL_OK);
    return on ? choose_device(job, topology) : LL_OK;
}

static ll_status find_subject(ll_planning *job)
{
    ll_arena *arena = job->session.arena;
    ll_plans *plans = &job->plans;
    const ll_request *request = &job->request;
    ll_causes damage = {0};
    LL_EACH (warning, request->warnings)
        LL_PUSH(arena, plans->warnings, *warning);
    LL_TRY(ll_dossier_runtime(&plans->runtime, &job->dossier, request->runtime, request->assume, job->at));
    LL_TRY(ll_resolve_model(&plans->checkpoint, &plans->warnings, &job->session,
                            &(ll_model_request){request->model, plans->options.revision, ".", job->at, NULL, NULL}));
    LL_TRY(ll_damage_causes(&damage, arena, &plans->checkpoint));
    LL_EACH (cause, damage)
        return ll_fail(LL_ERROR, "the checkpoint is damaged: %s %s", cause->text, cause->fix);
    LL_TRY(ll_notes_require_whole(arena, &plans->checkpoint));
    LL_TRY(ll_contents_derive(&plans->contents, arena, &plans->checkpoint, plans->options.hf_overrides));
    if (ll_contents_are_gguf(&plans->contents))
        return ll_fail(LL_ERROR, "plan searches by vLLM's placement laws, which do not cover GGUF; `loadline census` "
                                 "gives its weights and cache");
    LL_EACH (warning, plans->contents.warnings) {
        if (warning->code == LL_WARN_NO_CONFIG || warning->code == LL_WARN_NOT_A_MODEL)
            return ll_fail(LL_ERROR, "%s cannot be planned for. %s", request->model, warning->text);
        LL_PUSH(arena, plans->warnings, *warning);
    }
    return LL_OK;
}

/* Runs refine the forecast. Measurements bind to a recorded runtime, so only then can they rule anything out. */
static ll_status consult_ledger(ll_planning *job)
{
    ll_plans *plans = &job->plans;
    ll_forecaster *forecaster = NULL;
    if (plans->runtime.kind == LL_RUNTIME_RECORDED) {
        job->candidate = (ll_candidate){.checkpoint = plans->checkpoint,
                                        .runtime = job->request.runtime,
                                        .assume = job->request.assume,
                                        .options = plans->options};
        LL_TRY(ll_dossier_checkpoint(&job->dossier, &plans->checkpoint));
        ll_dossier_stamp(&job->dossier, &job->candidate);
        plans->goal.candidate = &job->candidate;
        plans->goal.grounds = (ll_grounds){&job->dossier.evidence, job->plans.rulebook, job->at,
                                           .local = job->local.name ? &job->local : NULL};
    }
    LL_TRY(ll_recent_runs_load(&job->recent, &job->session, &job->plans.rulebook->catalog));
    LL_TRY(ll_forecaster_open(&forecaster, job->session.arena,
                              &(ll_forecast_grounds){&plans->checkpoint, &plans->contents, job->plans.rulebook,
                                                     &job->recent.dossier.evidence, &job->recent.reports, job->at}));
    plans->goal.forecaster = forecaster;
    return LL_OK;
}

static uint64_t size_of(const ll_plan *plan)
{
    return plan->proposals.count ? plan->proposals.items->devices : UINT64_MAX;
}

static int promise_of(const ll_plan *plan)
{
    return plan->proposals.count ? ll_proposal_promise(plan->proposals.items) : -1;
}

static int compare_plans(const void *left, const void *right)
{
    const ll_plan *a = left, *b = right;
    if (promise_of(a) != promise_of(b))
        return promise_of(b) - promise_of(a);
    if (size_of(a) != size_of(b))
        return size_of(a) < size_of(b) ? -1 : 1;
    if (a->device->capacity.high != b->device->capacity.high)
        return a->device->capacity.high < b->device->capacity.high ? -1 : 1;
    return strcmp(a->device->name, b->device->name);
}

static ll_status search(ll_plans *plans, ll_arena *arena, const ll_catalog *catalog)
{
    const ll_contents *contents = &plans->contents;
    ll_engine_subject subject =
        ll_laws_subject(plans->rulebook, contents, &plans->checkpoint, &plans->options, &plans->runtime);
    subject.surveying = true;
    ll_engine *engine = NULL;
    if (!ll_runtime_laws(&subject.laws, &plans->runtime))
        return ll_fail(LL_ERROR,
                       "no release's laws are known for the runtime '%s'; give --runtime vllm@RELEASE, or --assume",
                       plans->runtime.given);
    LL_TRY(ll_engine_open(&engine, arena, &subject));
    plans->goal.has_experts = ll_contents_have_experts(contents);
    LL_EACH (device, *catalog) {
        ll_plan plan;
        ll_plan_goal goal = plans->goal;
        if (!goal.per_host) /* a device that shares its host's memory is alone in that host */
            goal.per_host = device->unified_memory ? 1 : USUAL_PER_HOST;
        LL_TRY(ll_plan_device(&plan, arena, engine, device, &goal));
        LL_PUSH(arena, plans->devices, plan);
    }
    LL_SORT(plans->devices, compare_plans);
    return ll_arena_status(arena);
}

static ll_status read_request(ll_planning *job, ll_arena *arena, const ll_plan_request *asked)
{
    ll_plans *plans = &job->plans;
    ll_split_sizes given;
    LL_TRY(ll_request_amend(&job->request, arena, &asked->given));
    LL_TRY(ll_request_options(&plans->options, arena, &job->request));
    plans->goal = (ll_plan_goal){.options = &plans->options,
                                 .concurrency = ll_max(asked->concurrency, 1),
                                 .per_host = asked->per_host,
                                 .most_devices = asked->most_devices ? asked->most_devices : USUAL_MOST_DEVICES,
                                 .sizes = 1};
    LL_TRY(ll_split_resolve(&given, &plans->options, 1));
    return ll_split_ranks(&given) ? LL_OK : ll_fail(LL_EUSAGE, "a parallel size of 0 leaves no rank to plan for");
}

ll_status ll_planning_run(ll_planning *out, int *exit_code, ll_arena *arena, const ll_plan_request *request)
{
    *out = (ll_planning){.request = {.folder = "."}};
    ll_files_hide(!ll_caller_current()->may.read_paths);
    ll_status status = read_request(out, arena, request);
    ll_files_hide(false);
    LL_TRY(status);
    LL_TRY(ll_session_open(&out->session, arena, &request->session));
    LL_TRY(find_devices(out, request->at));
    LL_TRY(find_subject(out));
    LL_TRY(consult_ledger(out));
    LL_TRY(search(&out->plans, arena, &out->devices));
    *exit_code = ll_plans_best(&out->plans) ? 0 : ll_standing_exit_code(ll_plans_obstacle(&out->plans));
    return LL_OK;
}
