#include "probes/checkpoint/no_weights.h"

#include "base/file.h"
#include "base/text.h"
#include "probes/checkpoint/configs.h"
#include "probes/checkpoint/hub_cache.h"
#include "probes/checkpoint/shards.h"

#include <fnmatch.h>
#include <string.h>
#include <strings.h>

#define ORIGINAL "Name the safetensors checkpoint that it was made from"

enum {
    MOST_LISTED = 10
};

typedef struct {
    const char *patterns, *what, *advice;
    bool convertible; /* the Hub converts these, in a pull request */
} format;

/* In the order of what explains most. Trainers leave pickles that are not weights. */
static const format formats[] = {
    {"*.safetensors.?* *.gguf.?* *.incomplete *.crdownload", "an unfinished download or a piece of a file",
     "Finish the download, or join the pieces", false},
    {"pytorch_model*.bin model*.bin consolidated*.pth model*.pt model*.pth *.ckpt", "a PyTorch pickle",
     "Pickles have no header to read. vLLM may still load them; for a verdict, load the model with transformers and "
     "call save_pretrained, which writes safetensors",
     true},
    {"*.onnx *.onnx_data", "an ONNX export, which vLLM and llama.cpp do not serve", ORIGINAL, false},
    {"*.engine *.plan openvino_model.* *.tflite *.mlmodel *.pte", "an export for another runtime", ORIGINAL, false},
    {"*.npz", "NumPy arrays, as early MLX conversions are", ORIGINAL, false},
    {"*.h5 *.keras *.msgpack *.nemo *.distcp", "another framework's checkpoint",
     "Export it in the Hugging Face format, with safetensors", true},
    {"*ggml*.bin", "in GGML's format from before GGUF", "Name a GGUF conversion of the model", false},
    {"*.zip *.tar *.tar.gz *.tgz *.tar.zst", "an archive", "Unpack it, and name the folder", false},
    {"*.bin *.pt *.pth", "probably a PyTorch pickle", "Save the weights as safetensors", true},
};

#define UNFINISHED (&formats[0])

/* The first path of that format, or NULL. */
static const char *first_of(ll_arena *arena, const format *kind, const ll_strings *paths)
{
    ll_strings patterns = ll_split(arena, kind->patterns, " ");
    LL_EACH (path, *paths)
        LL_EACH (pattern, patterns)
            if (fnmatch(*pattern, ll_path_name(*path), FNM_PERIOD | FNM_CASEFOLD) == 0 &&
                !ll_matches_any(arena, ll_path_name(*path),
                                "*.json training_args.bin optimizer.* scheduler.* rng_state*"))
                return *path;
    return NULL;
}

const char *ll_no_weights_advice(ll_arena *arena, const char *name)
{
    for (size_t i = 0; i < LL_COUNT(formats); i++)
        if (first_of(arena, &formats[i], &(ll_strings){&name, 1, 1}))
            return ll_format(arena, "It is %s. %s", formats[i].what, formats[i].advice);
    return NULL;
}

static ll_status check_formats(ll_arena *arena, const ll_source *source, const ll_strings *paths)
{
    for (const format *kind = formats; kind < formats + LL_COUNT(formats); kind++) {
        const char *path = first_of(arena, kind, paths), *converted = "";
        if (!path)
            continue;
        if (kind->convertible && source->origin == LL_ORIGIN_HUB)
            converted =
                ll_format(arena, ". The repository's pull requests often hold a conversion: name it as %s@refs/pr/N",
                          source->location);
        return ll_fail(LL_ERROR, "%s has no safetensors or GGUF files, only others such as %s, %s. %s%s",
                       source->location, path, kind->what, kind->advice, converted);
    }
    return LL_OK;
}

/* What a user would type to read a subfolder. */
static const char *way_to(ll_arena *arena, const ll_source *source, const char *folder)
{
    if (source->origin == LL_ORIGIN_DISK)
        return ll_format(arena, "name one, as in %s",
                         ll_shell_word(arena, ll_path_join(arena, source->location, folder)));
    return ll_format(arena, "run `hf download %s --revision %.7s --include %s --local-dir .`, and name that folder",
                     source->repository, source->commit, ll_shell_word(arena, ll_format(arena, "%s/*", folder)));
}

static void add_folder(ll_strings *folders, ll_arena *arena, const char *path)
{
    const char *folder = ll_path_folder(arena, path);
    if (!folders->count || !ll_equal(folders->items[folders->count - 1], folder))
        LL_PUSH(arena, *folders, folder);
}

