#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/common/print.h"
#include "cli/flags.h"
#include "receipts/keyring.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LONGEST_FILE = 16384
};

typedef struct {
    ll_own_key which;
    const char *place;
    ll_public_key key;
} shown_key;

typedef LL_LIST(shown_key) shown_keys;

static ll_status print_keys(ll_call *call, const shown_keys *keys)
{
    json_t *list = NULL;
    LL_TRY(ll_json_keep(&list, call->arena, json_array()));
    LL_EACH (shown, *keys) {
        const char *role = ll_own_key_names[shown->which], *line = ll_public_key_line(call->arena, &shown->key),
                   *id = NULL;
        struct stat about;
        ll_digest digest; /* names must differ, and a log's begins the same way */
        LL_TRY(ll_public_key_digest(&digest, &shown->key));
        LL_TRY(ll_public_key_id(&id, call->arena, &shown->key));
        if (!ll_ends_with(shown->place, ".pub") && stat(shown->place, &about) == 0 && about.st_mode & 077)
            ll_print_notice(ll_format(call->arena, "others can read %s; chmod 600 it", shown->place));
        if (json_array_append_new(list, json_pack("{ss ss ss so}", "role", role, "public_key", line, "id", id, "from",
                                                  ll_json_text(shown->place))) != 0)
            return ll_fail_memory();
        if (!call->json)
            ll_buffer_printf(&call->out, "  # %s, %s\n  - {name: %s-%.4s, roles: [%s], public_key: %s}\n", shown->place,
                             id, role, digest.hex, role, line);
    }
    return call->json ? ll_call_print_json(call, json_pack("{sO}", "keys", list)) : LL_OK;
}

static ll_status read_role(ll_own_key *out, const ll_call *call)
{
    size_t index = LL_AUTHOR_KEY;
    LL_TRY(ll_flag_choice(&index, call, "role", ll_own_key_names, LL_COUNT(ll_own_key_names)));
    *out = (ll_own_key)index;
    return LL_OK;
}

static ll_status add_own(shown_keys *keys, ll_arena *arena, ll_own_key which)
{
    ll_key *key = NULL;
    const char *place = ll_key_variables[which];
    LL_TRY(ll_keyring_load(&key, arena, which));
    LL_TRY(ll_env(place) ? LL_OK : ll_keyring_path(&place, arena, which, "key"));
    LL_PUSH(arena, *keys, (shown_key){which, place, *ll_key_public(key)});
    return LL_OK;
}

static ll_status read_either(ll_public_key *out, ll_arena *arena, const char *path)
{
    ll_span text;
    ll_key *key = NULL;
    LL_TRY(ll_file_read_text(&text, arena, path, LONGEST_FILE));
    if (ll_public_key_parse(out, arena, text.data) == LL_OK)
        return LL_OK;
    LL_TRY_IN(ll_key_parse(&key, arena, text.data), "%s", path);
    *out = *ll_key_public(key);
    return LL_OK;
}

static ll_status show(ll_call *call)
{
    shown_keys keys = {0};
    ll_own_key role;
    LL_TRY(read_role(&role, call));
    LL_EACH (path, call->operands) {
        shown_key shown = {.which = role, .place = *path};
        LL_TRY(read_either(&shown.key, call->arena, *path));
        LL_PUSH(call->arena, keys, shown);
    }
    for (size_t which = 0; !call->operands.count && which < LL_COUNT(ll_own_key_names); which++) {
        ll_status status =
            ll_call_flag(call, "role") && which != role ? LL_OK : add_own(&keys, call->arena, (ll_own_key)which);
        LL_TRY(status == LL_ENOTFOUND ? LL_OK : status);
    }
    return keys.count ? print_keys(call, &keys)
                      : ll_fail(LL_ERROR, "you have no such key yet; `loadline key new` makes one");
}

static ll_status write_elsewhere(shown_keys *keys, const ll_call *call, ll_own_key role, const char *path)
{
    ll_arena *arena = call->arena;
    ll_key *key = NULL;
    if (ll_is_plain_file(path))
        return ll_fail(LL_ERROR, "%s is there already, and a key is never overwritten; name another file", path);
    LL_TRY(ll_flag_output(&path, call, "out"));
    LL_TRY(ll_key_generate(&key, arena));
    LL_TRY(ll_file_write(arena, path, ll_span_of(ll_key_pem(arena, key)), 0600, LL_FILE_KEEP));
    LL_TRY(ll_key_read(&key, arena, path));
    LL_PUSH(arena, *keys, (shown_key){role, path, *ll_key_public(key)});
    return LL_OK;
}

