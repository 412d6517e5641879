#include "rules/fold.h"

#include "base/text.h"
#include "rules/admission.h"
#include "rules/contracts.h"
#include "rules/gguf_cache.h"
#include "rules/questions.h"
#include "rules/seating.h"

#include <string.h>

static const ll_ratio usual_utilization = {9, 10}, whole_device = {1, 1};

static void find_gaps(ll_row *row, ll_arena *arena)
{
    const ll_checkpoint *checkpoint = &row->candidate->checkpoint;
    if (checkpoint->kind == LL_CHECKPOINT_UNRECORDED)
        LL_PUSH(arena, row->gaps,
                (ll_gap){"checkpoint",
                         ll_format(arena, "'%s' is not a path here, and the ledger has no record of it.",
                                   ll_checkpoint_label(arena, checkpoint)),
                         ll_format(arena, "loadline census %s", ll_checkpoint_argument(arena, checkpoint))});
    if (row->runtime.kind != LL_RUNTIME_UNRECORDED)
        return;
    const char *given = ll_shell_word(arena, row->runtime.given);
    LL_PUSH(
        arena, row->gaps,
        (ll_gap){
            "runtime",
            ll_format(arena,
                      "The ledger has no record of the runtime '%s'. To ask about a stock release, write vllm@VERSION.",
                      row->runtime.given),
            ll_matches_any(arena, row->runtime.given, "/* .* ~*")
                ? ll_format(arena, "loadline add runtime %s --name %s", given, given)
                : ll_format(arena, "docker inspect %s | loadline add runtime -", given)});
}

/* A file's absence decides nothing by itself (rule 5), but a gate should not pass on it. */
static void doubt_engine(ll_row *row, ll_arena *arena, const ll_evidence *evidence)
{
    bool measured = false, found = false;
    LL_EACH (fact, evidence->runtimes) {
        if (fact->strength != LL_MEASURED || !ll_runtime_binds(&fact->digests, &row->runtime.digests))
            continue;
        measured = true;
        found |= fact->version || ll_digest_is_set(&fact->python_source);
    }
    if (measured && !found && row->candidate->options.server == LL_SERVER_VLLM)
        LL_PUSH(arena, row->warnings,
                (ll_warning){"engine-absent",
                             "No vLLM was found in this runtime. For another engine, paste its command after --.",
                             true});
}

/* Why the engine might never open these files, or NULL. */
static const char *doubt_about_files(const ll_row *row)
{
    const char *format = row->candidate->options.load_format;
    if (format && !ll_equal(format, "auto") && !ll_equal(format, "hf") && !strstr(format, "safetensors") &&
        !ll_equal(format, "runai_streamer"))
        return "this --load-format may not read that file";
    LL_EACH (name, row->candidate->checkpoint.manifest.set_aside)
        if (ll_starts_with(*name, "consolidated") && (!format || ll_equal(format, "auto")))
            return "some releases load the consolidated files beside it instead";
    return NULL;
}

static ll_status check_files(ll_row *row, ll_arena *arena)
{
    const ll_checkpoint *checkpoint = &row->candidate->checkpoint;
    ll_causes damage = {0};
    if (checkpoint->kind >= LL_CHECKPOINT_BROKEN && checkpoint->manifest.fragment)
        return ll_fail(LL_EINVALID, "%s is one shard of several, which cannot be served alone; name its folder",
                       checkpoint->name);
    LL_TRY(ll_damage_causes(&damage, arena, checkpoint));
    LL_EACH (cause, damage) {
        if (doubt_about_files(row))
            ll_warn_instead(&row->warnings, arena, cause, doubt_about_files(row));
        else
            LL_PUSH(arena, row->causes, *cause);
    }
    return LL_OK;
}

static uint64_t flag_count(const ll_options *options, const char *name)
{
    uint64_t count = 0;
    const char *text = ll_settings_get(&options->given, name);
    return text && ll_parse_count(&count, text) == LL_OK ? count : 0;
}

