/* A suite's result for people and for CI. In each form, names and log text stay text. */
#ifndef LL_CLI_WITNESS_VIEW_H
#define LL_CLI_WITNESS_VIEW_H

#include "cli/witness/trial.h"

void ll_suite_print(ll_buffer *out, const ll_suite_result *result);
void ll_suite_print_junit(ll_buffer *out, const ll_suite_result *result);
void ll_suite_print_junit_error(ll_buffer *out, const char *path, const char *error);
void ll_suite_print_github(ll_buffer *out, const ll_suite_result *result);
/* `loadline.witness/1`, as a new value. */
ll_status ll_suite_json(json_t **out, const ll_suite_result *result);

#endif
