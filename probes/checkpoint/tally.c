#include "probes/checkpoint/tally.h"

#include "base/text.h"

#include <stddef.h>
#include <string.h>

enum {
    LONGEST_NAME = 1024,
    LONGEST_NUMBER = 9,
    MOST_GROUPS = 100000
};

/* Writes the name with "#" for each part that is a number, and gives the first number. Returns the length. */
static size_t write_pattern(char *out, uint64_t *first, ll_span name)
{
    const char *at = name.data, *end = at + name.size;
    size_t size = 0;
    for (bool numbered = false; at < end;) {
        const char *digit = at;
        uint64_t number = 0;
        for (; digit < end && *digit >= '0' && *digit <= '9'; digit++)
            number = number * 10 + (uint64_t)(*digit - '0');
        ptrdiff_t digits = digit - at;
        if (digits && digits <= LONGEST_NUMBER && (*at != '0' || digits == 1) && (digit == end || *digit == '.')) {
            *first = numbered ? *first : number;
            numbered = true;
            out[size++] = '#';
            at = digit;
        }
        for (bool dot = false; at < end && !dot; at++) {
            out[size++] = *at;
            dot = *at == '.';
        }
    }
    return size;
}

ll_status ll_tally_add(ll_tally *tally, ll_arena *arena, ll_span name, ll_dtype dtype, const ll_dimensions *shape)
{
    /* A line's key is its pattern, then these words. */
    uint64_t words[2 + LL_MOST_DIMENSIONS] = {0, (uint64_t)dtype};
    char key[LONGEST_NAME + 1 + sizeof words];
    if (name.size > LONGEST_NAME)
        return ll_fail(LL_ERROR, "the tensor name %.60s... is longer than the limit of %d bytes", name.data,
                       LONGEST_NAME);
    if (memchr(name.data, 0, name.size))
        return ll_fail(LL_ERROR, "a tensor's name has a NUL after '%s', which no record can hold", name.data);
    size_t length = write_pattern(key, &words[0], name), position = 0;
    key[length] = '\0';
    memcpy(words + 2, shape->sizes, sizeof shape->sizes);
    memcpy(key + length + 1, words, sizeof words);
    ll_span whole = {key, length + 1 + (2 + shape->rank) * sizeof *words};

    if (!ll_names_find(&position, &tally->keys, whole)) {
        whole.data = ll_copy(arena, key, whole.size);
        LL_PUSH(arena, tally->lines, (ll_tally_line){whole.data, dtype, *shape, words[0], 0});
        LL_TRY(ll_arena_status(arena));
        LL_TRY(ll_names_add(&position, &tally->keys, arena, whole));
    }
    if (tally->lines.items)
        tally->lines.items[position].count++;
    return LL_OK;
}

void ll_tally_merge(ll_tally *tally, ll_arena *arena, const ll_tally *other)
{
    LL_EACH (line, other->lines)
        LL_PUSH(arena, tally->lines, *line);
}

static int order(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int compare_groups(const ll_tally_line *a, const ll_tally_line *b)
{
    int result = strcmp(a->pattern, b->pattern);
    result = result ? result : strcmp(ll_dtype_name(a->dtype), ll_dtype_name(b->dtype));
    result = result ? result : order(a->shape.rank, b->shape.rank);
    for (size_t i = 0; !result && i < a->shape.rank; i++)
        result = order(a->shape.sizes[i], b->shape.sizes[i]);
    return result;
}

static int compare_lines(const void *left, const void *right)
{
    const ll_tally_line *a = left, *b = right;
    int result = compare_groups(a, b);
    return result ? result : order(a->number, b->number);
}

static void extend(ll_runs *runs, ll_arena *arena, uint64_t number, uint64_t count)
{
    ll_run *last = runs->count ? &runs->items[runs->count - 1] : NULL;
    if (last && last->last + 1 == number && last->each == count)
        last->last = number;
    else
        LL_PUSH(arena, *runs, (ll_run){number, number, count});
}

ll_status ll_tally_groups(ll_layout *layout, ll_arena *arena, ll_tally *tally)
{
    LL_SORT(tally->lines, compare_lines);
    const ll_tally_line *lines = tally->lines.items;
    for (size_t at = 0; at < tally->lines.count;) {
        const ll_tally_line *first = &lines[at];
        if (layout->groups.count == MOST_GROUPS)
            return ll_fail(
                LL_ERROR,
                "the tensors have more than the limit of %s different names and shapes, numbers in names aside",
                ll_count_text(arena, MOST_GROUPS));
        ll_tensor_group group = {.pattern = first->pattern, .dtype = first->dtype, .shape = first->shape};
        while (at < tally->lines.count && compare_groups(first, &lines[at]) == 0) {
            /* A layer that lies in two shards has two lines. */
            ll_tally_line sum = lines[at++];
            for (; at < tally->lines.count && compare_lines(&sum, &lines[at]) == 0; at++)
                sum.count += lines[at].count;
            extend(&group.runs, arena, sum.number, sum.count);
        }
        LL_PUSH(arena, layout->groups, group);
    }
    return ll_arena_status(arena);
}
