#include "cli/views/plan.h"

#include "base/text.h"
#include "cli/common/print.h"
#include "rules/engine/vllm/vllm.h"

#include <string.h>

enum {
    MOST_ROWS = 6,
    MOST_NAMES = 3
};

/* What goes in the table, the best first. */
typedef struct {
    const ll_plan *plan;
    const ll_proposal *proposal;
} entry;

typedef LL_LIST(entry) entries;

static const char *count_or_dash(ll_arena *arena, ll_maybe count)
{
    return count.known ? ll_count_text(arena, count.value) : "-";
}

/* "a, b, c and 4 more" */
static const char *some_of(ll_arena *arena, ll_strings names)
{
    size_t more = ll_less(names.count, MOST_NAMES);
    names.count -= more;
    return ll_format(arena, "%s%s", ll_join(arena, &names, ", "), more ? ll_format(arena, " and %zu more", more) : "");
}

static const char *money(ll_arena *arena, const ll_plans *plans, double amount)
{
    const char *currency = plans->prices.currency ? plans->prices.currency : "";
    return ll_matches_any(arena, currency, "[A-Z][A-Z][A-Z]") ? ll_format(arena, "%.2f %s", amount, currency)
                                                              : ll_format(arena, "%s%.2f", currency, amount);
}

/* "2 x p5.48xlarge" */
static const char *rented(ll_arena *arena, const ll_cost *cost)
{
    return cost->units == 1 && cost->price->host_gpus.known
               ? cost->price->name
               : ll_format(arena, "%ju x %s", (uintmax_t)cost->units, cost->price->name);
}

static const char *load_text(ll_arena *arena, const ll_plans *plans, const ll_proposal *proposal)
{
    const char *requests = ll_plural(arena, plans->goal.concurrency, "request");
    return plans->options.context.kind == LL_CONTEXT_FITTED
               ? ll_format(arena, "%s of the longest context that fits", requests)
               : ll_format(arena, "%s of %s tokens", requests, count_or_dash(arena, proposal->assessment.context));
}

static void print_sentence(ll_buffer *out, const char *text)
{
    ll_print_paragraphs(out, ll_format(out->arena, "%s\n", text));
}

static void print_answer(ll_buffer *out, const ll_plans *plans, const ll_proposal *best)
{
    ll_arena *arena = out->arena;
    const char *model = ll_checkpoint_label(arena, &plans->checkpoint), *load = load_text(arena, plans, best);
    const char *topology = ll_proposal_topology(arena, plans->devices.items, best);
    const char *split = best->devices > 1 ? ll_format(arena, " (%s)", ll_split_text(arena, &best->split)) : "";
    if (best->holds_load == LL_FITS_LIKELY) {
        ll_buffer_printf(out, "Run %s on %s%s.\n", model, topology, split);
        print_sentence(out,
                       ll_format(arena, "It %s%s and %s %s%s.", best->outlook.answer == LL_OUTLOOK_LIKELY ? "is " : "",
                                 ll_outlook_text(best->outlook.answer),
                                 best->outlook.answer == LL_OUTLOOK_LIKELY ? "to hold" : "should hold", load,
                                 plans->goal.concurrency > 1 ? " at once" : ""));
    } else {
        const ll_outlook *outlook = &best->outlook;
        ll_buffer_printf(out, "No plan for %s is known to be likely to hold %s.\n", model, load);
        const char *why = outlook->warning ? outlook->warning->text : outlook->why;
        if (outlook->answer >= LL_OUTLOOK_LIKELY)
            why =
                ll_format(arena, "It has room for only %s.", ll_plural(arena, ll_or(outlook->requests, 1), "request"));
        print_sentence(
            out, ll_format(arena, "The nearest is %s%s, which %s%s. %s", topology, split,
                           outlook->answer == LL_OUTLOOK_LIKELY || outlook->answer == LL_OUTLOOK_UNLIKELY ? "is " : "",
                           ll_outlook_text(outlook->answer), why ? why : ""));
    }
    const ll_price *price = best->cost.price;
    if (price)
        print_sentence(out, ll_format(arena, "By your prices it costs %s per hour, for %s%s.",
                                      money(arena, plans, best->cost.per_hour), rented(arena, &best->cost),
                                      ll_or(price->host_gpus, 0) > best->per_host
                                          ? ll_format(arena, ", though it uses only %ju of its %ju GPUs",
                                                      (uintmax_t)best->per_host, (uintmax_t)price->host_gpus.value)
                                          : ""));
}

