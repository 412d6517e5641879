#include "base/git_program.h"

#include "base/file.h"
#include "base/text.h"

#include <fcntl.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

ll_process ll_git_command(ll_arena *arena, const char *folder, const char *words)
{
    /* Before git 2.42 a repository's core.useReplaceRefs outranked --no-replace-objects. */
    static const char start[] =
        "git -C FOLDER --no-optional-locks -c core.useReplaceRefs=false -c core.commitGraph=false "
        "-c core.fsmonitor= -c core.hooksPath=/dev/null -c core.packedGitWindowSize=4m "
        "-c core.packedGitLimit=16m -c core.deltaBaseCacheLimit=16m";
    ll_process git = {.command = ll_split(arena, ll_format(arena, "%s %s", start, words), " "),
                      .env = ll_environment_without(arena, "GIT_* LOADLINE_* LC_ALL",
                                                    "LC_ALL=C GIT_ALLOW_PROTOCOL= GIT_GRAFT_FILE=/dev/null/none")};
    if (git.command.count > 2)
        git.command.items[2] = folder;
    return git;
}

ll_status ll_git_run(ll_process_result *out, ll_arena *arena, ll_process git)
{
    LL_TRY(ll_arena_status(arena));
    ll_status status = ll_process_run(out, arena, &git);
    return status == LL_ENOTFOUND ? ll_fail(LL_ERROR, "this needs the git program, which is not in PATH") : status;
}

ll_status ll_git_output(ll_span *out, ll_arena *arena, ll_process git)
{
    ll_process_result result;
    LL_TRY(ll_git_run(&result, arena, git));
    if (!ll_process_succeeded(&result) && strstr(result.errors.data, "--add safe.directory")) /* as in a container */
        return ll_fail(LL_EINVALID, "the repository is another user's; if you trust it, give its whole path to `git "
                                    "config --global --add safe.directory`");
    if (result.cut || !ll_process_succeeded(&result))
        return ll_fail(LL_EINVALID, "git %s: %.300s",
                       result.cut ? "wrote too much" : ll_process_ending_text(arena, &result),
                       ll_trim(arena, result.errors.data));
    out->size = result.output.size - (result.output.size && result.output.data[result.output.size - 1] == '\n');
    out->data = ll_copy(arena, result.output.data, out->size);
    return ll_arena_status(arena);
}

ll_status ll_git_list(ll_strings *out, ll_arena *arena, ll_process git)
{
    ll_span all;
    *out = (ll_strings){0};
    LL_TRY(ll_git_output(&all, arena, git));
    for (const char *at = all.data; at < all.data + all.size; at += strlen(at) + 1)
        LL_PUSH(arena, *out, at);
    return ll_arena_status(arena);
}

void ll_git_objects_stop(ll_git_objects *objects)
{
    if (!objects->running)
        return;
    objects->answer.arena = NULL;
    ll_group_finish(&(int){0}, &objects->group);
    close(objects->questions[0]);
    close(objects->questions[1]);
    objects->running = false;
}

static void keep_answer(size_t stream, ll_span bytes, void *answer)
{
    if (stream == 0 && ((ll_buffer *)answer)->arena)
        ll_buffer_add(answer, bytes.data, bytes.size);
}

static ll_status start(ll_git_objects *it, ll_arena *arena)
{
    if (pipe2(it->questions, O_CLOEXEC) != 0)
        return ll_file_error("make", "a pipe");
    ll_status status = ll_group_start(
        &it->group, arena,
        &(ll_group_request){
            it->command.command, &it->command.env, it->questions[0], LL_STREAMS, keep_answer, &it->answer, {0}, NULL});
    it->running = status == LL_OK;
    for (size_t i = 0; !it->running && i < 2; i++)
        close(it->questions[i]);
    return status;
}

/* Until the answer has its first line and that many bytes, or git is gone. */
static bool await(ll_git_objects *it, size_t size)
{
    while (it->answer.size < size || !strchr(ll_buffer_text(&it->answer), '\n')) {
        if (it->group.pipes.readers[0] < 0 || ll_arena_status(it->answer.arena) != LL_OK)
            return false;
        ll_pipes_collect(&it->group.pipes, -1, NULL);
    }
    return true;
}

/* git hashes an object only when it stores or receives one. The length of an id tells its hash function. */
static bool has_id(ll_arena *arena, ll_span content, const char *type, const char *id)
{
    const char *header = ll_format(arena, "%s %zu", type, content.size);
    const EVP_MD *function = strlen(id) == 2 * (size_t)EVP_MD_size(EVP_sha1()) ? EVP_sha1() : EVP_sha256();
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned size = 0;
    char hex[2 * EVP_MAX_MD_SIZE + 1] = "";
    EVP_MD_CTX *hash = EVP_MD_CTX_new();
    bool hashed = hash && EVP_DigestInit_ex(hash, function, NULL) == 1 &&
                  EVP_DigestUpdate(hash, header, strlen(header) + 1) == 1 &&
                  EVP_DigestUpdate(hash, content.data, content.size) == 1 &&
                  EVP_DigestFinal_ex(hash, digest, &size) == 1;
    EVP_MD_CTX_free(hash);
    for (size_t i = 0; hashed && i < size; i++)
        snprintf(hex + 2 * i, 3, "%02x", digest[i]);
    return hashed && ll_equal(hex, id);
}

/* The answer is "ID TYPE SIZE\nCONTENT\n", or "ID missing\n". */
static ll_status ask(ll_span *out, ll_git_objects *it, const char *id, const char *type, size_t limit)
{
    ll_arena *arena = it->answer.arena;
    uint64_t size = 0;
    bool answered = dprintf(it->questions[1], "%s\n", id) > 0 && await(it, 1);
    size_t header = answered ? strcspn(it->answer.data, "\n") : 0;
    ll_strings words = ll_split(arena, ll_copy(arena, ll_buffer_text(&it->answer), header), " ");
    if (words.count != 3 || ll_parse_count(&size, words.items[2]) != LL_OK)
        return ll_fail(LL_ERROR, "git cannot read object %.12s", id);
    if (!ll_equal(words.items[1], type))
        return ll_fail(LL_EINVALID, "git object %.12s is of the wrong type", id);
    if (size > limit)
        return ll_fail(LL_EINVALID, "git object %.12s is larger than the limit of %zu MiB", id, limit >> 20);
    size_t whole = header + size + 2;
    if (!ll_buffer_reserve(&it->answer, whole - ll_min(whole, it->answer.size)) || !await(it, whole))
        return ll_fail(LL_ERROR, "git cannot read all of object %.12s", id);
    it->answer.data[whole - 1] = '\0';
    *out = (ll_span){it->answer.data + header + 1, size};
    return has_id(arena, *out, type, words.items[0])
               ? LL_OK
               : ll_fail(LL_ERROR, "git object %.12s is damaged: it does not match its id", words.items[0]);
}

ll_status ll_git_object(ll_span *out, ll_arena *arena, ll_git_objects *objects, const char *id, const char *type,
                        size_t limit)
{
    LL_TRY(objects->running ? LL_OK : start(objects, arena));
    objects->answer = (ll_buffer){.arena = arena};
    ll_status status = ask(out, objects, id, type, limit);
    if (status != LL_OK) /* it may be unpacking gigabytes */
        ll_git_objects_stop(objects);
    return status;
}
