/* Flags that SGLang's parser takes one by one, and that it rejects together or for this model. */
#include "rules/engine/sglang/laws.h"

#include <string.h>

typedef struct {
    ll_arena *arena;
    const ll_engine_subject *subject;
    ll_profile profile;
    ll_sglang_conflicts found;
} search;

static const char *given(const search *it, const char *name)
{
    return ll_sglang_given(it->subject->options, name);
}

static void add(search *it, const char *reason, const char *flag, const char *value)
{
    const char *text = ll_format(it->arena, "In SGLang %s, %s.", ll_profile_release(it->profile), reason);
    LL_PUSH(it->arena, it->found, (ll_sglang_conflict){text, {flag, value}});
}

static void check_pairs(search *it)
{
    static const struct {
        const char *flag, *other;
        bool needed; /* or else excluded */
    } pairs[] = {
        {"export-metrics-to-file", "export-metrics-to-file-dir", true},
        {"ssl-keyfile", "ssl-certfile", true},
        {"ssl-certfile", "ssl-keyfile", true},
        {"enable-dynamic-batch-tokenizer", "enable-tokenizer-batch-encode", false},
    };
    for (size_t i = 0; i < LL_COUNT(pairs); i++)
        if (given(it, pairs[i].flag) && ll_sglang_has_flag(it->profile, pairs[i].flag) &&
            !given(it, pairs[i].other) == pairs[i].needed)
            add(it,
                ll_format(it->arena, "--%s %s --%s", pairs[i].flag, pairs[i].needed ? "needs" : "cannot be used with",
                          pairs[i].other),
                pairs[i].needed ? NULL : pairs[i].flag, NULL);
}

static void check_server(search *it)
{
    const char *name = given(it, "served-model-name"), *policy = given(it, "schedule-policy");
    if (name && strchr(name, ':') && !strstr(name, "://") && !strchr(name, '$') &&
        ll_sglang_has_feature(it->profile, "reserves-colon"))
        add(it, "--served-model-name cannot contain a colon", "served-model-name", ll_swap(it->arena, name, ':', '-'));
    if (given(it, "enable-priority-scheduling") && policy && !ll_matches_any(it->arena, policy, "fcfs lof *$*"))
        add(it, "--enable-priority-scheduling needs the --schedule-policy fcfs or lof", "schedule-policy", "fcfs");
}

static void check_sizes(search *it)
{
    const ll_options *options = it->subject->options;
    const ll_sglang_options *own = ll_sglang_of(options);
    uint64_t page = ll_max(ll_or(own->page, 1), 1), step = page * own->attention_dp;
    bool whole_tp = ll_sglang_has_feature(it->profile, "dense-tp");
    if (given(it, "context-length") && options->context.kind != LL_CONTEXT_GIVEN)
        add(it, "--context-length must be above 0", "context-length", NULL);
    if (ll_or(own->dense_tp, 1) != 1 && !(whole_tp && own->dense_tp.value == ll_or(options->tp, 1)))
        add(it, whole_tp ? "--moe-dense-tp-size must be 1 or --tp-size" : "--moe-dense-tp-size must be 1",
            "moe-dense-tp-size", NULL);
    if (step && ll_or(own->chunk, 0) / own->attention_dp % page)
        add(it, "--page-size must divide each attention DP group's share of --chunked-prefill-size",
            "chunked-prefill-size", ll_format(it->arena, "%ju", (uintmax_t)ll_max(own->chunk.value / step, 1) * step));
    if (own->requests.known && own->requests.value < own->attention_dp &&
        !ll_sglang_has_feature(it->profile, "one-request-each"))
        add(it, "--max-running-requests must leave a request for each attention DP group", "max-running-requests",
            ll_format(it->arena, "%ju", (uintmax_t)own->attention_dp));
}

static void check_model(search *it, const ll_shape *shape)
{
    const ll_options *options = it->subject->options;
    const char *stored = ll_shape_text(shape, "dtype");
    stored = stored ? stored : ll_shape_text(shape, "torch_dtype");
    /* Left to itself, SGLang takes Marlin's form of these methods, which runs in bfloat16 too. */
    if (options->quantization && ll_matches_any(it->arena, options->quantization, "awq gptq") &&
        (options->dtype == LL_RUN_AUTO ? ll_equal(stored, "bfloat16") : options->dtype != LL_RUN_FLOAT16))
        add(it, ll_format(it->arena, "--quantization %s runs only with --dtype float16", options->quantization),
            "dtype", "float16");
    if (strstr(shape->architecture, "Llama4") && !given(it, "attention-backend") &&
        ll_sglang_has_feature(it->profile, "llama4-needs-backend"))
        add(it, "Llama 4 needs an --attention-backend, which is fa3 on Hopper", "attention-backend", "fa3");
}

ll_sglang_conflicts ll_sglang_conflicts_of(ll_arena *arena, const ll_engine_subject *subject, ll_profile profile,
                                           const ll_shape *shape)
{
    search it = {arena, subject, profile, {0}};
    check_pairs(&it);
    check_server(&it);
    check_sizes(&it);
    check_model(&it, shape);
    return it.found;
}
