/* A loader contract as its owner writes it, in YAML or JSON. */
#ifndef LL_CORE_RECORDS_CONTRACT_FILE_H
#define LL_CORE_RECORDS_CONTRACT_FILE_H

#include "receipts/contract.h"

typedef struct {
    const char *runtime;  /* as written, or NULL */
    json_t *terms;        /* all the rest, which the arena owns */
    ll_contract contract; /* what they say; it has no runtime or record yet */
} ll_contract_file;

/* Errors name the file and the line. "-" is standard input. */
ll_status ll_contract_file_read(ll_contract_file *out, ll_arena *arena, const char *path);

#endif
