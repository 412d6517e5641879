#include "rules/questions.h"

#include "base/text.h"
#include "receipts/canonical.h"
#include "rules/kernels.h"
#include "rules/layer.h"
#include "rules/roster.h"
#include "rules/scope.h"
#include "rules/settle.h"

#include <inttypes.h>
#include <strings.h>

ll_status ll_config_key(const char **out, ll_arena *arena, const ll_config *config)
{
    ll_digest digest;
    LL_TRY_IN(ll_canonical_digest(&digest, arena, config->quantization), "the quantization config");
    *out = ll_format(arena, "%s", digest.hex);
    return LL_OK;
}

/* The config may name a format that this checkpoint's experts are left out of. */
static const char *expert_format(ll_arena *arena, const ll_contents *contents)
{
    bool plain = contents->quantized[LL_CLASS_ROUTED_EXPERTS] == LL_QUANTIZED_NONE;
    return ll_quant_format_name(arena, plain ? &(ll_quant_scheme){0} : &contents->quant.experts);
}

static const char *expert_key(ll_arena *arena, const ll_contents *contents, const ll_split_sizes *split)
{
    const ll_experts *experts = &contents->experts;
    uint64_t ranks = split->tp * split->dp;
    return ll_format(
        arena, "%s experts=%" PRIu64 " active=%" PRIu64 " hidden=%" PRIu64 " width=%" PRIu64 " ranks=%" PRIu64 "%s",
        expert_format(arena, contents), experts->count, experts->active, experts->hidden, experts->width, ranks,
        split->expert_parallel && ranks > 1 ? " ep" : "");
}

static bool is_about(const ll_reading *reading, const ll_finding *finding, const ll_row *row, ll_arena *arena)
{
    if (!ll_digest_is_set(&reading->scope))
        return ll_equal(reading->of, finding->of) ||
               (ll_equal(reading->of, LL_OF_ANYTHING) && reading->outcome < LL_YES);
    ll_digest scope;
    return ll_scope_of(&scope, arena, finding->question, &row->contents.config, &row->candidate->options,
                       &row->split) == LL_OK &&
           ll_digest_same(&scope, &reading->scope);
}

bool ll_reading_fits(const ll_reading *reading, const ll_device *device)
{
    if (ll_equal(reading->vendor, LL_VENDOR_CPU))
        return ll_device_is_cpu(device);
    if (!reading->capability)
        return !ll_question_is_per_device(reading->question) || reading->outcome < LL_YES;
    return device && reading->vendor && device->chip.vendor == LL_CHIP_NVIDIA &&
           ll_chips_same(ll_chip_of(reading->vendor, reading->capability), device->chip);
}

static bool binds(const ll_reading *reading, const ll_finding *finding, const ll_row *row, ll_arena *arena)
{
    return reading->question == finding->question && ll_runtime_binds(&reading->runtime, &row->runtime.digests) &&
           is_about(reading, finding, row, arena) && ll_reading_fits(reading, row->device);
}

static const char *detail_of(ll_arena *arena, const ll_reading *reading)
{
    static const char *const unknowns[] = {
        [LL_BLIND] = "this runtime lacks the function that the probe calls (ungrounded), so the answer is unknown",
        [LL_NOT_RUN] = "the probe could not run, so the answer is unknown",
        [LL_NO_LANE] = "the probed host had no usable driver, so the answer is unknown",
    };
    if (reading->outcome >= LL_YES)
        return reading->detail;
    return reading->detail ? ll_format(arena, "%s (%s)", unknowns[reading->outcome], reading->detail)
                           : unknowns[reading->outcome];
}

/* Any answer outranks any way of not knowing; then strength decides. */
static int rank_of(const ll_reading *reading)
{
    return (int)reading->strength + (reading->outcome >= LL_YES ? LL_MEASURED + 1 : 0);
}

