/* vLLM's row, with its command in both directions. */
#include "base/embedded.h"
#include "base/secrets.h"
#include "rules/engine/settings.h"
#include "rules/engine/version.h"
#include "rules/engine/vllm/choice.h"
#include "rules/engine/vllm/law_table.h"
#include "rules/engine/vllm/names.h"

#include <inttypes.h>
#include <string.h>

#define APART "model revision tensor-parallel-size pipeline-parallel-size data-parallel-size"

LL_EMBEDDED(ll_data_vllm_extracted_laws);
LL_EMBEDDED(ll_data_vllm_vllm_laws);
LL_EMBEDDED(ll_data_vllm_backends_laws);
LL_EMBEDDED(ll_data_vllm_attention_laws);
LL_EMBEDDED(ll_data_shapes_laws);
LL_EMBEDDED(ll_data_classes_laws);
LL_EMBEDDED(ll_data_vllm_names_laws);
LL_EMBEDDED(ll_data_vllm_rocm_laws);
LL_EMBEDDED(ll_data_vllm_conflicts_laws);
LL_EMBEDDED(ll_data_vllm_options_laws);
LL_EMBEDDED(ll_data_inert_laws);
LL_EMBEDDED(ll_data_vllm_drafts_laws);
LL_EMBEDDED(ll_data_vllm_families_laws);
LL_EMBEDDED(ll_data_vllm_placement_laws);
LL_EMBEDDED(ll_data_vllm_tiles_laws);
LL_EMBEDDED(ll_data_vllm_loaders_laws);
LL_EMBEDDED(ll_data_vllm_loading_laws);
LL_EMBEDDED(ll_data_vllm_releases_txt);

/* Only `vllm serve` takes a bare word for the model. The api_server module accepts one, and ignores it. */
static ll_status read_command(ll_settings *flags, ll_arena *arena, const ll_profiles *laws, const ll_strings *words,
                              bool by_module)
{
    const char *bare = NULL, *flagged = NULL;
    size_t first = flags->count;
    LL_TRY(ll_vllm_read_words(flags, &bare, arena, laws, words, LL_REAL_FLAGS));
    for (size_t i = first; i < flags->count; i++)
        flagged = ll_equal(flags->items[i].name, "model") ? flags->items[i].value : flagged;
    if (bare && !by_module && flagged && !ll_equal(bare, flagged))
        return ll_fail(LL_EUSAGE, "the command names two models, %s and --model %s; leave one out", bare, flagged);
    if (bare && by_module && !flagged)
        return ll_fail(LL_EUSAGE,
                       "vLLM's api_server module, which the images up to v0.11.0 run too, ignores a bare model and "
                       "serves its default one; write --model %s",
                       bare);
    if (bare && !by_module)
        LL_PUSH(arena, *flags, (ll_setting){"model", bare});
    return LL_OK;
}

const char *ll_split_flags(ll_arena *arena, const ll_split_sizes *split)
{
    const struct {
        const char *flag;
        uint64_t size;
    } sizes[] = {{"tp", split->tp}, {"pp", split->pp}, {"dp", split->dp}, {"dcp", split->dcp}};
    ll_buffer text = {.arena = arena};
    for (size_t i = 0; i < LL_COUNT(sizes); i++)
        if (sizes[i].size != 1)
            ll_buffer_printf(&text, " -%s %" PRIu64, sizes[i].flag, sizes[i].size);
    ll_buffer_puts(&text, split->expert_parallel ? " --enable-expert-parallel" : "");
    return ll_buffer_text(&text);
}

void ll_write_flag(ll_buffer *text, const ll_profiles *profiles, const ll_setting *flag)
{
    bool on = ll_equal(flag->value, "true");
    if (!strchr(flag->name, '.') && (on || ll_equal(flag->value, "false"))) {
        ll_buffer_printf(text, " --%s%s", on ? "" : "no-", flag->name);
        return;
    }
    ll_buffer_printf(text, " --%s", flag->name);
    if (!strchr(flag->value, ' ') || strpbrk(flag->value, "{[") ||
        !ll_equal(ll_flag_arity(profiles, flag->name), "list")) {
        ll_buffer_printf(text, " %s", ll_shell_word(text->arena, flag->value));
        return;
    }
    ll_strings values = ll_split(text->arena, flag->value, " ");
    LL_EACH (value, values)
        ll_buffer_printf(text, " %s", ll_shell_word(text->arena, *value));
}

/* A flag that is nothing but a secret is left out. Another keeps a mark where its user must put the secret back. */
static void write_command(ll_buffer *text, const ll_serving *serving)
{
    ll_arena *arena = text->arena;
    const ll_options *options = serving->options;
    ll_command_write_program(text, options, "vllm");
    ll_buffer_printf(text, " serve %s", ll_shell_word(arena, serving->checkpoint->name));
    if (serving->checkpoint->revision)
        ll_buffer_printf(text, " --revision %s", ll_shell_word(arena, serving->checkpoint->revision));
    ll_buffer_puts(text, ll_split_flags(arena, serving->split));
    bool needs_file = false; /* no flag says the same as such an entry */
    LL_EACH (flag, options->given) {
        ll_setting shown = {flag->name, ll_setting_shown(arena, flag)};
        if (ll_flag_may_be_dropped(arena, serving->laws, options, flag))
            needs_file = true;
        else if (!ll_matches_any(arena, flag->name, APART " decode-context-parallel-size enable-expert-parallel") &&
                 !ll_flag_is_moot(arena, serving->laws, options, flag) &&
                 !ll_flag_repeats_model(flag, &options->given) && !ll_equal(shown.value, LL_REDACTED))
            ll_write_flag(text, serving->laws, &shown);
    }
    ll_buffer_puts(text, needs_file ? " --config FILE" : "");
}

