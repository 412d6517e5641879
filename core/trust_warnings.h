/* Where a row that is green here might not be so for the rest of a team. */
#ifndef LL_CORE_TRUST_WARNINGS_H
#define LL_CORE_TRUST_WARNINGS_H

#include "core/dossier.h"

/* Warns if what makes it green counts only by a key that the policy lacks, or was retracted by one that has no say. */
ll_status ll_trust_warnings_add(ll_row *row, const ll_dossier *dossier);

#endif
