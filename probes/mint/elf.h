/* The sections of a 64-bit little-endian ELF file: a host's shared library, or a cubin. */
#ifndef LL_PROBES_MINT_ELF_H
#define LL_PROBES_MINT_ELF_H

#include "probes/mint/cursor.h"

typedef struct {
    const char *name;
    ll_span bytes; /* empty for one that takes no room in the file */
    uint64_t link;
} ll_section;

/* Borrows from the file's bytes. */
typedef struct {
    bool is_cubin;
    uint64_t abi_version, flags;
    LL_LIST(ll_section) sections;
} ll_elf;

bool ll_is_elf(ll_span bytes);
ll_status ll_elf_read(ll_elf *out, ll_arena *arena, ll_span bytes);
/* NULL if there is none. */
const ll_section *ll_elf_section(const ll_elf *elf, const char *name);
/* The text at an offset of a string table; "" and *cut where the offset is outside it, or it does not end in a NUL. */
const char *ll_elf_string(bool *cut, ll_span table, uint64_t offset);

#endif
