#include "rules/model/checkpoint.h"

#include "base/text.h"
#include "receipts/canonical.h"
#include "rules/model/gguf.h"
#include "rules/model/notes.h"

#include <string.h>
#include <strings.h>

static const char *const as_names[] = {"config", "bf16", "fp8", "int8", "awq", "gptq", "nvfp4", "mxfp4"};

ll_status ll_as_parse(ll_as *out, const char *text)
{
    size_t index = 0;
    if (text && ll_name_index(&index, as_names, LL_COUNT(as_names), text, "format") != LL_OK)
        return ll_wrap(LL_EUSAGE, "--as");
    *out = text ? (ll_as)(LL_AS_CONFIG + index) : LL_AS_NOT_GIVEN;
    return LL_OK;
}

const char *ll_as_name(ll_as as)
{
    return as == LL_AS_NOT_GIVEN ? NULL : as_names[as - LL_AS_CONFIG];
}

static bool same_commit(const char *a, const char *b)
{
    return strncasecmp(a, b, ll_min(strlen(a), strlen(b))) == 0;
}

/* Each of these returns whether the two agree. */
static bool merge_figure(ll_maybe *merged, ll_maybe other)
{
    if (!merged->known)
        *merged = other;
    return !other.known || merged->value == other.value;
}

static bool merge_class(ll_checkpoint_report *merged, ll_arena *arena, const ll_named_bytes *other)
{
    LL_EACH (known, merged->classes)
        if (ll_equal(known->name, other->name))
            return known->bytes == other->bytes;
    LL_PUSH(arena, merged->classes, *other);
    return true;
}

static bool merge_report(ll_checkpoint_report *merged, ll_arena *arena, const ll_checkpoint_report *other)
{
    bool agree = merge_figure(&merged->shards, other->shards);
    agree &= merge_figure(&merged->tensors, other->tensors);
    agree &= merge_figure(&merged->file_bytes, other->file_bytes);
    agree &= merge_figure(&merged->payload_bytes, other->payload_bytes);
    agree &= merge_figure(&merged->expert_bytes, other->expert_bytes);
    LL_EACH (class, other->classes)
        agree &= merge_class(merged, arena, class);
    if (!merged->config)
        merged->config = other->config;
    return agree && (!other->config || json_equal(merged->config, other->config));
}

ll_status ll_checkpoint_from_reports(ll_checkpoint *out, ll_arena *arena, const ll_evidence *evidence, const char *name,
                                     const char *revision)
{
    const char *commit = NULL;
    bool agree = true;
    *out = (ll_checkpoint){.name = name, .revision = revision};
    LL_EACH (report, evidence->checkpoints) {
        if (!ll_equal(report->name, name) ||
            (revision && !(ll_is_hex(revision, 7, LL_DIGEST_LENGTH) && same_commit(report->revision, revision))))
            continue;
        if (commit && !same_commit(commit, report->revision))
            return ll_fail(LL_EINVALID, "the ledger has facts about several revisions of %s; name one, as in %s@%s",
                           name, name, commit);
        if (!commit || strlen(report->revision) > strlen(commit))
            commit = report->revision;
        agree &= merge_report(&out->report, arena, report);
        ll_digests_add(&out->evidence, arena, &report->record);
    }
    if (commit) {
        out->kind = agree ? LL_CHECKPOINT_REPORTED : LL_CHECKPOINT_DISPUTED;
        out->dispute = agree ? LL_STRENGTH_NONE : LL_REPORTED;
        out->revision = commit;
    }
    return ll_arena_status(arena);
}

static const char *short_name(ll_arena *arena, const ll_checkpoint *checkpoint)
{
    const char *revision = checkpoint->revision;
    if (!revision)
        return checkpoint->name;
    return ll_format(arena, "%s@%.*s", checkpoint->name,
                     ll_is_hex(revision, 7, LL_DIGEST_LENGTH) ? 7 : (int)strlen(revision), revision);
}

const char *ll_checkpoint_label(ll_arena *arena, const ll_checkpoint *checkpoint)
{
    const char *name = short_name(arena, checkpoint);
    if (checkpoint->kind != LL_CHECKPOINT_ESTIMATED)
        return name;
    if (checkpoint->estimate.as > LL_AS_CONFIG)
        return ll_format(arena, "%s (estimated as %s)", name, ll_as_name(checkpoint->estimate.as));
    return ll_format(arena, "%s (estimated from config.json)", name);
}

