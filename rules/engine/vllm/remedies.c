/* The flags that `fix` may change, each offered only where this release supports it for this model on this GPU. */
#include "rules/engine/inert.h"
#include "rules/engine/vllm/backend.h"
#include "rules/engine/vllm/batch.h"
#include "rules/engine/vllm/conflicts.h"
#include "rules/engine/vllm/draft.h"
#include "rules/engine/vllm/law_table.h"
#include "rules/engine/vllm/lora.h"
#include "rules/engine/vllm/names.h"
#include "rules/engine/vllm/rocm.h"
#include "rules/engine/vllm/trial.h"

#include <string.h>

#define UTILIZATION "gpu-memory-utilization"

#define WITHOUT_SPECULATION "Without speculative decoding, tokens may be generated more slowly."
#define SPECULATION_MOVED \
    " To keep speculative decoding, give \"model\" and \"num_speculative_tokens\" in --speculative-config."

enum {
    AMPERE = 80,
    ADA = 89,
    SMALL_BATCH_SEQUENCES = 32,
    SMALL_BATCH_TOKENS = 2048,
    BATCH_STEP = 512,
    MOST_PERCENT = 95,
    LEAST_PERCENT = 80,        /* that caution alone lowers it to */
    MOST_UNIFIED_PERCENT = 85, /* the operating system lives in the same memory */
    LEFT_FREE_GIB = 2,         /* for the CUDA context and graphs, which are outside the budget */
    PERCENT_AFTER_OOM = 5,
    MOST_TYPOS = 3,
    LETTERS_PER_TYPO = 5,
};

typedef struct {
    ll_remedies *out;
    ll_arena *arena;
    const ll_remedy_subject *subject;
    const ll_model *model;
    const ll_deployment *start;
    const ll_options *options;
} offers;

static void offer(const offers *to, ll_remedy_kind kind, const char *flag, const char *value, const char *gives_up)
{
    ll_remedy remedy = {.kind = kind, .gives_up = gives_up};
    LL_PUSH(to->arena, remedy.flags, (ll_setting){flag, value});
    LL_PUSH(to->arena, *to->out, remedy);
}

static void offer_variable(const offers *to, ll_remedy_kind kind, const char *name, const char *value,
                           const char *gives_up)
{
    ll_remedy remedy = {.kind = kind, .gives_up = gives_up};
    LL_PUSH(to->arena, remedy.variables, (ll_setting){name, value});
    LL_PUSH(to->arena, *to->out, remedy);
}

static const char *given(const offers *to, const char *flag)
{
    return ll_settings_get(&to->options->given, flag);
}

static void offer_removal(const offers *to, const char *flag, const char *gives_up)
{
    if (given(to, flag))
        offer(to, LL_REMEDY_REPAIR, flag, NULL, gives_up);
}

static void offer_without(const offers *to, const char *patterns, ll_remedy_kind kind, const char *gives_up)
{
    ll_remedy remedy = {kind, .gives_up = gives_up};
    LL_EACH (flag, to->options->given)
        if (ll_matches_any(to->arena, flag->name, patterns))
            ll_settings_put(&remedy.flags, to->arena, ll_copy(to->arena, flag->name, strcspn(flag->name, ".")), NULL);
    if (remedy.flags.count)
        LL_PUSH(to->arena, *to->out, remedy);
}

static bool release_has(const offers *to, const char *flag)
{
    return ll_law_has(ll_profile_law(to->model->profile, LL_LAW_FLAGS), flag);
}

static bool objects(const offers *to, ll_warning_code code)
{
    LL_EACH (cause, to->subject->laws->causes)
        if (ll_warning_for(cause->code) == code)
            return true;
    LL_EACH (warning, *to->subject->warnings)
        if (warning->code == code)
            return true;
    return false;
}

