/*
 * NVIDIA does not document fat binaries. This layout was read off what nvcc 12.8 to 13 writes:
 *
 *   container  0 magic (4)   6 header size (2)   8 size of the members (8)
 *   member     0 kind (2)    4 header size (4)   8 padded size (8)   16 compressed size (4)
 *             28 capability (4)   40 flags (8)   56 unpacked size (8)
 */
#include "probes/mint/code.h"

#include "base/encoding.h"
#include "base/file.h"
#include "base/text.h"
#include "probes/mint/cubin.h"
#include "probes/mint/mapping.h"
#include "probes/mint/ptx.h"

#include <lz4.h>
#include <string.h>
#include <zstd.h>

#define FATBIN_MAGIC UINT64_C(0xBA55ED50)

enum {
    CONTAINER_HEADER = 16,
    MEMBER_HEADER = 64,
    KIND_PTX = 1,
    KIND_CUBIN = 2,
    FLAG_LZ4 = 0x2000,
    FLAG_ZSTD = 0x8000,
    FLAG_EXACT = 0x100000,
    FLAG_FAMILY = 0x200000,
    LARGEST_IMAGE = 1 << 30,
    MOST_TARGETS = 256,
    MOST_GROWTH = 1000, /* of a file as its images unpack, beyond the allowance */
    ALLOWANCE = 64 << 20
};

static const char *const packing_names[] = {"none", "lz4", "zstd"};

static ll_code_image image_of(bool *cut, ll_span header, ll_span payload, ll_code_form form)
{
    uint64_t flags = ll_peek(cut, header, 40, 8), capability = ll_peek(cut, header, 28, 4);
    ll_reach reach = flags & FLAG_EXACT ? LL_REACH_EXACT : flags & FLAG_FAMILY ? LL_REACH_FAMILY : LL_REACH_PLAIN;
    ll_packing packing = flags & FLAG_ZSTD ? LL_PACKED_ZSTD : flags & FLAG_LZ4 ? LL_PACKED_LZ4 : LL_PACKED_NOT;
    ll_code_image image = {{form, (unsigned)capability, reach}, packing, payload, payload.size};
    *cut |= capability < 10 || capability > 999;
    if (packing != LL_PACKED_NOT) {
        image.stored = ll_slice(cut, payload, 0, ll_peek(cut, header, 16, 4));
        image.size = ll_peek(cut, header, 56, 8);
    }
    return image;
}

/* Members of other kinds, such as link-time IR, are nothing that a driver loads. */
static void read_members(ll_module *module, bool *cut, ll_arena *arena, ll_span members)
{
    for (uint64_t at = 0; at < members.size && !*cut;) {
        ll_span header = ll_slice(cut, members, at, ll_peek(cut, members, at + 4, 4));
        ll_span payload = ll_slice(cut, members, at + header.size, ll_peek(cut, header, 8, 8));
        uint64_t kind = ll_peek(cut, header, 0, 2);
        *cut |= header.size < MEMBER_HEADER;
        if (kind == KIND_PTX || kind == KIND_CUBIN)
            LL_PUSH(arena, module->images,
                    image_of(cut, header, payload, kind == KIND_PTX ? LL_CODE_PTX : LL_CODE_CUBIN));
        at += header.size + payload.size;
    }
}

static ll_status read_containers(ll_code *code, ll_arena *arena, ll_span bytes)
{
    if (bytes.size)
        code->section = bytes;
    for (uint64_t at = 0; at < bytes.size;) {
        if (bytes.data[at] == '\0') { /* a linker's padding */
            at++;
            continue;
        }
        bool cut = false;
        uint64_t header = ll_peek(&cut, bytes, at + 6, 2);
        ll_span members = ll_slice(&cut, bytes, at + header, ll_peek(&cut, bytes, at + 8, 8));
        ll_module module = {.container = ll_slice(&cut, bytes, at, header + members.size)};
        cut |= ll_peek(&cut, bytes, at, 4) != FATBIN_MAGIC || header < CONTAINER_HEADER;
        read_members(&module, &cut, arena, members);
        if (cut)
            return ll_fail(LL_EINVALID, "the fat binary at byte %zu is cut short or damaged",
                           (size_t)(bytes.data + at - code->bytes.data));
        if (module.images.count)
            LL_PUSH(arena, code->modules, module);
        at += module.container.size;
    }
    return LL_OK;
}

/* Neither ptxas nor a driver takes a byte order mark, so the image begins after one. */
static ll_status read_text(ll_code_image *image)
{
    bool cut = false;
    uint64_t start = ll_peek(&cut, image->stored, 0, 2);
    if (ll_is_utf16(image->stored))
        return ll_fail(LL_EINVALID, "it is UTF-16 text, which no driver takes; if it is PTX, save it as UTF-8");
    if (start == ('P' | 'K' << 8) || start == ('!' | '<' << 8))
        return ll_fail(LL_EINVALID,
                       "it is an archive, such as a wheel or a static library; give a file from inside it");
    image->size -= ll_mark_length(image->stored);
    image->stored = ll_without_mark(image->stored);
    return ll_ptx_target(&image->target, image->stored) == LL_OK
               ? LL_OK
               : ll_fail(LL_EINVALID, "not a shared library, a fat binary, a cubin or PTX");
}