static ll_status assess_gguf(ll_row *row, ll_arena *arena)
{
    const ll_options *options = &row->candidate->options;
    const ll_settings *given = &options->given;
    ll_gguf_serving serving = {
        .context = options->server == LL_SERVER_LLAMA_CPP ? flag_count(options, "ctx-size") : options->context.tokens,
        .slots = flag_count(options, "parallel"),
        .micro_batch = flag_count(options, "ubatch-size"),
        .unified = ll_settings_get(given, "kv-unified")      ? LL_SWITCH_ON
                   : ll_settings_get(given, "no-kv-unified") ? LL_SWITCH_OFF
                                                             : LL_SWITCH_UNSET,
        .full_windows = ll_settings_get(given, "swa-full") != NULL,
        .key_type = ll_settings_get(given, "cache-type-k"),
        .value_type = ll_settings_get(given, "cache-type-v"),
    };
    bool undefined = false;
    if (row->device)
        serving.capacity = ll_mul(&undefined, row->device->capacity.high, ll_topology_devices(&row->topology));
    LL_TRY(ll_bytes_status(undefined, "the capacity of the devices"));
    return ll_gguf_assess(&row->laws, arena, &row->contents, &serving);
}

struct ll_opened_engine {
    const char *key;
    ll_engine *engine;
};

/* All that an engine is opened from, besides the checkpoint. It takes the parallel sizes later. */
static const char *engine_key(ll_arena *arena, const ll_engine_subject *subject)
{
    const ll_settings *lists[] = {&subject->options->given, &subject->options->env};
    ll_buffer key = {.arena = arena};
    ll_buffer_printf(&key, "%d %d %s", subject->installed, (int)subject->laws.kind,
                     subject->laws.version ? subject->laws.version : "");
    for (size_t i = 0; i < LL_COUNT(lists); i++)
        LL_EACH (setting, *lists[i])
            if (!ll_equal(setting->name, "tensor-parallel-size") && !ll_equal(setting->name, "pipeline-parallel-size"))
                ll_buffer_printf(&key, "\n%zu %s %zu %s", i, setting->name, strlen(setting->value), setting->value);
    return ll_buffer_text(&key);
}

static ll_status open_engine(ll_engine **out, ll_arena *arena, const ll_engine_subject *subject, ll_groundwork *shared)
{
    const ll_options *options = subject->options;
    /* Objects may be merged from repeated flags, of which `given` has only the last. */
    if (!shared || options->without_config_false || options->rope_scaling || options->speculative_config ||
        options->limit_mm_per_prompt)
        return ll_engine_open(out, arena, subject);
    const char *key = engine_key(arena, subject);
    LL_EACH (opened, shared->engines) {
        *out = opened->engine;
        if (strcmp(opened->key, key) == 0)
            return LL_OK;
    }
    LL_TRY(ll_engine_open(out, arena, subject));
    LL_PUSH(arena, shared->engines, (struct ll_opened_engine){key, *out});
    return LL_OK;
}

static ll_status assess_vllm(ll_row *row, ll_arena *arena, ll_groundwork *shared)
{
    const ll_contents *contents = shared ? &shared->contents : &row->contents;
    ll_engine_subject subject = {.census = &contents->census,
                                 .config = &contents->config,
                                 .quant = &contents->quant,
                                 .options = &row->candidate->options,
                                 .set_aside = row->candidate->checkpoint.manifest.set_aside,
                                 .installed = row->runtime.kind == LL_RUNTIME_RECORDED};
    ll_engine *engine = NULL;
    if (subject.options->server != LL_SERVER_VLLM || ll_row_is_on_cpu(row) ||
        !ll_runtime_laws(&subject.laws, &row->runtime))
        return LL_OK;
    if (row->runtime.assumed && subject.laws.kind == LL_LAWS_STOCK)
        LL_PUSH(arena, row->assumptions,
                ll_format(arena, "The runtime behaves as stock vllm %s, as --assume says.", row->runtime.assumed));
    LL_TRY(open_engine(&engine, arena, &subject, shared));
    return ll_engine_assess(&row->laws, arena, engine, row->device, &row->split);
}

