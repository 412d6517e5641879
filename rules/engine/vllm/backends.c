/* --moe-backend, --linear-backend and the variables before them, against the tables of what each kernel takes. */
#include "rules/engine/shard.h"
#include "rules/engine/vllm/kernels.h"
#include "rules/engine/vllm/law_table.h"
#include "rules/engine/vllm/lora.h"

#include <ctype.h>
#include <string.h>

static const char *respelled(ll_arena *arena, const char *text)
{
    ll_buffer name = {.arena = arena};
    for (const char *c = text; *c; c++)
        ll_buffer_printf(&name, "%c", *c == '-' ? '_' : tolower((unsigned char)*c));
    return ll_buffer_text(&name);
}

const char *ll_backend_asked(ll_arena *arena, const ll_options *options, const char *flag)
{
    const char *asked = ll_settings_get(&options->given, flag), *key = respelled(arena, flag);
    const char *config = ll_settings_get(&options->given, "kernel-config");
    json_t *parsed = NULL;
    if (!asked || ll_equal(asked, "auto"))
        asked = ll_settings_get(&options->given, ll_format(arena, "kernel-config.%s", key));
    if (!asked && config && ll_json_parse(&parsed, arena, ll_span_of(config)) == LL_OK)
        asked = json_string_value(json_object_get(parsed, key));
    asked = asked ? respelled(arena, asked) : NULL;
    return ll_equal(asked, "auto") ? NULL : asked;
}

const char *ll_expert_activation(const ll_model *model)
{
    const char *name = ll_shape_text(model->shape, "hidden_activation");
    name = name ? name : ll_shape_text(model->shape, "hidden_act");
    if (!model->gated_experts)
        return "ungated";
    if (name && ll_starts_with(name, "gelu"))
        return "gelu";
    return ll_equal(name, "silu") ? "silu" : NULL;
}

/* `refusals` is as "no-80,no-gelu". */
static bool refuses(const char *refusals, const char *word)
{
    size_t length = word ? strlen(word) : 0;
    for (const char *at = refusals; word && (at = strstr(at, "no-")); at++)
        if (strncmp(at + 3, word, length) == 0 && (at[3 + length] == ',' || !at[3 + length]))
            return true;
    return false;
}

bool ll_expert_backend_takes(const ll_model *model, const char *entry, const char *activation)
{
    const char *refusals = ll_law_get(ll_profile_law(model->profile, LL_LAW_KERNELS_EXPERTS), entry);
    return refusals && activation && !refuses(refusals, activation);
}

static const char *gpu_word(ll_arena *arena, unsigned capability)
{
    bool alone = capability == LL_NATIVE_FP8 || capability % 10 == 5;
    return ll_format(arena, "%u", alone ? capability : capability / 10 * 10);
}

/* What stops a backend from running experts in this format, as the end of a sentence, which may be empty; or NULL. */
static const char *expert_obstacle(ll_trial *trial, const char *format, const char *backend)
{
    ll_startup *start = &trial->start;
    const char *entry = ll_format(start->arena, "%s.%s", format, backend);
    const char *refusals = ll_law_get(ll_profile_law(start->profile, LL_LAW_KERNELS_EXPERTS), entry);
    ll_law compressed_only = ll_profile_law(start->profile, LL_LAW_KERNELS_COMPRESSED_ONLY);
    const char *activation = ll_expert_activation(trial->model);
    if (!refusals)
        return "";
    if (compressed_only.binds && ll_law_has(compressed_only, entry) &&
        start->subject->quant->method != LL_METHOD_COMPRESSED_TENSORS)
        return " unless they are stored by compressed-tensors";
    if (refuses(refusals, gpu_word(start->arena, trial->deployment.capability)))
        return ll_format(start->arena, " on compute capability %s",
                         ll_startup_capability_text(start, trial->deployment.capability));
    if (refuses(refusals, activation))
        return ll_format(start->arena, " with this model's %s activation", activation);
    if (start->split.expert_parallel && start->split.tp * start->split.dp > 1 &&
        refuses(refusals, start->split.dp > 1 ? "dp-ep" : "ep"))
        return " with expert parallelism";
    return trial->model->lora && refuses(refusals, "lora") ? " with LoRA" : NULL;
}

