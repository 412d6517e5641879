#include "probes/mint/executable.h"

#include "base/file.h"
#include "base/process.h"
#include "base/text.h"
#include "probes/hash.h"
#include "probes/mint/elf.h"
#include "probes/mint/mapping.h"
#include "receipts/server.h"

#include <string.h>
#include <unistd.h>

enum {
    LOADER_LIMIT_MS = 60000
};

ll_status ll_executable_find(const char **out, ll_arena *arena, const char *name)
{
    *out = name;
    if (strchr(name, '/'))
        return access(name, X_OK) == 0 ? LL_OK : ll_file_error("run", name);
    ll_strings folders = ll_split(arena, ll_env("PATH") ? ll_env("PATH") : "/usr/bin:/bin", ":");
    LL_EACH (folder, folders) {
        *out = ll_path_join(arena, *folder, name);
        if (access(*out, X_OK) == 0 && !ll_is_folder(*out))
            return LL_OK;
    }
    return ll_fail(LL_ENOTFOUND, "there is no program %s in PATH; activate its environment, or give its path", name);
}

static bool is_python(const char *path)
{
    return ll_starts_with(ll_path_name(path), "python");
}

/* With -m the working folder comes first on the import path, and the listing of installed files leaves it out. */
static ll_status take_interpreter(ll_strings *out, ll_arena *arena, const ll_strings *command)
{
    for (size_t at = 0; at + 1 < command->count; at++) {
        if (!ll_equal(command->items[at], "-m")) {
            LL_PUSH(arena, *out, command->items[at]);
            continue;
        }
        const char *module = command->items[at + 1], *package = ll_copy(arena, module, strcspn(module, "."));
        bool known = false;
        for (size_t i = 0; i < LL_SERVER_COUNT; i++)
            known |= ll_equal(package, ll_servers[i].package);
        if (!known)
            return ll_fail(LL_EUSAGE, "python -m %s does not say what it starts; give the engine's own module", module);
        if (ll_exists(ll_path_join(arena, package, "__init__.py")))
            return ll_fail(LL_ERROR,
                           "python -m would import ./%s in place of the installed one; run it from another folder",
                           package);
        return LL_OK;
    }
    return ll_fail(LL_EUSAGE, "a command that begins with Python must start the engine with -m");
}

/* Where a path is too long for "#!", or may move, installers write a shell line that starts the Python. */
static const char *trampoline_python(ll_arena *arena, const char *script, const char *line)
{
    const char *end = strstr(line, " \"$0\" \"$@\""), *start = line + strlen("'''exec' "), *real = NULL;
    if (!ll_starts_with(line, "'''exec' ") || !end || end < start)
        return NULL;
    ll_strings pieces = ll_split(arena, ll_copy(arena, start, (size_t)(end - start)), "\"'");
    const char *path = ll_join(arena, &pieces, "");
    if (!ll_starts_with(path, "$(dirname"))
        return path;
    if (ll_path_resolve(&real, arena, script) != LL_OK)
        return NULL;
    return ll_path_join(arena, ll_path_folder(arena, real), ll_path_name(path));
}

ll_status ll_executable_python(ll_strings *out, ll_arena *arena, const ll_strings *command)
{
    const char *script = command->items[0];
    ll_span text = {0};
    *out = (ll_strings){0};
    if (is_python(script))
        return take_interpreter(out, arena, command);
    if (ll_file_read(&text, arena, script, LL_MIB) == LL_OK && ll_starts_with(text.data, "#!")) {
        size_t first = strcspn(text.data, "\n");
        ll_strings words = ll_split(arena, ll_copy(arena, text.data + 2, first - 2), " \t\r");
        const char *indirect = text.data[first] ? trampoline_python(arena, script, text.data + first + 1) : NULL;
        LL_EACH (word, words)
            if (out->count || is_python(*word))
                LL_PUSH(arena, *out, *word);
        if (!out->count && indirect && is_python(indirect))
            LL_PUSH(arena, *out, indirect);
    }
    if (!out->count)
        return ll_fail(LL_ERROR,
                       "cannot tell which Python %s runs in; give the script in that environment's own bin folder, "
                       "not a shim or a wrapper",
                       script);
    return LL_OK;
}

