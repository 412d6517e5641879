#include "base/file.h"
#include "base/text.h"
#include "cli/common/print.h"
#include "cli/mint/output.h"
#include "cli/mint/scope.h"
#include "cli/probe/commands.h"
#include "cli/probe/runtime_request.h"
#include "deploy/engine_flags.h"
#include "probes/runtime/container.h"
#include "receipts/capability.h"
#include "rules/engine/release.h"
#include "rules/scope.h"

#include <unistd.h>

enum {
    COLUMN = 28,
    USUAL_SECONDS = 900,
    MOST_SECONDS = 86400
};

static ll_status read_python(ll_python *out, const ll_call *call)
{
    uint64_t seconds = 0;
    if (ll_call_flag(call, "python") && call->rest.count)
        return ll_fail(LL_EUSAGE, "give --python or a command after --, not both");
    for (size_t i = 1; i < call->rest.count; i++)
        if (ll_equal(call->rest.items[i], "serve") && ll_equal(ll_path_name(call->rest.items[i - 1]), "vllm"))
            return ll_fail(LL_EUSAGE, "after -- goes a command that starts Python, not vllm serve; put the model and "
                                      "its flags before the --");
    if (ll_container_parse(call->arena, &call->rest).terminal)
        return ll_fail(LL_EUSAGE,
                       "the script reaches the container through a pipe, so its command takes -i without -t");
    LL_TRY(ll_call_timeout(&seconds, call, USUAL_SECONDS, MOST_SECONDS));
    *out = (ll_python){.command = call->rest.count ? call->rest : ll_probe_python(call), .limit_ms = seconds * 1000};
    return ll_probe_image(&out->image, call);
}

/* Variables that reach the runtime by themselves steer it as much as those of --env, so they are in the scope too. */
static ll_status read_options(ll_options *out, const ll_call *call, const ll_python *python)
{
    ll_container_command container = ll_container_parse(call->arena, &python->command);
    ll_strings variables = container.environment, given = ll_call_flags(call, "env");
    for (char *const *entry = environ; !container.image_at && *entry; entry++)
        if (ll_starts_with(*entry, "VLLM_"))
            LL_PUSH(call->arena, variables, *entry);
    LL_EACH (assignment, given)
        LL_PUSH(call->arena, variables, *assignment);
    return ll_server_options(out, call->arena, LL_SERVER_VLLM, &call->engine_flags, &variables, ".");
}

static void print_identity(ll_buffer *out, const ll_answer *answer)
{
    static const char *const kinds[LL_RUNTIME_DIGEST_KINDS] = {"config id", "manifest", "installed files"};
    ll_arena *arena = out->arena;
    const ll_runtime_fact *fact = &answer->identity.fact;
    ll_lineage lineage = {0};
    ll_lineage_add(&lineage, arena, fact);
    ll_buffer_printf(out, "Runtime %.12s: %s\n\n", ll_runtime_primary(&fact->digests)->hex,
                     answer->identity.packages.count ? ll_join(arena, &answer->identity.packages, ", ")
                                                     : "no versions were read");
    for (size_t kind = 0; kind < LL_RUNTIME_DIGEST_KINDS; kind++)
        if (ll_digest_is_set(&fact->digests.of[kind]))
            ll_print_item(out, kinds[kind], COLUMN, ll_format(arena, "sha256:%s", fact->digests.of[kind].hex));
    if (ll_digest_is_set(&fact->python_source))
        ll_print_item(out, "source", COLUMN, ll_lineage_text(arena, &lineage));
}

static void print_reading(ll_buffer *out, const ll_reading *reading)
{
    ll_buffer text = {.arena = out->arena};
    if (!ll_equal(reading->of, LL_OF_ANYTHING))
        ll_buffer_printf(&text, "%s: ", reading->of);
    ll_buffer_puts(&text, ll_outcome_name(reading->outcome));
    if (reading->capability)
        ll_buffer_printf(&text, " on %s", ll_capability_text(out->arena, reading->capability));
    if (reading->fallback)
        ll_buffer_puts(&text, ", for information only");
    if (reading->detail)
        ll_buffer_printf(&text, " (%s)", reading->detail);
    ll_print_item(out, ll_question_names[reading->question], COLUMN, ll_buffer_text(&text));
}

