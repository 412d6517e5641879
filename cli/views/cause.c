#include "cli/views/cause.h"

#include "base/text.h"
#include "cli/common/print.h"

enum {
    MOST_OF_A_CODE = 5
};

void ll_causes_print(ll_buffer *out, const ll_causes *causes, bool with_fixes)
{
    size_t seen[LL_CHECKPOINT_DAMAGED + 1] = {0}, hidden = 0;
    ll_strings fixes = {0};
    LL_EACH (cause, *causes) {
        if (++seen[cause->code] > MOST_OF_A_CODE) {
            hidden++;
            continue;
        }
        ll_print_item(out, cause == causes->items ? "cause" : "", LL_VERDICT_COLUMN,
                      ll_format(out->arena, "%s: %s", ll_cause_name(cause->code), ll_visible(out->arena, cause->text)));
        if (with_fixes && cause->fix && !ll_strings_have(&fixes, cause->fix))
            LL_PUSH(out->arena, fixes, cause->fix);
    }
    if (hidden)
        ll_print_item(out, "", LL_VERDICT_COLUMN,
                      ll_format(out->arena, "and %zu more like these; --json lists them all", hidden));
    LL_EACH (fix, fixes)
        ll_print_item(out, fix == fixes.items ? "fix" : "", LL_VERDICT_COLUMN, ll_visible(out->arena, *fix));
}
