#include "rules/contract_check.h"

#include "base/text.h"
#include "rules/common/ranges.h"

#include <string.h>

enum {
    MOST_NAMED = 4
};

/* Tensors that one sentence is about. Parts arrive sorted by pattern. */
typedef struct {
    LL_LIST(const ll_tensor_group *) groups;
    uint64_t tensors;
} heap;

typedef struct {
    const ll_contract_role *role;
    ll_dtype type;
    heap tensors;
} misfit;

typedef struct {
    ll_ranges numbers;
    bool layered;
} holding;

typedef struct {
    ll_contract_findings *out;
    ll_arena *arena;
    const ll_contract *contract;
    ll_maybe layers;
    holding *held; /* one for each of the contract's tensors */
    LL_LIST(const ll_contract_tensor *) starred;
    LL_LIST(misfit) misfits;
    heap reserved, unlisted;
} survey;

static void heap_add(heap *pile, ll_arena *arena, const ll_tensor_group *group)
{
    LL_PUSH(arena, pile->groups, group);
    pile->tensors += group->tensors; /* no more than the layout's checked count */
}

static void add_numbers(ll_ranges *numbers, ll_arena *arena, const ll_tensor_group *group)
{
    LL_EACH (run, group->runs)
        LL_PUSH(arena, *numbers, (ll_interval){run->first, run->last});
}

static void add_all(ll_ranges *numbers, ll_arena *arena, const ll_ranges *more)
{
    LL_EACH (range, *more)
        LL_PUSH(arena, *numbers, *range);
}

/* "blk.{0-3, 7}.ssm_a" */
static const char *numbered(ll_arena *arena, const char *pattern, const ll_ranges *numbers)
{
    const char *mark = strchr(pattern, '#');
    if (!mark || !numbers->count)
        return pattern;
    bool one = numbers->count == 1 && numbers->items->low == numbers->items->high;
    return ll_format(arena, "%.*s%s%s%s%s", (int)(mark - pattern), pattern, one ? "" : "{",
                     ll_ranges_text(arena, numbers), one ? "" : "}", mark + 1);
}

/* "a, b and c" */
static const char *in_words(ll_arena *arena, ll_strings words, const char *last)
{
    if (words.count < 2)
        return ll_join(arena, &words, "");
    const char *final = words.items[--words.count];
    return ll_format(arena, "%s %s %s", ll_join(arena, &words, ", "), last, final);
}

static const char *heap_text(ll_arena *arena, const heap *pile)
{
    ll_strings names = {0};
    uint64_t left = pile->tensors;
    for (size_t at = 0; at < pile->groups.count && names.count < MOST_NAMED;) {
        const char *pattern = pile->groups.items[at]->pattern;
        ll_ranges numbers = {0};
        for (; at < pile->groups.count && ll_equal(pile->groups.items[at]->pattern, pattern); at++) {
            add_numbers(&numbers, arena, pile->groups.items[at]);
            left -= pile->groups.items[at]->tensors;
        }
        ll_ranges_tidy(&numbers);
        LL_PUSH(arena, names, numbered(arena, pattern, &numbers));
    }
    if (left)
        LL_PUSH(arena, names, ll_format(arena, "%s more", ll_count_text(arena, left)));
    return in_words(arena, names, "and");
}

static const char *types_text(ll_arena *arena, const ll_contract_role *role)
{
    ll_strings names = {0};
    LL_EACH (type, role->types)
        if (!ll_strings_have(&names, ll_dtype_name(*type)))
            LL_PUSH(arena, names, ll_dtype_name(*type));
    return in_words(arena, names, "or");
}

static ll_status refuse(survey *state, const char *text, const char *fix)
{
    ll_causes *causes = &state->out->causes;
    LL_TRY(ll_refuse(causes, state->arena, LL_TENSOR_TYPE_UNSUPPORTED, text, fix));
    ll_digests_add(&causes->items[causes->count - 1].evidence, state->arena, &state->contract->record);
    return LL_OK;
}

static bool reads(const ll_contract_role *role, ll_dtype stored)
{
    LL_EACH (type, role->types)
        if (*type == stored)
            return true;
    return false;
}

/* Names with a star may overlap, and then one that reads the type is enough. */
static const ll_contract_role *starred_role(const survey *state, const ll_tensor_group *group)
{
    const ll_contract_role *found = NULL;
    LL_EACH (tensor, state->starred)
        if (ll_contract_name_matches((*tensor)->name, group->pattern) &&
            (!found || reads((*tensor)->role, group->dtype)))
            found = (*tensor)->role;
    return found;
}

