#include "rules/engine/law_table.h"

static const ll_law_declaration laws[] = {LL_SHARED_LAWS(LL_LAW_DECLARATION)};

const ll_law_table ll_shared_law_table = {0, laws, LL_COUNT(laws)};
