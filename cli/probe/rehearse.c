#include "base/file.h"
#include "base/replace.h"
#include "base/secrets.h"
#include "base/text.h"
#include "cli/common/print.h"
#include "cli/mint/scope.h"
#include "cli/probe/commands.h"
#include "cli/probe/rehearsing.h"
#include "deploy/described_gpus.h"
#include "deploy/instance_types.h"
#include "probes/mint/device.h"
#include "probes/mint/executable.h"
#include "probes/runtime/container.h"
#include "rules/common/host.h"
#include "rules/driver.h"
#include "rules/engine/settings.h"
#include "rules/row_devices.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define USUAL_MEMORY (16 * LL_GIB)

static void discard(ll_span lines)
{
    (void)lines;
}

static ll_status read_flags(ll_rehearsing *it, ll_call *call)
{
    const char *memory = ll_call_flag(call, "memory"), *driver = ll_call_flag(call, "driver");
    ll_interval most = {USUAL_MEMORY, USUAL_MEMORY};
    it->on = ll_call_flag(call, "on");
    it->image = ll_call_flag(call, "image");
    if (call->operands.count)
        return ll_fail(LL_EUSAGE, "the command goes after --, as in: rehearse --on h100-80gb -- vllm serve MODEL");
    if (!it->on)
        return ll_fail(LL_EUSAGE, "say which GPUs to imitate, as in --on 2xh100-80gb");
    if (it->image &&
        (ll_call_flag(call, "python") || ll_call_flag(call, "image-config") || ll_call_flag(call, "image-manifest")))
        return ll_fail(LL_EUSAGE,
                       "--image names the runtime, so leave out --python, --image-config and --image-manifest");
    if (!it->image && ll_call_flag(call, "docker"))
        return ll_fail(LL_EUSAGE, "--docker runs the image that --image names, so give that too");
    if (memory && (ll_parse_reading(&most, memory) != LL_OK || !most.low))
        return ll_fail(LL_EUSAGE, "--memory takes a size such as 8GiB, not '%s'", memory);
    LL_TRY(driver ? ll_driver_version_check(driver) : LL_OK);
    it->plan.most_memory = most.low;
    it->rehearsal.device.driver = driver;
    return LL_OK;
}

/* A container gets only the variables that the command sets, so no other may be in the record. */
static void forget_shell(const ll_engine_job *job, ll_server server)
{
    ll_arena *arena = job->call->arena;
    ll_strings names = {0};
    for (char *const *entry = environ; *entry; entry++)
        LL_PUSH(arena, names, ll_assignment_split(arena, *entry).name);
    LL_EACH (name, names)
        if (!ll_strings_have(&job->assigned, *name) &&
            (ll_variable_steers(arena, server, *name) || ll_is_library_variable(arena, *name)))
            unsetenv(*name);
}

/* The api_server module and a --config file name the model otherwise than every release of `vllm serve` takes it. */
static ll_strings serve_arguments(ll_arena *arena, const ll_strings *command, size_t first, const char *model)
{
    ll_strings rest = {0}, words = {0};
    bool flagged = false;
    for (size_t at = first; at < command->count; at++) {
        if (!ll_matches_any(arena, command->items[at], "--model --model=*")) {
            LL_PUSH(arena, rest, command->items[at]);
            continue;
        }
        flagged = true;
        at += ll_equal(command->items[at], "--model");
    }
    if (flagged ? !rest.count || !ll_equal(rest.items[0], model) : !ll_strings_have(&rest, model))
        LL_PUSH(arena, words, model);
    LL_EACH (word, rest)
        LL_PUSH(arena, words, *word);
    return words;
}

