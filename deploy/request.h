/* Rows as a user asks for them, on the command line or in a deployments file, before anything is looked up. */
#ifndef LL_DEPLOY_REQUEST_H
#define LL_DEPLOY_REQUEST_H

#include "deploy/named_files.h"
#include "deploy/unjudged.h"
#include "rules/common/cause.h"
#include "rules/common/options.h"
#include "rules/model/checkpoint.h"

#define LL_ROW_KEYS "model on runtime assume options args command env"

enum {
    LL_MOST_ROWS = 10000
};

/* What keeps a row from being judged. */
typedef struct {
    const char *why; /* and what to do about it; NULL if nothing does */
    bool is_error;   /* the input is wrong or lacks something; else it is of a kind that is not read */
} ll_obstacle;

typedef struct {
    const char *name, *model, *on, *runtime, *assume; /* each may be NULL */
    const char *driver;
    const char *space, *trusted_image, *altered; /* as in ll_candidate */
    const char *instance;                        /* `on` as it was written, if that named an instance type */
    const char *own_runtime;                     /* that its file names for this row alone; or NULL */
    const char *file;                            /* that it is from, or NULL */
    size_t number;                               /* its place in a file of our own format, from 1; else 0 */
    ll_obstacle obstacle;                        /* with one, it has only a name and a place */
    ll_as as;
    ll_server server;
    const char *program; /* as in ll_options */
    ll_settings flags;   /* its own */
    ll_strings env;
    ll_strings left_out;  /* as in ll_candidate */
    const char *folder;   /* that relative paths start from */
    bool pasted;          /* the flags are a whole command's */
    bool as_written;      /* its topology and runtime are a file's, and no flag replaces them */
    ll_warnings warnings; /* from reading it */
    struct {
        const struct ll_deployed *spec; /* NULL unless the row is a container's; each of the rest may be NULL */
        const char *model, *directory;
        const char *unlike_image; /* why the image cannot stand for its runtime */
        ll_strings mounts;        /* PATH=MODEL, from the command line */
    } container;
    struct {
        const struct ll_deployed *place; /* where a pasted command's engine starts; NULL for any other row */
        bool contained, moved;           /* that is in a container; or in another folder than the row's */
        ll_strings open;                 /* variables that steer the engine, and that it gives no value */
    } front;
} ll_request;

typedef struct {
    LL_LIST(ll_request) rows;
    ll_strings facts; /* paths of the facts files that it names */
    ll_unjudged_list skipped;
    bool several_files;
} ll_deployments;

/* What is asked for directly, as on a command line. It is laid over every row, and any of it may be absent. */
typedef struct {
    const char *model, *on, *runtime, *assume, *driver;
    const char *as; /* a format to estimate the weights in, as ll_as_parse takes it */
    bool trust_tags;
    ll_settings flags;  /* the engine's, as ll_options_set takes them */
    ll_strings command; /* a whole command that starts the engine, as words or as one line */
    ll_strings env;     /* NAME=VALUE */
    ll_strings mounts;  /* PATH=MODEL */
} ll_overrides;

ll_status ll_request_amend(ll_request *request, ll_arena *arena, const ll_overrides *given);
/* Under --trust-tags, the runtime that the tag of the request's image claims, unless something else says what runs. */
const char *ll_request_trusted_release(ll_arena *arena, const ll_request *request, const ll_overrides *given);
/* That of a pasted `docker run`, or of the row's file; NULL if the engine runs in none. */
const struct ll_deployed *ll_request_container(const ll_request *request);
/* Makes a copied request safe to add to, by leaving its lists no room in what they share with the original. */
void ll_request_detach(ll_request *request);
/* Gives the options, and fills in the model where only they name it. */
ll_status ll_request_options(ll_options *out, ll_arena *arena, ll_request *request);
/* For a request with no command: takes that engine to serve, if each flag that was given has a form there.
 * Where that engine has laws the request becomes its own too, so that changes can be tried on it. */
ll_status ll_request_prefer(ll_options *options, ll_arena *arena, ll_request *request, ll_server server,
                            uint64_t devices);
/* Lays one mapping of a file over a request. `keys` are those it may have: LL_ROW_KEYS, and any of the caller's. */
ll_status ll_request_read(ll_request *row, ll_arena *arena, const json_t *entry, const char *keys);

/* deploy/deployments.c has the rest. */
/* Fails past the limit on rows. */
ll_status ll_deployments_add(ll_deployments *deployments, ll_arena *arena, const ll_request *row);
/* docs/files.md has the formats. `given->env` fills in what the file leaves open. A file without a row is an error. */
ll_status ll_deployments_load(ll_deployments *out, ll_arena *arena, const ll_overrides *given, const char *path);
/* The same for many files. It may find no row, and among several files one that cannot be read becomes a row. */
ll_status ll_deployments_read(ll_deployments *out, ll_arena *arena, const ll_overrides *given,
                              const ll_named_files *named);

#define LL_NOTHING_TO_JUDGE \
    "no container starts vLLM or asks for a GPU, but for any that are skipped, so there is nothing to check"

#endif
