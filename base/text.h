/* Comparing, splitting and wording text. Results live in the arena. */
#ifndef LL_BASE_TEXT_H
#define LL_BASE_TEXT_H

#include "base/arena.h"
#include "base/buffer.h"
#include "base/bytes.h"
#include "base/encoding.h"

/* NULL equals only NULL. */
bool ll_equal(const char *a, const char *b);
bool ll_starts_with(const char *text, const char *prefix);
bool ll_ends_with(const char *text, const char *suffix);
/* DEL, the C1 controls, the characters that hide text, reorder it or end a line, and two that XML forbids. */
bool ll_is_deceptive(uint32_t point);
/* For LL_SORT over ll_strings. */
int ll_compare_strings(const void *a, const void *b);
bool ll_strings_have(const ll_strings *list, const char *text);
/* `patterns` are a shell's, separated by spaces. */
bool ll_matches_any(ll_arena *arena, const char *name, const char *patterns);

/* The position of `text` in a table of names. A failure lists the names; `what` says what they are. */
ll_status ll_name_index(size_t *out, const char *const *names, size_t count, const char *text, const char *what);
/* The number of single-character edits between two short words. */
size_t ll_edit_distance(const char *a, const char *b);

/* Empty pieces are left out. */
ll_strings ll_split(ll_arena *arena, const char *text, const char *separators);
const char *ll_join(ll_arena *arena, const ll_strings *pieces, const char *separator);
const char *ll_trim(ll_arena *arena, const char *text);
/* Of ASCII letters. */
const char *ll_lower(ll_arena *arena, const char *text);
const char *ll_upper(ll_arena *arena, const char *text);
const char *ll_swap(ll_arena *arena, const char *text, char old, char by);
/* One line of UTF-8, with line breaks, controls, bidi overrides and stray bytes spelled out as in "\u202e". */
const char *ll_visible(ll_arena *arena, const char *text);
/* Quoted only if a shell would need it; as $'...' where it has what ll_visible spells out. */
const char *ll_shell_word(ll_arena *arena, const char *word);

/* "232,385" */
const char *ll_count_text(ll_arena *arena, uint64_t count);
/* "30.63 GiB", "256.5 MiB", "12 bytes" */
const char *ll_size_text(ll_arena *arena, uint64_t bytes);
/* "70.70-72.00 GiB", or one size where the ends print alike. */
const char *ll_interval_text(ll_arena *arena, ll_interval bytes);
/* "0.84" */
const char *ll_ratio_text(ll_arena *arena, ll_ratio ratio);
/* "1 shard", "47 shards" */
const char *ll_plural(ll_arena *arena, uint64_t count, const char *noun);

#endif
