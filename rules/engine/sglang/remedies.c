/* The changes of SGLang's flags that `fix` may try. */
#include "rules/engine/sglang/laws.h"

#include <math.h>

enum {
    ADA = 89,
    SMALL_CHUNK = 2048,
    MOST_PERCENT = 92,
    PERCENT_AFTER_FAILURE = 5, /* that is given back after a start ran out of memory */
};

static void offer(ll_remedies *out, ll_arena *arena, ll_remedy_kind kind, ll_setting flag, const char *gives_up)
{
    ll_remedy remedy = {kind, .gives_up = gives_up};
    LL_PUSH(arena, remedy.flags, flag);
    LL_PUSH(arena, *out, remedy);
}

static void offer_repairs(ll_remedies *out, ll_arena *arena, const ll_model *model, const ll_warnings *warnings)
{
    const ll_options *options = model->subject.options;
    LL_EACH (flag, options->given) {
        ll_setting removed = {flag->name, NULL};
        const char *without = ll_format(arena, "It runs without --%s.", flag->name);
        if (!ll_sglang_has_flag(model->profile, flag->name)) {
            ll_settings flags = ll_sglang_successors(arena, model->profile, options, flag->name);
            without = flags.count ? NULL : without;
            LL_PUSH(arena, flags, removed);
            LL_PUSH(arena, *out, (ll_remedy){LL_REMEDY_REPAIR, flags, .gives_up = without});
        } else if (!ll_sglang_takes_value(arena, model->profile, flag)) {
            const char *value = ll_sglang_respelled(arena, flag);
            offer(out, arena, LL_REMEDY_REPAIR, (ll_setting){flag->name, value}, value ? NULL : without);
        }
    }
    ll_sglang_conflicts conflicts = ll_sglang_conflicts_of(arena, &model->subject, model->profile, model->shape);
    LL_EACH (conflict, conflicts)
        if (conflict->change.name)
            offer(out, arena, LL_REMEDY_REPAIR, conflict->change, conflict->text);
    LL_EACH (warning, *warnings)
        if (warning->code == LL_WARN_REMOTE_CODE_NEEDED)
            offer(out, arena, LL_REMEDY_PRECAUTION, (ll_setting){"trust-remote-code", "true"},
                  "It runs Python code from the checkpoint.");
}

static void offer_fraction(ll_remedies *out, ll_arena *arena, const ll_remedy_subject *subject)
{
    const ll_pool *pool = subject->laws->stages->pool;
    ll_ratio given = ll_sglang_of(subject->laws->stages->model->subject.options)->fraction;
    ll_ratio share = given.denominator ? given : pool->share;
    double now = 100 * (double)share.numerator / (double)share.denominator;
    /* SGLang's own reserve is generous, and two thirds of it are kept. */
    double kept = 2 * (double)pool->working_bytes / 3 / (double)ll_max(subject->laws->stages->device->capacity.low, 1);
    double percent = fmin(floor(100 * (1 - kept)), MOST_PERCENT);
    bool lowers = subject->ran_out_of_memory || ll_pool_starves_work(pool, subject->laws->stages->device->capacity.low);
    if (subject->ran_out_of_memory)
        percent = fmin(percent, floor(now) - PERCENT_AFTER_FAILURE);
    ll_setting flag = {"mem-fraction-static", ll_format(arena, "0.%02d", (int)fmax(percent, 1))};
    if (lowers && percent < now)
        offer(out, arena, LL_REMEDY_PRECAUTION, flag, "The KV cache holds fewer tokens.");
    else if (percent >= now + 1 && !subject->shares_gpu)
        offer(out, arena, LL_REMEDY_HIGHER_UTILIZATION, flag, "Less memory is left for activations and CUDA graphs.");
}

void ll_sglang_remedies(ll_remedies *out, ll_arena *arena, const ll_remedy_subject *subject)
{
    const ll_stage_figures *figures = subject->laws->stages;
    const ll_model *model = figures->model;
    const ll_options *options = model->subject.options;
    bool has_fp8 = figures->deployment.capability >= ADA || figures->deployment.gfx.code;
    *out = (ll_remedies){0};
    offer_repairs(out, arena, model, subject->warnings);
    offer_fraction(out, arena, subject);
    if (!figures->pool->share_is_given && ll_or(ll_sglang_of(options)->chunk, UINT64_MAX) > SMALL_CHUNK)
        offer(out, arena, LL_REMEDY_SMALLER_BATCH,
              (ll_setting){"chunked-prefill-size", ll_format(arena, "%d", SMALL_CHUNK)},
              "Long prompts are read in more steps.");
    if (has_fp8 && (!options->kv_cache_dtype || ll_equal(options->kv_cache_dtype, "auto")))
        offer(out, arena, LL_REMEDY_FP8_CACHE, (ll_setting){"kv-cache-dtype", "fp8_e4m3"},
              "The KV cache is stored in 8 bits, at a small cost in accuracy.");
    if (has_fp8 && !options->quantization && model->subject.quant->method == LL_METHOD_NONE && !model->shape->experts &&
        !model->family.towers.count)
        offer(out, arena, LL_REMEDY_FP8_WEIGHTS, (ll_setting){"quantization", "fp8"},
              "The weights are quantized to 8 bits as they load, at a small cost in accuracy.");
    if (model->shape->experts && figures->deployment.split.tp > 1 && !ll_sglang_of(options)->all_to_all)
        offer(out, arena, LL_REMEDY_EXPERT_PARALLEL,
              (ll_setting){"ep-size", ll_format(arena, "%ju", (uintmax_t)figures->deployment.split.tp)}, NULL);
}
