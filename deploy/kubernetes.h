/* The containers of rendered Kubernetes objects. */
#ifndef LL_DEPLOY_KUBERNETES_H
#define LL_DEPLOY_KUBERNETES_H

#include "deploy/kubernetes_pod.h"
#include "deploy/yaml.h"

typedef struct {
    const char *name;
    const json_t *object;
} ll_named_object;

typedef struct {
    const char *folder;
    ll_objects objects;
    LL_LIST(ll_named_object) referred_to; /* its ConfigMaps and the like */
    ll_strings strays;                    /* where it has something that is no object: "document 2" */
} ll_kubernetes_file;

/* The files of one run, whose objects may refer to each other. All zeros is empty. */
typedef struct {
    LL_LIST(ll_kubernetes_file) files; /* that have something to refer to */
    json_t *named, *by_kind;
} ll_kubernetes_stream;

bool ll_is_kubernetes(const json_t *document);
/* Adds a file to the stream. */
ll_status ll_kubernetes_gather(ll_kubernetes_file *out, ll_kubernetes_stream *all, ll_arena *arena,
                               const ll_yaml_stream *documents, const char *folder);
/* Once all are gathered. A name is looked for in the file itself, then in its folder, then in the other files. */
ll_status ll_kubernetes_read(ll_manifests *out, const ll_kubernetes_stream *all, const ll_kubernetes_file *file);

#endif
