/*
 * What a release's loader would make of a checkpoint's tensors: names that it does not know, tensors that it needs and
 * does not find, and shapes that do not fit. Each is either an error of vLLM's, or passes and leaves weights unfilled.
 */
#ifndef LL_RULES_ENGINE_VLLM_LOADER_H
#define LL_RULES_ENGINE_VLLM_LOADER_H

#include "rules/engine/model.h"
#include "rules/engine/vllm/startup.h"

/* The findings about one subject, made once for each release that is asked about. */
typedef struct ll_loading ll_loading;

/* The arena owns the result, which borrows the subject. */
ll_status ll_loading_open(ll_loading **out, ll_arena *arena, const ll_engine_subject *subject);
/* Adds the obstacles and warnings of the model's release to the start. */
ll_status ll_loading_check(ll_startup *start, ll_loading *loading, const ll_model *model);

/* The rest is for the loader_*.c files. */

/* The words of loader.traits. */
typedef struct {
    bool tracked;        /* it reports what it loaded, so that vLLM can tell what is missing */
    bool headless;       /* it always uses the embedding as its output head */
    bool biased;         /* its query, key and value projections have biases */
    bool attention_bias; /* they have if the config says so */
    bool strict;         /* within the decoder, a name that matches no parameter is an error */
    bool lenient;        /* such a name is passed over. With neither, it is not known */
    bool strict_qkv;     /* it is lenient, but not for the query, key and value projections */
    bool strict_experts; /* or not for experts that are stored one by one */
    bool counted_layers; /* it makes no exception for layers past the config's last */
    bool single_experts; /* it takes experts only one by one */
} ll_loader_traits;

/* Tensors of the checkpoint, or those that its config promises. */
typedef struct {
    const ll_census_part *part;
    const char *stem;   /* the pattern without its ending, such as ".weight" */
    const char *module; /* the end of the stem within a decoder layer, as "self_attn.o_proj"; else NULL */
    ll_piece_kind kind;
} ll_loader_tensor;

typedef LL_LIST(ll_loader_tensor) ll_loader_tensors;

typedef struct {
    ll_arena *arena;
    const ll_model *model;
    const char *release;
    ll_loader_traits traits;
    ll_strings spared;
    ll_loader_tensors loaded;          /* without those that the loader passes over */
    const ll_loader_tensors *expected; /* as if unquantized; empty where the family has no formulas */

    ll_obstacles obstacles;
    ll_warnings warnings;
} ll_loader;

ll_loader_tensor ll_loader_tensor_of(ll_arena *arena, const ll_census_part *part);
/* The first real name among the tensors, fit to print. */
const char *ll_loader_name(const ll_loader *loader, const ll_census_part *part);
/* Whether the loader may skip or rename such a tensor, in a way that is not modelled. */
bool ll_loader_spares(const ll_loader *loader, const char *name);
/* vLLM stops, by `law`. Only the first of each code is kept. `fix` may be NULL. */
void ll_loader_stops(ll_loader *loader, ll_cause_code code, ll_law_id law, const char *fix, const char *text);
/* vLLM does not notice. `fault` is a sentence without its full stop. Only the first is kept. */
void ll_loader_overlooks(ll_loader *loader, const char *fault, bool in_draft);

/* The steps. The first fills in `loaded`. */
void ll_loader_check_names(ll_loader *loader);
ll_status ll_loader_check_missing(ll_loader *loader);
ll_status ll_loader_check_packing(ll_loader *loader);
void ll_loader_check_shapes(ll_loader *loader);

#endif
