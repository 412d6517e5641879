/* data/overhead.laws names the file of vLLM that each term was read in. */
#include "rules/forecast/overhead.h"

#include "base/text.h"
#include "rules/forecast/law_table.h"

#include <math.h>
#include <string.h>

const char *const ll_use_names[LL_USE_COUNT] = {"forward",   "sampler",     "compiler", "encoder", "workspace",
                                                "libraries", "collectives", "graphs",   "margin"};

static ll_law law_of(const ll_workload *work, ll_law_id id)
{
    return ll_profile_law(work->laws, id);
}

static bool is_hopper(const ll_workload *work)
{
    return ll_chip_capability(work->device->chip) == 90;
}

static bool is_big_blackwell(const ll_workload *work)
{
    return ll_chip_capability(work->device->chip) / 10 == 10;
}

static bool is_extensible(const ll_workload *work)
{
    return ll_law_yes(law_of(work, LL_LAW_OVERHEAD_EXTENSIBLE_CACHE)) && work->extensible != LL_SWITCH_OFF;
}

static bool uses_new_runner(const ll_workload *work)
{
    const ll_widths *model = &work->model;
    if (work->new_runner != LL_SWITCH_UNSET)
        return work->new_runner == LL_SWITCH_ON;
    ll_law served = law_of(work, LL_LAW_OVERHEAD_NEW_RUNNER);
    if (ll_law_has(served, "all") || work->pools || work->drafting == LL_DRAFTS_OTHERWISE)
        return ll_law_has(served, "all");
    return (ll_law_has(served, "dense") && model->active_experts == 0 && !model->recurrent) ||
           ((!work->method || ll_law_has(served, "quantized")) && ll_law_has(served, model->family));
}

/* Of `count` elements for each token of a full batch. */
static double rows(const ll_workload *work, double count)
{
    return ll_gib(work->batch * count * work->element_bytes);
}

/* Two buffers with a row for each visit of a token to an expert. Data parallel ranks pool their tokens. */
static double expert_buffers(const ll_workload *work)
{
    const ll_widths *model = &work->model;
    double ways = work->split.expert_parallel ? 1 : (double)(work->split.tp * work->split.dp);
    double width = model->expert_width / ways;
    double visit = fmax(width, model->expert_hidden) + fmax(2 * width, model->expert_hidden);
    return rows(work, model->active_experts * visit * (double)work->split.dp);
}

/* Kernels that route and multiply in one call allocate as they go. */
static bool keeps_expert_buffers(const ll_workload *work)
{
    bool one_call = work->method && (is_big_blackwell(work) || (is_hopper(work) && strstr(work->method, "mxfp4")));
    return ll_law_yes(law_of(work, LL_LAW_OVERHEAD_EXPERT_BUFFERS_KEPT)) && !one_call;
}

/* The encoder's outputs stay cached. Some releases pad a video's to the length of its prompt, with the timestamps. */
static double image_embeddings(const ll_workload *work, ll_start start)
{
    const ll_widths *model = &work->model;
    bool padded = model->extra_image_rows > 0 && !work->without_video && start != LL_START_LIGHT;
    double video = padded ? (double)ll_law_number(law_of(work, LL_LAW_OVERHEAD_PADDED_VIDEO)) : 0;
    double tokens = fmax(fmax(work->batch, model->image_tokens), video);
    if (!work->first_stage || model->vision_width <= 0)
        return 0;
    return ll_gib(tokens * model->hidden * (1 + model->extra_image_rows) * work->element_bytes);
}

/* The indexer gathers 40 contexts of 132-byte keys, in the buffer that the experts use. */
static double workspace(const ll_workload *work, ll_start start)
{
    double cublas = is_hopper(work) || is_big_blackwell(work) ? 1.0 / 32 : 0;
    return cublas + image_embeddings(work, start) +
           fmax(keeps_expert_buffers(work) ? expert_buffers(work) : 0,
                work->model.indexer ? ll_gib(40 * 132 * work->context) : 0);
}

