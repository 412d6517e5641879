#include "rules/overweight.h"

#include "base/text.h"

#include <string.h>

enum {
    RUN_BITS = 16,  /* wider weights are cast down to this */
    FEWEST_BITS = 4 /* that either engine quantizes to while it loads */
};

/* Flags of vLLM and SGLang that move weights off the devices, add ranks, or build a smaller model. */
static const char RELIEVING[] = "offload-* kt-* *encoder-only hf-config-path worker-cls prefill-context-parallel-size";
static const char QUANTIZING[] = "quantization-config* torchao-config modelopt-quant quantize-and-serve";

static bool overrides_sizes(ll_arena *arena, const ll_setting *flag)
{
    return ll_matches_any(arena, flag->name, "hf-overrides* json-model-override-args") &&
           ll_matches_any(arena, ll_format(arena, "%s%s", flag->name, flag->value), "*layers* *experts* *quant*");
}

/* A flag whose saving cannot be bounded, or NULL. */
static const char *relieving_flag(ll_arena *arena, const ll_options *options)
{
    LL_EACH (flag, options->given)
        if (!ll_equal(flag->value, "false") &&
            (ll_matches_any(arena, flag->name, RELIEVING) || overrides_sizes(arena, flag)))
            return flag->name;
    return NULL;
}

/* The fewest bits that the engine may leave to a floating-point weight. */
static unsigned kept_bits(ll_arena *arena, const ll_options *options, const ll_quant *quant)
{
    const char *method = ll_settings_get(&options->given, "quantization");
    if (ll_equal(ll_settings_get(&options->given, "load-format"), "bitsandbytes"))
        return FEWEST_BITS;
    LL_EACH (flag, options->given)
        if (ll_matches_any(arena, flag->name, QUANTIZING))
            return FEWEST_BITS;
    if (method && !ll_equal(method, quant->name))
        return strchr(method, '8') && !strchr(method, '4') ? 8 : FEWEST_BITS;
    /* A config may ask for quantization of tensors that are stored wide. */
    if (quant->method == LL_METHOD_OTHER)
        return FEWEST_BITS;
    return quant->method == LL_METHOD_FP8 ? 8 : RUN_BITS;
}

/* Towers and draft layers are optional, a head may be tied or dropped, large look-up tables may stay on the host,
 * and kernels drop the group indices and zero points that they do not need.
 */
static bool is_always_loaded(ll_arena *arena, const ll_census_part *part)
{
    if (part->class == LL_CLASS_VISION || part->class == LL_CLASS_DRAFT || part->class == LL_CLASS_HEAD ||
        ll_matches_any(arena, part->group.pattern, "*per_layer* *gram* *.ple* *g_idx *zeros *zero_point"))
        return false;
    return part->class != LL_CLASS_OTHER || (part->layered && !strstr(part->group.pattern, "embed"));
}

/* On one rank, if the split were perfect. The sums are parts of a payload whose size was checked. */
static uint64_t least_share(ll_arena *arena, const ll_row *row)
{
    const ll_options *options = &row->candidate->options;
    unsigned kept = kept_bits(arena, options, &row->contents.quant);
    uint64_t experts = 0, rest = 0, replica = row->split.tp * row->split.pp;
    LL_EACH (part, row->contents.census.parts) {
        ll_dtype dtype = part->group.dtype;
        bool shrinks = (ll_dtype_is_wide_float(dtype) || dtype == LL_F8_E4M3) && kept < ll_dtype_bits(dtype);
        uint64_t bytes = shrinks ? part->group.bytes / ll_dtype_bits(dtype) * kept : part->group.bytes;
        /* Tensors of no known class may be experts under another name. */
        if (is_always_loaded(arena, part))
            *(part->class == LL_CLASS_ROUTED_EXPERTS || part->class == LL_CLASS_OTHER ? &experts : &rest) += bytes;
    }
    return rest / replica + experts / replica / (ll_engines[options->server]->shares_experts ? row->split.dp : 1);
}

/* Offload stops after the layer that crosses the amount asked for. */
static uint64_t offloaded(bool *undefined, const ll_row *row, uint64_t share)
{
    const char *text = ll_settings_get(&row->candidate->options.given, "cpu-offload-gb");
    ll_ratio gib = {0};
    if (text && ll_parse_ratio(&gib, text) != LL_OK)
        return share;
    if (!gib.numerator)
        return 0;
    uint64_t layers = ll_max(ll_or(ll_config_layers(&row->contents.config), 1) / row->split.pp, 1);
    return ll_min(share, ll_add(undefined, ll_scale_up(undefined, LL_GIB, gib), share / layers));
}

ll_status ll_overweight_warn(ll_row *row, ll_arena *arena)
{
    const ll_options *options = &row->candidate->options;
    bool undefined = false;
    if (!row->device || !row->device->capacity.high || ll_device_is_cpu(row->device))
        return LL_OK;
    uint64_t share = least_share(arena, row), most = row->device->capacity.high;
    share -= offloaded(&undefined, row, share);
    bool budgeted = row->laws.utilization.denominator && !ll_engine_memory(options).cache_blocks.known;
    most = budgeted ? ll_scale_up(&undefined, most, row->laws.utilization) : most;
    LL_TRY(ll_bytes_status(undefined, "the weights on one GPU"));
    if (share <= most)
        return LL_OK;
    const char *text = ll_format(arena, "The weights need at least %s per GPU with %s, and %s gives at most %s.",
                                 ll_size_text(arena, share), ll_split_text(arena, &row->split), row->device->name,
                                 ll_size_text(arena, most));
    const char *flag = relieving_flag(arena, options);
    if (flag)
        ll_warn(&row->warnings, arena, LL_WARN_EXCEEDS_DEVICES, "%s It can start only if --%s saves the difference.",
                text, flag);
    else
        ll_warn_instead(&row->warnings, arena,
                        &(ll_cause){.code = LL_WEIGHTS_EXCEED_CAPACITY,
                                    .text = text,
                                    .fix = "split the model over more or larger GPUs, or use a quantized checkpoint"},
                        "from the tensors' sizes alone, since it is not known how this runtime loads them");
    return ll_arena_status(arena);
}
