#include "rules/forecast/table.h"

#include "base/embedded.h"
#include "base/once.h"
#include "base/text.h"
#include "rules/forecast/law_table.h"
#include "rules/rulebook.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

LL_EMBEDDED(ll_data_overhead_laws);
LL_EMBEDDED(ll_data_runs_txt);
LL_EMBEDDED(ll_data_usual_totals_txt);

enum {
    MOST_WORDS = 24
};

/* A cursor over a copy of a file, which it cuts into words. */
typedef struct {
    char *rest;
    const char *words[MOST_WORDS];
    size_t count;
} lines;

static lines lines_of(ll_arena *arena, ll_span file)
{
    return (lines){.rest = (char *)ll_copy(arena, (const char *)file.data, file.size)};
}

static bool next_line(lines *at)
{
    for (char *end = NULL; (end = strchr(at->rest, '\n'));) {
        char *line = at->rest, *place = NULL;
        *end = '\0';
        at->rest = end + 1;
        at->count = 0;
        if (*line == '#')
            continue;
        for (char *word = strtok_r(line, " ", &place); word && at->count < MOST_WORDS;
             word = strtok_r(NULL, " ", &place))
            at->words[at->count++] = word;
        if (at->count)
            return true;
    }
    return false;
}

static double figure(const char *word)
{
    return *word == '-' ? NAN : strtod(word, NULL);
}

/* The value of the word KEY=VALUE, "" for the bare word KEY, or NULL. */
static const char *text_of(const lines *at, const char *key)
{
    size_t length = strlen(key);
    for (size_t i = 1; i < at->count; i++) {
        const char *word = at->words[i];
        if (*word == *key && strncmp(word, key, length) == 0 && (!word[length] || word[length] == '='))
            return word + length + (word[length] == '=');
    }
    return NULL;
}

static double number_of(const lines *at, const char *key, double otherwise)
{
    const char *text = text_of(at, key);
    return text ? figure(text) : otherwise;
}

static void read_model(ll_workload *work, const lines *at)
{
    work->model = (ll_widths){.name = at->words[1],
                              .family = at->words[2],
                              .hidden = number_of(at, "hidden", 0),
                              .vocabulary = number_of(at, "vocabulary", 0),
                              .width = number_of(at, "width", 0),
                              .active_experts = number_of(at, "active", 0),
                              .expert_width = number_of(at, "expert-width", 0),
                              .expert_hidden = number_of(at, "hidden", 0),
                              .latent_row = number_of(at, "latent-row", 0),
                              .vision_hidden = number_of(at, "vision-hidden", 0),
                              .vision_width = number_of(at, "vision-width", 0),
                              .token_patches = number_of(at, "token-patches", 0),
                              .image_tokens = number_of(at, "image-tokens", 0),
                              .extra_image_rows = number_of(at, "extra-image-rows", 0),
                              .indexer = text_of(at, "indexer"),
                              .recurrent = text_of(at, "recurrent")};
    work->layers = number_of(at, "layers", 0);
}

static const ll_device *device_called(const ll_catalog *catalog, const char *name)
{
    LL_EACH (device, *catalog)
        if (ll_equal(device->name, name))
            return device;
    return NULL;
}

