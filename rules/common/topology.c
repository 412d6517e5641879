#include "rules/common/topology.h"

#include "base/punctuation.h"
#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"

enum {
    MOST_MIXED = 64,
    LONGEST_COUNT = 3 /* where nothing else tells it from a model's number */
};

/* What follows the count that the text begins with, as in "8 x H100" and "8 H100"; or NULL. */
static const char *after_count(const char *text)
{
    size_t digits = strspn(text, DIGITS);
    const char *rest = text + digits + strspn(text + digits, " ");
    if (digits > LONGEST_COUNT && strncasecmp(rest, "xt", 2) == 0 && !isdigit((unsigned char)rest[2]))
        return NULL; /* as in "7900 XTX" */
    if (digits && *rest && strchr("xX*", *rest))
        return rest + 1 + strspn(rest + 1, " ");
    return digits && digits <= LONGEST_COUNT && text[digits] == ' ' ? rest : NULL;
}

/* Where the sign of "h100x8", "h100 x 8" or "h100:8" is, or NULL. The "x" of "rtx 409" or "gfx942" is no sign. */
static const char *trailing_sign(const char *text)
{
    const char *end = text + strlen(text), *sign = end;
    while (sign > text && isdigit((unsigned char)sign[-1]))
        sign--;
    if (sign == end || end - sign > LONGEST_COUNT)
        return NULL;
    while (sign > text && sign[-1] == ' ')
        sign--;
    if (sign - text < 2)
        return NULL;
    sign--;
    bool in_name = tolower((unsigned char)sign[-1]) == 't' || (sign - text == 2 && strncasecmp(text, "gf", 2) == 0);
    return strchr(":*", *sign) || (tolower((unsigned char)*sign) == 'x' && !in_name) ? sign : NULL;
}

bool ll_topology_names_file(const char *device)
{
    static const char *const endings[] = {".yaml", ".yml", ".json", ".txt", ".csv", ".xml", ".log", ".out"};
    for (size_t i = 0; i < LL_COUNT(endings); i++)
        if (ll_ends_with(device, endings[i]))
            return true;
    return ll_equal(device, "-") || (strchr(device, '/') && !strstr(device, ".com/")); /* as in nvidia.com/mig-1g.5gb */
}

static ll_status parse_uniform(ll_topology *out, ll_arena *arena, const char *text)
{
    uint64_t counts[2] = {0};
    size_t found = 0;
    const char *rest = ll_trim(arena, ll_text_as_typed(arena, text));
    for (; after_count(rest); found++) {
        if (found == LL_COUNT(counts))
            return ll_fail(LL_EINVALID, "'%s' has too many counts; write DEVICE, NxDEVICE or HOSTSxNxDEVICE", text);
        LL_TRY(ll_parse_count(&counts[found], ll_copy(arena, rest, strspn(rest, DIGITS))));
        rest = after_count(rest);
    }
    const char *sign = found || ll_topology_names_file(rest) ? NULL : trailing_sign(rest);
    if (sign) {
        LL_TRY(ll_parse_count(&counts[found++], ll_trim(arena, sign + 1)));
        rest = ll_trim(arena, ll_copy(arena, rest, (size_t)(sign - rest)));
    }
    if (!isalnum((unsigned char)*rest) && !ll_topology_names_file(rest))
        return ll_fail(LL_EINVALID, "'%s' names no device; write DEVICE, NxDEVICE or HOSTSxNxDEVICE", text);
    *out = (ll_topology){.device = rest,
                         .hosts = found == 2 ? counts[0] : 1,
                         .per_host = found ? counts[found - 1] : 1,
                         .counted = found > 0,
                         .hosts_counted = found == 2,
                         .text = ll_trim(arena, text)};
    if (ll_max(out->hosts, out->per_host) > LL_MOST_RANKS || ll_topology_devices(out) > LL_MOST_RANKS)
        return ll_fail(LL_EINVALID, "'%s' has more than the limit of %d devices", text, LL_MOST_RANKS);
    return LL_OK;
}

static ll_status parse_mixed(ll_topology *out, ll_arena *arena, const char *text)
{
    ll_strings parts = ll_split(arena, text, "+");
    *out = (ll_topology){.device = ll_trim(arena, text), .hosts = 1, .counted = true, .text = ll_trim(arena, text)};
    LL_EACH (part, parts) {
        ll_topology one;
        LL_TRY_IN(parse_uniform(&one, arena, *part), "in '%s'", text);
        if (one.hosts != 1 || !one.per_host || one.per_host > MOST_MIXED - out->cards.count)
            return ll_fail(LL_EINVALID, "'%s' must list the GPUs of one host, at most %d, as in 2x4090+2x3090", text,
                           MOST_MIXED);
        for (uint64_t i = 0; i < one.per_host; i++)
            LL_PUSH(arena, out->cards, one.device);
    }
    out->per_host = out->cards.count;
    return ll_arena_status(arena);
}

ll_status ll_topology_parse(ll_topology *out, ll_arena *arena, const char *text)
{
    const char *plus = strchr(text, '+');
    /* A path may hold a plus, and so may a MIG profile, as in 1g.10gb+me, and the Ryzen AI Max+. */
    bool mixed = plus && plus > text && plus[strspn(plus, "+ ")] && !ll_topology_names_file(text) &&
                 !strstr(text, "gb+me") && !strstr(text, "gb+gfx") && !strstr(ll_lower(arena, text), "max+");
    return mixed ? parse_mixed(out, arena, text) : parse_uniform(out, arena, text);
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
