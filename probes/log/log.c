/*
 * Lines go to streams, by the prefix or heading that a collector gave them, and each stream has one start at a time.
 * Messages are searched for, not parsed from the left, so a prefix that is not known here hides nothing.
 */
#include "probes/log/log.h"

#include "base/text.h"
#include "probes/log/log_start.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_STREAMS = 1024,
    MOST_STARTS = 10000,
    LONGEST_LINE = 64 * 1024, /* that is searched; the settings of an engine take a quarter of it */
    LONGEST_PREFIX = 300,
    LONG_LOG = 128 * 1024
};

#define STAMP "(\\d{4}-\\d\\d-\\d\\dT[\\d:.]+(Z|[+-]\\d\\d:?\\d\\d)?)"

/* tail's heading; Compose; kubectl --prefix; journald and syslog. */
static const char heading_form[] = "^==> {name=.+} <==$";
static const char stream_form[] =
    "^(" STAMP " )?((?!(DEBUG|INFO|WARNING|ERROR|CRITICAL) ){name=[A-Za-z][\\w.-]*} +\\|( |$)|\\[{name=pod/[^] ]+}\\] "
    "|((\\w{3} [ \\d]\\d [\\d:.]+|" STAMP ") ){name=[\\w.-]+ [\\w@./-]+}\\[\\d+\\]: ){rest=}";
/* Docker's, Kubernetes' and llama.cpp's own. */
static const char stamp_form[] = "^(" STAMP " (std(out|err) [FP] )?|\\d+\\.\\d\\d\\.\\d{3}\\.\\d{3} [DIWE] ){rest=}";
/* The innermost of vLLM's and Ray's prefixes; SGLang's; PyTorch's. */
static const char process_form[] =
    "^.*\\({name=[\\w:-]*}( {place=rank=\\d+|[A-Z]+\\d+})? ?\\bpid={pid=\\d+}(, ip=[\\w.:]+)?\\)";
static const char tag_form[] = "\\[[\\d-]+ [\\d:.,]+ {tag=([A-Z_]+\\d+ ?)+}\\]|\\[{tag=rank\\d+}\\]:";

typedef struct {
    const char *name;
    ll_log_start *start;
} log_stream;

typedef struct {
    ll_arena *arena;
    ll_log_table table;
    ll_log_pattern heading, stream, stamp, process, tag;
    LL_LIST(log_stream) streams;
    LL_LIST(ll_log_start *) starts;
    size_t headed;        /* the stream that the last heading named */
    ll_log_start *latest; /* that an engine spoke in */
} log_reader;

/* The first capture that took part; empty if none did. */
static ll_span captured(const ll_log_pattern *pattern)
{
    for (size_t i = 0; i < pattern->capture_count; i++)
        if (pattern->captures[i].text.data)
            return pattern->captures[i].text;
    return ll_span_of("");
}

static ll_span after(ll_span text, const char *at)
{
    return (ll_span){at, text.size - (size_t)(at - text.data)};
}

static log_stream *find_stream(const log_reader *reader, ll_span name)
{
    LL_EACH (stream, reader->streams)
        if (strncmp(stream->name, name.data, name.size) == 0 && !stream->name[name.size])
            return stream;
    return NULL;
}

static ll_status name_stream(size_t *out, log_reader *reader, ll_span name)
{
    if (!find_stream(reader, name)) {
        if (reader->streams.count == MOST_STREAMS)
            return ll_fail(LL_EINVALID, "it has lines of more than %d services; keep the engine's", MOST_STREAMS);
        LL_PUSH(reader->arena, reader->streams, (log_stream){ll_copy(reader->arena, name.data, name.size), NULL});
        LL_TRY(ll_arena_status(reader->arena));
    }
    *out = (size_t)(find_stream(reader, name) - reader->streams.items);
    return LL_OK;
}

