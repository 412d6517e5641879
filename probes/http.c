#include "probes/http.h"

#include "base/file.h"
#include "base/library.h"
#include "base/text.h"

#define CURL_DISABLE_TYPECHECK
#include <ctype.h>
#include <curl/curl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum {
    MOST_REDIRECTS = 10,
    MOST_RETRIES = 5,
    LONGEST_BACKOFF = 8,
    LONGEST_WAIT = 310,
    LARGEST_REPLY = 64 << 20,
    MOST_HANDLES = 16
};

/* libcurl brings some thirty libraries with it, which a check on local files has no use for. */
// clang-format off
#define CURL_FUNCTIONS(X) \
    X(global_init) X(easy_init) X(easy_cleanup) X(easy_reset) X(easy_setopt) X(easy_perform) X(easy_getinfo) \
    X(easy_header) X(easy_strerror) X(slist_append) X(slist_free_all)
// clang-format on
#define MEMBER(name) __typeof__(&curl_##name) name;
#define SYMBOL(name) {"curl_" #name, offsetof(curl_api, name)},

typedef struct {
    CURL_FUNCTIONS(MEMBER)
} curl_api;

struct ll_http {
    curl_api curl;
    ll_http_options options;
    pthread_mutex_t lock;
    CURL *idle[MOST_HANDLES]; /* kept for their open connections */
    size_t idle_count;
};

typedef struct {
    ll_http *http;
    CURL *handle;
    ll_range range;
    ll_buffer body;
    uint64_t received;
    bool satisfied; /* we have all of the range */
    const char *redirect;
    ll_maybe wait; /* seconds, as the server asks */
} transfer;

static void release(void *thing)
{
    ll_http *http = thing;
    while (http->idle_count)
        http->curl.easy_cleanup(http->idle[--http->idle_count]);
    pthread_mutex_destroy(&http->lock);
}

ll_status ll_http_new(ll_http **out, ll_arena *arena, const ll_http_options *options)
{
    static const ll_symbol symbols[] = {CURL_FUNCTIONS(SYMBOL)};
    ll_http *http = ll_arena_alloc(arena, 1, sizeof *http);
    if (!http)
        return ll_fail_memory();
    if (ll_library_bind(&http->curl, "libcurl.so.4 libcurl-gnutls.so.4", symbols, LL_COUNT(symbols)) != LL_OK)
        return ll_wrap(LL_EUNREACHABLE, "the Hub needs libcurl 7.85 or later");
    if (http->curl.global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK || pthread_mutex_init(&http->lock, NULL) != 0)
        return ll_fail(LL_ERROR, "libcurl could not start");
    http->options = *options;
    *out = http;
    return ll_arena_adopt(arena, http, release);
}

static CURL *take_handle(ll_http *http)
{
    pthread_mutex_lock(&http->lock);
    CURL *handle = http->idle_count ? http->idle[--http->idle_count] : NULL;
    pthread_mutex_unlock(&http->lock);
    return handle ? handle : http->curl.easy_init();
}

static void return_handle(ll_http *http, CURL *handle)
{
    http->curl.easy_reset(handle);
    pthread_mutex_lock(&http->lock);
    if (http->idle_count < MOST_HANDLES)
        http->idle[http->idle_count++] = handle;
    else
        http->curl.easy_cleanup(handle);
    pthread_mutex_unlock(&http->lock);
}

