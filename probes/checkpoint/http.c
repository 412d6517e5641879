#include "probes/checkpoint/http.h"

#include "base/caller.h"
#include "base/file.h"
#include "base/library.h"
#include "base/text.h"
#include "probes/checkpoint/http_proxy.h"
#include "probes/checkpoint/url.h"

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <inttypes.h>
#include <pthread.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum {
    MOST_REDIRECTS = 10,
    MOST_RETRIES = 5,
    LONGEST_BACKOFF = 8,
    LONGEST_WAIT = 310,
    LARGEST_REPLY = 32 << 20,
    LARGEST_HEADERS = 1 << 20,
    SLOWEST_BYTES_PER_SECOND = 1024, /* a reply that stays below this for the whole time-out has stalled */
    MOST_STALLS = 2,
    MOST_HANDLES = 16
};

/* libcurl brings some thirty libraries with it, which a check on local files has no use for. */
// clang-format off
#define CURL_FUNCTIONS(X) \
    X(global_init) X(easy_init) X(easy_cleanup) X(easy_reset) X(easy_setopt) X(easy_perform) X(easy_getinfo) \
    X(easy_strerror) X(slist_append) X(slist_free_all)
// clang-format on
#define MEMBER(name) __typeof__(&curl_##name) name;
#define SYMBOL(name) {"curl_" #name, offsetof(curl_api, name)},
#define LINKED(name) curl_##name,

typedef struct {
    CURL_FUNCTIONS(MEMBER)
} curl_api;

/* A wheel links a small libcurl of its own. Any other build opens the system's. */
#ifdef LL_STATIC_CURL
static const bool is_linked = true;
static curl_api curl = {CURL_FUNCTIONS(LINKED)};
#else
static const bool is_linked = false;
static curl_api curl;
#endif

struct ll_http {
    ll_http_options options;
    const char *certificates; /* a file of them, or NULL for libcurl's own choice */
    pthread_mutex_t lock;
    CURL *idle[MOST_HANDLES]; /* kept for their open connections */
    size_t idle_count;
};

typedef struct {
    ll_http *http;
    CURL *handle;
    ll_range range;
    ll_buffer headers, body;
    uint64_t header_bytes, received;
    bool satisfied; /* we have all of the range */
    bool stalled;
    const char *redirect;
} transfer;

static void release(void *thing)
{
    ll_http *http = thing;
    while (http->idle_count)
        curl.easy_cleanup(http->idle[--http->idle_count]);
    pthread_mutex_destroy(&http->lock);
}