/* The format's name in the law kernels.experts, or NULL where the choice of kernel takes another path. */
static const char *expert_format(const ll_trial *trial, const ll_module *down)
{
    const ll_model *model = trial->model;
    const ll_quant *quant = model->subject.quant;
    bool as_configured = quant->experts.format == down->format, weight_only = !quant->experts.activation_bits;
    if (down->format == LL_FORMAT_NONE)
        return down->may_narrow || model->online_bits.experts || model->lora ? NULL : "plain";
    /* A mixed config does not say whether activations are quantized. What runs weights alone runs these too. */
    if (down->format == LL_FORMAT_NVFP4 && quant->experts.format == LL_FORMAT_MIXED)
        return "nvfp4";
    if (!as_configured || quant->method == LL_METHOD_OTHER)
        return NULL;
    switch (down->format) {
    case LL_FORMAT_FP8:
        return weight_only ? NULL : "fp8";
    case LL_FORMAT_FP8_BLOCK:
        return weight_only ? NULL : "fp8-block";
    case LL_FORMAT_NVFP4:
        return weight_only ? "nvfp4-a16" : "nvfp4";
    case LL_FORMAT_MXFP4:
        return quant->method == LL_METHOD_MXFP4 ? "mxfp4" : NULL;
    case LL_FORMAT_INT:
        return weight_only && ll_marlin_takes_integer_experts(model, &trial->deployment, down,
                                                              ll_shard_ways(model, down, &trial->start.split))
                   ? "int"
                   : NULL;
    default:
        return NULL;
    }
}

static const char *format_text(const char *format)
{
    static const ll_setting texts[] = {
        {"plain", "unquantized"}, {"int", "integer"}, {"fp8-block", "block fp8"}, {"nvfp4-a16", "weight-only nvfp4"}};
    const char *text = ll_settings_get(&LL_SETTINGS_OF(texts), format);
    return text ? text : format;
}

static bool allows(ll_trial *trial, const char *format, const char *family)
{
    ll_strings names =
        ll_law_keys(trial->start.arena, ll_profile_law(trial->start.profile, LL_LAW_KERNELS_EXPERT_NAMES));
    LL_EACH (name, names)
        if (ll_starts_with(*name, family) && !expert_obstacle(trial, format, *name))
            return true;
    return false;
}

/* vLLM looks at FlashInfer's variable first, and at DeepGEMM's two only if neither is off. */
static bool check_variables(ll_trial *trial, const char *format)
{
    ll_startup *start = &trial->start;
    ll_law law = ll_profile_law(start->profile, LL_LAW_KERNELS_EXPERT_VARIABLES);
    const char *variable = NULL, *family = NULL;
    bool deep_gemm = ll_startup_variable(start, "VLLM_USE_DEEP_GEMM", true) &&
                     ll_startup_variable(start, "VLLM_MOE_USE_DEEP_GEMM", true);
    LL_EACH (each, start->subject->options->env) {
        const char *forced = ll_law_get(law, ll_format(start->arena, "%s.%s", format, each->name));
        if (forced && !ll_equal(family, "flashinfer") && ll_startup_variable(start, each->name, false) &&
            (deep_gemm || !ll_equal(forced, "deep_gemm"))) {
            variable = each->name;
            family = forced;
        }
    }
    if (!variable || !law.binds || allows(trial, format, family))
        return true;
    ll_startup_fails(start, LL_WARN_OPTION_UNSUPPORTED,
                     "%s makes vLLM %s use a %s kernel for the experts, and none can run this model's %s experts on "
                     "%s. Unset the variable.",
                     variable, ll_profile_release(start->profile), family, format_text(format), start->device->name);
    return false;
}