/* Attention is skipped in the profile run, but MLA and the indexer allocate their worst case on purpose. */
static double forward(const ll_workload *work)
{
    const ll_widths *model = &work->model;
    double tp = (double)work->split.tp;
    double expanded = fmin(fmax(8 * work->context, 4 * 64 * work->sequences),
                           (double)ll_law_number(law_of(work, LL_LAW_OVERHEAD_MLA_WORKSPACE)));
    double attention = fmax(ll_gib(expanded * model->latent_row / tp * work->element_bytes), model->indexer ? 0.5 : 0);
    double mlp = fmax(rows(work, 3 * model->width / tp), keeps_expert_buffers(work) ? 0 : expert_buffers(work));
    /* Compiled pieces hold their inputs and outputs, where eager code frees them. A draft's head reads more. */
    double states = (work->eager ? 4 : 5) + (work->drafting == LL_DRAFTS_WITH_HEAD ? 4 : 0);
    return fmax(attention, mlp) + rows(work, states * model->hidden);
}

/*
 * Bytes a logit. The old runner samples with top-k and top-p: the logits, their fp32 copy, probabilities and noise, and
 * with a sort its values, indices and scratch. Checking a draft takes a second set. The new runner leaves all that to
 * the warm-up, which the extensible cache sees.
 */
static double logit_bytes(const ll_workload *work, ll_start start)
{
    if (uses_new_runner(work) && !is_extensible(work))
        return work->element_bytes + (ll_law_yes(law_of(work, LL_LAW_OVERHEAD_LOGITS_COPIED)) ? 4 : 0);
    ll_law usual = law_of(work, LL_LAW_OVERHEAD_SAMPLER);
    bool flashinfer = start == LL_START_LIGHT && !work->flashinfer_sampler_off && !ll_device_is_amd(work->device);
    bool sorts = ll_law_is(usual, "sorting") || (ll_law_is(usual, "flashinfer") && !flashinfer);
    return (sorts ? 38 : work->element_bytes < 4 ? 14.5 : 12.5) + (work->drafting ? 16 : 0);
}

static double sampler(const ll_workload *work, ll_start start)
{
    const ll_widths *model = &work->model;
    if (!work->last_stage || work->pools)
        return 0;
    double states = model->vision_width > 0 ? 2 : 1;
    return ll_gib(work->sequences * model->vocabulary * logit_bytes(work, start)) + rows(work, states * model->hidden);
}

/* Inductor times its kernels on copies of their inputs, such as the embedding, which a tower keeps out of the graph. */
static double compiler(const ll_workload *work, ll_start start)
{
    const ll_widths *model = &work->model;
    ll_law timing = law_of(work, LL_LAW_OVERHEAD_COMPILER_TIMING);
    bool copies =
        ll_law_is(timing, "usual") ? start != LL_START_LIGHT : ll_law_is(timing, "possible") && start == LL_START_HEAVY;
    if (!copies || work->eager || !work->first_stage || model->vision_width > 0)
        return 0;
    return ll_gib(model->vocabulary / (double)work->split.tp * model->hidden * work->element_bytes) +
           rows(work, 2 * model->hidden);
}

/* As many patches as fill a batch, or the largest image if that is more. */
static double encoder(const ll_workload *work)
{
    const ll_widths *model = &work->model;
    double patches = fmax(work->batch, model->image_tokens) * model->token_patches;
    double row = 2 * model->vision_width / (double)work->split.tp + 6 * model->vision_hidden;
    return work->first_stage ? ll_gib(patches * row * work->element_bytes) : 0;
}

/* NCCL's own set-up, which is larger over NVLink. */
static double communicator(const ll_workload *work)
{
    if (ll_split_ranks(&work->split) == 1)
        return 0;
    return is_hopper(work) || is_big_blackwell(work) ? 1.3 : 0.5;
}

static double collectives(const ll_workload *work)
{
    double early = ll_law_yes(law_of(work, LL_LAW_OVERHEAD_NCCL_CHARGED)) ? communicator(work) : 0;
    if (work->split.tp == 1)
        return early;
    if (!is_hopper(work) && !is_big_blackwell(work))
        return early + 0.05;
    ll_law where = law_of(work, LL_LAW_OVERHEAD_FUSED_ALL_REDUCE);
    bool tp_only = work->split.pp * work->split.dp == 1;
    bool when_compiled = ll_law_is(where, "compiled") || (tp_only && ll_law_is(where, "compiled-tp-only"));
    bool fused = ll_law_is(where, "always") || (when_compiled && !work->eager);
    return early + (fused ? 1.8 : 0.5);
}