static ll_status read_command(ll_rehearsing *it)
{
    ll_engine_job *job = &it->job;
    const ll_strings *command = &job->process.command;
    ll_server server = 0;
    size_t at = 0, length = 0;
    LL_TRY(ll_job_take_command(job, &job->call->rest));
    if (ll_container_parse(job->call->arena, command).image_at)
        return ll_fail(LL_EUSAGE, "name the image with --image, and give the engine's own command after --");
    while (at < command->count && !(length = ll_command_starts_at(&server, command, at)))
        at++;
    if (!length || !ll_command_may_start(command->items[0]) || !ll_engines[server]->is_rehearsed)
        return ll_fail(LL_EUSAGE,
                       "only vLLM and SGLang can be rehearsed; give the command, as in: -- vllm serve MODEL");
    it->engine = ll_engines[server];
    if (it->image)
        forget_shell(job, server);
    LL_TRY(ll_job_read_command(job));
    if (!job->options.model)
        return ll_fail(LL_EUSAGE, "the command names no model; give one, as in: -- %s %s MODEL", it->engine->program,
                       it->engine->subcommand);
    const char *flag = it->engine->flags.model;
    size_t first = at + length;
    if (flag && first < command->count && ll_equal(command->items[first - 1], it->engine->module) &&
        !ll_word_is_flag(command->items[first]))
        return ll_fail(LL_EUSAGE, "%s takes its model as --%s MODEL", it->engine->module, flag);
    for (size_t i = first; flag && i < command->count; i++)
        LL_PUSH(job->call->arena, it->words, command->items[i]);
    if (!flag)
        it->words = serve_arguments(job->call->arena, command, first, job->options.model);
    job->options.tp = ll_some(ll_or(job->options.tp, 1)); /* as the engines do, and `check` for a pasted command */
    return LL_OK;
}

/* As `check` does, with no ledger. */
static ll_status find_devices(ll_rehearsing *it)
{
    ll_arena *arena = it->job.call->arena;
    ll_rehearsal *out = &it->rehearsal;
    ll_candidate candidate = {.options = it->job.options};
    ll_host local = {0};
    const ll_evidence none = {0};
    ll_grounds grounds = {.evidence = &none, .local = &local};
    const char *on = NULL;
    LL_TRY(ll_rulebook_get(&grounds.rulebook));
    LL_TRY(ll_instance_topology(&on, arena, it->on));
    LL_TRY(ll_topology_read(&candidate.topology, arena, on));
    LL_TRY(ll_topology_is_local(&candidate.topology) ? ll_host_measure(&local, arena, LL_LOCAL_HOST) : LL_OK);
    ll_row row = {.candidate = &candidate, .rulebook = grounds.rulebook, .topology = candidate.topology};
    LL_TRY(ll_row_devices_find(&row, arena, &grounds));
    if (ll_row_is_on_cpu(&row))
        return ll_fail(LL_EUSAGE, "a rehearsal imitates NVIDIA GPUs; on a processor, use `loadline-load engine`");
    if (ll_row_is_on_amd(arena, &row))
        return ll_fail(LL_EUSAGE,
                       "a rehearsal imitates NVIDIA's driver, so it cannot imitate an AMD GPU such as %s; `loadline "
                       "check` can check it, and only starting the server there confirms it",
                       row.topology.device);
    if (!row.device)
        return ll_fail(LL_EUSAGE, "%s A rehearsal reads no ledger, so it cannot take the name of a probed host",
                       row.gaps.count ? row.gaps.items[0].text : "The GPU is not known.");
    LL_TRY(ll_split_resolve(&row.split, &candidate.options, ll_topology_devices(&row.topology)));
    LL_TRY(ll_row_devices_check(&row, arena));
    LL_EACH (cause, row.causes)
        if (cause->code == LL_TOPOLOGY_HAS_NO_RANKS)
            return ll_fail(LL_EUSAGE, "%s", cause->text);
    it->device = row.device;
    out->device.name = row.device->name;
    out->device.capability = ll_chip_capability(row.device->chip);
    out->device.capacity = row.device->capacity;
    out->device.driver = out->device.driver ? out->device.driver : row.device->driver;
    out->hosts = row.topology.hosts;
    out->per_host = row.topology.per_host;
    out->tp = row.split.tp;
    out->pp = row.split.pp;
    out->dp = row.split.dp;
    return ll_arena_status(arena);
}

