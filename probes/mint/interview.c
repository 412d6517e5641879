#include "probes/mint/interview.h"

#include "probes/mint/launchers.h"
#include "receipts/json.h"

#include <stdlib.h>

enum {
    OK = 200,
    TOKENS_ASKED = 4,
    SHORTEST_PAUSE_MS = 20,
    LONGEST_PAUSE_MS = 500,
    SETTLE_MS = 200, /* for a crash that the request caused to show */
    DYING_MS = 5000, /* for an engine that failed the request to say why */
};

typedef struct {
    ll_interview *found;
    ll_arena *arena;
    const ll_endpoint *endpoint;
    const ll_launcher *launcher;
    bool has_tokenizer;
} talk;

static ll_watch pause_for(const talk *it, uint64_t wait_ms)
{
    return ll_supervisor_wait(it->endpoint->supervisor, wait_ms, -1, 0);
}

static bool is_healthy(const talk *it)
{
    ll_arena *scratch = NULL;
    ll_reply reply = {0};
    bool healthy = ll_arena_new(&scratch) == LL_OK &&
                   ll_loopback_ask(&reply, scratch, it->endpoint, "/health", NULL) == LL_OK && reply.status == OK;
    ll_arena_free(scratch);
    return healthy;
}

/* A socket that the engine has just closed is in no process's hands, so a stranger must be seen twice. */
static ll_status await_ready(bool *ready, const talk *it)
{
    bool taken = false, was_taken = false;
    for (uint64_t pause = SHORTEST_PAUSE_MS; pause_for(it, pause) == LL_WATCH_RUNNING; was_taken = taken) {
        ll_port_state state = LL_PORT_SILENT;
        LL_TRY(ll_loopback_state(&state, it->endpoint->port));
        if ((*ready = state == LL_PORT_OURS && is_healthy(it)))
            break;
        taken = state == LL_PORT_FOREIGN;
        if (taken && was_taken) {
            it->found->outcome = LL_INTERVIEW_PORT_TAKEN;
            break;
        }
        pause = ll_min(pause + SHORTEST_PAUSE_MS, LONGEST_PAUSE_MS);
    }
    return LL_OK;
}

/* NULL for any failure: what an engine does not say stays unknown. */
static const json_t *get_json(const talk *it, const char *path)
{
    ll_reply reply = {0};
    json_t *value = NULL;
    bool read = ll_loopback_ask(&reply, it->arena, it->endpoint, path, NULL) == LL_OK && reply.status == OK &&
                ll_json_parse_python(&value, it->arena, reply.body) == LL_OK;
    return read ? value : NULL;
}

ll_maybe ll_interview_count(const json_t *object, const char *key)
{
    json_int_t value = json_integer_value(json_object_get(object, key));
    return value > 0 ? ll_some((uint64_t)value) : (ll_maybe){0};
}

static const json_t *first_of(const json_t *object, const char *key)
{
    return json_array_get(json_object_get(object, key), 0);
}

/* A token that ends the text is a token too, and shows only in the count. */
static bool has_token(const json_t *reply)
{
    return first_of(reply, "choices") && ll_interview_count(json_object_get(reply, "usage"), "completion_tokens").known;
}

static bool has_embedding(const json_t *reply)
{
    return json_is_number(first_of(first_of(reply, "data"), "embedding"));
}

/* Takes the request. */
static ll_status post(ll_reply *out, const talk *it, const char *path, json_t *request)
{
    LL_TRY(ll_json_keep(&request, it->arena, request));
    char *body = json_dumps(request, JSON_COMPACT);
    if (!body)
        return ll_fail_memory();
    ll_status status = ll_loopback_ask(out, it->arena, it->endpoint, path, body);
    free(body);
    LL_TRY_IN(status, "%s", path);
    return ll_supervisor_clean(&it->found->reply, it->arena, it->endpoint->supervisor, out->body);
}

