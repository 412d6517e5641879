#include "cli/mint/job.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/common/print.h"
#include "cli/mint/scope.h"
#include "deploy/engine_flags.h"
#include "probes/log/log.h"
#include "probes/mint/device.h"
#include "probes/mint/launch_inputs.h"
#include "rules/engine/settings.h"
#include "rules/named_inputs.h"
#include "rules/rulebook.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

enum {
    USUAL_SECONDS = 1800,
    MOST_SECONDS = 86400,
    SHORTEST_SECRET = 4 /* removing anything shorter would garble the figures in the log */
};

static ll_status read_limit(uint64_t *limit_ms, const ll_call *call)
{
    uint64_t seconds = 0;
    LL_TRY(ll_call_timeout(&seconds, call, USUAL_SECONDS, MOST_SECONDS));
    *limit_ms = seconds * 1000;
    return LL_OK;
}

static ll_status name_run(const char **out, const ll_call *call)
{
    uint32_t number = 0;
    if ((*out = ll_call_flag(call, "run")))
        return LL_OK;
    if (getrandom(&number, sizeof number, 0) != sizeof number)
        return ll_fail(LL_ERROR, "cannot make up a name for the run: %s", strerror(errno));
    *out = ll_format(call->arena, "%08" PRIx32, number);
    return LL_OK;
}

/* The kernel's boot id is the same in every container of a host, and gives no name away. */
static ll_status name_machine(const char **out, const ll_call *call)
{
    char name[256] = {0};
    ll_span source;
    ll_digest digest;
    if ((*out = ll_call_flag(call, "machine")))
        return LL_OK;
    if (ll_file_read(&source, call->arena, "/proc/sys/kernel/random/boot_id", sizeof name) != LL_OK) {
        gethostname(name, sizeof name - 1);
        source = ll_span_of(name);
    }
    LL_TRY(ll_digest_of(&digest, source));
    *out = ll_copy(call->arena, digest.hex, LL_SHORT_ID);
    return LL_OK;
}

ll_status ll_job_begin(ll_engine_job *out, ll_call *call, const char *name)
{
    *out = (ll_engine_job){.call = call, .process.echo = ll_print_aside};
    LL_TRY(read_limit(&out->process.limit_ms, call));
    LL_TRY(ll_probe_image(&out->launch.runtime.digests, call));
    LL_TRY(name_run(&out->launch.run, call));
    LL_TRY(name_machine(&out->launch.machine, call));
    LL_TRY(ll_probe_begin(&out->output, call, name));
    out->output.keeps_earlier = true; /* a launch is too costly to lose, whatever its file is called */
    return ll_probe_hide_key(&out->output, call);
}

ll_status ll_job_set_variable(ll_arena *arena, const char *assignment)
{
    size_t length = strcspn(assignment, "=");
    if (!ll_word_is_assignment(assignment))
        return ll_fail(LL_EUSAGE, "'%s' is not NAME=VALUE", assignment);
    return setenv(ll_copy(arena, assignment, length), assignment + length + 1, 1) == 0 ? LL_OK : ll_fail_memory();
}

ll_status ll_job_take_command(ll_engine_job *job, const ll_strings *words)
{
    ll_arena *arena = job->call->arena;
    ll_strings split = *words, *command = &job->process.command;
    if (words->count == 1)
        LL_TRY(ll_shell_split(&split, arena, words->items[0]));
    LL_EACH (word, split) {
        if (ll_word_ends_command(*word))
            return ll_fail(LL_EUSAGE, "no shell reads the engine's command, so it cannot hold '%s'", *word);
        if (command->count || !(ll_word_is_assignment(*word) || ll_equal(ll_path_name(*word), "env")))
            LL_PUSH(arena, *command, *word);
        else if (ll_word_is_assignment(*word)) {
            LL_TRY(ll_job_set_variable(arena, *word));
            LL_PUSH(arena, job->assigned, ll_assignment_split(arena, *word).name);
        }
    }
    return command->count ? LL_OK
                          : ll_fail(LL_EUSAGE, "give the engine's command after --, as in: -- vllm serve MODEL");
}

