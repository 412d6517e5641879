#include "probes/inputs.h"

#include "base/budget.h"
#include "base/file.h"
#include "base/text.h"
#include "probes/checkpoint/hub.h"
#include "probes/checkpoint/hub_cache.h"
#include "probes/checkpoint/seal.h"
#include "probes/hash.h"

#include <string.h>
#include <sys/stat.h>

/* What transformers, sentence-transformers and the engines open by name. Code is bound whether or not it is run. */
#define TOKENIZERS                                                                                              \
    "tokenizer*.json tokenizer.model* *.model *.spm *.tiktoken tekken*.json vocab*.json vocab*.txt merges.txt " \
    "bpe.codes special_tokens_map.json added_tokens.json normalizer.json"
#define SETTINGS \
    "chat_template* *.jinja *_config.json config_sentence_transformers.json modules.json [!.]*.py *_linear.pt"
#define SUBFOLDERS "additional_chat_templates [0-9]*_*"
#define CONFIGS "config.json params.json hf_quant_config.json quantize_config.json quant_config.json"
#define WEIGHTS "*.safetensors *.index.json *.gguf *.bin *.pt"
#define TRAINING "training_args.bin optimizer.* scheduler.pt scaler.pt"

enum {
    LARGEST_IN_GIT = 32 << 20, /* the Hub keeps anything larger in LFS */
    MOST_FILES = 4096
};

static bool is_read_for(ll_arena *arena, ll_input_use use, const char *path)
{
    const char *slash = strchr(path, '/');
    if (slash)
        return !strchr(slash + 1, '/') &&
               ll_matches_any(arena, ll_copy(arena, path, (size_t)(slash - path)), SUBFOLDERS) &&
               ll_matches_any(arena, slash + 1, "*.jinja *.json " WEIGHTS);
    return *path != '.' && !ll_matches_any(arena, path, TRAINING) &&
           (ll_matches_any(arena, path, TOKENIZERS " " SETTINGS) ||
            (use == LL_USE_WEIGHTS && ll_matches_any(arena, path, WEIGHTS)));
}

/* The model's own configs are part of its layout. */
static bool is_wanted(ll_arena *arena, const ll_input *input, const char *path)
{
    return ll_matches_any(arena, path, CONFIGS) ? !ll_equal(input->option, LL_OWN_FILES)
                                                : is_read_for(arena, input->use, path);
}

bool ll_is_companion(ll_arena *arena, const char *path)
{
    return is_wanted(arena, &(ll_input){.option = LL_OWN_FILES, .use = LL_USE_CONFIGS}, path);
}

/* Links are followed: in the Hub's cache every file is one. */
static bool is_regular(const char *path)
{
    struct stat about;
    return stat(path, &about) == 0 && S_ISREG(about.st_mode);
}

bool ll_input_may_be_hub_id(ll_hub_id *id, ll_arena *arena, const ll_input *input, const char *name)
{
    if ((input->use != LL_USE_CONFIGS && input->use != LL_USE_WEIGHTS) || strchr("/.~", *name) || strstr(name, "://") ||
        !ll_hub_id_parse(id, arena, name))
        return false;
    id->revision = id->revision ? id->revision : input->revision;
    return true;
}

static ll_status digest_bytes(ll_input_file *file, ll_span bytes)
{
    LL_TRY(ll_blob_id_of(&file->blob, bytes));
    return ll_digest_of(&file->stamp.content, bytes);
}

static ll_status digest_small(ll_input_file *file, ll_arena *scratch, const char *path)
{
    ll_span bytes;
    LL_TRY(ll_file_read(&bytes, scratch, path, LARGEST_IN_GIT));
    return digest_bytes(file, bytes);
}

static ll_status digest_file(ll_input_file *file, const char *path)
{
    ll_arena *scratch = NULL;
    if (file->stamp.size >= LARGEST_IN_GIT)
        return ll_file_digest(&file->stamp.content, path, NULL);
    LL_TRY(ll_arena_new(&scratch));
    ll_status status = digest_small(file, scratch, path);
    ll_arena_free(scratch);
    return status;
}

static const ll_input_file *find_unchanged(const ll_inputs *known, const ll_stamp *stamp)
{
    LL_EACH (input, *known) {
        const ll_input_file *file = ll_input_find(input, stamp->name);
        if (file && !file->listed && ll_stamp_same(&file->stamp, stamp))
            return file;
    }
    return NULL;
}

