/* Causes and warnings, in text and in JSON. */
#ifndef LL_CLI_VIEWS_CAUSE_H
#define LL_CLI_VIEWS_CAUSE_H

#include "receipts/json.h"
#include "rules/common/cause.h"

/* Where the text of a verdict's items begins. */
enum {
    LL_VERDICT_COLUMN = 13
};

/* Of many causes with one code, only the first few are spelled out. */
void ll_causes_print(ll_buffer *out, const ll_causes *causes);
/* New values, or NULL. */
json_t *ll_causes_json(const ll_causes *causes);
json_t *ll_warnings_json(const ll_warnings *warnings);

#endif
