/*
 * A best-first search. Its steps are numbers of GPUs, splits over those, sets of remedies and finished proposals. Each
 * has a cost that nothing reached from it can go below, and the cheapest is always taken next, so the search stops as
 * soon as it has enough. Surveys steer it; only a variant that is then judged in full and is likely becomes a fix.
 */
#include "core/fix/variant.h"

#include "deploy/deployed.h"
#include "deploy/engine_flags.h"

#include <math.h>

#define BIT LL_REMEDY_BIT
#define TUNING (BIT(LL_REMEDY_HIGHER_UTILIZATION) | BIT(LL_REMEDY_SMALLER_BATCH) | BIT(LL_REMEDY_EAGER))
#define TRADES (BIT(LL_REMEDY_OFFLOAD) - 1 - TUNING)
/* The trades that are tried on more GPUs too. Whoever rents those does so to avoid the others. */
#define NEEDED_TRADES (BIT(LL_REMEDY_AUTOMATIC_CACHE_SIZE) | BIT(LL_REMEDY_LONGER_ROPE) | BIT(LL_REMEDY_NO_SPECULATION))
#define SHORTER_CONTEXT BIT(LL_REMEDY_REPAIR)
#define MORE_GPUS BIT(LL_REMEDY_PRECAUTION)

enum {
    LEAST_USEFUL_CONTEXT = 4096,
    AMPLE_CONTEXT = 32768,  /* which serves most uses, so that a default is cut to it at little cost */
    OFFLOAD_CONTEXT = 8192, /* beside offload, each GiB of KV cache slows it further */
    CONTEXT_STEP = 1024,
    USUAL_PER_HOST = 8,
    MOST_GPUS = 64,
    LEAST_USUAL_PERCENT = 80, /* of utilization */
    MOST_REFUTED = 4,         /* proposals that may fail in full before the search gives up */
};

/* What an operator would rather keep, in points. Only their order and rough proportions matter. */
static const double remedy_costs[LL_REMEDY_REPAIR] = {
    [LL_REMEDY_HIGHER_UTILIZATION] = 1,
    [LL_REMEDY_SMALLER_BATCH] = 2,
    [LL_REMEDY_EAGER] = 5,
    [LL_REMEDY_LONGER_ROPE] = 3,
    [LL_REMEDY_AUTOMATIC_CACHE_SIZE] = 1,
    [LL_REMEDY_NO_SPECULATION] = 5,
    [LL_REMEDY_FEWER_LORA_SLOTS] = 5,
    [LL_REMEDY_FP8_CACHE] = 4,
    [LL_REMEDY_TEXT_ONLY] = 6,
    [LL_REMEDY_FP8_WEIGHTS] = 6,
    [LL_REMEDY_OFFLOAD] = 26,
};
static const struct {
    double other_split, pipeline, fewer_copies, more_gpus, per_doubling_of_gpus;
    double shorter_default, per_halving_of_default, shorter_than_asked, per_halving_of_asked;
    double taking_room;
} costs = {0.5, 1, 3, 20, 5, 2, 3, 11, 3, 4};

typedef struct {
    enum {
        FIND_SPLITS,   /* of its GPUs */
        CHOOSE_TRADES, /* on its split */
        TUNE,          /* with its trades */
        SIZE_OFFLOAD,
        CONFIRM,
    } task;
    ll_variant variant;
    double cost;
    bool done;
} step;

typedef struct {
    ll_variant variant;
    const ll_case *judged;
} surveyed;

typedef struct {
    ll_variants all;
    ll_arena *arena; /* of the result */
    ll_fixes *out;
    LL_LIST(step) steps;
    LL_LIST(surveyed) surveys;
    LL_LIST(ll_remedy_set) given_up; /* by each fix so far */
    ll_failure_kind failure;         /* that is on record for the deployment */
    bool context_asked;
    bool leaves_room; /* its utilization is so low that the rest of the GPU must be meant for something else */
    uint64_t weights; /* of the whole model, roughly */
    uint64_t heads;   /* which tp must divide; 0 where the config has another name for them */
    size_t refuted;
} search;

