#include "rules/engine/tensor_formulas.h"

#include "base/embedded.h"
#include "base/once.h"
#include "rules/engine/shape.h"
#include "rules/model/experts.h"
#include "rules/model/formula.h"
#include "rules/model/packing.h"

#include <string.h>

LL_EMBEDDED(ll_data_tensors_txt);

static const double LARGEST_EXTENT = 0x1p32;

enum {
    MOST_KINDS_OF_LAYER = 8
};

typedef struct variable {
    const char *name;
    double value;
    const struct variable *earlier;
} variable;

typedef struct {
    LL_LIST(ll_strings) lines;
    json_t *parts; /* from a part's name to its first line */
} formulas;

/* A formula that read the layer's number or its entry in a list. */
typedef struct {
    const char *formula;
    const variable *variables;
    double value;
} layer_reading;

typedef struct {
    size_t group;
    uint64_t copies;
} layer_tensor;

/* What running one layer read and added. Most layers are like an earlier one, and only repeat its tensors. */
typedef struct {
    uint64_t number;
    bool has_experts;
    LL_LIST(layer_reading) readings;
    LL_LIST(layer_tensor) tensors;
} layer_trace;

typedef struct {
    ll_arena *arena;
    const ll_config *config;
    ll_shape shape;
    const ll_packer *packing;
    ll_dtype wide;
    const formulas *text;
    layer_trace *trace; /* of the layer that is being run, or NULL */
    bool read_layer;    /* by the formula that is being worked out */
    json_t *groups;     /* from a group's pattern, type and shape to its place in the layout */
    ll_predicted_tensors *out;
} prediction;

/* Where in the model a line is run. */
typedef struct {
    prediction *job;
    const char *prefix;
    const variable *variables;
    bool numbered;   /* within a `repeat`, whose turn is `number` */
    uint64_t number; /* usually the layer */
    uint64_t copies; /* by the repeats within that one */
} place;

typedef enum {
    USE,
    REPEAT,
    LET,
    DOUBT,
    LINEAR,
    HEAD,
    STACK,
    PLAIN,
    FLOAT32,
    INT64,
} verb;

static const char *const verbs[] = {"use",  "repeat", "let",   "doubt",   "linear",
                                    "head", "stack",  "plain", "float32", "int64"};

static ll_status run_part(place at, const char *name);

static bool is_text_only(const ll_shape *shape)
{
    return ll_ends_with(shape->architecture, "ForCausalLM");
}

static ll_layer_shape layer_at(const ll_shape *shape, uint64_t number)
{
    ll_layer_shape usual = {.mixer = LL_MIXER_FULL, .kv_heads = shape->kv_heads, .head_size = shape->head_size};
    return number < shape->layer_count ? shape->layers[number] : usual;
}

/* What the config says once its aliases and its ways of listing layers are resolved. */
static ll_maybe figure_of(const place *at, const char *name)
{
    const ll_shape *shape = &at->job->shape;
    ll_layer_shape layer = layer_at(shape, at->numbered ? at->number : UINT64_MAX);
    if (ll_equal(name, "has_experts"))
        return ll_some(ll_layer_has_experts(at->job->config, at->number));
    if (ll_equal(name, "stated_draft_layers"))
        return ll_some(ll_config_draft_layers(at->job->config));
    if (ll_equal(name, "towers"))
        return ll_some(!is_text_only(shape));
    const struct {
        const char *name;
        uint64_t value;
    } figures[] = {
        {"hidden", shape->hidden},
        {"heads", shape->heads},
        {"vocabulary", shape->vocabulary},
        {"layers", shape->layer_count},
        {"experts", shape->experts},
        {"tied", shape->tied},
        {"latent_value", shape->mla.value},
        {"mamba_inner", shape->mamba.inner},
        {"mamba_heads", shape->mamba.heads},
        {"mamba_groups", shape->mamba.groups},
        {"mamba_state", shape->mamba.state},
        {"mamba_kernel", shape->mamba.kernel},
        {"layer", at->number},
        {"attends", ll_mixer_attends(layer.mixer)},
        {"recurs", ll_mixer_recurs(layer.mixer)},
        {"sliding", layer.mixer == LL_MIXER_SLIDING},
        {"kv_heads", layer.kv_heads},
        {"head_size", layer.head_size},
        {"value_size", layer.value_size},
        {"compression", layer.compression},
        {"shares_cache", layer.shares_cache},
        {"has_indexer", layer.has_indexer},
    };
    for (size_t i = 0; i < LL_COUNT(figures); i++)
        if (strcmp(figures[i].name, name) == 0)
            return ll_some(figures[i].value);
    return (ll_maybe){0};
}

