/* A libFuzzer target for what is typed to, and comes from, the Hub. The first byte says which the rest is. */
#include "base/text.h"
#include "probes/checkpoint/gguf_choice.h"
#include "probes/checkpoint/hub_id.h"
#include "probes/checkpoint/hub_reply.h"
#include "probes/checkpoint/no_weights.h"
#include "probes/checkpoint/shards.h"
#include "probes/checkpoint/url.h"
#include "tests/fuzz/support/target.h"

#include <stdlib.h>
#include <string.h>

static void require(bool promise)
{
    if (!promise)
        abort();
}

/* An id is safe in a URL and in the cache, and its own spelling means the same. */
static void fuzz_name(ll_arena *arena, const char *text)
{
    ll_hub_id id, again;
    require(ll_equal(ll_url_unescape(arena, ll_url_escape(arena, text)), text));
    if (!ll_hub_id_parse(&id, arena, text))
        return;
    const char *repository = ll_hub_without_choice(arena, id.repository), *slash = strchr(repository, '/');
    require(*repository && !strpbrk(repository, "?#%@\\ \n") && !strstr(repository, "..") && slash != repository);
    require(!slash || !strchr(slash + 1, '/'));
    require(!id.revision || (*id.revision && *id.revision != '/' && !strstr(id.revision, "..")));
    if (!ll_hub_id_parse(&again, arena, ll_format(arena, "%s@v1", repository)))
        return; /* a name such as x.gguf is a file's, unless it comes in an address */
    require(ll_equal(again.repository, repository) && ll_equal(again.revision, "v1"));
}

/* A token goes to no other host. */
static void fuzz_redirect(const char *url)
{
    static const char host[] = "https://hub.test";
    if (ll_url_shares_secrets(host, url))
        require(strncasecmp(url, host, strlen(host)) == 0 &&
                (strchr("/?#", url[strlen(host)]) || ll_starts_with(url + strlen(host), ":443")));
}

static const char *header(void *lines, const char *name)
{
    LL_EACH (line, *(const ll_strings *)lines)
        if (ll_starts_with(*line, name) && (*line)[strlen(name)] == ':')
            return *line + strlen(name) + 1;
    return NULL;
}

/* A status, then headers, a line each. */
static void fuzz_reply(ll_arena *arena, ll_span text)
{
    ll_strings lines = ll_split(arena, text.data, "\n");
    ll_reply reply = {.status = strtol(text.data, NULL, 10) % 1000, .body = text};
    ll_range asked = {8, text.size % 2 ? text.size : 0};
    ll_status status = ll_reply_read(&reply, arena, asked, header, &lines);
    require(ll_or(reply.total_size, 0) <= LL_BYTES_MAX);
    require(!reply.next_page || strstr(text.data, reply.next_page));
    if (status == LL_OK && reply.status == 206)
        require(asked.size && strchr(header(&lines, "Content-Range"), '8'));
    require(ll_hub_refusal(arena, &reply, "org/name", text.size % 3) != LL_OK && *ll_error());
}

static ll_status read_nothing(void *out, ll_arena *arena, const ll_source *source, const ll_source_file *file,
                              uint64_t offset, size_t size)
{
    (void)out, (void)arena, (void)source;
    require(offset + size <= file->size);
    return ll_fail(LL_EUNREACHABLE, "there is no network");
}

/* The first line is a choice, and the rest a page of a listing. Whatever is chosen is listed, or is a first part. */
static void fuzz_listing(ll_arena *arena, const char *text)
{
    const char *page = text + strcspn(text, "\n"), *commit = NULL;
    const char *choice = page > text ? ll_copy(arena, text, (size_t)(page - text)) : NULL;
    ll_source source = {
        .origin = LL_ORIGIN_HUB, .location = "o/n", .repository = "o/n", .commit = "0", .read = read_nothing};
    ll_strings shards;
    if (ll_hub_commit(&commit, arena, ll_span_of(page)) == LL_OK)
        require(strlen(commit) >= 40 && ll_equal(commit, ll_url_escape(arena, commit)));
    if (ll_hub_add_page(&source, arena, ll_span_of(page)) != LL_OK)
        return;
    ll_source_sort(&source);
    LL_EACH (file, source.files)
        require(ll_source_find(&source, file->name) && *file->name != '/' && !ll_starts_with(file->name, "../"));
    if (ll_gguf_choose(&source, arena, choice) != LL_OK)
        return;
    require(source.only ? ll_source_find(&source, source.only) || ll_gguf_named_parts(source.only) : !choice);
    if (!source.only && ll_no_weights_check(arena, &source) == LL_OK && !ll_shards_index(&source) &&
        ll_shards_list(&shards, arena, &source) == LL_OK)
        require(shards.count >= 1 && shards.count <= LL_MOST_SHARDS);
}

void ll_fuzz(ll_arena *arena, ll_span input)
{
    ll_span rest = {input.data + (input.size > 0), input.size - (input.size > 0)};
    if (*input.data == 'N')
        fuzz_name(arena, rest.data);
    else if (*input.data == 'U')
        fuzz_redirect(rest.data);
    else if (*input.data == 'R')
        fuzz_reply(arena, rest);
    else
        fuzz_listing(arena, rest.data);
}
