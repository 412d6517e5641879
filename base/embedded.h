/* Data files that the build puts in a program (cmake/Embed.cmake). */
#ifndef LL_BASE_EMBEDDED_H
#define LL_BASE_EMBEDDED_H

#include "base/buffer.h"

/*
 * LL_EMBEDDED(ll_data_devices_json) declares rules/data/devices.json as an ll_span with a NUL after it. The symbol is
 * "ll_data_" and the file's path below its data folder, with "_" for each other character than a letter or digit.
 */
#define LL_EMBEDDED(symbol) extern const ll_span symbol

#endif
