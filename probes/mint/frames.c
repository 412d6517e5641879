/*
 * .debug_frame is 64-bit DWARF. Each function has an entry, whose start is relocated against a symbol:
 *
 *   0 all ones (4)   4 length of the rest (8)   12 its common entry (8)   20 start (8)   28 size (8)   36 instructions
 */
#include "probes/mint/frames.h"

#include "base/bytes.h"

#include <elf.h>

enum {
    LENGTH = 4,
    COMMON = 12,
    START = 20,
    INSTRUCTIONS = 36,
    PROLOGUE = 256 /* bytes of instructions: the frame is made among the first few */
};

/* The operands of the instructions that ptxas writes: a number, the frame's size, a block, or four bytes. */
static const char *const operands[] = {
    [0x00] = "",   [0x04] = "4",  [0x05] = "nn", [0x06] = "n",  [0x07] = "n", [0x08] = "n",
    [0x09] = "nn", [0x0c] = "nf", [0x0e] = "f",  [0x10] = "nb", [0x16] = "nb"};

/* LEB128, to the 32 bits that a figure has. */
static uint32_t next_number(bool *cut, ll_span bytes, uint64_t *at)
{
    uint32_t value = 0;
    for (uint64_t shift = 0, byte = 0x80; byte & 0x80; shift += 7) {
        byte = ll_peek(cut, bytes, (*at)++, 1);
        value |= shift < 32 ? (uint32_t)(byte & 0x7f) << shift : 0;
    }
    return value;
}

static uint64_t frame_of(ll_span instructions)
{
    uint64_t frame = 0;
    bool cut = false;
    for (uint64_t at = 0; at < instructions.size;) {
        uint64_t code = ll_peek(&cut, instructions, at++, 1);
        if (code >= LL_COUNT(operands) || !operands[code])
            break;
        for (const char *kind = operands[code]; *kind; kind++) {
            uint64_t value = *kind == '4' ? 4 : next_number(&cut, instructions, &at);
            if (*kind == 'f' && !cut)
                frame = ll_max(frame, value);
            else if (*kind != 'n')
                at += value;
        }
    }
    return frame;
}

static void read_entry(ll_frames *frames, ll_span table, uint64_t entry, uint64_t addend)
{
    bool cut = false;
    ll_span rest = ll_slice(&cut, table, entry + COMMON, ll_peek(&cut, table, entry + LENGTH, 8));
    if (ll_peek(&cut, table, entry, 4) != UINT32_MAX || cut || rest.size < INSTRUCTIONS - COMMON)
        return;
    ll_span instructions =
        ll_slice(&cut, table, entry + INSTRUCTIONS, ll_min(rest.size - (INSTRUCTIONS - COMMON), PROLOGUE));
    uint64_t *frame = addend || ll_peek(&cut, table, entry + START, 8) ? &frames->largest_inner : &frames->own;
    *frame = ll_max(*frame, frame_of(instructions));
}

static void read_relocations(ll_frames *by_symbol, uint64_t symbols, ll_span table, const ll_section *list, size_t each)
{
    bool cut = false;
    for (uint64_t at = 0; list && at + each <= list->bytes.size; at += each) {
        ll_span one = ll_slice(&cut, list->bytes, at, each);
        uint64_t place = ll_peek(&cut, one, offsetof(Elf64_Rela, r_offset), 8);
        uint64_t symbol = ELF64_R_SYM(ll_peek(&cut, one, offsetof(Elf64_Rela, r_info), 8));
        if (symbol < symbols && place >= START && place < table.size)
            read_entry(&by_symbol[symbol], table, place - START, ll_peek(&cut, one, offsetof(Elf64_Rela, r_addend), 8));
    }
}

void ll_frames_read(ll_frames *by_symbol, uint64_t symbols, const ll_elf *elf)
{
    const ll_section *table = ll_elf_section(elf, ".debug_frame");
    if (!table)
        return;
    read_relocations(by_symbol, symbols, table->bytes, ll_elf_section(elf, ".rel.debug_frame"), sizeof(Elf64_Rel));
    read_relocations(by_symbol, symbols, table->bytes, ll_elf_section(elf, ".rela.debug_frame"), sizeof(Elf64_Rela));
}
