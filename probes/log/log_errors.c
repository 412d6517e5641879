/*
 * Which error ended a start, and whose it is. Each process's errors are followed apart, since ranks print at once.
 * An error counts only if the engine got no further after it, and the first that says why goes before the rest.
 */
#include "base/text.h"
#include "probes/log/log_start.h"

#include <ctype.h>

#include <stdlib.h>
#include <string.h>

enum {
    MOST_PROCESSES = 256,
    LONGEST_TEXT = 600,
    LONGEST_PREFIX = 300,
    SILENCE = 200,      /* lines after which an error is over, whoever printed them */
    LONGEST_MESSAGE = 8 /* lines of an exception's text that may name its cause */
};

typedef enum {
    NO_LEVEL,
    CALM,
    ALARMED
} log_level;

static const char *holds(ll_span text, const char *words)
{
    return memmem(text.data, text.size, words, strlen(words));
}

/* The last level before `end`, since a wrapper may put its own in front. */
static log_level level_of(ll_span text, size_t end)
{
    static const char *const levels[] = {"DEBUG", "INFO", "WARNING", "WARN", "ERROR", "CRITICAL"};
    log_level level = NO_LEVEL;
    end = ll_min(ll_min(end, text.size), LONGEST_PREFIX);
    for (size_t at = 0, length = 0; at < end; at += length + 1) {
        for (length = 0;
             at + length < end && (isalnum((unsigned char)text.data[at + length]) || text.data[at + length] == '_');)
            length++;
        for (size_t i = 0; length >= 4 && isupper((unsigned char)text.data[at]) && i < LL_COUNT(levels); i++)
            if (length == strlen(levels[i]) && memcmp(text.data + at, levels[i], length) == 0)
                level = i < 4 ? CALM : ALARMED;
    }
    return level;
}

static const char *excerpt(ll_arena *arena, ll_span text)
{
    if (!text.data)
        return "";
    while (text.size && strchr(" :", *text.data))
        text = (ll_span){text.data + 1, text.size - 1};
    while (text.size && isspace((unsigned char)text.data[text.size - 1]))
        text.size--;
    size_t size = ll_min(text.size, LONGEST_TEXT);
    while (size && size < text.size && (text.data[size] & 0xC0) == 0x80)
        size--;
    return ll_format(arena, "%.*s%s", (int)size, text.data, size < text.size ? "..." : "");
}

/* From the end of the last prefix before `start`. */
static ll_span message_of(ll_span text, size_t start)
{
    while (start >= 2 && !(text.data[start - 1] == ' ' && strchr("])", text.data[start - 2])))
        start--;
    start = start < 2 ? 0 : start;
    return (ll_span){text.data + start, text.size - start};
}

static ll_span last_word(ll_span text)
{
    const char *space = memrchr(text.data, ' ', text.size);
    return space ? (ll_span){space, text.size - (size_t)(space - text.data)} : text;
}

static void keep_first(ll_log_incident *held, const ll_log_incident *incident)
{
    if (!held->gravity || incident->failure.line < held->failure.line)
        *held = *incident;
}

static bool is_engines(const ll_log_incident *incident)
{
    return !incident->harmless && (!incident->framed || incident->own || incident->pid);
}

static void close_incident(ll_log_start *start, ll_log_incident *incident)
{
    ll_log_errors *errors = &start->errors;
    bool running = start->run.stage >= LL_STAGE_READY; /* then a request can fail, and the engine go on */
    bool counts = incident->gravity == LL_LOG_DECLARED || (incident->raised && is_engines(incident) && !running);
    if (counts && incident->gravity >= LL_LOG_UNCAUGHT)
        keep_first(incident->vague ? &errors->notice : &errors->cause, incident);
    else if (counts && (!errors->suspect.gravity || !incident->vague))
        keep_first(&errors->suspect, incident);
    *incident = (ll_log_incident){.pid = incident->pid};
}

