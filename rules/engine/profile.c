#include "rules/engine/profile.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The start of anything that is found by name: a node of a binary tree that branches by the bits of the name's hash. */
typedef struct named {
    struct named *branches[2];
    const char *name;
    uint64_t hash;
} named;

/* What a law, or one of its keys, is from some release on. */
typedef struct change {
    const struct change *earlier;
    const char *text; /* NULL where a key is removed */
    size_t since;
} change;

/* A member of a set, or a key of a map. */
typedef struct {
    named node;
    change latest;
} member;

typedef struct ll_law_history {
    named node;
    const ll_law_declaration *declaration;
    const char *about;
    change latest; /* the first word of each `at` line */
    named *members;
    ll_strings keys; /* the members' names, in the order in which they first appear */
    bool *binds;     /* one a release; NULL if it binds in none */
    bool defined;
} history;

typedef struct {
    const ll_law_table *table;
    history *laws; /* in the table's order */
} indexed_table;

struct ll_profiles {
    history releases; /* the `since` of each member is its own place in the list */
    named *by_name;
    ll_strings law_names;
    LL_LIST(indexed_table) tables;
};

static named name_node(const char *name)
{
    named node = {.name = name};
    for (; *name; name++)
        node.hash = (node.hash + (unsigned char)*name) * UINT64_C(0x9e3779b97f4a7c15);
    return node;
}

/* Where a node of this name is, or would go. */
static named **place_of(named *const *at, named wanted)
{
    for (uint64_t path = wanted.hash; *at && ((*at)->hash != wanted.hash || strcmp((*at)->name, wanted.name) != 0);
         path <<= 1)
        at = &(*at)->branches[path >> 63];
    return (named **)at;
}

static void *find(named *const *tree, const char *name)
{
    return *place_of(tree, name_node(name));
}

static const char *text_in(const change *step, size_t release)
{
    while (step && step->since > release)
        step = step->earlier;
    return step ? step->text : NULL;
}

