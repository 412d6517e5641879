#include "probes/mint/ptx.h"

#include "base/text.h"
#include "probes/mint/symbol.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* Each kernel's digest reads the functions that it shares with others again. This bounds that, by the text's size. */
enum {
    MOST_READINGS = 256
};

typedef struct {
    const char *at, *end;
} lexer;

typedef struct {
    ll_span name; /* first, so that a name is a key for compare_names */
    ll_span text; /* from ".entry" or ".func" to the closing brace */
    bool is_kernel;
    size_t reached_by; /* the last kernel, counted from 1, whose digest has it */
    size_t order;      /* its place in that digest */
} function;

typedef LL_LIST(function) functions;

/* The state of one digest after another. */
typedef struct {
    ll_arena *arena;
    functions *defined; /* sorted by name */
    size_t kernel;
    LL_LIST(function *) reached;
    json_t *labels; /* name -> number, in order of first use */
    ll_buffer text;
    uint64_t unspent; /* bytes that may still be read */
} digester;

static bool is(ll_span token, const char *text)
{
    return token.size == strlen(text) && memcmp(token.data, text, token.size) == 0;
}

static bool begins(ll_span token, const char *text)
{
    return token.size >= strlen(text) && memcmp(token.data, text, strlen(text)) == 0;
}

static void skip_past(lexer *source, const char *mark)
{
    const char *found = memmem(source->at, (size_t)(source->end - source->at), mark, strlen(mark));
    source->at = found ? found + strlen(mark) : source->end;
}

static bool in_word(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_' || letter == '$' || letter == '.' || letter == '%';
}

static void skip_blanks(lexer *source)
{
    while (source->at < source->end) {
        ll_span rest = {source->at, (size_t)(source->end - source->at)};
        if (isspace((unsigned char)*source->at)) {
            source->at++;
        } else if (begins(rest, "//") || begins(rest, "/*")) {
            source->at += 2;
            skip_past(source, rest.data[1] == '/' ? "\n" : "*/");
        } else {
            return;
        }
    }
}

/* A word, a string or one sign; empty at the end. */
static ll_span next_token(lexer *source)
{
    for (;;) {
        skip_blanks(source);
        const char *start = source->at;
        if (start == source->end)
            return (ll_span){start, 0};
        source->at++;
        if (*start == '"')
            skip_past(source, "\"");
        while (in_word(*start) && source->at < source->end && in_word(*source->at))
            source->at++;
        ll_span token = {start, (size_t)(source->at - start)};
        if (!is(token, ".loc") && !is(token, ".file"))
            return token;
        skip_past(source, "\n");
    }
}

ll_status ll_ptx_target(ll_target *out, ll_span text)
{
    lexer source = {text.data, text.data + text.size};
    ll_span version = next_token(&source), number = next_token(&source), target = next_token(&source),
            name = next_token(&source);
    char spelled[16] = {0};
    if (!is(version, ".version") || !number.size || !is(target, ".target") || name.size >= sizeof spelled)
        return ll_fail(LL_EINVALID, "PTX begins with .version and .target");
    memcpy(spelled, name.data, name.size);
    LL_TRY(ll_target_parse(out, spelled));
    out->form = LL_CODE_PTX;
    return LL_OK;
}

/* Reads on from ".entry" or ".func". A declaration ends at its semicolon, and is left out. */
static ll_status read_function(functions *defined, ll_arena *arena, lexer *source, ll_span keyword)
{
    function found = {.is_kernel = is(keyword, ".entry")};
    size_t parentheses = 0, braces = 0;
    bool pragma = false;
    for (ll_span token; (token = next_token(source)).size;) {
        char sign = *token.data;
        if (!found.name.size && !parentheses && in_word(sign) && sign != '.')
            found.name = token;
        parentheses += (size_t)(sign == '(') - (size_t)(sign == ')');
        braces += sign == '{';
        if (sign == ';' && !braces && !pragma)
            return LL_OK;
        pragma = is(token, ".pragma") || (pragma && sign != ';');
        if (sign == '}' && --braces == 0 && found.name.size) {
            found.text = (ll_span){keyword.data, (size_t)(source->at - keyword.data)};
            LL_PUSH(arena, *defined, found);
            return LL_OK;
        }
    }
    return ll_fail(LL_EINVALID, "the PTX ends inside %.*s", (int)ll_min(found.name.size, 200),
                   found.name.size ? found.name.data : "");
}

