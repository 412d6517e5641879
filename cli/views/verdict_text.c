#include "cli/views/verdict.h"

#include "base/text.h"
#include "cli/common/print.h"
#include "cli/views/cause.h"
#include "cli/views/census.h"
#include "cli/views/forecast.h"
#include "cli/views/launch.h"
#include "rules/serve.h"

enum {
    BAR = 20
};

/* Prints its label beside the first item only. Nothing in an item can begin a line of its own. */
typedef struct {
    ll_buffer *out;
    const char *label;
} section;

static void item(section *under, const char *format, ...) LL_PRINTF(2, 3);

static void item(section *under, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    ll_print_item(under->out, under->label, LL_VERDICT_COLUMN,
                  ll_visible(under->out->arena, ll_vformat(under->out->arena, format, arguments)));
    va_end(arguments);
    under->label = "";
}

static void command_item(section *under, const char *command)
{
    if (command)
        item(under, "$ %s", command);
}

static const char *bar(ll_arena *arena, uint64_t bytes, uint64_t whole)
{
    int filled = whole ? (int)ll_min((uint64_t)((double)bytes / (double)whole * BAR + 0.5), BAR) : 0;
    return ll_format(arena, "%.*s%.*s", filled, "####################", whole ? BAR - filled : 0,
                     "....................");
}

static void print_placement(ll_buffer *out, const ll_row *row)
{
    ll_arena *arena = out->arena;
    /* llama.cpp's cache is of all devices together. */
    section under = {out, ll_contents_are_gguf(&row->contents) ? "memory" : "per GPU"};
    const ll_assessment *laws = &row->laws;
    uint64_t weights = 0;
    ll_interval budget = ll_row_budget(row);
    LL_EACH (rank, laws->ranks)
        weights = ll_max(weights, rank->weights_bytes);
    if (row->rehearsed)
        item(&under, "weights     %17s  %-20s  from rehearsal %.12s", ll_size_text(arena, weights),
             bar(arena, weights, budget.high), row->rehearsed->record.hex);
    else if (laws->ranks.count)
        item(&under, "weights     %17s  %-20s  from %s, by %s %s%s", ll_size_text(arena, weights),
             bar(arena, weights, budget.high), ll_plural(arena, row->contents.tensors.value, "tensor"),
             ll_engines[row->candidate->options.server]->name, laws->release, laws->binding ? "" : " (unverified)");
    if (laws->context_bytes.known)
        item(&under, "one request %17s  %-20s  of KV cache, at %s per token",
             ll_size_text(arena, laws->context_bytes.value), bar(arena, laws->context_bytes.value, budget.high),
             ll_size_text(arena, laws->bytes_per_token.value));
    if (budget.high && !*under.label)
        item(&under, "available   %17s  %-20s  %s capacity x %s", ll_interval_text(arena, budget), "",
             ll_strength_name(row->device->strength), ll_ratio_text(arena, row->utilization));
    if (laws->attention_backends.count)
        item(&(section){out, "attention"}, "%s", ll_join(arena, &laws->attention_backends, " and "));
}

static const char *against(ll_arena *arena, uint64_t bytes, uint64_t budget)
{
    if (bytes <= budget)
        return "within";
    return bytes - budget < 10000000 ? ll_format(arena, "over by %s", ll_plural(arena, bytes - budget, "byte"))
                                     : ll_format(arena, "over by %.2f GB", (double)(bytes - budget) / 1e9);
}

