#include "rules/forecast/workload.h"

#include "rules/engine/model.h"
#include "rules/engine/vllm/vllm.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    USUAL_TOKEN_PATCHES = 4,
    LARGEST_MERGED_IMAGE = 16384, /* tokens, in the preprocessors of the towers that take any resolution */
};

/* GiB. These are guesses, since no run in the fit has the options. */
static const struct {
    const char *flag, *shown;
    double surcharge, doubt;
} oddities[] = {
    {"kv-transfer-config", "a KV connector", 0.3, 0.6},
    {"all2all-backend", "an all-to-all backend", 1, 1.5},
    {"enable-dbo", "dual batches", 0.5, 0.7},
    {"enable-eplb", "expert balancing", 0.3, 0.5},
    {"moe-backend", "an expert backend", 0, 0.3},
    {"attention-backend", "an attention backend", 0, 0.2},
    {"attention-config", "an attention config", 0, 0.5},
    {"compilation-config", "a compilation config", 0, 0.4},
    {"cc", "a compilation config", 0, 0.4},
    {"optimization-level", "an optimization level", 0, 0.4},
    {"O", "an optimization level", 0, 0.4},
    {"mm-processor-kwargs", "other image sizes", 0, 0.5},
};

void ll_workload_set_release(ll_workload *work, const ll_profiles *overhead_laws, const char *release)
{
    char *rest = NULL;
    unsigned long major = strtoul(release, &rest, 10);
    work->release = (unsigned)(major * 1000 + (*rest == '.' ? strtoul(rest + 1, NULL, 10) : 0));
    work->laws = ll_profiles_nearest(overhead_laws, release);
}

static double vision_count(const ll_model *model, const char *key)
{
    return (double)ll_model_vision_count(model, key);
}

static void read_images(ll_widths *widths, const ll_model *model)
{
    double merged = vision_count(model, "spatial_merge_size"), pooled = vision_count(model, "pooling_kernel_size");
    double side = vision_count(model, "image_size") / fmax(1, vision_count(model, "patch_size"));
    double tokens = (double)ll_or(ll_config_count(model->subject.config, "mm_tokens_per_image"), 0);
    widths->token_patches = USUAL_TOKEN_PATCHES;
    if (merged > 0 || pooled > 0)
        widths->token_patches = fmax(merged * merged, pooled * pooled);
    else if (side > 0 && tokens > 0)
        widths->token_patches = side * side / tokens;
    widths->image_tokens = merged > 0 ? LARGEST_MERGED_IMAGE : 0;
    widths->extra_image_rows = vision_count(model, "deepstack_visual_indexes");
}

/* From the tensors that are loaded, since configs have many names for these. A tower's blocks are its repeated part. */
static void read_modules(ll_widths *widths, const ll_model *model)
{
    LL_EACH (module, model->modules) {
        double inputs = (double)module->size.inputs, outputs = (double)module->size.outputs;
        if (!module->tower && module->rule.role == LL_ROLE_ROW) {
            widths->width = fmax(widths->width, inputs);
        } else if (module->tower && module->copies > 2 && inputs > outputs && inputs > widths->vision_width) {
            widths->vision_width = inputs;
            widths->vision_hidden = outputs;
        }
    }
    if (widths->vision_width > 0)
        read_images(widths, model);
}

static ll_widths widths_of(const ll_stage_figures *stages, const ll_experts *experts)
{
    const ll_shape *shape = stages->model->shape;
    ll_widths widths = {.name = stages->model->subject.census->layout->digest.hex,
                        .family = shape->architecture,
                        .hidden = (double)shape->hidden,
                        .vocabulary = (double)shape->vocabulary,
                        .active_experts = (double)experts->active,
                        .expert_hidden = (double)experts->hidden,
                        .expert_width = (double)experts->width,
                        .indexer = shape->indexer.topk > 0};
    if (!stages->deployment.whole_heads)
        widths.latent_row = (double)shape->heads * ((double)shape->mla.nope + (double)shape->mla.value);
    for (size_t i = 0; i < shape->layer_count; i++)
        widths.recurrent |= ll_mixer_recurs(shape->layers[i].mixer);
    read_modules(&widths, stages->model);
    return widths;
}

static ll_switch switch_of(const ll_settings *settings, const char *name)
{
    const char *value = ll_settings_get(settings, name);
    if (!value)
        return LL_SWITCH_UNSET;
    return ll_equal(value, "0") || ll_equal(value, "false") ? LL_SWITCH_OFF : LL_SWITCH_ON;
}

static void add_oddity(ll_workload *work, const char *shown, double surcharge, double doubt)
{
    if (doubt > work->doubt)
        work->oddity = shown;
    work->surcharge += surcharge;
    work->doubt = hypot(work->doubt, doubt);
}

static bool gives(const ll_options *options, const char *flag)
{
    size_t length = strlen(flag);
    LL_EACH (setting, options->given)
        if (ll_starts_with(setting->name, flag) && (!setting->name[length] || setting->name[length] == '.'))
            return !ll_equal(setting->value, "false");
    return false;
}

