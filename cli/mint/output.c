#include "cli/mint/output.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/common/print.h"
#include "receipts/keyring.h"

#include <fcntl.h>
#include <openssl/crypto.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    LARGEST_EARLIER = 128 << 20
};

static ll_status check_path(ll_arena *arena, const char *path)
{
    if (ll_is_special_file(path))
        return ll_fail(LL_EUSAGE, "--out: %s is not a plain file; write --out - for standard output", path);
    return access(ll_path_folder(arena, path), W_OK) == 0 ? LL_OK : ll_file_error("write", path);
}

static const ll_flag flags[] = {
    {"out", "FILE",
     "the bundle to write (default: COMMAND.intoto.jsonl); with -, it goes to standard output and the report to "
     "standard error"},
    {"key", "FILE",
     "the Ed25519 private key to sign with; - is standard input (default: your probe key, made on first use)"},
    {0},
};

int ll_probe_main(ll_program program, int count, char **words)
{
    program.flags = flags;
    /* OpenSSL is linked in, so a host's configuration of its own copy, which may name modules to load, is not ours. */
    OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, NULL);
    return ll_program_run(&program, count, words);
}

ll_status ll_probe_begin(ll_probe_output *out, const ll_call *call, const char *command)
{
    const char *key_path = ll_call_flag(call, "key"), *path = ll_call_flag(call, "out");
    ll_key *key = NULL;
    bool named = path != NULL;
    path = named ? path : ll_format(call->arena, "%s.intoto.jsonl", command);
    *out = (ll_probe_output){
        .keeps_earlier = !named, .path = ll_equal(path, "-") ? NULL : path, .report = {.arena = call->arena}};
    if (out->path)
        LL_TRY(check_path(call->arena, out->path));
    if (key_path)
        LL_TRY_IN(ll_key_read(&key, call->arena, key_path), "--key");
    else
        LL_TRY_IN(ll_keyring_ensure(&key, call->arena, LL_PROBE_KEY), "no probe key (--key FILE names one)");
    out->mint = (ll_mint){.arena = call->arena, .producer = {call->program, key}};
    return LL_OK;
}

static ll_status hide_descriptors(ll_arena *arena)
{
    ll_strings open_now;
    uint64_t number = 0;
    if (!freopen("/dev/null", "r", stdin))
        return ll_file_error("open", "/dev/null");
    LL_TRY(ll_list_folder(&open_now, arena, "/proc/self/fd"));
    LL_EACH (name, open_now)
        if (ll_parse_count(&number, *name) == LL_OK && number > STDERR_FILENO)
            fcntl((int)number, F_SETFD, FD_CLOEXEC);
    return LL_OK;
}

/* A CI job often has the key in a variable, and pipes it to us from there. */
ll_status ll_probe_hide_key(const ll_probe_output *output, const ll_call *call)
{
    ll_arena *arena = call->arena;
    ll_strings pem = ll_split(arena, ll_key_pem(arena, output->mint.producer.key), "\n"), names = {0};
    const char *path = ll_call_flag(call, "key");
    if (pem.count < 2)
        return ll_fail_memory();
    for (char *const *entry = environ; *entry; entry++) {
        size_t length = strcspn(*entry, "=");
        bool names_file = path && !ll_equal(path, "-") && (*entry)[length] && ll_equal(*entry + length + 1, path);
        if (names_file || strstr(*entry, pem.items[1]) || ll_starts_with(*entry, "LOADLINE_"))
            LL_PUSH(arena, names, ll_copy(arena, *entry, length));
    }
    LL_EACH (name, names)
        unsetenv(*name);
    LL_TRY(hide_descriptors(arena));
    if (prctl(PR_SET_DUMPABLE, 0) != 0)
        return ll_fail(LL_ERROR, "cannot keep other processes out of this one's memory");
    return ll_arena_status(arena);
}