static void print_screen(ll_buffer *out, const ll_row *row)
{
    ll_arena *arena = out->arena;
    section under = {out, "file size"};
    const ll_screening *screen = &row->screen;
    const ll_screen *figures = &screen->figures;
    item(&under, "%s: the %s sizes divided by the GPUs. This is a rough guide, and never fails a check.",
         ll_advisory_name(figures->advisory), ll_strength_name(screen->strength));
    item(&under, "files per GPU          %15s bytes  %s", ll_count_text(arena, figures->artifact_per_rank),
         against(arena, figures->artifact_per_rank, figures->budget));
    if (figures->payload_per_rank.known)
        item(&under, "%-22s %15s bytes  %s",
             screen->payload_is_experts ? "routed experts per GPU" : "loaded tensors per GPU",
             ll_count_text(arena, figures->payload_per_rank.value),
             against(arena, figures->payload_per_rank.value, figures->budget));
    item(&under, "available              %15s bytes  %s x %s, the low end of %s", ll_count_text(arena, figures->budget),
         ll_ratio_text(arena, row->utilization), ll_size_text(arena, screen->capacity.low),
         screen->capacity_strength == LL_CITED
             ? "the catalog's interval"
             : ll_format(arena, "a %s capacity", ll_strength_name(screen->capacity_strength)));
    if (figures->pre_runtime_residual.known)
        item(&under, "left over              %15s bytes  before the engine takes its share; the KV cache is less",
             ll_count_text(arena, figures->pre_runtime_residual.value));
}

static void print_offload(ll_buffer *out, const ll_row *row)
{
    section under = {out, "offload"};
    const ll_offload *offload = &row->offload;
    item(&under, "%s Offload to disk or to other machines is not checked.",
         offload->distinct_host_tier ? "Weights can be kept in the host's memory."
                                     : "The GPU shares the host's memory, so moving weights there frees nothing.");
    if (offload->all_miss_bytes_per_token.known)
        item(&under, "With no expert on the GPU, each token would copy %s of %s bytes: %s.",
             ll_plural(out->arena, offload->visits.value, "expert"),
             ll_count_text(out->arena, ll_expert_size(&row->contents.experts).value),
             ll_plural(out->arena, offload->all_miss_bytes_per_token.value, "byte"));
}

static void print_subject(ll_buffer *out, const ll_row *row)
{
    const char *quantization = ll_quantization_text(out->arena, &row->contents);
    if (row->contents.strength == LL_REPORTED)
        item(&(section){out, "model"}, "as someone reported it; its own files were not read%s%s",
             quantization ? "; " : "", quantization ? quantization : "");
    if (row->runtime.kind == LL_RUNTIME_RECORDED)
        item(&(section){out, "runtime"}, "source %s", ll_runtime_source_text(out->arena, &row->runtime));
}

/* A probe's answers bind to one installation, so they are owed only of a recorded runtime: a launch settles the rest.
 */
static bool is_owed(const ll_finding *finding, const ll_row *row)
{
    if (!finding->settle_with || (finding->question != LL_Q_ENGINE_SERVES && ll_row_is_waived(row)))
        return false;
    if (finding->question == LL_Q_ENGINE_SERVES || finding->question == LL_Q_ENGINE_LOADS ||
        finding->answer == LL_ANSWER_CONFLICT)
        return true;
    if (finding->question == LL_Q_PLACEMENT)
        return !row->laws.ranks.count || row->runtime.kind != LL_RUNTIME_NOT_GIVEN;
    return finding->decisive && row->runtime.kind == LL_RUNTIME_RECORDED;
}

/* A contract's "no" is told by its causes. Anything else of it is news, since a reader may be counting on it. */
static bool is_news(const ll_finding *finding)
{
    if (finding->question == LL_Q_LOADER_ACCEPTS)
        return finding->answer != LL_ANSWER_NO;
    if (finding->answer == LL_ANSWER_UNKNOWN)
        return finding->evidence.count;
    return finding->strength != LL_CITED || finding->answer != LL_ANSWER_YES;
}