/* A line without a prefix of its own keeps the one in front of its progress bar. */
static void name_process(ll_log_line *line, log_reader *reader)
{
    ll_span front = {line->text.data, ll_min(line->text.size, LONGEST_PREFIX)};
    const ll_log_capture *parts = reader->process.captures;
    if (memmem(front.data, front.size, "pid=", 4) && ll_log_matches(&reader->process, front)) {
        line->pid = strtoull(parts[2].text.data, NULL, 10);
        snprintf(line->process, sizeof line->process, "%.*s", (int)parts[0].text.size, parts[0].text.data);
        if (parts[1].text.data)
            snprintf(line->rank, sizeof line->rank, "%.*s", (int)parts[1].text.size, parts[1].text.data);
        else if (ll_starts_with(line->process, "Worker_") || ll_starts_with(line->process, "EngineCore"))
            snprintf(line->rank, sizeof line->rank, "%.47s", line->process + (*line->process == 'W' ? 7 : 0));
        else
            snprintf(line->rank, sizeof line->rank, "pid %.*s", (int)parts[2].text.size, parts[2].text.data);
    }
    if (ll_log_matches(&reader->tag, front)) {
        ll_span tag = captured(&reader->tag);
        if (*tag.data != 'r')
            snprintf(line->rank, sizeof line->rank, "%.*s", (int)tag.size, tag.data);
        else if (!line->pid)
            line->pid = ~strtoull(tag.data + strlen("rank"), NULL, 10);
    }
}

static ll_status begin(log_stream *stream, log_reader *reader)
{
    if (reader->starts.count == MOST_STARTS)
        return ll_fail(LL_EINVALID, "it has more than %d engine starts; keep the last ones", MOST_STARTS);
    stream->start = ll_arena_alloc(reader->arena, 1, sizeof *stream->start);
    if (!stream->start)
        return ll_fail_memory();
    LL_PUSH(reader->arena, reader->starts, stream->start);
    return LL_OK;
}

/* Whether a line that begins a start comes too late to be part of this one. */
static bool is_past(const ll_log_start *start, const ll_log_pattern *pattern, const ll_log_line *line, size_t server)
{
    if (pattern->meaning == LL_LOG_ENGINE) {
        bool replica = start->configured && strstr(line->process, "DP") && !ll_equal(line->process, start->engine);
        if (replica && start->run.stage < LL_STAGE_READY)
            return false;
    } else if (pattern->meaning != LL_LOG_OPEN || ll_starts_with(line->process, "ApiServer_")) {
        return false;
    }
    LL_EACH (opened, start->opened)
        if (*opened == pattern)
            return true;
    return start->configured || start->run.stage > LL_STAGE_BEGUN || ll_log__ended(start) ||
           (start->known == LL_LOG_SPOKEN && start->run.server != server);
}

/* Any service may print these words, so they count only once the engine is about to. */
static bool is_own_web_server(const ll_log_start *start, const ll_log_line *line)
{
    if (ll_log__ended(start) || (!ll_servers[start->run.server].listens_last && start->run.stage < LL_STAGE_SIZED))
        return false;
    return start->opening || ll_equal(line->process, "APIServer") ||
           (start->run.stage >= LL_STAGE_SIZED && !start->prefixed);
}

static void act(ll_log_start *start, log_reader *reader, const ll_log_pattern *pattern, const ll_log_line *line)
{
    ll_log_action action = (ll_log_action)pattern->meaning;
    if (action == LL_LOG_ASIDE || action == LL_LOG_DRAFT)
        start->mode = start->mode == LL_LOG_DRAFT ? LL_LOG_DRAFT : action;
    else if (action == LL_LOG_RESUME && (start->mode == LL_LOG_ASIDE || captured(pattern).size))
        start->mode = action;
    if (action != LL_LOG_BOUND || is_own_web_server(start, line))
        ll_log__take(start, reader->arena, &reader->table, pattern, line);
    if (start->mode == LL_LOG_ASIDE)
        return;
    if (action == LL_LOG_OPEN && !ll_starts_with(line->process, "ApiServer_"))
        LL_PUSH(reader->arena, start->opened, pattern);
    if (action == LL_LOG_ENGINE && !start->configured)
        memcpy(start->engine, line->process, sizeof start->engine);
    start->configured |= action == LL_LOG_ENGINE;
    start->opening |= action == LL_LOG_OPENING;
    start->prefixed |= ll_equal(line->process, "APIServer");
    if (action == LL_LOG_OPEN || action == LL_LOG_ENGINE)
        ll_log__progress(start, LL_STAGE_BEGUN);
    else if (action == LL_LOG_LOADED || action == LL_LOG_WEIGHED)
        ll_log__progress(start, LL_STAGE_LOADED);
    else if (action == LL_LOG_SIZED)
        ll_log__progress(start, LL_STAGE_SIZED);
    /* SGLang's web server is up before its warm-up, which can still fail. */
    else if (action == LL_LOG_READY || (action == LL_LOG_ANSWERED && ll_servers[start->run.server].listens_last &&
                                        is_own_web_server(start, line)))
        ll_log__progress(start, LL_STAGE_READY);
    else if (action == LL_LOG_SERVED || (action == LL_LOG_REQUESTED && is_own_web_server(start, line)))
        ll_log__progress(start, LL_STAGE_SERVED);
}

