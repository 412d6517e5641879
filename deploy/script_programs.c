#include "deploy/script_programs.h"

#include "base/file.h"

#include <string.h>

#define ENGINE_WORDS                                                                                               \
    "*vllm[[:space:]]serve* *vllm[./]entrypoints* dynamo.vllm --tensor[-_]parallel[-_]size* -tp -tp=* "            \
    "--pipeline[-_]parallel[-_]size* --max[-_]model[-_]len* --gpu[-_]memory[-_]utilization* --served-model-name* " \
    "--enforce-eager --max-num-seqs* --max-num-batched-tokens* --kv-cache-dtype* --enable-prefix-caching "         \
    "--enable-expert-parallel --enable-auto-tool-choice"

static bool is(ll_arena *arena, const ll_strings *words, size_t at, const char *names)
{
    return at < words->count && ll_matches_any(arena, ll_path_name(words->items[at]), names);
}

bool ll_program_installs(ll_arena *arena, const ll_strings *words)
{
    if (is(arena, words, 0, "python python3*") && ll_strings_have(words, "-c"))
        return ll_matches_any(arena, ll_join(arena, words, " "), "*[!a-z]pip[!a-z]*install[!a-z]*");
    return is(arena, words, 0, "pip pip3* uv conda mamba micromamba setup.py") &&
           (ll_strings_have(words, "install") || ll_strings_have(words, "uninstall") ||
            is(arena, words, 1, "sync add"));
}

bool ll_program_installs_system_packages(ll_arena *arena, const ll_strings *words)
{
    return is(arena, words, 0, "apt apt-get dnf microdnf yum") &&
           (ll_strings_have(words, "install") || ll_strings_have(words, "upgrade"));
}

bool ll_program_patches(ll_arena *arena, const ll_strings *words, const char *directory)
{
    if (!is(arena, words, 0, "cp mv ln rm sed tar"))
        return is(arena, words, 0, "patch") || (is(arena, words, 0, "git") && is(arena, words, 1, "apply"));
    const char *line = ll_join(arena, words, " ");
    return strstr(line, "site-packages") || strstr(line, "dist-packages") ||
           (directory && strstr(directory, "-packages"));
}

bool ll_program_brings_code(ll_arena *arena, const ll_strings *words)
{
    return is(arena, words, 0, "uvx pipx") ||
           (is(arena, words, 0, "uv") &&
            (is(arena, words, 1, "tool") || strstr(ll_join(arena, words, " "), " --with")));
}

bool ll_word_suggests_engine(ll_arena *arena, const char *word)
{
    return ll_matches_any(arena, word, ENGINE_WORDS);
}