/* Once for the process, since curl_global_init is not thread-safe before libcurl 7.84. */
static ll_status start_curl(void)
{
    static const ll_symbol symbols[] = {CURL_FUNCTIONS(SYMBOL)};
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static bool started;
    ll_status status = LL_OK;
    pthread_mutex_lock(&lock);
    if (started)
        goto done;
    if (!is_linked && ll_library_bind(&curl, "libcurl.so.4 libcurl-gnutls.so.4", symbols, LL_COUNT(symbols)) != LL_OK)
        LL_STEP(ll_wrap(LL_EUNREACHABLE, "the Hub needs libcurl"));
    if (curl.global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        LL_STEP(ll_fail(LL_ERROR, "libcurl could not start"));
    started = true;
done:
    pthread_mutex_unlock(&lock);
    return status;
}

static const char *find_certificates(void)
{
    /* The Hub's client reads the first since its version 1, and the other two before it. */
    static const char *const variables[] = {"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"};
    /* The system's libcurl knows where they are. Ours runs on any distribution. */
    static const char *const files[] = {
        "/etc/ssl/certs/ca-certificates.crt",                /* Debian, Ubuntu, Alpine, Arch */
        "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* RHEL, Fedora, Amazon Linux */
        "/etc/pki/tls/certs/ca-bundle.crt",                  /* the same, by its older name */
        "/etc/ssl/ca-bundle.pem",                            /* SUSE */
        "/etc/ssl/cert.pem",                                 /* Alpine's smallest images */
    };
    for (size_t i = 0; i < LL_COUNT(variables); i++)
        if (ll_env(variables[i]))
            return ll_env(variables[i]);
    for (size_t i = 0; is_linked && i < LL_COUNT(files); i++)
        if (ll_exists(files[i]))
            return files[i];
    return NULL;
}

ll_status ll_http_new(ll_http **out, ll_arena *arena, const ll_http_options *options)
{
    LL_TRY(start_curl());
    ll_http *http = ll_arena_alloc(arena, 1, sizeof *http);
    if (!http || pthread_mutex_init(&http->lock, NULL) != 0)
        return ll_fail_memory();
    http->certificates = find_certificates();
    http->options = *options;
    *out = http;
    return ll_arena_adopt(arena, http, release);
}

static CURL *take_handle(ll_http *http)
{
    pthread_mutex_lock(&http->lock);
    CURL *handle = http->idle_count ? http->idle[--http->idle_count] : NULL;
    pthread_mutex_unlock(&http->lock);
    return handle ? handle : curl.easy_init();
}

static void return_handle(ll_http *http, CURL *handle)
{
    curl.easy_reset(handle);
    pthread_mutex_lock(&http->lock);
    if (http->idle_count < MOST_HANDLES)
        http->idle[http->idle_count++] = handle;
    else
        curl.easy_cleanup(handle);
    pthread_mutex_unlock(&http->lock);
}

static long status_of(const transfer *self)
{
    long status = 0;
    curl.easy_getinfo(self->handle, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

/* A 200 in reply to a range is the whole file: take the range out of its start, and hang up before the weights. */
static size_t receive(const char *data, size_t one, size_t size, void *context)
{
    transfer *self = context;
    long status = status_of(self);
    bool ranged = self->range.size && status / 100 == 2;
    uint64_t first = ranged && status != 206 ? self->range.offset : 0;
    uint64_t end = ranged ? first + self->range.size : LARGEST_REPLY;
    uint64_t from = ll_max(self->received, first), to = ll_min(self->received + size * one, end);
    if (to > from)
        ll_buffer_add(&self->body, data + (from - self->received), to - from);
    self->received += size * one;
    self->satisfied = ranged && self->received >= end;
    return self->received > end ? 0 : size * one;
}

/* A proxy's reply, or an interim one, comes first and has a status line of its own. */
static size_t receive_header(const char *data, size_t one, size_t size, void *context)
{
    transfer *self = context;
    if (ll_span_starts_with((ll_span){data, size * one}, "HTTP/"))
        self->headers = (ll_buffer){.arena = self->body.arena};
    ll_buffer_add(&self->headers, data, size * one);
    self->header_bytes += size * one;
    return self->header_bytes > LARGEST_HEADERS ? 0 : size * one;
}

static const char *header(void *context, const char *name)
{
    const transfer *self = context;
    ll_arena *arena = self->body.arena;
    ll_strings lines = ll_split(arena, ll_buffer_text(&self->headers), "\r\n"), values = {0};
    size_t length = strlen(name);
    LL_EACH (line, lines)
        if (strncasecmp(*line, name, length) == 0 && (*line)[length] == ':')
            LL_PUSH(arena, values, ll_trim(arena, *line + length + 1));
    return values.count ? ll_join(arena, &values, ", ") : NULL;
}

static ll_status read_reply(ll_reply *out, transfer *self)
{
    char *location = NULL;
    curl.easy_getinfo(self->handle, CURLINFO_REDIRECT_URL, &location);
    self->redirect = location ? ll_format(self->body.arena, "%s", location) : NULL;
    *out = (ll_reply){.status = status_of(self), .body = ll_buffer_span(&self->body)};
    return ll_reply_read(out, self->body.arena, self->range, header, self);
}

static void configure(transfer *self, const char *url, struct curl_slist *headers)
{
    curl.easy_setopt(self->handle, CURLOPT_URL, url);
    curl.easy_setopt(self->handle, CURLOPT_PROXY, ll_proxy_for(self->body.arena, url));
    curl.easy_setopt(self->handle, CURLOPT_NOPROXY, ll_proxy_exceptions(self->body.arena, url));
    curl.easy_setopt(self->handle, CURLOPT_USERAGENT, "loadline/" LL_VERSION);
    curl.easy_setopt(self->handle, CURLOPT_HTTPHEADER, headers);
    curl.easy_setopt(self->handle, CURLOPT_NOSIGNAL, 1L);
    curl.easy_setopt(self->handle, CURLOPT_TIMEOUT_MS, (long)ll_time_left(0));
    curl.easy_setopt(self->handle, CURLOPT_CONNECTTIMEOUT, self->http->options.timeout_seconds);
    curl.easy_setopt(self->handle, CURLOPT_LOW_SPEED_TIME, self->http->options.timeout_seconds);
    curl.easy_setopt(self->handle, CURLOPT_LOW_SPEED_LIMIT, (long)SLOWEST_BYTES_PER_SECOND);
    curl.easy_setopt(self->handle, CURLOPT_HEADERFUNCTION, receive_header);
    curl.easy_setopt(self->handle, CURLOPT_HEADERDATA, self);
    curl.easy_setopt(self->handle, CURLOPT_WRITEFUNCTION, receive);
    curl.easy_setopt(self->handle, CURLOPT_WRITEDATA, self);
    if (self->http->certificates)
        curl.easy_setopt(self->handle, CURLOPT_CAINFO, self->http->certificates);
    if (ll_env("SSL_CERT_DIR"))
        curl.easy_setopt(self->handle, CURLOPT_CAPATH, ll_env("SSL_CERT_DIR"));
    if (self->range.size)
        curl.easy_setopt(self->handle, CURLOPT_RANGE,
                         ll_format(self->body.arena, "%" PRIu64 "-%" PRIu64, self->range.offset,
                                   self->range.offset + self->range.size - 1));
}

/* One request. *retry says whether another could go better: not where no connection was ever made. */
static ll_status attempt(ll_reply *out, bool *retry, transfer *self, const char *url)
{
    ll_http *http = self->http;
    ll_status status = LL_OK;
    struct curl_slist *headers = curl.slist_append(NULL, "Accept-Encoding: identity");
    self->handle = take_handle(http);
    *retry = false;
    if (!headers || !self->handle)
        LL_STEP(ll_fail_memory());
    if (!ll_url_is_http(url))
        LL_STEP(ll_fail(LL_ERROR, "a redirect leads to an address that is neither http nor https"));
    if (http->options.token && ll_url_shares_secrets(http->options.origin, url) &&
        !curl.slist_append(headers, ll_format(self->body.arena, "Authorization: Bearer %s", http->options.token)))
        LL_STEP(ll_fail_memory());
    configure(self, url, headers);

    CURLcode result = curl.easy_perform(self->handle);
    if (result == CURLE_WRITE_ERROR && !self->satisfied)
        LL_STEP(ll_fail(
            LL_EUNREACHABLE, "the reply is larger than the limit of %s",
            ll_size_text(self->body.arena, self->header_bytes > LARGEST_HEADERS ? LARGEST_HEADERS : LARGEST_REPLY)));
    self->stalled = result == CURLE_OPERATION_TIMEDOUT && status_of(self) && !self->satisfied;
    *retry = self->stalled;
    if (self->stalled)
        LL_STEP(ll_fail(LL_EUNREACHABLE, "the reply timed out: it came at less than %s per second for %ld s",
                        ll_size_text(self->body.arena, SLOWEST_BYTES_PER_SECOND), http->options.timeout_seconds));
    if (result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE)
        LL_STEP(ll_fail(LL_EUNREACHABLE, "%s; check that ca-certificates is installed, or set SSL_CERT_FILE",
                        curl.easy_strerror(result)));
    if (result != CURLE_OK && !self->satisfied) {
        *retry =
            status_of(self) || result == CURLE_GOT_NOTHING || result == CURLE_RECV_ERROR || result == CURLE_SEND_ERROR;
        LL_STEP(ll_fail(LL_EUNREACHABLE, "%s", curl.easy_strerror(result)));
    }
    status = read_reply(out, self);
    *retry = status == LL_EUNREACHABLE;
done:
    if (self->handle)
        return_handle(http, self->handle);
    curl.slist_free_all(headers);
    return status;
}

ll_status ll_http_get(ll_reply *out, ll_arena *arena, ll_http *http, const char *url, ll_range range)
{
    for (unsigned redirects = 0, retries = 0, stalls = 0; redirects <= MOST_REDIRECTS;) {
        transfer self = {.http = http, .range = range, .headers = {.arena = arena}, .body = {.arena = arena}};
        bool retry = false;
        *out = (ll_reply){0};
        ll_status status = attempt(out, &retry, &self, url);
        if (status == LL_OK && !self.redirect)
            return ll_arena_status(arena);
        if (status == LL_OK) {
            url = self.redirect;
            redirects++;
            continue;
        }
        /* Only the origin is named: the rest of a signed URL is a secret. */
        const char *at = memchr(url, '@', ll_url_origin_length(url)), *host = at ? at + 1 : url;
        ll_error_prefix("%.*s", (int)(url + ll_url_origin_length(url) - host), host);
        uint64_t wait = ll_or(out->wait, ll_min(1U << retries, LONGEST_BACKOFF));
        stalls += self.stalled;
        if (!retry || stalls == MOST_STALLS || retries++ == MOST_RETRIES || wait > LONGEST_WAIT ||
            ll_time_left(INT64_MAX) <= (ll_time)wait * 1000 + 1)
            return status;
        ll_notice(ll_format(arena, "%s; trying again in %" PRIu64 " s", ll_error(), wait));
        sleep((unsigned)wait);
    }
    return ll_fail(LL_ERROR, "more than %d redirects", MOST_REDIRECTS);
}