/* Behind any other program, the runtime that we would digest need not be the one that runs. */
static ll_status check_program(ll_arena *arena, const ll_strings *command)
{
    const char *name = ll_path_name(command->items[0]);
    if (ll_command_may_start(name))
        return LL_OK;
    if (ll_matches_any(arena, name, "docker podman nerdctl kubectl"))
        return ll_fail(
            LL_EUSAGE,
            "run loadline-load inside the container, not %s inside it: mount it with -v, and make it the --entrypoint",
            name);
    if (ll_edit_distance(name, "llama-server") <= 2)
        return ll_fail(LL_EUSAGE, "%s is not a known engine; did you mean llama-server?", name);
    return ll_fail(LL_EUSAGE,
                   "the command must begin with vllm, sglang, python or llama-server; put %s in front of loadline-load",
                   name);
}

ll_status ll_job_read_command(ll_engine_job *job)
{
    ll_settings flags = {0};
    LL_TRY(check_program(job->call->arena, &job->process.command));
    LL_TRY(ll_server_command_read(&job->launch.server, &flags, job->call->arena, &job->process.command));
    return ll_job_set_options(job, &flags);
}

static void note_secrets(ll_engine_job *job, const ll_settings *settings)
{
    LL_EACH (setting, *settings) {
        if (!ll_matches_any(job->call->arena, setting->name, "*api-key *-token *API_KEY"))
            continue;
        ll_strings values = ll_split(job->call->arena, setting->value, " ,");
        LL_EACH (value, values)
            if (strlen(*value) >= SHORTEST_SECRET && !ll_matches_any(job->call->arena, *value, "true false"))
                LL_PUSH(job->call->arena, job->process.secrets, *value);
    }
}

ll_status ll_job_set_options(ll_engine_job *job, const ll_settings *flags)
{
    ll_arena *arena = job->call->arena;
    ll_strings variables = {0};
    for (char *const *entry = environ; *entry; entry++)
        if (ll_word_is_assignment(*entry))
            LL_PUSH(arena, variables, ll_format(arena, "%s", *entry));
    LL_TRY(ll_server_options(&job->options, arena, job->launch.server, flags, &variables, "."));
    const ll_rulebook *rulebook = NULL;
    LL_TRY(ll_rulebook_get(&rulebook));
    ll_launch_settings(&job->launch.flags, &job->launch.env, arena, rulebook->profiles, &job->options);
    LL_EACH (variable, job->options.env)
        ll_add_library_variables(ll_strings_have(&job->assigned, variable->name) ? &job->launch.env
                                                                                 : &job->launch.inherited,
                                 arena, &(ll_settings){variable, 1, 0});
    note_secrets(job, &job->options.given);
    note_secrets(job, &job->options.env);
    job->launch.model = job->options.model;
    return ll_arena_status(arena);
}

ll_status ll_job_hash_inputs(ll_engine_job *job, ll_weights *weights)
{
    ll_arena *arena = job->call->arena;
    const ll_rulebook *rulebook = NULL;
    LL_TRY(ll_rulebook_get(&rulebook));
    ll_inputs named = ll_options_inputs(arena, rulebook->profiles, &job->options);
    LL_TRY(ll_weights_seal(weights, arena));
    return ll_launch_inputs_take(&job->launch, arena, weights, &named);
}

void ll_job_add_flag(ll_engine_job *job, const char *name, const char *value)
{
    LL_PUSH(job->call->arena, job->process.command, ll_format(job->call->arena, "--%s", name));
    if (value)
        LL_PUSH(job->call->arena, job->process.command, value);
}

