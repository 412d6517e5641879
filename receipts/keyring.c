#include "receipts/keyring.h"

#include "base/file.h"

enum {
    KEY_FILE_LIMIT = 16384
};

const char *const ll_own_key_names[2] = {"author", "probe"};
const char *const ll_key_variables[2] = {"LOADLINE_AUTHOR_KEY", "LOADLINE_PROBE_KEY"};

ll_status ll_keyring_path(const char **out, ll_arena *arena, ll_own_key which, const char *ending)
{
    LL_TRY_IN(ll_xdg_folder(out, arena, "XDG_CONFIG_HOME", ".config"), "no folder for the signing keys");
    *out = ll_format(arena, "%s/loadline/%s.%s", *out, ll_own_key_names[which], ending);
    return LL_OK;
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
    const char *path = NULL, *pem = ll_env(ll_key_variables[which]);
    if (pem)
        return ll_key_parse(out, arena, pem) == LL_OK ? LL_OK : ll_wrap(LL_EINVALID, "%s", ll_key_variables[which]);
    LL_TRY(ll_keyring_path(&path, arena, which, "key"));
    return ll_key_read(out, arena, path);
}

ll_status ll_keyring_ensure(ll_key **out, ll_arena *arena, ll_own_key which)
{
    const char *path = NULL;
    ll_key *fresh = NULL;
    ll_status status = ll_keyring_load(out, arena, which);
    if (status != LL_ENOTFOUND)
        return status;
    LL_TRY(ll_keyring_path(&path, arena, which, "key"));
    LL_TRY_IN(ll_make_folders(arena, ll_path_folder(arena, path), 0700), "no signing key in %s, nor a place for one",
              ll_key_variables[which]);
    LL_TRY(ll_key_generate(&fresh, arena));
    /* Of two first runs at once one key wins, so read back the one that did. */
    LL_TRY(ll_file_write(arena, path, ll_span_of(ll_key_pem(arena, fresh)), 0600, LL_FILE_KEEP));
    LL_TRY(ll_keyring_load(out, arena, which));
    LL_TRY(ll_keyring_path(&path, arena, which, "pub"));
    return ll_file_write(arena, path, ll_span_of(ll_public_key_pem(arena, ll_key_public(*out))), 0644, LL_FILE_REPLACE);
}