static ll_log_incident *incident_of(ll_log_start *start, ll_arena *arena, uint64_t pid, bool make)
{
    ll_log_errors *errors = &start->errors;
    LL_EACH (incident, errors->open)
        if (incident->pid == pid)
            return incident;
    if (make && errors->open.count < MOST_PROCESSES)
        LL_PUSH(arena, errors->open, (ll_log_incident){.pid = pid});
    return make && errors->open.count ? &errors->open.items[errors->open.count - 1] : NULL;
}

/* By its words, or else by where it was raised. CUDA has the same words for the GPU's memory and for pinned memory. */
static const ll_log_pattern *find_cause(const ll_log_incident *incident, ll_arena *arena, ll_log_table *table,
                                        ll_span text)
{
    const ll_log_pattern *cause = ll_log_find(table, LL_LOG_CAUSES, text);
    if ((cause && cause->meaning != LL_FAILURE_OOM) || !incident->origin.data)
        return cause;
    const char *placed = ll_format(arena, "%s\n%s\n%s", excerpt(arena, incident->origin),
                                   excerpt(arena, incident->statement), ll_copy(arena, text.data, text.size));
    const ll_log_pattern *by_place = ll_log_find(table, LL_LOG_ORIGINS, ll_span_of(placed));
    return by_place ? by_place : cause;
}

/* An assertion without a message says nothing but its code. */
static const char *quote(const ll_log_incident *incident, ll_arena *arena, ll_span text)
{
    const char *said = excerpt(arena, text), *code = strstr(excerpt(arena, incident->statement), "assert ");
    return code && ll_equal(said, "AssertionError") ? ll_format(arena, "%s: %s", said, code) : said;
}

/* In a chain the first that is classed stays, but one that goes on to blame the environment leaves a doubt. */
static void classify(ll_log_incident *incident, ll_arena *arena, ll_log_table *table, ll_span text, uint64_t line,
                     bool vague)
{
    const ll_log_pattern *cause = find_cause(incident, arena, table, text);
    ll_failure_kind kind = cause ? (ll_failure_kind)cause->meaning : LL_FAILURE_OTHER;
    ll_run_failure *failure = &incident->failure;
    bool telling = cause && kind != LL_FAILURE_OTHER && kind != LL_FAILURE_KILLED;
    vague = !telling && (vague || cause);
    if (failure->blame == LL_BLAME_SUBJECT &&
        (ll_failure_blame(kind) == LL_BLAME_ENVIRONMENT || kind == LL_FAILURE_PACKAGE))
        failure->blame = LL_BLAME_UNCLASSED;
    bool told = failure->kind && !incident->vague;
    if (told ? !telling || failure->kind != LL_FAILURE_OTHER : failure->kind == LL_FAILURE_KILLED && vague)
        return;
    if (kind == LL_FAILURE_SPLIT && incident->in_vocabulary)
        kind = LL_FAILURE_VOCABULARY_SPLIT;
    *failure = (ll_run_failure){kind, ll_failure_blame(kind), quote(incident, arena, text), line, false};
    incident->vague = vague;
}

static bool is_pydantics(const ll_log_incident *incident)
{
    return incident->origin.data && holds(incident->origin, " validation error");
}

/* Under its heading, pydantic prints a validator's own message, or a field's name and then what is wrong with it. */
static void hear_validation(ll_log_incident *incident, ll_arena *arena, ll_log_table *table, const ll_log_line *line)
{
    const char *own = holds(line->text, "Value error, ");
    own = own ? own : holds(line->text, "Assertion failed, ");
    ll_span text = message_of(line->text, own ? (size_t)(own - line->text.data) : 0);
    if (!own && !holds(line->text, " [type=")) {
        incident->statement = last_word(line->text);
        return;
    }
    if (!own) {
        const char *indent = holds(line->text, "  ");
        text = indent ? (ll_span){indent, line->text.size - (size_t)(indent - line->text.data)} : text;
        text = ll_span_of(ll_format(arena, "%s: %s", excerpt(arena, incident->statement), excerpt(arena, text)));
    }
    incident->failure.text = excerpt(arena, text);
    classify(incident, arena, table, ll_span_of(incident->failure.text), line->number, false);
    incident->origin = (ll_span){0};
}

