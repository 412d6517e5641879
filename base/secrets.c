#include "base/secrets.h"
#include "base/caller.h"

#include "base/text.h"

#include <ctype.h>
#include <regex.h>
#include <string.h>
#include <strings.h>

enum {
    SHORTEST_OWN_SECRET = 8 /* anything shorter is more likely a switch, and would match ordinary words */
};

static bool is_name_character(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '-';
}

/* Where the engines' own vocabulary borrows such a word. In capitals, as in MODAL_TOKEN_ID, it may be a credential. */
static bool is_jargon(const char *name, size_t length)
{
    static const char *const phrases[] = {
        "pass_config", "key_value_head", "key_head",    "key_length", "token_id",  "token_threshold", "token_tree",
        "token_map",   "token_budget",   "token_count", "per_token",  "bos_token", "eos_token",       "pad_token"};
    char plain[128] = "_";
    for (size_t i = 0; i < length && i + 2 < sizeof plain; i++)
        plain[i + 1] = (char)(name[i] == '-' ? '_' : name[i]);
    for (size_t i = 0; i < LL_COUNT(phrases); i++)
        for (const char *at = plain + 1; (at = strstr(at, phrases[i])); at++)
            if (at[-1] == '_')
                return true;
    return false;
}

static bool has_secret_word(const char *name, size_t length)
{
    static const char *const endings[] = {"token",      "secret",      "secrets", "password",      "passwd",
                                          "passphrase", "credentials", "apikey",  "authorization", "credential"};
    static const char *const words[] = {"key", "keys", "pass", "pat", "auth", "cookie", "dsn", "webhook"};
    for (size_t start = 0, end = 0; start < length; start = ++end) {
        while (end < length && isalpha((unsigned char)name[end]))
            end++;
        for (size_t i = 0; i < LL_COUNT(endings); i++) {
            size_t size = strlen(endings[i]);
            if (end - start >= size && strncasecmp(name + end - size, endings[i], size) == 0)
                return !is_jargon(name, length);
        }
        for (size_t i = 0; i < LL_COUNT(words); i++)
            if (end - start == strlen(words[i]) && strncasecmp(name + start, words[i], end - start) == 0)
                return !is_jargon(name, length);
    }
    return false;
}

bool ll_names_a_secret(const char *name)
{
    return has_secret_word(name, strlen(name));
}

static size_t value_length(const char *value)
{
    static const char *const schemes[] = {"Bearer ", "Basic "};
    const char *close = *value == '"' || *value == '\'' ? strchr(value + 1, *value) : NULL;
    if (close && !memchr(value, '\n', (size_t)(close - value)))
        return (size_t)(close - value) + 1;
    size_t lead = *value == '[' ? strcspn(value, "]\n") : 0;
    for (size_t i = 0; i < LL_COUNT(schemes); i++)
        if (strncasecmp(value, schemes[i], strlen(schemes[i])) == 0)
            lead = strlen(schemes[i]);
    size_t length = lead + strcspn(value + lead, " \t\r\n"), own = lead + (value[lead] == ']');
    while (length > own && strchr(",)]}", value[length - 1])) /* these close what the value stands in */
        length--;
    return length;
}

/* Where a list or a pod's variable has the value as its next item: the length of what leads up to that, or 0. */
static size_t lead_to_next_item(const char *name, size_t length)
{
    const char *after = name + length, *at = after + strspn(after, "\\\"'");
    bool flag = ll_starts_with(name, "--"), parted = *at == ',' || *at == '\n' || *at == '\r';
    if (!parted)
        return 0;
    at += strspn(at, ", \t\r\n");
    if (flag && ll_starts_with(at, "- "))
        at += 1 + strspn(at + 1, " ");
    else if (flag && !strchr("\\\"'", *at))
        return 0;
    if (flag)
        return *at && at[strspn(at, "\\\"'")] != '-' ? (size_t)(at - after) : 0;
    at += strspn(at, "\\\"'");
    if (!ll_starts_with(at, "value") || at[5 + strspn(at + 5, "\\\"'")] != ':')
        return 0;
    at = strchr(at, ':') + 1;
    return (size_t)(at - after) + strspn(at, " ");
}

/* NAME=VALUE, "NAME": VALUE and --NAME VALUE */
static const char *without_named_values(ll_arena *arena, const char *text)
{
    ll_buffer kept = {.arena = arena};
    while (*text) {
        size_t name = 0;
        while (is_name_character(text[name]))
            name++;
        size_t gap = name ? strspn(text + name, "\\\"' =:") : 0;
        bool assigns = memchr(text + name, '=', gap) || memchr(text + name, ':', gap) || ll_starts_with(text, "--");
        size_t lead = name ? lead_to_next_item(text, name) : 0;
        if (lead && has_secret_word(text, name)) {
            ll_buffer_add(&kept, text, name + lead);
            ll_buffer_puts(&kept, LL_REDACTED);
            text += name + lead + value_length(text + name + lead);
            continue;
        }
        if (!name || !gap || !assigns || !has_secret_word(text, name)) {
            ll_buffer_add(&kept, text, name ? name : 1);
            text += name ? name : 1;
            continue;
        }
        gap -= gap > 1 && strchr("\"'", text[name + gap - 1]);
        bool listing = ll_starts_with(text, "--") && text[name] == ' '; /* --api-key takes several */
        ll_buffer_add(&kept, text, name + gap);
        ll_buffer_puts(&kept, LL_REDACTED);
        text += name + gap + value_length(text + name + gap);
        while (listing && text[0] == ' ' && isalnum((unsigned char)text[1]))
            text += 1 + value_length(text + 1);
    }
    return ll_buffer_text(&kept);
}