static ll_drafting drafting_of(const ll_options *options)
{
    const json_t *config = ll_vllm_of(options)->speculative_config;
    const char *method = json_string_value(json_object_get(config, "method"));
    if (!config)
        return LL_DRAFTS_NOTHING;
    bool head = method && (strstr(method, "eagle") || strstr(method, "mtp") || ll_equal(method, "dflash"));
    return head ? LL_DRAFTS_WITH_HEAD : LL_DRAFTS_OTHERWISE;
}

static void read_oddities(ll_workload *work, const ll_options *options, const ll_warnings *warnings)
{
    for (size_t i = 0; i < LL_COUNT(oddities); i++)
        if (gives(options, oddities[i].flag))
            add_oddity(work, oddities[i].shown, oddities[i].surcharge, oddities[i].doubt);
    if (switch_of(&options->env, "VLLM_USE_BREAKABLE_CUDAGRAPH") != LL_SWITCH_UNSET && !work->eager)
        add_oddity(work, "another kind of CUDA graph", 0, 0.5);
    if (work->drafting && !work->eager)
        add_oddity(work, "a draft's CUDA graphs", 0.2, 0.3);
    if (work->split.dp > 1 && work->model.active_experts > 0)
        add_oddity(work, "experts under data parallelism", 0.5, 1);
    LL_EACH (warning, *warnings) {
        if (warning->code == LL_WARN_DRAFT_NOT_PLACED)
            add_oddity(work, "a draft model", 1.5, 1.5);
        else if (warning->code == LL_WARN_OPTION_NOT_MODELLED)
            add_oddity(work, "an option whose effect is unknown", 0, 0.5);
        work->pools |= warning->code == LL_WARN_POOLING_NEEDED; /* it starts in no other way */
    }
}

/*
 * The shipped runs are all on NVIDIA GPUs, so these are allowances. HIP's libraries and RCCL take more than CUDA's, and
 * most on Instinct GPUs, where AITER and the custom all-reduce have buffers of their own.
 */
static void allow_for_rocm(ll_workload *work)
{
    bool instinct = ll_gfx_is_instinct(ll_chip_gfx(work->device->chip));
    double libraries = instinct ? 1.5 : 0.5, collectives = instinct ? 4 : 1;
    double gib = libraries + (ll_split_ranks(&work->split) > 1 ? collectives : 0);
    add_oddity(work, NULL, gib, 0.5 + 0.75 * gib);
    work->oddity = "an AMD GPU";
}

void ll_workload_set_options(ll_workload *work, const ll_options *options, bool pools, const ll_warnings *warnings)
{
    const char *graph = ll_settings_get(&options->given, "max-cudagraph-capture-size");
    bool sized = ll_vllm_of(options)->kv_cache_bytes.value || ll_vllm_of(options)->blocks_override.known;
    work->eager = ll_vllm_of(options)->enforce_eager == LL_SWITCH_ON;
    work->pools = pools;
    work->lora = gives(options, "enable-lora");
    work->drafting = drafting_of(options);
    work->largest_graph = graph ? (double)strtoul(graph, NULL, 10) : 0;
    work->new_runner = switch_of(&options->env, "VLLM_USE_V2_MODEL_RUNNER");
    work->graph_estimate = switch_of(&options->env, "VLLM_MEMORY_PROFILER_ESTIMATE_CUDAGRAPHS");
    work->extensible = sized ? LL_SWITCH_OFF : switch_of(&options->given, "enable-extensible-kv-cache");
    work->flashinfer_sampler_off = switch_of(&options->env, "VLLM_USE_FLASHINFER_SAMPLER") == LL_SWITCH_OFF;
    read_oddities(work, options, warnings);
    if (ll_device_is_amd(work->device))
        allow_for_rocm(work);
}

ll_workload ll_workload_of(const ll_assessment *laws, const ll_profiles *overhead_laws, const ll_experts *experts,
                           size_t stage)
{
    const ll_deployment *start = &laws->stages->deployment;
    const ll_model *model = laws->stages->model;
    const ll_options *options = model->subject.options;
    const char *version = model->subject.laws.version;
    ll_layer_range layers = model->stage(model, start->split.pp, stage);
    ll_workload work = {
        .model = widths_of(laws->stages, experts),
        .method = start->method,
        .patched = version && !ll_equal(version + (*version == 'v'), laws->release),
        .device = laws->stages->device,
        .split = start->split,
        .first_stage = stage == 0,
        .last_stage = stage + 1 == start->split.pp,
        .layers = (double)(layers.end - layers.first),
        .element_bytes = (double)start->run_width,
        .batch = (double)start->batched_tokens,
        .sequences = (double)ll_min(start->sequences, start->batched_tokens),
        .context = (double)start->context,
        .without_video = ll_model_takes_none(model, "video"),
    };
    ll_workload_set_release(&work, overhead_laws, laws->release);
    ll_workload_set_options(&work, options, model->pools, &laws->warnings);
    return work;
}
