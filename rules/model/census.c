#include "rules/model/census.h"

#include "base/embedded.h"
#include "base/once.h"
#include "base/text.h"
#include "rules/common/pattern.h"
#include "rules/model/gguf.h"

#include <string.h>

LL_EMBEDDED(ll_data_classes_txt);
LL_EMBEDDED(ll_data_gguf_classes_txt);

const char *const ll_class_names[LL_CLASS_COUNT] = {"embedding", "head",           "attention",      "dense-mlp",
                                                    "router",    "shared-experts", "routed-experts", "recurrent",
                                                    "norm",      "vision",         "draft",          "other"};

typedef struct {
    ll_class class;
    ll_pattern *pattern;
} class_rule;

typedef struct {
    LL_LIST(class_rule) rules;
    ll_pattern *layered;
} classifier;

static ll_status compile_rules(classifier *out, ll_arena *arena, bool gguf)
{
    ll_strings lines = ll_split(arena, gguf ? ll_data_gguf_classes_txt.data : ll_data_classes_txt.data, "\n");
    LL_EACH (line, lines) {
        ll_strings words = ll_split(arena, *line, " ");
        if (**line == '#' || words.count != 2)
            continue;
        size_t class = 0;
        ll_pattern *pattern = NULL;
        LL_TRY(ll_name_index(&class, ll_class_names, LL_CLASS_COUNT, words.items[0], "class"));
        LL_TRY(ll_pattern_compile(&pattern, arena, words.items[1]));
        LL_PUSH(arena, out->rules, (class_rule){(ll_class) class, pattern});
    }
    return ll_pattern_compile(&out->layered, arena, gguf ? "^\\.blk\\.#\\." : "^[^#]*\\.(layers?|h|blocks?)\\.#\\.");
}

static ll_status compile_safetensors_rules(void *out, ll_arena *arena)
{
    return compile_rules(out, arena, false);
}

static ll_status compile_gguf_rules(void *out, ll_arena *arena)
{
    return compile_rules(out, arena, true);
}

static ll_census_part classify(ll_arena *arena, const classifier *by, ll_matcher *matcher, const ll_tensor_group *group)
{
    const char *name = ll_lower(arena, ll_format(arena, ".%s.", group->pattern));
    ll_census_part part = {.group = *group, .class = LL_CLASS_OTHER};
    bool tower = false;
    LL_EACH (rule, by->rules) {
        /* The first rules name whole submodels, whose numbers are not decoder layers. */
        if (ll_pattern_finds(rule->pattern, matcher, name)) {
            part.class = rule->class;
            tower = part.class == LL_CLASS_DRAFT || part.class == LL_CLASS_VISION || strstr(name, "audio");
            break;
        }
    }
    part.layered = !tower && ll_pattern_finds(by->layered, matcher, name);
    return part;
}

/* Adds the piece of `part` whose first number lies in [first, end), if there is one. */
static ll_status add_piece(ll_census *census, ll_arena *arena, ll_census_part part, uint64_t first, uint64_t end)
{
    ll_runs whole = part.group.runs;
    part.group.runs = (ll_runs){0};
    LL_EACH (run, whole)
        if (run->last >= first && run->first < end)
            LL_PUSH(arena, part.group.runs, (ll_run){ll_max(run->first, first), ll_min(run->last, end - 1), run->each});
    if (!part.group.runs.count)
        return LL_OK;
    LL_TRY(ll_tensor_group_total(&part.group));
    LL_PUSH(arena, census->parts, part);
    /* Pieces of a payload whose sum was checked. */
    census->bytes[part.class] += part.group.bytes;
    census->tensors[part.class] += part.group.tensors;
    return LL_OK;
}

/* GGUF stores the input projections of a gated delta net under the names of attention. */
static bool feeds_recurrence(const ll_layout *layout, const ll_tensor_group *group, uint64_t layer)
{
    return ll_tensor_group_count(group, layer, layer + 1) && ll_gguf_tensor(layout, layer, "ssm_out.weight") &&
           !ll_gguf_tensor(layout, layer, "attn_output.weight");
}

/* Adds what lies below `end`. One group can serve both kinds of layer. */
static ll_status add_layers(ll_census *census, ll_arena *arena, ll_census_part part, uint64_t end)
{
    uint64_t first = 0;
    bool ambiguous = census->layout->container == LL_GGUF && (ll_starts_with(part.group.pattern, "blk.#.attn_qkv.") ||
                                                              ll_starts_with(part.group.pattern, "blk.#.attn_gate."));
    for (uint64_t layer = 0; ambiguous && layer < ll_min(end, LL_MOST_LAYERS); layer++) {
        if (!feeds_recurrence(census->layout, &part.group, layer))
            continue;
        ll_census_part recurrent = {part.group, LL_CLASS_RECURRENT, part.layered};
        if (first < layer)
            LL_TRY(add_piece(census, arena, part, first, layer));
        LL_TRY(add_piece(census, arena, recurrent, layer, layer + 1));
        first = layer + 1;
    }
    return first < end ? add_piece(census, arena, part, first, end) : LL_OK;
}

ll_status ll_census_take(ll_census *out, ll_arena *arena, const ll_layout *layout, const ll_config *config)
{
    static ll_once for_safetensors = {.make = compile_safetensors_rules, .size = sizeof(classifier)};
    static ll_once for_gguf = {.make = compile_gguf_rules, .size = sizeof(classifier)};
    const classifier *by = ll_once_get(layout->container == LL_GGUF ? &for_gguf : &for_safetensors);
    if (!by)
        return LL_ERROR;
    ll_maybe layers = ll_config_layers(config);
    uint64_t first_draft = ll_config_draft_layers(config) && layers.value ? layers.value : UINT64_MAX;
    ll_matcher *matcher = NULL;
    LL_TRY(ll_matcher_new(&matcher, arena));
    *out = (ll_census){.layout = layout};
    LL_EACH (group, layout->groups) {
        ll_census_part part = classify(arena, by, matcher, group);
        uint64_t boundary = part.layered ? first_draft : UINT64_MAX;
        LL_TRY(add_layers(out, arena, part, boundary));
        part.class = LL_CLASS_DRAFT;
        LL_TRY(add_piece(out, arena, part, boundary, UINT64_MAX));
    }
    return ll_arena_status(arena);
}
