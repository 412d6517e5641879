#include "core/diagnosis.h"

#include "base/text.h"
#include "core/fixes.h"
#include "deploy/pasted.h"
#include "probes/log/log.h"
#include "rules/rulebook.h"

#include <inttypes.h>
#include <string.h>

enum {
    MOST_FIXES = 6, /* to choose among, since some would undo the log's own remedy */
    HUB_WAIT = 30 * 1000
};

/* One failed start while it is corrected. */
typedef struct {
    ll_arena *arena;
    const ll_engine_run *run;
    const ll_engine_kind *engine;
    ll_overrides given; /* with the log's command, runtime and GPU where the user gave none */
    ll_request request; /* that command as read */
    const char *unread; /* why it could not be; or NULL */
    ll_maybe gpus;
    ll_log_advice advice;
    ll_correction *out;
} correcting;

/* A pasted error names no engine. Unless the user does, only words that no other program prints are taken for one's. */
static ll_status read_excerpt(const ll_engine_run **out, ll_arena *arena, const ll_log_file *file,
                              const ll_overrides *given)
{
    ll_request request = {.folder = "."};
    ll_engine_runs runs;
    if (given->runtime && ll_release_named(arena, given->runtime).version)
        request.server = ll_release_named(arena, given->runtime).server;
    else if (given->command.count)
        (void)ll_pasted_read(&request, arena, &given->command); /* its error is told later */
    LL_TRY(ll_log_read_excerpt(&runs, arena, file->text, request.server));
    ll_failure_kind kind = runs.count ? runs.items[0].failure.kind : LL_FAILURE_NONE;
    bool telling = ll_failure_blame(kind) == LL_BLAME_SUBJECT || kind == LL_FAILURE_FREE_MEMORY;
    *out = runs.items;
    return kind && (telling || given->runtime || given->command.count) ? LL_OK : ll_log_file_require_runs(file);
}

static bool was_restarted(const ll_engine_runs *runs, const ll_engine_run *run)
{
    for (const ll_engine_run *later = run + 1; later < runs->items + runs->count; later++)
        if (later->stage >= LL_STAGE_READY && (!run->model || ll_equal(run->model, later->model)))
            return true;
    return false;
}

/* The last failure that no later start got past; else the last start that got furthest. */
static void choose_start(ll_diagnosis *out, const ll_engine_runs *runs)
{
    const ll_engine_run *failed = NULL, *furthest = runs->items;
    LL_EACH (run, *runs) {
        failed = run->failure.kind && !was_restarted(runs, run) ? run : failed;
        furthest = ll_min(run->stage, LL_STAGE_READY) >= ll_min(furthest->stage, LL_STAGE_READY) ? run : furthest;
    }
    out->run = failed ? failed : furthest;
    LL_EACH (run, *runs)
        if (run->failure.kind && run != out->run)
            out->other_failure = run;
}

static const char *as_text(ll_arena *arena, const ll_strings *words)
{
    ll_strings quoted = {0};
    LL_EACH (word, *words)
        LL_PUSH(arena, quoted, ll_shell_word(arena, *word));
    return ll_join(arena, &quoted, " ");
}

static uint64_t ranks_of(const ll_engine_run *run)
{
    bool undefined = false;
    const ll_run_options *options = &run->options;
    uint64_t ranks =
        ll_mul(&undefined, ll_mul(&undefined, ll_or(options->tp, 1), ll_or(options->pp, 1)), ll_or(options->dp, 1));
    return undefined ? 1 : ll_max(ranks, 1);
}

/* A bare kind of GPU means as many of it as the start had ranks. */
static ll_status find_gpus(correcting *job)
{
    const ll_catalog *catalog = NULL;
    ll_topology topology = {.device = job->run->device};
    LL_TRY(ll_rulebook_catalog(&catalog));
    if (job->given.on && ll_topology_parse(&topology, job->arena, job->given.on) != LL_OK)
        return ll_wrap(LL_EUSAGE, "--on");
    const ll_device *device = topology.device ? ll_catalog_find(catalog, topology.device) : NULL;
    if (topology.counted)
        job->gpus = ll_some(ll_topology_devices(&topology));
    else if (device)
        job->given.on = ll_format(job->arena, "%" PRIu64 "x%s", ranks_of(job->run), device->name);
    return LL_OK;
}

static const char *long_name(const correcting *job, const char *name)
{
    return job->engine->flags.long_name ? job->engine->flags.long_name(job->arena, name) : name;
}

