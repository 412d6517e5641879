#include "rules/engine/profile.h"

#include "base/embedded.h"

#include <stdlib.h>
#include <string.h>

LL_EMBEDDED(ll_data_extracted_laws);
LL_EMBEDDED(ll_data_vllm_laws);
LL_EMBEDDED(ll_data_shapes_laws);
LL_EMBEDDED(ll_data_classes_laws);
LL_EMBEDDED(ll_data_options_laws);
LL_EMBEDDED(ll_data_inert_laws);
LL_EMBEDDED(ll_data_families_laws);
LL_EMBEDDED(ll_data_placement_laws);

typedef struct ll_law_change {
    size_t since;
    const char *line;
    const char *words; /* the same text with a NUL after each word, so that a look-up copies nothing */
} change;

typedef struct {
    const char *name;
    size_t first_change, change_count;
    bool *binds; /* one a release; NULL if it binds in none */
} entry;

struct ll_profiles {
    ll_strings releases;
    LL_LIST(entry) laws;
    LL_LIST(change) changes;
};

/* Ends the first word of *rest in place, and moves past it. */
static char *take(char **rest, char separator)
{
    char *word = *rest;
    char *end = strchrnul(word, separator);
    *rest = *end ? end + 1 : end;
    *end = '\0';
    return word;
}

static ll_status release_index(size_t *out, const ll_profiles *all, const char *release)
{
    ll_profile profile;
    if (!ll_profiles_find(&profile, all, release))
        return ll_fail(LL_EINVALID, "%s is not a profiled release", release);
    *out = profile.index;
    return LL_OK;
}

static ll_status add_change(ll_profiles *all, ll_arena *arena, entry *law, char *rest)
{
    const char *release = take(&rest, ' ');
    if (all->releases.count == 0)
        all->releases = ll_split(arena, rest, " ");
    change added = {.line = rest};
    LL_TRY(release_index(&added.since, all, release));
    if (law->change_count && all->changes.items[all->changes.count - 1].since > added.since)
        return ll_fail(LL_EINVALID, "the change at %s is out of order", release);

    size_t size = strlen(rest) + 1;
    char *words = ll_arena_alloc(arena, size, 1);
    if (!words)
        return ll_fail_memory();
    added.words = memcpy(words, rest, size);
    while (*words)
        take(&words, ' ');
    LL_PUSH(arena, all->changes, added);
    law->change_count++;
    return ll_arena_status(arena);
}

static ll_status add_binds(const ll_profiles *all, ll_arena *arena, entry *law, char *rest)
{
    law->binds = ll_arena_alloc(arena, all->releases.count, sizeof *law->binds);
    if (!law->binds)
        return ll_fail_memory();
    while (*rest) {
        char *to = take(&rest, ' ');
        const char *from = take(&to, '-');
        size_t first = 0, last = 0;
        LL_TRY(release_index(&first, all, from));
        LL_TRY(release_index(&last, all, *to ? to : from));
        for (size_t i = first; i <= last; i++)
            law->binds[i] = true;
    }
    return LL_OK;
}

/* The other keywords are for readers and for tools/profiles, which checks them. */
static ll_status parse_line(ll_profiles *all, ll_arena *arena, char *line)
{
    line += strspn(line, " ");
    const char *keyword = take(&line, ' ');
    if (ll_equal(keyword, "law")) {
        LL_PUSH(arena, all->laws, (entry){.name = line, .first_change = all->changes.count});
        return ll_arena_status(arena);
    }
    bool is_change = ll_equal(keyword, "at");
    if (!is_change && !ll_equal(keyword, "binds"))
        return LL_OK;
    if (all->laws.count == 0)
        return ll_fail(LL_EINVALID, "`%s` stands before the first law", keyword);
    entry *law = &all->laws.items[all->laws.count - 1];
    LL_TRY_IN(is_change ? add_change(all, arena, law, line) : add_binds(all, arena, law, line), "law %s", law->name);
    return LL_OK;
}

static int compare_entries(const void *a, const void *b)
{
    return strcmp(((const entry *)a)->name, ((const entry *)b)->name);
}

ll_status ll_profiles_parse(const ll_profiles **out, ll_arena *arena, const ll_span *files, size_t count)
{
    ll_profiles *all = ll_arena_alloc(arena, 1, sizeof *all);
    if (!all)
        return ll_fail_memory();
    for (size_t i = 0; i < count; i++) {
        char *text = ll_arena_alloc(arena, files[i].size + 1, 1);
        if (!text)
            return ll_fail_memory();
        memcpy(text, files[i].data, files[i].size);
        while (*text)
            LL_TRY(parse_line(all, arena, take(&text, '\n')));
    }
    if (all->releases.count == 0 || !ll_equal(all->laws.items[0].name, "releases"))
        return ll_fail(LL_EINVALID, "the first law must list the releases");
    LL_SORT(all->laws, compare_entries);
    for (size_t i = 1; i < all->laws.count; i++)
        if (compare_entries(&all->laws.items[i - 1], &all->laws.items[i]) == 0)
            return ll_fail(LL_EINVALID, "law %s is defined twice", all->laws.items[i].name);
    *out = all;
    return LL_OK;
}

