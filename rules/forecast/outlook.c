#include "rules/forecast/outlook.h"

#include "base/text.h"
#include "rules/common/unsupported.h"

enum {
    CONTEXT_STEP = 128 /* finer than this would be false precision */
};

#define EXPECTED_TO_FAIL "A problem was found that should keep it from starting."

/* What a warning allows at best. One that fails the refusal gate and is not listed allows "unlikely". */
static const struct {
    ll_warning_code code;
    ll_outlook_answer best;
    const char *why;
} limits[] = {
    {LL_WARN_SHARED_MEMORY_EXCEEDED, LL_OUTLOOK_UNLIKELY, EXPECTED_TO_FAIL},
    {LL_WARN_BATCH_TOO_SMALL, LL_OUTLOOK_UNLIKELY, EXPECTED_TO_FAIL},
    {LL_WARN_CACHE_DTYPE_NEEDED, LL_OUTLOOK_UNLIKELY, EXPECTED_TO_FAIL},
    {LL_WARN_DEVICE_KERNELS_ABSENT, LL_OUTLOOK_UNLIKELY, EXPECTED_TO_FAIL},
    {LL_WARN_ENGINE_ABSENT, LL_OUTLOOK_UNLIKELY, EXPECTED_TO_FAIL},
    {LL_WARN_FRAGMENT, LL_OUTLOOK_UNLIKELY, EXPECTED_TO_FAIL},
    {LL_WARN_NOT_A_MODEL, LL_OUTLOOK_UNLIKELY, EXPECTED_TO_FAIL},
    {LL_WARN_OPTION_UNSUPPORTED, LL_OUTLOOK_UNLIKELY, EXPECTED_TO_FAIL},
    {LL_WARN_QUANTIZATION_CONFIG_ABSENT, LL_OUTLOOK_UNLIKELY, EXPECTED_TO_FAIL},
    {LL_WARN_TOO_FEW_STATE_BLOCKS, LL_OUTLOOK_UNLIKELY, EXPECTED_TO_FAIL},
    {LL_WARN_MEASUREMENTS_DISAGREE, LL_OUTLOOK_UNSURE, "Its measurements disagree."},
    {LL_WARN_ARCHITECTURE_UNREGISTERED, LL_OUTLOOK_UNSURE, "This release may not support the model."},
    {LL_WARN_CONFIG_TYPE_UNKNOWN, LL_OUTLOOK_UNSURE, "This release may not support the model."},
    {LL_WARN_PARSER_UNKNOWN, LL_OUTLOOK_UNSURE, "This release may not have the parser."},
    {LL_WARN_REMOTE_CODE_NEEDED, LL_OUTLOOK_UNSURE, "The model may need --trust-remote-code."},
    {LL_WARN_CACHE_NOT_MODELLED, LL_OUTLOOK_UNSURE, "Loadline cannot work out the size of this model's KV cache."},
    {LL_WARN_CONFIG_CONTRADICTS_WEIGHTS, LL_OUTLOOK_UNSURE, "The model's config does not match its weights."},
    {LL_WARN_ESTIMATE_UNCERTAIN, LL_OUTLOOK_UNSURE, "The config alone does not determine the size of the weights."},
    {LL_WARN_LAYERS_ABSENT, LL_OUTLOOK_UNSURE, "Some of the model's layers seem to be missing."},
    {LL_WARN_POOLING_NEEDED, LL_OUTLOOK_UNSURE, "It starts only as an embedding model."},
    {LL_WARN_WEIGHTS_NOT_LOADED, LL_OUTLOOK_UNSURE, "It would start, but with weights that it did not load."},
    {LL_WARN_NO_CONFIG, LL_OUTLOOK_UNSURE, "The model has no config."},
    {LL_WARN_ENGINE_CANNOT_READ, LL_OUTLOOK_UNSURE, "The engine may not be able to read the model's files."},
    {LL_WARN_DRAFT_NOT_PLACED, LL_OUTLOOK_UNSURE, "The memory of its draft model is not counted."},
    {LL_WARN_EMPTY_STAGE, LL_OUTLOOK_UNSURE, "Some pipeline stages would have no layers."},
    {LL_WARN_DEVICE_AMBIGUOUS, LL_OUTLOOK_UNSURE, "It is not known exactly which GPU it gets."},
    {LL_WARN_GPU_DIVIDED, LL_OUTLOOK_UNSURE, "It gets only a part of a GPU."},
    {LL_WARN_GPUS_NOT_REQUESTED, LL_OUTLOOK_UNSURE, "Its container may get no GPU."},
    {LL_WARN_SUBJECT_ALTERED, LL_OUTLOOK_UNSURE,
     "Its container changes the model or the engine in ways that were not checked."},
    {LL_WARN_ROCM_KERNEL_UNCHECKED, LL_OUTLOOK_UNSURE, "It needs a kernel that may not exist for this AMD GPU."},
    {LL_WARN_SCRIPT_UNREAD, LL_OUTLOOK_UNSURE, "Its container runs a script that could not be read."},
};

