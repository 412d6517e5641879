/* What `docker inspect`, its relatives and OCI files say of an image or a container. */
#ifndef LL_PROBES_IMAGE_H
#define LL_PROBES_IMAGE_H

#include "receipts/runtime.h"

typedef struct {
    ll_runtime_fact fact;   /* digests, and the version and commit that labels claim */
    ll_digests manifests;   /* every digest that it was pulled or pushed by */
    ll_strings tags;        /* names, never identities */
    const char *repository; /* the source that a label claims, or NULL */
    const char *container;  /* its name, where a container was inspected; else NULL */
    bool starts_engine;     /* its entry point is vLLM, which takes any command for its own arguments */
    ll_strings mounts;      /* of a container: those that may lie over Python code, so that it is not its image */
    const char *changed_by; /* likewise, what its command runs first, such as "pip install"; or NULL */
    ll_strings notes;       /* what a reader should know about the digests */
    ll_carrier kept;        /* the fields that all this was read from, without secrets */
} ll_image;

typedef LL_LIST(ll_image) ll_images;

/* A file with one or several of them, or an OCI layout folder. */
ll_status ll_images_read(ll_images *out, ll_arena *arena, const char *path);
ll_status ll_images_parse(ll_images *out, ll_arena *arena, ll_span text);
bool ll_is_oci_layout(ll_arena *arena, const char *path);
/* Whether one of two absolute paths is the other, or lies inside it. */
bool ll_paths_nest(const char *a, const char *b);
/* Whether something mounted at this path in a container may change the Python code that runs. */
bool ll_mount_may_overlay(const char *destination);

#endif
