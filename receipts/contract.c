#include "receipts/contract.h"

#include "base/text.h"
#include "receipts/layout.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define KEYS "format architectures roles tensors layers optional reserved unlisted draft_layers"

enum {
    LONGEST_NAME = 256,
    MOST_STARS = 4,
    MOST_ITEMS = 1024
};

typedef struct {
    ll_contract *contract;
    ll_arena *arena;
    ll_strings *place;
    const json_t *terms;
} reader;

/* The last two may be NULL. */
static void go_to(reader *from, const char *first, const char *second, const char *third)
{
    const char *keys[] = {first, second, third};
    from->place->count = 0;
    for (size_t i = 0; i < LL_COUNT(keys) && keys[i]; i++)
        LL_PUSH(from->arena, *from->place, keys[i]);
}

/* Roles, tensors and kinds all begin with their name. */
static int compare_names(const void *a, const void *b)
{
    return ll_compare_strings(a, b);
}

ll_contract_tensor *ll_contract_find(const ll_contract *contract, const char *name)
{
    return contract->tensors.count ? bsearch(&name, contract->tensors.items, contract->tensors.count,
                                             sizeof *contract->tensors.items, compare_names)
                                   : NULL;
}

bool ll_contract_name_matches(const char *name, const char *pattern)
{
    return fnmatch(name, pattern, 0) == 0;
}

bool ll_contract_covers(const ll_contract *contract, ll_container container, const char *architecture)
{
    LL_EACH (name, contract->architectures)
        if (architecture && container == contract->container && strcasecmp(*name, architecture) == 0)
            return true;
    return false;
}

/* A name that could match nothing would be a term that silently says nothing. */
static ll_status check_name(ll_arena *arena, const char *name)
{
    size_t stars = 0;
    for (const char *at = name; *at; at++)
        stars += *at == '*';
    if (!*name || strlen(name) > LONGEST_NAME || stars > MOST_STARS)
        return ll_fail(LL_EINVALID, "a name has from 1 to %d bytes, and at most %d stars", LONGEST_NAME, MOST_STARS);
    if (ll_ends_with(name, "."))
        return ll_fail(LL_EINVALID, "for every name that begins with '%s', write %s*", name, name);
    if (strpbrk(name, "?[]{}()|%$^\\, \t\r\n"))
        return ll_fail(LL_EINVALID, "'%s' is no tensor's name; write # for a number and * for any text", name);
    ll_strings parts = ll_split(arena, name, ".");
    LL_EACH (part, parts) {
        bool number = !(*part)[strspn(*part, "0123456789*")] && strpbrk(*part, "0123456789");
        if (number || ll_equal(*part, "N") || (strchr(*part, '#') && strlen(*part) > 1))
            return ll_fail(LL_EINVALID, "write # in place of '%s' in '%s': it stands for every number, between dots",
                           *part, name);
    }
    return LL_OK;
}

/* One word stands for a list of one. */
static ll_status read_words(ll_strings *out, ll_arena *arena, const json_t *value)
{
    size_t count = json_is_array(value) ? json_array_size(value) : value && !json_is_null(value);
    *out = (ll_strings){0};
    if (count > MOST_ITEMS)
        return ll_fail(LL_EINVALID, "the list is longer than the limit of %d", MOST_ITEMS);
    for (size_t i = 0; i < count; i++) {
        const char *word = json_string_value(json_is_array(value) ? json_array_get(value, i) : value);
        if (!word || !*word)
            return ll_fail(LL_EINVALID, "this takes a list of names, as in [a, b]");
        if (strpbrk(word, ", "))
            return ll_fail(LL_EINVALID, "'%s' is not one name; write a list as in [a, b]", word);
        LL_PUSH(arena, *out, word);
    }
    return LL_OK;
}

static ll_status read_names(ll_strings *out, reader *from, const char *key)
{
    go_to(from, key, NULL, NULL);
    LL_TRY(read_words(out, from->arena, json_object_get(from->terms, key)));
    LL_EACH (name, *out) {
        go_to(from, key, ll_format(from->arena, "%td", name - out->items), NULL);
        LL_TRY(check_name(from->arena, *name));
    }
    return LL_OK;
}

