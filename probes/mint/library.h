/* Measures whether a library's device code loads on a GPU. None of its host code is run. */
#ifndef LL_PROBES_MINT_LIBRARY_H
#define LL_PROBES_MINT_LIBRARY_H

#include "probes/mint/code.h"
#include "probes/mint/lane.h"
#include "probes/mint/mint.h"

/* What became of a module. */
typedef enum {
    LL_MODULE_UNTRIED, /* there was no lane, or its PTX did not have to be compiled to settle the question */
    LL_MODULE_EMPTY,   /* it has no kernel, so that it loads or not means nothing */
    LL_MODULE_LOADED,
    LL_MODULE_NO_IMAGE, /* the driver found none for this device, and by the targets there is none */
    LL_MODULE_FAILED,   /* for any other reason, such as a driver that is too old or a full GPU */
} ll_module_fate;

enum {
    LL_MODULE_FATES = LL_MODULE_FAILED + 1
};

/* The images of one target. */
typedef struct {
    ll_target target;
    uint64_t images, compressed;
} ll_library_target;

typedef struct {
    const char *name; /* within its package: "vllm/_C.abi3.so" */
    ll_digest file;
    bool core;
    LL_LIST(ll_library_target) targets;
    uint64_t modules[LL_MODULE_FATES];
    ll_outcome outcome; /* "no" only where no module that decides has an image for the device */
    const char *detail;
} ll_library;

/* Whether vLLM cannot serve anything on a GPU without a library. */
typedef enum {
    LL_LIBRARY_OPTIONAL,
    LL_LIBRARY_CORE,
    LL_LIBRARY_CORE_IF_BASIC, /* where it holds the basic kernels */
} ll_library_role;

/* By a resolved path, and by what lies beside it. */
ll_library_role ll_library_role_at(ll_arena *arena, const char *path);
/* `path` is resolved. A file that cannot be parsed is a failure, and so no answer. */
ll_status ll_library_measure(ll_library *out, ll_arena *arena, const ll_lane *lane, const char *path,
                             ll_library_role role);
/* `runtime` may have no digest set. */
ll_status ll_library_mint(ll_mint *mint, const ll_library *library, const ll_lane *lane,
                          const ll_runtime_digests *runtime);

#endif
