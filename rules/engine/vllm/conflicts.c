#include "rules/engine/vllm/conflicts.h"

#include "rules/engine/vllm/backend.h"
#include "rules/engine/vllm/batch.h"
#include "rules/engine/vllm/law_table.h"
#include "rules/engine/vllm/rocm.h"

#include <string.h>

#define OPERATORS "=~<>%"

static const char *number_text(const ll_startup *start, uint64_t number)
{
    return number ? ll_format(start->arena, "%ju", (uintmax_t)number) : NULL;
}

static bool mixes_states_and_attention(const ll_shape *shape)
{
    bool recurs = false;
    for (size_t i = 0; i < shape->layer_count; i++)
        recurs |= ll_mixer_recurs(shape->layers[i].mixer);
    return recurs && (ll_shape_has(shape, LL_MIXER_FULL) || ll_shape_has(shape, LL_MIXER_MLA));
}

/* The tokens that block-sparse attention chooses at once, or 0 if no layer has it. */
static uint64_t index_block(const ll_shape *shape)
{
    for (size_t i = 0; i < shape->layer_count; i++)
        if (shape->layers[i].has_indexer)
            return shape->indexer.block;
    return 0;
}

/* Some model types are renamed as they are read, so the tensors must agree. */
static bool asks_for_absent_mtp(const ll_startup *start)
{
    const ll_engine_subject *subject = start->subject;
    const ll_shape *shape = start->shape;
    ll_law models = ll_profile_law(start->profile, LL_LAW_SPECULATION_MTP_MODELS);
    return ll_speculates_with_mtp(subject->options) && models.binds && shape->understood && !subject->estimated &&
           !subject->census->tensors[LL_CLASS_DRAFT] && !ll_law_has(models, shape->model_type) &&
           !ll_law_has(models, shape->text_model_type) && !ll_law_has(models, shape->architecture);
}

/* NULL where it is false or not known. */
static const char *fact(const ll_startup *start, const char *name)
{
    uint64_t drafted = ll_draft_tokens(start->subject->options);
    bool undefined = false;
    const struct {
        const char *name;
        uint64_t value;
    } facts[] = {
        {"@pp", start->split.pp},
        {"@dp", start->split.dp},
        {"@dcp", start->split.dcp},
        {"@ranks", ll_split_ranks(&start->split)},
        {"@batch", ll_checked_batch(start)},
        {"@drafting-batch", ll_add(&undefined, ll_mul(&undefined, start->sequences, ll_less(drafted, 1)), 1)},
        {"@verifying-batch", drafted ? ll_mul(&undefined, start->sequences, drafted + 1) : 0},
        {"@absent-mtp", asks_for_absent_mtp(start)},
        {"@amd", ll_device_is_amd(start->device)},
        {"@aiter-mla", ll_device_is_amd(start->device) && start->latent_cache && ll_rocm_uses_aiter(start, "MLA") &&
                           !ll_backend_named(start).name},
        {"@context", start->context},
        {"@latent-layers", start->latent_cache ? start->shape->layer_count : 0},
        {"@index-block", index_block(start->shape)},
        {"@first-indexed", start->shape->layer_count && start->shape->layers[0].has_indexer},
        {"@default-manager", ll_vllm_of(start->subject->options)->disable_hybrid_cache == LL_SWITCH_UNSET},
        {"@mixed-states", mixes_states_and_attention(start->shape)},
        {"@cached-states", ll_state_caching_of(start) != LL_STATES_NOT_CACHED},
        {"@aligned-states", ll_state_caching_of(start) == LL_STATES_ALIGNED},
    };
    for (size_t i = 0; i < LL_COUNT(facts) && !undefined; i++)
        if (ll_equal(facts[i].name, name))
            return number_text(start, facts[i].value);
    return NULL;
}

static const char *value_of(const ll_startup *start, const char *name)
{
    if (*name == '@')
        return fact(start, name);
    if (*name >= '0' && *name <= '9')
        return name;
    if (ll_starts_with(name, "VLLM_"))
        return ll_settings_get(&start->subject->options->env, name);
    return ll_vllm_given(start->arena, start->subject->options, name);
}

static bool compares(char sign, const char *left, const char *right)
{
    uint64_t a = 0, b = 0;
    if (!right || ll_parse_count(&a, left) != LL_OK || ll_parse_count(&b, right) != LL_OK)
        return false;
    return sign == '<' ? a < b : sign == '>' ? a > b : b && a % b;
}

static bool term_holds(const ll_startup *start, const char *term)
{
    bool negated = *term == '!';
    term += negated;
    size_t length = strcspn(term, OPERATORS);
    const char *value = value_of(start, ll_copy(start->arena, term, length));
    char sign = term[length];
    if (!sign)
        return (value && !ll_equal(value, "false")) != negated;
    if (!value)
        return false;
    const char *other = term + length + 1;
    if (sign == '=' || sign == '~')
        return ll_matches_any(start->arena, value, ll_swap(start->arena, other, '|', ' ')) == (sign == '=');
    return compares(sign, value, value_of(start, other));
}

static bool holds(const ll_startup *start, ll_law conflict)
{
    const char *condition = ll_law_get(conflict, "if"); /* NULL before its first `at` line */
    ll_strings terms = condition ? ll_split(start->arena, condition, "&") : (ll_strings){0};
    LL_EACH (term, terms)
        if (!term_holds(start, *term))
            return false;
    return terms.count;
}

ll_conflicts ll_conflicts_of(const ll_startup *start)
{
    ll_conflicts found = {0};
    /* Such a checkpoint brings its own speculative config and names another model. */
    if ((!start->subject->options->given.count && !start->subject->options->env.count) ||
        json_object_get(start->subject->config->root, "speculators_config"))
        return found;
    const ll_law_declaration *group = ll_profile_law(start->profile, LL_LAW_CONFLICT).declaration;
    ll_strings names = ll_profiles_law_names(start->profile.all);
    LL_EACH (name, names) {
        if (strncmp(*name, group->name, strcspn(group->name, "*")) != 0)
            continue;
        ll_law law = ll_profile_law_named(start->profile, *name);
        if (law.binds && holds(start, law))
            LL_PUSH(start->arena, found, law);
    }
    return found;
}

ll_remedy ll_conflict_remedy(ll_arena *arena, ll_law conflict)
{
    ll_remedy remedy = {.kind = LL_REMEDY_REPAIR};
    const char *terms = ll_law_get(conflict, "if"), *set = ll_law_get(conflict, "set");
    ll_setting change = set ? ll_assignment_split(arena, set)
                            : (ll_setting){ll_copy(arena, terms, strcspn(terms, "&." OPERATORS)), NULL};
    LL_PUSH(arena, remedy.flags, change);
    remedy.gives_up =
        set ? ll_format(arena, "It runs with --%s %s, since %s", change.name, change.value, conflict.about)
            : ll_format(arena, "It drops --%s, since %s", change.name, conflict.about);
    return remedy;
}