const char *ll_checkpoint_argument(ll_arena *arena, const ll_checkpoint *checkpoint)
{
    return ll_shell_word(arena, checkpoint->revision ? ll_format(arena, "%s@%s", checkpoint->name, checkpoint->revision)
                                                     : checkpoint->name);
}

/* Without an index, a lost shard can leave no other trace. */
static void warn_of_absent_layers(ll_contents *contents, ll_arena *arena)
{
    uint64_t layers = ll_config_layers(&contents->config).value, absent = 0, first = 0;
    for (uint64_t layer = 0; layer < layers; layer++) {
        bool present = false;
        LL_EACH (part, contents->census.parts)
            present = present || (part->layered && ll_tensor_group_count(&part->group, layer, layer + 1));
        if (!present && !absent++)
            first = layer;
    }
    if (absent && absent < layers) /* with none at all, they go by names that are not known here */
        ll_warn(&contents->warnings, arena, LL_WARN_LAYERS_ABSENT,
                "No tensor belongs to %s of the config's %s, from layer %s on. A shard may be lost.",
                ll_count_text(arena, absent), ll_plural(arena, layers, "layer"), ll_count_text(arena, first));
}

/* A GGUF header does not say how much padding ends its file, so a copy's own sizes come first. */
static ll_status size_files(ll_contents *out, const ll_checkpoint *checkpoint)
{
    bool undefined = false;
    uint64_t sum = 0;
    LL_EACH (shard, checkpoint->manifest.shards)
        sum = ll_add(&undefined, sum, shard->size);
    out->file_bytes = ll_some(sum && ll_contents_are_gguf(out) ? sum : checkpoint->layout.file_bytes);
    return ll_bytes_status(undefined, "the size of the files");
}

static ll_status derive_from_layout(ll_contents *out, ll_arena *arena, const ll_checkpoint *checkpoint,
                                    json_t *overrides)
{
    const ll_layout *layout = &checkpoint->layout;
    bool gguf = layout->container == LL_GGUF;
    LL_TRY(gguf ? ll_gguf_config(&out->config, arena, checkpoint->config, layout)
                : ll_config_parse(&out->config, arena, checkpoint->config, checkpoint->quant_config, overrides));
    LL_TRY(ll_census_take(&out->census, arena, layout, &out->config));
    out->quant = gguf ? ll_gguf_quant(&out->census) : ll_quant_read(arena, &out->config);
    if (checkpoint->kind == LL_CHECKPOINT_READ) {
        out->shards = ll_some(layout->headers.count);
        out->tensors = ll_some(layout->tensors);
        LL_TRY(size_files(out, checkpoint));
    }
    out->payload_bytes = ll_some(layout->payload_bytes);
    for (size_t class = 0; class < LL_CLASS_COUNT; class ++)
        out->classes[class] = ll_some(out->census.bytes[class]);
    ll_coverage_of_headers(out->quantized, &out->census);
    warn_of_absent_layers(out, arena);
    if (checkpoint->manifest.fragment)
        ll_warn(&out->warnings, arena, LL_WARN_FRAGMENT, "This is one shard of several, not a whole checkpoint.");
    else if (gguf && ll_gguf_why_no_model(&out->config, layout))
        ll_warn(&out->warnings, arena, LL_WARN_NOT_A_MODEL, "This file %s.",
                ll_gguf_why_no_model(&out->config, layout));
    else
        ll_notes_warn(out, arena, checkpoint);
    return ll_experts_of_headers(&out->experts, &out->config, &out->quant, &out->census);
}

