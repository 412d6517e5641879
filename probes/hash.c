#include "probes/hash.h"

#include "base/file.h"
#include "base/system.h"

#include <fcntl.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <unistd.h>

ll_status ll_file_digest(ll_digest *out, const char *path, const ll_hash_meter *meter)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return ll_file_error("open", path);
    ll_expect_sequential_reads(descriptor);
    unsigned char block[1 << 17];
    EVP_MD_CTX *hash = EVP_MD_CTX_new();
    bool hashing = hash && EVP_DigestInit_ex(hash, EVP_sha256(), NULL) == 1;
    ssize_t got = 0;
    while (hashing && (got = read(descriptor, block, sizeof block)) > 0) {
        hashing = EVP_DigestUpdate(hash, block, (size_t)got) == 1;
        hashing &= !meter || meter->count(meter->context, (size_t)got);
    }
    ll_status status = got < 0 ? ll_file_error("read", path) : LL_OK;
    if (status == LL_OK && !(hashing && EVP_DigestFinal_ex(hash, block, NULL) == 1))
        status = ll_fail(LL_ERROR, "cannot compute the SHA-256 of %s", path);
    for (size_t i = 0; status == LL_OK && i < LL_DIGEST_LENGTH / 2; i++)
        snprintf(out->hex + 2 * i, 3, "%02x", block[i]);
    EVP_MD_CTX_free(hash);
    close(descriptor);
    return status;
}
