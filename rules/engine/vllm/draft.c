#include "rules/engine/vllm/draft.h"

#include "rules/engine/shard.h"
#include "rules/engine/vllm/law_table.h"

#include <string.h>

static const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static bool has_tensor(ll_arena *arena, const ll_layout *layout, const char *patterns)
{
    LL_EACH (group, layout->groups)
        if (ll_matches_any(arena, group->pattern, patterns))
            return true;
    return false;
}

/* --spec-method, --spec-model and --spec-tokens are entries of the config. *out is a copy. */
static ll_status gather_config(json_t **out, ll_arena *arena, const ll_options *options)
{
    static const ll_setting keys[] = {{"spec-method", "method"}, {"spec-model", "model"}};
    json_t *config = ll_vllm_of(options)->speculative_config;
    LL_TRY(ll_json_keep(out, arena, config ? json_copy(config) : json_object()));
    for (size_t i = 0; i < LL_COUNT(keys); i++)
        if (ll_settings_get(&options->given, keys[i].name))
            json_object_set_new(*out, keys[i].value, ll_json_text(ll_settings_get(&options->given, keys[i].name)));
    if (ll_settings_get(&options->given, "spec-tokens"))
        json_object_set_new(*out, "num_speculative_tokens",
                            ll_json_integer(ll_settings_count_or(&options->given, "spec-tokens", 1)));
    return LL_OK;
}

static ll_status replace_config(const ll_options **options, ll_arena *arena, json_t *config)
{
    ll_options *copy = ll_arena_alloc(arena, 1, sizeof *copy);
    ll_vllm_options *own = ll_arena_alloc(arena, 1, sizeof *own);
    if (!copy || !own)
        return ll_fail_memory();
    *copy = **options;
    *own = *ll_vllm_of(copy);
    own->speculative_config = config;
    copy->own = own;
    *options = copy;
    return LL_OK;
}

static bool has_mtp_class(ll_profile profile, const ll_shape *shape)
{
    return ll_law_has(ll_profile_law(profile, LL_LAW_SHAPE_DRAFT_CLASSES), shape->text_model_type);
}

static bool names_target(const ll_engine_subject *subject, const char *name)
{
    const ll_checkpoint *draft = subject->attached.draft;
    return ll_equal(name, subject->options->model) ||
           (draft && ll_digest_same(&draft->layout.digest, &subject->census->layout->digest));
}

/* The speculators library keeps the layers' config apart from the algorithm's. *out is the two as one. */
static ll_status flatten_speculator(ll_span *out, ll_arena *arena, ll_span text)
{
    json_t *root = NULL, *flat = NULL;
    *out = text;
    if (ll_json_parse_python(&root, arena, text) != LL_OK ||
        !json_is_object(json_object_get(root, "transformer_layer_config")))
        return LL_OK;
    LL_TRY(ll_json_keep(&flat, arena, json_copy(json_object_get(root, "transformer_layer_config"))));
    json_object_set(flat, "target_hidden_size", json_object_get(root, "target_hidden_size"));
    json_object_set(flat, "quantization_config", json_object_get(root, "quantization_config"));
    json_object_set(flat, "speculators_model_type", json_object_get(root, "speculators_model_type"));
    bool dflash = ll_equal(text_at(root, "speculators_model_type"), "dflash");
    json_object_set_new(flat, "architectures",
                        json_pack("[s]", dflash ? "DFlashDraftModel" : "Eagle3LlamaForCausalLM"));
    size_t size = json_dumpb(flat, NULL, 0, JSON_COMPACT);
    char *bytes = ll_arena_alloc(arena, size + 1, 1);
    if (!bytes)
        return ll_fail_memory();
    *out = (ll_span){bytes, json_dumpb(flat, bytes, size, JSON_COMPACT)};
    return LL_OK;
}

