#include "core/fix/variant.h"

#include "base/secrets.h"
#include "deploy/docker_run.h"
#include "deploy/engine_flags.h"
#include "rules/serve.h"

#include <string.h>

static const char *number(ll_arena *arena, uint64_t value)
{
    return ll_format(arena, "%ju", (uintmax_t)value);
}

ll_variant ll_variant_unchanged(const ll_case *one)
{
    const ll_row *row = &one->row;
    return (ll_variant){row->topology.hosts, row->topology.per_host, ll_max(row->split.tp, 1), ll_max(row->split.pp, 1),
                        .dp = ll_max(row->split.dp, 1)};
}

bool ll_variant_has_more_gpus(const ll_variants *all, const ll_variant *variant)
{
    return variant->hosts * variant->per_host > ll_topology_devices(&all->original->row.topology);
}

static const char *topology_text(ll_arena *arena, const ll_variants *all, const ll_variant *variant)
{
    const ll_row *row = &all->original->row;
    const char *device = row->device->strength == LL_REPORTED ? row->topology.device : row->device->name;
    if (!ll_variant_has_more_gpus(all, variant))
        return all->original->request.on;
    if (variant->hosts == 1)
        return ll_format(arena, "%jux%s", (uintmax_t)variant->per_host, device);
    return ll_format(arena, "%jux%jux%s", (uintmax_t)variant->hosts, (uintmax_t)variant->per_host, device);
}

static void take_remedy(ll_changes *changes, ll_arena *arena, const ll_remedy *remedy, const char *value)
{
    LL_EACH (flag, remedy->flags)
        ll_settings_put(&changes->flags, arena, flag->name, value ? value : flag->value);
    LL_EACH (variable, remedy->variables)
        ll_settings_put(&changes->variables, arena, variable->name, variable->value);
}

/* A list of GPUs in the command must not hide those that the split now needs. */
static void show_gpus(ll_changes *changes, ll_arena *arena, const ll_options *options, uint64_t needed)
{
    static const char *const lists[] = {"CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES",
                                        LL_CONTAINER_GPUS};
    for (size_t i = 0; i < LL_COUNT(lists); i++) {
        const char *visible = ll_settings_get(&options->env, lists[i]);
        ll_strings indexes = {0};
        if (!visible || strchr(visible, '$') || ll_equal(visible, "all") ||
            ll_split(arena, visible, ", ").count >= needed)
            continue;
        for (uint64_t index = 0; index < needed; index++)
            LL_PUSH(arena, indexes, number(arena, index));
        ll_settings_put(&changes->variables, arena, lists[i],
                        ll_equal(lists[i], LL_CONTAINER_GPUS) ? "all" : ll_join(arena, &indexes, ","));
    }
}

static ll_changes changes_of(ll_arena *arena, const ll_variants *all, const ll_variant *variant)
{
    const ll_row *row = &all->original->row;
    const ll_engine_kind *engine = ll_engines[row->candidate->options.server];
    const struct {
        const char *flag;
        uint64_t before, after;
    } sizes[] = {{engine->flags.tp, row->split.tp, variant->tp},
                 {engine->flags.pp, row->split.pp, variant->pp},
                 {engine->flags.dp, row->split.dp, variant->dp}};
    ll_changes changes = {0};
    LL_EACH (repair, all->repairs)
        take_remedy(&changes, arena, repair, NULL);
    /* A tp that was left to the number of GPUs would become 1 beside a new pp. */
    if (!row->candidate->options.tp.known && variant->pp != row->split.pp)
        ll_settings_put(&changes.flags, arena, engine->flags.tp, number(arena, variant->tp));
    for (size_t i = 0; i < LL_COUNT(sizes); i++)
        if (sizes[i].before != sizes[i].after)
            ll_settings_put(&changes.flags, arena, sizes[i].flag, number(arena, sizes[i].after));
    if (variant->context)
        ll_settings_put(&changes.flags, arena, engine->flags.context, number(arena, variant->context));
    for (size_t kind = 0; kind < LL_COUNT(all->offered); kind++)
        if (variant->remedies & LL_REMEDY_BIT(kind))
            take_remedy(&changes, arena, &all->offered[kind],
                        kind == LL_REMEDY_OFFLOAD ? number(arena, variant->offload_gib) : NULL);
    show_gpus(&changes, arena, &row->candidate->options,
              ll_min(variant->tp * variant->pp * variant->dp, variant->per_host));
    return changes;
}

