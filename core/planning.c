#include "core/planning.h"

#include "base/file.h"
#include "base/text.h"
#include "core/attachments.h"
#include "core/inputs.h"
#include "core/local.h"
#include "core/resolve.h"
#include "deploy/described_gpus.h"
#include "deploy/instance_types.h"
#include "rules/common/host.h"
#include "rules/common/unsupported.h"
#include "rules/laws.h"
#include "rules/model/notes.h"

#include <string.h>
#include <strings.h>

enum {
    LARGE_HOST = 8, /* GPUs */
    MOST_RARE_HOSTS = 2,
    USUAL_MOST_DEVICES = 64
};

static ll_status find_seat(ll_seat *out, ll_planning *job, const ll_topology *topology)
{
    ll_arena *arena = job->session.arena;
    const ll_catalog *catalog = &job->plans.rulebook->catalog;
    LL_TRY(ll_seat_find(out, arena, topology, &job->dossier.evidence.hosts, job->local.name ? &job->local : NULL,
                        catalog, job->at));
    const char *unsupported = ll_unsupported_hardware(
        arena, out->host && out->host->described ? out->host->gpus.items->name : topology->device);
    if (unsupported && (!out->host || out->host->described))
        return ll_fail(LL_ERROR, "%s", unsupported);
    if (out->host)
        return out->device ? LL_OK : ll_fail(LL_ERROR, "the host '%s' %s", out->host->name, out->why_not);
    if (topology->cards.count)
        return ll_fail(LL_EUSAGE,
                       "plan chooses among GPUs of one kind; for '%s', use `loadline check` or `loadline fix`",
                       topology->text);
    if ((out->device = ll_catalog_find(catalog, topology->device)))
        return LL_OK;
    ll_strings near = ll_catalog_suggest(catalog, arena, topology->device);
    return ll_fail(LL_ERROR, "'%s' is not in the device catalog, nor a probed host or a known instance type; %s%s",
                   topology->device, near.count ? "try " : "`loadline devices` lists the catalog",
                   ll_join(arena, &near, " or "));
}

/* A count in --on limits the search to that topology, and so does a probed host. */
static ll_status choose_device(ll_planning *job, ll_topology topology)
{
    ll_plan_goal *goal = &job->plans.goal;
    ll_seat seat;
    LL_TRY(find_seat(&seat, job, &topology));
    const ll_device *device = seat.device;
    /* The description of a single GPU stands for any number of them, as a catalog name does. */
    bool whole_host = seat.host && (!seat.host->described || seat.host->gpus.count > 1);
    topology = seat.topology;
    job->candidate.topology = topology;
    if (!ll_topology_devices(&topology) || ll_topology_devices(&topology) > LL_MOST_PLANNED_DEVICES)
        return ll_fail(LL_EUSAGE, "plan takes from 1 to %d devices", LL_MOST_PLANNED_DEVICES);
    job->devices = (ll_catalog){(ll_device *)device, 1, 1};
    goal->lists_sizes = true;
    goal->topology_given = topology.counted || whole_host;
    if (goal->topology_given)
        goal->most_devices = ll_topology_devices(&topology);
    if (topology.hosts > 1 || whole_host || job->request.instance)
        goal->per_host = topology.per_host;
    return LL_OK;
}

static bool is_priced(const ll_plans *plans, const ll_device *device)
{
    return ll_prices_cost(&plans->goal.prices, device, 1, 1).price != NULL;
}

/* MIG slices, variants for one market and AMD GPUs are searched only if the user has priced them. */
static ll_status choose_catalog(ll_planning *job)
{
    LL_EACH (device, job->plans.rulebook->catalog)
        if ((device->class != LL_DEVICE_MIG_SLICE && device->class != LL_DEVICE_REGIONAL &&
             !ll_device_is_amd(device)) ||
            is_priced(&job->plans, device))
            LL_PUSH(job->session.arena, job->devices, *device);
    return ll_arena_status(job->session.arena);
}

