/* What a command of a container's script does, as far as its words tell. Each takes them from the program on. */
#ifndef LL_DEPLOY_SCRIPT_PROGRAMS_H
#define LL_DEPLOY_SCRIPT_PROGRAMS_H

#include "base/text.h"

bool ll_program_installs(ll_arena *arena, const ll_strings *words);
bool ll_program_installs_system_packages(ll_arena *arena, const ll_strings *words);
/* It edits installed code. `directory`, where it runs, may be NULL. */
bool ll_program_patches(ll_arena *arena, const ll_strings *words, const char *directory);
/* It runs another program from packages that it fetches. */
bool ll_program_brings_code(ll_arena *arena, const ll_strings *words);
/* A flag that is vLLM's own, or text that holds its command. */
bool ll_word_suggests_engine(ll_arena *arena, const char *word);

#endif
