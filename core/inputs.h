/* Finds, on this machine, the files that a row's engine would read besides its weights. */
#ifndef LL_CORE_INPUTS_H
#define LL_CORE_INPUTS_H

#include "core/dossier.h"
#include "deploy/request.h"

/* Sets a candidate's inputs to the files beside its weights. The dossier must have its checkpoint's launches. */
ll_status ll_inputs_find_own(ll_candidate *candidate, ll_dossier *dossier);
/* Adds those that its flags and variables name. One that cannot be read is no error: it stays unread. */
ll_status ll_inputs_find_named(ll_candidate *candidate, ll_dossier *dossier, const ll_request *request);

#endif
