/* The two capacity causes. Each needs a floor above a ceiling: expected figures can only warn. */
#include "rules/engine/vllm/law_table.h"
#include "rules/engine/vllm/risks.h"
#include "rules/engine/vllm/trial.h"

#define MORE_MEMORY "use more or larger GPUs, or smaller weights"

typedef struct {
    ll_trial *trial;
    ll_startup *start;
    ll_arena *arena;
    bool undefined;
    ll_maybe given_cache; /* --kv-cache-memory-bytes */
    ll_interval budget;
    ll_basis basis;
    uint64_t context; /* that must fit: one token where the engine chooses */
} scales;

ll_ratio ll_utilization(ll_basis *basis, ll_profile profile, const ll_options *options)
{
    if (ll_vllm_of(options)->kv_cache_bytes.value)
        return (ll_ratio){1, 1};
    if (ll_vllm_of(options)->utilization.denominator)
        return ll_vllm_of(options)->utilization;
    bool fixed = ll_equal(ll_settings_get(&options->given, "enable-extensible-kv-cache"), "false");
    ll_law_id law = fixed ? LL_LAW_MEMORY_FIXED_UTILIZATION : LL_LAW_MEMORY_UTILIZATION;
    return (ll_ratio){ll_law_number(ll_profile_consult(basis, profile, law)), 100};
}

static void choose_budget(scales *s)
{
    ll_profile_consult(&s->basis, s->start->profile, LL_LAW_MEMORY_BUDGET);
    ll_ratio share = s->trial->utilization = ll_utilization(&s->basis, s->start->profile, s->start->subject->options);
    s->budget.low = ll_scale_down(&s->undefined, s->start->device->capacity.low, share);
    s->budget.high = ll_scale_up(&s->undefined, s->start->device->capacity.high, share);
}

static const ll_rank_bytes *weights_of(const scales *s, size_t stage)
{
    return &s->trial->placement.stages[stage].heavy;
}

static uint64_t cache_floor(scales *s, size_t stage, uint64_t context)
{
    return ll_cache_floor(&s->undefined, &s->trial->cache, stage, context);
}

/* The most that a stage's cache can be given. */
static uint64_t room(const scales *s, size_t stage)
{
    uint64_t left = ll_less(s->budget.high, weights_of(s, stage)->floor_bytes);
    return ll_min(left, ll_or(s->given_cache, left));
}

static const char *size(const scales *s, uint64_t bytes)
{
    return ll_size_text(s->arena, bytes);
}

static const char *rank_text(const scales *s, size_t stage)
{
    return s->start->split.pp > 1 ? ll_format(s->arena, "per GPU in pipeline stage %zu", stage + 1) : "per GPU";
}

static const char *ceiling_text(const scales *s)
{
    const ll_device *device = s->start->device;
    if (s->given_cache.known)
        return ll_format(s->arena, "%s has at most %s", device->name, size(s, s->budget.high));
    return ll_format(s->arena, "%s gives at most %s (%s x utilization %s)", device->name, size(s, s->budget.high),
                     size(s, device->capacity.high), ll_ratio_text(s->arena, s->trial->utilization));
}

static void refuse(scales *s, ll_cause_code code, uint64_t floor, ll_ceiling ceiling, const char *text, const char *fix)
{
    ll_cause cause = {.code = code, .text = text, .fix = fix, .ceiling = ceiling};
    cause.floor = (ll_floor){floor, LL_CITED, s->start->subject->census->layout->digest};
    ll_scope scope = code == LL_WEIGHTS_EXCEED_CAPACITY ? LL_SCOPE_WEIGHTS : LL_SCOPE_CACHE;
    LL_PUSH(s->arena, s->start->obstacles, (ll_obstacle){cause, scope, s->basis});
}

static ll_ceiling device_ceiling(const scales *s)
{
    return (ll_ceiling){s->budget.high, s->start->device->strength};
}

static bool weights_fit(scales *s)
{
    size_t heaviest = 0;
    for (size_t stage = 1; stage < s->start->split.pp; stage++)
        if (weights_of(s, stage)->floor_bytes > weights_of(s, heaviest)->floor_bytes)
            heaviest = stage;
    uint64_t floor = weights_of(s, heaviest)->floor_bytes;
    bool undefined = false; /* the larger card would be used to the same share */
    uint64_t needed =
        ll_scale_up(&undefined, floor, (ll_ratio){s->start->device->capacity.high / LL_MIB, s->budget.high / LL_MIB});
    const char *namesake = undefined ? NULL : ll_device_namesake_text(s->arena, s->start->device, needed);
    if (floor > s->budget.high)
        refuse(s, LL_WEIGHTS_EXCEED_CAPACITY, floor, device_ceiling(s),
               ll_format(s->arena, "The weights need at least %s %s, and %s.%s%s", size(s, floor),
                         rank_text(s, heaviest), ceiling_text(s), namesake ? " " : "", namesake ? namesake : ""),
               MORE_MEMORY);
    return floor <= s->budget.high;
}

