#include "rules/common/shown.h"

#include "base/secrets.h"
#include "base/text.h"

#include <string.h>
#include <strings.h>

enum {
    SHORTEST_SHAPE = 10
};

static bool has_plain_word(const char *text)
{
    static const char *const words[] = {"secret", "password", "authorization", "api_key", "access_key", "hf_token"};
    for (size_t i = 0; i < LL_COUNT(words); i++)
        if (strcasestr(text, words[i]))
            return true;
    return false;
}

/* In MAX_TOKEN_NUM=512 the word only says what is counted. */
static bool is_secret_by_name(ll_arena *arena, const char *name, const char *value)
{
    const char *key = strchr(name, '.') ? strrchr(name, '.') + 1 : name;
    ll_strings words = ll_split(arena, key, "-_");
    bool figure = strlen(value) < SHORTEST_SHAPE && !value[strspn(value, "0123456789.")];
    return has_plain_word(name) ||
           (ll_names_a_secret(key) && (!figure || ll_names_a_secret(words.items[words.count - 1])));
}

static const char *text_shown(ll_arena *arena, const char *name, const char *value)
{
    const char *shown = value;
    if (is_secret_by_name(arena, name, value) || (has_plain_word(value) && strpbrk(value, "=:")))
        return LL_REDACTED;
    if (strlen(value) >= SHORTEST_SHAPE && ll_redact_shapes(&shown, arena) != LL_OK)
        return LL_REDACTED;
    return shown;
}

/* Says whether it removed anything. */
static bool remove_secrets(ll_arena *arena, const char *name, json_t *value)
{
    const char *key = NULL, *text = json_string_value(value);
    json_t *member = NULL;
    bool removed = false;
    if (text) {
        const char *shown = text_shown(arena, name, text);
        return !ll_equal(shown, text) && json_string_set(value, shown) == 0;
    }
    for (size_t i = 0; i < json_array_size(value); i++)
        removed |= remove_secrets(arena, name, json_array_get(value, i));
    json_object_foreach (value, key, member) {
        if (has_plain_word(key) && !json_is_string(member))
            removed |= json_object_set_new(value, key, json_string(LL_REDACTED)) == 0;
        else
            removed |= remove_secrets(arena, key, member);
    }
    return removed;
}

const char *ll_setting_json_text(ll_arena *arena, const json_t *value)
{
    size_t flags = JSON_COMPACT | JSON_SORT_KEYS | JSON_ENCODE_ANY, size = json_dumpb(value, NULL, 0, flags);
    char *text = ll_arena_alloc(arena, size + 1, 1);
    if (text)
        json_dumpb(value, text, size, flags);
    return text ? text : "";
}

const char *ll_setting_shown(ll_arena *arena, const ll_setting *setting)
{
    const char *shown = setting->value;
    bool nested = shown[0] == '{' && !is_secret_by_name(arena, setting->name, shown);
    json_t *object = nested ? json_loads(shown, JSON_REJECT_DUPLICATES, NULL) : NULL;
    if (!object)
        return text_shown(arena, setting->name, shown);
    if (remove_secrets(arena, "", object))
        shown = ll_setting_json_text(arena, object);
    json_decref(object);
    return shown;
}

bool ll_setting_is_secret(ll_arena *arena, const ll_setting *setting)
{
    return strstr(ll_setting_shown(arena, setting), LL_REDACTED) != NULL;
}