static void print(ll_buffer *out, const ll_answers *answers, const ll_python_run *run)
{
    LL_EACH (answer, *answers) {
        if (answer->form == LL_ANSWER_IDENTITY)
            print_identity(out, answer);
        else if (answer->form == LL_ANSWER_READING)
            print_reading(out, &answer->reading);
        else
            ll_print_item(out, ll_question_names[answer->roster.question], COLUMN,
                          ll_plural(out->arena, answer->roster.names.count, "name"));
    }
    LL_EACH (note, run->notes)
        ll_print_item(out, "note", COLUMN, *note);
}

/* An inspected image's own variables are part of it. A pod's or a remote shell's are options of this one run. */
static ll_strings inherited_variables(ll_arena *arena, const ll_python *python, const ll_python_run *run)
{
    bool inspected = ll_container_parse(arena, &python->command).image_at && ll_runtime_is_image(&run->fact.digests);
    return inspected ? (ll_strings){0} : ll_runtime_variables(arena, run);
}

static void print_scope(ll_buffer *out, const ll_inquiry *inquiry)
{
    ll_settings variables = ll_scope_environment(out->arena, &inquiry->options);
    ll_buffer text = {.arena = out->arena};
    ll_buffer_puts(&text, "the answers about this model hold only for a check with");
    LL_EACH (variable, variables)
        ll_buffer_printf(&text, " --env %s=%s", variable->name, ll_shell_word(out->arena, variable->value));
    if (variables.count && inquiry->request.wanted.count)
        ll_print_item(out, "note", COLUMN, ll_buffer_text(&text));
}

static ll_status run(ll_call *call)
{
    ll_inquiry inquiry = {0};
    ll_python *python = &inquiry.request.python;
    ll_probe_output output;
    ll_answers answers;
    ll_python_run asked;
    LL_TRY(read_python(python, call));
    LL_TRY(read_options(&inquiry.options, call, python));
    LL_TRY(ll_inquiry_prepare(&inquiry, call->arena,
                              call->operands.count ? call->operands.items[0] : inquiry.options.model));
    LL_TRY(ll_probe_begin(&output, call, "runtime"));
    if (isatty(STDERR_FILENO))
        ll_print_notice("reading every installed file and importing vLLM, which can take a minute");
    LL_TRY(ll_runtime_ask(&asked, call->arena, &inquiry.request));
    ll_strings inherited = inherited_variables(call->arena, python, &asked);
    LL_TRY(ll_inquiry_scope(&inquiry, call->arena, &inherited));
    LL_TRY(ll_mint_runtime(&answers, &output.mint, &asked, &inquiry.request));
    print(&output.report, &answers, &asked);
    print_scope(&output.report, &inquiry);
    ll_print_item(
        &output.report, "once imported", COLUMN,
        ll_format(call->arena, "check it with --runtime %.12s", ll_runtime_primary(&asked.fact.digests)->hex));
    return ll_probe_finish(&output, call);
}

const ll_command ll_runtime_command = {
    .name = "runtime",
    .usage = "[MODEL] [--python PATH] [vLLM's own flags]\n[MODEL] [vLLM's own flags] -- docker run --rm -i --gpus all "
             "IMAGE python3",
    .summary = "ask an installed vLLM what it registers, accepts and has kernels for",
    .about = "Runs a script in the runtime's own Python: --python, the command after --, or python3. It records the "
             "digest of\n"
             "the installed files, the architecture registry, the quantization modules and handlers, and the dense "
             "helpers.\n"
             "With a MODEL it also asks whether its quantization config is accepted, and which kernel the runtime "
             "picks for\n"
             "its experts on this GPU. Only the model's configs are read, and its own code is never run.",
    .flags = (const ll_flag[]){LL_RUNTIME_FLAGS,
                               {"env", "NAME=VALUE", "one of the engine's environment variables; may be repeated"},
                               {"timeout", "TIME",
                                "stop the runtime after this long, and keep what it has answered (default: 15m)"},
                               {0}},
    .most_operands = 1,
    .takes_engine_flags = true,
    .takes_rest = true,
    .run = run,
};