static void note_change(change *latest, ll_arena *arena, const char *text, size_t since)
{
    change *earlier = latest->since < since ? ll_arena_alloc(arena, 1, sizeof *earlier) : NULL;
    if (earlier) {
        *earlier = *latest;
        latest->earlier = earlier;
    }
    latest->text = text;
    latest->since = since;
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

typedef struct {
    ll_profiles *all;
    ll_arena *arena;
    history *law; /* that the lines belong to */
} parser;

static ll_status release_index(size_t *out, const parser *it, const char *release)
{
    const member *listed = find(&it->all->releases.members, release);
    if (!listed)
        return ll_fail(LL_EINVALID, "%s is not a profiled release", release);
    *out = listed->latest.since;
    return LL_OK;
}

/* `text` is NULL to remove the key. */
static ll_status set_key(parser *it, const char *key, const char *text, size_t since)
{
    named node = name_node(key), **place = place_of(&it->law->members, node);
    member *found = (member *)*place;
    if (!text && !(found && found->latest.text))
        return ll_fail(LL_EINVALID, "-%s removes what the law does not have", key);
    if (found && found->latest.since == since)
        return ll_fail(LL_EINVALID, "%s is given twice for one release", key);
    if (found) {
        note_change(&found->latest, it->arena, text, since);
        return LL_OK;
    }
    found = ll_arena_alloc(it->arena, 1, sizeof *found);
    if (!found)
        return ll_fail_memory();
    *found = (member){node, {.text = text, .since = since}};
    *place = &found->node;
    LL_PUSH(it->arena, it->law->keys, key);
    return LL_OK;
}

/* The first line of a set or map lists its words, and each later line adds or removes some. */
static ll_status change_members(parser *it, char *words, size_t since)
{
    bool first_line = !it->law->members;
    while (*words) {
        char *value = take(&words, ' ');
        const char *key = take(&value, '=');
        bool has_sign = *key == '+' || *key == '-';
        if (!key[has_sign])
            return ll_fail(LL_EINVALID, "a word is empty");
        if (!first_line && !has_sign)
            return ll_fail(LL_EINVALID, "%s needs a + or a -, since it is not on the law's first `at` line", key);
        LL_TRY(set_key(it, key + has_sign, *key == '-' ? NULL : value, since));
    }
    return LL_OK;
}

/* They come first, since every other law is kept by their places in this list. */
static ll_status list_releases(parser *it, char *words)
{
    while (*words) {
        const char *release = take(&words, ' ');
        if (find(&it->law->members, release))
            return ll_fail(LL_EINVALID, "%s is listed twice", release);
        LL_TRY(set_key(it, release, "", it->law->keys.count));
    }
    return LL_OK;
}

static ll_status add_change(parser *it, char *rest)
{
    history *law = it->law;
    const char *release = take(&rest, ' ');
    size_t since = 0;
    if (law == &it->all->releases)
        return list_releases(it, rest);
    LL_TRY(release_index(&since, it, release));
    if (law->latest.since > since)
        return ll_fail(LL_EINVALID, "the change at %s is out of order", release);
    bool has_members = law->declaration->type == LL_HOLDS_SET || law->declaration->type == LL_HOLDS_MAP;
    if (!*rest)
        return ll_fail(LL_EINVALID, "the change at %s is empty", release);
    if (!has_members && (strchr(rest, ' ') || (law->latest.text && law->latest.since == since)))
        return ll_fail(LL_EINVALID, "it takes one word for each release, and %s has more", release);
    note_change(&law->latest, it->arena, rest, since);
    return has_members ? change_members(it, rest, since) : LL_OK;
}

static ll_status add_binds(parser *it, char *rest)
{
    bool *binds = it->law->binds = ll_arena_alloc(it->arena, ll_profiles_count(it->all), sizeof *binds);
    if (!binds)
        return ll_fail_memory();
    while (*rest) {
        char *to = take(&rest, ' ');
        const char *from = take(&to, '-');
        size_t first = 0, last = 0;
        LL_TRY(release_index(&first, it, from));
        LL_TRY(release_index(&last, it, *to ? to : from));
        for (size_t i = first; i <= last; i++)
            binds[i] = true;
    }
    return LL_OK;
}

static ll_status declare(ll_profiles *all, ll_arena *arena, history *law, const char *name,
                         const ll_law_declaration *declaration)
{
    *law = (history){.node = name_node(name), .declaration = declaration};
    named **place = place_of(&all->by_name, law->node);
    if (*place)
        return ll_fail(LL_EINVALID, "law %s is declared twice", name);
    *place = &law->node;
    if (declaration)
        LL_PUSH(arena, all->law_names, name);
    return LL_OK;
}

/* A law such as family.llama takes the declaration of family.* */
static ll_status declare_in_group(parser *it, const char *name)
{
    size_t length = strcspn(name, ".");
    char pattern[64];
    snprintf(pattern, sizeof pattern, "%.*s.*", (int)length, name);
    const history *group = name[length] && name[length + 1] ? find(&it->all->by_name, pattern) : NULL;
    if (!group)
        return ll_fail(LL_EINVALID, "no table declares a law %s", name);
    it->law = ll_arena_alloc(it->arena, 1, sizeof *it->law);
    return it->law ? declare(it->all, it->arena, it->law, name, group->declaration) : ll_fail_memory();
}

static ll_status begin_law(parser *it, const char *name)
{
    if (!it->law && !ll_equal(name, "releases"))
        return ll_fail(LL_EINVALID, "the first law must list the releases");
    it->law = find(&it->all->by_name, name);
    LL_TRY(it->law ? LL_OK : declare_in_group(it, name));
    if (it->law->defined)
        return ll_fail(LL_EINVALID, "law %s is defined twice", name);
    it->law->defined = true;
    return LL_OK;
}

static ll_status parse_line(parser *it, const char *line, const char *end)
{
    /* Those after the first four are for readers, for `explain` and for tools/profiles. */
    static const char *const keywords[] = {"at", "law", "binds", "about", "marker", "source", "read"};
    enum {
        AT,
        LAW,
        BINDS,
        ABOUT
    };
    while (line < end && *line == ' ')
        line++;
    if (line == end || *line == '#')
        return LL_OK;
    const char *space = memchr(line, ' ', (size_t)(end - line)), *rest = space ? space + 1 : end;
    size_t length = (size_t)((space ? space : end) - line), keyword = 0;
    while (keyword < LL_COUNT(keywords) &&
           (strlen(keywords[keyword]) != length || memcmp(keywords[keyword], line, length) != 0))
        keyword++;
    if (keyword == LAW)
        return begin_law(it, ll_copy(it->arena, rest, (size_t)(end - rest)));
    if (!it->law)
        return ll_fail(LL_EINVALID, "`%.*s` stands before the first law", (int)length, line);
    if (keyword == LL_COUNT(keywords))
        return ll_fail(LL_EINVALID, "law %s: `%.*s` is not a keyword", it->law->node.name, (int)length, line);
    if (keyword == ABOUT)
        it->law->about = ll_copy(it->arena, rest, (size_t)(end - rest));
    if (keyword != AT && keyword != BINDS)
        return LL_OK;
    char *words = (char *)ll_copy(it->arena, rest, (size_t)(end - rest));
    LL_TRY(ll_arena_status(it->arena));
    LL_TRY_IN(keyword == AT ? add_change(it, words) : add_binds(it, words), "law %s", it->law->node.name);
    return LL_OK;
}

static ll_status add_table(ll_profiles *all, ll_arena *arena, const ll_law_table *table)
{
    history *laws = ll_arena_alloc(arena, table->count, sizeof *laws);
    if (!laws)
        return ll_fail_memory();
    LL_EACH (other, all->tables)
        if (other->table->first_id == table->first_id)
            return ll_fail(LL_EINVALID, "two tables of laws begin at the id %u", table->first_id);
    for (size_t i = 0; i < table->count; i++)
        LL_TRY(declare(all, arena, &laws[i], table->laws[i].name, &table->laws[i]));
    LL_PUSH(arena, all->tables, (indexed_table){table, laws});
    return LL_OK;
}

ll_status ll_profiles_parse(const ll_profiles **out, ll_arena *arena, const ll_law_table *const *tables,
                            const ll_span *files, size_t count)
{
    parser it = {.all = ll_arena_alloc(arena, 1, sizeof *it.all), .arena = arena};
    if (!it.all)
        return ll_fail_memory();
    LL_TRY(declare(it.all, arena, &it.all->releases, "releases", NULL));
    for (; *tables; tables++)
        LL_TRY(add_table(it.all, arena, *tables));
    for (size_t i = 0; i < count; i++) {
        for (const char *line = files[i].data, *last = line + files[i].size, *end = NULL; line < last; line = end + 1) {
            end = memchr(line, '\n', (size_t)(last - line));
            end = end ? end : last;
            ll_status status = parse_line(&it, line, end);
            LL_TRY(ll_arena_status(arena));
            LL_TRY(status);
        }
    }
    if (!ll_profiles_count(it.all))
        return ll_fail(LL_EINVALID, "the first law must list the releases");
    *out = it.all;
    return ll_arena_status(arena);
}

ll_strings ll_profiles_law_names(const ll_profiles *all)
{
    return (ll_strings){all->law_names.items, all->law_names.count, all->law_names.count};
}

size_t ll_profiles_count(const ll_profiles *all)
{
    return all->releases.keys.count;
}

ll_profile ll_profiles_at(const ll_profiles *all, size_t index)
{
    return (ll_profile){all, index};
}

ll_profile ll_profiles_newest(const ll_profiles *all)
{
    return ll_profiles_at(all, all->releases.keys.count - 1);
}

bool ll_profiles_find(ll_profile *out, const ll_profiles *all, const char *release)
{
    const member *listed = release ? find(&all->releases.members, release) : NULL;
    if (listed)
        *out = ll_profiles_at(all, listed->latest.since);
    return listed;
}

ll_profile ll_profiles_nearest(const ll_profiles *all, const char *release)
{
    size_t index = all->releases.keys.count - 1;
    while (index > 0 && strverscmp(all->releases.keys.items[index], release) > 0)
        index--;
    return ll_profiles_at(all, index);
}

const char *ll_profile_release(ll_profile profile)
{
    return profile.all->releases.keys.items[profile.index];
}

static ll_law law_in(ll_profile profile, const history *law)
{
    const char *value = text_in(&law->latest, profile.index);
    return (ll_law){.name = law->node.name,
                    .declaration = law->declaration,
                    .value = value ? value : "",
                    .about = law->about,
                    .binds = law->binds && law->binds[profile.index],
                    .history = law,
                    .release = profile.index};
}

ll_law ll_profile_law(ll_profile profile, ll_law_id id)
{
    LL_EACH (part, profile.all->tables)
        if (id - part->table->first_id < part->table->count)
            return law_in(profile, &part->laws[id - part->table->first_id]);
    return (ll_law){.name = "of another engine", .value = ""};
}

ll_law ll_profile_law_named(ll_profile profile, const char *name)
{
    const history *found = find(&profile.all->by_name, name);
    return found && found->declaration ? law_in(profile, found) : (ll_law){.name = name, .value = ""};
}

ll_law ll_profile_law_in_group(ll_arena *arena, ll_profile profile, ll_law_id group, const char *name)
{
    const char *pattern = ll_profile_law(profile, group).name;
    return ll_profile_law_named(profile,
                                ll_format(arena, "%.*s%s", (int)strcspn(pattern, "*"), pattern, name ? name : ""));
}

ll_law ll_basis_rest_on(ll_basis *basis, ll_law law)
{
    if (!law.binds && !basis->unchecked)
        basis->unchecked = law.name;
    return law;
}

ll_law ll_profile_consult(ll_basis *basis, ll_profile profile, ll_law_id id)
{
    return ll_basis_rest_on(basis, ll_profile_law(profile, id));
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
    const member *found = key && law.history ? find(&law.history->members, key) : NULL;
    return found ? text_in(&found->latest, law.release) : NULL;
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
    ll_strings keys = law.history ? law.history->keys : (ll_strings){0};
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