static bool is_likely(const ll_case *judged)
{
    /* An engine that fits the context itself starts with any scrap of KV cache. */
    bool fitted = judged->candidate.options.context.kind == LL_CONTEXT_FITTED;
    uint64_t least = fitted ? ll_min(LEAST_USEFUL_CONTEXT, judged->forecast.model_limit) : 0;
    return judged->outlook.answer >= LL_OUTLOOK_LIKELY && ll_or(judged->outlook.max_context, 0) >= least;
}

static bool is_about_size(ll_warning_code code)
{
    return code == ll_warning_for(LL_WEIGHTS_EXCEED_CAPACITY) || code == ll_warning_for(LL_CONTEXT_EXCEEDS_CAPACITY) ||
           code == ll_warning_for(LL_CONTEXT_ABOVE_MODEL_LIMIT) || code == LL_WARN_UNLIKELY_TO_FIT ||
           code == LL_WARN_TOO_FEW_STATE_BLOCKS || code == LL_WARN_EXCEEDS_DEVICES;
}

static bool is_about_split(ll_warning_code code)
{
    return code == ll_warning_for(LL_SPLIT_INDIVISIBLE) || code == ll_warning_for(LL_QUANT_BLOCK_MISALIGNED) ||
           code == ll_warning_for(LL_TOO_FEW_DEVICES) || code == ll_warning_for(LL_TOPOLOGY_HAS_NO_RANKS);
}

static bool is_not_about_size(ll_warning_code code)
{
    return !is_about_size(code);
}

static bool is_foreseen(ll_warning_code code)
{
    return code != LL_WARN_LAUNCH_FAILED && code != LL_WARN_REHEARSAL_REJECTED;
}

static bool is_lasting(ll_warning_code code)
{
    return !is_about_size(code) && !is_about_split(code) && is_foreseen(code);
}

/* The texts of the causes, and of the warnings that fail a gate, whose code is wanted. */
static ll_strings objections(ll_arena *arena, const ll_row *row, bool (*wanted)(ll_warning_code))
{
    ll_strings texts = {0};
    LL_EACH (cause, row->causes)
        if (wanted(ll_warning_for(cause->code)))
            LL_PUSH(arena, texts, cause->text);
    LL_EACH (warning, row->warnings)
        if (warning->would_refuse && wanted(warning->code))
            LL_PUSH(arena, texts, warning->text);
    return texts;
}

static double context_cost(const search *s, uint64_t context)
{
    if (s->context_asked)
        return costs.shorter_than_asked + costs.per_halving_of_asked * log2((double)s->all.context / (double)context);
    double halvings = log2((double)ll_min(s->all.context, AMPLE_CONTEXT) / (double)context);
    return costs.shorter_default + costs.per_halving_of_default * fmax(halvings, 0);
}

static double cost_of(const search *s, const ll_variant *variant)
{
    const ll_variant before = ll_variant_unchanged(s->all.original);
    double cost = variant->context ? context_cost(s, variant->context) : 0;
    for (size_t kind = 0; kind < LL_COUNT(remedy_costs); kind++)
        cost += variant->remedies & BIT(kind) ? remedy_costs[kind] : 0;
    cost += s->leaves_room && variant->remedies & BIT(LL_REMEDY_HIGHER_UTILIZATION) ? costs.taking_room : 0;
    cost += variant->tp != before.tp || variant->pp != before.pp ? costs.other_split : 0;
    cost += variant->pp > before.pp ? costs.pipeline : 0;
    cost += variant->dp < before.dp ? costs.fewer_copies : 0;
    if (ll_variant_has_more_gpus(&s->all, variant))
        cost += costs.more_gpus + costs.per_doubling_of_gpus * log2((double)(variant->hosts * variant->per_host) /
                                                                    (double)ll_max(before.hosts * before.per_host, 1));
    return cost;
}

static void schedule(search *s, step next)
{
    next.cost = cost_of(s, &next.variant);
    LL_PUSH(s->all.arena, s->steps, next);
}

static ll_remedy_set gives_up(const search *s, const ll_variant *variant)
{
    ll_remedy_set room = s->leaves_room ? BIT(LL_REMEDY_HIGHER_UTILIZATION) : 0;
    return (variant->remedies & (TRADES | room | BIT(LL_REMEDY_OFFLOAD) | BIT(LL_REMEDY_EAGER))) |
           (variant->context ? SHORTER_CONTEXT : 0) | (ll_variant_has_more_gpus(&s->all, variant) ? MORE_GPUS : 0);
}

