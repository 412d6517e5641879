#include "rules/engine/values.h"

#include "base/budget.h"
#include "base/punctuation.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"
#define SUFFIXES "kmgtKMGT"

enum {
    DEEPEST_KEY = 64
};

static const char *lowered(ll_arena *arena, const char *text)
{
    return ll_lower(arena, ll_trim(arena, text));
}

bool ll_value_is_unit(ll_arena *arena, const char *word)
{
    return ll_matches_any(arena, lowered(arena, word), "token tokens % percent [kmgt] [kmgt]b [kmgt]ib");
}

/* A figure as people write it, taken apart. */
typedef struct {
    const char *number; /* without separators, and with a point for a decimal comma */
    const char *unit;   /* what follows, without blanks in front */
} written;

static written take_apart(ll_arena *arena, const char *text)
{
    ll_buffer number = {.arena = arena};
    text = ll_trim(arena, ll_text_as_typed(arena, text));
    for (; *text && strchr(DIGITS ".,_' ", *text); text++) {
        bool groups = strspn(text + 1, DIGITS) == 3 && !ll_equal(ll_buffer_text(&number), "0");
        if (*text == '.' || (*text == ',' && !groups && isdigit((unsigned char)text[1])))
            ll_buffer_puts(&number, number.size ? "." : "0.");
        else if (isdigit((unsigned char)*text))
            ll_buffer_add(&number, text, 1);
    }
    return (written){ll_buffer_text(&number), text};
}

/* Adds the advice to the failure, if `valid`. */
static ll_status advise(bool valid, const char *why, const char *nearest)
{
    return ll_fail(LL_EINVALID, "%s%s%s", why, valid ? "; write " : "", valid ? nearest : "");
}

static const char *last_error(ll_arena *arena)
{
    return ll_format(arena, "%s", ll_error());
}

static ll_status read_count(uint64_t *out, ll_arena *arena, const char *text)
{
    const char *bare = ll_trim(arena, text);
    ll_strings groups = ll_split(arena, bare + (*bare == '+'), "_");
    bool grouped = !ll_matches_any(arena, bare, "_* +_* *_ *__* *[!0-9_]*[!0-9_]* [!0-9+]* ?*[!0-9_]*");
    return ll_parse_count(out, grouped ? ll_join(arena, &groups, "") : text);
}

/* Of 2.0, but not of 32.768, which may be grouped. */
static const char *without_zero_fraction(ll_arena *arena, const char *number)
{
    return ll_ends_with(number, ".0") ? ll_copy(arena, number, strlen(number) - 2) : number;
}

ll_status ll_value_count(uint64_t *out, ll_arena *arena, const char *text)
{
    if (read_count(out, arena, text) == LL_OK)
        return LL_OK;
    const char *why = last_error(arena);
    written figure = take_apart(arena, text);
    const char *nearest = without_zero_fraction(arena, figure.number);
    return advise(!ll_matches_any(arena, figure.unit, "[kKmM] [kKmM][!a-z]* [eE][0-9]*") &&
                      read_count(&(uint64_t){0}, arena, nearest) == LL_OK,
                  why, nearest);
}

static ll_status read_size(uint64_t *out, ll_arena *arena, const char *text)
{
    text = ll_trim(arena, text);
    size_t whole = strspn(text, DIGITS), places = text[whole] == '.' ? strspn(text + whole + 1, DIGITS) : 0;
    size_t length = places ? whole + 1 + places : whole;
    const char *suffix = whole && text[length] && !text[length + 1] ? strchr(SUFFIXES, text[length]) : NULL;
    ll_ratio number;
    if (!suffix && read_count(out, arena, text) == LL_OK)
        return LL_OK;
    if (!suffix && whole && !text[whole])
        return LL_EINVALID; /* it is too large */
    if (!suffix || ll_parse_ratio(&number, ll_copy(arena, text, length)) != LL_OK)
        return ll_fail(LL_EINVALID, "'%s' is not a size such as 32768, 32K or 32k", text);
    bool binary = isupper((unsigned char)*suffix), undefined = false;
    if (binary && places)
        return ll_fail(LL_EINVALID, "'%s': vLLM takes decimals only with the lower-case suffixes k, m and g", text);
    uint64_t unit = 1;
    for (size_t i = 0; i <= (size_t)(suffix - SUFFIXES) % 4; i++)
        unit *= binary ? 1024 : 1000;
    *out = ll_scale_down(&undefined, unit, number);
    return ll_bytes_status(undefined, text);
}

ll_status ll_value_size(uint64_t *out, ll_arena *arena, const char *text)
{
    if (read_size(out, arena, text) == LL_OK)
        return LL_OK;
    const char *why = last_error(arena);
    written figure = take_apart(arena, text);
    const char *number = without_zero_fraction(arena, figure.number);
    bool scaled = *figure.unit && strchr(SUFFIXES, *figure.unit) && strncasecmp(figure.unit, "to", 2) != 0;
    const char *nearest = ll_format(arena, "%s%.*s", number, scaled, figure.unit);
    ll_ratio fraction;
    uint64_t size = 0;
    bool undefined = false;
    if (scaled && isupper((unsigned char)*figure.unit) && strchr(number, '.') &&
        ll_parse_ratio(&fraction, number) == LL_OK &&
        read_size(&size, arena, ll_format(arena, "1%c", *figure.unit)) == LL_OK)
        nearest = ll_format(arena, "%ju", (uintmax_t)ll_scale_down(&undefined, size, fraction));
    return advise(!undefined && !ll_matches_any(arena, figure.unit, "[eE][0-9]*") &&
                      read_size(&size, arena, nearest) == LL_OK,
                  why, nearest);
}

