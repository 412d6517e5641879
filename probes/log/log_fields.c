/* From captured text to the fields of a run. */
#include "base/text.h"
#include "probes/log/log_start.h"
#include "probes/log/python_value.h"

#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

enum {
    MOST_RANKS = 1024,
    LONGEST_TEXT = 512
};

typedef enum {
    TEXT,
    COUNT,
    SWITCH
} field_type;

#define FIELD(name, type, member)                   \
    {                                               \
        name, type, offsetof(ll_engine_run, member) \
    }

static const struct {
    const char *name;
    field_type type;
    size_t offset;
} fields[] = {
    FIELD("version", TEXT, version),
    FIELD("model", TEXT, model),
    FIELD("revision", TEXT, revision),
    FIELD("architecture", TEXT, architecture),
    FIELD("device", TEXT, device),
    FIELD("attention_backend", TEXT, attention_backend),
    FIELD("expert_backend", TEXT, expert_backend),
    FIELD("address", TEXT, address),
    FIELD("dtype", TEXT, options.dtype),
    FIELD("quantization", TEXT, options.quantization),
    FIELD("kv_dtype", TEXT, options.kv_dtype),
    FIELD("held", COUNT, context),
    FIELD("context", COUNT, options.context),
    FIELD("tp", COUNT, options.tp),
    FIELD("pp", COUNT, options.pp),
    FIELD("dp", COUNT, options.dp),
    FIELD("ep", COUNT, options.ep),
    FIELD("batched_tokens", COUNT, options.batched_tokens),
    FIELD("sequences", COUNT, options.sequences),
    FIELD("block_size", COUNT, options.block_size),
    FIELD("cache_bytes", COUNT, options.kv_bytes),
    FIELD("expert_parallel", SWITCH, options.expert_parallel),
    FIELD("eager", SWITCH, options.eager),
    FIELD("speculative", SWITCH, options.speculative),
};

static bool is(ll_span text, const char *word)
{
    return text.size == strlen(word) && memcmp(text.data, word, text.size) == 0;
}

/* Without the commas that group it. */
static bool read_number(ll_ratio *out, ll_span text)
{
    char digits[40];
    size_t size = 0;
    for (size_t i = 0; i < text.size && text.size < sizeof digits; i++)
        if (text.data[i] != ',')
            digits[size++] = text.data[i];
    digits[size] = '\0';
    return ll_parse_ratio(out, digits) == LL_OK;
}

static ll_maybe read_count(ll_span text)
{
    ll_ratio number;
    return read_number(&number, text) && number.denominator == 1 ? ll_some(number.numerator) : (ll_maybe){0};
}

/* Engines round to the nearest, to two places or more; Python's round() then drops zeros at the end. */
ll_printed ll_log__size(ll_span number, uint64_t unit)
{
    ll_ratio share;
    bool undefined = false;
    if (number.size && *number.data == '-')
        return (ll_printed){.known = true};
    if (!read_number(&share, number))
        return (ll_printed){0};
    uint64_t widen = share.denominator < 100 ? 200 / share.denominator : 2;
    uint64_t halves = ll_mul(&undefined, share.numerator, widen), parts = ll_mul(&undefined, share.denominator, widen);
    ll_interval range = {halves ? ll_scale_up(&undefined, unit, (ll_ratio){halves - 1, parts}) : 0,
                         ll_scale_down(&undefined, unit, (ll_ratio){halves + 1, parts})};
    return (ll_printed){!undefined && range.low <= range.high, range};
}

static void merge_figure(ll_printed *held, ll_printed next, char merge)
{
    bool undefined = false;
    if (merge == '+' && held->known)
        next.range = (ll_interval){ll_add(&undefined, held->range.low, next.range.low),
                                   ll_add(&undefined, held->range.high, next.range.high)};
    if (!next.known || undefined)
        return;
    if (!held->known || !merge || merge == '+' || (merge == '<' && next.range.low < held->range.low) ||
        (merge == '>' && next.range.low > held->range.low))
        *held = next;
}

static ll_run_rank *find_rank(ll_engine_run *run, const char *label)
{
    LL_EACH (rank, run->ranks)
        if (ll_equal(rank->label, label))
            return rank;
    return NULL;
}

static ll_printed *figures_of(ll_engine_run *run, ll_arena *arena, const char *label)
{
    if (!find_rank(run, label) && run->ranks.count < MOST_RANKS)
        LL_PUSH(arena, run->ranks, (ll_run_rank){.label = ll_copy(arena, label, strlen(label))});
    ll_run_rank *rank = find_rank(run, label);
    return rank ? rank->figures : NULL;
}

/* "weights" is weights_bytes, and "pool" one of SGLang's pools, of which a second makes the first no whole cache. */
static void set_figure(ll_engine_run *run, ll_arena *arena, const char *label, ll_log_capture capture)
{
    bool pool = ll_equal(capture.field, "pool");
    size_t figure = pool ? LL_FIGURE_KV : 0, length = strlen(capture.field);
    for (; !pool && figure < LL_FIGURE_COUNT; figure++) {
        const char *name = ll_run_figure_name((ll_run_figure)figure);
        if (strncmp(name, capture.field, length) == 0 && (!name[length] || ll_equal(name + length, "_bytes")))
            break;
    }
    ll_printed *figures = figure < LL_FIGURE_COUNT ? figures_of(run, arena, label) : NULL;
    if (!figures)
        return;
    ll_maybe count = read_count(capture.text);
    ll_printed value = figure == LL_FIGURE_KV_TOKENS || figure == LL_FIGURE_KV_BLOCKS
                           ? (ll_printed){count.known, {count.value, count.value}}
                           : ll_log__size(capture.text, ll_servers[run->server].rankless ? LL_MIB : LL_GIB);
    if (pool && !capture.merge && figures[LL_FIGURE_KV].known) {
        figures[LL_FIGURE_KV_POOLS] = figures[LL_FIGURE_KV];
        figures[LL_FIGURE_KV] = (ll_printed){0};
    }
    if (pool)
        merge_figure(&figures[figures[LL_FIGURE_KV_POOLS].known ? LL_FIGURE_KV_POOLS : LL_FIGURE_KV], value, '+');
    else
        merge_figure(&figures[figure], value, capture.merge);
}