/* A traceback quotes the code under each frame, and the text of an exception can run over several lines. */
static void hear_more(ll_log_incident *incident, ll_arena *arena, ll_log_table *table, const ll_log_line *line)
{
    if (incident->origin.data && !incident->statement.data && !is_pydantics(incident))
        incident->statement = line->text;
    if (!incident->raised || incident->failure.kind != LL_FAILURE_OTHER ||
        line->number - incident->last_line > LONGEST_MESSAGE)
        return;
    if (is_pydantics(incident))
        hear_validation(incident, arena, table, line);
    const ll_log_pattern *cause =
        incident->failure.kind == LL_FAILURE_OTHER ? ll_log_find(table, LL_LOG_CAUSES, line->text) : NULL;
    if (cause)
        classify(incident, arena, table, message_of(line->text, cause->start), line->number, false);
}

static void hear_stop(ll_log_start *start, ll_arena *arena, const ll_log_pattern *pattern, const ll_log_line *line)
{
    ll_log_errors *errors = &start->errors;
    bool running = start->run.stage >= LL_STAGE_READY, interrupted = pattern->meaning == LL_LOG_INTERRUPT;
    if (!running && !interrupted)
        return;
    LL_EACH (incident, errors->open)
        close_incident(start, incident);
    if (running && interrupted) /* a signal to the whole group can reach a worker first */
        errors->notice = (ll_log_incident){0};
    else if (!running && !errors->notice.gravity) /* an engine that fails also signals its own processes */
        errors->notice =
            (ll_log_incident){.gravity = LL_LOG_DECLARED,
                              .failure = {LL_FAILURE_INTERRUPTED, LL_BLAME_ENVIRONMENT,
                                          excerpt(arena, message_of(line->text, pattern->start)), line->number, false}};
    errors->stopping |= running;
}

/* Whether the line carries on the process's last error. */
static bool continues(const ll_log_incident *incident, ll_log_action action, const ll_log_line *line)
{
    if (!incident->gravity || action == LL_LOG_HARMLESS || action == LL_LOG_ERROR)
        return false;
    if (action == LL_LOG_FATAL)
        return !incident->raised && incident->gravity < LL_LOG_DECLARED && incident->chained;
    if (action == LL_LOG_TRACEBACK)
        return incident->chained || (!incident->raised && line->number - incident->last_line <= SILENCE);
    return !incident->raised || line->number - incident->last_line <= SILENCE;
}

static void hear_error(ll_log_start *start, ll_log_incident *incident, ll_arena *arena, ll_log_table *table,
                       const ll_log_pattern *pattern, const ll_log_line *line, log_level level)
{
    ll_log_action action = (ll_log_action)pattern->meaning;
    ll_span said = {line->text.data + pattern->start, line->text.size - pattern->start};
    if (!continues(incident, action, line)) {
        close_incident(start, incident);
        incident->gravity = action == LL_LOG_FATAL ? LL_LOG_DECLARED : LL_LOG_LOGGED;
        incident->quiet = level == NO_LEVEL && action != LL_LOG_ERROR;
        incident->harmless = action == LL_LOG_HARMLESS || level == CALM;
    }
    incident->last_line = line->number;
    incident->chained = action == LL_LOG_CHAINED;
    if (action == LL_LOG_FRAME || action == LL_LOG_OUTERMOST || action == LL_LOG_VOCABULARY) {
        incident->framed = true;
        incident->origin = said;
        incident->statement = (ll_span){0};
        for (size_t i = 0; i < LL_SERVER_COUNT; i++)
            incident->own |= ll_servers[i].package && holds(line->text, ll_servers[i].package);
        incident->in_vocabulary |= action == LL_LOG_VOCABULARY;
    }
    if (action == LL_LOG_OUTERMOST && level == NO_LEVEL && incident->gravity == LL_LOG_LOGGED)
        incident->gravity = LL_LOG_UNCAUGHT;
    if (action == LL_LOG_EXCEPTION)
        classify(incident, arena, table, said, line->number, false);
    else if (action == LL_LOG_FATAL || action == LL_LOG_ERROR)
        classify(incident, arena, table, message_of(line->text, pattern->start), line->number, action == LL_LOG_FATAL);
    if (action == LL_LOG_EXCEPTION)
        incident->origin = holds(said, " validation error") ? said : (ll_span){0};
    incident->raised |= action == LL_LOG_EXCEPTION || action == LL_LOG_ERROR;
    if (action == LL_LOG_ERROR)
        close_incident(start, incident);
}

