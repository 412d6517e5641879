#include "tests/fuzz/support/target.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static void close_file(void *descriptor)
{
    close(*(int *)descriptor);
}

const char *ll_fuzz_file(ll_arena *arena, ll_span content)
{
    int *descriptor = ll_arena_alloc(arena, 1, sizeof *descriptor);
    if (!descriptor)
        abort();
    *descriptor = memfd_create("input", MFD_CLOEXEC);
    if (write(*descriptor, content.data, content.size) != (ssize_t)content.size ||
        ll_arena_adopt(arena, descriptor, close_file) != LL_OK)
        abort();
    return ll_format(arena, "/proc/self/fd/%d", *descriptor);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ll_arena *arena = NULL;
    if (ll_arena_new(&arena) != LL_OK)
        abort();
    ll_fuzz(arena, (ll_span){ll_copy(arena, (const char *)data, size), size});
    ll_arena_free(arena);
    return 0;
}
