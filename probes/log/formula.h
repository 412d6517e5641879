/* The arithmetic and the text templates of probes/data/failures.txt, which lists what they may hold. */
#ifndef LL_PROBES_LOG_FORMULA_H
#define LL_PROBES_LOG_FORMULA_H

#include "base/buffer.h"

typedef struct {
    const char *name, *text;
} ll_log_value;

/* Of two with one name, the later counts. */
typedef LL_LIST(ll_log_value) ll_log_values;

/* NULL if there is none of that name. */
const char *ll_log_value_of(const ll_log_values *values, const char *name);
/* NAN unless the text is a number. Accepts NULL. */
double ll_log_number(const char *text);
/* Without zeros at the end; NULL for NAN. */
const char *ll_log_number_text(ll_arena *arena, double number);

/* *out is NAN where the formula needs a value that is not known. */
ll_status ll_formula_evaluate(double *out, ll_arena *arena, const char *formula, const ll_log_values *values);
/* Replaces each {FORMULA}. *out is NULL where one of them is not known. */
ll_status ll_formula_fill(const char **out, ll_arena *arena, const char *text, const ll_log_values *values);

#endif
