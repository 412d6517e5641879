#include "cli/views/fix.h"
#include "cli/commands/commands.h"
#include "cli/common/print.h"
#include "cli/flags.h"
#include "cli/views/judging.h"
#include "core/census.h"
#include "core/json/verdict.h"

enum {
    MOST_OPTIONS = 3,
};

/* What is kept of the rows, whose memory is released as the job goes on. */
typedef struct {
    ll_call *call;
    json_t *rows;
    size_t count;
    int exit_code;
} answers;

static const char *title_of(ll_arena *arena, const ll_case *one)
{
    const ll_candidate *candidate = &one->candidate;
    const ll_topology *topology = &candidate->topology;
    /* Before the name of a probed host, a single count would mean hosts. */
    bool one_host = topology->hosts_counted && topology->hosts == 1 &&
                    ll_catalog_find(&one->row.rulebook->catalog, topology->device);
    const char *on =
        one_host ? ll_format(arena, "%jux%s", (uintmax_t)topology->per_host, topology->device) : one->request.on;
    const char *what = ll_format(arena, "%s on %s", ll_checkpoint_label(arena, &candidate->checkpoint), on);
    return candidate->name ? ll_format(arena, "%s (%s)",
                                       ll_row_label(arena, candidate->name, candidate->space, candidate->file), what)
                           : what;
}

static bool is_too_large_unquantized(const ll_row *row)
{
    bool too_large = false;
    LL_EACH (cause, row->causes)
        too_large |= cause->code == LL_WEIGHTS_EXCEED_CAPACITY;
    LL_EACH (warning, row->warnings)
        too_large |= warning->code == ll_warning_for(LL_WEIGHTS_EXCEED_CAPACITY);
    return too_large && row->contents.quant.method == LL_METHOD_NONE && !ll_contents_are_gguf(&row->contents);
}

static void print_case(ll_buffer *out, const ll_case *one)
{
    ll_arena *arena = out->arena;
    size_t count = one->fixes.options.count;
    bool needs_verb = one->outlook.answer == LL_OUTLOOK_LIKELY || one->outlook.answer == LL_OUTLOOK_UNLIKELY ||
                      one->outlook.holds_only.known;
    const char *next = !one->fixes.searched                     ? " Nothing needs to change."
                       : count && one->outlook.holds_only.known ? " With any of these, it should hold a whole request:"
                       : count > 1 ? " Each of these changes makes it likely to start, the best first:"
                       : count     ? " This change makes it likely to start:"
                                   : "";
    ll_print_paragraphs(out, ll_format(arena, "%s %s%s.%s\n", ll_visible(arena, title_of(arena, one)),
                                       needs_verb ? "is " : "", ll_outlook_phrase(arena, &one->outlook), next));
    ll_fixes_print(out, one, &one->fixes);
    if (is_too_large_unquantized(&one->row))
        ll_buffer_puts(out, "\nA 4-bit version of the model is much smaller. Add --as awq to estimate one.\n");
    if (one->candidate.checkpoint.kind == LL_CHECKPOINT_ESTIMATED)
        LL_EACH (warning, one->candidate.checkpoint.estimate.warnings)
            ll_print_paragraphs(out, ll_format(arena, "\n%s\n", ll_visible(arena, warning->text)));
}

static json_t *case_json(const ll_case *one)
{
    return json_pack("{so? so? so? ss so so so? so*}", "name", ll_json_text(one->candidate.name), "namespace",
                     ll_json_text(one->candidate.space), "file", ll_json_text(one->candidate.file), "standing",
                     ll_standing_name(one->row.standing), "outlook", ll_outlook_json(&one->outlook), "options",
                     ll_fix_options_json(&one->fixes), "why_none", ll_json_text(one->fixes.why_none), "estimate",
                     ll_estimate_json(&one->candidate.checkpoint));
}

static void raise_exit_code(answers *all, ll_standing standing)
{
    int code = ll_standing_exit_code(standing);
    all->exit_code = code > all->exit_code ? code : all->exit_code;
}

static ll_status take(void *taker, ll_arena *scratch, const ll_case *one)
{
    answers *all = taker;
    ll_buffer text = {.arena = scratch};
    if (one->fixes.why_none)
        raise_exit_code(all, one->row.standing);
    if (all->call->json)
        return json_array_append_new(all->rows, case_json(one)) == 0 ? LL_OK : ll_fail_memory();
    ll_buffer_puts(&text, all->count++ ? "\n" : "");
    print_case(&text, one);
    ll_buffer_add(&all->call->out, text.data, text.size);
    return LL_OK;
}

/* With one deployment, its answer is at the top level too. */
static ll_status print_json(const answers *all, const ll_judging *job)
{
    json_t *only = ll_judging_row_count(job) == 1 ? json_array_get(all->rows, 0) : NULL;
    json_t *options = json_object_get(only, "options");
    return ll_call_print_json(
        all->call, json_pack("{ss sO? so sO? sO so so}", "schema", "loadline.fix/1", "outlook",
                             json_object_get(only, "outlook"), "options", options ? json_incref(options) : json_array(),
                             "why_none", json_object_get(only, "why_none"), "rows", all->rows, "unjudged",
                             ll_unjudged_list_json(&job->unjudged), "skipped", ll_unjudged_list_json(&job->skipped)));
}

static ll_status run(ll_call *call)
{
    ll_check_request request = ll_flag_check_request(call);
    answers all = {.call = call};
    ll_judging job;
    LL_TRY(ll_json_keep(&all.rows, call->arena, json_array()));
    LL_TRY(ll_judging_read(&job, call->arena, &request));
    if (!ll_judging_row_count(&job))
        return ll_fail(LL_ENOTFOUND, LL_NOTHING_TO_JUDGE);
    job.take = take;
    job.taker = &all;
    job.fixes = (ll_fix_effort){.searches = SIZE_MAX, .options = MOST_OPTIONS};
    LL_TRY(ll_judging_resolve(&job));
    LL_TRY(ll_judging_fold(&job));
    if (job.unjudged.count)
        raise_exit_code(&all, LL_MODELING_REQUIRED);
    call->exit_code = all.exit_code;
    if (call->json)
        return print_json(&all, &job);
    ll_judging_print_unjudged(&call->out, &job);
    return LL_OK;
}

const ll_command ll_fix_command = {
    .name = "fix",
    .usage = "MODEL --on TOPOLOGY [--runtime R] [vLLM's own flags]\n--on TOPOLOGY -- vllm serve MODEL ...\n--file FILE",
    .summary = "the smallest changes that make a deployment likely to start",
    .about = "Takes the same arguments as `check`. It tries a shorter context, other memory settings, fp8, other\n"
             "parallel sizes, CPU offload and more GPUs, and removes flags that cannot work. It prints up to three\n"
             "corrected commands, each with what it gives up. Each has been checked, and is likely to start.\n\n"
             "    loadline fix --on 2xrtx-3090 -- vllm serve MODEL --max-model-len 8192\n\n"
             "It exits 0 if every deployment is likely to start or has a fix, so use `check` as a gate. Otherwise it\n"
             "exits as `check` would for those that have none: 10, 11, 20 or 21.",
    .flags = (const ll_flag[]){LL_JUDGING_FLAGS, {0}},
    .most_operands = 1,
    .takes_engine_flags = true,
    .takes_rest = true,
    .run = run,
};
