#include "cli/load/launch_view.h"

#include "base/text.h"
#include "cli/common/print.h"

#include <inttypes.h>

enum {
    COLUMN = 14,
    EXIT_INCONCLUSIVE = 10,
    EXIT_FAILED = 20
};

static int exit_code(const ll_launch *launch)
{
    if (launch->form == LL_LAUNCH_CUT_DOWN && launch->reading.outcome != LL_YES)
        return launch->reading.outcome == LL_NO ? EXIT_FAILED : EXIT_INCONCLUSIVE;
    return launch->form == LL_LAUNCH_FAILED         ? EXIT_FAILED
           : launch->form == LL_LAUNCH_INCONCLUSIVE ? EXIT_INCONCLUSIVE
                                                    : 0;
}

static void print_heading(ll_buffer *out, const ll_launch *launch)
{
    static const char *const headings[][2] = {
        [LL_LAUNCH_INCONCLUSIVE] = {"INCONCLUSIVE", "This says nothing about the model."},
        [LL_LAUNCH_FAILED] = {"FAILED", "This checkpoint does not serve with this runtime, device and options."},
        [LL_LAUNCH_SERVED] = {"SERVED", "It answered a request."},
        [LL_LAUNCH_CUT_DOWN] = {"CUT DOWN", "This tests only the experts' kernel, and does not verify a deployment."},
        [LL_LAUNCH_WORKER] = {"WORKER", "This counts beside the run's `engine` bundle."},
    };
    ll_buffer_printf(out, "\n%s   %s%s%s, run %s\n%s\n\n", headings[launch->form][0],
                     launch->model ? launch->model : "", launch->model ? " with " : "", ll_server_names[launch->server],
                     launch->run, headings[launch->form][1]);
}

static void print_memory(ll_buffer *out, const ll_launch *launch)
{
    ll_arena *arena = out->arena;
    const char *label = "per rank";
    ll_print_item(out, "context", COLUMN,
                  launch->served.context.known ? ll_plural(arena, launch->served.context.value, "token")
                                               : "the engine did not say");
    LL_EACH (rank, launch->served.ranks) {
        ll_strings parts = {0};
        if (rank->weights_bytes.high)
            LL_PUSH(arena, parts, ll_format(arena, "weights %s", ll_interval_text(arena, rank->weights_bytes)));
        if (rank->kv_bytes.high)
            LL_PUSH(arena, parts, ll_format(arena, "KV %s", ll_interval_text(arena, rank->kv_bytes)));
        if (rank->kv_tokens.known)
            LL_PUSH(arena, parts, ll_format(arena, "KV for %s", ll_plural(arena, rank->kv_tokens.value, "token")));
        ll_print_item(out, label, COLUMN,
                      ll_format(arena, "%s%s%s", rank->rank ? rank->rank : "", rank->rank ? ": " : "",
                                ll_join(arena, &parts, ", ")));
        label = "";
    }
}

static void print_facts(ll_buffer *out, const ll_launch *launch)
{
    ll_arena *arena = out->arena;
    if (launch->form == LL_LAUNCH_FAILED || launch->form == LL_LAUNCH_INCONCLUSIVE)
        ll_print_item(out, "cause", COLUMN, ll_format(arena, "%s: %s", launch->failure.kind, launch->failure.detail));
    if (launch->form == LL_LAUNCH_CUT_DOWN)
        ll_print_item(out, "answer", COLUMN,
                      ll_format(arena, "%s for %s: %s", ll_outcome_name(launch->reading.outcome), launch->reading.of,
                                launch->reading.detail));
    if (ll_digest_is_set(&launch->content))
        ll_print_item(out, "content", COLUMN, ll_format(arena, "sha256:%s", launch->content.hex));
    ll_print_item(
        out, "runtime", COLUMN,
        ll_format(arena, "sha256:%s%s%s", ll_runtime_primary(&launch->runtime.digests)->hex,
                  launch->runtime.version ? ll_format(arena, ", %s ", ll_server_names[launch->runtime.server]) : "",
                  launch->runtime.version ? launch->runtime.version : ""));
    if (launch->devices.count)
        ll_print_item(out, "devices", COLUMN,
                      ll_format(arena, "%zu x %s, %s", launch->devices.count, launch->devices.items[0].name,
                                ll_size_text(arena, launch->devices.items[0].total_bytes)));
    if (launch->driver)
        ll_print_item(out, "driver", COLUMN, launch->driver);
    if (launch->form == LL_LAUNCH_SERVED)
        print_memory(out, launch);
    if (launch->ending)
        ll_print_item(out, "process", COLUMN, launch->ending);
}

