/* Where a checkpoint's headers break one loader contract. */
#ifndef LL_RULES_CONTRACT_CHECK_H
#define LL_RULES_CONTRACT_CHECK_H

#include "receipts/contract.h"
#include "rules/model/checkpoint.h"

typedef struct {
    ll_causes causes;       /* each is tensor-type-unsupported, with the contract as its evidence */
    uint64_t accepted;      /* tensors that have a role, in one of its types */
    const char *undeclared; /* the tensors or layers that it says nothing of, in words; or NULL */
} ll_contract_findings;

/* The contents' headers must have been read. */
ll_status ll_contract_check(ll_contract_findings *out, ll_arena *arena, const ll_contract *contract,
                            const ll_contents *contents);

#endif