void ll_log__hear(ll_log_start *start, ll_arena *arena, ll_log_table *table, const ll_log_pattern *pattern,
                  const ll_log_line *line)
{
    ll_log_errors *errors = &start->errors;
    ll_log_action action = pattern ? (ll_log_action)pattern->meaning : LL_LOG_SKIP;
    if (action == LL_LOG_INTERRUPT || action == LL_LOG_STOP) {
        hear_stop(start, arena, pattern, line);
        return;
    }
    errors->lacks_plugin |= action == LL_LOG_PLUGIN;
    if (errors->stopping || (action < LL_LOG_FATAL && !errors->open.count))
        return;
    log_level level = level_of(line->text, action >= LL_LOG_FATAL ? pattern->start : line->text.size);
    ll_log_incident *incident = incident_of(start, arena, line->pid, action >= LL_LOG_FATAL);
    if (!incident)
        return;
    bool awaited = incident->gravity && !incident->raised;
    /* A warning may quote an exception. */
    if (action >= LL_LOG_FATAL && (level != CALM || action != LL_LOG_EXCEPTION || awaited)) {
        hear_error(start, incident, arena, table, pattern, line, level);
    } else if (level != CALM) {
        hear_more(incident, arena, table, line);
    } else if (!awaited) {
        close_incident(start, incident);
        errors->suspect.outlived |= errors->suspect.gravity && errors->suspect.pid == line->pid;
    }
}

void ll_log__progress(ll_log_start *start, ll_run_stage stage)
{
    ll_log_errors *errors = &start->errors;
    bool further = stage > start->run.stage, running = start->run.stage >= LL_STAGE_READY;
    if (running && !further)
        return;
    /* While one rank fails, another may still be loading. */
    ll_log_gravity survived = !running && stage >= LL_STAGE_READY ? LL_LOG_DECLARED
                              : further                           ? LL_LOG_UNCAUGHT
                                                                  : LL_LOG_LOGGED;
    LL_EACH (incident, errors->open)
        if (incident->gravity <= survived && (incident->raised || survived == LL_LOG_DECLARED))
            *incident = (ll_log_incident){.pid = incident->pid};
    ll_log_incident *const held[] = {&errors->cause, &errors->notice, &errors->suspect};
    for (size_t i = 0; i < LL_COUNT(held); i++)
        if (held[i]->gravity <= survived)
            *held[i] = (ll_log_incident){0};
    if (further)
        start->run.stage = stage;
}

bool ll_log__ended(const ll_log_start *start)
{
    LL_EACH (incident, start->errors.open)
        if (incident->gravity == LL_LOG_DECLARED || (incident->gravity == LL_LOG_UNCAUGHT && is_engines(incident)))
            return true;
    return start->errors.cause.gravity || start->errors.notice.gravity;
}

/* The size that PyTorch prints just before `words`, in GiB; or less than 0. */
static double size_before(const char *text, const char *words)
{
    const char *end = strstr(text, words), *unit = end ? memrchr(text, ' ', (size_t)(end - text)) : NULL;
    const char *number = unit ? memrchr(text, ' ', (size_t)(unit - text)) : NULL;
    if (!number || !isdigit((unsigned char)number[1]))
        return -1;
    double size = strtod(number, NULL);
    return unit[1] == 'G' ? size : unit[1] == 'M' ? size / 1024 : 0;
}

