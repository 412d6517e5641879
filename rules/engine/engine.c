/* Chooses whose laws apply, and decides which of their findings refuse and which only warn. */
#include "rules/engine/engine.h"

#include "rules/engine/runner.h"
#include "rules/engine/trial.h"
#include "rules/engine/version.h"

typedef enum {
    LAWS_NONE,
    LAWS_ADVISE,
    LAWS_BIND,
    LAWS_COMMON, /* only what holds in every profile refuses */
} authority;

struct ll_engine {
    ll_arena *arena;
    ll_engine_subject subject;
    ll_shape shape;
    ll_effects effects;
    const ll_profiles *profiles;
    ll_release_model *candidates; /* one a profile, made when first needed */

    authority authority;
    const ll_release_model *chosen; /* behind the figures; NULL under LAWS_NONE */
    const char *why_advisory;
    ll_assessment common; /* the warnings, assumptions and registry answer of every topology */
};

/* Its model is NULL where the release has no law for the architecture. */
static ll_status candidate_at(const ll_release_model **out, ll_engine *engine, size_t index)
{
    ll_release_model *candidate = &engine->candidates[index];
    *out = candidate;
    if (candidate->subject)
        return LL_OK;
    *candidate = (ll_release_model){&engine->subject, &engine->shape, ll_profiles_at(engine->profiles, index), NULL,
                                    !engine->effects.voided_by[LL_SCOPE_BLOCKS]};
    const ll_model *next = index + 1 < ll_profiles_count(engine->profiles) ? candidate[1].model : NULL;
    if (next)
        return ll_model_resort(&candidate->model, engine->arena, next, candidate->profile);
    return ll_model_sort(&candidate->model, engine->arena, &engine->subject, &engine->shape, candidate->profile);
}

static bool registers(const ll_engine *engine, ll_profile profile)
{
    return ll_law_has(ll_profile_law(profile, "architectures"), engine->shape.architecture);
}

static ll_status choose(ll_engine *engine, ll_profile profile, authority wanted)
{
    const ll_release_model *candidate = NULL;
    LL_TRY(candidate_at(&candidate, engine, profile.index));
    if (candidate->model) {
        engine->chosen = candidate;
        engine->authority = wanted;
    }
    return LL_OK;
}

static void note_new_utilization(ll_engine *engine)
{
    const ll_options *options = engine->subject.options;
    ll_profile since = ll_profiles_newest(engine->profiles), before = since;
    ll_basis basis = {0};
    ll_ratio newest = ll_utilization(&basis, since, options), older = newest;
    while (before.index > 0 && older.numerator == newest.numerator) {
        since = before;
        before.index--;
        older = ll_utilization(&basis, before, options);
    }
    if (older.numerator != newest.numerator)
        LL_PUSH(engine->arena, engine->common.assumptions,
                ll_format(engine->arena, "Utilization %s is the default only from vLLM %s. Just before, it was %s.",
                          ll_ratio_text(engine->arena, newest), ll_profile_release(since),
                          ll_ratio_text(engine->arena, older)));
}

static ll_status choose_without_runtime(ll_engine *engine)
{
    ll_profile profile = ll_profiles_newest(engine->profiles);
    while (profile.index > 0 && !registers(engine, profile))
        profile.index--;
    LL_TRY(choose(engine, profile, LAWS_COMMON));
    if (engine->chosen)
        LL_PUSH(engine->arena, engine->common.assumptions,
                ll_format(
                    engine->arena, "No runtime was given: the figures are vLLM %s's, %s.", ll_profile_release(profile),
                    engine->subject.surveying ? "and so are the checks"
                                              : "but the weights are the median of the profiled releases that have the "
                                                "architecture. The floor and any cause hold in them all"));
    note_new_utilization(engine);
    return LL_OK;
}

static void note_unregistered(ll_engine *engine, ll_profile profile)
{
    ll_profile later = profile;
    while (later.index + 1 < ll_profiles_count(engine->profiles) && !registers(engine, later))
        later.index++;
    const char *since =
        registers(engine, later) ? ll_format(engine->arena, " vLLM %s has one.", ll_profile_release(later)) : "";
    ll_warn(&engine->common.warnings, engine->arena, "architecture-unregistered",
            "vLLM %s has no model class for '%s', so only its Transformers fallback or a plugin could serve it.%s",
            ll_profile_release(profile), engine->shape.architecture, since);
}

