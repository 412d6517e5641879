#include "base/file.h"
#include "base/process.h"
#include "tests/unit/support.h"

#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

static ll_process_result shell(const char *script, ll_process process)
{
    process.command = ll_split(arena, "sh -c", " ");
    LL_PUSH(arena, process.command, script);
    ll_process_result result;
    assert_ok(ll_process_run(&result, arena, &process));
    return result;
}

/* A killed orphan may linger as a zombie, where nothing reaps it. */
static bool dies(const char *id)
{
    const char *path = ll_format(arena, "/proc/%s/stat", ll_trim(arena, id));
    for (int tries = 0; tries < 1000; tries++, usleep(10000)) {
        ll_span about;
        if (ll_file_read(&about, arena, path, 4096) != LL_OK || strstr(about.data, ") Z "))
            return true;
    }
    return false;
}

DEFINE_TEST(streams_and_the_exit_status_are_kept_apart)
{
    ll_process_result result = shell("cat; echo oops >&2; exit 3", (ll_process){.input = ll_span_of("hello")});
    assert_string_equal(result.output.data, "hello");
    assert_string_equal(result.errors.data, "oops\n");
    assert_false(ll_process_succeeded(&result));
    assert_string_equal(ll_process_ending_text(arena, &result), "exited with status 3");
}

DEFINE_TEST(input_larger_than_a_pipe_passes_whether_or_not_it_is_read)
{
    ll_span input = {ll_arena_alloc(arena, LL_MIB, 1), LL_MIB};
    assert_int_equal(shell("cat", (ll_process){.input = input}).output.size, LL_MIB);
    ll_process_result unread = shell("true", (ll_process){.input = input});
    assert_true(ll_process_succeeded(&unread));
}

DEFINE_TEST(output_past_the_limit_is_dropped_and_said_to_be)
{
    ll_process_result result = shell("echo 0123456789", (ll_process){.most_bytes = 4});
    assert_string_equal(result.output.data, "0123");
    assert_true(result.cut && ll_process_succeeded(&result));
}

DEFINE_TEST(a_signal_is_not_an_exit_status)
{
    ll_process_result result = shell("kill -9 $$", (ll_process){0});
    assert_int_equal(result.ending, LL_PROCESS_SIGNALLED);
    assert_int_equal(result.code, SIGKILL);
}

DEFINE_TEST(the_time_limit_kills_the_whole_group_even_if_it_ignores_the_request)
{
    ll_process_result result = shell("trap '' TERM; sleep 600 & echo $!; wait", (ll_process){.limit_ms = 1000});
    assert_int_equal(result.ending, LL_PROCESS_TIMED_OUT);
    assert_true(result.output.size > 1 && dies(result.output.data));
}

DEFINE_TEST(a_descendant_that_holds_the_pipe_is_not_waited_for)
{
    ll_process_result result = shell("sleep 600 & echo $!", (ll_process){0});
    assert_true(ll_process_succeeded(&result));
    assert_true(dies(result.output.data));
}

/* POSIX lets posix_spawn leave that to the child's exit code, as it must under qemu-user, which has no true vfork. */
static bool spawn_reports_a_missing_program(void)
{
    pid_t child = 0;
    char name[] = "/no-such-program-here", *words[] = {name, NULL};
    return posix_spawn(&child, name, NULL, NULL, words, words + 1) != 0 || waitpid(child, NULL, 0) != child;
}

DEFINE_TEST(a_missing_program_is_a_failure_that_names_it)
{
    if (!spawn_reports_a_missing_program())
        skip();
    ll_process_result result;
    ll_process process = {.command = ll_split(arena, "no-such-program-here", " ")};
    assert_fails(ll_process_run(&result, arena, &process), LL_ENOTFOUND, "cannot run no-such-program-here");
}

DEFINE_TEST(a_child_that_stops_for_the_terminal_is_not_waited_for)
{
    ll_process_result result;
    ll_process process = {.command = ll_split(arena, "sh|-c|kill -TTIN $$; sleep 600", "|"), .limit_ms = 60000};
    assert_fails(ll_process_run(&result, arena, &process), LL_ERROR, "asked for the terminal");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(streams_and_the_exit_status_are_kept_apart),
        TEST(input_larger_than_a_pipe_passes_whether_or_not_it_is_read),
        TEST(output_past_the_limit_is_dropped_and_said_to_be),
        TEST(a_signal_is_not_an_exit_status),
        TEST(the_time_limit_kills_the_whole_group_even_if_it_ignores_the_request),
        TEST(a_descendant_that_holds_the_pipe_is_not_waited_for),
        TEST(a_missing_program_is_a_failure_that_names_it),
        TEST(a_child_that_stops_for_the_terminal_is_not_waited_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