static ll_status find_devices(ll_planning *job, const char *at)
{
    ll_topology topology = {0};
    const char *on = job->request.on;
    ll_files_hide(!ll_caller_current()->may.read_paths);
    ll_status status = on ? ll_topology_read(&topology, job->session.arena, on) : LL_OK;
    ll_files_hide(false);
    LL_TRY(status);
    if (on && ll_topology_is_local(&topology))
        LL_TRY(ll_local_probe(&job->local, &job->session));
    LL_TRY(ll_session_moment(&job->at, at));
    job->dossier = (ll_dossier){.session = &job->session};
    LL_TRY(ll_rulebook_get(&job->plans.rulebook));
    LL_TRY(ll_dossier_prefer_probed(&topology, &job->dossier, job->request.instance, &job->plans.rulebook->catalog));
    LL_TRY(on ? ll_dossier_topology(&job->dossier, &topology, &job->plans.rulebook->catalog) : LL_OK);
    return on ? choose_device(job, topology) : choose_catalog(job);
}

/* A runtime of another engine than the flags' takes those over, if it has a form of each. */
static ll_status choose_engine(ll_planning *job)
{
    ll_plans *plans = &job->plans;
    ll_server server = plans->runtime.server;
    if (plans->runtime.kind == LL_RUNTIME_NOT_GIVEN && ll_engines[plans->options.server]->assess)
        plans->runtime.server = plans->options.server;
    if (plans->runtime.kind != LL_RUNTIME_STOCK && !plans->runtime.assumed)
        return LL_OK;
    LL_TRY(ll_request_prefer(&plans->options, job->session.arena, &job->request, server, 1));
    if (plans->options.server != server)
        return ll_fail(LL_EUSAGE,
                       "the runtime is %s, but the flags are %s's; give only the model, the context and the parallel "
                       "sizes, or paste %s's command after --",
                       plans->runtime.given, ll_engines[plans->options.server]->title, ll_engines[server]->title);
    return LL_OK;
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
    LL_TRY(choose_engine(job));
    LL_TRY(ll_resolve_model(&plans->checkpoint, &plans->warnings, &job->session,
                            &(ll_model_request){request->model, plans->options.revision, ".", job->at,
                                                .as = request->as, .may_estimate = true}));
    LL_TRY(ll_damage_causes(&damage, arena, &plans->checkpoint));
    LL_EACH (cause, damage)
        return ll_fail(LL_ERROR, "the checkpoint is damaged: %s %s", cause->text, cause->fix);
    LL_TRY(ll_notes_require_whole(arena, &plans->checkpoint));
    LL_TRY(ll_contents_derive(&plans->contents, arena, &plans->checkpoint, plans->options.hf_overrides));
    if (ll_contents_are_gguf(&plans->contents))
        return ll_fail(LL_ERROR,
                       "plan knows how vLLM and SGLang split a model, which does not cover GGUF; `loadline census` "
                       "gives its weights and KV cache");
    LL_EACH (warning, plans->contents.warnings) {
        if (warning->code == LL_WARN_NO_CONFIG || warning->code == LL_WARN_NOT_A_MODEL)
            return ll_fail(LL_ERROR, "%s cannot be planned for. %s", request->model, warning->text);
        LL_PUSH(arena, plans->warnings, *warning);
    }
    return LL_OK;
}

