#include "rules/engine/profile.h"

#include <stdlib.h>
#include <string.h>

/* What a law, or one of its keys, is from some release on. */
typedef struct change {
    const struct change *earlier;
    const char *text; /* NULL where a key is removed */
    size_t since;
} change;

/* A member of a set or a key of a map. The keys of one law form a binary tree, which branches by the bits of a hash. */
typedef struct member {
    struct member *branches[2];
    const char *name;
    const change *latest;
} member;

typedef struct ll_law_history {
    const char *name;
    const change *latest; /* the whole `at` line */
    member *keys;
    ll_strings key_names; /* in the order in which they first appear */
    bool *binds;          /* one a release; NULL if it binds in none */
} entry;

struct ll_profiles {
    ll_strings releases;
    LL_LIST(entry) laws;
};

static member **place_of(member *const *at, const char *name)
{
    uint64_t hash = 0;
    for (const char *c = name; *c; c++)
        hash = (hash + (unsigned char)*c) * UINT64_C(0x9e3779b97f4a7c15);
    for (; *at && strcmp((*at)->name, name) != 0; hash <<= 1)
        at = &(*at)->branches[hash >> 63];
    return (member **)at;
}

static const char *text_in(const change *step, size_t release)
{
    while (step && step->since > release)
        step = step->earlier;
    return step ? step->text : NULL;
}

static void note_change(const change **latest, ll_arena *arena, const char *text, size_t since)
{
    change *added = ll_arena_alloc(arena, 1, sizeof *added);
    if (!added)
        return;
    *added = (change){*latest, text, since};
    *latest = added;
}

static void set_key(entry *law, ll_arena *arena, const char *name, const char *text, size_t since)
{
    member **place = place_of(&law->keys, name);
    if (!*place) {
        *place = ll_arena_alloc(arena, 1, sizeof **place);
        if (!*place)
            return;
        (*place)->name = name;
        LL_PUSH(arena, law->key_names, name);
    }
    note_change(&(*place)->latest, arena, text, since);
}

static bool is_sign(char c)
{
    return c == '+' || c == '-';
}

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
    size_t since = 0;
    LL_TRY(release_index(&since, all, release));
    if (law->latest && law->latest->since > since)
        return ll_fail(LL_EINVALID, "the change at %s is out of order", release);
    note_change(&law->latest, arena, ll_copy(arena, rest, strlen(rest)), since);
    for (size_t i = 0; !is_sign(*rest) && i < law->key_names.count; i++)
        set_key(law, arena, law->key_names.items[i], NULL, since);
    while (*rest) {
        char *value = take(&rest, ' ');
        const char *name = take(&value, '=');
        if (*name)
            set_key(law, arena, name + is_sign(*name), *name == '-' ? NULL : value, since);
    }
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
        LL_PUSH(arena, all->laws, (entry){.name = line});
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
    const char *value = text_in(found->latest, profile.index);
    return (ll_law){found->name, value ? value : "", found->binds && found->binds[profile.index], found, profile.index};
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

const char *ll_law_get(ll_law law, const char *key)
{
    const member *found = key && law.history ? *place_of(&law.history->keys, key) : NULL;
    return found ? text_in(found->latest, law.release) : NULL;
}

bool ll_law_has(ll_law law, const char *word)
{
    return ll_law_get(law, word) != NULL;
}

uint64_t ll_law_get_number(ll_law law, const char *key)
{
    return number_of(ll_law_get(law, key));
}

ll_strings ll_law_keys_ever(ll_law law)
{
    ll_strings keys = law.history ? law.history->key_names : (ll_strings){0};
    keys.capacity = keys.count; /* so that a push leaves the shared list alone */
    return keys;
}

ll_strings ll_law_keys(ll_arena *arena, ll_law law)
{
    ll_strings ever = ll_law_keys_ever(law), keys = {0};
    LL_EACH (key, ever)
        if (ll_law_has(law, *key))
            LL_PUSH(arena, keys, *key);
    return keys;
}
