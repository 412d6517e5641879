/* The exported functions: a session that lasts, and an arena and a caller for each request. */
#include "include/loadline.h"

#include "core/api/operations.h"

#include <pthread.h>
#include <stdlib.h>

_Static_assert((int)LOADLINE_ERROR == LL_ERROR && (int)LOADLINE_EUSAGE == LL_EUSAGE &&
                   (int)LOADLINE_ENOTFOUND == LL_ENOTFOUND && (int)LOADLINE_EINVALID == LL_EINVALID &&
                   (int)LOADLINE_EUNREACHABLE == LL_EUNREACHABLE,
               "a status is returned as it is");

struct loadline_session {
    ll_arena *arena; /* owns this struct and the options */
    ll_session_options options;
    ll_kept_ledger kept;
    ll_strings variables; /* ends with NULL */
    ll_permissions may;
    ll_time timeout; /* of one request, or 0 */
};

typedef struct {
    loadline_session *session;
    const char *text; /* the options or the request */
    ll_operation operation;
    ll_arena *arena;
    pthread_mutex_t lock; /* of the notices, which may come from worker threads */
    json_t *notices;
    char *reply;
} api_call;

static ll_status parse(json_t **out, ll_arena *arena, const char *text, const char *what)
{
    return ll_json_parse(out, arena, ll_span_of(text ? text : "")) == LL_OK ? LL_OK : ll_wrap(LL_EUSAGE, "%s", what);
}

static ll_status read_options(void *argument)
{
    const api_call *call = argument;
    loadline_session *session = call->session;
    ll_status status = LL_OK;
    json_t *root = NULL;
    LL_TRY(parse(&root, session->arena, call->text, "the options"));
    ll_fields fields = ll_fields_of(&status, root);
    ll_fields_allow(fields, "ledger policy evidence search environment read_paths reach_hub write_records timeout_ms");
    session->options = (ll_session_options){ll_field_given(fields, "ledger"), ll_field_given(fields, "policy"),
                                            ll_field_given(fields, "evidence"), ll_field_flag(fields, "search"),
                                            .kept = &session->kept};
    session->may = (ll_permissions){.read_paths = ll_field_flag(fields, "read_paths"),
                                    .reach_hub = ll_field_flag(fields, "reach_hub"),
                                    .write_records = ll_field_flag(fields, "write_records")};
    session->timeout = (ll_time)ll_min(ll_field_count(fields, "timeout_ms", LL_OPTIONAL).value, INT32_MAX);
    session->variables = ll_field_assignments(fields, session->arena, "environment");
    LL_PUSH(session->arena, session->variables, (const char *)NULL);
    return status == LL_OK ? ll_arena_status(session->arena) : LL_EUSAGE;
}

int loadline_open(loadline_session **out, const char *options)
{
    ll_arena *arena = NULL;
    ll_status status = LL_OK;
    *out = NULL;
    LL_TRY(ll_arena_new(&arena));
    loadline_session *session = ll_arena_alloc(arena, 1, sizeof *session);
    LL_STEP(session ? LL_OK : ll_fail_memory());
    session->arena = arena;
    LL_STEP(ll_caller_run(&(ll_caller){.variables = (char *[]){NULL}}, read_options,
                          &(api_call){.session = session, .text = options}));
    *out = session;
    arena = NULL;
done:
    ll_arena_free(arena);
    return status;
}

void loadline_close(loadline_session *session)
{
    if (!session)
        return;
    ll_arena_free(session->kept.arena);
    ll_arena_free(session->arena);
}

static void keep_notice(void *listener, const char *text)
{
    api_call *call = listener;
    pthread_mutex_lock(&call->lock);
    json_array_append_new(call->notices, ll_json_text(text));
    pthread_mutex_unlock(&call->lock);
}

static ll_status answer(void *argument)
{
    api_call *call = argument;
    ll_outcome_json outcome = {0};
    json_t *request = NULL, *reply = NULL;
    LL_TRY(ll_json_keep(&call->notices, call->arena, json_array()));
    LL_TRY(parse(&request, call->arena, call->text, "the request"));
    ll_status status = call->operation(&outcome, call->arena, &call->session->options, request);
    /* There is no reply to hold them, and they may name further faults. */
    for (size_t i = 0; status != LL_OK && i < json_array_size(call->notices); i++)
        ll_error_set("%s",
                     ll_format(call->arena, "%s\n%s", ll_error(), json_string_value(json_array_get(call->notices, i))));
    LL_TRY(status);
    LL_TRY(ll_arena_status(call->arena));
    LL_TRY(ll_json_keep(
        &reply, call->arena,
        json_pack("{si sO sO}", "exit_code", outcome.exit_code, "result", outcome.result, "notices", call->notices)));
    call->reply = json_dumps(reply, JSON_COMPACT | JSON_REAL_PRECISION(12));
    return call->reply ? LL_OK : ll_fail_memory();
}

static int run(char **reply, loadline_session *session, const char *request, ll_operation operation)
{
    api_call call = {session, request, operation, .lock = PTHREAD_MUTEX_INITIALIZER};
    *reply = NULL;
    if (!session)
        return ll_fail(LL_EUSAGE, "the session is not open");
    ll_caller caller = {(char *const *)session->variables.items, session->may,
                        session->timeout ? ll_now() + session->timeout : 0, keep_notice, .listener = &call};
    LL_TRY(ll_arena_new(&call.arena));
    ll_status status = ll_caller_run(&caller, answer, &call);
    ll_arena_free(call.arena);
    *reply = call.reply;
    return status;
}

int loadline_check(char **reply, loadline_session *session, const char *request)
{
    return run(reply, session, request, ll_operation_check);
}

int loadline_plan(char **reply, loadline_session *session, const char *request)
{
    return run(reply, session, request, ll_operation_plan);
}

int loadline_census(char **reply, loadline_session *session, const char *request)
{
    return run(reply, session, request, ll_operation_census);
}

void loadline_free(char *reply)
{
    free(reply);
}

const char *loadline_last_error(void)
{
    return ll_error();
}