/* The image is run by its id, so that a tag cannot move between the listing of its files and the rehearsal. */
static ll_status find_image(ll_strings *python, ll_rehearsing *it)
{
    ll_arena *arena = it->job.call->arena;
    const char *client = ll_call_flag(it->job.call, "docker");
    ll_image image;
    if (client && !ll_matches_any(arena, ll_path_name(client), "docker podman nerdctl"))
        return ll_fail(LL_EUSAGE, "--docker takes docker, podman or nerdctl, or the path of one, not '%s'", client);
    if (ll_executable_find(&client, arena, client ? client : "docker") != LL_OK)
        return ll_fail(LL_ENOTFOUND, "there is no program to run the image with; name one with --docker");
    LL_PUSH(arena, it->plan.process.command, client);
    LL_TRY(ll_container_inspect(&image, arena, &(ll_container_command){.client = it->plan.process.command}, it->image));
    it->plan.image = ll_format(arena, "sha256:%s", ll_runtime_primary(&image.fact.digests)->hex);
    it->plan.variables = it->job.assigned;
    *python = ll_rehearsal_image_python(arena, &it->plan);
    return LL_OK;
}

static ll_status find_python(ll_strings *python, ll_rehearsing *it)
{
    ll_call *call = it->job.call;
    ll_strings command = {0};
    LL_EACH (word, it->job.process.command)
        LL_PUSH(call->arena, command, *word);
    if (!command.items)
        return ll_fail_memory();
    if (ll_call_flag(call, "python"))
        *python = ll_probe_python(call);
    else if (ll_executable_find(&command.items[0], call->arena, command.items[0]) != LL_OK)
        return ll_fail(LL_ENOTFOUND, "%s; or name %s's Python with --python, or its image with --image",
                       ll_format(call->arena, "%s", ll_error()), it->engine->title);
    else
        LL_TRY(ll_executable_python(python, call->arena, &command));
    LL_TRY(ll_executable_find(&python->items[0], call->arena, python->items[0]));
    it->plan.process.command = *python;
    return LL_OK;
}

static json_t *request_json(ll_arena *arena, const ll_rehearsing *it)
{
    const ll_rehearsal *rehearsal = &it->rehearsal;
    const ll_device *device = it->device;
    const char *name = device->model
                           ? device->model
                           : ll_format(arena, "NVIDIA %s", ll_upper(arena, ll_swap(arena, device->name, '-', ' ')));
    return json_pack("{ss so s{so si so sb} so so so?}", "engine", it->engine->name, "arguments",
                     ll_json_strings(&it->words), "device", "name", ll_json_text(name), "capability",
                     (int)ll_chip_capability(device->chip), "total_bytes", ll_json_integer(device->capacity.high),
                     "unified", device->unified_memory, "hosts", ll_json_integer(rehearsal->hosts), "devices_per_host",
                     ll_json_integer(rehearsal->per_host), "driver", ll_json_text(rehearsal->device.driver));
}

/* The error is shown with the names that the user gave, in place of the copies' paths. */
static ll_status read_reply(ll_rehearsing *it, ll_span text)
{
    ll_arena *arena = it->job.call->arena;
    json_t *json = NULL;
    ll_rehearsal_reply reply;
    LL_TRY(ll_json_parse(&json, arena, text));
    json_t *error = json_object_get(json_object_get(json, "error"), "text");
    if (json_is_string(error)) {
        const char *said = NULL;
        LL_TRY(ll_redact(&said, arena, ll_span_of(json_string_value(error))));
        for (size_t i = 0; i < it->plan.copies.count; i++)
            said = ll_replace(arena, said, ll_format(arena, LL_REHEARSAL_FOLDER "/%zu/", i), "");
        if (json_string_set(error, said) != 0)
            return ll_fail_memory();
    }
    LL_TRY(ll_rehearsal_reply_read(&reply, arena, json));
    it->rehearsal.reply = reply;
    if (!it->engine->is_probed) /* the listing of files gives only a probed engine's version */
        it->rehearsal.runtime.version = json_string_value(json_object_get(json, "version"));
    return LL_OK;
}