/* Whether a cheaper fix gives up only a part of what this one would. */
static bool is_needless(const search *s, const ll_variant *variant)
{
    LL_EACH (earlier, s->given_up)
        if (!(*earlier & ~gives_up(s, variant)))
            return true;
    return false;
}

static bool same_variant(const ll_variant *a, const ll_variant *b)
{
    return a->hosts == b->hosts && a->per_host == b->per_host && a->tp == b->tp && a->pp == b->pp && a->dp == b->dp &&
           a->remedies == b->remedies && a->context == b->context && a->offload_gib == b->offload_gib;
}

static ll_status survey(const ll_case **out, search *s, ll_variant variant)
{
    LL_EACH (earlier, s->surveys) {
        *out = earlier->judged;
        if (same_variant(&earlier->variant, &variant))
            return LL_OK;
    }
    LL_TRY(ll_variant_judge(out, &s->all, &variant, true));
    LL_PUSH(s->all.arena, s->surveys, (surveyed){variant, *out});
    return LL_OK;
}

static ll_variant with(ll_variant variant, ll_remedy_set remedies)
{
    variant.remedies |= remedies;
    return variant;
}

/* A shorter context that is likely and still of use; or 0. */
static uint64_t useful_context(const search *s, const ll_case *judged)
{
    uint64_t longest = ll_or(judged->outlook.max_context, 0);
    longest -= longest == judged->forecast.model_limit ? 0 : longest % CONTEXT_STEP;
    bool useful = longest >= ll_min(LEAST_USEFUL_CONTEXT, judged->forecast.model_limit);
    return useful && longest < s->all.context ? longest : 0;
}

static bool has_promise(const search *s, const ll_case *judged)
{
    return is_likely(judged) || useful_context(s, judged);
}

/* Proposes the least tuning that keeps the context, and a shorter context with each lesser amount. */
static ll_status tune(search *s, ll_variant variant)
{
    const ll_case *judged = NULL;
    ll_remedy_set tuning = s->all.available & TUNING;
    LL_TRY(survey(&judged, s, with(variant, tuning)));
    if (!has_promise(s, judged))
        return LL_OK;
    /* From none to all, adding the cheapest each time. */
    for (ll_remedy_set rest = tuning, added = 0;; added = rest & -rest, rest -= added) {
        variant.remedies |= added;
        LL_TRY(survey(&judged, s, variant));
        if (is_likely(judged))
            break;
        ll_variant shorter = variant;
        if ((shorter.context = useful_context(s, judged)))
            schedule(s, (step){CONFIRM, .variant = shorter});
        if (!rest)
            return LL_OK;
    }
    for (ll_remedy_set rest = variant.remedies & TUNING; rest & (rest - 1); rest &= rest - 1) {
        ll_variant without = variant;
        without.remedies -= rest & -rest;
        LL_TRY(survey(&judged, s, without));
        variant = is_likely(judged) ? without : variant;
    }
    schedule(s, (step){CONFIRM, .variant = variant});
    return LL_OK;
}

static ll_status choose_trades(search *s, ll_variant variant)
{
    bool more_gpus = ll_variant_has_more_gpus(&s->all, &variant);
    ll_remedy_set trades = s->all.available & (more_gpus ? NEEDED_TRADES : TRADES);
    const ll_case *utmost = NULL, *plain = NULL;
    if (s->all.available & BIT(LL_REMEDY_OFFLOAD) && !more_gpus)
        schedule(s, (step){SIZE_OFFLOAD, .variant = with(variant, BIT(LL_REMEDY_OFFLOAD))});
    LL_TRY(survey(&utmost, s, with(variant, trades | (s->all.available & TUNING))));
    LL_TRY(survey(&plain, s, variant));
    /* One trade may break a split that is sound without it, and then says nothing of the others. */
    if (!has_promise(s, utmost) && !has_promise(s, plain) &&
        !objections(s->all.arena, &utmost->row, is_not_about_size).count)
        return LL_OK;
    for (ll_remedy_set some = trades;; some = (some - 1) & trades) {
        schedule(s, (step){TUNE, .variant = with(variant, some)});
        if (!some)
            return LL_OK;
    }
}

