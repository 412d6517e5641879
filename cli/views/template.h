/*
 * Templates over JSON. No tag writes a value unescaped, so data can never become markup.
 *
 *     {{a.b}}  {{.}}          a member of the innermost value that has `a`; that value itself
 *     {{a|short}}             an id's first digits
 *     {{a|code}}  {{a|cell}}  Markdown's code span; the same inside a table
 *     {{a|html}}              for a block of HTML inside Markdown
 *     {{#a}} ... {{/a}}       for each item of a list, or once for any other value but null and false
 *     {{?a}} ... {{/a}}       once if there is anything in it, and {{^a}} once if there is not
 *     {{=a}} ... {{/a}}       names a part of the template, which a later {{>a}} inserts
 *
 * A line that holds one of the last five tags and nothing else leaves no line behind.
 */
#ifndef LL_CLI_VIEWS_TEMPLATE_H
#define LL_CLI_VIEWS_TEMPLATE_H

#include "receipts/json.h"

typedef enum {
    LL_HTML,
    LL_MARKDOWN,
} ll_markup;

/* A name that the data lacks is an error. `text` ends in a NUL. */
ll_status ll_template_fill(ll_buffer *out, const char *text, ll_markup markup, const json_t *data);

#endif
