/*
 * A libFuzzer target: any config over any few tensors, through the contents, the engine's laws and the forecast.
 *
 * An input has up to four sections, parted by form feeds:
 *
 *     {"model_type": ...}                      config.json
 *     model.layers.#.mlp.up_proj.weight BF16 0 3 1 1024 512     a group a line: first, last, each, then the sizes
 *     0.19.0 t4 tp=2 enable-eplb VLLM_X=1      the release or "none", the device, then options
 *     {"quantization": ...}                    the quantization's side file
 */
#include "base/text.h"
#include "rules/engine/command.h"
#include "rules/forecast/forecast.h"
#include "rules/rulebook.h"
#include "tests/fuzz/support/target.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_GROUPS = 128,
    MOST_RANKS = 256,
};

static void hold(bool promise)
{
    if (!promise)
        abort();
}

static const char *next_section(ll_arena *arena, const char **rest)
{
    size_t length = strcspn(*rest, "\f");
    const char *section = ll_copy(arena, *rest, length);
    *rest += length + ((*rest)[length] == '\f');
    return section;
}

static bool read_group(ll_tensor_group *out, ll_arena *arena, const char *line)
{
    ll_strings words = ll_split(arena, line, " ");
    uint64_t numbers[3 + LL_MOST_DIMENSIONS];
    if (words.count < 5 || words.count - 2 > LL_COUNT(numbers))
        return false;
    for (size_t i = 2; i < words.count; i++)
        if (ll_parse_count(&numbers[i - 2], words.items[i]) != LL_OK)
            return false;
    *out = (ll_tensor_group){.pattern = words.items[0], .shape.rank = words.count - 5};
    memcpy(out->shape.sizes, numbers + 3, out->shape.rank * sizeof *numbers);
    ll_run run = strchr(out->pattern, '#') ? (ll_run){numbers[0], numbers[1], numbers[2]} : (ll_run){0, 0, 1};
    LL_PUSH(arena, out->runs, run);
    return run.each && run.last <= UINT32_MAX && ll_dtype_find(&out->dtype, ll_span_of(words.items[1])) &&
           ll_tensor_group_total(out) == LL_OK;
}

static ll_status read_layout(ll_layout *out, ll_arena *arena, const char *text)
{
    ll_strings lines = ll_split(arena, text, "\n");
    LL_EACH (line, lines) {
        ll_tensor_group group;
        if (out->groups.count < MOST_GROUPS && read_group(&group, arena, *line))
            LL_PUSH(arena, out->groups, group);
    }
    return ll_layout_finish(out, arena);
}

static ll_status read_option(ll_options *options, ll_arena *arena, const char *word)
{
    size_t length = strcspn(word, "=");
    if (isupper((unsigned char)*word))
        return ll_options_set_env(options, arena, word);
    return ll_options_set(options, arena, ll_copy(arena, word, length), word[length] ? word + length + 1 : "true");
}

static void hold_contents(const ll_contents *contents)
{
    uint64_t classified = 0;
    for (size_t i = 0; i < LL_CLASS_COUNT; i++)
        classified += contents->classes[i].value;
    hold(classified == contents->payload_bytes.value);
}

static void hold_assessment(const ll_assessment *laws, const ll_split_sizes *split)
{
    hold(!laws->ranks.count || laws->ranks.count == ll_split_ranks(split));
    hold(laws->ranks.count || !laws->causes.count);
    LL_EACH (rank, laws->ranks)
        hold(rank->floor_bytes <= rank->weights_bytes && rank->weights_bytes <= LL_BYTES_MAX);
    hold(laws->bytes_per_token.value <= LL_BYTES_MAX && laws->context_bytes.value <= LL_BYTES_MAX);
    LL_EACH (cause, laws->causes) {
        bool capacity = cause->code == LL_WEIGHTS_EXCEED_CAPACITY || cause->code == LL_CONTEXT_EXCEEDS_CAPACITY;
        hold(*cause->text && (!capacity || cause->floor.resident_bytes > cause->ceiling.most_bytes));
    }
}

