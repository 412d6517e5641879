/*
 * usage: make_records KEY_FILE FIRST COUNT [LAYOUT CONTENT]
 * Prints a bundle of a fleet's records, the same each time for one key. With the two digests, they are all launches of
 * that layout in one runtime.
 */
#include "receipts/binding.h"
#include "receipts/bundle.h"
#include "receipts/keyring.h"
#include "receipts/launch.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    RUNTIMES = 20
};

static const ll_time start = INT64_C(1767225600000);

static ll_digest digest_of(ll_arena *arena, const char *what, uint64_t number)
{
    ll_digest digest = {{0}};
    return ll_digest_of(&digest, ll_span_of(ll_format(arena, "%s %" PRIu64, what, number))) == LL_OK ? digest
                                                                                                     : (ll_digest){{0}};
}

typedef struct {
    ll_digest layout, content;
} checkpoint;

/* Of every three: one of this very subject, one of a fine-tune, and one with another flag. */
static void make_related(ll_launch *launch, ll_arena *arena, uint64_t number, const checkpoint *model)
{
    launch->layout = model->layout;
    launch->content = number % 3 == 1 ? launch->content : model->content;
    launch->runtime.digests.of[LL_INSTALLED_FILES] = digest_of(arena, "runtime", 0);
    if (number % 3 == 2)
        LL_PUSH(arena, launch->flags, ll_format(arena, "max-num-seqs=%" PRIu64, number));
    LL_PUSH(arena, launch->inputs, (ll_input){.option = LL_OWN_FILES, .name = launch->model, .state = LL_INPUT_READ});
}

static ll_draft launch_of(ll_arena *arena, uint64_t number, const checkpoint *model)
{
    ll_launch launch = {.run = ll_format(arena, "run-%" PRIu64, number),
                        .machine = "head",
                        .model = ll_format(arena, "fleet/model-%" PRIu64, number),
                        .layout = digest_of(arena, "layout", number),
                        .content = digest_of(arena, "content", number),
                        .tp = 2,
                        .pp = 1,
                        .dp = 1,
                        .form = LL_LAUNCH_SERVED,
                        .served = {.context = ll_some(32768)},
                        .runtime = {.version = "0.19.0"}};
    launch.runtime.digests.of[LL_INSTALLED_FILES] = digest_of(arena, "runtime", number / 10 % RUNTIMES);
    LL_PUSH(arena, launch.flags, "max-model-len=32768");
    for (int rank = 0; rank < 2; rank++) {
        LL_PUSH(arena, launch.devices,
                (ll_launch_device){LL_VENDOR_NVIDIA, "NVIDIA H100 80GB HBM3", 90, 85017493504, LL_MIG_OFF});
        LL_PUSH(arena, launch.served.ranks,
                (ll_rank_memory){
                    rank ? "TP1" : "TP0", {30 * LL_GIB, 30 * LL_GIB}, {38 * LL_GIB, 38 * LL_GIB}, ll_some(300000)});
    }
    if (model)
        make_related(&launch, arena, number, model);
    return ll_launch_draft(arena, &launch);
}

/* Of every ten: four launches, two hosts, two transcriptions and two names. */
static ll_draft draft_of(ll_arena *arena, uint64_t number)
{
    const char *name = ll_format(arena, "fleet/item-%" PRIu64, number);
    ll_digest digest = digest_of(arena, "item", number);
    switch (number % 10 / 2) {
    case 0:
        return (ll_draft){LL_KIND_DEVICE, name, digest,
                          json_pack("{ss s[{ss ss ss ss ss}]}", "name", name, "gpus", "name", "NVIDIA H100 80GB HBM3",
                                    "uuid", digest.hex, "capability", "9.0", "total_bytes", "85017493504", "mig",
                                    "off")};
    case 1:
        return (ll_draft){LL_KIND_TRANSCRIPTION, name, digest,
                          json_pack("{ss s{ss ss ss}}", "about", "checkpoint", "fact", "name", name, "revision",
                                    digest.hex, "safetensors_bytes", "16000000000")};
    case 2:
        return ll_binding_draft(arena, &(ll_binding){.name = name, .what = LL_NAMES_RUNTIME, .runtime = {{digest}}});
    default:
        return launch_of(arena, number, NULL);
    }
}

static ll_status print_record(const ll_key *key, uint64_t number, const checkpoint *model)
{
    ll_arena *arena = NULL;
    ll_record record;
    ll_span text;
    ll_status status = LL_OK;
    LL_TRY(ll_arena_new(&arena));
    ll_draft draft = model ? launch_of(arena, number, model) : draft_of(arena, number);
    LL_STEP(ll_record_make(&record, arena, &(ll_producer){ll_kind_about(draft.kind)->producer, key}, draft,
                           start + (ll_time)number * 1000));
    LL_STEP(ll_bundle_encode(&text, arena, &(ll_bundle){.records = {&record, 1, 1}}));
    status = fwrite(text.data, 1, text.size, stdout) == text.size ? LL_OK : ll_fail(LL_ERROR, "cannot write");
done:
    ll_arena_free(arena);
    return status;
}

static ll_status run(ll_arena *arena, char **words)
{
    ll_key *key = NULL;
    uint64_t first = 0, count = 0;
    LL_TRY(ll_key_read(&key, arena, words[1]));
    LL_TRY(ll_parse_count(&first, words[2]));
    LL_TRY(ll_parse_count(&count, words[3]));
    checkpoint model;
    LL_TRY(words[4] ? ll_digest_parse(&model.layout, words[4]) : LL_OK);
    LL_TRY(words[4] ? ll_digest_parse(&model.content, words[5]) : LL_OK);
    for (uint64_t i = 0; i < count; i++)
        LL_TRY(print_record(key, first + i, words[4] ? &model : NULL));
    return LL_OK;
}

int main(int count, char **words)
{
    ll_arena *arena = NULL;
    ll_status status = count == 4 || count == 6
                           ? ll_arena_new(&arena)
                           : ll_fail(LL_EUSAGE, "usage: make_records KEY_FILE FIRST COUNT [LAYOUT CONTENT]");
    status = status == LL_OK ? run(arena, words) : status;
    ll_arena_free(arena);
    if (status != LL_OK)
        fprintf(stderr, "%s\n", ll_error());
    return status != LL_OK;
}