const char *ll_outlook_name(ll_outlook_answer answer)
{
    static const char *const names[] = {"fails", "unlikely", "unsure", "likely", "starts"};
    return names[answer];
}

const char *ll_outlook_text(ll_outlook_answer answer)
{
    static const char *const texts[] = {"will not start", "unlikely to start", "may or may not start",
                                        "likely to start", "starts"};
    return texts[answer];
}

const char *ll_outlook_phrase(ll_arena *arena, const ll_outlook *outlook)
{
    if (!outlook->holds_only.known)
        return ll_outlook_text(outlook->answer);
    return ll_format(arena, "likely to start, but to hold only about %s tokens",
                     ll_count_text(arena, outlook->holds_only.value));
}

static void lower(ll_outlook *outlook, ll_outlook_answer best, const char *why, const ll_warning *warning)
{
    if (best < outlook->answer)
        *outlook = (ll_outlook){.answer = best, .why = why, .warning = warning};
}

/* A shorter context removes these. */
static bool is_about_context(ll_warning_code code)
{
    return code == ll_warning_for(LL_CONTEXT_EXCEEDS_CAPACITY) ||
           code == ll_warning_for(LL_CONTEXT_ABOVE_MODEL_LIMIT) || code == LL_WARN_UNLIKELY_TO_FIT;
}

static void weigh_warning(ll_outlook *outlook, const ll_warning *warning)
{
    for (size_t i = 0; i < LL_COUNT(limits); i++) {
        if (limits[i].code == warning->code &&
            (!warning->would_refuse || warning->code == LL_WARN_MEASUREMENTS_DISAGREE)) {
            lower(outlook, limits[i].best, limits[i].why, warning);
            return;
        }
    }
    if (warning->would_refuse || warning->code == LL_WARN_UNLIKELY_TO_FIT)
        lower(outlook, LL_OUTLOOK_UNLIKELY, EXPECTED_TO_FAIL, warning);
}

static const char *without_forecast(ll_arena *arena, const ll_row *row)
{
    const ll_engine_kind *engine = ll_engines[row->candidate->options.server];
    if (!engine->is_forecast && row->rehearsed)
        return ll_format(
            arena, "The rehearsal gave the weights, but only a launch can tell how many tokens %s's KV cache holds.",
            engine->title);
    if (!engine->is_forecast && engine->assess)
        return ll_format(arena, "Loadline cannot estimate the memory that %s needs here, so only a launch can tell.",
                         engine->title);
    if (!engine->is_forecast)
        return ll_format(arena, "Loadline cannot yet estimate the memory that %s needs, so only a launch can tell.",
                         engine->title);
    if (row->device && !ll_chip_has_target(row->device->chip))
        return "Loadline estimates memory only for NVIDIA and AMD GPUs, so only a launch can tell.";
    if (row->contents.strength == LL_REPORTED)
        return "The model's own files were not read, so its memory per GPU cannot be estimated.";
    if (ll_device_is_amd(row->device))
        return "Loadline cannot estimate the memory of this model with this runtime, so only a launch can tell.";
    return "Loadline cannot estimate the memory of this model with this runtime. A rehearsal in your own vLLM can, "
           "without a GPU.";
}

static const char *too_few_states(ll_arena *arena, const ll_forecast *forecast)
{
    bool counted = forecast->likely_states && forecast->likely_states != UINT64_MAX;
    return ll_format(
        arena,
        "Each of --max-num-seqs sequences needs a block of the KV cache for its recurrent state, and there "
        "may be too few. Lower --max-num-seqs%s.",
        counted ? ll_format(arena, " to %ju or less", (uintmax_t)forecast->likely_states) : "");
}

