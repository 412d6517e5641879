/* Any text as a loader contract: through the reader, into a record's terms, and against a small hybrid model. */
#include "core/records/contract_file.h"
#include "probes/checkpoint/tally.h"
#include "receipts/canonical.h"
#include "rules/contract_check.h"
#include "rules/model/gguf.h"
#include "tests/fuzz/support/target.h"

#include <stdlib.h>

static ll_status make_model(ll_contents *out, ll_layout *layout, ll_arena *arena)
{
    static const char *const names[] = {"output.weight", "blk.0.ssm_a",   "blk.0.norm", "blk.1.norm",
                                        "blk.1.attn_q",  "blk.2.nextn.a", "v.blk.7.a",  "derived.a"};
    ll_tally tally = {0};
    for (size_t i = 0; i < LL_COUNT(names); i++)
        LL_TRY(ll_tally_add(&tally, arena, ll_span_of(names[i]), i % 3 ? LL_F32 : LL_GGML_Q8_0,
                            &(ll_dimensions){1, {32}}));
    ll_tally_groups(layout, arena, &tally);
    LL_EACH (group, layout->groups)
        LL_TRY(ll_tensor_group_total(group));
    layout->tensors = LL_COUNT(names);
    LL_TRY(ll_gguf_config(&out->config, arena, ll_span_of("{}"), layout));
    return ll_census_take(&out->census, arena, layout, &out->config);
}

void ll_fuzz(ll_arena *arena, ll_span input)
{
    ll_contract_file file;
    ll_contract stored;
    ll_contents contents = {0};
    ll_layout layout = {.container = LL_GGUF};
    ll_contract_findings first, second;
    ll_strings place;
    ll_span canonical;
    json_t *terms = NULL;
    if (ll_contract_file_read(&file, arena, ll_fuzz_file(arena, input)) != LL_OK)
        return;
    /* A record sorts the keys, which must change nothing. */
    if (ll_canonical(&canonical, arena, file.terms) || ll_json_parse(&terms, arena, canonical) ||
        ll_contract_read(&stored, &place, arena, terms) || make_model(&contents, &layout, arena) ||
        ll_contract_check(&first, arena, &file.contract, &contents) ||
        ll_contract_check(&second, arena, &stored, &contents))
        abort();
    if (first.causes.count != second.causes.count || first.accepted != second.accepted ||
        first.accepted > layout.tensors)
        abort();
}
