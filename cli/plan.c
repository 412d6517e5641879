#include "base/text.h"
#include "cli/commands.h"
#include "cli/local.h"
#include "cli/plan_view.h"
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

static ll_status find_host(ll_seat *out, const ll_call *call, const ll_catalog *catalog, const ll_topology *topology)
{
    ll_session session;
    ll_dossier dossier;
    ll_host *local = NULL;
    LL_TRY(ll_session_open(&session, call));
    if (ll_topology_is_local(topology)) {
        if (!(local = ll_arena_alloc(call->arena, 1, sizeof *local)))
            return ll_fail_memory();
        LL_TRY(ll_local_probe(local, &session));
    }
    LL_TRY(ll_session_dossier(&dossier, &session));
    LL_TRY(ll_seat_find(out, call->arena, topology, &dossier.evidence.hosts, local, catalog, ll_now()));
    if (out->host)
        return out->device ? LL_OK : ll_fail(LL_ERROR, "the host '%s' %s", out->host->name, out->why_not);
    ll_strings near = ll_catalog_suggest(catalog, call->arena, topology->device);
    return ll_fail(LL_ERROR, "'%s' is not in the device catalog, nor a probed host; %s%s", topology->device,
                   near.count ? "try " : "`loadline devices` lists the catalog", ll_join(call->arena, &near, " or "));
}

/* A count in --on limits the search to that topology, and so does a probed host. */
static ll_status choose_devices(ll_catalog *catalog, ll_plan_goal *goal, const ll_call *call, const char *on)
{
    ll_topology topology;
    LL_TRY(ll_catalog_load(catalog, call->arena));
    if (!on)
        return LL_OK;
    if (ll_topology_parse(&topology, call->arena, on) != LL_OK)
        return LL_EUSAGE;
    const ll_device *device = ll_catalog_find(catalog, topology.device);
    if (!device) {
        ll_seat seat;
        LL_TRY(find_host(&seat, call, catalog, &topology));
        device = seat.device;
        topology = seat.topology;
    }
    if (!ll_topology_devices(&topology) || ll_topology_devices(&topology) > MOST_DEVICES)
        return ll_fail(LL_EUSAGE, "plan takes from 1 to %d devices", MOST_DEVICES);
    *catalog = (ll_catalog){(ll_device *)device, 1, 1};
    goal->sizes = SIZES_FOR_ONE_DEVICE;
    if (topology.counted || device->host)
        goal->most_devices = ll_topology_devices(&topology);
    if (topology.hosts > 1 || device->host)
        goal->per_host = topology.per_host;
    return LL_OK;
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

static ll_status find_subject(ll_plans *plans, ll_call *call, const ll_request *request)
{
    ll_catalog catalog;
    ll_records reports;
    ll_session session;
    ll_dossier dossier;
    ll_causes damage = {0};
    LL_TRY(ll_session_open(&session, call));
    LL_TRY(ll_session_dossier(&dossier, &session));
    LL_TRY(ll_runtime_resolve(&plans->runtime, call->arena, &dossier.evidence, request->runtime, request->assume,
                              ll_now()));
    LL_TRY(ll_resolve_model(&plans->checkpoint, &plans->warnings, &session,
                            &(ll_model_request){request->model, plans->options.revision, ".", ll_now(), NULL, NULL}));
    LL_TRY(ll_damage_causes(&damage, call->arena, &plans->checkpoint));
    LL_EACH (cause, damage)
        return ll_fail(LL_ERROR, "the checkpoint is damaged: %s %s", cause->text, cause->fix);
    if (plans->checkpoint.manifest.fragment)
        return ll_fail(LL_ERROR, "%s is one shard of several; name its folder", request->model);
    LL_TRY(ll_contents_derive(&plans->contents, call->arena, &plans->checkpoint, plans->options.hf_overrides));

    ll_forecaster *forecaster = NULL;
    LL_TRY(ll_catalog_load(&catalog, call->arena));
    LL_TRY(ll_session_select(&reports, &session, (ll_query){.type = ll_kind_about(LL_KIND_RUN_REPORT)->type}));
    LL_TRY(ll_forecaster_open(
        &forecaster, call->arena,
        &(ll_forecast_grounds){&plans->checkpoint, &plans->contents, &catalog, &dossier.evidence, &reports, ll_now()}));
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
    ll_request request = {.folder = "."};
    ll_plans plans = {0};
    ll_catalog catalog;
    LL_TRY(ll_request_amend(&request, call));
    LL_TRY(ll_request_options(&plans.options, call->arena, &request));
    LL_TRY(read_goal(&plans.goal, call, &plans.options));
    LL_TRY(choose_devices(&catalog, &plans.goal, call, request.on));
    LL_TRY(find_subject(&plans, call, &request));
    LL_TRY(search(&plans, call->arena, &catalog));
    call->exit_code =
        ll_plans_best(&plans)
            ? 0
            : ll_standing_exit_code(ll_plans_all_refused(&plans) ? LL_REFUSED_STRUCTURALLY : LL_CALIBRATION_REQUIRED);
    if (call->json)
        return ll_call_print_json(call, ll_plans_json(call->arena, &plans));
    ll_plans_print(&call->out, &plans);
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
             "With none it exits 21, or 10 if the laws against them only advise.",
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