static long status_of(const transfer *self)
{
    long status = 0;
    self->http->curl.easy_getinfo(self->handle, CURLINFO_RESPONSE_CODE, &status);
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

static const char *header(const transfer *self, const char *name, size_t index)
{
    struct curl_header *found = NULL;
    if (self->http->curl.easy_header(self->handle, name, index, CURLH_HEADER, -1, &found) != CURLHE_OK)
        return NULL;
    return ll_format(self->body.arena, "%s", found->value);
}

/* The digits after `mark` in a header's value. */
static ll_maybe number_after(const char *value, const char *mark)
{
    const char *at = value ? strstr(value, mark) : NULL;
    if (!at || !isdigit((unsigned char)at[strlen(mark)]))
        return (ll_maybe){0};
    return ll_some(strtoull(at + strlen(mark), NULL, 10));
}

static const char *next_page(const transfer *self)
{
    const char *value = NULL;
    for (size_t i = 0; (value = header(self, "Link", i)); i++) {
        ll_strings links = ll_split(self->body.arena, value, "<");
        LL_EACH (link, links)
            if (strstr(*link, "rel=\"next\"") || strstr(*link, "rel=next"))
                return ll_copy(self->body.arena, *link, strcspn(*link, ">"));
    }
    return NULL;
}

static ll_status read_reply(ll_reply *out, transfer *self)
{
    char *location = NULL;
    const char *limit = header(self, "RateLimit", 0), *range = header(self, "Content-Range", 0);
    *out = (ll_reply){status_of(self),
                      ll_buffer_span(&self->body),
                      header(self, "X-Error-Code", 0),
                      header(self, "X-Error-Message", 0),
                      next_page(self),
                      number_after(range, "/")};
    if (out->status == 200)
        out->total_size = number_after(header(self, "Content-Length", 0), "");
    self->http->curl.easy_getinfo(self->handle, CURLINFO_REDIRECT_URL, &location);
    self->redirect = location ? ll_format(self->body.arena, "%s", location) : NULL;
    self->wait = number_after(header(self, "Retry-After", 0), "");
    if (out->status == 429 && ll_or(number_after(limit, ";r="), 1) == 0 && number_after(limit, ";t=").known)
        self->wait = ll_some(number_after(limit, ";t=").value + 1);
    if (out->status == 206 &&
        (!self->range.size || ll_or(number_after(range, "bytes "), UINT64_MAX) != self->range.offset))
        return ll_fail(LL_ERROR, "the server sent another range than the one asked for");
    if (out->status / 100 == 2 && self->range.size && !self->satisfied)
        return ll_fail(LL_EUNREACHABLE, "the reply ended early");
    if (out->status == 408 || out->status == 429 || out->status == 500 || (out->status >= 502 && out->status <= 504))
        return ll_fail(LL_EUNREACHABLE, "HTTP %ld%s", out->status, out->status == 429 ? ", too many requests" : "");
    return LL_OK;
}

static size_t origin_length(const char *url)
{
    const char *slashes = strstr(url, "://");
    return slashes ? (size_t)(slashes + 3 - url) + strcspn(slashes + 3, "/?#") : strlen(url);
}

static bool same_origin(const char *a, const char *b)
{
    return origin_length(a) == origin_length(b) && strncasecmp(a, b, origin_length(a)) == 0;
}

static void configure(transfer *self, const char *url, struct curl_slist *headers)
{
    static const char *const bundles[] = {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"};
    const curl_api *curl = &self->http->curl;
    curl->easy_setopt(self->handle, CURLOPT_URL, url);
    curl->easy_setopt(self->handle, CURLOPT_PROTOCOLS_STR, "http,https");
    curl->easy_setopt(self->handle, CURLOPT_USERAGENT, "loadline/" LL_VERSION);
    curl->easy_setopt(self->handle, CURLOPT_HTTPHEADER, headers);
    curl->easy_setopt(self->handle, CURLOPT_NOSIGNAL, 1L);
    curl->easy_setopt(self->handle, CURLOPT_CONNECTTIMEOUT, self->http->options.timeout_seconds);
    curl->easy_setopt(self->handle, CURLOPT_LOW_SPEED_TIME, self->http->options.timeout_seconds);
    curl->easy_setopt(self->handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl->easy_setopt(self->handle, CURLOPT_WRITEFUNCTION, receive);
    curl->easy_setopt(self->handle, CURLOPT_WRITEDATA, self);
    for (size_t i = 0; i < LL_COUNT(bundles); i++)
        if (ll_env(bundles[i]))
            curl->easy_setopt(self->handle, CURLOPT_CAINFO, ll_env(bundles[i]));
    if (self->range.size)
        curl->easy_setopt(self->handle, CURLOPT_RANGE,
                          ll_format(self->body.arena, "%" PRIu64 "-%" PRIu64, self->range.offset,
                                    self->range.offset + self->range.size - 1));
}

/* One request. *retry says whether another could go better: not where no connection was ever made. */
static ll_status attempt(ll_reply *out, bool *retry, transfer *self, const char *url)
{
    ll_http *http = self->http;
    ll_status status = LL_OK;
    struct curl_slist *headers = http->curl.slist_append(NULL, "Accept-Encoding: identity");
    self->handle = take_handle(http);
    *retry = false;
    if (!headers || !self->handle)
        LL_STEP(ll_fail_memory());
    if (http->options.token && same_origin(url, http->options.origin) &&
        !http->curl.slist_append(headers, ll_format(self->body.arena, "Authorization: Bearer %s", http->options.token)))
        LL_STEP(ll_fail_memory());
    configure(self, url, headers);

    CURLcode result = http->curl.easy_perform(self->handle);
    if (result != CURLE_OK && !self->satisfied) {
        *retry = result != CURLE_WRITE_ERROR && (status_of(self) || result == CURLE_GOT_NOTHING ||
                                                 result == CURLE_RECV_ERROR || result == CURLE_SEND_ERROR);
        LL_STEP(ll_fail(LL_EUNREACHABLE, "%s",
                        result == CURLE_WRITE_ERROR ? "the reply is too large" : http->curl.easy_strerror(result)));
    }
    status = read_reply(out, self);
    *retry = status == LL_EUNREACHABLE;
done:
    if (self->handle)
        return_handle(http, self->handle);
    http->curl.slist_free_all(headers);
    return status;
}

ll_status ll_http_get(ll_reply *out, ll_arena *arena, ll_http *http, const char *url, ll_range range)
{
    for (unsigned redirects = 0, retries = 0; redirects <= MOST_REDIRECTS;) {
        transfer self = {.http = http, .range = range, .body = {.arena = arena}};
        bool retry = false;
        ll_status status = attempt(out, &retry, &self, url);
        if (status == LL_OK && !self.redirect)
            return ll_arena_status(arena);
        if (status == LL_OK) {
            url = self.redirect;
            redirects++;
            continue;
        }
        /* Only the origin is named: the rest of a signed URL is a secret. */
        const char *at = memchr(url, '@', origin_length(url)), *host = at ? at + 1 : url;
        ll_error_prefix("%.*s", (int)(url + origin_length(url) - host), host);
        uint64_t wait = ll_or(self.wait, ll_min(1U << retries, LONGEST_BACKOFF));
        if (!retry || retries++ == MOST_RETRIES || wait > LONGEST_WAIT)
            return status;
        if (http->options.watcher && http->options.watcher->notice)
            http->options.watcher->notice(ll_format(arena, "%s; trying again in %" PRIu64 " s", ll_error(), wait));
        sleep((unsigned)wait);
    }
    return ll_fail(LL_ERROR, "more than %d redirects", MOST_REDIRECTS);
}

const char *ll_url_escape(ll_arena *arena, const char *text)
{
    ll_buffer escaped = {.arena = arena};
    for (; *text; text++)
        ll_buffer_printf(&escaped, isalnum((unsigned char)*text) || strchr("-._~", *text) ? "%c" : "%%%02X",
                         (unsigned char)*text);
    return ll_buffer_text(&escaped);
}
