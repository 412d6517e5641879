/* Files of deployments. A folder stands for the YAML and JSON files under it. */
#ifndef LL_DEPLOY_NAMED_FILES_H
#define LL_DEPLOY_NAMED_FILES_H

#include "base/text.h"

typedef struct {
    const char *path;
    bool in_folder;  /* it was not named itself, so it need not describe deployments */
    ll_span content; /* if it has data, `path` only names it; a NUL follows it */
} ll_named_file;

typedef struct {
    LL_LIST(ll_named_file) files; /* each once, in the order given and then by name */
    ll_strings hidden;            /* folders such as .git, which are not entered */
    ll_strings folders;           /* that were named or hold a file, where a policy may lie */
} ll_named_files;

/* "-" is standard input. */
ll_status ll_named_files_list(ll_named_files *out, ll_arena *arena, const ll_strings *paths);

#endif
