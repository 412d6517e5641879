/* Data files that the build puts in a program (cmake/Embed.cmake). */
#ifndef LL_BASE_EMBEDDED_H
#define LL_BASE_EMBEDDED_H

#include "base/buffer.h"

/*
 * LL_EMBEDDED(ll_data_devices_json) declares rules/data/devices.json as an ll_span with a NUL after it. The symbol is
 * "ll_data_" and the file's path below its data folder, with "_" for each other character than a letter or digit.
 */
#define LL_EMBEDDED(symbol) extern const ll_span symbol

typedef struct {
    const char *name;
    const ll_span *content;
} ll_embedded_file;

/* Declares the files of a subfolder that the build lists with ll_embed_listing. An empty one ends them. */
#define LL_EMBEDDED_FOLDER(symbol) extern const ll_embedded_file symbol[]

#endif
