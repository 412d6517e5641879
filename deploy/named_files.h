/* The files that --file names: it may be repeated, and a folder stands for the YAML and JSON files under it. */
#ifndef LL_DEPLOY_NAMED_FILES_H
#define LL_DEPLOY_NAMED_FILES_H

#include "cli/common/call.h"

typedef struct {
    const char *path;
    bool in_folder; /* it was not named itself, so it need not describe deployments */
} ll_named_file;

typedef struct {
    LL_LIST(ll_named_file) files; /* each once, in the order given and then by name */
    ll_strings hidden;            /* folders such as .git, which are not entered */
} ll_named_files;

ll_status ll_flag_files(ll_named_files *out, const ll_call *call);

#endif
