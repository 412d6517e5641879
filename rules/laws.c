#include "rules/laws.h"

#include "base/text.h"
#include "rules/overweight.h"
#include "rules/row_devices.h"

#include <string.h>

ll_server ll_gguf_server(void)
{
    ll_server server = 0;
    while (!ll_engines[server]->assess_gguf)
        server++;
    return server;
}

/* Such an engine is also taken to serve a GGUF file, unless a command or runtime says not. */
static bool may_use_host(const ll_row *row)
{
    const ll_options *options = &row->candidate->options;
    return ll_engines[options->server]->uses_host ||
           (ll_contents_are_gguf(&row->contents) && !options->model && !row->runtime.version);
}

static ll_status assess_gguf(ll_row *row, ll_arena *arena)
{
    bool undefined = false;
    uint64_t each = row->device && may_use_host(row) ? row->device->capacity.high : 0;
    uint64_t capacity = ll_mul(&undefined, each, ll_topology_devices(&row->topology));
    LL_TRY(ll_bytes_status(undefined, "the capacity of the devices"));
    return ll_engines[ll_gguf_server()]->assess_gguf(&row->laws, arena, &row->contents, &row->candidate->options,
                                                     capacity);
}

struct ll_opened_engine {
    const char *key;
    ll_engine *engine;
};

/* All that an engine is opened from, besides the checkpoint. It takes the parallel sizes later. */
static const char *engine_key(ll_arena *arena, const ll_engine_subject *subject)
{
    const ll_settings *lists[] = {&subject->options->given, &subject->options->env};
    const ll_engine_kind *kind = ll_engines[subject->options->server];
    ll_buffer key = {.arena = arena};
    ll_buffer_printf(&key, "%s %d %d %s", kind->name, subject->installed, (int)subject->laws.kind,
                     subject->laws.version ? subject->laws.version : "");
    /* The same flags can name other files in another container. */
    ll_buffer_printf(&key, " %p %p %p", (const void *)subject->attached.adapters.items,
                     (const void *)subject->attached.draft, (const void *)subject->attached.draft_problem);
    for (size_t i = 0; i < LL_COUNT(lists); i++)
        LL_EACH (setting, *lists[i])
            if (!ll_equal(setting->name, kind->flags.tp) && !ll_equal(setting->name, kind->flags.pp))
                ll_buffer_printf(&key, "\n%zu %s %zu %s", i, setting->name, strlen(setting->value), setting->value);
    return ll_buffer_text(&key);
}

static ll_status open_engine(ll_engine **out, ll_arena *arena, const ll_engine_subject *subject, ll_groundwork *shared)
{
    const ll_options *options = subject->options;
    bool merged = false; /* the order in which an object's members were given matters, and `given` has lost it */
    LL_EACH (flag, options->given)
        merged |= strchr(flag->name, '.') != NULL;
    if (!shared || options->without_config_false || merged)
        return ll_engine_open(out, arena, subject);
    const char *key = engine_key(arena, subject);
    LL_EACH (opened, shared->engines) {
        *out = opened->engine;
        if (strcmp(opened->key, key) == 0)
            return LL_OK;
    }
    LL_TRY(ll_engine_open(out, arena, subject));
    LL_PUSH(arena, shared->engines, (struct ll_opened_engine){key, *out});
    return LL_OK;
}

ll_engine_subject ll_laws_subject(const ll_rulebook *rulebook, const ll_contents *contents,
                                  const ll_checkpoint *checkpoint, const ll_options *options, const ll_runtime *runtime)
{
    return (ll_engine_subject){.profiles = rulebook->laws[options->server],
                               .shapes = rulebook->profiles,
                               .estimated = contents->strength == LL_ESTIMATED,
                               .census = &contents->census,
                               .config = &contents->config,
                               .quant = &contents->quant,
                               .options = options,
                               .set_aside = checkpoint->manifest.set_aside,
                               .companions = checkpoint->manifest.companions,
                               .installed = runtime->kind == LL_RUNTIME_RECORDED};
}

/* What would stop any release: with none named, the laws still object, though they give no figures. */
static ll_status object_without_release(ll_row *row, ll_arena *arena, ll_engine_subject subject, ll_groundwork *shared)
{
    ll_engine *engine = NULL;
    ll_assessment any;
    subject.laws = (ll_law_source){LL_LAWS_UNSPECIFIED, NULL};
    LL_TRY(open_engine(&engine, arena, &subject, shared));
    LL_TRY(ll_engine_assess(&any, arena, engine, row->device, &row->split));
    LL_EACH (cause, any.causes)
        ll_warn_instead(&row->laws.warnings, arena, cause,
                        ll_format(arena, "true of every known release of %s, but this runtime's release is unknown",
                                  ll_engines[subject.options->server]->title));
    /* Which flags it has depends on its age. */
    LL_EACH (warning, any.warnings)
        if (warning->would_refuse && warning->code != LL_WARN_FLAG_ABSENT)
            LL_PUSH(arena, row->laws.warnings, *warning);
    return LL_OK;
}

