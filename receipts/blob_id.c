#include "receipts/blob_id.h"

#include "receipts/digest.h"

#include <ctype.h>
#include <openssl/evp.h>
#include <stdio.h>

ll_status ll_blob_id_of(ll_blob_id *out, ll_span bytes)
{
    char header[sizeof "blob 18446744073709551615"];
    unsigned char raw[LL_BLOB_ID_LENGTH / 2];
    size_t header_size = (size_t)snprintf(header, sizeof header, "blob %zu", bytes.size) + 1; /* with its NUL */
    EVP_MD_CTX *hash = EVP_MD_CTX_new();
    bool hashed = hash && EVP_DigestInit_ex(hash, EVP_sha1(), NULL) == 1 &&
                  EVP_DigestUpdate(hash, header, header_size) == 1 &&
                  EVP_DigestUpdate(hash, bytes.data, bytes.size) == 1 && EVP_DigestFinal_ex(hash, raw, NULL) == 1;
    EVP_MD_CTX_free(hash);
    if (!hashed)
        return ll_fail(LL_ERROR, "OpenSSL could not compute a SHA-1 digest");
    for (size_t i = 0; i < sizeof raw; i++)
        snprintf(out->hex + 2 * i, 3, "%02x", raw[i]);
    return LL_OK;
}

ll_blob_id ll_blob_id_read(const char *text)
{
    ll_blob_id id = {{0}};
    if (text && ll_is_hex(text, LL_BLOB_ID_LENGTH, LL_BLOB_ID_LENGTH))
        for (size_t i = 0; i < LL_BLOB_ID_LENGTH; i++)
            id.hex[i] = (char)tolower((unsigned char)text[i]);
    return id;
}
