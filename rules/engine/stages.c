#include "rules/engine/stages.h"

#include <stdlib.h>
#include <string.h>

/* The spare layers go to the stages just before the last, which has the head to hold. */
static size_t even_start(size_t layers, size_t stages, size_t stage)
{
    if (stage >= stages)
        return layers;
    size_t first_longer = stages - 1 - layers % stages;
    return stage * (layers / stages) + (stage > first_longer ? stage - first_longer : 0);
}

static bool listed_range(ll_layer_range *out, size_t layers, size_t stages, size_t stage, const char *partition)
{
    size_t start = 0;
    for (size_t i = 0; i < stages; i++) {
        char *end = NULL;
        unsigned long long count = strtoull(partition, &end, 10);
        if (end == partition || count > layers - start)
            return false;
        end += strspn(end, " ");
        if (*end != (i + 1 < stages ? ',' : '\0'))
            return false;
        if (i == stage)
            *out = (ll_layer_range){start, start + count};
        start += count;
        partition = end + 1;
    }
    return start == layers;
}

bool ll_stage_layers(ll_layer_range *out, size_t layers, size_t stages, size_t stage, const char *partition)
{
    if (partition && listed_range(out, layers, stages, stage, partition))
        return true;
    *out = (ll_layer_range){even_start(layers, stages, stage), even_start(layers, stages, stage + 1)};
    return !partition;
}