static ll_status read_modules(ll_code *code, ll_arena *arena)
{
    bool cut = false;
    ll_code_image lone = {.stored = code->bytes, .size = code->bytes.size};
    if (ll_peek(&cut, code->bytes, 0, 4) == FATBIN_MAGIC)
        return read_containers(code, arena, code->bytes);
    if (ll_is_elf(code->bytes)) {
        ll_elf elf;
        LL_TRY(ll_elf_read(&elf, arena, code->bytes));
        const ll_section *section = ll_elf_section(&elf, ".nv_fatbin");
        if (!section && ll_elf_section(&elf, "__nv_relfatbin"))
            return ll_fail(
                LL_EINVALID,
                "its device code is relocatable, which no driver loads; give the library that it is linked into");
        if (!elf.is_cubin)
            return section ? read_containers(code, arena, section->bytes) : LL_OK;
        LL_TRY(ll_cubin_target(&lone.target, &elf));
    } else {
        LL_TRY(read_text(&lone));
    }
    ll_module module = {0};
    LL_PUSH(arena, module.images, lone);
    LL_PUSH(arena, code->modules, module);
    return LL_OK;
}

/* By what the headers claim, so that nothing is unpacked for it. */
static ll_status count_image(ll_code *code, uint64_t *unpacked, ll_arena *arena, const ll_code_image *image)
{
    if (ll_max(image->size, image->stored.size) > LARGEST_IMAGE)
        return ll_fail(LL_EINVALID, "an image for %s claims to be larger than the limit of %s",
                       ll_target_text(arena, image->target), ll_size_text(arena, LARGEST_IMAGE));
    *unpacked += image->size;
    if (*unpacked > ALLOWANCE + MOST_GROWTH * code->bytes.size)
        return ll_fail(LL_EINVALID, "its images claim to unpack to more than the limit of %d times its size",
                       MOST_GROWTH);
    ll_targets_add(&code->targets, arena, image->target);
    return code->targets.count > MOST_TARGETS
               ? ll_fail(LL_EINVALID, "it has more than the limit of %d targets", MOST_TARGETS)
               : LL_OK;
}

ll_status ll_code_read(ll_code *out, ll_arena *arena, ll_span bytes)
{
    uint64_t unpacked = 0;
    *out = (ll_code){.bytes = bytes, .section = bytes};
    LL_TRY(read_modules(out, arena));
    LL_EACH (module, out->modules)
        LL_EACH (image, module->images)
            LL_TRY(count_image(out, &unpacked, arena, image));
    return ll_arena_status(arena);
}

ll_status ll_code_open(ll_code *out, ll_arena *arena, const char *path)
{
    ll_span bytes;
    LL_TRY(ll_map_file(&bytes, arena, path));
    LL_TRY_IN(ll_code_read(out, arena, bytes), "%s", path);
    return LL_OK;
}

bool ll_code_has_strays(const ll_code *code)
{
    static const char header[] = "\x50\xED\x55\xBA\x01\x00\x10\x00";
    const char *after = code->section.data + code->section.size;
    return memmem(code->bytes.data, (size_t)(code->section.data - code->bytes.data), header, sizeof header - 1) ||
           memmem(after, (size_t)(code->bytes.data + code->bytes.size - after), header, sizeof header - 1);
}

const ll_code_image *ll_module_pick(const ll_module *module, unsigned capability)
{
    const ll_code_image *best = NULL;
    LL_EACH (image, module->images)
        if (ll_target_fits(image->target, capability) && (!best || ll_target_preferred(image->target, best->target)))
            best = image;
    return best;
}

static bool inflate(char *to, const ll_code_image *image)
{
    switch (image->packing) {
    case LL_PACKED_LZ4:
        return LZ4_decompress_safe(image->stored.data, to, (int)image->stored.size, (int)image->size) ==
               (int)image->size;
    case LL_PACKED_ZSTD:
        return ZSTD_decompress(to, image->size, image->stored.data, image->stored.size) == image->size;
    case LL_PACKED_NOT:
        break;
    }
    memcpy(to, image->stored.data, image->size);
    return true;
}

ll_status ll_image_unpack(ll_span *out, ll_arena *arena, const ll_code_image *image)
{
    char *bytes = ll_arena_alloc(arena, image->size + 1, 1);
    if (!bytes)
        return ll_fail_memory();
    if (!inflate(bytes, image))
        return ll_fail(LL_EINVALID, "an image for %s is not valid %s", ll_target_text(arena, image->target),
                       packing_names[image->packing]);
    *out = (ll_span){bytes, image->target.form == LL_CODE_PTX ? strlen(bytes) : image->size};
    return LL_OK;
}

ll_status ll_image_kernels(ll_kernels *out, ll_arena *arena, const ll_code_image *image, ll_span unpacked)
{
    *out = (ll_kernels){0};
    LL_TRY_IN(image->target.form == LL_CODE_PTX ? ll_ptx_kernels(out, arena, unpacked)
                                                : ll_cubin_kernels(out, arena, unpacked),
              "an image for %s", ll_target_text(arena, image->target));
    LL_EACH (kernel, *out)
        kernel->entry.target = image->target;
    return ll_arena_status(arena);
}

const char *ll_code_name(const char *path)
{
    static const char *const roots[] = {"/site-packages/", "/dist-packages/"};
    for (size_t i = 0; i < LL_COUNT(roots); i++) {
        const char *root = strstr(path, roots[i]);
        if (root)
            return root + strlen(roots[i]);
    }
    return ll_path_name(path);
}
