/* A runtime's identity. A tag is a name, never an identity, and a digest of one kind is never one of another. */
#ifndef LL_RECEIPTS_RUNTIME_H
#define LL_RECEIPTS_RUNTIME_H

#include "receipts/fields.h"
#include "receipts/server.h"
#include "receipts/strength.h"

typedef enum {
    LL_IMAGE_CONFIG,   /* the image id */
    LL_IMAGE_MANIFEST, /* what a pull by digest names */
    LL_INSTALLED_FILES,
} ll_runtime_digest_kind;

enum {
    LL_RUNTIME_DIGEST_KINDS = LL_INSTALLED_FILES + 1
};

#define LL_RUNTIME_DIGEST_KEYS "image_config image_manifest installed_files"
extern const char *const ll_runtime_digest_names[LL_RUNTIME_DIGEST_KINDS];

/* The digests known of one runtime, by kind; at least one is set. */
typedef struct {
    ll_digest of[LL_RUNTIME_DIGEST_KINDS];
} ll_runtime_digests;

typedef enum {
    LL_SOURCE_UNKNOWN,
    LL_SOURCE_CLAIMED, /* a version string or a label says so */
    LL_SOURCE_ESTABLISHED,
} ll_source_standing;

/* What one record says a runtime is. */
typedef struct {
    ll_runtime_digests digests;
    ll_server server;    /* whose version and source these are. No record names one yet, so it is vLLM */
    const char *version; /* as the engine spells it; or NULL */
    const char *commit;  /* or NULL */
    /* Over the listing of the Python files that vLLM's repository holds, which is equal for each install of a release.
     */
    ll_digest python_source;
    ll_strings overlays; /* what may make it behave unlike that source */
    ll_source_standing source;
    ll_strength strength;
    bool by_launch; /* which takes its image on its user's word */
    ll_digest record;
} ll_runtime_fact;

const char *ll_source_standing_name(ll_source_standing standing);
/* The most specific digest that is set. */
const ll_digest *ll_runtime_primary(const ll_runtime_digests *digests);
/* Whether that digest is of an image, and not of installed files. */
bool ll_runtime_is_image(const ll_runtime_digests *digests);
/*
 * Whether two sets name one runtime: the most specific kind that both have decides. Installed files decide only where
 * neither names an image, because a rebuilt image inherits nothing from one with the same files.
 */
bool ll_runtime_binds(const ll_runtime_digests *evidence, const ll_runtime_digests *subject);

ll_runtime_digests ll_field_runtime_digests(ll_fields fields);
/* Adds the digests to an object under construction, as ll_json_put does. */
json_t *ll_runtime_digests_put(json_t *object, const ll_runtime_digests *digests);

#endif
