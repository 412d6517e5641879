/* Causes in text. */
#ifndef LL_CLI_VIEWS_CAUSE_H
#define LL_CLI_VIEWS_CAUSE_H

#include "core/json/verdict.h"

/* Where the text of a verdict's items begins. */
enum {
    LL_VERDICT_COLUMN = 13
};

/* Of many causes with one code, only the first few are spelled out. */
void ll_causes_print(ll_buffer *out, const ll_causes *causes, bool with_fixes);

#endif
