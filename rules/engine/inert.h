/* The settings that change nothing about what starts or fits, from rules/data/inert.laws. */
#ifndef LL_RULES_ENGINE_INERT_H
#define LL_RULES_ENGINE_INERT_H

#include "rules/common/options.h"
#include "rules/engine/profile.h"

/* The engine that a command is given to. */
typedef struct {
    const ll_profiles *profiles;
    ll_server server;
    const char *version;     /* as the runtime spells it; NULL where it could be any */
    const ll_profiles *laws; /* the engine's own; or NULL */
} ll_engine_build;

/* Whether every release that the build could be has this flag. Without laws, it is taken to. */
bool ll_build_has_flag(ll_arena *arena, const ll_engine_build *build, const char *name);
/* `flags` and `variables` are those beside it, by their long names. */
bool ll_flag_is_inert(ll_arena *arena, const ll_engine_build *build, const ll_setting *flag, const ll_settings *flags);
bool ll_variable_is_inert(ll_arena *arena, const ll_profiles *profiles, const ll_setting *variable,
                          const ll_settings *variables);
/* Whether some value of it would be inert, in some release. */
bool ll_setting_may_be_inert(ll_arena *arena, const ll_profiles *profiles, ll_server server, const char *name,
                             bool variable);
/* Whether it is on those lists, and its value, taken letter by letter, is none of those that they allow. */
bool ll_setting_rejects_text(ll_arena *arena, const ll_profiles *profiles, ll_server server, const ll_setting *setting,
                             bool variable);
/* Whether the engine reads a whole number for this listed flag, and cannot read its value as one. */
bool ll_flag_lacks_number(ll_arena *arena, const ll_profiles *profiles, ll_server server, const ll_setting *flag);
/* Whether a value is left to a shell or a cluster, as "$PORT" and "`free-port`" are. It is taken to be a valid one. */
bool ll_value_is_open(const char *value);

#endif
