/* Ed25519 has one DER form for each kind of key, so PEM is read here: OpenSSL's decoders take longer to start than a
 * whole repeated check. */
#include "receipts/key.h"

#include "base/text.h"
#include "receipts/base64.h"

#include <limits.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <string.h>

#define LITERAL(text)         \
    {                         \
        text, sizeof text - 1 \
    }

static const ll_span private_prefix = LITERAL("\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20");
static const ll_span public_prefix = LITERAL("\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00");
static const ll_span ssh_prefix = LITERAL("\0\0\0\x0bssh-ed25519\0\0\0\x20");

struct ll_key {
    unsigned char seed[LL_KEY_SIZE];
    ll_public_key public;
    EVP_PKEY *handle;
};

static void release(void *thing)
{
    ll_key *key = thing;
    EVP_PKEY_free(key->handle);
    OPENSSL_cleanse(key->seed, sizeof key->seed);
}

static ll_status from_seed(ll_key **out, ll_arena *arena, unsigned char *seed)
{
    size_t size = LL_KEY_SIZE;
    ll_key *key = ll_arena_alloc(arena, 1, sizeof *key);
    if (key)
        memcpy(key->seed, seed, LL_KEY_SIZE);
    OPENSSL_cleanse(seed, LL_KEY_SIZE);
    if (!key)
        return ll_fail_memory();
    LL_TRY(ll_arena_adopt(arena, key, release));
    key->handle = EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, key->seed, LL_KEY_SIZE);
    if (!key->handle || EVP_PKEY_get_raw_public_key(key->handle, key->public.bytes, &size) != 1)
        return ll_fail(LL_ERROR, "OpenSSL could not load an Ed25519 key");
    *out = key;
    return LL_OK;
}

ll_status ll_key_generate(ll_key **out, ll_arena *arena)
{
    unsigned char seed[LL_KEY_SIZE];
    if (RAND_priv_bytes(seed, sizeof seed) != 1)
        return ll_fail(LL_ERROR, "OpenSSL has no source of randomness");
    return from_seed(out, arena, seed);
}

/* What people hand over in its place. */
static const char *hint_for(const char *text, const char *wanted)
{
    if (strstr(text, "ENCRYPTED"))
        return "it has a passphrase, which `openssl pkey -in FILE` removes";
    if (strstr(text, "OPENSSH") || strstr(text, "ssh-"))
        return "it is in OpenSSH's form; `loadline key new` makes one";
    if (ll_equal(wanted, "private") && strstr(text, "PUBLIC KEY"))
        return "it is a public key; give the .key file";
    if (ll_equal(wanted, "public") && strstr(text, "PRIVATE KEY"))
        return "it is a private key, which must not be shared; give the .pub file";
    return strstr(text, "-----END") ? "it is damaged, or of another algorithm; `loadline key new` makes one"
                                    : "it may be cut short";
}

/* PEM allows any text around its block, such as a comment or the quotes of an environment file. */
static const char *inside_armour(ll_arena *arena, const char *text)
{
    const char *begin = strstr(text, "-----BEGIN");
    const char *body = begin ? strstr(begin + strlen("-----BEGIN"), "-----") : NULL;
    const char *end = body ? strstr(body + strlen("-----"), "-----") : NULL;
    if (!end)
        return text;
    body += strlen("-----");
    return strstr(end, "-----BEGIN") ? NULL : ll_copy(arena, body, (size_t)(end - body));
}

static ll_status unwrap(unsigned char *out, ll_arena *arena, const char *text, ll_span prefix, const char *what)
{
    ll_buffer body = {.arena = arena};
    ll_span der;
    const char *at = inside_armour(arena, text);
    if (!at)
        return ll_fail(LL_EINVALID, "it holds several PEM blocks; give the one %s key alone", what);
    /* A CI variable often has its line breaks turned into blanks, or spelled out. */
    for (; *at; at++) {
        if (ll_starts_with(at, "\\n") || ll_starts_with(at, "\\r"))
            at++;
        else if (!strchr(" \t\r\n", *at))
            ll_buffer_add(&body, at, 1);
    }
    if (ll_base64_decode(&der, arena, ll_buffer_text(&body)) != LL_OK || der.size != prefix.size + LL_KEY_SIZE ||
        memcmp(der.data, prefix.data, prefix.size) != 0)
        return ll_fail(LL_EINVALID, "not an Ed25519 %s key in PEM form: %s", what, hint_for(text, what));
    memcpy(out, der.data + prefix.size, LL_KEY_SIZE);
    return LL_OK;
}

static ll_span prefixed(ll_arena *arena, ll_span prefix, const unsigned char *bytes)
{
    ll_buffer joined = {.arena = arena};
    ll_buffer_add(&joined, prefix.data, prefix.size);
    ll_buffer_add(&joined, bytes, LL_KEY_SIZE);
    return ll_buffer_span(&joined);
}

ll_status ll_key_parse(ll_key **out, ll_arena *arena, const char *pem)
{
    unsigned char seed[LL_KEY_SIZE];
    LL_TRY(unwrap(seed, arena, pem, private_prefix, "private"));
    return from_seed(out, arena, seed);
}

