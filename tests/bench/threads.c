/*
 * Many threads check through the library, each with a session of its own. Prints the resident memory after each tenth.
 * usage: threads THREADS CHECKS OPTIONS REQUEST...
 */
#include "include/loadline.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MOST = 64
};

typedef struct {
    const char *options;
    char **requests;
    size_t request_count, checks;
    atomic_size_t next;
    _Atomic(char *) first_replies[MOST];
} work;

static _Noreturn void fail(const char *why)
{
    fprintf(stderr, "%s\n", why);
    _exit(1);
}

static void print_memory(size_t done)
{
    char line[128] = "";
    FILE *file = fopen("/proc/self/statm", "re");
    if (!file || !fgets(line, sizeof line, file))
        fail("cannot read /proc/self/statm");
    fclose(file);
    printf("%zu %ld\n", done, strtol(line + strcspn(line, " "), NULL, 10) * sysconf(_SC_PAGESIZE));
}

static void *run(void *argument)
{
    work *all = argument;
    loadline_session *session = NULL;
    if (loadline_open(&session, all->options) != LOADLINE_OK)
        fail(loadline_last_error());
    for (size_t turn; (turn = atomic_fetch_add(&all->next, 1)) < all->checks;) {
        char *reply = NULL, *first = NULL;
        size_t which = turn % all->request_count;
        if (loadline_check(&reply, session, all->requests[which]) != LOADLINE_OK)
            fail(loadline_last_error());
        if (!atomic_compare_exchange_strong(&all->first_replies[which], &first, reply)) {
            if (strcmp(first, reply) != 0)
                fail("one request got two answers");
            loadline_free(reply);
        }
        if ((turn + 1) % (all->checks / 10) == 0)
            print_memory(turn + 1);
    }
    loadline_close(session);
    return NULL;
}

int main(int count, char **words)
{
    static work all;
    pthread_t threads[MOST];
    size_t wanted = count > 4 ? strtoul(words[1], NULL, 10) : 0;
    if (!wanted || wanted > MOST || count > MOST || (all.checks = strtoul(words[2], NULL, 10)) < 10)
        fail("usage: threads THREADS CHECKS OPTIONS REQUEST...");
    all.options = words[3];
    all.requests = words + 4;
    all.request_count = (size_t)count - 4;
    for (size_t i = 0; i < wanted; i++)
        if (pthread_create(&threads[i], NULL, run, &all) != 0)
            fail("cannot start a thread");
    for (size_t i = 0; i < wanted; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