/* Reading a request warns of a switch that has a value. A change that writes the switch again removes that. */
static ll_warnings warnings_after(ll_arena *arena, const ll_case *one, const ll_changes *changes)
{
    const char *valued = ll_settings_get(&one->request.flags, LL_VALUED_SWITCH);
    ll_warnings kept = {0};
    LL_EACH (warning, one->candidate.warnings)
        if (warning->code != LL_WARN_FLAG_ABSENT || !valued || !ll_settings_get(&changes->flags, valued))
            LL_PUSH(arena, kept, *warning);
    return kept;
}

ll_status ll_variant_judge(const ll_case **out, ll_variants *all, const ll_variant *variant, bool survey)
{
    ll_arena *arena = all->arena;
    ll_changes changes = changes_of(arena, all, variant);
    ll_case *one = ll_arena_alloc(arena, 1, sizeof *one);
    if (!one)
        return ll_fail_memory();
    *out = one;
    one->request = all->original->request;
    one->candidate = all->original->candidate;
    one->candidate.warnings = warnings_after(arena, all->original, &changes);
    LL_TRY(ll_corrected_options(&one->candidate.options, arena, &all->original->request, &changes));
    one->candidate.options.tp = ll_some(variant->tp);
    if (ll_variant_has_more_gpus(all, variant))
        LL_TRY(ll_topology_parse(&one->candidate.topology, arena, topology_text(arena, all, variant)));
    one->candidate.topology.described = all->original->candidate.topology.described;
    return ll_judging_try(one, arena, all->job, survey ? &all->survey : NULL);
}

static const char *kept_text(ll_arena *arena, const char *text)
{
    return text ? ll_copy(arena, text, strlen(text)) : NULL;
}

static ll_settings kept_settings(ll_arena *arena, const ll_settings *settings)
{
    ll_settings kept = {0};
    LL_EACH (setting, *settings)
        LL_PUSH(arena, kept,
                (ll_setting){kept_text(arena, setting->name),
                             kept_text(arena, setting->value ? ll_setting_shown(arena, setting) : NULL)});
    return kept;
}

static const char *summary_of(ll_arena *arena, const ll_fix *fix, bool in_docker)
{
    ll_strings used = {0}, removed = {0}, parts = {0};
    LL_EACH (variable, fix->changes.variables)
        LL_PUSH(arena, used,
                in_docker && ll_equal(variable->name, LL_CONTAINER_GPUS)
                    ? "--gpus all"
                    : ll_format(arena, "%s=%s", variable->name, variable->value));
    LL_EACH (flag, fix->changes.flags) {
        if (flag->value)
            LL_PUSH(arena, used, ll_flag_text_for_shell(arena, flag));
        else
            LL_PUSH(arena, removed, ll_format(arena, "--%s", flag->name));
    }
    if (used.count)
        LL_PUSH(arena, parts,
                ll_format(arena, "use %s%s%s", ll_join(arena, &used, " "), fix->more_gpus ? " on " : "",
                          fix->more_gpus ? fix->on : ""));
    else if (fix->more_gpus)
        LL_PUSH(arena, parts, ll_format(arena, "run it on %s", fix->on));
    if (removed.count)
        LL_PUSH(arena, parts, ll_format(arena, "remove %s", ll_join(arena, &removed, " and ")));
    return ll_join(arena, &parts, ", and ");
}

static void add_sentence(ll_strings *sentences, ll_arena *arena, const char *sentence)
{
    if (sentence)
        LL_PUSH(arena, *sentences, sentence);
}

static void describe_gpus(ll_strings *out, ll_arena *arena, const ll_variants *all, const ll_variant *variant)
{
    const ll_row *row = &all->original->row;
    uint64_t had = ll_topology_devices(&row->topology), has = variant->hosts * variant->per_host;
    uint64_t used = variant->tp * variant->pp * variant->dp, used_before = ll_split_ranks(&row->split);
    if (has > had)
        LL_PUSH(arena, *out,
                ll_format(arena, "It needs %s%s instead of %ju.", ll_plural(arena, has, "GPU"),
                          variant->hosts > 1 ? ll_format(arena, " on %ju hosts", (uintmax_t)variant->hosts) : "",
                          (uintmax_t)had));
    else if (used > used_before && used_before)
        LL_PUSH(arena, *out,
                ll_format(arena, "It uses %ju of your GPUs instead of %ju.", (uintmax_t)used, (uintmax_t)used_before));
    if (used < used_before && has < used_before && variant->dp >= row->split.dp)
        LL_PUSH(arena, *out,
                ll_format(arena, "It runs on %s instead of the %ju that the command asks for.",
                          ll_plural(arena, used, "GPU"), (uintmax_t)used_before));
    if (used < has && used != used_before)
        LL_PUSH(arena, *out, ll_format(arena, "It leaves %s idle.", ll_plural(arena, has - used, "GPU")));
    if (variant->pp > ll_max(row->split.pp, 1))
        LL_PUSH(arena, *out, "Pipeline stages take turns, so they do not make one request faster.");
    if (variant->dp < row->split.dp)
        LL_PUSH(arena, *out,
                ll_format(arena, "It runs one copy of the model instead of %ju.", (uintmax_t)row->split.dp));
}