static ll_status add_file(ll_input *input, ll_arena *arena, const char *path, const char *name, const ll_inputs *known)
{
    ll_input_file file = {0};
    ll_stamp after;
    LL_TRY(ll_stamp_take(&file.stamp, path, name));
    const ll_input_file *same = find_unchanged(known, &file.stamp);
    if (!same) {
        ll_stamp_await_tick(&file.stamp);
        LL_TRY(digest_file(&file, path));
        LL_TRY(ll_stamp_take(&after, path, name));
        if (!ll_stamp_same(&after, &file.stamp))
            return ll_fail(LL_ERROR, "%s changed while it was being hashed; try again once nothing writes to it", path);
    }
    LL_PUSH(arena, input->files, same ? *same : file);
    return ll_require_at_most(input->files.count, MOST_FILES, "files that an engine may read");
}

/* `below` is empty, or a subfolder's name with a slash after it. */
static ll_status add_folder(ll_input *input, ll_arena *arena, const char *top, const char *below,
                            const ll_inputs *known)
{
    ll_strings names;
    LL_TRY(ll_list_folder(&names, arena, ll_path_join(arena, top, below)));
    LL_EACH (each, names) {
        const char *name = ll_format(arena, "%s%s", below, *each), *path = ll_path_join(arena, top, name);
        if (is_wanted(arena, input, name) && is_regular(path))
            LL_TRY(add_file(input, arena, path, name, known));
        else if (!*below && ll_matches_any(arena, name, SUBFOLDERS) && ll_is_folder(path))
            LL_TRY(add_folder(input, arena, top, ll_format(arena, "%s/", name), known));
    }
    return LL_OK;
}

ll_status ll_input_read_path(ll_input *input, ll_arena *arena, const char *path, const ll_inputs *known)
{
    const char *repository = NULL;
    input->files = (__typeof__(input->files)){0};
    input->state = ll_exists(path) ? LL_INPUT_READ : LL_INPUT_ABSENT;
    /* Keys and certificates are files, and media lie in a folder. */
    if (ll_matches_any(arena, input->option, ll_is_folder(path) ? "ssl-* api-key-file" : "allowed-local-media-path"))
        input->state = LL_INPUT_ABSENT;
    if (input->state == LL_INPUT_ABSENT)
        return LL_OK;
    /* A file keeps its own name: in the Hub's cache it is a link to a blob. */
    LL_TRY(ll_path_resolve(&input->path, arena, ll_is_folder(path) ? path : ll_path_folder(arena, path)));
    input->path = ll_is_folder(path) ? input->path : ll_path_join(arena, input->path, ll_path_name(path));
    if (input->use == LL_USE_PRESENCE)
        return LL_OK;
    if (ll_is_folder(path)) {
        ll_cache_identify(&repository, &input->commit, arena, input->path);
        LL_TRY(add_folder(input, arena, input->path, "", known));
    } else if (!is_regular(path)) { /* reading a pipe would take its content from the engine */
        input->state = LL_INPUT_UNREAD;
    } else if (!ll_equal(input->option, LL_OWN_FILES)) {
        LL_TRY(add_file(input, arena, path, "", known));
    }
    ll_input_sort(input);
    return ll_arena_status(arena);
}

ll_status ll_input_read_text(ll_input *input, ll_arena *arena, ll_span content)
{
    ll_input_file file = {.stamp = {.name = "", .size = content.size}};
    LL_TRY(digest_bytes(&file, content));
    input->state = LL_INPUT_READ;
    LL_PUSH(arena, input->files, file);
    return ll_arena_status(arena);
}

void ll_input_list_hub(ll_input *input, ll_arena *arena, const char *repository, const char *revision)
{
    ll_hub *hub = NULL;
    ll_source source;
    const char *commit = revision && ll_hub_is_commit(revision) ? revision : NULL;
    if (ll_hub_new(&hub, arena) != LL_OK ||
        (!commit && ll_hub_resolve(&commit, arena, hub, &(ll_hub_id){repository, revision}) != LL_OK) ||
        ll_hub_open(&source, arena, hub, repository, commit) != LL_OK)
        return;
    const ll_input cached = *input;
    input->files.capacity = input->files.count; /* so that `cached` stays sorted */
    const ll_source_files *lists[] = {&source.files, &source.nested};
    for (size_t i = 0; i < LL_COUNT(lists); i++)
        LL_EACH (file, *lists[i])
            if (is_wanted(arena, input, file->name) && !ll_input_find(&cached, file->name))
                LL_PUSH(arena, input->files,
                        (ll_input_file){
                            {.name = file->name, .size = file->size, .content = file->content}, file->blob, true});
    ll_input_sort(input);
    input->state = LL_INPUT_READ;
    input->commit = commit;
    input->cached_only = false;
}

ll_status ll_input_read_cache(ll_input *input, ll_arena *arena, const char *repository, const char *revision,
                              const ll_inputs *known)
{
    const char *snapshot = ll_cache_snapshot(arena, repository, revision ? revision : "main");
    if (!snapshot)
        return LL_OK;
    LL_TRY(ll_input_read_path(input, arena, snapshot, known));
    input->path = NULL;
    input->cached_only = true;
    return LL_OK;
}