static ll_status derive_reported(ll_contents *out, ll_arena *arena, const ll_checkpoint_report *report,
                                 json_t *overrides)
{
    ll_span config = {0};
    if (report->config)
        LL_TRY(ll_canonical(&config, arena, report->config));
    LL_TRY(ll_config_parse(&out->config, arena, config, (ll_span){0}, overrides));
    out->quant = ll_quant_read(arena, &out->config);
    out->shards = report->shards;
    out->tensors = report->tensors;
    out->file_bytes = report->file_bytes;
    out->payload_bytes = report->payload_bytes;
    LL_EACH (named, report->classes) {
        size_t class = 0;
        LL_TRY(ll_name_index(&class, ll_class_names, LL_CLASS_COUNT, named->name, "class"));
        out->classes[class] = ll_some(named->bytes);
    }
    LL_TRY(ll_experts_of_config(&out->experts, &out->config, &out->quant, report->expert_bytes));
    ll_coverage_of_config(out->quantized, arena, &out->config, &out->quant, &out->experts);

    ll_maybe *routed = &out->classes[LL_CLASS_ROUTED_EXPERTS], derived = out->experts.total_bytes;
    if (!merge_figure(routed, derived))
        ll_warn(&out->warnings, arena, LL_WARN_EXPERT_BYTES_DIFFER,
                "The facts file gives the routed experts as %s, but their shape makes %s.",
                ll_plural(arena, routed->value, "byte"), ll_count_text(arena, derived.value));
    return LL_OK;
}

ll_status ll_contents_derive(ll_contents *out, ll_arena *arena, const ll_checkpoint *checkpoint, json_t *overrides)
{
    *out = (ll_contents){0};
    if (checkpoint->kind == LL_CHECKPOINT_READ) {
        out->strength = LL_MEASURED;
        LL_TRY(derive_from_layout(out, arena, checkpoint, overrides));
    } else if (checkpoint->kind == LL_CHECKPOINT_ESTIMATED) {
        out->strength = LL_ESTIMATED;
        LL_EACH (warning, checkpoint->estimate.warnings)
            LL_PUSH(arena, out->warnings, *warning);
        LL_TRY(derive_from_layout(out, arena, checkpoint, overrides));
        out->experts.header_bytes = (ll_maybe){0};
    } else if (checkpoint->kind == LL_CHECKPOINT_REPORTED) {
        out->strength = LL_REPORTED;
        LL_TRY(derive_reported(out, arena, &checkpoint->report, overrides));
    }
    const ll_experts *experts = &out->experts;
    if (experts->derived_bytes.known && experts->header_bytes.known &&
        experts->derived_bytes.value != experts->header_bytes.value)
        ll_warn(
            &out->warnings, arena, LL_WARN_EXPERT_BYTES_DIFFER,
            "One routed expert is %s as %s, but the config's shape and quantization make %s. The first figure is used.",
            ll_plural(arena, experts->header_bytes.value, "byte"), out->strength == LL_MEASURED ? "stored" : "reported",
            ll_count_text(arena, experts->derived_bytes.value));
    return ll_arena_status(arena);
}

bool ll_contents_are_gguf(const ll_contents *contents)
{
    return contents->config.gguf != NULL;
}

bool ll_contents_have_experts(const ll_contents *contents)
{
    return contents->experts.count || ll_or(contents->classes[LL_CLASS_ROUTED_EXPERTS], 0);
}

static const char *repair(ll_arena *arena, const ll_manifest *manifest, const ll_damage *damage)
{
    const char *file = ll_shell_word(arena, damage->file);
    if (manifest->origin == LL_ORIGIN_HUB)
        return "use another revision, or ask the publisher to upload the checkpoint again";
    if (damage->kind == LL_DAMAGE_LFS_POINTER)
        return ll_format(arena, "run `git lfs pull` in %s, or download %s again",
                         ll_ends_with(manifest->location, ".gguf") || ll_ends_with(manifest->location, ".safetensors")
                             ? "its repository"
                             : manifest->location,
                         file);
    if (manifest->repository)
        return ll_format(arena, "run `hf download %s%s%s --revision %s%s`", manifest->repository,
                         damage->kind == LL_DAMAGE_INDEX ? "" : " ", damage->kind == LL_DAMAGE_INDEX ? "" : file,
                         manifest->commit, damage->kind == LL_DAMAGE_MISSING ? "" : " --force-download");
    if (damage->kind == LL_DAMAGE_INDEX)
        return "download the index and the shards again, from one revision";
    return ll_format(arena, "download or copy %s again", file);
}

ll_status ll_damage_causes(ll_causes *causes, ll_arena *arena, const ll_checkpoint *checkpoint)
{
    if (checkpoint->kind == LL_CHECKPOINT_BROKEN)
        LL_EACH (damage, checkpoint->manifest.damage)
            LL_TRY(ll_refuse(causes, arena, LL_CHECKPOINT_DAMAGED,
                             ll_format(arena, "%s %s.", damage->file, damage->text),
                             repair(arena, &checkpoint->manifest, damage)));
    return LL_OK;
}