/* A record has each flag and value in one spelling, so it would also stand for the command that mends this one. */
static const char *respelled_word(const ll_rehearsing *it)
{
    ll_arena *arena = it->job.call->arena;
    ll_strings quoted = ll_split(arena, it->rehearsal.reply.error, " '=:"), kept = {0};
    ll_settings flags = ll_settings_split(arena, &it->rehearsal.flags);
    LL_EACH (flag, flags) {
        bool is_switch = ll_matches_any(arena, flag->value, "true false");
        ll_strings values = ll_split(arena, is_switch ? "" : flag->value, " ='");
        LL_PUSH(arena, kept, ll_format(arena, "--%s%s", ll_equal(flag->value, "false") ? "no-" : "", flag->name));
        LL_EACH (value, values)
            LL_PUSH(arena, kept, *value);
    }
    LL_EACH (word, it->words) {
        ll_strings pieces = ll_split(arena, *word, "=");
        LL_EACH (piece, pieces) {
            const char *read = ll_word_is_flag(*piece) ? ll_swap(arena, *piece, '_', '-') : *piece;
            if (ll_strings_have(&quoted, read) && !ll_strings_have(&kept, read))
                return *piece;
        }
    }
    return NULL;
}

/* Why the engine's own answer does not stand, or NULL. */
static const char *doubt_about(const ll_rehearsing *it)
{
    ll_arena *arena = it->job.call->arena;
    const ll_rehearsal *ran = &it->rehearsal;
    const ll_rehearsal_reply *reply = &ran->reply;
    const ll_rehearsed_figures *figures = &reply->figures;
    if (reply->outcome == LL_REHEARSAL_INCONCLUSIVE)
        return reply->doubt ? reply->doubt : "it ended without an answer";
    if (it->engine->is_probed && it->job.target != LL_BUILT_FOR_CUDA)
        return "this vLLM is not built for NVIDIA GPUs";
    if (ll_rehearsing_confirm_files(it) != LL_OK || (!it->image && ll_job_confirm_runtime(&it->job) != LL_OK))
        return ll_format(arena, "%s", ll_error());
    if (reply->outcome == LL_REHEARSAL_PASSED && !ll_rehearsal_has_figures(ran))
        return "its reply lacks the model's widths";
    if (reply->outcome == LL_REHEARSAL_PASSED)
        return figures->tp == ran->tp && figures->pp == ran->pp && figures->dp == ran->dp
                   ? NULL
                   : ll_format(arena, "%s chose other parallel sizes than its flags give", it->engine->title);
    const char *respelled = ll_equal(reply->step, "arguments") ? respelled_word(it) : NULL;
    if (respelled)
        return ll_format(arena, "%s did not take %s as it is written, and may take another spelling", it->engine->title,
                         respelled);
    LL_EACH (name, it->unbound)
        if (strstr(reply->error, *name))
            return ll_format(arena, "the error names %s, which a rehearsal does not take into account", *name);
    return NULL;
}

static ll_status conclude(ll_rehearsing *it, const ll_rehearsal_output *output)
{
    ll_arena *arena = it->job.call->arena;
    ll_rehearsal *out = &it->rehearsal;
    ll_mint *mint = &it->job.output.mint;
    const char *unread =
        read_reply(it, output->reply) == LL_OK ? NULL : ll_format(arena, "its reply could not be read: %s", ll_error());
    out->doubt = output->trouble ? output->trouble : unread ? unread : doubt_about(it);
    out->outcome = out->doubt ? LL_REHEARSAL_INCONCLUSIVE : out->reply.outcome;
    const char *reply = NULL;
    LL_TRY(ll_redact(&reply, arena, output->reply));
    LL_TRY(output->log.size ? ll_mint_carrier(&out->log, mint, output->log) : LL_OK);
    return *reply ? ll_mint_carrier(&out->raw_reply, mint, ll_span_of(reply)) : LL_OK;
}