static ll_status find_advice(correcting *job, ll_span text, bool all_given)
{
    ll_arena *arena = job->arena;
    ll_failed_start start = {text, job->run, .all_given = all_given && !job->unread, job->engine->flags.tp,
                             job->engine->flags.pp};
    LL_EACH (flag, job->request.flags)
        LL_PUSH(arena, start.given,
                (ll_log_value){ll_swap(arena, long_name(job, flag->name), '-', '_'),
                               ll_starts_with(flag->name, "no-") ? "false" : flag->value});
    if (job->gpus.known)
        LL_PUSH(arena, start.given, (ll_log_value){"gpus", ll_format(arena, "%" PRIu64, job->gpus.value)});
    LL_TRY(ll_log_advice_find(&job->advice, arena, &start));
    LL_EACH (edit, job->advice.edits)
        ll_settings_put(edit->action == LL_EDIT_VARIABLE ? &job->out->changes.variables : &job->out->changes.flags,
                        arena, edit->name, edit->value);
    job->out->action = job->advice.action;
    return LL_OK;
}

/* A new variable can go in front only of a command that is the engine's own, with no container or wrapper. */
static void write_command(correcting *job)
{
    ll_correction *out = job->out;
    const ll_changes flags = {.flags = out->changes.flags};
    const char *text = NULL, *why = job->unread;
    if (!why && ll_corrected_command(&text, job->arena, &job->request, &job->given, &flags) != LL_OK)
        why = ll_format(job->arena, "%s", ll_error());
    bool bare = text && ll_command_may_start(ll_copy(job->arena, text, strcspn(text, " ")));
    LL_EACH (variable, out->changes.variables)
        text = bare ? ll_format(job->arena, "%s=%s %s", variable->name, variable->value, text) : NULL;
    out->command = text;
    if (!text)
        out->unchecked =
            ll_format(job->arena, "Make this change by hand, since the command could not be rewritten%s%s.",
                      why ? ": " : "", why ? why : "");
}

/* *out stays NULL, and the correction says why, if the model or something else that a check needs is not at hand. */
static ll_status judge(ll_judging **out, correcting *job, const ll_strings *command)
{
    ll_check_request request = {.given = job->given, .session.temporary_key = true};
    ll_judging *judging = ll_arena_alloc(job->arena, 1, sizeof *judging);
    if (!judging)
        return ll_fail_memory();
    request.given.command = *command;
    if (ll_judging_run(judging, job->arena, &request) != LL_OK)
        job->out->unchecked = ll_format(job->arena, "The check could not run: %s.", ll_error());
    else if (judging->cases.items[0].candidate.checkpoint.kind == LL_CHECKPOINT_UNRECORDED)
        job->out->unchecked = "The model is not at hand. If you have it in a folder, name that with --model.";
    else
        *out = judging;
    return ll_arena_status(job->arena);
}

/* The search knows nothing of the log, so it may not undo what the log called for, nor take more of a full GPU. */
static bool is_consistent(const correcting *job, const ll_fix *fix)
{
    const ll_engine_kind *engine = job->engine;
    /* Mere doubt about a change from the log's own figures is no reason to ask for more GPUs. */
    if (fix->more_gpus && job->out->checked && job->out->outlook.answer == LL_OUTLOOK_UNSURE && !job->advice.is_guess)
        return false;
    LL_EACH (change, fix->changes.flags)
        LL_EACH (made, job->out->changes.flags)
            if (ll_equal(change->name, made->name) && !ll_equal(made->name, engine->flags.context) &&
                !ll_equal(made->name, engine->flags.tp) && !ll_equal(made->name, engine->flags.pp))
                return false;
    return !fix->other_hosts;
}

/* Adds the best fix of a judged command to the correction, if it needs one and there is one. */
static ll_status add_fix(bool *added, correcting *job, ll_judging *judging)
{
    ll_correction *out = job->out;
    ll_fixes fixes;
    LL_TRY(ll_fixes_find(&fixes, job->arena, judging, judging->cases.items, MOST_FIXES));
    LL_EACH (fix, fixes.options) {
        if (*added || !is_consistent(job, fix))
            continue;
        LL_EACH (change, fix->changes.flags)
            ll_settings_put(&out->changes.flags, job->arena, change->name, change->value);
        LL_EACH (change, fix->changes.variables)
            ll_settings_put(&out->changes.variables, job->arena, change->name, change->value);
        *out = (ll_correction){out->changes, fix->command, fix->gives_up, fix->on, true, fix->outlook, NULL, NULL};
        *added = true;
    }
    return LL_OK;
}

/* Where the log's figures show no sure change, a search from the model's own sizes does better. */
static ll_status search_first(bool *found, correcting *job)
{
    ll_judging *judging = NULL;
    ll_changes guessed = job->out->changes;
    LL_TRY(judge(&judging, job, &job->given.command));
    job->out->changes = (ll_changes){0};
    LL_TRY(judging ? add_fix(found, job, judging) : LL_OK);
    job->out->changes = *found ? job->out->changes : guessed;
    job->out->unchecked = *found || !job->out->command ? NULL : job->out->unchecked;
    return LL_OK;
}

