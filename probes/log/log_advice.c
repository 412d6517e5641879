#include "probes/log/log_advice.h"

#include "base/embedded.h"
#include "base/text.h"
#include "probes/log/log.h"
#include "probes/log/log_table.h"

#include <math.h>
#include <string.h>

LL_EMBEDDED(ll_data_failures_txt);

enum {
    ERROR_LINES = 3, /* after an error's own, which may hold the rest of its message */
    LONG_LOG = 128 * 1024
};

/* One line of the file. */
typedef struct {
    size_t indent;
    const char *word, *rest;
} entry;

typedef LL_LIST(entry) entries;

/* One remedy while its lines are followed. */
typedef struct {
    ll_arena *arena;
    const ll_failed_start *start;
    ll_span lines, error; /* of the start, and of its error */
    ll_log_values values;
    ll_log_advice remedy;
    ll_strings advice;
    bool holds, edits; /* its conditions so far; and it has lines that change the command */
} attempt;

static entry cut(ll_arena *arena, const char *line)
{
    size_t indent = strspn(line, " "), length = strcspn(line + indent, " ");
    const char *rest = line + indent + length;
    return (entry){indent, ll_copy(arena, line + indent, length), rest + (*rest != '\0')};
}

static entries entries_of(ll_arena *arena, const char *kind)
{
    entries found = {0};
    const char *line = strstr(ll_data_failures_txt.data, ll_format(arena, "\nkind %s\n", kind));
    for (line = line ? strchr(line + 1, '\n') : NULL; line && line[1] == ' '; line = strchr(line + 1, '\n')) {
        entry next = cut(arena, ll_copy(arena, line + 1, strcspn(line + 1, "\n")));
        if (*next.word != '#')
            LL_PUSH(arena, found, next);
    }
    return found;
}

ll_log_advice ll_log_advice_of_kind(ll_arena *arena, ll_failure_kind kind)
{
    ll_log_advice remedy = {.cause = "", .action = ""};
    entries lines = entries_of(arena, ll_failure_name(kind));
    LL_EACH (line, lines) {
        if (ll_equal(line->word, "remedy"))
            break;
        remedy.cause = ll_equal(line->word, "cause") ? line->rest : remedy.cause;
        remedy.action = ll_equal(line->word, "do") ? line->rest : remedy.action;
        remedy.of_sizing |= ll_equal(line->word, "search");
    }
    return remedy;
}

static void put(attempt *trial, const char *name, const char *text)
{
    if (text)
        LL_PUSH(trial->arena, trial->values, (ll_log_value){name, text});
}

static void put_number(attempt *trial, const char *name, double number)
{
    put(trial, name, ll_log_number_text(trial->arena, number));
}

static double count_of(ll_maybe count)
{
    return count.known ? (double)count.value : NAN;
}

static double gib_of(ll_printed figure)
{
    return count_of(ll_printed_value(figure)) / (double)LL_GIB;
}

/* What the engine printed goes before the flag, since it knows the defaults too. */
static void put_setting(attempt *trial, const char *name, double printed, const char *flags)
{
    ll_strings names = ll_split(trial->arena, flags, " ");
    LL_EACH (flag, names)
        printed = isnan(printed) ? ll_log_number(ll_log_value_of(&trial->start->given, *flag)) : printed;
    put_number(trial, name, printed);
    LL_EACH (flag, names)
        put_number(trial, ll_format(trial->arena, "current_%s", *flag), printed);
}