static ll_status check_mapping(const json_t *value, const char *example)
{
    if (value && !json_is_null(value) && !json_is_object(value))
        return ll_fail(LL_EINVALID, "this takes lines such as `%s`", example);
    return json_object_size(value) > MOST_ITEMS
               ? ll_fail(LL_EINVALID, "it has more than the limit of %d entries", MOST_ITEMS)
               : LL_OK;
}

static ll_status read_type(ll_dtype *out, ll_arena *arena, ll_container container, const char *word)
{
    static const char *const others[][2] = {{"FP32", "F32"},    {"FLOAT32", "F32"},   {"FP16", "F16"},
                                            {"FLOAT16", "F16"}, {"BFLOAT16", "BF16"}, {"INT8", "I8"},
                                            {"UINT8", "U8"},    {"INT32", "I32"},     {"INT64", "I64"}};
    const char *name = ll_upper(arena, word);
    for (size_t i = 0; i < LL_COUNT(others); i++)
        name = ll_equal(name, others[i][0]) ? others[i][1] : name;
    if (ll_dtype_find_in(out, container, ll_span_of(name)))
        return LL_OK;
    const char *ending = strrchr(name, '_');
    if (container == LL_GGUF && ending && ll_dtype_find_in(out, container, (ll_span){name, (size_t)(ending - name)}))
        return ll_fail(LL_EINVALID, "%s names a mix of types in a file, not a tensor's type; did you mean %s?", word,
                       ll_dtype_name(*out));
    return ll_fail(LL_EINVALID, "'%s' is not a tensor type of %s; they are spelled as in %s", word,
                   ll_container_name(container),
                   container == LL_GGUF ? "f32, bf16, q8_0 and q4_K" : "f32, bf16, f8_e4m3 and u8");
}

static ll_status read_role(reader *from, const char *name, const json_t *value)
{
    ll_contract_role role = {.name = name};
    ll_strings words;
    LL_TRY(read_words(&words, from->arena, value));
    LL_EACH (word, words) {
        ll_dtype type = LL_F32;
        LL_TRY(read_type(&type, from->arena, from->contract->container, *word));
        LL_PUSH(from->arena, role.types, type);
    }
    if (!role.types.count)
        return ll_fail(LL_EINVALID, "the role '%s' has no type; list each that the loader reads, f32 too", name);
    LL_PUSH(from->arena, from->contract->roles, role);
    return LL_OK;
}

static ll_status read_roles(reader *from)
{
    json_t *roles = json_object_get(from->terms, "roles"), *value = NULL;
    const char *name = NULL;
    go_to(from, "roles", NULL, NULL);
    LL_TRY(check_mapping(roles, "norm: [f32, bf16]"));
    json_object_foreach (roles, name, value) {
        go_to(from, "roles", name, NULL);
        LL_TRY(read_role(from, name, value));
    }
    LL_SORT(from->contract->roles, compare_names);
    return from->contract->roles.count ? LL_OK : ll_fail(LL_EINVALID, "'roles' is missing: each role with its types");
}

static ll_status find_role(const ll_contract_role **out, reader *from, const json_t *value)
{
    ll_strings names = {0};
    LL_EACH (role, from->contract->roles) {
        *out = role;
        if (ll_equal(role->name, json_string_value(value)))
            return LL_OK;
        LL_PUSH(from->arena, names, role->name);
    }
    return ll_fail(LL_EINVALID, "a tensor takes one of the roles: %s", ll_join(from->arena, &names, ", "));
}