/* LoRA rebuilds the experts' kernel, which moe_wna16 could not do while it had a CUDA kernel of its own. */
static bool check_adapted_integers(ll_trial *trial, const ll_module *down)
{
    ll_startup *start = &trial->start;
    const ll_model *model = trial->model;
    ll_quant_method method = start->subject->quant->method;
    if (!model->lora || !model->lora->experts || model->lora->targets.count || down->format != LL_FORMAT_INT ||
        (method != LL_METHOD_GPTQ && method != LL_METHOD_AWQ) || expert_format(trial, down) ||
        ll_release_is_before(start->profile, "0.12.0") ||
        !ll_law_has(ll_profile_law(start->profile, LL_LAW_TILES_WNA16), "cuda"))
        return true;
    ll_startup_fails(start, LL_WARN_LORA_UNSUPPORTED,
                     "vLLM %s runs these experts without Marlin here, and then cannot add LoRA to them. A smaller tp "
                     "or a newer release may.",
                     ll_profile_release(start->profile));
    return false;
}

static bool check_balanced(ll_trial *trial, const ll_module *down)
{
    ll_startup *start = &trial->start;
    ll_quant_method method = start->subject->quant->method;
    ll_law law = ll_profile_law(start->profile, LL_LAW_QUANT_WITHOUT_EPLB);
    bool integers = down->format == LL_FORMAT_INT, mxfp4 = down->format == LL_FORMAT_MXFP4;
    const char *kind = integers && method == LL_METHOD_GPTQ              ? "gptq"
                       : integers && method == LL_METHOD_AWQ             ? "awq"
                       : mxfp4 && method == LL_METHOD_COMPRESSED_TENSORS ? "compressed-mxfp4"
                                                                         : NULL;
    /* Humming reads these checkpoints with classes of its own. */
    if (!trial->model->balances_experts || !law.binds || !ll_law_has(law, kind) ||
        ll_equal(start->subject->options->quantization, "humming"))
        return true;
    ll_startup_fails(start, LL_WARN_OPTION_UNSUPPORTED, "In vLLM %s, --enable-eplb cannot be used with %s experts.",
                     ll_profile_release(start->profile),
                     mxfp4 ? "compressed-tensors MXFP4" : ll_upper(start->arena, kind));
    return false;
}

/* False once it has objected. */
static bool check_experts(ll_trial *trial, const ll_module *down)
{
    ll_startup *start = &trial->start;
    ll_law law = ll_profile_law(start->profile, LL_LAW_KERNELS_EXPERTS);
    const char *format = expert_format(trial, down), *asked = trial->model->expert_backend;
    if (!law.binds || !ll_law_has(law, format))
        return true;
    if (!asked)
        return check_variables(trial, format);
    /* The models that have a mega kernel build it themselves, and do not consult the tables. */
    const char *obstacle = strstr(asked, "mega") ? NULL : expert_obstacle(trial, format, asked);
    if (obstacle)
        ll_startup_fails(start, LL_WARN_OPTION_UNSUPPORTED,
                         "In vLLM %s, the MoE backend %s cannot run %s experts%s. Drop --moe-backend, and vLLM "
                         "chooses one.",
                         ll_profile_release(start->profile), asked, format_text(format), obstacle);
    return !obstacle;
}

/* The format's name in the law kernels.linear, or NULL. AWQ and weight-only NVFP4 may pass the flag by. */
static const char *linear_format(const ll_quant *quant, const ll_module *module)
{
    bool weight_only = !quant->scheme.activation_bits;
    if (module->format != quant->scheme.format || quant->method == LL_METHOD_AWQ || quant->method == LL_METHOD_OTHER)
        return NULL;
    if (module->format == LL_FORMAT_INT)
        return weight_only ? "int" : NULL;
    if (module->format == LL_FORMAT_NVFP4)
        return weight_only ? NULL : "nvfp4";
    return module->format == LL_FORMAT_FP8 || module->format == LL_FORMAT_FP8_BLOCK ? "fp8" : NULL;
}

