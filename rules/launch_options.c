#include "rules/launch_options.h"

#include "base/text.h"
#include "rules/engine/settings.h"
#include "rules/launch_files.h"
#include "rules/named_inputs.h"
#include "rules/serve.h"
#include "rules/verdict.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

/* Two inspections of one image agree. If they do not, neither counts. */
static ll_settings image_variables(ll_arena *arena, const ll_row *row, const ll_evidence *evidence)
{
    ll_settings found = {0};
    LL_EACH (identity, evidence->identities) {
        for (size_t i = 0; i < identity->env.count && ll_runtime_binds(&identity->fact.digests, &row->runtime.digests);
             i++) {
            ll_setting variable = ll_setting_split(arena, ll_format(arena, "$%s", identity->env.items[i]));
            const char *before = ll_settings_get(&found, variable.name);
            if (before && !ll_equal(before, variable.value))
                return (ll_settings){0};
            ll_settings_put(&found, arena, variable.name, variable.value);
        }
    }
    return found;
}

/* Rule 13: what passes unexamined is said. */
static void note_unexamined(ll_asked_options *asked, ll_arena *arena, const ll_candidate *candidate)
{
    const ll_options *options = &candidate->options;
    ll_strings open = {0}, foreign = {0};
    LL_EACH (flag, asked->flags)
        if (ll_value_is_open(flag->value) && !ll_settings_get(&asked->counting, flag->name) &&
            !ll_flag_is_compared_apart(arena, options->server, flag->name))
            LL_PUSH(arena, open, ll_option_spelled(arena, flag->name));
    LL_EACH (variable, options->env)
        if (ll_variable_is_unknown(arena, options->server, variable->name))
            LL_PUSH(arena, foreign, variable->name);
    LL_EACH (name, candidate->left_out)
        if (!ll_settings_get(&options->env, *name))
            LL_PUSH(arena, foreign, *name);
    if (open.count)
        LL_PUSH(arena, asked->assumptions,
                ll_format(arena, "The value of %s is not known here, and is taken to be one that the engine accepts.",
                          ll_join(arena, &open, " and ")));
    if (foreign.count)
        LL_PUSH(arena, asked->assumptions,
                ll_format(arena, "The engine is taken not to read %s, so the launch did not have to set it.",
                          ll_join(arena, &foreign, " or ")));
}

ll_status ll_asked_options_read(ll_asked_options *out, ll_arena *arena, const ll_row *row, const ll_evidence *evidence)
{
    const ll_options *options = &row->candidate->options;
    const ll_engine_kind *kind = ll_engines[options->server];
    ll_strings flags, env;
    *out = (ll_asked_options){
        .build = {row->rulebook->profiles, options->server, row->runtime.version, row->rulebook->laws[options->server]},

        .image_variables = image_variables(arena, row, evidence)};
    if (kind->settings.chosen_defaults)
        out->defaults =
            kind->settings.chosen_defaults(arena, &(ll_defaults_subject){&row->contents, options, row->device,
                                                                         row->split, row->ranks_per_host, &row->laws});
    ll_launch_settings(&flags, &env, arena, out->build.profiles, options);
    ll_add_library_variables(&env, arena, &options->env);
    out->flags = ll_settings_split(arena, &flags);
    out->counting = ll_settings_that_count(arena, &out->build, &flags, &env);
    /* An inert value still takes the place of the image's. */
    LL_EACH (variable, out->image_variables)
        if (ll_settings_get(&options->env, variable->name + 1) && !ll_settings_get(&out->counting, variable->name))
            variable->value = NULL;
    note_unexamined(out, arena, row->candidate);
    return ll_arena_status(arena);
}

/* The row's value with the launch's paths in it, where both sides read the files and so compare their content. */
static const char *with_launch_paths(const ll_comparison *work, const char *name, const char *value)
{
    const ll_inputs *ran = &work->match.launch->inputs;
    LL_EACH (input, *ran) {
        const ll_input *here = ll_input_counterpart(&work->row->candidate->inputs, ran, input);
        if (value && here && ll_equal(input->option, name) && input->state == LL_INPUT_READ &&
            (here->state == LL_INPUT_READ || here->state == LL_INPUT_UNREAD))
            value = ll_value_with_path(work->arena, value, here->name, input->name);
    }
    return value;
}

static const char *launch_default(const ll_comparison *work, const ll_asked_options *asked, const char *name)
{
    const ll_launch *launch = work->match.launch;
    if (*name == '$') {
        ll_settings inherited = ll_settings_split(work->arena, &launch->inherited);
        const char *value = ll_settings_get(&inherited, name + 1);
        return value ? value : ll_settings_get(&asked->image_variables, name);
    }
    if (ll_servers[launch->server].serves == LL_SERVES_CONTEXT &&
        ll_equal(name, ll_engines[launch->server]->flags.context) && launch->form == LL_LAUNCH_SERVED &&
        launch->served.context.known)
        return ll_format(work->arena, "%" PRIu64, launch->served.context.value);
    return ll_settings_get(&asked->defaults.certain, name);
}

static bool may_be_default(const ll_asked_options *asked, const char *name, const char *value)
{
    LL_EACH (possible, asked->defaults.possible)
        if (ll_equal(possible->name, name) && ll_equal(possible->value, value))
            return true;
    return false;
}

/* A row that only says that it spans hosts leaves open how they are joined. */
static bool joins_hosts(ll_comparison *work, const char *name, const char *ran)
{
    const ll_row *row = work->row;
    uint64_t hosts = ll_hosts_to_join(work->arena, &row->candidate->options, &row->split, row->ranks_per_host);
    if (hosts < 2 || !(ll_equal(name, "nnodes") ? ll_equal(ran, ll_format(work->arena, "%" PRIu64, hosts))
                                                : ll_equal(name, "distributed-executor-backend")))
        return false;
    ll_comparison_assumes(work, "The hosts are joined as they were in the launch, with --%s %s.", name, ran);
    return true;
}