static json_t *report_json(const ll_probe_output *output, const char *key)
{
    json_t *records = json_array();
    LL_EACH (record, output->mint.bundle.records) {
        json_t *fields = json_pack("{ss ss s{ss ss}}", "id", record->id.hex, "kind", ll_kind_about(record->kind)->name,
                                   "subject", "name", record->subject_name, "sha256", record->subject.hex);
        if (json_object_update_missing(fields, (json_t *)record->predicate) != 0) {
            json_decref(fields);
            fields = NULL;
        }
        records = ll_json_push(records, fields);
    }
    json_t *report = output->summary ? json_copy(output->summary) : json_object();
    report = ll_json_put(report, "bundle", output->path ? ll_json_text(output->path) : json_null());
    return ll_json_put(ll_json_put(report, "public_key", json_string(key)), "records", records);
}

static void print_text(const ll_probe_output *output, ll_call *call, const char *key)
{
    ll_buffer_printf(&call->out, "%s\nWrote %s to %s, signed by %s\n", ll_buffer_text(&output->report),
                     ll_plural(call->arena, output->mint.bundle.records.count, "record"),
                     output->path ? output->path : "standard output", key);
}

/* `import` takes a bundle whole or not at all, so only whole lines that the same key signed can stay in it. */
static bool can_be_added_to(ll_arena *arena, ll_span earlier, const char *key)
{
    ll_bundle bundle;
    bool same = ll_bundle_decode(&bundle, arena, earlier.data) == LL_OK && bundle.keys.count;
    for (size_t i = 0; same && i < bundle.keys.count; i++)
        same = ll_equal(ll_public_key_line(arena, &bundle.keys.items[i]), key);
    return same;
}

static ll_status set_aside(ll_arena *arena, const char *path)
{
    const char *other = path;
    for (unsigned number = 1; ll_exists(other); number++)
        other = ll_path_join(arena, ll_path_folder(arena, path),
                             ll_format(arena, "earlier-%u-%s", number, ll_path_name(path)));
    if (rename(path, other) != 0)
        return ll_file_error("rename", path);
    ll_print_notice(ll_format(arena, "%s could not be added to, and is kept as %s", path, other));
    return LL_OK;
}

static ll_status add_to_earlier(ll_arena *arena, const char *path, ll_span bundle, const char *key)
{
    ll_buffer whole = {.arena = arena};
    ll_span earlier = {0};
    ll_buffer_add(&whole, bundle.data, bundle.size);
    if (ll_exists(path) && ll_file_read(&earlier, arena, path, LARGEST_EARLIER) == LL_OK &&
        can_be_added_to(arena, earlier, key)) {
        ll_buffer_add(&whole, earlier.data, earlier.size);
        ll_print_notice(ll_format(arena, "%s keeps the records that it already had", path));
    } else if (ll_exists(path) && (!earlier.data || earlier.size)) {
        LL_TRY(set_aside(arena, path));
    }
    LL_TRY(ll_arena_status(arena));
    return ll_file_write(arena, path, ll_buffer_span(&whole), 0644, LL_FILE_REPLACE);
}

/* The earlier records may hold a failure that nobody has imported. The lock is for launches that end together. */
static ll_status write_beside_earlier(ll_arena *arena, const char *path, ll_span bundle, const char *key)
{
    int folder = open(ll_path_folder(arena, path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0)
        flock(folder, LOCK_EX);
    ll_status status = add_to_earlier(arena, path, bundle, key);
    if (folder >= 0)
        close(folder);
    return status;
}

ll_status ll_probe_finish(ll_probe_output *output, ll_call *call)
{
    const char *key = ll_public_key_line(call->arena, ll_key_public(output->mint.producer.key));
    ll_span bundle;
    LL_PUSH(call->arena, output->mint.bundle.keys, *ll_key_public(output->mint.producer.key));
    LL_TRY(ll_bundle_encode(&bundle, call->arena, &output->mint.bundle));
    if (call->json)
        LL_TRY(ll_call_print_json(call, report_json(output, key)));
    else
        print_text(output, call, key);
    LL_TRY(ll_arena_status(call->arena));
    if (output->path)
        return output->keeps_earlier ? write_beside_earlier(call->arena, output->path, bundle, key)
                                     : ll_file_write(call->arena, output->path, bundle, 0644, LL_FILE_REPLACE);
    ll_print_aside(ll_buffer_span(&call->out));
    call->out = (ll_buffer){.arena = call->arena};
    ll_buffer_add(&call->out, bundle.data, bundle.size);
    return LL_OK;
}
