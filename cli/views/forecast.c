#include "cli/views/forecast.h"

#include "base/text.h"
#include "cli/common/print.h"
#include "cli/views/cause.h"
#include "cli/views/run.h"

#include <math.h>

enum {
    MOST_LOGS_SHOWN = 2
};

const char *ll_forecast_size_text(ll_arena *arena, const ll_forecast *forecast)
{
    const ll_guess *kv = &forecast->kv_bytes;
    if (kv->low == kv->high)
        return kv->high ? ll_size_text(arena, kv->high) : "none";
    return ll_format(arena, "%.1f-%.1f GiB", floor(10 * ll_gib((double)kv->low)) / 10,
                     ceil(10 * ll_gib((double)kv->high)) / 10);
}

static const char *basis(ll_arena *arena, const ll_forecast *forecast)
{
    ll_buffer text = {.arena = arena};
    if (forecast->pool.sized)
        return forecast->in_tokens ? ll_format(arena, "%s to %s tokens, by the engine's own arithmetic",
                                               ll_count_text(arena, forecast->kv_tokens.low),
                                               ll_count_text(arena, forecast->kv_tokens.high))
                                   : "by the engine's own arithmetic";
    ll_buffer_printf(&text, "estimated from %s", ll_plural(arena, forecast->runs - forecast->own_runs, "real run"));
    if (forecast->own_runs)
        ll_buffer_printf(&text, " and %zu in the ledger", forecast->own_runs);
    if (forecast->unseen.count)
        ll_buffer_printf(&text, ", none with %s", ll_join(arena, &forecast->unseen, " or "));
    if (forecast->own_left_out)
        ll_buffer_printf(&text, "; %s in the ledger lay too far from the rest to use",
                         ll_plural(arena, forecast->own_left_out, "run"));
    if (forecast->deviceless && !forecast->own_runs)
        ll_buffer_puts(&text, "; a log of this model would count if `loadline add log` were given its --on");
    return ll_buffer_text(&text);
}

static const char *told_text(ll_arena *arena, const ll_told_run *told)
{
    const ll_engine_run *run = told->run;
    ll_buffer text = {.arena = arena};
    ll_buffer_printf(&text, "log %.12s, with vllm %s", told->record.hex,
                     run->version ? run->version : "of some release");
    if (run->options.utilization.numerator)
        ll_buffer_printf(&text, " at utilization %s", ll_ratio_text(arena, run->options.utilization));
    ll_buffer_printf(&text, ": %s", ll_run_summary(arena, run));
    return ll_buffer_text(&text);
}

void ll_forecast_print(ll_buffer *out, const ll_forecast *forecast)
{
    static const char *const calls[] = {[LL_FITS_UNLIKELY] = "context unlikely to fit",
                                        [LL_FITS_UNSURE] = "unsure whether the context fits",
                                        [LL_FITS_LIKELY] = "context likely to fit"};
    ll_arena *arena = out->arena;
    if (!forecast->made)
        return;
    ll_print_item(out, "estimate", LL_VERDICT_COLUMN,
                  ll_format(arena, "KV %s%s, %s", ll_forecast_size_text(arena, forecast),
                            forecast->given ? " as given" : "",
                            forecast->pool.is_short ? "shorter than the context" : calls[forecast->fits]));
    ll_print_item(out, "", LL_VERDICT_COLUMN, basis(arena, forecast));
    for (size_t i = 0; i < ll_min(forecast->alike.count, MOST_LOGS_SHOWN); i++)
        ll_print_item(out, i ? "" : "reported", LL_VERDICT_COLUMN, told_text(arena, &forecast->alike.items[i]));
}
