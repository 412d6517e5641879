#include "rules/engine/sglang/options.h"

#include "rules/engine/sglang/law_table.h"
#include "rules/engine/values.h"

#include <string.h>

const ll_sglang_options *ll_sglang_of(const ll_options *options)
{
    static const ll_sglang_options none = {.attention_dp = 1};
    return options->own ? options->own : &none;
}

const char *ll_sglang_given(const ll_options *options, const char *name)
{
    return ll_settings_get(&options->given, name);
}

bool ll_sglang_has_flag(ll_profile profile, const char *name)
{
    return ll_law_has(ll_profile_law(profile, LL_LAW_SGLANG_FLAGS), name);
}

bool ll_sglang_has_feature(ll_profile profile, const char *name)
{
    return ll_law_has(ll_profile_law(profile, LL_LAW_SGLANG_FEATURES), name);
}

/* One name that is another's in some releases and a flag of its own in others is left as it is. */
static const char *resolve_alias(const ll_profiles *laws, const char *name)
{
    const char *main_name = NULL;
    for (size_t i = 0; i < ll_profiles_count(laws); i++) {
        ll_profile profile = ll_profiles_at(laws, i);
        const char *other = ll_law_get(ll_profile_law(profile, LL_LAW_SGLANG_ALIASES), name);
        if (ll_sglang_has_flag(profile, name) && (!other || (main_name && !ll_equal(other, main_name))))
            return name;
        main_name = other ? other : main_name;
    }
    return main_name ? main_name : name;
}

ll_strings ll_sglang_completions(ll_arena *arena, ll_profile profile, const char *name)
{
    ll_strings ever = ll_law_keys_ever(ll_profile_law(profile, LL_LAW_SGLANG_FLAGS)), found = {0};
    LL_EACH (flag, ever)
        if (ll_starts_with(*flag, name) && ll_sglang_has_flag(profile, *flag))
            LL_PUSH(arena, found, *flag);
    return found;
}

/* Python's parser completes a name that begins only one flag. One that has come to begin several is left as it is. */
static const char *complete(ll_arena *arena, const ll_profiles *laws, const char *name)
{
    ll_strings ever = ll_law_keys_ever(ll_profile_law(ll_profiles_newest(laws), LL_LAW_SGLANG_FLAGS)), found = {0};
    if (ll_strings_have(&ever, name))
        return resolve_alias(laws, name);
    for (size_t i = ll_profiles_count(laws); i-- > 0 && !found.count;)
        found = ll_sglang_completions(arena, ll_profiles_at(laws, i), name);
    return found.count == 1 ? resolve_alias(laws, found.items[0]) : name;
}

const char *ll_sglang_main_name(ll_arena *arena, const ll_profiles *laws, const char *name)
{
    name = complete(arena, laws, name);
    return ll_equal(name, "model-path") ? "model" : name;
}

ll_status ll_sglang_check_words(ll_arena *arena, const ll_profiles *laws, const char *word, const char *name,
                                const ll_strings *values)
{
    bool switched = false, valued = false, listed = false;
    const char *typed = ll_copy(arena, word, strcspn(word, "="));
    for (size_t i = 0; i < ll_profiles_count(laws); i++) {
        const char *takes = ll_law_get(ll_profile_law(ll_profiles_at(laws, i), LL_LAW_SGLANG_FLAGS),
                                       ll_equal(name, "model") ? "model-path" : name);
        switched |= ll_equal(takes, "switch");
        listed |= ll_equal(takes, "list");
        valued |= takes && !ll_equal(takes, "switch");
    }
    if (strchr(typed, '_'))
        return ll_fail(LL_EUSAGE, "SGLang does not take %s; write %s", typed, ll_swap(arena, typed, '_', '-'));
    /* Once read, it would look the same as the switch alone. */
    if (switched && !valued && values->count && ll_matches_any(arena, values->items[0], "[Tt]rue"))
        return ll_fail(LL_EUSAGE, "%s is a switch, and SGLang takes no value after it", typed);
    if (!valued || listed)
        return LL_OK;
    if (!values->count && !switched)
        return ll_fail(LL_EUSAGE, "%s needs a value", typed);
    /* A variable may stand for nothing, or for more flags. */
    if (values->count > 1 && !strchr(ll_join(arena, values, " "), '$'))
        return ll_fail(LL_EUSAGE, "SGLang takes one value after %s, and it is given %zu", typed, values->count);
    return LL_OK;
}

ll_status ll_sglang_size(uint64_t *out, ll_arena *arena, const char *text)
{
    /* SGLang's Ki and Mi are vLLM's K and M, and its M is vLLM's m. */
    if (ll_matches_any(arena, text, "*[0-9][KMG]i"))
        return ll_value_size(out, arena, ll_copy(arena, text, strlen(text) - 1));
    return ll_value_size(out, arena, ll_matches_any(arena, text, "*[0-9][MG]") ? ll_lower(arena, text) : text);
}

static ll_status read_size(ll_maybe *out, ll_arena *arena, const ll_options *options, const char *name)
{
    const char *text = ll_sglang_given(options, name);
    *out = (ll_maybe){.known = text && !ll_equal(text, "-1")};
    return !out->known || ll_sglang_size(&out->value, arena, text) == LL_OK ? LL_OK : ll_wrap(LL_EUSAGE, "--%s", name);
}