static void note_misfit(survey *state, const ll_contract_role *role, const ll_tensor_group *group)
{
    misfit fresh = {.role = role, .type = group->dtype};
    LL_EACH (known, state->misfits) {
        if (known->role == role && known->type == group->dtype) {
            heap_add(&known->tensors, state->arena, group);
            return;
        }
    }
    heap_add(&fresh.tensors, state->arena, group);
    LL_PUSH(state->arena, state->misfits, fresh);
}

static bool is_reserved(const ll_contract *contract, const char *pattern)
{
    LL_EACH (name, contract->reserved)
        if (ll_contract_name_matches(*name, pattern))
            return true;
    return false;
}

static void sort_part(survey *state, const ll_census_part *part)
{
    const ll_contract *contract = state->contract;
    const ll_tensor_group *group = &part->group;
    if (is_reserved(contract, group->pattern)) {
        heap_add(&state->reserved, state->arena, group);
        return;
    }
    const ll_contract_tensor *named = ll_contract_find(contract, group->pattern);
    if (part->class == LL_CLASS_DRAFT && !contract->reads_draft && (part->layered || !named))
        return;
    if (named) {
        holding *held = &state->held[named - contract->tensors.items];
        add_numbers(&held->numbers, state->arena, group);
        held->layered |= part->layered;
    }
    const ll_contract_role *role = named ? named->role : starred_role(state, group);
    if (!role)
        heap_add(&state->unlisted, state->arena, group);
    else if (reads(role, group->dtype))
        state->out->accepted += group->tensors;
    else
        note_misfit(state, role, group);
}

/* Up to the first number, and so in one stack of layers. */
static bool begin_alike(const char *name, const char *other)
{
    return strncmp(other, name, strcspn(name, "#") + 1) == 0;
}

static holding *held_of(const survey *state, const ll_contract_tensor *tensor)
{
    return &state->held[tensor - state->contract->tensors.items];
}

/* The model's layers where the config counts them, and otherwise every number that a name which begins alike has. */
static ll_ranges every_number(const survey *state, const char *name)
{
    ll_ranges numbers = {0};
    bool layered = false;
    LL_EACH (tensor, state->contract->tensors) {
        if (!begin_alike(name, tensor->name))
            continue;
        layered |= held_of(state, tensor)->layered;
        add_all(&numbers, state->arena, &held_of(state, tensor)->numbers);
    }
    if (layered && ll_or(state->layers, 0)) {
        numbers.count = 0;
        LL_PUSH(state->arena, numbers, (ll_interval){0, state->layers.value - 1});
    }
    ll_ranges_tidy(&numbers);
    return numbers;
}

static void note_missing(ll_strings *missing, const survey *state, const ll_contract_tensor *tensor,
                         const ll_ranges *wanted)
{
    ll_ranges absent = ll_ranges_without(state->arena, wanted, &held_of(state, tensor)->numbers);
    if (absent.count)
        LL_PUSH(state->arena, *missing, numbered(state->arena, tensor->name, &absent));
}

static ll_status refuse_missing(survey *state, ll_strings missing, const char *where)
{
    ll_arena *arena = state->arena;
    if (missing.count > MOST_NAMED + 1) {
        missing.items[MOST_NAMED] = ll_format(arena, "%zu more", missing.count - MOST_NAMED);
        missing.count = MOST_NAMED + 1;
    }
    return missing.count ? refuse(state,
                                  ll_format(arena, "The loader needs %s%s, which the checkpoint lacks.",
                                            in_words(arena, missing, "and"), where),
                                  "use a conversion that keeps the missing tensors")
                         : LL_OK;
}

static ll_status want_always(survey *state)
{
    ll_strings missing = {0};
    LL_EACH (tensor, state->contract->tensors) {
        if (tensor->wanted != LL_WANTED_ALWAYS)
            continue;
        ll_ranges wanted = every_number(state, tensor->name);
        if (wanted.count)
            note_missing(&missing, state, tensor, &wanted);
        else
            LL_PUSH(state->arena, missing, tensor->name);
    }
    return refuse_missing(state, missing, "");
}

static void add_layers_of(ll_ranges *layers, const survey *state, const ll_layer_kind *kind)
{
    LL_EACH (name, kind->tensors) {
        const ll_contract_tensor *tensor = ll_contract_find(state->contract, *name);
        if (tensor && tensor->wanted == LL_WANTED_BY_KIND && tensor->kinds == 1)
            add_all(layers, state->arena, &held_of(state, tensor)->numbers);
    }
    ll_ranges_tidy(layers);
}