/* Without a method of the EAGLE kind, vLLM goes by the draft's name, and then by its model type. */
static bool choose_method(ll_drafter *draft, ll_arena *arena, ll_profile profile, const char *method)
{
    static const struct {
        const char *method, *names;
        ll_draft_method kind;
    } heads[] = {{"eagle", "*eagle-*", LL_DRAFT_EAGLE},
                 {"eagle3", "*eagle3*", LL_DRAFT_EAGLE3},
                 {"dflash", "*dflash*", LL_DRAFT_DFLASH}};
    if (ll_equal(draft->shape.model_type, "mlp_speculator")) {
        draft->method = LL_DRAFT_MLP;
        return true;
    }
    bool open = !method || ll_equal(method, "draft_model");
    for (size_t i = 0; i < LL_COUNT(heads); i++) {
        draft->method = heads[i].kind;
        if (open ? ll_matches_any(arena, ll_lower(arena, draft->name), heads[i].names)
                 : ll_equal(method, heads[i].method))
            return true;
    }
    draft->method = ll_equal(method, "medusa") || ll_equal(draft->shape.model_type, "medusa") ? LL_DRAFT_MEDUSA
                    : !open || has_mtp_class(profile, &draft->shape)                          ? LL_DRAFT_MTP
                                                                                              : LL_DRAFT_WHOLE_MODEL;
    if (draft->method == LL_DRAFT_WHOLE_MODEL)
        return !has_tensor(arena, draft->contents.census.layout, "fc.* model.fc.*");
    return open || ll_equal(method, "medusa") || ll_ends_with(method, "mtp");
}

static const char *built_architecture(ll_arena *arena, const ll_drafter *draft)
{
    static const char *const prefixes[] = {
        [LL_DRAFT_EAGLE] = "Eagle", [LL_DRAFT_EAGLE3] = "Eagle3", [LL_DRAFT_DFLASH] = "DFlash"};
    const char *stated = draft->shape.architecture;
    if (draft->method == LL_DRAFT_MEDUSA)
        return "MedusaModel";
    if (draft->method == LL_DRAFT_MLP)
        return "MLPSpeculatorPreTrainedModel";
    if (draft->method == LL_DRAFT_WHOLE_MODEL || draft->method == LL_DRAFT_MTP || !*stated)
        return stated;
    const char *prefix = prefixes[draft->method];
    return ll_starts_with(stated, prefix) || ll_ends_with(stated, prefix) ? stated
                                                                          : ll_format(arena, "%s%s", prefix, stated);
}

static ll_status read_drafter(ll_drafter *out, ll_arena *arena, const ll_engine_subject *target, ll_profile profile)
{
    const json_t *config = ll_vllm_of(target->options)->speculative_config;
    ll_checkpoint checkpoint = *target->attached.draft;
    *out = (ll_drafter){.name = text_at(config, "model"),
                        .options = {.server = target->options->server,
                                    .dtype = target->options->dtype,
                                    .quantization = text_at(config, "quantization")}};
    LL_TRY(flatten_speculator(&checkpoint.config, arena, checkpoint.config));
    LL_TRY(ll_contents_derive(&out->contents, arena, &checkpoint, NULL));
    LL_TRY(ll_shape_read(&out->shape, arena, target->profiles, &out->contents.config));
    out->contents.census.layout = &target->attached.draft->layout;
    const char *algorithm = text_at(out->contents.config.root, "speculators_model_type");
    const char *method = text_at(config, "method");
    if (!choose_method(out, arena, profile, method) || (algorithm && !LL_IS_AMONG(algorithm, "eagle3", "dflash")))
        return ll_fail(LL_ERROR, "%s",
                       method ? "Loadline does not know how this method loads it"
                              : "--speculative-config does not name its method");
    bool is_head = out->method != LL_DRAFT_WHOLE_MODEL && out->method != LL_DRAFT_MTP;
    out->shape.architecture = built_architecture(arena, out);
    out->shape.tied &= !is_head;
    out->subject = (ll_engine_subject){.profiles = target->profiles,
                                       .shapes = target->shapes,
                                       .census = &out->contents.census,
                                       .config = &out->contents.config,
                                       .quant = &out->contents.quant,
                                       .options = &out->options,
                                       .laws = target->laws,
                                       .installed = target->installed,
                                       .is_draft_head = is_head};
    if (out->method != LL_DRAFT_MTP)
        return LL_OK;
    json_t *own_layers = NULL;
    LL_TRY(ll_json_keep(&own_layers, arena, json_pack("{ss}", "method", "mtp")));
    return replace_config(&out->subject.options, arena, own_layers);
}