static void print_commands(ll_buffer *out, const ll_plans *plans, const ll_proposal *best)
{
    ll_arena *arena = out->arena;
    const char *before = ll_proposal_joining(arena, plans, best).before;
    const char *worker = ll_proposal_worker_command(arena, plans, best);
    if (before)
        ll_buffer_printf(out, "  $ %s\n", before);
    ll_buffer_printf(out, "  $ %s\n", ll_proposal_command(arena, plans, best));
    if (!worker)
        return;
    print_sentence(out, ll_other_hosts_text(worker));
    ll_buffer_printf(out, "  $ %s\n", worker);
}

static const char *outlook_cell(const ll_proposal *proposal)
{
    bool too_small = proposal->outlook.answer >= LL_OUTLOOK_LIKELY && proposal->holds_load != LL_FITS_LIKELY;
    return too_small ? "too small" : ll_outlook_name(proposal->outlook.answer);
}

static const char *split_flags(ll_arena *arena, const ll_plans *plans, const ll_split_sizes *split)
{
    const ll_engine_kind *kind = ll_engines[plans->options.server];
    const char *names[] = {kind->flags.tp, kind->flags.pp, kind->flags.ep};
    uint64_t sizes[] = {split->tp, split->pp,
                        split->expert_parallel && plans->options.expert_parallel != LL_SWITCH_ON ? split->tp : 1};
    ll_buffer text = {.arena = arena};
    if (kind->is_default)
        return ll_split_flags(arena, split);
    for (size_t i = 0; i < LL_COUNT(names); i++)
        if (names[i] && sizes[i] != 1)
            ll_buffer_printf(&text, " --%s %ju", names[i], (uintmax_t)sizes[i]);
    return ll_buffer_text(&text);
}

static void print_row(ll_buffer *out, const ll_plans *plans, const entry *row, int width)
{
    ll_arena *arena = out->arena;
    const ll_proposal *proposal = row->proposal;
    const ll_cost *cost = &proposal->cost;
    ll_buffer_printf(out, "  %-*s  %-9s %8s  %15s  %11s", width, ll_proposal_topology(arena, row->plan, proposal),
                     outlook_cell(proposal), count_or_dash(arena, proposal->outlook.requests),
                     count_or_dash(arena, proposal->outlook.max_context), ll_size_text(arena, proposal->weights_bytes));
    if (plans->prices.known.count)
        ll_buffer_printf(out, "  %10s", cost->price ? money(arena, plans, cost->per_hour) : "no price");
    const char *flags = split_flags(arena, plans, &proposal->split);
    ll_buffer_printf(out, " %s", *flags ? flags : " -");
    if (cost->price && cost->price->host_gpus.known)
        ll_buffer_printf(out, "  (%s)", rented(arena, cost));
    ll_buffer_puts(out, "\n");
}

