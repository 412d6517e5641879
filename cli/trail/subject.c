/* What a row is about, part by part, and its figures, each with its strength. */
#include "cli/trail/trail.h"

#include "base/text.h"
#include "cli/views/verdict.h"

static void add_part(ll_trail *trail, const char *part, const char *text, ll_strength strength, ll_digests records)
{
    LL_PUSH(trail->job->arena, trail->subject, (ll_subject_part){part, text, strength, records});
}

static void describe_checkpoint(ll_trail *trail)
{
    ll_arena *arena = trail->job->arena;
    const ll_row *row = trail->row;
    const ll_checkpoint *checkpoint = &row->candidate->checkpoint;
    const char *label = ll_checkpoint_label(arena, checkpoint);
    bool read = checkpoint->kind == LL_CHECKPOINT_READ;
    add_part(trail, "checkpoint",
             read ? ll_format(arena, "%s, layout %.12s", label, checkpoint->layout.digest.hex) : label,
             row->contents.strength, checkpoint->evidence);
    if (ll_digest_is_set(&row->content))
        add_part(
            trail, "content",
            ll_format(arena, "%.12s, from %s", row->content.hex, row->seals.count ? "a seal" : "the Hub's digests"),
            row->seals.count ? LL_MEASURED : LL_STRENGTH_NONE, row->seals);
    else if (read)
        add_part(trail, "content", "unknown: the weight files have not been hashed, or have changed since",
                 LL_STRENGTH_NONE, (ll_digests){0});
}

/* Every launch says what its runtime is. One of another subject is cited for that only if nothing else is as strong. */
static ll_digests runtime_records(ll_strength *strongest, const ll_trail *trail)
{
    const ll_runtime *runtime = &trail->row->runtime;
    const ll_runtime_fact *fallback = NULL;
    ll_digests kept = {0}, own = {0};
    LL_EACH (match, trail->row->launches)
        if (!match->differs)
            LL_PUSH(trail->job->arena, own, match->launch->record);
    ll_digests_sort(&own);
    LL_EACH (binding, trail->dossier.evidence.bindings)
        if (ll_digests_have(&runtime->evidence, &binding->record))
            ll_digests_add(&kept, trail->job->arena, &binding->record);
    LL_EACH (fact, trail->dossier.evidence.runtimes) {
        if (!ll_runtime_binds(&fact->digests, &runtime->digests))
            continue;
        if (fact->by_launch && !ll_digests_have(&own, &fact->record)) {
            fallback = fallback ? fallback : fact;
            continue;
        }
        ll_digests_add(&kept, trail->job->arena, &fact->record);
        *strongest = fact->strength > *strongest ? fact->strength : *strongest;
    }
    if (fallback && fallback->strength > *strongest) {
        ll_digests_add(&kept, trail->job->arena, &fallback->record);
        *strongest = fallback->strength;
    }
    return kept;
}

static void describe_runtime(ll_trail *trail)
{
    static const char *const notes[] = {[LL_RUNTIME_NOT_GIVEN] =
                                            "not given, so only a problem that every release has is an error",
                                        [LL_RUNTIME_STOCK] = ", the stock release",
                                        [LL_RUNTIME_RECORDED] = "",
                                        [LL_RUNTIME_UNRECORDED] = ", which has no record"};
    ll_arena *arena = trail->job->arena;
    const ll_runtime *runtime = &trail->row->runtime;
    const char *label = ll_runtime_label(arena, runtime);
    ll_strength strength = runtime->kind == LL_RUNTIME_STOCK ? LL_CITED : LL_STRENGTH_NONE;
    ll_digests records = runtime_records(&strength, trail);
    add_part(trail, "runtime", ll_format(arena, "%s%s", label ? label : "", notes[runtime->kind]), strength, records);
    if (runtime->kind == LL_RUNTIME_RECORDED)
        add_part(trail, "source", ll_runtime_source_text(arena, runtime), LL_STRENGTH_NONE, (ll_digests){0});
}

