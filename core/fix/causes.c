#include "core/fixes.h"

#include "base/text.h"

/* The remedy for these is another copy of the files, which says nothing of a start. */
static bool is_about_files(ll_cause_code code)
{
    return code == LL_CHECKPOINT_DAMAGED || code == LL_TENSOR_TYPE_UNSUPPORTED || code == LL_TENSOR_UNKNOWN ||
           code == LL_TENSOR_SHAPE_MISMATCH;
}

void ll_fixes_annotate(ll_causes *causes, ll_arena *arena, const ll_fixes *fixes)
{
    LL_EACH (cause, *causes) {
        if (fixes->options.count)
            cause->fix = fixes->options.items[0].summary;
        else if (cause->fix && !is_about_files(cause->code))
            cause->fix = ll_format(arena, "%s (this alone may not make it start)", cause->fix);
    }
}
