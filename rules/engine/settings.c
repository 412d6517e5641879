#include "rules/engine/settings.h"

#include "base/text.h"
#include "rules/engine/kind.h"

#include <string.h>
#include <strings.h>

/* Beside each engine's own. */
static const char STEERING[] =
    "PYTORCH_*ALLOC_CONF PYTORCH_NO_CUDA_MEMORY_CACHING "
    "NCCL_* FLASHINFER_* TORCHDYNAMO_* TORCH_COMPILE_* CUDA_MODULE_LOADING CUDA_MPS_* LD_PRELOAD";
/* Images and hosts set many of these, so one that a launch only inherited is compared only with one that is given. */
static const char LIBRARIES[] = "PYTHONPATH PYTHONHOME PYTHONOPTIMIZE PYTHONWARNINGS PYTHONNOUSERSITE LD_LIBRARY_PATH "
                                "CUDA_* CUBLAS* CUDNN_* TORCH* PYTORCH_* TRITON_* NVSHMEM_* DG_* UCX_* GLOO_* OMP_* "
                                "RAY_* LMCACHE_* TRANSFORMERS_* SAFETENSORS_* NVIDIA_DRIVER_CAPABILITIES "
                                "HF_HUB_*_TIMEOUT PYTHONHASHSEED PYTHONIOENCODING PROMETHEUS_MULTIPROC_DIR";

static bool steers_any(ll_arena *arena, const char *name)
{
    LL_EACH_ENGINE (server)
        if (ll_matches_any(arena, name, ll_engines[server]->settings.variables))
            return true;
    return ll_matches_any(arena, name, STEERING);
}

/* Whether only another engine, or a library that this one does not use, reads the variable. */
static bool is_foreign(ll_arena *arena, ll_server server, const char *name)
{
    LL_EACH_ENGINE (owner)
        if (ll_matches_any(arena, name, ll_engines[owner]->settings.variables))
            return owner != server;
    return ll_engines[server]->settings.unread && ll_matches_any(arena, name, ll_engines[server]->settings.unread);
}

static ll_setting plain_flag(ll_arena *arena, const ll_options *options, ll_setting flag)
{
    const char *base = ll_copy(arena, flag.name, strcspn(flag.name, "."));
    const ll_engine_kind *kind = ll_engines[options->server];
    const char *typed = kind->settings.value ? kind->settings.value(arena, options, base) : NULL;
    if (typed)
        return (ll_setting){base, typed};
    json_t *object = flag.value[0] == '{' ? json_loads(flag.value, 0, NULL) : NULL;
    if (object)
        flag.value = ll_setting_json_text(arena, object);
    json_decref(object);
    if (!strcasecmp(flag.value, "true") || !strcasecmp(flag.value, "false"))
        flag.value = strcasecmp(flag.value, "true") ? "false" : "true";
    return flag;
}

static void keep(ll_strings *list, ll_arena *arena, ll_setting setting)
{
    const char *text = ll_format(arena, "%s=%s", setting.name, ll_setting_shown(arena, &setting));
    if (!ll_strings_have(list, text))
        LL_PUSH(arena, *list, text);
}

static bool is_false_in_config(const ll_options *options, const ll_setting *flag)
{
    const ll_options *without = options->without_config_false;
    return without && ll_equal(flag->value, "false") && !ll_settings_get(&without->given, flag->name);
}

bool ll_flag_may_be_dropped(ll_arena *arena, const ll_profiles *profiles, const ll_options *options,
                            const ll_setting *flag)
{
    if (!is_false_in_config(options, flag))
        return false;
    return !(ll_setting_may_be_inert(arena, profiles, options->server, flag->name, false) ||
             ll_matches_any(arena, ll_format(arena, "%s=false", flag->name),
                            ll_engines[options->server]->settings.defaults));
}

bool ll_flag_is_moot(ll_arena *arena, const ll_profiles *profiles, const ll_options *options, const ll_setting *flag)
{
    return is_false_in_config(options, flag) && !ll_flag_may_be_dropped(arena, profiles, options, flag);
}

