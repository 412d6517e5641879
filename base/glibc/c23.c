/*
 * From glibc 2.38 on, _GNU_SOURCE renames strtol, sscanf and their kin to symbols that no older glibc has. A program
 * built there would not start in an image of Ubuntu 22.04, as vLLM's are. The distribution's static libraries use those
 * names too, so a compiler flag cannot avoid them. Linking this file into a program answers them with the C11
 * functions, which differ only in not reading a "0b" prefix.
 */
#undef _GNU_SOURCE

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* Hidden, so that a library that the program opens later still gets the C library's own. */
#define DEFINE(type, name, ...)                                                                    \
    __attribute__((visibility("hidden"))) type c23_##name(__VA_ARGS__) __asm__("__isoc23_" #name); \
    type c23_##name(__VA_ARGS__)

#define CONVERSION(type, name)                                 \
    DEFINE(type, name, const char *text, char **end, int base) \
    {                                                          \
        return name(text, end, base);                          \
    }

#define SCAN(source_type, name)                                                     \
    DEFINE(int, v##name, source_type source, const char *format, va_list arguments) \
    {                                                                               \
        return v##name(source, format, arguments);                                  \
    }                                                                               \
    DEFINE(int, name, source_type source, const char *format, ...)                  \
    {                                                                               \
        va_list arguments;                                                          \
        va_start(arguments, format);                                                \
        int count = v##name(source, format, arguments);                             \
        va_end(arguments);                                                          \
        return count;                                                               \
    }

#pragma GCC diagnostic ignored "-Wformat-nonliteral"

CONVERSION(long, strtol)
CONVERSION(long long, strtoll)
CONVERSION(unsigned long, strtoul)
CONVERSION(unsigned long long, strtoull)
CONVERSION(intmax_t, strtoimax)
CONVERSION(uintmax_t, strtoumax)
SCAN(const char *, sscanf)
SCAN(FILE *, fscanf)