/* At most half of the weights are offloaded, and of those what the KV cache turns out not to need is put back. */
static ll_status size_offload(search *s, ll_variant variant)
{
    const ll_case *judged = NULL;
    variant.offload_gib = s->weights / (variant.tp * variant.pp) / 2 / LL_GIB;
    variant.context = s->context_asked || s->all.context <= OFFLOAD_CONTEXT ? 0 : OFFLOAD_CONTEXT;
    if (!variant.offload_gib)
        return LL_OK;
    LL_TRY(survey(&judged, s, variant));
    if (!is_likely(judged))
        return LL_OK;
    ll_variant least = variant;
    uint64_t spare = ll_less(judged->forecast.kv_bytes.low, ll_or(judged->row.laws.context_bytes, 0));
    least.offload_gib = ll_max(ll_less(variant.offload_gib, ll_less(spare, LL_GIB / 2) / LL_GIB), 1);
    LL_TRY(survey(&judged, s, least));
    schedule(s, (step){CONFIRM, .variant = is_likely(judged) ? least : variant});
    return LL_OK;
}

/* Schedules the split if it divides, as it is or with what keeps experts or towers whole. */
static ll_status try_split(bool *divides, search *s, ll_variant variant)
{
    const ll_remedy_set experts = BIT(LL_REMEDY_EXPERT_PARALLEL), towers = BIT(LL_REMEDY_WHOLE_TOWERS);
    const ll_remedy_set aids[] = {0, experts, towers, experts | towers};
    const ll_case *judged = NULL;
    *divides = false;
    for (size_t i = 0; i < LL_COUNT(aids) && !*divides; i++) {
        if (aids[i] & ~s->all.available)
            continue;
        LL_TRY(survey(&judged, s, with(variant, aids[i])));
        if ((*divides = !objections(s->all.arena, &judged->row, is_about_split).count))
            schedule(s, (step){CHOOSE_TRADES, .variant = with(variant, aids[i])});
    }
    return LL_OK;
}

/* The widest tp within a host, with pipeline stages over the rest; if that leaves GPUs idle, also one that does not. */
static ll_status try_splits(search *s, ll_variant variant)
{
    uint64_t gpus = variant.hosts * variant.per_host / variant.dp;
    bool found = false, divides = false;
    for (uint64_t tp = ll_min(ll_min(gpus, variant.per_host), MOST_GPUS); tp > 0; tp--) {
        variant.tp = tp;
        variant.pp = gpus / tp;
        if (s->heads % tp || ((found || variant.hosts > 1) && gpus % tp))
            continue;
        LL_TRY(try_split(&divides, s, variant));
        if (divides && gpus % tp == 0)
            return LL_OK;
        found |= divides;
    }
    /* The model may have no pipeline stages. */
    variant.pp = 1;
    for (variant.tp = ll_min(gpus, MOST_GPUS); variant.tp > 0 && !found; variant.tp--)
        LL_TRY(s->heads % variant.tp ? LL_OK : try_split(&found, s, variant));
    return LL_OK;
}

/* The next shape that can be rented: 1, 2, 4 or 8 GPUs, and then whole hosts. */
static bool grow(const search *s, ll_variant *variant)
{
    const ll_case *one = s->all.original;
    const ll_device *device = one->row.device;
    bool named = device->strength == LL_REPORTED || ll_catalog_find(&s->all.job->rulebook->catalog, device->name);
    if (!named || device->mixed || device->profile || device->mig == LL_MIG_ON || one->candidate.options.nodes.known)
        return false;
    uint64_t most = device->unified_memory ? 1 : USUAL_PER_HOST, larger = 1;
    LL_EACH (node, one->candidate.allotments)
        most = node->portion == LL_GPU_WHOLE ? ll_min(most, ll_or(node->node_gpus, most)) : 1;
    while (larger <= variant->per_host)
        larger *= 2;
    if (variant->hosts == 1 && larger <= most)
        variant->per_host = larger;
    else if (one->request.container.spec) /* a manifest for several hosts is another kind of object */
        return false;
    else
        variant->hosts += variant->hosts < 4 ? 1 : 2;
    return variant->per_host && variant->hosts * variant->per_host <= (most == 1 ? USUAL_PER_HOST : MOST_GPUS);
}

