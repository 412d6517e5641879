/* The command that starts a runtime's Python, and the image that it starts it in. */
#ifndef LL_PROBES_RUNTIME_CONTAINER_H
#define LL_PROBES_RUNTIME_CONTAINER_H

#include "probes/runtime/image.h"

typedef struct {
    size_t image_at;        /* the image's place among the words; 0 unless they are `docker run` or its like */
    ll_strings client;      /* the words before "run" */
    bool interactive;       /* it passes standard input on */
    bool terminal;          /* -t */
    bool has_entry_point;   /* of its own, in place of the image's */
    const char *overlay;    /* a mount, a variable or a wrapper that may change the image's code, or NULL */
    ll_strings mounts;      /* where each one lies in the container */
    ll_strings environment; /* as -e and --env-file give them */
} ll_container_command;

ll_container_command ll_container_parse(ll_arena *arena, const ll_strings *words);
/* The mount that lies over or inside this folder of the container, or NULL. */
const char *ll_container_mount_at(const ll_container_command *command, const char *folder);
/* Asks the same client about the image. */
ll_status ll_container_inspect(ll_image *out, ll_arena *arena, const ll_container_command *command, const char *name);

#endif