static ll_strings model_folders(ll_arena *arena, const ll_source *source)
{
    ll_strings folders = {0};
    LL_EACH (path, source->below)
        if (ll_shard_is_named(*path) || ll_cache_repository(arena, ll_path_folder(arena, *path)))
            add_folder(&folders, arena, *path);
    LL_EACH (file, source->files)
        if (strchr(file->name, '/'))
            add_folder(&folders, arena, file->name);
    return folders;
}

static ll_status explain_folders(ll_arena *arena, const ll_source *source, ll_strings folders, const char *what)
{
    size_t more = folders.count - ll_min(folders.count, MOST_LISTED);
    if (!folders.count)
        return ll_fail(LL_ERROR, "%s %s, and has no safetensors in its subfolders", source->location, what);
    folders.count -= more;
    return ll_fail(LL_ERROR, "%s %s. There are weights in %s%s; %s", source->location, what,
                   ll_join(arena, &folders, ", "), more ? ll_format(arena, " and %zu more", more) : "",
                   way_to(arena, source, folders.items[0]));
}

ll_status ll_no_weights_in_subfolder(ll_arena *arena, const ll_source *source, const char *folder)
{
    LL_EACH (path, source->below)
        if (ll_shard_is_named(*path) && ll_equal(ll_path_folder(arena, *path), folder))
            return ll_fail(LL_ERROR, "%s of %s holds safetensors, which are read only at a top level; %s", folder,
                           source->location, way_to(arena, source, folder));
    return LL_OK;
}

static ll_status check_names(ll_arena *arena, const ll_source *source, const ll_strings *names)
{
    if (ll_source_find(source, "adapter_config.json")) {
        const char *base = ll_adapter_base(arena, source);
        return ll_fail(LL_ERROR, "%s is a LoRA adapter, which is served on top of a model. Check %s with --enable-lora",
                       source->location, base ? ll_visible(arena, base) : "that model");
    }
    LL_EACH (name, *names) {
        const char *ending = strrchr(*name, '.');
        if (**name != '.' && ending && strcasecmp(ending, ".safetensors") == 0)
            return ll_fail(LL_ERROR, "%s has %s, but engines look for the ending .safetensors in lower case; rename it",
                           source->location, *name);
    }
    return check_formats(arena, source, names);
}

bool ll_no_weights_but_config(ll_arena *arena, const ll_source *source, bool despite_others)
{
    ll_strings names = {0};
    if (source->only || !ll_source_find(source, "config.json") || ll_shards_exist(source) || ll_shards_index(source) ||
        ll_source_find(source, "adapter_config.json"))
        return false;
    LL_EACH (file, source->files)
        LL_PUSH(arena, names, file->name);
    if (despite_others)
        return !first_of(arena, UNFINISHED, &names);
    return check_names(arena, source, &names) == LL_OK && !model_folders(arena, source).count &&
           check_formats(arena, source, &source->below) == LL_OK;
}

ll_status ll_no_weights_check(ll_arena *arena, const ll_source *source)
{
    bool has_config = ll_source_find(source, "config.json") != NULL;
    ll_strings names = {0};
    if (source->only)
        return LL_OK;
    if (!has_config && ll_source_find(source, "model_index.json"))
        return explain_folders(arena, source, model_folders(arena, source),
                               "is a diffusers pipeline of several models, and Loadline checks one language model");
    if (ll_shards_exist(source) || ll_shards_index(source))
        return LL_OK;
    LL_EACH (file, source->files)
        LL_PUSH(arena, names, file->name);
    ll_strings folders = model_folders(arena, source);
    if (has_config || !folders.count)
        LL_TRY(check_names(arena, source, &names));
    if (folders.count)
        return explain_folders(arena, source, folders, "has no model at its top level");
    LL_TRY(check_formats(arena, source, &source->below));
    if (has_config)
        return ll_fail(
            LL_ERROR,
            "%s has a config.json but no weights; %s. For an estimate from the config, check it with --as config",
            source->location,
            source->origin == LL_ORIGIN_HUB ? "they may be on another branch, which @BRANCH names"
                                            : "download them into it, or name the model's Hub id");
    return ll_fail(LL_ERROR, "%s %s. Name what holds a model's config.json and .safetensors files, or a .gguf file",
                   source->location,
                   names.count || source->below.count ? "has no safetensors or GGUF files" : "has no files at all");
}