/* Batches of 1, 2 and 4, then steps of 8, and from 256 of 16. */
static double graph_sizes(double largest)
{
    return fmin(largest, 3) + floor(fmin(largest, 255) / 8) + (largest >= 256 ? floor((largest - 256) / 16) + 1 : 0);
}

/* One set for mixed batches and one for decoding, with and without LoRA. A graph has a fixed part, and its layers. */
static double graphs(const ll_workload *work)
{
    double most = is_big_blackwell(work) ? (double)ll_law_number(law_of(work, LL_LAW_OVERHEAD_BLACKWELL_GRAPH)) : 512;
    double usual = ll_equal(work->model.family, "GptOssForCausalLM") ? 1024 : fmin(2 * work->sequences, most);
    double largest = fmin(work->largest_graph > 0 ? work->largest_graph : usual, work->batch);
    double count = graph_sizes(largest) + (work->pools ? 0 : graph_sizes(fmin(largest, work->sequences)));
    count *= work->lora && ll_law_yes(law_of(work, LL_LAW_OVERHEAD_LORA_GRAPHS)) ? 2 : 1;
    double layer_mib = work->model.active_experts > 0 ? 0.18 : 0.12;
    return work->eager ? 0 : count * (3.5 + work->layers * layer_mib) / 1024;
}

static bool estimates_graphs(const ll_workload *work)
{
    ll_law estimate = law_of(work, LL_LAW_OVERHEAD_GRAPH_ESTIMATE);
    if (!ll_law_has(estimate, ll_device_is_amd(work->device) ? "rocm" : "offered") ||
        (!ll_law_has(estimate, "new-runner") && uses_new_runner(work)))
        return false;
    return work->graph_estimate == LL_SWITCH_UNSET ? ll_law_has(estimate, "default")
                                                   : work->graph_estimate == LL_SWITCH_ON;
}

/* The extensible cache is sized after warm-up, when attention has its workspaces, and leaves a margin of the device. */
static double margin(const ll_workload *work, double peak, double unbudgeted)
{
    return 0.2 + fmax(0, ll_overhead_before(work) + fmax(1, 0.75 * peak) - unbudgeted);
}

ll_overhead ll_overhead_of(const ll_workload *work, ll_start start, double unbudgeted)
{
    const double peaks[] = {[LL_USE_FORWARD] = forward(work),
                            [LL_USE_SAMPLER] = sampler(work, start),
                            [LL_USE_COMPILER] = compiler(work, start),
                            [LL_USE_ENCODER] = encoder(work)};
    ll_overhead overhead = {.graphs_charged = is_extensible(work) || estimates_graphs(work),
                            .new_runner = uses_new_runner(work),
                            .encoder = peaks[LL_USE_ENCODER]};
    ll_use early = peaks[LL_USE_ENCODER] > peaks[LL_USE_COMPILER] ? LL_USE_ENCODER : LL_USE_COMPILER;
    ll_use late = peaks[LL_USE_SAMPLER] > peaks[LL_USE_FORWARD] ? LL_USE_SAMPLER : LL_USE_FORWARD;
    double kept = workspace(work, start);
    ll_use greatest = peaks[early] > peaks[late] + kept ? early : late;
    overhead.gib[greatest] = peaks[greatest];
    overhead.gib[LL_USE_WORKSPACE] = greatest == late ? kept : 0;
    /* In unified memory the engine's own processes grow into the pool. */
    overhead.gib[LL_USE_LIBRARIES] = work->device->unified_memory ? 1.5 : 0.2;
    overhead.gib[LL_USE_COLLECTIVES] = collectives(work);
    overhead.gib[LL_USE_GRAPHS] = graphs(work);
    overhead.gib[LL_USE_MARGIN] = is_extensible(work) ? margin(work, peaks[greatest], unbudgeted) : 0;
    return overhead;
}

double ll_overhead_charged(const ll_overhead *overhead)
{
    double sum = 0;
    for (size_t use = 0; use < LL_USE_COUNT; use++)
        sum += use != LL_USE_GRAPHS || overhead->graphs_charged ? overhead->gib[use] : 0;
    return sum;
}

double ll_overhead_before(const ll_workload *work)
{
    /* Unified memory also holds the operating system. */
    double context = work->device->unified_memory ? 6 : 0.5;
    return context + (ll_law_yes(law_of(work, LL_LAW_OVERHEAD_NCCL_CHARGED)) ? 0 : communicator(work));
}