/* An installed runtime may have a newer library than its release asks for, so there a probe answers instead. */
static void note_unreadable_config(ll_engine *engine, ll_profile profile)
{
    const char *type = engine->shape.model_type;
    if (engine->subject.installed || json_object_get(engine->subject.config->root, "auto_map") ||
        !ll_law_has(ll_profile_law(profile, "config.too-new"), type))
        return;
    const char *text = ll_format(engine->arena,
                                 "vLLM %s installs transformers 4, which cannot read the model type '%s'. Install "
                                 "transformers 5 over it, or use a later release.",
                                 ll_profile_release(profile), type);
    LL_PUSH(engine->arena, engine->common.warnings, (ll_warning){"config-type-unknown", text, .would_refuse = true});
}

static ll_status choose_release(ll_engine *engine, ll_profile profile)
{
    bool registered = registers(engine, profile);
    if (*engine->shape.architecture) {
        engine->common.release = ll_profile_release(profile);
        engine->common.registry = registered ? LL_REGISTRY_HAS : LL_REGISTRY_LACKS;
        if (!registered)
            note_unregistered(engine, profile);
    }
    note_unreadable_config(engine, profile);
    ll_warn_of_absent_flags(&engine->common.warnings, engine->arena, profile, engine->subject.options);
    return choose(engine, profile, LAWS_BIND);
}

static ll_status choose_nearest(ll_engine *engine, ll_engine_version version, bool profiled)
{
    ll_profile profile = ll_profiles_nearest(engine->profiles, version.release);
    /* A build between two releases may already have the next one's models. */
    if (!version.exact && !registers(engine, profile) && profile.index + 1 < ll_profiles_count(engine->profiles))
        profile.index++;
    LL_TRY(choose(engine, profile, LAWS_ADVISE));
    const char *what = !version.exact ? "is not a stock release" : profiled ? "is only claimed" : "has no profile";
    engine->why_advisory =
        ll_format(engine->arena, "by vLLM %s's laws, which only advise", ll_profile_release(profile));
    if (engine->chosen)
        ll_warn(&engine->common.warnings, engine->arena, "laws-advisory",
                "vLLM %s %s, so the figures are from the laws of %s, which advise and cannot refuse.",
                engine->subject.laws.version, what, ll_profile_release(profile));
    return LL_OK;
}

static ll_status choose_laws(ll_engine *engine)
{
    const ll_law_source *laws = &engine->subject.laws;
    ll_engine_version version = ll_engine_version_read(engine->arena, laws->version);
    ll_profile profile;
    bool profiled = version.exact && ll_profiles_find(&profile, engine->profiles, version.release);
    if (laws->kind == LL_LAWS_UNSPECIFIED) {
        LL_TRY(choose_without_runtime(engine));
    } else if (!version.release) {
        ll_warn(&engine->common.warnings, engine->arena, "placement-owed",
                "The runtime's version, %s, names no release, so no laws apply and placement is owed.",
                laws->version ? laws->version : "unknown");
        return LL_OK;
    } else {
        LL_TRY(profiled && laws->kind == LL_LAWS_STOCK ? choose_release(engine, profile)
                                                       : choose_nearest(engine, version, profiled));
    }
    if (!engine->chosen)
        ll_warn(&engine->common.warnings, engine->arena, "placement-owed", "No law places %s%s, so placement is owed.",
                *engine->shape.architecture ? "the tensors of " : "a checkpoint that names no architecture",
                engine->shape.architecture);
    return LL_OK;
}

static bool has_native_copy(const ll_engine_subject *subject)
{
    LL_EACH (name, subject->set_aside)
        if (ll_starts_with(*name, "consolidated"))
            return true;
    return false;
}