static int compare_names(const void *a, const void *b)
{
    const ll_span *left = a, *right = b;
    return left->size != right->size ? (left->size > right->size ? 1 : -1)
                                     : memcmp(left->data, right->data, left->size);
}

static bool is_counted_label(ll_span token)
{
    return *token.data == '$' || begins(token, "__local_depot") || begins(token, "prototype_") ||
           begins(token, "__unnamed_");
}

static void reach(digester *state, function *callee)
{
    if (callee->reached_by == state->kernel)
        return;
    callee->reached_by = state->kernel;
    callee->order = state->reached.count;
    LL_PUSH(state->arena, state->reached, callee);
}

static ll_status add_token(digester *state, const function *owner, ll_span token)
{
    bool named = isalpha((unsigned char)*token.data) || *token.data == '_' || *token.data == '$';
    function *callee =
        named ? bsearch(&token, state->defined->items, state->defined->count, sizeof *callee, compare_names) : NULL;
    ll_span rest = {token.data + ll_min(owner->name.size, token.size),
                    token.size - ll_min(owner->name.size, token.size)};
    if (callee) {
        reach(state, callee);
        ll_buffer_printf(&state->text, "@function%zu", callee->order);
    } else if (begins(rest, "_param_") && memcmp(token.data, owner->name.data, owner->name.size) == 0) {
        ll_buffer_add(&state->text, rest.data, rest.size);
    } else if (is_counted_label(token)) {
        if (!json_object_getn(state->labels, token.data, token.size) &&
            json_object_setn_new_nocheck(state->labels, token.data, token.size,
                                         ll_json_integer(json_object_size(state->labels))) != 0)
            return ll_fail_memory();
        ll_buffer_printf(&state->text, "@label%" JSON_INTEGER_FORMAT,
                         json_integer_value(json_object_getn(state->labels, token.data, token.size)));
    } else {
        ll_symbol_normalize(&state->text, token);
    }
    ll_buffer_add(&state->text, " ", 1);
    return LL_OK;
}

static ll_status digest_kernel(ll_digest *out, digester *state, function *kernel)
{
    state->kernel++;
    state->reached.count = 0;
    state->text.size = 0;
    json_object_clear(state->labels);
    reach(state, kernel);
    for (size_t i = 0; i < state->reached.count; i++) {
        const function *owner = state->reached.items[i];
        if (owner->text.size > state->unspent)
            return ll_fail(LL_EINVALID, "its kernels reach more code than the limit of %d times its size",
                           MOST_READINGS);
        state->unspent -= owner->text.size;
        lexer source = {owner->text.data, owner->text.data + owner->text.size};
        for (ll_span token; (token = next_token(&source)).size;)
            LL_TRY(add_token(state, owner, token));
    }
    LL_TRY(ll_arena_status(state->arena));
    return ll_digest_of(out, ll_buffer_span(&state->text));
}

ll_status ll_ptx_kernels(ll_kernels *out, ll_arena *arena, ll_span text)
{
    functions defined = {0};
    lexer source = {text.data, text.data + text.size};
    digester state = {.arena = arena,
                      .defined = &defined,
                      .text = {.arena = arena},
                      .unspent = MOST_READINGS * text.size + 16 * LL_MIB};
    LL_TRY(ll_json_keep(&state.labels, arena, json_object()));
    for (ll_span token; (token = next_token(&source)).size;)
        if (is(token, ".entry") || is(token, ".func"))
            LL_TRY(read_function(&defined, arena, &source, token));
    LL_SORT(defined, compare_names);
    LL_EACH (found, defined) {
        if (!found->is_kernel)
            continue;
        ll_kernel kernel = {.symbol = ll_copy(arena, found->name.data, found->name.size)};
        kernel.entry.name = ll_symbol_name(arena, kernel.symbol);
        LL_TRY(digest_kernel(&kernel.entry.digest, &state, found));
        LL_PUSH(arena, *out, kernel);
    }
    return LL_OK;
}