const char *ll_flag_meant(ll_profile profile, const ll_options *options, const ll_setting *flag)
{
    ll_law flags = ll_profile_law(profile, LL_LAW_FLAGS);
    ll_strings known = ll_law_keys_ever(flags);
    size_t most = ll_min(MOST_TYPOS, strlen(flag->name) / LETTERS_PER_TYPO), found = 0;
    const char *meant = NULL;
    if (strchr(flag->name, '.') || ll_flag_arity(profile.all, flag->name))
        return NULL;
    LL_EACH (name, known) {
        /* Another beginning may mean the opposite, as "disable" and "min" do. */
        size_t distance = strncmp(*name, flag->name, 2) == 0 ? ll_edit_distance(flag->name, *name) : SIZE_MAX;
        if (distance > most || !ll_law_has(flags, *name))
            continue;
        found = distance < most ? 1 : found + 1;
        most = distance;
        meant = *name;
    }
    if (found != 1 || ll_settings_get(&options->given, meant))
        return NULL;
    bool is_switch = ll_equal(ll_flag_arity(profile.all, meant), "switch");
    return is_switch == LL_IS_AMONG(flag->value, "true", "false") ? meant : NULL;
}

static void offer_flag_removals(const offers *to)
{
    ll_remedy remedy = {.kind = LL_REMEDY_REPAIR};
    ll_strings names = {0};
    LL_EACH (flag, to->options->given) {
        const char *name = ll_copy(to->arena, flag->name, strcspn(flag->name, "."));
        if (ll_release_takes_flag(to->model->profile, name) &&
            !ll_flag_lacks_number(to->arena, to->model->profile.all, to->options->server, flag))
            continue;
        ll_settings_put(&remedy.flags, to->arena, name, NULL);
        const char *meant = ll_flag_meant(to->model->profile, to->options, flag);
        if (meant)
            ll_settings_put(&remedy.flags, to->arena, meant, flag->value);
        else if (ll_equal(name, "task") && !LL_IS_AMONG(flag->value, "auto", "generate") && release_has(to, "runner"))
            ll_settings_put(&remedy.flags, to->arena, "runner", "pooling");
        else
            LL_PUSH(to->arena, names, ll_format(to->arena, "--%s", name));
    }
    if (names.count)
        remedy.gives_up = ll_format(to->arena, "It runs without %s, which vLLM %s would exit on.%s",
                                    ll_join(to->arena, &names, " and "), ll_profile_release(to->model->profile),
                                    ll_strings_have(&names, "--speculative-model") ? SPECULATION_MOVED : "");
    if (remedy.flags.count)
        LL_PUSH(to->arena, *to->out, remedy);
}

static void offer_other_attention(const offers *to)
{
    const char *chooses = "vLLM chooses the attention backend.";
    offer_removal(to, "attention-backend", chooses);
    offer_removal(to, "attention-config", chooses);
    offer_removal(to, "attention-config.backend", chooses);
    offer_removal(to, LL_TOWER_BACKEND_FLAG, "vLLM chooses the vision tower's attention backend.");
    offer_removal(to, "block-size", "vLLM chooses the size of the KV cache's blocks.");
    offer_removal(to, "kv-cache-dtype", "The KV cache has the model's own type, which may take more memory.");
    offer_removal(to, "dtype", "vLLM chooses the type that it computes in.");
    /* A variable cannot be removed from a command, but the tower's own flag overrules it. */
    if (ll_settings_get(&to->options->env, "VLLM_ATTENTION_BACKEND") && release_has(to, LL_TOWER_BACKEND_FLAG))
        offer(to, LL_REMEDY_REPAIR, LL_TOWER_BACKEND_FLAG, "TORCH_SDPA", "Images may be encoded more slowly.");
}

static void offer_respellings(const offers *to)
{
    LL_EACH (flag, to->options->given) {
        if (!ll_value_is_unknown(to->arena, to->model->profile, to->options, flag->name))
            continue;
        const char *meant = ll_value_meant(to->arena, to->model->profile, flag->name, flag->value);
        if (meant)
            offer(to, LL_REMEDY_REPAIR, flag->name, meant, NULL);
    }
}

static void offer_value_removals(const offers *to)
{
    ll_remedy remedy = {.kind = LL_REMEDY_REPAIR};
    ll_strings names = {0};
    LL_EACH (flag, to->options->given) {
        const char *name = ll_copy(to->arena, flag->name, strcspn(flag->name, "."));
        const char *checked = ll_equal(name, "speculative-config") ? "speculative-config.method" : name;
        if (ll_value_is_unknown(to->arena, to->model->profile, to->options, checked) ||
            ll_unknown_key(to->arena, to->model->profile, flag))
            ll_settings_put(&remedy.flags, to->arena, name, NULL);
    }
    LL_EACH (flag, remedy.flags)
        LL_PUSH(to->arena, names, ll_format(to->arena, "--%s", flag->name));
    if (ll_strings_have(&names, "--tool-call-parser"))
        ll_settings_put(&remedy.flags, to->arena, "enable-auto-tool-choice", NULL);
    remedy.gives_up = ll_format(to->arena, "It runs without %s, since vLLM %s does not know the value.",
                                ll_join(to->arena, &names, " and "), ll_profile_release(to->model->profile));
    if (remedy.flags.count)
        LL_PUSH(to->arena, *to->out, remedy);
}

