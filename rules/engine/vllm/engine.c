/* Chooses whose laws apply, and reads the options as that release does. */
#include "rules/engine/version.h"
#include "rules/engine/vllm/choice.h"
#include "rules/engine/vllm/draft.h"
#include "rules/engine/vllm/law_table.h"
#include "rules/engine/vllm/loader.h"
#include "rules/engine/vllm/names.h"
#include "rules/engine/vllm/runner.h"

#include <string.h>

ll_status ll_vllm_candidate(const ll_release_model **out, ll_vllm_laws *engine, size_t index)
{
    ll_release_model *candidate = &engine->candidates[index];
    *out = candidate;
    if (candidate->subject)
        return LL_OK;
    *candidate = (ll_release_model){&engine->subject,
                                    &engine->shape,
                                    ll_profiles_at(engine->profiles, index),
                                    NULL,
                                    !engine->effects.chooses_kernels,
                                    engine->loading};
    const ll_model *next = index + 1 < ll_profiles_count(engine->profiles) ? candidate[1].model : NULL;
    if (next)
        return ll_model_resort(&candidate->model, engine->arena, next, candidate->profile);
    return ll_model_sort(&candidate->model, engine->arena, &engine->subject, &engine->shape, candidate->profile);
}

bool ll_vllm_registers(const ll_vllm_laws *engine, ll_profile profile)
{
    return ll_law_has(ll_profile_law(profile, LL_LAW_ARCHITECTURES), engine->shape.architecture);
}

static ll_status choose(ll_vllm_laws *engine, ll_profile profile, ll_authority wanted)
{
    const ll_release_model *candidate = NULL;
    LL_TRY(ll_vllm_candidate(&candidate, engine, profile.index));
    if (candidate->model) {
        engine->chosen = candidate;
        engine->authority = wanted;
    }
    return LL_OK;
}

static void note_new_utilization(ll_vllm_laws *engine)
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
                ll_format(engine->arena, "--gpu-memory-utilization is %s, the default since vLLM %s (earlier: %s).",
                          ll_ratio_text(engine->arena, newest), ll_profile_release(since),
                          ll_ratio_text(engine->arena, older)));
}

static ll_status choose_without_runtime(ll_vllm_laws *engine)
{
    ll_profile profile = ll_profiles_newest(engine->profiles);
    while (profile.index > 0 && !ll_vllm_registers(engine, profile))
        profile.index--;
    LL_TRY(choose(engine, profile, LL_AUTHORITY_COMMON));
    ll_warn_of_absent_flags(&engine->common.warnings, engine->arena,
                            engine->chosen ? profile : ll_profiles_newest(engine->profiles), engine->subject.options,
                            LL_RELEASE_GUESSED);
    if (engine->chosen)
        LL_PUSH(engine->arena, engine->common.assumptions,
                ll_format(engine->arena, "No --runtime was given, so this assumes vLLM %s%s.",
                          ll_profile_release(profile),
                          engine->subject.surveying ? "" : ", with the weights of a typical release"));
    note_new_utilization(engine);
    return LL_OK;
}

static ll_status choose_release(ll_vllm_laws *engine, ll_profile profile)
{
    bool registered = ll_vllm_registers(engine, profile);
    if (*engine->shape.architecture) {
        engine->common.release = ll_profile_release(profile);
        engine->common.registry = registered ? LL_REGISTRY_HAS : LL_REGISTRY_LACKS;
        if (!registered)
            ll_warn_of_unregistered(engine, profile);
    }
    ll_warn_of_absent_flags(&engine->common.warnings, engine->arena, profile, engine->subject.options,
                            LL_RELEASE_NAMED);
    return choose(engine, profile, LL_AUTHORITY_BINDS);
}

static ll_engine_version version_of(const ll_vllm_laws *engine)
{
    const char *text = engine->subject.laws.version;
    if (ll_vllm_names_newest(engine->arena, text))
        return (ll_engine_version){.release = ll_profile_release(ll_profiles_newest(engine->profiles))};
    ll_engine_version version = ll_engine_version_read(engine->arena, text);
    version.release = version.untagged ? ll_profile_release(ll_profiles_newest(engine->profiles)) : version.release;
    return version;
}

/* Of the releases before the first profile, only the registry of 0.8.5 was read. It lacks these families.
 */
static bool may_predate_model(const ll_vllm_laws *engine, const char *release, ll_profile nearest)
{
    return strverscmp(release, "0.8.5") < 0 ||
           (strverscmp(release, ll_profile_release(nearest)) < 0 &&
            ll_matches_any(
                engine->arena, engine->shape.architecture,
                "Arcee* BailingMoe* Dots1* Ernie4_5* Exaone4* FalconH1* Gemma3n* Glm4Moe* Glm4v* GraniteMoeHybrid* "
                "HunYuan* MiMo* MiniMaxFor* MiniMaxM1* NemotronH* Phi4Flash* Qwen2_5OmniFor* Voxtral*"));
}

