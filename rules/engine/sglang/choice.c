/* Chooses the release whose laws apply, and finds what does not depend on the GPUs. */
#include "rules/engine/sglang/laws.h"
#include "rules/engine/version.h"

#include <string.h>

static bool registers(const ll_sglang_laws *laws, ll_profile profile)
{
    return ll_law_has(ll_profile_law(profile, LL_LAW_SGLANG_ARCHITECTURES), laws->shape.architecture);
}

bool ll_sglang_class_has(const ll_model *model, const char *trait)
{
    const char *traits =
        ll_law_get(ll_profile_law(model->profile, LL_LAW_SGLANG_ARCHITECTURES), model->shape->architecture);
    return traits && strstr(traits, trait);
}

static bool takes_command(ll_arena *arena, ll_profile profile, const ll_options *options)
{
    LL_EACH (flag, options->given)
        if (!ll_sglang_has_flag(profile, flag->name) || !ll_sglang_takes_value(arena, profile, flag))
            return false;
    return true;
}

/* The command itself may show that the release is an older one. */
static void choose_without_runtime(ll_sglang_laws *laws, ll_arena *arena)
{
    const ll_options *options = laws->subject->options;
    ll_profile newest = ll_profiles_newest(laws->subject->profiles), profile = newest;
    bool any_class = !registers(laws, newest);
    while (profile.index > 0 && !(takes_command(arena, profile, options) && (any_class || registers(laws, profile))))
        profile.index--;
    bool found = takes_command(arena, profile, options) && (any_class || registers(laws, profile));
    laws->profile = found ? profile : newest;
    ll_sglang_warn_of_flags(&laws->common.warnings, arena, newest, options, !found);
    LL_PUSH(arena, laws->common.assumptions,
            ll_format(arena, "No --runtime was given, so this assumes SGLang %s%s.", ll_profile_release(laws->profile),
                      laws->profile.index < newest.index ? ", the newest that takes these flags" : ""));
}

static void choose_nearest(ll_sglang_laws *laws, ll_arena *arena, ll_engine_version version, bool profiled)
{
    const char *given = laws->subject->laws.version;
    const ll_profiles *all = laws->subject->profiles;
    ll_profile profile = version.release ? ll_profiles_nearest(all, version.release) : ll_profiles_newest(all);
    /* A patched build may already have a later release's models. */
    while (!version.exact && !registers(laws, profile) && registers(laws, ll_profiles_newest(all)))
        profile.index++;
    laws->profile = profile;
    laws->why_advisory =
        ll_format(arena, "in SGLang %s, which this runtime may differ from", ll_profile_release(profile));
    ll_sglang_warn_of_flags(&laws->common.warnings, arena, profile, laws->subject->options,
                            profiled || ll_equal(given, "latest"));
    ll_warn(&laws->common.warnings, arena, LL_WARN_LAWS_ADVISORY,
            "SGLang %s %s, so it was checked as %s, and any problems are only warnings.", given,
            !version.release ? "names no release"
            : !version.exact ? "is not a stock release"
            : profiled       ? "is only what the runtime calls itself"
                             : "is not a release that Loadline knows",
            ll_profile_release(profile));
}

static void choose_release(ll_sglang_laws *laws, ll_arena *arena)
{
    const ll_engine_subject *subject = laws->subject;
    ll_engine_version version = ll_engine_version_read(arena, subject->laws.version);
    bool profiled = version.exact && ll_profiles_find(&laws->profile, subject->profiles, version.release);
    if (subject->laws.kind == LL_LAWS_UNSPECIFIED)
        choose_without_runtime(laws, arena);
    else if (profiled && subject->laws.kind == LL_LAWS_STOCK)
        ll_sglang_warn_of_flags(&laws->common.warnings, arena, laws->profile, subject->options, true);
    else
        choose_nearest(laws, arena, version, profiled);
}

const char *ll_sglang_needed_switch(const ll_engine *engine)
{
    const ll_engine_subject *subject = &engine->subject;
    bool own_config = json_object_get(json_object_get(subject->config->root, "auto_map"), "AutoConfig");
    return own_config && !ll_sglang_given(subject->options, "trust-remote-code") ? "trust-remote-code" : NULL;
}

static ll_status place_model(ll_sglang_laws *laws, ll_arena *arena)
{
    ll_warnings *warnings = &laws->common.warnings;
    const char *architecture = laws->shape.architecture;
    const char *flag = ll_sglang_unplaced_by(arena, laws->profile, laws->subject);
    bool registered = registers(laws, laws->profile);
    if (*architecture && !registered)
        ll_warn(warnings, arena, LL_WARN_ARCHITECTURE_UNREGISTERED,
                "SGLang %s has no model class for '%s'. It starts only if its Transformers fallback can run the model.",
                ll_profile_release(laws->profile), architecture);
    LL_TRY(registered && !flag ? ll_sglang_model(&laws->model, arena, laws) : LL_OK);
    if (!laws->model) {
        ll_warn(warnings, arena, LL_WARN_PLACEMENT_OWED,
                "Loadline does not know how SGLang loads %s%s%s, so it cannot work out the memory per GPU.",
                *architecture ? architecture : "a checkpoint that names no architecture", flag ? " with this --" : "",
                flag ? flag : "");
        return LL_OK;
    }
    ll_model_warn(warnings, arena, laws->model);
    const char *contradiction = ll_model_contradiction(arena, laws->model);
    if (contradiction) {
        ll_warn(warnings, arena, LL_WARN_CONFIG_CONTRADICTS_WEIGHTS, "%s The figures mean little.", contradiction);
        laws->why_advisory = "by a config that does not match the weights";
    }
    return LL_OK;
}

ll_status ll_sglang_open(void **own, ll_arena *arena, const ll_engine_subject *subject)
{
    ll_sglang_laws *laws = *own = ll_arena_alloc(arena, 1, sizeof *laws);
    ll_engine_subject *kept = ll_arena_alloc(arena, 1, sizeof *kept);
    if (!laws || !kept)
        return ll_fail_memory();
    *kept = *subject;
    laws->subject = kept;
    LL_TRY_IN(ll_shape_read(&laws->shape, arena, subject->shapes, subject->config), "config.json");
    choose_release(laws, arena);
    ll_sglang_conflicts conflicts = ll_sglang_conflicts_of(arena, subject, laws->profile, &laws->shape);
    LL_EACH (conflict, conflicts)
        ll_warn_against(&laws->common.warnings, arena, LL_WARN_OPTION_UNSUPPORTED, "%s", conflict->text);
    laws->unmodelled = ll_sglang_unmodelled(arena, laws->profile, subject);
    if (laws->unmodelled.count)
        ll_warn(&laws->common.warnings, arena, LL_WARN_OPTION_NOT_MODELLED,
                "Loadline does not model what SGLang does with %s, so the figures leave that out.",
                ll_join(arena, &laws->unmodelled, ", "));
    if (ll_sglang_needed_switch(&(ll_engine){*subject, laws}))
        ll_warn(&laws->common.warnings, arena, LL_WARN_REMOTE_CODE_NEEDED,
                "The checkpoint has code of its own for its config, which SGLang runs only with --trust-remote-code.");
    LL_TRY(place_model(laws, arena));
    return ll_arena_status(arena);
}