static void offer_larger_batch(const offers *to, const ll_startup *start)
{
    bool undefined = false;
    uint64_t least = ll_least_batch_of(start, &to->subject->laws->stages->cache).tokens;
    /* A kernel may round the block up further. */
    if (least > ll_checked_batch(start))
        offer(to, LL_REMEDY_REPAIR, "max-num-batched-tokens",
              ll_format(to->arena, "%ju", (uintmax_t)ll_round_up(&undefined, least, BATCH_STEP)), NULL);
    else
        offer_removal(to, "max-num-batched-tokens", "vLLM chooses how many tokens a batch holds.");
}

static void offer_repairs(const offers *to)
{
    const ll_startup start = {to->arena,
                              &to->model->subject,
                              to->model->shape,
                              to->model->profile,
                              .split = to->start->split,
                              .context = to->start->context,
                              .batched_tokens = to->start->batched_tokens,
                              .sequences = to->start->sequences};
    if (objects(to, LL_WARN_FLAG_ABSENT) || objects(to, LL_WARN_FLAG_VALUE_INVALID))
        offer_flag_removals(to);
    if (objects(to, ll_warning_for(LL_QUANTIZATION_UNSUPPORTED)) || objects(to, LL_WARN_QUANTIZATION_CONFIG_ABSENT) ||
        objects(to, ll_warning_for(LL_DEVICE_CAPABILITY_TOO_LOW))) {
        offer_removal(to, "quantization", "The weights are loaded as the checkpoint stores them.");
        if (release_has(to, "allow-deprecated-quantization"))
            offer(to, LL_REMEDY_REPAIR, "allow-deprecated-quantization", "true", NULL);
    }
    if (objects(to, ll_warning_for(LL_DTYPE_UNSUPPORTED))) {
        offer_removal(to, "kv-cache-dtype", "The KV cache has the model's own type, which may take more memory.");
        if (to->options->dtype == LL_RUN_FLOAT32)
            offer(to, LL_REMEDY_REPAIR, "dtype", "bfloat16",
                  "It computes in bfloat16, which is less precise than float32.");
        offer(to, LL_REMEDY_REPAIR, "dtype", "float16", "It computes in float16, which has less range than bfloat16.");
        offer_removal(to, "dtype", "vLLM chooses the type that it computes in.");
    }
    if (objects(to, ll_warning_for(LL_ATTENTION_KERNEL_ABSENT)) || objects(to, LL_WARN_SHARED_MEMORY_EXCEEDED))
        offer_other_attention(to);
    if (objects(to, LL_WARN_LORA_UNSUPPORTED) || objects(to, LL_WARN_ADAPTER_RANK_TOO_HIGH))
        ll_offer_lora_repairs(to->out, to->arena, to->model, &to->start->split);
    if (objects(to, LL_WARN_DRAFT_UNUSABLE))
        ll_offer_draft_repairs(to->out, to->arena, to->model);
    if (objects(to, LL_WARN_AITER_NEEDED) && ll_rocm_runs(to->model->profile, to->start->gfx, "aiter"))
        offer_variable(to, LL_REMEDY_REPAIR, LL_AITER_VARIABLE, "1", NULL);
    if (objects(to, LL_WARN_POOLING_NEEDED))
        offer(to, LL_REMEDY_REPAIR, "runner", "pooling", "It serves embeddings, and does not generate text.");
    if (objects(to, LL_WARN_CACHE_DTYPE_NEEDED))
        offer(to, LL_REMEDY_REPAIR, "kv-cache-dtype", "fp8", NULL);
    if (objects(to, LL_WARN_BATCH_TOO_SMALL))
        offer_larger_batch(to, &start);
    if (objects(to, LL_WARN_REMOTE_CODE_NEEDED))
        offer(to, LL_REMEDY_REPAIR, "trust-remote-code", "true",
              "vLLM runs Python code that comes with the model, so you must trust its publisher.");
    if (objects(to, LL_WARN_PARSER_UNKNOWN) || objects(to, LL_WARN_FLAG_VALUE_INVALID)) {
        offer_respellings(to);
        offer_value_removals(to);
    }
    if (objects(to, LL_WARN_OPTION_UNSUPPORTED)) {
        ll_conflicts conflicts = ll_conflicts_of(&start);
        LL_EACH (conflict, conflicts)
            LL_PUSH(to->arena, *to->out, ll_conflict_remedy(to->arena, *conflict));
        offer_removal(to, "moe-backend", "vLLM chooses the kernel for the experts.");
        offer_removal(to, "linear-backend", "vLLM chooses the kernels for quantized layers.");
        offer_without(to, "enable-eplb eplb-config*", LL_REMEDY_REPAIR, "The load on the experts is not balanced.");
        if (to->options->context.kind == LL_CONTEXT_FITTED)
            offer_removal(to, "max-model-len", NULL);
    }
    if (objects(to, ll_warning_for(LL_QUANT_BLOCK_MISALIGNED)))
        offer_removal(to, "moe-backend", "vLLM chooses the kernel for the experts.");
    if (objects(to, ll_warning_for(LL_SPLIT_INDIVISIBLE))) {
        offer_removal(to, "enable-expert-parallel", NULL);
        offer_removal(to, "decode-context-parallel-size", "The KV cache is not split along the context.");
    }
}