static ll_status find_splits(search *s, ll_variant variant)
{
    const ll_variant own = variant;
    uint64_t gpus = variant.hosts * variant.per_host, ranks = own.tp * own.pp * own.dp;
    bool more_gpus = ll_variant_has_more_gpus(&s->all, &variant), divides = false;
    if (grow(s, &variant))
        schedule(s, (step){FIND_SPLITS, .variant = variant});
    if (!gpus || (more_gpus && s->weights / gpus > s->all.original->row.device->capacity.high))
        return LL_OK;
    if (!more_gpus || ranks == gpus)
        LL_TRY(try_split(&divides, s, own));
    if (gpus % own.dp == 0 && !(divides && ranks == gpus))
        LL_TRY(try_splits(s, own));
    variant = own;
    variant.dp = 1;
    return own.dp > 1 ? try_splits(s, variant) : LL_OK;
}

static ll_status confirm(search *s, ll_variant variant)
{
    const ll_case *judged = NULL;
    ll_fix fix;
    /* Some checks are made only once the context fits, and a survey finds them at less cost. */
    LL_TRY(survey(&judged, s, variant));
    if (!is_likely(judged))
        return LL_OK;
    LL_TRY(ll_variant_judge(&judged, &s->all, &variant, false));
    if (is_likely(judged)) {
        LL_TRY(ll_variant_write(&fix, s->arena, &s->all, &variant, judged));
        LL_PUSH(s->arena, s->out->options, fix);
        LL_PUSH(s->all.arena, s->given_up, gives_up(s, &variant));
        return LL_OK;
    }
    s->refuted++;
    uint64_t shorter = useful_context(s, judged);
    ll_remedy_set unused = s->all.available & TUNING & ~variant.remedies;
    if (unused)
        schedule(s, (step){CONFIRM, .variant = with(variant, unused & -unused)});
    if (shorter && shorter != variant.context) {
        variant.context = shorter;
        schedule(s, (step){CONFIRM, .variant = variant});
    }
    return LL_OK;
}

static ll_status take_steps(search *s, size_t most)
{
    schedule(s, (step){FIND_SPLITS, .variant = ll_variant_unchanged(s->all.original)});
    while (s->out->options.count < most && s->refuted < MOST_REFUTED) {
        step *cheapest = NULL;
        LL_EACH (each, s->steps)
            if (!each->done && (!cheapest || each->cost < cheapest->cost))
                cheapest = each;
        if (!cheapest)
            break;
        cheapest->done = true;
        const step next = *cheapest;
        if (is_needless(s, &next.variant))
            continue;
        LL_TRY(next.task == FIND_SPLITS     ? find_splits(s, next.variant)
               : next.task == CHOOSE_TRADES ? choose_trades(s, next.variant)
               : next.task == TUNE          ? tune(s, next.variant)
               : next.task == SIZE_OFFLOAD  ? size_offload(s, next.variant)
                                            : confirm(s, next.variant));
    }
    return ll_arena_status(s->all.arena);
}

/* How a launch or a log of this very deployment failed, unless its surroundings were to blame. */
static ll_failure_kind known_failure(ll_arena *arena, const ll_case *one)
{
    bool failed = one->row.standing == LL_MEASURED_INCOMPATIBLE;
    LL_EACH (warning, one->row.warnings)
        failed |= (warning->code == LL_WARN_LAUNCH_FAILED || warning->code == LL_WARN_REHEARSAL_REJECTED) &&
                  warning->would_refuse;
    LL_EACH (match, one->row.launches) {
        if (!failed || match->differs & ~(unsigned)LL_UNKNOWN_DIFFERENCES || match->launch->form > LL_LAUNCH_FAILED)
            continue;
        const char *name = ll_swap(arena, match->launch->failure.kind, '-', '_');
        for (ll_failure_kind kind = LL_FAILURE_NONE + 1; kind < LL_FAILURE_COUNT; kind++)
            if (ll_equal(name, ll_failure_name(kind)) && ll_failure_blame(kind) != LL_BLAME_ENVIRONMENT)
                return kind;
    }
    if (one->forecast.failed_before)
        return one->forecast.failed_before->run->failure.kind;
    return failed ? LL_FAILURE_OTHER : LL_FAILURE_NONE;
}

static bool is_out_of_memory(ll_failure_kind kind)
{
    return kind == LL_FAILURE_OOM || kind == LL_FAILURE_OOM_AFTER_KV;
}

