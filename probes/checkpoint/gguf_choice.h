/* The names of GGUF files: which of them make one model, and which model a user means. */
#ifndef LL_PROBES_CHECKPOINT_GGUF_CHOICE_H
#define LL_PROBES_CHECKPOINT_GGUF_CHOICE_H

#include "probes/checkpoint/source.h"

/* By its ending, in either case. */
bool ll_gguf_is_named(const char *name);
/* A vision or audio tower, which llama.cpp loads from a file of its own. */
bool ll_gguf_is_projector(const char *name);
/* How many parts "STEM-00002-of-00005.gguf" says there are; 0 for any other name. */
uint64_t ll_gguf_named_parts(const char *name);
/* The name of another part of such a file, counted from 0. */
const char *ll_gguf_part_name(ll_arena *arena, const char *name, uint64_t part);

/*
 * Points the source at a GGUF model, if `choice` is given or there are only GGUF weights. A choice is a file's path or
 * a word of it, such as "Q4_K_M". Fails with a list of the models unless exactly one is meant. A folder of several
 * kinds of model is left as it is.
 */
ll_status ll_gguf_choose(ll_source *source, ll_arena *arena, const char *choice);

#endif
