/* Whether a row's flags and variables are those that a launch ran with. */
#ifndef LL_RULES_LAUNCH_OPTIONS_H
#define LL_RULES_LAUNCH_OPTIONS_H

#include "rules/engine/engine.h"
#include "rules/engine/inert.h"
#include "rules/launches.h"

/* The row's side, which is the same for every launch. */
typedef struct {
    ll_engine_build build;
    ll_settings flags, counting; /* all its flags; and the flags and "$VARIABLES" that count */
    ll_defaults defaults;
    ll_settings image_variables; /* what the runtime's image sets, by the same names */
    ll_strings assumptions;
} ll_asked_options;

ll_status ll_asked_options_read(ll_asked_options *out, ll_arena *arena, const struct ll_row *row,
                                const ll_evidence *evidence);
void ll_compare_options(ll_comparison *work, const ll_asked_options *asked);

#endif
