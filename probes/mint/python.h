/* Runs the embedded scripts in a runtime's own Python, and learns which runtime that is. */
#ifndef LL_PROBES_MINT_PYTHON_H
#define LL_PROBES_MINT_PYTHON_H

#include "base/process.h"
#include "probes/runtime/installed.h"

typedef struct {
    ll_strings command; /* starts a Python that reads standard input: its path, or `docker run -i IMAGE python3` */
    uint64_t limit_ms;
    ll_runtime_digests image; /* that it runs in, on the user's word; or unset */
    ll_meanwhile meanwhile;
} ll_python;

typedef struct {
    ll_runtime_fact fact; /* with the image's digests, where the command shows that nothing lies over its code */
    ll_installation installation;
    const char *package; /* the folder of `vllm`, as the runtime sees it; or NULL */
    const char *torch;   /* likewise */
    ll_strings notes;
    json_t *answers;        /* the scripts' marked lines, in order */
    const char *unfinished; /* why the scripts did not reach their end, or NULL */
    ll_span output;         /* both streams, without secrets */
} ll_python_run;

/*
 * `questions` is the request that questions.py gets; NULL only lists the files. Fails where it cannot tell which
 * runtime answered, because then there is nothing for a reading to bind to.
 */
ll_status ll_python_ask(ll_python_run *out, ll_arena *arena, const ll_python *python, json_t *questions);
/* The answer about something, or NULL. `of` is NULL for an answer that has none. */
json_t *ll_python_answer(const ll_python_run *run, const char *about, const char *of);

#endif