static bool check_linear(ll_trial *trial, const ll_module *module)
{
    ll_startup *start = &trial->start;
    ll_law law = ll_profile_law(start->profile, LL_LAW_KERNELS_LINEAR);
    const char *format = linear_format(start->subject->quant, module), *asked = trial->model->linear_backend;
    bool absent = ll_law_has(law, format) && !ll_law_has(law, ll_format(start->arena, "%s.%s", format, asked));
    bool needs_hopper =
        ll_equal(format, "int") && ll_equal(asked, "machete") && trial->deployment.capability != LL_HOPPER;
    if (!law.binds || (!absent && !needs_hopper))
        return true;
    ll_startup_fails(start, LL_WARN_OPTION_UNSUPPORTED,
                     "In vLLM %s, the linear backend %s has no kernel for %s weights%s. Drop --linear-backend, and "
                     "vLLM chooses one.",
                     ll_profile_release(start->profile), asked, format_text(format),
                     absent ? "" : " except on compute capability 9.0");
    return false;
}

/* A release without the flag has its own objection. */
static bool check_name(ll_startup *start, const char *flag, const char *asked, ll_law_id names)
{
    ll_law law = ll_profile_law(start->profile, names);
    if (!asked || !law.binds || ll_law_has(law, asked))
        return asked && law.binds;
    ll_strings known = ll_law_keys(start->arena, law);
    ll_startup_fails(start, LL_WARN_OPTION_UNSUPPORTED, "vLLM %s has no --%s '%s'. It has %s.",
                     ll_profile_release(start->profile), flag, asked, ll_join(start->arena, &known, ", "));
    return false;
}

static void check_zero_points(ll_trial *trial)
{
    ll_startup *start = &trial->start;
    const ll_quant *quant = start->subject->quant;
    ll_basis basis = trial->model->basis;
    if (quant->method != LL_METHOD_COMPRESSED_TENSORS || !quant->experts.asymmetric || quant->experts.activation_bits ||
        ll_law_yes(ll_profile_consult(&basis, start->profile, LL_LAW_QUANT_ASYMMETRIC_EXPERTS)))
        return;
    LL_EACH (module, trial->model->modules) {
        if (module->rule.role == LL_ROLE_EXPERT_OUT && module->format == LL_FORMAT_INT) {
            ll_startup_refuse(start, LL_QUANTIZATION_UNSUPPORTED, basis, "use a newer vLLM, or a symmetric checkpoint",
                              "vLLM %s has no kernel for compressed-tensors experts with zero points.",
                              ll_profile_release(start->profile));
            return;
        }
    }
}

void ll_trial_check_backends(ll_trial *trial)
{
    ll_startup *start = &trial->start;
    const ll_model *model = trial->model;
    bool linears = check_name(start, "linear-backend", model->linear_backend, LL_LAW_KERNELS_LINEAR_NAMES);
    bool experts =
        !model->expert_backend || check_name(start, "moe-backend", model->expert_backend, LL_LAW_KERNELS_EXPERT_NAMES);
    check_zero_points(trial);
    LL_EACH (flag, start->subject->options->given)
        if (ll_starts_with(flag->name, "quantization-config"))
            return;
    if (!trial->deployment.capability || model->family.basis.unchecked)
        return;
    LL_EACH (module, model->modules) {
        if (module->draft)
            continue;
        if (module->rule.role == LL_ROLE_EXPERT_OUT)
            experts = experts && check_balanced(trial, module) && check_adapted_integers(trial, module) &&
                      check_experts(trial, module);
        else if (module->rule.role == LL_ROLE_ROW && !module->tower)
            linears = linears && check_linear(trial, module);
    }
}
