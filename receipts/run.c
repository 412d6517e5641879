#include "receipts/run.h"

#include "base/text.h"

static const char *const stages[LL_STAGE_COUNT] = {"begun", "loaded", "sized", "ready", "served"};
static const char *const blames[] = {"unclassed", "subject", "environment"};

static const char *const figures[LL_FIGURE_COUNT] = {
    [LL_FIGURE_WEIGHTS] = "weights_bytes",
    [LL_FIGURE_DRAFT_WEIGHTS] = "draft_weights_bytes",
    [LL_FIGURE_KV] = "kv_bytes",
    [LL_FIGURE_KV_POOLS] = "kv_pools_bytes",
    [LL_FIGURE_KV_TOKENS] = "kv_tokens",
    [LL_FIGURE_KV_BLOCKS] = "kv_blocks",
    [LL_FIGURE_STATE] = "state_bytes",
    [LL_FIGURE_TOTAL] = "total_bytes",
    [LL_FIGURE_FREE] = "free_bytes",
    [LL_FIGURE_BUDGET] = "budget_bytes",
    [LL_FIGURE_CONSUMED] = "consumed_bytes",
    [LL_FIGURE_ACTIVATIONS] = "activation_bytes",
    [LL_FIGURE_NON_TORCH] = "non_torch_bytes",
    [LL_FIGURE_GRAPHS] = "graph_bytes",
    [LL_FIGURE_GRAPHS_ESTIMATE] = "graph_estimate_bytes",
};

#define SUBJECT(kind, name, text) [LL_FAILURE_##kind] = {name, text, LL_BLAME_SUBJECT}
#define ENVIRONMENT(kind, name, text) [LL_FAILURE_##kind] = {name, text, LL_BLAME_ENVIRONMENT}
#define UNCLASSED(kind, name, text) [LL_FAILURE_##kind] = {name, text, LL_BLAME_UNCLASSED}

