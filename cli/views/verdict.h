/* A row's verdict in text. */
#ifndef LL_CLI_VIEWS_VERDICT_H
#define LL_CLI_VIEWS_VERDICT_H

#include "core/json/verdict.h"

/* All that was found, for --verbose. */
void ll_row_print_findings(ll_buffer *out, const ll_row *row, const ll_forecast *forecast);
/* "CALIBRATION REQUIRED" */
const char *ll_standing_heading(ll_arena *arena, ll_standing standing);
/* One sentence on the standing. */
const char *ll_row_gist(const ll_row *row);
/* "NAME: MODEL on TOPOLOGY, SETUP", on one line. */
const char *ll_row_title(ll_arena *arena, const ll_row *row);
/* For something that is needed and has a waiver: by whom, until when and why. */
const char *ll_waiver_text(ll_arena *arena, const ll_obligation *waived);
/* "2 x h100-80gb" */
const char *ll_row_topology_text(ll_arena *arena, const ll_row *row);
/* "vllm 0.19.0, tp 2, context 8,192" */
const char *ll_row_setup_text(ll_arena *arena, const ll_row *row);
/* The capacity times the utilization; all zeros where either is unknown. */
ll_interval ll_row_budget(const ll_row *row);

#endif