static void print_known(ll_buffer *out, const ll_row *row)
{
    section under = {out, "known"};
    LL_EACH (finding, row->findings) {
        if (!is_news(finding))
            continue;
        const char *strength = ll_strength_name(finding->strength);
        item(&under, "%s: %s%s%s%s%s%s", finding->text, ll_answer_name(finding->answer), strength ? ", " : "",
             strength ? strength : "",
             ll_finding_rules_out(finding)    ? ", which rules it out"
             : finding->decisive || !strength ? ""
                                              : ", for information only",
             finding->detail ? "; " : "", finding->detail ? finding->detail : "");
        if (finding->answer == LL_ANSWER_CONFLICT || ll_finding_rules_out(finding) ||
            finding->question == LL_Q_ENGINE_SERVES)
            LL_EACH (id, finding->evidence)
                item(&under, "$ loadline show %.12s", id->hex);
    }
}

/* Each command is printed once, after everything that it settles. */
static void print_owed(ll_buffer *out, const ll_row *row)
{
    section under = {out, "to confirm"};
    ll_strings commands = {0};
    LL_EACH (finding, row->findings)
        if (is_owed(finding, row) && !ll_strings_have(&commands, finding->settle_with))
            LL_PUSH(out->arena, commands, finding->settle_with);
    LL_EACH (command, commands) {
        LL_EACH (finding, row->findings)
            if (is_owed(finding, row) && ll_equal(finding->settle_with, *command))
                item(&under, "%s: %s%s", ll_question_names[finding->question], finding->text,
                     finding->answer == LL_ANSWER_CONFLICT  ? " (in conflict)"
                     : finding->answer == LL_ANSWER_UNKNOWN ? ""
                                                            : " (only reported)");
        command_item(&under, *command);
        LL_EACH (finding, row->findings) {
            if (!finding->on_other_hosts || !ll_equal(finding->settle_with, *command))
                continue;
            item(&under, "%s", ll_other_hosts_text(finding->on_other_hosts));
            command_item(&under, finding->on_other_hosts);
        }
    }
    LL_EACH (owed, row->obligations) {
        if (!owed->required)
            continue;
        item(&under, "%s: the policy requires %s", owed->code, owed->text);
        command_item(&under, owed->settle_with);
    }
    under.label = "waived";
    LL_EACH (owed, row->obligations)
        if (owed->waiver)
            item(&under, "%s", ll_waiver_text(out->arena, owed));
}

void ll_row_print_findings(ll_buffer *out, const ll_row *row, const ll_forecast *forecast)
{
    section gaps = {out, "unknown"}, warnings = {out, "warning"}, assumptions = {out, "assuming"};
    ll_buffer_puts(out, "\n");
    ll_causes_print(out, &row->causes, true);
    LL_EACH (gap, row->gaps) {
        item(&gaps, "%s", gap->text);
        command_item(&gaps, gap->settle_with);
    }
    ll_buffer_puts(out, row->causes.count || row->gaps.count ? "\n" : "");

    print_subject(out, row);
    ll_kv_print(out, row);
    print_placement(out, row);
    if (!row->kv.evidence.count) /* beside a measurement a guess says nothing */
        ll_forecast_print(out, forecast);
    if (row->screened && !row->laws.ranks.count)
        print_screen(out, row);
    if (row->screened && row->contents.experts.count &&
        (!row->offload.distinct_host_tier || ll_or(row->candidate->options.cpu_offload_bytes, 0)))
        print_offload(out, row);
    print_known(out, row);
    ll_other_launches_print(out, row);
    ll_other_rehearsal_print(out, row);
    LL_EACH (warning, row->warnings)
        item(&warnings, "%s%s%s", warning->would_refuse ? ll_warning_name(warning->code) : "",
             warning->would_refuse ? ": " : "", warning->text);
    LL_EACH (assumption, row->assumptions)
        item(&assumptions, "%s", *assumption);
    if (row->standing == LL_CALIBRATION_REQUIRED) {
        ll_buffer_puts(out, ll_ends_with(ll_buffer_text(out), "\n\n") ? "" : "\n");
        print_owed(out, row);
    }
    if (ll_ends_with(ll_buffer_text(out), "\n\n"))
        out->data[--out->size] = '\0';
}
