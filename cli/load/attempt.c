#include "cli/load/attempt.h"

#include "base/file.h"
#include "base/text.h"
#include "probes/mint/launchers.h"
#include "rules/engine/engine.h"

#include <inttypes.h>
#include <string.h>

void ll_launch_give_up(ll_launch *launch, const char *kind, const char *detail)
{
    launch->form = LL_LAUNCH_INCONCLUSIVE;
    launch->failure.kind = kind;
    launch->failure.detail = detail;
}

static const char *given(const ll_engine_job *job, const char *name)
{
    return ll_settings_get(&job->options.given, name);
}

/* 0 where the command names none. */
static ll_status read_port(uint16_t *out, const ll_engine_job *job)
{
    uint64_t port = 0;
    const char *text = given(job, "port");
    if (text && (ll_parse_count(&port, text) != LL_OK || port > UINT16_MAX))
        return ll_fail(LL_EUSAGE, "--port takes a number up to %d, not '%s'", UINT16_MAX, text);
    *out = (uint16_t)port;
    return LL_OK;
}

ll_status ll_attempt_check(const ll_engine_job *job)
{
    uint16_t port = 0;
    LL_EACH (flag, job->options.given) {
        if (ll_matches_any(job->call->arena, flag->name, "uds ssl-* grpc grpc-mode") && !ll_equal(flag->value, "false"))
            return ll_fail(LL_EUSAGE, "the test request is sent over plain HTTP on a port, so leave out --%s",
                           flag->name);
        if ((ll_equal(flag->name, "headless") && ll_equal(flag->value, "true")) ||
            (ll_equal(flag->name, "node-rank") && !ll_equal(flag->value, "0")))
            return ll_fail(LL_EUSAGE, "with --%s this is a worker; run it under `%s rank --run ID`", flag->name,
                           job->call->program);
    }
    return read_port(&port, job);
}

static ll_status read_api_key(const char **out, ll_engine_job *job)
{
    const ll_launcher *launcher = &ll_launchers[job->launch.server];
    ll_arena *arena = job->call->arena;
    ll_span file = {0};
    if (given(job, "api-key-file"))
        LL_TRY(ll_file_read_text(&file, arena, given(job, "api-key-file"), LL_MIB));
    const char *text = given(job, "api-key") ? given(job, "api-key") : file.data;
    text = text ? text : ll_env(launcher->key_variable);
    ll_strings keys = ll_split(arena, text ? text : "", launcher->key_separators);
    *out = keys.count ? keys.items[0] : NULL;
    for (size_t i = 0; text == file.data && i < keys.count; i++)
        LL_PUSH(arena, job->process.secrets, keys.items[i]);
    return LL_OK;
}

static ll_status choose_endpoint(ll_endpoint *out, ll_engine_job *job)
{
    *out = (ll_endpoint){.prefix = given(job, "api-prefix") ? given(job, "api-prefix") : ""};
    LL_TRY(read_api_key(&out->api_key, job));
    LL_TRY(read_port(&out->port, job));
    if (!ll_equal(given(job, "host"), "127.0.0.1")) /* the last one counts */
        ll_job_add_flag(job, "host", "127.0.0.1");
    if (!out->port) {
        LL_TRY(ll_loopback_port(&out->port));
        ll_job_add_flag(job, "port", ll_format(job->call->arena, "%u", out->port));
    }
    return LL_OK;
}

static const char *kind_name(ll_arena *arena, ll_failure_kind kind)
{
    ll_strings words = ll_split(arena, ll_failure_name(kind), "_");
    return kind == LL_FAILURE_OTHER ? "unclassed" : ll_join(arena, &words, "-");
}

void ll_launch_explain(ll_engine_job *job, ll_watch state, const ll_engine_run *run)
{
    ll_arena *arena = job->call->arena;
    const char *error = run->failure.kind == LL_FAILURE_NONE ? NULL : run->failure.text;
    if (state == LL_WATCH_INTERRUPTED)
        ll_launch_give_up(&job->launch, "interrupted", "the launch was interrupted");
    else if (state == LL_WATCH_TIMED_OUT)
        ll_launch_give_up(&job->launch, "timed-out",
                          ll_format(arena, "it had not served after %" PRIu64 " s, which --timeout can raise%s%s",
                                    job->process.limit_ms / 1000, error ? "; its first error: " : "",
                                    error ? error : ""));
    else if (run->failure.kind != LL_FAILURE_NONE)
        ll_launch_give_up(&job->launch, kind_name(arena, run->failure.kind), error);
    else
        ll_launch_give_up(&job->launch, "ended", "it ended, and its log names no known cause");
}

static bool cache_is_given(const ll_engine_job *job)
{
    const char *variable = ll_launchers[job->launch.server].cpu_cache_variable;
    ll_memory_asked asked = ll_engine_memory(&job->options);
    return asked.cache_bytes.known || asked.cache_blocks.known ||
           (ll_job_is_on_cpu(job) && variable && ll_env(variable));
}

/* Why the engine may not have had all of the memory; NULL where it had. */
static ll_status find_rival(const char **out, ll_engine_job *job)
{
    const ll_launch *launch = &job->launch;
    if (ll_job_is_on_cpu(job)) {
        *out = "other processes share the host's memory";
    } else if (launch->devices.count < launch->tp * launch->pp * launch->dp) {
        *out = "the GPUs of the other hosts may have been busy";
    } else {
        LL_TRY(ll_job_survey(&job->gpus.after, job));
        *out = ll_occupancy_rival(job->call->arena, &job->gpus);
    }
    return LL_OK;
}

