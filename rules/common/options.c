#include "rules/common/options.h"

#include "base/budget.h"
#include "base/text.h"

#include <string.h>

const char *const ll_run_dtype_names[LL_RUN_FLOAT32 + 1] = {"auto", "float16", "bfloat16", "float32"};

void ll_settings_put(ll_settings *settings, ll_arena *arena, const char *name, const char *value)
{
    LL_EACH (setting, *settings) {
        if (ll_equal(setting->name, name)) {
            setting->value = value;
            return;
        }
    }
    LL_PUSH(arena, *settings, (ll_setting){name, value});
}

ll_setting ll_assignment_split(ll_arena *arena, const char *text)
{
    size_t length = strcspn(text, "=");
    return (ll_setting){ll_copy(arena, text, length), text[length] ? text + length + 1 : NULL};
}

ll_status ll_options_set_env(ll_options *options, ll_arena *arena, const char *assignment)
{
    ll_setting variable = ll_assignment_split(arena, assignment);
    if (!variable.value || !*variable.name)
        return ll_fail(LL_EINVALID, "'%s' is not NAME=VALUE", assignment);
    ll_settings_put(&options->env, arena, variable.name, variable.value);
    LL_TRY(ll_require_at_most(options->env.count, LL_MOST_SETTINGS, "variables"));
    return ll_arena_status(arena);
}

const char *ll_settings_get(const ll_settings *settings, const char *name)
{
    LL_EACH (setting, *settings)
        if (ll_equal(setting->name, name))
            return setting->value;
    return NULL;
}

const char *ll_visible_variable(const ll_settings *env)
{
    static const char *const names[] = {"CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"};
    for (size_t i = 0; i < LL_COUNT(names); i++)
        if (ll_settings_get(env, names[i]))
            return names[i];
    return names[0];
}
