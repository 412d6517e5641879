#include "cli/views/report_memory.h"

#include "base/text.h"
#include "cli/views/forecast.h"
#include "cli/views/verdict.h"

typedef struct {
    const char *part; /* "weights", "cache" or "files" */
    const char *label;
    uint64_t bytes;
} segment;

typedef struct {
    const char *ranks;
    ll_strength strength;
    segment segments[2]; /* one of no bytes is not known */
} bar;

typedef LL_LIST(bar) bars;

/* Each is at most LL_BYTES_MAX, so two cannot wrap. */
static uint64_t total(const bar *one)
{
    return one->segments[0].bytes + one->segments[1].bytes;
}

static void add_measured(bars *list, ll_arena *arena, const ll_row *row)
{
    const ll_launch *latest = NULL;
    LL_EACH (match, row->launches)
        LL_EACH (id, row->kv.evidence)
            if (ll_digest_same(id, &match->launch->record) &&
                (!latest || match->launch->observed_at > latest->observed_at))
                latest = match->launch;
    for (size_t i = 0; latest && i < latest->served.ranks.count; i++) {
        const ll_rank_memory *rank = &latest->served.ranks.items[i];
        bar one = {rank->rank ? ll_format(arena, "GPU %s", rank->rank) : "the fullest GPU",
                   LL_MEASURED,
                   {{"weights", "weights", rank->weights_bytes.high}, {"cache", "KV cache", rank->kv_bytes.low}}};
        if (total(&one))
            LL_PUSH(arena, *list, one);
    }
}

/* Neighbours that hold the same share a bar. The cache is known only for the rank that needs most. */
static void add_derived(bars *list, ll_arena *arena, const ll_row *row)
{
    const ll_assessment *laws = &row->laws;
    const char *source = row->rehearsed ? ", as rehearsed" : "";
    for (size_t first = 0, next = 0; first < laws->ranks.count; first = next) {
        uint64_t weights = laws->ranks.items[first].weights_bytes;
        while (next < laws->ranks.count && laws->ranks.items[next].weights_bytes == weights)
            next++;
        LL_PUSH(arena, *list,
                (bar){next - first == 1 ? ll_format(arena, "GPU %zu%s", first, source)
                                        : ll_format(arena, "GPUs %zu-%zu, each%s", first, next - 1, source),
                      row->rehearsed  ? LL_MEASURED
                      : laws->binding ? LL_CITED
                                      : LL_STRENGTH_NONE,
                      {{"weights", "weights", weights},
                       {"cache", row->split.pp > 1 ? "one request, at most" : "one request",
                        ll_or(laws->context_bytes, 0)}}});
    }
    if (!laws->ranks.count && row->screened)
        LL_PUSH(arena, *list,
                (bar){"screen",
                      LL_STRENGTH_NONE,
                      {{"files", "file size over GPUs", row->screen.figures.artifact_per_rank}}});
}

static double percent(uint64_t bytes, uint64_t scale)
{
    return 100.0 * (double)bytes / (double)scale;
}

static json_t *bar_json(ll_arena *arena, const bar *one, ll_interval budget, uint64_t scale)
{
    json_t *segments = json_array();
    for (const segment *part = one->segments; part < one->segments + LL_COUNT(one->segments); part++)
        if (part->bytes)
            segments =
                ll_json_push(segments, json_pack("{ss ss so ss sf}", "part", part->part, "label", part->label, "bytes",
                                                 ll_json_integer(part->bytes), "size", ll_size_text(arena, part->bytes),
                                                 "width", percent(part->bytes, scale)));
    bool over = budget.high && total(one) > budget.high;
    return json_pack("{so ss? so ss ss?}", "ranks", ll_json_text(one->ranks), "strength",
                     ll_strength_name(one->strength), "segments", segments, "total", ll_size_text(arena, total(one)),
                     "over", over ? ll_size_text(arena, total(one) - budget.high) : NULL);
}

/* It begins where the first stage's weights end. */
static json_t *forecast_json(ll_arena *arena, const ll_row *row, const ll_forecast *forecast, uint64_t scale)
{
    if (!forecast->made || row->kv.evidence.count || !row->laws.ranks.count)
        return NULL;
    uint64_t start = row->laws.ranks.items[0].weights_bytes;
    uint64_t low = ll_min(forecast->kv_bytes.low, scale - start), high = ll_min(forecast->kv_bytes.high, scale - start);
    return json_pack("{ss ss so sf sf sf}", "size", ll_forecast_size_text(arena, forecast), "context_fits",
                     ll_fits_name(forecast->fits), "runs", ll_json_integer(forecast->runs), "start",
                     percent(start, scale), "least", percent(low, scale), "spread", percent(high - low, scale));
}

json_t *ll_memory_chart_json(ll_arena *arena, const ll_row *row, const ll_forecast *forecast)
{
    bars list = {0};
    add_measured(&list, arena, row);
    add_derived(&list, arena, row);
    if (!row->device || !list.count)
        return NULL;
    ll_interval budget = ll_row_budget(row), capacity = row->device->capacity;
    uint64_t scale = ll_max(capacity.high, 1);
    const bar *fullest = list.items;
    if (row->screened && !row->laws.ranks.count && !row->kv.evidence.count)
        budget = (ll_interval){row->screen.figures.budget, row->screen.figures.budget};
    LL_EACH (one, list) {
        scale = ll_max(scale, total(one));
        fullest = one->strength == fullest->strength && total(one) > total(fullest) ? one : fullest;
    }
    json_t *drawn = json_array();
    LL_EACH (one, list)
        drawn = ll_json_push(drawn, bar_json(arena, one, budget, scale));
    json_t *mark = budget.high
                       ? json_pack("{ss sf sf}", "size", ll_interval_text(arena, budget), "start",
                                   percent(budget.low, scale), "spread", percent(budget.high - budget.low, scale))
                       : NULL;
    return json_pack("{s{ss sf} so? so so so?}", "capacity", "size", ll_interval_text(arena, capacity), "width",
                     percent(capacity.high, scale), "budget", mark, "bars", drawn, "fullest",
                     bar_json(arena, fullest, budget, scale), "forecast", forecast_json(arena, row, forecast, scale));
}