/* The releases that have --nnodes do not install Ray. */
static ll_joining join(ll_arena *arena, const ll_serving *serving, uint64_t hosts, uint64_t per_host,
                       const char *version)
{
    static const ll_joining by_ray = {" --distributed-executor-backend ray", "ray start --head",
                                      "ray start --block --address " LL_HEAD_ADDRESS ":6379"};
    const char *release = ll_engine_version_read(arena, version).release;
    ll_profile profile = release ? ll_profiles_nearest(serving->laws, release) : ll_profiles_newest(serving->laws);
    if (!ll_law_has(ll_profile_law(profile, LL_LAW_FLAGS), "nnodes") || ll_split_ranks(serving->split) % per_host)
        return serving->split->dp == 1 ? by_ray : (ll_joining){0};
    bool addressed = ll_settings_get(&serving->options->given, "master-addr") != NULL;
    return (ll_joining){
        ll_format(arena, " --nnodes %" PRIu64 "%s", hosts, addressed ? "" : " --master-addr " LL_HEAD_ADDRESS),
        .worker = hosts == 2 ? " --node-rank 1 --headless" : " --node-rank HOST_NUMBER --headless"};
}

/* Before 0.15.0 it may turn to Ray by itself. */
static void warn_of_unjoined_hosts(ll_warnings *warnings, ll_arena *arena, const ll_profiles *laws, const char *release,
                                   const ll_split_sizes *split, uint64_t per_host)
{
    if (split->tp * split->pp > per_host && !ll_release_is_before(ll_profiles_nearest(laws, release), "0.15.0"))
        ll_warn_against(warnings, arena, LL_WARN_OPTION_UNSUPPORTED,
                        "It needs more GPUs than one host has, and vLLM %s then exits unless it is given --nnodes or "
                        "--distributed-executor-backend ray.",
                        release);
}

static ll_memory_asked memory(const ll_options *options)
{
    const ll_vllm_options *own = ll_vllm_of(options);
    return (ll_memory_asked){own->utilization, own->kv_cache_bytes, own->blocks_override};
}

/* The lists that all engines share are here too, since their lines are dated by vLLM's releases. */
static const ll_span *const law_files[] = {
    &ll_data_vllm_extracted_laws, &ll_data_vllm_vllm_laws,      &ll_data_shapes_laws,
    &ll_data_classes_laws,        &ll_data_vllm_options_laws,   &ll_data_inert_laws,
    &ll_data_vllm_families_laws,  &ll_data_vllm_placement_laws, &ll_data_vllm_loaders_laws,
    &ll_data_vllm_loading_laws,   &ll_data_vllm_tiles_laws,     &ll_data_vllm_drafts_laws,
    &ll_data_vllm_backends_laws,  &ll_data_vllm_attention_laws, &ll_data_vllm_names_laws,
    &ll_data_vllm_rocm_laws,      &ll_data_vllm_conflicts_laws, NULL};

const ll_engine_kind ll_vllm = {
    .name = "vllm",
    .title = "vLLM",
    .is_default = true,
    .is_probed = true,
    .is_rehearsed = true,
    .is_forecast = true,
    .shares_experts = true,
    .program = "vllm",
    .subcommand = "serve",
    .program_module = "vllm.entrypoints.cli.main",
    .module = "vllm.entrypoints.openai.api_server",
    .image = {"vllm", "vllm-openai", .distinct = true, .serving = "vllm-openai*",
              .by_module = "0.[0-9].* 0.10.* 0.11.0"},
    .flags = {"tensor-parallel-size", "pipeline-parallel-size", "data-parallel-size", "max-model-len", "revision",
              .joining = "nnodes distributed-executor-backend data-parallel-backend data-parallel-size-local "
                         "data-parallel-rank",
              .read = read_command, .identify = ll_vllm_identify, .long_name = ll_vllm_long_name,
              .has_field = ll_vllm_has_field, .set = ll_vllm_set, .write = write_command, .join = join},
    .settings =
        {APART,
         "dtype=auto kv-cache-dtype=auto load-format=auto model-impl=auto tokenizer-mode=auto config-format=auto "
         "runner=auto convert=auto mamba-*cache-dtype=auto quantization=None cpu-offload-gb=0 nnodes=1 "
         "decode-context-parallel-size=1 mm-encoder-tp-mode=weights hf-overrides={} enforce-eager=false "
         "trust-remote-code=false enable-expert-parallel=false enable-eplb=false enable-lora=false "
         "enable-auto-tool-choice=false disable-sliding-window=false disable-custom-all-reduce=false "
         "language-model-only=false swap-space=4 max-logprobs=20 scheduling-policy=fcfs max-loras=1 max-lora-rank=16 "
         "skip-tokenizer-init=false enable-sleep-mode=false enable-prompt-embeds=false calculate-kv-scales=false "
         "data-parallel-backend=mp performance-mode=balanced moe-backend=auto task=auto",
         "VLLM_*", .omissible = "$VLLM_LOG* $VLLM_*TIMEOUT*", .prefix = "VLLM_",
         .strict = "fail-on-environ-validation=true", .value = ll_vllm_value, .chosen_defaults = ll_vllm_defaults},
    .memory = memory,
    .law_files = law_files,
    .law_tables = (const ll_law_table *const[]){&ll_shared_law_table, &ll_vllm_law_table, NULL},
    .source_digests = &ll_data_vllm_releases_txt,
    .open = ll_vllm_open,
    .assess = ll_vllm_assess,
    .needed_switch = ll_vllm_needed_switch,
    .warn_of_unjoined_hosts = warn_of_unjoined_hosts,
    .remedies = ll_vllm_remedies,
};
