#include "rules/named_inputs.h"

#include "base/text.h"
#include "rules/engine/settings.h"

#include <string.h>

typedef enum {
    WHOLE,      /* the value is the path */
    PATHS,      /* several, each perhaps as NAME=PATH or a JSON object with a "path" */
    JSON_MODEL, /* an object with a "model" or a plugin */
    JSON_PATHS, /* an object whose values are paths */
} form;

/* Of all three engines, whose flags never share a name and differ in its meaning. */
static const struct {
    const char *options;
    ll_input_use use;
    form form;
} kinds[] = {
    {"chat-template chat-template-file completion-template grammar-file json-schema-file tool-parser-plugin "
     "reasoning-parser-plugin log-config-file quantization-param-path mm-encoder-fp8-scale-path model-draft "
     "spec-draft-model mmproj $VLLM_LOGGING_CONFIG_PATH $LMCACHE_CONFIG_FILE $NCCL_CONF_FILE $NCCL_TOPO_FILE",
     LL_USE_FILE, WHOLE},
    {"lora lora-scaled control-vector control-vector-scaled $LD_PRELOAD", LL_USE_FILE, PATHS},
    {"tokenizer tokenizer-path hf-config-path generation-config", LL_USE_CONFIGS, WHOLE},
    {"spec-model speculative-model speculative-draft-model speculative-draft-model-path model-weights spec-draft-hf "
     "hf-repo-draft -hfd -hfrd mmproj-url",
     LL_USE_WEIGHTS, WHOLE},
    {"lora-modules lora-paths", LL_USE_WEIGHTS, PATHS},
    {"speculative-config", LL_USE_WEIGHTS, JSON_MODEL},
    {"structured-outputs-config", LL_USE_FILE, JSON_MODEL},
    {"structured-outputs-config.*plugin", LL_USE_FILE, WHOLE},
    {"default-mm-loras", LL_USE_WEIGHTS, JSON_PATHS},
    {"default-mm-loras.*", LL_USE_WEIGHTS, WHOLE},
    {"ssl-keyfile ssl-certfile ssl-ca-certs ssl-key-file ssl-cert-file api-key-file allowed-local-media-path",
     LL_USE_PRESENCE, WHOLE},
};

typedef struct {
    ll_arena *arena;
    const char *model;
    ll_inputs found;
    ll_input next; /* all but its name */
} search;

/* A template may be given as its own text, and a draft may be the model's own layers or no model at all. */
static void add(search *it, const char *name)
{
    if (!name || !*name || strpbrk(name, "{}\n") || ll_equal(name, it->model) ||
        ll_matches_any(it->arena, name, "auto vllm None ngram \\[ngram\\] suffix"))
        return;
    it->next.name = ll_format(it->arena, "%s", name);
    LL_PUSH(it->arena, it->found, it->next);
}

static const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static void add_paths(search *it, const char *value)
{
    const char *separators = it->next.use == LL_USE_FILE ? " ,:" : " ";
    while (*(value += strspn(value, separators))) {
        json_error_t end;
        json_t *object = *value == '{' ? json_loads(value, JSON_DISABLE_EOF_CHECK, &end) : NULL;
        size_t length = object ? (size_t)end.position : strcspn(value, separators);
        const char *word = ll_copy(it->arena, value, length), *equals = strchr(word, '=');
        if (object)
            add(it, text_at(object, "path") ? text_at(object, "path") : text_at(object, "lora_path"));
        else if (word[strspn(word, "0123456789.-")]) /* or it is the scale of the one before */
            add(it, equals ? equals + 1 : word);
        json_decref(object);
        value += length;
    }
}

static void add_members(search *it, form shape, const char *value)
{
    json_t *object = json_loads(value, 0, NULL), *member = NULL;
    const char *key = NULL, *revision = text_at(object, "revision");
    it->next.revision = revision ? ll_format(it->arena, "%s", revision) : NULL;
    json_object_foreach (object, key, member)
        if (shape == JSON_PATHS || ll_equal(key, "model") || ll_ends_with(key, "_plugin"))
            add(it, json_string_value(member));
    json_decref(object);
}

static void search_setting(search *it, const ll_setting *setting, const ll_settings *all)
{
    for (size_t i = 0; i < LL_COUNT(kinds); i++) {
        if (!ll_matches_any(it->arena, setting->name, kinds[i].options))
            continue;
        const char *revision = ll_equal(setting->name, "tokenizer")                 ? "tokenizer-revision"
                               : ll_starts_with(setting->name, "speculative-draft") ? "speculative-draft-model-revision"
                                                                                    : NULL;
        it->next = (ll_input){
            .option = setting->name, .revision = revision ? ll_settings_get(all, revision) : NULL, .use = kinds[i].use};
        if (kinds[i].form == WHOLE)
            add(it, setting->value);
        else if (kinds[i].form == PATHS)
            add_paths(it, setting->value);
        else
            add_members(it, kinds[i].form, setting->value);
    }
}

static ll_inputs named_by(ll_arena *arena, const ll_strings *flags, const ll_strings *env, const char *model)
{
    search it = {.arena = arena, .model = model};
    ll_settings all = ll_settings_split(arena, flags);
    LL_EACH (text, *env)
        LL_PUSH(arena, all, ll_setting_split(arena, ll_format(arena, "$%s", *text)));
    LL_EACH (setting, all)
        search_setting(&it, setting, &all);
    return it.found;
}

ll_inputs ll_options_inputs(ll_arena *arena, const ll_profiles *profiles, const ll_options *options)
{
    ll_strings flags, env;
    ll_launch_settings(&flags, &env, arena, profiles, options);
    ll_add_library_variables(&env, arena, &options->env);
    return named_by(arena, &flags, &env, options->model);
}

const char *ll_option_spelled(ll_arena *arena, const char *option)
{
    return *option == '$' ? option + 1 : ll_format(arena, "%s%s", *option == '-' ? "" : "--", option);
}

const char *ll_value_with_path(ll_arena *arena, const char *value, const char *name, const char *path)
{
    const char *found = NULL;
    size_t length = strlen(name);
    /* The last whole one, since an adapter's name may be the same word as its path. */
    for (const char *at = value; (at = strstr(at, name)); at++)
        if ((at == value || strchr(" =\",:", at[-1])) && strchr(" \",:", at[length]))
            found = at;
    return found ? ll_format(arena, "%.*s%s%s", (int)(found - value), value, path, found + length) : value;
}
