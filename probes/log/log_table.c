#include "probes/log/log_table.h"

#include "base/embedded.h"
#include "base/text.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <string.h>

LL_EMBEDDED(ll_data_logs_txt);

static const char *const sections[LL_LOG_SECTION_COUNT] = {"[vllm]",    "[sglang]", "[llama.cpp]", "[any]",
                                                           "[outside]", "[python]", "[hints]",     "[causes]",
                                                           "[origins]", "[options]"};
static const char *const actions[LL_LOG_ACTION_COUNT] = {
    "skip",    "note",     "open",    "engine",    "loaded",     "sized",     "ready",
    "served",  "weighed",  "opening", "answered",  "requested",  "bound",     "aside",
    "draft",   "resume",   "plugin",  "fatal",     "error",      "exception", "traceback",
    "chained", "harmless", "frame",   "outermost", "vocabulary", "interrupt", "stop"};

static void release_code(void *code)
{
    pcre2_code_free(code);
}

static void release_match(void *match)
{
    pcre2_match_data_free(match);
}

/* The length of "{...}", which may hold braces of its own. */
static size_t braced_length(const char *text)
{
    size_t length = 0, depth = 0;
    do
        depth += (size_t)((text[length] == '{') - (text[length] == '}'));
    while (text[++length] && depth);
    return length;
}

/* Turns each {field} into a group. No other group captures, so they are numbered in order. */
static const char *expand(ll_log_pattern *pattern, ll_arena *arena, const char *text)
{
    static const char number[] = "-?\\d{1,18}+(,\\d{3}(?!\\d))*+(\\.\\d++)?+(?!\\d)";
    ll_buffer out = {.arena = arena};
    for (size_t length; *text; text += length) {
        size_t sign = *text == '{' && text[1] && strchr("+<>?", text[1]);
        size_t name = *text == '{' ? strspn(text + 1 + sign, "abcdefghijklmnopqrstuvwxyz_") : 0;
        length = name ? braced_length(text) : *text == '\\' && text[1] ? 2 : 1;
        if (!name || pattern->capture_count == LL_LOG_MOST_CAPTURES) {
            ll_buffer_add(&out, text, length);
            continue;
        }
        const char *rest = text + 1 + sign + name;
        ll_buffer_printf(&out, "(?<c%zu>%s)", pattern->capture_count,
                         *rest == '=' ? ll_copy(arena, rest + 1, (size_t)(text + length - rest) - 2) : number);
        pattern->captures[pattern->capture_count++] =
            (ll_log_capture){.field = ll_copy(arena, text + 1 + sign, name), .merge = (char)(sign ? text[1] : 0)};
    }
    return ll_buffer_text(&out);
}

ll_status ll_log_pattern_compile(ll_log_pattern *out, ll_arena *arena, const char *expression, bool fast)
{
    int error = 0;
    PCRE2_SIZE offset = 0;
    *out = (ll_log_pattern){0};
    const char *expanded = expand(out, arena, expression);
    out->code =
        pcre2_compile((PCRE2_SPTR)expanded, PCRE2_ZERO_TERMINATED, PCRE2_NO_AUTO_CAPTURE, &error, &offset, NULL);
    if (!out->code)
        return ll_fail(LL_ERROR, "a log pattern does not compile at '%.40s'", expanded + offset);
    LL_TRY(ll_arena_adopt(arena, out->code, release_code));
    if (fast)
        (void)pcre2_jit_compile(out->code, PCRE2_JIT_COMPLETE); /* without it the answers are the same */
    out->match = pcre2_match_data_create_from_pattern(out->code, NULL);
    return out->match ? ll_arena_adopt(arena, out->match, release_match) : ll_fail_memory();
}

static ll_status read_meaning(size_t *out, size_t section, const char *word)
{
    if (section == LL_LOG_HINTS)
        return ll_name_index(out, ll_server_names, LL_SERVER_COUNT, word, "engine");
    if (section != LL_LOG_CAUSES && section != LL_LOG_ORIGINS)
        return ll_name_index(out, actions, LL_COUNT(actions), word, "action");
    for (*out = LL_FAILURE_NONE + 1; *out < LL_FAILURE_COUNT; ++*out)
        if (ll_equal(ll_failure_name((ll_failure_kind)*out), word))
            return LL_OK;
    return ll_fail(LL_ERROR, "'%s' is no kind of failure", word);
}

static ll_status add_row(ll_log_table *table, ll_arena *arena, size_t section, const char *row)
{
    const char *word = ll_copy(arena, row, strcspn(row, " ")), *rest = row + strlen(word);
    rest += strspn(rest, " ");
    if (section == LL_LOG_OPTIONS) {
        ll_strings keys = ll_split(arena, rest, " ");
        LL_EACH (key, keys)
            LL_PUSH(arena, table->options, (ll_log_option){*key, word});
        return LL_OK;
    }
    ll_log_pattern pattern;
    LL_TRY(ll_log_pattern_compile(&pattern, arena, rest, table->fast));
    LL_TRY(read_meaning(&pattern.meaning, section, word));
    LL_PUSH(arena, table->sections[section], pattern);
    return LL_OK;
}

ll_status ll_log_table_load(ll_log_table *out, ll_arena *arena, bool fast)
{
    size_t section = 0;
    ll_strings rows = ll_split(arena, ll_data_logs_txt.data, "\n");
    *out = (ll_log_table){.fast = fast};
    LL_EACH (row, rows)
        if (**row == '[')
            LL_TRY(ll_name_index(&section, sections, LL_COUNT(sections), *row, "section"));
        else if (**row != '#')
            LL_TRY(add_row(out, arena, section, *row));
    return ll_arena_status(arena);
}

bool ll_log_matches(ll_log_pattern *pattern, ll_span text)
{
    int groups = pcre2_match(pattern->code, (PCRE2_SPTR)text.data, text.size, 0, 0, pattern->match, NULL);
    if (groups <= 0)
        return false;
    const PCRE2_SIZE *ends = pcre2_get_ovector_pointer(pattern->match);
    pattern->start = ends[0];
    for (size_t i = 1; i <= pattern->capture_count; i++)
        pattern->captures[i - 1].text = i < (size_t)groups && ends[2 * i] != PCRE2_UNSET
                                            ? (ll_span){text.data + ends[2 * i], ends[2 * i + 1] - ends[2 * i]}
                                            : (ll_span){0};
    return true;
}

ll_log_pattern *ll_log_find(ll_log_table *table, size_t section, ll_span text)
{
    LL_EACH (pattern, table->sections[section])
        if (ll_log_matches(pattern, text))
            return pattern;
    return NULL;
}
