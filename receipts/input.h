/*
 * What an engine reads besides the weights and config of its model: the tokenizer and templates beside them, and each
 * file, folder or Hub repository that a flag or a variable names.
 */
#ifndef LL_RECEIPTS_INPUT_H
#define LL_RECEIPTS_INPUT_H

#include "receipts/seal.h"

/* In place of a flag's name, for the files beside the model's own weights. */
#define LL_OWN_FILES "model"

typedef enum {
    LL_USE_FILE,     /* one file */
    LL_USE_CONFIGS,  /* the small files of a folder or a repository */
    LL_USE_WEIGHTS,  /* those and its weights: an adapter or a draft model */
    LL_USE_PRESENCE, /* it only has to exist. A private key is never read */
} ll_input_use;

typedef enum {
    LL_INPUT_UNREAD, /* it lies where it cannot be read from here */
    LL_INPUT_ABSENT,
    LL_INPUT_IN_IMAGE, /* no mount covers it, so it is the image's own if it exists */
    LL_INPUT_READ,
} ll_input_state;

typedef struct {
    ll_stamp stamp;  /* its name is empty where the input is that one file */
    ll_blob_id blob; /* the Hub lists this for a small file, and the stamp's SHA-256 for a large one */
    bool listed;     /* by the Hub, and not seen on disk */
} ll_input_file;

typedef struct {
    const char *option;   /* a flag's long name, "$VARIABLE" or LL_OWN_FILES */
    const char *name;     /* as the engine is given it */
    const char *revision; /* that a Hub id is asked at; or NULL */
    ll_input_use use;
    ll_input_state state;
    const char *path;             /* where it was found on this machine; or NULL */
    const char *repository;       /* the Hub id that stands for it, where there is no such path; or NULL */
    const char *commit;           /* of a Hub id, or of a snapshot in the cache; or NULL */
    bool unmounted;               /* no mount covers its path, in the container that reads it */
    bool from_hub;                /* its name is a Hub id */
    bool cached_only;             /* of a Hub id whose files could not be listed: the commit may have more */
    LL_LIST(ll_input_file) files; /* sorted by name */
} ll_input;

typedef LL_LIST(ll_input) ll_inputs;

/* NULL if it has none of that name. */
const ll_input_file *ll_input_find(const ll_input *input, const char *name);
void ll_input_sort(ll_input *input);
/* The files of a Hub revision that its manifest lists. Unread if the manifest is older than their digests. */
ll_input ll_input_of_manifest(ll_arena *arena, const ll_manifest *manifest);
/* Of a checkpoint's two configs without the white space between their tokens, which no engine sees. */
ll_status ll_configs_digest(ll_digest *out, ll_arena *arena, ll_span config, ll_span quant_config);

/* A new value, or NULL. */
json_t *ll_inputs_encode(const ll_inputs *inputs);
ll_inputs ll_field_inputs(ll_fields fields, ll_arena *arena, const char *key);

#endif
