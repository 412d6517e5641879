/* The kernel probe record: whether one library's code loads on a device, or one dense matrix product runs there. */
#ifndef LL_RECEIPTS_KERNEL_PROBE_H
#define LL_RECEIPTS_KERNEL_PROBE_H

#include "receipts/reading.h"
#include "receipts/record.h"

typedef enum {
    LL_PRODUCT_BF16,
    LL_PRODUCT_FP8,
    LL_PRODUCT_FP8_BLOCK,
    LL_PRODUCT_INT8,
    LL_PRODUCT_NVFP4,
} ll_product_format;

enum {
    LL_PRODUCT_FORMATS = LL_PRODUCT_NVFP4 + 1
};

/* A weight of outputs x inputs. */
typedef struct {
    uint64_t outputs, inputs;
} ll_weight_shape;

typedef LL_LIST(ll_weight_shape) ll_weight_shapes;

typedef struct {
    ll_weight_shape shape;
    ll_outcome outcome;
    const char *detail; /* or NULL */
} ll_product_run;

typedef enum {
    LL_PROBED_LIBRARY,
    LL_PROBED_PRODUCTS,
} ll_probed;

typedef struct {
    ll_probed what;
    ll_runtime_digests runtime; /* all unset where the probe named no runtime */
    const char *vendor;         /* NULL, and the capability 0, where there was no lane */
    unsigned capability;
    union {
        struct {
            const char *name; /* "vllm/_C.abi3.so" */
            bool core;        /* the runtime cannot run without it */
            ll_outcome outcome;
            const char *detail;
        } library;
        struct {
            ll_product_format format;
            const char *through; /* "cuBLASLt 13.1.0" */
            LL_LIST(ll_product_run) runs;
        } products;
    };
    ll_digest record;
} ll_kernel_probe;

extern const char *const ll_product_format_names[LL_PRODUCT_FORMATS];
extern const char *const ll_probed_names[2];

ll_status ll_kernel_probe_decode(ll_kernel_probe *out, ll_arena *arena, const ll_record *record);
/* A library's probe as a reading, whose `of` is the library's name. */
ll_reading ll_library_reading(const ll_kernel_probe *probe);

#endif
