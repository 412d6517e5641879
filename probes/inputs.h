/* Takes the digests of what an engine reads besides its model's weights. */
#ifndef LL_PROBES_INPUTS_H
#define LL_PROBES_INPUTS_H

#include "probes/checkpoint/hub_id.h"
#include "receipts/input.h"

/* Whether an engine may read the file at this path in a model's folder, besides the weights and their configs. */
bool ll_is_companion(ll_arena *arena, const char *path);
/* For a name that is no path here. `id` gets the input's revision unless the name has one. */
bool ll_input_may_be_hub_id(ll_hub_id *id, ll_arena *arena, const ll_input *input, const char *name);

/*
 * Each of these sets the state and the files of an input whose use is set. A file whose stamp is that of one in
 * `known` is not hashed again.
 */
ll_status ll_input_read_path(ll_input *input, ll_arena *arena, const char *path, const ll_inputs *known);
/* For one file whose content is at hand. */
ll_status ll_input_read_text(ll_input *input, ll_arena *arena, ll_span content);
/* Adds the files of a Hub id that it does not have yet. It is left as it was if the Hub does not answer. */
void ll_input_list_hub(ll_input *input, ll_arena *arena, const char *repository, const char *revision);
/* What the Hugging Face cache has of a Hub id. It stays unread if that is nothing. */
ll_status ll_input_read_cache(ll_input *input, ll_arena *arena, const char *repository, const char *revision,
                              const ll_inputs *known);

#endif
