/*
 * Loadline as a library: `check`, `plan` and `census`, with JSON in and JSON out. docs/library.md has the fields.
 *
 * A session is used by one thread at a time; give each thread its own. The library reads no environment variable,
 * prints nothing, starts no program and handles no signal.
 */
#ifndef LOADLINE_H
#define LOADLINE_H

#define LOADLINE_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/* What a function returns. A deployment that cannot start is an answer, not a failure. */
enum {
    LOADLINE_OK = 0,
    LOADLINE_ERROR = -1,
    LOADLINE_EUSAGE = -2,      /* the options or the request are wrong */
    LOADLINE_ENOTFOUND = -3,   /* no such file or model */
    LOADLINE_EINVALID = -4,    /* a file is not what it should be */
    LOADLINE_EUNREACHABLE = -5 /* the Hub did not answer, or may not be asked */
};

typedef struct loadline_session loadline_session;

/* `options` is a JSON object. With "{}" a request may read no local path, reach no network and store nothing. */
LOADLINE_API int loadline_open(loadline_session **out, const char *options);
/* Accepts NULL. */
LOADLINE_API void loadline_close(loadline_session *session);

/*
 * `request` is a JSON object. *reply is {"exit_code": N, "result": {...}, "notices": ["..."]}, with the exit code and
 * the --json output of the command of that name, or NULL after a failure. Release it with loadline_free.
 */
LOADLINE_API int loadline_check(char **reply, loadline_session *session, const char *request);
LOADLINE_API int loadline_plan(char **reply, loadline_session *session, const char *request);
LOADLINE_API int loadline_census(char **reply, loadline_session *session, const char *request);
/* Accepts NULL. */
LOADLINE_API void loadline_free(char *reply);

/* Why this thread's last call failed. It is valid until the thread's next call. */
LOADLINE_API const char *loadline_last_error(void);

#ifdef __cplusplus
}
#endif

#endif