/* A runtime's lists answer for a checkpoint, unless the runtime was asked about that very checkpoint and answered. */
static ll_readings gather(const ll_finding *finding, ll_arena *arena, const ll_row *row, const ll_evidence *evidence)
{
    ll_readings found = {0};
    bool answered = false;
    LL_EACH (reading, evidence->readings) {
        if (!binds(reading, finding, row, arena))
            continue;
        LL_PUSH(arena, found, *reading);
        answered |= ll_digest_is_set(&reading->scope) && reading->outcome >= LL_YES;
    }
    LL_EACH (roster, evidence->rosters)
        if (!answered && roster->question == finding->question &&
            ll_runtime_binds(&roster->runtime, &row->runtime.digests))
            LL_PUSH(arena, found,
                    ll_roster_read(arena, roster, finding->of, &row->contents.config, &row->candidate->options));
    return found;
}

void ll_finding_weigh(ll_finding *finding, ll_arena *arena, const ll_readings *found)
{
    const ll_reading *spokesman = NULL;
    LL_EACH (reading, *found) {
        int lead = spokesman ? rank_of(reading) - rank_of(spokesman) : 1;
        if (lead > 0 || (lead == 0 && ll_digest_compare(&reading->record, &spokesman->record) < 0))
            spokesman = reading;
    }
    if (!spokesman)
        return;
    finding->detail = detail_of(arena, spokesman);
    if (spokesman->outcome >= LL_YES) {
        finding->answer = spokesman->outcome == LL_YES ? LL_ANSWER_YES : LL_ANSWER_NO;
        finding->strength = spokesman->strength;
    }
    LL_EACH (reading, *found) {
        if (rank_of(reading) != rank_of(spokesman))
            continue;
        ll_digests_add(&finding->evidence, arena, &reading->record);
        finding->decisive &= !reading->fallback;
        if (reading->outcome >= LL_YES && reading->outcome != spokesman->outcome) {
            finding->answer = LL_ANSWER_CONFLICT;
            finding->detail = "the readings disagree; `loadline retract ID` withdraws the wrong one";
        }
    }
}

static void answer(ll_finding *finding, ll_arena *arena, const ll_row *row, const ll_evidence *evidence)
{
    ll_readings found = gather(finding, arena, row, evidence);
    ll_finding_weigh(finding, arena, &found);
    /* A reading about a checkpoint that is only transcribed is no stronger than the transcription. */
    finding->strength = ll_weaker(finding->strength, row->contents.strength);
}

static void add(ll_row *row, ll_arena *arena, ll_finding finding)
{
    if ((finding.answer == LL_ANSWER_YES || finding.answer == LL_ANSWER_NO) && ll_strength_decides(finding.strength))
        finding.settle_with = NULL;
    LL_PUSH(arena, row->findings, finding);
}

static void ask(ll_row *row, ll_arena *arena, const ll_evidence *evidence, ll_finding finding)
{
    answer(&finding, arena, row, evidence);
    add(row, arena, finding);
}

static void ask_of_checkpoint(ll_row *row, ll_arena *arena)
{
    const ll_checkpoint *checkpoint = &row->candidate->checkpoint;
    const char *census = ll_format(arena, "loadline census %s", ll_checkpoint_argument(arena, checkpoint));
    if (checkpoint->kind == LL_CHECKPOINT_DISPUTED)
        add(row, arena,
            (ll_finding){.question = LL_Q_CHECKPOINT_CENSUS,
                         .text = "the checkpoint's size and shape",
                         .answer = LL_ANSWER_CONFLICT,
                         .strength = checkpoint->dispute,
                         .evidence = checkpoint->evidence,
                         .detail = "its records disagree; `loadline retract ID` withdraws the wrong one",
                         .settle_with = census});

    ll_law_source laws;
    ll_finding placement = {.question = LL_Q_PLACEMENT,
                            .text = "how the runtime splits the weights over GPUs",
                            .settle_with = ll_engine_command_text(arena, row)};
    if (row->laws.ranks.count && row->laws.binding) {
        placement.answer = LL_ANSWER_YES;
        placement.strength = LL_CITED;
        placement.evidence = checkpoint->evidence;
        placement.detail = ll_format(arena, "worked out from the headers, as %s %s loads them",
                                     ll_engines[row->candidate->options.server]->name, row->laws.release);
    } else if (row->laws.ranks.count) {
        placement.detail = ll_format(arena, "the figures are those of %s %s, which this runtime may differ from",
                                     ll_engines[row->candidate->options.server]->name, row->laws.release);
    } else if (checkpoint->kind != LL_CHECKPOINT_READ) {
        placement.detail = "the checkpoint's headers have not been read";
        if (ll_runtime_laws(&laws, &row->runtime) && laws.kind != LL_LAWS_CLAIMED)
            placement.settle_with = census;
    }
    add(row, arena, placement);
}

