#include "probes/mint/dense.h"

#include "probes/mint/cublas.h"

#include <inttypes.h>

static ll_status mint_format(ll_mint *mint, const ll_dense_request *request, ll_product_format format,
                             const ll_cublas *cublas, ll_product_run unrun)
{
    ll_arena *arena = mint->arena;
    const char *through = cublas ? ll_cublas_name(cublas) : "cuBLASLt", *name = ll_product_format_names[format];
    ll_draft draft = {.kind = LL_KIND_KERNEL_PROBE, .subject_name = ll_format(arena, "%s through %s", name, through)};
    LL_TRY(ll_digest_of(&draft.subject, ll_span_of(draft.subject_name)));
    json_t *runs = json_array();
    LL_EACH (shape, request->shapes) {
        ll_product_run run = cublas ? ll_cublas_run(arena, cublas, format, *shape) : unrun;
        runs = ll_json_push(runs, json_pack("{so so ss so*}", "outputs", ll_json_integer(shape->outputs), "inputs",
                                            ll_json_integer(shape->inputs), "answer", ll_outcome_name(run.outcome),
                                            "detail", run.detail ? ll_json_text(run.detail) : NULL));
    }
    draft.fields = json_pack("{ss ss ss si so}", "probe", ll_probed_names[LL_PROBED_PRODUCTS], "format", name,
                             "through", through, "tokens", LL_PRODUCT_TOKENS, "runs", runs);
    draft.fields = ll_lane_put(draft.fields, arena, request->lane, &request->runtime);
    return ll_mint_record(NULL, mint, draft);
}

ll_status ll_dense_mint(ll_mint *mint, const ll_dense_request *request)
{
    ll_cublas *cublas = NULL;
    ll_product_run unrun = {.outcome = request->lane->unknown, .detail = request->lane->unusable};
    LL_EACH (shape, request->shapes)
        if (!shape->outputs || !shape->inputs || ll_max(shape->outputs, shape->inputs) > LL_PRODUCT_LONGEST_SIDE)
            return ll_fail(LL_EINVALID, "the shape %" PRIu64 "x%" PRIu64 " needs sides from 1 to %d", shape->outputs,
                           shape->inputs, LL_PRODUCT_LONGEST_SIDE);
    ll_status opened = unrun.detail ? LL_OK : ll_cublas_open(&cublas, mint->arena, request->lane, request->cublas_path);
    if (opened == LL_ENOTFOUND && request->cublas_path)
        return opened;
    if (opened != LL_OK) {
        cublas = NULL;
        unrun = (ll_product_run){.outcome = LL_NOT_RUN, .detail = ll_format(mint->arena, "%s", ll_error())};
    }
    for (size_t format = 0; format < LL_PRODUCT_FORMATS; format++)
        if (request->formats[format])
            LL_TRY(mint_format(mint, request, (ll_product_format)format, cublas, unrun));
    return LL_OK;
}
