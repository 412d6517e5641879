/* What every command of the two CUDA programs begins and ends with: the signing key, the bundle and the report. */
#ifndef LL_CLI_MINT_OUTPUT_H
#define LL_CLI_MINT_OUTPUT_H

#include "cli/common/command.h"
#include "probes/mint/mint.h"

typedef struct {
    ll_mint mint;
    bool keeps_earlier; /* an existing bundle is added to, and not replaced */
    const char *path;   /* NULL for standard output */
    ll_buffer report;   /* the text for a person; --json prints the records instead */
    json_t *summary;    /* an object whose members --json prints beside them; or NULL */
} ll_probe_output;

/* Runs a program with the flags --key and --out, and returns its exit code. */
int ll_probe_main(ll_program program, int count, char **words);
/* Takes --key and --out, and finds what is wrong with them before anything slow is measured. */
ll_status ll_probe_begin(ll_probe_output *out, const ll_call *call, const char *command);
/* Before starting a program that is not ours: leaves no way to the key in our memory, descriptors or environment. */
ll_status ll_probe_hide_key(const ll_probe_output *output, const ll_call *call);
/* Writes the bundle, and puts the report in the call. */
ll_status ll_probe_finish(ll_probe_output *output, ll_call *call);

#endif