static void measure_cache(scales *s)
{
    ll_trial *trial = s->trial;
    uint64_t most = 0;
    for (size_t stage = 0; stage < s->start->split.pp; stage++) {
        uint64_t bytes = ll_cache_expected(&s->undefined, &trial->cache, stage, s->start->context);
        if (stage == 0 || bytes > most) {
            most = bytes;
            trial->bytes_per_token = ll_some(ll_cache_token_bytes(&s->undefined, &trial->cache, stage));
        }
    }
    trial->context_bytes = ll_some(most);
}

static void bound_context(scales *s)
{
    uint64_t longest = ll_or(s->start->limit, UINT32_MAX);
    for (size_t stage = 0; stage < s->start->split.pp; stage++)
        longest = ll_cache_longest(&s->trial->cache, ll_cache_floor, stage, room(s, stage), longest);
    s->trial->context_ceiling = ll_some(longest);
    if (s->start->subject->options->context.kind == LL_CONTEXT_FITTED && longest) {
        s->start->context = ll_min(s->start->context, longest);
        measure_cache(s);
    }
    for (size_t stage = 0; stage < s->start->split.pp; stage++) {
        uint64_t one = cache_floor(s, stage, s->start->context);
        if (one)
            s->trial->request_ceiling =
                ll_some(ll_min(ll_or(s->trial->request_ceiling, UINT64_MAX), room(s, stage) / one));
    }
}

static uint64_t held_back(scales *s, size_t stage)
{
    bool null_block = ll_law_yes(ll_profile_law(s->start->profile, LL_LAW_CACHE_NULL_BLOCK));
    return null_block ? ll_cache_block_bytes(&s->undefined, &s->trial->cache, stage) : 0;
}

static const char *shorter_context_fix(const scales *s)
{
    uint64_t bound = s->trial->context_ceiling.value;
    if (!bound)
        return MORE_MEMORY;
    return ll_format(s->arena, "shorten the context: %s tokens is an upper bound, and what fits is less",
                     ll_count_text(s->arena, bound));
}

static bool context_fits(scales *s)
{
    size_t worst = 0;
    uint64_t shortfall = 0;
    for (size_t stage = 0; stage < s->start->split.pp; stage++) {
        uint64_t short_by = ll_less(cache_floor(s, stage, s->context), room(s, stage));
        if (short_by > shortfall) {
            shortfall = short_by;
            worst = stage;
        }
    }
    if (shortfall == 0)
        return true;
    uint64_t need = cache_floor(s, worst, s->context), weights = weights_of(s, worst)->floor_bytes;
    const char *request = ll_format(s->arena, "One request of %s tokens needs at least %s of KV cache %s",
                                    ll_count_text(s->arena, s->context), size(s, need), rank_text(s, worst));
    if (need > ll_or(s->given_cache, UINT64_MAX))
        refuse(s, LL_CONTEXT_EXCEEDS_CAPACITY, need, (ll_ceiling){s->given_cache.value, LL_CITED},
               ll_format(s->arena, "%s, and --kv-cache-memory-bytes gives %s.", request, size(s, s->given_cache.value)),
               shorter_context_fix(s));
    else
        refuse(s, LL_CONTEXT_EXCEEDS_CAPACITY, ll_add(&s->undefined, weights, need), device_ceiling(s),
               ll_format(s->arena, "%s beside %s of weights, and %s.", request, size(s, weights), ceiling_text(s)),
               shorter_context_fix(s));
    return false;
}

/* A given size is allocated whole, less a part block. Pipeline stages take the fewest blocks of any, so maybe less. */
static bool given_cache_fits(scales *s)
{
    if (!s->given_cache.known || s->start->split.pp > 1)
        return true;
    uint64_t weights = weights_of(s, 0)->floor_bytes;
    uint64_t allocated = ll_less(s->given_cache.value, ll_cache_block_bytes(&s->undefined, &s->trial->cache, 0));
    uint64_t floor = ll_add(&s->undefined, weights, allocated);
    if (floor > s->budget.high)
        refuse(s, LL_CONTEXT_EXCEEDS_CAPACITY, floor, device_ceiling(s),
               ll_format(s->arena, "--kv-cache-memory-bytes asks for %s beside %s of weights, and %s.",
                         size(s, s->given_cache.value), size(s, weights), ceiling_text(s)),
               ll_format(s->arena, "give the cache less than %s", size(s, room(s, 0))));
    return floor <= s->budget.high;
}