static ll_status choose_nearest(ll_vllm_laws *engine, ll_engine_version version, bool profiled)
{
    ll_profile profile = engine->nearest;
    /* A build between two releases may already have a later one's models. */
    size_t last = ll_min(ll_max(engine->possible.last, profile.index + 1), ll_profiles_count(engine->profiles) - 1);
    while (!version.exact && !ll_vllm_registers(engine, profile) && profile.index < last)
        profile.index++;
    LL_TRY(choose(engine, profile, LL_AUTHORITY_ADVISES));
    bool moving = ll_vllm_names_newest(engine->arena, engine->subject.laws.version);
    const char *what = moving             ? "names no fixed release"
                       : version.untagged ? "is a source build of unknown age"
                       : !version.exact   ? "is not a stock release"
                       : profiled         ? "is only what the runtime calls itself"
                                          : "is not a release that Loadline knows";
    ll_warn_of_absent_flags(&engine->common.warnings, engine->arena, profile, engine->subject.options,
                            moving             ? LL_RELEASE_GUESSED
                            : version.untagged ? LL_RELEASE_UNKNOWN
                            : profiled         ? LL_RELEASE_NAMED
                                               : LL_RELEASE_NEARBY);
    if (version.untagged)
        note_new_utilization(engine);
    engine->why_advisory =
        ll_format(engine->arena, "in vLLM %s, which this runtime may differ from", ll_profile_release(profile));
    if (engine->chosen && may_predate_model(engine, version.release, profile))
        ll_warn(&engine->common.warnings, engine->arena, LL_WARN_ARCHITECTURE_UNREGISTERED,
                "vLLM %s is older than every release that Loadline knows, and may have no model class for '%s'.",
                version.release, engine->shape.architecture);
    if (engine->chosen)
        ll_warn(&engine->common.warnings, engine->arena, LL_WARN_LAWS_ADVISORY,
                "vLLM %s %s, so it was checked as %s, and any problems are only warnings.",
                engine->subject.laws.version, what, ll_profile_release(profile));
    return LL_OK;
}

static ll_status choose_laws(ll_vllm_laws *engine)
{
    const ll_law_source *laws = &engine->subject.laws;
    ll_engine_version version = version_of(engine);
    ll_profile profile;
    bool profiled = version.exact && ll_profiles_find(&profile, engine->profiles, version.release);
    if (laws->kind == LL_LAWS_UNSPECIFIED) {
        LL_TRY(choose_without_runtime(engine));
    } else if (!version.release) {
        ll_warn(&engine->common.warnings, engine->arena, LL_WARN_PLACEMENT_OWED,
                "The runtime's version, %s, names no release, so the memory per GPU cannot be worked out.",
                laws->version ? laws->version : "unknown");
        engine->common.release_unknown = true;
        return LL_OK;
    } else {
        LL_TRY(profiled && laws->kind == LL_LAWS_STOCK ? choose_release(engine, profile)
                                                       : choose_nearest(engine, version, profiled));
    }
    if (!engine->chosen)
        ll_warn(&engine->common.warnings, engine->arena, LL_WARN_PLACEMENT_OWED,
                "Loadline does not know how vLLM loads %s%s, so it cannot work out the memory per GPU.",
                *engine->shape.architecture ? "the tensors of " : "a checkpoint that names no architecture",
                engine->shape.architecture);
    return LL_OK;
}

bool ll_vllm_may_have_plugins(const ll_vllm_laws *engine)
{
    const char *plugins = ll_settings_get(&engine->subject.options->env, "VLLM_PLUGINS");
    return engine->subject.installed || (plugins && *plugins);
}

bool ll_has_native_copy(const ll_engine_subject *subject)
{
    LL_EACH (name, subject->set_aside)
        if (ll_starts_with(*name, "consolidated"))
            return true;
    return false;
}

/* A file that is not read gives the limit, and so the default context too. */
static void doubt_length(ll_vllm_laws *engine, const char *file)
{
    engine->effects.voided_by[LL_SCOPE_LENGTH] = file;
    if (engine->subject.options->context.kind == LL_CONTEXT_DEFAULT)
        engine->effects.voided_by[LL_SCOPE_CACHE] = ll_format(engine->arena, "the length in %s", file);
}

static void note_sentence_files(ll_vllm_laws *engine, ll_profile profile)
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
static void note_native_config(ll_vllm_laws *engine, ll_profile profile)
{
    const ll_options *options = engine->subject.options;
    const char *format = ll_settings_get(&options->given, "config-format");
    bool preferred =
        ll_has_native_copy(&engine->subject) && ll_law_yes(ll_profile_law(profile, LL_LAW_CONFIG_NATIVE_FIRST));
    if (!ll_equal(format, "mistral") && (ll_equal(format, "hf") || !preferred))
        return;
    LL_PUSH(engine->arena, engine->common.assumptions,
            "vLLM reads Mistral's params.json here. It is taken to describe the same model as config.json, but perhaps "
            "with another length.");
    doubt_length(engine, "params.json");
}

