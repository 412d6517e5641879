/* An engine that is about to be launched or rehearsed: its command, its options and its runtime. */
#ifndef LL_CLI_MINT_JOB_H
#define LL_CLI_MINT_JOB_H

#include "cli/mint/output.h"
#include "probes/mint/occupancy.h"
#include "probes/mint/supervisor.h"
#include "probes/mint/weights.h"

/* clang-format off */
#define LL_JOB_FLAGS                                                                                      \
    {"timeout", "TIME", "stop the engine this long after its start, as in 45s (default: 30m)"},              \
    {"machine", "NAME", "what tells this host from the run's others (default: its kernel's boot id)"},   \
    {"image-config", "DIGEST", "the id of the image that this runs in (not verified)"},                    \
    {"image-manifest", "DIGEST", "the digest that the image was pulled by (not verified)"}
/* clang-format on */

typedef struct {
    ll_call *call;
    ll_probe_output output;
    ll_supervised process;
    ll_options options;
    ll_strings assigned;        /* the names of the variables that its command sets */
    const char *package;        /* the folder of `vllm`, or NULL */
    const char *site;           /* where the runtime's packages are installed, or NULL */
    ll_meanwhile while_listing; /* the runtime's files */
    ll_time listed_at;
    ll_build_target target;
    ll_occupancy gpus;
    ll_launch launch; /* filled in as it becomes known */
} ll_engine_job;

/* Takes the key, the limit and the run's name. `name` is the bundle's default one. */
ll_status ll_job_begin(ll_engine_job *out, ll_call *call, const char *name);
/* Sets "NAME=VALUE" for the engine and for us, so that we look at the same GPUs, caches and packages. */
ll_status ll_job_set_variable(ll_arena *arena, const char *assignment);
/* Takes "[env] [NAME=VALUE ...] PROGRAM ...", as words or as one string. */
ll_status ll_job_take_command(ll_engine_job *job, const ll_strings *words);
/* Takes the engine and its options from the command. */
ll_status ll_job_read_command(ll_engine_job *job);
/* Takes the options from these flags and the environment. */
ll_status ll_job_set_options(ll_engine_job *job, const ll_settings *flags);
/* Digests the runtime that the command starts, or that `python` is where it is not NULL. */
ll_status ll_job_identify(ll_engine_job *job, const ll_strings *python);
/* Hashes the files that its flags name and those beside its weights, and begins on the weights. */
ll_status ll_job_hash_inputs(ll_engine_job *job, ll_weights *weights);
/* After the launch: fails if the runtime was changed, as by an installer, since it was digested. */
ll_status ll_job_confirm_runtime(const ll_engine_job *job);
void ll_job_add_flag(ll_engine_job *job, const char *name, const char *value);
/* Holds the engine to a commit of its model, unless that is NULL. */
void ll_job_pin(ll_engine_job *job, const char *commit);
/* Reads the GPUs, unless the runtime cannot use one. No context stays open. */
ll_status ll_job_survey(ll_host *out, const ll_engine_job *job);
ll_status ll_job_start(ll_supervisor **out, ll_engine_job *job);
/* Reads the log as it is now, then stops the engine and keeps the log and the ending in the launch. */
ll_status ll_job_stop(ll_engine_run *run, ll_engine_job *job, ll_supervisor *supervisor);
/* "$ loadline check FLAGS -- COMMAND", without secrets. Its runtime must be known. */
ll_status ll_job_check_command(const char **out, const ll_engine_job *job, const char *flags,
                               const ll_strings *command);
/* How many of the launch's ranks its options put on this host. Under Ray that is all, though it may hold fewer. */
uint64_t ll_job_ranks_here(const ll_engine_job *job);
/* Once its devices are known. */
bool ll_job_is_on_cpu(const ll_engine_job *job);

#endif
