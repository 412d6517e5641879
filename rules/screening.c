#include "rules/screening.h"

#include "base/text.h"

static const ll_ratio usual_utilization = {9, 10}, whole_device = {1, 1};

/* The screen only advises, so it may prefer a reading of the real pool to a catalog's interval. The lowest counts,
 * and none above the nominal size. */
static void screen_capacity(ll_screening *screen, ll_arena *arena, const ll_device *device, const ll_grounds *grounds)
{
    const ll_capacity_report *lowest = NULL;
    LL_EACH (report, grounds->evidence->capacities) {
        if (device->strength == LL_MEASURED || ll_catalog_find(&grounds->rulebook->catalog, report->device) != device ||
            report->capacity.low > device->capacity.high)
            continue;
        if (!lowest || report->capacity.low < lowest->capacity.low ||
            (report->capacity.low == lowest->capacity.low && ll_digest_compare(&report->record, &lowest->record) < 0))
            lowest = report;
    }
    screen->capacity = lowest ? lowest->capacity : device->capacity;
    screen->capacity_strength = lowest ? LL_REPORTED : device->strength;
    screen->instrument = lowest ? lowest->instrument : NULL;
    if (lowest)
        ll_digests_add(&screen->evidence, arena, &lowest->record);
}

/* The routed experts, or all that a dense model loads. */
static ll_maybe screen_payload(const ll_contents *contents, bool experts)
{
    if (experts || !contents->payload_bytes.known)
        return contents->classes[LL_CLASS_ROUTED_EXPERTS];
    bool tied = json_is_true(ll_config_value(&contents->config, "tie_word_embeddings")) &&
                ll_or(contents->classes[LL_CLASS_EMBEDDING], 0);
    uint64_t unloaded =
        ll_or(contents->classes[LL_CLASS_DRAFT], 0) + (tied ? ll_or(contents->classes[LL_CLASS_HEAD], 0) : 0);
    return ll_some(contents->payload_bytes.value - ll_min(unloaded, contents->payload_bytes.value));
}

ll_status ll_screening_take(ll_row *row, ll_arena *arena, const ll_grounds *grounds)
{
    const ll_options *options = &row->candidate->options;
    const ll_contents *contents = &row->contents;
    ll_screening *screen = &row->screen;
    ll_memory_asked asked = ll_engine_memory(options);
    row->utilization = asked.cache_bytes.known   ? whole_device
                       : asked.share.denominator ? asked.share
                                                 : row->laws.utilization;
    row->screened = row->device && ll_engines[options->server]->memory && !ll_device_is_cpu(row->device) &&
                    contents->file_bytes.known && ll_topology_devices(&row->topology) && ll_split_ranks(&row->split);
    if (!row->screened)
        return LL_OK;
    if (!row->utilization.denominator) {
        row->utilization = usual_utilization;
        LL_PUSH(arena, row->assumptions,
                "The file size is compared with 90% of the GPU's memory, since no utilization was given.");
    }
    screen->payload_is_experts = ll_contents_have_experts(contents);
    screen_capacity(screen, arena, row->device, grounds);
    screen->strength = ll_weaker(contents->strength, screen->capacity_strength);
    LL_EACH (id, row->candidate->checkpoint.evidence)
        ll_digests_add(&screen->evidence, arena, id);
    /* Data parallel replicas share out the routed experts, and nothing else. */
    uint64_t ranks = row->split.tp * row->split.pp * (screen->payload_is_experts ? row->split.dp : 1);
    return ll_screen_take(&screen->figures, contents->file_bytes.value,
                          screen_payload(contents, screen->payload_is_experts), ranks, screen->capacity,
                          row->utilization);
}