static ll_status assess_by_laws(ll_row *row, ll_arena *arena, ll_groundwork *shared, bool surveying)
{
    const ll_contents *contents = shared ? &shared->contents : &row->contents;
    ll_engine_subject subject =
        ll_laws_subject(row->rulebook, contents, &row->candidate->checkpoint, &row->candidate->options, &row->runtime);
    subject.surveying = surveying;
    subject.attached = row->candidate->attached;
    ll_engine *engine = NULL;
    bool foreign = row->runtime.kind != LL_RUNTIME_NOT_GIVEN && row->runtime.server != subject.options->server;
    if (foreign || !ll_runtime_laws(&subject.laws, &row->runtime))
        return row->runtime.kind == LL_RUNTIME_RECORDED ? object_without_release(row, arena, subject, shared) : LL_OK;
    if (row->runtime.assumed && subject.laws.kind == LL_LAWS_STOCK && !row->candidate->trusted_image)
        LL_PUSH(arena, row->assumptions,
                ll_format(arena, "The runtime behaves as stock %s %s, as --assume says.",
                          ll_engines[row->runtime.server]->name, row->runtime.assumed));
    LL_TRY(open_engine(&engine, arena, &subject, shared));
    LL_TRY(ll_engine_assess(&row->laws, arena, engine, row->device, &row->split));
    return row->laws.release_unknown ? object_without_release(row, arena, subject, shared) : LL_OK;
}

/* A stock release of another engine says nothing about the command, which is what will run. */
static void reconcile_engines(ll_row *row, ll_arena *arena)
{
    const ll_options *options = &row->candidate->options;
    const char *named = row->runtime.given, *server = ll_engines[options->server]->name;
    const ll_engine_kind *other = ll_engines[row->runtime.server];
    if (row->runtime.kind == LL_RUNTIME_NOT_GIVEN && ll_engines[options->server]->assess)
        row->runtime.server = options->server;
    if (row->runtime.kind != LL_RUNTIME_STOCK || row->runtime.server == options->server)
        return;
    if (ll_engines[options->server]->is_default &&
        !options->model) { /* there is no command, so these are only our flags */
        LL_PUSH(arena, row->gaps,
                (ll_gap){"runtime",
                         ll_format(
                             arena,
                             "The runtime is %s, but flags are read as %s's. Paste %s's command after --, as in -- %s.",
                             named, ll_engines[options->server]->title, other->title,
                             other->example ? other->example : other->program),
                         NULL});
        return;
    }
    ll_warn(&row->warnings, arena, LL_WARN_ENGINE_DIFFERS,
            "The runtime is given as %s, but the command starts %s. It is checked as %s, with no runtime named.", named,
            server, server);
    row->runtime = (ll_runtime){.server = options->server};
}

/* Whether the laws have weighed every tensor, or have found too many already. */
static bool is_weighed(const ll_assessment *laws)
{
    bool placed = laws->ranks.count;
    LL_EACH (cause, laws->causes)
        if (cause->code == LL_WEIGHTS_EXCEED_CAPACITY)
            return true;
    LL_EACH (warning, laws->warnings) {
        if (warning->code == ll_warning_for(LL_WEIGHTS_EXCEED_CAPACITY))
            return true;
        placed &= warning->code != LL_WARN_UNPLACED_TENSORS;
    }
    return placed;
}

ll_status ll_laws_apply(ll_row *row, ll_arena *arena, ll_groundwork *shared, bool surveying)
{
    const ll_options *options = &row->candidate->options;
    const ll_engine_kind *kind = ll_engines[options->server];
    reconcile_engines(row, arena);
    if (!row->contents.census.layout || !ll_split_ranks(&row->split))
        return LL_OK;
    if (ll_contents_are_gguf(&row->contents))
        LL_TRY(assess_gguf(row, arena));
    else if (kind->assess && !ll_row_is_on_cpu(row))
        LL_TRY(assess_by_laws(row, arena, shared, surveying));
    LL_EACH (cause, row->laws.causes)
        LL_PUSH(arena, row->causes, *cause);
    LL_EACH (warning, row->laws.warnings)
        LL_PUSH(arena, row->warnings, *warning);
    LL_EACH (assumption, row->laws.assumptions)
        LL_PUSH(arena, row->assumptions, *assumption);
    return may_use_host(row) || is_weighed(&row->laws) ? LL_OK : ll_overweight_warn(row, arena);
}
