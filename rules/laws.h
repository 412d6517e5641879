/* Puts a row to its engine's laws. */
#ifndef LL_RULES_LAWS_H
#define LL_RULES_LAWS_H

#include "rules/verdict.h"

/*
 * Work that the rows of one checkpoint have in common. It starts as zeros, changes no result, and borrows from each
 * candidate that it is folded with, all in one arena.
 */
typedef struct {
    bool derived;
    ll_contents contents;
    LL_LIST(struct ll_opened_engine) engines;
} ll_groundwork;

/* The engine whose own format GGUF is. */
ll_server ll_gguf_server(void);
/* What an engine's laws are asked about, but for whose laws they are. It borrows from its arguments. */
ll_engine_subject ll_laws_subject(const ll_rulebook *rulebook, const ll_contents *contents,
                                  const ll_checkpoint *checkpoint, const ll_options *options,
                                  const ll_runtime *runtime);
/*
 * Fills in row->laws, and adds its causes, warnings and assumptions to the row's. A stock runtime that is not of the
 * command's engine is taken out of the row. `shared` may be NULL; its rows are all surveys, or none is.
 */
ll_status ll_laws_apply(ll_row *row, ll_arena *arena, ll_groundwork *shared, bool surveying);

#endif