const char *ll_key_pem(ll_arena *arena, const ll_key *key)
{
    return ll_format(arena, "-----BEGIN PRIVATE KEY-----\n%s\n-----END PRIVATE KEY-----\n",
                     ll_base64_encode(arena, prefixed(arena, private_prefix, key->seed)));
}

const ll_public_key *ll_key_public(const ll_key *key)
{
    return &key->public;
}

ll_status ll_key_sign(ll_span *out, ll_arena *arena, const ll_key *key, ll_span message)
{
    size_t size = LL_SIGNATURE_SIZE;
    unsigned char *signature = ll_arena_alloc(arena, size, 1);
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool signed_ = signature && context && EVP_DigestSignInit(context, NULL, NULL, NULL, key->handle) == 1 &&
                   EVP_DigestSign(context, signature, &size, (const unsigned char *)message.data, message.size) == 1;
    EVP_MD_CTX_free(context);
    *out = (ll_span){(const char *)signature, size};
    return signed_ ? LL_OK : ll_fail(LL_ERROR, "OpenSSL could not sign");
}

ll_status ll_public_key_parse(ll_public_key *out, ll_arena *arena, const char *text)
{
    *out = (ll_public_key){.prepared = NULL};
    return unwrap(out->bytes, arena, text, public_prefix, "public");
}

const char *ll_public_key_line(ll_arena *arena, const ll_public_key *key)
{
    return ll_base64_encode(arena, prefixed(arena, public_prefix, key->bytes));
}

const char *ll_public_key_pem(ll_arena *arena, const ll_public_key *key)
{
    return ll_format(arena, "-----BEGIN PUBLIC KEY-----\n%s\n-----END PUBLIC KEY-----\n",
                     ll_public_key_line(arena, key));
}

ll_status ll_public_key_id(const char **out, ll_arena *arena, const ll_public_key *key)
{
    unsigned char digest[32];
    ll_span wire = prefixed(arena, ssh_prefix, key->bytes);
    if (EVP_Digest(wire.data, wire.size, digest, NULL, EVP_sha256(), NULL) != 1)
        return ll_fail(LL_ERROR, "OpenSSL could not compute a key id");
    const char *text = ll_base64_encode(arena, (ll_span){(const char *)digest, sizeof digest});
    *out = ll_format(arena, "SHA256:%.*s", (int)strcspn(text, "="), text);
    return ll_arena_status(arena);
}

ll_status ll_public_key_digest(ll_digest *out, const ll_public_key *key)
{
    return ll_digest_of(out, (ll_span){(const char *)key->bytes, LL_KEY_SIZE});
}

bool ll_public_key_same(const ll_public_key *a, const ll_public_key *b)
{
    return memcmp(a->bytes, b->bytes, LL_KEY_SIZE) == 0;
}

static EVP_MD_CTX *begin_verifying(const ll_public_key *key)
{
    EVP_PKEY *handle = EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, NULL, key->bytes, LL_KEY_SIZE);
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool begun = handle && context && EVP_DigestVerifyInit(context, NULL, NULL, NULL, handle) == 1;
    EVP_PKEY_free(handle);
    if (!begun)
        EVP_MD_CTX_free(context);
    return begun ? context : NULL;
}

static void release_context(void *context)
{
    EVP_MD_CTX_free(context);
}

ll_status ll_public_key_prepare(ll_public_key *key, ll_arena *arena)
{
    EVP_MD_CTX *context = begin_verifying(key);
    LL_TRY(context ? ll_arena_adopt(arena, context, release_context)
                   : ll_fail(LL_ERROR, "OpenSSL could not load an Ed25519 key"));
    key->prepared = context;
    return LL_OK;
}

static bool verify(const ll_public_key *key, ll_span message, ll_span signature)
{
    EVP_MD_CTX *context = key->prepared ? EVP_MD_CTX_new() : begin_verifying(key);
    bool verified = context && (!key->prepared || EVP_MD_CTX_copy_ex(context, key->prepared) == 1) &&
                    EVP_DigestVerify(context, (const unsigned char *)signature.data, signature.size,
                                     (const unsigned char *)message.data, message.size) == 1;
    EVP_MD_CTX_free(context);
    return verified;
}

/*
 * Verifying is most of a warm check's time, and its result never changes. So each thread keeps the digests of its last
 * successes, each of a key, a signature and a message together.
 */
bool ll_public_key_verifies(const ll_public_key *key, ll_span message, ll_span signature)
{
    static _Thread_local unsigned char verified[UCHAR_MAX + 1][LL_DIGEST_LENGTH / 2];
    unsigned char digest[sizeof *verified];
    const ll_span parts[] = {{(const char *)key->bytes, sizeof key->bytes},
                             {(const char *)&signature.size, sizeof signature.size},
                             signature,
                             message};
    if (ll_sha256(digest, parts, LL_COUNT(parts)) != LL_OK)
        return false;
    if (memcmp(verified[*digest], digest, sizeof digest) == 0)
        return true;
    if (!verify(key, message, signature))
        return false;
    memcpy(verified[*digest], digest, sizeof digest);
    return true;
}