static ll_status read_run(ll_sample *out, const ll_workload *model, const lines *at, const ll_catalog *catalog,
                          const ll_profiles *laws)
{
    const char *const *word = at->words;
    double tp = number_of(at, "tp", 1), stages = number_of(at, "pp", 1), stage = number_of(at, "stage", 1);
    bool has_ranks = tp >= 1 && stages >= 1 && tp * stages <= LL_MOST_RANKS;
    if (at->count < 8 || !has_ranks || !model->model.name || !device_called(catalog, word[1]))
        return ll_fail(LL_EINVALID, "the table of runs has a bad run of vLLM %s", word[0]);
    *out = (ll_sample){.work = *model,
                       .utilization = figure(word[2]),
                       .weights = figure(word[6]),
                       .kv = figure(word[7]),
                       .total = number_of(at, "total", NAN),
                       .peak = number_of(at, "peak", NAN),
                       .outside_torch = number_of(at, "outside", NAN),
                       .graphs = number_of(at, "graphs", NAN)};
    ll_workload *work = &out->work;
    ll_workload_set_release(work, laws, word[0]);
    work->patched = text_of(at, "patched");
    work->device = device_called(catalog, word[1]);
    work->batch = figure(word[3]);
    work->sequences = figure(word[4]);
    work->context = figure(word[5]);
    work->split = (ll_split_sizes){(uint64_t)tp, (uint64_t)stages, 1, 1, text_of(at, "ep") != NULL};
    work->first_stage = stage == 1;
    work->last_stage = stage == stages;
    work->layers /= stages;
    work->method = text_of(at, "method");
    work->element_bytes = text_of(at, "fp32") ? 4 : 2;
    work->eager = text_of(at, "eager");
    work->pools = text_of(at, "pools");
    work->lora = text_of(at, "lora");
    work->new_runner = text_of(at, "old-runner") ? LL_SWITCH_OFF : LL_SWITCH_UNSET;
    if (text_of(at, "draft"))
        work->drafting = ll_equal(text_of(at, "draft"), "head") ? LL_DRAFTS_WITH_HEAD : LL_DRAFTS_OTHERWISE;
    if (text_of(at, "text-only"))
        work->model.vision_width = work->model.vision_hidden = work->model.token_patches = 0;
    return LL_OK;
}

ll_status ll_table_parse(ll_table *out, ll_arena *arena, const ll_catalog *catalog, ll_span runs, ll_span totals)
{
    static const ll_law_declaration declared[] = {LL_FORECAST_LAWS(LL_LAW_DECLARATION)};
    static const ll_law_table law_table = {LL_BEFORE_FORECAST_LAWS + 1, declared, LL_COUNT(declared)};
    ll_workload model = {0};
    *out = (ll_table){0};
    LL_TRY(ll_profiles_parse(&out->laws, arena, (const ll_law_table *[]){&law_table, NULL}, &ll_data_overhead_laws, 1));
    for (lines at = lines_of(arena, runs); next_line(&at);) {
        ll_sample run;
        if (at.count > 2 && ll_equal(at.words[0], "model")) {
            read_model(&model, &at);
            continue;
        }
        LL_TRY(read_run(&run, &model, &at, catalog, out->laws));
        LL_PUSH(arena, out->runs, run);
    }
    for (lines at = lines_of(arena, totals); next_line(&at);) {
        if (at.count != 3 || !isfinite(figure(at.words[1])) || !isfinite(figure(at.words[2])))
            return ll_fail(LL_EINVALID, "the table of runs has a bad total for %s", at.words[0]);
        LL_PUSH(arena, out->totals, (ll_usual_total){at.words[0], figure(at.words[1]), figure(at.words[2])});
    }
    return ll_arena_status(arena);
}

static ll_status parse_shipped(void *out, ll_arena *arena)
{
    const ll_rulebook *rulebook = NULL;
    LL_TRY(ll_rulebook_get(&rulebook));
    return ll_table_parse(out, arena, &rulebook->catalog, ll_data_runs_txt, ll_data_usual_totals_txt);
}

ll_status ll_table_get(const ll_table **out)
{
    static ll_once shipped = {.make = parse_shipped, .size = sizeof **out};
    *out = ll_once_get(&shipped);
    return *out ? LL_OK : LL_ERROR;
}

ll_usual_total ll_table_total(const ll_table *table, const ll_device *device)
{
    double low = ll_gib((double)device->capacity.low), high = ll_gib((double)device->capacity.high);
    if (device->strength == LL_MEASURED)
        return (ll_usual_total){device->name, low, 0};
    LL_EACH (usual, table->totals)
        if (device->strength == LL_CITED && ll_equal(usual->device, device->mixed ? device->card : device->name))
            return (ll_usual_total){device->name, fmin(fmax(usual->total, low), high), usual->spread};
    return (ll_usual_total){device->name, (low + high) / 2, (high - low) / 3};
}