static void put_known(attempt *trial)
{
    const ll_engine_run *run = trial->start->run;
    const ll_run_options *options = &run->options;
    ll_ratio share = options->utilization;
    LL_EACH (flag, trial->start->given)
        put(trial, flag->name, flag->text);
    put(trial, "tp", "1");
    put(trial, "pp", "1");
    put_setting(trial, "tp", count_of(options->tp), "tensor_parallel_size tp_size");
    put_setting(trial, "pp", count_of(options->pp), "pipeline_parallel_size pp_size");
    put_setting(trial, "context", count_of(options->context), "max_model_len context_length");
    put_setting(trial, "sequences", count_of(options->sequences), "max_num_seqs");
    put_setting(trial, "batched_tokens", count_of(options->batched_tokens), "max_num_batched_tokens");
    put_setting(trial, "cache_bytes", count_of(options->kv_bytes), "kv_cache_memory_bytes");
    put_setting(trial, "utilization", share.denominator ? (double)share.numerator / (double)share.denominator : NAN,
                "gpu_memory_utilization mem_fraction_static");
    put_number(trial, "weights", gib_of(ll_run_most(run, LL_FIGURE_WEIGHTS)));
    put_number(trial, "kv", gib_of(ll_run_least(run, LL_FIGURE_KV)));
    put_number(trial, "total", gib_of(ll_run_least(run, LL_FIGURE_TOTAL)));
    put_number(trial, "kv_tokens", count_of(ll_printed_value(ll_run_least(run, LL_FIGURE_KV_TOKENS))));
    put(trial, "kind", ll_failure_name(run->failure.kind));
    put(trial, "class", ll_blame_name(run->failure.blame));
    put(trial, "stage", ll_run_stage_name(run->stage));
    put(trial, "device", run->device);
    put(trial, "resolved_quantization", options->quantization);
    if (run->version && ll_starts_with(run->version, "0."))
        put(trial, "minor", ll_copy(trial->arena, run->version + 2, strcspn(run->version + 2, ".")));
}

/* `first` is the first of the values that this pattern has captured. */
static void put_capture(attempt *trial, const ll_log_capture *capture, size_t first)
{
    const char *text = ll_copy(trial->arena, capture->text.data, capture->text.size);
    ll_strings groups = ll_split(trial->arena, text, ",");
    double number = ll_log_number(ll_join(trial->arena, &groups, ""));
    text = isnan(number) ? text : ll_join(trial->arena, &groups, "");
    for (size_t i = first; i < trial->values.count; i++) {
        ll_log_value *held = &trial->values.items[i];
        if (!ll_equal(held->name, capture->field))
            continue;
        if (!capture->merge || (capture->merge == '<') == (number < ll_log_number(held->text)))
            held->text = text;
        return;
    }
    put(trial, capture->field, text);
}

static ll_status search(bool *found, attempt *trial, const char *expression, ll_span text)
{
    ll_log_pattern pattern;
    size_t first = trial->values.count;
    LL_TRY(ll_log_pattern_compile(&pattern, trial->arena, expression, text.size > LONG_LOG));
    for (*found = false; !(*found && !pattern.capture_count) && ll_log_matches(&pattern, text); *found = true) {
        for (size_t i = 0; i < pattern.capture_count; i++)
            if (pattern.captures[i].text.data)
                put_capture(trial, &pattern.captures[i], first);
        const char *end = memchr(text.data + pattern.start, '\n', text.size - pattern.start);
        size_t taken = end ? (size_t)(end - text.data) + 1 : text.size;
        text = (ll_span){text.data + taken, text.size - taken};
    }
    return LL_OK;
}

static const char *given_value(const attempt *trial, const char *flag)
{
    return ll_log_value_of(&trial->start->given, ll_swap(trial->arena, flag, '-', '_'));
}

static void unset_flags(attempt *trial, const char *names)
{
    ll_strings words = ll_split(trial->arena, names, " ");
    LL_EACH (word, words) {
        const char *name = *word + strspn(*word, "-");
        name = ll_swap(trial->arena, ll_copy(trial->arena, name, strcspn(name, "=")), '_', '-');
        /* Words from the log have their dashes, and values stand among them. */
        bool is_flag = *names != '-' || **word == '-';
        if (is_flag &&
            (given_value(trial, name) || (!trial->start->all_given && (*names == '-' || word == words.items))))
            LL_PUSH(trial->arena, trial->remedy.edits, (ll_command_edit){LL_EDIT_UNSET, name, NULL});
    }
}

/* `lower` and `raise` are passed over where their value is unknown, or the setting is past it already. */
static ll_status edit(attempt *trial, const entry *line)
{
    ll_arena *arena = trial->arena;
    bool optional = ll_matches_any(arena, line->word, "lower raise");
    const char *filled = NULL;
    LL_TRY(ll_formula_fill(&filled, arena, line->rest, &trial->values));
    trial->edits = true;
    trial->holds = filled || optional;
    if (filled && ll_equal(line->word, "unset"))
        unset_flags(trial, filled);
    if (!filled || ll_equal(line->word, "unset"))
        return LL_OK;
    entry flag = cut(arena, filled);
    const char *name = ll_equal(flag.word, "$tp")   ? trial->start->tp_flag
                       : ll_equal(flag.word, "$pp") ? trial->start->pp_flag
                                                    : flag.word;
    const char *value = *flag.rest ? flag.rest : "true";
    const char *now = ll_log_value_of(&trial->values, ll_format(arena, "current_%s", ll_swap(arena, name, '-', '_')));
    double excess = ll_log_number(now) - ll_log_number(value);
    if (!ll_equal(now ? now : given_value(trial, name), value) &&
        !(optional && (ll_equal(line->word, "lower") ? excess < 0 : excess > 0)))
        LL_PUSH(arena, trial->remedy.edits,
                (ll_command_edit){ll_equal(line->word, "env") ? LL_EDIT_VARIABLE : LL_EDIT_SET, name, value});
    return LL_OK;
}