static ll_status check(void *argument)
{
    correcting *job = argument;
    ll_correction *out = job->out;
    ll_judging *judging = NULL;
    bool found = false;
    if (job->advice.of_sizing && (job->advice.is_guess || !job->advice.edits.count))
        LL_TRY(search_first(&found, job));
    if (found || !out->command || out->unchecked)
        return LL_OK;
    LL_TRY(judge(&judging, job, &(ll_strings){&out->command, 1, 0}));
    if (!judging)
        return LL_OK;
    out->checked = true;
    out->outlook = judging->cases.items[0].outlook;
    LL_TRY(add_fix(&found, job, judging));
    if (found)
        out->action = ll_format(
            job->arena, "The change that the log calls for may not be enough, so this goes further. %s", out->action);
    return LL_OK;
}

static const char *check_command(const correcting *job)
{
    ll_arena *arena = job->arena;
    const ll_overrides *given = &job->given;
    const ll_settings *changed = &job->out->changes.flags;
    bool undefined = false;
    const char *tp = job->engine->flags.tp, *pp = job->engine->flags.pp;
    const ll_run_options *before = &job->run->options;
    uint64_t ranks = !tp ? 1
                         : ll_mul(&undefined, ll_settings_count_or(changed, tp, ll_or(before->tp, 1)),
                                  ll_settings_count_or(changed, pp, ll_or(before->pp, 1)));
    ranks = ll_mul(&undefined, ranks, ll_or(before->dp, 1));
    return ll_format(arena, "loadline check%s%s --on %s%s%s -- %s", given->model ? " " : "",
                     given->model ? ll_shell_word(arena, given->model) : "",
                     given->on ? ll_shell_word(arena, given->on) : ll_format(arena, "%" PRIu64 "xGPU", ranks),
                     given->runtime ? " --runtime " : "", given->runtime ? ll_shell_word(arena, given->runtime) : "",
                     job->out->command);
}

static ll_status correct(ll_diagnosis *out, correcting *job, ll_span text)
{
    ll_arena *arena = job->arena;
    ll_correction *correction = job->out;
    ll_caller caller = *ll_caller_current();
    bool has_model = out->model || ll_settings_get(&job->request.flags, "model") || out->logged.whole;
    if (!job->given.runtime && job->run->version && job->engine->assess)
        job->given.runtime = ll_format(arena, "%s@%s", job->engine->name, job->run->version);
    LL_TRY(find_advice(job, text, out->logged.whole));
    out->cause = job->advice.cause;
    if (job->advice.edits.count && has_model)
        write_command(job);
    else if (job->advice.edits.count)
        correction->unchecked = "The log does not show the command. Give it after --, and it will be corrected.";
    correction->on = job->given.on;
    caller.deadline = caller.deadline ? caller.deadline : ll_now() + HUB_WAIT;
    if (job->given.on && has_model && !job->unread)
        LL_TRY(ll_caller_run(&caller, check, job));
    else if (correction->command)
        correction->unchecked = "The log does not name the GPU. Give it with --on, as in --on h100-80gb.";
    if (correction->command && !correction->checked)
        correction->check = check_command(job);
    return LL_OK;
}

ll_status ll_diagnose(ll_diagnosis *out, ll_arena *arena, const ll_log_file *file, const ll_overrides *given)
{
    *out = (ll_diagnosis){.engine_assumed = !file->runs.count};
    if (file->runs.count)
        choose_start(out, &file->runs);
    else
        LL_TRY(read_excerpt(&out->run, arena, file, given));
    ll_engine_run named = *out->run;
    correcting job = {arena, out->run, ll_engines[named.server], *given, {.folder = "."}, .out = &out->correction};
    uint64_t after = file->runs.count && out->run != file->runs.items ? out->run[-1].last_line : 0;
    out->model = named.model = named.model ? named.model : given->model;
    LL_TRY(find_gpus(&job));
    LL_TRY(ll_log_command_read(&out->logged, arena, file->text, &named, after));
    if (given->command.count)
        out->logged = (ll_logged_command){.words = given->command, .whole = true};
    else /* as one text, so that no word of the log is taken for a shell's operator */
        LL_PUSH(arena, job.given.command, as_text(arena, &out->logged.words));
    if (ll_pasted_read(&job.request, arena, &job.given.command) != LL_OK)
        job.unread = ll_format(arena, "%s", ll_error());
    else if (job.request.server != named.server)
        return ll_fail(LL_EUSAGE, "the log is of %s, but the command starts %s", job.engine->title,
                       ll_engines[job.request.server]->title);
    LL_TRY(named.failure.kind ? correct(out, &job, file->text) : LL_OK);
    return ll_arena_status(arena);
}