static ll_remedies remedies_for(const search *s, const ll_case *judged)
{
    ll_remedy_subject subject = {&judged->row.laws, &judged->row.warnings,
                                 .ran_out_of_memory = is_out_of_memory(s->failure)};
    ll_remedies remedies;
    if (judged->forecast.made && judged->forecast.longest_context.low >= ll_or(judged->row.laws.context, UINT64_MAX))
        subject.likely_states = judged->forecast.likely_states;
    LL_EACH (warning, judged->row.warnings)
        subject.shares_gpu |= warning->code == LL_WARN_GPUS_SHARED || warning->code == LL_WARN_DEVICE_IN_USE;
    ll_engines[judged->candidate.options.server]->remedies(&remedies, s->all.arena, &subject);
    return remedies;
}

/* Keeps the first repair that removes an objection, and gives the case that results; NULL if there is none. */
static ll_status repair_one(const ll_case **out, search *s, const ll_case *before)
{
    ll_arena *arena = s->all.arena;
    ll_remedies remedies = remedies_for(s, before);
    const ll_variant unchanged = ll_variant_unchanged(s->all.original);
    const char *valued = ll_settings_get(&s->all.original->request.flags, LL_VALUED_SWITCH);
    if (valued) {
        ll_remedy rewritten = {.kind = LL_REMEDY_REPAIR};
        LL_PUSH(arena, rewritten.flags,
                (ll_setting){valued, ll_settings_get(&before->candidate.options.given, valued)});
        LL_PUSH(arena, remedies, rewritten);
    }
    LL_EACH (remedy, remedies) {
        if (remedy->kind != LL_REMEDY_REPAIR)
            continue;
        LL_PUSH(arena, s->all.repairs, *remedy);
        LL_TRY(ll_arena_status(arena));
        LL_TRY(ll_variant_judge(out, &s->all, &unchanged, true));
        if ((*out)->row.laws.stages && objections(arena, &(*out)->row, is_not_about_size).count <
                                           objections(arena, &before->row, is_not_about_size).count)
            return LL_OK;
        s->all.repairs.count--;
    }
    *out = NULL;
    return LL_OK;
}

static void take_offers(search *s, const ll_case *repaired)
{
    const struct ll_deployed *container = s->all.original->request.container.spec;
    ll_remedies remedies = remedies_for(s, repaired);
    LL_EACH (remedy, remedies) {
        if (remedy->kind == LL_REMEDY_PRECAUTION)
            LL_PUSH(s->all.arena, s->all.repairs, *remedy);
        if (remedy->kind < LL_REMEDY_REPAIR) {
            s->all.offered[remedy->kind] = *remedy;
            s->all.available |= BIT(remedy->kind);
        }
    }
    if (container && container->resources.memory_limit.known) /* which was not chosen to hold weights */
        s->all.available &= ~BIT(LL_REMEDY_OFFLOAD);
    s->all.context = ll_or(repaired->row.laws.context, 0);
    s->heads = ll_or(ll_config_count(&repaired->row.contents.config, "num_attention_heads"), 0);
    s->leaves_room =
        repaired->row.utilization.numerator * 100 < repaired->row.utilization.denominator * LEAST_USUAL_PERCENT;
    s->context_asked = repaired->candidate.options.context.kind == LL_CONTEXT_GIVEN;
    LL_EACH (rank, repaired->row.laws.ranks)
        s->weights += rank->floor_bytes / repaired->row.split.dp;
}

/*
 * A recorded failure stops counting after any change at all, so a trivial one would pass for a fix. The search goes on
 * only where its changes bear on that failure: it was a lack of memory, or of a kind that is foreseen here too.
 */
static bool understands_failure(const search *s)
{
    const ll_case *one = s->all.original;
    switch (s->failure) {
    case LL_FAILURE_NONE:
    case LL_FAILURE_OOM:
    case LL_FAILURE_OOM_AFTER_KV:
        return true;
    case LL_FAILURE_CONTEXT_LIMIT:
    case LL_FAILURE_CONTEXT_CACHE:
    case LL_FAILURE_NO_CACHE:
    case LL_FAILURE_STATE_CACHE:
        return objections(s->all.arena, &one->row, is_about_size).count ||
               (one->forecast.made && one->forecast.fits != LL_FITS_LIKELY);
    case LL_FAILURE_VOCABULARY_SPLIT:
    case LL_FAILURE_SPLIT:
    case LL_FAILURE_BLOCK_ALIGNMENT:
    case LL_FAILURE_DTYPE:
    case LL_FAILURE_QUANTIZATION:
    case LL_FAILURE_TENSORS:
    case LL_FAILURE_ARGUMENTS:
    case LL_FAILURE_OPTIONS:
        return objections(s->all.arena, &one->row, is_not_about_size).count;
    default:
        return false;
    }
}

