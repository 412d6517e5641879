/* What `explain` says of a code, without a deployment. */
#ifndef LL_CLI_TRAIL_CODES_H
#define LL_CLI_TRAIL_CODES_H

#include "cli/common/command.h"
#include "cli/trail/glossary.h"

/* These print to the call, in text or in JSON. */
ll_status ll_codes_list(ll_call *call, const ll_glossary *glossary);
/* A term of the glossary, or a law. */
ll_status ll_code_describe(ll_call *call, const ll_glossary *glossary, const char *code);

#endif