/* A file that is not read gives the limit, and so the default context too. */
static void doubt_length(ll_engine *engine, const char *file)
{
    engine->effects.voided_by[LL_SCOPE_LENGTH] = file;
    if (engine->subject.options->context.kind == LL_CONTEXT_DEFAULT)
        engine->effects.voided_by[LL_SCOPE_CACHE] = ll_format(engine->arena, "the length in %s", file);
}

static void note_sentence_files(ll_engine *engine, ll_profile profile)
{
    const char *file = ll_runner_length_file(&engine->subject);
    if (ll_runner_of(&(ll_basis){0}, profile, &engine->subject) == LL_POOLS_BY_FILE)
        LL_PUSH(engine->arena, engine->common.assumptions,
                "Its modules.json is taken to name a pooling module, so vLLM serves embeddings and loads no head. "
                "With --runner generate it would generate.");
    if (!file)
        return;
    LL_PUSH(engine->arena, engine->common.assumptions,
            ll_format(engine->arena, "vLLM takes the context limit from %s. The one shown is config.json's.", file));
    doubt_length(engine, file);
}

/* Mistral's repositories hold one model in two formats, and the two configs do not always give the same length. */
static void note_native_config(ll_engine *engine, ll_profile profile)
{
    const ll_options *options = engine->subject.options;
    const char *format = ll_settings_get(&options->other, "config-format");
    bool preferred = has_native_copy(&engine->subject) && ll_law_yes(ll_profile_law(profile, "config.native-first"));
    if (!ll_equal(format, "mistral") && (ll_equal(format, "hf") || !preferred))
        return;
    LL_PUSH(engine->arena, engine->common.assumptions,
            "vLLM reads Mistral's params.json here. It is taken to describe the same model as config.json, but perhaps "
            "with another length.");
    doubt_length(engine, "params.json");
}

/* The options as the runtime's nearest release reads them, and what that release's defaults are. */
static void read_options(ll_engine *engine)
{
    ll_engine_subject *subject = &engine->subject;
    ll_engine_version version = ll_engine_version_read(engine->arena, subject->laws.version);
    ll_profile profile =
        version.release ? ll_profiles_nearest(engine->profiles, version.release) : ll_profiles_newest(engine->profiles);
    if (subject->options->without_config_false && ll_law_is(ll_profile_law(profile, "flags.config-false"), "dropped")) {
        subject->options = subject->options->without_config_false;
        LL_PUSH(engine->arena, engine->common.assumptions,
                ll_format(engine->arena,
                          "vLLM %s drops `false` from a --config file, so those flags keep their defaults. "
                          "Write `no-FLAG: true` instead.",
                          ll_profile_release(profile)));
    }
    if (subject->options->rope_scaling &&
        (!version.release || ll_law_has(ll_profile_law(profile, "flags"), "rope-scaling")))
        ll_shape_set_ropes(&engine->shape, subject->options->rope_scaling);
    engine->effects = ll_effects_of(engine->arena, engine->profiles, subject->options);
    ll_effects_add_method(&engine->effects, engine->arena, engine->profiles, subject->options, subject->quant);
    note_native_config(engine, profile);
    note_sentence_files(engine, profile);
    ll_basis basis = {0};
    if (version.release || subject->laws.kind == LL_LAWS_UNSPECIFIED)
        engine->common.utilization = ll_utilization(&basis, profile, subject->options);
}

/* A config that is not this checkpoint's gives wrong shapes, and nothing may be refused for those. */
static void distrust_config(ll_engine *engine)
{
    const char *contradiction = ll_model_contradiction(engine->arena, engine->chosen->model);
    if (!contradiction)
        return;
    ll_warn(&engine->common.warnings, engine->arena, "config-contradicts-weights",
            "%s The engine should fail to load this, and the figures mean little.", contradiction);
    for (size_t scope = 0; scope < LL_SCOPE_COUNT; scope++)
        engine->effects.voided_by[scope] = "the checkpoint's own config";
}