static bool refuses_for_memory(const ll_assessment *laws)
{
    LL_EACH (cause, laws->causes)
        if (cause->code == LL_WEIGHTS_EXCEED_CAPACITY || cause->code == LL_CONTEXT_EXCEEDS_CAPACITY)
            return true;
    return false;
}

static bool is_ordered(ll_guess guess)
{
    return guess.low <= guess.mid && guess.mid <= guess.high;
}

static void hold_forecast(ll_arena *arena, const ll_forecast_grounds *grounds, const ll_assessment *laws)
{
    ll_forecaster *forecaster = NULL;
    ll_forecast forecast;
    /* What only advises never fails. */
    hold(ll_forecaster_open(&forecaster, arena, grounds) == LL_OK);
    hold(ll_forecast_make(&forecast, arena, forecaster, laws, 1) == LL_OK);
    hold(is_ordered(forecast.kv_bytes) && is_ordered(forecast.kv_tokens));
}

static ll_status assess(ll_arena *arena, const ll_forecast_grounds *grounds, const ll_engine_subject *subject,
                        const ll_device *device)
{
    ll_engine *engine = NULL;
    ll_split_sizes split;
    ll_assessment laws, roomier;
    LL_TRY(ll_split_resolve(&split, subject->options, 1));
    if (!ll_split_ranks(&split) || ll_split_ranks(&split) > MOST_RANKS)
        return LL_OK;
    LL_TRY(ll_engine_open(&engine, arena, subject));
    LL_TRY(ll_engine_assess(&laws, arena, engine, device, &split));
    hold_assessment(&laws, &split);
    if (!device || !laws.ranks.count)
        return LL_OK;
    hold_forecast(arena, grounds, &laws);

    /* More memory never turns a non-refusal into a refusal. */
    ll_device larger = *device;
    larger.capacity = (ll_interval){device->capacity.low * 2, device->capacity.high * 2};
    LL_TRY(ll_engine_assess(&roomier, arena, engine, &larger, &split));
    hold(refuses_for_memory(&laws) || !refuses_for_memory(&roomier));
    return LL_OK;
}

/* The same config as a transcription has no headers to go by. */
static void transcribe(ll_arena *arena, const ll_contents *read)
{
    ll_contents contents;
    (void)ll_contents_derive(
        &contents, arena, &(ll_checkpoint){.kind = LL_CHECKPOINT_REPORTED, .report.config = read->config.root}, NULL);
}

static ll_status check(ll_arena *arena, const char *rest)
{
    ll_checkpoint checkpoint = {.kind = LL_CHECKPOINT_READ, .name = "m"};
    ll_options options = {0};
    const ll_rulebook *rulebook = NULL;
    ll_contents contents;
    checkpoint.config = ll_span_of(next_section(arena, &rest));
    LL_TRY(read_layout(&checkpoint.layout, arena, next_section(arena, &rest)));
    ll_strings words = ll_split(arena, next_section(arena, &rest), " \n");
    checkpoint.quant_config = ll_span_of(rest);
    for (size_t i = 2; i < words.count; i++)
        LL_TRY(read_option(&options, arena, words.items[i]));
    LL_TRY(ll_contents_derive(&contents, arena, &checkpoint, options.hf_overrides));
    hold_contents(&contents);
    transcribe(arena, &contents);

    hold(ll_rulebook_get(&rulebook) == LL_OK);
    ll_engine_subject subject = {.profiles = rulebook->profiles,
                                 .census = &contents.census,
                                 .config = &contents.config,
                                 .quant = &contents.quant,
                                 .options = &options};
    if (words.count && !ll_equal(words.items[0], "none"))
        subject.laws = (ll_law_source){LL_LAWS_STOCK, words.items[0]};
    return assess(arena,
                  &(ll_forecast_grounds){.checkpoint = &checkpoint,
                                         .contents = &contents,
                                         .rulebook = rulebook,
                                         .evidence = &(ll_evidence){0},
                                         .reports = &(ll_records){0}},
                  &subject, ll_catalog_find(&rulebook->catalog, words.count > 1 ? words.items[1] : "h100-80gb"));
}

void ll_fuzz(ll_arena *arena, ll_span input)
{
    hold(check(arena, input.data) == LL_OK || *ll_error());
}