static void ask_of_architecture(ll_row *row, ll_arena *arena, const ll_evidence *evidence, const char *probe)
{
    const char *name = row->contents.config.architecture;
    ll_finding finding = {.question = LL_Q_ARCHITECTURE_REGISTERED,
                          .of = name,
                          .decisive = true,
                          .settle_with = probe,
                          .text = ll_format(arena, "the runtime registers %s", name ? name : "the architecture")};
    if (name)
        answer(&finding, arena, row, evidence);
    if (finding.strength < LL_CITED && row->laws.registry != LL_REGISTRY_UNREAD) {
        finding.answer = row->laws.registry == LL_REGISTRY_HAS ? LL_ANSWER_YES : LL_ANSWER_NO;
        finding.strength = LL_CITED;
        finding.evidence = (ll_digests){0};
        finding.decisive = finding.answer == LL_ANSWER_YES; /* a stock release can fall back on Transformers */
        finding.detail =
            ll_format(arena, "by the registry of %s",
                      row->laws.release ? ll_format(arena, "%s %s", ll_engines[row->candidate->options.server]->name,
                                                    row->laws.release)
                                        : "that release");
    }
    add(row, arena, finding);
}

static ll_status ask_of_quantization(ll_row *row, ll_arena *arena, const ll_evidence *evidence, const char *probe)
{
    const ll_quant *quant = &row->contents.quant;
    const char *key = NULL, *format = ll_quant_format_name(arena, &quant->scheme);
    LL_TRY(ll_config_key(&key, arena, &row->contents.config));
    ask(row, arena, evidence,
        (ll_finding){.question = LL_Q_CONFIG_ACCEPTED,
                     .of = key,
                     .decisive = true,
                     .settle_with = probe,
                     .text = ll_format(arena, "the runtime accepts this %s config", quant->name)});
    ask(row, arena, evidence,
        (ll_finding){.question = LL_Q_MODULE_FILE_PRESENT,
                     .of = quant->name,
                     .settle_with = probe,
                     .text = ll_format(arena, "the runtime ships a %s module", quant->name)});
    ask(row, arena, evidence,
        (ll_finding){.question = LL_Q_HANDLER_REGISTERED,
                     .of = quant->name,
                     .settle_with = probe,
                     .text = ll_format(arena, "the runtime registers a %s handler", quant->name)});
    ask(row, arena, evidence,
        (ll_finding){.question = LL_Q_DENSE_HELPER,
                     .of = format,
                     .settle_with = probe,
                     .text = ll_format(arena, "the dense %s helper supports the device", format)});
    return LL_OK;
}

ll_status ll_questions_ask(ll_row *row, ll_arena *arena, const ll_evidence *evidence)
{
    const char *probe = ll_probe_command_text(arena, row);
    ask_of_checkpoint(row, arena);
    /* The other questions are put to the engine's own code, about a config.json. */
    if (!ll_engines[row->candidate->options.server]->is_probed || ll_contents_are_gguf(&row->contents))
        return ll_arena_status(arena);
    ask_of_architecture(row, arena, evidence, probe);
    if (row->contents.quant.method != LL_METHOD_NONE)
        LL_TRY(ask_of_quantization(row, arena, evidence, probe));
    if (ll_contents_have_experts(&row->contents)) {
        const char *where = row->device && ll_chip_capability(row->device->chip)
                                ? ll_format(arena, " on capability %s", ll_chip_text(arena, row->device->chip))
                                : "";
        ask(row, arena, evidence,
            (ll_finding){.question = LL_Q_EXPERT_KERNEL_PATH,
                         .of = expert_key(arena, &row->contents, &row->split),
                         .decisive = true,
                         .settle_with = probe,
                         .text = ll_format(arena, "the runtime has a kernel path for these %s experts%s",
                                           expert_format(arena, &row->contents), where)});
    }
    ll_kernels_ask(row, arena, evidence);
    ll_layer_ask(row, arena, evidence);
    return ll_arena_status(arena);
}
