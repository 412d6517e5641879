/* A libFuzzer target: any bytes as a shared library, a fat binary, a cubin or PTX, through to each image's kernels. */
#include "probes/mint/code.h"
#include "tests/fuzz/support/target.h"

#include <stdlib.h>
#include <string.h>

static bool is_inside(ll_span part, ll_span whole)
{
    return !part.size || (part.data >= whole.data && part.data + part.size <= whole.data + whole.size);
}

/* What is read must be fit for a record. */
static void hold_to_record(ll_arena *arena, const ll_kernel_entry *entry)
{
    ll_target again;
    json_t *written = NULL;
    if (ll_target_parse(&again, ll_target_text(arena, entry->target)) || ll_target_compare(&again, &entry->target) ||
        !ll_digest_is_set(&entry->digest) || ll_json_keep(&written, arena, ll_kernel_entry_json(arena, entry)))
        abort();
}

static void read_image(const ll_code_image *image)
{
    ll_arena *arena = NULL;
    ll_span unpacked;
    ll_kernels kernels = {0};
    if (ll_arena_new(&arena) != LL_OK)
        abort();
    if (ll_image_unpack(&unpacked, arena, image) == LL_OK) {
        if (unpacked.size > image->size || unpacked.data[unpacked.size])
            abort();
        if (ll_image_kernels(&kernels, arena, image, unpacked) == LL_OK)
            LL_EACH (kernel, kernels)
                hold_to_record(arena, &kernel->entry);
    }
    ll_arena_free(arena);
}

void ll_fuzz(ll_arena *arena, ll_span input)
{
    ll_code code;
    if (ll_code_read(&code, arena, input) != LL_OK)
        return;
    if (!is_inside(code.section, input) || (code.section.size == input.size && ll_code_has_strays(&code)))
        abort();
    LL_EACH (module, code.modules) {
        if (!module->images.count || !is_inside(module->container, input))
            abort();
        LL_EACH (image, module->images) {
            const ll_code_image *picked = ll_module_pick(module, image->target.capability);
            if (!is_inside(image->stored, input) || !picked || ll_target_preferred(image->target, picked->target))
                abort();
            if (image->size <= LL_MIB) /* for speed */
                read_image(image);
        }
    }
}