static void offer_percent(const offers *to, ll_remedy_kind kind, uint64_t percent, const char *gives_up)
{
    offer(to, kind, UTILIZATION, ll_ratio_text(to->arena, (ll_ratio){percent, 100}), gives_up);
}

static void offer_utilization(const offers *to)
{
    const ll_device *device = to->subject->laws->stages->device;
    const ll_vllm_options *own = ll_vllm_of(to->options);
    bool undefined = false;
    uint64_t now = ll_scale_up(&undefined, 100, to->subject->laws->utilization);
    uint64_t reserve = ll_div_up(&undefined, 100 * LL_GIB * LEFT_FREE_GIB, device->capacity.low);
    uint64_t most = ll_min(ll_less(100, reserve), device->unified_memory ? MOST_UNIFIED_PERCENT : MOST_PERCENT);
    if (undefined || own->kv_cache_bytes.value)
        return;
    if (to->subject->ran_out_of_memory && now > PERCENT_AFTER_OOM)
        offer_percent(to, LL_REMEDY_PRECAUTION, ll_min(now - PERCENT_AFTER_OOM, ll_max(most, LEAST_PERCENT)),
                      "The KV cache is smaller, which leaves more memory free than in the start that ran out of it.");
    else if (own->utilization.denominator && now > MOST_PERCENT)
        offer_percent(to, objects(to, LL_WARN_OPTION_UNSUPPORTED) ? LL_REMEDY_REPAIR : LL_REMEDY_PRECAUTION,
                      ll_max(most, LEAST_PERCENT),
                      "The KV cache is smaller, since a start needs some memory outside vLLM's share.");
    else if (now < most && !to->subject->shares_gpu)
        offer_percent(to, LL_REMEDY_HIGHER_UTILIZATION, most,
                      ll_format(to->arena, "vLLM takes %ju%% of the GPU's memory, so little else can run on it.",
                                (uintmax_t)most));
}