/* Every size of one kind of GPU, or the best of each kind. Returns how many did not fit on the screen. */
static size_t print_table(ll_buffer *out, const ll_plans *plans)
{
    entries rows = {0};
    size_t width = strlen("GPUs");
    LL_EACH (plan, plans->devices)
        LL_EACH (proposal, plan->proposals)
            if (plans->devices.count == 1 || proposal == plan->proposals.items)
                LL_PUSH(out->arena, rows, (entry){plan, proposal});
    size_t more = ll_less(rows.count, MOST_ROWS);
    if (more && plans->devices.count == 1) /* the largest size may be the whole of the user's hardware */
        rows.items[MOST_ROWS - 1] = rows.items[rows.count - 1];
    rows.count -= more;
    LL_EACH (row, rows)
        width = ll_max(width, strlen(ll_proposal_topology(out->arena, row->plan, row->proposal)));
    ll_buffer_printf(out, "\n  %-*s  %-9s %8s  %15s  %11s%s  flags\n", (int)width, "GPUs", "outlook", "requests",
                     "longest context", "weights/GPU", plans->prices.known.count ? "    per hour" : "");
    LL_EACH (row, rows)
        print_row(out, plans, row, (int)width);
    ll_buffer_puts(out, "\n");
    return more;
}

/* The GPUs that are refused for the same reason as the largest one share its sentence. */
static void print_refused(ll_buffer *out, const ll_plans *plans)
{
    const ll_plan *largest = &plans->devices.items[plans->devices.count - 1];
    ll_strings alike = {0};
    size_t others = 0;
    LL_EACH (plan, plans->devices) {
        if (!ll_equal(plan->obstacle_code, largest->obstacle_code))
            others++;
        else if (plan != largest)
            LL_PUSH(out->arena, alike, plan->device->name);
    }
    print_sentence(out, plans->devices.count == 1
                            ? largest->obstacle
                            : ll_format(out->arena, "On %s: %s", largest->device->name, largest->obstacle));
    if (alike.count)
        print_sentence(out, ll_format(out->arena, "The same goes for %s.", some_of(out->arena, alike)));
    if (others)
        print_sentence(
            out, ll_format(out->arena, "--json has the reasons for %s.", ll_plural(out->arena, others, "other GPU")));
}

/* A pasted command is estimated only on request. */
static const char *estimate_flag(ll_arena *arena, const ll_checkpoint *checkpoint)
{
    if (checkpoint->kind != LL_CHECKPOINT_ESTIMATED)
        return "";
    return ll_format(arena, " --as %s", ll_as_name(checkpoint->estimate.as ? checkpoint->estimate.as : LL_AS_CONFIG));
}

static void print_way_on(ll_buffer *out, const ll_plans *plans, const char *on)
{
    ll_arena *arena = out->arena;
    const ll_options *options = &plans->options;
    const ll_candidate *asked = plans->goal.candidate;
    /* Without a command, the flags that were typed are vLLM's. */
    const char *context = options->model ? ll_engines[options->server]->flags.context : "max-model-len";
    ll_split_sizes split;
    if (!on || !plans->goal.topology_given || ll_split_resolve(&split, options, plans->goal.most_devices) != LL_OK) {
        print_sentence(out, ll_format(arena,
                                      "Try a shorter --%s, a lower --concurrency or a higher --max-devices, or ask "
                                      "`loadline fix` about the GPUs that you have.",
                                      context));
        return;
    }
    split = ll_plans_best(plans) ? ll_plans_best(plans)->split : split;
    const char *runtime = asked->runtime ? ll_format(arena, " --runtime %s", ll_shell_word(arena, asked->runtime)) : "";
    const char *assume = asked->assume ? ll_format(arena, " --assume %s", ll_shell_word(arena, asked->assume)) : "";
    if (ll_plans_best(plans) && ll_plans_best(plans)->outlook.answer >= LL_OUTLOOK_LIKELY) {
        print_sentence(out, ll_format(arena,
                                      "For more requests, try a shorter --%s or an fp8 --kv-cache-dtype, or leave out "
                                      "--on to see other GPUs.",
                                      context));
        return;
    }
    ll_buffer_printf(out,
                     "To see what would make it fit these GPUs, such as a shorter context or fp8:\n"
                     "  $ loadline fix --on %s%s%s%s -- %s\n",
                     ll_shell_word(arena, on), runtime, assume, estimate_flag(arena, &plans->checkpoint),
                     ll_serve_command(arena, plans->rulebook, &plans->checkpoint, options, &split, (ll_joining){0}));
}

