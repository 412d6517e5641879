#include "deploy/unjudged.h"

const char *ll_row_label(ll_arena *arena, const char *name, const char *space, const char *file)
{
    if (!name)
        return file;
    name = space ? ll_format(arena, "%s in namespace %s", name, space) : name;
    return file ? ll_format(arena, "%s (%s)", name, file) : name;
}

const char *ll_unjudged_title(ll_arena *arena, const ll_unjudged *one)
{
    const char *label = ll_row_label(arena, one->name, one->space, one->file);
    return ll_visible(arena, label ? label : "");
}