static double config_value(const place *at, const char *path)
{
    const ll_config *config = at->job->config;
    size_t length = strcspn(path, ".");
    const json_t *value = json_object_getn(config->text, path, length);
    value = value ? value : json_object_getn(config->root, path, length);
    if (!value)
        return ll_shape_real(&at->job->shape, path, 0);
    for (path += length;; path += length + 1) {
        if (ll_equal(path, ".count"))
            return (double)json_array_size(value);
        if (ll_equal(path, ".off"))
            return json_is_false(value);
        at->job->read_layer |= json_is_array(value);
        if (json_is_array(value)) /* a list of one serves every layer */
            value = json_array_get(value, json_array_size(value) == 1 ? 0 : at->number);
        if (!*path)
            return json_is_number(value) ? json_number_value(value) : json_is_true(value) || json_is_object(value);
        length = strcspn(path + 1, ".");
        value = json_object_getn(value, path + 1, length);
    }
}

static double look_up(const void *context, const char *name)
{
    const place *at = context;
    for (const variable *known = at->variables; known; known = known->earlier)
        if (strcmp(known->name, name) == 0)
            return known->value;
    at->job->read_layer |= strcmp(name, "layer") == 0;
    ll_maybe figure = figure_of(at, name);
    return figure.known ? (double)figure.value : config_value(at, name);
}

static ll_status evaluate(double *out, const place *at, const char *formula)
{
    prediction *job = at->job;
    job->read_layer = false;
    LL_TRY(ll_formula_value(out, formula, look_up, at));
    if (job->read_layer && job->trace)
        LL_PUSH(job->arena, job->trace->readings, (layer_reading){formula, at->variables, *out});
    return LL_OK;
}

static ll_status count_of(uint64_t *out, const place *at, const char *formula, double least, double most)
{
    double value = 0;
    LL_TRY(evaluate(&value, at, formula));
    if (!(value >= least && value <= most))
        return ll_fail(LL_EINVALID, "its config lacks a size, or has an impossible one: %s comes to %.0f under \"%s\"",
                       formula, value, at->prefix);
    *out = (uint64_t)value;
    return LL_OK;
}

/* Takes in the words "PREFIX." and "NAME=FORMULA". */
static ll_status enter(place *at, const char *const *words, size_t count)
{
    ll_arena *arena = at->job->arena;
    for (const char *const *word = words; word < words + count; word++) {
        size_t length = strcspn(*word, "=");
        if (!(*word)[length]) {
            at->prefix = ll_format(arena, "%s%s", at->prefix, *word);
            continue;
        }
        variable *made = ll_arena_alloc(arena, 1, sizeof *made);
        if (!made)
            return ll_fail_memory();
        *made = (variable){ll_copy(arena, *word, length), 0, at->variables};
        LL_TRY(evaluate(&made->value, at, *word + length + 1));
        at->variables = made;
    }
    return LL_OK;
}

static void count_tensor(prediction *job, layer_tensor tensor, uint64_t number)
{
    ll_runs *runs = &job->out->layout.groups.items[tensor.group].runs;
    ll_run *last = runs->count ? &runs->items[runs->count - 1] : NULL;
    if (last && last->last == number) /* two tensors that differ only in a number, as in an nn.Sequential */
        last->each += tensor.copies;
    else if (last && last->last + 1 == number && last->each == tensor.copies)
        last->last++;
    else
        LL_PUSH(job->arena, *runs, (ll_run){number, number, tensor.copies});
}

static ll_status add_tensor(const place *at, const char *pattern, ll_dtype dtype, ll_dimensions shape)
{
    prediction *job = at->job;
    ll_layout *layout = &job->out->layout;
    const char *key = ll_format(job->arena, "%s %d %ju %ju %ju", pattern, (int)dtype, (uintmax_t)shape.sizes[0],
                                (uintmax_t)shape.sizes[1], (uintmax_t)shape.sizes[2]);
    if (!json_object_get(job->groups, key)) {
        if (json_object_set_new(job->groups, key, ll_json_integer(layout->groups.count)) != 0)
            return ll_fail_memory();
        LL_PUSH(job->arena, layout->groups, (ll_tensor_group){.pattern = pattern, .dtype = dtype, .shape = shape});
    }
    LL_TRY(ll_arena_status(job->arena));
    layer_tensor added = {(size_t)json_integer_value(json_object_get(job->groups, key)), at->copies};
    if (job->trace)
        LL_PUSH(job->arena, job->trace->tensors, added);
    count_tensor(job, added, at->number);
    return LL_OK;
}

