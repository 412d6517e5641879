#include "receipts/digest.h"

#include "base/text.h"

#include <ctype.h>
#include <openssl/evp.h>
#include <string.h>

ll_status ll_digest_of(ll_digest *out, ll_span bytes)
{
    static const char digits[] = "0123456789abcdef";
    unsigned char raw[LL_DIGEST_LENGTH / 2];
    if (EVP_Digest(bytes.data, bytes.size, raw, NULL, EVP_sha256(), NULL) != 1)
        return ll_fail(LL_ERROR, "OpenSSL could not compute a SHA-256 digest");
    for (size_t i = 0; i < sizeof raw; i++) {
        out->hex[2 * i] = digits[raw[i] >> 4];
        out->hex[2 * i + 1] = digits[raw[i] & 15];
    }
    out->hex[LL_DIGEST_LENGTH] = '\0';
    return LL_OK;
}

bool ll_is_hex(const char *text, size_t shortest, size_t longest)
{
    size_t length = strspn(text, "0123456789abcdefABCDEF");
    return !text[length] && length >= shortest && length <= longest;
}

ll_status ll_digest_parse(ll_digest *out, const char *text)
{
    const char *hex = ll_starts_with(text, "sha256:") ? text + strlen("sha256:") : text;
    if (!ll_is_hex(hex, LL_DIGEST_LENGTH, LL_DIGEST_LENGTH))
        return ll_fail(LL_EINVALID, "'%s' is not a SHA-256 digest of 64 hex digits", text);
    for (size_t i = 0; i <= LL_DIGEST_LENGTH; i++)
        out->hex[i] = (char)tolower((unsigned char)hex[i]);
    return LL_OK;
}

bool ll_digest_is_set(const ll_digest *digest)
{
    return digest->hex[0] != '\0';
}

bool ll_digest_same(const ll_digest *a, const ll_digest *b)
{
    return ll_digest_is_set(a) && ll_digest_compare(a, b) == 0;
}

int ll_digest_compare(const void *a, const void *b)
{
    return strcmp(((const ll_digest *)a)->hex, ((const ll_digest *)b)->hex);
}

void ll_digests_add(ll_digests *list, ll_arena *arena, const ll_digest *digest)
{
    LL_EACH (known, *list)
        if (ll_digest_same(known, digest))
            return;
    if (ll_digest_is_set(digest))
        LL_PUSH(arena, *list, *digest);
    LL_SORT(*list, ll_digest_compare);
}