static ll_status apply_laws(ll_row *row, ll_arena *arena, ll_groundwork *shared)
{
    if (!row->contents.census.layout || !ll_split_ranks(&row->split))
        return LL_OK;
    LL_TRY(ll_contents_are_gguf(&row->contents) ? assess_gguf(row, arena) : assess_vllm(row, arena, shared));
    LL_EACH (cause, row->laws.causes)
        LL_PUSH(arena, row->causes, *cause);
    LL_EACH (warning, row->laws.warnings)
        LL_PUSH(arena, row->warnings, *warning);
    LL_EACH (assumption, row->laws.assumptions)
        LL_PUSH(arena, row->assumptions, *assumption);
    return LL_OK;
}

/* The screen only advises, so it may prefer a reading of the real pool to a catalog's interval. The lowest counts,
 * and none above the nominal size. */
static void screen_capacity(ll_screening *screen, ll_arena *arena, const ll_device *device, const ll_grounds *grounds)
{
    const ll_capacity_report *lowest = NULL;
    LL_EACH (report, grounds->evidence->capacities) {
        if (device->strength == LL_MEASURED || ll_catalog_find(grounds->catalog, report->device) != device ||
            report->capacity.low > device->capacity.high)
            continue;
        if (!lowest || report->capacity.low < lowest->capacity.low ||
            (report->capacity.low == lowest->capacity.low && ll_digest_compare(&report->record, &lowest->record) < 0))
            lowest = report;
    }
    screen->capacity = lowest ? lowest->capacity : device->capacity;
    screen->capacity_strength = lowest ? LL_REPORTED : device->strength;
    screen->instrument = lowest ? lowest->instrument : NULL;
    if (lowest)
        ll_digests_add(&screen->evidence, arena, &lowest->record);
}

/* The routed experts, or all that a dense model loads. */
static ll_maybe screen_payload(const ll_contents *contents, bool experts)
{
    if (experts || !contents->payload_bytes.known)
        return contents->classes[LL_CLASS_ROUTED_EXPERTS];
    bool tied = json_is_true(ll_config_value(&contents->config, "tie_word_embeddings")) &&
                ll_or(contents->classes[LL_CLASS_EMBEDDING], 0);
    uint64_t unloaded =
        ll_or(contents->classes[LL_CLASS_DRAFT], 0) + (tied ? ll_or(contents->classes[LL_CLASS_HEAD], 0) : 0);
    return ll_some(contents->payload_bytes.value - ll_min(unloaded, contents->payload_bytes.value));
}

static ll_status take_screen(ll_row *row, ll_arena *arena, const ll_grounds *grounds)
{
    const ll_options *options = &row->candidate->options;
    const ll_contents *contents = &row->contents;
    ll_screening *screen = &row->screen;
    row->utilization = options->kv_cache_bytes.known      ? whole_device
                       : options->utilization.denominator ? options->utilization
                                                          : row->laws.utilization;
    row->screened = row->device && options->server == LL_SERVER_VLLM && !ll_device_is_cpu(row->device) &&
                    contents->file_bytes.known && ll_topology_devices(&row->topology) && ll_split_ranks(&row->split);
    if (!row->screened)
        return LL_OK;
    if (!row->utilization.denominator) {
        row->utilization = usual_utilization;
        LL_PUSH(arena, row->assumptions, "The screen takes a utilization of 0.9, since none was given.");
    }
    screen->payload_is_experts = ll_contents_have_experts(contents);
    screen_capacity(screen, arena, row->device, grounds);
    screen->strength = ll_weaker(contents->strength, screen->capacity_strength);
    LL_EACH (id, row->candidate->checkpoint.evidence)
        ll_digests_add(&screen->evidence, arena, id);
    /* Data parallel replicas share out the routed experts, and nothing else. */
    uint64_t ranks = row->split.tp * row->split.pp * (screen->payload_is_experts ? row->split.dp : 1);
    return ll_screen_take(&screen->figures, contents->file_bytes.value,
                          screen_payload(contents, screen->payload_is_experts), ranks, screen->capacity,
                          row->utilization);
}