ll_status ll_drafter_serve_verifier(ll_engine_subject *subject, ll_arena *arena, ll_profile profile)
{
    const ll_checkpoint *verifier = subject->attached.verifier;
    if (!verifier || !ll_law_has(ll_profile_law(profile, LL_LAW_DRAFT_FEATURES), "serves-speculators"))
        return LL_OK;
    const json_t *root = subject->config->root;
    json_t *proposals = json_object_get(json_object_get(root, "speculators_config"), "proposal_methods"),
           *config = NULL;
    ll_contents *contents = ll_arena_alloc(arena, 1, sizeof *contents);
    LL_TRY(contents ? ll_contents_derive(contents, arena, verifier, subject->options->hf_overrides) : ll_fail_memory());
    LL_TRY(ll_json_keep(&config, arena,
                        json_pack("{so sO* sO*}", "model", ll_json_text(subject->attached.draft->name), "method",
                                  json_object_get(root, "speculators_model_type"), "num_speculative_tokens",
                                  json_object_get(json_array_get(proposals, 0), "speculative_tokens"))));
    subject->verifier = contents;
    subject->census = &contents->census;
    subject->config = &contents->config;
    subject->quant = &contents->quant;
    subject->set_aside = verifier->manifest.set_aside;
    subject->companions = verifier->manifest.companions;
    return replace_config(&subject->options, arena, config);
}

ll_status ll_drafter_open(ll_engine_subject *subject, ll_arena *arena, const ll_shape *shape, ll_profile profile)
{
    json_t *config = NULL;
    LL_TRY(gather_config(&config, arena, subject->options));
    if (!json_object_size(config))
        return LL_OK;
    const char *name = text_at(config, "model"), *method = text_at(config, "method");
    bool mtp = method ? ll_ends_with(method, "mtp") : has_mtp_class(profile, shape);
    if (name && mtp && names_target(subject, name)) {
        json_object_del(config, "model");
        json_object_set_new(config, "method", json_string("mtp"));
    }
    LL_TRY(replace_config(&subject->options, arena, config));
    if (!text_at(config, "model") || !subject->attached.draft || !ll_speculates_with_model(subject->options))
        return LL_OK;
    ll_drafter *draft = ll_arena_alloc(arena, 1, sizeof *draft);
    if (!draft)
        return ll_fail_memory();
    if (read_drafter(draft, arena, subject, profile) == LL_OK)
        subject->drafter = draft;
    else
        subject->attached.draft_problem = ll_format(arena, "%s", ll_error());
    return ll_arena_status(arena);
}

static const ll_census_part *stored_embedding(const ll_model *model)
{
    LL_EACH (part, model->subject.census->parts)
        if (part->class == LL_CLASS_EMBEDDING && part->group.shape.rank == 2)
            return part;
    return NULL;
}

/*
 * vLLM keeps one table where the draft has none or an equal one. Headers cannot show that, but a table of the same
 * size and type was nearly always copied from the target.
 */
static bool shares_embedding(const ll_model *draft, const ll_deployment *deployment)
{
    const ll_census_part *own = stored_embedding(draft), *other = stored_embedding(draft->target);
    bool compares = ll_law_has(ll_profile_law(draft->profile, LL_LAW_DRAFT_FEATURES), "compares-embeddings");
    if (deployment->beside_stages || draft->shape->hidden != draft->target->shape->hidden)
        return false;
    return !own || !other || !draft->subject.is_draft_head || !compares ||
           (own->group.tensor_bytes == other->group.tensor_bytes && own->group.dtype == other->group.dtype);
}

static double rope_base(const ll_model *model)
{
    const json_t *nested =
        json_object_get(json_object_get(model->subject.config->text, "rope_parameters"), "rope_theta");
    return nested ? json_number_value(nested) : ll_shape_real(model->shape, "rope_theta", 0);
}

/* One process keeps one table for each setting. */
static bool shares_rope(const ll_model *draft)
{
    const ll_shape *own = draft->shape, *other = draft->target->shape;
    return own->head_size == other->head_size && own->max_positions == other->max_positions &&
           rope_base(draft) == rope_base(draft->target) && ll_equal(own->rope->type, other->rope->type) &&
           own->rope->factor == other->rope->factor && own->rope->multimodal == other->rope->multimodal;
}

static uint64_t table_bytes(bool *undefined, const ll_model *draft, const ll_deployment *deployment)
{
    const ll_shape *shape = draft->shape;
    uint64_t rows = ll_round_up(undefined, shape->vocabulary, LL_VOCABULARY_MULTIPLE) / deployment->split.tp;
    uint64_t bytes = ll_mul(undefined, ll_mul(undefined, rows, shape->hidden), deployment->run_width);
    return ll_add(undefined, bytes, ll_allocator_rest(draft, bytes));
}

