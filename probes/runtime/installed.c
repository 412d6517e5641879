#include "probes/runtime/installed.h"

#include "base/file.h"
#include "base/parallel.h"
#include "base/text.h"
#include "probes/hash.h"

#include <fnmatch.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool ll_is_vllm_source(const char *name)
{
    return ll_starts_with(name, "vllm/") && ll_ends_with(name, ".py") && !ll_equal(name, "vllm/_version.py") &&
           !ll_starts_with(name, "vllm/vllm_flash_attn/") && !ll_starts_with(name, "vllm/third_party/") &&
           !ll_ends_with(name, "_pb2.py") && !ll_ends_with(name, "_pb2_grpc.py");
}

static ll_span listing_of(ll_arena *arena, const ll_installed_file *files, size_t count)
{
    ll_buffer text = {.arena = arena};
    for (size_t i = 0; i < count; i++)
        ll_buffer_printf(&text, "%s  %s\n", files[i].digest.hex, files[i].name);
    return ll_buffer_span(&text);
}

ll_status ll_installation_parse(ll_installation *out, ll_arena *arena, ll_span listing)
{
    *out = (ll_installation){.listing.bytes = listing};
    LL_TRY(ll_digest_of(&out->listing.id, listing));
    ll_installed_files source = {0};
    ll_strings lines = ll_split(arena, listing.data, "\n");
    LL_EACH (line, lines) {
        if (strlen(*line) <= LL_DIGEST_LENGTH + 2)
            return ll_fail(LL_EINVALID, "'%s' is not a line of a listing of installed files", *line);
        ll_installed_file file = {.name = *line + LL_DIGEST_LENGTH + 2};
        LL_TRY(ll_digest_parse(&file.digest, ll_copy(arena, *line, LL_DIGEST_LENGTH)));
        LL_PUSH(arena, out->files, file);
        if (ll_is_vllm_source(file.name))
            LL_PUSH(arena, source, file);
        if (ll_matches_any(arena, file.name, "sitecustomize[./]* usercustomize[./]*"))
            LL_PUSH(arena, out->hooks, file.name);
        if (fnmatch("vllm-[0-9]*.dist-info/", file.name, 0) == 0)
            out->version = ll_copy(arena, file.name + strlen("vllm-"), strlen(file.name) - strlen("vllm-.dist-info/"));
    }
    if (source.count)
        LL_TRY(ll_digest_of(&out->python_source, listing_of(arena, source.items, source.count)));
    return ll_arena_status(arena);
}

/* The top-level module that a name belongs to; `at` moves past the name. */
static const char *take_module(ll_arena *arena, const char **at)
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    *at += strspn(*at, " \t(\\'\"");
    const char *name = ll_copy(arena, *at, strspn(*at, letters));
    *at += strcspn(*at, " ,;)\\'\"");
    return name;
}

/* What a line of code imports, also inside a string that it runs. One that it computes has no name. */
static ll_strings imported_by(ll_arena *arena, const char *line)
{
    ll_strings modules = {0};
    for (const char *at = line; *at;) {
        if (ll_starts_with(at, "from ")) {
            at += strlen("from");
            LL_PUSH(arena, modules, take_module(arena, &at));
            at += ll_starts_with(at, " import ") ? strlen(" import ") : 0;
        } else if (ll_starts_with(at, "import ") || ll_starts_with(at, "import__(") ||
                   ll_starts_with(at, "import_module(")) {
            at += strcspn(at, " (");
            for (bool more = true; more; at += more) {
                LL_PUSH(arena, modules, take_module(arena, &at));
                more = *at == ',';
            }
        } else {
            at++;
        }
    }
    return modules;
}

/* Whether a line of a .pth file only starts a tool that is known to leave vLLM alone, or adds a folder to the path. */
static bool starts_only_tools(ll_arena *arena, const char *line)
{
    static const char tools[] = "coverage pytest_cov cov_core_init numba _numba_cuda_redirector _distutils_hack "
                                "_virtualenv _cuda_bindings_redirector __editable___*_finder pip_system_certs";
    ll_strings modules = imported_by(arena, line);
    bool known = strstr(line, "site.addsitedir(") != NULL;
    LL_EACH (module, modules) {
        bool tool = ll_matches_any(arena, *module, tools);
        if (!tool && !ll_matches_any(arena, *module, "os sys site"))
            return false;
        known |= tool;
    }
    return known;
}

