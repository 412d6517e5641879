/* An engine that the product has never heard of. It keeps whole layers on shelves, and each release has its limit. */
#include "rules/engine/kind.h"
#include "rules/engine/shape.h"

#include <inttypes.h>

enum {
    LAW_SHELF_LAYERS = 9000
};

static const char LAWS[] = "law releases\n"
                           "  at 1.0.0 1.0.0 2.0.0\n"
                           "law shelf.layers\n"
                           "  about The most layers on one shelf.\n"
                           "  at 1.0.0 4\n"
                           "  at 2.0.0 8\n"
                           "  binds 1.0.0-2.0.0\n";
static const ll_span law_file = {LAWS, sizeof LAWS - 1};
static const ll_law_declaration declared[] = {{"shelf.layers", LL_HOLDS_NUMBER, NULL}};
static const ll_law_table law_table = {LAW_SHELF_LAYERS, declared, LL_COUNT(declared)};

static ll_status finish(ll_options *options, ll_arena *arena)
{
    ll_maybe *shelves = ll_arena_alloc(arena, 1, sizeof *shelves);
    if (!shelves)
        return ll_fail_memory();
    options->own = shelves;
    LL_TRY(ll_settings_count(&options->tp, &options->given, "gpus"));
    return ll_settings_count(shelves, &options->given, "shelves");
}

static void write_command(ll_buffer *text, const ll_serving *serving)
{
    ll_command_write_program(text, serving->options, "toy");
    ll_buffer_printf(text, " play %s", ll_shell_word(text->arena, serving->checkpoint->name));
    ll_command_write_given(text, serving->options);
}

static ll_status assess(ll_assessment *out, ll_arena *arena, ll_engine *engine, const ll_device *device,
                        const ll_split_sizes *split)
{
    const ll_engine_subject *subject = &engine->subject;
    ll_profile profile = ll_profiles_newest(subject->profiles);
    ll_shape shape;
    (void)device;
    (void)split;
    if (subject->laws.version)
        profile = ll_profiles_nearest(subject->profiles, subject->laws.version);
    LL_TRY(ll_shape_read(&shape, arena, subject->shapes, subject->config));
    uint64_t shelves = ll_or(*(const ll_maybe *)subject->options->own, 1);
    uint64_t each = ll_law_number(ll_profile_law(profile, LAW_SHELF_LAYERS));
    out->release = ll_profile_release(profile);
    if (shape.layer_count / each <= shelves)
        return LL_OK;
    return ll_refuse(&out->causes, arena, LL_SPLIT_INDIVISIBLE,
                     ll_format(arena, "Toy %s cannot put %zu layers on %" PRIu64 " shelves of %" PRIu64 ".",
                               out->release, shape.layer_count, shelves, each),
                     "add --shelves");
}

const ll_engine_kind ll_toy = {
    .name = "toy",
    .title = "Toy",
    .program = "toy",
    .subcommand = "play",
    .image = {"toys", "toy-server", .serving = "toy-server:*"},
    .flags = {.tp = "gpus", .aliases = "-s=shelves", .switches = "quiet", .finish = finish, .write = write_command},
    .settings = {.apart = "model gpus", .defaults = "shelves=1", .variables = "TOY_*"},
    .law_files = (const ll_span *const[]){&law_file, NULL},
    .law_tables = (const ll_law_table *const[]){&law_table, NULL},
    .assess = assess,
};