/* `kind` is NULL for the tensors that belong to none. */
static ll_status read_tensor(reader *from, ll_layer_kind *kind, const char *name, const json_t *value)
{
    ll_contract *contract = from->contract;
    ll_contract_tensor tensor = {name, NULL, kind ? LL_WANTED_BY_KIND : LL_WANTED_ALWAYS, kind != NULL};
    LL_TRY(check_name(from->arena, name));
    LL_TRY(find_role(&tensor.role, from, value));
    tensor.wanted = strchr(name, '*') ? LL_WANTED_IF_PRESENT : tensor.wanted;
    if (kind) {
        const char *first = kind->tensors.count ? kind->tensors.items[0] : name;
        if (!strchr(name, '#') || strncmp(name, first, strcspn(first, "#") + 1) != 0)
            return ll_fail(LL_EINVALID, "the names in one kind of layer are alike up to a #, the layer's number");
        LL_PUSH(from->arena, kind->tensors, name);
    }
    LL_EACH (known, contract->tensors) {
        if (!ll_equal(known->name, name))
            continue;
        if (!known->kinds || known->role != tensor.role)
            return ll_fail(LL_EINVALID, "%s is listed already, %s", name,
                           known->kinds ? "with another role" : "under 'tensors'");
        known->kinds++;
        return LL_OK;
    }
    LL_PUSH(from->arena, contract->tensors, tensor);
    return contract->tensors.count > MOST_ITEMS
               ? ll_fail(LL_EINVALID, "there are more than the limit of %d tensors", MOST_ITEMS)
               : LL_OK;
}

static ll_status read_tensors(reader *from, ll_layer_kind *kind, json_t *listed)
{
    const char *name = NULL;
    json_t *value = NULL;
    go_to(from, kind ? "layers" : "tensors", kind ? kind->name : NULL, NULL);
    LL_TRY(check_mapping(listed, "blk.#.attn_norm.weight: norm"));
    json_object_foreach (listed, name, value) {
        go_to(from, kind ? "layers" : "tensors", kind ? kind->name : name, kind ? name : NULL);
        LL_TRY(read_tensor(from, kind, name, value));
    }
    return LL_OK;
}

static ll_status read_kinds(reader *from)
{
    json_t *kinds = json_object_get(from->terms, "layers"), *listed = NULL;
    const char *name = NULL;
    go_to(from, "layers", NULL, NULL);
    LL_TRY(check_mapping(kinds, "attention: {blk.#.attn_q.weight: projection}"));
    json_object_foreach (kinds, name, listed) {
        ll_layer_kind kind = {.name = name};
        LL_TRY(read_tensors(from, &kind, listed));
        LL_SORT(kind.tensors, ll_compare_strings);
        LL_PUSH(from->arena, from->contract->kinds, kind);
    }
    LL_SORT(from->contract->kinds, compare_names);
    return LL_OK;
}

static ll_status read_optional(reader *from)
{
    ll_strings names;
    LL_TRY(read_names(&names, from, "optional"));
    LL_EACH (name, names) {
        bool found = false;
        LL_EACH (tensor, from->contract->tensors) {
            if (ll_contract_name_matches(*name, tensor->name)) {
                tensor->wanted = LL_WANTED_IF_PRESENT;
                found = true;
            }
        }
        go_to(from, "optional", ll_format(from->arena, "%td", name - names.items), NULL);
        if (!found)
            return ll_fail(LL_EINVALID, "%s has no role; list it under 'tensors' or 'layers' too", *name);
    }
    return LL_OK;
}

static ll_status check_sense(reader *from)
{
    const ll_contract *contract = from->contract;
    LL_EACH (kind, contract->kinds) {
        bool told = false;
        LL_EACH (name, kind->tensors) {
            const ll_contract_tensor *tensor = ll_contract_find(contract, *name);
            told |= tensor && tensor->kinds == 1 && tensor->wanted == LL_WANTED_BY_KIND;
        }
        go_to(from, "layers", kind->name, NULL);
        if (!told)
            return ll_fail(LL_EINVALID, "no layer could be told to be '%s': it needs no tensor that it alone lists",
                           kind->name);
    }
    go_to(from, "reserved", NULL, NULL);
    LL_EACH (name, contract->reserved)
        LL_EACH (tensor, contract->tensors)
            if (!strchr(tensor->name, '*') && ll_contract_name_matches(*name, tensor->name))
                return ll_fail(LL_EINVALID, "%s is both reserved and read", tensor->name);
    return LL_OK;
}