static void offer_smaller_batch(const offers *to)
{
    ll_remedy remedy = {.kind = to->subject->ran_out_of_memory ? LL_REMEDY_PRECAUTION : LL_REMEDY_SMALLER_BATCH};
    /* Without chunked prefill a batch must hold the context, and an image or a pooled input must fit in one. */
    bool may_chunk = ll_vllm_of(to->options)->chunked_prefill != LL_SWITCH_OFF && !to->model->pools &&
                     !json_object_get(to->model->subject.config->root, "vision_config");
    bool recurs = false; /* its blocks can be larger than a small batch */
    for (size_t i = 0; i < to->model->shape->layer_count; i++)
        recurs |= ll_mixer_recurs(to->model->shape->layers[i].mixer);
    ll_strings costs = {0};
    uint64_t sequences = SMALL_BATCH_SEQUENCES, states = to->subject->likely_states;
    LL_EACH (earlier, *to->out)
        states = earlier->kind == LL_REMEDY_PRECAUTION ? 0 : states; /* it leaves less room than they were counted in */
    if (states > sequences && states < to->start->sequences && !to->subject->ran_out_of_memory)
        sequences = states - states % SMALL_BATCH_SEQUENCES;
    if (to->start->sequences > sequences) {
        LL_PUSH(to->arena, remedy.flags,
                (ll_setting){"max-num-seqs", ll_format(to->arena, "%ju", (uintmax_t)sequences)});
        LL_PUSH(to->arena, costs, ll_format(to->arena, "At most %ju requests run at once.", (uintmax_t)sequences));
    }
    if (to->start->batched_tokens > SMALL_BATCH_TOKENS && may_chunk && !recurs) {
        LL_PUSH(to->arena, remedy.flags,
                (ll_setting){"max-num-batched-tokens", ll_format(to->arena, "%d", SMALL_BATCH_TOKENS)});
        LL_PUSH(to->arena, costs, "Long prompts are read more slowly.");
    }
    remedy.gives_up = ll_join(to->arena, &costs, " ");
    if (remedy.flags.count)
        LL_PUSH(to->arena, *to->out, remedy);
}

static bool has_only(const ll_shape *shape, ll_mixer mixer)
{
    for (size_t i = 0; i < shape->layer_count; i++)
        if (shape->layers[i].mixer != mixer)
            return false;
    return true;
}

/* Ampere has no fp8 arithmetic. Only FlashInfer reads such a cache there, and not for every kind of layer. */
static bool runs_fp8_cache(const offers *to)
{
    const ll_shape *shape = to->model->shape;
    unsigned capability = to->start->capability;
    const char *backend = given(to, "attention-backend");
    backend = backend ? backend : ll_settings_get(&to->options->env, "VLLM_ATTENTION_BACKEND");
    if (to->start->gfx.code)
        return ll_gfx_is_instinct(to->start->gfx) && ll_gfx_has_fp8(to->start->gfx) && to->start->run_width == 2 &&
               !to->model->pools && !backend && !shape->mla.kv_rank;
    if (to->start->run_width != 2 || to->model->pools || (backend && !ll_equal(backend, "FLASHINFER")))
        return false;
    /* On other GPUs these releases fall back to their V0 engine, whose memory and models differ. */
    if (ll_release_is_before(to->model->profile, "0.11.0") && capability != LL_HOPPER)
        return false;
    if (shape->mla.kv_rank) /* whose decode context parallelism asserts that the cache is not fp8 */
        return to->start->split.dcp == 1 && capability >= LL_HOPPER && capability / 10 <= 10 &&
               ll_law_has(ll_profile_law(to->model->profile, LL_LAW_CACHE_DTYPES), "fp8_ds_mla");
    return capability >= ADA || (capability >= AMPERE && has_only(shape, LL_MIXER_FULL) &&
                                 ll_law_number(ll_profile_law(to->model->profile, LL_LAW_CACHE_FP8_CAPABILITY)));
}

static void offer_fp8(const offers *to)
{
    const char *cache = to->options->kv_cache_dtype;
    ll_profile profile = to->model->profile;
    if ((!cache || LL_IS_AMONG(cache, "auto", "float16", "bfloat16")) && runs_fp8_cache(to))
        offer(to, LL_REMEDY_FP8_CACHE, "kv-cache-dtype", "fp8",
              "The KV cache is kept in 8 bits, which can cost a little accuracy.");
    if (!to->start->method && to->start->run_width == 2 && !ll_or(to->options->cpu_offload_bytes, 0) &&
        (to->start->capability >= (to->model->shape->experts ? ADA : AMPERE) || ll_gfx_has_fp8(to->start->gfx)) &&
        !ll_release_is_before(profile, LL_QUANTIZES_WHILE_LOADING))
        offer(to, LL_REMEDY_FP8_WEIGHTS, "quantization", "fp8",
              "The weights are rounded to 8 bits as they load, which can cost a little accuracy.");
}

static void offer_no_speculation(const offers *to, ll_remedy_kind kind)
{
    offer_without(to, "speculative-config* spec-method spec-model spec-tokens", kind, WITHOUT_SPECULATION);
}