static json_t *prompt(const talk *it)
{
    return it->has_tokenizer ? json_string("The capital of France is") : json_pack("[iii]", 1, 2, 3);
}

static bool is_good(const talk *it, const ll_reply *reply, bool (*has_result)(const json_t *))
{
    json_t *value = NULL;
    return reply->status == OK && ll_json_parse_python(&value, it->arena, reply->body) == LL_OK && has_result(value);
}

/* A model that pools has no route for completions, or turns them down. */
static ll_status request_token(const talk *it, const char *model)
{
    ll_reply reply = {0}, pooled = {0};
    LL_TRY(post(&reply, it, "/v1/completions",
                json_pack("{ss* so si si}", "model", model, "prompt", prompt(it), "max_tokens", TOKENS_ASKED,
                          "temperature", 0)));
    if (is_good(it, &reply, has_token))
        return LL_OK;
    ll_span refusal = it->found->reply;
    if (reply.status != OK &&
        post(&pooled, it, "/v1/embeddings", json_pack("{ss* so}", "model", model, "input", prompt(it))) == LL_OK &&
        is_good(it, &pooled, has_embedding))
        return LL_OK;
    it->found->reply = refusal;
    return ll_fail(LL_ERROR, "/v1/completions gave status %u and no token: %.200s", reply.status, refusal.data);
}

static ll_status read_metrics(const talk *it)
{
    const char *gauge = it->launcher->gauge;
    ll_reply reply = {0};
    if (ll_loopback_ask(&reply, it->arena, it->endpoint, "/metrics", NULL) != LL_OK || reply.status != OK)
        return LL_OK;
    if (gauge) {
        it->found->pool_tokens = ll_metric_label(it->arena, reply.body.data, gauge, "kv_cache_size_tokens");
        it->found->block_size = ll_metric_label(it->arena, reply.body.data, gauge, "block_size");
    }
    return ll_supervisor_clean(&it->found->metrics, it->arena, it->endpoint->supervisor, reply.body);
}

static ll_status read_holdings(const talk *it, const json_t *model)
{
    const json_t *about = NULL;
    for (size_t i = 0; i < LL_COUNT(it->launcher->about) && it->launcher->about[i] && !about; i++)
        about = get_json(it, it->launcher->about[i]);
    it->launcher->read_holdings(it->found, model, about);
    return read_metrics(it);
}

/* The last request also shows that no other server joined the engine on its port meanwhile. */
static ll_status question(const talk *it)
{
    const json_t *model = first_of(get_json(it, "/v1/models"), "data");
    LL_TRY(request_token(it, json_string_value(json_object_get(model, "id"))));
    uint64_t answered = ll_steady_ms();
    LL_TRY(read_holdings(it, model));
    if (pause_for(it, SETTLE_MS - ll_min(ll_steady_ms() - answered, SETTLE_MS)) != LL_WATCH_RUNNING || !is_healthy(it))
        return ll_fail(LL_ERROR, "it answered a request, and was not healthy afterwards");
    return LL_OK;
}

ll_status ll_interview_hold(ll_interview *out, ll_arena *arena, const ll_endpoint *endpoint, ll_server server,
                            bool has_tokenizer)
{
    const talk it = {out, arena, endpoint, &ll_launchers[server], has_tokenizer};
    bool ready = false;
    ll_port_state state = LL_PORT_SILENT;
    *out = (ll_interview){0};
    LL_TRY(await_ready(&ready, &it));
    if (!ready)
        return LL_OK;
    out->outcome = LL_INTERVIEW_ANSWERED;
    if (question(&it) != LL_OK) {
        out->trouble = ll_format(arena, "%s", ll_error());
        pause_for(&it, is_healthy(&it) ? SETTLE_MS : DYING_MS);
        LL_TRY(ll_loopback_state(&state, endpoint->port));
        out->outcome = state == LL_PORT_FOREIGN ? LL_INTERVIEW_PORT_TAKEN : LL_INTERVIEW_UNANSWERED;
    }
    return ll_arena_status(arena);
}
