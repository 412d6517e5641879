/* One start of an engine while its lines are being read: what the parts of the log reader share. */
#ifndef LL_PROBES_LOG_LOG_START_H
#define LL_PROBES_LOG_LOG_START_H

#include "probes/log/log_table.h"

typedef struct {
    ll_span text; /* without the collector's prefix */
    uint64_t number;
    char process[48]; /* "Worker_TP1", or "" */
    char rank[48];    /* a rank's label */
    uint64_t pid;     /* 0 where it has no prefix */
    bool cut;         /* the log ends inside it */
} ll_log_line;

/* How sure it is that an error ended the engine. */
typedef enum {
    LL_LOG_NO_ERROR,
    LL_LOG_LOGGED,
    LL_LOG_UNCAUGHT, /* it ended a process, which may have been a helper */
    LL_LOG_DECLARED, /* the engine said so */
} ll_log_gravity;

/* An error, with the tracebacks that are chained to it. */
typedef struct {
    ll_log_gravity gravity;
    ll_run_failure failure;
    bool raised;      /* its exception was seen, and not only what leads up to it */
    bool vague;       /* it only says that something went wrong */
    bool harmless;    /* a warning's traceback, or one that Python says it ignores */
    bool quiet;       /* under no log level, so that Python itself may have printed it */
    bool outlived;    /* its process logged on */
    bool framed, own; /* it has a traceback, and that passes through the engine */
    bool chained, in_vocabulary;
    /* The innermost frame and its line of code; for pydantic's errors, their heading and the field. */
    ll_span origin, statement;
    uint64_t pid, last_line;
} ll_log_incident;

typedef struct {
    LL_LIST(ll_log_incident) open; /* at most one for each process */
    ll_log_incident cause;         /* the first that ended the engine and says why */
    ll_log_incident notice;        /* the first that ended it and does not */
    ll_log_incident suspect;       /* the first of the others, since it last made progress */
    bool stopping, lacks_plugin;
} ll_log_errors;

typedef struct {
    ll_engine_run run;
    enum {
        LL_LOG_NAMELESS,
        LL_LOG_HINTED,
        LL_LOG_SPOKEN
    } known;            /* how well its server is */
    ll_log_action mode; /* ASIDE, DRAFT or neither */
    LL_LIST(const ll_log_pattern *) opened;
    char engine[48]; /* the process that printed its settings first */
    bool configured, opening, prefixed;
    ll_maybe pool_tokens; /* of SGLang's largest pool, which stands in until it prints its total */
    ll_log_errors errors;
} ll_log_start;

/* Takes what the pattern captured in its latest match. */
void ll_log__take(ll_log_start *start, ll_arena *arena, const ll_log_table *table, const ll_log_pattern *pattern,
                  const ll_log_line *line);
/* A size as printed, to at least two places, in units of `unit` bytes. */
ll_printed ll_log__size(ll_span number, uint64_t unit);

/* Hears every line of the start; `pattern` is NULL for one that matched nothing. */
void ll_log__hear(ll_log_start *start, ll_arena *arena, ll_log_table *table, const ll_log_pattern *pattern,
                  const ll_log_line *line);
/* The engine has got further, so it survived what came before. */
void ll_log__progress(ll_log_start *start, ll_run_stage stage);
bool ll_log__ended(const ll_log_start *start);
/* Sets the run's failure. */
void ll_log__judge(ll_log_start *start);

#endif