/* The stream's own engine is asked first. Another's counts only where it begins a start, or none has spoken. */
static ll_log_pattern *find_message(size_t *server, log_reader *reader, const ll_log_start *start, ll_span text)
{
    bool spoken = start && start->known == LL_LOG_SPOKEN;
    for (size_t i = 0; i < LL_SERVER_COUNT; i++) {
        *server = ((start ? start->run.server : 0) + i) % LL_SERVER_COUNT;
        LL_EACH (pattern, reader->table.sections[*server])
            if ((!spoken || i == 0 || pattern->meaning == LL_LOG_OPEN || pattern->meaning == LL_LOG_ENGINE) &&
                ll_log_matches(pattern, text))
                return pattern;
    }
    return NULL;
}

static bool hear_outside(log_reader *reader, const ll_log_line *line)
{
    const ll_log_pattern *pattern = ll_log_find(&reader->table, LL_LOG_OUTSIDE, line->text);
    if (!pattern)
        return false;
    const log_stream *named = captured(pattern).size ? find_stream(reader, captured(pattern)) : NULL;
    ll_log_start *start = named ? named->start : captured(pattern).size ? NULL : reader->latest;
    if (start)
        ll_log__hear(start, reader->arena, &reader->table, pattern, line);
    return true;
}

static ll_status read_line(log_reader *reader, log_stream *stream, ll_log_line *line)
{
    size_t server = LL_SERVER_COUNT;
    if (!line->text.size || hear_outside(reader, line))
        return LL_OK;
    name_process(line, reader);
    const ll_log_pattern *pattern = ll_log_find(&reader->table, LL_LOG_ANY, line->text);
    const ll_log_pattern *message = pattern ? NULL : find_message(&server, reader, stream->start, line->text);
    if (!stream->start || (message && is_past(stream->start, message, line, server)))
        LL_TRY(begin(stream, reader));
    ll_log_start *start = stream->start;
    const ll_log_pattern *hint = start->known || message ? NULL : ll_log_find(&reader->table, LL_LOG_HINTS, line->text);
    if (message || hint) {
        start->run.server = (ll_server)(message ? server : hint->meaning);
        start->known = message ? LL_LOG_SPOKEN : LL_LOG_HINTED;
        start->run.first_line = start->run.first_line ? start->run.first_line : line->number;
        reader->latest = start;
    }
    pattern = pattern ? pattern : message;
    if (!pattern && ll_servers[start->run.server].package)
        pattern = ll_log_find(&reader->table, LL_LOG_PYTHON, line->text);
    if (pattern && start->known)
        act(start, reader, pattern, line);
    if (pattern || hint)
        start->run.last_line = line->number;
    ll_log__hear(start, reader->arena, &reader->table, pattern, line);
    return LL_OK;
}

/* One line of the file, which holds several where a progress bar went back to its start. */
static ll_status read_frames(log_reader *reader, ll_span text, uint64_t number, bool cut)
{
    size_t stream = reader->headed;
    ll_span front = {text.data, ll_min(text.size, LONGEST_PREFIX)};
    if (ll_log_matches(&reader->heading, front))
        return name_stream(&reader->headed, reader, captured(&reader->heading));
    if (ll_log_matches(&reader->stream, front)) {
        LL_TRY(name_stream(&stream, reader, captured(&reader->stream)));
        text = after(text, reader->stream.captures[3].text.data);
    }
    if (ll_log_matches(&reader->stamp, text))
        text = after(text, captured(&reader->stamp).data);
    ll_log_line line = {.number = number};
    for (size_t at = 0, size; at < text.size; at += size + 1) {
        const char *end = memchr(text.data + at, '\r', text.size - at);
        size = end ? (size_t)(end - text.data) - at : text.size - at;
        line.text = (ll_span){text.data + at, ll_min(size, LONGEST_LINE)};
        line.cut = (cut && !end) || size > LONGEST_LINE;
        LL_TRY(read_line(reader, &reader->streams.items[stream], &line));
    }
    return LL_OK;
}

/* Devices before the host, and TP2 before TP10. */
static int compare_ranks(const void *a, const void *b)
{
    const char *left = ((const ll_run_rank *)a)->label, *right = ((const ll_run_rank *)b)->label;
    int order = ll_equal(left, "CPU") - ll_equal(right, "CPU");
    return order ? order : strverscmp(left, right);
}

