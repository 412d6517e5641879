#include "base/library.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

ll_status ll_library_bind(void *table, const char *files, const ll_symbol *symbols, size_t count)
{
    const char *separators = strchr(files, '/') ? "" : " ";
    char file[PATH_MAX] = "";
    void *library = NULL;
    for (size_t length = 0, tried = 0; *files && !library; files += length + (files[length] == ' '), tried++) {
        length = strcspn(files, separators);
        snprintf(file, sizeof file, "%.*s", (int)length, files);
        library = dlopen(file, RTLD_LAZY | RTLD_LOCAL);
        if (!library && !tried)
            ll_error_set("%s", dlerror());
    }
    if (!library)
        return LL_ENOTFOUND;
    for (size_t i = 0; i < count; i++) {
        void *address = dlsym(library, symbols[i].name);
        if (!address)
            return ll_fail(LL_ENOTFOUND, "%s has no %s", file, symbols[i].name);
        memcpy((char *)table + symbols[i].offset, (const void *)&address, sizeof address);
    }
    return LL_OK;
}