/* What PyTorch's message leaves for other processes. In a container it may not know which process is its own. */
static ll_blame blame_for_exhaustion(const char *text)
{
    double total = size_before(text, " of which "), spare = size_before(text, " is free");
    const char *own = strstr(text, "this process has ");
    double used = own ? size_before(own, " memory in use") : size_before(text, " is allocated by PyTorch");
    double cached = own ? 0 : size_before(text, " is reserved by PyTorch");
    if (total <= 0 || spare < 0 || used < 0 || cached < 0)
        return LL_BLAME_UNCLASSED;
    double others = total - spare - used - cached;
    if (others <= 1)
        return LL_BLAME_SUBJECT;
    return own && others > total / 10 ? LL_BLAME_ENVIRONMENT : LL_BLAME_UNCLASSED;
}

/*
 * vLLM from 0.10 to 0.33 first checks that its whole budget is free, and charges it for its own use alone. Earlier and
 * later releases, and SGLang, size the cache from what other processes have left.
 */
static ll_blame blame_for_small_cache(const ll_engine_run *run)
{
    bool zero = run->version && ll_starts_with(run->version, "0.");
    unsigned long minor = zero ? strtoul(run->version + 2, NULL, 10) : 0;
    const unsigned *budgets = ll_servers[run->server].budgets;
    if (budgets[1] &&
        ((minor >= budgets[0] && minor < budgets[1]) || run->options.kv_bytes.known || ll_equal(run->device, "cpu")))
        return LL_BLAME_SUBJECT;
    ll_printed total = ll_run_most(run, LL_FIGURE_TOTAL), spare = ll_run_least(run, LL_FIGURE_FREE);
    bool alone = total.known && spare.known && total.range.low <= spare.range.high + LL_GIB;
    return alone ? LL_BLAME_SUBJECT : LL_BLAME_UNCLASSED;
}

/* A plug-in can add each of these, so the one that did not load may have had it. */
static bool is_of_unknown_name(ll_failure_kind kind)
{
    return kind == LL_FAILURE_PARSER || kind == LL_FAILURE_ARCHITECTURE || kind == LL_FAILURE_QUANTIZATION ||
           kind == LL_FAILURE_ARGUMENTS || kind == LL_FAILURE_OPTIONS;
}

void ll_log__judge(ll_log_start *start)
{
    ll_log_errors *errors = &start->errors;
    ll_engine_run *run = &start->run;
    LL_EACH (incident, errors->open)
        close_incident(start, incident);
    const ll_log_incident *suspect = &errors->suspect, *chosen = &errors->notice;
    bool said_last = !suspect->outlived && (suspect->quiet || suspect->failure.kind != LL_FAILURE_OTHER);
    if (errors->cause.gravity)
        chosen = &errors->cause;
    else if (suspect->gravity && chosen->failure.kind != LL_FAILURE_INTERRUPTED &&
             (errors->notice.gravity ? !suspect->vague : said_last))
        chosen = suspect;
    ll_run_failure failure = chosen->failure;
    if (failure.kind == LL_FAILURE_OOM) {
        failure.blame = blame_for_exhaustion(failure.text);
        failure.kind = run->stage >= LL_STAGE_SIZED ? LL_FAILURE_OOM_AFTER_KV : LL_FAILURE_OOM;
    } else if (ll_failure_is_of_memory(failure.kind) && failure.blame == LL_BLAME_SUBJECT) {
        failure.blame = blame_for_small_cache(run);
    }
    /* A native program says why in one line, and that it gives up in another. */
    failure.survivable = chosen == suspect && (ll_servers[run->server].package || !errors->notice.gravity);
    if (failure.blame == LL_BLAME_SUBJECT && (failure.survivable || run->stage == LL_STAGE_SERVED ||
                                              (errors->lacks_plugin && is_of_unknown_name(failure.kind))))
        failure.blame = LL_BLAME_UNCLASSED;
    /* The web server says that it has started before it binds. */
    if (failure.kind == LL_FAILURE_PORT && run->stage == LL_STAGE_READY)
        run->stage = LL_STAGE_SIZED;
    run->failure = failure;
}
