#include "base/file.h"
#include "cli/load/commands.h"
#include "receipts/keyring.h"

static ll_status run(ll_call *call)
{
    const char *variable = ll_key_variables[LL_PROBE_KEY], *path = NULL;
    ll_key *key = NULL;
    if (ll_call_flag(call, "key") || ll_call_flag(call, "out"))
        return ll_fail(LL_EUSAGE, "key takes neither --key nor --out");
    if (ll_env(variable))
        return ll_fail(LL_ERROR, "the key is in %s and in no file; pipe that variable into the container", variable);
    LL_TRY(ll_keyring_ensure(&key, call->arena, LL_PROBE_KEY));
    LL_TRY(ll_keyring_path(&path, call->arena, LL_PROBE_KEY, "key"));
    if (call->json)
        return ll_call_print_json(call, json_pack("{so}", "path", ll_json_text(path)));
    ll_buffer_printf(&call->out, "%s\n", path);
    return LL_OK;
}

const ll_command ll_key_path_command = {
    .name = "key",
    .usage = "",
    .summary = "print the path of your probe key, and make the key if there is none",
    .about =
        "A launch in a container takes the key on standard input: docker run -i ... --key - < \"$(loadline-load key)\"",
    .flags = (const ll_flag[]){{0}},
    .run = run,
};