static void compare_setting(ll_comparison *work, const ll_asked_options *asked, const char *name, const char *ran,
                            const char *given)
{
    const ll_settings *defaults = *name == '$' ? &asked->image_variables : &asked->defaults.certain;
    const char *theirs = ran ? ran : launch_default(work, asked, name);
    const char *ours = given ? with_launch_paths(work, name, given) : ll_settings_get(defaults, name);
    const char *spelled = ll_option_spelled(work->arena, name);
    if (ll_equal(theirs, ours) || (!given && joins_hosts(work, name, ran)))
        return;
    if (!ran && *name == '$' && ll_is_library_variable(work->arena, spelled) &&
        (!work->match.launch->inputs.count || ll_value_is_open(given))) {
        ll_comparison_assumes(work, "%s is taken to have the value that it had in the launch.", spelled);
        return;
    }
    /* What it served in spite of cannot be missed: an odd logging level, or a short time-out. */
    const char *omissible = ll_engines[asked->build.server]->settings.omissible;
    if (!given && omissible && work->match.launch->form == LL_LAUNCH_SERVED &&
        ll_matches_any(work->arena, name, omissible) &&
        ll_setting_may_be_inert(work->arena, asked->build.profiles, asked->build.server, spelled, true))
        return;
    bool may_be_same = (!ran || !given) && (!theirs || !ours) && may_be_default(asked, name, ran ? ran : given);
    ll_difference part = may_be_same ? LL_UNKNOWN_DEFAULT : LL_OTHER_OPTIONS;
    if (!ran)
        ll_comparison_differs(work, part, "no %s", spelled);
    else if (*name == '$')
        ll_comparison_differs(work, part, "%s=%s", spelled, ran);
    else
        ll_comparison_differs(work, part, "%s%s%s", spelled, ll_equal(ran, "true") ? "" : " ",
                              ll_equal(ran, "true") ? "" : ran);
}

static bool mentions(ll_arena *arena, const char *text, const char *flag)
{
    const char *word = ll_format(arena, "--%s", flag);
    for (const char *at = text; at && (at = strstr(at, word)); at++)
        if (at[strlen(word)] != '-' && !isalnum((unsigned char)at[strlen(word)]))
            return true;
    return false;
}

/* An engine that exits on a flag shows that it is not inert there, whatever the list says. */
static void compare_rejected(ll_comparison *work, const ll_asked_options *asked, const ll_settings *counted)
{
    const ll_launch *launch = work->match.launch;
    ll_settings flags = ll_settings_split(work->arena, &launch->flags);
    LL_EACH (flag, flags)
        if (!ll_settings_get(counted, flag->name) &&
            !ll_flag_is_compared_apart(work->arena, launch->server, flag->name) &&
            mentions(work->arena, launch->failure.detail, flag->name) && !ll_settings_get(&asked->counting, flag->name))
            compare_setting(work, asked, flag->name, flag->value, ll_settings_get(&asked->flags, flag->name));
}

/* The shell or the image that a deployment starts in is not known here. */
static void note_inherited(ll_comparison *work, const ll_asked_options *asked)
{
    ll_arena *arena = work->arena;
    ll_settings inherited =
        ll_settings_that_count(arena, &asked->build, &(ll_strings){0}, &work->match.launch->inherited);
    ll_strings names = {0};
    LL_EACH (variable, inherited)
        if (!ll_settings_get(&asked->counting, variable->name) &&
            !ll_equal(variable->value, ll_settings_get(&asked->image_variables, variable->name)))
            LL_PUSH(arena, names, variable->name + 1);
    if (names.count)
        ll_comparison_assumes(work, "The launch inherited %s, and the deployment is taken to inherit the same.",
                              ll_join(arena, &names, ", "));
}

/* Python finds these by import, so no file of theirs is known. */
static void note_imported(ll_comparison *work, const ll_settings *ran)
{
    LL_EACH (flag, *ran)
        if (ll_matches_any(work->arena, flag->name, "middleware logits-processors *-cls"))
            ll_comparison_assumes(work, "The code that --%s names was compared only by that name.", flag->name);
        else if (ll_equal(flag->name, "trust-remote-code") && ll_equal(flag->value, "true"))
            ll_comparison_assumes(work, "Of the model's own code, only the files beside its config were compared.");
}

void ll_compare_options(ll_comparison *work, const ll_asked_options *asked)
{
    const ll_launch *launch = work->match.launch;
    if (launch->server != asked->build.server) {
        ll_comparison_differs(work, LL_OTHER_OPTIONS, "the engine %s (paste its command after --)",
                              ll_server_names[launch->server]);
        return;
    }
    ll_settings ran = ll_settings_that_count(work->arena, &asked->build, &launch->flags, &launch->env);
    LL_EACH (setting, ran)
        compare_setting(work, asked, setting->name, setting->value, ll_settings_get(&asked->counting, setting->name));
    LL_EACH (setting, asked->counting)
        if (!ll_settings_get(&ran, setting->name))
            compare_setting(work, asked, setting->name, NULL, setting->value);
    if (launch->form == LL_LAUNCH_FAILED)
        compare_rejected(work, asked, &ran);
    if (work->match.differs) /* only a launch that counts has its assumptions shown */
        return;
    note_inherited(work, asked);
    note_imported(work, &ran);
    LL_EACH (text, asked->assumptions)
        LL_PUSH(work->arena, work->match.assumptions, *text);
}