static void print_shortfall(ll_buffer *out, const ll_engine_job *job)
{
    const ll_context_option *asked = &job->options.context;
    if (job->launch.form == LL_LAUNCH_SERVED && asked->kind == LL_CONTEXT_GIVEN &&
        ll_or(job->launch.served.context, UINT64_MAX) < asked->tokens)
        ll_print_item(out, "warning", COLUMN,
                      ll_format(out->arena, "It holds less than the %s asked for, so `check` will rule this out.",
                                ll_plural(out->arena, asked->tokens, "token")));
}

static uint64_t ranks_elsewhere(const ll_engine_job *job)
{
    const ll_launch *launch = &job->launch;
    uint64_t ranks = launch->tp * launch->pp * launch->dp;
    return ranks - ll_min(ranks, ll_job_is_on_cpu(job) ? ll_job_ranks_here(job) : launch->devices.count);
}

static const char *topology_of(const ll_engine_job *job)
{
    ll_arena *arena = job->call->arena;
    const ll_launch *launch = &job->launch;
    uint64_t here = ll_job_is_on_cpu(job) ? ll_max(ll_job_ranks_here(job), 1) : launch->devices.count;
    uint64_t hosts = 1 + (ranks_elsewhere(job) + here - 1) / here;
    const char *device = ll_job_is_on_cpu(job) ? "cpu" : launch->devices.items[0].name;
    if (hosts > 1)
        return ll_format(arena, "%" PRIu64 "x%zux%s", hosts, launch->devices.count, device);
    return launch->devices.count > 1 ? ll_format(arena, "%zux%s", launch->devices.count, device) : device;
}

static ll_status print_next(ll_buffer *out, const ll_engine_job *job, const ll_strings *command)
{
    ll_arena *arena = out->arena;
    const ll_launch *launch = &job->launch;
    const char *check = NULL;
    if (exit_code(launch) == EXIT_INCONCLUSIVE)
        return LL_OK;
    if (launch->form == LL_LAUNCH_SERVED && ranks_elsewhere(job))
        ll_print_item(out, "needs", COLUMN,
                      ll_format(arena, "%s on other hosts. On each, in the same runtime:\n$ %s rank --run %s %s",
                                ll_plural(arena, ranks_elsewhere(job), "rank"), job->call->program,
                                ll_shell_word(arena, launch->run), ll_shell_word(arena, launch->model)));
    ll_print_item(
        out, "next", COLUMN,
        ll_format(arena, "$ loadline import %s", job->output.path ? ll_shell_word(arena, job->output.path) : "BUNDLE"));
    if (command) {
        const char *flags = ll_format(arena, "--on %s --runtime sha256:%s", ll_shell_word(arena, topology_of(job)),
                                      ll_runtime_primary(&launch->runtime.digests)->hex);
        LL_TRY(ll_job_check_command(&check, job, flags, command));
        ll_print_item(out, "", COLUMN, check);
    }
    return LL_OK;
}

ll_status ll_launch_finish(ll_engine_job *job, const ll_strings *command)
{
    ll_buffer *out = &job->output.report;
    LL_TRY(ll_mint_record(NULL, &job->output.mint, ll_launch_draft(out->arena, &job->launch)));
    print_heading(out, &job->launch);
    print_facts(out, &job->launch);
    print_shortfall(out, job);
    LL_TRY(print_next(out, job, command));
    job->call->exit_code = exit_code(&job->launch);
    return ll_probe_finish(&job->output, job->call);
}
