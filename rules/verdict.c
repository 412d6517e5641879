#include "rules/verdict.h"

static const struct {
    const char *name;
    int exit_code;
} standings[] = {
    [LL_ADMITTED] = {"admitted", 0},
    [LL_CALIBRATION_REQUIRED] = {"calibration-required", 10},
    [LL_MODELING_REQUIRED] = {"modeling-required", 11},
    [LL_MEASURED_INCOMPATIBLE] = {"measured-incompatible", 20},
    [LL_REFUSED_STRUCTURALLY] = {"refused-structurally", 21},
};

const char *ll_standing_name(ll_standing standing)
{
    return standings[standing].name;
}

int ll_standing_exit_code(ll_standing standing)
{
    return standings[standing].exit_code;
}

const char *ll_answer_name(ll_conclusion answer)
{
    static const char *const names[] = {"unknown", "yes", "no", "conflict"};
    return names[answer];
}

bool ll_finding_rules_out(const ll_finding *finding)
{
    return finding->decisive && finding->answer == LL_ANSWER_NO && finding->strength == LL_MEASURED;
}

bool ll_row_is_advised_against(const ll_row *row)
{
    LL_EACH (warning, row->warnings)
        if (warning->would_refuse)
            return true;
    return false;
}