static uint64_t packed_bytes(bool *undefined, const ll_packed_tensors *tensors)
{
    uint64_t sum = 0;
    for (const ll_packed_tensor *tensor = tensors->items; tensor < tensors->items + tensors->count; tensor++)
        sum = ll_add(undefined, sum, ll_tensor_bytes(undefined, tensor->dtype, &tensor->shape));
    return sum;
}

static ll_packing_choice choose_packing(const place *at, verb which, const char *stem)
{
    const prediction *job = at->job;
    ll_linear linear = {ll_pattern_name(job->arena, stem, at->number),
                        which == HEAD                 ? LL_LINEAR_HEAD
                        : which == STACK              ? LL_LINEAR_STACKED
                        : look_up(at, "tower") != 0   ? LL_LINEAR_TOWER
                        : look_up(at, "unusual") != 0 ? LL_LINEAR_UNUSUAL
                                                      : LL_LINEAR_USUAL,
                        which == STACK || strstr(stem, ".experts.")};
    ll_packing_choice choice = ll_packing_choose(job->packing, job->arena, &linear);
    if (at->copies == 1 || !job->config->quantization)
        return choice;
    /* The first expert stands for all, unless the config treats the last one otherwise. */
    const char *mark = strrchr(stem, '#');
    linear.module = ll_pattern_name(
        job->arena, ll_format(job->arena, "%.*s%ju%s", (int)(mark - stem), stem, (uintmax_t)at->copies - 1, mark + 1),
        at->number);
    ll_quant_scheme last = ll_packing_choose(job->packing, job->arena, &linear).scheme;
    choice.other = last.bits == choice.scheme.bits ? choice.other : last;
    return choice;
}

/* `size` ends in the outputs and the inputs, and a stack has its experts before them. */
static ll_status add_linear(const place *at, verb which, const char *stem, ll_dimensions size)
{
    prediction *job = at->job;
    ll_predicted_tensors *out = job->out;
    bool undefined = false;
    uint64_t outputs = size.sizes[size.rank - 2], inputs = size.sizes[size.rank - 1];
    ll_packing_choice choice = choose_packing(at, which, stem);
    ll_packed_tensors tensors = ll_packing_tensors(job->packing, &choice.scheme, job->wide, outputs, inputs);
    ll_packed_tensors others = ll_packing_tensors(job->packing, &choice.other, job->wide, outputs, inputs);
    for (const ll_packed_tensor *tensor = tensors.items; tensor < tensors.items + tensors.count; tensor++) {
        ll_dimensions shape = tensor->shape;
        if (which == STACK)
            shape = (ll_dimensions){shape.rank + 1, {size.sizes[0], shape.sizes[0], shape.sizes[1]}};
        LL_TRY(add_tensor(at, ll_format(job->arena, "%s.%s", stem, tensor->ending), tensor->dtype, shape));
    }
    uint64_t bytes = packed_bytes(&undefined, &tensors), other = packed_bytes(&undefined, &others);
    uint64_t gap =
        ll_mul(&undefined, ll_max(bytes, other) - ll_min(bytes, other), which == STACK ? size.sizes[0] : at->copies);
    out->unsettled = gap && !out->unsettled ? ll_pattern_name(job->arena, stem, at->number) : out->unsettled;
    out->unsettled_bytes = ll_add(&undefined, out->unsettled_bytes, gap);
    out->ragged |= choice.scheme.scale_columns && inputs % choice.scheme.scale_columns;
    return ll_bytes_status(undefined, stem);
}

static ll_status add_named(const place *at, verb which, const char *const *words, size_t count)
{
    ll_arena *arena = at->job->arena;
    ll_dimensions size = {.rank = ll_min(count - 1, LL_MOST_DIMENSIONS)};
    /* "." is the module that the prefix itself names. */
    const char *name = ll_equal(words[0], ".") ? ll_copy(arena, at->prefix, ll_less(strlen(at->prefix), 1))
                                               : ll_format(arena, "%s%s", at->prefix, words[0]);
    LL_TRY(ll_arena_status(arena));
    for (size_t i = 0; i < size.rank; i++)
        LL_TRY(count_of(&size.sizes[i], at, words[i + 1], 1, LARGEST_EXTENT));
    if (which >= PLAIN)
        return add_tensor(at, name, which == PLAIN ? at->job->wide : which == FLOAT32 ? LL_F32 : LL_I64, size);
    if (size.rank != (which == STACK ? 3 : 2))
        return ll_fail(LL_EINVALID, "tensors.txt gives %s the wrong number of sizes", name);
    return add_linear(at, which, name, size);
}

