#include "receipts/digest.h"

#include "base/text.h"

#include <ctype.h>
#include <openssl/evp.h>
#include <string.h>

/* OpenSSL looks an algorithm up by name on every call, under a lock, unless it is fetched once. */
static EVP_MD *sha256;

static void fetch_sha256(void)
{
    sha256 = EVP_MD_fetch(NULL, "SHA256", NULL);
}

static EVP_MD_CTX *begin(void)
{
    static CRYPTO_ONCE once = CRYPTO_ONCE_STATIC_INIT;
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    if (context && CRYPTO_THREAD_run_once(&once, fetch_sha256) && EVP_DigestInit_ex(context, sha256, NULL) == 1)
        return context;
    EVP_MD_CTX_free(context);
    return NULL;
}

static ll_status finish(unsigned char *out, EVP_MD_CTX *context, bool hashed)
{
    hashed = hashed && EVP_DigestFinal_ex(context, out, NULL) == 1;
    EVP_MD_CTX_free(context);
    return hashed ? LL_OK : ll_fail(LL_ERROR, "OpenSSL could not compute a SHA-256 digest");
}

ll_status ll_sha256(unsigned char *out, const ll_span *parts, size_t count)
{
    EVP_MD_CTX *context = begin();
    bool hashed = context != NULL;
    for (size_t i = 0; hashed && i < count; i++)
        hashed = EVP_DigestUpdate(context, parts[i].data, parts[i].size) == 1;
    return finish(out, context, hashed);
}

static void spell(ll_digest *out, const unsigned char *raw)
{
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < LL_DIGEST_LENGTH / 2; i++) {
        out->hex[2 * i] = digits[raw[i] >> 4];
        out->hex[2 * i + 1] = digits[raw[i] & 15];
    }
    out->hex[LL_DIGEST_LENGTH] = '\0';
}

ll_status ll_digest_of(ll_digest *out, ll_span bytes)
{
    unsigned char raw[LL_DIGEST_LENGTH / 2];
    LL_TRY(ll_sha256(raw, &bytes, 1));
    spell(out, raw);
    return LL_OK;
}

ll_status ll_digest_of_parts(ll_digest *out, ll_part_source next, void *context)
{
    unsigned char raw[LL_DIGEST_LENGTH / 2];
    EVP_MD_CTX *hasher = begin();
    bool hashed = hasher != NULL;
    ll_span part;
    while (hashed && next(&part, context))
        hashed = EVP_DigestUpdate(hasher, part.data, part.size) == 1;
    LL_TRY(finish(raw, hasher, hashed));
    spell(out, raw);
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

/* Where it is, or else where it belongs. */
static size_t place_of(const ll_digests *list, const ll_digest *digest)
{
    size_t low = 0;
    for (size_t high = list->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (ll_digest_compare(&list->items[middle], digest) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool ll_digests_have(const ll_digests *list, const ll_digest *digest)
{
    size_t place = place_of(list, digest);
    return place < list->count && ll_digest_same(&list->items[place], digest);
}

void ll_digests_add(ll_digests *list, ll_arena *arena, const ll_digest *digest)
{
    ll_digest added = *digest;
    size_t place = place_of(list, digest), before = list->count;
    if (!ll_digest_is_set(digest) || ll_digests_have(list, digest))
        return;
    LL_PUSH(arena, *list, added);
    if (list->count == before)
        return;
    memmove(&list->items[place + 1], &list->items[place], (before - place) * sizeof added);
    list->items[place] = added;
}

void ll_digests_sort(ll_digests *list)
{
    size_t kept = 0;
    LL_SORT(*list, ll_digest_compare);
    LL_EACH (digest, *list)
        if (!kept || ll_digest_compare(digest, &list->items[kept - 1]) != 0)
            list->items[kept++] = *digest;
    list->count = kept;
}