ll_status ll_profiles_load(const ll_profiles **out, ll_arena *arena)
{
    const ll_span files[] = {ll_data_extracted_laws, ll_data_vllm_laws,  ll_data_shapes_laws,   ll_data_classes_laws,
                             ll_data_options_laws,   ll_data_inert_laws, ll_data_families_laws, ll_data_placement_laws};
    const void **loaded = ll_arena_slot(arena, &ll_data_vllm_laws);
    if (!loaded)
        return ll_fail_memory();
    *out = *loaded;
    LL_TRY(*out ? LL_OK : ll_profiles_parse(out, arena, files, LL_COUNT(files)));
    *loaded = *out;
    return LL_OK;
}

size_t ll_profiles_count(const ll_profiles *all)
{
    return all->releases.count;
}

ll_profile ll_profiles_at(const ll_profiles *all, size_t index)
{
    return (ll_profile){all, index};
}

ll_profile ll_profiles_newest(const ll_profiles *all)
{
    return ll_profiles_at(all, all->releases.count - 1);
}

bool ll_profiles_find(ll_profile *out, const ll_profiles *all, const char *release)
{
    for (size_t i = 0; i < all->releases.count; i++) {
        if (ll_equal(all->releases.items[i], release)) {
            *out = ll_profiles_at(all, i);
            return true;
        }
    }
    return false;
}

ll_profile ll_profiles_nearest(const ll_profiles *all, const char *release)
{
    size_t index = all->releases.count - 1;
    while (index > 0 && strverscmp(all->releases.items[index], release) > 0)
        index--;
    return ll_profiles_at(all, index);
}

const char *ll_profile_release(ll_profile profile)
{
    return profile.all->releases.items[profile.index];
}

ll_law ll_profile_law(ll_profile profile, const char *name)
{
    const ll_profiles *all = profile.all;
    const entry *found =
        bsearch(&(entry){.name = name}, all->laws.items, all->laws.count, sizeof *found, compare_entries);
    if (!found)
        return (ll_law){.name = name, .value = ""};
    ll_law law = {.name = found->name,
                  .value = "",
                  .binds = found->binds && found->binds[profile.index],
                  .changes = all->changes.items + found->first_change};
    while (law.change_count < found->change_count && law.changes[law.change_count].since <= profile.index)
        law.value = law.changes[law.change_count++].line;
    return law;
}

ll_law ll_profile_consult(ll_basis *basis, ll_profile profile, const char *name)
{
    ll_law law = ll_profile_law(profile, name);
    if (!law.binds && !basis->unchecked)
        basis->unchecked = law.name;
    return law;
}

bool ll_law_is(ll_law law, const char *value)
{
    return ll_equal(law.value, value);
}

bool ll_law_yes(ll_law law)
{
    return ll_law_is(law, "yes");
}

static uint64_t number_of(const char *text)
{
    return text && !text[strspn(text, "0123456789")] ? strtoull(text, NULL, 10) : 0;
}

uint64_t ll_law_number(ll_law law)
{
    return number_of(law.value);
}

static bool is_sign(char c)
{
    return c == '+' || c == '-';
}

/* Where the word with this key starts in a line, at its sign if it has one. */
static const char *find_word(const char *line, const char *key)
{
    size_t length = strlen(key);
    for (const char *at = strstr(line, key); at && length; at = strstr(at + 1, key)) {
        const char *start = at > line && is_sign(at[-1]) ? at - 1 : at;
        if ((start == line || start[-1] == ' ') && (start < at || !is_sign(*at)) && strchr(" =", at[length]))
            return start;
    }
    return NULL;
}

const char *ll_law_get(ll_law law, const char *key)
{
    if (!key || strpbrk(key, " ="))
        return NULL;
    for (size_t i = law.change_count; i-- > 0;) {
        const change *step = &law.changes[i];
        const char *word = find_word(step->line, key);
        if (word) {
            const char *equals = strchr(step->words + (word - step->line), '=');
            return *word == '-' ? NULL : equals ? equals + 1 : "";
        }
        if (!is_sign(step->line[0]))
            break;
    }
    return NULL;
}

bool ll_law_has(ll_law law, const char *word)
{
    return ll_law_get(law, word) != NULL;
}

uint64_t ll_law_get_number(ll_law law, const char *key)
{
    return number_of(ll_law_get(law, key));
}

ll_strings ll_law_keys_ever(ll_arena *arena, ll_law law)
{
    ll_strings keys = {0};
    for (size_t i = 0; i < law.change_count; i++) {
        ll_strings words = ll_split(arena, law.changes[i].line, " ");
        LL_EACH (word, words) {
            const char *start = *word + is_sign(**word);
            const char *key = ll_copy(arena, start, strcspn(start, "="));
            if (!ll_strings_have(&keys, key))
                LL_PUSH(arena, keys, key);
        }
    }
    return keys;
}

ll_strings ll_law_keys(ll_arena *arena, ll_law law)
{
    ll_strings ever = ll_law_keys_ever(arena, law), keys = {0};
    LL_EACH (key, ever)
        if (ll_law_has(law, *key))
            LL_PUSH(arena, keys, *key);
    return keys;
}
