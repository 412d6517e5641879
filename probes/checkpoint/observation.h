/* What reading a checkpoint gives, and the steps of building it that safetensors and GGUF share. */
#ifndef LL_PROBES_CHECKPOINT_OBSERVATION_H
#define LL_PROBES_CHECKPOINT_OBSERVATION_H

#include "probes/checkpoint/source.h"
#include "probes/checkpoint/tally.h"

typedef struct {
    ll_manifest manifest;
    ll_layout layout;             /* has no groups if the manifest lists damage */
    ll_span config, quant_config; /* empty where there is no such file. For GGUF the config is its metadata. */
    ll_carriers carriers;
} ll_observation;

/* `file` is NULL where it is missing, `header` has no id unless it is whole, and `damage` has no text if it is sound.
 */
void ll_observation_add_shard(ll_observation *seen, ll_arena *arena, const char *name, const ll_source_file *file,
                              ll_carrier header, ll_damage damage);
/* `irregular` may be NULL. Shards are usually alike, so one note stands for all. */
void ll_observation_note_irregular(ll_observation *seen, ll_arena *arena, const char *name, const char *irregular);

/* A layout, a header at a time. Start one with its layout, and the rest zero. */
typedef struct {
    ll_layout *layout;
    ll_tally tally;
    bool undefined;
} ll_layout_sum;

void ll_layout_sum_add(ll_layout_sum *sum, ll_arena *arena, const ll_digest *header, const ll_tally *tensors,
                       uint64_t file_bytes);
ll_status ll_layout_sum_finish(ll_layout_sum *sum, ll_arena *arena);

#endif
