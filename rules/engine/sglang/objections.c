/* The flags that a release would exit on, and those whose effect is not known. */
#include "rules/engine/sglang/law_table.h"
#include "rules/engine/sglang/options.h"
#include "rules/engine/values.h"

#include <stdlib.h>
#include <string.h>

/* A flag, and one that replaces it. Without a value of its own, the new flag takes the old one's. */
static const struct {
    const char *old, *name, *value;
} successors[] = {
    {"disable-cuda-graph", "disable-decode-cuda-graph", NULL},
    {"disable-cuda-graph", "disable-prefill-cuda-graph", NULL},
    {"disable-piecewise-cuda-graph", "disable-prefill-cuda-graph", NULL},
    {"disable-decode-cuda-graph", "disable-cuda-graph", NULL},
    {"cuda-graph-max-bs", "cuda-graph-max-bs-decode", NULL},
    {"cuda-graph-max-bs-decode", "cuda-graph-max-bs", NULL},
    {"cuda-graph-bs", "cuda-graph-bs-decode", NULL},
    {"enable-deepep-moe", "moe-a2a-backend", "deepep"},
    {"enable-flashinfer-allreduce-fusion", "flashinfer-allreduce-fusion-backend", "auto"},
    {"disable-fast-image-processor", "image-processor-backend", "pil"},
    {"pp", "pp-size", NULL},
    /* vLLM's name, which people carry over. */
    {"max-num-seqs", "max-running-requests", NULL},
};

ll_settings ll_sglang_successors(ll_arena *arena, ll_profile profile, const ll_options *options, const char *name)
{
    ll_settings found = {0};
    const char *groups = ll_format(arena, "%ju", (uintmax_t)ll_sglang_of(options)->attention_dp);
    uint64_t tokens = 0;
    if (ll_equal(name, "max-model-len")) { /* whose suffixes are vLLM's */
        if (ll_value_size(&tokens, arena, ll_sglang_given(options, name)) == LL_OK && tokens)
            LL_PUSH(arena, found, (ll_setting){"context-length", ll_format(arena, "%ju", (uintmax_t)tokens)});
    } else if (ll_equal(name, "enable-dp-attention")) {
        LL_PUSH(arena, found, (ll_setting){"attn-dp-size", groups});
        LL_PUSH(arena, found, (ll_setting){"dp-size", NULL});
    } else if (ll_equal(name, "attn-dp-size")) {
        LL_PUSH(arena, found, (ll_setting){"dp-size", groups});
        LL_PUSH(arena, found, (ll_setting){"enable-dp-attention", "true"});
    }
    for (size_t i = 0; i < LL_COUNT(successors); i++)
        if (ll_equal(successors[i].old, name) && ll_sglang_has_flag(profile, successors[i].name))
            LL_PUSH(arena, found,
                    (ll_setting){successors[i].name,
                                 successors[i].value ? successors[i].value : ll_sglang_given(options, name)});
    return found;
}

/* " It is in 0.4.10 to 0.5.23.", or "" for a flag of no release. */
static const char *releases_with(ll_arena *arena, const ll_profiles *all, const char *name)
{
    const char *first = NULL, *last = NULL;
    for (size_t i = 0; i < ll_profiles_count(all); i++) {
        if (ll_sglang_has_flag(ll_profiles_at(all, i), name)) {
            last = ll_profile_release(ll_profiles_at(all, i));
            first = first ? first : last;
        }
    }
    return !first          ? ""
           : first == last ? ll_format(arena, " It is in %s.", first)
                           : ll_format(arena, " It is in %s to %s.", first, last);
}

