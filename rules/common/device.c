#include "rules/common/device.h"

#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

const char *const ll_device_class_names[LL_DEVICE_CLASSES] = {"data-center", "workstation", "desktop", "regional",
                                                              "mig-slice"};

typedef struct {
    char text[64];
} key;

/* Letters and digits alone, without the words that name a brand or a form factor, and without a closing "gb". */
static key key_of(const char *spelling, size_t length)
{
    static const char *const noise[] = {
        "nvidiacom", "nvidia", "geforce", "tesla", "rtx",      "blackwell", "generation", "edition", "workstation",
        "server",    "maxq",   "hbm3e",   "hbm3",  "mig",      "pcie",      "sxm2",       "sxm3",    "sxm4",
        "sxm5",      "sxm6",   "sxm",     "amd",   "instinct", "radeon",    "graphics",   "oam",     "vf"};
    key plain = {{0}};
    for (size_t i = 0, size = 0; i < length && spelling[i] && size + 1 < sizeof plain.text; i++)
        if (isalnum((unsigned char)spelling[i]))
            plain.text[size++] = (char)tolower((unsigned char)spelling[i]);
    for (size_t i = 0; i < LL_COUNT(noise); i++) {
        char *at = strstr(plain.text, noise[i]);
        if (at)
            memmove(at, at + strlen(noise[i]), strlen(at + strlen(noise[i])) + 1);
    }
    if (ll_ends_with(plain.text, "gb"))
        plain.text[strlen(plain.text) - 2] = '\0';
    return plain;
}

/* The length of "a100" in "a100-40gb", or 0 for a name without a size. */
static size_t before_size(const char *name)
{
    const char *dash = strrchr(name, '-');
    return dash && ll_ends_with(name, "gb") ? (size_t)(dash - name) : 0;
}

/* "l4" is also "l4-24gb" and "l4-24g". */
static void add_keys(ll_device *device, ll_arena *arena, const char *name)
{
    const char *plain = ll_format(arena, "%s", key_of(name, SIZE_MAX).text);
    LL_PUSH(arena, device->keys, plain);
    if (!before_size(name)) {
        plain = ll_format(arena, "%s%" PRIu64, plain, device->capacity.high / LL_GIB);
        LL_PUSH(arena, device->keys, plain);
    }
    LL_PUSH(arena, device->keys, ll_format(arena, "%sg", plain));
}

static const char *source_of(ll_fields row, ll_fields sources, const char *field)
{
    return ll_field_text(sources, ll_field_text(row, field, LL_REQUIRED), LL_REQUIRED);
}

static ll_device read_row(ll_arena *arena, ll_fields row, ll_fields sources)
{
    /* The driver's reserve varies between hosts, and a launch on a card below the low end would not count. */
    uint64_t read_mib = ll_or(ll_field_count(row, "read_mib", LL_OPTIONAL), 0);
    uint64_t low_mib = read_mib ? read_mib * 99 / 100 : ll_field_count(row, "low_mib", LL_REQUIRED).value;
    ll_device device = {
        .name = ll_field_text(row, "name", LL_REQUIRED),
        .chip = ll_field_chip(row, LL_REQUIRED),
        .unified_memory = ll_field_flag(row, "unified"),
        .capacity = {low_mib * LL_MIB, ll_field_count(row, "high_gib", LL_REQUIRED).value * LL_GIB},
        .lowest_read = read_mib * LL_MIB,
        .rebuilt_gib = ll_field_count(row, "rebuilt_gib", LL_OPTIONAL),
        .strength = LL_CITED,
        .aliases = ll_field_strings(row, arena, "aliases"),
        .low_source = source_of(row, sources, "low_source"),
        .source = source_of(row, sources, "source"),
        .note = ll_field_text(row, "note", LL_OPTIONAL),
        .class = (ll_device_class)ll_field_choice(row, "class", LL_REQUIRED, ll_device_class_names, LL_DEVICE_CLASSES),
        .usual_per_host = ll_field_count(row, "per_host", LL_REQUIRED).value,
        .reserved_name = ll_field_flag(row, "reserved"),
    };
    add_keys(&device, arena, device.name);
    LL_EACH (alias, device.aliases)
        add_keys(&device, arena, *alias);
    return device;
}

const char *ll_mig_profile_in(const char *text)
{
    for (const char *at = text; *at; at++)
        if (isdigit((unsigned char)at[0]) && tolower((unsigned char)at[1]) == 'g' && at[2] == '.' &&
            isdigit((unsigned char)at[3]))
            return at;
    return NULL;
}

static uint64_t profile_gib(const char *profile)
{
    return strtoull(profile + strlen("1g."), NULL, 10);
}

