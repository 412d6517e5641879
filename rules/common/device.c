#include "rules/common/device.h"

#include "base/text.h"
#include "receipts/capability.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

static const char *source_of(ll_fields row, ll_fields sources, const char *key)
{
    return ll_field_text(sources, ll_field_text(row, key, LL_REQUIRED), LL_REQUIRED);
}

static ll_device read_row(ll_arena *arena, ll_fields row, ll_fields sources)
{
    /* The driver's reserve varies between hosts, and a launch on a card below the low end would not count. */
    uint64_t read_mib = ll_or(ll_field_count(row, "read_mib", LL_OPTIONAL), 0);
    uint64_t low_mib = read_mib ? read_mib * 99 / 100 : ll_field_count(row, "low_mib", LL_REQUIRED).value;
    return (ll_device){
        .name = ll_field_text(row, "name", LL_REQUIRED),
        .vendor = "nvidia",
        .capability = ll_field_capability(row, "capability", LL_REQUIRED),
        .unified_memory = ll_field_flag(row, "unified"),
        .capacity = {low_mib * LL_MIB, ll_field_count(row, "high_gib", LL_REQUIRED).value * LL_GIB},
        .lowest_read = read_mib * LL_MIB,
        .rebuilt_gib = ll_field_count(row, "rebuilt_gib", LL_OPTIONAL),
        .strength = LL_CITED,
        .aliases = ll_field_strings(row, arena, "aliases"),
        .low_source = source_of(row, sources, "low_source"),
        .source = source_of(row, sources, "source"),
    };
}

ll_status ll_catalog_parse(ll_catalog *out, ll_arena *arena, ll_span json)
{
    json_t *root = NULL;
    ll_status status = LL_OK;
    LL_TRY_IN(ll_json_parse(&root, arena, json), "the device catalog");
    ll_fields fields = ll_fields_of(&status, root), sources = ll_field_object(fields, "sources", LL_REQUIRED);
    const json_t *rows = ll_field_array(fields, "devices", LL_REQUIRED);
    *out = (ll_catalog){0};
    for (size_t i = 0; i < json_array_size(rows); i++)
        LL_PUSH(arena, *out, read_row(arena, ll_fields_of(&status, json_array_get(rows, i)), sources));
    out->capacity = out->count; /* so that a push on a copy leaves these rows alone */
    return status == LL_OK ? ll_arena_status(arena) : ll_wrap(status, "the device catalog");
}

typedef struct {
    char text[64];
} key;

/* Letters and digits alone, without the words that name a brand or a form factor. */
static key key_of(const char *spelling)
{
    static const char *const noise[] = {"nvidia",  "geforce",     "tesla",  "rtx",  "blackwell", "generation",
                                        "edition", "workstation", "server", "maxq", "hbm3e",     "hbm3",
                                        "pcie",    "sxm2",        "sxm4",   "sxm5", "sxm"};
    key plain = {{0}};
    for (size_t size = 0; *spelling && size + 1 < sizeof plain.text; spelling++)
        if (isalnum((unsigned char)*spelling))
            plain.text[size++] = (char)tolower((unsigned char)*spelling);
    for (size_t i = 0; i < LL_COUNT(noise); i++) {
        char *at = strstr(plain.text, noise[i]);
        if (at)
            memmove(at, at + strlen(noise[i]), strlen(at + strlen(noise[i])) + 1);
    }
    if (ll_ends_with(plain.text, "gb"))
        plain.text[strlen(plain.text) - 2] = '\0';
    else if (ll_ends_with(plain.text, "0g") && !ll_equal(plain.text, "a10g"))
        plain.text[strlen(plain.text) - 1] = '\0';
    return plain;
}

static bool spells(const key *wanted, const char *name, uint64_t gibibytes)
{
    key known = key_of(name);
    uint64_t size = 0;
    if (!ll_starts_with(wanted->text, known.text))
        return false;
    const char *rest = wanted->text + strlen(known.text); /* "l4-24gb" is "l4" */
    return !*rest || (ll_parse_count(&size, rest) == LL_OK && size == gibibytes);
}

const ll_device *ll_catalog_find(const ll_catalog *catalog, const char *spelling)
{
    key wanted = key_of(spelling);
    LL_EACH (device, *catalog) {
        if (spells(&wanted, device->name, device->capacity.high / LL_GIB))
            return device;
        LL_EACH (alias, device->aliases)
            if (spells(&wanted, *alias, device->capacity.high / LL_GIB))
                return device;
    }
    return NULL;
}

bool ll_device_name_begins(const char *name, const char *model)
{
    key whole = key_of(name), start = key_of(model);
    return ll_starts_with(whole.text, start.text);
}

ll_strings ll_catalog_suggest(const ll_catalog *catalog, ll_arena *arena, const char *spelling)
{
    key wanted = key_of(spelling);
    ll_strings longer = {0}, near = {0};
    LL_EACH (device, *catalog) {
        key known = key_of(device->name);
        if (wanted.text[0] && ll_starts_with(known.text, wanted.text))
            LL_PUSH(arena, longer, device->name);
        else if (ll_edit_distance(wanted.text, known.text) == 1)
            LL_PUSH(arena, near, device->name);
    }
    return longer.count ? longer : near;
}

bool ll_device_is_cpu(const ll_device *device)
{
    return device && ll_equal(device->vendor, LL_VENDOR_CPU);
}

const char *ll_device_namesake_text(ll_arena *arena, const ll_device *device, uint64_t needed)
{
    if (!device->rebuilt_gib.known || needed >= device->rebuilt_gib.value * LL_GIB)
        return NULL;
    return ll_format(arena, "A rebuilt %s with %" PRIu64 " GiB has the same name; check on it with --on local.",
                     device->name, device->rebuilt_gib.value);
}