/* For a secret store: the key is never on a disk. Its line for the policy goes to standard error. */
static ll_status write_piped(ll_call *call, ll_own_key role)
{
    ll_call aside = {.arena = call->arena, .out = {.arena = call->arena}};
    ll_key *key = NULL;
    if (call->json || isatty(STDOUT_FILENO))
        return ll_fail(LL_EUSAGE, "--out - prints the private key; pipe it without --json, or name a file");
    LL_TRY(ll_key_generate(&key, call->arena));
    LL_TRY(print_keys(&aside, &(shown_keys){&(shown_key){role, "standard output", *ll_key_public(key)}, 1, 1}));
    ll_print_aside(ll_buffer_span(&aside.out));
    ll_buffer_puts(&call->out, ll_key_pem(call->arena, key));
    return LL_OK;
}

static ll_status set_aside(ll_arena *arena, const char *path)
{
    ll_key *old = NULL;
    const char *kept = ll_format(arena, "%s.%jd", path, (intmax_t)ll_now());
    LL_TRY(ll_key_read(&old, arena, path));
    if (rename(path, kept) != 0)
        return ll_file_error("move", path);
    ll_print_notice(ll_format(arena, "the old key is now %s. What it signed counts only while the policy lists %s",
                              kept, ll_public_key_line(arena, ll_key_public(old))));
    return LL_OK;
}

static ll_status make(ll_call *call)
{
    const char *out = ll_call_flag(call, "out"), *path = NULL;
    shown_keys keys = {0};
    ll_own_key role;
    ll_key *key = NULL;
    LL_TRY(read_role(&role, call));
    LL_TRY(ll_flags_exclude(call, "out replace"));
    if (ll_equal(out, "-"))
        return write_piped(call, role);
    if (out) {
        LL_TRY(write_elsewhere(&keys, call, role, out));
        return print_keys(call, &keys);
    }
    if (ll_env(ll_key_variables[role]))
        return ll_fail(LL_ERROR, "%s is set, and would be used instead; unset it, or give --out FILE",
                       ll_key_variables[role]);
    LL_TRY(ll_keyring_path(&path, call->arena, role, "key"));
    if (ll_exists(path) && !ll_call_flag(call, "replace"))
        return ll_fail(LL_ERROR, "%s is there already; `loadline key show` shows it, and --replace sets it aside",
                       path);
    LL_TRY(ll_exists(path) ? set_aside(call->arena, path) : LL_OK);
    LL_TRY(ll_keyring_ensure(&key, call->arena, role));
    LL_TRY(add_own(&keys, call->arena, role));
    return print_keys(call, &keys);
}

/* clang-format off */
#define ROLE_FLAG {"role", "author|probe", "an author key signs records and log heads (the default), and a probe key measurements"}
/* clang-format on */

const ll_command ll_key_new_command = {
    .name = "key new",
    .usage = "[--role author|probe] [--out FILE]",
    .summary = "make a signing key, and print its line for loadline.yaml",
    .about =
        "Give the line a name of your own, and add the role maintainer for whoever may waive or retract for others.\n"
        "The private key is a PEM file of mode 0600. In CI, put its text in LOADLINE_AUTHOR_KEY or LOADLINE_PROBE_KEY.",
    .flags =
        (const ll_flag[]){
            ROLE_FLAG,
            {"out", "FILE",
             "write it here or, with -, to standard output: for another machine, leaving your own keys alone"},
            {"replace", NULL, "set your present key aside under another name, and use the new one"},
            {0}},
    .run = make,
};

const ll_command ll_key_show_command = {
    .name = "key show",
    .usage = "[FILE] [--role author|probe]",
    .summary = "print the loadline.yaml lines of your keys, or of a key's file",
    .about = "Prints the line that makes others trust a key. FILE is a private or a public key in PEM; - is standard\n"
             "input. Nothing of a private key is printed.",
    .flags = (const ll_flag[]){ROLE_FLAG, {0}},
    .most_operands = 1,
    .run = show,
};