/* By all that does not depend on the length of the context. */
static ll_outlook whatever_the_context(ll_arena *arena, const ll_row *row, const ll_forecast *forecast)
{
    ll_outlook outlook = {.answer = LL_OUTLOOK_LIKELY};
    LL_EACH (cause, row->causes)
        if (!is_about_context(ll_warning_for(cause->code)))
            lower(&outlook, LL_OUTLOOK_FAILS, "It cannot start.", NULL);
    if (row->standing == LL_MEASURED_INCOMPATIBLE)
        lower(&outlook, LL_OUTLOOK_FAILS, "A test of this very deployment failed.", NULL);
    if (!row->device && ll_unsupported_hardware(arena, row->topology.device))
        lower(&outlook, LL_OUTLOOK_UNSURE, "Loadline does not support this hardware.", NULL);
    if (row->gaps.count)
        lower(&outlook, LL_OUTLOOK_UNSURE,
              ll_format(arena, "Loadline cannot check it, because it does not know the %s.", row->gaps.items[0].what),
              NULL);
    LL_EACH (warning, row->warnings)
        if (!is_about_context(warning->code))
            weigh_warning(&outlook, warning);
    LL_EACH (finding, row->findings) {
        if (finding->decisive && finding->answer == LL_ANSWER_CONFLICT)
            lower(&outlook, LL_OUTLOOK_UNSURE, "Its measurements disagree.", NULL);
        if (finding->decisive && finding->answer == LL_ANSWER_NO)
            lower(&outlook, LL_OUTLOOK_UNLIKELY,
                  ll_format(arena, "A record in the ledger denies that %s.", finding->text), NULL);
    }
    if (row->candidate->altered)
        lower(&outlook, LL_OUTLOOK_UNSURE, "It differs from the model or the runtime that it names.", NULL);
    if (!row->served_at && (!forecast->made || forecast->uncounted))
        lower(&outlook, LL_OUTLOOK_UNSURE, forecast->made ? forecast->uncounted : without_forecast(arena, row), NULL);
    /* With no room at all, it is the weights that are too large. */
    if (!row->served_at && forecast->made && forecast->states_fit != LL_FITS_LIKELY && forecast->kv_bytes.high)
        lower(&outlook, forecast->states_fit == LL_FITS_UNSURE ? LL_OUTLOOK_UNSURE : LL_OUTLOOK_UNLIKELY,
              too_few_states(arena, forecast), NULL);
    if (outlook.warning && outlook.warning->code == LL_WARN_TOO_FEW_STATE_BLOCKS && forecast->made)
        outlook.why = too_few_states(arena, forecast);
    return outlook;
}

/* Such an engine passes its health check, and rejects the requests that are longer than its cache. */
static void weigh_short_pool(ll_outlook *outlook, ll_arena *arena, const ll_row *row, const ll_forecast *forecast)
{
    const char *title = ll_engines[row->candidate->options.server]->title;
    const char *context = ll_count_text(arena, row->laws.context.value);
    uint64_t tokens = forecast->longest_context.mid;
    tokens -=
        forecast->longest_context.low == forecast->longest_context.high ? 0 : tokens % (tokens < 10000 ? 100 : 1000);
    if (!forecast->pool.is_short) {
        lower(outlook, LL_OUTLOOK_UNSURE,
              ll_format(arena,
                        "%s should start, but may hold fewer tokens than the context of %s, and would then reject "
                        "longer requests.",
                        title, context),
              NULL);
    } else if (outlook->answer == LL_OUTLOOK_LIKELY) {
        lower(outlook, LL_OUTLOOK_UNSURE,
              ll_format(arena,
                        "%s starts, and holds only about %s tokens of the context of %s. It rejects longer requests, "
                        "and no health check shows that.",
                        title, ll_count_text(arena, tokens), context),
              NULL);
        outlook->holds_only = ll_some(tokens);
    }
}