/* The options as the runtime's nearest release reads them, and what that release's defaults are. */
static void read_options(ll_vllm_laws *engine)
{
    ll_engine_subject *subject = &engine->subject;
    ll_engine_version version = version_of(engine);
    ll_profile profile = engine->nearest;
    engine->shape.architecture = ll_runner_architecture(engine->arena, profile, subject, engine->shape.architecture);
    if (subject->options->without_config_false &&
        ll_law_is(ll_profile_law(profile, LL_LAW_FLAGS_CONFIG_FALSE), "dropped")) {
        subject->options = subject->options->without_config_false;
        LL_PUSH(engine->arena, engine->common.assumptions,
                ll_format(engine->arena,
                          "vLLM %s drops `false` from a --config file, so those flags keep their defaults. "
                          "Write `no-FLAG: true` instead.",
                          ll_profile_release(profile)));
    }
    if (ll_vllm_of(subject->options)->rope_scaling &&
        (!version.release || ll_law_has(ll_profile_law(profile, LL_LAW_FLAGS), "rope-scaling")))
        ll_shape_set_ropes(&engine->shape, ll_vllm_of(subject->options)->rope_scaling);
    engine->effects = ll_effects_of(engine->arena, engine->profiles, subject->options);
    ll_effects_add_method(&engine->effects, engine->arena, engine->profiles, subject->options, subject->quant);
    note_native_config(engine, profile);
    note_sentence_files(engine, profile);
    ll_basis basis = {0};
    if (version.release || subject->laws.kind == LL_LAWS_UNSPECIFIED)
        engine->common.utilization = ll_utilization(&basis, profile, subject->options);
}

/* A config that is not this checkpoint's gives wrong shapes, and nothing may be refused for those. */
static void distrust_config(ll_vllm_laws *engine)
{
    const char *contradiction = ll_model_contradiction(engine->arena, engine->chosen->model);
    if (!contradiction)
        return;
    const ll_options *options = engine->subject.options;
    bool loaded = !ll_equal(options->load_format, "dummy") && !engine->effects.voided_by[LL_SCOPE_TOPOLOGY];
    const char *text =
        ll_format(engine->arena, "%s The engine should fail to load this, and the figures mean little.", contradiction);
    LL_PUSH(engine->arena, engine->common.warnings,
            (ll_warning){LL_WARN_CONFIG_CONTRADICTS_WEIGHTS, text, .would_refuse = loaded});
    for (size_t scope = 0; scope < LL_SCOPE_COUNT; scope++)
        engine->effects.voided_by[scope] = "the checkpoint's own config";
}

ll_status ll_vllm_open(void **own, ll_arena *arena, const ll_engine_subject *subject)
{
    ll_vllm_laws *engine = ll_arena_alloc(arena, 1, sizeof *engine);
    if (!engine)
        return ll_fail_memory();
    *engine = (ll_vllm_laws){.arena = arena, .subject = *subject, .profiles = subject->profiles};
    engine->candidates = ll_arena_alloc(arena, ll_profiles_count(engine->profiles), sizeof *engine->candidates);
    if (!engine->candidates)
        return ll_fail_memory();
    engine->nearest = ll_vllm_nearest(&engine->possible, arena, engine->profiles, subject->laws.version);
    LL_TRY(ll_drafter_serve_verifier(&engine->subject, arena, engine->nearest));
    if (engine->subject.verifier)
        LL_PUSH(arena, engine->common.assumptions,
                ll_format(
                    arena,
                    "This checkpoint is a draft. vLLM serves its verifier, %s, with it, and the figures are for both.",
                    subject->attached.verifier->name));
    LL_TRY_IN(ll_shape_read(&engine->shape, arena, engine->profiles, engine->subject.config), "config.json");
    read_options(engine);
    LL_TRY(ll_drafter_open(&engine->subject, arena, &engine->shape, engine->nearest));
    LL_TRY(ll_loading_open(&engine->loading, arena, &engine->subject));

    LL_TRY(choose_laws(engine));
    if (!engine->common.release_unknown) {
        ll_warn_of_unknown_values(engine);
        ll_warn_of_unread_files(engine);
    }
    LL_EACH (warning, engine->effects.warnings)
        LL_PUSH(arena, engine->common.warnings, *warning);
    if (engine->chosen) {
        ll_model_warn(&engine->common.warnings, arena, engine->chosen->model);
        distrust_config(engine);
    }
    *own = engine;
    return ll_arena_status(arena);
}
