/*
 * The questions that a row raises, answered from the readings that bind to it. A reading's `of` is:
 *
 *     architecture-registered                     the class name
 *     config-accepted                             ll_config_key
 *     expert-kernel-path                          "nvfp4 experts=256 active=8 hidden=6144 width=2048 ranks=4", and
 *                                                 " ep" under expert parallelism
 *     module-file-present, handler-registered     the quantization method, such as "modelopt"
 *     dense-helper                                the format, such as "nvfp4"
 *     library-loads                               the library, such as "vllm/_C.abi3.so"
 *
 * A reading with a scope (rules/scope.h) binds by that instead, and its `of` is only a description.
 */
#ifndef LL_RULES_QUESTIONS_H
#define LL_RULES_QUESTIONS_H

#include "rules/verdict.h"

/* The digest of the quantization config's canonical form. */
ll_status ll_config_key(const char **out, ll_arena *arena, const ll_config *config);

/* A reading that names a device counts for no other, and an answer about kernels must name one. `device` may be NULL.
 */
bool ll_reading_fits(const ll_reading *reading, const ll_device *device);
/*
 * Answers a finding from the readings that bind to it. Only the top rank counts, so weaker evidence never conflicts
 * with stronger, and arrival order plays no part.
 */
void ll_finding_weigh(ll_finding *finding, ll_arena *arena, const ll_readings *found);

/* Fills in the row's findings, but for engine-serves (rules/admission.h). Its laws and its screen are set already. */
ll_status ll_questions_ask(ll_row *row, ll_arena *arena, const ll_evidence *evidence);

#endif