/* "auto" is no answer yet, so even a field that keeps its first takes the next. */
static void set_text(const char **held, ll_arena *arena, ll_log_capture capture)
{
    ll_span text = capture.text;
    if (text.size > strlen("torch.") && memcmp(text.data, "torch.", strlen("torch.")) == 0)
        text = (ll_span){text.data + strlen("torch."), text.size - strlen("torch.")};
    if (text.size && text.size <= LONGEST_TEXT && !is(text, "None") &&
        (!*held || ((!capture.merge || ll_equal(*held, "auto")) && !is(text, *held))))
        *held = ll_copy(arena, text.data, text.size);
}

/* False where it is none of the run's own fields. */
static bool set_field(ll_engine_run *run, ll_arena *arena, ll_log_capture capture)
{
    ll_ratio share;
    if (ll_equal(capture.field, "utilization") && read_number(&share, capture.text) &&
        share.numerator <= share.denominator && !(capture.merge && run->options.utilization.denominator))
        run->options.utilization = share;
    if (ll_equal(capture.field, "platform") && is(capture.text, "cpu"))
        run->device = "cpu";
    for (size_t i = 0; i < LL_COUNT(fields); i++) {
        if (!ll_equal(fields[i].name, capture.field))
            continue;
        void *held = (char *)run + fields[i].offset;
        ll_maybe value = fields[i].type == SWITCH ? ll_some(!is(capture.text, "None") && !is(capture.text, "False"))
                                                  : read_count(capture.text);
        if (fields[i].type == TEXT)
            set_text(held, arena, capture);
        else if (value.known && !(capture.merge && ((ll_maybe *)held)->known))
            *(ll_maybe *)held = value;
        return true;
    }
    return false;
}

/* What is nested, such as a draft model's settings, is passed over whole. */
static void set_options(ll_engine_run *run, ll_arena *arena, const ll_log_table *table, ll_span text, bool resolved)
{
    for (ll_python_member member; ll_python_next_member(&member, &text);) {
        /* Among arguments None means "as the checkpoint says". */
        if (resolved && is(member.key, "quantization") && is(member.value, "None"))
            member.value = ll_span_of("none");
        LL_EACH (option, table->options)
            if (is(member.key, option->key))
                set_field(run, arena, (ll_log_capture){option->field, 0, ll_python_unquoted(member.value)});
    }
}

/* llama.cpp names kinds of buffer, and several are the host's. */
static void name_device(char *label, size_t size, ll_span buffer)
{
    snprintf(label, size, "%.*s", (int)ll_min(buffer.size, size - 1), buffer.data);
    if (ll_starts_with(label, "CPU") || ll_ends_with(label, "_Host") || ll_equal(label, "AMX"))
        snprintf(label, size, "CPU");
    label[strcspn(label, "_")] = '\0';
}

void ll_log__take(ll_log_start *start, ll_arena *arena, const ll_log_table *table, const ll_log_pattern *pattern,
                  const ll_log_line *line)
{
    ll_engine_run *run = &start->run;
    char label[sizeof line->rank];
    /* A worker of vLLM prints before it knows its rank. */
    snprintf(label, sizeof label, "pid %" PRIu64, line->pid);
    ll_run_rank *nameless = pattern->capture_count && *line->rank ? find_rank(run, label) : NULL;
    if (nameless && !find_rank(run, line->rank))
        nameless->label = ll_copy(arena, line->rank, strlen(line->rank));
    memcpy(label, line->rank, sizeof label);
    const ll_run_rank *rank = pattern->meaning == LL_LOG_WEIGHED ? find_rank(run, label) : NULL;
    bool draft = start->mode == LL_LOG_DRAFT || (rank && rank->figures[LL_FIGURE_WEIGHTS].known);
    const char *end = line->text.data + line->text.size;
    for (size_t i = 0; i < pattern->capture_count && start->mode != LL_LOG_ASIDE; i++) {
        ll_log_capture capture = pattern->captures[i];
        if (!capture.text.data || (line->cut && capture.text.data + capture.text.size == end))
            continue;
        if (ll_equal(capture.field, "rank"))
            name_device(label, sizeof label, capture.text);
        else if (draft && ll_equal(capture.field, "weights"))
            set_figure(run, arena, label, (ll_log_capture){"draft_weights", '+', capture.text});
        else if (ll_equal(capture.field, "pool_tokens"))
            start->pool_tokens = ll_some(ll_max(start->pool_tokens.value, read_count(capture.text).value));
        else if (ll_equal(capture.field, "options"))
            set_options(run, arena, table, (ll_span){capture.text.data, (size_t)(end - capture.text.data)},
                        pattern->meaning == LL_LOG_ENGINE);
        else if (!draft && !set_field(run, arena, capture))
            set_figure(run, arena, label, capture);
    }
}
