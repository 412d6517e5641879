#include "rules/kernels.h"

#include "base/text.h"
#include "receipts/capability.h"
#include "rules/products.h"
#include "rules/questions.h"

/* One finding for each thing that the readings are of, in the order of their names. */
static void add_findings(ll_row *row, ll_arena *arena, const ll_readings *readings, ll_finding pattern,
                         const char *verb)
{
    ll_strings names = {0};
    LL_EACH (reading, *readings)
        if (!ll_strings_have(&names, reading->of))
            LL_PUSH(arena, names, reading->of);
    LL_SORT(names, ll_compare_strings);
    LL_EACH (name, names) {
        ll_readings about = {0};
        ll_finding finding = pattern;
        LL_EACH (reading, *readings)
            if (ll_equal(reading->of, *name))
                LL_PUSH(arena, about, *reading);
        finding.of = *name;
        finding.text = ll_format(arena, "%s %s on the device", *name, verb);
        ll_finding_weigh(&finding, arena, &about);
        if (!finding.decisive || finding.answer != LL_ANSWER_UNKNOWN)
            finding.settle_with = NULL;
        LL_PUSH(arena, row->findings, finding);
    }
}

static const char *library_command(ll_arena *arena, const ll_runtime_digests *runtime)
{
    static const char *const flags[LL_INSTALLED_FILES] = {"config", "manifest"};
    for (size_t kind = 0; kind < LL_COUNT(flags); kind++)
        if (ll_digest_is_set(&runtime->of[kind]))
            return ll_format(arena, "loadline-probe library --python python3 --image-%s sha256:%s", flags[kind],
                             runtime->of[kind].hex);
    return "loadline-probe library --python PYTHON";
}

static int compare_readings(const void *a, const void *b)
{
    return ll_digest_compare(&((const ll_reading *)a)->record, &((const ll_reading *)b)->record);
}

static bool has_reading_of(const ll_readings *readings, const char *of)
{
    LL_EACH (reading, *readings)
        if (ll_equal(reading->of, of))
            return true;
    return false;
}

/* A core library that one GPU refused answers nothing about another, but it is worth asking there before a launch. */
static void ask_of_libraries(ll_row *row, ll_arena *arena, const ll_evidence *evidence)
{
    ll_readings found = {0}, elsewhere = {0};
    LL_EACH (reading, evidence->readings) {
        if (reading->question != LL_Q_LIBRARY_LOADS || !ll_runtime_binds(&reading->runtime, &row->runtime.digests))
            continue;
        if (ll_reading_fits(reading, row->device))
            LL_PUSH(arena, found, *reading);
        else if (row->device && reading->outcome == LL_NO && !reading->fallback)
            LL_PUSH(arena, elsewhere, *reading);
    }
    const char *command = library_command(arena, &row->runtime.digests);
    ll_finding pattern = {.question = LL_Q_LIBRARY_LOADS, .decisive = true, .settle_with = command};
    add_findings(row, arena, &found, pattern, "loads");
    LL_SORT(elsewhere, compare_readings);
    LL_EACH (reading, elsewhere) {
        if (has_reading_of(&found, reading->of))
            continue;
        LL_PUSH(arena, found, *reading);
        pattern.of = reading->of;
        pattern.text = ll_format(arena, "%s loads on the device", reading->of);
        pattern.detail = ll_format(arena, "untried here, and on capability %s it does not%s%s",
                                   ll_capability_text(arena, reading->capability), reading->detail ? ": " : "",
                                   reading->detail ? reading->detail : "");
        LL_PUSH(arena, row->findings, pattern);
    }
}

static bool is_stored_as(const ll_quant *quant, ll_product_format format)
{
    ll_product_format stored = LL_PRODUCT_BF16;
    return (ll_product_format_of(&stored, &quant->scheme) && stored == format) ||
           (ll_product_format_of(&stored, &quant->experts) && stored == format);
}

/* A product that names no runtime is a fact about the device and cuBLASLt alone. */
static void ask_of_products(ll_row *row, ll_arena *arena, const ll_evidence *evidence)
{
    ll_weight_shapes shapes = ll_product_shapes(arena, &row->contents.config);
    ll_readings found = {0};
    LL_EACH (probe, evidence->kernel_probes) {
        ll_reading reading;
        if (probe->what != LL_PROBED_PRODUCTS || !is_stored_as(&row->contents.quant, probe->products.format) ||
            (ll_digest_is_set(ll_runtime_primary(&probe->runtime)) &&
             !ll_runtime_binds(&probe->runtime, &row->runtime.digests)))
            continue;
        if (probe->capability && ll_dense_reading(&reading, arena, probe, &shapes) &&
            ll_reading_fits(&reading, row->device)) {
            reading.strength = ll_weaker(reading.strength, row->contents.strength);
            LL_PUSH(arena, found, reading);
        }
    }
    add_findings(row, arena, &found, (ll_finding){.question = LL_Q_DENSE_KERNEL}, "run");
}

void ll_kernels_ask(ll_row *row, ll_arena *arena, const ll_evidence *evidence)
{
    ask_of_libraries(row, arena, evidence);
    if (evidence->kernel_probes.count && row->contents.config.root)
        ask_of_products(row, arena, evidence);
}
