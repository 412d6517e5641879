/* The patterns of probes/data/logs.txt, compiled. */
#ifndef LL_PROBES_LOG_LOG_TABLE_H
#define LL_PROBES_LOG_LOG_TABLE_H

#include "base/buffer.h"
#include "receipts/run.h"

typedef enum {
    LL_LOG_SKIP,
    LL_LOG_NOTE,   /* it only has fields */
    LL_LOG_OPEN,   /* among the first lines of a start, and printed once */
    LL_LOG_ENGINE, /* vLLM's settings as resolved, printed once for each replica */
    LL_LOG_LOADED, /* these four reach a stage */
    LL_LOG_SIZED,
    LL_LOG_READY,
    LL_LOG_SERVED,
    LL_LOG_WEIGHED,  /* as LOADED, but a rank's second such line is of its draft model */
    LL_LOG_OPENING,  /* the web server is next */
    LL_LOG_ANSWERED, /* as READY and SERVED, in words that any web server prints */
    LL_LOG_REQUESTED,
    LL_LOG_BOUND, /* as NOTE, in such words */
    LL_LOG_ASIDE, /* figures are not the engine's until RESUME */
    LL_LOG_DRAFT, /* they are the draft model's */
    LL_LOG_RESUME,
    LL_LOG_PLUGIN, /* one did not load, and the engine goes on without it */
    /* The rest are about errors. */
    LL_LOG_FATAL, /* the engine gives up; the reason may follow */
    LL_LOG_ERROR,
    LL_LOG_EXCEPTION,
    LL_LOG_TRACEBACK,
    LL_LOG_CHAINED,  /* the next traceback belongs to the last */
    LL_LOG_HARMLESS, /* the next traceback ends no process */
    LL_LOG_FRAME,
    LL_LOG_OUTERMOST, /* a frame that shows that nothing caught it */
    LL_LOG_VOCABULARY,
    LL_LOG_INTERRUPT,
    LL_LOG_STOP,
    LL_LOG_ACTION_COUNT
} ll_log_action;

/* The engines' own come first, as ll_server numbers them. */
typedef enum {
    LL_LOG_ANY = LL_SERVER_COUNT,
    LL_LOG_OUTSIDE,
    LL_LOG_PYTHON,
    LL_LOG_HINTS,
    LL_LOG_CAUSES,
    LL_LOG_ORIGINS,
    LL_LOG_OPTIONS,
    LL_LOG_SECTION_COUNT
} ll_log_section;

enum {
    LL_LOG_MOST_CAPTURES = 16
};

typedef struct {
    const char *field;
    char merge;   /* one of "+<>?", or 0 */
    ll_span text; /* of the latest match; `data` is NULL where it took no part */
} ll_log_capture;

typedef struct {
    size_t meaning; /* an ll_log_action; an ll_server among the hints; an ll_failure_kind among causes and origins */
    void *code, *match;
    size_t start; /* of the latest match */
    size_t capture_count;
    ll_log_capture captures[LL_LOG_MOST_CAPTURES];
} ll_log_pattern;

typedef struct {
    const char *key, *field;
} ll_log_option;

typedef struct {
    LL_LIST(ll_log_pattern) sections[LL_LOG_SECTION_COUNT];
    LL_LIST(ll_log_option) options;
    bool fast;
} ll_log_table;

/* `fast` compiles to machine code, which pays only for a long log. */
ll_status ll_log_table_load(ll_log_table *out, ll_arena *arena, bool fast);
/* One more expression of the same form, outside the sections. */
ll_status ll_log_pattern_compile(ll_log_pattern *out, ll_arena *arena, const char *expression, bool fast);
bool ll_log_matches(ll_log_pattern *pattern, ll_span text);
/* The first pattern of the section that matches, or NULL. */
ll_log_pattern *ll_log_find(ll_log_table *table, size_t section, ll_span text);

#endif