/* A profile is named for its eighths of the card, rounded. The slice has less, since the driver keeps some. */
static ll_device slice_of(const ll_device *card, ll_arena *arena, const char *profile, ll_fields sources)
{
    uint64_t named = profile_gib(profile) * LL_GIB, eighth = ll_max(card->capacity.high / 8, 1);
    uint64_t eighths = (named + eighth / 2) / eighth;
    return (ll_device){.name = ll_format(arena, "%s-mig-%s", card->name, profile),
                       .mig = LL_MIG_ON,
                       .chip = card->chip,
                       .capacity = {named / 100 * (eighths < 4 ? 87 : 95), ll_max(named, eighths * eighth)},
                       .strength = LL_CITED,
                       .low_source = ll_field_text(sources, "mig-low", LL_REQUIRED),
                       .source = ll_field_text(sources, "mig-high", LL_REQUIRED),
                       .class = LL_DEVICE_MIG_SLICE,
                       .usual_per_host = 1,
                       .profile = profile,
                       .card = card->name};
}

/* Kubernetes names a profile without its card, so each profile also has a row that covers every card with it. */
static void cover_slice(ll_catalog *covers, ll_arena *arena, ll_device slice)
{
    LL_EACH (cover, *covers) {
        if (!ll_equal(cover->profile, slice.profile))
            continue;
        cover->chip = ll_chip_is_older(slice.chip, cover->chip) ? slice.chip : cover->chip;
        cover->capacity = (ll_interval){ll_min(cover->capacity.low, slice.capacity.low),
                                        ll_max(cover->capacity.high, slice.capacity.high)};
        return;
    }
    slice.name = ll_format(arena, "mig-%s", slice.profile);
    slice.card = NULL;
    LL_PUSH(arena, *covers, slice);
}

ll_status ll_catalog_parse(ll_catalog *out, ll_arena *arena, ll_span json)
{
    json_t *root = NULL;
    ll_status status = LL_OK;
    ll_catalog covers = {0};
    LL_TRY_IN(ll_json_parse(&root, arena, json), "the device catalog");
    ll_fields fields = ll_fields_of(&status, root), sources = ll_field_object(fields, "sources", LL_REQUIRED);
    const json_t *rows = ll_field_array(fields, "devices", LL_REQUIRED);
    *out = (ll_catalog){0};
    for (size_t i = 0; i < json_array_size(rows); i++)
        LL_PUSH(arena, *out, read_row(arena, ll_fields_of(&status, json_array_get(rows, i)), sources));
    for (size_t i = 0, cards = out->count; i < cards; i++) {
        ll_strings profiles = ll_field_strings(ll_fields_of(&status, json_array_get(rows, i)), arena, "mig");
        LL_EACH (profile, profiles) {
            ll_device slice = slice_of(&out->items[i], arena, *profile, sources);
            LL_PUSH(arena, *out, slice);
            cover_slice(&covers, arena, slice);
        }
    }
    LL_EACH (cover, covers)
        LL_PUSH(arena, *out, *cover);
    out->capacity = out->count; /* so that a push on a copy leaves these rows alone */
    return status == LL_OK ? ll_arena_status(arena) : ll_wrap(status, "the device catalog");
}

static const ll_device *find_card(const ll_catalog *catalog, const key *wanted)
{
    LL_EACH (device, *catalog)
        LL_EACH (known, device->keys)
            if (**known == wanted->text[0] && strcmp(*known, wanted->text) == 0)
                return device;
    return NULL;
}

static bool is_a_size_of(const char *name, const key *wanted)
{
    return before_size(name) && ll_equal(key_of(name, before_size(name)).text, wanted->text);
}

/* What may follow a profile chooses video engines, as "+me" does, and leaves the memory alone. */
static bool is_profile(const char *text, const char *profile)
{
    size_t length = strlen(profile);
    if (strncasecmp(text, profile, length) != 0)
        return false;
    key rest = key_of(text + length, SIZE_MAX);
    return !text[length] || ll_equal(rest.text, "me") || ll_equal(rest.text, "meall") || ll_equal(rest.text, "gfx");
}

/* "a100-3g.40gb" names one slice, since only the larger A100 has that profile. */
static const ll_device *find_slice(const ll_catalog *catalog, const key *wanted, const char *profile)
{
    const ll_device *card = find_card(catalog, wanted), *found = NULL;
    LL_EACH (slice, *catalog) {
        if (!slice->profile || !is_profile(profile, slice->profile))
            continue;
        if (slice->card ? card && ll_equal(slice->card, card->name) : !wanted->text[0])
            return slice;
        if (slice->card && !card && is_a_size_of(slice->card, wanted)) {
            if (found)
                return NULL;
            found = slice;
        }
    }
    return found;
}

