/* A libFuzzer target: the first line as each kind of value that people type, and the rest as a pasted command. */
#include "base/clock.h"
#include "base/secrets.h"
#include "base/text.h"
#include "deploy/pasted.h"
#include "probes/runtime/container.h"
#include "rules/common/device.h"
#include "rules/engine/settings.h"
#include "rules/engine/values.h"
#include "rules/rulebook.h"
#include "rules/runtime.h"
#include "rules/serve.h"
#include "tests/fuzz/support/sandbox.h"

#include <inttypes.h>

#define TOKEN "hf_0123456789abcdefghijABCDEFGHIJ"

static void read_figures(ll_arena *arena, const char *text)
{
    ll_time moment = 0, again = 0;
    ll_interval reading;
    ll_ratio ratio;
    uint64_t size = 0;
    if (ll_time_parse(&moment, text) == LL_OK &&
        (ll_time_parse(&again, ll_time_text(arena, moment)) || again != moment))
        abort();
    if (ll_duration_parse(&moment, text) == LL_OK &&
        (ll_duration_parse(&again, ll_duration_text(arena, moment)) || again != moment))
        abort();
    if ((ll_parse_reading(&reading, text) == LL_OK && reading.low > reading.high) ||
        (ll_parse_ratio(&ratio, text) == LL_OK && !ratio.denominator) ||
        (ll_value_size(&size, arena, text) == LL_OK && size > LL_BYTES_MAX))
        abort();
}

static void read_names(ll_arena *arena, const char *text)
{
    const ll_rulebook *rulebook = NULL;
    ll_topology topology, again;
    ll_runtime runtime;
    if (ll_rulebook_get(&rulebook) != LL_OK)
        abort();
    ll_runtime_resolve(&runtime, arena, &(ll_evidence){0}, text, NULL, 0);
    if (ll_topology_parse(&topology, arena, text) != LL_OK)
        return;
    const ll_device *device = ll_catalog_find(&rulebook->catalog, topology.device);
    if (!device)
        ll_catalog_suggest(&rulebook->catalog, arena, topology.device);
    else if (ll_topology_parse(
                 &again, arena,
                 ll_format(arena, "%" PRIu64 "x%" PRIu64 "x%s", topology.hosts, topology.per_host, device->name)) ||
             ll_topology_devices(&again) != ll_topology_devices(&topology) ||
             ll_catalog_find(&rulebook->catalog, again.device) != device)
        abort();
}

/* Nothing in front of a token hides it. */
static void redact(ll_arena *arena, const char *text)
{
    const char *shown = NULL;
    if (ll_redact(&shown, arena, ll_span_of(ll_format(arena, "%s " TOKEN, text))) || ll_ends_with(shown, TOKEN))
        abort();
}

static void read_command(ll_arena *arena, const ll_strings *words)
{
    ll_request request = {.folder = "/"};
    ll_strings kept_flags, kept_env;
    ll_options options;
    ll_split_sizes split;
    const ll_rulebook *rulebook = NULL;
    if (ll_rulebook_get(&rulebook) || ll_pasted_read(&request, arena, words) ||
        ll_request_options(&options, arena, &request) || ll_split_resolve(&split, &options, 8))
        return;
    if (ll_engine_memory(&options).share.numerator > ll_engine_memory(&options).share.denominator)
        abort();
    ll_launch_settings(&kept_flags, &kept_env, arena, rulebook->profiles, &options);
    ll_serve_command(arena, rulebook, &(ll_checkpoint){.name = "m"}, &options, &split,
                     ll_joining_choose(arena, rulebook, &options, &split, 1, NULL));
}

void ll_fuzz(ll_arena *arena, ll_span input)
{
    const char *text = enter_sandbox(arena, input).data, *command = text + strcspn(text, "\n");
    const char *value = ll_copy(arena, text, (size_t)(command - text));
    ll_strings words = ll_split(arena, command, " \n");
    read_figures(arena, value);
    read_names(arena, value);
    if (!*command) { /* compiling its patterns takes longer than all the rest */
        redact(arena, value);
        return;
    }
    ll_container_parse(arena, &words);
    read_command(arena, input.size % 2 ? &words : &(ll_strings){&command, 1, 0});
}