static ll_status consider_offload(ll_row *row, ll_arena *arena)
{
    const ll_experts *experts = &row->contents.experts;
    ll_maybe size = ll_expert_size(experts);
    bool undefined = false;
    if (!row->device)
        return LL_OK;
    row->offload.distinct_host_tier = !row->device->unified_memory;
    if (experts->layers && experts->active)
        row->offload.visits = ll_some(ll_mul(&undefined, experts->layers, experts->active));
    if (row->offload.visits.known && size.known)
        row->offload.all_miss_bytes_per_token = ll_some(ll_mul(&undefined, row->offload.visits.value, size.value));
    if (row->device->unified_memory && ll_or(row->candidate->options.cpu_offload_bytes, 0))
        ll_warn(&row->warnings, arena, "no-distinct-host-tier",
                "On %s the host's memory is the device's own pool, so --cpu-offload-gb frees none of it.",
                row->device->name);
    return ll_bytes_status(undefined, "the all-miss bound");
}

static void cite(ll_row *row, ll_arena *arena)
{
    LL_EACH (cause, row->causes) {
        if (cause->code != LL_TOPOLOGY_HAS_NO_RANKS && cause->code != LL_TOO_FEW_DEVICES)
            LL_EACH (id, row->candidate->checkpoint.evidence)
                ll_digests_add(&cause->evidence, arena, id);
        if (row->device && cause->code != LL_CHECKPOINT_DAMAGED && cause->code != LL_TENSOR_TYPE_UNSUPPORTED)
            LL_EACH (id, row->device->evidence)
                ll_digests_add(&cause->evidence, arena, id);
    }
}

static ll_standing standing_of(const ll_row *row)
{
    if (row->causes.count)
        return LL_REFUSED_STRUCTURALLY;
    LL_EACH (finding, row->findings)
        if (ll_finding_rules_out(finding))
            return LL_MEASURED_INCOMPATIBLE;
    return row->gaps.count ? LL_MODELING_REQUIRED : LL_CALIBRATION_REQUIRED;
}

static ll_status derive_contents(ll_row *row, ll_arena *arena, ll_groundwork *shared)
{
    const ll_candidate *candidate = row->candidate;
    if (!shared)
        return ll_contents_derive(&row->contents, arena, &candidate->checkpoint, candidate->options.hf_overrides);
    LL_TRY(shared->derived ? LL_OK : ll_contents_derive(&shared->contents, arena, &candidate->checkpoint, NULL));
    shared->derived = true;
    row->contents = shared->contents;
    return LL_OK;
}

ll_status ll_fold(ll_row *out, ll_arena *arena, const ll_candidate *candidate, const ll_grounds *grounds)
{
    ll_groundwork *shared = candidate->options.hf_overrides ? NULL : grounds->shared;
    *out = (ll_row){.candidate = candidate, .topology = candidate->topology};
    LL_TRY(derive_contents(out, arena, shared));
    LL_TRY(ll_runtime_resolve(&out->runtime, arena, grounds->evidence, candidate->runtime, candidate->assume,
                              grounds->at));
    LL_EACH (warning, candidate->warnings)
        LL_PUSH(arena, out->warnings, *warning);
    LL_EACH (warning, out->contents.warnings)
        LL_PUSH(arena, out->warnings, *warning);
    find_gaps(out, arena);
    doubt_engine(out, arena, grounds->evidence);
    LL_TRY(ll_seating_find(out, arena, grounds));
    LL_TRY(ll_split_resolve(&out->split, &candidate->options, ll_topology_devices(&out->topology)));

    LL_TRY(check_files(out, arena));
    LL_TRY(ll_seating_check(out, arena));
    LL_TRY(apply_laws(out, arena, shared));
    LL_TRY(ll_contracts_apply(out, arena, grounds->evidence, doubt_about_files(out)));
    cite(out, arena);
    LL_TRY(take_screen(out, arena, grounds));
    LL_TRY(consider_offload(out, arena));
    LL_TRY(ll_questions_ask(out, arena, grounds->evidence));
    LL_TRY(ll_admission_ask(out, arena, grounds->evidence, grounds->catalog));
    out->standing = standing_of(out);
    if (out->standing == LL_CALIBRATION_REQUIRED)
        LL_TRY(ll_obligations_find(out, arena, grounds->evidence, grounds->requirements, grounds->at));
    if (out->standing == LL_CALIBRATION_REQUIRED && out->served_at && !out->obligations.count)
        out->standing = LL_ADMITTED;
    return ll_arena_status(arena);
}