/* Gathers all that `check` would, so that each proposal gets the outlook that `check` gives it. */
static ll_status consult_ledger(ll_planning *job)
{
    ll_plans *plans = &job->plans;
    ll_forecaster *forecaster = NULL;
    job->candidate = (ll_candidate){.topology = job->candidate.topology,
                                    .trusted_image = job->request.trusted_image,
                                    .altered = job->request.altered,
                                    .checkpoint = plans->checkpoint,
                                    .runtime = job->request.runtime,
                                    .assume = job->request.assume,
                                    .driver = job->request.driver,
                                    .options = plans->options,
                                    .warnings = plans->warnings};
    LL_TRY(ll_dossier_checkpoint(&job->dossier, &plans->checkpoint));
    ll_dossier_stamp(&job->dossier, &job->candidate);
    LL_TRY(ll_inputs_find_own(&job->candidate, &job->dossier));
    LL_TRY(ll_inputs_find_named(&job->candidate, &job->dossier, &job->request));
    LL_TRY(ll_attachments_read(&job->candidate, &job->dossier, job->at));
    plans->goal.candidate = &job->candidate;
    plans->goal.contents = &plans->contents;
    plans->goal.grounds = (ll_grounds){.evidence = &job->dossier.evidence,
                                       .rulebook = plans->rulebook,
                                       .at = job->at,
                                       .local = job->local.name ? &job->local : NULL,
                                       .requirements = &job->session.policy.requirements,
                                       .shared = &job->groundwork};
    LL_TRY(ll_recent_runs_load(&job->recent, &job->session, &job->plans.rulebook->catalog));
    LL_TRY(ll_forecaster_open(&forecaster, job->session.arena,
                              &(ll_forecast_grounds){&plans->checkpoint, &plans->contents, job->plans.rulebook,
                                                     &job->recent.dossier.evidence, &job->recent.reports, job->at}));
    plans->goal.forecaster = forecaster;
    return LL_OK;
}

static int compare_plans(const void *left, const void *right)
{
    const ll_plan *a = left, *b = right;
    if (!a->proposals.count != !b->proposals.count)
        return a->proposals.count ? -1 : 1;
    int order = a->proposals.count ? ll_proposal_compare(a->proposals.items, b->proposals.items) : 0;
    if (!order && a->device->capacity.high != b->device->capacity.high)
        return a->device->capacity.high < b->device->capacity.high ? -1 : 1;
    return order ? order : strcmp(a->device->name, b->device->name);
}

static uint64_t per_host_of(const ll_plans *plans, const ll_device *device, bool named)
{
    uint64_t most = plans->goal.most_devices, usual = device->usual_per_host ? device->usual_per_host : LARGE_HOST;
    if (device->unified_memory || device->class == LL_DEVICE_MIG_SLICE)
        return device->usual_per_host ? usual : 1;
    if (plans->goal.topology_given) /* one host, as `check` takes it, unless whole large hosts make it up */
        return most % LARGE_HOST ? most : LARGE_HOST;
    /* Whoever asks for a desktop or workstation card by name can also find a server that is full of them. */
    bool in_server = (named || is_priced(plans, device)) && device->class != LL_DEVICE_DATA_CENTER;
    return ll_prices_per_host(&plans->goal.prices, device, in_server ? LARGE_HOST : usual);
}

static ll_status goal_for(ll_plan_goal *out, ll_arena *arena, const ll_plans *plans, const ll_device *device,
                          bool named)
{
    *out = plans->goal;
    out->per_host = out->per_host ? out->per_host : per_host_of(plans, device, named);
    LL_TRY(ll_is_widely_rented(&out->widely_rented, arena, device));
    /* Nobody rents a large cluster of a rare GPU. Machines with unified memory grow in no other way. */
    uint64_t hosts = device->class == LL_DEVICE_DATA_CENTER ? MOST_RARE_HOSTS : 1;
    if (!named && !out->widely_rented && !is_priced(plans, device) && !device->unified_memory)
        out->most_devices = ll_min(out->most_devices, out->per_host * hosts);
    if (device->class == LL_DEVICE_MIG_SLICE) /* a model cannot be split over slices */
        out->most_devices = 1;
    return LL_OK;
}

/* Each proposal is a command that must start, so it gets what the model needs on any GPU. */
static ll_status add_needed_switch(ll_planning *job, ll_arena *arena)
{
    ll_plans *plans = &job->plans;
    const ll_engine_kind *kind = ll_engines[plans->options.server];
    ll_engine_subject subject =
        ll_laws_subject(plans->rulebook, &plans->contents, &plans->checkpoint, &plans->options, &plans->runtime);
    ll_engine *engine = NULL;
    if (!kind->needed_switch || !ll_runtime_laws(&subject.laws, &plans->runtime))
        return LL_OK;
    LL_TRY(ll_engine_open(&engine, arena, &subject));
    const char *needed = kind->needed_switch(engine);
    LL_TRY(needed ? ll_options_set(&plans->options, arena, needed, "true") : LL_OK);
    job->candidate.options = plans->options;
    return LL_OK;
}