static void offer_text_only(const offers *to, ll_remedy_kind kind)
{
    const char *cost = "The model takes only text, and no images, video or audio.";
    bool has_tower = kind == LL_REMEDY_REPAIR && to->model->family.towers.count; /* if not in the checkpoint */
    LL_EACH (module, to->model->modules)
        has_tower |= module->tower != NULL;
    if (!has_tower || !ll_family_get(&to->model->family, "optional-tower"))
        return;
    if (release_has(to, "language-model-only"))
        offer(to, kind, "language-model-only", "true", cost);
    else
        offer(to, kind, "limit-mm-per-prompt", "{\"image\":0,\"video\":0,\"audio\":0}", cost);
}

/* What does not load can sometimes be left unbuilt. */
static void offer_without_broken_parts(const offers *to)
{
    bool missing = objects(to, ll_warning_for(LL_TENSOR_MISSING));
    if (missing)
        offer_text_only(to, LL_REMEDY_REPAIR);
    if (to->model->loads_draft && (missing || objects(to, ll_warning_for(LL_TENSOR_UNKNOWN)) ||
                                   objects(to, ll_warning_for(LL_TENSOR_SHAPE_MISMATCH))))
        offer(to, LL_REMEDY_REPAIR, "speculative-config", NULL, WITHOUT_SPECULATION);
    if (objects(to, LL_WARN_DRAFT_UNUSABLE))
        offer_no_speculation(to, LL_REMEDY_REPAIR);
}

/* vLLM refuses to offload a model whose layers have caches of several kinds. */
static void offer_offload(const offers *to)
{
    const ll_shape *shape = to->model->shape;
    if (objects(to, LL_WARN_OFFLOAD_IGNORED) && !to->start->unified_memory)
        offer_variable(to, LL_REMEDY_PRECAUTION, "VLLM_USE_V2_MODEL_RUNNER", "0",
                       "The older model runner follows --cpu-offload-gb, so tokens are generated more slowly.");
    if (!to->start->unified_memory && !to->start->ignores_offload && !to->model->online_bits.linear &&
        !ll_or(to->options->cpu_offload_bytes, 0) && !shape->indexer.topk &&
        (has_only(shape, LL_MIXER_FULL) || has_only(shape, LL_MIXER_MLA)))
        offer(to, LL_REMEDY_OFFLOAD, "cpu-offload-gb", "", NULL);
}

void ll_vllm_remedies(ll_remedies *out, ll_arena *arena, const ll_remedy_subject *subject)
{
    const ll_stage_figures *stages = subject->laws->stages;
    const offers to = {out, arena, subject, stages->model, &stages->deployment, stages->model->subject.options};
    const ll_vllm_options *own = ll_vllm_of(to.options);
    *out = (ll_remedies){0};
    offer_repairs(&to);
    offer_without_broken_parts(&to);
    offer_utilization(&to);
    offer_smaller_batch(&to);
    if (own->enforce_eager != LL_SWITCH_ON)
        offer(&to, LL_REMEDY_EAGER, "enforce-eager", "true", "Without CUDA graphs, tokens are generated more slowly.");
    if (own->kv_cache_bytes.value || own->blocks_override.known)
        offer(&to, LL_REMEDY_AUTOMATIC_CACHE_SIZE,
              own->blocks_override.known ? "num-gpu-blocks-override" : "kv-cache-memory-bytes", NULL,
              "vLLM chooses the size of the KV cache.");
    if (objects(&to, ll_warning_for(LL_CONTEXT_ABOVE_MODEL_LIMIT)))
        ll_offer_longer_rope(out, arena, stages->model);
    offer_no_speculation(&to, LL_REMEDY_NO_SPECULATION);
    ll_offer_fewer_lora_slots(out, arena, to.model);
    offer_fp8(&to);
    offer_text_only(&to, LL_REMEDY_TEXT_ONLY);
    offer_offload(&to);
    if (to.model->shape->experts && !to.start->split.expert_parallel)
        offer(&to, LL_REMEDY_EXPERT_PARALLEL, "enable-expert-parallel", "true", NULL);
    if (!to.model->whole_towers && ll_family_get(&to.model->family, "data-parallel-tower") &&
        release_has(&to, "mm-encoder-tp-mode"))
        offer(&to, LL_REMEDY_WHOLE_TOWERS, "mm-encoder-tp-mode", "data", NULL);
}