ll_status ll_engine_open(ll_engine **out, ll_arena *arena, const ll_engine_subject *subject)
{
    ll_engine *engine = ll_arena_alloc(arena, 1, sizeof *engine);
    if (!engine)
        return ll_fail_memory();
    *engine = (ll_engine){.arena = arena, .subject = *subject};
    LL_TRY(ll_profiles_load(&engine->profiles, arena));
    engine->candidates = ll_arena_alloc(arena, ll_profiles_count(engine->profiles), sizeof *engine->candidates);
    if (!engine->candidates)
        return ll_fail_memory();
    LL_TRY_IN(ll_shape_read(&engine->shape, arena, engine->profiles, subject->config), "config.json");
    read_options(engine);

    LL_TRY(choose_laws(engine));
    if (engine->chosen) {
        LL_EACH (warning, engine->effects.warnings)
            LL_PUSH(arena, engine->common.warnings, *warning);
        ll_model_warn(&engine->common.warnings, arena, engine->chosen->model);
        distrust_config(engine);
    }
    *out = engine;
    return ll_arena_status(arena);
}

/* Why a finding cannot refuse even in its own release, or NULL. */
static const char *doubt_about(const ll_engine *engine, const ll_startup *start, const ll_obstacle *obstacle)
{
    ll_cause_code code = obstacle->cause.code;
    bool rests_on_device = obstacle->scope >= LL_SCOPE_WEIGHTS ||
                           (obstacle->scope == LL_SCOPE_KERNELS && code != LL_QUANTIZATION_UNSUPPORTED);
    if (engine->effects.voided_by[obstacle->scope])
        return ll_format(start->arena, "%s could change this", engine->effects.voided_by[obstacle->scope]);
    if (obstacle->basis.unchecked)
        return ll_format(start->arena, "the law %s is unchecked for this in vLLM %s", obstacle->basis.unchecked,
                         ll_profile_release(start->profile));
    if (rests_on_device && !ll_strength_decides(start->device->strength))
        return "the device's figures are neither cited nor measured";
    return NULL;
}

/* Where the weights alone do not fit, no context does either. */
static bool implies(ll_cause_code found, ll_cause_code code)
{
    return found == code || (found == LL_WEIGHTS_EXCEED_CAPACITY && code == LL_CONTEXT_EXCEEDS_CAPACITY);
}

static bool refuses_with(const ll_engine *engine, const ll_trial *trial, ll_cause_code code)
{
    LL_EACH (obstacle, trial->start.obstacles)
        if (implies(obstacle->cause.code, code) && !doubt_about(engine, &trial->start, obstacle))
            return true;
    return false;
}

/* Gives a doubt to each finding that some other release does not share. */
static ll_status compare_releases(const char **doubts, ll_engine *engine, const ll_startup *start)
{
    size_t open = 0;
    for (size_t i = 0; i < start->obstacles.count; i++)
        open += !doubts[i];
    for (size_t index = start->profile.index; index-- > 0 && open;) {
        ll_profile profile = ll_profiles_at(engine->profiles, index);
        if (!registers(engine, profile))
            continue;
        const ll_release_model *other = NULL;
        ll_trial trial = {0};
        LL_TRY(candidate_at(&other, engine, index));
        if (other->model)
            LL_TRY(ll_trial_run(&trial, start->arena, other, start->device, start->split));
        for (size_t i = 0; i < start->obstacles.count; i++) {
            if (!doubts[i] && !refuses_with(engine, &trial, start->obstacles.items[i].cause.code)) {
                doubts[i] = ll_format(start->arena, "in vLLM %s, but not known to hold in %s: name the runtime",
                                      ll_profile_release(start->profile), ll_profile_release(profile));
                open--;
            }
        }
    }
    return LL_OK;
}

static ll_status add_cause(ll_assessment *out, ll_arena *arena, const ll_engine *engine, const ll_obstacle *obstacle)
{
    const ll_cause *cause = &obstacle->cause;
    if (obstacle->scope < LL_SCOPE_WEIGHTS)
        return ll_refuse(&out->causes, arena, cause->code, cause->text, cause->fix);
    return ll_refuse_capacity(&out->causes, arena, cause->code, cause->floor, cause->ceiling,
                              &engine->subject.census->layout->digest, cause->text, cause->fix);
}

