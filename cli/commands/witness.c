#include "base/file.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "cli/witness/view.h"

enum {
    EXIT_WITNESS_FAILED = 30,
    EXIT_CONTROL_FAILED = 31
};

enum {
    TEXT,
    JSON,
    JUNIT,
    GITHUB
};

/* *junit is the file for a JUnit report beside what is printed, or NULL. */
static ll_status read_format(size_t *out, const char **junit, const ll_call *call)
{
    static const char *const names[] = {"text", "json", "junit", "github"};
    *out = call->json ? JSON : TEXT;
    LL_TRY(ll_flag_choice(out, call, "format", names, LL_COUNT(names)));
    if (call->json && *out != JSON)
        return ll_fail(LL_EUSAGE, "--json and --format %s ask for two formats", names[*out]);
    if (ll_equal(ll_call_flag(call, "junit"), "-"))
        return ll_fail(LL_EUSAGE, "--junit takes a plain file; --format junit prints the report");
    return ll_flag_output(junit, call, "junit");
}

static ll_status write_junit(ll_arena *arena, const ll_suite_result *result, const char *path)
{
    ll_buffer report = {.arena = arena};
    ll_suite_print_junit(&report, result);
    LL_TRY(ll_arena_status(arena));
    return ll_file_write(arena, path, ll_buffer_span(&report), 0644, LL_FILE_REPLACE);
}

/* Or the report of an earlier run would stand for this one. */
static ll_status fail_in_junit(const ll_call *call, ll_status status, const char *path)
{
    const char *why = ll_format(call->arena, "%s", ll_error());
    ll_buffer report = {.arena = call->arena};
    if (!path)
        return status;
    ll_suite_print_junit_error(&report, call->operands.items[0], why);
    LL_TRY_IN(ll_file_write(call->arena, path, ll_buffer_span(&report), 0644, LL_FILE_REPLACE), "%s", why);
    return ll_fail(status, "%s", why);
}

static ll_status run(ll_call *call)
{
    ll_call judging = *call;
    ll_suite suite;
    ll_suite_result result;
    json_t *json = NULL;
    size_t form = TEXT;
    const char *junit = NULL;
    judging.operands = (ll_strings){0}; /* there, an operand is a model */
    LL_TRY(read_format(&form, &junit, call));
    ll_status status = ll_suite_read(&suite, &judging, call->operands.items[0]);
    status = status == LL_OK ? ll_suite_try(&result, &judging, &suite) : status;
    if (status == LL_OK && !result.failed && !result.controls_failed)
        status = ll_judging_audit(&result.job);
    if (status != LL_OK)
        return fail_in_junit(call, status, junit);
    call->exit_code = result.failed ? EXIT_WITNESS_FAILED : result.controls_failed ? EXIT_CONTROL_FAILED : 0;
    LL_TRY(junit ? write_junit(call->arena, &result, junit) : LL_OK);
    if (form == JSON) {
        LL_TRY(ll_suite_json(&json, &result));
        return ll_call_print_json(call, json);
    }
    (form == JUNIT    ? ll_suite_print_junit
     : form == GITHUB ? ll_suite_print_github
                      : ll_suite_print)(&call->out, &result);
    return LL_OK;
}

const ll_command ll_witness_command = {
    .name = "witness",
    .usage = "FILE",
    .summary = "run a suite of expected verdicts, and test that each can fail",
    .about =
        "Checks each expectation (a witness) of a YAML suite. Then it applies each of that witness's controls: a "
        "change\n"
        "under which the expectation must fail, which shows that the test is not passing by accident.\n"
        "\n"
        "It exits 0 if all is as the suite says, 30 if a witness failed, and 31 if a control did not make its witness\n"
        "fail, changed nothing or could not be applied. 1 is an error, as for a suite that expects nothing, and 2 is\n"
        "wrong usage.",
    .flags = (const ll_flag[]){{"format", "text|json|junit|github",
                                "what to print (default: text); github adds annotations"},
                               {"junit", "FILE", "also write a JUnit report to this file"},
                               LL_EVIDENCE_FLAG,
                               {"on", "TOPOLOGY", "the GPUs of every deployment, whatever the suite says"},
                               {"runtime", "R", "the runtime of every deployment, whatever the suite says"},
                               LL_ASSUME_FLAG,
                               LL_ENV_FLAG,
                               LL_MOUNT_FLAG,
                               LL_AT_FLAG,
                               {0}},
    .fewest_operands = 1,
    .most_operands = 1,
    .run = run,
};
