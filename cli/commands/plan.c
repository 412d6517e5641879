#include "cli/views/plan.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/dossier.h"
#include "cli/local.h"
#include "cli/request.h"
#include "cli/resolve.h"
#include "rules/host.h"

#include <string.h>

enum {
    USUAL_PER_HOST = 8,
    USUAL_MOST_DEVICES = 64,
    MOST_DEVICES = 1024,
    SIZES_FOR_ONE_DEVICE = 3
};

static ll_status positive_flag(uint64_t *out, const ll_call *call, const char *name, uint64_t most)
{
    const char *text = ll_call_flag(call, name);
    if (text && (ll_parse_count(out, text) != LL_OK || *out == 0 || *out > most))
        return ll_fail(LL_EUSAGE, "--%s takes a whole number from 1 to %s, not '%s'", name,
                       ll_count_text(call->arena, most), text);
    return LL_OK;
}

typedef struct {
    ll_call *call;
    ll_request request;
    ll_session session;
    ll_dossier dossier;
    ll_recent_runs recent;
    ll_catalog catalog, devices; /* the second are those to search */
    ll_host local;
    ll_time at;
    ll_candidate candidate;
    ll_plans plans;
} planning;

static ll_status find_host(ll_seat *out, planning *job, const ll_topology *topology)
{
    ll_arena *arena = job->call->arena;
    LL_TRY(ll_seat_find(out, arena, topology, &job->dossier.evidence.hosts, job->local.name ? &job->local : NULL,
                        &job->catalog, job->at));
    if (out->host)
        return out->device ? LL_OK : ll_fail(LL_ERROR, "the host '%s' %s", out->host->name, out->why_not);
    ll_strings near = ll_catalog_suggest(&job->catalog, arena, topology->device);
    return ll_fail(LL_ERROR, "'%s' is not in the device catalog, nor a probed host; %s%s", topology->device,
                   near.count ? "try " : "`loadline devices` lists the catalog", ll_join(arena, &near, " or "));
}

/* A count in --on limits the search to that topology, and so does a probed host. */
static ll_status choose_device(planning *job, ll_topology topology)
{
    ll_plan_goal *goal = &job->plans.goal;
    const ll_device *device = ll_catalog_find(&job->catalog, topology.device);
    if (!device) {
        ll_seat seat;
        LL_TRY(find_host(&seat, job, &topology));
        device = seat.device;
        topology = seat.topology;
    }
    if (!ll_topology_devices(&topology) || ll_topology_devices(&topology) > MOST_DEVICES)
        return ll_fail(LL_EUSAGE, "plan takes from 1 to %d devices", MOST_DEVICES);
    job->devices = (ll_catalog){(ll_device *)device, 1, 1};
    goal->sizes = SIZES_FOR_ONE_DEVICE;
    if (topology.counted || device->host)
        goal->most_devices = ll_topology_devices(&topology);
    if (topology.hosts > 1 || device->host)
        goal->per_host = topology.per_host;
    return LL_OK;
}

static ll_status find_devices(planning *job)
{
    ll_topology topology;
    const char *on = job->request.on;
    if (on && ll_topology_parse(&topology, job->call->arena, on) != LL_OK)
        return LL_EUSAGE;
    LL_TRY(ll_session_open(&job->session, job->call));
    if (on && ll_topology_is_local(&topology))
        LL_TRY(ll_local_probe(&job->local, &job->session));
    job->at = ll_now();
    job->dossier = (ll_dossier){.session = &job->session};
    LL_TRY(ll_catalog_load(&job->catalog, job->call->arena));
    job->devices = job->catalog;
    LL_TRY(on ? ll_dossier_topology(&job->dossier, &topology, &job->catalog) : LL_OK);
    return on ? choose_device(job, topology) : LL_OK;
}

static ll_status read_goal(ll_plan_goal *goal, const ll_call *call, const ll_options *options)
{
    ll_split_sizes given;
    *goal = (ll_plan_goal){.options = options, .concurrency = 1, .most_devices = USUAL_MOST_DEVICES, .sizes = 1};
    LL_TRY(positive_flag(&goal->concurrency, call, "concurrency", UINT32_MAX));
    LL_TRY(positive_flag(&goal->per_host, call, "devices-per-host", MOST_DEVICES));
    LL_TRY(positive_flag(&goal->most_devices, call, "max-devices", MOST_DEVICES));
    LL_TRY(ll_split_resolve(&given, options, 1));
    return ll_split_ranks(&given) ? LL_OK : ll_fail(LL_EUSAGE, "a parallel size of 0 leaves no rank to plan for");
}

