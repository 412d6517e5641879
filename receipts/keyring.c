#include "receipts/keyring.h"

#include "base/file.h"

enum {
    KEY_FILE_LIMIT = 16384
};

ll_status ll_keyring_folder(const char **out, ll_arena *arena)
{
    LL_TRY_IN(ll_xdg_folder(out, arena, "XDG_CONFIG_HOME", ".config"), "no folder for the signing keys");
    *out = ll_path_join(arena, *out, "loadline");
    return LL_OK;
}

static const char *path_of(ll_arena *arena, const char *folder, ll_own_key which, const char *ending)
{
    return ll_format(arena, "%s/%s.%s", folder, which == LL_PROBE_KEY ? "probe" : "author", ending);
}

ll_status ll_key_read(ll_key **out, ll_arena *arena, const char *path)
{
    ll_span pem;
    LL_TRY(ll_file_read_text(&pem, arena, path, KEY_FILE_LIMIT));
    LL_TRY_IN(ll_key_parse(out, arena, pem.data), "%s", path);
    return LL_OK;
}

ll_status ll_keyring_load(ll_key **out, ll_arena *arena, ll_own_key which)
{
    const char *folder = NULL;
    LL_TRY(ll_keyring_folder(&folder, arena));
    return ll_key_read(out, arena, path_of(arena, folder, which, "key"));
}

ll_status ll_keyring_ensure(ll_key **out, ll_arena *arena, ll_own_key which)
{
    const char *folder = NULL;
    ll_key *fresh = NULL;
    ll_status status = ll_keyring_load(out, arena, which);
    if (status != LL_ENOTFOUND)
        return status;
    LL_TRY(ll_keyring_folder(&folder, arena));
    LL_TRY(ll_make_folders(arena, folder, 0700));
    LL_TRY(ll_key_generate(&fresh, arena));
    /* Of two first runs at once one key wins, so read back the one that did. */
    LL_TRY(ll_file_write(arena, path_of(arena, folder, which, "key"), ll_span_of(ll_key_pem(arena, fresh)), 0600,
                         LL_FILE_KEEP));
    LL_TRY(ll_keyring_load(out, arena, which));
    return ll_file_write(arena, path_of(arena, folder, which, "pub"),
                         ll_span_of(ll_public_key_pem(arena, ll_key_public(*out))), 0644, LL_FILE_REPLACE);
}