static ll_status want_kind(survey *state, const ll_layer_kind *kind)
{
    ll_ranges layers = {0};
    ll_strings missing = {0};
    add_layers_of(&layers, state, kind);
    LL_EACH (name, kind->tensors) {
        const ll_contract_tensor *tensor = ll_contract_find(state->contract, *name);
        if (tensor && tensor->wanted == LL_WANTED_BY_KIND)
            note_missing(&missing, state, tensor, &layers);
    }
    return refuse_missing(state, missing, ll_format(state->arena, " for its %s layers", kind->name));
}

/* The layers that are of no kind, though their stack has kinds, in words; or NULL. */
static const char *kindless(const survey *state)
{
    LL_EACH (kind, state->contract->kinds) {
        const char *name = kind->tensors.items[0];
        ll_ranges all = every_number(state, name), told = {0};
        LL_EACH (other, state->contract->kinds)
            if (begin_alike(name, other->tensors.items[0]))
                add_layers_of(&told, state, other);
        ll_ranges left = ll_ranges_without(state->arena, &all, &told);
        if (left.count)
            return ll_format(state->arena, "a layer of no kind that it lists (%s)",
                             ll_ranges_text(state->arena, &left));
    }
    return NULL;
}

static ll_status refuse_misfits(survey *state)
{
    ll_arena *arena = state->arena;
    LL_EACH (one, state->misfits) {
        const char *types = types_text(arena, one->role);
        LL_TRY(refuse(state,
                      ll_format(arena, "The loader reads %s tensors as %s, but %s %s %s.", one->role->name, types,
                                heap_text(arena, &one->tensors), one->tensors.tensors == 1 ? "is" : "are",
                                ll_dtype_name(one->type)),
                      ll_format(arena, "store the %s tensors as %s", one->role->name, types)));
    }
    return LL_OK;
}

static ll_status refuse_strangers(survey *state)
{
    ll_arena *arena = state->arena;
    if (state->reserved.tensors)
        LL_TRY(refuse(state,
                      ll_format(arena, "The loader reserves %s for itself, but the checkpoint holds %s.",
                                in_words(arena, state->contract->reserved, "and"), heap_text(arena, &state->reserved)),
                      "rename or remove the tensors with reserved names"));
    if (!state->unlisted.tensors || state->contract->unlisted == LL_UNLISTED_IGNORED)
        return LL_OK;
    const char *names = heap_text(arena, &state->unlisted);
    if (state->contract->unlisted == LL_UNLISTED_REFUSED)
        return refuse(state, ll_format(arena, "The loader refuses tensors that it does not know: %s.", names),
                      "remove the tensors that the loader does not know");
    state->out->undeclared = names;
    return LL_OK;
}

/* With two stacks, as an encoder-decoder has, nothing says which of them the config counts. */
static ll_maybe counted_layers(const ll_contents *contents)
{
    const char *stack = NULL;
    LL_EACH (part, contents->census.parts) {
        if (part->layered && stack && !begin_alike(stack, part->group.pattern))
            return (ll_maybe){0};
        stack = part->layered ? part->group.pattern : stack;
    }
    return ll_config_layers(&contents->config);
}

ll_status ll_contract_check(ll_contract_findings *out, ll_arena *arena, const ll_contract *contract,
                            const ll_contents *contents)
{
    survey state = {.out = out, .arena = arena, .contract = contract, .layers = counted_layers(contents)};
    *out = (ll_contract_findings){0};
    state.held = ll_arena_alloc(arena, contract->tensors.count, sizeof *state.held);
    if (!state.held)
        return ll_fail_memory();
    LL_EACH (tensor, contract->tensors)
        if (strchr(tensor->name, '*'))
            LL_PUSH(arena, state.starred, tensor);
    LL_EACH (part, contents->census.parts)
        sort_part(&state, part);
    for (size_t i = 0; i < contract->tensors.count; i++)
        ll_ranges_tidy(&state.held[i].numbers);

    LL_TRY(refuse_misfits(&state));
    LL_TRY(want_always(&state));
    LL_EACH (kind, contract->kinds)
        LL_TRY(want_kind(&state, kind));
    out->undeclared = kindless(&state);
    LL_TRY(refuse_strangers(&state));
    return ll_arena_status(arena);
}