void ll_installation_add_hooks(ll_installation *installation, ll_arena *arena, const char *name, const char *text)
{
    static const char stock[] = "distutils-precedence.pth _virtualenv.pth _cuda_bindings_redirector.pth "
                                "nvidia_cutlass_dsl*.pth *-nspkg.pth vllm-[0-9]*/entry_points.txt";
    bool path_file = ll_ends_with(name, ".pth"), runs = false, harmless = true;
    ll_strings lines = ll_split(arena, text, "\r\n");
    LL_EACH (line, lines) {
        if (!ll_matches_any(arena, *line, path_file ? "import[[:blank:]]*" : "[[]vllm.*"))
            continue;
        runs = true;
        bool reaches_vllm = path_file && ll_matches_any(arena, *line, "*import*[[:blank:]_'\"]vllm*");
        harmless &=
            !reaches_vllm && (ll_matches_any(arena, name, stock) || (path_file && starts_only_tools(arena, *line)));
    }
    ll_strings *hooks = harmless ? &installation->stock_hooks : &installation->hooks;
    if (runs && !ll_strings_have(hooks, name))
        LL_PUSH(arena, *hooks, name);
    LL_SORT(*hooks, ll_compare_strings);
}

void ll_installation_describe(ll_runtime_fact *fact, const ll_installation *installation)
{
    fact->digests.of[LL_INSTALLED_FILES] = installation->listing.id;
    fact->python_source = installation->python_source;
    fact->overlays = installation->hooks;
    if (installation->version)
        fact->version = installation->version;
}

typedef struct {
    ll_arena *arena;
    const char *root;
    ll_installed_files files; /* named from the root */
} tree;

typedef struct ancestor {
    struct stat about;
    const struct ancestor *above;
} ancestor;

/* Links are followed, as an import follows them, unless they lead back up. */
static ll_status walk(tree *into, const char *name, const ancestor *above)
{
    const char *path = ll_path_join(into->arena, into->root, name);
    ancestor here = {.above = above};
    if (stat(path, &here.about) != 0)
        return ll_exists(path) ? ll_file_error("read", path) : LL_OK;
    if (S_ISREG(here.about.st_mode))
        LL_PUSH(into->arena, into->files, (ll_installed_file){.name = name});
    if (!S_ISDIR(here.about.st_mode) || ll_equal(ll_path_name(name), "__pycache__"))
        return LL_OK;
    for (; above; above = above->above)
        if (above->about.st_dev == here.about.st_dev && above->about.st_ino == here.about.st_ino)
            return LL_OK;
    ll_strings entries;
    LL_TRY(ll_list_folder(&entries, into->arena, path));
    LL_EACH (entry, entries)
        if (!ll_ends_with(name, ".dist-info") || ll_equal(*entry, "METADATA") || ll_equal(*entry, "entry_points.txt"))
            LL_TRY(walk(into, ll_path_join(into->arena, name, *entry), &here));
    return LL_OK;
}

static ll_status digest_file(ll_arena *arena, size_t index, void *context)
{
    const tree *all = context;
    ll_installed_file *file = &all->files.items[index];
    return ll_file_digest(&file->digest, ll_path_join(arena, all->root, file->name), NULL);
}

static const char *printable(ll_arena *arena, const char *name)
{
    char *copy = (char *)ll_copy(arena, name, strlen(name));
    for (char *at = copy; *at; at++)
        if (*at < ' ' || *at > '~')
            *at = '?';
    return copy;
}

static int compare_files(const void *a, const void *b)
{
    const ll_installed_file *left = a, *right = b;
    int order = strcmp(left->name, right->name);
    return order ? order : strcmp(left->digest.hex, right->digest.hex);
}

static ll_status summarize(ll_span *out, ll_arena *arena, const ll_installed_files *found)
{
    ll_installed_files files = {0}, lines = {0};
    LL_EACH (file, *found)
        LL_PUSH(arena, files, (ll_installed_file){printable(arena, file->name), file->digest});
    LL_SORT(files, compare_files);
    for (size_t first = 0, end = 1; first < files.count; first = end++) {
        ll_installed_file line = files.items[first];
        if (strchr(line.name, '/') && !ll_starts_with(line.name, "vllm/")) {
            line.name = ll_copy(arena, line.name, strcspn(line.name, "/") + 1);
            while (end < files.count && ll_starts_with(files.items[end].name, line.name))
                end++;
            LL_TRY(ll_digest_of(&line.digest, listing_of(arena, files.items + first, end - first)));
        }
        LL_PUSH(arena, lines, line);
    }
    *out = listing_of(arena, lines.items, lines.count);
    return ll_arena_status(arena);
}

