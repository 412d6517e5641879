/* A container as Kubernetes or Compose would start it, and the rows that follow from it. */
#ifndef LL_DEPLOY_DEPLOYED_H
#define LL_DEPLOY_DEPLOYED_H

#include "deploy/request.h"
#include "deploy/resources.h"
#include "deploy/script_writes.h"
#include "deploy/variables.h"
#include "rules/engine/profile.h"

/* What lies at a path of the container. With none of the three, that is not known. */
typedef struct {
    const char *path;
    const char *text;  /* a file's content */
    const char *here;  /* a file or folder of this machine */
    const char *model; /* a Hub id, or a name in the ledger */
} ll_mount;

/* Any text may have holes. */
typedef struct ll_deployed {
    const char *name;
    const char *space;   /* its namespace, or NULL */
    const char *image;   /* or NULL */
    bool own_entrypoint; /* else the words follow the image's */
    bool shares_notes;   /* with the other containers of its pod */
    ll_strings words;
    ll_settings env;
    const char *more_env;  /* why variables besides those may be set; or NULL */
    const char *directory; /* where it starts; or NULL */
    LL_LIST(ll_mount) mounts;
    const char *unseen;        /* a clause on mounts or variables that it has and that are not known; or NULL */
    ll_strings empty_mounts;   /* the paths of those that hold nothing when it starts */
    ll_strings shared_scratch; /* those of emptyDirs that another container of its pod may fill */
    ll_writes written;         /* by it or by an init container, in their order */
    bool writes_unseen;        /* it may write more than that */
    LL_LIST(ll_strings) hooks; /* commands that run in it once it has started */
    ll_settings notes;         /* the loadline/ annotations or labels, without that prefix */
    ll_strings devices;        /* that it may land on */
    bool has_gpus;
    bool privileged;      /* so it sees every GPU of its host */
    bool zero_gpus;       /* a count of GPUs is given as 0 */
    const char *vendor;   /* of the GPUs that it asks for; or NULL */
    ll_maybe gpus;        /* of one host */
    uint64_t hosts;       /* 0 unless the file says */
    const char *fault;    /* what could not be read: it counts only if this starts an engine. Or NULL */
    const char *operated; /* an operator completes it: why it is not judged if it starts no engine. Or NULL */
    /* With a reason, this is no container: it stands for an object, or a part of one, that cannot be judged. */
    ll_obstacle obstacle;
    size_t covered_by; /* it then needs no row if one of this many entries before it has one */
    ll_pod_resources resources;
    ll_warnings warnings;
} ll_deployed;

/* One file as it is being read. */
typedef struct {
    ll_arena *arena;
    ll_unknowns unknowns;
    const char *folder;
    const json_t *by_kind; /* of a Kubernetes stream: for each kind, an array of its objects */
    LL_LIST(ll_deployed) containers;
} ll_manifests;

#define LL_NOTE_PREFIX "loadline/"
#define LL_IF_NO_ENGINE                                   \
    "If it starts vLLM, annotate it with " LL_NOTE_PREFIX \
    "entrypoint, as in \"vllm serve\"; to leave it out, with " LL_NOTE_PREFIX "skip: \"true\""

/* Fails past the limits of a file. */
ll_status ll_manifests_add(ll_manifests *manifests, const ll_deployed *container);
/* Keeps an annotation or a label if it is ours. KEY.CONTAINER is for that container alone. */
ll_status ll_deployed_note(ll_deployed *container, ll_arena *arena, const char *own_name, ll_setting note);
/* The value of one of those keys, or NULL. */
const char *ll_deployed_noted(const ll_deployed *container, ll_arena *arena, const char *key);
/* The engine's command that an official image runs, or NULL. */
const char *ll_deployed_entrypoint(ll_arena *arena, const char *image);
/* Whether the value of a flag, or of a variable, can change a verdict. */
bool ll_deployed_counts(ll_arena *arena, const ll_profiles *profiles, ll_server server, ll_setting setting,
                        bool variable);
/* As `docker inspect` gives a tag. */
const char *ll_deployed_image_name(ll_arena *arena, const char *image);
/* The stock release that an official image's tag claims, as in "vllm@0.19.0"; or NULL. */
const char *ll_deployed_tagged_runtime(ll_arena *arena, const char *image);
/* Whether a runtime's name is plainly that of the container's image, which it must have. */
bool ll_deployed_is_image(ll_arena *arena, const ll_deployed *container, const char *runtime);
/* Whether it names a stock release. */
bool ll_deployed_is_stock(ll_arena *arena, const char *runtime);
/* What lies at a path, by the deepest mount above it. */
ll_mount ll_deployed_lookup(const ll_deployed *container, ll_arena *arena, const char *path);
/* What --mount or the annotation says that a path holds; or NULL. */
const char *ll_deployed_said_to_hold(ll_arena *arena, const ll_request *request, const char *path);
/* Keeps the name of a variable that is left out of a row, unless the engine or one of its libraries reads it. */
void ll_deployed_leave_out(ll_request *row, ll_arena *arena, const char *name);
/* A container's path without dots and double slashes, from `directory` unless that is NULL. */
const char *ll_deployed_path(ll_arena *arena, const char *directory, const char *path);
/* The rest of `path` under `top`, which is empty or begins with a slash; NULL if it is elsewhere. */
const char *ll_path_below(const char *path, const char *top);
/*
 * Adds a row for each engine that the containers start, on each device that it may get, and one with an obstacle for
 * whatever else may use a GPU or serve a model. It fails only past the limits of a file.
 */
ll_status ll_deployed_rows(ll_deployments *out, ll_manifests *manifests);

/*
 * Evidence about another image or card says nothing of a container. Where the topology or runtime of `asked`, or an
 * annotation, replaces the file's own, this adds the row as the file has it, so that no gate passes on the other alone.
 */
ll_status ll_deployed_add_as_written(ll_deployments *out, ll_arena *arena, const ll_request *row,
                                     const ll_request *asked);

/* These finish a container's row, once the user's own say is laid over it. */
/* Gives its topology the container's count of GPUs, and says where the row is not what the file has. */
ll_status ll_deployed_place(ll_request *row, ll_arena *arena, const ll_options *options);
/* Sets its model from the one that the engine names. */
ll_status ll_deployed_find_model(ll_request *row, ll_arena *arena, const char *named);

#endif
