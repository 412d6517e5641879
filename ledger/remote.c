#include "ledger/remote.h"

#include "base/file.h"
#include "base/git_program.h"
#include "base/secrets.h"
#include "base/text.h"
#include "receipts/keyring.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define BRANCHES "refs/heads/loadline/"

/* Unlike ll_git_command, this keeps the user's set-up for reaching the remote. Its helpers need no signing key. */
static ll_process git_command(ll_arena *arena, const char *mirror, const char *words)
{
    /* Inside a hook these name parts of the user's repository, and --git-dir does not override them. */
    const char *parts = mirror ? "GIT_COMMON_DIR GIT_*OBJECT_DIRECTOR* GIT_QUARANTINE_PATH" : "";
    const char *dropped = ll_format(arena, "%s %s LC_ALL %s", ll_key_variables[0], ll_key_variables[1], parts);
    ll_process git = {ll_split(arena, ll_format(arena, "git %s %s", mirror ? "GIT-DIR" : "", words), " "),
                      .env = ll_environment_without(arena, dropped, "LC_ALL=C")};
    if (mirror && git.command.count > 1)
        git.command.items[1] = ll_format(arena, "--git-dir=%s", mirror);
    return git;
}

static ll_status run_git(ll_process_result *out, ll_arena *arena, const ll_remote *remote, ll_process git,
                         const char *doing)
{
    const char *said = NULL;
    git.limit_ms = remote->limit_ms;
    LL_TRY_IN(ll_git_run(out, arena, git), "cannot %s %s", doing, remote->label);
    if (ll_process_succeeded(out))
        return LL_OK;
    LL_TRY(ll_redact(&said, arena, ll_span_of(ll_format(arena, "%s%s", out->errors.data, out->output.data))));
    for (char *tab = strchr(said, '\t'); tab; tab = strchr(tab, '\t'))
        *tab = ' ';
    return ll_fail(LL_ERROR, "cannot %s %s: git %s:\n%.700s", doing, remote->label, ll_process_ending_text(arena, out),
                   ll_trim(arena, said));
}

/* What git prints about the repository that we are in; empty if it fails. */
static ll_span ask_git(ll_arena *arena, const ll_remote *remote, const char *words, const char *last)
{
    ll_process_result result;
    ll_process git = git_command(arena, NULL, words);
    LL_PUSH(arena, git.command, last);
    return run_git(&result, arena, remote, git, "find") == LL_OK ? result.output : ll_span_of("");
}

/* git runs in the mirror, which has none of them, and a CI checkout keeps its token there. */
static ll_status adopt_settings(ll_arena *arena, const ll_remote *remote)
{
    ll_span all = ask_git(arena, remote, "config --local --includes --null --get-regexp",
                          "^(http\\.|credential\\.|core\\.sshcommand$)");
    const char *before = ll_env("GIT_CONFIG_COUNT");
    uint64_t count = 0;
    LL_TRY_IN(before ? ll_parse_count(&count, before) : LL_OK, "GIT_CONFIG_COUNT");
    for (const char *at = all.data; at < all.data + all.size; at += strlen(at) + 1, count++) {
        size_t length = strcspn(at, "\n");
        if (setenv(ll_format(arena, "GIT_CONFIG_KEY_%" PRIu64, count), ll_copy(arena, at, length), 1) != 0 ||
            setenv(ll_format(arena, "GIT_CONFIG_VALUE_%" PRIu64, count), at[length] ? at + length + 1 : "true", 1) !=
                0 ||
            setenv("GIT_CONFIG_COUNT", ll_format(arena, "%" PRIu64, count + 1), 1) != 0)
            return ll_fail_memory();
    }
    return LL_OK;
}

/* A relative path is from the top of the working tree. */
static const char *url_of(ll_arena *arena, const ll_remote *remote, const char *words, const char *name)
{
    const char *url = ll_trim(arena, ask_git(arena, remote, words, name).data);
    const char *top = *url && *url != '/' && !strchr(url, ':')
                          ? ll_trim(arena, ask_git(arena, remote, "rev-parse", "--show-toplevel").data)
                          : "";
    return *top ? ll_path_join(arena, top, url) : url;
}

