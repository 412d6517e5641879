#include "probes/mint/elf.h"

#include "base/text.h"

#include <elf.h>
#include <string.h>

#define FIELD(cut, bytes, type, member) ll_peek(cut, bytes, offsetof(type, member), sizeof(((type *)NULL)->member))

bool ll_is_elf(ll_span bytes)
{
    return bytes.size >= SELFMAG && memcmp(bytes.data, ELFMAG, SELFMAG) == 0;
}

const char *ll_elf_string(bool *cut, ll_span table, uint64_t offset)
{
    if (offset < table.size && table.data[table.size - 1] == '\0')
        return table.data + offset;
    *cut = true;
    return "";
}

static ll_span content_of(bool *cut, ll_span file, ll_span header)
{
    uint64_t type = FIELD(cut, header, Elf64_Shdr, sh_type);
    bool outside = false;
    ll_span content = type == SHT_NULL || type == SHT_NOBITS
                          ? (ll_span){"", 0}
                          : ll_slice(&outside, file, FIELD(cut, header, Elf64_Shdr, sh_offset),
                                     FIELD(cut, header, Elf64_Shdr, sh_size));
    /* NVIDIA has section types of its own that take no room either. */
    *cut |= outside && type < SHT_LOPROC;
    return content;
}

ll_status ll_elf_read(ll_elf *out, ll_arena *arena, ll_span bytes)
{
    bool cut = false;
    if (!ll_is_elf(bytes) || ll_peek(&cut, bytes, EI_CLASS, 1) != ELFCLASS64 ||
        ll_peek(&cut, bytes, EI_DATA, 1) != ELFDATA2LSB)
        return ll_fail(LL_EINVALID, "not a 64-bit little-endian ELF file");
    *out = (ll_elf){
        .is_cubin = FIELD(&cut, bytes, Elf64_Ehdr, e_machine) == EM_CUDA,
        .abi_version = ll_peek(&cut, bytes, EI_ABIVERSION, 1),
        .flags = FIELD(&cut, bytes, Elf64_Ehdr, e_flags),
    };
    uint64_t start = FIELD(&cut, bytes, Elf64_Ehdr, e_shoff), count = FIELD(&cut, bytes, Elf64_Ehdr, e_shnum),
             names_at = FIELD(&cut, bytes, Elf64_Ehdr, e_shstrndx), each = sizeof(Elf64_Shdr);
    if (!cut && start == 0)
        return ll_fail(LL_EINVALID, "the ELF file has no section table");
    /* Counts too large for the file header are kept in the first section's. */
    ll_span first = ll_slice(&cut, bytes, start, each);
    count = count ? count : FIELD(&cut, first, Elf64_Shdr, sh_size);
    names_at = names_at != SHN_XINDEX ? names_at : FIELD(&cut, first, Elf64_Shdr, sh_link);
    ll_span table = ll_slice(&cut, bytes, start, ll_mul(&cut, count, each));
    ll_span names = content_of(&cut, bytes, ll_slice(&cut, table, names_at * each, each));
    for (uint64_t i = 0; i < count && !cut; i++) {
        ll_span header = ll_slice(&cut, table, i * each, each);
        ll_section section = {ll_elf_string(&cut, names, FIELD(&cut, header, Elf64_Shdr, sh_name)),
                              content_of(&cut, bytes, header), FIELD(&cut, header, Elf64_Shdr, sh_link)};
        LL_PUSH(arena, out->sections, section);
    }
    return cut ? ll_fail(LL_EINVALID, "the ELF file is cut short, or its section table is damaged")
               : ll_arena_status(arena);
}

const ll_section *ll_elf_section(const ll_elf *elf, const char *name)
{
    LL_EACH (section, elf->sections)
        if (ll_equal(section->name, name))
            return section;
    return NULL;
}