static void print_notes(ll_buffer *out, const ll_plans *plans, const ll_proposal *best, size_t more)
{
    ll_arena *arena = out->arena;
    ll_buffer notes = {.arena = arena};
    ll_warnings warnings = ll_plans_warnings(arena, plans);
    size_t refused = 0;
    LL_EACH (warning, warnings)
        if (!best->outlook.warning || !ll_equal(warning->text, best->outlook.warning->text))
            print_sentence(out, ll_format(arena, "Warning: %s", warning->text));
    LL_EACH (plan, plans->devices)
        refused += !plan->proposals.count;
    ll_buffer_printf(&notes,
                     "The estimates are for %s %s at GPU memory utilization %s, and count requests of full length.",
                     ll_engines[plans->options.server]->title, best->assessment.release,
                     ll_ratio_text(arena, best->assessment.utilization));
    if (more && plans->devices.count > 1)
        ll_buffer_printf(&notes, " For the %s with a plan, use --on NAME or --json.",
                         ll_plural(arena, more, "other GPU"));
    if (refused)
        ll_buffer_printf(&notes, " --json says why there is none for %s.", ll_plural(arena, refused, "GPU"));
    print_sentence(out, ll_buffer_text(&notes));
    if (plans->prices.unknown.count)
        print_sentence(out, ll_format(arena, "These names in your prices are not known, and were left out: %s.",
                                      some_of(arena, plans->prices.unknown)));
    print_sentence(
        out,
        plans->prices.known.count
            ? "Loadline does not estimate speed, so the cheapest plan may not be the cheapest per token."
            : "Loadline has no prices and does not estimate speed; to rank by cost, give your own with --prices FILE.");
}

void ll_plans_print(ll_buffer *out, const ll_plans *plans, const char *on)
{
    const ll_proposal *best = ll_plans_best(plans);
    if (!best) {
        ll_buffer_printf(out, "There is no plan for %s on up to %s.\n",
                         ll_checkpoint_label(out->arena, &plans->checkpoint),
                         ll_plural(out->arena, plans->goal.most_devices, "GPU"));
        print_refused(out, plans);
        print_way_on(out, plans, on);
        return;
    }
    print_answer(out, plans, best);
    print_commands(out, plans, best);
    if (!best->has_room)
        print_way_on(out, plans, on);
    print_notes(out, plans, best, print_table(out, plans));
}

static const char *runtime_text(ll_arena *arena, const ll_plans *plans)
{
    const char *label = ll_runtime_label(arena, &plans->runtime);
    return label ? label : ll_engines[plans->options.server]->name;
}

void ll_plans_print_pair(ll_buffer *out, const ll_plans *first, const ll_plans *second, const char *on)
{
    ll_arena *arena = out->arena;
    const ll_plans *both[] = {first, second};
    for (size_t i = 0; i < LL_COUNT(both); i++) {
        ll_buffer_printf(out, "With %s:\n", runtime_text(arena, both[i]));
        ll_plans_print(out, both[i], on);
        ll_buffer_puts(out, "\n");
    }
    ll_buffer_printf(out, "  %-22s %-18s %-9s %8s  %15s\n", "runtime", "GPUs", "outlook", "requests",
                     "longest context");
    for (size_t i = 0; i < LL_COUNT(both); i++) {
        const ll_proposal *best = ll_plans_best(both[i]);
        ll_buffer_printf(out, "  %-22s ", runtime_text(arena, both[i]));
        if (best)
            ll_buffer_printf(out, "%-18s %-9s %8s  %15s\n", ll_proposal_topology(arena, both[i]->devices.items, best),
                             outlook_cell(best), count_or_dash(arena, best->outlook.requests),
                             count_or_dash(arena, best->outlook.max_context));
        else
            ll_buffer_puts(out, "no plan\n");
    }
}
