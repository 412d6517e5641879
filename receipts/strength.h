/* How well a fact is known. */
#ifndef LL_RECEIPTS_STRENGTH_H
#define LL_RECEIPTS_STRENGTH_H

#include <stdbool.h>

/* Weakest first, so that a zeroed fact claims nothing. */
typedef enum {
    LL_STRENGTH_NONE,
    LL_ESTIMATED, /* worked out from a config alone, and never recorded */
    LL_PINNED,    /* a dated stand-in, copied from another subject */
    LL_REPORTED,  /* a log, a transcription, a file handed in */
    LL_CITED,     /* a vendor's figure, an engine's source, or its owner's contract */
    LL_MEASURED,  /* one of our producers observed it */
} ll_strength;

/* NULL for LL_STRENGTH_NONE. */
const char *ll_strength_name(ll_strength strength);
/* A derived fact has the strength of its weakest input. */
ll_strength ll_weaker(ll_strength a, ll_strength b);
/* Estimated, reported and pinned facts are shown, and never admit or refuse. */
bool ll_strength_decides(ll_strength strength);

#endif