static const struct {
    const char *name, *text;
    ll_blame blame;
} failures[LL_FAILURE_COUNT] = {
    SUBJECT(ARCHITECTURE, "architecture_unknown", "the runtime does not know the architecture"),
    SUBJECT(CONTEXT_LIMIT, "max_model_len_above_model_limit", "the context is above the model's limit"),
    SUBJECT(CONTEXT_CACHE, "max_model_len_above_kv_cache", "the cache does not hold one request of full length"),
    SUBJECT(NO_CACHE, "no_memory_for_kv_cache", "no memory was left for the cache"),
    SUBJECT(VOCABULARY_SPLIT, "vocab_not_divisible_by_tp", "the vocabulary does not divide over the ranks"),
    SUBJECT(SPLIT, "split_indivisible", "the model does not divide over the ranks"),
    SUBJECT(BLOCK_ALIGNMENT, "quant_block_misaligned", "the split cuts through quantization blocks"),
    SUBJECT(CAPABILITY, "device_capability_too_low", "the device's compute capability is too low"),
    SUBJECT(DTYPE, "dtype_unsupported", "the dtype is not supported"),
    SUBJECT(QUANTIZATION, "quantization_unsupported", "the quantization is not supported"),
    SUBJECT(NO_KERNEL, "no_kernel", "the runtime has no kernel for this model on this device"),
    SUBJECT(UNSUPPORTED, "option_unsupported", "the model does not support an option"),
    SUBJECT(ARGUMENTS, "bad_arguments", "its command line was rejected"),
    SUBJECT(OPTIONS, "options_rejected", "it rejected a flag's value, or a combination of flags"),
    SUBJECT(PARSER, "parser_unknown", "the runtime does not have that tool or reasoning parser"),
    SUBJECT(REMOTE_CODE, "remote_code_not_trusted", "the model needs --trust-remote-code"),
    SUBJECT(TENSORS, "tensors_mismatch", "a tensor is missing, or has a name or shape that the runtime rejects"),
    SUBJECT(LORA_RANK, "lora_rank_too_high", "an adapter's rank is above --max-lora-rank"),
    SUBJECT(STATE_CACHE, "state_cache_too_small", "the cache holds the Mamba state of too few requests"),
    SUBJECT(KERNEL_RESOURCES, "kernel_exceeds_device",
            "a kernel needs more shared memory or registers than the GPU has"),
    UNCLASSED(OOM, "cuda_oom", "the device ran out of memory"),
    UNCLASSED(OOM_AFTER_KV, "cuda_oom_after_kv_allocation", "the device ran out of memory after the cache was sized"),
    ENVIRONMENT(FREE_MEMORY, "free_memory_below_utilisation", "less device memory was free than it asked for"),
    ENVIRONMENT(DEVICE_BUSY, "device_busy", "another process was using the device"),
    ENVIRONMENT(NO_DRIVER, "no_driver", "there was no usable driver or device"),
    ENVIRONMENT(TOO_FEW_DEVICES, "too_few_devices", "fewer devices were visible than it has ranks"),
    ENVIRONMENT(DEVICE_FAULT, "device_fault", "the device reported a hardware fault"),
    ENVIRONMENT(DOWNLOAD_DENIED, "download_denied", "the download was denied"),
    ENVIRONMENT(NOT_FOUND, "model_not_found", "the model's files were not found"),
    ENVIRONMENT(FILE, "file_not_found", "a file that it needs was not found"),
    ENVIRONMENT(NETWORK, "network_unreachable", "a server could not be reached"),
    ENVIRONMENT(PORT, "port_in_use", "its address could not be bound"),
    ENVIRONMENT(HOST_MEMORY, "host_out_of_memory", "the host ran out of memory"),
    ENVIRONMENT(DISK, "disk_full", "a disk or shared memory was full"),
    ENVIRONMENT(PERMISSION, "permission_denied", "a file could not be read or written"),
    ENVIRONMENT(TOOLCHAIN, "toolchain_missing", "a compiler that it needs was missing"),
    ENVIRONMENT(INTERRUPTED, "interrupted", "it was stopped from outside"),
    UNCLASSED(PACKAGE, "package_missing", "a Python package or library could not be imported"),
    UNCLASSED(CHECKPOINT, "checkpoint_unreadable", "the checkpoint did not load"),
    UNCLASSED(COLLECTIVE, "collective_failed", "the ranks could not talk to each other"),
    UNCLASSED(KILLED, "process_died", "a process died without giving a reason"),
    UNCLASSED(OTHER, "failed", "it failed"),
};

const char *ll_run_figure_name(ll_run_figure figure)
{
    return figures[figure];
}

const char *ll_run_stage_name(ll_run_stage stage)
{
    return stages[stage];
}

const char *ll_blame_name(ll_blame blame)
{
    return blames[blame];
}

const char *ll_failure_name(ll_failure_kind kind)
{
    return failures[kind].name;
}

const char *ll_failure_text(ll_failure_kind kind)
{
    return failures[kind].text;
}

ll_blame ll_failure_blame(ll_failure_kind kind)
{
    return failures[kind].blame;
}

bool ll_failure_is_of_memory(ll_failure_kind kind)
{
    return kind == LL_FAILURE_OOM || kind == LL_FAILURE_OOM_AFTER_KV || kind == LL_FAILURE_NO_CACHE ||
           kind == LL_FAILURE_CONTEXT_CACHE || kind == LL_FAILURE_STATE_CACHE;
}

const char *ll_run_outcome(const ll_engine_run *run)
{
    if (run->failure.kind != LL_FAILURE_NONE)
        return ll_failure_name(run->failure.kind);
    return run->stage >= LL_STAGE_READY ? "ready" : "truncated";
}

static ll_printed extreme(const ll_engine_run *run, ll_run_figure figure, bool least)
{
    ll_printed best = {0};
    LL_EACH (rank, run->ranks) {
        ll_printed next = rank->figures[figure];
        if (next.known &&
            (!best.known || (least ? next.range.low < best.range.low : next.range.high > best.range.high)))
            best = next;
    }
    return best;
}

ll_printed ll_run_least(const ll_engine_run *run, ll_run_figure figure)
{
    return extreme(run, figure, true);
}

ll_printed ll_run_most(const ll_engine_run *run, ll_run_figure figure)
{
    return extreme(run, figure, false);
}

