#include "probes/mint/cubin.h"

#include "probes/mint/frames.h"
#include "probes/mint/symbol.h"

#include <elf.h>
#include <string.h>

/* The sections .nv.info and .nv.compat are lists of: format (1), attribute (1), then a value or a size (2). */
enum {
    FORMAT_SIZED = 4,
    INFO_MIN_STACK_SIZE = 0x12,
    INFO_REGISTER_COUNT = 0x2f,
    COMPAT_EXACT = 0x09,
    SYMBOL_IS_KERNEL = 0x10,
    FIRST_WIDE_FLAGS_ABI = 8,
    MOST_READINGS = 4 /* of a cubin's bytes, as kernels' names and code. Real kernels share neither */
};

typedef struct {
    uint64_t attribute;
    ll_span value;
} attribute;

static attribute next_attribute(bool *cut, ll_span section, uint64_t *at)
{
    attribute found = {ll_peek(cut, section, *at + 1, 1), ll_slice(cut, section, *at + 2, 2)};
    if (ll_peek(cut, section, *at, 1) == FORMAT_SIZED) {
        found.value = ll_slice(cut, section, *at + 4, ll_peek(cut, section, *at + 2, 2));
        *at += found.value.size;
    }
    *at += 4;
    return found;
}

ll_status ll_cubin_target(ll_target *out, const ll_elf *elf)
{
    bool wide = elf->abi_version >= FIRST_WIDE_FLAGS_ABI, cut = false, exact = elf->flags & (wide ? 0x8 : 0x800);
    const ll_section *compat = ll_elf_section(elf, ".nv.compat");
    for (uint64_t at = 0; compat && at < compat->bytes.size && !cut;) {
        attribute found = next_attribute(&cut, compat->bytes, &at);
        exact |= found.attribute == COMPAT_EXACT && ll_peek(&cut, found.value, 0, 1) == 1;
    }
    *out = (ll_target){LL_CODE_CUBIN, (elf->flags >> (wide ? 8 : 0)) & 0xff, exact ? LL_REACH_EXACT : LL_REACH_PLAIN};
    return cut || out->capability < 10 ? ll_fail(LL_EINVALID, "the cubin names no target") : LL_OK;
}

typedef struct {
    ll_maybe registers, stack;
} figures;

static void read_figures(figures *by_symbol, uint64_t symbols, bool *cut, const ll_section *info)
{
    for (uint64_t at = 0; info && at < info->bytes.size && !*cut;) {
        attribute found = next_attribute(cut, info->bytes, &at);
        if (found.attribute != INFO_REGISTER_COUNT && found.attribute != INFO_MIN_STACK_SIZE)
            continue;
        uint64_t symbol = ll_peek(cut, found.value, 0, 4), value = ll_peek(cut, found.value, 4, 4);
        if (symbol >= symbols)
            *cut = true;
        else if (found.attribute == INFO_REGISTER_COUNT)
            by_symbol[symbol].registers = ll_some(value);
        else if (value != UINT32_MAX) /* linked recursion has no figure */
            by_symbol[symbol].stack = ll_some(value);
    }
}

/* ptxas leaves a recursive callee's frame out of a kernel's stack. It counts once, as in a scan of PTX. */
static ll_maybe stack_of(ll_maybe least, ll_frames frames)
{
    return least.known && frames.largest_inner ? ll_some(ll_max(least.value, frames.own + frames.largest_inner))
                                               : least;
}

/* The section of a symbol's code, or NULL. `wide` has the indexes that are too large for a symbol. */
static const ll_section *code_of(bool *cut, const ll_elf *elf, const ll_section *wide, ll_span symbol,
                                 uint64_t position)
{
    uint64_t index = ll_peek(cut, symbol, offsetof(Elf64_Sym, st_shndx), 2);
    if (index == SHN_XINDEX)
        index = ll_peek(cut, wide ? wide->bytes : (ll_span){"", 0}, position * 4, 4);
    *cut |= index >= elf->sections.count;
    return *cut || index == SHN_UNDEF ? NULL : &elf->sections.items[index];
}

ll_status ll_cubin_kernels(ll_kernels *out, ll_arena *arena, ll_span bytes)
{
    ll_elf elf;
    bool cut = false;
    LL_TRY(ll_elf_read(&elf, arena, bytes));
    const ll_section *table = ll_elf_section(&elf, ".symtab"), *wide = ll_elf_section(&elf, ".symtab_shndx");
    if (!elf.is_cubin || !table || table->link >= elf.sections.count)
        return ll_fail(LL_EINVALID, "not a cubin with a symbol table");
    uint64_t count = table->bytes.size / sizeof(Elf64_Sym), read = 0;
    figures *by_symbol = ll_arena_alloc(arena, count + 1, sizeof *by_symbol);
    ll_frames *frames = ll_arena_alloc(arena, count + 1, sizeof *frames);
    if (!by_symbol || !frames)
        return ll_fail_memory();
    ll_frames_read(frames, count, &elf);
    read_figures(by_symbol, count, &cut, ll_elf_section(&elf, ".nv.info"));
    for (uint64_t i = 0; i < count && !cut; i++) {
        ll_span symbol = ll_slice(&cut, table->bytes, i * sizeof(Elf64_Sym), sizeof(Elf64_Sym));
        if (ELF64_ST_TYPE(ll_peek(&cut, symbol, offsetof(Elf64_Sym, st_info), 1)) != STT_FUNC ||
            !(ll_peek(&cut, symbol, offsetof(Elf64_Sym, st_other), 1) & SYMBOL_IS_KERNEL))
            continue;
        const ll_section *code = code_of(&cut, &elf, wide, symbol, i);
        if (!code)
            continue;
        const char *name = ll_elf_string(&cut, elf.sections.items[table->link].bytes, ll_peek(&cut, symbol, 0, 4));
        read += strlen(name) + code->bytes.size;
        cut |= read > MOST_READINGS * bytes.size;
        ll_kernel kernel = {ll_copy(arena, name, strlen(name)), {.name = ll_symbol_name(arena, name)}};
        kernel.entry.figures[LL_REGISTERS] = by_symbol[i].registers;
        kernel.entry.figures[LL_STACK_BYTES] = stack_of(by_symbol[i].stack, frames[i]);
        LL_TRY(ll_digest_of(&kernel.entry.digest, code->bytes));
        LL_PUSH(arena, *out, kernel);
    }
    return cut ? ll_fail(LL_EINVALID, "the cubin's symbols or attributes are damaged") : LL_OK;
}