static bool same_layer(const ll_layer_shape *a, const ll_layer_shape *b)
{
    return a->mixer == b->mixer && a->kv_heads == b->kv_heads && a->head_size == b->head_size &&
           a->value_size == b->value_size && a->compression == b->compression && a->shares_cache == b->shares_cache &&
           a->has_indexer == b->has_indexer;
}

static bool is_like(place at, bool has_experts, const layer_trace *earlier)
{
    const prediction *job = at.job;
    ll_layer_shape then = layer_at(&job->shape, earlier->number), now = layer_at(&job->shape, at.number);
    if (!same_layer(&then, &now) || earlier->has_experts != has_experts)
        return false;
    LL_EACH (reading, earlier->readings) {
        double value = 0;
        at.variables = reading->variables;
        if (ll_formula_value(&value, reading->formula, look_up, &at) != LL_OK || value != reading->value)
            return false;
    }
    return true;
}

static ll_status run_layers(place at, const char *part, uint64_t end)
{
    prediction *job = at.job;
    layer_trace traces[MOST_KINDS_OF_LAYER] = {0};
    for (size_t count = 0; at.number < end; at.number++) {
        size_t kind = 0;
        bool has_experts = ll_layer_has_experts(job->config, at.number);
        while (kind < count && !is_like(at, has_experts, &traces[kind]))
            kind++;
        if (kind < count) {
            LL_EACH (tensor, traces[kind].tensors)
                count_tensor(job, *tensor, at.number);
            continue;
        }
        /* A quantization config may single out any layer by its name. */
        job->trace = count < LL_COUNT(traces) && !job->config->quantization ? &traces[count++] : NULL;
        if (job->trace)
            *job->trace = (layer_trace){.number = at.number, .has_experts = has_experts};
        ll_status status = run_part(at, part);
        job->trace = NULL;
        LL_TRY(status);
    }
    return LL_OK;
}

static ll_status repeat(place at, const char *const *words, size_t count)
{
    uint64_t times = 0, first = 0;
    LL_TRY(count_of(&times, &at, words[0], at.numbered, at.numbered ? LL_MOST_LAYER_EXPERTS : LL_MOST_LAYERS));
    LL_TRY(enter(&at, words + 2, count - 2));
    if (at.numbered) {
        at.copies = times;
        return run_part(at, words[1]);
    }
    LL_TRY(count_of(&first, &at, "first", 0, LL_MOST_LAYERS));
    at.numbered = true;
    at.number = first;
    return run_layers(at, words[1], first + times);
}

static ll_status run_line(place *at, const char *const *words, size_t count)
{
    place inner = *at;
    size_t which = 0;
    double condition = 0;
    if (count < 2 + (size_t)ll_equal(words[0], "repeat"))
        return ll_fail(LL_EINVALID, "tensors.txt has an incomplete line");
    if (count > 2 && ll_equal(words[0], "if")) {
        LL_TRY(evaluate(&condition, at, words[1]));
        return condition != 0 ? run_line(at, words + 2, count - 2) : LL_OK;
    }
    LL_TRY(ll_name_index(&which, verbs, LL_COUNT(verbs), words[0], "line of tensors.txt"));
    switch (which) {
    case USE:
        LL_TRY(enter(&inner, words + 2, count - 2));
        return run_part(inner, words[1]);
    case REPEAT:
        return repeat(inner, words + 1, count - 1);
    case LET:
        return enter(at, words + 1, count - 1);
    case DOUBT:
        LL_PUSH(at->job->arena, at->job->out->doubts,
                ll_join(at->job->arena, &(ll_strings){(const char **)words + 1, count - 1, count - 1}, " "));
        return LL_OK;
    default:
        return add_named(at, (verb)which, words + 1, count - 1);
    }
}

static bool begins_part(const ll_strings *line)
{
    return ll_equal(line->items[0], "part");
}

static ll_status fail_on_family(const prediction *job, const char *model_type)
{
    return ll_fail(LL_EINVALID, "Loadline does not know which tensors a model of type \"%s\" holds",
                   ll_visible(job->arena, model_type));
}

