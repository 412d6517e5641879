/* A processor's vendor, and the target that code for it is compiled for. */
#ifndef LL_RECEIPTS_CHIP_H
#define LL_RECEIPTS_CHIP_H

#include "receipts/fields.h"

typedef enum {
    LL_CHIP_NVIDIA,
    LL_CHIP_AMD,
    LL_CHIP_CPU,
    LL_CHIP_OTHER,
} ll_chip_vendor;

/* An AMD target, read as hexadecimal: gfx942 is 0x942. A struct, so that it cannot be compared with a capability. */
typedef struct {
    unsigned code; /* 0 is none */
} ll_gfx;

typedef enum {
    LL_GFX_MI300 = 0x942,
    LL_GFX_MI350 = 0x950,
} ll_gfx_code;

/* Read the target through the functions below. All zeros is an NVIDIA GPU whose capability is not known. */
typedef struct {
    ll_chip_vendor vendor;
    union {
        unsigned cuda; /* the compute capability, as 10 x major + minor */
        ll_gfx rocm;
    } target;
} ll_chip;

ll_chip ll_chip_nvidia(unsigned capability);
ll_chip ll_chip_amd(ll_gfx gfx);
/* As records hold a chip. The capability counts only for NVIDIA. */
ll_chip ll_chip_of(const char *vendor, unsigned capability);

/* 0 unless it is NVIDIA's. */
unsigned ll_chip_capability(ll_chip chip);
/* None unless it is AMD's. */
ll_gfx ll_chip_gfx(ll_chip chip);
bool ll_chip_has_target(ll_chip chip);
bool ll_chips_same(ll_chip a, ll_chip b);
/* Of two chips of one vendor. */
bool ll_chip_is_older(ll_chip a, ll_chip b);

/* "nvidia", "amd", "cpu" or "other" */
const char *ll_chip_vendor_name(ll_chip chip);
/* "9.0" or "gfx942"; NULL without a target. */
const char *ll_chip_text(ll_arena *arena, ll_chip chip);
/* What such a text is called: "compute capability" or "target". */
const char *ll_chip_noun(ll_chip chip);
/* The values of the JSON keys "capability" and "target". At least one is NULL. */
const char *ll_chip_capability_text(ll_arena *arena, ll_chip chip);
const char *ll_gfx_text(ll_arena *arena, ll_gfx gfx);

/* "gfx942", with or without features such as ":xnack-". */
ll_status ll_gfx_parse(ll_gfx *out, const char *text);
/* Instinct cards are gfx9; Radeon cards are later. */
bool ll_gfx_is_instinct(ll_gfx gfx);
/* Whether it computes in fp8: the MI300 and later, and RDNA 4. */
bool ll_gfx_has_fp8(ll_gfx gfx);
/* From the keys "capability" and "target", of which one may be given. */
ll_chip ll_field_chip(ll_fields fields, ll_need need);

#endif
