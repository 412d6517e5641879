/* A libFuzzer target: any text as PTX, a report of ptxas, a kernel's symbol, an engine's reply and its metrics. */
#include "base/text.h"
#include "probes/mint/ptx.h"
#include "probes/mint/ptxas.h"
#include "probes/mint/reply.h"
#include "probes/mint/symbol.h"
#include "tests/fuzz/support/target.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A comment in front changes no kernel. */
static void read_ptx(ll_arena *arena, const char *text)
{
    ll_kernels kernels = {0}, again = {0};
    ll_ptx_target(&(ll_target){0}, ll_span_of(text));
    if (ll_ptx_kernels(&kernels, arena, ll_span_of(text)) != LL_OK)
        return;
    if (ll_ptx_kernels(&again, arena, ll_span_of(ll_format(arena, "// .entry x {\n%s", text))) != LL_OK ||
        again.count != kernels.count)
        abort();
    for (size_t i = 0; i < kernels.count; i++)
        if (ll_kernel_entry_compare(&kernels.items[i].entry, &again.items[i].entry) != 0)
            abort();
}

static void read_report(ll_arena *arena, const char *text)
{
    ll_kernels kernels = {0};
    LL_PUSH(arena, kernels, (ll_kernel){.symbol = "k"});
    if (ll_ptxas_read_report(&kernels, arena, text) == LL_OK)
        for (size_t i = 0; i < LL_RESOURCE_COUNT; i++)
            if (ll_or(kernels.items[0].entry.figures[i], 0) > UINT32_MAX)
                abort();
}

static void read_reply(ll_arena *arena, ll_span text)
{
    ll_reply reply;
    if (ll_reply_parse(&reply, arena, text) == LL_OK &&
        (reply.body.size >= text.size || reply.body.data[reply.body.size]))
        abort();
    ll_maybe size = ll_metric_label(arena, text.data, "vllm:cache_config_info", "block_size");
    if (size.known && !strstr(text.data, ll_format(arena, "%" PRIu64 "\"", size.value)))
        abort();
}

/* Any bytes come back from a reply that carries them, and nothing comes from one that lacks its end. */
static void send_back(ll_arena *arena, ll_span body, bool chunked)
{
    ll_buffer sent = {.arena = arena};
    ll_reply reply;
    ll_buffer_puts(&sent, "HTTP/1.1 200 OK\r\n");
    ll_buffer_printf(&sent, chunked ? "Transfer-Encoding: chunked\r\n\r\n%zx\r\n" : "Content-Length: %zu\r\n\r\n",
                     body.size);
    ll_buffer_add(&sent, body.data, body.size);
    ll_buffer_puts(&sent, chunked && body.size ? "\r\n0\r\n" : "");
    if (ll_reply_parse(&reply, arena, ll_buffer_span(&sent)) != LL_OK || reply.status != 200 ||
        reply.body.size != body.size || memcmp(reply.body.data, body.data, body.size) != 0 ||
        ll_reply_parse(&reply, arena, (ll_span){ll_copy(arena, sent.data, sent.size - 1), sent.size - 1}) == LL_OK)
        abort();
}

void ll_fuzz(ll_arena *arena, ll_span input)
{
    read_ptx(arena, input.data);
    read_report(arena, input.data);
    read_reply(arena, input);
    send_back(arena, input, input.size % 2);
    if (strlen(ll_symbol_name(arena, input.data)) > input.size)
        abort();
}