/* What follows only from the whole start. */
static void conclude(ll_log_start *start)
{
    ll_engine_run *run = &start->run;
    ll_log__judge(start);
    LL_SORT(run->ranks, compare_ranks);
    uint64_t pool = start->pool_tokens.value;
    if (pool && run->ranks.count && !ll_run_least(run, LL_FIGURE_KV_TOKENS).known)
        run->ranks.items[0].figures[LL_FIGURE_KV_TOKENS] = (ll_printed){true, {pool, pool}};
    ll_printed tokens = ll_run_least(run, LL_FIGURE_KV_TOKENS);
    if (!run->context.known && ll_servers[run->server].serves == LL_SERVES_CONTEXT && run->stage >= LL_STAGE_READY)
        run->context = run->options.context;
    if (run->context.known && ll_servers[run->server].serves == LL_SERVES_POOL && tokens.known)
        run->context.value = ll_min(run->context.value, tokens.range.low);
    if (run->failure.kind && run->stage < LL_STAGE_READY)
        run->context = (ll_maybe){0};
    size_t loaded = 0, on_host = 0;
    LL_EACH (rank, run->ranks) {
        loaded += rank->figures[LL_FIGURE_WEIGHTS].known;
        on_host += rank->figures[LL_FIGURE_WEIGHTS].known && ll_equal(rank->label, "CPU");
    }
    if (loaded && loaded == on_host)
        run->device = "cpu";
}

/* `assumed` is the engine of a start that begins with the text; or NULL. */
static ll_status read_text(ll_engine_runs *out, ll_arena *arena, ll_span text, const ll_server *assumed)
{
    log_reader reader = {.arena = arena};
    bool fast = text.size > LONG_LOG;
    *out = (ll_engine_runs){0};
    LL_TRY(ll_log_table_load(&reader.table, arena, fast));
    LL_TRY(ll_log_pattern_compile(&reader.heading, arena, heading_form, fast));
    LL_TRY(ll_log_pattern_compile(&reader.stream, arena, stream_form, fast));
    LL_TRY(ll_log_pattern_compile(&reader.stamp, arena, stamp_form, fast));
    LL_TRY(ll_log_pattern_compile(&reader.process, arena, process_form, fast));
    LL_TRY(ll_log_pattern_compile(&reader.tag, arena, tag_form, fast));
    LL_TRY(name_stream(&reader.headed, &reader, ll_span_of("")));
    if (assumed) {
        LL_TRY(begin(reader.streams.items, &reader));
        reader.latest = reader.streams.items->start;
        *reader.latest = (ll_log_start){.run = {.server = *assumed, .first_line = 1}, .known = LL_LOG_HINTED};
    }
    uint64_t number = 0;
    for (size_t at = 0, size; at < text.size; at += size + 1) {
        const char *end = memchr(text.data + at, '\n', text.size - at);
        size = end ? (size_t)(end - text.data) - at : text.size - at;
        LL_TRY(read_frames(&reader, (ll_span){text.data + at, size}, ++number, !end));
    }
    bool spoken = false;
    LL_EACH (start, reader.starts)
        spoken |= (*start)->known == LL_LOG_SPOKEN;
    LL_EACH (start, reader.starts) {
        conclude(*start);
        /* Beside a real start, a service that only mentions an engine is none. */
        if ((*start)->known == LL_LOG_SPOKEN || ((*start)->known && (!spoken || (*start)->run.failure.kind)))
            LL_PUSH(arena, *out, (*start)->run);
    }
    return ll_arena_status(arena);
}

ll_status ll_log_read(ll_engine_runs *out, ll_arena *arena, ll_span text)
{
    return read_text(out, arena, text, NULL);
}

ll_status ll_log_read_excerpt(ll_engine_runs *out, ll_arena *arena, ll_span text, ll_server server)
{
    return read_text(out, arena, text, &server);
}

ll_span ll_log_lines(ll_span text, uint64_t first, uint64_t last)
{
    size_t begin = 0, at = 0;
    for (uint64_t number = 1; number <= last && at < text.size; number++) {
        const char *end = memchr(text.data + at, '\n', text.size - at);
        at = end ? (size_t)(end - text.data) + 1 : text.size;
        begin = number < first ? at : begin;
    }
    return (ll_span){text.data + begin, at - begin};
}