ll_status ll_remote_find(ll_remote *out, ll_arena *arena, const char *given, const char *mirror, uint64_t limit_ms)
{
    *out = (ll_remote){.url = given, .push_url = given, .label = given, .mirror = mirror, .limit_ms = limit_ms};
    if (!strpbrk(given, "/:") && !ll_exists(given)) {
        ll_process version = git_command(arena, NULL, "--version"); /* or a missing git would pass for a wrong name */
        LL_TRY(ll_git_run(&(ll_process_result){0}, arena, version));
        out->url = url_of(arena, out, "remote get-url --", given);
        if (!*out->url)
            return ll_fail(
                LL_ERROR,
                "'%s' is not a URL, a path, or a remote of a git repository here; `git init --bare PATH` makes one",
                given);
        out->push_url = url_of(arena, out, "remote get-url --push --", given);
        LL_TRY(adopt_settings(arena, out));
    }
    if (ll_exists(out->url))
        LL_TRY(ll_path_resolve(&out->url, arena, out->url));
    out->label = out->url;
    LL_TRY(ll_redact_shapes(&out->label, arena));
    LL_TRY(ll_digest_of(&out->id, ll_span_of(out->label)));
    out->tracking = ll_format(arena, "refs/remotes/%.16s/", out->id.hex);
    return LL_OK;
}

ll_status ll_remote_fetch(ll_arena *arena, const ll_remote *remote)
{
    ll_process_result result;
    ll_process git = git_command(arena, remote->mirror,
                                 "-c gc.autoDetach=false -c maintenance.autoDetach=false fetch --quiet --prune "
                                 "--no-tags --no-recurse-submodules --");
    LL_PUSH(arena, git.command, remote->url);
    LL_PUSH(arena, git.command, ll_format(arena, "+" BRANCHES "*:%s*", remote->tracking));
    LL_TRY(run_git(&result, arena, remote, git, "fetch from"));
    /* git leaves such branches out, and succeeds. */
    if (strstr(result.errors.data, "shallow roots"))
        return ll_fail(
            LL_EINVALID,
            "%s is a shallow clone, so it lacks the beginnings of its logs; run `git fetch --unshallow` there",
            remote->label);
    return LL_OK;
}

bool ll_remote_answers(ll_arena *arena, const ll_remote *remote)
{
    ll_process_result result;
    ll_process git = git_command(arena, "/dev/null", "ls-remote --heads --");
    LL_PUSH(arena, git.command, remote->url);
    return run_git(&result, arena, remote, git, "list") == LL_OK;
}

ll_status ll_remote_push(bool *raced, ll_arena *arena, const ll_remote *remote, const ll_push *branches, size_t count)
{
    static const char *const races[] = {"stale info",           "fetch first",    "cannot lock ref",
                                        "failed to update ref", "already exists", "incorrect old value"};
    ll_process_result result = {.output = {"", 0}};
    ll_process git = git_command(arena, remote->mirror, "push --porcelain --quiet --no-verify --no-follow-tags");
    for (size_t i = 0; i < count; i++)
        LL_PUSH(arena, git.command,
                ll_format(arena, "--force-with-lease=" BRANCHES "%s:%s", branches[i].writer, branches[i].expected.hex));
    LL_PUSH(arena, git.command, "--");
    LL_PUSH(arena, git.command, remote->push_url);
    for (size_t i = 0; i < count; i++)
        LL_PUSH(arena, git.command, ll_format(arena, "%s:" BRANCHES "%s", branches[i].tip.hex, branches[i].writer));
    ll_status status = run_git(&result, arena, remote, git, "push to");
    *raced = false;
    for (size_t i = 0; status != LL_OK && i < LL_COUNT(races); i++)
        *raced |= strstr(result.output.data, races[i]) != NULL;
    return status;
}
