#include "rules/engine/kind.h"

ll_status ll_engine_open(ll_engine **out, ll_arena *arena, const ll_engine_subject *subject)
{
    const ll_engine_kind *kind = ll_engines[subject->options->server];
    if (!kind->assess)
        return ll_fail(LL_ERROR,
                       "Loadline does not know how %s loads a model. Give `loadline plan` the model alone for a plan "
                       "with vLLM, or check this command with `loadline check --on GPU -- COMMAND`",
                       kind->title);
    if (!(*out = ll_arena_alloc(arena, 1, sizeof **out)))
        return ll_fail_memory();
    (*out)->subject = *subject;
    return kind->open ? kind->open(&(*out)->own, arena, subject) : LL_OK;
}

ll_status ll_engine_assess(ll_assessment *out, ll_arena *arena, ll_engine *engine, const ll_device *device,
                           const ll_split_sizes *split)
{
    *out = (ll_assessment){0};
    LL_TRY(ll_engines[engine->subject.options->server]->assess(out, arena, engine, device, split));
    if (!engine->subject.estimated)
        return LL_OK;
    LL_EACH (cause, out->causes)
        ll_warn_instead(&out->warnings, arena, cause, "by an estimate from config.json");
    out->causes = (ll_causes){0};
    out->binding = false;
    return LL_OK;
}

ll_memory_asked ll_engine_memory(const ll_options *options)
{
    return ll_engines[options->server]->memory ? ll_engines[options->server]->memory(options) : (ll_memory_asked){0};
}
