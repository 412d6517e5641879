#include "rules/model/notes.h"

#include "base/text.h"

static const ll_note *adapter_of(const ll_manifest *manifest)
{
    LL_EACH (note, manifest->notes)
        if (note->kind == LL_NOTE_ADAPTER)
            return note;
    return NULL;
}

static const char *adapter_text(ll_arena *arena, const ll_note *adapter)
{
    return ll_format(arena, "is a LoRA adapter, which is served on top of a model. Check %s with --enable-lora",
                     adapter->detail ? ll_visible(arena, adapter->detail) : "that model");
}

/* These are no causes, because a runtime may be patched to read anything, and a launch then contradicts them. */
static void advise_against(ll_warnings *warnings, ll_arena *arena, ll_warning_code code, const char *text)
{
    LL_PUSH(arena, *warnings, (ll_warning){code, text, .would_refuse = true});
}

static const char *file_text(ll_arena *arena, const ll_note *note)
{
    if (note->kind == LL_NOTE_IRREGULAR)
        return ll_format(arena, "%s %s. Write it again with that project's own tools.", note->file,
                         note->detail ? note->detail : "is irregular");
    if (note->kind == LL_NOTE_LETTER_CASE)
        return ll_format(arena, "%s was read as %s, the only name that an engine looks for. Rename it.", note->file,
                         note->detail ? note->detail : "a config");
    return ll_format(arena, "%s %s, on which transformers and vLLM stop. Save it as UTF-8 without a byte order mark.",
                     note->file, note->kind == LL_NOTE_BOM ? "begins with a byte order mark" : "is UTF-16");
}

static bool is_mistral(const ll_manifest *manifest)
{
    LL_EACH (file, manifest->beside)
        if (ll_equal(file->name, "params.json"))
            return true;
    return false;
}

/* MLX writes its settings under a key of its own, and names no quant_method. */
static bool is_quantized_by_mlx(const ll_config *config)
{
    const json_t *settings = json_object_get(config->root, "quantization");
    return json_object_get(settings, "bits") && json_object_get(settings, "group_size") &&
           !json_object_get(config->quantization, "quant_method");
}

void ll_notes_warn(ll_contents *contents, ll_arena *arena, const ll_checkpoint *checkpoint)
{
    const ll_manifest *manifest = &checkpoint->manifest;
    ll_warnings *warnings = &contents->warnings;
    LL_EACH (note, manifest->notes)
        if (note->kind != LL_NOTE_ADAPTER)
            advise_against(warnings, arena, LL_WARN_ENGINE_CANNOT_READ, file_text(arena, note));
    if (checkpoint->layout.container == LL_GGUF)
        return;
    if (adapter_of(manifest))
        ll_warn(warnings, arena, LL_WARN_NOT_A_MODEL, "This %s.", adapter_text(arena, adapter_of(manifest)));
    else if (!checkpoint->config.size && is_mistral(manifest))
        ll_warn(warnings, arena, LL_WARN_NO_CONFIG,
                "This is Mistral's own format, with params.json and no config.json. vLLM serves it, but Loadline "
                "cannot read it. For figures, name the same model in the Hugging Face format.");
    else if (!checkpoint->config.size)
        advise_against(
            warnings, arena, LL_WARN_NO_CONFIG,
            "No config.json belongs to these weights, so their architecture is not known, and vLLM needs one. Put "
            "the model's own beside them.");
    else if (json_object_get(contents->config.root, "_diffusers_version"))
        ll_warn(
            warnings, arena, LL_WARN_NOT_A_MODEL,
            "This is one part of a diffusers pipeline, and not a language model. Loadline can only list its tensors.");
    else if (is_quantized_by_mlx(&contents->config))
        advise_against(warnings, arena, LL_WARN_ENGINE_CANNOT_READ,
                       "These weights are quantized by MLX, for Apple's processors, and stock vLLM has no loader for "
                       "them. Name the original model, or an AWQ, GPTQ or FP8 one.");
}

ll_status ll_notes_require_whole(ll_arena *arena, const ll_checkpoint *checkpoint)
{
    if (checkpoint->kind < LL_CHECKPOINT_BROKEN)
        return LL_OK;
    const ll_note *adapter = adapter_of(&checkpoint->manifest);
    if (adapter)
        return ll_fail(LL_EINVALID, "%s %s", checkpoint->name, adapter_text(arena, adapter));
    if (checkpoint->manifest.fragment)
        return ll_fail(LL_EINVALID, "%s is one shard of several, which cannot be served alone; name its folder",
                       checkpoint->name);
    return LL_OK;
}
