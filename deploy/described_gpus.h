/* GPUs that a user describes for --on, in a small YAML file or in saved nvidia-smi output. */
#ifndef LL_DEPLOY_DESCRIBED_GPUS_H
#define LL_DEPLOY_DESCRIBED_GPUS_H

#include "receipts/smi.h"
#include "rules/common/topology.h"

/* As ll_topology_parse, and reads the file if the text names one. A text that is no topology gives LL_EUSAGE. */
ll_status ll_topology_read(ll_topology *out, ll_arena *arena, const char *text);
/* Reads nvidia-smi output, and gives each GPU its name in the catalog. */
ll_status ll_smi_report_read(ll_smi_report *out, ll_arena *arena, const char *text);

#endif