const ll_device *ll_catalog_find(const ll_catalog *catalog, const char *spelling)
{
    const char *profile = ll_mig_profile_in(spelling);
    key wanted = key_of(spelling, profile ? (size_t)(profile - spelling) : SIZE_MAX);
    return profile ? find_slice(catalog, &wanted, profile) : find_card(catalog, &wanted);
}

static bool may_total(const ll_device *device, ll_interval total)
{
    return total.high >= device->capacity.low && total.low <= device->capacity.high;
}

const ll_device *ll_catalog_identify(const ll_catalog *catalog, const char *name, ll_interval total)
{
    const ll_device *named = ll_catalog_find(catalog, name);
    if (named && may_total(named, total))
        return named;
    key wanted = key_of(name, SIZE_MAX);
    LL_EACH (device, *catalog)
        if (!device->profile && may_total(device, total) && is_a_size_of(device->name, &wanted))
            return device;
    return named;
}

ll_strings ll_catalog_sizes(const ll_catalog *catalog, ll_arena *arena, const char *spelling)
{
    const char *profile = ll_mig_profile_in(spelling);
    key wanted = key_of(spelling, profile ? (size_t)(profile - spelling) : SIZE_MAX);
    ll_strings sizes = {0};
    LL_EACH (device, *catalog)
        if (profile ? device->card && is_profile(profile, device->profile) && is_a_size_of(device->card, &wanted)
                    : !device->profile && is_a_size_of(device->name, &wanted))
            LL_PUSH(arena, sizes, device->name);
    return sizes;
}

bool ll_device_names_agree(const char *a, const char *b)
{
    key left = key_of(a, SIZE_MAX), right = key_of(b, SIZE_MAX);
    return left.text[0] && ll_equal(left.text, right.text);
}

bool ll_device_name_begins(const char *name, const char *model)
{
    key whole = key_of(name, SIZE_MAX), start = key_of(model, SIZE_MAX);
    return ll_starts_with(whole.text, start.text);
}

/* The card's own slices, where it has none of this profile. */
static ll_strings suggest_slices(const ll_catalog *catalog, ll_arena *arena, const char *spelling, const char *profile)
{
    key wanted = key_of(spelling, (size_t)(profile - spelling));
    const ll_device *card = find_card(catalog, &wanted);
    ll_strings slices = {0};
    LL_EACH (slice, *catalog)
        if (card && ll_equal(slice->card, card->name))
            LL_PUSH(arena, slices, slice->name);
    return slices;
}

ll_strings ll_catalog_suggest(const ll_catalog *catalog, ll_arena *arena, const char *spelling)
{
    key wanted = key_of(spelling, SIZE_MAX);
    const char *profile = ll_mig_profile_in(spelling);
    ll_strings sizes = ll_catalog_sizes(catalog, arena, spelling), longer = {0}, near = {0};
    if (sizes.count || profile)
        return sizes.count ? sizes : suggest_slices(catalog, arena, spelling, profile);
    LL_EACH (device, *catalog) {
        if (!device->keys.count)
            continue;
        if (wanted.text[0] && ll_starts_with(device->keys.items[0], wanted.text))
            LL_PUSH(arena, longer, device->name);
        else if (ll_edit_distance(wanted.text, device->keys.items[0]) == 1)
            LL_PUSH(arena, near, device->name);
    }
    return longer.count ? longer : near;
}

bool ll_device_is_cpu(const ll_device *device)
{
    return device && device->chip.vendor == LL_CHIP_CPU;
}

bool ll_device_is_amd(const ll_device *device)
{
    return device && device->chip.vendor == LL_CHIP_AMD;
}

const char *ll_device_doubt(const ll_device *device, bool about_memory, uint64_t stages)
{
    if (!ll_strength_decides(device->strength))
        return "by the description of the GPU, which was not measured";
    if (about_memory && device->has_larger_peers && stages > 1)
        return "unless the larger GPUs are given more of the pipeline's layers";
    if (!about_memory && device->profile && !device->card)
        return "on the oldest GPU that has this MIG profile; name the card to be sure";
    return NULL;
}

const char *ll_device_namesake_text(ll_arena *arena, const ll_device *device, uint64_t needed)
{
    if (!device->rebuilt_gib.known || needed >= device->rebuilt_gib.value * LL_GIB)
        return NULL;
    return ll_format(arena, "A rebuilt %s with %" PRIu64 " GiB has the same name; check on it with --on local.",
                     device->name, device->rebuilt_gib.value);
}
