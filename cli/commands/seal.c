#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "core/records/sealing.h"

static ll_status report(ll_call *call, const ll_sealing *job, bool checking)
{
    ll_digest content;
    bool moved = false;
    LL_TRY(ll_seal_content(&content, call->arena, &job->seal));
    for (size_t i = 0; !job->hashed && i < job->present.count; i++)
        moved |= job->present.items[i].device != job->seal.shards.items[i].device;
    if (call->json)
        return ll_call_print_json(
            call, json_pack("{ss ss so sb sb so so?}", "id", job->seal.record.hex, "content", content.hex, "shards",
                            ll_json_integer(job->seal.shards.count), "hashed", job->hashed, "device_changed", moved,
                            "equal_to_hub", ll_json_integer(job->vouched), "differs", ll_json_text(job->departure)));
    const char *shards = ll_plural(call->arena, job->seal.shards.count, "shard");
    ll_buffer_printf(&call->out, "%s: content %.12s, seal %.12s.\n", job->checkpoint.name, content.hex,
                     job->seal.record.hex);
    if (!job->hashed)
        ll_buffer_printf(&call->out, "Unchanged by the inodes, sizes and times of %s; nothing was hashed.%s\n", shards,
                         moved ? " Only the device number differs, as it does after a container restarts." : "");
    else
        ll_buffer_printf(&call->out, "Hashed %s%s%s.\n", shards, checking ? ": the content is as it was sealed" : "",
                         job->vouched ? ll_format(call->arena, "; %zu equal the Hub's digests", job->vouched) : "");
    if (job->departure)
        ll_buffer_printf(&call->out, "%s. From now on --check compares with the new seal.\n", job->departure);
    return LL_OK;
}

static ll_status run(ll_call *call)
{
    ll_session session;
    ll_sealing job;
    bool checking = ll_call_flag(call, "check");
    LL_TRY(ll_flag_session(&session, call));
    LL_TRY(ll_sealing_run(&job, &session, call->operands.items[0], checking, ll_call_flag(call, "full")));
    return report(call, &job, checking);
}

const ll_command ll_seal_command = {
    .name = "seal",
    .usage = "DIR|FILE [--check] [--full]",
    .summary = "hash a folder's weights, so that a launch of the same weights counts for it",
    .about =
        "Records the digest of every shard with its inode, size and times. While those are unchanged, `check` knows\n"
        "the folder's content without reading it. Earlier seals are never rewritten.",
    .flags = (const ll_flag[]){{"check", NULL, "fail, naming the files, unless the content is as it was last sealed"},
                               {"full", NULL, "hash even if nothing seems to have changed"},
                               {0}},
    .fewest_operands = 1,
    .most_operands = 1,
    .run = run,
};