static void weigh_context(ll_outlook *outlook, ll_arena *arena, const ll_row *row, const ll_forecast *forecast)
{
    if (row->causes.count)
        lower(outlook, LL_OUTLOOK_FAILS, "It cannot start.", NULL);
    LL_EACH (warning, row->warnings)
        if (is_about_context(warning->code))
            weigh_warning(outlook, warning);
    if (row->served_at || !forecast->made) /* a launch outranks an estimate and a log */
        return;
    if (forecast->failed_before)
        lower(outlook, forecast->started_before ? LL_OUTLOOK_UNSURE : LL_OUTLOOK_UNLIKELY,
              ll_format(arena, "Log %.12s shows this deployment failing%s: %s.", forecast->failed_before->record.hex,
                        forecast->started_before ? ", though another shows it starting" : "",
                        ll_failure_text(forecast->failed_before->run->failure.kind)),
              NULL);
    if (forecast->pool.starts && forecast->longest_context.low < row->laws.context.value)
        weigh_short_pool(outlook, arena, row, forecast);
    if (forecast->fits == LL_FITS_UNLIKELY)
        lower(outlook, LL_OUTLOOK_UNLIKELY,
              forecast->given ? "The KV cache size that was given is unlikely to work."
              : forecast->kv_bytes.high && !forecast->pool.sized
                  ? "The memory that is left for the KV cache is unlikely to hold one request of this context."
                  : "The weights and the engine's working memory are unlikely to leave room for a KV cache.",
              NULL);
    if (forecast->fits == LL_FITS_UNSURE)
        lower(outlook, LL_OUTLOOK_UNSURE, "It is too close to the GPU's memory limit to tell.", NULL);
}

static ll_maybe longest_likely(const ll_forecast *forecast)
{
    uint64_t longest = forecast->longest_context.low;
    longest -= longest == forecast->model_limit ? 0 : longest % CONTEXT_STEP;
    return forecast->in_tokens && longest ? ll_some(longest) : (ll_maybe){0};
}

static ll_maybe count_requests(const ll_row *row, const ll_forecast *forecast, ll_outlook_answer answer)
{
    bool undefined = false, measured = row->kv.tokens.known && ll_or(row->kv.context, 0);
    const ll_context_option *asked = &row->candidate->options.context;
    uint64_t context =
        asked->kind == LL_CONTEXT_GIVEN ? asked->tokens : ll_or(measured ? row->kv.context : row->laws.context, 0);
    if (!context || (!measured && !forecast->in_tokens))
        return (ll_maybe){0};
    if (!measured && forecast->pool.sized)
        return ll_some(answer >= LL_OUTLOOK_LIKELY ? forecast->pool.requests : 0);
    uint64_t each = (measured ? row->kv.tokens.value : forecast->kv_tokens.low) / context;
    uint64_t all = ll_mul(&undefined, answer >= LL_OUTLOOK_LIKELY ? ll_max(each, 1) : 0, row->split.dp);
    return undefined ? (ll_maybe){0} : ll_some(all);
}

ll_outlook ll_outlook_of(ll_arena *arena, const ll_row *row, const ll_forecast *forecast)
{
    ll_outlook outlook = whatever_the_context(arena, row, forecast);
    bool has_figures = outlook.answer == LL_OUTLOOK_LIKELY || row->standing == LL_ADMITTED;
    bool forecast_holds = outlook.answer == LL_OUTLOOK_LIKELY && !forecast->uncounted;
    weigh_context(&outlook, arena, row, forecast);
    if (row->standing == LL_ADMITTED)
        outlook = (ll_outlook){.answer = LL_OUTLOOK_STARTS};
    if (!has_figures)
        return outlook;
    outlook.max_context = forecast_holds ? longest_likely(forecast) : (ll_maybe){0};
    outlook.requests = count_requests(row, forecast, outlook.answer);
    /* What is likely as it was asked must not be lost to rounding. */
    ll_maybe own = row->served_at ? row->kv.context : row->laws.context;
    bool fitted = !row->served_at && row->candidate->options.context.kind == LL_CONTEXT_FITTED;
    if (outlook.answer >= LL_OUTLOOK_LIKELY && !fitted && ll_or(own, 0) > ll_or(outlook.max_context, 0))
        outlook.max_context = own;
    /* A log that failed at this length says nothing good of a longer one. */
    if (forecast->failed_before && !row->served_at && ll_or(outlook.max_context, 0) >= ll_or(own, 0))
        outlook.max_context = (ll_maybe){0};
    return outlook;
}