void ll_launch_settings(ll_strings *flags, ll_strings *env, ll_arena *arena, const ll_profiles *profiles,
                        const ll_options *options)
{
    *flags = *env = (ll_strings){0};
    LL_EACH (flag, options->given)
        if (!ll_flag_is_moot(arena, profiles, options, flag))
            keep(flags, arena,
                 ll_flag_may_be_dropped(arena, profiles, options, flag)
                     ? (ll_setting){flag->name, "false in a --config file"}
                     : plain_flag(arena, options, *flag));
    LL_EACH (variable, options->env)
        if (steers_any(arena, variable->name))
            keep(env, arena, *variable);
    LL_SORT(*flags, ll_compare_strings);
    LL_SORT(*env, ll_compare_strings);
}

ll_setting ll_setting_split(ll_arena *arena, const char *text)
{
    ll_setting setting = ll_assignment_split(arena, text);
    return (ll_setting){setting.name, setting.value ? setting.value : ""};
}

ll_settings ll_settings_split(ll_arena *arena, const ll_strings *texts)
{
    ll_settings settings = {0};
    LL_EACH (text, *texts)
        LL_PUSH(arena, settings, ll_setting_split(arena, *text));
    return settings;
}

/* Which GPUs are shown is compared as the devices. */
bool ll_is_library_variable(ll_arena *arena, const char *name)
{
    return ll_matches_any(arena, name, LIBRARIES) && !steers_any(arena, name) &&
           !ll_equal(name, "CUDA_VISIBLE_DEVICES");
}

void ll_add_library_variables(ll_strings *env, ll_arena *arena, const ll_settings *variables)
{
    LL_EACH (variable, *variables)
        if (ll_is_library_variable(arena, variable->name))
            keep(env, arena, *variable);
    LL_SORT(*env, ll_compare_strings);
}

bool ll_variable_steers(ll_arena *arena, ll_server server, const char *name)
{
    return steers_any(arena, name) && !is_foreign(arena, server, name);
}

bool ll_variable_is_unknown(ll_arena *arena, ll_server server, const char *name)
{
    return !ll_variable_steers(arena, server, name) && !ll_is_library_variable(arena, name) &&
           !ll_matches_any(arena, name, "HF_* HUGGING* *_VISIBLE_DEVICES");
}

bool ll_flag_is_compared_apart(ll_arena *arena, ll_server server, const char *name)
{
    return ll_matches_any(arena, name, ll_engines[server]->settings.apart);
}

bool ll_flag_repeats_model(const ll_setting *flag, const ll_settings *flags)
{
    return ll_equal(flag->name, "tokenizer") && ll_equal(flag->value, ll_settings_get(flags, "model"));
}

static bool flag_counts(ll_arena *arena, const ll_engine_build *build, const ll_setting *flag, const ll_settings *all)
{
    if (ll_flag_is_compared_apart(arena, build->server, flag->name) || ll_flag_repeats_model(flag, all))
        return false;
    if (ll_matches_any(arena, ll_format(arena, "%s=%s", flag->name, flag->value),
                       ll_engines[build->server]->settings.defaults))
        return !ll_build_has_flag(arena, build, flag->name);
    return !ll_flag_is_inert(arena, build, flag, all);
}

ll_settings ll_settings_that_count(ll_arena *arena, const ll_engine_build *build, const ll_strings *flags,
                                   const ll_strings *env)
{
    ll_settings counting = {0}, given = ll_settings_split(arena, flags), variables = ll_settings_split(arena, env);
    const ll_engine_kind *kind = ll_engines[build->server];
    bool strict = kind->settings.strict && ll_strings_have(flags, kind->settings.strict);
    LL_EACH (flag, given)
        if (flag_counts(arena, build, flag, &given))
            LL_PUSH(arena, counting, *flag);
    LL_EACH (variable, variables)
        if (!is_foreign(arena, build->server, variable->name) &&
            ((strict && ll_starts_with(variable->name, kind->settings.prefix)) ||
             !ll_variable_is_inert(arena, build->profiles, variable, &variables)))
            LL_PUSH(arena, counting, (ll_setting){ll_format(arena, "$%s", variable->name), variable->value});
    return counting;
}