static ll_status find_packages(const char **out, ll_arena *arena, const char *folder)
{
    static const char *const places[] = {"", "lib/python*/site-packages/", "lib/python*/dist-packages/",
                                         "Lib/site-packages/"};
    ll_buffer escaped = {.arena = arena};
    for (const char *at = folder; *at; at++)
        ll_buffer_printf(&escaped, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
    for (size_t i = 0; i < LL_COUNT(places); i++) {
        glob_t found;
        if (glob(ll_format(arena, "%s/%svllm/__init__.py", ll_buffer_text(&escaped), places[i]), 0, NULL, &found) != 0)
            continue;
        *out = ll_copy(arena, found.gl_pathv[0], strlen(found.gl_pathv[0]) - strlen("/vllm/__init__.py"));
        globfree(&found);
        return LL_OK;
    }
    return ll_fail(LL_EINVALID,
                   "%s is not a virtual environment or a site-packages folder with vllm in it; for an editable or "
                   "system-wide install, use loadline-probe runtime --python PATH",
                   folder);
}

/* A line of a .pth file that is no comment or import names a folder for the import path. */
static void note_paths(ll_installation *installation, const tree *all, const char *name, const char *text)
{
    ll_strings lines = ll_split(all->arena, text, "\r\n");
    LL_EACH (line, lines) {
        const char *root = NULL, *folder = ll_path_join(all->arena, all->root, ll_trim(all->arena, *line));
        if (**line != '#' && ll_is_folder(folder) && ll_path_resolve(&folder, all->arena, folder) == LL_OK &&
            ll_path_resolve(&root, all->arena, all->root) == LL_OK &&
            !ll_starts_with(ll_format(all->arena, "%s/", folder), ll_format(all->arena, "%s/", root)))
            installation->outside = ll_format(all->arena, "%s adds %s to the import path", name, folder);
    }
}

static void note_system_packages(ll_installation *installation, const tree *all)
{
    ll_span text;
    if (ll_file_read(&text, all->arena, ll_path_join(all->arena, all->root, "../../../pyvenv.cfg"), LL_MIB) == LL_OK &&
        strcasestr(text.data, "include-system-site-packages = true"))
        installation->outside = "it includes the system's site-packages";
}

static ll_status read_hooks(ll_installation *installation, const tree *all)
{
    LL_EACH (file, all->files) {
        if (fnmatch("*.pth", file->name, FNM_PATHNAME) != 0 &&
            fnmatch("*/entry_points.txt", file->name, FNM_PATHNAME) != 0)
            continue;
        ll_span text;
        LL_TRY(ll_file_read(&text, all->arena, ll_path_join(all->arena, all->root, file->name), 16 * LL_MIB));
        ll_installation_add_hooks(installation, all->arena, printable(all->arena, file->name), text.data);
        if (!ll_ends_with(file->name, ".pth"))
            continue;
        note_paths(installation, all, file->name, text.data);
        /* That folder may have hooks of its own, which only a probe would see. */
        if (strstr(text.data, "addsitedir") && !ll_strings_have(&installation->hooks, file->name))
            LL_PUSH(all->arena, installation->hooks, printable(all->arena, file->name));
    }
    LL_SORT(installation->hooks, ll_compare_strings);
    return ll_arena_status(all->arena);
}

ll_status ll_installation_read(ll_installation *out, ll_arena *arena, const char *folder)
{
    tree all = {.arena = arena};
    ll_strings entries;
    ll_span listing;
    LL_TRY(find_packages(&all.root, arena, folder));
    LL_TRY(ll_list_folder(&entries, arena, all.root));
    LL_EACH (entry, entries)
        LL_TRY(walk(&all, *entry, NULL));
    LL_TRY(ll_parallel(arena, all.files.count, 0, digest_file, &all));
    LL_TRY(summarize(&listing, arena, &all.files));
    LL_TRY(ll_installation_parse(out, arena, listing));
    note_system_packages(out, &all);
    return read_hooks(out, &all);
}
