/* Reads what nvidia-smi prints: its table, -q, -q -x and --query-gpu CSV, with any other text around them.
 * It also reads `amd-smi static --json`. */
#ifndef LL_PROBES_SMI_SMI_H
#define LL_PROBES_SMI_SMI_H

#include "receipts/smi.h"

typedef struct {
    ll_smi_report report;    /* without catalog names, pools and the carrier */
    ll_interval host_memory; /* by `free`, if its output is there too */
} ll_smi_output;

/* Fails where the text holds no GPU with a memory cell. A cell that says N/A is a reading of no figure. */
ll_status ll_smi_read(ll_smi_output *out, ll_arena *arena, const char *text);
/* Whether the text is JSON from amd-smi. */
bool ll_smi_is_amd_json(const char *text);

/* For the readers of each form. They find nothing in text of another form. */
ll_status ll_smi__read_table(ll_smi_report *out, ll_arena *arena, const ll_strings *lines);
ll_status ll_smi__read_csv(ll_smi_report *out, ll_arena *arena, const ll_strings *lines);
ll_status ll_smi__read_query(ll_smi_report *out, ll_arena *arena, const ll_strings *lines);
ll_status ll_smi__read_xml(ll_smi_report *out, ll_arena *arena, const char *text);
ll_status ll_smi__read_amd(ll_smi_report *out, ll_arena *arena, const char *text);
/* Fails past the limits on what has been found so far, which `instances` of MIG devices are among. */
ll_status ll_smi__check_counts(const ll_smi_report *report, const ll_strings *instances);
/* "81559 MiB", or one of nvidia-smi's ways to print no figure, which leaves *out empty. */
ll_status ll_smi__read_cell(ll_interval *out, const char *cell);
bool ll_smi__is_blank(const char *cell);

#endif