static ll_status judge(ll_assessment *out, ll_engine *engine, const ll_startup *start)
{
    size_t count = start->obstacles.count;
    const char **doubts = ll_arena_alloc(start->arena, count + 1, sizeof *doubts);
    if (!doubts)
        return ll_fail_memory();
    for (size_t i = 0; i < count; i++)
        doubts[i] = engine->authority == LAWS_ADVISE ? engine->why_advisory
                                                     : doubt_about(engine, start, &start->obstacles.items[i]);
    if (engine->authority == LAWS_COMMON && !engine->subject.surveying)
        LL_TRY(compare_releases(doubts, engine, start));
    for (size_t i = 0; i < count; i++) {
        if (doubts[i])
            ll_warn_instead(&out->warnings, start->arena, &start->obstacles.items[i].cause, doubts[i]);
        else
            LL_TRY(add_cause(out, start->arena, engine, &start->obstacles.items[i]));
    }
    return LL_OK;
}

/* The floor that holds in every release that has the architecture, and the median of their weights. */
static ll_status pool_releases(ll_trial *trial, ll_engine *engine)
{
    ll_arena *arena = trial->start.arena;
    ll_placements all = {0};
    LL_PUSH(arena, all, trial->placement);
    for (size_t index = trial->start.profile.index; index-- > 0;) {
        const ll_release_model *other = NULL;
        LL_TRY(candidate_at(&other, engine, index));
        if (!other->model)
            continue;
        ll_placement placement;
        LL_TRY(ll_place_bytes(&placement, arena, other->model, &trial->deployment));
        LL_PUSH(arena, all, placement);
    }
    return ll_placement_pool(&trial->placement, arena, &all);
}

static void copy_figures(ll_assessment *out, ll_arena *arena, const ll_engine *engine, const ll_trial *trial)
{
    out->release = ll_profile_release(trial->start.profile);
    out->utilization = trial->utilization;
    out->context = ll_some(trial->start.context);
    out->binding = engine->authority == LAWS_BIND && !trial->placement.basis.unchecked &&
                   !engine->effects.voided_by[LL_SCOPE_WEIGHTS];
    for (uint64_t rank = 0; rank < ll_split_ranks(&trial->start.split); rank++)
        LL_PUSH(arena, out->ranks, ll_placement_rank(&trial->placement, rank));
    if (engine->subject.options->context.kind == LL_CONTEXT_FITTED && trial->context_ceiling.known)
        LL_PUSH(arena, out->assumptions,
                "The engine will fit the context itself. The one shown is a bound, and it may choose a shorter one.");
    out->bytes_per_token = trial->bytes_per_token;
    out->context_bytes = trial->context_bytes;
    out->context_ceiling = trial->context_ceiling;
    out->request_ceiling = trial->request_ceiling;
    LL_EACH (warning, trial->start.warnings)
        LL_PUSH(arena, out->warnings, *warning);
}

ll_status ll_engine_assess(ll_assessment *out, ll_arena *arena, ll_engine *engine, const ll_device *device,
                           const ll_split_sizes *split)
{
    static const ll_device unknown_device = {.name = "the device"};
    *out = (ll_assessment){.registry = engine->common.registry,
                           .release = engine->common.release,
                           .utilization = engine->common.utilization};
    LL_EACH (warning, engine->common.warnings)
        LL_PUSH(arena, out->warnings, *warning);
    LL_EACH (assumption, engine->common.assumptions)
        LL_PUSH(arena, out->assumptions, *assumption);
    if (engine->authority == LAWS_NONE)
        return ll_arena_status(arena);

    ll_trial trial;
    LL_TRY(ll_trial_run(&trial, arena, engine->chosen, device ? device : &unknown_device, *split));
    if (!engine->subject.surveying)
        LL_TRY(ll_trial_find_fixes(&trial, engine->chosen));
    LL_TRY(judge(out, engine, &trial.start));
    if (engine->authority == LAWS_COMMON && !engine->subject.surveying)
        LL_TRY(pool_releases(&trial, engine));
    copy_figures(out, arena, engine, &trial);
    ll_trial *kept = ll_arena_alloc(arena, 1, sizeof *kept);
    if (kept)
        *kept = trial;
    out->trial = kept;
    LL_TRY(ll_arena_status(engine->arena));
    return ll_arena_status(arena);
}
