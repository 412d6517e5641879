#include "rules/topology.h"

#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#define DIGITS "0123456789"

/* What follows a multiplication sign and the blanks around it, or NULL if there is no sign. */
static const char *after_times(const char *text)
{
    text += strspn(text, " ");
    size_t length = ll_starts_with(text, "\xC3\x97") ? 2 : *text && strchr("xX*", *text) ? 1 : 0;
    return length ? text + length + strspn(text + length, " ") : NULL;
}

/* "h100x8" or "h100:8". The "x" of "rtx4090" follows a letter, and its number is no count. */
static const char *trailing_count(const char *text)
{
    const char *digits = text + strlen(text);
    while (digits > text && isdigit((unsigned char)digits[-1]))
        digits--;
    if (!*digits || digits - text < 2 || strlen(digits) > 3)
        return NULL;
    return digits[-1] == ':' || (tolower((unsigned char)digits[-1]) == 'x' && tolower((unsigned char)digits[-2]) != 't')
               ? digits
               : NULL;
}

ll_status ll_topology_parse(ll_topology *out, ll_arena *arena, const char *text)
{
    uint64_t counts[2] = {0};
    size_t found = 0;
    const char *rest = ll_trim(arena, text);
    for (size_t digits = 0; (digits = strspn(rest, DIGITS)) && after_times(rest + digits); found++) {
        if (found == LL_COUNT(counts))
            return ll_fail(LL_EINVALID, "'%s' has too many counts; write DEVICE, NxDEVICE or HOSTSxNxDEVICE", text);
        LL_TRY(ll_parse_count(&counts[found], ll_copy(arena, rest, digits)));
        rest = after_times(rest + digits);
    }
    const char *count = found ? NULL : trailing_count(rest);
    if (count) {
        LL_TRY(ll_parse_count(&counts[found++], count));
        rest = ll_trim(arena, ll_copy(arena, rest, (size_t)(count - rest) - 1));
    }
    if (!isalnum((unsigned char)*rest))
        return ll_fail(LL_EINVALID, "'%s' names no device; write DEVICE, NxDEVICE or HOSTSxNxDEVICE", text);
    *out = (ll_topology){rest,       found == 2 ? counts[0] : 1, found ? counts[found - 1] : 1, found > 0,
                         found == 2, ll_trim(arena, text)};
    if (ll_max(out->hosts, out->per_host) > LL_MOST_RANKS || ll_topology_devices(out) > LL_MOST_RANKS)
        return ll_fail(LL_EINVALID, "'%s' has more than the limit of %d devices", text, LL_MOST_RANKS);
    return LL_OK;
}

uint64_t ll_topology_devices(const ll_topology *topology)
{
    return topology->hosts * topology->per_host;
}

ll_status ll_split_resolve(ll_split_sizes *out, const ll_options *options, uint64_t devices)
{
    bool arranged = options->pp.known || options->dp.known;
    *out = (ll_split_sizes){ll_or(options->tp, arranged ? 1 : devices), ll_or(options->pp, 1), ll_or(options->dp, 1),
                            ll_or(options->dcp, 1), options->expert_parallel == LL_SWITCH_ON};
    if (ll_max(ll_max(out->tp, out->pp), ll_max(out->dp, out->dcp)) > LL_MOST_RANKS ||
        ll_split_ranks(out) > LL_MOST_RANKS)
        return ll_fail(LL_EINVALID, "the parallel sizes ask for more than the limit of %d ranks", LL_MOST_RANKS);
    return out->dcp ? LL_OK : ll_fail(LL_EINVALID, "--decode-context-parallel-size must be at least 1");
}

uint64_t ll_split_ranks(const ll_split_sizes *split)
{
    return split->tp * split->pp * split->dp;
}

const char *ll_split_text(ll_arena *arena, const ll_split_sizes *split)
{
    const struct {
        const char *name;
        uint64_t size;
    } others[] = {{"pp", split->pp}, {"dp", split->dp}, {"dcp", split->dcp}};
    ll_buffer text = {.arena = arena};
    ll_buffer_printf(&text, "tp %" PRIu64, split->tp);
    for (size_t i = 0; i < LL_COUNT(others); i++)
        if (others[i].size != 1)
            ll_buffer_printf(&text, ", %s %" PRIu64, others[i].name, others[i].size);
    ll_buffer_puts(&text, split->expert_parallel ? ", expert parallel" : "");
    return ll_buffer_text(&text);
}
