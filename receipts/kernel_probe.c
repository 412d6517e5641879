#include "receipts/kernel_probe.h"

#include "receipts/capability.h"

const char *const ll_product_format_names[LL_PRODUCT_FORMATS] = {"bf16", "fp8", "fp8-block", "int8", "nvfp4"};
const char *const ll_probed_names[2] = {"library", "products"};

/* An answer needs a device to have given it. */
static ll_outcome field_answer(ll_fields fields, const ll_kernel_probe *probe)
{
    ll_outcome outcome = ll_field_outcome(fields);
    if (outcome >= LL_YES && (!probe->vendor || !probe->capability))
        ll_fields_reject(fields, "an answer needs a vendor and a compute capability");
    return outcome;
}

static void read_library(ll_kernel_probe *probe, ll_fields fields)
{
    probe->library.name = ll_field_text(fields, "name", LL_REQUIRED);
    probe->library.core = ll_field_flag(fields, "core");
    probe->library.outcome = field_answer(fields, probe);
    probe->library.detail = ll_field_text(fields, "detail", LL_REQUIRED);
}

static void read_products(ll_kernel_probe *probe, ll_arena *arena, ll_fields fields)
{
    probe->products.format =
        (ll_product_format)ll_field_choice(fields, "format", LL_REQUIRED, ll_product_format_names, LL_PRODUCT_FORMATS);
    probe->products.through = ll_field_text(fields, "through", LL_REQUIRED);
    const json_t *runs = ll_field_array(fields, "runs", LL_REQUIRED);
    for (size_t i = 0; i < json_array_size(runs); i++) {
        ll_fields row = ll_fields_of(fields.status, json_array_get(runs, i));
        ll_product_run run = {
            .shape = {ll_field_count(row, "outputs", LL_REQUIRED).value,
                      ll_field_count(row, "inputs", LL_REQUIRED).value},
            .outcome = field_answer(row, probe),
            .detail = ll_field_text(row, "detail", LL_OPTIONAL),
        };
        LL_PUSH(arena, probe->products.runs, run);
    }
}

ll_status ll_kernel_probe_decode(ll_kernel_probe *out, ll_arena *arena, const ll_record *record)
{
    ll_status status = LL_OK;
    ll_fields fields = ll_fields_of(&status, record->predicate);
    *out = (ll_kernel_probe){
        .what = (ll_probed)ll_field_choice(fields, "probe", LL_REQUIRED, ll_probed_names, LL_COUNT(ll_probed_names)),
        .vendor = ll_field_text(fields, "vendor", LL_OPTIONAL),
        .capability = ll_field_capability(fields, "capability", LL_OPTIONAL),
        .products = {0},
        .record = record->id,
    };
    ll_fields runtime = ll_field_object(fields, "runtime", LL_OPTIONAL);
    if (runtime.object)
        out->runtime = ll_field_runtime_digests(runtime);
    if (out->what == LL_PROBED_LIBRARY)
        read_library(out, fields);
    else
        read_products(out, arena, fields);
    return status;
}

ll_reading ll_library_reading(const ll_kernel_probe *probe)
{
    return (ll_reading){
        .question = LL_Q_LIBRARY_LOADS,
        .outcome = probe->library.outcome,
        .runtime = probe->runtime,
        .of = probe->library.name,
        .vendor = probe->vendor,
        .capability = probe->capability,
        .fallback = !probe->library.core,
        .detail = probe->library.detail,
        .strength = LL_MEASURED,
        .record = probe->record,
    };
}