static void describe_device(ll_trail *trail)
{
    ll_arena *arena = trail->job->arena;
    const ll_device *device = trail->row->device;
    ll_buffer text = {.arena = arena};
    ll_buffer_puts(&text, ll_row_topology_text(arena, trail->row));
    if (device && ll_chip_has_target(device->chip))
        ll_buffer_printf(&text, ", %s %s", ll_device_is_amd(device) ? "target" : "capability",
                         ll_chip_text(arena, device->chip));
    ll_buffer_printf(&text, "; %s", ll_split_text(arena, &trail->row->split));
    add_part(trail, "devices", ll_buffer_text(&text), device ? device->strength : LL_STRENGTH_NONE,
             device ? device->evidence : (ll_digests){0});
}

static void add_figure(ll_trail *trail, const char *label, ll_interval bytes, ll_strength strength, const char *from)
{
    if (bytes.high)
        LL_PUSH(trail->job->arena, trail->figures, (ll_figure){label, bytes, false, strength, from});
}

static void find_derived_figures(ll_trail *trail)
{
    ll_arena *arena = trail->job->arena;
    const ll_row *row = trail->row;
    const ll_assessment *laws = &row->laws;
    ll_strength strength = row->rehearsed ? LL_MEASURED : laws->binding ? LL_CITED : LL_STRENGTH_NONE;
    ll_rank_bytes fullest = {0};
    LL_EACH (rank, laws->ranks)
        fullest = rank->weights_bytes > fullest.weights_bytes ? *rank : fullest;
    if (row->rehearsed)
        add_figure(trail, "weights", ll_exact_interval(fullest.weights_bytes), strength,
                   ll_format(arena, "on the fullest GPU, from rehearsal %.12s", row->rehearsed->record.hex));
    else if (laws->ranks.count)
        add_figure(trail, "weights", ll_exact_interval(fullest.weights_bytes), strength,
                   ll_format(arena, "on the fullest GPU, worked out from %s as %s %s loads them; the minimum is %s",
                             row->contents.tensors.known ? ll_plural(arena, row->contents.tensors.value, "tensor")
                                                         : "the config",
                             ll_engines[row->candidate->options.server]->name, laws->release,
                             ll_size_text(arena, fullest.floor_bytes)));
    add_figure(trail, "one context", ll_exact_interval(ll_or(laws->context_bytes, 0)), strength,
               ll_format(arena, "the KV cache for one request of the full context, at %s per token",
                         ll_size_text(arena, ll_or(laws->bytes_per_token, 0))));
    if (row->screened && !laws->ranks.count)
        add_figure(trail, "screen", ll_exact_interval(row->screen.figures.artifact_per_rank), LL_STRENGTH_NONE,
                   ll_format(arena,
                             "the files' size divided by the GPUs, from %s figures: %s, with %s available. This is "
                             "only a rough guide",
                             ll_strength_name(row->screen.strength), ll_advisory_name(row->screen.figures.advisory),
                             ll_size_text(arena, row->screen.figures.budget)));
}

static void find_figures(ll_trail *trail)
{
    ll_arena *arena = trail->job->arena;
    const ll_row *row = trail->row;
    const ll_device *device = row->device;
    if (device) {
        add_figure(trail, "capacity", device->capacity, device->strength,
                   device->host
                       ? ll_format(arena, "as %s %s", device->strength == LL_MEASURED ? "probed on" : "described by",
                                   device->host)
                       : ll_format(arena, "the catalog: %s", device->source));
        if (row->utilization.denominator)
            add_figure(trail, "budget", ll_row_budget(row), device->strength,
                       ll_format(arena, "the capacity x %s", ll_ratio_text(arena, row->utilization)));
    }
    find_derived_figures(trail);
    add_figure(trail, "weights loaded", row->kv.weights_bytes, LL_MEASURED, "on the fullest GPU, in a launch");
    add_figure(trail, "KV cache", row->kv.bytes, LL_MEASURED, "on the GPU that has least, as the engine measured it");
    if (row->kv.tokens.known)
        LL_PUSH(arena, trail->figures,
                (ll_figure){"KV tokens", ll_exact_interval(row->kv.tokens.value), true, LL_MEASURED,
                            "on the GPU that has least"});
}

void ll_trail_describe_subject(ll_trail *trail)
{
    describe_checkpoint(trail);
    describe_runtime(trail);
    describe_device(trail);
    find_figures(trail);
}
