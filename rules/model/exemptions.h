/* The modules that a quantization config leaves unquantized: by name, by a shell's pattern, or by "re:EXPRESSION". */
#ifndef LL_RULES_MODEL_EXEMPTIONS_H
#define LL_RULES_MODEL_EXEMPTIONS_H

#include "receipts/json.h"

typedef struct ll_exemptions ll_exemptions;

/* From each method's own list. The arena owns the result, which borrows from `settings`. It fails above the limits. */
ll_status ll_exemptions_read(const ll_exemptions **out, ll_arena *arena, const json_t *settings);
/* The same from one list, such as the targets of a compressed-tensors group. */
ll_status ll_exemptions_of_list(const ll_exemptions **out, ll_arena *arena, const json_t *list);
/* Whether an entry is about this very module, and not about one that holds it. */
bool ll_exemptions_name(const ll_exemptions *exempt, const char *module);
/* `module` is as "model.layers.3.self_attn.o_proj". NULL covers nothing. */
bool ll_exemptions_cover(const ll_exemptions *exempt, const char *module);

#endif
