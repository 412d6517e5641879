#include "rules/products.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/common/print.h"
#include "cli/mint/model.h"
#include "cli/mint/output.h"
#include "cli/mint/scope.h"
#include "cli/mint/with_kernels.h"
#include "probes/mint/dense.h"
#include "receipts/capability.h"

#include <inttypes.h>

enum {
    COLUMN = 13,
    CONFIG_LIMIT = 64 << 20
};

static ll_status read_config(ll_config *out, ll_arena *arena, const char *model)
{
    ll_span text;
    ll_model_configs configs;
    if (ll_ends_with(model, ".json") && !ll_is_folder(model)) {
        LL_TRY(ll_file_read_text(&text, arena, model, CONFIG_LIMIT));
        LL_TRY_IN(ll_config_parse(out, arena, text, (ll_span){"", 0}, NULL), "%s", model);
        return LL_OK;
    }
    LL_TRY(ll_model_configs_read(&configs, arena, model, &(ll_options){0}));
    *out = configs.config;
    return LL_OK;
}

static ll_status shapes_of_model(ll_weight_shapes *out, ll_arena *arena, const char *model)
{
    ll_config config;
    LL_TRY(read_config(&config, arena, model));
    *out = ll_product_shapes(arena, &config);
    return out->count ? LL_OK : ll_fail(LL_EINVALID, "%s gives no sizes of layers; give --shape instead", model);
}

static ll_status read_shapes(ll_weight_shapes *out, const ll_call *call)
{
    ll_strings given = ll_call_flags(call, "shape");
    if (!given.count && !call->operands.count)
        return ll_fail(LL_EUSAGE, "kernels needs a MODEL or a --shape");
    if (call->operands.count)
        LL_TRY(shapes_of_model(out, call->arena, call->operands.items[0]));
    LL_EACH (text, given) {
        ll_strings sides = ll_split(call->arena, *text, "xX ");
        ll_weight_shape shape;
        if (sides.count != 2 || ll_parse_count(&shape.outputs, sides.items[0]) != LL_OK ||
            ll_parse_count(&shape.inputs, sides.items[1]) != LL_OK)
            return ll_fail(LL_EUSAGE, "--shape takes OUTPUTSxINPUTS, such as 4096x14336, not '%s'", *text);
        if (!ll_weight_shapes_have(out, shape))
            LL_PUSH(call->arena, *out, shape);
    }
    return LL_OK;
}

static ll_status read_formats(bool *chosen, const ll_call *call)
{
    ll_strings flags = ll_call_flags(call, "format"),
               given = ll_split(call->arena, ll_join(call->arena, &flags, ","), ", ");
    for (size_t i = 0; i < LL_PRODUCT_FORMATS; i++)
        chosen[i] = given.count == 0;
    LL_EACH (name, given) {
        size_t format = 0;
        if (ll_name_index(&format, ll_product_format_names, LL_PRODUCT_FORMATS, *name, "format") != LL_OK)
            return ll_wrap(LL_EUSAGE, "--format");
        chosen[format] = true;
    }
    return LL_OK;
}

static const char *shape_text(ll_arena *arena, ll_weight_shape shape)
{
    return ll_format(arena, "%" PRIu64 "x%" PRIu64, shape.outputs, shape.inputs);
}

static const char *result_text(ll_arena *arena, const ll_product_run *run)
{
    return ll_format(arena, "%s: %s", ll_outcome_name(run->outcome),
                     run->detail ? run->detail : "the numbers match the CPU's");
}

/* One line where every shape went the same way. */
static void print_format(ll_buffer *out, const ll_kernel_probe *probe)
{
    const char *label = ll_product_format_names[probe->products.format],
               *first = result_text(out->arena, probe->products.runs.items);
    ll_strings lines = {0};
    bool alike = true;
    LL_EACH (run, probe->products.runs) {
        alike &= ll_equal(first, result_text(out->arena, run));
        LL_PUSH(out->arena, lines,
                ll_format(out->arena, "%s %s", shape_text(out->arena, run->shape), result_text(out->arena, run)));
    }
    ll_print_item(out, label, COLUMN, alike ? first : ll_join(out->arena, &lines, "\n"));
}

static ll_status print_products(ll_probe_output *output, const ll_dense_request *request)
{
    ll_arena *arena = output->mint.arena;
    ll_strings shapes = {0};
    LL_EACH (shape, request->shapes)
        LL_PUSH(arena, shapes, shape_text(arena, *shape));
    LL_EACH (record, output->mint.bundle.records) {
        ll_kernel_probe probe;
        LL_TRY(ll_kernel_probe_decode(&probe, arena, record));
        if (record == output->mint.bundle.records.items) {
            ll_buffer_printf(&output->report, "Dense products through %s%s%s. They do not affect a verdict.\n",
                             probe.products.through, probe.capability ? " on compute capability " : "",
                             probe.capability ? ll_capability_text(arena, probe.capability) : "");
            ll_print_item(&output->report, "weights", COLUMN, ll_join(arena, &shapes, ", "));
        }
        print_format(&output->report, &probe);
    }
    return LL_OK;
}

ll_status ll_products_through_cublas(ll_call *call)
{
    ll_dense_request request = {.cublas_path = ll_call_flag(call, "cublaslt")};
    ll_probe_output output;
    ll_python_run runtime;
    LL_TRY(read_formats(request.formats, call));
    LL_TRY(read_shapes(&request.shapes, call));
    LL_TRY(ll_probe_begin(&output, call, "kernels"));
    LL_TRY(ll_probe_runtime(&runtime, call));
    request.runtime = runtime.fact.digests;
    LL_TRY(ll_probe_lane(&request.lane, call));
    LL_TRY(ll_dense_mint(&output.mint, &request));
    LL_TRY(print_products(&output, &request));
    return ll_probe_finish(&output, call);
}