static ll_status read_ratio(ll_ratio *out, const ll_options *options, const char *name, uint64_t most)
{
    const char *text = ll_sglang_given(options, name);
    if (text &&
        (ll_parse_ratio(out, text) != LL_OK || !out->numerator || (out->numerator - 1) / most >= out->denominator))
        return ll_fail(LL_EUSAGE, "--%s takes a number above 0 and at most %ju, not '%s'", name, (uintmax_t)most, text);
    return LL_OK;
}

static ll_status read_group(ll_maybe *out, const ll_options *options, const char *name)
{
    LL_TRY(ll_settings_count(out, &options->given, name));
    if (out->known && (!out->value || out->value > LL_MOST_RANKS))
        return ll_fail(LL_EUSAGE, "--%s takes a number from 1 to %d", name, LL_MOST_RANKS);
    return LL_OK;
}

static ll_status read_split(ll_options *options, ll_sglang_options *own, ll_arena *arena)
{
    /* Under this switch --dp-size counts groups among the tp GPUs, and no replicas. */
    bool shares = ll_sglang_given(options, "enable-dp-attention") && !ll_sglang_given(options, "attn-dp-size");
    const char *backend = ll_sglang_given(options, "moe-a2a-backend");
    ll_maybe groups;
    LL_TRY(ll_settings_count(&options->tp, &options->given, "tp-size"));
    /* Only older releases complete --pp, but it is plain what was meant. */
    LL_TRY(ll_settings_count(&options->pp, &options->given, ll_sglang_given(options, "pp-size") ? "pp-size" : "pp"));
    LL_TRY(read_group(&options->nodes, options, "nnodes"));
    LL_TRY(shares ? LL_OK : ll_settings_count(&options->dp, &options->given, "dp-size"));
    LL_TRY(read_group(&groups, options, shares ? "dp-size" : "attn-dp-size"));
    LL_TRY(read_group(&own->ep, options, "ep-size"));
    LL_TRY(read_group(&own->dense_tp, options, "moe-dense-tp-size"));
    own->attention_dp = ll_or(groups, 1);
    own->all_to_all =
        (backend && !ll_matches_any(arena, backend, "none standard")) || ll_sglang_given(options, "enable-deepep-moe");
    if (own->all_to_all || ll_or(own->ep, 1) > 1 || ll_sglang_given(options, "enable-ep-moe"))
        options->expert_parallel = LL_SWITCH_ON;
    else if (own->ep.known)
        options->expert_parallel = LL_SWITCH_OFF;
    return LL_OK;
}

static ll_status read_memory(ll_sglang_options *own, ll_arena *arena, const ll_options *options)
{
    enum {
        MOST_STATE_RATIO = 1000000
    };
    const struct {
        const char *name;
        ll_maybe *size;
    } sizes[] = {{"max-total-tokens", &own->most_tokens},
                 {"max-running-requests", &own->requests},
                 {"max-mamba-cache-size", &own->state_slots},
                 {"page-size", &own->page},
                 {"chunked-prefill-size", &own->chunk},
                 {"max-prefill-tokens", &own->prefill_tokens},
                 {ll_sglang_given(options, "cuda-graph-max-bs") ? "cuda-graph-max-bs" : "cuda-graph-max-bs-decode",
                  &own->graph_batch}};
    for (size_t i = 0; i < LL_COUNT(sizes); i++)
        LL_TRY(read_size(sizes[i].size, arena, options, sizes[i].name));
    if (ll_equal(ll_sglang_given(options, "chunked-prefill-size"), "-1"))
        own->chunk = ll_some(0);
    LL_TRY(read_ratio(&own->fraction, options, "mem-fraction-static", 1));
    LL_TRY(read_ratio(&own->window_ratio, options, "swa-full-tokens-ratio", 1));
    return read_ratio(&own->state_ratio, options, "mamba-full-memory-ratio", MOST_STATE_RATIO);
}

static ll_status read_model(ll_options *options, ll_arena *arena)
{
    const char *dtype = ll_sglang_given(options, "dtype"), *offload = ll_sglang_given(options, "cpu-offload-gb");
    const char *overrides = ll_sglang_given(options, "json-model-override-args");
    ll_maybe context;
    options->revision = ll_sglang_given(options, "revision");
    options->quantization = ll_sglang_given(options, "quantization");
    options->kv_cache_dtype = ll_sglang_given(options, "kv-cache-dtype");
    LL_TRY(read_size(&context, arena, options, "context-length"));
    options->context = (ll_context_option){context.value ? LL_CONTEXT_GIVEN : LL_CONTEXT_DEFAULT, context.value};
    options->cpu_offload_bytes.known = offload != NULL;
    if (dtype && ll_value_dtype(&options->dtype, arena, dtype) != LL_OK)
        return ll_wrap(LL_EUSAGE, "--dtype");
    if (offload && ll_value_gibibytes(&options->cpu_offload_bytes.value, arena, offload) != LL_OK)
        return ll_wrap(LL_EUSAGE, "--cpu-offload-gb");
    if (overrides && ll_value_object(&options->hf_overrides, arena, NULL, overrides) != LL_OK)
        return ll_wrap(LL_EUSAGE, "--json-model-override-args");
    return LL_OK;
}

ll_status ll_sglang_finish(ll_options *options, ll_arena *arena)
{
    ll_sglang_options *own = ll_arena_alloc(arena, 1, sizeof *own);
    if (!own)
        return ll_fail_memory();
    if (ll_sglang_given(options, "config"))
        return ll_fail(LL_EUSAGE, "SGLang's --config is not read; give its entries as flags");
    options->own = own;
    LL_TRY(read_split(options, own, arena));
    LL_TRY(read_memory(own, arena, options));
    return read_model(options, arena);
}