static const char *absence_text(ll_arena *arena, ll_profile profile, const ll_options *options, const char *name)
{
    ll_settings instead = ll_sglang_successors(arena, profile, options, name);
    ll_buffer text = {.arena = arena};
    ll_buffer_printf(&text, "SGLang %s has no flag %s%s, and exits on it.%s", ll_profile_release(profile),
                     *name == '-' ? "" : "--", name, releases_with(arena, profile.all, name));
    LL_EACH (flag, instead) {
        bool valued = flag->value && !ll_equal(flag->value, "true");
        ll_buffer_printf(&text, "%s --%s%s%s",
                         flag == instead.items ? " Write"
                         : flag->value         ? ""
                                               : " in place of it and of",
                         flag->name, valued ? " " : "", valued ? flag->value : "");
    }
    ll_buffer_puts(&text, instead.count ? "." : "");
    return ll_buffer_text(&text);
}

/* What a flag that takes a number asks for, if the value is not that; else NULL. */
static const char *number_wanted(ll_arena *arena, ll_profile profile, const ll_setting *flag)
{
    const char *takes = ll_law_get(ll_profile_law(profile, LL_LAW_SGLANG_FLAGS), flag->name);
    const char *digits = flag->value + strspn(flag->value, "+- ");
    size_t whole = strspn(digits, "0123456789_ "), decimal = strspn(digits, "0123456789.");
    char *end = NULL;
    if (!takes || (whole && !digits[whole]) || !*flag->value)
        return NULL;
    if (ll_equal(takes, "float")) {
        (void)strtod(flag->value, &end);
        return *end ? "a number" : NULL;
    }
    if (ll_equal(takes, "size"))
        return (decimal && ll_matches_any(arena, digits + decimal, "[kMGT]")) ||
                       (whole && ll_matches_any(arena, digits + whole, "[KMGT]i"))
                   ? NULL
                   : "a whole number, or one such as 32k (32,000) or 32Ki (32,768)";
    return ll_equal(takes, "int") ? "a whole number with no suffix" : NULL;
}

bool ll_sglang_takes_value(ll_arena *arena, ll_profile profile, const ll_setting *flag)
{
    ll_law values = ll_profile_law(profile, LL_LAW_SGLANG_VALUES);
    if (strchr(flag->value, '$'))
        return true;
    return ll_law_has(values, flag->name) ? ll_law_has(values, ll_format(arena, "%s:%s", flag->name, flag->value))
                                          : !number_wanted(arena, profile, flag);
}

const char *ll_sglang_respelled(ll_arena *arena, const ll_setting *flag)
{
    uint64_t size = 0;
    if (ll_equal(flag->name, "kv-cache-dtype") && ll_equal(flag->value, "fp8"))
        return "fp8_e4m3";
    if (ll_matches_any(arena, flag->value, "[0-9]*[kKmMi]") && ll_sglang_size(&size, arena, flag->value) == LL_OK)
        return ll_format(arena, "%ju", (uintmax_t)size);
    return NULL;
}

static const char *choices_text(ll_arena *arena, ll_profile profile, const ll_setting *flag)
{
    ll_strings words = ll_law_keys(arena, ll_profile_law(profile, LL_LAW_SGLANG_VALUES)), choices = {0};
    const char *prefix = ll_format(arena, "%s:", flag->name);
    LL_EACH (word, words)
        if (ll_starts_with(*word, prefix))
            LL_PUSH(arena, choices, *word + strlen(prefix));
    LL_SORT(choices, ll_compare_strings);
    return ll_format(arena, "SGLang %s exits on --%s %s. It takes %s.", ll_profile_release(profile), flag->name,
                     flag->value, choices.count ? ll_join(arena, &choices, ", ") : number_wanted(arena, profile, flag));
}

