/*
 * A Python installation's files. Their digest is that of a listing, sorted by name, as sha256sum would print it:
 *
 *     DIGEST  sitecustomize.py       a file at the top
 *     DIGEST  torch/                 a folder at the top: the digest of the same listing of the files in it
 *     DIGEST  vllm/envs.py           each of vLLM's own files
 *
 * Caches of byte code are left out, and so are an installer's notes of where and how it ran. The probe's script
 * installed.py writes the same listing from inside a runtime.
 */
#ifndef LL_PROBES_RUNTIME_INSTALLED_H
#define LL_PROBES_RUNTIME_INSTALLED_H

#include "receipts/runtime.h"

typedef struct {
    const char *name;
    ll_digest digest;
} ll_installed_file;

typedef LL_LIST(ll_installed_file) ll_installed_files;

typedef struct {
    ll_carrier listing; /* its id is the digest of the installed files */
    ll_installed_files files;
    ll_digest python_source; /* see ll_runtime_fact */
    const char *version;     /* vLLM's, or NULL */
    ll_strings hooks;        /* code that runs at start-up, and may change vLLM */
    ll_strings stock_hooks;  /* the same, of vLLM's own requirements and of tools that leave it alone */
    const char *outside;     /* from ll_installation_read: how its Python imports code that was not read; or NULL */
} ll_installation;

/* Reads a virtual environment or a site-packages folder, and runs nothing in it. */
ll_status ll_installation_read(ll_installation *out, ll_arena *arena, const char *folder);
ll_status ll_installation_parse(ll_installation *out, ll_arena *arena, ll_span listing);
/* Takes in what a .pth file or an entry_points.txt starts. */
void ll_installation_add_hooks(ll_installation *installation, ll_arena *arena, const char *name, const char *text);
/* Whether it is a Python file that vLLM's repository holds, and not one that a build generates or fetches. */
bool ll_is_vllm_source(const char *name);
/* Fills in what the files say of a runtime. */
void ll_installation_describe(ll_runtime_fact *fact, const ll_installation *installation);

#endif
