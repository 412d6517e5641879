/* What `docker inspect`, its relatives and OCI files say of an image or a container. */
#ifndef LL_PROBES_RUNTIME_IMAGE_H
#define LL_PROBES_RUNTIME_IMAGE_H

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

/* For the readers of each form. */
enum {
    LL_IMAGE_FILE_LIMIT = 16 << 20,
    LL_IMAGE_MOST_ITEMS = 4096 /* of any one list */
};

ll_status ll_image__parse_json(json_t **out, ll_arena *arena, ll_span text);
/* NULL for what is absent, empty or "unknown". */
const char *ll_image__text(const json_t *object, const char *key);
/* Adds the image to the list, with what `settings`, which holds Env and Labels, says of it. */
ll_status ll_image__finish(ll_images *into, ll_arena *arena, ll_image *image, const json_t *whole,
                           const json_t *settings);
ll_status ll_image__read_layout(ll_images *out, ll_arena *arena, const char *folder);

#endif