/* The expression's first group is kept, and its second replaced. */
static ll_status without_matches(const char **text, ll_arena *arena, const char *expression)
{
    regex_t pattern;
    if (regcomp(&pattern, expression, REG_EXTENDED) != 0)
        return ll_fail_memory();
    ll_buffer kept = {.arena = arena};
    const char *rest = *text, *end = rest + strlen(rest);
    /* Told where the text ends, it does not measure it again for each match. */
    for (regmatch_t at[3] = {{0, (regoff_t)(end - rest)}};
         regexec(&pattern, rest, LL_COUNT(at), at, REG_STARTEND) == 0;) {
        ll_buffer_add(&kept, rest, (size_t)at[2].rm_so);
        ll_buffer_puts(&kept, LL_REDACTED);
        rest += at[2].rm_eo;
        at[0] = (regmatch_t){0, (regoff_t)(end - rest)};
    }
    regfree(&pattern);
    ll_buffer_puts(&kept, rest);
    *text = ll_buffer_text(&kept);
    return LL_OK;
}

ll_span ll_redact_value(ll_arena *arena, ll_span text, const char *secret)
{
    ll_buffer kept = {.arena = arena};
    size_t length = strlen(secret);
    for (const char *at; length && (at = memmem(text.data, text.size, secret, length));) {
        size_t before = (size_t)(at - text.data);
        ll_buffer_add(&kept, text.data, before);
        ll_buffer_puts(&kept, LL_REDACTED);
        text = (ll_span){at + length, text.size - before - length};
    }
    if (!kept.size)
        return text;
    ll_buffer_add(&kept, text.data, text.size);
    return ll_buffer_span(&kept);
}

static const char *without_own_secrets(ll_arena *arena, const char *text)
{
    for (char *const *entry = ll_variables(); *entry; entry++) {
        const char *value = strchr(*entry, '=');
        if (value && has_secret_word(*entry, (size_t)(value - *entry)) && strlen(value + 1) >= SHORTEST_OWN_SECRET)
            text = ll_redact_value(arena, ll_span_of(text), value + 1).data;
    }
    return text;
}

static bool has_any(ll_span text, const char *words)
{
    for (size_t length; (length = strcspn(words, " ")); words += length + (words[length] == ' '))
        if (memmem(text.data, text.size, words, length))
            return true;
    return false;
}

ll_status ll_redact_shapes(const char **text, ll_arena *arena)
{
    /* An expression costs much more than a search for the words without which it cannot match. */
    static const struct {
        const char *signs, *expression;
    } shapes[] = {
        {"://", "(://)([^/@ \n\"]+)@"},
        {"ignature= sig=", "([?&][A-Za-z-]*[Ss]ignature=|[?&]sig=)([^& \n\"']+)"},
        {"KEY-----", "(PRIVATE KEY-----)([^-]+)-----END"},
        {"Bearer", "(Bearer )([A-Za-z0-9._~+/=-]{8,})"},
        {"hf_ gho_ ghp_ ghs_ ghu_ ghr_ AKIA ASIA", "(\\<hf_|\\<gh[opsur]_|\\<AKIA|\\<ASIA)([A-Za-z0-9]{16,})"},
        {"sk- nvapi- github_pat_ glpat- xox eyJ",
         "(\\<sk-|\\<nvapi-|\\<github_pat_|\\<glpat-|\\<xox[abp]-|\\<eyJ)([A-Za-z0-9._-]{20,})"},
    };
    for (size_t i = 0; i < LL_COUNT(shapes); i++)
        LL_TRY(has_any(ll_span_of(*text), shapes[i].signs) ? without_matches(text, arena, shapes[i].expression)
                                                           : LL_OK);
    return ll_arena_status(arena);
}

ll_status ll_redact(const char **out, ll_arena *arena, ll_span text)
{
    char *plain = ll_arena_alloc(arena, text.size + 1, 1);
    if (!plain)
        return ll_fail_memory();
    for (size_t i = 0; i < text.size; i++)
        plain[i] = (char)(text.data[i] ? text.data[i] : '?');
    *out = without_named_values(arena, without_own_secrets(arena, plain));
    return ll_redact_shapes(out, arena);
}

ll_status ll_refuse_secrets(ll_arena *arena, const char *text, const char *path)
{
    const char *redacted = text;
    LL_TRY(ll_redact_shapes(&redacted, arena));
    if (ll_equal(redacted, text))
        return LL_OK;
    return ll_fail(LL_EINVALID, "%s holds a token or a password, and a record can never be removed; take it out", path);
}
