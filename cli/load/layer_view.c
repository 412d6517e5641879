#include "cli/load/layer_view.h"

#include "base/text.h"
#include "cli/common/print.h"
#include "receipts/capability.h"

#include <inttypes.h>
#include <math.h>

enum {
    COLUMN = 18
};

static const char *title(ll_arena *arena, const ll_stored_layer *stored)
{
    return ll_format(arena, "layer %" PRIu64 " of %s", stored->layer.number,
                     ll_checkpoint_label(arena, &stored->checkpoint));
}

static json_t *put_measurements(json_t *fields, const ll_layer_result *result)
{
    if (!result->terms.count)
        return fields;
    json_t *times = json_pack("{so so so so*}", "headers", ll_json_integer(result->headers_ms), "load",
                              ll_json_integer(result->load_ms), "digests", ll_json_integer(result->digests_ms),
                              "checks", ll_json_maybe_integer((ll_maybe){result->checks.count > 0, result->checks_ms}));
    fields = ll_json_put(fields, "milliseconds", times);
    fields = ll_json_put(fields, "resident", ll_resident_encode(result->driver_bytes, &result->terms));
    if (!result->checks.count)
        return fields;
    fields = ll_json_put(fields, "checks", ll_layer_checks_encode(&result->checks));
    fields = ll_json_put(fields, "seed", ll_json_decimal(result->seed));
    return ll_json_put(fields, "sample", ll_json_digest(&result->sample));
}

ll_draft ll_layer_draft(ll_arena *arena, const ll_stored_layer *stored, const ll_layer_result *result)
{
    const ll_mlp *mlp = &stored->plan.mlp;
    json_t *checkpoint = json_pack("{so ss* ss}", "name", ll_json_text(stored->checkpoint.name), "commit",
                                   stored->source.commit, "layout", stored->checkpoint.layout.digest.hex);
    json_t *shape = json_pack("{so so so so}", "experts", ll_json_integer(mlp->experts), "active",
                              ll_json_integer(stored->plan.active), "hidden", ll_json_integer(mlp->hidden), "width",
                              ll_json_integer(mlp->width));
    json_t *fields = json_pack("{so so ss so ss ss* so so ss so}", "checkpoint", checkpoint, "layer",
                               ll_json_integer(stored->layer.number), "format", stored->format, "shape", shape,
                               "activation", stored->activation, "routing", stored->routing, "bytes",
                               ll_json_decimal(stored->layer.bytes), "tensors", ll_tensor_sets_encode(&result->sets),
                               "answer", ll_outcome_name(result->outcome), "detail", ll_json_text(result->detail));
    fields = ll_lane_put(put_measurements(fields, result), arena, result->lane, &(ll_runtime_digests){0});
    return (ll_draft){LL_KIND_LAYER_LOAD, title(arena, stored), stored->layer.form, fields};
}

static void print_check(ll_buffer *out, const ll_layer_check *check, bool routed)
{
    ll_arena *arena = out->arena;
    const char *figures = isfinite(check->error)
                              ? ll_format(arena, "error %.1e, worst output %.1e", check->error, check->worst_output)
                              : "";
    ll_print_item(out, check->name, COLUMN,
                  ll_format(arena, "%s: %s (%s%s, width %" PRIu64 ")", ll_outcome_name(check->outcome),
                            check->detail ? check->detail : figures, ll_plural(arena, check->tokens, "token"),
                            routed ? ll_format(arena, " x %" PRIu64, check->active) : "", check->width));
}

static void print_loaded(ll_buffer *out, const ll_stored_layer *stored, const ll_layer_result *result)
{
    ll_arena *arena = out->arena;
    const uint64_t derived = ll_resident_total(&result->terms);
    const ll_maybe driver = result->driver_bytes;
    ll_print_item(out, "loaded", COLUMN,
                  ll_format(arena, "%s in %.2f s, and their digests in %.2f s",
                            ll_size_text(arena, stored->layer.bytes), (double)result->load_ms / 1000,
                            (double)result->digests_ms / 1000));
    ll_print_item(out, "resident", COLUMN,
                  ll_format(arena, "%s bytes by the shapes, with scratch; %s by the driver%s",
                            ll_count_text(arena, derived),
                            !driver.known             ? "unknown"
                            : driver.value == derived ? "the same"
                                                      : ll_count_text(arena, driver.value),
                            ll_or(driver, 0) == derived ? "" : ", which counts other processes too"));
    LL_EACH (check, result->checks)
        print_check(out, check, stored->plan.routed);
}

void ll_layer_print(ll_buffer *out, const ll_stored_layer *stored, const ll_layer_result *result)
{
    ll_arena *arena = out->arena;
    const ll_mlp *mlp = &stored->plan.mlp;
    const unsigned capability = result->lane->capability;
    const char *standing = result->outcome == LL_YES  ? "EXECUTES"
                           : result->outcome == LL_NO ? "WRONG RESULTS"
                                                      : "UNKNOWN";
    ll_buffer_printf(out, "%s   %s%s%s\n", standing, title(arena, stored), capability ? " on compute capability " : "",
                     capability ? ll_capability_text(arena, capability) : "");
    ll_buffer_puts(out,
                   "These are Loadline's kernels, not your engine's, so the result does not affect a verdict.\n\n");
    ll_print_item(out, "result", COLUMN, result->detail);
    ll_print_item(
        out, "format", COLUMN,
        ll_format(arena, "%s, in %s", stored->format, ll_plural(arena, stored->plan.tensors.count, "tensor")));
    ll_print_item(out, "shape", COLUMN,
                  ll_format(arena, "hidden %u, width %u, %s", mlp->hidden, mlp->width, stored->activation));
    if (stored->routing)
        ll_print_item(out, "experts", COLUMN,
                      ll_format(arena, "%u of %u, %s", stored->plan.active, mlp->experts, stored->routing));
    if (result->terms.count)
        print_loaded(out, stored, result);
}
