/*
 * The device code in a file: a shared library, a fat binary, a cubin or PTX.
 *
 * A module is one compiled source file. It holds an image for each target that it was built for, of which a driver
 * loads one. A lone cubin or PTX file is one module with one image.
 */
#ifndef LL_PROBES_MINT_CODE_H
#define LL_PROBES_MINT_CODE_H

#include "receipts/scan.h"

typedef enum {
    LL_PACKED_NOT,
    LL_PACKED_LZ4,
    LL_PACKED_ZSTD,
} ll_packing;

typedef struct {
    ll_target target;
    ll_packing packing;
    ll_span stored;
    uint64_t size; /* unpacked */
} ll_code_image;

typedef struct {
    ll_span container; /* the fat binary; empty for a lone image */
    LL_LIST(ll_code_image) images;
} ll_module;

/* Borrows from the file's bytes. */
typedef struct {
    ll_span bytes;
    ll_span section;            /* the part of them that the modules are from */
    LL_LIST(ll_module) modules; /* empty for a library without device code */
    ll_targets targets;
} ll_code;

/* A kernel as one image has it. */
typedef struct {
    const char *symbol; /* what a driver knows it by */
    ll_kernel_entry entry;
} ll_kernel;

typedef LL_LIST(ll_kernel) ll_kernels;

ll_status ll_code_read(ll_code *out, ll_arena *arena, ll_span bytes);

/* The same from a mapping of a file, which the arena owns. */
ll_status ll_code_open(ll_code *out, ll_arena *arena, const char *path);
/* What a record calls the file, naming no folder of this host: "vllm/_C.abi3.so", or just its last part. */
const char *ll_code_name(const char *path);
/* Whether it has fat binaries outside that section, as cuFFT does: its own code loads them, and we cannot say which. */
bool ll_code_has_strays(const ll_code *code);

/* The image that a driver would take for a device, or NULL if none fits. */
const ll_code_image *ll_module_pick(const ll_module *module, unsigned capability);
/* A copy in the arena, with a NUL after it. */
ll_status ll_image_unpack(ll_span *out, ll_arena *arena, const ll_code_image *image);
/* The kernels of an unpacked image, with the figures that it holds. They borrow nothing from it. */
ll_status ll_image_kernels(ll_kernels *out, ll_arena *arena, const ll_code_image *image, ll_span unpacked);

#endif