static const char *cost_text(ll_arena *arena, const ll_variants *all, const ll_variant *variant)
{
    ll_strings sentences = {0};
    if (variant->context)
        LL_PUSH(arena, sentences,
                ll_format(arena, "A request can have at most %s tokens instead of %s.",
                          ll_count_text(arena, variant->context), ll_count_text(arena, all->context)));
    describe_gpus(&sentences, arena, all, variant);
    if (variant->offload_gib)
        LL_PUSH(arena, sentences,
                ll_format(arena, "%ju GiB of weights per GPU stay in CPU memory, which makes it many times slower.",
                          (uintmax_t)variant->offload_gib));
    for (size_t kind = LL_COUNT(all->offered); kind-- > 0;)
        add_sentence(&sentences, arena, variant->remedies & LL_REMEDY_BIT(kind) ? all->offered[kind].gives_up : NULL);
    LL_EACH (repair, all->repairs)
        add_sentence(&sentences, arena, repair->gives_up);
    return sentences.count ? ll_join(arena, &sentences, " ") : "It gives up nothing.";
}

/* The tp is always there with several GPUs, since `check` and the engine have different defaults for it. */
static ll_status list_flags(ll_strings *out, ll_arena *arena, const ll_case *judged)
{
    const ll_options *options = &judged->candidate.options;
    const char *tp = ll_engines[options->server]->flags.tp;
    ll_strings texts = {0};
    if (!ll_settings_get(&options->given, tp) && ll_topology_devices(&judged->row.topology) > 1)
        LL_PUSH(arena, texts, ll_format(arena, "--%s %ju", tp, (uintmax_t)judged->row.split.tp));
    LL_EACH (flag, options->given) {
        ll_setting shown = {flag->name, ll_setting_shown(arena, flag)};
        if (!ll_equal(flag->name, "model") && !ll_equal(shown.value, LL_REDACTED))
            LL_PUSH(arena, texts, ll_flag_text_for_shell(arena, &shown));
    }
    return ll_shell_split(out, arena, ll_join(arena, &texts, " "));
}

/* Whether the deployment is a whole command that was objected to, as one is that does not join its hosts. */
static bool may_lack_joining(const ll_case *one)
{
    LL_EACH (warning, one->row.warnings)
        if (warning->code == LL_WARN_OPTION_UNSUPPORTED)
            return one->request.pasted;
    return false;
}

static ll_status write_command(ll_fix *out, ll_arena *arena, const ll_variants *all, const ll_changes *changes,
                               const ll_row *row)
{
    const ll_candidate *candidate = row->candidate;
    ll_joining joining = ll_joining_choose(all->arena, row->rulebook, &candidate->options, &row->split,
                                           row->ranks_per_host, row->runtime.version);
    const char *command = NULL;
    bool joins = joining.flags && !out->more_gpus && may_lack_joining(all->original);
    if (joins)
        out->summary = ll_format(arena, "%s%sadd%s", out->summary, *out->summary ? ", and " : "", joining.flags);
    /* What stands in front of the engine was written for one host, and may not do for several. */
    if (!joining.flags || (!out->more_gpus && !joins))
        LL_TRY(ll_corrected_command(&command, all->arena, &all->original->request, &all->job->request.given, changes));
    if (!command) {
        command = ll_serve_command(all->arena, row->rulebook, &candidate->checkpoint, &candidate->options, &row->split,
                                   joining);
        out->other_hosts = kept_text(arena, ll_serve_worker_command(all->arena, command, joining));
        command = joining.before ? ll_format(all->arena, "%s && %s", joining.before, command) : command;
    }
    out->command = kept_text(arena, command);
    return LL_OK;
}

ll_status ll_variant_write(ll_fix *out, ll_arena *arena, const ll_variants *all, const ll_variant *variant,
                           const ll_case *judged)
{
    ll_changes changes = changes_of(all->arena, all, variant);
    *out = (ll_fix){.on = topology_text(arena, all, variant),
                    .more_gpus = ll_variant_has_more_gpus(all, variant),
                    .changes = {kept_settings(arena, &changes.flags), kept_settings(arena, &changes.variables)},
                    .gives_up = cost_text(arena, all, variant),
                    .outlook = judged->outlook};
    out->summary = summary_of(arena, out, all->original->request.front.contained);
    LL_TRY(list_flags(&out->flags, arena, judged));
    LL_TRY(write_command(out, arena, all, &changes, &judged->row));
    return ll_arena_status(arena);
}
