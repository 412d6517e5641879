#include "base/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    MESSAGE_SIZE = 2048
};

static _Thread_local char message[MESSAGE_SIZE];

void ll_error_set(const char *format, ...)
{
    char text[MESSAGE_SIZE]; /* an argument may be the present message */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(message, text, strlen(text) + 1);
}

void ll_error_prefix(const char *format, ...)
{
    char context[MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    ll_error_set("%s: %s", context, message);
}

const char *ll_error(void)
{
    return message;
}