/* vLLM would look for the same commit in a tokenizer's own repository. */
void ll_job_pin(ll_engine_job *job, const char *commit)
{
    const ll_options *options = &job->options;
    const char *tokenizer = ll_settings_get(&options->given, "tokenizer");
    if (!commit || ll_equal(commit, options->revision))
        return;
    ll_job_add_flag(job, "revision", commit);
    if (tokenizer && !ll_equal(tokenizer, options->model) && !ll_settings_get(&options->given, "tokenizer-revision"))
        ll_job_add_flag(job, "tokenizer-revision", options->revision ? options->revision : "main");
}

ll_status ll_job_survey(ll_host *out, const ll_engine_job *job)
{
    return job->target == LL_BUILT_FOR_CUDA ? ll_host_measure(out, job->call->arena, "local") : LL_OK;
}

/* These only make an engine print its figures, at once and for every rank. */
static ll_status turn_up_log(const ll_engine_job *job)
{
    static const char *const variables[] = {"PYTHONUNBUFFERED=1", "RAY_DEDUP_LOGS=0", "LLAMA_LOG_VERBOSITY=4",
                                            "LLAMA_ARG_LOG_VERBOSITY=4"};
    for (size_t i = 0; i < LL_COUNT(variables); i++)
        LL_TRY(ll_job_set_variable(job->call->arena, variables[i]));
    const ll_rulebook *rulebook = NULL;
    ll_setting level = {"VLLM_LOGGING_LEVEL", ll_env("VLLM_LOGGING_LEVEL")};
    LL_TRY(ll_rulebook_get(&rulebook));
    /* A level that vLLM would exit on stays, or the launch would vouch for it. */
    if (level.value && !ll_equal(level.value, "DEBUG") &&
        ll_variable_is_inert(job->call->arena, rulebook->profiles, &level, &job->options.env))
        unsetenv(level.name);
    return LL_OK;
}

ll_status ll_job_start(ll_supervisor **out, ll_engine_job *job)
{
    LL_TRY(turn_up_log(job));
    LL_TRY(ll_job_survey(&job->gpus.before, job));
    job->launch.driver = job->gpus.before.driver;
    LL_TRY(ll_arena_status(job->call->arena));
    ll_print_notice(ll_format(job->call->arena, "run %s: starting %s, for at most %" PRIu64 " s", job->launch.run,
                              job->process.command.items[0], job->process.limit_ms / 1000));
    return ll_supervisor_start(out, job->call->arena, &job->process);
}

/* What an engine prints while we stop it is no failure of its own, so that is kept but not read. */
ll_status ll_job_stop(ll_engine_run *run, ll_engine_job *job, ll_supervisor *supervisor)
{
    ll_span log;
    ll_engine_runs runs = {0};
    LL_TRY(ll_supervisor_log(&log, supervisor));
    ll_supervisor_stop(supervisor);
    LL_TRY(ll_log_read(&runs, job->call->arena, log));
    *run = (ll_engine_run){0};
    LL_EACH (each, runs)
        if (run->failure.kind == LL_FAILURE_NONE &&
            (each->failure.kind != LL_FAILURE_NONE || each->stage >= run->stage))
            *run = *each;
    job->launch.ending = ll_supervisor_ending(supervisor);
    LL_TRY(ll_supervisor_log(&log, supervisor));
    return log.size ? ll_mint_carrier(&job->launch.log, &job->output.mint, log) : LL_OK;
}

uint64_t ll_job_ranks_here(const ll_engine_job *job)
{
    const ll_launch *launch = &job->launch;
    uint64_t nodes = ll_max(job->options.nodes.value, 1);
    return launch->tp * launch->pp * (nodes > 1 ? launch->dp : ll_or(job->options.dp_local, launch->dp)) / nodes;
}

bool ll_job_is_on_cpu(const ll_engine_job *job)
{
    return ll_equal(job->launch.devices.items[0].vendor, LL_VENDOR_CPU);
}
