/* The engines that a record can name. Each key indexes the tables of engines, and only they may test for one. */
#ifndef LL_RECEIPTS_SERVER_H
#define LL_RECEIPTS_SERVER_H

#include <stdbool.h>

typedef enum {
    LL_SERVER_VLLM, /* first, since it is the engine of whatever names none */
    LL_SERVER_SGLANG,
    LL_SERVER_LLAMA_CPP,
} ll_server;

enum {
    LL_SERVER_COUNT = LL_SERVER_LLAMA_CPP + 1
};

/* What one must know of an engine to read its logs and the records of its runs. */
typedef struct {
    const char *package;    /* Python's; NULL for a native program */
    const char *repository; /* on GitHub, where an attested build of a tag counts as that release; or NULL */
    const char *share;      /* its word for the part of a GPU that it takes */
    enum {
        LL_SERVES_CONTEXT,  /* it starts only if its cache holds the context that was asked for */
        LL_SERVES_POOL,     /* it starts with a shorter cache too, and then turns longer requests away */
        LL_SERVES_ADJUSTED, /* it changes the context, and prints the result */
    } serves;
    bool rankless;       /* one process spreads the model over the devices and the host */
    bool listens_last;   /* its web server comes up only after all that can fail */
    unsigned budgets[2]; /* from 0.FIRST to before 0.SECOND, other processes do not shrink its cache */
} ll_server_traits;

extern const char *const ll_server_names[LL_SERVER_COUNT];
extern const ll_server_traits ll_servers[LL_SERVER_COUNT];

#endif
