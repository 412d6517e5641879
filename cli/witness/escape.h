/* Keeps names and log text as text. In each form, what could not be shown is spelled as ll_visible spells it. */
#ifndef LL_CLI_WITNESS_ESCAPE_H
#define LL_CLI_WITNESS_ESCAPE_H

#include "base/buffer.h"

#include <stdbool.h>

/* For a terminal or a CI log, where a line of its own could pass for ours or for a command. */
const char *ll_escape_line(ll_arena *arena, const char *text);
/* For an element or an attribute. */
const char *ll_escape_xml(ll_arena *arena, const char *text);
/* For the message of a GitHub workflow command, or one of its properties. */
const char *ll_escape_annotation(ll_arena *arena, const char *text, bool property);

#endif
