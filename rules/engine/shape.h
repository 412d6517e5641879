/* A model's shape: what its config says once nesting, aliases and the config class's defaults are resolved. */
#ifndef LL_RULES_ENGINE_SHAPE_H
#define LL_RULES_ENGINE_SHAPE_H

#include "rules/engine/profile.h"
#include "rules/model/config.h"

/* What mixes tokens in a layer, and so what the layer caches. */
typedef enum {
    LL_MIXER_NONE,
    LL_MIXER_FULL,
    LL_MIXER_SLIDING,
    LL_MIXER_CHUNKED,
    LL_MIXER_MLA,
    LL_MIXER_COMPRESSED, /* a short window, and one row for every few tokens before it */
    LL_MIXER_MAMBA1,
    LL_MIXER_MAMBA2,
    LL_MIXER_DELTA_NET,
    LL_MIXER_SHORT_CONV,
    LL_MIXER_UNKNOWN,
} ll_mixer;

typedef struct {
    ll_mixer mixer;
    uint64_t kv_heads, head_size; /* of an attention layer */
    uint64_t value_size;          /* where values are narrower than keys; else 0 */
    uint64_t window;              /* the sliding window or the chunk */
    uint64_t compression;         /* tokens to a compressed row; 0 where there are none */
    bool shares_cache;            /* it reads an earlier layer's cache */
    bool has_indexer;             /* it chooses its own top k in sparse attention */
} ll_layer_shape;

typedef struct {
    const char *type; /* "default", "yarn", ... */
    double factor;    /* 0 if there is none */
    uint64_t original_positions;
    bool multimodal;
} ll_rope_shape;

enum {
    LL_MOST_ROPES = 4
};

/* A count is 0 where the config and its class give none. */
typedef struct {
    const char *architecture, *model_type, *text_model_type; /* empty where absent */
    const char *dtype;                                       /* as the config spells it, or NULL */
    bool understood; /* the family is known and so is every layer; otherwise `layers` is a guess */
    uint64_t hidden, heads, kv_heads, vocabulary, experts, max_positions;
    uint64_t head_size; /* of MLA, nope + rope, whatever head_dim says */
    uint64_t window;    /* the sliding window, if one is in use */
    bool tied;
    ll_layer_shape *layers;
    size_t layer_count;
    struct {
        uint64_t kv_rank, nope, rope, value;
    } mla;
    struct {
        uint64_t head_size, topk;
        uint64_t block; /* where it chooses blocks of so many tokens for ordinary attention, and `topk` is 0 */
    } indexer;
    struct {
        uint64_t inner, heads, head_size, groups, state, kernel;
    } mamba;
    struct {
        uint64_t key_heads, value_heads, key_size, value_size, kernel;
    } delta;
    ll_rope_shape rope[LL_MOST_ROPES]; /* one for each layer type that has its own */
    size_t rope_count;

    const json_t *text; /* private */
    ll_law defaults;    /* private */
} ll_shape;

/* `config` is borrowed, and must last as long as the arena. */
ll_status ll_shape_read(ll_shape *out, ll_arena *arena, const ll_profiles *profiles, const ll_config *config);
/* Replaces the config's rope settings, as --rope-scaling does. */
void ll_shape_set_ropes(ll_shape *shape, json_t *parameters);

/* Any other key of the text config. An absent key has its class's default; null and other types give `otherwise`. */
uint64_t ll_shape_count(const ll_shape *shape, const char *key, uint64_t otherwise);
double ll_shape_real(const ll_shape *shape, const char *key, double otherwise);
bool ll_shape_flag(const ll_shape *shape, const char *key, bool otherwise);
/* NULL unless it is a string. */
const char *ll_shape_text(const ll_shape *shape, const char *key);

bool ll_mixer_attends(ll_mixer mixer);
bool ll_mixer_recurs(ll_mixer mixer);
bool ll_shape_has(const ll_shape *shape, ll_mixer mixer);

/* The elements that one rank keeps for a sequence in a recurrent layer: `window` inputs of `channels`, and a state. */
typedef struct {
    uint64_t channels, window, state;
} ll_state_size;

ll_state_size ll_state_size_of(bool *undefined, const ll_shape *shape, ll_mixer mixer, uint64_t ways);

/* For shape.c: fills in `layers` and `understood` from the rest. */
ll_status ll_shape__read_layers(ll_shape *shape, ll_arena *arena, ll_profile profile);

#endif