static ll_status add_file(ll_strings *files, ll_arena *arena, const char *path)
{
    LL_TRY(ll_path_resolve(&path, arena, path));
    if (!ll_strings_have(files, path))
        LL_PUSH(arena, *files, path);
    return LL_OK;
}

/* Not by glob, to which a bracket in the folder's own name would be a pattern. */
static ll_status add_backends(ll_strings *files, ll_arena *arena, const char *folder, size_t depth)
{
    ll_strings names;
    if (ll_list_folder(&names, arena, folder) != LL_OK)
        return LL_OK;
    LL_EACH (name, names) {
        if (ll_matches_any(arena, *name, "libggml-*.so"))
            LL_TRY(add_file(files, arena, ll_path_join(arena, folder, *name)));
        else if ((depth == 0 && ll_equal(*name, "ggml")) || (depth == 1 && **name != '.'))
            LL_TRY(add_backends(files, arena, ll_path_join(arena, folder, *name), depth + 1));
    }
    return LL_OK;
}

/* The program's own loader says where each library is found: "\tNAME => PATH (ADDRESS)". */
static ll_status add_linked(ll_strings *files, ll_arena *arena, const char *loader, const char *path)
{
    ll_process process = {.limit_ms = LOADER_LIMIT_MS};
    ll_process_result result;
    LL_PUSH(arena, process.command, loader);
    LL_PUSH(arena, process.command, "--list");
    LL_PUSH(arena, process.command, path);
    LL_TRY(ll_process_run(&result, arena, &process));
    if (!ll_process_succeeded(&result))
        return ll_fail(LL_ERROR, "cannot list the libraries of %s: %.300s", path, ll_trim(arena, result.errors.data));
    ll_strings lines = ll_split(arena, result.output.data, "\n");
    LL_EACH (line, lines) {
        const char *start = strchr(*line, '/'), *end = strrchr(*line, '(');
        if (!start || !end || end <= start)
            continue;
        const char *library = ll_copy(arena, start, (size_t)(end - start - 1)), *name = ll_path_name(library);
        bool own =
            ll_starts_with(name, "libggml") || ll_starts_with(name, "libllama") || ll_starts_with(name, "libmtmd");
        if (own || !(ll_starts_with(library, "/lib") || ll_starts_with(library, "/usr/lib")))
            LL_TRY(add_file(files, arena, library));
        if (own)
            LL_TRY(add_backends(files, arena, ll_path_folder(arena, library), 0));
    }
    return LL_OK;
}

static ll_status list_files(ll_strings *files, ll_arena *arena, const char *path)
{
    ll_span bytes = {0};
    ll_elf elf;
    LL_TRY(ll_path_resolve(&path, arena, path));
    LL_TRY(ll_map_file(&bytes, arena, path));
    if (!ll_is_elf(bytes))
        return ll_fail(LL_ERROR, "%s is a script, which does not say what it starts; give the server itself", path);
    LL_TRY_IN(ll_elf_read(&elf, arena, bytes), "%s", path);
    LL_TRY(add_file(files, arena, path));
    const ll_section *loader = ll_elf_section(&elf, ".interp");
    if (loader)
        LL_TRY(add_linked(files, arena, ll_copy(arena, loader->bytes.data, loader->bytes.size), path));
    LL_TRY(add_backends(files, arena, ll_path_folder(arena, path), 0));
    LL_TRY(add_backends(files, arena, ".", 0));
    return ll_env("GGML_BACKEND_PATH") ? add_file(files, arena, ll_env("GGML_BACKEND_PATH")) : LL_OK;
}

ll_status ll_executable_digest(ll_digest *out, ll_arena *arena, const char *path)
{
    ll_strings files = {0}, lines = {0};
    LL_TRY(list_files(&files, arena, path));
    LL_EACH (file, files) {
        ll_digest digest;
        LL_TRY(ll_file_digest(&digest, *file, NULL));
        LL_PUSH(arena, lines, ll_format(arena, "%s  %s\n", digest.hex, ll_path_name(*file)));
    }
    LL_SORT(lines, ll_compare_strings);
    const char *listing = ll_join(arena, &lines, "");
    LL_TRY(ll_arena_status(arena));
    return ll_digest_of(out, ll_span_of(listing));
}