static ll_status follow(attempt *trial, const entry *line)
{
    ll_arena *arena = trial->arena;
    entry named = cut(arena, line->rest);
    const char *text = NULL;
    double number = NAN;
    if (ll_matches_any(arena, line->word, "set lower raise unset env"))
        return edit(trial, line);
    if (ll_matches_any(arena, line->word, "error log"))
        return search(&trial->holds, trial, line->rest, ll_equal(line->word, "log") ? trial->lines : trial->error);
    if (ll_equal(line->word, "maybe"))
        return search(&(bool){false}, trial, line->rest, trial->lines);
    if (ll_equal(line->word, "guess")) {
        trial->remedy.is_guess = true;
    } else if (ll_equal(line->word, "with")) {
        text = ll_log_value_of(&trial->values, named.word);
        trial->holds = text && ll_matches_any(arena, text, named.rest);
    } else if (ll_equal(line->word, "if")) {
        LL_TRY(ll_formula_evaluate(&number, arena, line->rest, &trial->values));
        trial->holds = number > 0;
    } else if (ll_equal(line->word, "let")) {
        LL_TRY(ll_formula_evaluate(&number, arena, named.rest, &trial->values));
        put_number(trial, named.word, number);
    } else if (ll_matches_any(arena, line->word, "cause do")) {
        LL_TRY(ll_formula_fill(&text, arena, line->rest, &trial->values));
        if (text && ll_equal(line->word, "do"))
            LL_PUSH(arena, trial->advice, text);
        else if (text)
            trial->remedy.cause = text;
    } else {
        return ll_fail(LL_ERROR, "'%s' is no line of a remedy", line->word);
    }
    return LL_OK;
}

/* Each `like` is its kind's last line, and gives way to the remedies of the kind that it names. */
static entries remedies_of(ll_arena *arena, ll_failure_kind kind)
{
    entries all = {0};
    for (const char *name = ll_failure_name(kind); name;) {
        entries own = entries_of(arena, name);
        name = NULL;
        LL_EACH (line, own)
            if (ll_equal(line->word, "like"))
                name = line->rest;
            else if (line->indent > 2 || ll_equal(line->word, "remedy"))
                LL_PUSH(arena, all, *line);
    }
    return all;
}

ll_status ll_log_advice_find(ll_log_advice *out, ll_arena *arena, const ll_failed_start *start)
{
    const ll_engine_run *run = start->run;
    uint64_t error_end = run->failure.line + ERROR_LINES;
    attempt blank = {.arena = arena,
                     .start = start,
                     .lines = ll_log_lines(start->text, run->first_line, ll_max(run->last_line, error_end)),
                     .error = ll_log_lines(start->text, run->failure.line, error_end),
                     .remedy = ll_log_advice_of_kind(arena, run->failure.kind)};
    entries lines = remedies_of(arena, run->failure.kind);
    put_known(&blank);
    *out = blank.remedy;
    for (size_t at = 0; at < lines.count;) {
        attempt trial = blank;
        trial.values.capacity = trial.values.count; /* so that it adds to a copy */
        trial.holds = ll_matches_any(arena, ll_server_names[run->server], lines.items[at].rest);
        while (++at < lines.count && !ll_equal(lines.items[at].word, "remedy"))
            LL_TRY(trial.holds ? follow(&trial, &lines.items[at]) : LL_OK);
        /* Changes that the command has already are no remedy. */
        if (!trial.holds || (trial.edits && !trial.remedy.edits.count))
            continue;
        *out = trial.remedy;
        out->action = ll_join(arena, &trial.advice, " ");
        out->of_sizing &= trial.edits;
        break;
    }
    return ll_arena_status(arena);
}