ll_maybe ll_printed_value(ll_printed figure)
{
    ll_interval range = figure.range;
    return (ll_maybe){figure.known, range.low ? range.low + (range.high - range.low) / 2 : 0};
}

static json_t *encode_options(const ll_run_options *options)
{
    ll_ratio share = options->utilization;
    return json_pack(
        "{so* so* so* so* so* so* so* so* so* so* so* so* so* so* so* so*}", "tp", ll_json_maybe_decimal(options->tp),
        "pp", ll_json_maybe_decimal(options->pp), "dp", ll_json_maybe_decimal(options->dp), "ep",
        ll_json_maybe_decimal(options->ep), "expert_parallel", ll_json_maybe_decimal(options->expert_parallel), "eager",
        ll_json_maybe_decimal(options->eager), "speculative", ll_json_maybe_decimal(options->speculative), "context",
        ll_json_maybe_decimal(options->context), "batched_tokens", ll_json_maybe_decimal(options->batched_tokens),
        "sequences", ll_json_maybe_decimal(options->sequences), "block_size",
        ll_json_maybe_decimal(options->block_size), "kv_bytes", ll_json_maybe_decimal(options->kv_bytes), "utilization",
        share.denominator ? json_pack("{so so}", "numerator", ll_json_decimal(share.numerator), "denominator",
                                      ll_json_decimal(share.denominator))
                          : NULL,
        "dtype", ll_json_text(options->dtype), "quantization", ll_json_text(options->quantization), "kv_dtype",
        ll_json_text(options->kv_dtype));
}

static json_t *encode_rank(const ll_run_rank *rank)
{
    json_t *object = json_pack("{so}", "label", ll_json_text(rank->label));
    for (size_t i = 0; i < LL_FIGURE_COUNT; i++)
        if (rank->figures[i].known)
            object = ll_json_put(object, figures[i],
                                 json_pack("{so so}", "low", ll_json_decimal(rank->figures[i].range.low), "high",
                                           ll_json_decimal(rank->figures[i].range.high)));
    return object;
}

static json_t *encode_failure(const ll_run_failure *failure)
{
    if (failure->kind == LL_FAILURE_NONE)
        return NULL;
    return json_pack("{ss ss so* so}", "kind", ll_failure_name(failure->kind), "blame", blames[failure->blame], "text",
                     ll_json_text(failure->text), "line", ll_json_decimal(failure->line));
}

json_t *ll_run_encode(const ll_engine_run *run)
{
    json_t *ranks = json_array();
    LL_EACH (rank, run->ranks)
        ranks = ll_json_push(ranks, encode_rank(rank));
    return json_pack("{ss so* so* so* so* so* so so* so so* so* so* ss so* so so}", "engine",
                     ll_server_names[run->server], "version", ll_json_text(run->version), "model",
                     ll_json_text(run->model), "revision", ll_json_text(run->revision), "architecture",
                     ll_json_text(run->architecture), "device", ll_json_text(run->device), "options",
                     encode_options(&run->options), "context", ll_json_maybe_decimal(run->context), "ranks", ranks,
                     "attention_backend", ll_json_text(run->attention_backend), "expert_backend",
                     ll_json_text(run->expert_backend), "address", ll_json_text(run->address), "stage",
                     stages[run->stage], "failure", encode_failure(&run->failure), "first_line",
                     ll_json_decimal(run->first_line), "last_line", ll_json_decimal(run->last_line));
}