static ll_status search(ll_plans *plans, ll_arena *arena, const ll_catalog *catalog)
{
    const ll_contents *contents = &plans->contents;
    ll_engine_subject subject =
        ll_laws_subject(plans->rulebook, contents, &plans->checkpoint, &plans->options, &plans->runtime);
    subject.surveying = true;
    if (plans->goal.candidate)
        subject.attached = plans->goal.candidate->attached;
    ll_engine *engine = NULL;
    if (!ll_runtime_laws(&subject.laws, &plans->runtime))
        return ll_fail(LL_ERROR,
                       "it is not known which release the runtime '%s' is; give --runtime vllm@RELEASE, or --assume",
                       plans->runtime.given);
    LL_TRY(ll_engine_open(&engine, arena, &subject));
    LL_EACH (device, *catalog) {
        ll_plan plan;
        ll_plan_goal goal;
        LL_TRY(goal_for(&goal, arena, plans, device, catalog->count == 1));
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
    plans->goal = (ll_plan_goal){.concurrency = ll_max(asked->concurrency, 1),
                                 .per_host = asked->per_host,
                                 .most_devices = asked->most_devices ? asked->most_devices : USUAL_MOST_DEVICES};
    LL_TRY(ll_split_resolve(&given, &plans->options, 1));
    return ll_split_ranks(&given) ? LL_OK : ll_fail(LL_EUSAGE, "a parallel size of 0 leaves no GPU to plan for");
}

/* The price of the instance type that --on names outranks those of other ways to rent its GPUs. */
static ll_status read_prices(ll_planning *job, const ll_plan_request *asked)
{
    ll_arena *arena = job->session.arena;
    ll_plans *plans = &job->plans;
    ll_topology named = {0};
    ll_prices own = {0};
    if (asked->prices_path)
        LL_TRY(ll_price_list_read(&plans->prices, arena, asked->prices_path));
    else if (asked->prices)
        LL_TRY_IN(ll_price_list_of(&plans->prices, arena, asked->prices), "prices");
    LL_TRY(job->request.instance ? ll_topology_parse(&named, arena, job->request.instance) : LL_OK);
    LL_EACH (price, plans->prices.known)
        if (named.device && strcasecmp(price->name, named.device) == 0)
            LL_PUSH(arena, own, *price);
    plans->goal.prices = own.count ? own : plans->prices.known;
    return LL_OK;
}

/* As `check` does before it says that a deployment starts. */
static ll_status confirm_launches(ll_planning *job)
{
    LL_EACH (plan, job->plans.devices) {
        LL_EACH (proposal, plan->proposals) {
            if (proposal->outlook.answer != LL_OUTLOOK_STARTS)
                continue;
            LL_TRY(ll_ledger_verify_reads(job->session.ledger));
            return ll_resolve_confirm(&job->session, &job->plans.checkpoint);
        }
    }
    return LL_OK;
}

ll_status ll_planning_run(ll_planning *out, int *exit_code, ll_arena *arena, const ll_plan_request *request)
{
    *out = (ll_planning){.request = {.folder = "."}};
    ll_files_hide(!ll_caller_current()->may.read_paths);
    ll_status status = read_request(out, arena, request);
    ll_files_hide(false);
    LL_TRY(status);
    LL_TRY(ll_session_open(&out->session, arena, &request->session));
    ll_files_hide(!ll_caller_current()->may.read_paths);
    status = read_prices(out, request);
    ll_files_hide(false);
    LL_TRY(status);
    LL_TRY(find_devices(out, request->at));
    LL_TRY(find_subject(out));
    LL_TRY(consult_ledger(out));
    LL_TRY(add_needed_switch(out, arena));
    LL_TRY(search(&out->plans, arena, &out->devices));
    LL_TRY(confirm_launches(out));
    *exit_code = ll_plans_best(&out->plans) ? 0 : ll_standing_exit_code(ll_plans_obstacle(&out->plans));
    return LL_OK;
}