static ll_status run_part(place at, const char *name)
{
    const prediction *job = at.job;
    if (ll_equal(name, "decoder"))
        name = ll_format(job->arena, "decoder.%s", job->shape.text_model_type);
    const json_t *start = json_object_get(job->text->parts, name);
    if (!start)
        return fail_on_family(job, job->shape.text_model_type);
    size_t line = (size_t)json_integer_value(start);
    while (line < job->text->lines.count && begins_part(&job->text->lines.items[line]))
        line++;
    for (; line < job->text->lines.count && !begins_part(&job->text->lines.items[line]); line++)
        LL_TRY(run_line(&at, job->text->lines.items[line].items, job->text->lines.items[line].count));
    return LL_OK;
}

static ll_status read_formulas(void *out, ll_arena *arena)
{
    formulas *text = out;
    ll_strings lines = ll_split(arena, ll_data_tensors_txt.data, "\n");
    LL_TRY(ll_json_keep(&text->parts, arena, json_object()));
    LL_EACH (line, lines) {
        ll_strings words = ll_split(arena, *line, " ");
        if (!words.count || *words.items[0] == '#')
            continue;
        for (size_t i = 1; begins_part(&words) && i < words.count; i++)
            if (json_object_set_new(text->parts, words.items[i], ll_json_integer(text->lines.count)) != 0)
                return ll_fail_memory();
        LL_PUSH(arena, text->lines, words);
    }
    return ll_arena_status(arena);
}

static ll_status require_layers(const ll_shape *shape)
{
    if (!shape->layer_count || ll_shape_has(shape, LL_MIXER_UNKNOWN))
        return ll_fail(LL_EINVALID, "its config does not say how many layers it has and of which kind each is");
    return LL_OK;
}

static int compare_groups(const void *left, const void *right)
{
    const ll_tensor_group *a = left, *b = right;
    int order = strcmp(a->pattern, b->pattern);
    if (order || a->dtype != b->dtype)
        return order ? order : (int)a->dtype - (int)b->dtype;
    for (size_t i = 0; i < LL_MOST_DIMENSIONS; i++)
        if (a->shape.sizes[i] != b->shape.sizes[i])
            return a->shape.sizes[i] < b->shape.sizes[i] ? -1 : 1;
    return 0;
}

ll_status ll_tensors_predict(ll_predicted_tensors *out, ll_arena *arena, const ll_profiles *profiles,
                             const ll_config *config)
{
    static ll_once once = {.make = read_formulas, .size = sizeof(formulas)};
    prediction job = {.arena = arena, .config = config, .out = out};
    const ll_shape *shape = &job.shape;
    *out = (ll_predicted_tensors){0};
    if (!config->model_type)
        return ll_fail(LL_EINVALID, "its config has no model_type");
    LL_TRY(ll_shape_read(&job.shape, arena, profiles, config));
    job.text = ll_once_get(&once);
    if (!job.text)
        return LL_ERROR;
    const char *start = ll_format(arena, "model.%s", shape->model_type);
    if (!json_object_get(job.text->parts, start)) {
        /* An unknown model around a known decoder has weights of its own. */
        if ((config->text != config->root && !is_text_only(shape)) || json_object_get(config->root, "vision_config") ||
            !json_object_get(job.text->parts, ll_format(arena, "decoder.%s", shape->text_model_type)))
            return fail_on_family(&job, shape->model_type);
        start = "text-only";
    }
    LL_TRY(require_layers(shape));
    LL_TRY(ll_packing_open(&job.packing, arena, config));
    LL_TRY(ll_json_keep(&job.groups, arena, json_object()));
    job.wide = ll_equal(shape->dtype, "float32") ? LL_F32 : ll_equal(shape->dtype, "float16") ? LL_F16 : LL_BF16;
    if (ll_packing_doubt(job.packing))
        LL_PUSH(arena, out->doubts, ll_packing_doubt(job.packing));
    if (!is_text_only(shape) && !ll_ends_with(shape->architecture, "ForConditionalGeneration"))
        LL_PUSH(arena, out->doubts, "Its config names no class that generates text, so its output layer may differ.");
    if (json_object_get(config->root, "auto_map") && !shape->understood)
        LL_PUSH(arena, out->doubts, "It comes with its own code, which may build other layers.");
    LL_TRY(run_part((place){.job = &job, .prefix = "", .copies = 1}, start));
    LL_SORT(out->layout.groups, compare_groups);
    return ll_arena_status(arena);
}