void ll_sglang_warn_of_flags(ll_warnings *warnings, ll_arena *arena, ll_profile profile, const ll_options *options,
                             bool surely)
{
    LL_EACH (flag, options->given) {
        const char *arity = ll_law_get(ll_profile_law(profile, LL_LAW_SGLANG_FLAGS), flag->name);
        ll_warning warning = {LL_WARN_FLAG_VALUE_INVALID, NULL, .would_refuse = surely};
        if (!arity && !*releases_with(arena, profile.all, flag->name) &&
            ll_sglang_completions(arena, profile, flag->name).count == 1)
            continue;
        if (!arity)
            warning = (ll_warning){LL_WARN_FLAG_ABSENT, absence_text(arena, profile, options, flag->name),
                                   .would_refuse = surely};
        else if (ll_equal(arity, "switch") && !ll_equal(flag->value, "true"))
            warning.text = ll_format(arena, "--%s is a switch, and SGLang exits on a value after it.", flag->name);
        else if (!ll_sglang_takes_value(arena, profile, flag))
            warning = (ll_warning){ll_ends_with(flag->name, "-parser") ? LL_WARN_PARSER_UNKNOWN : warning.code,
                                   choices_text(arena, profile, flag), .would_refuse = surely};
        if (warning.text)
            LL_PUSH(arena, *warnings, warning);
    }
}

static const char *patterns_of(ll_arena *arena, ll_profile profile, ll_law_id id)
{
    ll_strings patterns = ll_law_keys_ever(ll_profile_law(profile, id));
    return ll_join(arena, &patterns, " ");
}

/* A value that only spells out what leaving the flag out would do. */
static bool is_default(ll_arena *arena, const ll_setting *flag)
{
    return ll_matches_any(arena, ll_format(arena, "%s=%s", flag->name, flag->value),
                          "*-backend=auto *-backend=none model-impl=auto model-impl=sglang device=cuda *cp-size=1 "
                          "moe-dp-size=1 cpu-offload-gb=0 disaggregation-mode=null");
}

/* Whether --quantization only repeats what the checkpoint says. */
static bool names_own_method(ll_arena *arena, const char *asked, const ll_quant *quant)
{
    const char *variant = quant->method != LL_METHOD_MODELOPT       ? "marlin"
                          : quant->scheme.format == LL_FORMAT_NVFP4 ? "fp4"
                                                                    : "fp8";
    return ll_equal(asked, quant->name) || ll_equal(asked, ll_format(arena, "%s_%s", quant->name, variant));
}

ll_strings ll_sglang_unmodelled(ll_arena *arena, ll_profile profile, const ll_engine_subject *subject)
{
    const ll_options *options = subject->options;
    const char *known = ll_format(arena, "%s %s", patterns_of(arena, profile, LL_LAW_SGLANG_COUNTED),
                                  patterns_of(arena, profile, LL_LAW_SGLANG_HARMLESS));
    ll_strings found = {0};
    LL_EACH (flag, options->given)
        if (!ll_matches_any(arena, flag->name, known) && !is_default(arena, flag))
            LL_PUSH(arena, found, ll_format(arena, "%s%s", *flag->name == '-' ? "" : "--", flag->name));
    /* Another method than the checkpoint's own may load it, convert it, or be rejected. */
    if (options->quantization && subject->quant->name &&
        !names_own_method(arena, options->quantization, subject->quant))
        LL_PUSH(arena, found, "--quantization");
    LL_EACH (variable, options->env)
        if (ll_matches_any(arena, variable->name, ll_engines[options->server]->settings.variables) &&
            !ll_matches_any(arena, ll_format(arena, "$%s", variable->name), known))
            LL_PUSH(arena, found, variable->name);
    return found;
}

const char *ll_sglang_unplaced_by(ll_arena *arena, ll_profile profile, const ll_engine_subject *subject)
{
    const char *unplaced = patterns_of(arena, profile, LL_LAW_SGLANG_UNPLACED);

    LL_EACH (flag, subject->options->given) {
        bool moves =
            ll_matches_any(arena, flag->name, unplaced) || ll_matches_any(arena, flag->name, "model-impl device");
        bool other_files = ll_equal(flag->name, "load-format") &&
                           !ll_matches_any(arena, flag->value, "auto *safetensors dummy runai_streamer");
        /* Of the ways to quantize while loading, only fp8 is followed. */
        bool converts = ll_equal(flag->name, "quantization") && subject->quant->method == LL_METHOD_NONE &&
                        !ll_equal(flag->value, "fp8");
        if ((moves && !is_default(arena, flag)) || other_files || converts)
            return flag->name;
    }
    return NULL;
}