static bool is_unsure_at_any_size(const ll_case *judged)
{
    const ll_forecast *forecast = &judged->forecast;
    return judged->outlook.answer == LL_OUTLOOK_UNSURE && !judged->outlook.max_context.known &&
           (forecast->fits == LL_FITS_LIKELY || forecast->uncounted || !forecast->in_tokens);
}

static const char *why_none(const search *s, const ll_case *repaired)
{
    const ll_outlook *own = &s->all.original->outlook;
    ll_strings lasting = objections(s->all.arena, &repaired->row, is_lasting);
    LL_EACH (cause, repaired->row.causes)
        if (is_lasting(ll_warning_for(cause->code)) && cause->fix)
            return ll_format(s->arena, "No change of flags removes this problem. %s What to do: %s.", cause->text,
                             cause->fix);
    if (lasting.count)
        return ll_format(s->arena, "No change of flags removes this problem. %s", lasting.items[0]);
    ll_strings foreseen = objections(s->all.arena, &s->all.original->row, is_foreseen);
    LL_EACH (finding, s->all.original->row.findings) {
        if (finding->question != LL_Q_ENGINE_LOADS || !ll_finding_rules_out(finding) || understands_failure(s))
            continue;
        if (foreseen.count)
            return ll_format(s->arena, "A rehearsal was rejected. Mend this, which may be why, and rehearse again. %s",
                             foreseen.items[0]);
        return ll_format(s->arena, "No change is known to mend this: %s", finding->detail);
    }
    if (!understands_failure(s))
        return "A recorded test or log of it failed in a way that these changes do not address. `loadline why` reads "
               "the engine's log.";
    LL_EACH (each, s->surveys)
        if (is_unsure_at_any_size(each->judged))
            return ll_format(s->arena, "No change can be shown to work. %s", each->judged->outlook.why);
    if (!s->steps.count || !repaired->row.device)
        return ll_format(s->arena, "No change can be shown to work. %s",
                         repaired->outlook.answer == LL_OUTLOOK_UNSURE || !own->why ? repaired->outlook.why : own->why);
    return ll_format(s->arena,
                     "None of the changes that were tried makes it likely to start with a useful context on %s. Try a "
                     "GPU with more memory or a smaller checkpoint; `loadline plan` compares GPUs.",
                     repaired->row.device->name);
}

static ll_status run(search *s, size_t most)
{
    const ll_case *one = s->all.original, *repaired = one, *better = NULL;
    s->failure = known_failure(s->all.arena, one);
    if (one->row.laws_fall_short) {
        s->out->why_none = "Only a rehearsal can count this deployment's memory, and it counts for its own flags and "
                           "GPUs alone. Change them, and rehearse again.";
        return LL_OK;
    }
    if (ll_engines[one->candidate.options.server]->remedies && one->row.device)
        LL_TRY(survey(&repaired, s, ll_variant_unchanged(one)));
    if (repaired != one && repaired->row.laws.stages) {
        for (better = repaired; better;) {
            repaired = better;
            LL_TRY(repair_one(&better, s, repaired));
        }
        s->surveys.count = 0;
        take_offers(s, repaired);
        if (!objections(s->all.arena, &repaired->row, is_lasting).count && understands_failure(s))
            LL_TRY(take_steps(s, most));
    }
    s->out->why_none = s->out->options.count ? NULL : why_none(s, repaired);
    return ll_arena_status(s->arena);
}

ll_status ll_fixes_find(ll_fixes *out, ll_arena *arena, ll_judging *job, const ll_case *one, size_t most)
{
    search s = {.all = {.job = job, .original = one}, .arena = arena, .out = out};
    *out = (ll_fixes){.searched = one->outlook.answer < LL_OUTLOOK_LIKELY};
    if (!out->searched)
        return LL_OK;
    LL_TRY(ll_arena_new(&s.all.arena));
    ll_status status = run(&s, most);
    ll_arena_free(s.all.arena);
    return status;
}