static void check_state_blocks(scales *s, size_t stage)
{
    uint64_t needed = ll_vllm_state_blocks(s->arena, s->trial->model, &s->trial->deployment, &s->trial->cache);
    uint64_t block = ll_cache_block_bytes(&s->undefined, &s->trial->cache, stage);
    if (!block || room(s, stage) / block >= needed)
        return;
    ll_warn(&s->start->warnings, s->arena, LL_WARN_TOO_FEW_STATE_BLOCKS,
            "With full CUDA graphs each of %s sequences needs a block of the KV cache for its recurrent state, and the "
            "weights alone leave too little memory for that many.",
            ll_count_text(s->arena, needed));
}

/* A cache that a flag sizes is the same on every GPU, so the estimate decides. */
static bool sized_cache_holds(scales *s, size_t stage, uint64_t need)
{
    ll_maybe blocks = ll_vllm_of(s->start->subject->options)->blocks_override;
    ll_law checked = ll_profile_law(s->start->profile, LL_LAW_CACHE_OVERRIDE_CHECKED);
    bool by_blocks = blocks.known && checked.binds && ll_law_yes(checked), vast = false;
    uint64_t given = by_blocks
                         ? ll_mul(&vast, blocks.value, ll_cache_block_bytes(&s->undefined, &s->trial->cache, stage))
                         : ll_or(s->given_cache, UINT64_MAX);
    if (vast || need <= given)
        return true;
    ll_startup_fails(s->start, ll_warning_for(LL_CONTEXT_EXCEEDS_CAPACITY),
                     "One request of %s tokens should need %s of KV cache %s, and %s gives %s.",
                     ll_count_text(s->arena, s->context), size(s, need), rank_text(s, stage),
                     by_blocks ? "--num-gpu-blocks-override" : "--kv-cache-memory-bytes", size(s, given));
    return false;
}

/* The floors fit. Padding, whole blocks and buffers may still not. */
static void check_expected(scales *s)
{
    const ll_cache *cache = &s->trial->cache;
    size_t warned = s->start->warnings.count;
    for (size_t stage = 0; stage < s->start->split.pp && s->start->warnings.count == warned; stage++) {
        uint64_t need = 0, weights = weights_of(s, stage)->weights_bytes;
        if (cache->modelled)
            need =
                ll_add(&s->undefined, ll_cache_expected(&s->undefined, cache, stage, s->context), held_back(s, stage));
        if (!sized_cache_holds(s, stage, need))
            return;
        uint64_t most = ll_min(ll_less(s->budget.high, weights), ll_or(s->given_cache, UINT64_MAX));
        if (need > most || weights > s->budget.high)
            ll_warn(&s->start->warnings, s->arena, LL_WARN_UNLIKELY_TO_FIT,
                    "With padding and buffers, the weights %s should take %s. That leaves at most %s for the KV cache, "
                    "and one request needs %s.",
                    rank_text(s, stage), size(s, weights), size(s, most), cache->modelled ? size(s, need) : "some");
        else if (cache->modelled)
            check_state_blocks(s, stage);
    }
}

static void rest_on(ll_basis *basis, ll_basis other)
{
    if (!basis->unchecked)
        *basis = other;
}

static void compare(scales *s)
{
    const ll_cache *cache = &s->trial->cache;
    rest_on(&s->basis, s->trial->placement.basis);
    if (cache->modelled)
        bound_context(s);
    if (!weights_fit(s))
        return;
    rest_on(&s->basis, cache->basis);
    rest_on(&s->basis, s->start->context_basis);
    ll_profile_consult(&s->basis, s->start->profile, LL_LAW_MEMORY_ONE_REQUEST);
    if (!cache->modelled || (context_fits(s) && given_cache_fits(s)))
        check_expected(s);
}

ll_status ll_trial_weigh(ll_trial *trial)
{
    const ll_options *options = trial->start.subject->options;
    scales s = {.trial = trial,
                .start = &trial->start,
                .arena = trial->start.arena,
                .given_cache =
                    ll_vllm_of(options)->kv_cache_bytes.value ? ll_vllm_of(options)->kv_cache_bytes : (ll_maybe){0},
                .context = options->context.kind == LL_CONTEXT_FITTED ? 1 : trial->start.context};
    choose_budget(&s);
    if (trial->cache.modelled)
        measure_cache(&s);
    if (trial->start.device->capacity.high)
        compare(&s);
    return ll_bytes_status(s.undefined, "the memory needed per GPU");
}