static uint64_t medusa_bytes(bool *undefined, const ll_model *draft, const ll_deployment *deployment)
{
    const ll_shape *shape = draft->shape;
    uint64_t tokens = ll_draft_tokens(draft->target->subject.options);
    uint64_t layer = ll_mul(undefined, ll_mul(undefined, shape->hidden, shape->hidden), deployment->run_width);
    uint64_t heads = ll_shape_flag(shape, "original_lm_head", false) ? 1 : tokens;
    return ll_add(undefined, ll_mul(undefined, ll_mul(undefined, tokens, shape->layer_count), layer),
                  ll_mul(undefined, heads, table_bytes(undefined, draft, deployment)));
}

/* None of this is in the floor. */
static ll_rank_bytes draft_buffers(bool *undefined, const ll_model *draft, const ll_deployment *deployment,
                                   ll_layer_range layers)
{
    ll_draft_method method = draft->target->subject.drafter->method;
    if (method == LL_DRAFT_MEDUSA)
        return (ll_rank_bytes){0, medusa_bytes(undefined, draft, deployment)};
    uint64_t bytes = method == LL_DRAFT_MTP || shares_rope(draft)
                         ? 0
                         : ll_load_buffers(undefined, draft, deployment, layers).weights_bytes;
    if (method != LL_DRAFT_WHOLE_MODEL && !shares_embedding(draft, deployment))
        bytes = ll_add(undefined, bytes, table_bytes(undefined, draft, deployment));
    /* DFlash joins copies of every layer's key and value weights, to fill its cache in one product. */
    LL_EACH (module, draft->modules) {
        if (method != LL_DRAFT_DFLASH || (module->rule.role != LL_ROLE_KEY && module->rule.role != LL_ROLE_VALUE))
            continue;
        uint64_t count = ll_tensor_group_count(&(ll_tensor_group){.runs = module->layers}, layers.first, layers.end);
        bytes = ll_add(undefined, bytes,
                       ll_mul(undefined, count, ll_shard_measure(undefined, draft, module, deployment).matrix));
    }
    return (ll_rank_bytes){0, bytes};
}

/* False if the checkpoint has no MTP layers that this release loads. */
static bool keep_only_mtp(ll_model *draft, ll_arena *arena)
{
    ll_modules all = draft->modules;
    bool found = false;
    draft->modules = (ll_modules){0};
    draft->unplaced.count = 0;
    LL_EACH (module, all) {
        ll_module kept = *module;
        kept.copies *= module->draft;
        found |= module->draft;
        LL_PUSH(arena, draft->modules, kept);
    }
    return found;
}

bool ll_drafter_is_staged(const ll_drafter *draft, ll_profile profile)
{
    return draft->method == LL_DRAFT_WHOLE_MODEL && ll_law_yes(ll_profile_law(profile, LL_LAW_SPLIT_DRAFT_STAGES));
}

ll_status ll_drafter_sort(ll_model *target, ll_arena *arena, const ll_model *like)
{
    const ll_drafter *drafter = target->subject.drafter;
    const ll_model *sorted = NULL;
    if (!drafter)
        return LL_OK;
    LL_TRY(like ? ll_model_resort(&sorted, arena, like, target->profile)
                : ll_model_sort(&sorted, arena, &drafter->subject, &drafter->shape, target->profile));
    if (!sorted || (drafter->method != LL_DRAFT_MEDUSA && !drafter->shape.understood))
        return LL_OK;
    ll_model *draft = ll_arena_alloc(arena, 1, sizeof *draft);
    if (!draft)
        return ll_fail_memory();
    *draft = *sorted;
    draft->target = target;
    draft->buffers = draft_buffers;
    draft->staged = ll_drafter_is_staged(drafter, target->profile);
    if (drafter->method != LL_DRAFT_MTP || keep_only_mtp(draft, arena))
        target->draft = draft;
    return ll_arena_status(arena);
}

ll_startup ll_drafter_startup(const ll_startup *target)
{
    const ll_drafter *draft = target->subject->drafter;
    ll_law latent = ll_profile_law(target->profile, LL_LAW_CACHE_LATENT_TYPES);
    ll_startup start = {target->arena,   &draft->subject, &draft->shape,
                        target->profile, target->device,  .split = target->split};
    start.split.pp = 1;
    start.dtype = target->dtype;
    start.latent_cache = draft->shape.mla.kv_rank && ll_law_has(latent, draft->shape.text_model_type) &&
                         !ll_startup_variable(target, "VLLM_MLA_DISABLE", false);
    return start;
}