static ll_status identify(void *context, ll_meanwhile meanwhile)
{
    ll_rehearsing *it = context;
    const ll_launch *asked = &it->job.launch;
    it->job.while_listing = meanwhile;
    LL_TRY(ll_job_identify(&it->job, &it->python));
    it->rehearsal.runtime = asked->runtime;
    it->rehearsal.runtime.server = asked->server;
    it->rehearsal.runtime_cuda = asked->runtime_cuda;
    it->rehearsal.model = asked->model;
    it->rehearsal.flags = asked->flags;
    it->rehearsal.env = asked->env;
    it->rehearsal.inherited = asked->inherited;
    return LL_OK;
}

static ll_status run(ll_call *call)
{
    ll_rehearsing it = {.plan = {.identify = identify, .context = &it}};
    ll_rehearsal_output output;
    LL_TRY(read_flags(&it, call));
    LL_TRY(ll_job_begin(&it.job, call, "rehearse"));
    LL_TRY(read_command(&it));
    LL_TRY(find_devices(&it));
    it.plan.process = (ll_supervised){.secrets = it.job.process.secrets,
                                      .limit_ms = it.job.process.limit_ms,
                                      .echo = ll_call_flag(call, "verbose") ? ll_print_aside : discard};
    LL_TRY(it.image ? find_image(&it.python, &it) : find_python(&it.python, &it));
    LL_TRY(ll_rehearsing_read_files(&it));
    if (isatty(STDERR_FILENO))
        ll_print_notice(ll_format(
            call->arena, "hashing the runtime and starting %s, which can take a few minutes; --verbose shows its log",
            it.engine->title));
    LL_TRY(ll_json_keep(&it.plan.request, call->arena, request_json(call->arena, &it)));
    LL_TRY(ll_rehearsal_run(&output, call->arena, &it.plan));
    if (!output.identified)
        return ll_rehearsing_abandon(&it, output.trouble);
    LL_TRY(conclude(&it, &output));
    return ll_rehearsing_finish(&it);
}

const ll_command ll_rehearse_command = {
    .name = "rehearse",
    .usage = "--on TOPOLOGY [--python PATH | --image IMAGE] -- [NAME=VALUE ...] {vllm|sglang} serve MODEL [FLAGS]",
    .summary = "have your own vLLM or SGLang load a model on imitated GPUs, with no GPU and no weights",
    .about = "The engine itself reads the flags, the config and the tokenizer, chooses its backends and builds the "
             "model from the\n"
             "headers of its files. vLLM also plans the KV cache. No kernel runs. The exit code is 0 if all that "
             "passed, 20 if the\n"
             "engine rejected the deployment, and 10 if the result says nothing about it, as after a time-out.",
    .flags =
        (const ll_flag[]){
            {"on", "TOPOLOGY", "the GPUs to imitate, as for `loadline check`, such as 2xh100-80gb"},
            {"driver", "VERSION", "the NVIDIA driver to imitate (default: one that is new enough)"},
            {"python", "PATH", "the engine's Python or its environment (default: the command's)"},
            {"image", "IMAGE", "rehearse in this image, which must have been pulled"},
            {"docker", "PATH", "docker, podman or nerdctl, to run that image with (default: docker)"},
            {"timeout", "TIME", "stop the engine this long after its start, as in 45s (default: 30m)"},
            {"memory", "SIZE", "stop the engine if it takes more of this machine's memory (default: 16GiB)"},
            {"verbose", NULL, "show the engine's log on standard error"},
            {"image-config", "DIGEST", "the id of the image that this runs in (not verified)"},
            {"image-manifest", "DIGEST", "the digest that the image was pulled by (not verified)"},
            {0}},
    .most_operands = SIZE_MAX, /* so that a forgotten -- can be named */
    .takes_rest = true,
    .run = run,
};