ll_status ll_value_gibibytes(uint64_t *out, ll_arena *arena, const char *text)
{
    ll_ratio number;
    bool undefined = false;
    if (ll_parse_ratio(&number, ll_trim(arena, text)) != LL_OK) {
        const char *why = last_error(arena);
        written figure = take_apart(arena, text);
        return advise(!*figure.unit || toupper((unsigned char)*figure.unit) == 'G'
                          ? ll_parse_ratio(&number, figure.number) == LL_OK
                          : false,
                      why, figure.number);
    }
    *out = ll_scale_down(&undefined, LL_GIB, number);
    return ll_bytes_status(undefined, text);
}

static bool is_share(ll_ratio ratio)
{
    return ratio.numerator && ratio.numerator <= ratio.denominator;
}

ll_status ll_value_share(ll_ratio *out, ll_arena *arena, const char *text)
{
    if (ll_parse_ratio(out, ll_trim(arena, text)) == LL_OK && is_share(*out))
        return LL_OK;
    written figure = take_apart(arena, text);
    ll_ratio meant;
    bool read = ll_parse_ratio(&meant, figure.number) == LL_OK;
    if (read && meant.numerator / 10 >= meant.denominator) /* a percentage */
        meant.denominator *= 100;
    if (read && is_share(meant))
        return advise(true, ll_format(arena, "'%s' is not a share above 0 and at most 1", text),
                      ll_ratio_text(arena, meant));
    return ll_fail(LL_EINVALID, "'%s' is not a share above 0 and at most 1, such as 0.9", text);
}

ll_status ll_value_context(ll_context_option *out, ll_arena *arena, const char *text)
{
    *out = (ll_context_option){LL_CONTEXT_FITTED, 0};
    if (ll_equal(text, "-1") || strcasecmp(text, "auto") == 0)
        return LL_OK;
    out->kind = LL_CONTEXT_GIVEN;
    LL_TRY(ll_value_size(&out->tokens, arena, text));
    return out->tokens ? LL_OK : ll_fail(LL_EINVALID, "the context must be at least one token");
}

ll_status ll_value_choice(size_t *out, ll_arena *arena, const char *text, const char *choices, const char *what)
{
    static const ll_setting usual[] = {
        {"bf16", "bfloat16"}, {"fp16", "float16"}, {"f16", "float16"}, {"fp32", "float32"}, {"f32", "float32"}};
    ll_strings names = ll_split(arena, choices, " ");
    if (ll_name_index(out, names.items, names.count, text, what) == LL_OK)
        return LL_OK;
    const char *plain = lowered(arena, text + (ll_starts_with(text, "torch.") ? strlen("torch.") : 0));
    const char *other = ll_settings_get(&LL_SETTINGS_OF(usual), plain);
    if (!ll_strings_have(&names, other ? other : plain))
        return LL_EINVALID;
    return advise(true, ll_format(arena, "unknown %s '%s'", what, text), other ? other : plain);
}

ll_status ll_value_dtype(ll_run_dtype *out, ll_arena *arena, const char *text)
{
    static const ll_run_dtype meanings[] = {LL_RUN_AUTO,    LL_RUN_FLOAT16, LL_RUN_BFLOAT16,
                                            LL_RUN_FLOAT32, LL_RUN_FLOAT16, LL_RUN_FLOAT32};
    size_t index = 0;
    LL_TRY(ll_value_choice(&index, arena, text, "auto float16 bfloat16 float32 half float", "dtype"));
    *out = meanings[index];
    return LL_OK;
}

ll_status ll_value_switch(ll_switch *out, const char *text)
{
    bool on = strcasecmp(text, "true") == 0;
    *out = on ? LL_SWITCH_ON : LL_SWITCH_OFF;
    return on || strcasecmp(text, "false") == 0 ? LL_OK
                                                : ll_fail(LL_EINVALID, "a switch takes no value, but got '%s'", text);
}

static ll_status read_whole_object(json_t **out, ll_arena *arena, const char *text)
{
    if (ll_json_parse_python(out, arena, ll_span_of(text)) == LL_OK)
        return json_is_object(*out) ? LL_OK : ll_fail(LL_EINVALID, "expected a JSON object");
    return ll_fail(LL_EINVALID, "%s; write it as in '{\"key\": 1}', with straight quotes of both kinds", ll_error());
}

/* The member is JSON if the text is, and else text. */
ll_status ll_value_object(json_t **out, ll_arena *arena, const char *key, const char *text)
{
    if (!key)
        return read_whole_object(out, arena, text);
    ll_strings path = ll_split(arena, key, ".");
    LL_TRY(ll_require_at_most(path.count, DEEPEST_KEY, "keys within each other"));
    LL_TRY(*out ? LL_OK : ll_json_keep(out, arena, json_object()));
    json_t *value = json_loads(text, JSON_DECODE_ANY, NULL);
    value = value ? value : ll_json_text(text);
    for (size_t i = path.count; i > 0; i--)
        value = ll_json_put(json_object(), path.items[i - 1], value);
    LL_TRY(ll_json_keep(&value, arena, value));
    return path.count && json_object_update_recursive(*out, value) == 0
               ? LL_OK
               : ll_fail(LL_EINVALID, "expected a key after the dot");
}
