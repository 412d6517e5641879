/* Stands in for libFuzzer: runs a target on each file of a folder, and fails if there is none. */
#include "base/bytes.h"
#include "base/file.h"
#include "tests/fuzz/support/target.h"

#include <stdio.h>

static ll_status replay(ll_arena *arena, const char *folder)
{
    ll_strings names;
    LL_TRY(ll_list_folder(&names, arena, folder));
    LL_EACH (name, names) {
        ll_span input;
        fprintf(stderr, "%s\n", *name);
        LL_TRY(ll_file_read(&input, arena, ll_path_join(arena, folder, *name), LL_MIB));
        LLVMFuzzerTestOneInput((const uint8_t *)input.data, input.size);
    }
    return names.count ? LL_OK : ll_fail(LL_ERROR, "%s has no inputs", folder);
}

int main(int count, char **words)
{
    ll_arena *arena = NULL;
    ll_status status = count == 2 ? ll_arena_new(&arena) : ll_fail(LL_EUSAGE, "usage: %s FOLDER", words[0]);
    if (status == LL_OK)
        status = replay(arena, words[1]);
    if (status != LL_OK)
        fprintf(stderr, "%s\n", ll_error());
    ll_arena_free(arena);
    return status != LL_OK;
}
