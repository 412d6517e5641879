#include "receipts/base64.h"

#include <limits.h>
#include <openssl/evp.h>
#include <string.h>

const char *ll_base64_encode(ll_arena *arena, ll_span bytes)
{
    unsigned char *text = ll_arena_alloc(arena, bytes.size > INT_MAX / 2 ? SIZE_MAX : bytes.size / 3 + 2, 4);
    if (!text)
        return "";
    EVP_EncodeBlock(text, (const unsigned char *)bytes.data, (int)bytes.size);
    return (const char *)text;
}

/* -1 for a character of neither alphabet. */
static int value_of(char digit)
{
    if (digit >= 'A' && digit <= 'Z')
        return digit - 'A';
    if (digit >= 'a' && digit <= 'z')
        return digit - 'a' + 26;
    if (digit >= '0' && digit <= '9')
        return digit - '0' + 52;
    return digit == '+' || digit == '-' ? 62 : digit == '/' || digit == '_' ? 63 : -1;
}

/* OpenSSL's decoder knows one alphabet, and counts padding as data. */
ll_status ll_base64_decode(ll_span *out, ll_arena *arena, const char *text)
{
    size_t length = strcspn(text, "="), padding = strlen(text + length), size = 0;
    char *bytes = ll_arena_alloc(arena, length + 1, 1);
    if (!bytes)
        return ll_fail_memory();
    if (length % 4 == 1 || padding > 2 || strspn(text + length, "=") != padding)
        return ll_fail(LL_EINVALID, "not base64: wrong length or padding");
    unsigned held = 0, bits = 0;
    for (size_t i = 0; i < length; i++) {
        int value = value_of(text[i]);
        if (value < 0)
            return ll_fail(LL_EINVALID, "not base64 at character %zu", i + 1);
        held = (held << 6 | (unsigned)value) & 0xFFFF;
        bits += 6;
        if (bits >= 8) {
            bits -= 8;
            bytes[size++] = (char)(held >> bits);
        }
    }
    *out = (ll_span){bytes, size};
    return LL_OK;
}
