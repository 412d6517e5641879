/* The one status convention: zero or a negative code, with the detail in a per-thread message. */
#ifndef LL_BASE_STATUS_H
#define LL_BASE_STATUS_H

#define LL_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define LL_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* A failure has a code of its own only where some caller acts on it. */
typedef enum {
    LL_OK = 0,
    LL_ERROR = -1,
    LL_EUSAGE = -2,       /* the command line is wrong */
    LL_ENOTFOUND = -3,    /* no such file, record or repository */
    LL_EINVALID = -4,     /* input that is not what it should be */
    LL_EUNREACHABLE = -5, /* the other side did not answer */
} ll_status;

void ll_error_set(const char *format, ...) LL_PRINTF(1, 2);
/* Puts "CONTEXT: " in front of the message. */
void ll_error_prefix(const char *format, ...) LL_PRINTF(1, 2);
/* Borrowed until this thread's next failure. */
const char *ll_error(void);

/* Macros, so that static analysis sees which code comes back. */
#define ll_fail(code, ...) (ll_error_set(__VA_ARGS__), (code))
#define ll_wrap(code, ...) (ll_error_prefix(__VA_ARGS__), (code))
#define ll_fail_memory() ll_fail(LL_ERROR, "out of memory")

/* Returns a failure at once: for functions with nothing to release. */
#define LL_TRY(call)                \
    do {                            \
        ll_status ll_try_ = (call); \
        if (ll_try_ != LL_OK)       \
            return ll_try_;         \
    } while (0)

/* As LL_TRY, with context in front of the message. */
#define LL_TRY_IN(call, ...)                      \
    do {                                          \
        ll_status ll_try_ = (call);               \
        if (ll_try_ != LL_OK)                     \
            return ll_wrap(ll_try_, __VA_ARGS__); \
    } while (0)

/* Keeps the result in `status` and, on a failure, leaves through the label `done`. */
#define LL_STEP(call)        \
    do {                     \
        status = (call);     \
        if (status != LL_OK) \
            goto done;       \
    } while (0)

#endif
