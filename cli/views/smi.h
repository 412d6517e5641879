/* The GPUs of saved nvidia-smi output, in text and in JSON. */
#ifndef LL_CLI_VIEWS_SMI_H
#define LL_CLI_VIEWS_SMI_H

#include "probes/smi/smi.h"

void ll_smi_gpus_print(ll_buffer *out, const ll_smi_report *report);
/* A new value, or NULL. */
json_t *ll_smi_gpus_json(ll_arena *arena, const ll_smi_report *report);

#endif
