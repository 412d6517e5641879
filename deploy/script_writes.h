/* What a command of a script does to files, as far as its words tell. */
#ifndef LL_DEPLOY_SCRIPT_WRITES_H
#define LL_DEPLOY_SCRIPT_WRITES_H

#include "base/text.h"

typedef enum {
    LL_WRITES_FILE,
    LL_WRITES_TREE,     /* the path, or anything under it */
    LL_WRITES_FOLDER,   /* the same, but deeper folders only perhaps */
    LL_WRITES_DOWNLOAD, /* the files of the Hub repository that is its source */
    LL_WRITES_REMOVAL,
    LL_WRITES_PERHAPS, /* a program that is not known here is given the path */
} ll_write_kind;

typedef struct {
    const char *path; /* its last part may be a pattern */
    ll_write_kind kind;
    const char *program, *source; /* each may be NULL */
    bool by_init;                 /* an init container does it */
    size_t engines_before;        /* that its script has started by then */
} ll_write;

typedef LL_LIST(ll_write) ll_writes;

/* For the usual tools that copy, edit, unpack and fetch files. The words begin with the program. */
ll_writes ll_program_writes(ll_arena *arena, const ll_strings *words);
/* Whether it is known to leave the content of every file as it is. */
bool ll_program_only_reads(ll_arena *arena, const ll_strings *words);
/* For any other program: each path in its arguments, also inside a text such as that of `python -c`. */
ll_writes ll_program_paths(ll_arena *arena, const ll_strings *words);

#endif