static ll_status find_subject(planning *job)
{
    ll_arena *arena = job->call->arena;
    ll_plans *plans = &job->plans;
    const ll_request *request = &job->request;
    ll_causes damage = {0};
    LL_TRY(ll_dossier_runtime(&plans->runtime, &job->dossier, request->runtime, request->assume, job->at));
    LL_TRY(ll_resolve_model(&plans->checkpoint, &plans->warnings, &job->session,
                            &(ll_model_request){request->model, plans->options.revision, ".", job->at, NULL, NULL}));
    LL_TRY(ll_damage_causes(&damage, arena, &plans->checkpoint));
    LL_EACH (cause, damage)
        return ll_fail(LL_ERROR, "the checkpoint is damaged: %s %s", cause->text, cause->fix);
    if (plans->checkpoint.manifest.fragment)
        return ll_fail(LL_ERROR, "%s is one shard of several; name its folder", request->model);
    LL_TRY(ll_contents_derive(&plans->contents, arena, &plans->checkpoint, plans->options.hf_overrides));
    if (ll_contents_are_gguf(&plans->contents))
        return ll_fail(LL_ERROR, "plan searches by vLLM's placement laws, which do not cover GGUF; `loadline census` "
                                 "gives its weights and cache");
    return LL_OK;
}

/* Runs refine the forecast. Measurements bind to a recorded runtime, so only then can they rule anything out. */
static ll_status consult_ledger(planning *job)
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
        plans->goal.grounds = (ll_grounds){
            &job->dossier.evidence, &job->catalog, job->at, job->local.name ? &job->local : NULL, NULL, NULL};
    }
    LL_TRY(ll_recent_runs_load(&job->recent, &job->session, &job->catalog));
    LL_TRY(ll_forecaster_open(&forecaster, job->call->arena,
                              &(ll_forecast_grounds){&plans->checkpoint, &plans->contents, &job->catalog,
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
    ll_engine_subject subject = {.census = &contents->census,
                                 .config = &contents->config,
                                 .quant = &contents->quant,
                                 .options = &plans->options,
                                 .set_aside = plans->checkpoint.manifest.set_aside,
                                 .installed = plans->runtime.kind == LL_RUNTIME_RECORDED,
                                 .surveying = true};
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

static ll_status run(ll_call *call)
{
    planning job = {.call = call, .request = {.folder = "."}};
    ll_plans *plans = &job.plans;
    LL_TRY(ll_request_amend(&job.request, call));
    LL_TRY(ll_request_options(&plans->options, call->arena, &job.request));
    LL_TRY(read_goal(&plans->goal, call, &plans->options));
    LL_TRY(find_devices(&job));
    LL_TRY(find_subject(&job));
    LL_TRY(consult_ledger(&job));
    LL_TRY(search(plans, call->arena, &job.devices));
    call->exit_code = ll_plans_best(plans) ? 0 : ll_standing_exit_code(ll_plans_obstacle(plans));
    if (call->json)
        return ll_call_print_json(call, ll_plans_json(call->arena, plans));
    ll_plans_print(&call->out, plans);
    return LL_OK;
}

const ll_command ll_plan_command = {
    .name = "plan",
    .usage = "MODEL [--on DEVICE] [--max-model-len N] [--concurrency N] [vLLM's own flags]",
    .summary = "the smallest topologies likely to hold the load",
    .about = "Tries TP, PP and EP on one device or on the whole catalog, and lists the smallest topologies that no law "
             "refuses,\n"
             "each with its `vllm serve` line. The smallest that the forecast calls likely comes first: that is no "
             "promise.\n"
             "With none it exits 21; 20 if a measurement rules one out, or 10 if the laws against them only advise.",
    .flags =
        (const ll_flag[]){
            {"on", "DEVICE", "one device; NxDEVICE, HOSTSxNxDEVICE or a probed host searches up to that topology"},
            {"concurrency", "N", "requests of the full context that the cache must hold at once (default 1)"},
            {"devices-per-host", "N", "default 8, or 1 for unified memory"},
            {"max-devices", "N", "where the search stops (default 64)"},
            {"runtime", "R", "vllm@VERSION, a digest, or a recorded name (default: the newest profile)"},
            {"assume", "vllm@RELEASE", "take a recorded runtime to behave as this release"},
            {"env", "NAME=VALUE", "an environment variable of the engine; may be repeated"},
            {0}},
    .most_operands = 1,
    .takes_engine_flags = true,
    .takes_rest = true,
    .run = run,
};