static ll_status read_choice(size_t *out, reader *from, const char *key, ll_need need, const char *const *names,
                             size_t count)
{
    ll_status status = LL_OK;
    const char *word = ll_field_text(ll_fields_of(&status, from->terms), key, need);
    go_to(from, key, NULL, NULL);
    *out = 0;
    if (status != LL_OK || !word)
        return status;
    for (; *out < count; ++*out)
        if (strcasecmp(word, names[*out]) == 0)
            return LL_OK;
    return ll_name_index(out, names, count, word, "value");
}

static ll_status read_scope(reader *from)
{
    static const char *const formats[] = {"safetensors", "gguf"}, *const drafts[] = {"skipped", "read"},
                             *const unlisted[] = {"undeclared", "ignored", "refused"};
    ll_contract *contract = from->contract;
    size_t choice = 0;
    LL_TRY(read_choice(&choice, from, "format", LL_REQUIRED, formats, LL_COUNT(formats)));
    contract->container = (ll_container)choice;
    LL_TRY(read_choice(&choice, from, "unlisted", LL_OPTIONAL, unlisted, LL_COUNT(unlisted)));
    contract->unlisted = (ll_unlisted)choice;
    LL_TRY(read_choice(&choice, from, "draft_layers", LL_OPTIONAL, drafts, LL_COUNT(drafts)));
    contract->reads_draft = choice;
    go_to(from, "architectures", NULL, NULL);
    LL_TRY(read_words(&contract->architectures, from->arena, json_object_get(from->terms, "architectures")));
    LL_EACH (name, contract->architectures)
        if (strchr(*name, '*'))
            return ll_fail(LL_EINVALID, "name each architecture; a * is for tensors alone");
    return contract->architectures.count
               ? LL_OK
               : ll_fail(LL_EINVALID, "'architectures' is missing; `loadline census` names a checkpoint's");
}

/* In a record too: a term that this version does not know might allow what it would refuse. */
static ll_status check_keys(reader *from)
{
    ll_strings known = ll_split(from->arena, KEYS, " ");
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach ((json_t *)from->terms, key, value) {
        go_to(from, key, NULL, NULL);
        LL_TRY(ll_name_index(&(size_t){0}, known.items, known.count, key, "key"));
    }
    return json_is_object(from->terms) ? LL_OK : ll_fail(LL_EINVALID, "a contract is a mapping with the keys: " KEYS);
}

static ll_status read_terms(reader *from)
{
    ll_contract *contract = from->contract;
    LL_TRY(check_keys(from));
    LL_TRY(read_scope(from));
    LL_TRY(read_roles(from));
    LL_TRY(read_tensors(from, NULL, json_object_get(from->terms, "tensors")));
    LL_TRY(read_kinds(from));
    if (!contract->tensors.count)
        return ll_fail(LL_EINVALID, "no tensor has a role; list them under 'tensors' or 'layers'");
    LL_SORT(contract->tensors, compare_names);
    LL_TRY(read_optional(from));
    LL_TRY(read_names(&contract->reserved, from, "reserved"));
    return check_sense(from);
}

ll_status ll_contract_read(ll_contract *out, ll_strings *place, ll_arena *arena, const json_t *terms)
{
    *out = (ll_contract){0};
    *place = (ll_strings){0};
    ll_status status = read_terms(&(reader){out, arena, place, terms});
    LL_TRY(ll_arena_status(arena));
    return status == LL_OK ? LL_OK : LL_EINVALID;
}

ll_draft ll_contract_draft(ll_arena *arena, const ll_runtime_digests *runtime, json_t *terms)
{
    const ll_digest *subject = ll_runtime_primary(runtime);
    return (ll_draft){LL_KIND_CONTRACT, ll_format(arena, "runtime %.12s", subject->hex), *subject,
                      ll_runtime_digests_put(json_pack("{sO}", "terms", terms), runtime)};
}

ll_status ll_contract_decode(ll_contract *out, ll_arena *arena, const ll_record *record)
{
    ll_status status = LL_OK;
    ll_strings place;
    LL_TRY(ll_contract_read(out, &place, arena, json_object_get(record->predicate, "terms")));
    out->runtime = ll_field_runtime_digests(ll_fields_of(&status, record->predicate));
    out->record = record->id;
    return status;
}