static ll_status lay_blame(ll_engine_job *job, const ll_run_failure *failure)
{
    ll_arena *arena = job->call->arena;
    const char *rival = NULL;
    bool of_memory = ll_failure_is_of_memory(failure->kind);
    if (failure->survivable || failure->blame == LL_BLAME_ENVIRONMENT ||
        (failure->blame == LL_BLAME_UNCLASSED && !of_memory))
        return LL_OK;
    if (of_memory && !(failure->kind == LL_FAILURE_CONTEXT_CACHE && cache_is_given(job)))
        LL_TRY(find_rival(&rival, job));
    if (rival)
        ll_launch_give_up(&job->launch, "memory-shared", ll_format(arena, "%s: %s", rival, failure->text));
    else
        job->launch.form = LL_LAUNCH_FAILED;
    return LL_OK;
}

/* SGLang sizes its pool from what is free, and starts however small that is. */
ll_status ll_launch_excuse_short_context(ll_engine_job *job)
{
    ll_arena *arena = job->call->arena;
    const ll_context_option *asked = &job->options.context;
    uint64_t held = ll_or(job->launch.served.context, UINT64_MAX);
    const char *rival = NULL;
    if (ll_servers[job->launch.server].serves == LL_SERVES_POOL && asked->kind == LL_CONTEXT_GIVEN &&
        held < asked->tokens)
        LL_TRY(find_rival(&rival, job));
    if (rival)
        ll_launch_give_up(&job->launch, "memory-shared",
                          ll_format(arena, "%s: it served, but holds only %s", rival, ll_plural(arena, held, "token")));
    return LL_OK;
}

static void take_sizes(ll_engine_job *job, const ll_engine_run *run)
{
    job->launch.tp = ll_or(job->options.tp, ll_or(run->options.tp, 1));
    job->launch.pp = ll_or(job->options.pp, ll_or(run->options.pp, 1));
    job->launch.dp =
        ll_or(job->options.dp, ll_launchers[job->launch.server].logs_replicas ? ll_or(run->options.dp, 1) : 1);
}

static ll_status conclude(ll_engine_job *job, const ll_attempt *attempt, ll_watch state)
{
    ll_launch *launch = &job->launch;
    const ll_engine_run *run = &attempt->run;
    bool answered = attempt->interview.outcome == LL_INTERVIEW_ANSWERED;
    bool given_up = state == LL_WATCH_INTERRUPTED || state == LL_WATCH_TIMED_OUT;
    take_sizes(job, run);
    const char *unplaced =
        ll_occupancy_devices(launch, job->call->arena, &job->gpus, run, job->target, ll_job_ranks_here(job)) == LL_OK
            ? NULL
            : ll_format(job->call->arena, "%s", ll_error());
    if (ll_servers[launch->server].rankless)
        launch->tp = ll_max(launch->devices.count, 1);
    if (answered && unplaced)
        ll_launch_give_up(launch, "device-unknown", unplaced);
    else if (answered)
        launch->form = LL_LAUNCH_SERVED;
    else if (attempt->interview.trouble && !given_up && run->failure.kind == LL_FAILURE_NONE)
        ll_launch_give_up(launch, "request-failed", attempt->interview.trouble);
    else
        ll_launch_explain(job, state, run);
    if (answered || given_up || run->failure.kind == LL_FAILURE_NONE)
        return LL_OK;
    if (unplaced && run->failure.blame == LL_BLAME_SUBJECT)
        ll_launch_give_up(launch, "device-unknown", ll_format(job->call->arena, "%s: %s", unplaced, run->failure.text));
    return unplaced ? LL_OK : lay_blame(job, &run->failure);
}

static ll_status keep(ll_digest *out, ll_engine_job *job, ll_span bytes)
{
    return bytes.size ? ll_mint_carrier(out, &job->output.mint, bytes) : LL_OK;
}

static ll_status supervise(ll_attempt *out, ll_engine_job *job, ll_endpoint *endpoint)
{
    LL_TRY(ll_job_start(&endpoint->supervisor, job));
    LL_TRY(ll_interview_hold(&out->interview, job->call->arena, endpoint, job->launch.server,
                             !ll_equal(given(job, "skip-tokenizer-init"), "true")));
    ll_watch state = ll_supervisor_wait(endpoint->supervisor, 0, -1, 0);
    out->over_at = ll_now();
    if (out->interview.outcome == LL_INTERVIEW_ANSWERED && job->gpus.before.gpus.count)
        LL_TRY(ll_job_survey(&job->gpus.serving, job));
    LL_TRY(ll_job_stop(&out->run, job, endpoint->supervisor));
    LL_TRY(keep(&job->launch.reply, job, out->interview.reply));
    LL_TRY(keep(&job->launch.metrics, job, out->interview.metrics));
    return conclude(job, out, state);
}

ll_status ll_attempt_make(ll_attempt *out, ll_engine_job *job)
{
    ll_endpoint endpoint;
    ll_port_state port = LL_PORT_SILENT;
    *out = (ll_attempt){.over_at = ll_now()};
    take_sizes(job, &out->run);
    LL_TRY(choose_endpoint(&endpoint, job));
    LL_TRY(ll_loopback_state(&port, endpoint.port));
    bool taken = port == LL_PORT_FOREIGN;
    if (!taken)
        LL_TRY(supervise(out, job, &endpoint));
    if (job->launch.form != LL_LAUNCH_INCONCLUSIVE && ll_job_confirm_runtime(job) != LL_OK)
        ll_launch_give_up(&job->launch, "runtime-unknown", ll_format(job->call->arena, "%s", ll_error()));
    if (taken || out->interview.outcome == LL_INTERVIEW_PORT_TAKEN)
        ll_launch_give_up(&job->launch, "port-in-use",
                          ll_format(job->call->arena,
                                    "another process listens on port %u; without --port a free one is taken",
                                    endpoint.port));
    return ll_arena_status(job->call->arena);
}
