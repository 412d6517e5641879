#include "rules/engine/vllm/law_table.h"

static const ll_law_declaration laws[] = {LL_VLLM_LAWS(LL_LAW_DECLARATION)};

const ll_law_table ll_vllm_law_table = {LL_BEFORE_VLLM_LAWS + 1, laws, LL_COUNT(laws)};