static ll_run_options field_options(ll_fields fields)
{
    ll_fields share = ll_field_object(fields, "utilization", LL_OPTIONAL);
    return (ll_run_options){
        .tp = ll_field_count(fields, "tp", LL_OPTIONAL),
        .pp = ll_field_count(fields, "pp", LL_OPTIONAL),
        .dp = ll_field_count(fields, "dp", LL_OPTIONAL),
        .ep = ll_field_count(fields, "ep", LL_OPTIONAL),
        .expert_parallel = ll_field_count(fields, "expert_parallel", LL_OPTIONAL),
        .eager = ll_field_count(fields, "eager", LL_OPTIONAL),
        .speculative = ll_field_count(fields, "speculative", LL_OPTIONAL),
        .context = ll_field_count(fields, "context", LL_OPTIONAL),
        .batched_tokens = ll_field_count(fields, "batched_tokens", LL_OPTIONAL),
        .sequences = ll_field_count(fields, "sequences", LL_OPTIONAL),
        .block_size = ll_field_count(fields, "block_size", LL_OPTIONAL),
        .kv_bytes = ll_field_count(fields, "kv_bytes", LL_OPTIONAL),
        .utilization = {ll_field_count(share, "numerator", LL_OPTIONAL).value,
                        ll_field_count(share, "denominator", LL_OPTIONAL).value},
        .dtype = ll_field_text(fields, "dtype", LL_OPTIONAL),
        .quantization = ll_field_text(fields, "quantization", LL_OPTIONAL),
        .kv_dtype = ll_field_text(fields, "kv_dtype", LL_OPTIONAL),
    };
}

static ll_run_rank field_rank(ll_fields fields)
{
    ll_run_rank rank = {.label = ll_field_text(fields, "label", LL_REQUIRED)};
    for (size_t i = 0; i < LL_FIGURE_COUNT; i++) {
        ll_fields ends = ll_field_object(fields, figures[i], LL_OPTIONAL);
        if (!ends.object)
            continue;
        ll_interval range = {ll_field_count(ends, "low", LL_REQUIRED).value,
                             ll_field_count(ends, "high", LL_REQUIRED).value};
        if (range.low > range.high)
            ll_fields_reject(fields, "%s ends before it begins", figures[i]);
        rank.figures[i] = (ll_printed){true, range};
    }
    return rank;
}

/* A kind from a later version is still a failure. */
static ll_run_failure field_failure(ll_fields fields)
{
    if (!fields.object)
        return (ll_run_failure){0};
    const char *name = ll_field_text(fields, "kind", LL_REQUIRED);
    size_t kind = LL_FAILURE_NONE + 1;
    while (kind < LL_FAILURE_OTHER && !ll_equal(failures[kind].name, name))
        kind++;
    const char *text = ll_field_text(fields, "text", LL_OPTIONAL);
    return (ll_run_failure){.kind = (ll_failure_kind)kind,
                            .blame = (ll_blame)ll_field_choice(fields, "blame", LL_REQUIRED, blames, LL_COUNT(blames)),
                            .text = text ? text : "",
                            .line = ll_field_count(fields, "line", LL_OPTIONAL).value};
}

ll_engine_run ll_field_run(ll_fields fields, ll_arena *arena)
{
    ll_engine_run run = {
        .server = (ll_server)ll_field_choice(fields, "engine", LL_REQUIRED, ll_server_names, LL_SERVER_COUNT),
        .version = ll_field_text(fields, "version", LL_OPTIONAL),
        .model = ll_field_text(fields, "model", LL_OPTIONAL),
        .revision = ll_field_text(fields, "revision", LL_OPTIONAL),
        .architecture = ll_field_text(fields, "architecture", LL_OPTIONAL),
        .device = ll_field_text(fields, "device", LL_OPTIONAL),
        .options = field_options(ll_field_object(fields, "options", LL_OPTIONAL)),
        .context = ll_field_count(fields, "context", LL_OPTIONAL),
        .attention_backend = ll_field_text(fields, "attention_backend", LL_OPTIONAL),
        .expert_backend = ll_field_text(fields, "expert_backend", LL_OPTIONAL),
        .address = ll_field_text(fields, "address", LL_OPTIONAL),
        .stage = (ll_run_stage)ll_field_choice(fields, "stage", LL_REQUIRED, stages, LL_COUNT(stages)),
        .failure = field_failure(ll_field_object(fields, "failure", LL_OPTIONAL)),
        .first_line = ll_field_count(fields, "first_line", LL_OPTIONAL).value,
        .last_line = ll_field_count(fields, "last_line", LL_OPTIONAL).value,
    };
    const json_t *ranks = ll_field_array(fields, "ranks", LL_OPTIONAL);
    for (size_t i = 0; i < json_array_size(ranks); i++)
        LL_PUSH(arena, run.ranks, field_rank(ll_fields_of(fields.status, json_array_get(ranks, i))));
    return run;
}
