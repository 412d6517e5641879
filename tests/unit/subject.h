/* Subjects for the engine's tests, made from a few lines of text. */
#ifndef LL_TESTS_SUBJECT_H
#define LL_TESTS_SUBJECT_H

#include "rules/engine/engine.h"
#include "rules/engine/shape.h"
#include "rules/engine/vllm/startup.h"
#include "tests/unit/support.h"

/* JSON written with single quotes, so that it reads well in C. */
const char *subject_json(const char *text);
const ll_profiles *subject_profiles(void);
const ll_shape *subject_shape(const char *config);

/*
 * `flags` is words such as "tp=2 enable-eplb VLLM_MLA_DISABLE=1". `version` is a stock runtime's, or NULL. The
 * tensors are those of a dense decoder of the config's sizes, in BF16.
 */
ll_engine_subject subject_of(const char *config, const char *version, const char *flags);
ll_split_sizes subject_split(const ll_engine_subject *subject);
/* A cited NVIDIA device of exactly this size. */
const ll_device *subject_device(unsigned capability, uint64_t bytes);

#endif
