#include "probes/mint/mapping.h"

#include "base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static void unmap(void *mapping)
{
    const ll_span *bytes = mapping;
    munmap((void *)bytes->data, bytes->size);
}

ll_status ll_map_file(ll_span *out, ll_arena *arena, const char *path)
{
    ll_status status = LL_OK;
    struct stat about;
    ll_span *mapping = ll_arena_alloc(arena, 1, sizeof *mapping);
    if (!mapping)
        return ll_fail_memory();
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return ll_file_error("open", path);
    if (fstat(descriptor, &about) != 0)
        LL_STEP(ll_file_error("read", path));
    if (!S_ISREG(about.st_mode) || about.st_size == 0)
        LL_STEP(ll_fail(LL_EINVALID, "%s is %s", path, S_ISREG(about.st_mode) ? "empty" : "not a file"));
    *mapping =
        (ll_span){mmap(NULL, (size_t)about.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0), (size_t)about.st_size};
    if (mapping->data == MAP_FAILED)
        LL_STEP(ll_file_error("map", path));
    LL_STEP(ll_arena_adopt(arena, mapping, unmap));
    *out = *mapping;
done:
    close(descriptor);
    return status;
}
