#include "cli/flags.h"

#include "base/file.h"
#include "base/secrets.h"
#include "base/text.h"
#include "receipts/capability.h"

#include <stdio.h>
#include <unistd.h>

ll_status ll_flags_need(const ll_call *call, const char *names)
{
    ll_strings wanted = ll_split(call->arena, names, " "), absent = {0};
    LL_EACH (name, wanted)
        if (!ll_call_flag(call, *name) || !*ll_trim(call->arena, ll_call_flag(call, *name)))
            LL_PUSH(call->arena, absent, *name);
    return absent.count ? ll_fail(LL_EUSAGE, "this command needs --%s", ll_join(call->arena, &absent, ", --")) : LL_OK;
}

ll_status ll_flags_exclude(const ll_call *call, const char *names)
{
    ll_strings rivals = ll_split(call->arena, names, " "), given = {0};
    LL_EACH (name, rivals)
        if (ll_call_flag(call, *name))
            LL_PUSH(call->arena, given, *name);
    return given.count > 1 ? ll_fail(LL_EUSAGE, "give only one of --%s", ll_join(call->arena, &given, " and --"))
                           : LL_OK;
}

static ll_status of_flag(ll_status status, const char *name)
{
    return status == LL_OK ? LL_OK : ll_wrap(LL_EUSAGE, "--%s", name);
}

ll_status ll_flag_choice(size_t *out, const ll_call *call, const char *name, const char *const *choices, size_t count)
{
    const char *given = ll_call_flag(call, name);
    return given ? of_flag(ll_name_index(out, choices, count, given, "value"), name) : LL_OK;
}

ll_status ll_flag_count(uint64_t *out, const ll_call *call, const char *name, uint64_t most)
{
    const char *given = ll_call_flag(call, name);
    if (given && (ll_parse_count(out, given) != LL_OK || *out == 0 || *out > most))
        return ll_fail(LL_EUSAGE, "--%s takes a whole number from 1 to %s, not '%s'", name,
                       ll_count_text(call->arena, most), given);
    return LL_OK;
}

ll_status ll_flag_capability(unsigned *out, const ll_call *call, const char *name)
{
    const char *given = ll_call_flag(call, name);
    return given ? of_flag(ll_capability_parse(out, given), name) : LL_OK;
}

ll_status ll_flag_expiry(ll_time *out, const ll_call *call, ll_time now)
{
    const char *given = ll_call_flag(call, "expires");
    return given ? of_flag(ll_expiry_parse(out, given, now), "expires") : LL_OK;
}

ll_status ll_flag_text(const char **out, const ll_call *call, const char *name)
{
    const char *given = ll_call_flag(call, name);
    if (!given)
        return LL_OK;
    if (!ll_is_utf8(ll_span_of(given)))
        return ll_fail(LL_EUSAGE, "--%s is not UTF-8 text", name);
    *out = given;
    return ll_redact_shapes(out, call->arena);
}

/* Its first bytes, which are empty where there is no such file. */
static const char *beginning_of(ll_arena *arena, const char *path)
{
    char start[32];
    FILE *file = fopen(path, "re");
    if (!file)
        return "";
    size_t got = fread(start, 1, sizeof start, file);
    fclose(file);
    return ll_copy(arena, start, got);
}

/* A slip of the hand must not cost what cannot be made again. */
static bool is_precious(ll_arena *arena, const char *path)
{
    const char *start = beginning_of(arena, path);
    return ll_starts_with(start, "SQLite format") || ll_starts_with(start, "-----BEGIN") ||
           (*start && ll_matches_any(arena, path, "*.yaml *.yml *.safetensors *.gguf"));
}

ll_status ll_flag_output(const char **out, const ll_call *call, const char *name)
{
    const char *path = ll_call_flag(call, name);
    *out = path && !ll_equal(path, "-") ? path : NULL;
    if (!*out)
        return LL_OK;
    if (ll_is_special_file(path) || ll_ends_with(path, "/"))
        return ll_fail(LL_EUSAGE, "--%s: %s is not a plain file; name one", name, path);
    if (is_precious(call->arena, path))
        return ll_fail(LL_EUSAGE, "--%s: %s is there already and is no bundle or report; name another file", name,
                       path);
    const char *folder = ll_path_folder(call->arena, path);
    LL_TRY_IN(ll_make_folders(call->arena, folder, 0777), "--%s", name);
    LL_TRY_IN(access(folder, W_OK) == 0 ? LL_OK : ll_file_error("write", path), "--%s", name);
    return LL_OK;
}

ll_status ll_flag_bundle(const char **out, const ll_call *call)
{
    LL_TRY(ll_flag_output(out, call, "out"));
    const char *start = *out ? beginning_of(call->arena, *out) : "";
    if (!*start || ll_ends_with(*out, ".jsonl") || ll_starts_with(start, "{\"payload") ||
        ll_starts_with(start, "{\"carrier\""))
        return LL_OK;
    return ll_fail(LL_EUSAGE, "--out: %s is there already and is no bundle; name another file", *out);
}

ll_detail ll_flag_detail(const ll_call *call)
{
    return ll_call_flag(call, "verbose") ? LL_VERBOSE : LL_BRIEF;
}

ll_session_options ll_flag_session_options(const ll_call *call)
{
    return (ll_session_options){ll_call_flag(call, "ledger"), ll_call_flag(call, "policy"),
                                ll_call_flag(call, "evidence"), .search = true};
}

ll_status ll_flag_session(ll_session *out, const ll_call *call)
{
    ll_session_options options = ll_flag_session_options(call);
    return ll_session_open(out, call->arena, &options);
}

ll_overrides ll_flag_overrides(const ll_call *call)
{
    return (ll_overrides){.model = call->operands.count ? call->operands.items[0] : NULL,
                          .on = ll_call_flag(call, "on"),
                          .runtime = ll_call_flag(call, "runtime"),
                          .assume = ll_call_flag(call, "assume"),
                          .driver = ll_call_flag(call, "driver"),
                          .as = ll_call_flag(call, "as"),
                          .trust_tags = ll_call_flag(call, "trust-tags"),
                          .flags = call->engine_flags,
                          .command = call->rest,
                          .env = ll_call_flags(call, "env"),
                          .mounts = ll_call_flags(call, "mount")};
}

ll_check_request ll_flag_check_request(const ll_call *call)
{
    return (ll_check_request){.given = ll_flag_overrides(call),
                              .paths = ll_call_flags(call, "file"),
                              .at = ll_call_flag(call, "at"),
                              .session = ll_flag_session_options(call)};
}

ll_status ll_flag_judge(ll_judging *out, const ll_call *call)
{
    ll_check_request request = ll_flag_check_request(call);
    return ll_judging_run(out, call->arena, &request);
}
