/*
 * Engine profiles: the laws of each release of an engine, from the files of rules/data.
 *
 *     law cache.block-size
 *       at 0.10.0 16                   the base
 *       at 0.34.0 64                   a change; in a set or map it may be +word, +key=value or -word
 *       binds 0.10.0-0.35.0            where it was checked against the source; elsewhere it only advises
 *
 * vllm.laws has the whole format. Everything here lives as long as the arena that it was parsed into.
 */
#ifndef LL_RULES_ENGINE_PROFILE_H
#define LL_RULES_ENGINE_PROFILE_H

#include "base/text.h"

typedef enum {
    LL_HOLDS_YES_OR_NO,
    LL_HOLDS_NUMBER,
    LL_HOLDS_WORD,
    LL_HOLDS_SET, /* of words */
    LL_HOLDS_MAP, /* of KEY=VALUE, and perhaps bare words too */
} ll_law_type;

typedef struct {
    const char *name; /* "family.*" declares a group: any number of laws, such as family.llama */
    ll_law_type type;
    /*
     * For the last three types: regular expressions, separated by spaces. Each word of the law must match one of them
     * whole, which tests/unit/test_law_files.c checks.
     */
    const char *words;
} ll_law_declaration;

/* A constant from one of the tables. */
typedef unsigned ll_law_id;

/* The laws that one part of the rules reads. Each engine has a table beside its code, with ids of its own. */
typedef struct {
    ll_law_id first_id;
    const ll_law_declaration *laws;
    size_t count;
} ll_law_table;

/* A table's rows are written once, as LAW(ID, "name", TYPE, "words"). These make its constants and its declarations. */
#define LL_LAW_CONSTANT(id, name, type, words) LL_LAW_##id,
#define LL_LAW_DECLARATION(id, name, type, words) {name, LL_HOLDS_##type, words},

typedef struct ll_profiles ll_profiles;

/* One release. */
typedef struct {
    const ll_profiles *all;
    size_t index;
} ll_profile;

/* One law in one release. */
typedef struct {
    const char *name;
    const ll_law_declaration *declaration; /* NULL if there is no such law */
    const char *value; /* the first word of the last `at` line that applies; empty if there is none */
    const char *about; /* or NULL */
    bool binds;
    const struct ll_law_history *history; /* private, as is the next */
    size_t release;
} ll_law;

/* What a conclusion rests on. All zeros is sound; consulting a law that does not bind leaves its name here. */
typedef struct {
    const char *unchecked;
} ll_basis;

/* `tables` ends with NULL, and declares every law of the files but the first, which is `releases`. */
ll_status ll_profiles_parse(const ll_profiles **out, ll_arena *arena, const ll_law_table *const *tables,
                            const ll_span *files, size_t count);
/* All that the tables declare, then the laws of their groups. Borrowed. */
ll_strings ll_profiles_law_names(const ll_profiles *all);

size_t ll_profiles_count(const ll_profiles *all);
/* Oldest first. */
ll_profile ll_profiles_at(const ll_profiles *all, size_t index);
ll_profile ll_profiles_newest(const ll_profiles *all);
bool ll_profiles_find(ll_profile *out, const ll_profiles *all, const char *release);
/* The newest profile that is not after `release` (numbers and dots), or else the oldest. */
ll_profile ll_profiles_nearest(const ll_profiles *all, const char *release);

const char *ll_profile_release(ll_profile profile);
/* A law that these profiles do not define is empty and does not bind. */
ll_law ll_profile_law(ll_profile profile, ll_law_id id);
/* family.llama is "llama" in LL_LAW_FAMILY. */
ll_law ll_profile_law_in_group(ll_arena *arena, ll_profile profile, ll_law_id group, const char *name);
/* For a name that a user typed. */
ll_law ll_profile_law_named(ll_profile profile, const char *name);
/* Notes the law in `basis` if it does not bind, and returns it. */
ll_law ll_basis_rest_on(ll_basis *basis, ll_law law);
/* ll_profile_law, noted in the same way. */
ll_law ll_profile_consult(ll_basis *basis, ll_profile profile, ll_law_id id);

bool ll_law_is(ll_law law, const char *value);
bool ll_law_yes(ll_law law);
/* 0 if the value is not a number. */
uint64_t ll_law_number(ll_law law);
/* For sets and the keys of maps. */
bool ll_law_has(ll_law law, const char *word);
/* The value of a map's key, "" for a member of a set, or NULL. */
const char *ll_law_get(ll_law law, const char *key);
/* 0 if the key is absent or not a number. */
uint64_t ll_law_get_number(ll_law law, const char *key);
/* The members of a set, or the keys of a map. */
ll_strings ll_law_keys(ll_arena *arena, ll_law law);
/* Those that it has in any release. Borrowed from the profiles. */
ll_strings ll_law_keys_ever(ll_law law);

#endif
